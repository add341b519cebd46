import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import tallybayes
from tallybayes._display.results import templates
from tallybayes._families import FAMILIES
from tallybayes._formats import percent

pytestmark = pytest.mark.slow


def overlapping(rows, seed, copies=1, gap=1.5):
    """Two normal classes. Copies of the column make naive Bayes count its evidence again and again."""
    random = np.random.default_rng(seed)
    truth = random.random(rows) < 0.4
    x = random.normal(size=rows) + gap * truth
    return pl.DataFrame({f"x{j}": x for j in range(copies)} | {"label": np.where(truth, "yes", "no")})


def with_a_wild_row(frame):
    return frame.vstack(pl.DataFrame({"x0": [15.0], "label": ["no"]}))


def test_the_figures_are_scikit_learns(report, read):
    test = overlapping(2000, 1)
    text = read(report(overlapping(3000, 0), test))
    model, X, y = tallybayes.load("model.tb"), test.drop("label"), test["label"].to_numpy()
    predicted, chances = model.predict(X), model.predict_proba(X)
    assert f"Accuracy {metrics.accuracy_score(y, predicted):.1%} baseline {(y == 'no').mean():.1%}" in text
    assert f"Mean recall {metrics.balanced_accuracy_score(y, predicted):.1%} baseline 50.0%" in text
    prior = [[(y == "no").mean(), (y == "yes").mean()]] * len(y)
    assert f"Log-loss {metrics.log_loss(y, chances):.3f} baseline {metrics.log_loss(y, prior):.3f}" in text
    assert "no {:,} {:,} yes {:,} {:,}".format(*metrics.confusion_matrix(y, predicted).ravel()) in text
    assert f"yes {metrics.average_precision_score(y == 'yes', chances[:, 1]):.2f}" in text

    assert f"ROC AUC {metrics.roc_auc_score(y, chances[:, 1]):.3f}" in text
    table = re.findall(
        r"(0\.\d+) (\S+%) (\S+%) \S+%", text[text.index("Thresholds for yes") :].split("What")[0]
    )
    assert len(table) > 5
    for threshold, *shown in table:
        given = chances[:, 1] >= float(threshold)
        exact = metrics.precision_score(y == "yes", given), metrics.recall_score(y == "yes", given)
        assert shown == [percent(each) for each in exact]

    listed = re.findall(r"Row (\d+) is (\w+)", text)
    for label in ("no", "yes"):
        wrong = np.flatnonzero((predicted != y) & (y == label))
        surest = wrong[np.argsort(-chances[wrong].max(axis=1))[:5]]
        assert [int(row) - 1 for row, true in listed if true == label] == surest.tolist()
    assert f"no taken for yes {((y == 'no') & (predicted != y)).sum()} rows: false alarms" in text


@pytest.mark.parametrize(
    ("train", "test", "verdicts"),
    [
        (overlapping(3000, 0), overlapping(2000, 1), ["beats the baseline", "probabilities hold up"]),
        (overlapping(3000, 0, copies=8), overlapping(2000, 1, copies=8), ["overconfident.", "a tuned"]),
        (overlapping(3000, 0, gap=1), overlapping(2000, 1, gap=3), ["It is underconfident"]),
        (overlapping(3000, 0, gap=0), overlapping(2000, 1, gap=0), ["not clearly better", "misses most"]),
        (overlapping(3000, 0), overlapping(2000, 1, gap=-2), ["does worse than the baseline"]),
        (overlapping(3000, 0), with_a_wild_row(overlapping(2000, 1)), ["sometimes far too sure"]),
        (overlapping(3000, 0), overlapping(20, 1), ["too few rows"]),
        (overlapping(300, 0), overlapping(300, 0), ["look like the training rows"]),
        # These have the same class sizes.
        (overlapping(300, 0), overlapping(300, 0).with_columns(pl.col("x0") + 0.1), ["beats the baseline"]),
        (
            overlapping(300, 0),
            overlapping(300, 1).with_columns(pl.col("label").replace("yes", "maybe")),
            ["never learned maybe,", "No row is labelled yes."],
        ),
    ],
)
def test_the_verdict_follows_the_data(report, read, train, test, verdicts):
    page = report(train, test)
    verdict = read(re.search(r'<ul class="verdict">.*?</ul>', page, re.DOTALL)[0])
    assert [each for each in verdicts if each not in verdict] == []
    assert "--" not in read(page)  # The library writes the same page, so it advises no flag.
    assert ("training rows" in verdict) == train.equals(test)


