"""Dates, codes, differences and dirty strings; and rows that are copies, or come in groups."""

import copy
import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss

from tallybayes import InputError, MultiLabelNaiveBayes, NaiveBayes, Note, TunedNaiveBayes, load

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


def moments(days):
    return np.datetime64("2015-01-05", "us") + (days * 86_400).astype("timedelta64[s]")


@pytest.fixture(scope="module")
def work():
    """Told by a user and a shop together, by a weekday, and by the gap between two weights."""
    random, rows = np.random.default_rng(0), 6000
    user, shop = random.integers(150, size=rows), random.integers(4, size=rows)
    shop = (shop + user * 7) % 150
    days, gross, packing = random.uniform(0, 300, rows), random.normal(50, 20, rows), random.normal(size=rows)
    odds = random.choice([-2, 2], (150, 150))[user, shop] + 2 * (days % 7 >= 5) + 2 * packing
    X = {"user": user, "shop": shop, "when": moments(days), "gross": gross, "net": gross - packing / 4}
    X, y = pl.DataFrame(X), random.random(rows) < expit(odds)
    return TunedNaiveBayes().fit(X[:5000], y[:5000]), X, y


def test_codes_weekdays_and_differences_are_all_used(work):
    model, X, y = work
    weights = {each.column: each.weight for each in model._model.summaries()}
    assert weights["gross − net"] > 0.5 and weights["when (weekday)"] > 0.5
    assert sum(weight for title, weight in weights.items() if "shop" in title and "user" in title) > 1
    pairs = [each.column for each in model._model.summaries() if each.family == "pair"]
    assert "shop (code) × user (code)" in pairs and len(set(pairs)) == len(pairs)
    assert model.score(X[5000:], y[5000:]) > 0.8
    assert model.families_ == dict.fromkeys(X.columns, "gaussian") | {"when": "date"}


def test_every_reading_explains_saves_and_obeys_the_laws(work, tmp_path):
    model, X, y = work
    joint = model.predict_joint_log_proba(X[5000:5003])
    for explanation, expected in zip(model.explain(X[5000:5003]), joint, strict=True):
        terms = [explanation.log_prior, *(each.log_likelihood for each in explanation.contributions)]
        assert [sum(term[k] for term in terms) for k in (False, True)] == pytest.approx(expected)
        assert any(
            str(each.value).endswith("day") for each in explanation.contributions if each.column == "when"
        )
    model.save(tmp_path / "model")
    expected = model.predict_proba(X)
    for twin in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        merged = twin.merge(model.blank().partial_fit(X[5000:], y[5000:]))
        assert np.abs(merged.predict_proba(X) - expected).max() > 0.01
        np.testing.assert_allclose(merged.forget(X[5000:], y[5000:]).predict_proba(X), expected, atol=1e-9)


@pytest.mark.slow
def test_a_clone_of_a_loaded_model_is_tuned_alike(work, tmp_path):
    model, X, y = work
    model.save(tmp_path / "model")
    assert (
        clone(load(tmp_path / "model")).fit(X[:5000], y[:5000]).predict_proba(X) == model.predict_proba(X)
    ).all()


def test_the_cells_of_one_row_are_those_of_the_whole_table(work):
    model, X, y = work
    model, rows = copy.deepcopy(model), [*X[5000:5004].to_dicts(), {"user": 999, "gross": 3.0}]
    for row in rows:
        model.partial_fit([row], [True]).forget(X[rows.index(row)], y[[rows.index(row)]])
        alone = [model.predict_proba([each])[0] for each in rows[-3:]]
        model.predict_proba(X)
        np.testing.assert_allclose(alone, model.predict_proba(rows[-3:]), rtol=0, atol=1e-14)


def test_a_date_that_the_plain_model_leaves_out_may_be_absent_or_wrong(work):
    model, X, _ = work
    expected = model.predict_proba(X[:30].with_columns(when=None))
    assert (model.predict_proba(X[:30].drop("when")) == expected).all()
    with pytest.warns(Note, match="'in 2 days' cannot be read as a date"):
        assert (model.predict_proba(X[:30].with_columns(when=pl.lit("in 2 days"))) == expected).all()


def test_a_stray_word_among_codes_is_one_more_code():
    random = np.random.default_rng(0)
    zips = random.integers(10_000, 10_060, 1500)
    X, y = pl.DataFrame({"zip": ["unknown", *map(str, zips[1:])]}), random.random(60)[zips - 10_000] > 0.5
    model = TunedNaiveBayes().fit(X, y)
    assert model.score(X, y) > 0.99
    assert 0.2 < model.predict_proba_one({"zip": "abroad"})[True] < 0.8


def worded(rows, words, every):
    """Return years as strings, with words among them. The first word and long years go with True."""
    years = np.random.default_rng(0).uniform(0, 10, rows).round(3)
    cells, y = years.astype(str).astype(object), years > 5
    cells[::every] = np.resize(words, len(cells[::every]))
    y[::every] = cells[::every] == words[0]
    return pl.DataFrame({"years": cells.tolist(), "twice": 2 * years + np.arange(rows) % 3 / 10}), y


