"""Reading a table of pairs: which columns hold the ids, their sources and the scores.

`read_uncoded_pairs` decides that from a table, and returns the decision as `PairColumns`. On Dask
it sees only an excerpt of the table, and `PairColumns.read` then reads each partition the same way.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids, threads
from pdeval.arrays.groups import Array
from pdeval.arrays.ids import CommonType, Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.checks.placeholders import may_hold_errors, refuse_errors
from pdeval.inputs.columns import (
    coded_by_reader,
    known_columns,
    optional_column,
    present_ids,
    required_column,
)
from pdeval.inputs.naming import UNNAMED, IdColumn, Naming, holds, is_like_an_id
from pdeval.inputs.pair_table import PairTable
from pdeval.inputs.pairs.forms import sided_stems
from pdeval.inputs.pairs.scores import ScoreColumn, read_scores
from pdeval.io import names
from pdeval.io.tables import HEAD_ROWS, may_name_sources

ColumnPair = tuple[Hashable, Hashable]
# In fewer pairs, a field may have one value on the left and another on the right by chance.
_FEWEST_FOR_FIXED_SIDES = 4


@dataclass(frozen=True)
class PairColumns:
    """How a table of pairs is read. This is decided once, and holds for any part of the table.

    `constant_per_id` lists left and right columns that could have been sources. They were not taken
    for sources only because each id has one value in them, in the rows that were looked at.
    """

    left: IdColumn
    right: IdColumn
    score: ScoreColumn | None = None
    constant_per_id: tuple[ColumnPair, ...] = ()

    def read(self, table: pd.DataFrame) -> PairTable:
        """Read some rows, without coding their ids."""
        pairs = PairTable.of(self.left.read(table), self.right.read(table))
        return pairs if self.score is None else self.score.read(table, pairs)

    @property
    def names(self) -> list[Hashable]:
        """The columns that are read."""
        sides = self.left, self.right
        columns = [side.column for side in sides] + [side.source_column for side in sides]
        columns += [self.score.name] if self.score else []
        return [name for name in columns if name is not None]

    def with_both_sides(self, **changes: Any) -> "PairColumns":
        """Change the left and the right `IdColumn` alike."""
        left, right = (replace(side, **changes) for side in (self.left, self.right))
        return replace(self, left=left, right=right)


class _SideSources(NamedTuple):
    """The distinct sources of some pairs, and for each side the positions of its rows' sources."""

    names: Ids
    left: Array | int = 0
    right: Array | int = 0


def read_pairs(table: pd.DataFrame, naming: Naming = UNNAMED) -> PairTable:
    """Read scored, labelled or plain pairs from `as_table`, coded by their own ids."""
    return read_uncoded_pairs(table, naming)[0].coded()


def read_uncoded_pairs(table: pd.DataFrame, naming: Naming) -> tuple[PairTable, PairColumns]:
    """Read pairs from `as_table`, and say how. The caller chooses by which ids to code them."""
    naming = naming.over(naming.shared_with(table))
    sources = naming.sources
    if sources is not None and sources is not False and np.shape(sources) != (2,):
        raise DataError(f"sources must be two names or False, not {sources!r}")
    id_names = side_columns(table, naming)
    pairs, columns = _read_ids(table, id_names)
    if naming.left is None and names.usual(id_names[0]) == "id_l":
        _refuse_another_key(table, id_names[0], pairs)

    source_names = source_columns(table, naming)
    if names.usual(id_names[0]) in names.RIGHT:
        source_names.reverse()
    pairs, columns = _add_sources(table, pairs, columns, source_names, naming)

    pairs = replace(pairs, roles={"rows": len(table), "ids": id_names, "sources": source_names})
    pairs, score_column = read_scores(table, pairs, id_names + source_names, naming.prob)
    return pairs, replace(columns, score=score_column)


def side_columns(table: pd.DataFrame, naming: Naming) -> list[Hashable]:
    """Return the columns of the left and the right ids."""
    return [
        required_column(table, names.LEFT, "left", naming.left),
        required_column(table, names.RIGHT, "right", naming.right),
    ]


