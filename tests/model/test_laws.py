"""The laws that every family obeys: however rows are learned, merged or forgotten, the model is `fit`'s."""

import json
import pickle
from functools import reduce

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, load
from tallybayes._families import FAMILIES

ROWS = 60
pytestmark = [
    pytest.mark.parametrize("family", FAMILIES),
    pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (0, 2))]),
    pytest.mark.filterwarnings("ignore::tallybayes._errors.Note"),
]


class Case:
    """Rows with gaps, and with rare classes, values and words. Seed 1 adds weights; seed 2 has alpha 0."""

    def __init__(self, family, seed):
        self.random = random = np.random.default_rng(seed)
        self.options = {"families": family, "alpha": [1, 0.3, 0][seed], "ngrams": 1 + seed // 2}
        self.y = random.choice(list("abcde"), ROWS, p=[0.4, 0.3, 0.2, 0.06, 0.04])
        self.weights = random.uniform(0.2, 3, ROWS) if seed % 2 else np.ones(ROWS)
        self.X = pl.DataFrame({name: self._column(family) for name in ("u", "v")}, strict=False)
        self.queries = pl.concat([self.X, pl.DataFrame({name: self._column(family) for name in ("u", "v")})])

    def _column(self, family):
        random = self.random
        if family.startswith("bag"):
            keys = (random.zipf(1.5, 1 + random.integers(4)) for _ in range(ROWS))
            cells = [json.dumps({f"k{n}": int(n % 3) + 1 for n in own}) for own in keys]
        elif family == "date":
            cells = [f"202{n % 3}-0{1 + n % 7}-1{n % 10} 0{n % 4}:30" for n in random.zipf(1.3, ROWS)]
        elif FAMILIES[family].reads_text:
            cells = [
                " ".join(f"w{n}" for n in random.zipf(1.5, random.integers(6))) + " 好吃" for _ in range(ROWS)
            ]
        elif family in ("categorical", "presence"):
            cells = [f"value {n}" for n in random.zipf(1.7, ROWS)]
        elif family in ("bernoulli", "multinomial", "complement", "poisson"):
            cells = random.poisson(1.0, ROWS).tolist()
        else:
            # Eighths, so that a bounded histogram is exact, and need not stay coarse after forgetting.
            cells = (np.ceil(8 * random.gamma(3.0, size=ROWS)) / 8).tolist()
        return [None if random.random() < 0.15 else cell for cell in cells]

    def rows(self, rows):
        return {"X": self.X[rows], "y": self.y[rows], "sample_weight": self.weights[rows]}

    def fit(self, rows=None, **options):
        return NaiveBayes(**self.options | options).fit(
            **self.rows(np.arange(ROWS) if rows is None else rows)
        )

    def batches(self, count):
        cuts = np.sort(self.random.choice(np.arange(1, ROWS), count - 1, replace=False))
        return np.split(self.random.permutation(ROWS), cuts)

    def assert_same(self, model, expected):
        assert list(model.classes_) == list(expected.classes_)
        found = model.predict_proba(self.queries)
        assert np.isfinite(found).all()
        np.testing.assert_allclose(found, expected.predict_proba(self.queries), rtol=0, atol=1e-9)


@pytest.fixture
def case(family, seed):
    return Case(family, seed)


@pytest.mark.parametrize("batches", [4, pytest.param(ROWS, marks=pytest.mark.slow)])
def test_partial_fit_in_any_batches(case, batches):
    model = NaiveBayes(**case.options)
    for rows in case.batches(batches):
        model.partial_fit(**case.rows(rows))
        if case.random.random() < 0.5:
            model.predict(case.queries[:2])  # so that there are estimates to keep up to date
    case.assert_same(model, case.fit())


def test_merge_in_any_order(case):
    batches = case.batches(4)
    a, b, c, d = shards = [case.fit(rows) for rows in batches]
    case.assert_same(reduce(NaiveBayes.merge, shards), case.fit())
    case.assert_same(d.merge(b).merge(c.merge(a)), case.fit())
    case.assert_same(a, case.fit(batches[0]))


def test_forget(case):
    rare = np.isin(case.y, ["d"]) | (case.random.random(ROWS) < 0.4)
    model = case.fit()
    model.predict(case.queries[:2])
    for rows in np.array_split(case.random.permutation(np.flatnonzero(rare)), 3):
        model.forget(**case.rows(rows))
    case.assert_same(model, case.fit(np.flatnonzero(~rare)))
    case.assert_same(model.partial_fit(**case.rows(np.flatnonzero(rare))), case.fit())


def test_a_window_that_slides_one_row_at_a_time(case):
    model = case.fit(np.arange(40))
    for row in range(40, 50):
        model.partial_fit(**case.rows([row])).forget(**case.rows([row - 40])).predict(case.queries[:1])
    case.assert_same(model, case.fit(np.arange(10, 50)))


def test_forgetting_everything_and_learning_again(case):
    model = case.fit().forget(**case.rows(case.random.permutation(ROWS)))
    with pytest.raises(ValueError, match="holds no rows"):
        model.predict(case.queries)
    case.assert_same(model.partial_fit(**case.rows(np.arange(20))), case.fit(np.arange(20)))


def test_a_refused_call_changes_nothing(case):
    model = case.fit(np.arange(20))
    with pytest.raises(ValueError, match="Cannot forget"):
        model.forget(**case.rows(np.arange(ROWS)))
    with pytest.raises(ValueError, match="lacks"):
        model.partial_fit(case.X.drop("v"), case.y)
    case.assert_same(model, case.fit(np.arange(20)))


def test_weights_are_frequencies(case):
    repeats = case.random.integers(0, 4, ROWS)
    case.weights = np.ones(ROWS)
    weighted = NaiveBayes(**case.options).fit(case.X, case.y, repeats)
    case.assert_same(weighted, case.fit(np.arange(ROWS).repeat(repeats)))


def test_settings_change_without_the_data(case):
    model = case.fit()
    model.predict(case.queries)
    changes = {"alpha": 0.7, "ddof": 0, "priors": dict(zip("abcde", [5, 4, 3, 2, 1], strict=True))}
    case.assert_same(model.set_params(**changes), case.fit(**changes))
    model.priors["a"] = 0.5
    case.assert_same(model, case.fit(**changes))


def test_saving_and_pickling_keep_the_model(case, tmp_path):
    model = case.fit(np.arange(30))
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        case.assert_same(copy, model)
        case.assert_same(copy.partial_fit(**case.rows(np.arange(30, ROWS))), case.fit())


def test_contributions_add_up_to_the_score(case):
    model, queries = case.fit(), case.queries[-20:]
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


def test_one_row_scores_as_in_a_batch(case):
    model = case.fit()
    singly = [list(model.predict_proba_one(row).values()) for row in case.queries.iter_rows(named=True)]
    np.testing.assert_allclose(singly, model.predict_proba(case.queries), rtol=0, atol=1e-12)


@pytest.mark.slow
def test_every_model_can_be_shown(case, cli):
    case.fit().save("model")
    assert case.options["families"] in cli("show", "model").out
