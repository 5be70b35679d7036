"""What happens to the ids that only the result has, or only the gold standard."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option, Rule

Missing = Literal["raise", "singleton", "drop"]

# A result's own calls take no sources.
FROM_PAIRS = "pdeval.from_pairs(pairs, {})"
_POLICIES = Option("missing", "singleton"), Option("missing", "drop")
NOT_IN_GOLD = Rule(
    "id_in_gold",
    "Every id of the result must be in the gold standard",
    "id",
    "Pass {} if each is a cluster of its own on the other side, or {} to score the shared ids. If "
    "the gold standard is a labelled sample, use {}: scoring the labelled tuples alone overstates "
    "precision.",
    (*_POLICIES, Option("estimate", call="estimate()")),
)
NOT_IN_RESULT = Rule(
    "id_in_result",
    "Every id of the gold standard must be in the result",
    "id",
    "Pass {} if the result leaves out records that have no duplicate, or {} to score the shared "
    "ids.",
    _POLICIES,
)


@dataclass(frozen=True, eq=False)
class IdJoin:
    """The distinct ids of a result, looked up among those of a gold standard.

    `position` is each result id's place among the gold ids, or -1, and `left_out` marks the gold
    ids that the result lacks. With `pairs_only`, it lacks just the records that are in no pair.
    """

    result_ids: Ids
    gold_ids: Ids
    missing: Missing
    position: Ints
    left_out: Bools
    pairs_only: bool

    @classmethod
    def of(
        cls,
        result_ids: Ids,
        gold_ids: Ids,
        missing: Missing,
        pairs_only: bool = False,
        position: Ints | None = None,
    ) -> "IdJoin":
        """Look the ids up, unless their `position` is known."""
        check_missing(missing)
        position = ids.find(result_ids, gold_ids) if position is None else position
        # The extra entry takes the writes for position -1.
        left_out = np.ones(len(gold_ids) + 1, dtype=bool)
        left_out[position] = False
        return cls(result_ids, gold_ids, missing, position, left_out[:-1], pairs_only)

    @property
    def shared(self) -> Bools:
        """Mark the result's ids that the gold standard has."""
        return self.position >= 0

    @property
    def scored(self) -> Bools:
        """Mark the result's ids that are scored."""
        return self.shared | (self.missing == "singleton")

    @property
    def added(self) -> Bools:
        """Mark the gold ids that join the result, each as a cluster of its own."""
        return self.left_out & (self.missing == "singleton" or self.pairs_only)

    @property
    def lowest_ids(self) -> tuple[Any, Any]:
        """An example from each side, for the error that they share no id."""
        return pc.min(self.result_ids).as_py(), pc.min(self.gold_ids).as_py()

    def look_up(self, gold_codes: Ints, count: int) -> Ints:
        """Return each result id's gold code. An unshared id gets a new one, from `count` up."""
        shared = self.shared
        if shared.all():
            return groups.take(gold_codes, self.position)
        codes = count + np.cumsum(~shared) - 1
        codes[shared] = gold_codes[self.position[shared]]
        return codes

    def unmatched(self) -> DataError | None:
        """Return the error that ``missing="raise"`` asks for, if any."""
        if self.missing == "raise" and not self.shared.all():
            return NOT_IN_GOLD.broken_by(self.result_ids.filter(~self.shared))
        if self.missing == "raise" and self.left_out.any() and not self.pairs_only:
            return NOT_IN_RESULT.broken_by(self.gold_ids.filter(self.left_out))
        return None

    def enforce(self) -> "IdJoin":
        """Refuse sides that share no id, whatever the policy, and then what the policy refuses."""
        if len(self.position) and not self.shared.any():
            raise nothing_shared(*self.lowest_ids)
        if error := self.unmatched():
            raise error
        return self


def check_missing(missing: str) -> None:
    """Refuse an unknown rule for ids on one side only."""
    if missing not in get_args(Missing):
        raise ValueError(f"missing must be 'raise', 'singleton' or 'drop', not {missing!r}.")


def nothing_shared(result_id: Any, gold_id: Any) -> DataError:
    """Word the error for two sides without a common id."""
    return DataError(
        f"The result and the gold standard share no id: the result has {result_id!r}, the gold "
        f"standard {gold_id!r}",
        "Spell the ids alike on both sides. With several sources, give both their source "
        "columns, or name the left and the right source of pairs that have none with {}. If "
        "the source is just a field of one table, pass {}.",
        [Option("sources", way, FROM_PAIRS) for way in (None, False)],
    )
