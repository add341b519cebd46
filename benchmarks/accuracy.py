"""Accuracy, log-loss, calibration and fit time of TunedNaiveBayes and its peers, on real data."""

import textwrap
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from harness import duration, machine, markdown, parser, publish
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from tallybayes import NaiveBayes, TunedNaiveBayes

TOKEN = r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|[^\w\s]"  # a Chinese character, a word or a punctuation mark
CALIBRATED_ROWS = 1000  # with fewer test rows, the calibration error is mostly noise
PLAIN, TUNED = "NaiveBayes", "TunedNaiveBayes"
CODES = {"flight", "RESOURCE", "MGR_ID"}  # with the ROLE_ columns, the numbers that are named as categories
DATES = {"scheduled": "%Y-%m-%d %H:%M", "date_first_hired": "%m/%d/%Y"}
WITH_TEXT = "game_genre"  # whose titles the boosters cannot read
MEASURES = f"""\
Figures are means over the sets. The calibration error is the top label's, in ten bins, on the sets with
{CALIBRATED_ROWS:,} test rows or more. Fit time is the sum, with one row predicted after each fit; its ratio
is to the last model's."""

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


def prepared(X: pd.DataFrame) -> pd.DataFrame:
    """As a booster's user would prepare the columns: dates in parts, codes as categories, and no row IDs."""
    columns = {}
    for name, cells in X.drop(columns="RespondentID", errors="ignore").items():
        if name in DATES:
            dates = pd.to_datetime(cells, format=DATES[name]).dt
            columns |= {
                part: getattr(dates, part) for part in ("year", "month", "day", "day_of_week", "hour")
            }
        elif name in CODES or name.startswith("ROLE_") or not pd.api.types.is_numeric_dtype(cells):
            columns[name] = cells.fillna("").astype(str).astype("category")
        else:
            columns[name] = cells
    return pd.DataFrame(columns)


def catboost() -> Any:
    from catboost import CatBoostClassifier

    class WithCategories(CatBoostClassifier):
        def fit(self, X: pd.DataFrame, y: np.ndarray) -> Any:
            return super().fit(X, y, cat_features=list(X.select_dtypes("category")))

    return make_pipeline(FunctionTransformer(prepared), WithCategories(verbose=0, allow_writing_files=False))


def word_weights() -> TfidfVectorizer:
    return TfidfVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), sublinear_tf=True)


def character_svm() -> Any:
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(word_weights(), characters), LinearSVC(random_state=0))


def table_splits(path: Path) -> Iterator[Split]:
    frame = pl.read_csv(path, infer_schema_length=None).filter(pl.len().over("label") >= 5)
    X, y = frame.drop("label").to_pandas(), frame["label"].to_numpy()
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def work_splits(path: Path) -> Iterator[Split]:
    frame = pl.read_csv(path, infer_schema_length=None)
    X, y = frame.drop("label", "split").to_pandas(), frame["label"].to_numpy()
    train = (frame["split"] == "train").to_numpy()
    yield X[train], y[train], X[~train], y[~train]


def text_splits(path: Path) -> Iterator[Split]:
    frame = pl.read_csv(path, infer_schema=False).with_columns(pl.col("text").fill_null(""))
    train, test = (frame.filter(split=name) for name in ("train", "test"))
    yield train["text"].to_list(), train["label"].to_numpy(), test["text"].to_list(), test["label"].to_numpy()


class Suite(NamedTuple):
    protocol: str
    splits: Callable[[Path], Iterator[Split]]
    peers: dict[str, Callable[[], Any]]  # the last is the one to beat


