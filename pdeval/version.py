"""The version of pdeval."""

__version__ = "0.3.0"