def source_columns(table: pd.DataFrame, naming: Naming) -> list[Hashable]:
    """Return the columns of the left and the right sources, as far as the table has them."""
    if naming.source is not None:
        return [optional_column(table, (), "source", f"{naming.source}_{side}") for side in "lr"]
    left_columns = known_columns(table, [f"{name}_l" for name in names.SOURCE])
    return left_columns + known_columns(table, [f"{name}_r" for name in names.SOURCE])


def find_sides(table: pd.DataFrame, naming: Naming, record_ids: Ids | None) -> Naming:
    """Add the pairs' id columns to the naming, if their names are not known but only two fit.

    Columns X_l and X_r fit if X is named like an id. If that does not settle it, they must also
    hold some of the `record_ids`, and columns of text may then have any name.
    """
    if naming.left is not None or known_columns(table, names.LEFT):
        return naming
    stems = [stem for stem in sided_stems(table) if is_like_an_id(stem)]
    if len(stems) != 1 and record_ids is not None:
        if ids.has_sources(record_ids):
            record_ids = ids.without_sources(record_ids)
        known_ids = ids.to_series(record_ids)

        def holds_known_ids(stem: str) -> bool:
            head = table[f"{stem}_l"].iloc[:HEAD_ROWS].dropna()
            may_be_ids = is_like_an_id(stem) or pd.api.types.infer_dtype(head) == "string"
            return may_be_ids and holds(known_ids, ids.as_ids(head, stem))

        stems = list(filter(holds_known_ids, sided_stems(table)))
    if len(stems) != 1:
        return naming
    return replace(naming, left=f"{stems[0]}_l", right=f"{stems[0]}_r")


def _read_ids(table: pd.DataFrame, id_names: list[Hashable]) -> tuple[PairTable, PairColumns]:
    """Read the two columns of ids, without any sources."""
    if coded := coded_by_reader(table, id_names):
        distinct_ids, (left, right) = coded
        pairs = PairTable(distinct_ids, left, right)
        id_type = CommonType(is_text=True)
    else:
        sides = [present_ids(table[name], name) for name in id_names]
        pairs = PairTable.of(*sides)
        id_type = CommonType.of(*sides)
    if may_hold_errors(pairs.tuple_ids):
        pairs = pairs.coded()
        refuse_errors(pairs.tuple_ids, " or ".join(map(str, id_names)))
    return pairs, PairColumns(IdColumn(id_names[0], id_type), IdColumn(id_names[1], id_type))


def _refuse_another_key(table: pd.DataFrame, left_column: Hashable, pairs: PairTable) -> None:
    """Refuse to take id_l for the key beside another id column, of which it may be just a field."""
    head = table.iloc[:HEAD_ROWS]
    n_left_ids = len(pairs.tuple_ids.take(pairs.left[:HEAD_ROWS]).unique())
    for stem in filter(is_like_an_id, sided_stems(table)):
        other_column = f"{stem}_l"
        if other_column != left_column and head[other_column].nunique() >= n_left_ids:
            raise DataError(
                f"The records' ids could be in {left_column} or in {other_column}",
                "Say which columns hold the ids, with {} or {}.",
                [Option("id", stem), Option("id", "id")],
            )


