"""Accuracy with an encoder, from a hundred rows and from thousands, beside a regression on its vectors."""

import textwrap
import time
import warnings

import numpy as np
import polars as pl
from harness import machine, markdown, parser, publish
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

from tallybayes import TunedNaiveBayes

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Each corpus has its encoder, and the most rows that its large sample may have.
CORPORA = {
    "short/banking77": (ENGLISH, 15_000),
    "short/clinc150": (ENGLISH, 15_000),
    "short/tweet_emotion": (ENGLISH, 15_000),
    "text/trec": (ENGLISH, 15_000),
    "text/cr": (ENGLISH, 15_000),
    "text/waimai_10k": (MULTILINGUAL, 3000),
    "text/thucnews_titles": (MULTILINGUAL, 3000),
}
FEW_ROWS, FEWEST_IN_CLASS, DRAWS, TESTED, TIMED = 100, 10, 5, 2000, 1000
MODELS = ["Tuned words", "Regression on the vectors", "Tuned, with the encoder"]


def samples(path, most):
    """Return the large sample, some small ones from within it, and the test rows."""
    frame = pl.read_csv(path, infer_schema=False).with_columns(pl.col("text").fill_null(""))
    train, test = (
        frame.filter(split=name).sample(fraction=1, shuffle=True, seed=0) for name in ("train", "test")
    )
    large, each = train[:most], max(FEW_ROWS // train["label"].n_unique(), FEWEST_IN_CLASS)
    is_early = pl.int_range(pl.len()).over("label") < each
    small = [large.sample(fraction=1, shuffle=True, seed=seed).filter(is_early) for seed in range(DRAWS)]
    return large, small, test[:TESTED]


def accuracies(train, test, encode):
    (X, y), (new, truth) = ((each["text"].to_list(), each["label"].to_numpy()) for each in (train, test))
    regressions = (LogisticRegression(C=C, max_iter=1000).fit(encode(X), y) for C in (3, 30))
    return [
        TunedNaiveBayes().fit(X, y).score(new, truth),
        max(each.score(encode(new), truth) for each in regressions),
        TunedNaiveBayes(encoder=encode).fit(X, y).score(new, truth),
    ]


def measure(path, encoder, most):
    """Return the rows and the accuracies of the small samples, and then those of the large one."""
    large, small, test = samples(path, most)
    texts = pl.concat([large, test])["text"].unique(maintain_order=True).to_list()
    vectors = dict(zip(texts, SentenceTransformer(encoder).encode(texts), strict=True))

    def encode(texts):
        return np.array([vectors[text] for text in texts])

    few = np.mean([accuracies(each, test, encode) for each in small], axis=0)
    found = [[small[0].height, *few], [large.height, *accuracies(large, test, encode)]]
    print(path.name, np.round(found, 3).tolist(), flush=True)
    return found


def texts_a_second(path, encoder):
    """Return how many new texts a tuned model predicts in a second, with the encoder and without it."""
    _, (few, *_), test = samples(path, 3000)
    texts, rates = test["text"].unique(maintain_order=True)[:TIMED].to_list(), []
    for own in (encoder, None):
        model = TunedNaiveBayes(encoder=own).fit(few["text"].to_list(), few["label"])
        model.predict(few["text"].to_list())
        start = time.perf_counter()
        model.predict(texts)
        rates.append(len(texts) / (time.perf_counter() - start))
    return [encoder, path.name.partition(".")[0], *(f"{float(f'{rate:.2g}'):,.0f}" for rate in rates)]


def main():
    arguments = parser(__doc__)
    options = arguments.parse_args()
    if options.data is None:
        arguments.error("give --data the folder that holds text and short")
    warnings.simplefilter("ignore", UserWarning)
    paths = {name: options.data / f"{name}.csv.gz" for name in CORPORA}
    rates = [texts_a_second(paths[name], CORPORA[name][0]) for name in ("text/cr", "text/thucnews_titles")]
    results = np.array([measure(paths[name], *own) for name, own in CORPORA.items()])

    sizes = [
        f"About {FEW_ROWS}, or {FEWEST_IN_CLASS} of each class",
        "{:,.0f} to {:,.0f}".format(*np.percentile(results[:, 1, 0], [0, 100])),
    ]
    means = [
        [size, *(f"{each:.3f}" for each in own[1:])]
        for size, own in zip(sizes, results.mean(axis=0), strict=True)
    ]
    details = [
        [name.partition("/")[2], f"{rows:,.0f}", *(f"{each:.3f}" for each in found)]
        for name, both in zip(CORPORA, results, strict=True)
        for rows, *found in both
    ]
    method = (
        f"`benchmarks/encoders.py`. Each corpus is scored on up to {TESTED:,} test rows. A small sample has "
        f"equally many rows of each class, and its figure is the mean of {DRAWS} draws. Each text is encoded "
        "once, and both models get those vectors. The regression is scikit-learn's, with the better of C = 3 "
        "and 30 on the test rows. Our constants were chosen with these corpora in view. "
        f"{machine('sentence-transformers', 'torch')}"
    )
    parts = [
        textwrap.fill(method, 120),
        markdown([f"Rows: mean accuracy on {len(CORPORA)} corpora", *MODELS], means),
        "Here is each corpus. The last two are Chinese, and use the multilingual encoder.",
        markdown(["Corpus", "Rows", *MODELS], details),
        f"The cost, in predicting up to {TIMED:,} new texts in one call:",
        markdown(["Encoder", "Corpus", "Texts a second", "Without the encoder"], rates),
    ]
    publish("encoders", "\n\n".join(parts), options.write)


if __name__ == "__main__":
    main()
