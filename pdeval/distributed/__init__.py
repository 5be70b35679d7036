"""Results larger than memory: Dask moves the rows, and the in-memory kernels do the rest."""
