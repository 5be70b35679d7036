"""Columns of ids that were coded as their file was read, and travel in a frame as codes."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa


class CodedArray(pd.arrays.ArrowExtensionArray):
    """A whole column, whose dictionary has just the distinct values of it and its other side."""


def as_coded(columns: Sequence[pd.Series]) -> list[pa.DictionaryArray] | None:
    """Return the codes of columns that were coded together; None for any others."""
    if not all(isinstance(one.array, CodedArray) for one in columns):
        return None
    return [one.array.__arrow_array__().chunk(0) for one in columns]
