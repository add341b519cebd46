"""Whatever a file's header and layout, it gives a table or our own error."""

import csv
import io
import json
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tallybayes._errors import InputError, collecting_notes
from tallybayes._files import Hints, open_source

seeded = settings(
    max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

WORDS = [
    *("", "", "", " ", "?", "-", "---", "label", "label", "Label", "a", "a_2", "text", "yes", "Total", "kg"),
    *("1", "2", "3", "1.5", "1,5", "2024-03-05", "1:2", "d", "c", "class", "string", "Response", "Why?"),
    *("Source: us", "Note:", "*", "# remark", " and more", "(3 rows)", "__label__a", "sep=;", '{"ImportId"'),
    *('"', '"a"', "\\", "\n", "\r", "\t", "\0", "\x1a", "\x1f", "\ufeff", "\xa0", "²", "^a$", "```"),
]
cells = st.sampled_from(WORDS) | st.text(st.characters(codec="utf-8"), max_size=6)
ragged = st.lists(st.lists(cells, max_size=5), max_size=8)
even = st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(cells, min_size=n, max_size=n), max_size=16))
hints = st.builds(
    Hints,
    header=st.sampled_from([None, None, True, False]),
    delimiter=st.sampled_from([None, None, ",", "space"]),
    label=st.sampled_from([None, "label", "1", "2"]),
    expected=st.sampled_from([(), ("text",), ("a", "text"), ("1", "2")]),
    usual_label=st.booleans(),
    one_class=st.sampled_from([None, True, False]),
)


def read_or_refuse(path, content, hints):
    path.write_bytes(content)
    with collecting_notes(), suppress(InputError):
        source = open_source(str(path), hints)
        frames = [batch.frame for batch in source.batches()]
        assert len(set(source.columns)) == len(source.columns)
        assert source.label in (None, *source.columns)
        assert all(frame.columns == [*source.columns, *source.extras] for frame in frames)
        assert source.sample().height == sum(frame.height for frame in frames)


@pytest.mark.slow
@seeded
@given(ragged, even, ragged, st.sampled_from(",;\t| "), st.sampled_from(["t.csv", "t.txt"]), hints)
def test_any_lines(tmp_path, above, table, below, delimiter, name, hints):
    content = "\n".join(map(delimiter.join, [*above[:2], *table, *below]))
    read_or_refuse(tmp_path / name, content.encode(), hints)


@seeded
@given(even, hints)
def test_any_grid_of_cells(tmp_path, table, hints):
    read_or_refuse(tmp_path / "t.json", json.dumps(table).encode(), hints)


@seeded
@given(st.binary(max_size=60), hints)
def test_any_bytes(tmp_path, content, hints):
    read_or_refuse(tmp_path / "t", content, hints)


full_row = st.lists(st.sampled_from(WORDS[:26]), min_size=3, max_size=3)
no_rule = full_row.filter(lambda row: not set(row) <= {"-", "---"})


@seeded
@given(st.lists(no_rule, min_size=1, max_size=12))
@example([["", "", "---"]])
def test_no_row_is_lost_without_a_note(tmp_path, rows):
    text = io.StringIO()
    csv.writer(text).writerows([["x", "y", "z"], *rows])
    (path := tmp_path / "t.csv").write_bytes(text.getvalue().encode())
    with collecting_notes() as notes:
        frames = [batch.frame for batch in open_source(str(path), Hints(label="x")).batches()]
    found = pl.concat(frames).fill_null("").rows() if frames else []
    assert notes or found == [*map(tuple, rows)]
