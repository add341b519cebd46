"""Saving is whole or not at all, and loading trusts nothing."""

import io
import json
import pickle
import signal
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from tallybayes import MultiLabelNaiveBayes, NaiveBayes, load
from tallybayes._errors import InputError
from tallybayes._families import FAMILIES
from tallybayes._model.archive import KINDS, checksum

# Never rewrite these: each is a file that users have, with the predictions that it must go on giving.
RELEASED = sorted(Path(__file__).parents[1].glob("released/*.tb"))
each_released = pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)


def cell(family, n):
    if family.startswith("bag"):
        return {f"k{n % 3}": 1 + n % 2}
    if family == "date":
        return f"2024-0{1 + n % 4}-1{n % 3}"
    if family == "vector":
        return [n / 4, n * n % 7 / 2]
    return f"red {n % 3} 好吃" if FAMILIES[family].reads_text else 1 + n * n % 7


ROWS = [{family: cell(family, n) for family in FAMILIES} for n in range(12)]
LABELS = [n % 3 for n in range(12)]


@pytest.fixture
def saved(tmp_path):
    options = {
        "costs": {0: {1: 5}},
        "priors": {0: 1, 1: 2, 2: 3},
        "levels": {"categorical": [1, 99]},
        "ngrams": 2,
    }
    NaiveBayes(families={name: name for name in FAMILIES}, **options).fit(ROWS, LABELS).save(
        tmp_path / "model"
    )
    return tmp_path / "model"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, members, signed=True):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | ({"sha256": checksum(members)} if signed else {})).items():
            archive.writestr(name, content)


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def case_of(path):
    return json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))


def test_the_released_models_hold_every_kind_of_block():
    manifests = [json.loads(members_of(path)["manifest.json"]) for path in RELEASED]
    older = {kind for kind, family in KINDS.items() if not issubclass(family, FAMILIES["vector"])}
    assert {block["family"] for manifest in manifests for block in manifest["blocks"]} == older


