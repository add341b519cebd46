import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import tallybayes as tb
from tallybayes._kernels.labels import add_rivals, add_word_views
from tallybayes._tasks.training import Training, blank_model
from tallybayes._tuning.multilabel import Cases, regress


def test_the_regression_and_its_held_out_scores_match_refitting():
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 3))
    y, weights = random.random(150) < expit(X @ [1, -1, 0.5]), random.uniform(0.5, 2, 150)
    coefficients, held_out = regress(X.T, Cases(y, weights, np.ones(150)), np.zeros(150), np.full(3, 2.0))

    def refitted(rows):
        return (
            LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8)
            .fit(X[rows], y[rows], weights[rows])
            .coef_[0]
        )

    np.testing.assert_allclose(coefficients, refitted(slice(None)), atol=0.02)
    shifts = [X[i] @ (refitted(np.arange(150) != i) - refitted(slice(None))) for i in range(8)]
    np.testing.assert_allclose((held_out - X @ coefficients)[:8], shifts, rtol=0.1)


@pytest.mark.parametrize("labels", [1, 8, 45])
def test_the_kernel_weighs_the_views_as_numpy_does(labels):
    random = np.random.default_rng(labels)
    met = random.random((30, labels + 1)) < random.random((30, 1))
    dense = (np.exp(random.normal(0, 8, (30, 3, labels + 1))) * met[:, None]).astype(np.float32)
    places = met | (np.arange(30) % 2 == 0)[:, None]
    values = np.concatenate([own[:, kept].ravel() for own, kept in zip(dense, places, strict=True)])
    runs = np.stack([met.sum(axis=1).cumsum() - met.sum(axis=1), met.sum(axis=1)], axis=1)
    stored = runs, met.nonzero()[1].astype(np.int32), np.append(0, places.sum(axis=1).cumsum()), values
    absent, is_pair, weights = -random.random(30), random.random(30) < 0.5, random.random((5, labels))
    texts = [[], [-1], *(random.integers(-1, 30, size).tolist() for size in range(1, 20))]
    bounds, ids = np.cumsum([0, *map(len, texts)]), np.concatenate(texts).astype(np.int32)
    scores = np.ones((len(texts), labels))
    add_word_views(bounds, ids, *stored, absent, is_pair, weights, np.empty((4, labels + 1)), scores)
    for text, own in zip(texts, scores, strict=True):
        known = [word for word in text if word >= 0]
        gains, cubes, odds = dense[known, :, 1:].astype(float).transpose(1, 0, 2)
        odds = (odds + absent[known, None]) / np.sqrt(max(len(known), 1))
        logs = np.log1p([gains.sum(axis=0), cubes.sum(axis=0), np.full(labels, len(known))])
        views = [*logs[:2], ~is_pair[known] @ odds, is_pair[known] @ odds, logs[2]]
        np.testing.assert_allclose(own, 1 + (views * weights).sum(axis=0), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("labels", [1, 8, 45])
def test_the_kernel_adds_the_rivals_as_numpy_does(labels):
    scores = np.random.default_rng(0).normal(-3, 3, (50, labels))
    scores[:3, 0] = -np.inf, -2000, 300
    odds = np.exp(np.minimum((scores - 0.5) / 1.25, 6))
    expected = scores - 0.3 * np.log1p(odds @ (1 - np.eye(labels)))
    add_rivals(1.25, -0.3, 0.5, 6, np.empty((1, labels)), scores)
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-12)


def test_the_parts_of_common_and_rare_words_add_up_to_the_scores_of_many_labels():
    random = np.random.default_rng(0)
    labels = random.integers(80, size=(1500, 2))
    texts = [f"own{a} own{b} common{random.integers(40)} rare{random.integers(400)}" for a, b in labels]
    model = tb.MultiLabelNaiveBayes().fit(texts, [sorted({a, b}) for a, b in labels.tolist()])
    for label in (0, 41, 79):
        parts = model.contributions(texts[:40], label=label).sum_horizontal()
        np.testing.assert_allclose(expit(parts), model.predict_proba(texts[:40])[:, label], rtol=1e-9)


def test_probabilities_are_calibrated_where_columns_repeat_one_another():
    random = np.random.default_rng(0)
    causes = random.normal(size=(4000, 2))
    chances = expit(causes @ [[2, 0, 1], [0, -2, 1]] - 1)
    X, y = (
        causes.repeat(4, axis=1) + random.normal(0, 0.05, (4000, 8)),
        random.random(chances.shape) < chances,
    )
    tuned, plain = (tb.MultiLabelNaiveBayes(tune=tune).fit(X[:3000], y[:3000]) for tune in (True, False))
    errors = [np.abs(model.predict_proba(X[3000:]) - chances[3000:]).mean() for model in (tuned, plain)]
    assert errors[0] < 0.04 < 0.1 < errors[1]
    best = max(f1_score(y[3000:], chances[3000:] > each, average="micro") for each in (0.25, 0.35, 0.5))
    assert tuned.score(X[3000:], y[3000:]) > best - 0.02


def test_columns_that_tell_nothing_leave_each_label_near_its_share():
    random = np.random.default_rng(0)
    X = {
        "x": random.normal(size=900),
        "text": [" ".join(map(str, row)) for row in random.integers(300, size=(900, 6))],
    }
    y = random.random((900, 3)) < [0.5, 0.2, 0.05]
    model = tb.MultiLabelNaiveBayes(families={"text": "text"}).fit(
        {name: X[name][:600] for name in X}, y[:600]
    )
    assert np.abs(model.predict_proba({name: X[name][600:] for name in X}) - [0.5, 0.2, 0.05]).mean() < 0.05


