"""Accuracy of tuned models that start small and learn the rest by `partial_fit`, beside the plain model."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from accuracy import Split, name_of, table_splits, text_splits
from harness import markdown, parser, publish

from tallybayes import NaiveBayes, TunedNaiveBayes

STARTS = 100, 500
FEWEST_ROWS = 3000  # smaller tables leave too little room to grow


def data_sets(data: Path) -> Iterator[tuple[str, Split]]:
    for path in sorted((data / "tables").iterdir()):
        split = next(table_splits(path))
        if len(split[1]) + len(split[3]) > FEWEST_ROWS:
            yield name_of(path), split
    for path in sorted([*(data / "text").iterdir(), *(data / "short").iterdir()]):
        if name_of(path) != "imdb":
            yield name_of(path), next(text_splits(path))


def rows_of(X: Any, rows: np.ndarray) -> Any:
    return [X[row] for row in rows] if isinstance(X, list) else X.iloc[rows]


def grown(split: Split, start: int, seed: int) -> float:
    """The accuracy of a model that was tuned on `start` random rows, and then learned the others."""
    X, y, X_test, y_test = split
    model = TunedNaiveBayes()
    for rows in np.split(np.random.default_rng(seed).permutation(len(y)), [start]):
        model.partial_fit(rows_of(X, rows), y[rows])
    return model.score(X_test, y_test)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs="+", default=range(10))
    options = arguments.parse_args()
    plain, results, names = [], [], []
    for name, split in data_sets(options.data):
        names.append(name)
        plain.append(NaiveBayes().fit(*split[:2]).score(*split[2:]))
        results.append([[grown(split, start, seed) for seed in options.seeds] for start in STARTS])
        print(name, f"{plain[-1]:.3f}", *np.round(results[-1], 3).tolist(), flush=True)
    rows = [["NaiveBayes", f"{np.mean(plain):.4f}", "", ""]]
    for start, own in zip(STARTS, np.swapaxes(results, 0, 1), strict=True):
        gaps = 100 * (own - np.array(plain)[:, None])
        worst = f"{gaps.min():+.1f}, on {names[gaps.min(axis=1).argmin()]}"
        behind = f"{(gaps < -1).sum()} of {gaps.size}"
        rows.append([f"Tuned on {start} rows", f"{own.mean():.4f}", behind, worst])
    method = (
        f"`benchmarks/growth.py`. The {len(names)} sets are the tables of over {FEWEST_ROWS:,} rows, with "
        f"one third held out, and the corpora but for imdb. Each is shuffled in {len(options.seeds)} ways. "
        "Every model ends with all the training rows."
    )
    header = ["Model", "Mean accuracy", "Runs over a point below plain", "Worst run, in points over plain"]
    publish("growth", f"{textwrap.fill(method, 120)}\n\n{markdown(header, rows)}", options.write)


if __name__ == "__main__":
    main()
