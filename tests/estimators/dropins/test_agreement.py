"""The drop-ins against scikit-learn itself."""

import inspect
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from estimators.dropins.cases import NAMES, SPARSE, assert_agree, pair, random_parameters, sample
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

each = pytest.mark.parametrize("name", NAMES)


@parametrize_with_checks([pair(name)[0] for name in NAMES])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each
def test_scikit_learns_check_of_column_names(name):
    check_dataframe_column_names_consistency(name, pair(name)[0])


@each
def test_signatures(name):
    def described(function):
        """Here y is optional, since data from `tallybayes.read` brings its own."""
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, None if p.name == "y" else p.default) for p in parameters]

    ours, theirs = pair(name)
    assert described(type(ours)) == [*described(type(theirs)), ("n_jobs", inspect.Parameter.KEYWORD_ONLY, -1)]
    for method in (
        method for method in dir(theirs) if method[0] != "_" and callable(getattr(theirs, method))
    ):
        assert described(getattr(ours, method)) == described(getattr(theirs, method)), method


@each
@pytest.mark.parametrize("seed", range(25))
def test_random_problems(name, seed):
    rng = np.random.default_rng(seed)
    rows, columns, classes = rng.integers(40, 200), rng.integers(1, 20), rng.choice([1, 2, 3, 9, 17])
    X, y = sample(name, seed, rows, columns, classes)
    weights = [None, rng.uniform(0.1, 3, rows), rng.integers(0, 4, rows) + (np.arange(rows) < 40)][seed % 3]
    if name in SPARSE and seed % 2:
        X = sp.csr_array(X)
    ours, theirs = pair(name, **random_parameters(name, rng, columns, classes))
    assert_agree(ours.fit(X, y, weights), theirs.fit(X, y, weights), X)


@pytest.mark.slow
@each
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_many_chunks(name, n_jobs):
    X, y = sample(name, rows=6001, columns=201)
    X[5000, 7] = 40  # a category that only a late chunk has
    ours, theirs = pair(name)
    assert_agree(ours.set_params(n_jobs=n_jobs).fit(X, y), theirs.fit(X, y), X)


@pytest.mark.parametrize("name", SPARSE)
def test_a_wide_sparse_matrix_is_counted_several_chunks_at_a_time(name, monkeypatch):
    monkeypatch.setattr("tallybayes._columns.table.Table.chunk_cells", 2**10)
    X, y = sample(name, rows=601, columns=201)
    X, (ours, theirs) = sp.csr_array(X * (X > 2), dtype=float), pair(name)
    assert_agree(ours.fit(X, y), theirs.fit(X, y), X)
    X.data[X.indptr[500]] = np.nan
    with pytest.raises(ValueError, match="row 501"):
        ours.fit(X, y)


@each
def test_rows_that_weigh_nothing_still_set_the_floor_and_the_categories(name):
    X, y = sample(name)
    X[0], weights = 50, (np.arange(len(y)) > 0) & (y != 2)
    ours, theirs = pair(name, **({"var_smoothing": 0.1} if name == "GaussianNB" else {}))
    with np.errstate(divide="ignore"):
        assert_agree(ours.fit(X, y, weights), theirs.fit(X, y, weights), X)


@each
def test_batches_equal_one_fit(name):
    X, y = sample(name)
    ours, theirs = pair(name)
    weights = np.where(np.arange(len(y)) < 30, 1, 2.5)
    for rows in np.array_split(np.arange(len(y)), 25):
        ours.partial_fit(X[rows], y[rows], [2, 1, 0], weights[rows])
        ours.predict(X[:1]), ours.class_count_
    assert_agree(ours, theirs.fit(X, y, weights), X)


@each
def test_a_declared_class_without_rows(name):
    X, y = sample(name)
    ours, theirs = (model.partial_fit(X, y, classes=[0, 1, 2, 5]) for model in pair(name))
    with np.errstate(divide="ignore"):
        assert_agree(ours, theirs, X)


CONTAINERS = {
    "list": lambda X: X.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "uint8": lambda X: np.abs(X).clip(0, 200).astype(np.uint8),
    "bool": lambda X: X > 1,
    "fractions": lambda X: X + 0.75,
    "pandas": lambda X: pd.DataFrame(X, columns=list("abcd")),
    "pandas by column": lambda X: pd.DataFrame(X, columns=list("abcd")).astype({"b": np.float32}),
    "pandas numbered": lambda X: pd.DataFrame(X, columns=[7, 5, 3, 1]),
    "pandas nullable": lambda X: pd.DataFrame(X, columns=list("abcd")).convert_dtypes(),
    "polars": lambda X: pl.DataFrame(X, list("abcd"), orient="row"),
}


