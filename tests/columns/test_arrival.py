"""The same cells give one model, by every format of file and every type of frame."""

import csv
import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tallybayes as tb
from tallybayes import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")

ROWS = 60
SWAPPED = str.maketrans(".,", ",.")
NOTATIONS = [
    "{:.2f}".format,
    "${:,.2f}".format,
    lambda x: f"{x:,.2f} €".translate(SWAPPED),
    lambda x: f"{x:,.2f}".replace(",", "\u00a0").replace(".", ","),
    lambda x: f"({-x:,.2f})" if x < 0 else f" {x:,.2f} ",
    "{:.2f}%".format,
]
FAMILIES = {
    "amount": "gaussian",
    "weight": "gaussian",
    "grade": "categorical",
    "colour": "categorical",
    "rate": "categorical",
    "zip": "categorical",
    "tent": "presence",
    "remark": "text",
    "order": "ignore",
    "day": "ignore",
}


class Case:
    """A table as a person might write it, and the clean frame that it stands for."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.y = y = np.arange(ROWS) % 3
        gap = str(random.choice(["NA", "NULL", "#DIV/0!"]))
        clean = {
            "amount": random.normal(2000 * y, 3000).round(2).tolist(),
            "weight": random.normal(50 + y, 3).round(2).tolist(),
            "grade": random.integers(1, 3 + y).tolist(),
            "colour": [["red", "green", "dark blue", "né"][k] for k in random.integers(0, 2 + y)],
            "rate": [f"{5 + 5 * k}%" for k in random.integers(0, 2 + y)],
            "zip": [f"0{k}10" for k in random.integers(0, 2 + y)],
            "tent": [
                "Tent" if chance < 0.3 + k / 5 else None
                for k, chance in zip(y, random.random(ROWS), strict=True)
            ],
            "remark": [f'box {n} was "late", by {k} days' for n, k in enumerate(y)],
            "order": [str(25 * 10**20 + int(n)) for n in random.integers(0, 10**15, ROWS)],
            "day": [f"2024-03-{1 + n % 28:02}" for n in range(ROWS)],
        }
        writers = {"amount": NOTATIONS[seed], "weight": NOTATIONS[random.integers(len(NOTATIONS))]}
        self.cells = {
            name: [None if cell is None else writers.get(name, str)(cell) for cell in cells]
            for name, cells in clean.items()
        }
        for name in ("amount", "grade", "colour"):
            for row in random.choice(np.arange(1, ROWS), 4):
                clean[name][row], self.cells[name][row] = None, gap
        self.clean, self.frame = pl.DataFrame(clean), pl.DataFrame(self.cells)
        self.labelled = self.frame.with_columns(label=pl.Series(y).cast(pl.String))


def delimited(path, frame, delimiter, opener=open):
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([frame.columns, *frame.rows()])


FILES = {
    "commas.csv": lambda path, frame: delimited(path, frame, ","),
    "semicolons.csv": lambda path, frame: delimited(path, frame, ";"),
    "tabs.tsv.gz": lambda path, frame: delimited(path, frame, "\t", gzip.open),
    "lines.jsonl": lambda path, frame: frame.write_ndjson(path),
    "array.json": lambda path, frame: path.write_text(json.dumps(frame.to_dicts())),
    "table.parquet": lambda path, frame: frame.write_parquet(path),
    "sheet.xlsx": lambda path, frame: frame.to_pandas().to_excel(path, index=False),
}
FRAMES = {
    "Polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "categoricals": lambda frame: frame.cast(pl.Categorical),
    "Arrow": pl.DataFrame.to_arrow,
    "pandas": pl.DataFrame.to_pandas,
    "pandas of objects": lambda frame: frame.to_pandas().astype(object),
    "pandas on Arrow": lambda frame: frame.to_arrow().to_pandas(types_mapper=pd.ArrowDtype),
    "columns": lambda frame: frame.to_dict(as_series=False),
    "dicts": pl.DataFrame.to_dicts,
    "dicts with absent keys": lambda frame: [{k: v for k, v in row.items() if v} for row in frame.to_dicts()],
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(NOTATIONS)))
def test_the_same_cells_give_one_model(seed, tmp_path):
    case = Case(seed)
    expected = NaiveBayes().fit(case.clean, case.y).predict_joint_log_proba(case.clean)
    arrivals = {name: (make(case.frame), case.y) for name, make in FRAMES.items()}
    for name, write in FILES.items():
        write(tmp_path / name, case.labelled)
        arrivals[name] = (tb.read(tmp_path / name, label="label"), None)

    first = NaiveBayes().fit(case.frame, case.y)
    first.save(tmp_path / "first.tb")
    loaded = tb.load(tmp_path / "first.tb")
    assert loaded._model.schema == first._model.schema
    for name, (X, y) in arrivals.items():
        model = NaiveBayes().fit(X, y)
        assert model.families_ == FAMILIES, name
        for found in (model.predict_joint_log_proba(case.clean), loaded.predict_joint_log_proba(X)):
            np.testing.assert_allclose(found, expected, rtol=1e-12, err_msg=name)
    one_by_one = [list(loaded.predict_proba_one(row).values()) for row in case.frame.to_dicts()]
    for found in (one_by_one, loaded.predict_proba(case.frame.to_numpy())):
        np.testing.assert_allclose(found, first.predict_proba(case.clean), atol=1e-12)


@pytest.mark.parametrize(("one", "other"), [(0, 1), (1, 2), (2, 3), (3, 4)])
def test_shards_in_different_notations_merge_and_forget(one, other):
    first, second = Case(one), Case(other)
    merged = NaiveBayes().fit(first.frame, first.y).merge(NaiveBayes().fit(second.frame, second.y))
    whole = NaiveBayes(families=FAMILIES).fit(pl.concat([first.clean, second.clean]), [*first.y, *second.y])
    for case in (first, second):
        np.testing.assert_allclose(
            merged.predict_proba(case.frame), whole.predict_proba(case.clean), atol=1e-9
        )
    rest = merged.forget(second.frame, second.y).predict_proba(first.clean)
    np.testing.assert_allclose(
        rest, NaiveBayes().fit(first.clean, first.y).predict_proba(first.clean), atol=1e-9
    )


@pytest.mark.parametrize("name", ["lines.jsonl", "array.json", "table.parquet", "sheet.xlsx"])
def test_a_typed_number_is_not_read_in_the_learned_notation(name, tmp_path):
    model = NaiveBayes().fit({"x": ["1,5", "0,5", "1.200,5", "1.300,5"], "z": list("aaaa")}, [0, 0, 1, 1])
    FILES[name](tmp_path / name, pl.DataFrame({"x": [1.251], "z": ["a"]}))
    assert list(model.predict(tb.read(tmp_path / name))) == [0]
    assert list(model.predict([{"x": "1.251"}])) == [1]
