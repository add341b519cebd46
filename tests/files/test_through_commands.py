"""What a file's spellings mean once a model is involved."""

import json
import re
import unicodedata
import warnings
from pathlib import Path

import polars as pl
import pytest

from tallybayes import InputError, NaiveBayes, Note, load, read


def test_categories_with_a_unit_are_learned_as_a_frame_holds_them(cli):
    frame = pl.DataFrame({"discount": ["10%", "25%"] * 5, "label": ["a", "b"] * 5})
    frame.write_csv("t.csv")
    assert cli("train", "t.csv", "--label", "label", "-o", "model").err == ""
    assert load("model").predict_proba(frame)[0, 0] == pytest.approx(6 / 7)
    cli("update", "model", "t.csv")
    cli("predict", "model", "t.csv", "-o", "out.csv")
    assert pl.read_csv("out.csv")["p_a"][0] == pytest.approx(11 / 12)


def test_a_unit_is_dropped_for_a_model_of_plain_numbers(cli):
    NaiveBayes().fit({"discount": [10, 25] * 5}, ["a", "b"] * 5).save("model")
    Path("t.csv").write_text("discount\n10%\n25%\n")
    assert "without '%'" in cli("predict", "model", "t.csv", "-o", "out.csv").err
    assert pl.read_csv("out.csv")["p_a"].to_list() == pytest.approx([6 / 7, 1 / 7])


def test_the_numbers_of_an_extra_column_do_not_matter(cli):
    NaiveBayes().fit({"x": ["red", "blue"]}, ["a", "b"]).save("model")
    Path("t.csv").write_text("x;extra\nred;1,5\nred;2,5\nblue;1,000.5\n")
    assert cli("predict", "model", "t.csv", "-o", "out.csv").err == ""
    assert pl.read_csv("out.csv")["prediction"].to_list() == ["a", "a", "b"]


def test_an_accent_stored_apart_makes_no_new_class(cli):
    apart = unicodedata.normalize("NFD", "café")
    Path("t.csv").write_text(f"x,label\nred,café\nred,{apart}\nblue,tea\n", encoding="utf-8")
    learned = json.loads(cli("train", "t.csv", "--label", "label", "-o", "model", "--json").out)
    assert learned["classes"] == {"café": 2, "tea": 1}
    NaiveBayes().fit({"x": ["red", "blue"]}, [apart, "tea"]).save("model")
    updated = json.loads(cli("update", "model", "t.csv", "--label", "label", "--json").out)
    assert updated["classes"] == {apart: 3, "tea": 2}


@pytest.mark.parametrize("twin", ["Stay", "stay.", "stay。"])
def test_labels_that_look_alike_stay_apart_with_a_note(cli, twin):
    Path("t.csv").write_text(f"x,label\nred,stay\nred,{twin}\nblue,go\n", encoding="utf-8")
    result = cli("train", "t.csv", "--label", "label", "-o", "model", "--json")
    assert json.loads(result.out)["classes"] == {"stay": 1, twin: 1, "go": 1}
    assert "different classes" in result.err


@pytest.mark.parametrize(
    ("content", "options", "option", "flag"),
    [
        (b"a,b\nc,d\ne,f\n", {"label": "2"}, "give `header=False`.", "give --no-header."),
        (b"1,a\n2,b\n3,a\n", {"label": "2"}, "or `header=True` if", "or --header if"),
        (b"x,y\n1,a\n2,b,c\n", {"label": "y"}, "or give `delimiter=`.", "or give --delimiter."),
        (b"x,y\n1,a\n", {"label": "y", "delimiter": "ab"}, "`delimiter=` must", "--delimiter must"),
        (b"x,y\n1,a\n", {"label": "y", "encoding": "tea"}, "`encoding='tea'` is", "--encoding 'tea' is"),
        (b"x,y\ncaf\xe9,a\nth\xe9,b\n", {"label": "y"}, "give `encoding=`.", "give --encoding."),
        (b"x,y\n1,a|b\n2,a\n3,b\n", {"label": "y"}, "`label_separator='|'`", "--label-separator '|'"),
    ],
)
def test_the_library_names_an_option_where_a_command_names_its_flag(cli, content, options, option, flag):
    Path("t.csv").write_bytes(content)
    with warnings.catch_warnings(record=True, action="always", category=Note) as notes:
        refused = False
        try:
            NaiveBayes().fit(read("t.csv", **options))
        except InputError as error:
            refused = True
            warnings.warn(str(error), Note, stacklevel=1)
    said = " ".join(str(note.message) for note in notes)
    assert option in said
    assert not re.search(r"--[a-z]", said)
    flags = [each for name, value in options.items() for each in (f"--{name}", value)]
    assert flag in " ".join(cli("train", "t.csv", *flags, "-o", "model", fails=refused).err.split())
