"""``.dedup`` on a Dask frame that holds a result too large for memory.

It has the scoring methods of semantics.py, and the few others that can work partition by
partition. The work itself is in distributed/. This file does not import Dask, which is optional.
"""

from typing import Any

import pandas as pd

from pdeval.accessor.semantics import Semantics
from pdeval.analysis.scorer import InMemory, Scorer
from pdeval.distributed import frames, scores
from pdeval.distributed.excerpts import is_lazy
from pdeval.distributed.labels import read_labels
from pdeval.errors import renaming_columns
from pdeval.gold import NAME_GOLD, as_one_table, join, open_gold, read_unnamed
from pdeval.inputs.naming import UNNAMED
from pdeval.inputs.pairs.forms import is_pairs
from pdeval.io.files import FilePath
from pdeval.io.tables import Table
from pdeval.model.id_join import Missing
from pdeval.model.joined import IN_GOLD

DaskFrame = Any


class DaskDedupAccessor(Semantics):
    """The methods of ``.dedup`` on a Dask frame, whose rows may be partitioned in any way.

    They run on the current ``Client`` if there is one, and otherwise on this machine. The gold
    standard and `by` may be on Dask too. One factor, one cluster, and any labelled pairs must fit
    in memory.

    Examples
    --------
    >>> import pdeval
    >>> _, gold = pdeval.datasets.paper_example()
    >>> scores = pdeval.scan_parquet("data/paper_example.parquet").dedup.evaluate(gold)
    >>> round(float(scores.loc["f1", "expected"]), 3)
    0.592
    """

    def __init__(self, frame: DaskFrame) -> None:
        self._frame = frame

    def _scorer(self, gold: Table, missing: Missing, link_only: bool | None) -> Scorer:
        """Read the gold standard, and choose between scoring on Dask and in memory."""
        if is_lazy(gold) and hasattr(gold, "columns"):
            gold = _with_standard_columns(gold)
        else:
            gold = open_gold(gold)
        gold_table = as_one_table(gold)
        if not is_pairs(gold_table):
            is_on_dask = hasattr(gold, "npartitions")
            labels = gold if is_on_dask else read_unnamed(gold, None, False).gold
            return scores.OnDask(self._frame, labels, missing, link_only)

        # This job holds the part of the result that the gold standard's pairs touch.
        job, description = scores.job_of_pairs(self._frame, gold_table, link_only)
        truth = read_unnamed(gold, job, missing == "singleton")
        if truth.matches is None:
            # The pairs are labelled as true or false. Only they count, so that part is enough.
            return InMemory(job, join(job, truth, missing), description["sampled_factors"])
        # The pairs are all the true pairs, and their closure gives the true clusters.
        has_all_records = bool(job.marks.all_records)
        return scores.OnDask(self._frame, truth.gold, missing, link_only, all_known=has_all_records)

    def validate(self) -> DaskFrame:
        """Check every rule across all partitions now, and return the frame.

        Examples
        --------
        >>> len(pdeval.scan_parquet("data/paper_example.parquet").dedup.validate())
        23
        """
        frames.describe(self._frame)  # This checks every rule on the way.
        return self._frame

    def describe(self) -> pd.Series:
        """Measure the result's size and uncertainty, as for a pandas frame.

        Examples
        --------
        >>> int(pdeval.scan_parquet("data/paper_example.parquet").dedup.describe()["factors"])
        4
        """
        return frames.describe(self._frame)

    def certain_pairs(self, eps: float = 0) -> DaskFrame:
        """Return the pairs of probability at least ``1 - eps`` as a Dask frame.

        The result is validated at once, and not when the returned frame is computed.

        Examples
        --------
        >>> len(pdeval.scan_parquet("data/paper_example.parquet").dedup.certain_pairs(0.2))
        2
        """
        return frames.certain_pairs(self._frame, eps)

    def to_parquet(self, path: FilePath) -> None:
        """Validate the frame, and write it to one Parquet file, a partition at a time.

        An existing file at `path` is replaced only once the new file is complete.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     frame = pdeval.scan_parquet("data/paper_example.parquet")
        ...     frame.dedup.to_parquet(pathlib.Path(folder, "copy.parquet"))
        """
        frames.to_parquet(self._frame, path)


def _with_standard_columns(gold: DaskFrame) -> Table:
    """Give a Dask frame of labels the columns tuple_id and cluster_id, or load any other kind."""
    if {"tuple_id", "cluster_id"} <= set(gold.columns):
        return gold
    with renaming_columns(IN_GOLD, NAME_GOLD):
        labels = read_labels(gold, UNNAMED)
    return gold.compute() if labels is None else labels.frame
