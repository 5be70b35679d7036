"""What the user says about the columns of a call's tables, and how records get their ids.

A record's *source* is the table that it came from. Where there are several sources, a record's id
is written with its source, as in ``census-__-7``.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids
from pdeval.arrays.ids import CommonType, Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import (
    known_columns,
    optional_column,
    present_ids,
    present_index_ids,
    required_column,
)
from pdeval.io import names
from pdeval.model.result import Roles

Key = Hashable | Sequence[Hashable]
Sources = tuple[str, str] | Literal[False] | None

_LIKE_AN_ID = re.compile(r"(?:^|[^A-Za-z])[Ii][Dd]$|I[Dd]$")
_WHOSE = "(pred|predicted|prediction|true|truth|groundtruth|gold)"
_CLUSTER = "(cluster|entity|group)"
_LIKE_A_LABEL = re.compile(f"{_WHOSE}{_CLUSTER}?(id|label)?|{_CLUSTER}(id)?{_WHOSE}|dedupeids")
_FIRST_ROWS = 100


@dataclass(frozen=True)
class Naming:
    """The arguments of a call that say how to read its tables. None means that nothing was said.

    `id`, `source` and `cluster` name columns of a table of records. `left`, `right` and `prob` name
    columns of a table of pairs. They refer to the call's first table, and `shared_with` carries
    them over to the others. `sources` names the sources of the left and the right side of pairs
    that have no source columns, or is False if both sides are of one table. `unassigned` holds the
    labels that mean "this record is alone". `shares_unassigned` is True if one flag of the command
    line gave those labels for both the result and the gold standard.
    """

    id: Hashable = None
    source: Hashable = None
    cluster: Hashable = None
    left: Hashable = None
    right: Hashable = None
    prob: Hashable = None
    sources: Sources = None
    unassigned: Any = None
    shares_unassigned: bool | None = None

    @classmethod
    def of(cls, id: Key = None, **others: Any) -> "Naming":
        """Take a public call's arguments, where `id` is one column or two, as (source, id)."""
        if not isinstance(id, list | tuple):
            return cls(id, **others)
        if len(id) != 2:
            raise DataError(f"id must be one column, or two as (source, id), not {id!r}")
        return cls(id=id[1], source=id[0], **others)

    @property
    def key(self) -> Hashable:
        """The records' id column. If only ``left="person_l"`` was given, that is ``person``."""
        if self.id is None and isinstance(self.left, str) and self.left.endswith("_l"):
            return self.left.removesuffix("_l")
        return self.id

    def shared_with(self, table: Any) -> "Naming":
        """Return the naming of another table of the call: the id and source columns that it has."""

        def has(*columns: Hashable) -> bool:
            if not isinstance(table, pd.DataFrame) or None in columns:
                return False
            return all(known_columns(table, [str(name)]) for name in columns)

        candidates = [(self.left, self.right), (f"{self.key}_l", f"{self.key}_r")]
        left, right = next((sides for sides in candidates if has(*sides)), (None, None))
        return replace(
            self,
            id=self.key if has(self.key) else None,
            source=self.source if has(self.source) or has(f"{self.source}_l") else None,
            cluster=None,
            left=left,
            right=right,
            prob=None,
        )

    def over(self, fallback: "Naming") -> "Naming":
        """Return this naming, with the values of `fallback` where this one has None."""
        stated = {name: value for name, value in vars(self).items() if value is not None}
        return replace(fallback, **stated)


UNNAMED = Naming()


@dataclass(frozen=True)
class IdColumn:
    """How the rows of a table get their ids. This is decided once, and holds for any part of it.

    The ids are in `column`, or in the index if that is None. They are converted to `id_type`, if
    that is given. Their source is in `source_column`, or is `source` for all rows, or is absent.
    """

    column: Hashable
    id_type: CommonType | None = None
    source_column: Hashable = None
    source: str | None = None

    def read(self, table: pd.DataFrame) -> Ids:
        """Return each row's id."""
        if self.column is None:
            plain_ids = present_index_ids(table.index)
        else:
            plain_ids = present_ids(table[self.column], self.column)
        if self.id_type is not None:
            plain_ids = self.id_type.convert(plain_ids)
        return self.qualify(plain_ids, table)

    def qualify(self, plain_ids: Ids, table: pd.DataFrame) -> Ids:
        """Put each row's source, if it has one, before its id."""
        if self.source_column is not None:
            sources = present_ids(table[self.source_column], self.source_column)
            return ids.qualify(sources, plain_ids)
        if self.source is not None:
            return ids.qualify(pa.repeat(self.source, len(plain_ids)), plain_ids)
        return plain_ids

    def converted_to(self, id_type: CommonType) -> "IdColumn":
        """Add a conversion, which follows any that the column already has."""
        drops_point = id_type.drops_point or bool(self.id_type and self.id_type.drops_point)
        return replace(self, id_type=id_type._replace(drops_point=drops_point))


def record_ids(table: pd.DataFrame, naming: Naming = UNNAMED, other_ids: Ids | None = None) -> Ids:
    """Return each row's id, as `read_record_ids` does."""
    return read_record_ids(table, naming, other_ids)[0]


