"""A half-life is a sample weight that depends only on a row's time, so the laws hold."""

import datetime

import numpy as np
import pytest
from model.subjects import ROWS, subject
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes._errors import InputError
from tallybayes._families import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

TIMES = np.linspace(0.3, 59.7, ROWS)  # These span six half-lives of 10.
X, Y = {"sky": ["sun", "rain", "fog"] * 10}, ["go", "stay"] * 15
DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(3 * n) for n in range(30)]
every_family = pytest.mark.parametrize("family", FAMILIES)
every_mode = pytest.mark.parametrize("mode", ["classes", pytest.param("tags", marks=pytest.mark.slow)])


def assert_same(model, expected, rows=X):
    assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), rtol=0, atol=1e-8)


def aged(times, span):
    """Return the weights by which a row at the end of the latest period counts once."""
    return 0.5 ** (np.ceil(max(times) / span) - np.array(times) / span)


def timed(case, rows):
    return case.rows(rows) | {"time": TIMES[list(rows)]}


@every_mode
@every_family
def test_the_counts_are_those_of_explicit_weights_however_the_rows_came(mode, family, tmp_path):
    case = subject(mode, family, "weights")

    def learned(*batches):
        model = case.blank().set_params(half_life=10)
        for rows in batches:
            model.partial_fit(**timed(case, rows))
        return model

    def assert_holds(model, rows):
        expected = case.blank().fit(**case.rows(rows, aged(TIMES[list(rows)], 10)))
        assert_same(model, expected, case.queries)

    old, middle, new = range(25), range(25, 35), range(35, ROWS)
    for model in (
        learned(range(ROWS)),
        learned(old, middle, new),
        learned(new, old, middle),
        learned(old).merge(learned(new, middle)),
        learned(new).merge(learned(middle, old)),
    ):
        assert_holds(model, range(ROWS))
    model.save(tmp_path / "model")
    assert_holds(model.forget(**timed(case, old)), [*middle, *new])
    assert_holds(tb.load(tmp_path / "model").forget(**timed(case, new)), [*old, *middle])


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [tb.TunedNaiveBayes, tb.MultiLabelNaiveBayes])
def test_a_tuned_model_learns_later_rows_and_forgets_them_again(estimator, mixed_rows):
    (rows, y), times = mixed_rows(400, 0), np.arange(400)
    y = [[label] for label in y] if estimator is tb.MultiLabelNaiveBayes else y
    model = estimator(half_life=90).fit(rows[:300], y[:300], time=times[:300])
    before = model.predict_proba(rows)
    model.partial_fit(rows[300:], y[300:], time=times[300:])
    assert_same(model, model.blank().partial_fit(rows[::-1], y[::-1], time=times[::-1]), rows)
    assert not np.allclose(model.predict_proba(rows), before)
    assert_allclose(
        model.forget(rows[300:], y[300:], time=times[300:]).predict_proba(rows), before, atol=1e-8
    )


@pytest.mark.parametrize("span", ["14d", "2w", " 2 Weeks", "336h", "20160min", datetime.timedelta(14)])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d %b %Y", "%d/%m/%Y"])
def test_spans_and_dates_may_be_spelled_in_many_ways(span, form):
    model = tb.NaiveBayes(half_life=span).fit(X, Y, time=[day.strftime(form) for day in DAYS])
    weights = aged([(day - datetime.date(1970, 1, 1)).days for day in DAYS], 14)
    assert_same(model, tb.NaiveBayes().fit(X, Y, weights))


@pytest.mark.parametrize("span", [0, -1, "0d", "-3d", "3m", "soon", True, np.inf, np.nan])
def test_a_span_that_means_nothing_is_refused(span):
    with pytest.raises(InputError, match="Give a span above zero"):
        tb.NaiveBayes(half_life=span).fit(X, Y, time=DAYS)


@pytest.mark.parametrize(
    ("span", "time", "message"),
    [
        ("9d", None, "Name their column"),
        (9, DAYS, "give .?half_life.* a unit"),
        ("9d", [*DAYS[1:], None], "row 30, .*needs a time"),
        ("9d", [*DAYS[1:], "soon"], "row 30, .*'soon'"),
        ("1s", DAYS, "would then count for nothing"),
    ],
)
def test_times_that_do_not_suit_the_span_are_refused(span, time, message):
    with pytest.raises(InputError, match=message):
        tb.NaiveBayes(half_life=span).fit(X, Y, time=time)


def test_a_year_typed_too_late_is_refused_and_one_too_early_counts_for_nothing():
    model, expected = (tb.NaiveBayes(half_life="90d").fit(X, Y, time=DAYS) for _ in range(2))
    with pytest.raises(InputError, match=r"The latest 1 row would come [\d,]+ half-lives after the other 30"):
        model.partial_fit({"sky": ["sun"]}, ["go"], time=["2204-01-01"])
    assert_same(model.partial_fit({"sky": ["sun"]}, ["go"], time=["1924-01-01"]), expected)


def test_a_row_with_an_id_moves_with_the_weight_of_its_age_and_cannot_change_its_time():
    model = tb.NaiveBayes(half_life="20d").fit(X, Y, time=DAYS, ids=range(30))
    model.partial_fit(X, y := ["stay", *Y[1:]], time=DAYS, ids=range(30))
    assert_same(model, tb.NaiveBayes(half_life="20d").fit(X, y, time=DAYS))
    with pytest.raises(InputError, match="the ID 0 belongs to"):
        model.partial_fit(X, y, time=DAYS[::-1], ids=range(30))


def test_models_of_other_half_lives_do_not_merge():
    week, days, month = (tb.NaiveBayes(half_life=span).fit(X, Y, time=DAYS) for span in ("1w", "7d", "1mo"))
    assert_same(week.merge(days), tb.NaiveBayes(half_life="1w").fit(X, Y, [2] * 30, time=DAYS))
    for other in (month, tb.NaiveBayes().fit(X, Y)):
        with pytest.raises(InputError, match="the half-life is '1w' in one"):
            week.merge(other)


def test_forgetting_is_refused_if_rounding_has_lost_the_rows_that_would_remain():
    model = tb.NaiveBayes(half_life=np.timedelta64(30, "D")).fit(X, Y, time=["2024-01-01"] * 30)
    for late in ("2025-01-01", "2026-01-01"):
        model.partial_fit(X, Y, time=[late] * 30)
    model.forget(X, Y, time=["2026-01-01"] * 30)
    with pytest.raises(InputError, match="rounding has lost their counts"):
        model.forget(X, Y, time=["2025-01-01"] * 30)
    assert model.classes_.tolist() == ["go", "stay"]


def test_rows_move_a_budget_by_what_they_weigh_at_their_age():
    random = np.random.default_rng(0)
    y, time = random.choice(["a", "b"], 3000), np.linspace(0, 10, 3000)
    rows = random.normal(y == "a")[:, None]
    model = tb.NaiveBayes(half_life=1, budget={"positive": "a", "max_fpr": 0.05}).fit(rows, y, time=time)
    assert model.forget(rows[:400], y[:400], time=time[:400]).summary().promised
    assert not model.partial_fit(rows[:10], y[:10], time=[18] * 10).summary().promised
