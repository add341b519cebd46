"""Work on Dask: workers read and count their own partitions, and the counts are merged in a tree."""

from types import ModuleType

from tallybayes._errors import require


def frames() -> ModuleType:
    """The module for Dask DataFrames, which imports Dask and pandas."""
    require("distributed", "dask")
    from tallybayes._cluster import dataframes

    return dataframes
