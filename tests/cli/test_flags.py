"""Flags that may be left out, that are given twice, or that would have no effect."""

import json
from pathlib import Path

import polars as pl
import pytest
import typer

import tallybayes as tb
from tallybayes._cli.commands import app

DAYS = "sky,Label,plan\nsun,go,walk\nrain,stay,read\nsun,go,swim\n"


def classes(result):
    return list(json.loads(result.out)["classes"])


@pytest.mark.parametrize(
    "name, content",
    [
        ("t.csv", DAYS),
        ("titled.csv", "Days out\n\n" + DAYS),
        ("t.jsonl", '{"sky": "sun", "LABEL": "go"}\n{"sky": "rain", "LABEL": "stay"}\n'),
        ("lists.jsonl", '{"sky": "sun", "label": ["go", "stay"]}\n{"sky": "rain", "label": ["stay"]}\n'),
    ],
)
def test_a_column_named_label_needs_no_flag(cli, name, content):
    Path(name).write_text(content)
    found = cli("train", name, "-o", "m", "--json")
    assert classes(found) == ["go", "stay"]
    assert found == cli("train", name, "-o", "m", "--json", "--label", "label")


def test_read_finds_the_column_named_label(tmp_path):
    (path := tmp_path / "t.csv").write_text(DAYS)
    model = tb.NaiveBayes().fit(tb.read(path))
    assert model.classes_.tolist() == ["go", "stay"] and list(model.families_) == ["sky", "plan"]


def test_other_labels_come_before_the_column_named_label(cli):
    Path("t.csv").write_text(DAYS)
    assert classes(cli("train", "t.csv", "--class", "all", "-o", "m", "--json")) == ["all"]
    cli("train", "t.csv", "--label", "plan", "-o", "m")
    assert classes(cli("update", "m", "t.csv", "--json")) == ["read", "swim", "walk"]
    Path("orange.tab").write_text("label\tplan\nd\td\n\tclass\ngo\twalk\nstay\tread\n")
    assert classes(cli("train", "orange.tab", "-o", "orange", "--json")) == ["read", "walk"]


def test_the_column_named_label_stands_in_for_a_lost_one_unless_it_is_evidence(cli):
    Path("t.csv").write_text(DAYS)
    Path("plans.csv").write_text("sky,plan\nsun,walk\nrain,read\n")
    Path("new.csv").write_text("sky,label\nsun,walk\n")
    cli("train", "plans.csv", "--label", "plan", "-o", "m")
    assert "no column 'plan', so its labels come from 'label'" in cli("update", "m", "new.csv").err
    assert "no column 'plan'" in cli("update", "m", "new.csv", "--label", "plan", fails=True).err
    cli("train", "t.csv", "--label", "plan", "-o", "m")
    assert "no column 'plan'" in cli("update", "m", "new.csv", fails=True).err


def test_no_flag_of_any_command_takes_two_values(cli):
    for name, command in typer.main.get_command(app).commands.items():
        options = [each for each in command.params if each.param_type_name == "option"]
        needed = [word for each in options if each.required for word in (each.opts[0], "2")]
        paths = ["path" for each in command.params if each.required and each not in options]
        for flag in (each for each in options if not (each.multiple or each.is_flag)):
            error = cli(name, *paths, *needed, flag.opts[0], "2", f"{flag.opts[-1]}=3", fails=True).err
            assert f"{flag.opts[-1]} is given more than once: '2', '3'" in error


def test_a_flag_may_repeat_its_value(cli):
    Path("t.csv").write_text(DAYS)
    cli(
        "train", "t.csv", "--label", "plan", "--label", "plan", "--json", "--json", "-o", "m", "--output", "m"
    )


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("train t.csv -o n --tune --no-tune", "--tune and --no-tune are both given"),
        ("train t.csv -o n --family sky=text --family sky=ignore", "--family for 'sky' is set to both"),
        ("train t.csv -o n --family text --family categorical", "--family is set to both"),
        ("train t.csv -o n --levels sky=a --levels sky=b", "--levels for 'sky' is set to both"),
        ("predict m t.csv --threshold go=0.2 --threshold go=0.3", "--threshold for 'go' is set to both"),
        ("predict m t.csv --priors go=0.2,go=0.3,stay=0.5", "--priors for 'go' is set to both"),
        ("predict m t.csv --stream --no-header", "--no-header is not for --stream"),
        ("train t.csv -o n --like m --no-tune", "--no-tune cannot change what --like takes"),
        ("train t.csv -o n --label-separator=", "--label-separator is empty"),
        ("update tags t.csv --label-separator=", "--label-separator is empty"),
        ("predict tags t.csv --label-separator=", "--label-separator is empty"),
    ],
)
def test_a_flag_that_would_be_lost_is_refused(cli, arguments, message):
    Path("t.csv").write_text(DAYS)
    cli("train", "t.csv", "-o", "m")
    cli("train", "t.csv", "-o", "tags", "--label-separator", "|", "--no-tune")
    assert message in cli(*arguments.split(), fails=True).err


def test_many_classes_and_columns_are_not_all_listed(cli):
    labels = [f"c{n}" for n in range(12) for _ in range(n + 2)]
    pl.DataFrame({f"x{n}": ["a", "b"] * 45 for n in range(12)} | {"label": labels}).write_csv("t.csv")
    for command, times in (("train t.csv --no-tune -o m", 1), ("update m t.csv", 2), ("forget m t.csv", 1)):
        lines = cli(*command.split()).out.splitlines()
        assert lines[1] == f"  classes: from c11 ({13 * times}) down to c0 ({2 * times})"
        assert lines[2].endswith("x7 and 4 more")
    assert len(classes(cli("merge", "m", "m", "-o", "n", "--json"))) == 12


def test_the_parts_of_mail_are_called_ignored_only_if_they_are(cli):
    for name in ("ham", "spam"):
        Path(f"{name}.mbox").write_text(f"From a Mon Jan  1 00:00:00 2024\nSubject: {name}\n\nSome {name}.\n")
    train = ("train", "ham.mbox", "spam.mbox", "-o", "m")
    out = cli(*train).out
    assert "  text: message (sender, subject, body and links), sender, route\n" in out and "ignore" not in out
    assert json.loads(cli(*train, "--json").out)["columns"]["body"] == "ignore"
    out = cli(*train, "--family", "message=ignore", "--family", "subject=text").out
    assert "  ignore: message, body" in out
