"""Every kind of term, in every engine, against the library."""

import copy
from functools import cache

import numpy as np
import polars as pl
import pytest

import tallybayes
from tallybayes import NaiveBayes, TunedNaiveBayes
from tallybayes._families import FAMILIES

UNLIKE_NUMBERS = ("date", "vector", "bag", "bag-bernoulli")
TABLE_FAMILIES = [name for name in FAMILIES if not (FAMILIES[name].reads_text or name in UNLIKE_NUMBERS)]
CLASSES = np.array(["a", "b", "c"])


def with_gaps(frame, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame([each.set(pl.Series(random.random(len(each)) < 0.1), None) for each in frame])


def amounts(rows, seed, least=0):
    """Counts, in which some classes never have a zero or never have anything else."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    columns = {
        "u": random.poisson(1 + 2 * y),
        "v": random.poisson(y) + (y == 2),
        "w": random.poisson(2, rows),
    }
    return with_gaps(pl.DataFrame(columns).cast(pl.Float64) + least, seed), CLASSES[y]


def mixed(rows, seed):
    """Only pairs of its columns tell the classes apart well."""
    random = np.random.default_rng(seed)
    x, z, colour = *random.normal(size=(2, rows)).round(1), random.integers(3, size=rows)
    y = ((x > 0) ^ (z > 0)) + ((colour == 0) ^ (x > 0.5)) * 1
    frame = pl.DataFrame(
        {
            "x": x,
            "z": z,
            "colour": np.array(["Red", "green", "蓝"])[colour],
            "grade": random.binomial(3, 0.2 + 0.2 * y),
            "visits": random.poisson(1 + 2 * y),
            "member": random.random(rows) < 0.2 + 0.3 * y,
        }
    )
    return with_gaps(frame, seed), CLASSES[y]


@cache
def tuned():
    frame, y = mixed(1500, 0)
    # Missing and unseen values must score differently, or the test could not tell them apart.
    frame = frame.with_columns(
        colour=frame["colour"].set(pl.Series((y == "a") & (np.arange(1500) < 400)), None)
    )
    return TunedNaiveBayes(families={"visits": "poisson", "member": "bernoulli"}).fit(frame, y)


@pytest.mark.parametrize("alpha", [1, 0])
@pytest.mark.parametrize("family", TABLE_FAMILIES)
def test_family(engine, agree, family, alpha):
    least = family == "lognormal"
    model = NaiveBayes(families=family, alpha=alpha).fit(*amounts(60, 0, least))
    assert agree(engine, model, amounts(100, 1, least)[0]).std(axis=0).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [NaiveBayes, TunedNaiveBayes])
def test_penguins(engine, agree, penguins, kind):
    frame = pl.read_csv(penguins, null_values="NA")
    agree(engine, kind().fit(frame.drop("species"), frame["species"]), frame)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [NaiveBayes, TunedNaiveBayes])
def test_adult(engine, agree, data, kind):
    frame = pl.read_csv(data / "tables" / "adult.csv.gz")
    X, y = frame[:, :-1], frame[:, -1]
    rows = with_gaps(X[-1500:]).with_columns(pl.col(pl.String).replace(["Private", "Male"], "unheard of"))
    agree(engine, kind().fit(X[:-1500], y[:-1500]), pl.concat([X[-1500:], rows]))


def test_tuned_model_with_pairs(engine, agree):
    row = mixed(1, 0)[0].fill_null(1)
    assert any("×" in str(each.column) for each in tuned().explain(row)[0].contributions)
    frame = mixed(400, 1)[0]
    strange = ["RED", " green ", "mauve", "?", "NA", "nUlL", "－", "ＮＡ", "", "-"]
    agree(engine, tuned(), frame.with_columns(colour=frame["colour"].scatter(range(10), strange)))


def test_a_tuned_model_that_has_grown(engine, agree):
    agree(engine, copy.deepcopy(tuned()).partial_fit(*mixed(6000, 3)), mixed(400, 1)[0])


def test_a_number_on_an_edge_goes_in_the_bin_above(engine, agree):
    steps = np.arange(-25, 25) / 10
    middles = steps[:-1] / 2 + steps[1:] / 2
    x = np.concatenate([middles, np.nextafter(middles, -np.inf), [-1e150, 1e150]])
    agree(engine, tuned(), mixed(len(x), 2)[0].with_columns(x=x))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["GaussianNB", "MultinomialNB", "BernoulliNB", "ComplementNB", "CategoricalNB"]
)
def test_drop_in(engine, agree, name):
    frame, y = amounts(100, 0)
    frame = frame.fill_null(0)
    agree(engine, getattr(tallybayes, name)().fit(frame, y), frame)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "kde", "lognormal", "poisson", "exponential"])
def test_far_outliers(engine, agree, family):
    random = np.random.default_rng(0)
    y = np.arange(90) % 3
    frame = pl.DataFrame(
        {name: random.gamma(2 + y, 1 + y) for name in "uv"} | {"w": random.gamma(1 + y) / 1e9}
    )
    model = NaiveBayes(families=family, costs={"a": {"b": 1e-3}}).fit(frame, CLASSES[y])
    far = [5e-324, *10.0 ** np.arange(-320, 308, 13), *np.geomspace(1e153, 1e156, 40), 1.7e308]
    far = np.array(far + [-x for x in far] * (family in ("gaussian", "kde")))
    near = np.full(len(far), 3.0)
    rows = {"u": [*far, *far, *near], "v": [*near, *far, *near], "w": [*near / 1e9, *near / 1e9, *far]}
    agree(engine, model, pl.DataFrame(rows))


def test_a_number_next_to_the_mean(engine, agree):
    model = NaiveBayes(families="gaussian").fit(pl.DataFrame({"x": [-9.0, 9, -20, 20]}), list("aabb"))
    agree(engine, model, pl.DataFrame({"x": [0.0, 5e-324, 1e-200, -1e-160, 1e-150]}))


def test_every_class_impossible_gives_the_prior(engine, agree):
    model = NaiveBayes(alpha=0).fit(pl.DataFrame({"x": list("pqq"), "z": list("rss")}), list("abb"))
    found = agree(engine, model, pl.DataFrame({"x": list("pp"), "z": list("sr")}))
    np.testing.assert_allclose(found, [[1 / 3, 2 / 3], [1, 0]])


@pytest.mark.slow
@pytest.mark.parametrize("costs", [None, {"a": {"b": 2}, "c": {"a": 0.5, "c": -1}}])
@pytest.mark.parametrize("family", ["categorical", "bernoulli"])
def test_ties(engine, agree, family, costs):
    frame = pl.DataFrame({"u": [0, 0, 1, 1, 0, 1], "v": [0, 1, 0, 1, 1, 0]})
    model = NaiveBayes(families=family, costs=costs).fit(frame, list("aabbcc"))
    rows = pl.DataFrame([(u, v) for u in (0, 1, None) for v in (0, 1, None)], ["u", "v"], orient="row")
    np.testing.assert_allclose(agree(engine, model, rows)[-1], 1 / 3)


def test_equal_risks_give_the_first_class(engine, agree):
    """With priors i : j : 1 and these costs, the risks of a and b are equal but for rounding."""
    frame = pl.DataFrame({"x": ["p"] * 3})
    for i, j in [(3, 7), (9, 2), (5, 11), (13, 6)]:
        costs = {"a": {"b": j, "c": 99}, "b": {"a": i, "c": 99}}
        model = NaiveBayes(priors={"a": i, "b": j, "c": 1}, costs=costs).fit(frame, CLASSES)
        agree(engine, model, frame)
        assert set(model.predict(frame)) == {"a"}


def test_costs_change_the_decision(engine, agree):
    frame, y = mixed(200, 0)
    model = NaiveBayes(costs={"c": {"a": 9, "b": 9}}, priors={"a": 0, "b": 0.7, "c": 0.3}).fit(frame, y)
    assert (CLASSES[agree(engine, model, frame).argmax(axis=1)] != model.predict(frame)).any()


def test_flags_change_the_settings(engine):
    frame, y = mixed(100, 0)
    NaiveBayes().fit(frame, y).save("model.tb")
    pl.DataFrame({"true": "c", "predicted": "b", "cost": 9}).write_csv("costs.csv")
    _, predictions, found = engine.predict(frame, "--alpha", 5, "--priors", "uniform", "--costs", "costs.csv")
    wanted = NaiveBayes(alpha=5, priors="uniform", costs={"c": {"b": 9}}).fit(frame, y)
    np.testing.assert_allclose(found, wanted.predict_proba(frame))
    assert predictions == list(wanted.predict(frame))


@pytest.mark.slow
@pytest.mark.parametrize("labels", [[7] * 4, [1, 1, 2, 10], [True, False, True, True], [0.5, 0.5, 1.0, 1.0]])
@pytest.mark.parametrize("family", ["categorical", "gaussian", "kde"])
def test_constant_and_empty_columns(engine, agree, family, labels):
    frame = pl.DataFrame({"same": [1.0] * 4, "empty": [None] * 4}, {"same": pl.Float64, "empty": pl.Float64})
    agree(engine, NaiveBayes(families=family).fit(frame, labels), frame.vstack(frame.fill_null(2) * 3))


@pytest.mark.slow
def test_many_columns(engine, agree):
    frame = pl.DataFrame(np.random.default_rng(0).poisson(0.5, (12, 510)))
    agree(engine, NaiveBayes(families="bernoulli").fit(frame, np.arange(12) % 2), frame)


@pytest.mark.slow
def test_many_classes_and_categories(engine, agree):
    frame = pl.DataFrame({"x": [f"Category number {i % 700}" for i in range(900)]})
    model = NaiveBayes(families="categorical").fit(frame, np.arange(900) % 130)
    agree(engine, model, frame[::45].vstack(frame[::35].select(pl.col("x").str.to_uppercase())))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "bad"),
    [
        ("gaussian", [np.inf, -np.inf]),
        ("kde", [np.inf, -np.inf]),
        ("lognormal", [0, -1, np.inf]),
        ("poisson", [-1, np.inf]),
        ("multinomial", [-0.5, 1e151]),
        ("bernoulli", [-1, np.inf]),
    ],
)
def test_a_row_that_the_library_refuses_gets_no_answer(engine, family, bad):
    model = NaiveBayes(families=family).fit(*amounts(60, 0, least=1))
    model.save("model.tb")
    frame = pl.DataFrame({"u": np.array([1.0, *bad]), "v": 2.0, "w": 3.0})
    for row in range(1, frame.height):
        with pytest.raises(ValueError, match="column 'u'"):
            model.predict(frame[row])
    _, predictions, probabilities = engine.predict(frame)
    assert predictions == [*model.predict(frame[0]), *[None] * len(bad)]
    assert np.isnan(probabilities[1:]).all()
