"""Vectors drift when their mean or their spread changes, and not by chance."""

import numpy as np
import pytest
from scipy.special import erf

import tallybayes as tb
from tallybayes._tasks.drift.shifts import shift_of_vectors

SOURCES = {
    "normal": lambda z, random: z,
    "long tails": lambda z, random: z / np.sqrt(random.chisquare(3, (len(z), 1))),
    "skewed": lambda z, random: np.exp(1.5 * z),
    "sparse": lambda z, random: 0.5 * (z > 2.3),
    "one direction": lambda z, random: z[:, :1] + 0.05 * z,
    "far from zero": lambda z, random: 1e9 + z,
}


def drawn(source, rows, random, dimensions=48):
    return SOURCES[source](random.normal(size=(rows, dimensions)), random)


def shift(model, x):
    return model.drift({"v": x}).row(0, named=True)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("rows", [(20, 20), (20, 300), (300, 3), (100, 100)])
def test_p_values_are_not_too_small(source, rows):
    random, small = np.random.default_rng(0), 0
    for _ in range(200):
        old, new = (drawn(source, each, random, 24) for each in rows)
        covariances = np.cov(old.T, ddof=0), np.cov(new.T, ddof=0)
        small += shift_of_vectors(new.mean(axis=0) - old.mean(axis=0), covariances, rows).p_value < 0.01
    assert small <= 6  # Two are expected.


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("trained", [20, 500])
def test_rows_of_the_same_source_are_no_drift(source, trained):
    random = np.random.default_rng(0)
    model = tb.NaiveBayes().fit({"v": drawn(source, trained, random)}, np.arange(trained) % 2)
    assert not any(shift(model, drawn(source, rows, random))["drifted"] for rows in (1, 2, 5, 40, 40, 1000))


@pytest.mark.parametrize("tags", [False, True])
def test_a_new_mean_a_wider_spread_and_missing_vectors_are_drift(tags):
    random, y = np.random.default_rng(0), np.arange(100) % 2

    def rows():  # The classes take turns, and there are fewer rows than dimensions.
        return drawn("normal", 100, random, 200) + (y[:, None] - 0.5) * (np.arange(200) < 4)

    estimator = tb.MultiLabelNaiveBayes if tags else tb.NaiveBayes
    model = estimator().fit({"v": rows()}, [["a", "b"][: 1 + k] for k in y] if tags else y)
    assert not shift(model, rows())["drifted"]
    for changed in (rows() + 0.2, rows() * 1.5, np.where(y[:, None], rows(), np.nan)):
        assert shift(model, changed)["drifted"]


def test_the_shift_is_the_distance_between_the_two_densities():
    random = np.random.default_rng(0)
    model = tb.NaiveBayes().fit({"v": drawn("normal", 20_000, random, 4)}, np.arange(20_000) % 2)
    assert shift(model, drawn("normal", 20_000, random, 4) + 0.5)["shift"] == pytest.approx(
        erf(8**-0.5), abs=0.02
    )


def test_a_constant_is_the_same_as_a_float32_and_in_print():
    x = np.full((200, 2), 0.1)
    x[:, 0] = np.random.default_rng(0).normal(size=200)
    model = tb.NaiveBayes().fit({"v": x.astype(np.float32)}, np.arange(200) % 2)
    assert shift(model, x)["shift"] < 0.01
    assert shift(model, x + np.array([0, 0.1]))["drifted"]


def test_rounding_away_a_dimension_that_an_encoder_leaves_dead_is_no_drift():
    x = np.random.default_rng(0).normal(size=(1000, 16))
    x[:, 0] = (x[:, 0] + 3) * 1e-8
    model = tb.NaiveBayes().fit({"v": x[:500]}, np.arange(500) % 2)
    assert not model.drift({"v": x[500:].round(6)})["drifted"].any()
