"""Define the main paths on seeded, generated data, and time them on request for compare.py.

They use only the public interface, so that they run against any commit. A path is a function that prepares
its data and its model, and returns the call to time.
"""

import subprocess
import sys
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import race, settle

import tallybayes as tb

STEPS = 25


def texts(random, topics, length):
    """Return a text for each topic. Words follow Zipf's law, and a fifth of them depend on the topic."""
    shape = (len(topics), length)
    ranks = random.zipf(1.2, shape) % 20_000 + (random.random(shape) < 0.2) * 50 * (1 + topics[:, None])
    return [" ".join(f"w{rank}" for rank in row) for row in ranks.tolist()]


@cache
def table(rows):
    """Return a frame of numbers and categories, some with gaps, and labels of three classes."""
    random = np.random.default_rng(rows)
    y = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    columns = {f"size{n}": random.normal(0.15 * n * y, 1).round(4) for n in range(5)}
    columns["size0"][random.random(rows) < 0.1] = np.nan
    columns["visits"] = random.poisson(20 + 2 * y)
    for levels in (2, 5, 12, 40, 200):
        names = np.array([f"kind {n}" for n in range(levels)])
        columns[f"one_of_{levels}"] = names[random.binomial(levels - 1, 0.4 + 0.03 * y)]
    return pl.DataFrame(columns, nan_to_null=True), pl.Series("label", np.array(["ant", "bee", "cat"])[y])


@cache
def text(rows):
    """Return texts of 40 words, and labels of eight classes."""
    random = np.random.default_rng(rows)
    y = random.integers(8, size=rows)
    return texts(random, y, 40), [f"topic {n}" for n in y]


@cache
def tags(rows):
    """Return texts of 30 words, each with one or two of 30 labels."""
    random = np.random.default_rng(rows)
    first, second = random.zipf(1.3, (2, rows)) % 30
    halves = zip(texts(random, first, 15), texts(random, second, 15), strict=True)
    labels = [sorted({f"tag {a}", f"tag {b}"}) for a, b in zip(first, second, strict=True)]
    return [" ".join(both) for both in halves], labels


@cache
def numbers(rows):
    """Return a matrix of 50 small whole numbers in a row, which every drop-in takes, and their classes."""
    random = np.random.default_rng(rows)
    y = random.integers(4, size=rows)
    return random.binomial(4, random.uniform(0.1, 0.5, (4, 50))[y]), y


@cache
def word_counts(rows):
    """Return a sparse matrix of the counts of 20,000 words, and the rows' classes."""
    from scipy import sparse

    random = np.random.default_rng(rows)
    places = np.arange(rows).repeat(40), random.zipf(1.2, 40 * rows) % 20_000
    return sparse.csr_matrix((np.ones(40 * rows), places), (rows, 20_000)), random.integers(4, size=rows)


def fit(make, data, rows):
    """Prepare a fit. Estimation is lazy, so it includes predicting one row."""
    X, y = data(rows)
    return lambda: make().fit(X, y).predict_proba(X[:1])


@cache
def fitted(make, data, rows):
    return make().fit(*data(rows))


def score(method, recipe, rows):
    """Prepare a call of a fitted model's method on a batch."""
    X, y = recipe[1](rows)
    return partial(getattr(fitted(*recipe), method), *([X, y] if method == "evaluate" else [X]))


def single_rows(data):
    X, y = data(STEPS)
    return X.to_dicts() if isinstance(X, pl.DataFrame) else X, list(y)


def predict_one(recipe):
    model, (rows, _) = fitted(*recipe), single_rows(recipe[1])
    return lambda: [model.predict_proba_one(row) for row in rows]


def learn_one(recipe):
    """Prepare steps that learn one row and then predict it, followed by steps that forget those rows."""
    make, data, size = recipe
    model, (rows, labels) = make().fit(*data(size)), single_rows(data)

    def steps():
        for method in (model.partial_fit, model.forget):
            for row, label in zip(rows, labels, strict=True):
                method([row], [label]).predict_proba_one(row)

    return steps


def command(*arguments):
    return partial(
        subprocess.run,
        [sys.executable, "-m", "tallybayes", *arguments],
        check=True,
        stdout=subprocess.DEVNULL,
    )


def train_command():
    X, y = table(100_000)
    X.with_columns(y).write_csv("rows.csv")
    return command("train", "rows.csv", "--label", "label", "--no-tune", "-o", "model.tb")


def predict_command():
    train_command()()
    return command("predict", "model.tb", "rows.csv", "-o", "predictions.csv")


def start_command():
    """Prepare a prediction of so few rows that its time is that of starting."""
    X, y = table(STEPS)
    X.write_csv("few.csv")
    tb.NaiveBayes().fit(X, y).save("small.tb")
    return command("predict", "small.tb", "few.csv")


# A recipe is what makes an estimator, what makes its data, and the number of rows that it learns.
MODELS = {
    "plain-table": (tb.NaiveBayes, table, 300_000),
    "plain-text": (tb.NaiveBayes, text, 50_000),
    "tuned-table": (tb.TunedNaiveBayes, table, 10_000),
    "tuned-text": (tb.TunedNaiveBayes, text, 2000),
    "plain-tags": (partial(tb.MultiLabelNaiveBayes, tune=False), tags, 20_000),
    "tuned-tags": (partial(tb.MultiLabelNaiveBayes, tune=True), tags, 3000),
    "dropin-gaussian": (tb.GaussianNB, numbers, 100_000),
    "dropin-categorical": (tb.CategoricalNB, numbers, 100_000),
    "dropin-multinomial": (tb.MultinomialNB, word_counts, 100_000),
    "dropin-complement": (tb.ComplementNB, word_counts, 100_000),
    "dropin-bernoulli": (tb.BernoulliNB, word_counts, 100_000),
}


def paths():
    """Yield the name of each path, and the function that prepares it."""
    for name, recipe in MODELS.items():
        _, data, rows = recipe
        batch = 4 * rows if name.startswith("tuned") else rows  # Tuning takes far longer than predicting.
        yield f"{name}-fit", partial(fit, *recipe)
        method = "predict" if data is tags else "predict_proba"
        yield f"{name}-predict", partial(score, method, recipe, batch)
        if data in (table, text):
            yield f"{name}-one-predict", partial(predict_one, recipe)
            yield f"{name}-one-learn", partial(learn_one, recipe)
            yield f"{name}-reasons", partial(score, "reasons", recipe, batch // 4)
        if name.startswith("plain"):
            yield f"{name}-evaluate", partial(score, "evaluate", recipe, batch)
    yield "command-help", partial(command, "--help")
    yield "command-start", start_command
    yield "command-train", train_command
    yield "command-predict", predict_command


PATHS = dict(paths())


def serve(source):
    """Answer each line of a path's name and a number of calls with the seconds that one call takes.

    The first request for a path also prepares it and warms it up.
    """
    if not Path(tb.__file__).is_relative_to(source):
        sys.exit(f"tallybayes was imported from {tb.__file__}, not from {source}.")
    warnings.simplefilter("ignore", tb.Note)
    ready = {}
    for request in sys.stdin:
        name, calls = request.split()
        if name not in ready:
            ready[name] = PATHS[name]()
            ready[name]()
        [seconds] = race(ready[name], rounds=1, calls=int(calls))
        settle()  # Otherwise this side's threads would spin in the other side's turn.
        print(seconds, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
