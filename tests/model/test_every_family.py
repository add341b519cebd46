"""A model of any family takes new settings, explains its scores, scores single rows and can be shown."""

import numpy as np
import pytest
from model.subjects import ROWS, VARIANTS, subject

from tallybayes._families import FAMILIES

pytestmark = [
    pytest.mark.parametrize("family", FAMILIES),
    pytest.mark.parametrize(
        "variant",
        [pytest.param(each, marks=[] if each == "weights" else pytest.mark.slow) for each in VARIANTS],
    ),
    pytest.mark.filterwarnings("ignore::tallybayes.Note"),
]


@pytest.fixture
def case(family, variant):
    return subject("classes", family, variant)


@pytest.fixture
def model(case):
    return case.in_one_go(range(ROWS))


def test_settings_change_without_the_data(case, model):
    def assert_as_if_fitted_with(changes):
        expected = case.blank().set_params(**changes).fit(**case.rows(range(ROWS)))
        np.testing.assert_allclose(
            model.predict_proba(case.queries),
            expected.predict_proba(case.queries),
            rtol=0,
            atol=1e-9,
            equal_nan=False,
        )

    model.predict(case.queries)
    changes = {"alpha": 0.7, "ddof": 0, "priors": dict(zip("abcde", [5, 4, 3, 2, 1], strict=True))}
    model.set_params(**changes)
    assert_as_if_fitted_with(changes)
    model.priors["a"] = 0.5
    assert_as_if_fitted_with(changes)


def test_contributions_add_up_to_the_score(case, model):
    queries = case.queries[-20:]
    explanations = model.explain(queries)
    sums = [
        [
            prior + sum(each.log_likelihood[label] for each in one.contributions)
            for label, prior in one.log_prior.items()
        ]
        for one in explanations
    ]
    np.testing.assert_allclose(sums, model.predict_joint_log_proba(queries), rtol=1e-12, atol=1e-9)
    assert [one.prediction for one in explanations] == list(model.predict(queries))


def test_one_row_scores_as_in_a_batch(case, model):
    singly = [list(model.predict_proba_one(row).values()) for row in case.queries.iter_rows(named=True)]
    np.testing.assert_allclose(singly, model.predict_proba(case.queries), rtol=0, atol=1e-12)


@pytest.mark.slow
def test_every_model_can_be_shown(model, family, cli):
    model.save("model")
    assert family in cli("show", "model").out


def test_rows_learned_one_by_one_count_as_in_one_call(case, model):
    stepwise = case.in_one_go(range(ROWS // 2))
    for row in range(ROWS // 2, ROWS):
        stepwise.partial_fit(**case.rows([row])).predict(case.queries[row : row + 1])
    expected = model.predict_proba(case.queries)
    np.testing.assert_allclose(stepwise.predict_proba(case.queries), expected, rtol=0, atol=1e-9)
