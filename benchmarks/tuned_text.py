"""The speed and the size of TunedNaiveBayes on text."""

import itertools
import re
import tempfile
import warnings
from functools import partial
from pathlib import Path

import fasttext
import polars as pl
from harness import duration, machine, markdown, parser, publish, race

import tallybayes as tb

PROTOCOL = """\
fastText has word pairs, 25 epochs and otherwise its defaults. Its text is split beforehand, and it gives
every class's probability, as tallybayes does. A step learns or forgets one text and then predicts another.
"""
STEPS = 100


def corpus(folder, name):
    frame = pl.read_csv(folder / f"{name}.csv.gz")
    train, test = (frame.filter(split=split) for split in ("train", "test"))
    test = test.sample(10 * STEPS, seed=0)
    return train["text"].to_list(), train["label"].to_list(), test["text"].to_list(), test["label"].to_list()


def one_text(tuned, X, y, queries, scratch):
    def split(text):
        return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))

    lines = scratch / "fasttext.txt"
    lines.write_text("".join(f"__label__{label} {split(text)}\n" for text, label in zip(X, y, strict=True)))
    peer = fasttext.train_supervised(str(lines), wordNgrams=2, epoch=25, verbose=0)
    prepared = [[split(text)] for text in queries]
    runners = [
        lambda: [tuned.predict_proba_one(text) for text in queries],
        lambda: [peer.predict(text, k=-1) for text in prepared],
    ]
    for runner in runners:
        runner()
    return [seconds / len(queries) for seconds in race(*runners, rounds=9)]


def steps(tuned, plain, queries, labels):
    """For the tuned model and the plain one, the time of learning and that of forgetting."""

    def run(method):
        for (text, label), query in zip(
            itertools.islice(zip(queries, labels, strict=True), STEPS), queries[-STEPS:], strict=True
        ):
            method([text], [label]).predict_proba_one(query)

    runners = [
        partial(run, getattr(model, name)) for model in (tuned, plain) for name in ("partial_fit", "forget")
    ]
    for runner in runners:
        runner()
    return [seconds / STEPS for seconds in race(*runners, rounds=7)]


def loading(model, query, path):
    model.save(path)
    (seconds,) = race(lambda: tb.load(path).predict_proba_one(query))
    return f"{path.stat().st_size / 1e6:.1f} MB", duration(seconds)


def row(work, ours, peer, theirs):
    return [work, duration(ours), peer, duration(theirs), f"{ours / theirs:.2f}"]


def main():
    arguments = parser(__doc__).parse_args()
    warnings.simplefilter("ignore", tb.Note)
    times, files = [], []
    with tempfile.TemporaryDirectory() as folder:
        for path in ("short/banking77", "text/imdb"):
            name, scratch = Path(path).name, Path(folder)
            X, y, queries, labels = corpus(arguments.data, path)
            tuned, plain = tb.TunedNaiveBayes().fit(X, y), tb.NaiveBayes().fit(X, y)
            files.append(
                [
                    name,
                    *(
                        each
                        for model in (tuned, plain)
                        for each in loading(model, queries[0], scratch / "model.tb")
                    ),
                ]
            )
            if name == "banking77":
                ours, theirs = one_text(tuned, X, y, queries, scratch)
                times.append(row(f"{name}: `predict_proba_one`", ours, "fastText", theirs))
            learning, forgetting, plain_learning, _ = steps(tuned, plain, queries, labels)
            times.append(row(f"{name}: a step of `partial_fit`", learning, "NaiveBayes", plain_learning))
            times.append(row(f"{name}: a step of `forget`", forgetting, "A step of `partial_fit`", learning))
    parts = [
        f"`benchmarks/tuned_text.py`. {machine('fasttext-wheel')} {PROTOCOL}".strip(),
        markdown(["Work", "Tuned", "Beside", "Its time", "Time ratio"], times),
        markdown(["Model file", "Tuned", "Load and predict", "Plain", "Load and predict"], files),
    ]
    publish("tuned text", "\n\n".join(parts), arguments.write)


if __name__ == "__main__":
    main()
