"""Score duplicate detection, uncertainty included. Importing it adds ``DataFrame.dedup``."""

from pdeval import datasets, limits
from pdeval.errors import DataError, TooLargeError

__all__ = ["DataError", "TooLargeError", "datasets", "limits"]
