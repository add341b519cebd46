"""A class that lies in a sum of columns, none of which tells anything alone."""

import copy
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

from tallybayes import TunedNaiveBayes, load
from tallybayes._families.tuned_sum import TunedSum
from tallybayes._tuning import search

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note", "error::RuntimeWarning")

AMOUNTS = ["price", "discount", "shipping", "tax", "paid"]
SIGNS = np.array([1, -1, 1, 1])


def orders(rows, seed=0, classes=2, noise=2.0, draw=lambda random, shape: random.uniform(0, 100, shape)):
    """Return orders in which class `k` has paid `9 k` more than the other columns come to."""
    random = np.random.default_rng(seed)
    parts, y = draw(random, (rows, 4)), random.integers(classes, size=rows)
    paid = parts @ SIGNS + 9 * y + random.normal(0, noise, rows)
    return pl.DataFrame(np.column_stack([parts, paid]), AMOUNTS, orient="row"), y


def block_of(model):
    return next((each for each in model._model.blocks if isinstance(each.family, TunedSum)), None)


def with_cell(X, row, name, value):
    return X.with_columns(X[name].clone().scatter(row, value))


def with_noise(X, columns):
    noise = np.random.default_rng(1).normal(size=(columns, X.height))
    return X.with_columns(**{f"noise{j}": own for j, own in enumerate(noise)})


@pytest.fixture(scope="module")
def fitted():
    return TunedNaiveBayes().fit(*orders(600))


NEW = orders(1000, seed=1)

CHANGES = {
    "none": lambda X: X,
    "noise": lambda X: with_noise(X, 12),
    "categories": lambda X: X.with_columns(town=np.resize(["a", "b", "c"], X.height)),
    "offsets": lambda X: X + 1e10,
    "scales": lambda X: X.with_columns(pl.col("tax") * 1e-140, pl.col("paid") * 1e6),
    "copies": lambda X: X.with_columns(cents=pl.col("tax") * 100, net=pl.col("price") - pl.col("discount")),
    "a tiny column": lambda X: with_noise(X, 1).with_columns(pl.col("noise0") * 1e-310),
    "a constant": lambda X: X.with_columns(rate=0.1),
    "whole numbers": lambda X: X.select(pl.all().round().cast(int)),
    "a few gaps": lambda X: X.with_columns(
        pl.when(pl.int_range(X.height) % 200 != j).then(name) for j, name in enumerate(AMOUNTS)
    ),
    "an often empty column": lambda X: with_noise(X, 1).with_columns(
        pl.when(pl.int_range(X.height) % 5 > 0).then("noise0")
    ),
    "a sentinel": lambda X: X.with_columns(
        tax=pl.when(pl.int_range(X.height) % 50 == 0).then(-99999).otherwise("tax")
    ),
    "slips": lambda X: with_cell(with_cell(with_cell(X, 0, "tax", 1e9), 1, "paid", 900), 2, "price", -1e150),
}


@pytest.mark.parametrize("rows", [100, 3000])
@pytest.mark.parametrize("change", CHANGES)
def test_the_sum_is_found(change, rows):
    X, y = orders(rows + 1000)
    X = CHANGES[change](X)
    model = TunedNaiveBayes().fit(X[:rows], y[:rows])
    assert model.score(X[rows:], y[rows:]) > 0.95 and log_loss(y[rows:], model.predict_proba(X[rows:])) < 0.17
    assert {model.families_[name] for name in AMOUNTS} == {"gaussian"}


@pytest.mark.parametrize(
    "options",
    [{"classes": 3}, {"classes": 12}, {"draw": lambda random, size: random.lognormal(3, 1.5, size)}],
)
def test_it_is_as_good_as_discriminant_analysis(options):
    (X, y), (new, truth) = orders(600, **options), orders(2000, 1, **options)
    peer = LinearDiscriminantAnalysis().fit(X.to_numpy(), y).score(new.to_numpy(), truth)
    assert TunedNaiveBayes().fit(X, y).score(new, truth) > peer - 0.015 > 0.93


