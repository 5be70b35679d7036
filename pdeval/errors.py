"""The errors and warnings that pdeval raises on purpose."""

import importlib
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any, SupportsFloat, TypeVar

import pandas as pd
import pyarrow as pa

SHOWN_OFFENDERS = 5
COLUMN_OPTIONS = ("id", "source", "cluster", "left", "right", "prob")
_Self = TypeVar("_Self", bound="Complaint")


@dataclass(frozen=True)
class Option:
    """An argument that would fix an error. Python shows it as a keyword, and the command as a flag.

    A `value` of None leaves the value to the user. If the argument belongs in another call than the
    one that failed, `call` is the text of that call, with ``{}`` where the argument goes.
    """

    name: str
    value: Any = None
    call: str = field(default="{}", compare=False)

    def __str__(self) -> str:
        if self.name == "source":
            return f"id=({'source_column' if self.value is None else repr(self.value)}, id_column)"
        value = "" if self.value is None else repr(self.value)
        return self.call.format(f"{self.name}={value}")


@dataclass(eq=False)
class Complaint(Exception):
    """The parts of an error or a warning about input. `DataError` describes them.

    `aside` is further advice, which follows the fix as it is, so that it may contain braces.
    """

    rule: str
    fix: str = ""
    options: Sequence[Option] = ()
    noun: str = field(default="", kw_only=True)
    offenders: Any = field(default=(), kw_only=True)
    count: int = field(default=0, kw_only=True)
    check: str = field(default="", kw_only=True)
    column: str = field(default="", kw_only=True)
    aside: str = field(default="", kw_only=True)
    where: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        self.count = int(self.count or len(self.offenders))
        shown = getattr(self.offenders, "iloc", self.offenders)[:SHOWN_OFFENDERS]
        self.offenders = tuple(shown.tolist() if hasattr(shown, "tolist") else shown)
        self.args = (self.message(str),)

    def __str__(self) -> str:
        # Unpickling builds `args` anew from the whole message, so they cannot be relied on.
        return self.message(str)

    def message(self, spell_option: Callable[[Option], str]) -> str:
        """Put the message together, with each option as `spell_option` writes it."""
        sentences = [": ".join([*self.where, self.rule]) + "."]
        if self.count:
            plural = f"{self.noun}s".replace("stratums", "strata")
            shown = ", ".join(map(repr, self.offenders))
            end = ", ..." if self.count > len(self.offenders) else "."
            noun = self.noun if self.count == 1 else plural
            sentences.append(f"This affects {self.count:,} {noun}: {shown}{end}")
        fix = self.fix.format(*map(spell_option, self.options)) if self.options else self.fix
        return " ".join([*sentences, fix + self.aside]).rstrip()

    def within(self: _Self, place: object) -> _Self:
        """Return the same complaint, with the file or argument that it is about in front."""
        return replace(self, where=(str(place), *self.where))


class DataError(Complaint, ValueError):
    """The input breaks a rule. The message says what is wrong, where, and what to do.

    Attributes
    ----------
    rule : str
        What must hold, or what is wrong.
    offenders : tuple
        Up to five of the values that break the rule.
    count : int
        How many offenders there are in all.
    noun : str
        What one offender is, such as "row".
    fix : str
        What to do, with ``{}`` in the place of each option.
    options : sequence
        The arguments that would fix it, each with a ``name`` and a ``value``.
    check, column : str
        ``check`` is a code for the rule, which a program can test. If the rule applies to several
        columns, ``column`` is the column that breaks it. For a rule of the long format, the code is
        its name in `pdeval.schemas`. A rule about the input as a whole may have no code.
    where : tuple of str
        The file or argument that it is about.

    Examples
    --------
    >>> import pandas as pd, pdeval
    >>> try:
    ...     pd.DataFrame({"tuple_id": [1, 1], "cluster_id": [1, 2]}).dedup.validate()
    ... except pdeval.DataError as error:
    ...     print(error.rule, error.offenders)
    A record (tuple) may appear only once in a world (1,)
    """


class TooLargeError(DataError):
    """A request is past one of `pdeval.limits`. The message gives its size and an alternative.

    Examples
    --------
    >>> import pandas as pd, pdeval
    >>> pd.DataFrame({"tuple_id": range(100_000), "cluster_id": 0}).dedup.pairs()
    Traceback (most recent call last):
    pdeval.errors.TooLargeError: ...4,999,950,000...
    """


class DataWarning(Complaint, UserWarning):
    """Input is valid, but an option probably suits it better."""


class MissingExtraError(ImportError):
    """A feature needs an extra that is not installed."""


@dataclass(frozen=True)
class Rule:
    """A rule with a `name`, which is the code of its errors and its name in the schemas."""

    name: str
    text: str
    noun: str
    fix: str
    options: tuple[Option, ...] = ()

    def broken_by(self, offenders: Any, column: str = "") -> DataError:
        """Build the error. It shows the smallest offenders, so row order does not change it.

        If the rule's noun is "row", pass one value from each offending row.
        """
        values = offenders.to_pandas() if isinstance(offenders, pa.Array) else pd.Series(offenders)
        distinct = values.drop_duplicates().sort_values()
        return DataError(
            self.text.format(column=column),
            self.fix,
            self.options,
            noun=self.noun,
            offenders=distinct,
            count=len(values if self.noun == "row" else distinct),
            check=self.name,
            column=column,
        )


def refuse_above(
    limit: int, size: SupportsFloat, what: str, instead: str, options: Sequence[Option] = ()
) -> None:
    """Refuse work whose `size` is above a limit. `what` describes it, with ``{}`` for the size."""
    if float(size) > limit:
        rule = f"{what.format(f'{size:,.0f}')}, and the limit is {limit:,}"
        raise TooLargeError(rule, instead, options)


def warn(message: str | Warning) -> None:
    """Give a warning that points at the user's own line, however deep in pdeval it arises."""
    package = os.path.dirname(__file__) + os.sep
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    outside = (level for level, file in enumerate(files, 1) if not file.startswith(package))
    warnings.warn(message, stacklevel=next(outside, 1))


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put this file or argument in front of the message of any `DataError`."""
    try:
        yield
    except DataError as error:
        raise error.within(place) from None


@contextmanager
def renaming_columns(place: str, fix: str) -> Iterator[None]:
    """Do what `within` does, for a table whose columns the call has no keywords for.

    An error that advises naming a column with a keyword gets the advice `fix` instead.
    """
    try:
        yield
    except DataError as error:
        if any(option.name in COLUMN_OPTIONS for option in error.options):
            error = replace(error, fix=fix, options=())
        raise error.within(place) from None


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which comes with pdeval's '{extra}' extra. "
            f'In your clone of pdeval, run: pip install ".[{extra}]"'
        ) from error