@each
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(name, container):
    X, y = sample(name, rows=4200)
    X = CONTAINERS[container](X)
    ours, theirs = pair(name)
    assert_agree(ours.fit(X, y), theirs.fit(X, y), X)
    assert hasattr(ours, "feature_names_in_") == hasattr(theirs, "feature_names_in_")


@pytest.mark.parametrize("name", SPARSE)
@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csc_array, sp.coo_matrix, sp.lil_array, sp.dok_array])
def test_sparse_formats(name, form):
    X, y = sample(name)
    ours, theirs = pair(name)
    assert_agree(ours.fit(form(X), y), theirs.fit(form(X), y), form(X / 3))


LABELS = {
    "int8": lambda y: y.astype(np.int8),
    "whole floats": lambda y: y.astype(np.float32),
    "bool": lambda y: y > 0,
    "strings": lambda y: np.array(["b", "ccc", "a"], "U7")[y],
    "objects": lambda y: np.array(["b", "ccc", "a"], object)[y],
    "list": lambda y: [str(label) for label in y],
    "pandas strings": lambda y: pd.Series(y).astype(str),
    "pandas categories": lambda y: pd.Series(y).astype("category"),
    "pandas nullable": lambda y: pd.Series(y).astype("Int64"),
    "dates": lambda y: y.astype("M8[ns]"),
    "durations": lambda y: y.astype("m8[s]"),
    "polars strings": lambda y: pl.Series(y).cast(pl.String),
}


@each
@pytest.mark.parametrize("labels", LABELS)
def test_label_types(name, labels):
    X, y = sample(name)
    y = LABELS[labels](y)
    ours, theirs = pair(name)
    assert_agree(ours.fit(X, y), theirs.fit(X, y), X)


@pytest.mark.parametrize("name", SPARSE)
def test_negative_numbers_are_scored(name):
    X, y = sample(name)
    ours, theirs = pair(name)
    assert_agree(ours.fit(X, y), theirs.fit(X, y), X - 1.5)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_binarize(form):
    X, y = sample("BernoulliNB")
    tenths = form((X / 10).astype(np.float32))
    for binarize, data in [(0.1, tenths), (None, form(X / X.max())), (0.0, form(X - 1.0))]:
        ours, theirs = pair("BernoulliNB", binarize=binarize)
        assert_agree(ours.fit(data, y), theirs.fit(data, y), data)


@each
def test_parameters_changed_after_fit(name):
    X, y = sample(name)
    changes = {"var_smoothing": 0.5} if name == "GaussianNB" else {"alpha": 9, "fit_prior": False}
    changes |= {"binarize": 1} if name == "BernoulliNB" else {}
    ours, theirs = (model.fit(X, y).set_params(**changes) for model in pair(name))
    assert_agree(ours, theirs, X)
    theirs = theirs.fit(np.vstack([X, X]), [*y, *y]) if name == "GaussianNB" else theirs.partial_fit(X, y)
    assert_agree(ours.partial_fit(X, y), theirs, X)


@pytest.mark.parametrize("name", NAMES[1:])
def test_an_alpha_that_is_not_forced_is_raised(name):
    X, y = sample(name)
    ours, theirs = pair(name, alpha=0, force_alpha=False)
    for model in (ours, theirs):
        with pytest.warns(UserWarning, match="alpha too small"):
            model.fit(X, y)
    assert_agree(ours, theirs, X, 1e-7)  # its BernoulliNB loses digits in log(1 - exp(...))


def _with(X, value):
    X = X.astype(type(value))
    X[17, 2] = value
    return X


def _named(X, names):
    return pd.DataFrame(X, columns=list(names))


