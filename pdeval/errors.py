"""The errors that pdeval raises on purpose."""

from collections.abc import Iterable
from typing import SupportsFloat

SHOWN_OFFENDERS = 5


class DataError(ValueError):
    """Input breaks a rule. The message gives the rule, the offenders and the fix.

    Examples
    --------
    >>> import pandas as pd, pdeval
    >>> pd.DataFrame({"tuple_id": [1, 1], "cluster_id": [1, 2]}).dedup.validate()
    Traceback (most recent call last):
    pdeval.errors.DataError: A tuple may appear only once in a world...
    """


class TooLargeError(DataError):
    """A request is past one of `pdeval.limits`. The message gives its size and a way round.

    Examples
    --------
    >>> import pandas as pd, pdeval
    >>> pd.DataFrame({"tuple_id": range(100_000), "cluster_id": 0}).dedup.pairs()
    Traceback (most recent call last):
    pdeval.errors.TooLargeError: ...4,999,950,000...
    """


def offence(rule: str, count: int, noun: str, examples: Iterable[object], fix: str) -> DataError:
    """Word a broken rule in the one form that all messages share."""
    shown = [str(example) for example, _ in zip(examples, range(SHOWN_OFFENDERS), strict=False)]
    end = ", ..." if count > len(shown) else "."
    noun = noun if count == 1 else f"{noun}s".replace("stratums", "strata")
    return DataError(f"{rule}. Broken by {count:,} {noun}: {', '.join(shown)}{end} {fix}")


def refuse_above(limit: int, size: SupportsFloat, what: str, instead: str) -> None:
    """Refuse work of `size` before it starts. `what` has a ``{}`` where the size goes."""
    if float(size) > limit:
        raise TooLargeError(f"{what.format(f'{size:,.0f}')}, and the limit is {limit:,}. {instead}")
