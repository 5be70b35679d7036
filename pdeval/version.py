"""The version of pdeval."""

__version__ = "0.2.0"
