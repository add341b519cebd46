"""The export command's flags, and what it refuses."""

import csv
import io
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, TunedNaiveBayes
from tallybayes._families.parametric import Gaussian
from tallybayes._terms.numeric import Quadratic

pytestmark = pytest.mark.slow

ROWS = pl.DataFrame({"x": ["p", "q"]})


def save(frame=ROWS, y=("a", "b"), families="categorical"):
    NaiveBayes(families=families).fit(frame, list(y)).save("model.tb")


def refusal(engine, *flags):
    message = engine.export(*flags, fails=True).err
    assert os.listdir() == ["model.tb"]
    return message


def test_the_query_gives_what_predict_prints(database, cli, penguins):
    cli("train", penguins, "--label", "species", "-o", "model.tb")
    keep = ["--keep", "species", "--keep", "island"]
    header, *printed = csv.reader(io.StringIO(cli("predict", "model.tb", penguins, *keep).out))
    database.export(*keep)
    with database.connect() as connection:
        database.fill(connection, pl.read_csv(penguins, infer_schema=False))
        names, rows = database.query(connection)
    assert names == header
    assert [list(row[:3]) for row in rows] == [row[:3] for row in printed]
    found, wanted = (np.array([row[3:] for row in each], float) for each in (rows, printed))
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("flag", "table"),
    [
        ("step1", "step1"),
        ("source", "source"),
        ("客户 'A' \"list\"", '"客户 \'A\' ""list"""'),
        ('"a.b"', '"a.b"'),
        ("two\nlines", '"two\nlines"'),
        ("shop.Orders", 'shop."Orders"'),
    ],
)
def test_table(database, flag, table):
    save()
    database.export("--table", flag)
    with database.connect() as connection:
        connection.execute("ATTACH ':memory:' AS shop" if database.name == "sqlite" else "CREATE SCHEMA shop")
        database.fill(connection, ROWS, table)
        assert [row[0] for row in database.query(connection)[1]] == ["a", "b"]


def test_the_query_can_be_a_view(database):
    save()
    database.export()
    with database.connect() as connection:
        database.fill(connection, ROWS)
        connection.execute(f"CREATE VIEW scored AS {Path('model.sql').read_text('utf-8')}")
        ((found,),) = connection.execute("SELECT p_a FROM scored WHERE prediction = 'b'").fetchall()
    assert found == pytest.approx(1 / 3)


def test_a_table_that_lacks_a_column_is_an_error(database):
    save()
    database.export()
    with database.connect() as connection:
        database.fill(connection, ROWS.rename({"x": "z"}))
        with pytest.raises(Exception, match=r'source\.x|"x"'):
            database.query(connection)


def test_no_rows(engine):
    save()
    assert engine.predict(ROWS[:0])[1] == []


def test_columns_without_names_go_by_position(engine):
    X = np.random.default_rng(0).normal(size=(20, 2))
    model = NaiveBayes().fit(X, np.arange(20) % 2)
    model.save("model.tb")
    np.testing.assert_allclose(engine.predict(pl.DataFrame(X, ["0", "1"]))[2], model.predict_proba(X))


@pytest.mark.parametrize("kind", [NaiveBayes, TunedNaiveBayes])
def test_raw_text_is_refused(engine, kind):
    frame = pl.DataFrame({"message": ["win a prize now", "see you at lunch"] * 40})
    kind(families="text").fit(frame, ["spam", "ham"] * 40).save("model.tb")
    assert "'message': it is raw text" in refusal(engine)


def test_an_unknown_term_is_refused_by_name(engine, monkeypatch):
    class Novel(Quadratic):
        pass

    save(pl.DataFrame({"x": [1.0, 2.0]}), families="gaussian")
    monkeypatch.setattr(Gaussian, "estimate", lambda *_: Novel(["x"], *np.ones((3, 1, 2))))
    assert "Novel" in refusal(engine)


@pytest.mark.parametrize("text", ["a\0b", "a\udc80"])
@pytest.mark.parametrize("place", ["name", "value", "class"])
def test_text_that_engines_cannot_hold_is_refused(engine, place, text):
    name, value, label = (text if place == each else "fine" for each in ("name", "value", "class"))
    save([{name: value}, {name: "other"}], [label, "other"])
    assert "NUL character or a lone surrogate" in refusal(engine)


def test_an_empty_name_is_refused(engine):
    save([{"": "p"}, {"": "q"}])
    assert "empty name" in refusal(engine)


@pytest.mark.parametrize(
    ("frame", "y"),
    [(ROWS.with_columns(X=pl.Series(["q", "q"])), "ab"), (ROWS, "aA")],
    ids=["columns", "classes"],
)
def test_names_that_differ_only_in_case(engine, agree, frame, y):
    if engine.name in ("sqlite", "duckdb"):
        save(frame, y)
        assert "cannot tell apart" in refusal(engine)
    else:
        agree(engine, NaiveBayes(families="categorical").fit(frame, list(y)), frame)


def test_a_kept_column_cannot_take_an_outputs_name(database):
    save()
    assert "'p_a' and 'p_a'" in refusal(database, "--keep", "p_a")


def test_long_names(engine, agree):
    save(y=["类" * 21, "b"])
    if engine.name == "postgres":
        assert "63 bytes" in refusal(engine)
    agree(engine, NaiveBayes().fit(ROWS, ["类" * (20 if engine.name == "postgres" else 21), "b"]), ROWS)


@pytest.mark.parametrize(("dialect", "most"), [("sqlite", 2000), ("postgres", 1664)])
def test_too_many_columns(cli, dialect, most):
    save(np.eye(2, most + 1), families="multinomial")
    result = cli("export", "model.tb", "-o", "model.sql", "--dialect", dialect, fails=True)
    assert f"allows {most:,}" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "model.txt"], ".onnx or .sql"),
        (["-o", "model.tb"], "also an input"),
        (["-o", "absent/model.sql"], "folder that exists"),
        (["-o", "old.sql", "--dialect", "postgresql"], "Did you mean 'postgres'?"),
        (["-o", "old.sql", "--table", ""], "empty name"),
        (["-o", "old.sql", "--table", "shop."], "empty name"),
        (["-o", "old.onnx", "--table", "t"], "table is for SQL"),
        (["-o", "old.onnx"], "an output has that name"),
    ],
)
def test_a_refusal_changes_nothing(cli, flags, message):
    save(ROWS.rename({"x": "prediction"}))
    for name in ("old.sql", "old.onnx"):
        Path(name).write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli("export", "model.tb", *flags, fails=True).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
