"""The user's figures: a function of the records of each entity, such as its highest income."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Ints
from pdeval.convert.job import Job
from pdeval.errors import DataError, Option

COUNT = "n_clusters"
# From a groupby of the records to a table with a row for each group, or None to count entities.
FigureFunction = Callable[[Any], Any] | None


class Figures:
    """A function of entities, bound to the records of a job."""

    def __init__(self, function: FigureFunction, job: Job) -> None:
        self._function, self._job = function, job

    def of(self, entity: Ints, member: Ints) -> pd.DataFrame:
        """Return finite floats, with a row for each entity and a column for each figure.

        Entities are numbered from 0 with no gap, and may share members: places among the records.
        """
        if self._function is None:
            return pd.DataFrame({COUNT: np.ones(entity.max(initial=-1) + 1)})
        assert self._job.records is not None
        row = ids.find(self._job.tuple_ids, self._job.records.tuple_ids)[member]
        order = np.argsort(row, kind="stable")
        table = self._job.records.fields.iloc[row[order]].reset_index(drop=True)
        return pd.DataFrame(self._function(table.groupby(entity[order]))).astype(float).fillna(0)


def divisor(per: Hashable, names: pd.Index) -> int:
    """Return the place of the figure that the others are divided by."""
    if per not in names:
        rule = f"No figure is called {per!r}: there are {names.tolist()}"
        raise DataError(rule, "Name one of those with {}.", [Option("per")])
    return int(names.get_loc(per))
