"""A multi-label model's evidence splits into parts, as any term does."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

import tallybayes as tb
from tallybayes._columns.inputs import as_table
from tallybayes._terms.base import rows_of

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def summed(splits, rows):
    """Add the parts up by row, with a column for each label that they score."""
    sums = np.zeros((rows, len(splits[0].scores)))
    for parts in splits:
        np.add.at(sums, rows_of(parts.bounds), np.nan_to_num(parts.scores.T))
    return sums


def assert_parts_add_up(model, X):
    table = model._model.schema.bind(as_table(X))
    with model._model.scorer() as scorer:
        chosen = np.random.default_rng(0).integers(len(scorer.classes), size=(1, table.rows))
        total = np.tile(scorer.log_prior, (table.rows, 1))
        for term in scorer.terms:  # of which the last may depend on what the others have added
            before = total.copy()
            term.add_scores(table, total)
            scores = total - before
            assert scores.any()
            np.testing.assert_allclose(summed(term.split(table, None), table.rows), scores, atol=1e-9)
            own = np.take_along_axis(scores, chosen.T, axis=1)
            np.testing.assert_allclose(summed(term.split(table, chosen), table.rows), own, atol=1e-9)


@pytest.mark.parametrize("tune", [True, False], ids=["tuned", "plain"])
@pytest.mark.parametrize(
    "families",
    [
        {},
        {"text": "text-bernoulli", "heat": "kde", "shop": "presence"},
        {"text": "characters", "heat": "lognormal"},
    ],
    ids=str,
)
def test_the_parts_of_a_table_add_up_to_its_scores(mixed, families, tune):
    model = tb.MultiLabelNaiveBayes(tune=tune, families=families).fit(*mixed(200))
    X = mixed(30, 1)[0]
    X["text"][:3], X["shop"][3:5] = ["", "qqq zzz", "loaf loaf qqq loaf"], ["unheard of", None]
    assert_parts_add_up(model, X)


@pytest.mark.parametrize("tune", [True, False], ids=["tuned", "plain"])
@pytest.mark.parametrize("family", ["bag", "bag-bernoulli", "multinomial", "bernoulli"])
def test_the_parts_of_counts_add_up_to_their_scores(questions, family, tune):
    texts, labels = questions(200)
    texts += ["", "qqq", "loaf loaf qqq"]
    if family.startswith("bag"):
        X, families = [{"words": dict(Counter(text.split()))} for text in texts], {"words": family}
    else:
        X, families = (
            HashingVectorizer(n_features=2000, norm=None, alternate_sign=False).transform(texts),
            family,
        )
    assert_parts_add_up(tb.MultiLabelNaiveBayes(tune=tune, families=families).fit(X[:200], labels), X[180:])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"tune": False}, {"tune": False, "families": {"text": "text-bernoulli"}}], ids=str
)
def test_one_label_for_each_row_takes_no_table_of_words_by_labels(options):
    random, rows, labels = np.random.default_rng(0), 1000, 1000
    X = {"text": [" ".join(f"w{word}" for word in own) for own in random.integers(4000, size=(rows, 10))]}
    model = tb.MultiLabelNaiveBayes(**options).fit(X, [[row, (row + 1) % labels] for row in range(rows)])
    table = model._model.schema.bind(as_table(X))
    with model._model.scorer() as scorer:
        term, chosen = scorer.terms[0], np.arange(rows)[None]
        term.add_scores(table, scores := np.zeros((rows, labels)))
        term.split(table[:2], chosen[:, :2])  # compiles the kernels
        tracemalloc.start()
        splits = term.split(table, chosen)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < scores.nbytes  # which is a quarter of such a table
    np.testing.assert_allclose(summed(splits, rows)[:, 0], scores.diagonal(), atol=1e-9)
