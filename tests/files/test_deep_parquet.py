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
    too_deep = r"a\.parquet, column 'a': .*the limit is 100 levels"
    # Older releases of Polars cannot even read the schema of the deeper file.
    for depth, message in ((101, too_deep), (400, rf"{too_deep}|a\.parquet cannot be read as Parquet")):
        with pytest.raises(tb.InputError, match=message):
            tb.read(saved(depth), label="y").to_polars()
