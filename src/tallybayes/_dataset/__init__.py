"""Make passes over rows, whether they lie in files, in memory or in a Dask frame."""
