"""The subgroup of each record."""

from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError
from pdeval.model.gold import index_ids


def read_subgroups(by: Any, tuple_ids: Ids) -> tuple[Ints, pd.Index]:
    """Return each tuple's subgroup as a dense code, and the subgroups' names in order."""
    if not isinstance(by, pd.Series) or by.index.has_duplicates:
        raise DataError(
            "by must be a Series from tuple id to group, with each id once",
            "Take it from the records, as in records.set_index('unique_id')['region'].",
        )
    codes, labels = pd.factorize(by, sort=True)
    group = np.append(codes, -1)[ids.find(tuple_ids, index_ids(by.index))]
    if len(lacking := tuple_ids.filter(group < 0)):
        raise DataError(
            "by needs a group for every tuple",
            "Index it by tuple id, and name the blanks, as in by.fillna('unknown').",
            noun="tuple",
            offenders=lacking.sort(),
        )
    group, used = groups.dense_codes(group)
    name = "group" if by.name is None else by.name
    return group, pd.Index(list(labels[used]), tupleize_cols=False, name=name)


def stack(tables: list[pd.DataFrame], keys: pd.Index) -> pd.DataFrame:
    """Stack tables of measures below a level that tells them apart."""
    return pd.concat(tables, keys=keys, names=[keys.name, "measure"])
