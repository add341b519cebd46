import csv
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from tallybayes._files import open_output

FRAME = pl.DataFrame({"prediction": ["a, b", None, "好"], "p": [0.1, 1e-300, 1 / 3]})
LARGE = pl.DataFrame({"n": range(300_000)})
RISKY = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =x", "\tx"]
HARMLESS = ["+", "-", "-1", "+1.5e-3", "a=b"]


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("out.csv", pl.read_csv),
        ("out.csv.gz", pl.read_csv),
        ("out.TSV", lambda path: pl.read_csv(path, separator="\t")),
        ("out.jsonl", pl.read_ndjson),
        ("out.parquet", pl.read_parquet),
    ],
)
def test_frames_are_appended_and_a_failure_keeps_the_old_file(tmp_path, name, load):
    path = tmp_path / name
    with open_output(str(path), raw=False) as write:
        for frame in (FRAME.clear(), FRAME, FRAME):
            write(frame)
    with pytest.raises(KeyboardInterrupt), open_output(str(path), raw=False) as write:
        write(FRAME)
        raise KeyboardInterrupt
    assert load(path).equals(pl.concat([FRAME, FRAME]))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(HARMLESS + RISKY)])
@pytest.mark.parametrize("raw", [False, True])
def test_formulas_are_neutralised_unless_raw(capsys, dtype, raw):
    with open_output(None, raw=raw) as write:
        write(pl.DataFrame({"=name": pl.Series([*RISKY, *HARMLESS, None], dtype=dtype), "n": -1}))
    guard = "" if raw else "'"
    cells = [row[0] for row in csv.reader(capsys.readouterr().out.splitlines())]
    assert cells == [guard + cell for cell in ["=name", *RISKY]] + HARMLESS + [""]


def test_a_terminal_gets_no_control_characters(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with open_output("-", raw=True) as write:
        write(pl.DataFrame({"a\x07": ["\x1b[2J\x9b"]}))
    assert capsys.readouterr().out == "a\\x07\n\\x1b[2J\\x9b\n"


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_bytes_are_written_as_text(tmp_path, name):
    with open_output(str(tmp_path / name), raw=False) as write:
        write(pl.DataFrame({"bytes": [b"\xff"], "deep": [[{"inner": b"\xfe"}]]}))
    assert "xff" in (written := (tmp_path / name).read_text()) and "xfe" in written


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz"])
@pytest.mark.parametrize("takes_advice", [False, True])
def test_a_large_output_is_whole_on_any_system(tmp_path, monkeypatch, name, takes_advice):
    if not takes_advice:
        monkeypatch.delattr(os, "posix_fadvise", raising=False)
    with open_output(str(tmp_path / name), raw=False) as write:
        write(LARGE)
    assert pl.read_csv(tmp_path / name).equals(LARGE)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no named pipes in its folders.")
def test_a_large_output_goes_through_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "out.csv")
    with ThreadPoolExecutor(1) as thread:
        received = thread.submit(path.read_bytes)
        with open_output(str(path), raw=False) as write:
            write(LARGE)
    assert pl.read_csv(received.result()).equals(LARGE)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="No device stands for a full disk.")
def test_a_large_output_to_a_full_disk_fails():
    with pytest.raises(OSError, match="No space"), open_output("/dev/full", raw=False) as write:
        write(LARGE)
