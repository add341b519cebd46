"""`explain --steps` reads as the books do, and its factors are the model's."""

import math

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, TunedNaiveBayes
from tallybayes._columns.inputs import as_table
from tallybayes._families import FAMILIES
from tallybayes._tasks.explanation.steps import factors_of, steps

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")

# Manning, Raghavan and Schütze, Introduction to Information Retrieval, table 13.1.
TEXTS = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao", "Tokyo Japan Chinese"]
LABELS = ["yes", "yes", "yes", "no"]


@pytest.fixture
def working(cli):
    def run(model, *flags):
        model.save("model.tb")
        return cli("explain", "model.tb", "--steps", *flags).out

    return run


def test_li_hang_example_4_2(working):
    X = {"X1": [1] * 5 + [2] * 5 + [3] * 5, "X2": list("SMMSSSMMLLLMMLL")}
    y = [-1, -1, 1, 1, -1, -1, -1, 1, 1, 1, 1, 1, 1, 1, -1]
    out = working(NaiveBayes(prior_alpha=1, costs={1: {-1: 10}}).fit(X, y), "--set", "X1=2", "--set", "X2=S")
    assert "P(X2 = S | -1) = (3 + 1)/(6 + 3) = 4/9" in out
    assert "P(x) = 28/459 + 5/153 = 43/459" in out
    assert "R(-1 | x) = 10 × 15/43 = 150/43" in out
    assert "least risk: 1" in out


@pytest.mark.parametrize(
    ("family", "joints"), [("text", "8/59049 + 81/268912"), ("text-bernoulli", "16/729 + 81/15625")]
)
def test_mannings_examples(working, family, joints):
    model = NaiveBayes(families=family).fit(TEXTS, LABELS)
    assert joints in working(model, "--text", "Chinese Chinese Chinese Tokyo Japan")


def test_a_density_shows_its_mean_and_variance(working):
    model = NaiveBayes(families="gaussian").fit({"x": [95, 100, 105, 1, 2]}, list("aaabb"))
    assert "normal(90; mean 100, variance 25) = 0.0107982" in working(model, "--set", "x=90")


def test_a_long_text_does_not_underflow(working):
    out = working(NaiveBayes().fit(TEXTS, LABELS), "--text", "Tokyo " * 5000)
    assert f"e{math.floor(math.log10(3 / 4) - 5000 * math.log10(14))}\n" in out
    assert "nan" not in out and "Prediction, by greatest posterior: no" in out


def test_users_text_is_inert(working):
    model = NaiveBayes(families="categorical").fit({"c": ["x", "y"]}, ["`<b>\x1b[2J", "[a](b)\n# c"])
    assert "\x1b" not in working(model, "--set", "c=x")
    out = working(model, "--set", "c=x", "--markdown")
    assert "### Class `` `<b>\\x1b[2J ``\n" in out and "### Class `[a](b)\\n# c`\n" in out


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("alpha", [0, 0.5, "tuned"])
def test_the_factors_multiply_to_the_joint(family, alpha):
    random = np.random.default_rng(0)
    numbers = random.poisson(1.5, (40, 2)) + (family == "lognormal")
    rows = [{"u": a, "v": b} for a, b in numbers.tolist()]
    if family.startswith("bag"):
        rows = [{"u": {"hi": 1, f"w{a}": 1 + b}, "v": {f"x{b}": 2}} for a, b in numbers.tolist()]
    elif family == "vector":
        rows = [{"u": [a / 2, b / 4], "v": random.random(3).tolist()} for a, b in numbers.tolist()]
    elif family == "date":
        rows = [{"u": f"2024-{1 + a:02}-1{b}", "v": f"202{b}-01-01 0{a}:30"} for a, b in numbers]
    elif FAMILIES[family].reads_text:
        rows = [{"u": f"hi w{a} w{b} w{a}", "v": f"w{random.integers(999)} x{b}"} for a, b in numbers]
    model = TunedNaiveBayes(families=family) if alpha == "tuned" else NaiveBayes(families=family, alpha=alpha)
    inner = model.fit([*rows, {"u": None, "v": None}], [0, 1] * 20 + [2])._model
    for row in rows[:4]:
        table = inner.schema.bind(as_table([row]))
        with inner.scorer() as scorer:
            found = factors_of(inner, scorer, table, [0, 1, 2])
        joints = [sum(factor.log * factor.power for factor in own) for own in found]
        np.testing.assert_allclose(joints, model.predict_joint_log_proba([row])[0], atol=1e-9)
        for factor in (factor for own in found for factor in own if factor.exact is not None):
            assert factor.exact == pytest.approx(math.exp(factor.log))
        assert "from 2 other classes" in steps(model.explain([row])[0], 1)[1].lines[0]


def test_a_product_that_is_no_probability_is_called_a_score(working, penguins):
    out = working(NaiveBayes(families="text-complement").fit(TEXTS, LABELS), "--text", "Tokyo")
    assert "score(no) = 1/4 × (1/14)^-1 = 7/2" in out and "P(x)" not in out
    frame = pl.read_csv(penguins, null_values="NA").drop_nulls()
    out = working(TunedNaiveBayes().fit(frame.drop("sex"), frame["sex"]), "--set", "body_mass_g=4000")
    assert "score(male) =" in out and "factor(class offset)" in out and "P(x)" not in out


@pytest.mark.parametrize("family", [name for name in FAMILIES if name.startswith("text")])
def test_unseen_words_are_named(working, family):
    model = NaiveBayes(families=family, ngrams=2).fit({"t": TEXTS}, LABELS)
    assert "No evidence from t = 'paris':" in working(model, "--text", "Japan Tokyo Paris paris")
    assert "No evidence" not in working(model, "--text", "Japan Tokyo")


def test_the_odds_give_the_risks_that_decide(cli):
    model = NaiveBayes(alpha=0, costs={"v": {"u": 10}}).fit({"c": list("aaaab")}, list("uuuvv"))
    model.save("model.tb")
    assert "risk(v) = 0.75   risk(u) = 2.5" in cli("explain", "model.tb", "--set", "c=a").out
    assert "both 'a' and 'b'" in cli("explain", "model.tb", "--set", "c=a", "--set", "c=b", fails=True).err
