"""Broken rules from many partitions, merged into the error that one frame in memory would give."""

from collections.abc import Iterable

from pdeval.errors import DataError
from pdeval.model.columns import COLUMNS
from pdeval.model.rules import Breach, Rule

_RULES = list(Rule)


def first_error(errors: Iterable[DataError | None]) -> DataError | None:
    """Return the error for the rule that is checked first, with all its offenders counted.

    A partition reports only its first broken rule, so the first of all is counted in full.
    """
    found = [error for error in errors if error is not None]
    if other := [error for error in found if not hasattr(error, "breach")]:
        return other[0]
    if not found:
        return None
    breaches: list[Breach] = [error.breach for error in found]  # type: ignore[attr-defined]
    earliest = min(map(_turn, breaches))
    first, *rest = (breach for breach in breaches if _turn(breach) == earliest)
    total = first.plus(rest)
    # A partition cannot tell whether its one -1 is the only one.
    if total.rule is Rule.MINUS_ONE and total.count == 1:
        return first_error(error for error in found if _turn(error.breach) != earliest)  # type: ignore[attr-defined]
    return total.error()


def _turn(breach: Breach) -> tuple[int, int, int]:
    rule = _RULES.index(breach.rule)
    column = COLUMNS.index(breach.column) if breach.column else 0
    # The two rules on types are checked a column at a time.
    return (0, column, rule) if breach.rule in (Rule.FLOAT_ID, Rule.ID_TYPE) else (1, rule, column)
