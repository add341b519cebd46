"""The library does what the commands do, from files and from frames."""

import json
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


@pytest.fixture
def frame(cli):
    """In which each of four shops has its own prices, and the days are out of order."""
    random = np.random.default_rng(0)
    y, shop = random.integers(2, size=240), random.integers(4, size=240)
    frame = pl.DataFrame(
        {
            "price": random.normal(y + shop).round(2),
            "colour": np.array(["red", "blue", "green"])[y + random.integers(2, size=240)],
            "shop": np.array(list("abcd"))[shop],
            "day": np.datetime64("2024-01-01") + random.permutation(240),
            "copies": random.integers(4, size=240),
            "label": np.array(["no", "yes"])[y],
        }
    )
    frame.select("price", "colour", "label").write_csv("plain.csv")
    return frame


def split(frame):
    return frame.select("price", "colour"), frame["label"]


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes])
def test_files_frames_and_commands_give_one_result(cli, frame, kind):
    data, flags = tb.read("plain.csv", label="label"), ["--no-tune"] * (kind is tb.NaiveBayes)
    cli("train", "plain.csv", "--label", "label", "-o", "m.tb", *flags)
    model, (X, y) = kind().fit(data), split(frame)
    for other in (kind().fit(X, y), tb.load("m.tb")):
        assert model.predict_proba(data) == pytest.approx(other.predict_proba(X))
    assert model.predict(data).tolist() == [each.prediction for each in model.explain(data)]
    assert model.score(data) == model.evaluate(X, y).accuracy == metrics.accuracy_score(y, model.predict(X))
    assert model.evaluate(data).to_dict() == json.loads(cli("evaluate", "m.tb", "plain.csv", "--json").out)
    printed = json.loads(cli("evaluate", "plain.csv", "--label", "label", "--folds", 3, "--json", *flags).out)
    assert tb.cross_validate(kind(), data, folds=3).to_dict() == printed
    assert tb.cross_validate(kind(), X, y, 3).log_loss == pytest.approx(printed["log_loss"])
    assert model.partial_fit(data).forget(data).predict_proba(X) == pytest.approx(other.predict_proba(X))


def test_read_is_lazy_and_gives_cells_as_written(frame):
    data = tb.read([Path("later.csv"), "later.csv"], label=2, delimiter=";")
    with pytest.raises(tb.InputError, match=r"later\.csv does not exist"):
        data.to_polars()
    Path("later.csv").write_text("price;label\n1,50 €;a\n")
    assert data.to_polars().rows() == [("1,50 €", "a")] * 2
    with pytest.raises(tb.InputError, match="leave out y"):
        tb.NaiveBayes().fit(data, ["a", "a"])


def test_a_drop_in_is_cross_validated(frame):
    X, y = frame.select("price", "copies").to_numpy(), frame["label"].to_numpy()
    expected = cross_val_predict(
        tb.GaussianNB(), X, y, groups=frame["shop"], cv=LeaveOneGroupOut(), method="predict_proba"
    )
    found = tb.cross_validate(tb.GaussianNB(), X, y, 4, frame["shop"])
    assert found.log_loss == pytest.approx(metrics.log_loss(y, expected))


def test_a_groups_rows_are_held_out_together(cli, frame):
    (X, y), model = split(frame), tb.NaiveBayes()
    chances = cross_val_predict(
        model,
        X.to_pandas(),
        y.to_numpy(),
        groups=frame["shop"],
        cv=LeaveOneGroupOut(),
        method="predict_proba",
    )
    expected = pytest.approx(metrics.log_loss(y, chances))
    frame.drop("day", "copies").write_csv("t.csv")
    printed = cli(
        "evaluate", "t.csv", "--label", "label", "--group", "SHOP", "--folds", 4, "--no-tune", "--json"
    ).out
    assert json.loads(printed)["log_loss"] == expected
    assert tb.cross_validate(model, X, y, 4, frame["shop"]).log_loss == expected
    assert (
        tb.cross_validate(model, frame.select("price", "colour", "shop"), y, 4, "shop").log_loss == expected
    )
    with pytest.raises(tb.InputError, match="only 4 groups for 5 folds"):
        tb.cross_validate(model, X, y, groups=frame["shop"])


def test_each_period_is_scored_by_those_before_it(cli, frame):
    ordered = frame.sort("day")
    chances = [
        tb.NaiveBayes().fit(*split(ordered[:end])).predict_proba(ordered[end : end + 60])
        for end in (60, 120, 180)
    ]
    expected = pytest.approx(metrics.log_loss(ordered["label"][60:], np.vstack(chances)))
    assert tb.cross_validate(tb.NaiveBayes(), *split(frame), 3, time=frame["day"]).log_loss == expected
    frame.drop("shop", "copies").write_csv("t.csv", date_format="%d/%m/%Y")
    found = json.loads(
        cli("evaluate", "t.csv", "--label", "label", "--time", "day", "--folds", 3, "--no-tune", "--json").out
    )
    assert (found["rows"], found["log_loss"]) == (180, expected)
    assert (
        "is neither a date nor a number"
        in cli("evaluate", "t.csv", "--label", "label", "--time", "colour", fails=True).err
    )


