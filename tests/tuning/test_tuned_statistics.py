"""The pieces of tuning, each against a slower way to the same figure."""

from itertools import combinations, permutations
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from tallybayes._columns.inputs import as_table
from tallybayes._columns.labels import as_labels
from tallybayes._families.base import Context
from tallybayes._model.about import About
from tallybayes._model.planning import CountingOptions, plan
from tallybayes._model.settings import Settings
from tallybayes._terms.axes import Bins, Categories
from tallybayes._terms.layout import GridLayout
from tallybayes._tuning import weights as weighing
from tallybayes._tuning.coded import Coded
from tallybayes._tuning.columns import choose_bins
from tallybayes._tuning.differences import differences, for_differences
from tallybayes._tuning.pairs import for_pairs
from tallybayes._tuning.readings import PlainBlocks, readings_of
from tallybayes._tuning.sample import Sample, TuningRows
from tallybayes._tuning.screening import promises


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
    readings.append(for_differences(differences(singles, sample), sample, sample.fit([])))
    pairs = for_pairs(singles, sample, sample.fit([]))
    assert any(pairs.blocks(np.ones((2, len(pairs.evidence))))[0].family.key_counts)
    # Leaving one row out shifts the ranks by which bins are blurred, which the shortcut ignores.
    for candidates in [*readings, pairs]:
        assert len(candidates.evidence)
        weights = random.random(len(candidates.evidence))
        found = np.tensordot(weights, candidates.evidence, 1)
        for row in range(0, sample.judged, 200):
            expected = scores_without(candidates.blocks(np.array([weights, weights])), sample, row)
            np.testing.assert_allclose(
                found[:, row], expected[1:] - expected[0], rtol=0, atol=1e-3 if held_by else 0.03
            )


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


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_the_promise_of_a_pair_is_a_score_test(classes):
    random, sizes = np.random.default_rng(0), [5, 200, 3, 90]
    columns = [
        Coded((j,), Categories([["a"]] * n), random.integers(n, size=300)) for j, n in enumerate(sizes)
    ]
    residuals = random.normal(size=(classes, 280))
    found = promises(
        columns, residuals, SimpleNamespace(threads=2, map=lambda work, runs: [*map(work, runs)])
    )
    for a, b in combinations(range(4), 2):
        cells = np.unique(columns[a].codes[:280] * 200 + columns[b].codes[:280], return_inverse=True)[1]
        tested = residuals[: 1 if classes == 2 else None].T
        totals, squares = (np.eye(280)[cells].T @ tested**power for power in (1, 2))
        chance = squares / (squares + 1)
        expected = (totals**2 / (squares + 1) - chance).sum() / (2 * (chance**2).sum() + 1) ** 0.5
        assert found[a, b] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("classes", "rows", "terms"), [(3, 400, 4), (2, 37, 4), (9, 130, 24), (2, 40_000, 24)]
)
def test_weights_reach_the_least_penalised_loss(classes, rows, terms):
    random = np.random.default_rng(0)
    y, row_weights = random.integers(classes, size=rows), random.uniform(0.5, 1.5, rows)
    right, log_prior = y == np.arange(classes)[:, None], np.log(random.dirichlet([9] * classes))
    signal = np.resize([1, 0.5, 0, -1], terms)[:, None, None] * right
    scores = signal + random.normal(0, 1, signal.shape) + random.normal(0, 1, (1, classes, rows))

    def loss(point):
        weights, offsets = point[:terms], point[terms:]
        logs = log_softmax(np.tensordot(weights, scores, 1) + (log_prior + offsets)[:, None], axis=0)
        errors = (np.exp(logs) - right) * row_weights
        penalty = 0.5 * weights.sum() + 4.5 * weights @ weights / 2 + 4 * offsets @ offsets / 2
        slopes = np.tensordot(scores, errors, 2) + 0.5 + 4.5 * weights, errors.sum(axis=1) + 4 * offsets
        return penalty - (logs * right).sum(axis=0) @ row_weights, np.concatenate(slopes)

    bounds = [(0, None)] * terms + [(None, None)] * classes
    best = minimize(loss, np.zeros(terms + classes), jac=True, bounds=bounds, tol=1e-12)
    evidence = np.split(weighing.as_evidence(scores), [1])
    fit = weighing.fit_weights(evidence, right * row_weights, log_prior[:, None], np.ones(terms))
    np.testing.assert_allclose(fit.weights, best.x[:terms], atol=0.03)
    assert loss(np.append(fit.weights, fit.offsets))[0] == pytest.approx(best.fun, rel=1e-3)
    assert fit.weights[3] == 0
    logs = log_softmax(np.tensordot(fit.weights, scores, 1) + (log_prior + fit.offsets)[:, None], axis=0)
    np.testing.assert_allclose(fit.scores, logs, atol=0.05)
    np.testing.assert_allclose(fit.residuals, (right - np.exp(logs)) * row_weights, atol=0.02)
    assert fit.loss == pytest.approx(-np.average(logs.T[right.T], weights=row_weights), rel=0.01)


def test_a_crowded_value_leaves_bins_for_the_others():
    numbers = np.append(np.zeros(10_000), [*range(1, 301), np.nan])
    bins = choose_bins(numbers, 32)
    codes = pl.Series(bins.codes(numbers))
    assert 24 <= codes.n_unique() <= 33
    assert (codes == codes[0]).sum() == 10_000
    assert codes[-1] == bins.missing != codes[-2]
