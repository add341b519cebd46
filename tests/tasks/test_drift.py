"""Drift is quiet on fresh rows, and names the column that was changed."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import tallybayes as tb
from tallybayes._families import FAMILIES

TEXT = pl.col("note").str.replace_all("w([1-4])", "v$1")
# For each family: a column that it can read, and a change to that column.
CHANGES = {
    "categorical": ("plan", pl.col("plan").replace("plus", "work")),
    "bernoulli": ("paper", pl.col("paper").xor(1)),
    "gaussian": ("spend", pl.col("spend") + 7),
    "kde": ("spend", pl.col("spend") / 3 + 33),
    "lognormal": ("wait", pl.col("wait") * 2.5),
    "exponential": ("wait", pl.col("wait") * 2),
    "poisson": ("calls", pl.col("calls") + 1),
    "multinomial": ("calls", pl.col("calls") * 3),
    "complement": ("calls", pl.col("calls") * 3),
    "presence": ("spend", pl.when(pl.col("spend") > 45).then("spend")),
    # Every part of the date changes, since a tuned model counts only the parts that it uses.
    "date": ("day", pl.col("day").dt.offset_by("1y").dt.truncate("1y")),
    "vector": ("habits", pl.concat_list(pl.col("spend").fill_null(50) + 7, "wait").alias("habits")),
    "bag": ("keys", pl.col("keys").str.replace_all("w([1-4])", "v$1")),
    "bag-bernoulli": ("keys", pl.col("keys").str.replace_all("w([1-4])", "v$1")),
}


@pytest.fixture(scope="module")
def samples(customers):
    def widened(X, seed):
        days = np.random.default_rng(seed).integers(19000, 20000, len(X))
        keys = '["' + pl.col("note").str.replace_all(" ", '","') + '"]'
        return X.with_columns(
            habits=pl.concat_list(pl.col("spend").fill_null(50), "wait"),
            day=pl.Series(days).cast(pl.Date),
            keys=keys,
            visits=pl.col("calls").reverse() * 3,
        )

    X, y = customers(1500)
    return widened(X, 0), y, widened(customers(6000, seed=1)[0], 1)


def drifted(model, X):
    return model.drift(X).filter("drifted")["column"].to_list()


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator", [tb.NaiveBayes, pytest.param(tb.TunedNaiveBayes, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_is_quiet_until_its_column_changes(samples, estimator, family):
    (X, y, fresh), (column, change) = samples, CHANGES.get(family, ("note", TEXT))
    other = {"visits": family} if family in ("multinomial", "complement") else {}
    families = {column: family} | other | {"plan": "categorical"}
    model = estimator(families=families).fit(X.select(list(families)), y)
    for rows in (1, 3, 40, 6000):
        assert drifted(model, fresh[:rows]) == []
    found = model.drift(fresh[:1500].with_columns(change))
    assert set(found.filter("drifted")["column"]) == {column, *other} and found["column"][0] in families
    assert found["shift"].is_sorted(descending=True)


@pytest.mark.slow
@pytest.mark.parametrize("trained", [30, 3000])
def test_long_tails_and_rare_values_are_no_drift(trained):
    def table(rows, random):
        return {
            "claim": random.pareto(1.2, rows) * (random.random(rows) < 0.05),
            "offset": 1e9 + random.normal(size=rows),
            "constant": np.full(rows, 0.1),
            "postcode": [f"p{code}" for code in random.zipf(1.2, rows) % 5000],
        }

    families = dict.fromkeys(["claim", "offset", "constant"], "gaussian") | {"postcode": "categorical"}
    for seed in range(8):
        random = np.random.default_rng(seed)
        model = tb.NaiveBayes(families=families).fit(table(trained, random), np.arange(trained) % 2)
        assert [drifted(model, table(rows, random)) for rows in (2, 25, 8000)] == [[]] * 3


def test_a_wider_spread_lost_cells_and_new_values_are_drift(samples):
    X, y, fresh = samples
    model = tb.NaiveBayes(priors={"left": 0.5, "stayed": 0.5}).fit(X["spend", "wait", "plan"], y)
    assert drifted(model, fresh.with_columns(pl.col("spend") * 2 - 49)) == ["spend"]
    assert drifted(model, fresh.with_columns(wait=None)) == ["wait"]
    assert drifted(model, fresh.with_columns(pl.col("plan").str.to_uppercase())) == []
    renamed = model.drift(fresh.with_columns(pl.col("plan").replace("work", "business"))).row(0)
    share = (fresh["plan"] == "work").mean()
    assert renamed == ("plan", pytest.approx(share, abs=0.02), pytest.approx(share), True)


def test_a_wide_matrix_is_one_bag():
    random, rates = np.random.default_rng(0), 20 / np.arange(10, 2010)
    X, fresh = (scipy.sparse.csr_array(random.poisson(rates, (300, 2000))) for _ in range(2))
    for family in ("multinomial", "bernoulli"):
        model = tb.NaiveBayes(families=family).fit(X, np.arange(300) % 2)
        assert (drifted(model, fresh), drifted(model, fresh[:, ::-1])) == ([], ["(2,000 columns)"])


def test_the_classes_shares_follow_the_policy(samples):
    X, y, fresh = samples
    model = tb.NaiveBayes(min_confidence=0.9).fit(X["spend", "calls"], y)
    predicted = model.predict(fresh)
    assert model.drift(fresh, by="class").rows() == [
        (label, pytest.approx(np.mean(y == label)), pytest.approx(np.mean(predicted == label)))
        for label in ("left", "stayed", "unsure")
    ]


def test_no_rows_have_no_reasons_no_drift_and_no_threshold(samples):
    X, y, _ = samples
    model = tb.NaiveBayes().fit(X["spend", "plan"], y)
    assert model.reasons(X[:0]).shape == (0, 5)
    with pytest.raises(tb.InputError, match="no rows to compare"):
        model.drift(X[:0])
    with pytest.raises(tb.InputError, match="at least 22 rows, and there are 0"):
        model.choose_threshold(X[:0], y[:0], min_accuracy=0.9)


@pytest.mark.slow
@pytest.mark.parametrize("weight", [1 / 1500, 1000])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_scale_of_the_weights_does_not_matter(samples, family, weight, tmp_path):
    (X, y, fresh), (column, change) = samples, CHANGES.get(family, ("note", TEXT))
    X, weights = X.select(column), np.full(len(y), weight)
    model = tb.NaiveBayes(families=family).fit(X[:1000], y[:1000], weights[:1000])
    model.partial_fit(X[1000:], y[1000:], sample_weight=weights[1000:]).save(tmp_path / "m.tb")
    weighted, plain = tb.load(tmp_path / "m.tb"), tb.NaiveBayes(families=family).fit(X[:1000], y[:1000])
    plain.partial_fit(X[1000:], y[1000:])
    for rows in (fresh[:500], fresh[:500].with_columns(change)):
        found, expected = weighted.drift(rows), plain.drift(rows)
        assert found["drifted"].to_list() == expected["drifted"].to_list()
        assert found["shift"].to_list() == pytest.approx(expected["shift"].to_list(), abs=0.01)
