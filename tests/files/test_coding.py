"""A large file's columns of few values are read as codes, which must change no cell and no answer."""

import random
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tallybayes._dataset.binding import Binding
from tallybayes._errors import InputError
from tallybayes._files import Hints, coding, open_source, reader

WORDS = [
    "",
    " ",
    "a",
    "a ",
    "é中",
    "007",
    "7",
    "x" * 7,
    "x" * 8,
    "x" * 16,
    "x" * 24 + "y",
    "x" * 24 + "z",
    "x" * 30,
]


def table(seed, rows=3000):
    """Return rows whose columns have few values, many integers or texts of any length, in a random order."""
    draw = random.Random(seed)
    few = [lambda: draw.choice(WORDS)] * draw.randint(4, 6)
    many = [lambda: str(draw.randrange(10**6)), lambda: f"{draw.random()}{'t' * draw.randrange(70)}"]
    columns = few + draw.sample(many, seed % 3)
    draw.shuffle(columns)
    header = [f"c{j}" for j in range(len(columns))]
    return [header, *([cell() for cell in columns] for _ in range(rows))]


def outcome(path, coded):
    """Return a file's rows or its error, its notes, and how many of its batches were coded."""
    rows, count = [], 0
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        try:
            source = open_source(str(path), Hints(header=True, encoding="utf-8"))
            source.expect_numbers(source.columns)
            for frame, _, values in source.batches(coded):
                columns = [
                    [values[at][code] for code in cells] if at in values else cells.cast(str).to_list()
                    for at, cells in enumerate(frame)
                ]
                rows += zip(*columns, strict=True)
                count += bool(values)
        except InputError as error:
            rows = str(error)
    return rows, [str(note.message) for note in notes], count


@pytest.fixture(autouse=True)
def _batches_of_some_hundred_rows(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 2**14)
    monkeypatch.setattr(coding, "_ROWS_A_VALUE", 4)


@pytest.mark.parametrize("seed", range(24))
def test_codes_stand_for_the_cells_that_were_written(seed, tmp_path):
    rows, path = table(seed), tmp_path / "data.csv"
    delimiter, end, quote = ",;\t|"[seed % 4], ["\n", "\r\n"][seed // 4 % 2], '"' * (seed >= 16)
    cells = ([quote + cell + quote if cell in WORDS[:-1] else cell for cell in row] for row in rows)
    path.write_bytes(end.join(map(delimiter.join, cells)).encode())
    found, _, coded = outcome(path, True)
    assert found == [tuple(cell or None for cell in row) for row in rows[1:]] and coded > 1


@pytest.mark.parametrize(
    "odd",
    [
        b"",
        b"a",
        b"a,b",
        b"a,b,1,d",
        b"a,b,1,",
        b"a,b\n1",
        b"a,b,1,a,b,1",
        b"c0,c1,c2",
        b' c0,"c1",c2\r',
        b'"a,b",b,1',
        b'"a,b",1',
        b'"a,b,1\na,b",b,1',
        b'a,"b ""c""",1',
        b'a,b"c,1',
        b'a,b,"1"',
        b"a\r,b,1",
        b"a,b,1\r\r",
        b"a,b,",
        b"a,b,1\r",
        b"a,b,one",
        b"a,\0,1",
        b"a,\xff,1",
        b"a,b,\xff",
        b"a," + b"b" * 31 + b",1",
        b"a," + b"b" * 32 + b",1",
        b"\n".join(b"%d,b,1" % number for number in range(2000)),
        b"\n".join([b",,"] * 9000),
    ],
    ids=lambda odd: repr(odd[:24]),
)
def test_an_odd_line_is_read_as_it_is_without_codes(odd, tmp_path):
    lines = [b"%c,bbb,%d" % (b"ab"[number % 2], 10**5 + number) for number in range(9000)]
    (path := tmp_path / "data.csv").write_bytes(b"\n".join([b"c0,c1,c2", *lines[:4000], odd, *lines[4000:]]))
    *found, coded = outcome(path, True)
    assert [*found, 0] == [*outcome(path, False)] and coded


@pytest.mark.parametrize("tuning", ["--tune", "--no-tune"])
def test_the_commands_answer_as_they_do_without_codes(tuning, cli, monkeypatch):
    draw, lines = random.Random(0), ["kind,size,price,serial,weight,label"]
    for _ in range(4000):
        kind, size = draw.choice(["a", "b", "007", "7", ""]), draw.choice(["1", "2.5", "30", "NA", ""])
        label = draw.choice(["yes", "no", "", *["yes"] * 4 * (kind == "7" or size == "30")])
        lines.append(
            f"{kind},{size},${draw.randrange(9)}k,{draw.randrange(10**6)},{draw.randint(1, 3)},{label}"
        )
    Path("rows.csv").write_text("\n".join(lines))
    Path("bad.csv").write_text("\n".join([*lines[:2000], "a,1e999,$1k,1,1,no", *lines[2000:]]))

    def answers():
        cli("train", "rows.csv", "--label", "label", "--weight", "weight", tuning, "-o", "m.tb")
        return [
            cli("predict", "m.tb", "rows.csv", "--keep", "kind", "--reasons", "2"),
            cli("evaluate", "m.tb", "rows.csv", "--json"),
            cli("predict", "m.tb", "bad.csv", fails=True),
        ]

    coded = answers()
    assert outcome("rows.csv", True)[2]
    monkeypatch.setattr(coding.Coding, "batch", lambda *_: None)
    assert coded == answers()


@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(1, 4), slice(0), np.array([4, 0])], ids=str)
def test_a_few_coded_rows_have_the_numbers_that_they_have_among_many(rows):
    frame, values = pl.DataFrame({"x": [*range(5)] * 2}), {0: ["-nan", "2.5", None, " 7", "NA"]}
    table = Binding({"x": "x"}, {}, ".").rows(frame, range(10), "data.csv", values).table
    expected = np.array([np.nan, 2.5, np.nan, 7, np.nan] * 2)
    assert np.array_equal(table[rows].numbers(["x"])[:, 0], expected[rows], equal_nan=True)
