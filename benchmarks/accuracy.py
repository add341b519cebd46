"""Accuracy, log-loss, calibration and fit time of TunedNaiveBayes and its peers, on real data."""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from harness import duration, machine, markdown, parser, publish
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from tallybayes import NaiveBayes, TunedNaiveBayes

TOKEN = r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|[^\w\s]"  # a Chinese character, a word or a punctuation mark
CALIBRATED_ROWS = 1000  # with fewer test rows, the calibration error is mostly noise
PLAIN, TUNED = "NaiveBayes", "TunedNaiveBayes"
PROTOCOL = f"""\
Tables are scored by three stratified, shuffled folds, without classes of under five rows. Their peers keep
their defaults, get one-hot categories and imputed, scaled numbers, and are spared strings that never repeat.
Corpora are scored on their test splits; the SVM gets words, Chinese characters, punctuation and their pairs.
Figures are means over the sets. The calibration error is the top label's, in ten bins, on the sets with
{CALIBRATED_ROWS:,} test rows or more. Fit time is the sum, with one row predicted after each fit; its ratio
is to the last model's.
"""

Split = tuple[Any, np.ndarray, Any, np.ndarray]


def category_columns(X: Any) -> list[str]:
    """Strings that never repeat tell the peers nothing, and would make them look many times slower."""
    return [name for name, cells in X.select_dtypes(exclude="number").items() if not cells.is_unique]


def encoded(classifier: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, category_columns),
    )
    return make_pipeline(encoder, classifier)


def table_splits(path: Path) -> Iterator[Split]:
    frame = pl.read_csv(path, infer_schema_length=None).filter(pl.len().over("label") >= 5)
    X, y = frame.drop("label").to_pandas(), frame["label"].to_numpy()
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def text_splits(path: Path) -> Iterator[Split]:
    frame = pl.read_csv(path, infer_schema=False).with_columns(pl.col("text").fill_null(""))
    train, test = (frame.filter(split=name) for name in ("train", "test"))
    yield train["text"].to_list(), train["label"].to_numpy(), test["text"].to_list(), test["label"].to_numpy()


class Suite(NamedTuple):
    splits: Callable[[Path], Iterator[Split]]
    peers: dict[str, Callable[[], Any]]  # the last is the one to beat


SUITES = {
    "tables": Suite(
        table_splits,
        {
            "Logistic regression": lambda: encoded(LogisticRegression()),
            "HistGradientBoosting": lambda: encoded(HistGradientBoostingClassifier(random_state=0)),
        },
    ),
    "text": Suite(
        text_splits,
        {
            "tf-idf + LinearSVC": lambda: make_pipeline(
                TfidfVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), sublinear_tf=True),
                LinearSVC(random_state=0),
            )
        },
    ),
}


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    bins = np.minimum((confidence * 10).astype(int), 9)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def measure(model: Any, split: Split) -> list[float]:
    """Accuracy, log-loss, calibration error and seconds to fit. NaN stands for what does not apply."""
    X, y, X_test, y_test = split
    start = time.perf_counter()
    model.fit(X, y).predict(X_test[:1])  # tallybayes leaves its estimation to the first prediction
    seconds = time.perf_counter() - start
    if not hasattr(model, "predict_proba"):
        return [model.score(X_test, y_test), np.nan, np.nan, seconds]
    probabilities, truth = model.predict_proba(X_test), np.searchsorted(model.classes_, y_test)
    right = probabilities.argmax(axis=1) == truth
    loss = -np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-15)).mean()
    error = calibration_error(probabilities.max(axis=1), right) if len(right) >= CALIBRATED_ROWS else np.nan
    return [right.mean(), loss, error, seconds]


def figure(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.3f}"


def summary_table(models: list[str], results: np.ndarray) -> str:
    rows, seconds = [], results[:, :, 3].sum(axis=0)
    for j, model in enumerate(models):
        accuracy, loss, errors, _ = results[:, j].T
        error = np.nan if np.isnan(errors).all() else np.nanmean(errors)
        times = duration(seconds[j]), f"{seconds[j] / seconds[-1]:.2f}"
        rows.append([model, f"{accuracy.mean():.4f}", figure(loss.mean()), figure(error), *times])
    return markdown(["Model", "Accuracy", "Log-loss", "Calibration error", "Fit time", "Time ratio"], rows)


def detail_table(names: list[str], models: list[str], results: np.ndarray) -> str:
    """Bold marks the sets that the tuned model loses."""
    rows = []
    for name, result in zip(names, results, strict=True):
        accuracies = result[:, 0].round(3)
        gap = 100 * (accuracies[1] - np.delete(accuracies, 1).max())
        losses = figure(result[1, 1]), figure(result[1, 2])
        rows.append(
            [name, *map(figure, accuracies), f"**{gap:+.1f}**" if gap < 0 else f"{gap:+.1f}", *losses]
        )
    header = ["Set", *models, "Points over the best other", "Tuned log-loss", "Tuned calibration error"]
    return markdown(header, rows)


def run(title: str, suite: Suite, paths: list[Path]) -> str:
    makers = {PLAIN: NaiveBayes, TUNED: TunedNaiveBayes, **suite.peers}
    names, measured = [path.name.partition(".")[0] for path in paths], []
    X, y, X_test, _ = next(suite.splits(paths[0]))
    step = max(1, len(y) // 500)
    for make in makers.values():  # compile and import before any clock starts
        make().fit(X[::step], y[::step]).predict(X_test[:1])
    for name, path in zip(names, paths, strict=True):
        folds = np.array(
            [[measure(make(), split) for make in makers.values()] for split in suite.splits(path)]
        )
        measured.append(np.column_stack([folds[:, :, :3].mean(axis=0), folds[:, :, 3].sum(axis=0)]))
        print(name, *(f"{accuracy:.3f}" for accuracy in measured[-1][:, 0]), flush=True)
    results, models = np.array(measured), list(makers)
    worst = 100 * (results[:, 1, 0] - results[:, 0, 0]).min()
    return "\n\n".join(
        [
            f"### {title.capitalize()}: {len(names)} sets",
            summary_table(models, results),
            f"At worst, tuning changes a set's accuracy by {worst:+.1f} points. Each set's accuracy, "
            "with the tuned model's losses in bold:",
            detail_table(names, models, results),
        ]
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("only", nargs="*", help="tables, text or the names of sets; all by default")
    options = arguments.parse_args()
    if options.data is None:
        arguments.error("give --data the folder that holds tables/ and text/")
    if options.only and options.write:
        arguments.error("--write takes a run of all the sets")
    warnings.simplefilter("ignore", UserWarning)
    sections = []
    for title, suite in SUITES.items():
        paths = [
            path
            for path in sorted((options.data / title).glob("*.csv*"))
            if not options.only or {title, path.name.partition(".")[0]} & set(options.only)
        ]
        if paths:
            sections.append(run(title, suite, paths))
    if not sections:
        arguments.error(f"no such sets are in {options.data}")
    publish("accuracy", "\n\n".join([PROTOCOL + machine(), *sections]), options.write)


if __name__ == "__main__":
    main()
