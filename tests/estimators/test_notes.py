"""A note names the user's own line, however deep in the package it arises."""

import pytest

import tallybayes as tb


def test_notes_point_at_the_call(tmp_path):
    (path := tmp_path / "texts.csv").write_text("text,label\nwin cash,spam\nsee you,ham\nlunch at noon,\n")
    with pytest.warns(tb.Note) as notes:
        tb.TunedNaiveBayes().fit(tb.read(path))
    assert {"Skipped", "Tuning"} <= {str(each.message).split()[0] for each in notes}
    assert {each.filename for each in notes} == {__file__}
