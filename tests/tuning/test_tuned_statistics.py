"""The pieces of tuning, each against a slower way to the same figure."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.svm import LinearSVC

from tallybayes._columns.inputs import as_table
from tallybayes._columns.labels import as_labels
from tallybayes._families.base import Context
from tallybayes._families.tuned.text import fingerprints
from tallybayes._kernels.tuning import widen_margins
from tallybayes._model.planning import Layout, plan
from tallybayes._model.settings import Settings
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._tuning import weights as weighing
from tallybayes._tuning.columns import choose_bins, for_categories, for_numbers
from tallybayes._tuning.pairs import for_pairs
from tallybayes._tuning.sample import Sample


def scores_without_the_row(blocks, sample, row):
    rest, scores = np.delete(np.arange(len(sample.y)), row), np.zeros((1, 8))
    for block in blocks:
        tally, y = block.tally.blank(3), sample.y[rest]
        block.family.count(tally, sample.table[rest], block.columns, y, np.ones(len(y)))
        context = Context(block.columns, [0, 1, 2], np.bincount(y).astype(float), 1, 1)
        block.family.estimate(tally, context).add_scores(sample.table[row : row + 1], scores)
    return scores[0, :3]


def test_held_out_evidence_is_what_the_model_says_without_the_row(mixed_rows):
    X, y = mixed_rows(1500, 0)
    table, random = as_table(X.drop("note", "visits")), np.random.default_rng(0)
    categories, numbers = plan(table, Layout(), Settings(), {}).blocks
    sample = Sample(table, as_labels(y, len(y)), 50, random)
    (by_category, coded), (by_number, binned) = (
        for_categories(categories, sample),
        for_numbers(numbers, sample),
    )
    by_pair = for_pairs(coded + binned, sample, np.eye(3)[:, sample.y] - sample.shares)
    # Leaving a row out shifts the ranks by which bins are blurred, which the shortcut ignores.
    for candidates, tolerance in [(by_category, 1e-4), (by_number, 0.01), (by_pair, 0.03)]:
        weights = random.random(len(candidates.evidence))
        found = np.tensordot(weights, candidates.evidence, 1)
        for row in range(12):
            expected = scores_without_the_row(candidates.blocks(weights), sample, row)
            np.testing.assert_allclose(found[:, row], expected, rtol=0, atol=tolerance)


def test_weights_reach_the_least_penalised_loss():
    random = np.random.default_rng(0)
    y, row_weights, log_prior = random.integers(3, size=400), random.uniform(0.5, 1.5, 400), np.log([0.3] * 3)
    signal = np.array([1, 0.5, 0, -1])[:, None, None] * (y == np.arange(3)[:, None])
    evidence = (signal + random.normal(0, 1, (4, 3, 400)) + random.normal(0, 1, (4, 3, 1))).astype(np.float32)

    def loss(point):
        weights, offsets = point[:4], point[4:]
        scores = np.tensordot(weights, evidence, 1) + (log_prior + offsets)[:, None]
        penalty = 0.5 * weights.sum() + 4.5 * weights @ weights / 2 + 4 * offsets @ offsets / 2
        return penalty - row_weights @ log_softmax(scores, axis=0)[y, np.arange(400)]

    best = minimize(loss, np.zeros(7), method="SLSQP", bounds=[(0, None)] * 4 + [(None, None)] * 3)
    fit = weighing.fit_weights(evidence, y, row_weights, log_prior, np.ones(4))
    np.testing.assert_allclose(fit.weights, best.x[:4], atol=0.02)
    assert loss(np.append(fit.weights, fit.offsets)) == pytest.approx(best.fun, rel=1e-3)
    assert fit.weights[3] == 0


def test_word_weights_are_those_of_a_linear_svm_on_the_ratios():
    random = np.random.default_rng(0)
    y, present, ratios = random.integers(2, size=80), random.random((80, 30)) < 0.3, random.random((30, 2))
    bounds, ids = np.append(0, present.sum(axis=1).cumsum()), present.nonzero()[1].astype(np.int32)
    scales, weights, scratch = (
        random.uniform(0.5, 1, 80),
        np.zeros(30),
        (np.zeros((80, 2)), *np.zeros((2, 2))),
    )
    widen_margins(bounds, ids, y, np.tile(np.arange(80), 300), scales, np.ones(80), ratios, *scratch, weights)
    features = present * (ratios[:, 1] - ratios[:, 0]) * scales[:, None]
    svm = LinearSVC(C=0.5, intercept_scaling=0.2**0.5, tol=1e-10).fit(features, y)
    np.testing.assert_allclose(weights, svm.coef_[0], atol=1e-5)


def test_fingerprints_are_fnv_1a():
    vocabulary = Vocabulary()
    vocabulary.learn(np.frombuffer(b"afoobar".ljust(64), np.uint8), np.array([[0, 1], [1, 7]]))
    assert fingerprints(vocabulary).view(np.uint64).tolist() == [0xAF63DC4C8601EC8C, 0x85944171F73967E8]


def test_a_crowded_value_leaves_bins_for_the_others():
    numbers = np.append(np.zeros(10_000), [*range(1, 301), np.nan])
    bins = choose_bins(numbers, 32)
    codes = pl.Series(bins.codes(numbers))
    assert 24 <= codes.n_unique() <= 33
    assert (codes == codes[0]).sum() == 10_000
    assert codes[-1] == bins.missing != codes[-2]