def test_its_scores_are_those_of_discriminant_analysis(fitted):
    (X, y), block = orders(600), block_of(fitted)
    term = block.term(fitted._model.context(block))
    sums, _ = term.sums(NEW[0][list(term.columns)].to_numpy(order="c"))
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(X.to_numpy(), y)
    expected = peer.decision_function(NEW[0].to_numpy()) - np.diff(np.log(peer.priors_))
    assert np.diff(sums)[:, 0] / block.family.weight * 600 / (600 - 8) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("held_out", ["rows", "groups", "time"])
def test_held_out_scores_are_those_of_models_that_never_saw_the_rows(held_out, monkeypatch):
    (X, y), offered, for_sum = orders(80, classes=3, noise=9), [], search.for_sum

    def spy(singles, sample):
        offered.append((sample, for_sum(singles, sample)))
        return offered[-1][1]

    monkeypatch.setattr(search, "for_sum", spy)
    TunedNaiveBayes().fit(X, y, **({} if held_out == "rows" else {held_out: np.arange(80) // 4}))
    ((sample, (candidates,)),) = offered
    x, y, (folds, visible) = sample.table.numbers(tuple(AMOUNTS)), sample.y, sample.holdout.folds
    found, expected = [], []
    for row in range(sample.judged):
        others = visible[folds[row], folds] & (np.arange(80) != row)
        peer = LinearDiscriminantAnalysis(solver="lsqr").fit(x[others], y[others])
        scores = peer.decision_function(x[[row]])[0] - np.log(peer.priors_)
        rows = visible[folds[row], folds].sum()  # Three means and five columns use up nine of these.
        factor = (rows - 9) / rows * min(1, 20 / np.ptp(np.sort(scores)[-2:]))  # A lead is at most 20.
        expected.append(np.diff(scores) * factor)
        found.append(np.diff(candidates.evidence[0][:, row], prepend=0))
    assert np.array(found) == pytest.approx(np.array(expected), rel=0.02, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_it_is_left_out_where_columns_tell_only_apart_or_not_at_all(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(400, 8))
    assert block_of(TunedNaiveBayes().fit(x, random.integers(2, size=400))) is None
    assert block_of(TunedNaiveBayes().fit(x, np.abs(x[:, 0]) > 0.7)) is None


def test_useless_columns_and_codes_are_left_out_of_it():
    X, y = orders(3000)
    random = np.random.default_rng(2)
    # Each shop has mostly one class. The numbers of those of class 1 are a little higher, but are only names.
    shops = random.choice(np.arange(1000, 9000), (2, 80), replace=False) + np.array([[0], [3000]])
    shop = shops[y ^ (random.random(3000) < 0.1), random.integers(80, size=3000)]
    X = with_noise(X, 20).with_columns(shop=shop)
    columns = block_of(TunedNaiveBayes().fit(X, y)).columns
    assert set(AMOUNTS) <= set(columns) and "shop" not in columns and len(columns) < 9


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_scale_of_the_weights_does_not_matter(scale):
    (X, y), weights = orders(300), np.random.default_rng(0).uniform(0.5, 2, 300)
    one, other = (TunedNaiveBayes().fit(X, y, sample_weight=weights * each) for each in (1, scale))
    assert block_of(one) and other.predict_proba(NEW[0]) == pytest.approx(one.predict_proba(NEW[0]), abs=2e-3)


@pytest.mark.parametrize("slip", [400, 1e4, 1e9, -1e150])
def test_a_later_slip_does_no_harm_and_can_be_forgotten(fitted, slip):
    model, row = copy.deepcopy(fitted), with_cell(NEW[0][:1], 0, "tax", slip)
    model.partial_fit(row, [0])
    assert model.predict_proba(NEW[0]) == pytest.approx(fitted.predict_proba(NEW[0]), abs=0.02)
    model.forget(row, [0])
    assert model.predict_proba(NEW[0]) == pytest.approx(fitted.predict_proba(NEW[0]), abs=1e-9)


@pytest.mark.parametrize("cell", [None, 1e4, 1e9, -1e150])
@pytest.mark.parametrize("name", ["tax", "paid"])
def test_a_gap_or_a_slip_to_predict_leaves_the_row_in_doubt(fitted, name, cell):
    chances = fitted.predict_proba(NEW[0].with_columns(pl.lit(cell, float).alias(name)))
    assert chances.max() < 0.85


def test_large_amounts_that_add_up_are_scored_in_full(fitted):
    X, y = orders(500, 2, draw=lambda random, shape: random.uniform(200, 500, shape))
    assert fitted.score(X, y) > 0.93


def test_the_other_cells_still_tell_where_the_missing_one_cancels_nothing():
    x = np.random.default_rng(0).normal(size=(3000, 8))
    model, y = TunedNaiveBayes().fit(x[:2000], x[:2000].sum(axis=1) > 0), x[2000:].sum(axis=1) > 0
    x[:, :2] = np.nan
    assert (
        block_of(model) and model.score(x[2000:], y) > np.mean((np.nansum(x[2000:], axis=1) > 0) == y) - 0.02
    )


def test_one_wrong_label_does_not_silence_an_exact_sum():
    (X, y), (new, truth) = orders(300, noise=0), orders(300, 1, noise=0)
    model = TunedNaiveBayes().fit(X, y).partial_fit(new[:1], 1 - truth[:1])
    assert log_loss(truth, model.predict_proba(new)) < 0.01


def test_it_grows_from_a_small_tuning_and_takes_a_new_class():
    model, (new, truth) = TunedNaiveBayes().fit(*orders(70)), orders(2000, 2, classes=3)
    model.partial_fit(*orders(5000, 1, classes=3))
    assert model.score(new, truth) > 0.95 and log_loss(truth, model.predict_proba(new)) < 0.15


def test_it_merges_forgets_and_saves(fitted, tmp_path):
    (X, y), expected = orders(200, 3, classes=3), fitted.predict_proba(NEW[0])
    X = with_cell(X, 5, "tax", None)
    whole, pieces = copy.deepcopy(fitted).partial_fit(X, y), copy.deepcopy(fitted)
    for rows in (slice(150, 200), slice(0, 1), slice(1, 150)):
        pieces.partial_fit(X[rows], y[rows])
    pieces.save(tmp_path / "model.tb")
    for each in (pieces, load(tmp_path / "model.tb"), pickle.loads(pickle.dumps(pieces))):
        assert each.predict_proba(NEW[0]) == pytest.approx(whole.predict_proba(NEW[0]), abs=1e-9)
    assert pieces.forget(X, y).predict_proba(NEW[0]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("rows", [3, 5, 8, 12])
def test_it_is_not_sure_once_nearly_all_its_rows_are_forgotten(fitted, rows):
    X, y = orders(600)
    model = copy.deepcopy(fitted).forget(X[rows:], y[rows:])
    term = (block := block_of(model)).term(model._model.context(block))
    sums, _ = term.sums(NEW[0][list(term.columns)].to_numpy(order="c"))
    assert np.logaddexp(0, np.diff(sums)[:, 0] * (1 - 2 * NEW[1])).mean() < 0.7


def test_no_cell_is_stored(fitted):
    options = block_of(fitted).family.options()
    assert not np.isin(np.append(options["centre"], options["spreads"]), orders(600)[0].to_numpy()).any()


@pytest.mark.parametrize(
    "change",
    [
        *({"spreads": [each] * 5} for each in (0.0, 1e300)),
        *({"centre": each} for each in ([0.0], [np.nan] * 5)),
        *({"whitening": each} for each in (np.ones((5, 5)), np.eye(5) * 1e300, np.eye(5) * 1e-300)),
    ],
)
def test_unsound_fields_are_refused(fitted, change):
    with pytest.raises(ValueError, match=r"does not fit|Singular"):
        TunedSum(**block_of(fitted).family.options() | change)


def test_explanations_and_reasons_split_it_by_column(fitted):
    X = with_cell(with_cell(NEW[0][:20], 0, "tax", None), 1, "paid", 1e4)
    explanations, reasons = fitted.explain(X), fitted.reasons(X, top=20)
    for row, (why, joint) in enumerate(zip(explanations, fitted.predict_joint_log_proba(X), strict=True)):
        parts = {each.column: each.log_likelihood for each in why.contributions}
        assert [sum(each[k] for each in [why.log_prior, *parts.values()]) for k in (0, 1)] == pytest.approx(
            joint
        )
        listed = dict(reasons.filter(row=row).select("column", "log_odds").rows())
        for name in AMOUNTS[:3]:
            assert listed[name] == pytest.approx(
                parts[name][why.prediction] - parts[name][1 - why.prediction]
            )
    # Paying one more raises the log odds of a surcharge of 9, with a variance of 4, by about 9 / 4.
    less, more = fitted.explain(pl.concat([X[5], X[5].with_columns(pl.col("paid") + 1)]))
    moved = {
        one.column: np.diff([*other.log_likelihood.values()]) - np.diff([*one.log_likelihood.values()])
        for one, other in zip(less.contributions, more.contributions, strict=True)
    }
    assert moved["paid"] == pytest.approx(2.25, rel=0.3) and moved["tax"] == pytest.approx(0)


def test_an_explanation_says_what_cancelling_columns_give_together(fitted):
    (why,) = fitted.explain({"price": 95, "discount": 5, "shipping": 90, "tax": 90, "paid": 277})
    own = sum(
        np.diff([*each.log_likelihood.values()])[0] for each in why.contributions if each.column in AMOUNTS
    )
    for text in (" ".join(str(why).split()), why._repr_html_()):
        assert f"largely cancel. Together they give × {np.exp(own):,.0f}." in text
    (usual,) = fitted.explain({"price": 50, "discount": 50, "shipping": 50, "tax": 50, "paid": 107})
    assert "cancel" not in str(usual)


def test_columns_that_matter_only_in_the_sum_are_shown_to_matter():
    X, y = orders(600)
    model = TunedNaiveBayes().fit(with_noise(X, 3), y)
    assert model.feature_importances_[:5].min() > 0.1 and model.feature_importances_[5:].max() < 0.03
    columns = {each["column"]: each for each in model.summary().to_dict()["columns"]}
    slopes = [columns[f"{name} (in a sum)"]["statistics"]["score for each unit"]["1"] for name in AMOUNTS]
    assert np.array(slopes[:4]) / slopes[4] == pytest.approx(-SIGNS, abs=0.03) and slopes[4] > 0


def few_amounts(rows, seed=0):
    """Return scores out of five, and their total, to which class 1 has had a point added."""
    random = np.random.default_rng(seed)
    parts, y = random.integers(1, 6, (rows, 4)), random.integers(2, size=rows)
    return pl.DataFrame(np.column_stack([parts, parts.sum(axis=1) + y]), [*"abcd", "total"], orient="row"), y


@pytest.mark.parametrize("kind", [int, str])
def test_columns_of_a_few_amounts_are_summed_and_stay_categories(kind):
    (X, y), (new, truth) = few_amounts(400), few_amounts(400, 1)
    model = TunedNaiveBayes().fit(X.select(pl.all().cast(kind)), y)
    assert model.score(new, truth) == 1 and model.families_["a"] == "categorical"
    unknown = new.with_columns(a=pl.lit("refused"))
    assert model.predict_proba(unknown).max() < 0.9
    assert model.partial_fit(unknown, truth).forget(unknown, truth).score(new, truth) == 1


@pytest.mark.parametrize(
    "flags", [["--family", "A=categorical"], ["--family", "categorical"], ["--levels", "a=1,2,3,4,5"]]
)
def test_declared_categories_are_not_summed(cli, flags):
    X, y = few_amounts(400)
    X.with_columns(label=y).write_csv("scores.csv")
    cli("train", "scores.csv", "--label", "label", "-o", "model.tb", *flags)
    assert "a (in a sum)" not in str(load("model.tb").summary())


def test_columns_with_scattered_gaps_stay_in_it():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 24))
    y = x.sum(axis=1) > 0
    x[random.random(x.shape) < 0.05] = np.nan
    model = TunedNaiveBayes().fit(x[:1000], y[:1000])
    assert len(block_of(model).columns) > 20 and model.score(x[1000:], y[1000:]) > 0.9


def test_a_sum_that_gains_next_to_nothing_is_left_out():
    assert block_of(TunedNaiveBayes().fit(*orders(20_000, noise=70))) is None


def test_it_learns_a_new_class_that_lies_far_from_the_others(fitted):
    X, y = orders(1200, 4)
    X, y = X.with_columns(pl.col("paid") + 100 * y), 2 * y
    assert copy.deepcopy(fitted).partial_fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


@pytest.mark.parametrize("later", [lambda X: X * 5, lambda X: X.with_columns(pl.col("paid") + 60)])
def test_it_follows_amounts_that_leave_the_range_of_the_tuning(fitted, later):
    X, y = orders(3000, 4)
    model = copy.deepcopy(fitted).partial_fit(later(X), y).forget(*orders(600))
    assert model.score(later(NEW[0]), NEW[1]) > 0.97


def test_far_rows_are_forgotten_exactly_in_any_order(fitted):
    X, y = orders(60, 5, classes=3)
    X = X.with_columns(pl.col("paid") + np.geomspace(10, 1e4, 60))
    model = copy.deepcopy(fitted).partial_fit(X, y)
    for row in np.random.default_rng(0).permutation(60).tolist():
        model.forget(X[row], y[[row]])
    assert model.predict_proba(NEW[0]) == pytest.approx(fitted.predict_proba(NEW[0]), abs=1e-9)


def test_it_never_refuses_to_forget(fitted):
    block, (X, y) = copy.deepcopy(block_of(fitted)), orders(2000, 6, noise=9)
    for rows in (100, 2000):  # These would leave a negative variance, and then a negative number of rows.
        strangers = block.tally.blank(2)
        vectors, weights = block.family.weighed(X[:rows].select(block.columns).to_numpy(), np.ones(rows))
        strangers.count(vectors, y[:rows], weights)
        block.tally.subtract(strangers, np.arange(2))
        assert np.linalg.eigvalsh(block.family.normals(block.tally).covariance).min() > 0
    assert block.tally.weights.min() == 0


def test_rows_of_a_huge_weight_can_be_forgotten(fitted):
    heavy = {"X": NEW[0][:5], "y": NEW[1][:5], "sample_weight": [1e12] * 5}
    model = copy.deepcopy(fitted).partial_fit(**heavy).forget(**heavy)
    assert model.predict_proba(NEW[0]) == pytest.approx(fitted.predict_proba(NEW[0]), abs=0.01)


def test_the_tuning_does_not_give_away_a_forgotten_row(fitted):
    X, y = orders(600)
    block = block_of(copy.deepcopy(fitted).forget(X[:1], y[:1]))
    family, mean = block.family, block.tally.centred_means()[0]
    # If the centre were the mean of all 600 rows, this would be the one that has gone.
    guess = family.centre - 599 * np.linalg.solve(np.transpose(family.whitening), mean) * family.spreads
    assert np.median(np.abs(guess - X.select(block.columns).row(0)) / family.spreads) > 1


def test_a_small_column_that_the_sum_needs_is_shown_to_matter():
    X, y = orders(600, draw=lambda random, shape: random.uniform(0, [3000, 500, 30, 500], shape))
    assert TunedNaiveBayes().fit(X, y).feature_importances_.min() > 0.1


def test_the_working_tells_a_cell_in_the_sum_from_its_own_factor(fitted):
    (why,) = fitted.explain({"price": 95, "discount": 5, "shipping": 90, "tax": 90, "paid": 277})
    steps = str(why.steps())
    assert steps.count("factor(price = 95, in a sum)") == steps.count("factor(price = 95)") == 2


def test_drift_names_the_sum_only_if_it_has_moved_and_no_column_has():
    def large(random, shape):
        return random.uniform(0, 3000, shape)

    def drifted(X, **options):
        return model.drift(X, **options).filter("drifted")["column"].to_list()

    model, (new, _) = TunedNaiveBayes().fit(*orders(600, draw=large)), orders(500, 1, draw=large)
    assert sorted(model.drift(new)["column"]) == sorted(AMOUNTS) and not drifted(new)
    for fee in (5, -100):
        moved = new.with_columns(pl.col("paid") + fee)
        assert drifted(moved) == ["(sum of columns)"] and not drifted(moved, ignore=["paid"])
    assert drifted(new.with_columns(pl.col("tax") + 1000)) == ["tax"]
