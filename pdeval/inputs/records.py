"""The user's records: their ids, and the fields that are shown beside the ids."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.checks.placeholders import refuse_errors
from pdeval.inputs.columns import known_columns, present_ids, present_index_ids
from pdeval.inputs.naming import IdColumn, Naming, find_id, holds, id_roles, read_record_ids
from pdeval.io import names
from pdeval.io.cells import printable
from pdeval.model.marks import Marks
from pdeval.model.result import Roles


class GivenTable(NamedTuple):
    """A table of records as the user gave it.

    `key` is its name in a dict of tables, or its position in a list. `from_text` says that it was
    read from a file without types, such as CSV.
    """

    table: pd.DataFrame
    key: Hashable = None
    from_text: bool = False


@dataclass(frozen=True, eq=False)
class Records:
    """Each record's id, and its other columns, the `fields`, of which there may be none.

    `roles` tells the user which columns were read. `given` holds the user's tables, which have the
    same rows in the same order, and `id_columns` says for each of them how it got its ids.
    `container` is dict or list if the user passed the tables in one, and None for a single table.
    """

    tuple_ids: Ids
    fields: pd.DataFrame
    roles: Roles = field(default_factory=dict)
    given: Sequence[GivenTable] = ()
    container: type | None = None
    id_columns: Sequence[IdColumn] = ()

    @classmethod
    def of(cls, table: Any, naming: Naming, other_ids: Ids | None, of_result: bool) -> "Records":
        """Read one table, or an index or a sequence of ids.

        `other_ids` are the ids of the call's pairs or, with `of_result`, those of its result. A
        result does not know what its ids were called, so any column that holds them may be the id.
        """
        if not isinstance(table, pd.DataFrame):
            tuple_ids = _read_bare_ids(table)
            no_fields = pd.DataFrame(index=ids.to_series(tuple_ids))
            return cls(tuple_ids, no_fields, id_columns=[IdColumn("tuple_id")])

        naming = find_id(table, naming.shared_with(table), other_ids, infer=of_result)
        id_names = known_columns(table, names.ID if naming.id is None else [str(naming.id)])
        if len(id_names) > 1:
            rule = f"Several columns could be the id: {id_names}"
            raise DataError(
                rule, "Keep one id column, or name the right one with {}.", [Option("id")]
            )
        if of_result and other_ids is not None and not id_names and _index_holds(table, other_ids):
            table = table.rename_axis([name or "tuple_id" for name in table.index.names])

        tuple_ids, id_column = read_record_ids(table, naming, other_ids)
        refuse_errors(tuple_ids, "An id")
        fields = table.drop(columns=[*id_names, "tuple_id", *Marks._fields], errors="ignore")
        return cls(tuple_ids, fields, id_roles(table, naming, tuple_ids), id_columns=[id_column])

    def require_distinct(self) -> None:
        """Refuse an id that has several rows."""
        if ids.has_repeats(self.tuple_ids):
            all_ids = ids.to_series(self.tuple_ids)
            raise DataError(
                "The records may have only one row for an id",
                "If the repeated rows are copies, drop them. If they are from different sources "
                "that use the same ids, add a column source_dataset.",
                noun="id",
                offenders=all_ids[all_ids.duplicated()].unique().tolist(),
            )


def with_fields(table: pd.DataFrame, records: Records | None) -> pd.DataFrame:
    """Add the records' fields to a table of records, or as name_a and name_b to one of pairs."""
    if records is None or records.fields.columns.empty:
        return table
    records.require_distinct()
    suffixes = {"tuple_id": ""} if "tuple_id" in table else {"tuple_a": "_a", "tuple_b": "_b"}
    wanted_ids = ids.concat(*(ids.as_ids(table[side], side) for side in suffixes))
    rows_by_side = require_records(wanted_ids, records.tuple_ids).reshape(len(suffixes), -1)

    new_columns = {}
    for name, column in records.fields.items():
        values = printable(column).array
        for rows, suffix in zip(rows_by_side, suffixes.values(), strict=True):
            new_columns[f"{name}{suffix}"] = values.take(rows)
    clashes = [name for name in new_columns if name in table]
    if clashes:
        rule = (
            "The fields of the records cannot be added to the output, which uses the column names "
            f"{clashes} itself"
        )
        raise DataError(rule, "Rename those fields in the records.")
    return table.assign(**new_columns)


