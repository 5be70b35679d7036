"""Each state's share among the errors and among the right links, and which patterns are clear.

Every pair has a *weight*: the number of pairs that it stands for. That is 1 against a gold
standard, and the inverse of its chance of being drawn in an audit. A share is a weighted mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval import progress
from pdeval.analysis.patterns.states import STATES, field_states
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array, Bools, Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import UNSURE
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import pair_keys
from pdeval.io import names
from pdeval.sampling.intervals import weighted_limits
from pdeval.sheets.page.cell_texts import shown_texts

KINDS = ("false", "missed", "right")
FALSE, MISSED, RIGHT = range(len(KINDS))
# A pair has this state in a field that says nothing about it. It then counts in no share there.
_UNKNOWN = -1
# A smaller gap between a share and its baseline is no reason to change a matcher.
_LEAST_GAP = 0.1
# If no error depends on any field, a clear pattern is found with at most about this chance.
_FALSE_ALARM_RATE = 0.05


@dataclass(frozen=True, eq=False)
class JudgedPairs:
    """Pairs of records, each with its kind (a place in KINDS) and its weight.

    `sampled_kinds` are those of which a gold standard has too many pairs to list.
    """

    a: Ints
    b: Ints
    kind: Ints
    weight: Floats
    is_unsure: Bools | None = None
    sampled_kinds: tuple[int, ...] = ()

    @classmethod
    def of(cls, a: Ints, b: Ints, is_linked: Bools, answer: Array, weight: Floats) -> "JudgedPairs":
        """Take pairs with their answers, of 1 or 0. An answer of 0.5 counts half for each."""
        kind = np.append(np.where(is_linked, RIGHT, MISSED), np.full(len(a), FALSE))
        weight = np.append(weight * answer, weight * (1 - answer) * is_linked)
        rows = np.flatnonzero(weight)
        pair = rows % max(len(a), 1)
        return cls(a[pair], b[pair], kind[rows], weight[rows], answer[pair] == UNSURE)


class ComparedField(NamedTuple):
    """A field's name, and each pair's `state` in it, as a place among its `state_names`."""

    name: str
    state: Array
    state_names: tuple[str, ...]
    is_the_matchers: bool = False


class Patterns:
    """The patterns of some `pairs`, whose records are positions in `tuple_ids`.

    The fields are those of the job's records, and the matcher's own columns. If the latter cannot
    be read any more, `details_error` says why.
    """

    def __init__(self, pairs: JudgedPairs, tuple_ids: Ids, job: Job) -> None:
        self.pairs = pairs
        self._job = job
        # From here on, a record is a position among the records that are in any of the pairs.
        ends, involved = groups.dense_codes(np.append(pairs.a, pairs.b))
        self._a, self._b = ends.reshape(2, -1)
        self._involved_ids = tuple_ids.take(involved)
        self.fields = list(self._record_fields())
        self.details_error: DataError | None = None
        try:
            self.fields += self._matcher_fields()
        except DataError as error:
            self.details_error = error

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each kind of error, field and state. The index is for `values_of`."""
        if not self.fields:
            raise DataError(
                "Patterns of errors are found in the records' fields, and there are none",
                "Pass the records, with fields such as names, with {}.",
                [Option("records")],
            )
        tables = []
        for number, field in enumerate(self.fields):
            shares = self._shares(field)
            for kind in (FALSE, MISSED):
                index = pd.MultiIndex.from_product([[kind], [number], range(shares.shape[1])])
                columns = {"kind": KINDS[kind], "field": field.name, "state": field.state_names}
                numbers = {"share": shares[kind], "baseline": shares[RIGHT]}
                tables.append(pd.DataFrame(columns | numbers, index))
        table = pd.concat(tables).dropna(subset="share")
        # Rounding lets equal gaps keep the order of the fields.
        gap = (table["share"] - table["baseline"].fillna(0)).round(12)
        return table.iloc[np.lexsort((-gap, table.index.get_level_values(0)))]

    def frame(self, **columns: Floats) -> pd.DataFrame:
        """Return the table as users get it, with any further columns."""
        if self.details_error is not None:
            raise self.details_error
        table = self.table.assign(**columns).reset_index(drop=True)
        sampled = [KINDS[kind] for kind in self.pairs.sampled_kinds]
        table.attrs = {"sampled": sampled}
        if sampled:
            table.columns.name = f"from a sample of the {' and '.join(sampled)} links"
        return table

    def values_of(self, kind: int, field: int, state: int) -> tuple[Ints, Floats]:
        """Return the pairs of a kind that have a field, and 1 for each that is in this state."""
        states = self.fields[field].state
        rows = np.flatnonzero((self.pairs.kind == kind) & (states != _UNKNOWN))
        return rows, (states[rows] == state).astype(float)

    def clear(self) -> pd.DataFrame:
        """Return the rows of `table` whose gap is large, and too large to be chance.

        A gap's lower limit is made from the limits of its two shares, by the method of variance
        estimates recovery. Bonferroni's correction allows for the number of patterns.
        """
        table = self.table
        n_patterns = int(np.count_nonzero(table["share"] + table["baseline"]))
        tail = _FALSE_ALARM_RATE / max(n_patterns, 1)
        table = table[table["share"] - table["baseline"] >= _LEAST_GAP]
        is_clear = []
        for (kind, field, state), share, baseline in table[["share", "baseline"]].itertuples():
            low, _ = self._limits_beyond_chance(kind, field, state, tail)
            _, high = self._limits_beyond_chance(RIGHT, field, state, tail)
            is_clear.append(share - baseline > np.hypot(share - low, high - baseline))
        return table[np.array(is_clear, dtype=bool)]

    def example(self, kind: int, field: int, state: int) -> pd.DataFrame:
        """Return the ids of one pair that shows a pattern, whatever the order of the input."""
        rows, is_in_state = self.values_of(kind, field, state)
        rows = rows[is_in_state == 1]
        # With the field as a salt, two patterns seldom get the same example.
        lot = groups.scramble(self._hashes[self._a[rows]] + self._hashes[self._b[rows]], field)
        if self.pairs.is_unsure is not None:
            lot[self.pairs.is_unsure[rows]] = np.iinfo(lot.dtype).max
        row = rows[np.argmin(lot)]
        ends = self._involved_ids.take([self._a[row], self._b[row]]).sort()
        return pd.DataFrame([ends.to_pylist()], columns=["tuple_a", "tuple_b"])

    def unscored_share(self, kind: int) -> float:
        """Return the share of a kind of pairs that the matcher gave no score."""
        is_of_kind = self.pairs.kind == kind
        return float(
            np.average(self._scored_row[is_of_kind] < 0, weights=self.pairs.weight[is_of_kind])
        )

    def _shares(self, field: ComparedField) -> Floats:
        """Return each state's share (columns) in each kind (rows). A kind without pairs has NaN."""
        # The first column takes the pairs whose state is unknown.
        width = len(field.state_names) + 1
        cell = self.pairs.kind * width + field.state + 1
        totals = np.bincount(cell, self.pairs.weight, len(KINDS) * width).reshape(-1, width)[:, 1:]
        with np.errstate(invalid="ignore"):
            return totals / totals.sum(axis=1, keepdims=True)

    def _limits_beyond_chance(
        self, kind: int, field: int, state: int, tail: float
    ) -> tuple[float, float]:
        """Return limits for a share, as if the records' fields could have come out otherwise."""
        rows, is_in_state = self.values_of(kind, field, state)
        weight, hub = self.pairs.weight[rows], self._hub[rows]
        hub_weight = np.bincount(hub, weight)
        is_hub = hub_weight > 0
        share = np.bincount(hub, weight * is_in_state)[is_hub] / hub_weight[is_hub]
        hub_weight = hub_weight[is_hub]
        typical_weight = np.average(hub_weight, weights=hub_weight)
        return weighted_limits(hub_weight, share, share, typical_weight, tail)

    @cached_property
    def _hub(self) -> Ints:
        """Of each pair's two records, the one that is in more pairs of that kind.

        One odd record can cause a hundred errors, so the pairs of one hub count as one observation.
        """
        ends = np.stack([self._a, self._b]) * len(KINDS) + self.pairs.kind
        degree_a, degree_b = np.bincount(ends.ravel())[ends]
        is_a_first = self._hashes[self._a] < self._hashes[self._b]
        is_a_hub = (degree_a > degree_b) | ((degree_a == degree_b) & is_a_first)
        return np.where(is_a_hub, self._a, self._b)

    @cached_property
    def _hashes(self) -> groups.Hashes:
        return ids.stable_hashes(self._involved_ids)

    def _record_fields(self) -> Iterator[ComparedField]:
        records = self._job.records
        if records is None or records.fields.columns.empty:
            return
        records.require_distinct()
        row = ids.find(self._involved_ids, records.tuple_ids)
        # With missing="drop", a gold standard may name records that have no fields.
        lacks_record = (row[self._a] < 0) | (row[self._b] < 0)
        for name, column in progress.track(list(records.fields.items()), "Comparing the fields"):
            if self._job.marks.link_only and names.usual(name) in names.SOURCE:
                continue
            state = field_states(column.take(row), self._a, self._b)
            state[lacks_record] = _UNKNOWN
            yield ComparedField(str(name), state, STATES)

    def _matcher_fields(self) -> Iterator[ComparedField]:
        if self._job.details is None:
            return
        is_scored = self._scored_row >= 0
        for name, column in self._job.details.read().items():
            codes, values = pd.factorize(column.take(self._scored_row[is_scored]), sort=True)
            state = np.full(len(is_scored), _UNKNOWN)
            state[is_scored] = codes
            if len(values):
                state_names = tuple(shown_texts(pd.Series(values)))
                yield ComparedField(str(name), state, state_names, is_the_matchers=True)

    @cached_property
    def _scored_row(self) -> Ints:
        """Each pair's row among the matcher's pairs, or -1."""
        scored = self._job.scored
        position = ids.find(scored.tuple_ids, self._involved_ids)
        is_involved = position >= 0
        rows = np.flatnonzero(is_involved[scored.left] & is_involved[scored.right])
        keys = pair_keys(position[scored.left[rows]], position[scored.right[rows]])
        found = ids.find(pa.array(pair_keys(self._a, self._b)), pa.array(keys))
        return np.append(rows, -1)[found]
