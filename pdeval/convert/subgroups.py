"""The subgroup of each record."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Rule
from pdeval.model.gold import index_ids

_BY_ID = (
    "Index it by the records' ids, as in records.set_index('unique_id')['region'], or with several "
    "sources by ['source_dataset', 'unique_id']."
)
NO_GROUP = Rule(
    "has_group",
    "by needs a group for every tuple",
    "tuple",
    f"{_BY_ID} Name the blanks, as in by.fillna('unknown').",
)


def not_by_id() -> DataError:
    """Word the error for a `by` that does not give each id one group."""
    return DataError("by must be a Series from tuple id to group, with each id once", _BY_ID)


def read_subgroups(by: Any, tuple_ids: Ids) -> tuple[Ints, pd.Index]:
    """Return each tuple's subgroup as a dense code, and the subgroups' names in order."""
    if not isinstance(by, pd.Series) or by.index.has_duplicates:
        raise not_by_id()
    codes, labels = pd.factorize(by, sort=True)
    group = np.append(codes, -1)[ids.find(tuple_ids, index_ids(by.index))]
    if len(lacking := tuple_ids.filter(group < 0)):
        raise NO_GROUP.broken_by(lacking)
    group, used = groups.dense_codes(group)
    return group, as_keys(labels[used], by.name)


def as_keys(labels: Any, name: Hashable) -> pd.Index:
    """Make the index of a table with a row or a block for each subgroup."""
    return pd.Index(list(labels), tupleize_cols=False, name="group" if name is None else name)


def stack(tables: list[pd.DataFrame], keys: pd.Index) -> pd.DataFrame:
    """Stack tables of measures below a level that tells them apart."""
    return pd.concat(tables, keys=keys, names=[keys.name, "measure"])
