"""The version of pdeval."""

__version__ = "0.4.0"
