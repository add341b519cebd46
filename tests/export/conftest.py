"""Runs exported models in the real engines."""

import json
import os
import sqlite3
import warnings
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest

from tallybayes._errors import Note

DIALECTS = ["sqlite", "duckdb", "postgres"]
TYPES = {pl.String: "text", pl.Float64: "float8", pl.Int64: "bigint", pl.Boolean: "boolean"}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def connect(dialect):
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        return duckdb.connect(config={"threads": 1})
    import psycopg

    # Nothing is committed, so the tables vanish with the connection. A raw cursor leaves % alone.
    return psycopg.connect(os.environ["TALLYBAYES_POSTGRES"], cursor_factory=psycopg.RawCursor)


class Database:
    def __init__(self, dialect, cli):
        self.name, self.cli = dialect, cli

    def export(self, *flags, fails=False):
        return self.cli("export", "model.tb", "-o", "model.sql", "--dialect", self.name, *flags, fails=fails)

    def connect(self):
        return closing(connect(self.name))

    def fill(self, connection, frame, table="data", types=None):
        types = {name: TYPES[dtype] for name, dtype in frame.schema.items()} | (types or {})
        columns = ", ".join(f"{quote(name)} {kind}" for name, kind in types.items())
        connection.execute(f"CREATE TABLE {table} ({columns})")
        if self.name == "duckdb":
            connection.register("given", frame.rename(lambda name: str(frame.columns.index(name))).to_arrow())
            connection.execute(f"INSERT INTO {table} SELECT * FROM given")
        else:
            marks = ", ".join("?" if self.name == "sqlite" else f"${j + 1}" for j in range(frame.width))
            connection.cursor().executemany(f"INSERT INTO {table} VALUES ({marks})", frame.rows())

    def query(self, connection):
        with open("model.sql", encoding="utf-8", newline="") as file:
            # As text, PostgreSQL's probabilities would be rounded by `extra_float_digits`.
            cursor = connection.execute(file.read(), **({"binary": True} if self.name == "postgres" else {}))
        return [column[0] for column in cursor.description], cursor.fetchall()

    def predict(self, frame, *flags, types=None, settings=()):
        """The classes, the predictions and the probabilities. A refused row has None and NaN."""
        self.export("--keep", "row", *flags)
        with self.connect() as connection:
            self.fill(connection, frame.with_columns(row=pl.int_range(frame.height)), types=types)
            for setting in settings:
                connection.execute(setting)
            names, rows = self.query(connection)
        assert names[:2] == ["row", "prediction"] and all(name.startswith("p_") for name in names[2:])
        rows.sort()
        probabilities = np.array([row[2:] for row in rows], float)
        return [name[2:] for name in names[2:]], [row[1] for row in rows], probabilities


class Runtime:
    name = "onnx"

    def __init__(self, cli):
        self.cli = cli

    def export(self, *flags, fails=False):
        return self.cli("export", "model.tb", "-o", "model.onnx", *flags, fails=fails)

    def predict(self, frame, *flags):
        self.export(*flags)
        onnx.checker.check_model("model.onnx", full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession("model.onnx", options)
        feed = {
            each.name: np.array(["" if cell is None else str(cell) for cell in frame[each.name]], object)
            if each.type == "tensor(string)"
            else frame[each.name].cast(pl.Float64).to_numpy()
            for each in session.get_inputs()
        }
        predictions, probabilities = session.run(["prediction", "probabilities"], feed)
        classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
        return classes, [label or None for label in predictions], probabilities


def start(name, cli):
    if name == "postgres" and not os.environ.get("TALLYBAYES_POSTGRES"):
        pytest.skip("TALLYBAYES_POSTGRES is not set: run under .ci/postgres")
    return Runtime(cli) if name == "onnx" else Database(name, cli)


@pytest.fixture(params=DIALECTS)
def database(request, cli):
    return start(request.param, cli)


@pytest.fixture(params=["onnx", *DIALECTS])
def engine(request, cli):
    return start(request.param, cli)


@pytest.fixture(autouse=True)
def _without_notes():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Note)
        yield


@pytest.fixture
def agree():
    """Asserts that an engine answers as the library does."""

    def check(engine, model, frame, **options):
        model.save("model.tb")
        classes, predictions, probabilities = engine.predict(frame, **options)
        assert classes == [str(label) for label in model.classes_]
        np.testing.assert_allclose(probabilities, model.predict_proba(frame), rtol=0, atol=1e-9)
        assert predictions == [str(label) for label in model.predict(frame)]
        return probabilities

    return check
