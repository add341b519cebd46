"""A tuned model's sum of columns in every engine, and the vectors that none can read."""

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, TunedNaiveBayes

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "classes, noise, options", [(2, 2, {}), (2, 0, {"min_confidence": 0.6}), (4, 1, {"min_confidence": 0.01})]
)
def test_a_sum_agrees_with_gaps_and_slips(engine, agree, classes, noise, options):
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 100, (400, 4)), random.integers(classes, size=400)
    x[:, 3] = x[:, :3] @ [1, -1, 1] + 9 * y + random.normal(0, noise, 400)
    x = x * [1, 1e-6, 1e6, 1] + [1e7, 0, 0, 0]
    model = TunedNaiveBayes(**options).fit(pl.DataFrame(x, list("abcd")), y)
    assert "a (in a sum)" in str(model.summary())
    rows = x[:60] + random.normal(size=(60, 4)) * [1, 0, 0, 0]
    rows[:9, 3] += [30, -50, 200, 1e3, 1e5, -1e7, 1e9, 1e100, -1e149]
    rows[9, 1] = 1e149
    rows[10:30][random.random((20, 4)) < 0.3] = rows[30] = np.nan
    frame = pl.DataFrame(rows, list("abcd"), nan_to_null=True)
    agree(engine, model, frame)
    if engine.name != "onnx":
        words = frame["b"].cast(str).scatter(40, "unknown")
        agree(engine, model, frame.with_columns(words))


@pytest.mark.parametrize("kind", [NaiveBayes, TunedNaiveBayes])
def test_a_vector_is_refused_by_name(engine, kind):
    y = np.arange(80) % 2
    vectors = np.random.default_rng(0).normal(y[:, None], size=(80, 3))
    kind(families={"meaning": "vector"}).fit({"meaning": vectors.tolist()}, y).save("model.tb")
    assert "column 'meaning': the model reads it as a vector" in engine.export(fails=True).err


def test_a_sum_of_columns_that_are_also_categories_agrees(engine, agree):
    random = np.random.default_rng(0)
    x, y = random.integers(1, 6, (400, 4)), random.integers(2, size=400)
    x[:, 3] = x[:, :3].sum(axis=1) + y
    frame = pl.DataFrame(x, list("abcd"))
    model = TunedNaiveBayes(min_confidence=0.6).fit(frame, y)
    assert "a (in a sum)" in str(model.summary())
    agree(engine, model, frame[:20])
    cells = ["6", "2.5", "3.0", " 4", "03", "99", "-1", "1e9", None, "refused", "NA"]
    agree(engine, model, frame[: len(cells)].with_columns(a=pl.Series(cells)))


def test_classes_that_tie_for_the_lead_agree(engine, agree):
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 100, (300, 3)), random.integers(2, size=300)
    x[:, 2] = x[:, :2].sum(axis=1) + 9 * y
    frame = pl.DataFrame(x, list("abc"))
    # The sum counts no row with a gap, so it scores the two new classes alike.
    model = TunedNaiveBayes().fit(frame, y).partial_fit(frame[:2].with_columns(a=None), [2, 3])
    agree(engine, model, frame[:30].with_columns(pl.col("c") + np.linspace(-9, 9, 30)))
