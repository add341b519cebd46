"""Several labels for one text: quality and time beside a linear SVM and fastText, and peak memory."""

import re
import sys
import tempfile
import time
from pathlib import Path

import harness
from streaming import COMMAND, run

LABELS, TEXTS, WORDS = 5000, 200_000, 50_000

# A text has one to four labels, two words of each label's own ten, and eight words drawn by Zipf's law.
WRITE_TEXTS = f"""
import sys, numpy as np, polars as pl
random, count = np.random.default_rng(0), int(sys.argv[2])
def zipf(size, exponent, shape):
    chances = np.arange(1, size + 1) ** -exponent
    return random.choice(size, shape, p=chances / chances.sum())
labels, own = zipf({LABELS}, 0.6, (count, 4)), random.integers({WORDS}, size=({LABELS}, 10))
rows = []
for drawn, common in zip(labels, zipf({WORDS}, 1.0, (count, 8))):
    tags = drawn[: random.integers(1, 5)]
    words = np.append(own[tags[:, None], random.integers(10, size=(len(tags), 2))], common)
    rows.append((" ".join(f"w{{w}}" for w in random.permutation(words)), "|".join(f"t{{k}}" for k in tags)))
pl.DataFrame(rows, ["text", "labels"], orient="row").write_csv(sys.argv[1])
"""
LIBRARY = """
import sys, polars as pl
from tallybayes import MultiLabelNaiveBayes
frame = pl.read_csv(sys.argv[1])
texts, labels = frame["text"].to_list(), frame["labels"].str.split("|").to_list()
assert len(MultiLabelNaiveBayes().fit(texts, labels).predict(texts)) == len(texts)
"""


# Each contender returns the labels that it gives each test text, and the likeliest one.


def tallybayes(texts, labels, tests):
    from tallybayes import MultiLabelNaiveBayes

    model = MultiLabelNaiveBayes().fit(texts, labels)
    return model.predict(tests), model.classes_[model.predict_proba(tests).argmax(axis=1)].tolist()


def svm(texts, labels, tests):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    words, binarizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), MultiLabelBinarizer()
    model = OneVsRestClassifier(LinearSVC()).fit(words.fit_transform(texts), binarizer.fit_transform(labels))
    margins = model.decision_function(words.transform(tests))
    given = (margins > 0) | (margins == margins.max(axis=1, keepdims=True))
    return binarizer.inverse_transform(given), binarizer.classes_[margins.argmax(axis=1)].tolist()


def fasttext(texts, labels, tests):
    """With the preparation and the settings of its tutorial on several labels."""
    import fasttext

    def prepared(text):
        return " ".join(re.sub(r"([.!?,'/()])", r" \1 ", text.lower()).split())

    with tempfile.TemporaryDirectory() as folder:
        lines = (
            " ".join([*(f"__label__{label}" for label in own), prepared(text)])
            for text, own in zip(texts, labels, strict=True)
        )
        (path := Path(folder, "train.txt")).write_text("\n".join(lines) + "\n", encoding="utf-8")
        settings = {"lr": 0.5, "epoch": 25, "wordNgrams": 2, "bucket": 200_000, "dim": 50, "loss": "ova"}
        model = fasttext.train_supervised(str(path), verbose=0, **settings)
    # By its own threshold: under NumPy 2, the probabilities that it returns for a list of texts are wrong.
    tests = list(map(prepared, tests))
    sure, best = (
        [[label.removeprefix("__label__") for label in own] for own in model.predict(tests, **options)[0]]
        for options in ({"k": -1, "threshold": 0.5}, {"k": 1})
    )
    return [own or first for own, first in zip(sure, best, strict=True)], [first for (first,) in best]


CONTENDERS = {"tallybayes": tallybayes, "LinearSVC": svm, "fastText": fasttext}


def quality(path):
    import polars as pl

    frame = pl.read_csv(path).with_columns(pl.col("labels").str.split("|"))
    train, test = (frame.filter(split=split) for split in ("train", "test"))
    texts, labels, truth = train["text"].to_list(), train["labels"].to_list(), test["labels"].to_list()
    results = {}
    for name, contender in CONTENDERS.items():
        contender(texts[:300], labels[:300], texts[:300])  # to import and compile
        harness.settle()
        start = time.perf_counter()
        given, best = contender(texts, labels, test["text"].to_list())
        seconds = time.perf_counter() - start
        right = sum(len({*own} & {*true}) for own, true in zip(given, truth, strict=True))
        precision = sum(label in true for label, true in zip(best, truth, strict=True)) / len(truth)
        results[name] = precision, 2 * right / sum(map(len, [*given, *truth])), seconds
    title = f"{path.name.split('.')[0]}, {frame['labels'].explode().n_unique()} labels"
    for name, (precision, f1, seconds) in results.items():
        ratio = seconds / results["LinearSVC"][2]
        yield title, name, f"{precision:.3f}", f"{f1:.3f}", harness.duration(seconds), f"{ratio:.2f}"


def memory(texts):
    with tempfile.TemporaryDirectory() as folder:
        data, model, output = (Path(folder, name) for name in ("tags.csv", "tags.model", "predicted.csv"))
        run(sys.executable, "-c", WRITE_TEXTS, data, texts)
        jobs = {
            "`fit` and `predict`": [sys.executable, "-c", LIBRARY, data],
            "`train`": [*COMMAND, "train", data, "--label", "labels", "--label-separator", "|", "-o", model],
            "`predict`": [*COMMAND, "predict", model, data, "-o", output],
        }
        results = {name: run(*arguments) for name, arguments in jobs.items()}
    for name, done in results.items():
        ratio = done.seconds / results["`train`"].seconds
        yield name, harness.duration(done.seconds), f"{ratio:.2f}", f"{done.peak_bytes / 1e6:,.0f} MB"


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--texts", type=int, default=TEXTS, help="how many the memory test has; 0 skips it")
    arguments = parser.parse_args()
    tables = []
    if arguments.texts:  # first, while this process is small
        title = f"{LABELS:,} labels on {arguments.texts:,} generated texts"
        header = [title, "Time", "In the time of `train`", "Peak memory"]
        tables.append(harness.markdown(header, list(memory(arguments.texts))))
    if arguments.data:
        rows = [row for path in sorted(arguments.data.glob("tags/*.csv.gz")) for row in quality(path)]
        header = [
            "Set",
            "Model",
            "Precision at 1",
            "Micro F1",
            "Train and predict",
            "Share of the SVM's time",
        ]
        tables.insert(0, harness.markdown(header, rows))
    harness.publish("tags", "\n\n".join([*tables, harness.machine()]), arguments.write)


if __name__ == "__main__":
    main()
