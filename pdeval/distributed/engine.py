"""Where Dask's tasks run, and how rows get to the partition that needs them."""

import contextlib
import logging
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from tqdm import tqdm

from pdeval import limits
from pdeval.distributed import packing

Task = Any
_LOOPBACK = "127.0.0.1:0"


def task(function: Any, *arguments: Any) -> Task:
    """Put off a call."""
    import dask

    return dask.delayed(function)(*arguments)


def keeping_objects() -> Any:
    """Return a context in which Dask does not turn Python objects into text, as 7.0 into "7.0"."""
    import dask

    return dask.config.set({"dataframe.convert-string": False})


@dataclass(frozen=True)
class Engine:
    """A client, or None for Dask's threads, which shuffle through the disk if `spill` is set."""

    client: Any
    partitions: int = 1
    spill: bool = False

    def shuffle(
        self, parts: Sequence[Task], meta: pd.DataFrame, on: str, as_text: bool = False
    ) -> list[Task]:
        """Bring together the rows that agree in one column, or in its text."""
        import dask.dataframe as dd

        packed = [task(packing.pack, part, on, self.partitions, as_text) for part in parts]
        frame = dd.from_delayed(packed, meta=packing.EMPTY, verify_meta=False).set_index(
            "to",
            divisions=list(range(self.partitions + 1)),
            shuffle_method="p2p" if self.client else "disk" if self.spill else "tasks",
        )
        # Unfused, the tasks before the shuffle keep their keys, and so run once for all uses.
        arrived = frame.optimize(fuse=False).to_delayed(optimize_graph=False)
        return [task(packing.unpack, part, packing.schema_of(meta)) for part in arrived]

    def compute(self, what: str, *stages: Sequence[Task]) -> list[list[Any]]:
        """Run lists of tasks as one graph, with a progress bar on a terminal."""
        import dask
        import distributed

        if self.client is None:
            return list(dask.compute(*stages, optimize_graph=False))
        futures = self.client.compute([t for stage in stages for t in stage], optimize_graph=False)
        done = distributed.as_completed(futures, loop=self.client.loop)
        for future in tqdm(done, what, len(futures), leave=False, delay=2, disable=None):
            if future.status != "finished":
                future.result()
        results = iter(self.client.gather(futures))
        return [[next(results) for _ in stage] for stage in stages]


def current_client() -> Any:
    """Return the user's client, or None."""
    import distributed

    try:
        return distributed.get_client()
    except ValueError:
        return None


@contextlib.contextmanager
def engine_for(rows: int) -> Iterator[Engine]:
    """Use the user's cluster; else threads for little data, and for more a worker that spills."""
    partitions = -(-rows // limits.PARTITION_ROWS)
    with keeping_objects(), contextlib.ExitStack() as stack:
        client = current_client()
        if client is None and rows > limits.UNSPILLED_ROWS:
            client = stack.enter_context(_own_worker())
        if client is not None:
            partitions = max(partitions, min(sum(client.nthreads().values()), rows))
        yield Engine(client, partitions)


@contextlib.contextmanager
def _own_worker() -> Iterator[Any]:
    """Start a worker within this process, and yield its client.

    Dask's threaded scheduler holds a shuffle in memory. A worker shuffles through the disk, and
    one in this process needs no ``__main__`` guard in the user's script.
    """
    import dask
    import distributed

    with dask.config.set({"distributed.p2p.comm.buffer": "64 MiB"}):
        with warnings.catch_warnings():
            # Dask looks for this machine's outside address, which here is only part of a name.
            warnings.filterwarnings("ignore", "Couldn't detect a suitable IP", RuntimeWarning)
            # Both HTTP servers always start, and None would put them on every interface.
            cluster = distributed.LocalCluster(
                n_workers=1,
                processes=False,
                dashboard_address=None,
                worker_dashboard_address=_LOOPBACK,
                scheduler_kwargs={"dashboard_address": _LOOPBACK},
                silence_logs=logging.ERROR,
            )
        with cluster, distributed.Client(cluster) as client:
            yield client
