"""The few rows of a table on which the readers' decisions depend.

The readers decide much from a whole table: whether the ids are text, whether there are several
sources, and on which scale the scores are. Each such decision depends on only a few *deciding
rows*, such as the row with the highest score, or the first row of each source. The deciding rows of
several batches, put together, contain those of the whole table. So a table that does not fit in
memory can be read from them, with the same outcome.

Each function here yields arrays of row positions. A new decision in a reader needs its rows here.
"""

import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.inputs.columns import known_columns
from pdeval.inputs.naming import Naming, is_like_an_id, usable_ids
from pdeval.inputs.pairs.forms import sided_stems
from pdeval.io import names
from pdeval.io.numbers import parse_numbers
from pdeval.io.tables import HEAD_ROWS, may_name_sources

# This is more sources than a one-to-one job may have.
_MOST_SOURCES = 100


def of_pairs(table: pd.DataFrame, naming: Naming) -> Iterator[Ints]:
    """Yield the rows that decide how `read_pairs` reads a table."""
    table = table.loc[:, ~table.columns.duplicated()]
    stated = naming.over(naming.shared_with(table))
    id_names = known_columns(
        table, [*names.LEFT, *names.RIGHT, str(stated.left), str(stated.right)]
    )
    for name in id_names:
        yield from _of_ids(table[name])

    stems = (*names.SOURCE, naming.source)
    source_names = known_columns(table, [f"{stem}_{side}" for stem in stems for side in "lr"])
    field_names = [f"{stem}_{side}" for stem in sided_stems(table) for side in "lr"]
    for name in {*source_names, *field_names} - set(id_names):
        if name in source_names or may_name_sources(table[name].iloc[:HEAD_ROWS].dropna()):
            yield from _of_sources(table[name])
        else:
            # One blank shows that a field is no column of sources.
            yield _first(table[name].isna())

    score_names = [*names.PROBABILITY, *names.VERDICT, names.PREDICTED, str(naming.prob)]
    for name in known_columns(table, score_names):
        yield from _of_scores(table[name])


def of_records(table: pd.DataFrame, naming: Naming, wanted_ids: Ids) -> Iterator[Ints]:
    """Yield the rows that decide how `read_records` reads a table.

    That reader checks which column or table holds the pairs' ids. So the rows of the `wanted_ids`,
    which are those of the pairs' own deciding rows, are among them.
    """
    table = table.loc[:, ~table.columns.duplicated()]
    for name in known_columns(table, [*names.SOURCE, str(naming.source)]):
        yield from _of_sources(table[name])

    id_names = known_columns(table, [*names.ID, str(naming.key)])
    if [names.usual(name) for name in id_names] == ["id"]:
        id_names += filter(is_like_an_id, table.columns)
    candidates = [table[name] for name in id_names or table.columns]
    if not id_names:
        candidates.append(table.index.get_level_values(-1).to_series())

    wanted_ids = ids.concat(wanted_ids, ids.without_sources(wanted_ids)).unique()
    for column in candidates:
        column_ids = usable_ids(column)
        if column_ids is None:
            continue
        yield from _of_ids(column)
        positions = ids.find(column_ids.cast(ids.TEXT).fill_null(""), wanted_ids)
        rows = np.flatnonzero(positions >= 0)
        # An id may occur once in each source.
        yield rows[groups.places(positions[rows]) < _MOST_SOURCES]


def _of_ids(column: pd.Series) -> Iterator[Ints]:
    """Yield the rows that show the type of a column of ids, and whether all have sources."""
    column_ids = usable_ids(column)
    if column_ids is None or not ids.is_text(column_ids):
        return
    # One id such as 1.5 shows that 1.0 is no integer. Usually the first id is such an id.
    first_id = column_ids[:1]
    searched = column_ids if first_id.null_count or ids.were_floats(first_id) else first_id
    yield _first(pc.invert(pc.match_substring_regex(searched, ids.WHOLE_FLOAT)).fill_null(False))
    if not isinstance(column.dtype, pd.StringDtype | pd.ArrowDtype):
        # Among Python objects, one string or one huge number makes text of all the ids.
        lengths = pc.binary_length(column_ids).fill_null(0).to_numpy()
        yield _first(lengths == lengths.max())
        yield _first(column.astype(object).map(type).isin([str, np.str_, uuid.UUID]))
    if ids.has_sources(first_id):
        has_source = pc.match_substring(column_ids, ids.SOURCE_SEPARATOR)
        yield _first(pc.invert(has_source).fill_null(True))


def _of_sources(column: pd.Series) -> Iterator[Ints]:
    """Yield the first row of each value, and the first blank."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    yield groups.first_by(codes, len(values))[:_MOST_SOURCES]
    yield _first(column.isna())


def _of_scores(column: pd.Series) -> Iterator[Ints]:
    """Yield the rows that show the range of the scores, and whether all are numbers, or 0 or 1."""
    score = parse_numbers(column)
    is_number = ~np.isnan(score)
    yield _first(~is_number)
    yield _first(is_number & (score != 0) & (score != 1))
    if is_number.any():
        lowest_above_zero = np.where(score > 0, score, np.inf).argmin()
        yield np.array([np.nanargmin(score), np.nanargmax(score), lowest_above_zero])


def _first(marks: Any) -> Ints:
    """Return the position of the first marked row, or no position."""
    return np.flatnonzero(np.asarray(marks, dtype=bool))[:1]
