import gzip
from pathlib import Path

import polars as pl
import pytest

from tallybayes._files import expand_paths


def test_a_subfolder_of_texts_for_each_class(read, save):
    folder = save(
        {"ham/1.txt": "one\ntwo", "spam/deep/2.txt.gz": gzip.compress(b"three"), "spam/.hidden": ""}
    )
    assert expand_paths([str(folder)]) == [str(folder)]
    reading = read(folder)
    assert (reading.source.label, reading.rows) == ("label", [["one\ntwo", "ham"], ["three", "spam"]])


def test_a_flat_folder_keeps_each_file_s_name(read, save):
    folder = save({"new/a.txt": "one", "new/b.txt": "un café pour José".encode("cp1252")}) / "new"
    source = read(folder, expected=["review"]).source
    assert source.sample().to_dict(as_series=False) == {
        "review": ["one", "un café pour José"],
        "file": [str(folder / "a.txt"), str(folder / "b.txt")],
    }


@pytest.mark.parametrize("pattern", ["", "island=*/*/*.parquet"])
def test_partitions_keep_the_columns_in_their_paths(read, tmp_path, pattern):
    frame = pl.DataFrame({"x": [1, 2, 3], "island": ["A/B c", "Dream", None], "year": "2024"})
    frame.write_parquet(tmp_path / "data", partition_by=["island", "year"])
    (tmp_path / "data" / "_SUCCESS").touch()
    for path in tmp_path.glob("**/*.parquet"):  # Polars leaves the columns in the files as well
        pl.read_parquet(path, columns="x").write_parquet(path)
    readings = [read(Path(path), label="island") for path in expand_paths([str(tmp_path / "data" / pattern)])]
    assert all(reading.source.columns == frame.columns for reading in readings)
    assert sorted(row for reading in readings for row in reading.rows) == [
        [1, "A/B c", "2024"],
        [2, "Dream", "2024"],
        [3, "", "2024"],
    ]


@pytest.mark.parametrize(
    "tables", [["2023/a.csv", "2024/b.parquet"], ["k=1/000_0", "k=2/000_0"], ["a.json", "b.json"]]
)
def test_tables_in_a_folder_are_not_read_as_texts(save, tables):
    folder = save(dict.fromkeys([*tables, "README.md", "_logs/1"], "x"))
    assert expand_paths([str(folder)]) == [str(folder / name) for name in tables]


def test_a_folder_of_tables_stands_for_its_files(save):
    folder = save({"a.csv": "", "b[1].csv.gz": ""})
    files = [str(folder / "a.csv"), str(folder / "b[1].csv.gz")]
    assert expand_paths([str(folder), *files, "-", "absent*"]) == [*files, *files, "-", "absent*"]