def keyword_rows(rows=2000):
    """Texts of a few words, of which four are labels. Most rows are also "common", at random."""
    random, words = np.random.default_rng(0), [f"w{i}" for i in range(60)]
    texts = [random.choice(words, random.integers(4, 7), replace=False).tolist() for _ in range(rows)]
    labels = [[w for w in words[:4] if w in text] + ["common"] * (random.random() < 0.9) for text in texts]
    return [" ".join(text) for text in texts], labels


@pytest.mark.parametrize("text", ["hello there my friend", "", None])
def test_a_text_without_known_words_leaves_each_label_its_share(text):
    texts, labels = keyword_rows()
    model = tb.MultiLabelNaiveBayes().fit(texts, labels)
    later = [["late"]] * 200
    for learned in (labels, labels + later):
        shares = [np.mean([k in own for own in learned]) for k in model.classes_]
        np.testing.assert_allclose(model.predict_proba([text, "w1"])[0], shares, rtol=0.25)
        model.partial_fit(texts[:200], later)


def test_a_silent_text_leaves_the_other_columns_their_evidence():
    texts, labels = keyword_rows()
    regions = ["eu", "us"] * 1000
    model = tb.MultiLabelNaiveBayes().fit(
        {"text": texts, "noise": texts[::-1], "region": regions},
        [own + ["gdpr"] * (region == "eu") for own, region in zip(labels, regions, strict=True)],
    )
    X = {"text": [None, None, "w1 w7 w8 w9"], "noise": [None, texts[0], None], "region": ["eu", "us", "us"]}
    assert list(map(set, model.predict(X))) == [{"common", "gdpr"}, {"common"}, {"common", "w1"}]


def test_a_blank_text_tells_of_a_label_if_it_did_in_training():
    texts, labels = keyword_rows()
    model = tb.MultiLabelNaiveBayes().fit(texts + [""] * 200, labels + [["w0"]] * 200)
    assert model.predict([""]) == [["w0"]]


@pytest.mark.parametrize("form", ["text", "characters", "bag", "sparse"])
def test_every_kind_of_words_is_tuned_explained_and_saved(questions, form, tmp_path):
    texts, labels = questions(500)
    texts = [f"{text} rare{row % 97}" for row, text in enumerate(texts)]
    X = TfidfVectorizer().fit_transform(texts) if form == "sparse" else texts
    family = "multinomial" if form == "sparse" else form
    tb.MultiLabelNaiveBayes(families=family).fit(X[:400], labels[:400]).save(tmp_path / "tags.tb")
    model = tb.load(tmp_path / "tags.tb")
    assert set(model.families_.values()) == {family}
    assert model.score(X[400:], labels[400:]) > 0.78
    (why,) = model.explain(X[400:401], "bread")
    total = why.log_prior["bread"] + sum(each.log_likelihood["bread"] for each in why.contributions)
    assert total == pytest.approx(model.decision_function(X[400:401])[0, 0])


def test_copied_rows_do_not_make_it_overconfident(questions):
    texts, labels = questions(150)
    texts = [f"{text} own{row} words{row}" for row, text in enumerate(texts)]
    once, copied = (tb.MultiLabelNaiveBayes().fit(texts * copies, labels * copies) for copies in (1, 4))
    assert copied.evaluate(*questions(300, 1)).log_loss < 1.2 * once.evaluate(*questions(300, 1)).log_loss


@pytest.mark.parametrize("split", ["groups", "time"])
def test_related_rows_do_not_vouch_for_each_other_in_tuning(split):
    """An author keeps to the same labels, and signs with a word that no other author uses."""
    random, authors = np.random.default_rng(0), np.arange(100).repeat(6)
    y = (random.random((100, 3)) < 0.4)[authors]
    texts = [f"author{author} word{random.integers(50)} word{random.integers(50)}" for author in authors]
    data = tb.MultiLabelNaiveBayes()._dataset(texts, y)
    # The threshold is half of the F1 that tuning saw: about 0.9 if it was fooled, and 0.57 by guessing.
    assert blank_model(data, Training(tune=True)).label_tuning.threshold > 0.4
    data = data.split(**{"groups": None, "time": None, split: authors})
    assert blank_model(data, Training(tune=True)).label_tuning.threshold < 0.35


def test_the_scale_of_the_weights_does_not_matter(mixed):
    X, y = mixed(200)
    one, other = (tb.MultiLabelNaiveBayes().fit(X, y, weight).predict_proba(X) for weight in (None, 0.25))
    np.testing.assert_allclose(one, other, atol=1e-4)


@pytest.mark.parametrize("labels", [[["a"], ["b"]] * 10, [["a"]] * 80, [[f"own {row}"] for row in range(80)]])
def test_too_little_to_tune_on_gives_the_plain_model(labels):
    texts = [f"word{row % 7}" for row in range(len(labels))]
    with pytest.warns(tb.Note, match="plain naive Bayes"):
        model = tb.MultiLabelNaiveBayes().fit(texts, labels)
    assert model.predict(texts) == tb.MultiLabelNaiveBayes(tune=False).fit(texts, labels).predict(texts)


@pytest.mark.slow
@pytest.mark.parametrize("name, precision, f1", [("cooking", 0.715, 0.508), ("goemotions", 0.598, 0.563)])
def test_it_matches_a_linear_svm_on_real_tags(data, name, precision, f1):
    frame = pl.read_csv(data / "tags" / f"{name}.csv.gz").with_columns(pl.col("labels").str.split("|"))
    train, test = (frame.filter(split=split) for split in ("train", "test"))
    evaluation = (
        tb.MultiLabelNaiveBayes().fit(train["text"], train["labels"]).evaluate(test["text"], test["labels"])
    )
    assert evaluation.precision_at[1] >= precision
    assert evaluation.micro_f1 >= f1
