"""The long format as validated integer codes, and operations on its worlds."""
