"""The results that an audit judges, and which of their pairs count.

A user names a result in one of two ways: as a threshold on the matcher's scores (a float), or as a
clustering (a `Result`). To be judged, either becomes a cluster label for each record of the job.
"""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.errors import DataError
from pdeval.inputs.job import Job
from pdeval.inputs.results import read_other
from pdeval.linking import constraints
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result


@dataclass(frozen=True, eq=False)
class JudgedResult:
    """A threshold or a clustering, with the cluster label that it gives each record of `job`."""

    result: Result | float
    job: Job
    labels: Ints

    @property
    def threshold(self) -> float | None:
        """The threshold, or None if the result is a clustering."""
        return self.result if isinstance(self.result, float) else None

    @cached_property
    def source(self) -> Ints | None:
        """Each record's source if only the pairs across sources count, and else None."""
        return counted_sources(self.job)

    @cached_property
    def has_record(self) -> Bools:
        """Marks the job's records that the result was made from.

        A clustering that lists records without a duplicate is taken to list all its records. A
        clustering that was built from pairs alone, or that lists only duplicates, does not show
        which records it lacked, so it is taken to have had them all.
        """
        result = self.result
        if isinstance(result, Result) and not result.marks.lacks_unpaired:
            has_singletons = (result.cluster_size == 1).any()
            if result.marks.all_records or has_singletons:
                return ids.find(self.job.tuple_ids, result.tuple_ids) >= 0
        return np.ones(len(self.job.tuple_ids), dtype=bool)

    @property
    def n_left_out(self) -> int:
        """The number of the job's records that the result was made without."""
        return int(np.count_nonzero(~self.has_record))


def counted_sources(job: Job) -> Ints | None:
    """Decide which pairs count in an audit.

    Return None if all pairs count. In a link-only job, return each record's source: a pair then
    counts if its two sources differ. All of `review` passes this value around as `source`.
    """
    return record_sources(job) if job.marks.link_only else None


def record_sources(job: Job) -> Ints:
    """Return each record's source. If the ids name none, the pairs' two sides are the sources."""
    source = constraints.sources_of(job.scored)
    # A record of unknown source gets a source of its own, so that all its pairs count.
    new_source = source.max() + 1 + np.arange(len(source))
    return np.where(source < 0, new_source, source)


def read_result(result: Any, job: Job) -> Result | float:
    """Read a threshold, or a clustering in any form. An uncertain one gives its likeliest world."""
    if isinstance(result, numbers.Real):
        return float(result)
    return judged_world(read_other(result, job.naming, job.tuple_ids))


def judged_world(result: Result) -> Result:
    """Return a result's most probable world, in a form that the order of its rows does not affect.

    One estimator picks clusters by their numbers, and `from_pairs` may number a closure's clusters
    in the order in which it was given the records. They are numbered by their lowest ids instead.
    """
    world = most_probable_world(result)
    is_closure = result.marks.all_records and result.n_worlds == 1
    if not is_closure:
        return world
    by_id = ids.order(world.tuple_ids)
    cluster = np.empty_like(world.row_cluster)
    cluster[by_id] = pd.factorize(world.row_cluster[by_id])[0]
    return replace(world, row_cluster=cluster)


def add_records_of(results: Sequence[Result | float], job: Job, in_order: bool) -> Job:
    """Add to a job the records that only some clusterings name.

    With `in_order` all ids are sorted again. Without it, the job's records keep their codes.
    """
    for result in results:
        if not isinstance(result, Result):
            continue
        if (ids.find(result.tuple_ids, job.tuple_ids) < 0).all():
            raise DataError(
                "The result shares no id with the pairs. For example, the result has the id "
                f"{result.tuple_ids[0].as_py()!r}, and the pairs have {job.tuple_ids[0].as_py()!r}",
                "Write the ids the same way in both. If there are several source tables, give "
                "each id's source too.",
            )
        job = job.adding(result.tuple_ids, "result", in_order)
    return job
