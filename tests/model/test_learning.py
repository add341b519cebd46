"""Forgetting, merging and pruning, beyond the laws that all families share."""

import zipfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from tallybayes import GaussianNB, NaiveBayes, load
from tallybayes._model import archive

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")


@pytest.mark.parametrize("outlier", 10.0 ** np.arange(1, 19, 2))
@pytest.mark.parametrize("labels", [[0], [0, 1]])
def test_forgetting_an_outlier_restores_the_variance_or_says_that_it_cannot(outlier, labels):
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    X, far = (random.normal(size=200) + y)[:, None], [[outlier]] * len(labels)
    model = NaiveBayes().fit(X, y).partial_fit(far, labels)
    before = model.predict_proba(X)
    try:
        model.forget(far, labels)
    except ValueError as error:
        assert "variance cannot be recovered" in str(error) and outlier > 1e3
        assert (model.predict_proba(X) == before).all()
    else:
        np.testing.assert_allclose(model.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X), atol=1e-9)


def test_an_outlier_beside_a_lone_row_is_refused_before_it_drowns_later_rows():
    model = NaiveBayes(families="gaussian").fit([[0.3], [1e9]], ["k", "k"])
    with pytest.raises(ValueError, match="variance cannot be recovered"):
        model.forget([[1e9]], ["k"])


