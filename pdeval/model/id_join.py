"""Matching a result's ids with a gold standard's, and handling the ids that only one side has.

The user's option `missing` is the policy for an id on only one side:

    "raise"       refuse the input
    "singleton"   add the id to the other side, as a cluster of its own
    "drop"        score only the ids that both sides have
"""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option, Rule

Missing = Literal["raise", "singleton", "drop"]

# The methods of a result have no option `sources`, so their errors point to this call.
FROM_PAIRS = "pdeval.from_pairs(pairs, {})"
_POLICIES = Option("missing", "singleton"), Option("missing", "drop")
NOT_IN_GOLD = Rule(
    "id_in_gold",
    "Every id of the result must be in the gold standard",
    "id",
    "Pass {} if the gold standard leaves out records that have no duplicate, or {} to score only "
    "the shared ids. If the gold standard is a labelled sample, use {}, because scoring only the "
    "labelled records overstates precision.",
    (*_POLICIES, Option("estimate", call="estimate()")),
)
NOT_IN_RESULT = Rule(
    "id_in_result",
    "Every id of the gold standard must be in the result",
    "id",
    "Pass {} if the result leaves out records that have no duplicate, or {} to score only the "
    "shared ids.",
    _POLICIES,
)


@dataclass(frozen=True, eq=False)
class IdJoin:
    """The distinct ids of a result, looked up among the distinct ids of a gold standard.

    `position` is each result id's position among the gold ids, or -1 if it is not there.
    `left_out` marks the gold ids that the result lacks. `pairs_only` says that the result was built
    from pairs alone. It is then expected to lack the records that are in no pair, and those are
    added as singletons under every policy.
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
        """Look the ids up, unless the caller already has their `position`."""
        check_missing(missing)
        if position is None:
            position = ids.find(result_ids, gold_ids)
        # Position -1 writes to the extra entry at the end, which is then cut off.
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
        """Mark the gold ids that are added to the result, each as a cluster of its own."""
        return self.left_out & (self.missing == "singleton" or self.pairs_only)

    @property
    def lowest_ids(self) -> tuple[Any, Any]:
        """The lowest id of each side, as examples for the error that they share no id."""
        return pc.min(self.result_ids).as_py(), pc.min(self.gold_ids).as_py()

    def look_up(self, gold_codes: Ints, n_codes: int) -> Ints:
        """Return the gold code of each result id. Unshared ids get new codes, from `n_codes` up."""
        shared = self.shared
        if shared.all():
            return groups.take(gold_codes, self.position)
        codes = n_codes + np.cumsum(~shared) - 1
        codes[shared] = gold_codes[self.position[shared]]
        return codes

    def unmatched(self) -> DataError | None:
        """Return the error that ``missing="raise"`` asks for, if there is one."""
        if self.missing != "raise":
            return None
        if not self.shared.all():
            return NOT_IN_GOLD.broken_by(self.result_ids.filter(~self.shared))
        if self.left_out.any() and not self.pairs_only:
            return NOT_IN_RESULT.broken_by(self.gold_ids.filter(self.left_out))
        return None

    def enforce(self) -> "IdJoin":
        """Raise if the sides share no id, or if the policy refuses an unmatched id."""
        if len(self.position) and not self.shared.any():
            raise nothing_shared(*self.lowest_ids)
        if error := self.unmatched():
            raise error
        return self


def check_missing(missing: str) -> None:
    """Refuse an unknown policy."""
    if missing not in get_args(Missing):
        raise ValueError(f"missing must be 'raise', 'singleton' or 'drop', not {missing!r}.")


def nothing_shared(result_id: Any, gold_id: Any) -> DataError:
    """Build the error for two sides without a common id."""
    return DataError(
        f"The result and the gold standard share no id: the result has {result_id!r}, the gold "
        f"standard {gold_id!r}",
        "Write the ids the same way in both. If there are several sources, give both tables their "
        "source columns. For pairs without source columns, name the left and the right source with "
        "{}. If the source column is just a field of one table, pass {}.",
        [Option("sources", None, FROM_PAIRS), Option("sources", False, FROM_PAIRS)],
    )