def read_record_ids(
    table: pd.DataFrame, naming: Naming, other_ids: Ids | None
) -> tuple[Ids, IdColumn]:
    """Return each row's id, and how it was read. `other_ids` are those of the call's other tables.

    The ids get their sources if the table has several, or if the other ids have sources.
    """
    column, source_column = id_columns(table, naming)
    id_column = IdColumn(column)
    plain_ids = id_column.read(table)
    if source_column is not None and _need_sources(
        plain_ids, table[source_column], naming, other_ids
    ):
        id_column = replace(id_column, source_column=source_column)
    return id_column.qualify(plain_ids, table), id_column


def _need_sources(
    plain_ids: Ids, sources: pd.Series, naming: Naming, other_ids: Ids | None
) -> bool:
    if ids.has_sources(plain_ids):
        return False
    if other_ids is not None and ids.has_sources(other_ids):
        return True
    # The first rows usually show that there are several sources.
    if all(rows.nunique(dropna=False) < 2 for rows in (sources.head(_FIRST_ROWS), sources)):
        return False
    # Where the other ids do without sources, so do these, unless an id stands for two records.
    others_have_none = other_ids is not None or naming.sources is False
    return not others_have_none or ids.has_repeats(plain_ids)


def id_columns(table: pd.DataFrame, naming: Naming) -> tuple[Hashable, Hashable]:
    """Return the column of the ids, or None for the index, and that of their sources, or None."""
    if naming.id is None and not known_columns(table, names.ID) and any(table.index.names):
        return None, None
    keyword = "source" if naming.source else None
    source_column = optional_column(table, names.SOURCE, keyword, naming.source)
    return required_column(table, names.ID, "id", naming.id), source_column


def cluster_column(table: pd.DataFrame, naming: Naming) -> Hashable:
    """Return the column of the cluster labels, and refuse a table in which two could be it."""
    column = required_column(table, names.CLUSTER, "cluster", naming.cluster)
    if naming.cluster is not None:
        return column
    for name in table.columns:
        if name in (column, naming.id) or not _LIKE_A_LABEL.fullmatch(names.letters(name)):
            continue
        if table.empty or not table[name].equals(table[column]):
            rule = (
                f"Either {column!r} or {name!r} could hold the clusters, and the other may hold "
                "the truth"
            )
            raise DataError(rule, "Name the right one with {}.", [Option("cluster")])
    return column


def id_roles(table: pd.DataFrame, naming: Naming, tuple_ids: Ids) -> Roles:
    """Describe for the user from which columns a table's `tuple_ids` were read."""
    column, source_column = id_columns(table, naming)
    return {
        "rows": len(table),
        "id": "the index" if column is None else column,
        "source": source_column if ids.has_sources(tuple_ids[:1]) else None,
    }


def find_id(
    table: pd.DataFrame, naming: Naming, other_ids: Ids | None, infer: bool = True
) -> Naming:
    """Add a table's id column to the naming, where its name alone does not settle it.

    There are two such cases. A column that is just called ``id`` may be a field beside the real
    key: the table is refused if another column could be the key. And with `infer`, a table with no
    known id column may have one that holds all the `other_ids`. It must be named like an id or hold
    text, since numbers may just count the rows.
    """
    known = known_columns(table, names.ID)
    is_just_called_id = [names.usual(name) for name in known] == ["id"]
    can_infer = infer and other_ids is not None and not known and not any(table.index.names)
    if naming.id is not None or not (is_just_called_id or can_infer):
        return naming

    def could_be_id(name: Hashable, values: pd.Series) -> bool:
        if not is_like_an_id(name) and (known or pd.api.types.is_numeric_dtype(values)):
            return False
        if known and values.equals(table[known[0]]):
            return False
        if other_ids is None or not len(other_ids):
            return values.is_unique
        return holds(values, other_ids)

    with_a_role = known_columns(table, (*names.ID, *names.LABELS, str(naming.cluster)))
    fields = table.drop(columns=with_a_role)
    candidates = [name for name, values in fields.items() if could_be_id(name, values)]
    if not candidates:
        return naming
    if len(known + candidates) > 1:
        rule = f"The ids could be in any of the columns {known + candidates}"
        raise DataError(rule, "Name the right one with {}.", [Option("id")])
    return replace(naming, id=candidates[0])


def is_like_an_id(name: Hashable) -> bool:
    """Tell names such as person_id and TID from others, such as paid."""
    return bool(_LIKE_AN_ID.search(str(name)))


def holds(column: pd.Series | pd.Index, wanted_ids: Ids) -> bool:
    """Tell whether a column has every one of the wanted ids, with or without their sources."""
    column_ids = usable_ids(column)
    if column_ids is None:
        return False
    column_ids = ids.distinct(column_ids.drop_null())
    if ids.has_sources(wanted_ids) and not ids.has_sources(column_ids):
        wanted_ids = ids.without_sources(wanted_ids)
    return bool((ids.find(wanted_ids, column_ids) >= 0).all())


def usable_ids(column: pd.Series | pd.Index) -> Ids | None:
    """Read a column as ids, or return None if its values cannot be ids."""
    try:
        # Dates and the like fail at the first cell, before the whole column is converted.
        ids.as_ids(column[:1], "")
        return ids.as_ids(column, "")
    except DataError:
        return None
