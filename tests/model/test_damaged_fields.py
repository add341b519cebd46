"""Whichever field of a manifest is changed, the file is refused as damaged or gives a model that works."""

import json
import random
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from model.test_model_file import RELEASED, case_of, members_of

import tallybayes as tb
from tallybayes._errors import InputError
from tallybayes._model.about import About
from tallybayes._model.archive import checksum

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
ABSENT = object()
NUMBERS = [True, -1, 0, 2, 0.5, 10**30, 10**400, 1e308, float("nan")]
OTHERS = [ABSENT, None, "", "text", [], [[1]], [1], ["a"], [None], {}, {"a": 1}]
ROWS = [{"price": f"${n + 1},250.50", "day": f"{13 + n}/02/2024", "id": n} for n in range(6)]


def places(value, place=()):
    """Yield the place of every field. Of a list whose items are alike, the first stands for all."""
    keys = ()
    if isinstance(value, dict):
        keys = [*value, *(About._fields if place == ("about",) else ())]
    elif isinstance(value, list):
        keys = range(len(value) if place == ("blocks",) or len({*map(type, value)}) > 1 else len(value[:1]))
    for key in dict.fromkeys(keys):
        yield (*place, key)
        with suppress(KeyError):
            yield from places(value[key], (*place, key))


def write_changed(path, members, place, value):
    holder = manifest = json.loads(members["manifest.json"])
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    if value is ABSENT:
        del holder[place[-1]]
    members = members | {"manifest.json": json.dumps(manifest).encode()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"sha256": checksum(members)}).items():
            archive.writestr(name, content)


def subjects():
    """Yield a model of every kind and of every family, each with some rows and their labels."""
    for path in RELEASED:
        model, rows = tb.load(path), case_of(path)["rows"][:3]
        yield model, rows, model.predict(rows)
    options = {"costs": {"a": {"b": 2}}, "priors": {"a": 1, "b": 2}, "thresholds": {"a": 0.7}}
    labels, matrix = ["a", "b"] * 3, pd.DataFrame({"a": [1, 0] * 3, "b": [1, 1, 0] * 2})
    yield tb.NaiveBayes(half_life="9d", **options).fit(ROWS, labels, ids="id", time="day"), ROWS, labels
    yield tb.MultiLabelNaiveBayes(tune=False).fit(ROWS, matrix, ids="id"), ROWS, matrix
    x = np.random.default_rng(0).normal(size=(300, 6))
    signs = np.where(x[:, :3].sum(axis=1) > 0, "a", "b")
    rows = [dict(zip("abc", row, strict=False), v=row[3:]) for row in (x * 9).tolist()]
    tuned = tb.TunedNaiveBayes().fit(rows, signs)
    assert {"vector", "linear"} <= {block.family.name for block in tuned._model.blocks}
    yield tuned, rows[:3], signs[:3]


def faults(path, choose):
    """Yield what goes wrong when each kind of field is given the values that a function chooses."""
    tried = set()
    for original, rows, labels in subjects():
        original.save(path)
        members = members_of(path)
        manifest = json.loads(members["manifest.json"])
        owner = type(original).__name__, "half_life" in manifest["about"], "label_matrix" in manifest["about"]
        for place in places(manifest):
            in_block = place[0] == "blocks" and len(place) > 1
            kind = (manifest["blocks"][place[1]]["family"], *place[2:]) if in_block else (owner, *place)
            for value in () if kind in tried else choose():
                write_changed(path, members, place, value)
                try:
                    use(path, rows, labels)
                except Exception as error:
                    yield kind, str(value)[:20], repr(error)
            tried.add(kind)


def use(path, rows, labels):
    with warnings.catch_warnings(action="ignore"), suppress(InputError):
        model = tb.load(path)
        probabilities = model.predict_proba(rows)
        assert ((probabilities >= 0) & (probabilities <= 1)).all()
        model.predict(rows), model.explain(rows[:1]), model.summary().to_dict()
        model.partial_fit(rows, labels).forget(rows, labels)


@pytest.mark.slow
def test_no_field_can_cause_an_error_other_than_ours(tmp_path):
    draw = random.Random(0)
    assert [*faults(tmp_path / "model", lambda: [draw.choice(NUMBERS), draw.choice(OTHERS)])] == []


@pytest.mark.parametrize(
    "name, place, value",
    [
        ("2-labels-tuned", ("about", "label_columns"), [[1]]),
        ("2-labels-tuned", ("about", "label_columns"), ["a", "a"]),
        ("2-labels-tuned", ("multilabel-weights", "options", "threshold"), -1),
        ("2-labels-tuned", ("multilabel-weights", "options", "calibration", 0), 0),
        ("2-labels-tuned", ("multilabel-text", "options", "unit"), 10**400),
        ("2-labels-counts", ("multilabel-weights", "columns"), [1]),
        ("2-plain", ("periods",), [[10**400, 1]]),
        ("2-tuned-text", ("tuned-text", "options", "tolerated"), ""),
        ("2-tuned", ("tuned-binned", "options", "axes", 0, "slope"), []),
        ("2-tuned", ("tuned-pairs", "options", "axes", 0, "spellings", 0), []),
        ("2-plain", ("about", "label_position"), -1),
        ("2-plain", ("about", "lessons"), {"store": 10**30}),
        ("2-plain", ("about", "moved"), float("nan")),
        ("1-bernoulli-nb", ("about", "parameters", "binarize"), ""),
        ("1-gaussian-nb", ("about", "parameters", "priors"), -1),
    ],
    ids=lambda each: str(each)[:40],
)
def test_an_impossible_field_is_damage(name, place, value, tmp_path):
    (released,), path = (each for each in RELEASED if each.stem == name), tmp_path / "model"
    tb.load(released).save(path)
    members = members_of(path)
    families = [block["family"] for block in json.loads(members["manifest.json"])["blocks"]]
    if place[0] in families:
        place = ("blocks", families.index(place[0]), *place[1:])
    write_changed(path, members, place, value)
    with pytest.raises(InputError, match="model is damaged"):
        tb.load(path)
