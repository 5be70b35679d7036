"""The command line."""

from pdeval.cli.parser import main

__all__ = ["main"]