SUITES = {
    "tables": Suite(
        "Each table is scored by three stratified, shuffled folds, without classes of under five rows. The "
        "peers keep their defaults, get one-hot categories and imputed, scaled numbers, and are spared "
        "strings that never repeat.",
        table_splits,
        {
            "Logistic regression": lambda: encoded(LogisticRegression()),
            "HistGradientBoosting": lambda: encoded(HistGradientBoostingClassifier(random_state=0)),
        },
    ),
    "text": Suite(
        "Each corpus is scored on its test split. The SVM gets words, Chinese characters, punctuation and "
        "their pairs.",
        text_splits,
        {"tf-idf + LinearSVC": lambda: make_pipeline(word_weights(), LinearSVC(random_state=0))},
    ),
    "work": Suite(
        "Each table is scored on its test split, which for electricity, flights and weather is the last "
        "third in time. tallybayes gets the columns as they are. The boosters keep their defaults, and get "
        "dates in parts and codes as categories.",
        work_splits,
        {"LightGBM": lambda: make_pipeline(FunctionTransformer(prepared), LGBMClassifier(verbose=-1))},
    ),
    "short": Suite(
        "Each corpus is scored on its test split. The SVM gets words, their pairs, and the runs of 2 to 5 "
        "characters in each word.",
        text_splits,
        {"Word and character LinearSVC": character_svm},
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
        gap = 100 * (accuracies[1] - np.nanmax(np.delete(accuracies, 1)))
        losses = figure(result[1, 1]), figure(result[1, 2])
        rows.append(
            [name, *map(figure, accuracies), f"**{gap:+.1f}**" if gap < 0 else f"{gap:+.1f}", *losses]
        )
    header = ["Set", *models, "Points over the best other", "Tuned log-loss", "Tuned calibration error"]
    return markdown(header, rows)


def out_of_scope(path: Path, queries: Path) -> str:
    X, y, _, _ = next(text_splits(path))
    texts = pl.read_csv(queries)["text"].to_list()
    plain, tuned = (
        (make().fit(X, y).predict_proba(texts).max(axis=1) > 0.9).mean()
        for make in (NaiveBayes, TunedNaiveBayes)
    )
    return (
        f"Of {len(texts):,} queries that belong to no class of {name_of(path)}, the tuned model gives "
        f"{tuned:.1%} a class with a probability above 0.9, and the plain model {plain:.1%}."
    )


def name_of(path: Path) -> str:
    return path.name.partition(".")[0]


def measure_set(suite: Suite, makers: dict[str, Callable[[], Any]], path: Path) -> np.ndarray:
    """By model: what `measure` gives, over all the splits."""
    skipped = catboost if name_of(path) == WITH_TEXT else None  # thousands of trees for each of many classes
    folds = np.array(
        [
            [[np.nan] * 4 if make is skipped else measure(make(), split) for make in makers.values()]
            for split in suite.splits(path)
        ]
    )
    print(name_of(path), *map(figure, folds[:, :, 0].mean(axis=0)), flush=True)
    return np.column_stack([folds[:, :, :3].mean(axis=0), folds[:, :, 3].sum(axis=0)])


def run(suite: Suite, paths: list[Path]) -> str:
    makers = {PLAIN: NaiveBayes, TUNED: TunedNaiveBayes, **suite.peers}
    X, y, X_test, _ = next(suite.splits(paths[0]))
    step = max(1, len(y) // 500)
    for make in makers.values():  # compile and import before any clock starts
        make().fit(X[::step], y[::step]).predict(X_test[:1])
    results = np.array([measure_set(suite, makers, path) for path in paths])
    names, models = list(map(name_of, paths)), list(makers)
    complete = ~np.isnan(results[:, :, 0]).any(axis=0)
    parts = [
        textwrap.fill(f"{suite.protocol} {MEASURES} {machine()}", 120),
        summary_table(np.compress(complete, models).tolist(), results[:, complete]),
    ]
    if WITH_TEXT in names and len(names) > 1:
        others = np.delete(results, names.index(WITH_TEXT), axis=0)
        parts += [
            f"Without {WITH_TEXT}, whose titles the boosters cannot read:",
            summary_table(models, others),
        ]
    worst = 100 * (results[:, 1, 0] - results[:, 0, 0]).min()
    parts += [
        f"At worst, tuning changes a set's accuracy by {worst:+.1f} points. The accuracy on each of the "
        f"{len(names)} sets, with the tuned model's losses in bold:",
        detail_table(names, models, results),
    ]
    for path in paths:
        if (queries := path.parents[1] / f"{name_of(path)}_out_of_scope.csv.gz").exists():
            parts.append(out_of_scope(path, queries))
    return "\n\n".join(parts)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "only", nargs="*", help=f"{', '.join(SUITES)} or the names of sets; all by default"
    )
    arguments.add_argument("--catboost", action="store_true", help="add CatBoost to work, which is slow")
    options = arguments.parse_args()
    if options.data is None:
        arguments.error(f"give --data the folder that holds {', '.join(SUITES)}")
    if options.write and not set(options.only) <= set(SUITES):
        arguments.error("--write takes whole suites")
    if options.catboost:
        SUITES["work"].peers["CatBoost"] = catboost
    chosen = {
        title: [
            path
            for path in sorted((options.data / title).glob("*.csv*"))
            if not options.only or {title, name_of(path)} & {*options.only}
        ]
        for title in SUITES
    }
    if not any(chosen.values()):
        arguments.error(f"no such sets are in {options.data}")
    warnings.simplefilter("ignore", UserWarning)
    for title, paths in chosen.items():
        if paths:
            publish(f"accuracy {title}", run(SUITES[title], paths), options.write)


if __name__ == "__main__":
    main()
