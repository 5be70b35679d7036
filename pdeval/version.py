"""The version of pdeval."""

__version__ = "0.1.0"
