"""An audit's candidates split by subgroup, for sheets that are drawn with ``by=``.

Such a sheet can only be read with the same split. Its seal is too small to hold the subgroups, and
holds a fingerprint of them instead. To read the sheet, subgroups with that fingerprint are looked
for: first among those that the user has passed to this audit, then among the records' columns.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Ints
from pdeval.errors import DataError, Option
from pdeval.inputs.job import Job
from pdeval.inputs.subgroups import as_subgroups, read_subgroups
from pdeval.review.design.candidates import Candidates
from pdeval.sheets import seal

REUSE_ANSWERS = (
    "To keep the answers, draw a new sheet from this audit and pass them with {}. Only the pairs "
    "that have no answer yet are then left to review."
)


class SubgroupSplits:
    """The ways in which a job's candidates can be split by subgroup, each under its fingerprint."""

    def __init__(self, candidates: Candidates, job: Job) -> None:
        self._candidates = candidates
        self._job = job
        # A split sorts all candidates, so it is only made when a sheet needs it, and only once.
        self._splits: dict[str, Callable[[], Candidates]] = {}

    def add(self, by: Any) -> str:
        """Remember the subgroups of a ``by=`` argument, and return their fingerprint."""
        return self._remember(self._subgroup_of_pairs(by))

    def candidates(self, fingerprint: str) -> Candidates:
        """Return the candidates, split by the subgroups that have this fingerprint."""
        if fingerprint not in self._splits:
            self._remember(self._find_among_columns(fingerprint))
        return self._splits[fingerprint]()

    def _remember(self, subgroup: Ints) -> str:
        fingerprint = seal.fingerprint(subgroup)
        self._splits.setdefault(fingerprint, cache(partial(self._candidates.split_by, subgroup)))
        return fingerprint

    def _subgroup_of_pairs(self, by: Any) -> Ints:
        """Put each listed pair in the rarer of its two records' subgroups.

        The subgroups are numbered from the rarest up. So the numbers depend neither on the
        subgroups' names, nor on the records that are in no candidate pair.
        """
        job, listed = self._job, self._candidates.listed
        subgroup_of_record = read_subgroups(as_subgroups(by, job), job.tuple_ids)[0]
        subgroup_of_end = pd.factorize(subgroup_of_record[np.append(*listed.ends())])[0]
        rank = np.argsort(np.argsort(np.bincount(subgroup_of_end), kind="stable"))
        return rank[subgroup_of_end].reshape(2, -1).min(axis=0).astype(np.int64)

    def _find_among_columns(self, fingerprint: str) -> Ints:
        records = self._job.records
        columns = [] if records is None else list(records.fields)
        for column in columns:
            # Most columns, such as names, cannot serve as subgroups, and are refused.
            with suppress(DataError):
                subgroup = self._subgroup_of_pairs(column)
                if seal.fingerprint(subgroup) == fingerprint:
                    return subgroup
        raise DataError(
            "The sheet was spread over subgroups, and no column of these records has those "
            "subgroups",
            f"Pass {{}} with those subgroups as a column. {REUSE_ANSWERS}",
            [Option("records"), Option("known")],
        )
