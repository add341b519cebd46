"""Fixtures of seeded, generated rows, which the tests of several packages share."""

import numpy as np
import polars as pl
import pytest

from tallybayes import TunedNaiveBayes

WORDS = np.array([f"w{number}" for number in range(3000)])
TOPICS = {
    "bread": ["dough", "yeast", "loaf", "crust"],
    "cake": ["icing", "sponge", "sugar", "layers"],
    "knives": ["blade", "sharpen", "steel", "handle"],
    "oven": ["preheat", "rack", "degrees", "fan"],
}
FILLER = ["how", "do", "i", "the", "my", "is", "why", "best", "way", "to", "a", "with"]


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


@pytest.fixture(scope="session")
def questions():
    """Makes generated texts and their labels. Most of a row's labels leave a word or two in its text."""

    def make(rows, seed=0):
        random, texts, labels = np.random.default_rng(seed), [], []
        for _ in range(rows):
            own = [
                label
                for label, share in zip(TOPICS, (0.4, 0.3, 0.2, 0.1), strict=True)
                if random.random() < share
            ]
            words = [*random.choice(FILLER, 4), random.choice(np.ravel([*TOPICS.values()]))]
            words += [word for label in own for word in random.choice(TOPICS[label], random.integers(1, 4))]
            texts.append(" ".join(random.permutation(words)))
            labels.append(own)
        return texts, labels

    return make


@pytest.fixture(scope="session")
def mixed(questions):
    """Makes a dict of columns, of a text, a number with gaps and a category, and their labels."""

    def make(rows, seed=0):
        (texts, labels), random = questions(rows, seed), np.random.default_rng(seed + 100)
        heat = [
            None if random.random() < 0.1 else random.normal(150 + 60 * ("oven" in own), 20) for own in labels
        ]
        shop = [
            random.choice(["baker", "smith", "grocer"], p=[0.1, 0.8, 0.1] if "knives" in own else None)
            for own in labels
        ]
        return {"text": texts, "heat": heat, "shop": list(map(str, shop))}, labels

    return make


def make_mixed_rows(rows, seed):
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
    return make_mixed_rows


@pytest.fixture(scope="session")
def tuned():
    """Has a block of every tuned family. Tests must not change it."""
    return TunedNaiveBayes(families={"visits": "multinomial", "seen": "date"}).fit(*make_mixed_rows(900, 0))
