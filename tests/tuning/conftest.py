import numpy as np
import polars as pl
import pytest

from tallybayes import TunedNaiveBayes


def _mixed_rows(rows, seed):
    """Three classes, told by a number, by two flags together, by a gap, by words and by a weekday."""
    random = np.random.default_rng(seed)
    k = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    left = random.integers(2, size=rows)
    right = (left + (k == 1) + (random.random(rows) < 0.1)) % 2
    size = random.normal(k, 1.5)
    words = np.where(random.random((rows, 9)) < 0.1, 40 + k[:, None], random.zipf(1.4, (rows, 9)) % 400)
    frame = {
        "size": size,
        "echo": size + random.normal(0, 0.3 + (k == 2)),
        "gappy": np.where(random.random(rows) < 0.1 + 0.2 * k, np.nan, random.normal(size=rows)),
        "left": np.array(["no", "yes"])[left],
        "right": np.array(["off", "on"])[right],
        "town": [f"town{n}" if n > 1 else None for n in random.zipf(1.6, rows) % 50 + k],
        "visits": random.poisson(2 + k),
        "note": [" ".join(f"w{n}" for n in row) + "!" for row in words],
    }
    frame["seen"] = (19_000 + 7 * random.integers(200, size=rows) + random.binomial(6, 0.4 + 0.1 * k)).view(
        "datetime64[D]"
    )
    return pl.DataFrame(frame), np.array(["a", "b", "c"])[k]


@pytest.fixture(scope="session")
def mixed_rows():
    return _mixed_rows


@pytest.fixture(scope="session")
def tuned():
    """Has a block of every tuned family. Tests must not change it."""
    return TunedNaiveBayes(families={"visits": "multinomial", "seen": "date"}).fit(*_mixed_rows(900, 0))
