"""Held-out rows decide on codes and sequences, and numbers that follow the rows' order are left out."""

import json
import uuid

import numpy as np
import polars as pl
import pytest

from tallybayes import InputError, MultiLabelNaiveBayes, NaiveBayes, Note, TunedNaiveBayes, load, read
from tallybayes._columns.column import Column
from tallybayes._tuning.spelling import are_random_keys

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

IN_ORDER = "follows the order of the rows"


def serials(form, rows=800):
    """Return shuffled numbers that were issued in blocks of 70, and their blocks' classes."""
    numbers = np.random.default_rng(0).permutation(rows * 5 // 4)[:rows]
    return [form(1000 + n) for n in numbers.tolist()], numbers // 70 % 3


def codes(form, rows=600):
    """Return codes with one of six makers' numbers among random digits, and the makers' classes."""
    random = np.random.default_rng(0)
    makers, noise = random.integers(6, size=rows), random.integers(10**8, 10**9, rows).tolist()
    numbers = np.take([4012, 4019, 5063, 5067, 7311, 8714], makers).tolist()
    return list(map(form, numbers, noise)), makers % 3


def sequences(letters, length, motif, rows=300):
    """Return random sequences, each with its class's motif at some place."""
    random = np.random.default_rng(0)
    cells, y = random.choice(list(letters), (rows, length)), random.integers(3, size=rows)
    motifs = random.choice(list(letters), (3, motif))
    for cell, k, start in zip(cells, y, random.integers(length - motif, size=rows), strict=True):
        cell[start : start + motif] = motifs[k]
    return list(map("".join, cells)), y


TELLING = {
    "serial numbers": lambda: serials(int),
    "with a prefix": lambda: serials("AS{}-E".format),
    "with leading zeros": lambda: serials("{:07}".format),
    "barcodes": lambda: codes(lambda maker, noise: maker * 10**9 + noise),
    "last digits": lambda: codes(lambda maker, noise: noise * 10**4 + maker),
    "telephone numbers": lambda: codes("0{}{}".format),
    "bank accounts": lambda: codes(lambda maker, noise: f"DE{noise % 97:02}{maker}{noise}"),
    "hexadecimal": lambda: codes("{1:x}{0:x}".format),
    "DNA": lambda: sequences("ACGT", 600, 12),
    "proteins": lambda: sequences("ACDEFGHIKLMNPQRSTVWY", 300, 7),
}


@pytest.mark.slow
@pytest.mark.parametrize("name, alone", [("c", True), ("id", False)])
@pytest.mark.parametrize("kind", TELLING)
def test_an_identifier_that_tells_is_read(kind, name, alone, tmp_path):
    cells, y = TELLING[kind]()
    X = pl.DataFrame({name: cells} | ({} if alone else {"x": np.random.default_rng(1).normal(size=len(y))}))
    TunedNaiveBayes().fit(X[100:], y[100:]).save(tmp_path / "model")
    assert load(tmp_path / "model").score(X[:100].cast(pl.String), y[:100]) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["with leading zeros", "last digits", "DNA"])
def test_a_few_repeats_do_not_hide_the_spelling(kind):
    cells, y = TELLING[kind]()
    X, rows = pl.DataFrame({"c": cells}), np.r_[100 : len(y), 100 : len(y) : 4]
    assert TunedNaiveBayes().fit(X[rows], y[rows]).score(X[:100], y[:100]) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["barcodes", "bank accounts", "DNA"])
def test_a_tag_model_reads_a_code_that_tells_and_no_other(kind, tmp_path):
    cells, y = TELLING[kind]()
    random = np.random.default_rng(1)
    keys = [random.bytes(8).hex() for _ in y]
    X = pl.DataFrame({"code": cells, "key": keys, "row": np.arange(len(y))})
    tags = [[f"t{k}", "odd"] if k % 2 else [f"t{k}"] for k in y]
    with pytest.warns(Note, match="'key' is left out"):
        MultiLabelNaiveBayes().fit(X[50:], tags[50:]).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.families_ == {"code": "characters", "key": "ignore", "row": "ignore"}
    assert model.ngrams == 1
    assert np.mean([set(a) == set(b) for a, b in zip(model.predict(X[:50]), tags, strict=False)]) >= 0.9


def test_a_tag_model_of_few_rows_leaves_codes_out():
    X = {"key": [f"k{n * 37 % 29}x" for n in range(29)], "x": ["a", "b"] * 14 + ["a"]}
    assert MultiLabelNaiveBayes().fit(X, [[x] for x in X["x"]]).families_["key"] == "ignore"