def log_probabilities(model, rows):
    return (
        model.predict_log_proba(rows)
        if hasattr(model, "predict_log_proba")
        else np.log(model.predict_proba(rows))
    )


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@each_released
def test_released_models_open_and_keep_learning(path):
    case, model = case_of(path), load(path)
    rows, expected = case["rows"], case["log_probabilities"]
    assert type(model).__name__ == case["estimator"]
    np.testing.assert_allclose(log_probabilities(model, rows), expected, atol=1e-9)
    labels = model.predict(rows)
    assert list(labels) == case["predictions"]
    model = model.merge(load(path).partial_fit(rows, labels))
    assert not np.allclose(log_probabilities(model, rows), expected, rtol=0, atol=1e-9)
    model = load(path).partial_fit(rows, labels).forget(rows, labels)
    np.testing.assert_allclose(log_probabilities(model, rows), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@each_released
def test_released_models_predict_the_same_once_saved_again(path, tmp_path):
    load(path).save(again := tmp_path / "model")
    assert json.loads(members_of(again)["manifest.json"])["version"] == 3
    case = case_of(path)
    np.testing.assert_allclose(
        log_probabilities(load(again), case["rows"]), case["log_probabilities"], atol=1e-9
    )


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
def test_a_model_of_format_1_takes_the_tokenizer_of_a_newer_one_that_it_merges_with(tmp_path):
    def tokenizers(model):
        model.save(tmp_path / "model")
        blocks = json.loads(members_of(tmp_path / "model")["manifest.json"])["blocks"]
        return {block["options"].get("tokenizer") for block in blocks} - {None}

    (path,) = (path for path in RELEASED if path.stem == "1-plain")
    old, rows = load(path), case_of(path)["rows"]
    new = clone(old).fit(rows * 3, np.arange(3 * len(rows)) % 3)
    assert tokenizers(old.merge(load(path))) == {"built-in 1"}
    assert tokenizers(old.merge(new)) == {"built-in 3"}


@pytest.mark.parametrize("labels", [[1, 2], ["1", "2"], [False, True], [0.5, 2.0], ["好", "\ud800"]])
def test_labels_keep_their_type(labels, tmp_path):
    NaiveBayes(costs={labels[0]: {labels[1]: 9}}).fit(["a", "b"], labels).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert repr(model.classes_.tolist()) == repr(labels)
    assert model.costs == {labels[0]: {labels[1]: 9}}


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
def test_an_option_that_could_not_be_loaded_is_not_saved(tmp_path):
    with pytest.raises(InputError, match=r"label \(1, 2\) cannot be saved"):
        NaiveBayes(costs={(1, 2): {0: 3}}).fit(["a", "b"], [0, 1]).save(tmp_path / "model")


def test_a_loaded_models_clone_learns_the_same_model(saved):
    model = load(saved)
    assert clone(model).fit(ROWS, LABELS).predict_risk(ROWS) == pytest.approx(model.predict_risk(ROWS))


@pytest.mark.slow
def test_foreign_newer_and_altered_files_are_refused_by_name(saved):
    members, whole = members_of(saved), saved.read_bytes()

    def assert_refused(message):
        with pytest.raises(InputError, match=message) as refusal:
            load(saved)
        assert str(saved) in str(refusal.value)

    for content in (b"", b"a,b\n1,2\n", pickle.dumps([1]), whole[: len(whole) // 2], whole[:-1]):
        saved.write_bytes(content)
        assert_refused("damaged, or is not a tallybayes model")
    manifest = json.loads(members["manifest.json"])
    write(saved, members | {"manifest.json": json.dumps(manifest | {"version": 99}).encode()}, signed=False)
    assert_refused("newer tallybayes")
    write(saved, members | {"weights.npy": as_npy(np.ones(3))}, signed=False)
    assert_refused("altered")
    write(saved, members | {"weights.npy": as_npy(np.array([print, 1, 2], object))})
    assert_refused("not of plain numbers")
    write(saved, members | {"padding": bytes(300 * 2**20)}, signed=False)
    assert_refused("unpacks to more")


def mutated(value, random):
    """JSON with one part dropped or replaced."""
    if isinstance(value, dict | list) and value and random.random() < 0.85:
        copy = value.copy()
        key = random.choice(list(value)) if isinstance(value, dict) else random.integers(len(value))
        if random.random() < 0.1:
            del copy[key]
        else:
            copy[key] = mutated(value[key], random)
        return copy
    odd = [
        None,
        True,
        -1,
        0,
        3,
        10**30,
        1e308,
        float("nan"),
        "",
        "text",
        "gaussian",
        [],
        [[]],
        [0, 0],
        {},
        {"a": 1},
    ]
    return odd[random.integers(len(odd))]


def mutated_array(array, random):
    choice = random.integers(4)
    if choice == 0 or not array.size:
        return np.append(array, array.ravel()[:1]) if random.random() < 0.5 else array[1:]
    if choice == 1:
        return array.astype(random.choice(["i8", "f4", "u1", ">f8"]))
    array = array.copy()
    array.flat[random.integers(array.size)] = np.array(
        random.choice([-1, 0, 3, 255, 2**31 - 1, 1e308])
    ).astype(array.dtype)
    return array


def fuzz(original, path, rounds):
    """Damage that carries a valid checksum is refused, or gives a model that still works."""
    members, rows = members_of(original), case_of(original)["rows"]
    random, opened = np.random.default_rng(0), 0
    arrays = [name for name in members if name.endswith(".npy")]
    for _ in range(rounds):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if random.random() < 0.5:
                change = {
                    "manifest.json": json.dumps(
                        mutated(json.loads(members["manifest.json"]), random)
                    ).encode()
                }
            else:
                name = random.choice(arrays)
                change = {name: as_npy(mutated_array(np.load(io.BytesIO(members[name])), random))}
            write(path, members | change)
            try:
                model = load(path)
                probabilities = model.predict_proba(rows)
                assert ((probabilities >= 0) & (probabilities <= 1)).all()
                assert isinstance(model, MultiLabelNaiveBayes) or probabilities.sum(axis=1) == pytest.approx(
                    1
                )
                model.partial_fit(rows, model.predict(rows)).explain(rows[:1])
                opened += 1
            except InputError:
                pass
    assert 0 < opened < rounds / 2


@pytest.mark.slow
@each_released
def test_fuzzed_files(path, tmp_path):
    fuzz(path, tmp_path / "model", 100)


@pytest.mark.slow
def test_flipped_bytes_never_give_another_model(saved):
    whole, expected, random = saved.read_bytes(), load(saved).predict_proba(ROWS), np.random.default_rng(0)
    for position in random.integers(len(whole), size=150):
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 0x10]) + whole[position + 1 :])
        try:
            model = load(saved)
        except InputError:
            continue
        assert (model.predict_proba(ROWS) == expected).all()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits and signals")
@pytest.mark.parametrize(
    "sabotage, status",
    [
        ("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))", 1),
        ("os.fsync = lambda _: os.kill(os.getpid(), 9)", -getattr(signal, "SIGKILL", 9)),
    ],
    ids=["full disk", "killed"],
)
def test_a_save_that_fails_leaves_the_old_model(saved, sabotage, status):
    before = saved.read_bytes()
    script = (
        f"import os, sys; from tallybayes._model.archive import load, save; m = load(sys.argv[1]); {sabotage}"
    )
    command = [sys.executable, "-c", f"{script}; m.weights += 1; save(m, sys.argv[1])", saved]
    assert subprocess.run(command, capture_output=True).returncode == status
    assert saved.read_bytes() == before
