"""Splink's own account of each pair: which blocking rule found it, and how each field compared.

These are the columns ``match_key`` and ``gamma_*``. Only the patterns of errors use them, so a file
is read for them only when those are asked for.
"""

from dataclasses import dataclass

import pandas as pd

from pdeval.errors import DataError
from pdeval.io.coded import Wanted
from pdeval.io.table_file import TableFile

MATCH_KEY, GAMMA = "match_key", "gamma_"


@dataclass(frozen=True, eq=False)
class PairDetails:
    """The table or file of a job's pairs. `stamp` has a file's size and time when it was read."""

    table: pd.DataFrame | TableFile
    columns: list[str]
    n_rows: int
    stamp: tuple[int, int] | None

    @classmethod
    def of(cls, pairs: object, first_rows: pd.DataFrame, n_rows: int) -> "PairDetails | None":
        """Note where the details are, or return None if the pairs have none."""
        columns = [name for name in first_rows if name == MATCH_KEY or str(name).startswith(GAMMA)]
        if not columns:
            return None
        if isinstance(pairs, TableFile):
            return cls(pairs, columns, n_rows, _stamp_of(pairs))
        return cls(first_rows, columns, n_rows, None)

    def read(self) -> pd.DataFrame:
        """Return the details, with a row for each row of the job's pairs."""
        table = self.table
        if isinstance(table, TableFile):
            if _stamp_of(table) != self.stamp:
                rule = f"{table.path.name} has changed since its pairs were read"
                raise DataError(rule, "Restore it, or read the pairs again.")
            # In a text file, a row that is blank in all columns that are read would be passed over.
            needed = [table.head.columns[0], *self.columns]
            table = table.read(Wanted(skip=[name for name in table.head if name not in needed]))
        if len(table) != self.n_rows:
            raise DataError("The table of pairs has changed since it was read", "Read it again.")
        return table[self.columns]


def _stamp_of(file: TableFile) -> tuple[int, int] | None:
    if not file.path.exists():
        return None
    status = file.path.stat()
    return status.st_size, status.st_mtime_ns