def test_a_word_among_measurements_is_a_value_of_its_own():
    X, y = worded(600, ["some"], 10)
    with pytest.warns(Note, match="'years', 'some' is not a number"):
        model = TunedNaiveBayes().fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.95 and model.predict(X[400::10]).all()


def test_words_among_numbers_that_never_repeat_are_told_apart():
    random, y = np.random.default_rng(0), np.arange(600) % 2
    cells = [f"{random.normal(k):.4f}" if row % 15 else ("low", "high")[k] for row, k in enumerate(y)]
    with pytest.warns(Note, match="apart from the numbers"):
        model = TunedNaiveBayes().fit({"x": cells}, y)
        chances = model.predict_proba({"x": ["low", "high", "2.5"]})[:, 1]
    assert chances[0] < 0.25 and min(chances[1:]) > 0.75
    with warnings.catch_warnings(action="error"):  # New numbers are no unseen values.
        model.predict({"x": random.normal(size=300)})


def test_numbers_stay_measurements_among_several_words():
    X, y = worded(1000, ["many", "few", "no idea", "unsure", "n.k."], 7)
    model = TunedNaiveBayes().fit(X[:700].drop("twice"), y[:700])
    assert model.score(X[700:], y[700:]) > 0.95


@pytest.mark.parametrize("kind", [TunedNaiveBayes, MultiLabelNaiveBayes])
def test_a_word_that_tuning_never_saw_is_learned_and_scored_as_a_gap(kind):
    X, y = worded(300, ["5.5"], 300)
    y = y if kind is TunedNaiveBayes else [[str(k)] for k in y]
    model, row = kind().fit(X, y), {"years": "lots", "twice": "old"}
    with pytest.warns(Note, match="'twice', 'old' is not a number"):
        model.partial_fit([row], y[:1])
    with pytest.warns(Note, match="'years', 'lots' is not a number"):
        assert (model.predict_proba([row]) == model.predict_proba([dict.fromkeys(row)])).all()


def test_a_word_that_only_one_fold_has_does_not_stop_cross_validation(cli):
    X, y = worded(200, ["some"], 200)
    X.with_columns(y=y).write_csv("years.csv")
    assert "'some' is not a number" in cli("evaluate", "years.csv", "--label", "y").err


def test_a_column_of_mostly_words_cannot_be_tuned_as_measurements():
    with pytest.raises(InputError, match="row 1, column 'c': 'a' is not a number"):
        TunedNaiveBayes(families="gaussian").fit({"c": ["a", "b", "7"] * 40}, [0, 1] * 60)


@pytest.mark.parametrize("unit", [1, 1000])
def test_unix_time_is_a_date_if_its_name_says_so(unit):
    times = np.random.default_rng(0).integers(1_600_000_000, 1_610_000_000, 600)
    X, y = {"created_at": times * unit, "ticket": times * unit + 1, "x": times % 2}, times // 3600 % 24 > 11
    model = TunedNaiveBayes().fit(X, y)
    assert model.families_["ticket"] == "ignore"
    assert model.predict(
        [{"created_at": "2030-01-01 05:00"}, {"created_at": "2030-01-01 17:00"}]
    ).tolist() == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("span", [200, 1000])
