"""How a model fares in use: its budget, corrections and a half-life, and what it costs to know its rows."""

import tempfile
import warnings
from contextlib import closing
from pathlib import Path
from unittest import mock

import harness
import numpy as np
import polars as pl

import tallybayes as tb
from tallybayes._server.served import LearningModel
from tallybayes._tasks.overlap import Sampler

SPLITS, SHUFFLES = 100, 5
KINDS = tb.NaiveBayes, tb.TunedNaiveBayes
MONTH = 30 * 48  # electricity has a row for each half hour


def rows_of(folder, name):
    frame = pl.read_csv(folder / f"{name}.csv.gz", infer_schema_length=None).drop("split", strict=False)
    return frame.drop("label"), frame["label"].to_numpy()


def split(rows, seed, *cuts):
    return np.split(np.random.default_rng(seed).permutation(rows), cuts)


def budgets(folder):
    table = []
    cases = [("text/sms_spam", 0.005, None), ("tables/spambase", 0.01, None), ("text/mr", 0.01, 600)]
    for name, most, first in cases:
        X, y = rows_of(folder, name)
        classes, sizes = np.unique(y, return_counts=True)
        positive, cells = classes[sizes.argmin()], []
        for kind in KINDS:
            rates = []
            for seed in range(SPLITS):
                learned = 2 * len(y) // 3
                start, later, new = split(len(y), seed, first or learned, learned)
                model = kind(budget={"positive": positive, "max_fpr": most}).fit(X[start], y[start])
                if len(later):
                    model.partial_fit(X[later], y[later])
                rates.append(np.mean(model.predict(X[new])[y[new] != positive] == positive))
            cells += [np.count_nonzero(np.array(rates) <= most), f"{np.mean(rates):.2%}"]
        how = "" if first is None else f", trained on {first} and updated"
        table.append([name.partition("/")[2] + how, f"{most:.1%}", *cells])
    header = ["Set", "Budget", "Plain: held", "Its mean rate", "Tuned: held", "Its mean rate"]
    method = (
        f"A budget for the false-positive rate, in {SPLITS} random splits. The model learns two thirds of "
        "the rows, and the budget has held if the last third keeps it."
    )
    return method, harness.markdown(header, table)


def corrections(folder, scratch):
    frame = pl.read_csv(folder / "short" / "banking77.csv.gz")
    train, test = frame.filter(split="train"), frame.filter(split="test")
    results = []
    for seed in range(SHUFFLES):
        first, later = (train[rows] for rows in split(len(train), seed, 6000))
        model = tb.TunedNaiveBayes().fit(first["text"], first["label"])
        wrong = later.filter(pl.Series(model.predict(later["text"])) != later["label"])
        models = [model]
        for correct in (False, True):
            model.save(path := scratch / f"{seed}-{correct}.tb")
            with closing(LearningModel(str(path))) as served:
                for text, label in wrong.select("text", "label").rows():
                    served.learn([text], [label], [None], correct)
                served.save()
            models.append(tb.load(path))
        results.append([[m.score(rows["text"], rows["label"]) for rows in (wrong, test)] for m in models])
    names = "No lessons", "One lesson each", "Corrections"
    table = [
        [name, *(f"{own.mean():.3f} ({own.min():.3f} to {own.max():.3f})" for own in measures)]
        for name, measures in zip(names, np.transpose(results, (1, 2, 0)), strict=True)
    ]
    method = (
        "A tuned model learns 6,000 of banking77's training tickets, and is then taught those of the others "
        f"that it routes wrongly, one by one. Each figure is the mean and the range of {SHUFFLES} shuffles."
    )
    return method, harness.markdown(["Taught", "Accuracy on those tickets", "On the test set"], table)


