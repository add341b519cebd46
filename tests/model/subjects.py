"""The models that the laws are tried on, each with a pool of generated rows to learn and forget."""

import copy
import json
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from math import prod

import numpy as np
import polars as pl
from generated import make_mixed_rows
from sklearn.base import clone

import tallybayes as tb
from tallybayes._families import FAMILIES

ROWS = 60
# The last rows of a pool bring a class, a category and a word that tuning has not seen.
LATE_ROWS = 20
VARIANTS = {
    "counts": {"alpha": 1},
    "weights": {"alpha": 0.3},
    "alpha 0": {"alpha": 0, "ngrams": 2},
}


@dataclass
class Subject:
    """An estimator, and a pool of rows that the methods name by their numbers.

    `first` has been fitted on the first `known` rows. If that tuned it, all other models share its tuning.
    """

    first: object
    known: int
    X: pl.DataFrame
    y: list
    weights: np.ndarray | None
    queries: pl.DataFrame

    def __post_init__(self):
        self.several = isinstance(self.first, tb.MultiLabelNaiveBayes)
        self.tuned = self.first.tune if self.several else isinstance(self.first, tb.TunedNaiveBayes)
        self.first.fit(**self.rows(range(self.known)))

    def rows(self, rows, times=None):
        """Return the arguments that teach some rows. `times` multiplies each one's weight."""
        rows = np.array(rows, int)
        weights = times
        if self.weights is not None:
            weights = self.weights[rows] * (1 if times is None else np.array(times))
        return {"X": self.X[rows], "y": [self.y[row] for row in rows], "sample_weight": weights}

    def labels(self, row):
        return self.y[row] if self.several else [self.y[row]]

    def started(self):
        return copy.deepcopy(self.first)

    def blank(self):
        return self.first.blank() if self.tuned else clone(self.first)

    def in_one_go(self, rows):
        """Return a new model that has learned some rows in a single call."""
        if self.tuned or self.first.families == "vector":  # A few rows may have no vector to give the length.
            return self.first.blank().partial_fit(**self.rows(rows))
        return self.blank().fit(**self.rows(rows))

    def is_categorical(self):
        return not self.tuned and self.first.families == "categorical"

    def exact_probabilities(self, rows):
        """Return a categorical model's probabilities for the queries, worked out in exact fractions."""
        alpha, table = Fraction(self.first.alpha), self.X.rows()
        weights = [1] * len(table) if self.weights is None else list(map(Fraction, self.weights))
        values = [{table[row][column] for row in rows} - {None} for column in range(self.X.width)]

        @cache
        def likelihood(group, column, value):
            if value not in values[column]:
                return 1
            filled = [row for row in group if table[row][column] is not None]
            if not filled and not alpha:
                return likelihood(tuple(rows), column, value)
            count = sum(weights[row] for row in filled if table[row][column] == value)
            return (count + alpha) / (sum(weights[row] for row in filled) + alpha * len(values[column]))

        def posterior(groups, query):
            priors = [Fraction(sum(weights[row] for row in group)) for group in groups]
            joint = [
                prior * prod(likelihood(group, *cell) for cell in enumerate(query))
                for prior, group in zip(priors, groups, strict=True)
            ]
            scores = joint if any(joint) else priors
            return [float(score / sum(scores)) for score in scores]

        classes = sorted({label for row in rows for label in self.labels(row)})
        having = [tuple(row for row in rows if label in self.labels(row)) for label in classes]
        if not self.several:
            return [posterior(having, query) for query in self.queries.rows()]
        sides = [(group, tuple(row for row in rows if row not in group)) for group in having]
        return [[posterior(both, query)[0] for both in sides] for query in self.queries.rows()]


