"""NaiveBayes and the command line against scikit-learn, on real tables and text."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import duration, machine, markdown, parser, publish, race
from peer_train import MixedNB
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from tallybayes import NaiveBayes, load

HERE = Path(__file__).parent
COMMAND = str(Path(sys.executable).with_name("tallybayes"))
PENGUINS = HERE.parent / "examples" / "penguins.csv"
ROUNDS = 5


def line(work, peer, one, every, reading=None):
    ours = (f"{duration(own)} ({peer / own:.1f}×)" for own in (one, every))
    return [work, duration(peer), *ours, duration(reading) if reading else ""]


def read(X):
    """The least that any method must do: encode each text, or find each column's largest cell."""
    return [text.encode() for text in X] if isinstance(X, list) else [column.max() for column in X]


def fit_and_predict(name, peer, options, X, y, check):
    """Yields two lines, and returns the fitted peer and model."""
    ours = [NaiveBayes(**options, n_jobs=n_jobs) for n_jobs in (1, -1)]
    expected = peer.fit(X, y).predict_proba(X)
    for model in ours:
        check(model.fit(X, y).predict_proba(X), expected)
    models = [peer, *ours]
    fits = [lambda model=model: model.fit(X, y).predict_proba(X[:1]) for model in models]
    yield line(f"{name}: fit", *race(*fits, partial(read, X), rounds=ROUNDS))
    predictions = [partial(model.predict_proba, X) for model in models]
    yield line(f"{name}: predict_proba", *race(*predictions, partial(read, X), rounds=ROUNDS))
    return peer, ours[1]


def one_row(work, peer, model, peer_rows, rows, check):
    check(
        np.array([list(model.predict_proba_one(row).values()) for row in rows]),
        np.vstack([peer.predict_proba(row) for row in peer_rows]),
    )
    theirs, ours = race(
        lambda: [peer.predict_proba(row) for row in peer_rows],
        lambda: [model.predict_proba_one(row) for row in rows],
        rounds=9,
    )
    return [
        work,
        duration(theirs / len(rows)),
        f"{duration(ours / len(rows))} ({theirs / ours:.1f}×)",
        "",
        "",
    ]


def same_decisions(found, expected):
    """The tokenizers differ a little: ours keeps one-letter words."""
    assert (found.argmax(axis=1) == expected.argmax(axis=1)).mean() > 0.97


def same_probabilities(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


def text(data):
    def peer():
        return make_pipeline(CountVectorizer(), MultinomialNB())

    imdb = pl.read_csv(data / "text" / "imdb.csv.gz")
    X, y = imdb["text"].to_list(), imdb["label"].to_list()
    yield from fit_and_predict("imdb, 50,000 strings", peer(), {}, X, y, same_decisions)
    sms = pl.read_csv(data / "text" / "sms_spam.csv.gz")
    X, y = sms["text"].to_list(), sms["label"].to_list()
    models = peer().fit(X, y), NaiveBayes().fit(X, y)
    yield one_row("One SMS", *models, [[each] for each in X[:500]], X[:500], same_decisions)


def table(data, scratch):
    # The peer cannot skip missing cells, so both sides get them as a category.
    adult = pl.read_csv(data / "tables" / "adult.csv.gz").fill_null("unknown")
    adult = pl.concat([adult] * 21).head(1_000_000).rechunk()
    X, y = adult.drop("label"), adult["label"]
    peer = MixedNB(X.select(pl.selectors.numeric()).columns, X.select(pl.selectors.string()).columns)
    peer, model = yield from fit_and_predict(
        "adult, 1M rows in Polars", peer, {"ddof": 0}, X, y, same_probabilities
    )
    rows = X.head(500)
    yield one_row(
        "One adult row", peer, model, list(rows.iter_slices(1)), rows.to_dicts(), same_probabilities
    )

    adult.write_csv(path := scratch / "adult.csv")
    train = [COMMAND, "train", path, "--label", "label", "--ddof", "0", "-o", scratch / "adult.tb"]
    runners = [
        partial(run, sys.executable, HERE / "peer_train.py", path, scratch / "adult.pickle"),
        partial(run, *train, "--n-jobs", "1", POLARS_MAX_THREADS="1"),
        partial(run, *train),
    ]
    for runner in runners:
        runner()
    same_probabilities(load(scratch / "adult.tb").predict_proba(rows), peer.predict_proba(rows))
    yield line("`tallybayes train`, 1M adult rows of CSV, whole process", *race(*runners, rounds=ROUNDS))


def run(*command, **environment):
    """Returns what the command printed as errors. Bytecode is cached, as an installed package has it."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    return subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stderr


def start_up(scratch):
    model = scratch / "penguins.tb"
    train = [COMMAND, "train", PENGUINS, "--label", "sex", "-o", model]
    predict = [COMMAND, "predict", model, PENGUINS]
    explain = [COMMAND, "explain", model, PENGUINS, "--row", "1"]
    imports = [sys.executable, "-c", "import polars, numpy"]
    runners = [partial(run, *command) for command in (imports, [COMMAND, "--help"], predict)]
    for command in (train, explain):
        run(*command)
    for runner in runners:
        runner()
    importing, asking, predicting = race(*runners, rounds=15)
    yield ['`python -c "import polars, numpy"`', duration(importing)]
    yield ["`tallybayes --help`", duration(asking)]
    ratio = f"{predicting / importing:.2f} times that import"
    yield ["`tallybayes predict` on 344 rows", f"{duration(predicting)} ({ratio})"]

    start, cache = time.perf_counter(), tempfile.mkdtemp(dir=scratch)
    printed = [run(*command, NUMBA_CACHE_DIR=cache) for command in (train, predict, explain)]
    yield [
        "The first `train`, `predict` and `explain`, with compiling",
        duration(time.perf_counter() - start),
    ]
    assert ["compiling" in each for each in printed] == [True, False, False]
    start = time.perf_counter()
    run(sys.executable, HERE / "compile_all.py", NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=scratch))
    yield ["Compiling every kernel", duration(time.perf_counter() - start)]


def main():
    options = parser(__doc__)
    options.add_argument("--start-up", action="store_true", help="Print only the times of starting.")
    arguments = options.parse_args()
    if arguments.start_up:
        with tempfile.TemporaryDirectory() as folder:
            return print(markdown(["Whole process", "Time"], list(start_up(Path(folder)))))
    if arguments.data is None:
        sys.exit("Give the folder of data sets: make bench DATA=path")
    with tempfile.TemporaryDirectory() as folder:
        lines = [*text(arguments.data), *table(arguments.data, Path(folder))]
        waits = list(start_up(Path(folder)))
    sections = [
        f"`benchmarks/speed.py`. {machine('pandas')} The text peer is `CountVectorizer` and "
        "`MultinomialNB`. The table peer is `OrdinalEncoder`, `CategoricalNB` and `GaussianNB`, combined, "
        "with pandas to read the CSV. Estimation is lazy, so each timed `fit` includes predicting one row. "
        "Reading the input is encoding each text as UTF-8, or finding each column's largest cell.",
        markdown(["Work", "Peer", "One thread", "All threads", "Reading the input"], lines),
        markdown(["Whole process", "Time"], waits),
    ]
    publish("speed", "\n\n".join(sections), arguments.write)


if __name__ == "__main__":
    main()
