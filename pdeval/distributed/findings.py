"""Broken rules from many partitions, merged into the error that one frame in memory would give."""

from collections.abc import Iterable
from dataclasses import replace

from pdeval.arrays import ids
from pdeval.convert.subgroups import NO_GROUP
from pdeval.errors import DataError
from pdeval.model import rules, unmatched

_IN_TURN = (
    *rules.CELL_RULES,
    *rules.ROW_RULES,
    unmatched.NOT_IN_GOLD,
    unmatched.NOT_IN_RESULT,
    NO_GROUP,
)
_CHECKS = [ids.FLOAT_ID.name, *(rule.name for rule in _IN_TURN)]


def first_error(errors: Iterable[DataError | None]) -> DataError | None:
    """Return the error for the rule that is checked first, with all its offenders counted.

    A partition reports only its first broken rule, so the first of all is counted in full.
    """
    found = [error for error in errors if error is not None]
    if unnamed := [error for error in found if not error.check]:
        return unnamed[0]
    if not found:
        return None
    earliest = min(map(_turn, found))
    same = [error for error in found if _turn(error) == earliest]
    count = sum(error.count for error in same)
    # A partition cannot tell whether its one -1 is the only one.
    if same[0].check == rules.MINUS_ONE.name and count == 1:
        return first_error(error for error in found if error is not same[0])
    offenders = {offender for error in same for offender in error.offenders}
    if any(isinstance(offender, str) for offender in offenders):
        offenders = set(map(str, offenders))
    return replace(same[0], offenders=sorted(offenders), count=count)


def _turn(error: DataError) -> tuple[int, int, int]:
    rule = _CHECKS.index(error.check)
    column = rules.COLUMNS.index(error.column) if error.column else 0
    # The two rules on the type of ids are checked a column at a time.
    return (0, column, rule) if rule <= _CHECKS.index(rules.ID.name) else (1, rule, column)
