"""The two calls whose job is to vouch for a frame, and which go through the schemas."""

import pandas as pd

from pdeval.io import names
from pdeval.io.cells import spell_usually
from pdeval.io.files import FilePath, reading
from pdeval.io.memory import require_room
from pdeval.io.parquet import read_frame, read_head
from pdeval.model.encode import encode
from pdeval.model.marks import Marks
from pdeval.model.rules import COLUMNS


def validate(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame that passes the schema, or raise the error that any other call would."""
    # pandera is slow to import, and scoring does not need it.
    from pandera.errors import SchemaError

    from pdeval.schemas import long_format

    try:
        # A shallow copy takes the mark that pandera leaves on a frame, without copying the data.
        long_format.validate(frame.copy(deep=False), inplace=True)
    except SchemaError as error:
        failure = error
    else:
        Marks.of(frame)
        return frame
    # pandera goes column by column. This words the first rule in our order, with all offenders.
    encode(frame)
    raise failure


def read_parquet(path: FilePath) -> pd.DataFrame:
    """Read and validate a result from a Parquet file, or a folder of them.

    Parameters
    ----------
    path : str or path-like
        A result in the long format, written by any tool.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    DataError
        If the file is damaged, has a newer format version, or breaks a rule of the format.

    Examples
    --------
    >>> import pathlib, tempfile, pdeval
    >>> result, _ = pdeval.datasets.paper_example()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.dedup.to_parquet(pathlib.Path(folder, "result.parquet"))
    ...     pdeval.read_parquet(pathlib.Path(folder, "result.parquet")).equals(result)
    True
    """
    with reading(path) as file:
        require_room(*read_head(file))
        frame = read_frame(file)
        # Ids that pandas stored as the index are a column to every other reader.
        if levels := [
            name for name in frame.index.names if names.usual(name) in COLUMNS and name not in frame
        ]:
            frame = frame.reset_index(levels)
        frame = frame.set_axis(spell_usually(list(frame.columns), only=COLUMNS), axis=1)
        return validate(frame)