def _add_sources(
    table: pd.DataFrame,
    pairs: PairTable,
    columns: PairColumns,
    source_names: list[Hashable],
    naming: Naming,
) -> tuple[PairTable, PairColumns]:
    """Decide from which source each side is, and write that into the ids where it is needed."""
    if len(source_names) not in (0, 2) and not naming.sources:
        rule = (
            "Pairs need a source column for both sides or none, but these pairs have "
            f"{source_names}"
        )
        raise DataError(rule)
    sources = _read_sources(table, source_names)
    pairs = replace(pairs, origin="sources")
    if ids.has_sources(pairs.tuple_ids):
        return pairs, columns

    # Source columns win over the argument, since their sides may differ from row to row.
    if len(sources.names) > 1:
        left_column, right_column = source_names
        if naming.sources:
            _require_same_names(sources.names.to_pylist(), list(naming.sources))
        if naming.sources is False:
            pairs = pairs.coded()
            if pairs.value_by_id(sources.left, sources.right) is not None:
                return pairs, replace(columns, constant_per_id=((left_column, right_column),))
        left = replace(columns.left, source_column=left_column)
        right = replace(columns.right, source_column=right_column)
        pairs = pairs.with_sources(sources.left, sources.right, sources.names)
        return pairs, PairColumns(left, right)

    if naming.sources:
        left_source, right_source = map(str, naming.sources)
        if left_source == right_source:
            return replace(pairs, only_source=left_source), columns
        left = replace(columns.left, source=left_source)
        right = replace(columns.right, source=right_source)
        pairs = pairs.with_sources(0, 1, pa.array([left_source, right_source]))
        return pairs, PairColumns(left, right)

    if len(sources.names) == 1:
        return replace(pairs, only_source=sources.names[0].as_py()), columns
    if naming.sources is False:
        return pairs, columns

    id_names = [columns.left.column, columns.right.column]
    is_named_for_two = set(map(names.usual, id_names)) == set(names.TWO_TABLES)
    pairs = replace(pairs, origin="two tables" if is_named_for_two else "")
    return pairs, replace(columns, constant_per_id=_check_unnamed_sources(table, pairs, id_names))


def _read_sources(table: pd.DataFrame, source_names: list[Hashable]) -> _SideSources:
    if len(source_names) != 2:
        return _SideSources(pa.array([], ids.TEXT))
    if coded := coded_by_reader(table, source_names):
        distinct_sources, (left, right) = coded
    else:
        sides = ids.unify(*(present_ids(table[name], name) for name in source_names))
        encoded = threads.side_by_side(len(table), *(side.dictionary_encode for side in sides))
        left_side, right_side = pa.chunked_array(encoded).unify_dictionaries().chunks
        distinct_sources = left_side.dictionary
        left, right = left_side.indices.to_numpy(), right_side.indices.to_numpy()
    return _SideSources(distinct_sources.cast(ids.TEXT), left, right)


def _require_same_names(sources_in_table: list[str], sources_argument: list[str]) -> None:
    if not set(map(str, sources_argument)) <= set(sources_in_table):
        raise DataError(
            f"These pairs name their sources {sorted(sources_in_table)}, not {sources_argument}",
            "Leave out {}, or give it the names that these pairs use. The first name is the source "
            "of the left side, in any pairs that have no source columns.",
            [Option("sources")],
        )


def _check_unnamed_sources(
    table: pd.DataFrame, pairs: PairTable, id_names: list[Hashable]
) -> tuple[ColumnPair, ...]:
    """Refuse columns X_l and X_r with a few values that seem to be sources under another name.

    That is so if one id has two values there, or if each side has a single value of its own.
    Returns the columns that were examined, and that passed.
    """
    passed = []
    for stem in sided_stems(table):
        left, right = table[f"{stem}_l"], table[f"{stem}_r"]
        if left.name in id_names or not may_name_sources(left.iloc[:HEAD_ROWS]):
            continue
        codes, values = pd.factorize(pd.concat([left, right], ignore_index=True))
        if (codes < 0).any() or len(values) < 2:
            continue
        side_codes = codes.reshape(2, -1)
        has_fixed_sides = not np.ptp(side_codes, axis=1).any()
        has_fixed_sides &= pairs.n_rows >= _FEWEST_FOR_FIXED_SIDES
        pairs = pairs.coded()
        if has_fixed_sides or pairs.value_by_id(*side_codes) is None:
            raise DataError(
                f"{stem}_l and {stem}_r seem to name the records' sources, such as "
                f"{values[0]!r} and {values[1]!r}",
                "If so, pass {}. If both id columns are of one table, pass {}.",
                [Option("source", stem), Option("sources", False)],
            )
        passed.append((left.name, right.name))
    return tuple(passed)