def cells(family, random, rows):
    """Return a column that suits a family, with gaps, and with rare values or words."""
    if family.startswith("bag"):
        keys = (random.zipf(1.5, 1 + random.integers(4)) for _ in range(rows))
        column = [json.dumps({f"k{n}": int(n % 3) + 1 for n in own}) for own in keys]
    elif family == "vector":
        column = [json.dumps(each) for each in (random.normal(size=(rows, 5)) + 3).tolist()]
    elif family == "date":
        column = [f"202{n % 3}-0{1 + n % 7}-1{n % 10} 0{n % 4}:30" for n in random.zipf(1.3, rows)]
    elif FAMILIES[family].reads_text:
        column = [
            " ".join(f"w{n}" for n in random.zipf(1.5, random.integers(6))) + " 好吃" for _ in range(rows)
        ]
    elif family in ("categorical", "presence"):
        column = [f"value {n}" for n in random.zipf(1.7, rows)]
    elif family in ("bernoulli", "multinomial", "complement", "poisson"):
        column = random.poisson(1.0, rows).tolist()
    else:
        # These are eighths, so that a bounded histogram is exact, and need not stay coarse after forgetting.
        column = (np.ceil(8 * random.gamma(3.0, size=rows)) / 8).tolist()
    return [None if random.random() < 0.15 else cell for cell in column]


def row_weights(variant, random, rows):
    return random.uniform(0.2, 3, rows) if variant == "weights" else None


def plain(family, variant, several=False):
    """Return a subject with two columns of one family. Some of its classes or labels are rare."""
    random = np.random.default_rng(list(VARIANTS).index(variant))
    table = pl.DataFrame({name: cells(family, random, 2 * ROWS) for name in "uv"}, strict=False)
    shares = dict(zip("abcde", [0.4, 0.3, 0.2, 0.06, 0.04], strict=True))
    if several:
        estimator = tb.MultiLabelNaiveBayes(tune=False, families=family, **VARIANTS[variant])
        y = [[label for label, share in shares.items() if random.random() < share] for _ in range(ROWS)]
    else:
        estimator = tb.NaiveBayes(families=family, **VARIANTS[variant])
        y = random.choice([*shares], ROWS, p=[*shares.values()]).tolist()
    return Subject(estimator, ROWS // 2, table[:ROWS], y, row_weights(variant, random, ROWS), table)


def tuned(variant, several=False):
    """Return a subject with a block of every tuned family for one label, or for several."""
    known, random = 300 if several else 900, np.random.default_rng(0)
    rows = known + LATE_ROWS
    (X, y), late = make_mixed_rows(known, 0), make_mixed_rows(LATE_ROWS, 1)[0]
    X = pl.concat([X, late.with_columns(town=pl.lit("newtown"), note=pl.col("note") + " zebra")])
    y = y.tolist() + ["ab", "c"] * (LATE_ROWS // 2)
    families = {"visits": "multinomial", "seen": "date"}
    if not several:  # Only a sum of three columns, which have gaps and slips, tells one more class apart.
        y = ["d" if label == "a" and row % 2 else label for row, label in enumerate(y)]
        parts = random.uniform(0, 100, (2, rows))
        total = parts.sum(axis=0) + 8 * (np.array(y) == "d") + random.normal(0, 2, rows)
        total[[3, known + 3]], total[[5, known + 5]] = np.nan, 1e9
        X = X.with_columns(net=parts[0], tax=parts[1], total=total)
    else:
        y = [[label] * (label != "b") + ["left"] * (X["left"][row] == "yes") for row, label in enumerate(y)]
        wide = {f"count{n}": random.poisson(0.03, rows) for n in range(100)}
        words = {name: pl.Series(cells(name, random, rows)) for name in ("bag", "characters")}
        X = X.with_columns(**words, **wide)
        families |= dict.fromkeys(wide, "multinomial") | {name: name for name in words}
    estimator = (tb.MultiLabelNaiveBayes if several else tb.TunedNaiveBayes)(families=families)
    return Subject(estimator, known, X, y, row_weights(variant, random, rows), X[-2 * LATE_ROWS :])


# A tuned model has its own smoothing, and several labels need an alpha above 0.
MAKERS = {
    **{
        (mode, family, variant): partial(plain, family, variant, several=mode == "tags")
        for mode in ("classes", "tags")
        for family in FAMILIES
        for variant in VARIANTS
        if (mode, variant) != ("tags", "alpha 0")
    },
    **{
        (mode, "tuned", variant): partial(tuned, variant, several=mode == "tags")
        for mode in ("classes", "tags")
        for variant in ("counts", "weights")
    },
}


@cache
def subject(mode, family, variant):
    """Return a subject, which tests share and must not change."""
    return MAKERS[mode, family, variant]()
