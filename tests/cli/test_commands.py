"""The commands, as a user runs them."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len
from sklearn import metrics

from tallybayes import NaiveBayes, load
from tallybayes._columns.labels import as_labels
from tallybayes._dataset.folds import StratifiedFolds
from tallybayes._dataset.rows import Rows
from tallybayes._display.terminal import TextWriter
from tallybayes._files import Source

COMMAND = [sys.executable, "-m", "tallybayes"]


def table(result):
    return pl.read_csv(io.StringIO(result.out))


def probabilities(result):
    return table(result).select("^p_.*$").to_numpy()


@pytest.fixture
def frame(cli, penguins):
    """The penguins, shuffled, in all.csv, and the textbook model of them."""
    frame = pl.read_csv(penguins).sample(fraction=1, shuffle=True, seed=0)
    frame.write_csv("all.csv")
    cli("train", "all.csv", "--label", "species", "--no-tune", "-o", "model")
    return frame


def test_train_reports_what_it_learned(cli, penguins):
    report = json.loads(
        cli("train", penguins, "--label", "SPECIES", "-o", "m", "--family", "year=ignore", "--json").out
    )
    assert (report["rows"], report["classes"]) == (344, {"Adelie": 152, "Chinstrap": 68, "Gentoo": 124})
    assert [report["columns"][name] for name in ("island", "body_mass_g", "year")] == [
        "categorical",
        "gaussian",
        "ignore",
    ]


def test_a_frame_and_its_csv_give_one_model(cli, frame):
    frame = frame.with_columns(
        heavy=pl.col("body_mass_g") > 4000,
        year=pl.col("year").cast(pl.Float64),
        species=pl.col("species").rank("dense").cast(pl.Int64),
    )
    frame.write_csv("typed.csv")
    model = NaiveBayes().fit(frame.drop("species"), frame["species"])
    model.save("from_frame")
    cli("train", "typed.csv", "--label", "species", "--no-tune", "-o", "from_file")
    expected = model.predict_proba(frame)
    assert probabilities(cli("predict", "from_frame", "typed.csv")) == pytest.approx(expected)
    assert load("from_file").predict_proba(frame) == pytest.approx(expected)
    cli("update", "from_frame", "typed.csv")
    assert load("from_frame").classes_.tolist() == [1, 2, 3]


def test_predict_matches_columns_by_name_in_any_order_and_case(cli, frame):
    loud = frame.drop("species")[:, ::-1].with_columns(pl.col(pl.String).str.to_uppercase() + " ", extra=1)
    loud.rename(str.upper).write_csv("loud.csv")
    assert cli("predict", "model", "loud.csv").out == cli("predict", "model", "all.csv").out
    frame.with_columns(island=pl.lit("Skye")).write_csv("odd.csv")
    assert "Most values in column 'island'" in cli("predict", "model", "odd.csv").err


def test_categories_that_look_like_numbers_stay_as_typed(cli):
    frame = pl.DataFrame({"discount": ["10%", "25%"] * 5, "label": ["a", "b"] * 5})
    frame.write_csv("t.csv")
    NaiveBayes().fit(frame.drop("label"), frame["label"]).save("from_frame")
    cli("train", "t.csv", "--label", "label", "--family", "discount=categorical", "-o", "named")
    for name in ("from_frame", "named"):
        assert probabilities(cli("predict", name, "t.csv"))[0, 0] == pytest.approx(6 / 7)
        assert load(name).predict_proba(frame)[0, 0] == pytest.approx(6 / 7)


def test_files_without_a_header(cli, frame):
    frame.write_csv("bare.csv", include_header=False)
    frame.drop("species").write_csv("unlabelled.csv", include_header=False)
    cli("train", "bare.csv", "--no-header", "--label", 1, "--no-tune", "-o", "bare")
    expected = probabilities(cli("predict", "model", "all.csv"))
    for model in ("bare", "model"):
        for name in ("bare.csv", "unlabelled.csv"):
            assert probabilities(cli("predict", model, name, "--no-header")) == pytest.approx(expected)
        assert json.loads(cli("evaluate", model, "bare.csv", "--no-header", "--json").out)["rows"] == 344


def test_top_and_keep(cli, frame):
    found = table(cli("predict", "model", "all.csv", "--top", 2, "--keep", "Island"))
    assert found.columns == ["island", "prediction", "class_1", "p_1", "class_2", "p_2"]
    model = load("model")
    expected = model.predict_proba(frame)
    assert found["p_1", "p_2"].to_numpy() == pytest.approx(-np.sort(-expected)[:, :2])
    assert found["class_2"].to_list() == list(model.classes_[np.argsort(-expected)[:, 1]])


def test_evaluate_agrees_with_scikit_learn(cli, frame):
    Path("costs.csv").write_text("True,Predicted,Cost\nChinstrap,Adelie,50\n")
    found = json.loads(cli("evaluate", "model", "all.csv", "--costs", "costs.csv", "--json").out)
    model, y = load("model").set_params(costs={"Chinstrap": {"Adelie": 50}}), frame["species"].to_numpy()
    predicted = model.predict(frame)
    assert (predicted != load("model").predict(frame)).any()
    assert found["confusion"] == metrics.confusion_matrix(y, predicted).tolist()
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, predicted))
    assert found["baseline"] == pytest.approx(152 / 344)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, model.predict_proba(frame)))
    dear = (y == "Chinstrap") & (predicted == "Adelie")
    assert found["mean_cost"] == pytest.approx(np.mean((y != predicted) + 49 * dear))
    by_class = [list(own.values()) for own in found["classes"].values()]
    assert by_class == pytest.approx(np.transpose(metrics.precision_recall_fscore_support(y, predicted)))


@pytest.mark.parametrize("folds", [2, 7])
def test_cross_validation_is_refitting_but_reads_the_data_twice(cli, frame, folds, monkeypatch):
    passes, rows = [], Source.batches
    monkeypatch.setattr(Source, "batches", lambda *given: passes.append(1) or rows(*given))
    found = json.loads(
        cli("evaluate", "all.csv", "--label", "species", "--folds", folds, "--no-tune", "--json").out
    )
    assert len(passes) == 2
    X, y = frame.drop("species"), frame["species"]
    fold = StratifiedFolds(folds).assign(Rows(None, as_labels(y, len(y)), range(len(y))), {})
    expected = np.empty((len(y), 3))
    assert np.ptp(np.bincount(fold[y == "Adelie"])) <= 1
    for held in (fold == number for number in range(folds)):
        expected[held] = NaiveBayes().fit(X.filter(~held), y.filter(~held)).predict_proba(X.filter(held))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, expected))


def test_explain_lists_odds_factors(cli):
    Path("t.csv").write_text("text,label\nwin win cash,spam\nhello friend now,ham\n")
    cli("train", "t.csv", "--label", "label", "--family", "text", "-o", "m")
    out = cli("explain", "m", "--text", "WIN, friend, stranger").out
    rows = [line.split() for line in out.splitlines()]
    assert [row[:3] for row in rows if row[:1] in (["win"], ["friend"])] == [
        ["win", "×", "3.00"],
        ["friend", "÷", "2.00"],
    ]
    assert "P(spam) = 0.6 " in out
    assert (
        cli("explain", "m", "t.csv", "--row", 1).out == cli("explain", "m", "--set", "text=win win cash").out
    )


def test_explain_names_what_gave_no_evidence_and_claims_no_certainty(cli, frame):
    cli("train", "all.csv", "--label", "species", "--family", "year=ignore", "--no-tune", "-o", "m")
    result = cli("explain", "m", "--set", "island=Dreem", "--set", "year=2007", "--set", "bill_depth_mm=9")
    assert "No evidence from island = 'Dreem'" in result.out and "ignores the column 'year'" in result.err
    assert "P(Gentoo) > 0.9999" in result.out and " \n" not in result.out


def test_flags_for_text_say_when_there_is_none(cli, frame):
    assert (
        "--ngrams has no effect"
        in cli("train", "all.csv", "--label", "species", "--ngrams", 2, "-o", "m").err
    )


def test_a_narrow_terminal_cuts_names_but_not_numbers(capsys):
    writer = TextWriter()
    writer._console.width = 34
    writer.table(
        ["class", "entertainment", "垃圾邮件和广告"], [["a name that is long", "12,345", "6,789,012"]]
    )
    header, rule, row, _ = capsys.readouterr().out.splitlines()
    assert row.split()[-2:] == ["12,345", "6,789,012"] and "…" in header
    assert cell_len(header) == cell_len(rule) == cell_len(row) == 34


def test_show(cli, frame):
    out = cli("show", "model").out
    assert "344 rows, 3 classes, 7 columns, 41 parameters" in out
    assert ["Biscoe", f"{45 / 155:.4g}", f"{1 / 71:.4g}", f"{125 / 127:.4g}"] in map(
        str.split, out.splitlines()
    )


def test_update_forget_merge_and_like(cli, frame):
    frame[:300].write_csv("a.csv")
    frame[300:, ::-1].write_parquet("b.parquet")
    expected = probabilities(cli("predict", "model", "all.csv"))
    cli("train", "a.csv", "--label", "species", "--no-tune", "-o", "a")
    cli("train", "b.parquet", "--like", "a", "-o", "b")
    cli("merge", "b", "a", "-o", "merged")
    cli("train", "a.csv", "b.parquet", "--label", "species", "--no-tune", "-o", "both")
    cli("forget", "model", "b.parquet")
    assert load("model").predict_proba(frame) == pytest.approx(load("a").predict_proba(frame))
    cli("update", "a", "b.parquet")
    for name in ("merged", "both", "a"):
        assert probabilities(cli("predict", name, "all.csv")) == pytest.approx(expected)


def test_min_count(cli):
    Path("t.csv").write_text("text,label\nwin win cash,spam\nhello hello now,ham\n")
    cli("train", "t.csv", "--label", "label", "--family", "text", "--min-count", 2, "-o", "m")
    assert [each.value for each in load("m").explain("win cash")[0].contributions] == ["win"]


def test_rows_without_a_label_are_skipped_aloud_and_keep_their_numbers(cli):
    Path("t.csv").write_text("x,label\n1.5,a\n2.5,\n3.5, \n4.5,b\n")
    assert "Skipped 2 rows without a label" in cli("train", "t.csv", "--label", "label", "-o", "m").err
    Path("t.csv").write_text("x,label\n1.5,a\n2.5,\ninf,b\n")
    assert "t.csv, row 3, column 'x'" in cli("update", "m", "t.csv", fails=True).err


@pytest.mark.slow
def test_a_column_that_changes_type_on_row_500_000(cli):
    def write(cell):
        rows = "".join(f"{n % 97},{n % 2}\n" for n in range(499_999))
        Path("t.csv").write_text(f"x,label\n{rows}{cell},rare\n1,0\n")

    write("150000.25")
    train = "train", "t.csv", "--label", "label", "-o", "m"
    cli(*train, "--no-tune")
    assert load("m").predict({"x": [150000.25]}) == ["rare"]
    write("many")
    assert "row 500000, column 'x'" in cli(*train, "--no-tune", fails=True).err
    assert "column 'x', 'many' is not a number" in cli(*train).err


TRAIN = ("train", "all.csv", "-o", "model")
BAD = ("train", "bad.csv", "--label", "label", "-o", "model")
SPECIES = (*TRAIN, "--label", "species")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("train", "no.csv", "--label", "x", "-o", "model"), "no.csv does not exist"),
        (("train", "empty.csv", "--label", "label", "-o", "model"), "no rows"),
        (BAD, "bad.csv, row 2, column 'x': inf"),
        ((*BAD, "--family", "x=ignore", "--family", "multinomial"), "row 1, column 'n': -1 is negative"),
        (TRAIN, "--label"),
        ((*TRAIN, "--label", "specis"), "Did you mean 'species'"),
        ((*TRAIN, "--label", "bill_length_mm"), "looks like a measurement"),
        (("train", "ids.csv", "--label", "id", "-o", "model"), "looks like an ID"),
        ((*SPECIES, "--family", "iland=text"), "Did you mean 'island'"),
        ((*SPECIES, "--family", "island=gaussian", "--no-tune"), "is not a number"),
        ((*SPECIES, "--alpha", "-1"), "alpha must be"),
        ((*SPECIES, "--alpha", "lots"), "--alpha"),
        ((*SPECIES, "--priors", "Adelie=1"), "lack the class 'Chinstrap'"),
        ((*SPECIES, "--priors", "0.5"), "spam=0.2"),
        ((*SPECIES, "--costs", "costs.csv"), "Did you mean 'Gentoo'"),
        ((*SPECIES, "--like", "model", "--ngrams", "2"), "--ngrams cannot change"),
        (("train", "all.csv", "--label", "species", "-o", "all.csv"), "would be overwritten"),
        (("train", "all.csv", "--label", "species", "-o", "no/model"), "folder that exists"),
        (("predict", "model", "bad.csv"), "lacks the column 'island'"),
        (("train", "bad.csv", "--label", "label", "-o", "all.csv"), "all.csv is not a model, and would be"),
        (("merge", "model", "model", "-o", "all.csv"), "all.csv is not a model, and would be"),
        (("report", "model", "-o", "all.csv"), "End the name in .html"),
        (("predict", "all.csv", "model"), "the model comes first"),
        (("evaluate", "all.csv", "model", "--label", "species"), "the model comes first"),
        (("update", "all.csv", "bad.csv"), "all.csv is damaged, or is not a tallybayes model"),
        (("explain", "model", "island=Dream"), "--set COL=VALUE"),
        (("explain", "model", "--row", "3", "--set", "island=Dream"), "--row is for DATA"),
        (("predict", "nothing", "all.csv"), "nothing: there is no such file"),
        (("predict", "model", "all.csv", "-o", "model"), "would be overwritten"),
        (("evaluate", "model"), "Also give the labelled data"),
        (("explain", "model", "all.csv", "--row", "999"), "only 344 rows"),
        (("explain", "model", "--set", "body_mass_g=heavy"), "'heavy' is not a number"),
        (("explain", "model", "--text", "hello"), "one text column"),
        (("forget", "model", "all.csv", "all.csv"), "The model is unchanged"),
    ],
)  # fmt: skip
def test_bad_input_gets_one_message_and_changes_nothing(cli, frame, arguments, message):
    Path("empty.csv").write_text("x,label\n")
    Path("bad.csv").write_text("x,n,label\n1.5,-1,a\ninf,2,b\n")
    Path("ids.csv").write_text("id,x\n" + "".join(f"c{n},{n % 2}\n" for n in range(50)))
    Path("costs.csv").write_text("true,predicted,cost\nGento,Adelie,2\n")
    before = {name: Path(name).read_bytes() for name in ("model", "all.csv")}
    assert message in cli(*arguments, fails=True).err
    assert before == {name: Path(name).read_bytes() for name in before}
    assert not list(Path().glob(".all.csv*"))


def test_rows_never_replace_a_model(cli, frame):
    cli("merge", "model", "-o", "other")
    for arguments in (("predict", "model", "all.csv"), ("sample", "model", "-n", 1)):
        assert "other is a model, and would be" in cli(*arguments, "-o", "other", fails=True).err
    assert load("other").predict_proba(frame) == pytest.approx(load("model").predict_proba(frame))


def test_markup_and_escape_codes_are_inert(cli):
    nasty = "\x1b[2J[bold]\x9b\u202e[/x]"
    pl.DataFrame({nasty: [nasty, "b"] * 5, "label": [nasty, "=1+1"] * 5}).write_csv("t.csv")
    for arguments in (
        ("train", "t.csv", "--label", "label", "-o", "m"),
        ("show", "m"),
        ("evaluate", "m", "t.csv"),
        ("explain", "m", "t.csv", "--row", 1),
    ):
        out = cli(*arguments).out
        assert "\\x1b[2J[bold]\\x9b\\u202e[/x]" in out and not set(out) & set("\x1b\x9b\u202e")
    assert table(cli("predict", "m", "t.csv"))["prediction"][1] == "'=1+1"
    assert table(cli("predict", "m", "t.csv", "--raw"))["prediction"][1] == "=1+1"


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [("--help",), SPECIES, ("predict", "model", "all.csv"), ("explain", "model", "all.csv", "--row", "1")],
    ids=lambda arguments: arguments[0],
)
def test_commands_do_without_the_slow_imports(frame, arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "typer" in imported
    assert not imported & {"sklearn", "pandas", *(["numpy", "polars"] if "--help" in arguments else [])}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    "stop, status", [(lambda run: run.stdout.close(), 141), (lambda run: run.send_signal(signal.SIGINT), 130)]
)
def test_a_closed_pipe_and_ctrl_c_end_quietly(cli, frame, stop, status):
    pl.concat([frame] * 100).write_csv("long.csv")
    cli("predict", "model", "all.csv")  # so that nothing is left to compile, and to announce
    with subprocess.Popen(
        [*COMMAND, "predict", "model", "long.csv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        run.stdout.readline()
        stop(run)
        assert run.communicate()[1].strip() == b""
        assert run.returncode == status


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_too_many_classes_late_in_a_file_are_refused_within_two_gigabytes(tmp_path):
    late = "".join(f"1,id{n}\n" for n in range(300_000))
    (tmp_path / "t.csv").write_text("x,label\n" + "1,a\n2,b\n" * 4_500_000 + late)
    capped = 'ulimit -v 2000000; POLARS_MAX_THREADS=2 OMP_NUM_THREADS=2 exec "$@"'
    command = ["sh", "-c", capped, "sh", *COMMAND, "train", "t.csv", "--label", "label", "-o", "model"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "limit on classes" in result.stderr
