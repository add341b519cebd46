"""The speed of TunedNaiveBayes on tables: predicting, and learning a row at a time."""

import itertools
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import polars as pl
from harness import duration, machine, markdown, parser, publish, race

from tallybayes import NaiveBayes, TunedNaiveBayes

PROTOCOL = """\
The data is adult, with its rows repeated for the large batch. LightGBM keeps its defaults and is given
categories as such: a pandas frame for the batch, and for one row a NumPy array that is already encoded.
tallybayes reads a Polars frame of strings and numbers, and one row as a dict. A step learns or forgets one
row and then predicts one.
"""

Row = list[str]


def compared(work: str, peer: str, ours: Callable[[], Any], theirs: Callable[[], Any], **how: int) -> Row:
    ours(), theirs()
    mine, other = race(ours, theirs, **how)
    return [work, duration(mine), peer, duration(other), f"{other / mine:.2f}×"]


def predicting(tuned: Any, X: pl.DataFrame, y: np.ndarray, rows: int) -> list[Row]:
    strings = [name for name, dtype in X.schema.items() if dtype == pl.String]
    frame = X.to_pandas().astype(dict.fromkeys(strings, "category"))
    peer = lightgbm.LGBMClassifier(verbose=-1).fit(frame, y)
    repeated = np.arange(rows) % len(y)
    many, many_for_peer = X[repeated], frame.iloc[repeated]
    row = X.row(0, named=True)
    encoded = frame.assign(**{name: frame[name].cat.codes for name in strings})[:1].to_numpy(float)
    batch = partial(tuned.predict_proba, many), partial(peer.predict_proba, many_for_peer)
    one = partial(tuned.predict_proba_one, row), partial(peer.booster_.predict, encoded)
    return [
        compared(f"`predict_proba`, {rows:,} rows", "LightGBM", *batch, rounds=3),
        compared("`predict_proba_one`", "LightGBM's booster", *one, calls=1000),
    ]


def stepping(tuned: Any, X: pl.DataFrame, y: np.ndarray) -> list[Row]:
    def step(model: Any, change: str) -> Callable[[], None]:
        examples = itertools.cycle(zip(X.head(1000).to_dicts(), y, strict=False))

        def run() -> None:
            row, label = next(examples)
            getattr(model, change)([row], [label])
            model.predict_proba_one(row)

        return run

    plain = NaiveBayes().fit(X, y)
    return [
        compared(f"A step of `{change}`", "NaiveBayes", step(tuned, change), step(plain, change), calls=100)
        for change in ("partial_fit", "forget")
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=1_000_000, help="of the large batch")
    options = arguments.parse_args()
    if options.data is None:
        arguments.error("give --data the folder that holds tables/")
    warnings.simplefilter("ignore", UserWarning)
    frame = pl.read_csv(options.data / "tables" / "adult.csv.gz")
    X, y = frame.drop("label"), frame["label"].to_numpy()
    tuned = TunedNaiveBayes().fit(X, y)
    rows = [*predicting(tuned, X, y, options.rows), *stepping(tuned, X, y)]
    table = markdown(["Work", "Tuned", "Beside", "Its time", "Speed ratio"], rows)
    publish("tuned tables", f"{PROTOCOL}{machine('lightgbm')}\n\n{table}", options.write)


if __name__ == "__main__":
    main()