MISUSES = {
    "NaN": lambda m, X, y: m.fit(_with(X, np.nan), y),
    "NaN of no weight": lambda m, X, y: m.fit(_with(X, np.nan), y, np.arange(len(y)) != 17),
    "NaN later": lambda m, X, y: m.fit(X, y).predict(_with(X, np.nan)),
    "infinity later": lambda m, X, y: m.fit(X, y).predict(_with(X, -np.inf)),
    "float32 infinity": lambda m, X, y: m.fit(_with(X, np.float32("inf")), y),
    "sparse NaN": lambda m, X, y: m.fit(sp.csr_array(_with(X, np.nan)), y),
    "sparse": lambda m, X, y: m.fit(X, y).predict(sp.csr_array(X)),
    "negative": lambda m, X, y: m.fit(_with(X, -1), y),
    "negative later": lambda m, X, y: m.fit(X, y).predict(_with(X, -2)),
    "negative fraction": lambda m, X, y: m.fit(_with(X, -0.5), y),
    "words": lambda m, X, y: m.fit(np.full(X.shape, "a"), y),
    "digits": lambda m, X, y: m.fit(np.full(X.shape, "1"), y),
    "one dimension": lambda m, X, y: m.fit(X, y).predict(X[0]),
    "no rows": lambda m, X, y: m.fit(X, y).predict(X[:0]),
    "too narrow": lambda m, X, y: m.fit(X, y).predict(X[:, :2].tolist()),
    "names lost": lambda m, X, y: m.fit(_named(X, "abcd"), y).predict(X),
    "names gained": lambda m, X, y: m.fit(X, y).predict(_named(X, "abcd")),
    "names moved": lambda m, X, y: m.fit(_named(X, "abcd"), y).predict(_named(X, "bacd")),
    "names mixed": lambda m, X, y: m.fit(_named(X, ["a", "b", 1, 2]), y),
    "short y": lambda m, X, y: m.fit(X, y[1:]),
    "column y": lambda m, X, y: m.fit(X, y[:, None]),
    "wide y": lambda m, X, y: m.fit(X, np.c_[y, y]),
    "continuous y": lambda m, X, y: m.fit(X, y + 0.5),
    "object y": lambda m, X, y: m.fit(X, y.astype(object)),
    "NaN y": lambda m, X, y: m.fit(X, np.where(y, y, np.nan)),
    "short weights": lambda m, X, y: m.fit(X, y, [1, 2]),
    "one weight": lambda m, X, y: m.fit(X, y, 2.0),
    "no classes": lambda m, X, y: m.partial_fit(X, y),
    "other classes": lambda m, X, y: m.partial_fit(X, y, [0, 1, 2]).partial_fit(X, y, [0, 1, 2, 3]),
    "unfitted": lambda m, X, y: m.predict_proba(X),
}


def _outcome(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            action()
        except Exception as error:
            return type(error), None
    return type(None), {each.category for each in caught if issubclass(each.category, UserWarning)}


def _assert_same_outcome(act, ours, theirs):
    (error, warned), (expected, expected_warnings) = (
        _outcome(lambda: act(ours)),
        _outcome(lambda: act(theirs)),
    )
    assert issubclass(error, expected)
    assert warned == expected_warnings


@each
@pytest.mark.parametrize("misuse", MISUSES)
def test_kinds_of_error_and_warning(name, misuse):
    X, y = sample("CategoricalNB")
    _assert_same_outcome(lambda model: MISUSES[misuse](model, X, y), *pair(name))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("GaussianNB", {"priors": [0.5, 0.5]}),
        ("GaussianNB", {"priors": [0.5, 0.5, 0.5]}),
        ("GaussianNB", {"priors": [-0.5, 1, 0.5]}),
        ("GaussianNB", {"var_smoothing": -1}),
        ("MultinomialNB", {"alpha": "1"}),
        ("MultinomialNB", {"alpha": [1, 2]}),
        ("MultinomialNB", {"alpha": [1, 2, -1, 1], "force_alpha": False}),
        ("MultinomialNB", {"fit_prior": 1}),
        ("ComplementNB", {"class_prior": [1]}),
        ("ComplementNB", {"norm": None}),
        ("BernoulliNB", {"binarize": -1}),
        ("CategoricalNB", {"alpha": [1, 1, 1, 1]}),
        ("CategoricalNB", {"min_categories": 0}),
        ("CategoricalNB", {"min_categories": []}),
        ("CategoricalNB", {"min_categories": [3, 3]}),
        ("CategoricalNB", {"min_categories": np.full(4, 3.0)}),
    ],
)
def test_bad_parameters(name, parameters):
    X, y = sample(name)
    ours, theirs = pair(name, **parameters)
    with pytest.raises(ValueError) as expected:
        theirs.fit(X, y)
    with pytest.raises(expected.type):
        ours.fit(X, y)


def test_a_dict_is_no_table():
    _assert_same_outcome(lambda model: model.fit({"a": [1, 2]}, [0, 1]), *pair("GaussianNB"))


@each
def test_an_unfitted_model_has_no_fitted_attributes(name):
    ours, theirs = pair(name)
    attributes = [name for name in vars(theirs.fit(*sample(name))) if name.endswith("_")]
    assert [name for name in attributes if hasattr(ours, name)] == []


@each
def test_metadata_routing(name):
    X, y = sample(name)
    X, weights = X.clip(max=1), np.random.default_rng(0).uniform(0, 5, len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        models = [
            m.set_fit_request(sample_weight="w").set_score_request(sample_weight=False) for m in pair(name)
        ]
        runs = [cross_validate(m, X, y, params={"w": weights}, return_estimator=True) for m in models]
    assert_agree(runs[0]["estimator"][0], runs[1]["estimator"][0], X)


def test_grid_search():
    X, y = sample("GaussianNB")
    searches = [GridSearchCV(m, {"var_smoothing": [1e-9, 1e-2, 1]}).fit(X, y) for m in pair("GaussianNB")]
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches))