@pytest.mark.parametrize("how", ["groups", "time"])
def test_a_tuned_model_takes_groups_or_times(frame, how):
    held = {how: frame["shop" if how == "groups" else "day"]}
    assert tb.cross_validate(tb.TunedNaiveBayes(), *split(frame), 2, **held).accuracy > 0.6
    assert tb.TunedNaiveBayes().fit(*split(frame), **held).score(*split(frame)) > 0.7


def test_a_column_of_weights_repeats_its_rows(cli, frame):
    frame.drop("shop", "day").write_csv("t.csv")
    repeated = frame[np.arange(240).repeat(frame["copies"])]
    cli("train", "t.csv", "--label", "label", "--weight", "copies", "--no-tune", "-o", "m.tb")
    expected = tb.NaiveBayes().fit(*split(repeated))
    assert tb.load("m.tb").predict_proba(frame) == pytest.approx(expected.predict_proba(frame))
    found = json.loads(cli("evaluate", "m.tb", "t.csv", "--weight", "copies", "--json").out)
    assert found["log_loss"] == pytest.approx(expected.evaluate(*split(repeated)).log_loss)
    Path("t.csv").write_text("price,colour,copies,label\n1,red,1,\n1,red,1,no\n1,red,,no\n")
    assert (
        "t.csv, row 3, column 'copies'"
        in cli("update", "m.tb", "t.csv", "--weight", "copies", fails=True).err
    )


@pytest.mark.parametrize(
    "labels, options, flags, message",
    [
        ("ab" * 10, {"priors": {"a": 1, "b": 1, "bb": 1}}, ["--priors", "a=1,b=1,bb=1"], "Did you mean 'b'"),
        ("ab" * 10, {"thresholds": {"aa": 0.9}}, ["--threshold", "aa=0.9"], "Did you mean 'a'"),
        ("abcdefghijklmnopqrst", {}, [], "looks like an ID"),
        (["spam", "Spam"] * 10, {}, None, "are different classes"),
    ],
)
def test_both_faces_catch_the_same_slips(cli, labels, options, flags, message):
    frame = pl.DataFrame({"x": ["p", "q"] * 10, "label": list(labels)})
    frame.write_csv("t.csv")
    with pytest.warns(tb.Note, match=message):
        tb.NaiveBayes(**options).fit(frame.select("x"), frame["label"])
    assert (
        message
        in cli("train", "t.csv", "--label", "label", "-o", "m", *flags or (), fails=flags is not None).err
    )


def test_a_label_meets_its_class_in_another_spelling(cli):
    Path("a.csv").write_text("x,ok\n" + "p,1.0\nq,0.0\n" * 3)
    Path("b.csv").write_text("x,ok\np,1\nq,0\n")
    cli("train", "a.csv", "--label", "ok", "-o", "m")
    assert json.loads(cli("update", "m", "b.csv", "--json").out)["classes"] == {"0.0": 4, "1.0": 4}
    assert tb.load("m").evaluate({"x": ["p", "q"]}, [1, 0]).accuracy == 1
    both = cli("train", "a.csv", "b.csv", "--label", "ok", "-o", "m", "--json").out
    assert list(json.loads(both)["classes"]) == ["0", "0.0", "1", "1.0"]


def test_a_bad_cell_is_placed_among_many_small_files(cli):
    for number in range(30):
        Path(f"{number}.csv").write_text(
            f"x,label\n{number}.5,a\n2.5,\n{'inf' if number == 17 else 3.25},b\n"
        )
    error = cli("train", *(f"{n}.csv" for n in range(30)), "--label", "label", "-o", "m", fails=True).err
    assert "17.csv, row 3, column 'x'" in error


def test_a_label_is_named_while_the_classes_cannot_change(monkeypatch):
    """Another thread adds a class that sorts first, as soon as the rows are scored."""
    from tallybayes._model.scorer import Scorer

    model, decide = tb.NaiveBayes().fit(["m m", "z z"], ["m", "z"]), Scorer.decisions
    learner = threading.Thread(target=model.partial_fit, args=(["a a"], ["a"]))

    def decisions(*arguments):
        found = decide(*arguments)
        learner.start()
        learner.join(0.2)
        return found

    monkeypatch.setattr(Scorer, "decisions", decisions)
    monkeypatch.setattr(tb.NaiveBayes, "classes_", None)
    assert model.predict(["z"]).tolist() == ["z"]
    learner.join()


def test_look_alike_labels_are_noted_however_they_meet():
    def model(label):
        return tb.NaiveBayes().fit(["win cash", "see you"], [label, "ham"])

    for meet in (
        lambda: model("Spam").partial_fit(["prize"], ["spam"]),
        lambda: model("Spam").merge(model("spam")),
    ):
        with pytest.warns(tb.Note, match="'Spam', 'spam' are different classes"):
            meet()