def test_errors_of_calibration_that_cancel_are_found(report, read):
    train = overlapping(6000, 0, gap=1)
    balanced = pl.concat(own.head(2000) for own in train.partition_by("label"))
    test = overlapping(4000, 1, gap=1)
    text = read(report(balanced, test))
    given = tallybayes.load("model.tb").predict_proba(test.drop("label"))[:, 1].mean()
    assert f"gives yes a mean probability of {given:.1%}, but {(test['label'] == 'yes').mean():.1%}" in text
    assert "hold up" not in text


def test_the_report_follows_the_policy(read, tmp_path):
    train, test = overlapping(1000, 0), overlapping(1000, 1).with_row_index("key", 70_000)
    model = tallybayes.NaiveBayes(thresholds={"yes": 0.8}, min_confidence=0.6)
    model.fit(train.drop("label"), train["label"])
    model.report(tmp_path / "report.html", test.drop("label"), test["label"], keep=["key"])
    text = read((tmp_path / "report.html").read_text("utf-8"))
    y, predicted = test["label"].to_numpy(), model.predict(test.drop("label"))
    matrix = metrics.confusion_matrix(y, predicted, labels=["no", "yes", "unsure"])[:2]
    assert "no {} {} {} yes {} {} {}".format(*matrix.ravel()) in text
    assert f"It answers {(predicted != 'unsure').mean():.1%} of rows" in text
    assert f"is right on {(y[predicted != 'unsure'] == 'no').mean():.1%} of those" in text
    mistakes = re.findall(r"Row (\d+) is (\w+), but was predicted (\w+) at \S+ key ?: (\d+)", text)
    assert len(mistakes) == 10
    for row, *shown in mistakes:
        assert shown == [y[int(row) - 1], predicted[int(row) - 1], str(69_999 + int(row))]


def test_a_class_keeps_its_colour_and_the_verdicts_classes_are_drawn(report):
    random = np.random.default_rng(0)
    label = np.append(random.integers(0, 20, 2000), [20] * 20)
    frame = pl.DataFrame({"x": random.normal(label % 20, 0.3), "label": [f"c{k}" for k in label]})
    page = report(frame[::2], frame[1::2])
    dots = set(re.findall(r'class="tb-dot" style="background:(#\w+)"></i><bdi>(c\d+)', page))
    assert len(dots) == len({label for _, label in dots}) == 21
    assert "<bdi>c20<" in page[page.index("misses most") :].split("</div>")[0]
    assert "<title>c20</title>" in page[page.index("ROC curve") :].split("</svg>")[0]


def test_costs_are_judged_against_the_best_fixed_answer(report, read):
    Path("costs.csv").write_text("true,predicted,cost\nyes,no,10\n")
    test = overlapping(1000, 1)
    text = read(report(overlapping(1000, 0), test, "--costs", "costs.csv"))
    y, predicted = test["label"].to_numpy(), tallybayes.load("model.tb").predict(test.drop("label"))
    cost = np.where(y == predicted, 0, np.where(y == "yes", 10, 1)).mean()
    assert f"cost {cost:.4g} a row, against {(y == 'no').mean():.4g}" in text


def test_rows_keep_their_numbers_across_files_and_gaps(cli, report, read):
    report(overlapping(300, 0))
    Path("a.csv").write_text("x0,label\n-2.5,no\n9.5,\n5.5,no\n")
    Path("b.csv").write_text("x0,label\n6.5,no\n")
    page = cli("report", "model.tb", Path("a.csv").resolve(), "b.csv", "-o", "-").out
    assert re.findall(r"Row (\d+) of (\S+)", read(page)) == [("1", "b.csv"), ("3", "a.csv")]
    assert str(Path.cwd()) not in page