def fields_on(sheet: pd.DataFrame) -> Records:
    """Collect the records from a sheet's pairs of columns, such as tuple_a and tuple_b."""
    stems = [name[:-2] for name in sheet if str(name).endswith("_a")]
    stems = [stem for stem in stems if f"{stem}_b" in sheet]
    sides = [sheet[[f"{stem}_{side}" for stem in stems]].set_axis(stems, axis=1) for side in "ab"]
    fields = pd.concat([side.astype(object) for side in sides])
    tuple_ids = ids.as_ids(fields.pop("tuple"), "tuple_a")
    is_first = ~ids.to_series(tuple_ids).duplicated().to_numpy()
    return Records(tuple_ids.filter(is_first), fields[is_first])


def require_same_sources(pair_ids: Ids, other_ids: Ids, other_input: str = "records") -> None:
    """Refuse ids that share no source with the pairs' ids, as they would pass for other records."""
    if not len(pair_ids) or not len(other_ids):
        return
    pair_sources, other_sources = _source_names(pair_ids), _source_names(other_ids)
    if (pair_sources or other_sources) and set(pair_sources).isdisjoint(other_sources):
        raise DataError(
            f"The pairs and the {other_input} write their ids differently: for example, "
            f"{pair_ids[0].as_py()!r} in the pairs and {other_ids[0].as_py()!r} in the "
            f"{other_input}",
            "Give both tables source columns, with the same names for the sources. If the pairs "
            "have no source columns, name the sources of their left and right side, as in {}.",
            [Option("sources", tuple(other_sources) if len(other_sources) == 2 else ("a", "b"))],
        )


def _source_names(tuple_ids: Ids) -> list[str]:
    sources = ids.sources(tuple_ids)
    return [] if sources is None else sources[1]


def require_records(wanted_ids: Ids, record_ids: Ids, can_drop: bool = False) -> Ints:
    """Return each wanted id's position among the records, and refuse an id that has no record.

    `can_drop` says that the call accepts ``missing="drop"``, so that the message may suggest it.
    """
    positions = ids.find(wanted_ids, record_ids)
    if (positions < 0).any():
        require_same_sources(wanted_ids, record_ids)
        unknown_ids = wanted_ids.filter(positions < 0).unique().sort()
        raise unknown_ids_error(unknown_ids, len(unknown_ids), can_drop)
    return positions


def unknown_ids_error(examples: Ids, n_unknown: int, can_drop: bool = False) -> DataError:
    """Build the error for ids that are not among the records."""
    fix = (
        "Pass all the records that the matcher was run on, and check that the ids are written the "
        "same way in every table."
    )
    options = []
    if can_drop:
        fix += " To score only the shared ids, pass {}."
        options.append(Option("missing", "drop"))
    rule = "The records need a row for every record that the other inputs name"
    return DataError(
        rule, fix, options, noun="id", offenders=examples, count=n_unknown, check="has_record"
    )


def _index_holds(table: pd.DataFrame, result_ids: Ids) -> bool:
    """Tell whether a table's index is its ids, and refuse it if a column could be the ids too."""
    index = table.index
    if any(index.names) or index.nlevels > 1:
        return True
    index_text = index.astype(str)
    for name, values in table.items():
        could_be_ids = holds(values, result_ids) and values.is_unique
        if could_be_ids and (values.astype(str) != index_text).any():
            raise DataError(
                f"The ids of the records could be in the index or in the column {name!r}",
                f"To use the column, pass {{}} or records.set_index({name!r}). To use the index, "
                "name it with records.rename_axis('tuple_id').",
                [Option("id", name)],
            )
    is_default_index = isinstance(index, pd.RangeIndex) and index.start == 0
    return not is_default_index or holds(index, result_ids)


def _read_bare_ids(values: Any) -> Ids:
    """Read records that are given as nothing but their ids."""
    if isinstance(values, pd.Series) and _may_be_labels(values):
        raise DataError(
            "tuples looks like a Series from id to label",
            "Pass its .index, or .to_numpy() if its values are the ids.",
        )
    is_dict_of_lists = isinstance(values, Mapping) and any(
        isinstance(entry, list | set | range) for entry in values.values()
    )
    is_on_dask = hasattr(values, "npartitions")
    if not hasattr(values, "__iter__") or is_on_dask or is_dict_of_lists:
        raise DataError(
            "The records must be given as a list of ids, a table, or a list or dict of tables"
        )
    if isinstance(values, pd.Index):
        return present_index_ids(values, "An id in tuples")
    return present_ids(values if hasattr(values, "dtype") else list(values), "An id in tuples")


def _may_be_labels(series: pd.Series) -> bool:
    """Tell whether a Series may map ids to cluster labels, instead of listing ids."""
    if series.empty or names.usual(series.name) in names.IDENTIFIERS:
        return False
    has_ids_as_index = any(series.index.names) or not pd.api.types.is_integer_dtype(series.index)
    return has_ids_as_index or names.usual(series.name) in names.CLUSTER or not series.is_unique
