"""Rows drawn from a model follow it."""

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, TunedNaiveBayes, load
from tallybayes._errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")
NUMERIC = [
    "categorical",
    "bernoulli",
    "gaussian",
    "multinomial",
    "poisson",
    "exponential",
    "lognormal",
    "kde",
]


@pytest.mark.parametrize("family", [*NUMERIC, "text", "text-bernoulli"])
def test_refitting_recovers_the_model(family):
    random = np.random.default_rng(0)
    y = (random.random(2000) < 0.3) + 0
    x = random.binomial(4, np.array([[0.2, 0.5, 0.6], [0.5, 0.3, 0.6]])[y]) + (family == "lognormal")
    X = x if family in NUMERIC else ["hi " + "red " * a + "blue " * b + "green " * c for a, b, c in x]
    model = NaiveBayes(families=family).fit(X, y)
    refitted = NaiveBayes(families=family).fit(*model.sample(30_000, random_state=1))
    assert model.predict_proba(X)[:, 0].std() > 0.1
    assert np.abs(refitted.predict_proba(X) - model.predict_proba(X)).mean() < 0.02


def test_types_names_labels_and_seeds():
    X = {"n": [1, 2], "x": [0.5, 2.0], "code": ["007", "1"], "flag": [True, False]}
    model = NaiveBayes(families="categorical", alpha=0).fit(X, [10, 20])
    rows, y = model.sample(5, label=20)
    assert rows.schema == {"n": pl.Int64, "x": pl.Float64, "code": pl.String, "flag": pl.Boolean}
    assert rows.rows() == [(2, 2.0, "1", False)] * 5 and y.tolist() == [20] * 5
    assert model.sample(50, random_state=3)[0].equals(model.sample(50, random_state=3)[0])
    assert model.sample(0)[0].schema == rows.schema
    for bad in ({"n": -1}, {"n": 1, "label": 30}, {"n": 1, "random_state": "x"}):
        with pytest.raises(InputError):
            model.sample(**bad)


@pytest.mark.parametrize(
    ("model", "X", "reason"),
    [
        (NaiveBayes(families="complement"), [[1, 2], [3, 0]], "no distribution"),
        (NaiveBayes(families="text-binary"), ["a b", "c"], "no distribution"),
        (NaiveBayes(families="text-complement"), ["a b", "c"], "no distribution"),
        (NaiveBayes(ngrams=2), ["a b", "c"], "overlap"),
        (NaiveBayes(), ["很好", "很差"], "overlap"),
    ],
)
def test_what_has_no_distribution_says_so(model, X, reason):
    with pytest.raises(InputError, match=reason):
        model.fit(X * 20, [0, 1] * 20).sample(1)


def test_a_tuned_model_does_not_sample_as_a_plain_one():
    random = np.random.default_rng(0)
    y = random.integers(2, size=3000)
    copies = np.tile(y ^ (random.random(3000) < 0.2), (4, 1)).T
    with pytest.raises(InputError, match="no distribution"):
        TunedNaiveBayes(families="categorical").fit(copies, y).sample(1)


def test_the_command_writes_the_librarys_rows(cli, penguins):
    cli("train", penguins, "--label", "species", "--no-tune", "-o", "model.tb")
    cli("sample", "model.tb", "-n", 9000, "--seed", 7, "-o", "rows.parquet")
    X, y = load("model.tb").sample(9000, random_state=7)
    assert pl.read_parquet("rows.parquet").equals(X.with_columns(species=y))
    assert cli("sample", "model.tb", "-n", 4, "--label", "Gentoo").out.count(",Gentoo\n") == 4
    assert "Gentoo" in cli("sample", "model.tb", "-n", 4, "--label", "gento", fails=True).err
