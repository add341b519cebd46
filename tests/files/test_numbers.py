import pytest

from tallybayes._errors import InputError


def table(cells, delimiter=";"):
    return f"x{delimiter}label\n" + "".join(f'"{cell}"{delimiter}a\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "plain"),
    [
        (["12,5", "3", "?", "-0,25"], ["12.5", "3", "?", "-0.25"]),
        (["1.234,5", "2.000", "7"], ["1234.5", "2000", "7"]),
        (["1,234.5", "2,000", "7"], ["1234.5", "2000", "7"]),
        (["1.234.567", "2.000"], ["1234567", "2000"]),
        (["1\u00a0234,5", "12 000"], ["1234.5", "12000"]),
        (["1'234.5", "12,34,567"], ["1234.5", "1234567"]),
        (["(12.5)", "3-", "−4", "５６"], ["-12.5", "-3", "-4", "56"]),
        (["$1,200.50", "-$3", "($4)"], ["1200.50", "-3", "-4"]),
        (["12%", "7,5 %"], ["12", "7.5"]),
        (["12 kg", "7.5 kg"], ["12", "7.5"]),
    ],
)
def test_spellings_become_plain(read, cells, plain):
    assert read(table(cells), label="label").column("x") == plain


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "010"],
        ["12 kg", "7 g"],
        ["$5", "€5"],
        ["31.01.2024", "01.02.2024"],
        ["10.0.0.1", "192.168.100.200"],
        ["18-25", "26-35", "65-"],
        ["1,2,3", "1,2", "4"],
    ],
)
def test_codes_stay_as_they_are(read, cells):
    assert read(table(cells), label="label").column("x") == cells


def test_verbatim_columns_are_never_rewritten(read):
    assert read(table(["1,5"]), label="label", verbatim=["X", "absent"]).column("x") == ["1,5"]


@pytest.mark.parametrize(("delimiter", "value"), [(",", "1234"), (";", "1.234")])
def test_an_ambiguous_number_is_reported(read, delimiter, value):
    reading = read(table(["1,234", "5"], delimiter), label="label")
    assert reading.column("x") == [value, "5"]
    assert "ambiguous" in reading.notes


def test_other_columns_settle_an_ambiguous_one(read):
    assert read("x\ty\tlabel\n1.250\t0,5\ta\n", label="label").rows == [["1250", "0.5", "a"]]
    assert read("x;y;label\n1,250;0.5;a\n", label="label").rows == [["1250", "0.5", "a"]]


def test_a_late_spelling_is_never_misread(read, small_batches):
    def content(late):
        rows = ["980;0,5;a\n"] * 60_000
        rows[45_030] = late
        return "x;y;label\n" + "".join(rows)

    reading = read(content("1.250;1.000,5;a\n"), label="label")
    assert reading.source.sample()["x"].unique().to_list() == ["980"]
    assert reading.rows[45_030] == ["1250", "1000.5", "a"]
    with pytest.raises(InputError, match=r"row 45031, column 'y': '1,000\.5'"):
        read(content("1;1,000.5;a\n"), label="label")