def half_lives(folder):
    X, y = rows_of(folder, "work/electricity")
    time, table = np.arange(len(y)), []
    for days in (None, 90, 30, 7):
        table.append([f"{days} days" if days else "None"])
        for kind in KINDS:
            model, right = kind(half_life=days and 48 * days), 0
            for end in range(MONTH, len(y), MONTH):
                model.fit(X[:end], y[:end], time=time[:end])
                right += np.sum(model.predict(X[end : end + MONTH]) == y[end : end + MONTH])
            table[-1].append(f"{right / (len(y) - MONTH):.3f}")
    method = "Accuracy on electricity, where each month is scored by a model of the earlier ones."
    return method, harness.markdown(["Half-life", "Plain", "Tuned"], table)


def alarms(folder):
    table = []
    for name in ("tables/nursery", "tables/titanic", "tables/adult", "text/sms_spam"):
        X, y = rows_of(folder, name)
        raised = np.zeros(3, int)
        for seed in range(SPLITS):
            learned, new = split(len(y), seed, len(y) // 2)
            model = tb.NaiveBayes().fit(X[learned], y[learned])
            for case, share in enumerate((0, 0.25, 1)):
                rows = np.append(learned[: (count := int(share * len(new)))], new[count:])
                with warnings.catch_warnings(record=True, action="always", category=tb.Note) as notes:
                    model.evaluate(X[rows], y[rows])
                raised[case] += any("flatter" in str(note.message) for note in notes)
        table.append([name.partition("/")[2], *raised])
    method = (
        f"How often, in {SPLITS} splits, `evaluate` says that a plain model without IDs has learned the "
        "rows. The model learns half of the set, and is evaluated on as many rows."
    )
    return method, harness.markdown(["Set", "None learned", "A quarter", "All"], table)


def costs(folder, scratch):
    def size(model):
        model.save(scratch / "m.tb")
        return (scratch / "m.tb").stat().st_size

    def unsampled(*arguments):
        with mock.patch.object(Sampler, "of", lambda model: Sampler(False, False, 0)):
            return tb.NaiveBayes().fit(*arguments)

    random = np.random.default_rng(0)
    inputs = {
        "1,000,000 rows of 20 numbers": (random.normal(size=(10**6, 20)), random.integers(3, size=10**6))
    }
    for name in ("tables/spambase", "tables/adult", "work/flights", "text/mr", "text/imdb"):
        inputs[name.partition("/")[2]] = rows_of(folder, name)
    inputs["adult, from its file"] = (tb.read(folder / "tables" / "adult.csv.gz"),)
    table = []
    for name, own in inputs.items():
        bare, sampled = size(unsampled(*own)), size(tb.NaiveBayes().fit(*own))
        before, after = harness.race(lambda: unsampled(*own), lambda: tb.NaiveBayes().fit(*own), rounds=41)  # noqa: B023
        table.append(
            [
                name,
                harness.duration(before),
                f"{after / before - 1:+.0%}",
                f"{(sampled - bare) / 1000:.1f} kB",
                "",
            ]
        )
        if len(own) == 2:
            listed = size(tb.NaiveBayes().fit(*own, ids=np.arange(len(own[1]))))
            table[-1][-1] = f"{(listed - bare) / len(own[1]):.1f}"
    header = ["Rows", "Fit without fingerprints", "With them", "Their size", "Bytes a row, with IDs too"]
    return "What a plain model pays to know its rows. " + harness.machine(), harness.markdown(header, table)


if __name__ == "__main__":
    warnings.simplefilter("ignore", tb.Note)
    parser = harness.parser(__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["budgets", "corrections", "half-lives", "alarms", "costs"]
    )
    arguments = parser.parse_args()
    if (data := arguments.data) is None:
        raise SystemExit("This needs the data sets: give --data, or set TALLYBAYES_DATA.")
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "budgets": lambda: budgets(data),
            "corrections": lambda: corrections(data, Path(folder)),
            "half-lives": lambda: half_lives(data),
            "alarms": lambda: alarms(data),
            "costs": lambda: costs(data, Path(folder)),
        }
        for part in arguments.parts:
            harness.publish(f"upkeep-{part}", "\n\n".join(parts[part]()), arguments.write)
