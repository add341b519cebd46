"""A Parquet file keeps to the limit on nesting. Far past it, Polars would crash the process."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tallybayes as tb


@pytest.mark.parametrize("wrap", [lambda own: [own], lambda own: {"a": own}], ids=["lists", "structs"])
def test_a_column_that_is_too_deep_is_named(tmp_path, wrap):
    def saved(depth):
        cell = 1
        for _ in range(depth):
            cell = wrap(cell)
        pq.write_table(pa.table({"a": [cell], "y": ["no"]}), tmp_path / "a.parquet", store_schema=False)
        return tmp_path / "a.parquet"

    assert tb.read(saved(100), label="y").to_polars().height == 1
    for depth in (101, 400):
        with pytest.raises(tb.InputError, match=r"a\.parquet, column 'a': .*the limit is 100 levels"):
            tb.read(saved(depth), label="y").to_polars()
