"""How a new run relates to the earlier ones: the records that they share, and their scores.

A record is *shared* if both runs have its id, and it has not become another record (identity.py).
Answers, cluster ids and the comparison of two runs all hold only for the shared records.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import Links
from pdeval.inputs.records import Records
from pdeval.review.lookalikes.text import as_text
from pdeval.study.identity import RecordTexts, have_become_others

# The ids were renumbered if more than this share of them, and more than a few, mean other records.
_MOST_REPLACED_SHARE = 0.1
_FEW_RECORDS = 3
# Renumbering shows in a sample of this size, long before a large table has been gone through.
_SAMPLE_SIZE = 5000
# Scores that passed through a text file may differ in their last digits.
_SAME_SCORE = 1e-7
# Two runs are alike if both accept this share of the pairs that either accepts.
_LEAST_OVERLAP = 0.95
_KEEP_IDS = (
    "Answers and cluster ids go by the records' ids, so each record must keep its id from run to "
    "run. Restore the earlier ids, or start a new study in another folder."
)


class Lineage:
    """The records and the pairs of a new run, to be set against earlier ones."""

    def __init__(self, job: Job) -> None:
        assert job.records is not None
        self._job = job
        self._records = job.records

    def replaced(self, old: Records) -> Ids:
        """Return the ids of earlier records that are gone, or have become others."""
        old_rows, new_rows = self._rows_with_same_id(old)
        old_texts = RecordTexts.of(old.fields).take(old_rows)
        is_other = have_become_others(old_texts, self._texts.take(new_rows))
        is_shared = np.zeros(len(old.tuple_ids), dtype=bool)
        is_shared[old_rows[~is_other]] = True
        return old.tuple_ids.filter(~is_shared)

    def refuse_renumbered(self, old: Records, old_run: int) -> None:
        """Refuse the new run if many of an earlier run's ids mean other records now."""
        old_rows, new_rows = self._rows_with_same_id(old)
        if not len(old_rows):
            examples = f"{old.tuple_ids[0].as_py()!r}, and these have {self._first_id!r}"
            rule = f"The records share no id with run {old_run}, which had ids such as {examples}"
            raise DataError(rule, _KEEP_IDS)
        # The sample is made of runs of neighbours, among which a shift of the ids can be seen.
        n_runs = len(old_rows) // _SAMPLE_SIZE + 1
        is_sampled = np.arange(len(old_rows)) // 100 % n_runs == 0
        old_rows, new_rows = old_rows[is_sampled], new_rows[is_sampled]
        old_texts = RecordTexts.of(old.fields.iloc[old_rows])
        new_texts = RecordTexts.of(self._records.fields.iloc[new_rows])
        is_other = have_become_others(old_texts, new_texts)
        if is_other.all() or is_other.sum() > max(
            _MOST_REPLACED_SHARE * len(is_other), _FEW_RECORDS
        ):
            examples = ", ".join(map(repr, old.tuple_ids.take(old_rows[is_other][:3]).to_pylist()))
            raise DataError(
                f"The ids seem to have been renumbered: {is_other.mean():.0%} of those that run "
                f"{old_run} had too belong to other records now, such as {examples}",
                _KEEP_IDS,
            )

    def is_same_input(self, old: Job) -> bool:
        """Tell whether an earlier run had the same records, fields and scores, in any order."""
        assert old.records is not None
        old_rows, new_rows = self._rows_with_same_id(old.records)
        n_records = {len(old_rows), len(old.tuple_ids), len(self._job.tuple_ids)}
        if len(n_records) > 1 or list(old.records.fields) != list(self._records.fields):
            return False
        if not self.shared_links(old, np.ones(len(old.tuple_ids), dtype=bool)).are_equal():
            return False
        return _cells(old.records.fields, old_rows).equals(_cells(self._records.fields, new_rows))

    def shared_links(self, old: Job, is_shared: Bools) -> "SharedLinks":
        """Return both runs' scored pairs among the old run's records that are marked as shared."""
        shared_ids = old.tuple_ids.filter(is_shared)
        return SharedLinks(*(job.scored.among(shared_ids).links for job in (old, self._job)))

    @cached_property
    def _texts(self) -> RecordTexts:
        return RecordTexts.of(self._records.fields)

    @property
    def _first_id(self) -> object:
        return self._records.tuple_ids[0].as_py()

    def _rows_with_same_id(self, old: Records) -> tuple[Ints, Ints]:
        """Return the rows of the old and of the new records that have the same ids."""
        new_rows = ids.find(old.tuple_ids, self._records.tuple_ids)
        old_rows = np.flatnonzero(new_rows >= 0)
        return old_rows, new_rows[old_rows]


class SharedLinks(NamedTuple):
    """The pairs that an earlier and a later run scored, among the records that they share."""

    old: Links
    new: Links

    def are_equal(self) -> bool:
        """Tell whether both runs scored the same pairs, and gave them the same scores."""
        return (
            np.array_equal(self.old.a, self.new.a)
            and np.array_equal(self.old.b, self.new.b)
            and np.allclose(self.old.score, self.new.score, rtol=_SAME_SCORE, atol=0)
        )

    def are_alike(self, threshold: float) -> bool:
        """Tell whether a threshold accepts nearly the same pairs, as after mere retraining."""
        old, new = (links.take(links.score >= threshold) for links in self)
        n_in_both = int(np.count_nonzero(old.find(new.a, new.b) >= 0))
        return n_in_both >= _LEAST_OVERLAP * (len(old.a) + len(new.a) - n_in_both)


def _cells(fields: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    """Return some rows as text, in which a file and a frame of the same table agree."""
    return pd.DataFrame({name: as_text(column).take(rows) for name, column in fields.items()})
