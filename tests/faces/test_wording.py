"""Advice names an option in the library, and a flag in the commands. The server takes neither."""

import re
import warnings
from pathlib import Path

import pytest
from faces.drivers import FLAG, OPTION

import tallybayes as tb

TABLE = b"sky,wind,play\nsun,1.5,go\nsun,4.5,go\nrain,9.5,stay\nrain,7.5,stay\n"
PLAY = {"label": "play"}

# A file, the options to read it with, and the option and the flag that the advice must name.
FILES = {
    "no label": (TABLE, {}, "class_name=", "--class"),
    "a long delimiter": (TABLE, PLAY | {"delimiter": "ab"}, "delimiter", "--delimiter"),
    "one column": (b"play\ngo\nstay\ngo\n", PLAY, "delimiter=", "--delimiter"),
    "a row that is too long": (TABLE + b"sun,1.5,go,on,and,on\n", PLAY, "delimiter=", "--delimiter"),
    "an unknown encoding": (TABLE, PLAY | {"encoding": "runes"}, "encoding", "--encoding"),
    "the wrong encoding": (
        TABLE + b"s\xfcn,1.5,go\n",
        PLAY | {"encoding": "utf-8"},
        "encoding=",
        "--encoding",
    ),
    "no header": (TABLE.split(b"\n", 1)[1], {"label": 3}, "header=False", "--no-header"),
    "a header that may be data": (TABLE, {"label": 3}, "header=False", "--no-header"),
    "joined labels": (
        TABLE + b"sun,2.5,go|stay\nrain,2.5,stay|go\n" * 3,
        PLAY,
        "label_separator='|'",
        "--label-separator '|'",
    ),
}


def check_library(work, option):
    with warnings.catch_warnings(record=True, action="always", category=tb.Note) as notes:
        try:
            work()
            error = ""
        except tb.InputError as refusal:
            error = str(refusal)
    said = "\n".join([*(str(each.message) for each in notes), error])
    assert option in said and not FLAG.search(said), said


def check_commands(said, flag):
    assert re.search(rf"{re.escape(flag)}(?![\w-])", said) and not OPTION.search(said), said


@pytest.mark.parametrize("case", FILES)
def test_the_library_advises_an_option_for_a_file(case, tmp_path):
    content, options, option, _ = FILES[case]
    (path := tmp_path / "days.csv").write_bytes(content)
    check_library(lambda: tb.NaiveBayes().fit(tb.read(path, **options)), option)


@pytest.mark.parametrize("case", FILES)
def test_the_commands_advise_a_flag_for_a_file(case, cli):
    content, options, _, flag = FILES[case]
    Path("days.csv").write_bytes(content)
    flags = [f"--{name}={value}" for name, value in options.items()]
    noted = case in ("no header", "a header that may be data", "joined labels")
    check_commands(cli("train", "days.csv", *flags, "-o", "days.tb", fails=not noted).err, flag)


def test_the_library_asks_for_the_class_of_a_budget(penguins):
    rows = tb.read(penguins, label="species")
    check_library(lambda: tb.NaiveBayes().fit(rows).choose_threshold(rows, max_fpr=0.1), "positive=")


def test_the_commands_ask_for_the_class_of_a_budget(penguins, cli):
    cli("train", penguins, "--label=species", "-o", "penguins.tb")
    check_commands(cli("threshold", "penguins.tb", penguins, "--max-fpr=0.1", fails=True).err, "--positive")
