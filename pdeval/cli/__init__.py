"""The command line."""

from pdeval.cli.run import main

__all__ = ["main"]