def test_a_date_makes_later_rows_no_worse_and_no_surer(span, shuffled):
    random = np.random.default_rng(span)
    days, x = np.sort(random.uniform(0, span, 6000)), random.normal(size=6000)
    y = random.random(6000) < expit(x + random.normal(0, 2, span // 5)[days.astype(int) // 5])
    X, rows = (
        pl.DataFrame({"when": moments(days), "x": x}),
        random.permutation(4000) if shuffled else np.arange(4000),
    )
    dated, undated = (TunedNaiveBayes().fit(each[rows], y[rows]) for each in (X, X.drop("when")))
    assert loss(dated, X[4000:], y[4000:]) < loss(undated, X[4000:], y[4000:]) + 0.01
    sureness = [model.predict_proba(X[4000:]).max(axis=1).mean() for model in (dated, undated)]
    assert sureness[0] < sureness[1] + 0.01
    assert loss(dated, X[:4000], y[:4000]) < loss(undated, X[:4000], y[:4000]) - 0.1


def test_a_season_carries_over_to_later_years():
    days = np.sort(np.random.default_rng(0).uniform(0, 1460, 2000))
    X = pl.DataFrame({"when": moments(days)}).select(pl.col("when").dt.strftime("%d %b %Y"))
    y = X["when"].str.contains("Jun|Jul|Aug").to_numpy()
    assert TunedNaiveBayes().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.99


def test_the_plain_date_family_counts_four_categories():
    random = np.random.default_rng(0)
    X, y = pl.DataFrame({"when": moments(random.uniform(0, 900, 400))}), random.integers(3, size=400)
    X = X.with_columns(
        pl.when(pl.int_range(400) % 50 > 0).then("when"), later=pl.col("when").dt.offset_by("9y")
    )
    dated = NaiveBayes(families="date").fit(X.select("when"), y)

    def parts(name):
        return X.select(
            **{part: getattr(pl.col(name).dt, part)() for part in ("hour", "weekday", "month", "year")}
        )

    by_hand = NaiveBayes(families="categorical").fit(parts("when"), y)
    for name in X.columns:
        np.testing.assert_allclose(
            dated.predict_proba(X.select(when=name)), by_hand.predict_proba(parts(name))
        )
    with pytest.raises(InputError, match="'in 2 days' cannot be read as a date"):
        dated.predict([{"when": "in 2 days"}])


@pytest.mark.slow
@pytest.mark.parametrize("count, ending", [(60, ""), (120, " NEW YORK")], ids=["categories", "text"])
def test_a_merchant_is_recognised_with_noise_around_it(count, ending):
    random = np.random.default_rng(0)
    names = [
        "".join(random.choice(list("ABCDEFGHIKLMNOPRSTU"), 7)) + " STORE" * (n % 2) for n in range(count)
    ]
    names, codes = [name + ending for name in names], random.integers(count, size=3000)
    y = np.where(random.random(3000) < 0.9, codes % 6, random.integers(6, size=3000))
    X = pl.DataFrame({"merchant": np.take(names, codes), "amount": random.normal(y, 4)})
    model = TunedNaiveBayes().fit(X[:2000], y[:2000])
    dirty = X[2000:].with_columns(merchant=pl.format("POS {} #{}", "merchant", pl.int_range(1000, 2000)))
    assert model.score(dirty, y[2000:]) > model.score(X[2000:], y[2000:]) - 0.02 > 0.87
    assert loss(model, dirty, y[2000:]) < loss(model, X[2000:], y[2000:]) + 0.05


@pytest.mark.slow
@pytest.mark.parametrize("form", ["C{:05}", "INV-2024-{}", "user{}@example.com", "Order {}"])
def test_a_row_number_with_letters_around_it_does_not_give_sorted_classes_away(form):
    y = np.arange(600) // 200
    X = pl.DataFrame({"key": map(form.format, range(600)), "x": np.random.default_rng(0).normal(y)})
    model = TunedNaiveBayes().fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) < model.score(X[1::2].with_columns(key=None), y[1::2]) + 0.01


@pytest.mark.slow
def test_codes_that_never_repeat_are_read_only_if_their_spelling_tells():
    random = np.random.default_rng(0)
    y = random.integers(2, size=1000)
    keys = [f"{n:08x}" for n in random.integers(2**32, size=1000)]
    X = pl.DataFrame({"key": keys, "sku": [f"{'AQ'[k]}X{key}" for k, key in zip(y, keys[::-1], strict=True)]})
    X = X.with_columns(row=pl.int_range(1000), x=random.normal(size=1000))
    with pytest.warns(Note, match="'key' is left out"):
        model = TunedNaiveBayes().fit(X[:700], y[:700])
    assert model.families_["key"] == model.families_["row"] == "ignore"
    assert model.score(X[700:], y[700:]) > 0.99


@pytest.mark.slow
@pytest.mark.parametrize("batches, jitter", [(True, 0), (False, 1e-9), (True, 1e-4)])
def test_near_copies_teach_no_confidence(batches, jitter):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1200, 8)), random.integers(2, size=1200)
    rows = np.r_[np.tile(np.arange(200), 10), 200:1200]
    X, y = X[rows] + random.normal(0, jitter, (3000, 8)), y[rows]
    X = np.c_[np.arange(3000) // 200 % 10, X] if batches else X
    assert loss(TunedNaiveBayes().fit(X[:2000], y[:2000]), X[2000:], y[2000:]) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize("held_by", ["groups", "time"])
def test_rows_of_one_group_do_not_vouch_for_each_other(held_by):
    random = np.random.default_rng(0)
    patient = np.arange(3000) // 20
    y = random.integers(2, size=150)[patient]
    X = random.normal(size=(150, 6))[patient] + random.normal(0, 0.1, (3000, 6))

    def loss_on_new_patients(**order):
        return loss(TunedNaiveBayes().fit(X[:2000], y[:2000], **order), X[2000:], y[2000:])

    assert loss_on_new_patients(**{held_by: patient[:2000]}) < 0.78
    assert loss_on_new_patients() > 1


@pytest.mark.slow
def test_threads_change_nothing_in_a_large_search():
    random = np.random.default_rng(0)
    X = random.normal(size=(12_000, 12))
    y = X[:, 0] * X[:, 1] + X[:, 2] > random.normal(size=len(X))
    one, two = (TunedNaiveBayes(n_jobs=n_jobs).fit(X, y).predict_proba(X[:100]) for n_jobs in (1, 2))
    assert (one == two).all()
