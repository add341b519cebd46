"""Random problems for a drop-in and for the estimator that it stands in for."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import naive_bayes

import tallybayes

NAMES = ["GaussianNB", "MultinomialNB", "ComplementNB", "BernoulliNB", "CategoricalNB"]
SPARSE = ["MultinomialNB", "ComplementNB", "BernoulliNB"]
SCORES = ["predict_joint_log_proba", "predict_log_proba", "predict_proba"]


def pair(name, **parameters):
    return getattr(tallybayes, name)(**parameters), getattr(naive_bayes, name)(**parameters)


def sample(name, seed=0, rows=60, columns=4, classes=3):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    if name == "GaussianNB":
        shifts = rng.normal(size=(classes, columns))
        return (rng.normal(size=(rows, columns)) + shifts[y]) * 10.0 ** rng.integers(-2, 3, columns), y
    return rng.poisson(rng.uniform(0.2, 2, (classes, columns))[y]), y


def random_parameters(name, rng, columns, classes):
    def either(*choices):
        return choices[rng.integers(len(choices))]

    if name == "GaussianNB":
        priors = either(None, rng.dirichlet(np.ones(classes)))
        return {"priors": priors, "var_smoothing": either(1e-9, 1e-3, 2)}
    parameters = {
        "alpha": either(1, 0.01, 7.5, *[rng.uniform(0.1, 2, columns)] * (name in SPARSE[:2])),
        "fit_prior": either(True, False),
        "class_prior": either(None, None, rng.uniform(0.1, 2, classes).tolist()),
    }
    extras = {
        "ComplementNB": {"norm": either(False, columns > 1)},
        "BernoulliNB": {"binarize": either(0.0, 0.5, 1)},
        "CategoricalNB": {"min_categories": either(None, 6, rng.integers(1, 12, columns))},
    }
    return parameters | extras.get(name, {})


def assert_agree(ours, theirs, X, tolerance=1e-9):
    """In every fitted attribute that scikit-learn sets, and in every kind of prediction."""
    attributes = [name for name in vars(theirs) if name.endswith("_")]
    assert "class_count_" in attributes
    for name in attributes:
        mine, expected = getattr(ours, name), getattr(theirs, name)
        assert isinstance(mine, type(expected)), name
        for a, b in zip(mine, expected, strict=True) if isinstance(mine, list) else [(mine, expected)]:
            if np.asarray(b).dtype.kind == "f":
                assert_allclose(a, b, rtol=tolerance, atol=1e-13, err_msg=name, strict=True)
            else:
                assert_array_equal(a, b, err_msg=name, strict=True)
    for method in SCORES:
        expected = getattr(theirs, method)(X)
        assert_allclose(getattr(ours, method)(X), expected, rtol=tolerance, atol=tolerance, strict=True)
    ranked = np.sort(theirs.predict_proba(X), axis=1)
    clear = ranked[:, -1] - ranked[:, :-1].max(axis=1, initial=0) > 1e-9
    assert_array_equal(ours.predict(X)[clear], theirs.predict(X)[clear], strict=True)