def test_forgetting_near_a_large_offset_is_exact():
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = (1e9 + random.normal(size=200) + y)[:, None]
    found = NaiveBayes().fit(X, y).forget(X[:150], y[:150]).predict_proba(X)
    np.testing.assert_allclose(found, NaiveBayes().fit(X[150:], y[150:]).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("classes", [[0], [0, 1]])
def test_heavy_tailed_rows_are_forgotten_down_to_the_last(seed, classes):
    random = np.random.default_rng(seed)
    y = np.arange(20_000) % 2
    gains = np.round(random.lognormal(8, 1, len(y))) * (random.random(len(y)) < 0.08)
    X = np.column_stack([gains, random.integers(17, 90, len(y)), random.lognormal(y, 1.5)])
    model, kept = NaiveBayes(families="gaussian").fit(X, y), np.ones(len(y), bool)
    order = random.permutation(np.flatnonzero(np.isin(y, classes)))
    for rows in [*np.array_split(order[:-20], 10), *order[-20:-1, None]]:
        kept[rows] = False
        expected = NaiveBayes(families="gaussian").fit(X[kept], y[kept]).predict_proba(X[:200])
        found = model.forget(X[rows], y[rows]).predict_proba(X[:200])
        np.testing.assert_allclose(found, expected, atol=1e-9 if kept[order].sum() > 20 else 1e-4)
    assert set(model.forget(X[order[-1:]], y[order[-1:]]).classes_) == {0, 1} - set(classes)


@pytest.mark.parametrize("seed", range(20))
def test_a_class_cut_to_one_row_borrows_its_variance(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(2000, 20)), np.arange(2000) // 1000
    found = NaiveBayes().fit(X, y).forget(X[:999], y[:999]).predict_log_proba(X[:20])
    np.testing.assert_allclose(found, NaiveBayes().fit(X[999:], y[999:]).predict_log_proba(X[:20]), atol=1e-8)


@pytest.mark.parametrize("family", ["categorical", "bernoulli", "multinomial", "text-bernoulli"])
def test_fractional_weights_leave_no_residue(family):
    random = np.random.default_rng(0)
    X, weights = random.integers(0, 2, (200_000, 1)), random.uniform(0.1, 3, 200_000)
    y = np.zeros(len(X), int)
    model = NaiveBayes(families=family).fit(X, y, weights)
    for rows in np.split(random.permutation(len(X)), [70_000, len(X) - 2, len(X) - 1]):
        model.forget(X[rows], y[rows], weights[rows])
    assert not len(model.classes_)


def test_a_small_count_survives_forgetting_a_huge_one():
    model = NaiveBayes(families="multinomial", alpha=0).fit([[0.25, 0.75], [1e9, 0]], ["k", "k"])
    joint = model.forget([[1e9, 0]], ["k"]).predict_joint_log_proba([[1, 0]])
    assert np.exp(joint[0, 0]) == pytest.approx(0.25)


def test_a_column_that_forgetting_leaves_constant_is_no_evidence():
    model = NaiveBayes(families="gaussian").fit([[0.1], [0.1], [0.1], [0.1], [907.3]], list("abbbb"))
    assert model.forget([[907.3]], ["b"]).predict_proba([[3.0]])[0] == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(
    "family, learned, forgotten",
    [
        ("gaussian", [[1.0], [2.0], [3.0]], [[50.0]]),
        ("bernoulli", [[1], [1], [1]], [[0]]),
        ("categorical", [["a"], ["a"], ["b"]], [["c"]]),
        ("text", ["a b", "a", "b"], ["a a a"]),
        ("text", ["a b", "a", "b"], [""]),
        *((family, [[1], [2], [3]], [[None]]) for family in ("gaussian", "categorical", "poisson", "kde")),
        ("text-bernoulli", ["a b", "a", "a b"], ["b"]),
    ],
)
def test_rows_that_cannot_have_been_learned_are_refused(family, learned, forgotten):
    model = NaiveBayes(families=family).fit(learned, ["k"] * 3)
    with pytest.raises(ValueError, match=r"Cannot forget these rows: in column"):
        model.forget(forgotten, ["k"])


def test_a_class_cannot_lose_its_rows_and_keep_its_counts():
    with pytest.raises(ValueError, match="counts but no rows"):
        NaiveBayes().fit(["a b", "c"], ["k", "m"]).forget(["a"], ["k"])


def test_what_is_forgotten_leaves_the_saved_file(tmp_path):
    rows = [
        {"note": "confidential hello", "town": "Hiddenville", "size": 1234.5678},
        *({"note": "hello there", "town": "Leeds", "size": 1000.0 + n} for n in range(3)),
    ]
    families = {"note": "text", "town": "categorical", "size": "gaussian"}
    model = NaiveBayes(families=families).fit([*rows, rows[0]], ["k", "k", "k", "k", "secretclass"])
    model.forget([rows[0]] * 2, ["k", "secretclass"]).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"hello" in content and b"Leeds" in content
    for trace in (b"confidential", b"Hiddenville", b"secretclass", np.float64(1234.5678).tobytes()):
        assert trace not in content


@pytest.mark.parametrize(
    "X, options",
    [
        ({"c": ["a", "b"]}, {"levels": {"c": ["a", "b", "z"]}}),
        (pd.DataFrame({"c": pd.Categorical(["a", "b"], ["a", "b", "z"])}), {}),
        (pl.DataFrame({"c": pl.Series(["a", "b"], dtype=pl.Enum(["a", "b", "z"]))}), {}),
    ],
)
def test_declared_levels_are_smoothed_kept_and_united(X, options, tmp_path):
    def chance_of_a(model):
        return np.exp(model.predict_joint_log_proba({"c": ["a"]})[0, 0])

    model = NaiveBayes(**options).fit(X, ["k", "k"])
    assert chance_of_a(model) == pytest.approx(2 / 5)
    model.forget({"c": ["b"]}, ["k"]).save(tmp_path / "model")
    assert chance_of_a(load(tmp_path / "model")) == pytest.approx(2 / 4)
    other = NaiveBayes(levels={"c": ["a", "y"]}).fit({"c": ["a"]}, ["k"])
    assert chance_of_a(model.merge(other)) == pytest.approx(3 / 6)


def test_shards_merge_whatever_the_order_of_their_columns(penguins):
    frame = pl.read_csv(penguins).sample(fraction=1, shuffle=True, seed=0)
    X, y = frame.drop("species"), frame["species"]
    merged = NaiveBayes().fit(X[:200], y[:200]).merge(NaiveBayes().fit(X[200:, ::-1], y[200:]))
    np.testing.assert_allclose(merged.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(
    "options, X, y, difference",
    [
        ({"families": "text-binary"}, {"t": ["a"]}, ["k"], "'t' is text in one and text-binary in the other"),
        ({"ngrams": 2}, {"t": ["a"]}, ["k"], "ngrams is 1 in one and 2"),
        ({"tokenizer": str.split}, {"t": ["a"]}, ["k"], "tokenizer"),
        ({"alpha": 2}, {"t": ["a"]}, ["k"], "alpha is 1.0 in one and 2.0"),
        ({}, {"u": ["a"]}, ["k"], "only one of them uses the column 't', 'u'"),
        ({}, {"t": ["a"]}, [1], "different types"),
    ],
)
def test_a_refused_merge_names_the_difference(options, X, y, difference):
    model = NaiveBayes(families="text").fit({"t": ["a"]}, ["k"])
    with pytest.raises(ValueError, match=difference):
        model.merge(NaiveBayes(**{"families": "text"} | options).fit(X, y))


def test_pruning_is_fitting_without_the_rare_words():
    texts, y = ["a a b rare", "a c", "b c c", "b odd"], list("kkmm")
    expected = NaiveBayes().fit(["a a b", "a c", "b c c", "b"], y).predict_proba(texts)
    assert NaiveBayes().fit(texts, y).prune(2).predict_proba(texts) == pytest.approx(expected)


def test_a_bad_cell_late_in_a_batch_is_located_and_changes_nothing():
    X = np.random.default_rng(0).normal(size=(300_000, 4))
    y = np.arange(len(X)) % 2
    model = NaiveBayes().fit(X[:50], y[:50])
    before = model.predict_proba(X[:5])
    X[250_000, 3] = np.inf
    with pytest.raises(ValueError, match="row 250001, column 3: inf"):
        model.partial_fit(X, y + 1, sample_weight=np.arange(len(X)) % 3)
    with pytest.raises(ValueError, match="row 250001, column 3: inf"):
        model.predict(X)
    assert (model.predict_proba(X[:5]) == before).all()


def test_a_new_class_without_a_prior_is_refused():
    model = NaiveBayes(priors={"k": 0.1, "m": 0.3, "later": 0.6}).fit(["a", "b"], ["k", "m"])
    assert model.predict_proba([""])[0] == pytest.approx([0.25, 0.75])
    with pytest.raises(ValueError, match="priors lack the class 'z'"):
        model.partial_fit(["c"], ["z"])
    assert list(model.classes_) == ["k", "m"]


def test_forgetting_cannot_leave_only_classes_of_zero_prior():
    model = NaiveBayes(priors={"k": 1, "m": 0}).fit(["a", "b"], ["k", "m"])
    with pytest.raises(ValueError, match="priors of all the classes are zero"):
        model.forget(["a"], ["k"])
    assert list(model.classes_) == ["k", "m"]


def test_a_batch_past_the_limit_on_categories_changes_nothing(monkeypatch):
    model = NaiveBayes(families={0: "bernoulli", 1: "categorical"}).fit([[0, "a"], [1, "b"]], ["k", "m"])
    monkeypatch.setattr("tallybayes._tallies.counts.TABLE_CELLS", 5)
    with pytest.raises(ValueError, match="pass the limit"):
        model.partial_fit([[1, "c"]], ["k"])
    assert model.predict_proba([[1, None]])[0] == pytest.approx([1 / 3, 2 / 3])


def test_forgetting_a_row_copies_no_tally():
    rows = [{"size": n % 7, "kind": f"k{n}", "note": f"w{n} all", "count": n % 3} for n in range(50)]
    families = {"size": "gaussian", "kind": "categorical", "note": "text", "count": "multinomial"}
    model = NaiveBayes(families=families).fit(rows, np.arange(50) % 2)
    tallies = [block.tally for block in model._model.blocks]
    assert [block.tally for block in model.forget(rows[:1], [0])._model.blocks] == tallies


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", [partial(NaiveBayes, families="gaussian"), GaussianNB])
def test_statistics_that_would_overflow_are_refused(kind, tmp_path):
    """So that what saves also loads."""
    with pytest.raises(ValueError, match="largest float"):
        kind().fit([[1e145], [-1e145], [0]], [0, 0, 1], sample_weight=[1e20] * 3)
    up, down = (kind().fit([[x], [x]], [0, 1], sample_weight=[1e20] * 2) for x in (1e145, -1e145))
    with pytest.raises(ValueError, match="largest float"):
        up.merge(down)
    with pytest.raises(ValueError, match="largest float"):
        up.partial_fit([[-1e145]], [0], sample_weight=[1e20])
    up.save(tmp_path / "model")
    assert load(tmp_path / "model").predict_proba([[1e145]]).tolist() == [[0.5, 0.5]]


@pytest.mark.slow
def test_a_wide_model_that_has_forgotten_every_row_loads(tmp_path):
    X = sparse.eye_array(2, 2**20, format="csr")
    model = NaiveBayes().fit(X, [0, 1]).forget(X, [0, 1])
    archive.save(model._model, tmp_path / "model")
    assert archive.load(tmp_path / "model").schema.names == range(2**20)


def test_weights_in_the_place_of_classes_are_refused():
    model = NaiveBayes().partial_fit(["a"], ["k"], np.array(["k", "m"]))
    with pytest.raises(ValueError, match="sample_weight="):
        model.partial_fit(["b"], ["m"], [2.0])
    assert list(model.classes_) == ["k"]


def test_misspelt_costs_on_a_fitted_model_are_warned_of():
    model = NaiveBayes().fit(["win", "hello"], ["spam", "ham"]).set_params(costs={"ham": {"spma": 10}})
    with pytest.warns(UserWarning, match="Did you mean 'spam'"):
        model.predict(["win"])


def test_costs_move_the_decision_to_the_least_risk():
    model = NaiveBayes().fit(["win", "win", "hello"], ["spam", "spam", "ham"])
    ham, spam = model.predict_proba(["win"])[0]
    assert model.predict(["win"]) == ["spam"]
    model.costs = {"ham": {"spam": 10}}
    assert model.predict_risk(["win"])[0] == pytest.approx([spam, 10 * ham])
    assert model.predict(["win"]) == ["ham"] == [model.explain("win")[0].prediction]


def test_a_small_first_batch_is_warned_of():
    with pytest.warns(UserWarning, match="too few"):
        NaiveBayes().partial_fit([{"age": 30}], ["k"])


def test_a_bad_cell_in_a_few_rows_undoes_the_words_before_it():
    X = {"note": ["red red fox", "blue owl", "red owl"], "size": [1.0, 2.0, 4.0]}
    model = NaiveBayes(families={"note": "text", "size": "gaussian"}).fit(X, ["a", "b", "b"])
    model._model.blocks.sort(key=lambda block: not block.family.reads_text)
    words = model._model.blocks[0].tally
    before = {name: np.array(own) for name, own in words.state().items()}
    with pytest.raises(ValueError, match="row 2, column 'size'"):
        model.partial_fit({"note": ["red red new fox", "red owl owl"], "size": [1, "wide"]}, ["b", "b"])
    np.testing.assert_equal(words.state(), before)
    assert words.tokens.tolist() == [3, 4]
    model.partial_fit({"note": ["red red new fox", "red owl owl"], "size": [1, 2]}, ["b", "b"])
    assert words.holders.tolist() == [4, 2, 1, 3, 1]
