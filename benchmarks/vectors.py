"""Fit a column of vectors, and learn and predict one at a time, beside a logistic regression."""

import numpy as np
import polars as pl
from harness import duration, machine, markdown, parser, publish, race
from sklearn.linear_model import LogisticRegression, SGDClassifier

from tallybayes import NaiveBayes, TunedNaiveBayes

ROWS, TESTED, DIMENSIONS, STEPS = 100_000, 2000, 384, 100


def embeddings(classes):
    """Draw unit vectors whose variance falls off across directions, as that of embeddings does."""
    random = np.random.default_rng(0)
    y = random.integers(classes, size=ROWS + TESTED)
    x = random.standard_normal((len(y), DIMENSIONS)) + 0.15 * random.standard_normal((classes, DIMENSIONS))[y]
    rotation = np.linalg.qr(random.standard_normal((DIMENSIONS, DIMENSIONS)))[0]
    x = (x / np.sqrt(np.arange(10, 10 + DIMENSIONS))) @ rotation
    return (x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.float32), y


def measure(classes):
    x, y = embeddings(classes)
    frame, fitted = pl.DataFrame({"embedding": x}), {}

    def fit(model, rows):
        fitted[type(model)] = model.fit(rows[:ROWS], y[:ROWS])
        return model.score(rows[ROWS:], y[ROWS:])

    fits = [
        lambda: fit(LogisticRegression(max_iter=1000), x),
        lambda: fit(NaiveBayes(), frame),
        lambda: fit(TunedNaiveBayes(), frame),
    ]
    accuracies, seconds = [each() for each in fits], race(*fits, rounds=3)
    cells = [
        f"{duration(own)} ({own / seconds[0]:.2f}), {right:.3f}"
        for own, right in zip(seconds, accuracies, strict=True)
    ]

    ours, online = (
        fitted[NaiveBayes],
        SGDClassifier("log_loss").partial_fit(x[:ROWS], y[:ROWS], range(classes)),
    )
    rows = [{"embedding": each} for each in x[-STEPS - 1 :].tolist()]
    labels = y[-STEPS - 1 :].tolist()
    steps = [
        lambda: [
            ours.partial_fit([rows[i]], [labels[i]]).predict_proba_one(rows[i + 1]) for i in range(STEPS)
        ],
        lambda: [online.partial_fit(x[[i]], y[[i]]).predict_proba(x[[i + 1]]) for i in range(STEPS)],
    ]
    for each in steps:
        each()
    own, peer = (total / STEPS for total in race(*steps))
    return [classes, *cells, f"{duration(own)} ({own / peer:.2f})"]


def main():
    options = parser(__doc__).parse_args()
    header = ["Classes", "LogisticRegression", "NaiveBayes", "TunedNaiveBayes", "Learn one, predict one"]
    text = (
        f"`benchmarks/vectors.py`. {machine()} Each model fits {ROWS:,} generated vectors of {DIMENSIONS} "
        f"float32 numbers, and predicts {TESTED:,} more. A cell has the time, its ratio to the regression's, "
        "and the accuracy. The last column is `NaiveBayes`, with its ratio to a step of `SGDClassifier`, "
        "which unlike ours does not give the model that fitting all the rows would."
    )
    publish("vectors", f"{text}\n\n{markdown(header, map(measure, (2, 10, 150)))}", options.write)


if __name__ == "__main__":
    main()