def test_without_data_it_speaks_only_of_the_model(report, read):
    text = read(report(overlapping(300, 0))).lower()
    assert "x0" in text
    assert not re.search("accura|baseline|confusion|mistake|tested|reliab|words", text)


@pytest.mark.parametrize("tune", [[], ["--tune"]])
@pytest.mark.parametrize("family", [name for name in FAMILIES if not name.startswith("bag")])
def test_every_family_is_drawn(cli, report, family, tune):
    random = np.random.default_rng(0)
    label = random.integers(0, 3, 150)
    cells = {name: random.poisson(1 + label) + (family == "lognormal") for name in ("one", "two")}
    frame = pl.DataFrame(cells | {"label": label})
    if FAMILIES[family].reads_text:
        frame = frame.with_columns(pl.format("w{} and v{}", "one", "two").alias("one")).drop("two")
    if family == "vector":
        frame = frame.select(pl.format("[{}.5, {}.25]", "one", "two"), "label")
    if family == "date":
        frame = frame.with_columns(pl.col("one", "two") * 40 + 45_000)  # a spreadsheet's days
    page = report(frame[:100], frame[100:], "--family", family, *tune)
    assert 'id="columns"' in page or 'id="words"' in page
    assert page.count('class="tb-waterfall"') == 10
    assert ("<mark" in page) == FAMILIES[family].reads_text
    assert not re.search(r"\bnan\b", page)
    assert "the training rows" in cli("report", "model.tb", "train.csv", "-o", "-").out


@pytest.mark.parametrize(
    ("cells", "labels", "expected"),
    [
        ([1.5, 2.5], "aa", "1 class"),
        ([2.5] * 4, "aabb", "2.5"),
        ([None] * 4, "aabb", "(missing) 4 50% 50%"),
        ([0.5, 0.5, 1.5, 9.5], "aabb", "not counted"),
        ([1e9 + 0.001, 1e9 + 0.002, 1e9 + 0.003, 1e9 + 0.005], "aabb", "1,000,000,000.00"),
        ([1.5e140, -2.5e140, 3.5e140, 7.5e140], "aabb", "e+140"),
        ([1.5e-140, -2.5e-140, 3.5e-140, 7.5e-140], "aabb", "e-140"),
    ],
)
def test_degenerate_columns_are_drawn(report, read, cells, labels, expected):
    frame = pl.DataFrame({"x": cells, "label": list(labels)})
    page = report(frame, frame, "--family", "gaussian")
    assert expected in read(page)
    assert not re.search(r"\b(nan|inf)\b", page)


def test_refusals_leave_the_old_page(cli, report, monkeypatch):
    page = report(overlapping(300, 0))
    Path("bad.csv").write_text("x0,label\n1.5,no\nmuch,yes\n")
    assert "row 2" in cli("report", "model.tb", "bad.csv", "-o", "report.html", fails=True).err
    assert "End the name in .html" in cli("report", "model.tb", "-o", "model.tb", fails=True).err
    assert "DATA" in cli("report", "model.tb", "--label", "y", "-o", "report.html", fails=True).err
    templates.cache_clear()
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "[plot]" in cli("report", "model.tb", "-o", "report.html", fails=True).err
    assert Path("report.html").read_text(encoding="utf-8") == page


def test_it_needs_neither_scikit_learn_nor_matplotlib(report):
    report(overlapping(300, 0))
    program = (
        "import sys; sys.modules.update(sklearn=None, matplotlib=None); import tallybayes._cli as c; c.main()"
    )
    command = [sys.executable, "-c", program, "report", "model.tb", "train.csv", "-o", "-"]
    assert b"Confusion matrix" in subprocess.run(command, capture_output=True, check=True).stdout


def test_a_bag_of_counts_is_not_called_words(report, read):
    counts = pl.DataFrame({"apples": [9, 1] * 5, "pears": [1, 9] * 5, "label": ["a", "b"] * 5})
    page = read(report(counts, None, "--family", "multinomial"))
    assert "The most telling counts" in page and "word" not in page.lower()
