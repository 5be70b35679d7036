"""Imports of optional dependencies."""

import importlib
from types import ModuleType


class MissingExtraError(ImportError):
    """A feature needs an extra that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which comes with pdeval's '{extra}' extra. "
            f'In your clone of pdeval, run: pip install ".[{extra}]"'
        ) from error
