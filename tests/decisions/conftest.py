import numpy as np
import polars as pl
import pytest

WORDS = np.array([f"w{number}" for number in range(3000)])


def _texts(random, y, words=WORDS, length=12):
    ranks = random.zipf(1.3, (len(y), length)) % (len(words) // 2)
    return [" ".join(row) for row in words[2 * ranks + (random.random(ranks.shape) < 0.3 + 0.4 * y[:, None])]]


def _customers(rows, seed=0):
    """A made-up table in which one row in ten leaves, and no column says so for certain."""
    random = np.random.default_rng(seed)
    y = (random.random(rows) < 0.1).astype(int)
    columns = {
        "spend": np.where(random.random(rows) < 0.05, np.nan, random.normal(50 - 8 * y, 10).round(2)),
        "wait": random.exponential(3 + y).round(3) + 0.001,
        "calls": random.poisson(2 + y),
        "plan": np.array(["basic", "plus", "family", "work"])[random.binomial(3, 0.5 - 0.15 * y)],
        "paper": random.binomial(1, 0.3 + 0.2 * y),
        "note": _texts(random, y),
    }
    return pl.DataFrame(columns, nan_to_null=True), np.where(y, "left", "stayed")


@pytest.fixture(scope="session")
def customers():
    return _customers
