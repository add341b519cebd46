"""A tag model's report, against scikit-learn and direct counting."""

import re
import tracemalloc

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import tallybayes as tb
from tallybayes._formats import percent

pytestmark = pytest.mark.slow
NAMES = np.array([*"abcde"])


def tagged(count, seed, copies=1):
    """Each label shifts a column of its own. Copies of the columns make the model far too sure."""
    random = np.random.default_rng(seed)
    truth = random.random((count, 5)) < [0.4, 0.3, 0.2, 0.1, 0.1]
    x = random.normal(truth * [2, 1, 3, 0.5, 1.5])
    return pl.DataFrame(np.tile(x, copies)), truth


def lists(truth):
    return [NAMES[own].tolist() for own in truth]


@pytest.fixture
def page(read, tmp_path):
    def words(model, X, y, **options):
        model.report(tmp_path / "report.html", X, y, **options)
        return read((tmp_path / "report.html").read_text("utf-8"))

    return words


def fitted(copies=1, **settings):
    X, truth = tagged(3000, 0, copies)
    return tb.MultiLabelNaiveBayes(tune=False, **settings).fit(X, lists(truth))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_tiles_and_the_labels_are_scikit_learns(page, weighted):
    model, (X, truth) = fitted(), tagged(1000, 1)
    weights = np.random.default_rng(0).integers(0, 4, 1000) if weighted else np.ones(1000)
    text, chances = page(model, X, lists(truth), sample_weight=weights), model.predict_proba(X)
    shares = np.average(truth, 0, weights)

    def f1(given, average):
        return metrics.f1_score(
            truth, np.broadcast_to(given, truth.shape), average=average, sample_weight=weights
        )

    def loss(given):
        given = np.broadcast_to(given, truth.shape)
        return sum(metrics.log_loss(truth[:, k], given[:, k], sample_weight=weights) for k in range(5))

    fixed = max(f1(shares >= least, "micro") for least in shares)
    assert f"Micro F1 {f1(chances >= 0.5, 'micro'):.3f} baseline {fixed:.3f}" in text
    assert f"Macro F1 {f1(chances >= 0.5, 'macro'):.3f} baseline {f1(True, 'macro'):.3f}" in text
    first = np.average(truth[np.arange(1000), chances.argmax(axis=1)], weights=weights)
    assert f"Precision at 1 {first:.1%} baseline {shares.max():.1%}" in text
    assert f"Log-loss {loss(chances):.3f} baseline {loss(shares):.3f}" in text
    assert f"{np.average(chances.max(axis=1), weights=weights):.1%} sure of the likeliest label" in text
    listed = re.findall(r"(\w) \d+ \S+ \S+% (\S+%)", text.split("worst first")[1].split("Precision is")[0])
    scores = f1(chances >= 0.5, None)
    assert listed == [(NAMES[k], percent(scores[k])) for k in scores.argsort()]
    assert "It beats the baseline" in text and "probabilities hold up" in text


def test_overconfidence_is_found(page):
    X, truth = tagged(1000, 1, copies=6)
    assert "It is overconfident" in page(fitted(6), X, lists(truth))


@pytest.mark.parametrize(("thresholds", "together"), [(None, "0.5"), (0.3, "0.3"), ({"b": 0.2}, "")])
def test_each_threshold_gives_its_row_when_typed(page, thresholds, together):
    model, (X, truth) = fitted(thresholds=thresholds), tagged(400, 1)
    y = [[*own, *["new"] * (i < 20)] for i, own in enumerate(lists(truth))]
    text = page(model, X, y, positive="b")
    for title, labels, present in [
        ("all labels", {*NAMES, "new"}, together),
        ("b", {"b"}, together or "0.2"),
    ]:
        table = text.split(f"Thresholds for {title} ")[1].split("What these")[0]
        found = re.findall(r"(now )?([\d.]+ )?(\S+%) (\S+%) \S+%", table)
        assert len(found) > 8 and [each[1].strip() for each in found if each[0]] == [present]
        for _, threshold, *shown in found:
            typed = fitted(thresholds=float(threshold)) if threshold else model
            given, true = (
                {(i, label) for i, own in enumerate(side) for label in labels.intersection(own)}
                for side in (typed.predict(X), y)
            )
            assert shown == [percent(len(given & true) / len(whole)) for whole in (given, true)]
    assert "It never learned new," in text


def test_the_surest_mistake_of_each_kind_is_shown_with_its_row(page):
    model, (X, truth) = fitted(thresholds=0.2), tagged(1000, 1)
    text = page(model, X.with_row_index("key", 70_001), lists(truth), keep="key")
    chances = model.predict_proba(X)
    wrong = {"missed": truth & (chances < 0.2), "wrongly given": ~truth & (chances >= 0.2)}
    pattern = r"(\w) (missed|wrongly given) (\d+) rows? Row (\d+) has (.*?), but .*? at (\S+) key ?: (\d+)"
    shown = re.findall(pattern, text)
    counts = sorted(np.concatenate([each.sum(axis=0) for each in wrong.values()]), reverse=True)
    assert [int(each[2]) for each in shown] == counts and "Shown: 10 of 10 kinds" in text
    for label, kind, _, row, labels, chance, key in shown:
        k, i = "abcde".index(label), int(row) - 1
        assert i == np.where(wrong[kind][:, k], np.abs(chances[:, k] - 0.2), -1).argmax()
        assert (labels, chance) == (", ".join(NAMES[truth[i]]) or "no label", percent(chances[i, k]))
        assert int(key) == 70_000 + int(row)
    assert text.count("all together") == 10


def many(labels, count=600):
    random = np.random.default_rng(0)
    y = [[f"t{k}" for k in {i % labels, *random.integers(0, 40, 2).tolist()}] for i in range(count)]
    texts = [f"w{random.choice(own)} v{random.integers(9)}" for own in y]
    return tb.MultiLabelNaiveBayes(tune=False, families="text", thresholds=0.1).fit(texts, y), texts, y


def test_a_rare_positive_label_gets_its_mistakes_and_a_misspelt_one_is_refused(page):
    model, texts, y = many(300)
    assert "t299 missed" not in page(model, texts, y)
    assert "t299 missed" in page(model, texts, y, positive="t299")
    with pytest.raises(tb.InputError, match="not a class"):
        page(model, texts, y, positive="t2999")


def test_memory_is_in_step_with_the_labels(tmp_path):
    def peak(labels):
        model, texts, y = many(labels, labels)
        tracemalloc.start()
        try:
            model.report(tmp_path / "report.html", texts[:50], y[:50])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(50)
    assert peak(1200) < 5 * peak(300)


@pytest.mark.parametrize("labels", [[], ["a"], ["new"], [*"abcde"]])
def test_rows_that_are_labelled_alike_are_drawn(page, labels):
    text = page(fitted(), tagged(3, 1)[0], [labels] * 3, positive="b")
    assert "cannot test it against a baseline" in text and not re.search(r"\b(nan|inf|None)\b", text)