ROWS = np.arange(600)
GAPS = np.random.default_rng(0).integers(1, 100, 600).cumsum()
COUNTERS = {
    "rising": ROWS,
    "falling": 5000 - ROWS,
    "with gaps": GAPS,
    "a little out of turn": np.argsort(ROWS + np.random.default_rng(0).normal(0, 2, 600)),
    "past a float's digits": [str(10**20 + n) for n in range(600)],
    "with leading zeros": [f"{n:06}" for n in GAPS],
    "with a prefix": [f"C{n}" for n in ROWS[::-1]],
    "with a unit": [f"{n}A" for n in ROWS],
    "before a year": [f"INV-{n}/2024" for n in ROWS],
    "after a date": [f"2024{1 + n // 50:02}-{n}" for n in ROWS],
    "hexadecimal": [f"{n * 7919 + 2**80:024x}" for n in GAPS.tolist()],
}


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_number_that_follows_the_rows_is_left_out(kind):
    X = pl.DataFrame({"n": COUNTERS[kind], "x": np.random.default_rng(0).normal(ROWS // 200)})
    with pytest.warns(Note, match=f"'n' is left out.*{IN_ORDER}"):
        assert TunedNaiveBayes().fit(X, ROWS // 200).families_["n"] == "ignore"


@pytest.mark.parametrize("form", ["{}", "C{:04}"])
def test_a_number_that_starts_afresh_in_each_file_is_left_out(form, tmp_path):
    for part, rows in enumerate([150, 120, 150]):
        lines = (f"{form.format(n)},{'ab'[n % 2]},{'yn'[n < 60]}\n" for n in range(rows))
        (tmp_path / f"{part}.csv").write_text("n,x,y\n" + "".join(lines))
    with pytest.warns(Note, match=IN_ORDER):
        model = TunedNaiveBayes().fit(read(sorted(tmp_path.glob("*.csv")), label="y"))
    assert model.families_["n"] == "ignore"


def test_a_row_number_is_known_in_a_sample_of_many_rows():
    X = {"n": np.arange(12_000) * 5000 + np.arange(12_000) % 7, "x": np.arange(12_000) % 3}
    assert NaiveBayes().fit(X, np.arange(12_000) // 6000).families_["n"] == "ignore"


def test_no_fold_learns_from_a_row_number(cli, tmp_path):
    x = np.random.default_rng(0).normal(size=600)
    pl.DataFrame({"n": GAPS, "key": [f"K{n}" for n in ROWS], "x": x, "y": ROWS // 300}).write_csv("rows.csv")
    result = cli("evaluate", "rows.csv", "--label", "y", "--json")
    assert json.loads(result.out)["accuracy"] < 0.6 and IN_ORDER in result.err


@pytest.mark.parametrize(
    "cells",
    [np.arange(1095) % 365, np.sort(np.random.default_rng(0).lognormal(9, 1, 1095).astype(int))],
    ids=["days of three years", "sorted measurements"],
)
def test_other_numbers_that_rise_stay(cells):
    assert NaiveBayes().fit({"c": cells}, np.arange(1095) % 2).families_ == {"c": "gaussian"}


@pytest.mark.parametrize("form", ["{}-{:04}", "item {1} of the kind {0}"])
def test_letters_beside_a_row_number_are_read_without_it(form, tmp_path):
    y, kinds = ROWS // 200, np.where(ROWS < 200, "LAP", "MON")
    X = pl.DataFrame({"tag": map(form.format, kinds, ROWS)})
    with pytest.warns(Note, match=IN_ORDER):
        TunedNaiveBayes().fit(X, y).save(tmp_path / "model")
    found = load(tmp_path / "model").predict_proba(X[[100, 300, 500]])
    assert found[0, 0] > 0.9 and (found[1] == found[2]).all()


def test_a_useless_key_alone_is_refused_with_the_cause():
    random = np.random.default_rng(0)
    X, y = {"key": [random.bytes(16).hex() for _ in range(300)]}, random.integers(2, size=300)
    with pytest.raises(InputError, match=r"tuning found no use for .* 'key'"):
        TunedNaiveBayes().fit(X, y)
    with pytest.raises(InputError, match=r"tuning found no use for .* 'key'"):
        MultiLabelNaiveBayes().fit(X, [[k] for k in y.tolist()])


def test_a_useless_column_that_the_plain_model_reads_still_trains():
    random = np.random.default_rng(0)
    X = {"created_at": random.uniform(1.6e9, 1.7e9, 200)}
    assert TunedNaiveBayes().fit(X, random.integers(2, size=200)).families_ == {"created_at": "date"}


def test_the_quick_test_turns_away_only_random_keys():
    random = np.random.default_rng(0)
    keys, y = [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(4000)], random.integers(3, size=4000)
    assert are_random_keys(Column(keys), y)
    assert not are_random_keys(
        Column([key[:20] + str(k) + key[20:] for key, k in zip(keys, y, strict=True)]), y
    )
    numbers = random.permutation(4000)
    assert not are_random_keys(Column(numbers.tolist()), random.integers(3, size=4000)[numbers // 7])


@pytest.mark.parametrize("kind", ["serial numbers", "barcodes", "DNA"])
def test_the_spelling_of_a_new_code_is_evidence(kind):
    cells, y = TELLING[kind]()
    model = TunedNaiveBayes(min_confidence=0.6).fit({"c": cells[50:]}, y[50:].astype(str))
    assert np.mean(model.predict({"c": cells[:50]}) == y[:50].astype(str)) >= 0.9
