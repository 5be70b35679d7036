"""``.dedup`` on pandas and Dask frames: signatures and docstrings, with no arithmetic."""
