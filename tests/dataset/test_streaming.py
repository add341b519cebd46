"""What lets a pass be cut into pieces that run apart."""

from pathlib import Path

import numpy as np
import pytest

from tallybayes._columns.labels import as_labels
from tallybayes._dataset.folds import StratifiedFolds
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, collecting_notes, note
from tallybayes._files import reader
from tallybayes._threads import ahead, two_at_once


def test_reading_ahead_keeps_items_notes_and_errors_in_order():
    def items():
        for number in range(3):
            note(f"before {number}")
            yield number
        note("before the fault")
        raise InputError("fault")

    with collecting_notes() as heard, pytest.raises(InputError, match="fault"):
        for number in ahead(ahead(items())):
            note(f"got {number}")
    assert heard == ["before 0", "got 0", "before 1", "got 1", "before 2", "got 2", "before the fault"]


@pytest.mark.parametrize("count", range(4))
def test_two_at_once_keeps_every_item_in_order(count):
    assert list(two_at_once(str, range(count))) == [(number, str(number)) for number in range(count)]


def test_folds_do_not_depend_on_the_batches():
    y, folds, sizes = np.random.default_rng(0).integers(3, size=500), StratifiedFolds(4), {}

    def assigned(some, before):
        return folds.assign(Rows(None, as_labels(some, len(some)), range(len(some))), before).tolist()

    assert assigned(y[:123], sizes) + assigned(y[123:], sizes) == assigned(y, {})


def test_the_size_of_a_batch_changes_no_prediction(cli, rows, monkeypatch):
    rows.to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "--label", "label", "-o", "m.tb")
    whole = cli("predict", "m.tb", "rows.csv", "--keep", "id")
    monkeypatch.setattr(reader, "BATCH_BYTES", 2**13)
    assert cli("predict", "m.tb", "rows.csv", "--keep", "id") == whole


@pytest.mark.slow
@pytest.mark.parametrize(
    "odd",
    [
        "1.5",
        " 7",
        "7 ",
        "+7",
        "007",
        '"7"',
        '""',
        "",
        " ",
        "NA",
        "1e3",
        "9" * 25,
        "-",
        "+",
        "0x1F",
        "1_0",
        "7 8",
        "7,a\nn",
    ],
)
@pytest.mark.parametrize("kind", ["--tune", "--no-tune"])
def test_whole_numbers_are_read_as_their_text_would_be(cli, monkeypatch, odd, kind):
    """A last batch is read as text, so one large batch is the reference for many small ones."""
    lines = [f"{number % 97},{'ab'[number % 97 > 40]}" for number in range(600)]
    Path("clean.csv").write_text("\n".join(["n,label", *lines]))
    cli("train", "clean.csv", kind, "-o", "m.tb")
    lines[300] = odd + (",label" if "\n" in odd else ",a")
    Path("odd.csv").write_text("\n".join(["n,label", *lines]))
    monkeypatch.setattr("tallybayes._files.source.SAMPLE_ROWS", 10)  # which misses the odd cell
    fails = kind == "--no-tune" and odd in ("+", "0x1F", "1_0", "7 8")

    def outcomes():
        runs = [cli("predict", "m.tb", "odd.csv", *more, fails=fails) for more in ([], ["--keep", "n"])]
        return [run.err if fails else run for run in runs]

    whole = outcomes()
    monkeypatch.setattr(reader, "BATCH_BYTES", 2**10)
    assert outcomes() == whole
