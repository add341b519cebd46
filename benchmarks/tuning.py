"""The time to fit TunedNaiveBayes on tables, beside LightGBM and beside one thread."""

import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from accuracy import name_of, prepared
from harness import duration, machine, markdown, parser, publish, race
from lightgbm import LGBMClassifier

from tallybayes import TunedNaiveBayes

PROTOCOL = """\
`benchmarks/tuning.py`. Each model fits all of a table, or the training split of one that has splits, and
predicts one row. tallybayes gets a pandas frame as it was read. LightGBM keeps its defaults, and gets one in
which dates are already in parts and codes are already categories. The wide table is random numbers, a tenth
of whose columns tell the class.
"""


class Timing(NamedTuple):
    name: str
    shape: str
    tuned: float
    one_thread: float
    peer: float

    def row(self) -> list[str]:
        ratios = (f"{other / self.tuned:.2f}×" for other in (self.peer, self.one_thread))
        return [self.name, self.shape, duration(self.tuned), duration(self.peer), *ratios]


def timed(name: str, X: Any, for_peer: Any, y: np.ndarray, rounds: int) -> Timing:
    runners = [
        lambda: TunedNaiveBayes().fit(X, y).predict(X[:1]),
        lambda: TunedNaiveBayes(n_jobs=1).fit(X, y).predict(X[:1]),
        lambda: LGBMClassifier(verbose=-1).fit(for_peer, y).predict(for_peer[:1]),
    ]
    runners[0](), runners[-1]()
    shape = f"{len(y):,} × {X.shape[1]:,}, {len(set(y))}"
    timing = Timing(name, shape, *race(*runners, rounds=rounds))
    print(*timing.row(), flush=True)
    return timing


def real_tables(paths: list[Path], rounds: int) -> Iterator[Timing]:
    for path in paths:
        frame = pl.read_csv(path, infer_schema_length=None)
        if "split" in frame.columns:
            frame = frame.filter(split="train").drop("split")
        X, y = frame.drop("label").to_pandas(), frame["label"].to_numpy()
        for_peer = prepared(X)  # LightGBM refuses some characters in names.
        yield timed(name_of(path), X, for_peer.set_axis(range(for_peer.shape[1]), axis=1), y, rounds)


def wide_table(columns: int, rounds: int) -> Timing:
    random = np.random.default_rng(0)
    y = random.integers(2, size=5000)
    X = random.normal(size=(len(y), columns)) + 0.2 * y[:, None] * (np.arange(columns) % 10 == 0)
    return timed("Wide", X, X, y, rounds)


def summary(title: str, timings: list[Timing]) -> list[str]:
    ratios = [each.peer / each.tuned for each in timings]
    threads = statistics.geometric_mean(each.one_thread / each.tuned for each in timings)
    figures = statistics.geometric_mean(ratios), min(ratios), max(ratios), threads
    return [title, str(len(timings)), *(f"{each:.2f}×" for each in figures)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("only", nargs="*", help="the names of sets; all by default")
    arguments.add_argument("--columns", type=int, default=1000, help="of the wide table")
    arguments.add_argument("--rounds", type=int, default=5)
    options = arguments.parse_args()
    if options.data is None:
        arguments.error("give --data the folder that holds tables/ and work/")
    warnings.simplefilter("ignore", UserWarning)
    paths = [path for suite in ("tables", "work") for path in sorted((options.data / suite).glob("*.csv*"))]
    if not (paths := [path for path in paths if name_of(path) in (options.only or [name_of(path)])]):
        arguments.error(f"no such sets are in {options.data}")
    timings = list(real_tables(paths, options.rounds))
    two = [each for each in timings if each.shape.endswith(", 2")]
    groups = {"All": timings, "Two classes": two, "More classes": [t for t in timings if t not in two]}
    means = markdown(
        ["Tables", "Sets", "Speed against LightGBM, geometric mean", "Least", "Most", "Against one thread"],
        [summary(title, own) for title, own in groups.items() if own],
    )
    each = markdown(
        ["Table", "Rows × columns, classes", "Tuned", "LightGBM", "Speed against it", "Against one thread"],
        [timing.row() for timing in (wide_table(options.columns, min(options.rounds, 3)), *timings)],
    )
    publish("tuning", f"{PROTOCOL}{machine('lightgbm')}\n\n{means}\n\n{each}", options.write)


if __name__ == "__main__":
    main()
