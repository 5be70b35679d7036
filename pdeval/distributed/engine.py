"""Where Dask's tasks run, and how rows get to the partition that needs them."""

import uuid
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any

import pandas as pd

from pdeval import limits, progress
from pdeval.distributed import packing
from pdeval.distributed.spool import Held, Shelf, Spool

Task = Any


def task(function: Callable[..., Any], *arguments: Any, **constants: Any) -> Task:
    """Put off a call. Its `arguments` may be tasks, and it gets the rows of those that are `Held`.

    Dask does not look into the `constants`.
    """
    import dask
    from dask.utils import funcname

    call = dask.delayed(partial(_call, partial(function, **constants)), pure=False)
    return call(*arguments, dask_key_name=f"{funcname(function)}-{uuid.uuid4().hex}")


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*(one.load() if isinstance(one, Held) else one for one in arguments))


def unzip(tasks: Iterable[Task], count: int) -> list[list[Task]]:
    """Split tasks that each return `count` things."""
    tasks = list(tasks)
    return [[task(getitem, one, at) for one in tasks] for at in range(count)]


def keeping_objects() -> Any:
    """Return a context in which Dask does not turn Python objects into text, as 7.0 into "7.0"."""
    import dask

    return dask.config.set({"dataframe.convert-string": False})


@dataclass(frozen=True)
class Engine:
    """A client, or None for Dask's threads, whose rows wait on disk if `spill` is set."""

    client: Any
    partitions: int
    spill: bool

    @classmethod
    def for_rows(cls, rows: int) -> "Engine":
        """Use the user's cluster, or else this process."""
        import distributed

        partitions = max(-(-rows // limits.PARTITION_ROWS), 1)
        try:
            client = distributed.get_client()
        except ValueError:
            return cls(None, partitions, rows > limits.UNSPILLED_ROWS)
        return cls(client, max(partitions, min(sum(client.nthreads().values()), rows)), False)

    def shuffle(
        self, parts: Sequence[Task], meta: pd.DataFrame, on: str, as_text: bool = False
    ) -> list[Task]:
        """Bring together the rows that agree in one column, or in its text."""
        import dask.dataframe as dd

        schema = packing.schema_of(meta)
        if self.client is None:
            split = partial(packing.split, on=on, partitions=self.partitions, as_text=as_text)
            spool = self._spool()
            shelves = task(list, [task(_shelve, part, spool, split=split) for part in parts])
            return [task(Held, shelves, at, schema=schema) for at in range(self.partitions)]
        packed = [task(packing.pack, part, on, self.partitions, as_text) for part in parts]
        with keeping_objects():
            frame = dd.from_delayed(packed, meta=packing.EMPTY, verify_meta=False).set_index(
                "to", divisions=list(range(self.partitions + 1)), shuffle_method="p2p"
            )
            # Unfused, the tasks before the shuffle keep their keys, and so run once for all uses.
            arrived = frame.optimize(fuse=False).to_delayed(optimize_graph=False)
        return [task(packing.unpack, part, schema=schema) for part in arrived]

    def hold(self, parts: Sequence[Task]) -> list[Task]:
        """Put partitions aside, for tasks that cannot start at once. A cluster does that itself."""
        if self.client is not None:
            return list(parts)
        spool = self._spool()
        return [task(Held.of, part, spool) for part in parts]

    def share(self, value: Any) -> Task:
        """Hand a large array to every worker, as an argument for tasks."""
        if self.client is None:
            return value
        # Scattered data would be gone for good with its worker. The scheduler can run a task again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_as_it_is, value, pure=False)

    def compute(self, what: str, *stages: Sequence[Task], keep: int = 0) -> list[list[Any]]:
        """Run lists of tasks as one graph, and show its progress.

        The last `keep` lists are partitions. They are held, and serve as arguments of later tasks.
        """
        fetched = len(stages) - keep
        stages = (*stages[:fetched], *map(self.hold, stages[fetched:]))
        tasks = [one for stage in stages for one in stage]
        if self.client is None:
            results = iter(_on_threads(what, tasks))
        else:
            results = iter(self._on_cluster(what, tasks, sum(map(len, stages[:fetched]))))
        return [[next(results) for _ in stage] for stage in stages]

    def each(
        self, what: str, function: Callable[..., Any], *parts: Iterable[Task], **constants: Any
    ) -> list[Any]:
        """Call a function on each partition now."""
        calls = [task(function, *own, **constants) for own in zip(*parts, strict=True)]
        return self.compute(what, calls)[0]

    def _on_cluster(self, what: str, tasks: list[Task], fetched: int) -> list[Any]:
        import distributed

        running = self.client.persist(tasks, optimize_graph=False)
        futures = [distributed.futures_of(one)[0] for one in running]
        with progress.step(what, len(futures)) as step:
            for future in distributed.as_completed(futures, loop=self.client.loop):
                if future.status != "finished":
                    future.result()
                step.done += 1
        return [*self.client.gather(futures[:fetched]), *running[fetched:]]

    def _spool(self) -> Task:
        import dask

        return task(Spool, dask.config.get("temporary-directory", None)) if self.spill else None


def _as_it_is(value: Any) -> Any:
    return value


def _shelve(rows: pd.DataFrame, spool: Spool | None, split: Callable[..., Any]) -> Shelf:
    return Shelf(split(rows), spool)


def _on_threads(what: str, tasks: list[Task]) -> Sequence[Any]:
    import dask
    from dask.callbacks import Callback

    with progress.step(what) as step:

        def count(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
            step.done = len(state["finished"])
            step.total = step.done + sum(len(state[k]) for k in ("ready", "waiting", "running"))

        with Callback(posttask=count):
            return dask.compute(*tasks, optimize_graph=False)
