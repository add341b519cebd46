"""What reasons cost beside predictions, and how well budgets and audits do on banking77."""

import warnings
from functools import partial

import harness
import numpy as np
import polars as pl

import tallybayes as tb

ROWS = 100_000
SEEDS = range(3)


def inputs(folder):
    """Each name with its rows, repeated to about ROWS, and the rows and labels to learn from."""
    random = np.random.default_rng(0)
    for columns in (10, 50):
        y = random.integers(2, size=ROWS)
        X = random.normal(size=(ROWS, columns)) + 0.3 * y[:, None]
        yield f"NumPy, {columns} columns", X, X[:10_000], y[:10_000]
    for name in ("tables/adult", "tables/letter", "text/sms_spam", "short/banking77"):
        frame = pl.read_csv(folder / f"{name}.csv.gz").drop("split", strict=False)
        X = frame.drop("label")
        yield name.partition("/")[2], pl.concat([X] * (ROWS // len(X)), rechunk=True), X, frame["label"]


def reasons(folder):
    rows = []
    for name, X, *training in inputs(folder):
        ratios = []
        for estimator in (tb.NaiveBayes, tb.TunedNaiveBayes):
            model = estimator().fit(*training)
            model.predict(X), model.reasons(X)  # to compile
            predicting, listing = harness.race(partial(model.predict, X), partial(model.reasons, X))
            ratios.append(f"{listing / predicting:.1f}×")
        rows.append([name, *ratios])
    return harness.markdown(["Time of three reasons, over that of `predict`", "Plain", "Tuned"], rows)


def banking(folder):
    frame = pl.read_csv(folder / "short" / "banking77.csv.gz")
    train, test = frame.filter(split="train"), frame.filter(split="test")
    classes, codes = np.unique(train["label"].to_numpy(), return_inverse=True)
    rows = []
    for name, estimator in (("Plain", tb.NaiveBayes), ("Tuned", tb.TunedNaiveBayes)):
        model, results = estimator().fit(train["text"], train["label"]), []
        for seed in SEEDS:
            held, rest = test.sample(fraction=1, shuffle=True, seed=seed).iter_slices(len(test) // 2)
            model.choose_threshold(held["text"], held["label"], min_accuracy=0.95, verbose=False)
            evaluation = model.evaluate(rest["text"], rest["label"])

            random, y = np.random.default_rng(seed), codes.copy()
            changed = random.choice(len(y), len(y) // 20, replace=False)
            y[changed] = (y[changed] + random.integers(1, len(classes), len(changed))) % len(classes)
            suspects = tb.audit(estimator(), train["text"], y, top=len(changed))["row"]
            results.append(
                [evaluation.answered, evaluation.answered_accuracy, np.isin(suspects, changed).mean()]
            )
        rows.append([name, *(f"{min(own):.1%} to {max(own):.1%}" for own in zip(*results, strict=True))])
    header = [f"banking77, {len(SEEDS)} seeds", "Answered at 95%", "Their accuracy", "Changed labels found"]
    return harness.markdown(header, rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", tb.Note)
    arguments = harness.parser(__doc__).parse_args()
    if arguments.data is None:
        raise SystemExit("This needs the data sets: give --data, or set TALLYBAYES_DATA.")
    tables = reasons(arguments.data), banking(arguments.data), harness.machine()
    harness.publish("decisions", "\n\n".join(tables), arguments.write)
