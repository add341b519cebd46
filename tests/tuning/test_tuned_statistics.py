"""The pieces of tuning, each against a slower way to the same figure."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from tallybayes._columns.inputs import as_table
from tallybayes._columns.labels import as_labels
from tallybayes._families.base import Context
from tallybayes._kernels.grids import screen_pairs
from tallybayes._model.about import About
from tallybayes._model.planning import CountingOptions, plan
from tallybayes._model.settings import Settings
from tallybayes._terms.layout import Bins, Categories, GridLayout
from tallybayes._tuning import weights as weighing
from tallybayes._tuning.columns import choose_bins, for_differences
from tallybayes._tuning.pairs import for_pairs
from tallybayes._tuning.readings import PlainBlocks, readings_of
from tallybayes._tuning.sample import Sample, TuningRows


def scores_without(blocks, sample, row):
    """A row's scores from the counts of all the rows that may score it."""
    rest, scores = np.flatnonzero(sample.weights_without(slice(row, row + 1))), np.zeros((1, 8))
    for block in blocks:
        tally, y = block.tally.blank(3), sample.y[rest]
        block.family.count(tally, sample.table[rest], block.columns, y, np.ones(len(y)))
        context = Context(block.columns, [0, 1, 2], np.bincount(y).astype(float), 1, 1)
        block.family.estimate(tally, context).add_scores(sample.table[row : row + 1], scores)
    return scores[0, :3]


def planned(X, y, **order):
    options = CountingOptions(tuned=True)
    plain = plan(table := as_table(X), options, Settings(), About())
    sample = Sample(
        TuningRows(plain.schema.bind(table), as_labels(y, len(y)), **order), 50, np.random.default_rng(0)
    )
    return PlainBlocks(plain.blocks, plain.schema.optional, options), sample


@pytest.mark.parametrize("held_by", [None, "groups", "time"])
def test_held_out_evidence_is_what_the_model_says_without_the_row(mixed_rows, held_by):
    X, y = mixed_rows(1500, 0)
    random = np.random.default_rng(0)
    user, shop = random.integers(100, size=(2, 1500)) * 3 + np.unique(y, return_inverse=True)[1] % 2
    X = X.drop("note", "visits", "town", "seen").with_columns(user=user // 2, shop=shop // 2 + user % 2)
    tuning, sample = planned(X, y, **({held_by: np.arange(1500) // 10} if held_by else {}))
    readings = [each for block in tuning.blocks for each in readings_of(block, sample, tuning)]
    singles = [column for each in readings for column in each.paired]
    readings.append(for_differences(singles, sample, sample.fit([])))
    pairs = for_pairs(singles, sample, sample.fit([]))
    assert any(pairs.blocks(np.ones((2, len(pairs.evidence))))[0].family.key_counts)
    # Leaving one row out shifts the ranks by which bins are blurred, which the shortcut ignores.
    for candidates in [*readings, pairs]:
        assert candidates.evidence
        weights = random.random(len(candidates.evidence))
        found = np.tensordot(weights, candidates.evidence, 1)
        for row in range(0, sample.judged, 200):
            expected = scores_without(candidates.blocks(np.array([weights, weights])), sample, row)
            np.testing.assert_allclose(found[:, row], expected, rtol=0, atol=1e-3 if held_by else 0.03)


@pytest.mark.parametrize("bandwidth", [0, 0.02, 0.12])
def test_blurring_is_a_product_of_normal_kernels(bandwidth):
    def kernel(axis, counts):
        weights, rows = np.eye(axis.size), counts[: axis.ordered]
        if axis.ordered and bandwidth:
            widths = (rows / rows.sum() + 1 / len(rows)) / 2
            ranks = widths.cumsum() - widths / 2
            weights[: len(rows), : len(rows)] = np.exp(-0.5 * ((ranks[:, None] - ranks) / bandwidth) ** 2)
        return weights

    random = np.random.default_rng(0)
    axes = [Categories([["a"], ["b"]]), Bins(np.arange(9)), Bins(np.arange(20), part="time")]
    for first, second in permutations(axes, 2):
        grid = random.poisson(2, (first.size, second.size, 3)).astype(float)
        counts = np.vstack([grid.reshape(-1, 3), grid.sum(axis=1), grid.sum(axis=0)])
        down, across = kernel(first, grid.sum(axis=(1, 2))), kernel(second, grid.sum(axis=(0, 2)))
        expected = (down @ grid.transpose(2, 0, 1) @ across).reshape(3, -1)
        layout, cells = (
            GridLayout([first, second], [[0, 1]]).with_margins(),
            random.permutation(grid.size // 3),
        )
        np.testing.assert_allclose(
            layout.blurred(counts, cells, [bandwidth])[0], expected[:, cells], atol=1e-12
        )


def test_the_promise_of_a_pair_is_a_score_test():
    random = np.random.default_rng(0)
    codes, residuals, found = random.integers(5, size=(2, 300)), random.normal(size=(300, 3)), np.zeros(2)
    screen_pairs(codes, np.array([5, 5]), np.array([[0, 1], [1, 0]]), residuals, np.zeros((32, 6)), found)
    totals, squares = (np.eye(25)[codes[0] * 5 + codes[1]].T @ residuals**power for power in (1, 2))
    chance = squares / (squares + 1)
    assert found == pytest.approx(
        (totals**2 / (squares + 1) - chance).sum() / (2 * (chance**2).sum() + 1) ** 0.5
    )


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
    fit = weighing.fit_weights(evidence, y, row_weights, log_prior[:, None], np.ones(4))
    np.testing.assert_allclose(fit.weights, best.x[:4], atol=0.02)
    assert loss(np.append(fit.weights, fit.offsets)) == pytest.approx(best.fun, rel=1e-3)
    assert fit.weights[3] == 0


def test_a_crowded_value_leaves_bins_for_the_others():
    numbers = np.append(np.zeros(10_000), [*range(1, 301), np.nan])
    bins = choose_bins(numbers, 32)
    codes = pl.Series(bins.codes(numbers))
    assert 24 <= codes.n_unique() <= 33
    assert (codes == codes[0]).sum() == 10_000
    assert codes[-1] == bins.missing != codes[-2]
