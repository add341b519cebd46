"""A simulation of the promise that a chosen threshold keeps its budget on new rows."""

import numpy as np
import pytest
from scipy.stats import binom, norm

from tallybayes._errors import InputError
from tallybayes._model.settings import to_log_odds
from tallybayes._tasks.measures import Ranking
from tallybayes._tasks.thresholds import Budget, threshold_after

TRIALS = 400
SHARE = 0.3  # of the rows that are hits


def curve_of(scores, hits):
    ranking = Ranking()
    ranking.add(np.asarray(scores, float), np.asarray(hits, bool))
    return ranking.curve()


def true_error_rate(budget, cut, gap):
    """Where misses score N(0, 1) and hits N(gap, 1)."""
    false, true = norm.sf(cut), norm.sf(cut - gap)
    rates = {"max_fpr": false, "min_recall": 1 - true}
    return rates.get(budget.name, (1 - SHARE) * false / ((1 - SHARE) * false + SHARE * true))


def simulated(budget, rows, gap, scale=1.0, tied=False):
    """The true error rate of each trial's threshold, or NaN where it promised nothing."""
    random, cuts = np.random.default_rng(0), np.full(TRIALS, np.nan)
    for trial in range(TRIALS):
        hits = random.random(rows) < SHARE
        scores = random.normal(size=rows) + gap * hits
        curve = curve_of(scale * (np.floor(4 * scores) / 4 if tied else scores), hits)
        if (step := budget.step(curve)) is not None:
            cuts[trial] = to_log_odds(threshold_after(curve, step)) / scale
    return true_error_rate(budget, np.ceil(4 * cuts) / 4 if tied else cuts, gap)


@pytest.mark.parametrize(
    ("rows", "scale", "tied"), [(600, 1, False), (2000, 500, False), (2000, 1, True)], ids=str
)
@pytest.mark.parametrize(
    "budget",
    [
        Budget("max_fpr", 0.02),
        Budget("min_recall", 0.9),
        Budget("min_precision", 0.9),
        Budget("min_accuracy", 0.8),
    ],
    ids=lambda budget: budget.name,
)
@pytest.mark.slow
def test_a_budget_holds_on_new_rows_nine_times_in_ten(budget, rows, scale, tied):
    rates = simulated(budget, rows, 2.5, scale, tied)
    assert np.count_nonzero(rates > budget.error_rate) <= binom.ppf(0.99, TRIALS, 0.1)
    # It must not get there by refusing, or by leaving most of the budget unspent.
    assert np.isnan(rates).mean() < 0.2 and np.nanmedian(rates) > budget.error_rate / 4


@pytest.mark.slow
def test_a_precision_that_no_threshold_has_is_seldom_promised():
    rates = simulated(Budget("min_precision", SHARE + 0.001), 2000, gap=0)
    assert np.count_nonzero(~np.isnan(rates)) <= 0.1 * TRIALS


@pytest.mark.parametrize(
    ("budget", "rows", "hit"),
    [
        (Budget("max_fpr", 0.005), 460, 0),
        (Budget("min_recall", 0.95), 45, 1),
        (Budget("min_accuracy", 0.99), 230, 1),
    ],
)
def test_the_fewest_rows_are_just_enough(budget, rows, hit):
    assert budget.fewest_rows() == rows
    assert budget.step(curve_of(range(rows), [hit] * rows)) is not None
    assert budget.step(curve_of(range(rows - 1), [hit] * (rows - 1))) is None


def test_more_rows_are_asked_for_only_where_they_would_help():
    curve = curve_of(np.zeros(100), np.arange(100) < 92)
    assert Budget("min_accuracy", 0.9).step(curve) is None
    assert Budget("min_accuracy", 0.9).times_more_rows(curve) == 5
    assert Budget("min_accuracy", 0.93).times_more_rows(curve) is None


def test_classes_that_lie_far_apart_get_even_odds():
    assert threshold_after(curve_of([-1e300, -30, 400], [0, 0, 1]), 0) == 0.5


@pytest.mark.parametrize(
    "given", [{}, {"max_fpr": 0.1, "min_recall": 0.9}, {"max_fpr": 0}, {"min_recall": 95}]
)
def test_there_must_be_one_budget_that_is_a_share(given):
    with pytest.raises(InputError, match="budget"):
        Budget.of({"min_accuracy": None, **given})
