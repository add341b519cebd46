"""Any request or line gets an answer or our own error, in strict JSON, and a refusal changes nothing."""

import json
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

import tallybayes as tb
from tallybayes._limits import NESTING
from tallybayes._server.app import Service
from tallybayes._server.guard import Guard
from tallybayes._server.served import LearningModel

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tallybayes.Note")]
seeded = settings(derandomize=True, deadline=None, max_examples=10, suppress_health_check=list(HealthCheck))

ROWS = [
    {
        "id": f"r{i}",
        "plan": "abc"[i % 3],
        "spend": i % 2 * 9 + i / 7,
        "calls": i % 4 + i % 2,
        "note": f"my {['card', 'password'][i % 2]} is not right w{i % 9}",
        "seen": {f"k{i % 25}": 1},
        "day": f"2024-{i % 12 + 1:02}-{i % 28 + 1:02}",
    }
    for i in range(80)
]
Y = ["no", "yes"] * 40
FAMILIES = {"spend": "gaussian", "calls": "poisson", "note": "text", "seen": "bag", "day": "ignore"}
MAIL = "From: ann@example.org\nSubject: hello\nMessage-ID: <{id}@example.org>\n\n{note}\n"
MODELS = {
    "table": lambda: tb.NaiveBayes(families=FAMILIES).fit(ROWS, Y, ids="id"),
    "unsmoothed": lambda: tb.NaiveBayes(families=FAMILIES | {"spend": "kde"}, alpha=0).fit(ROWS, Y),
    "text": lambda: tb.NaiveBayes().fit([row["note"] for row in ROWS], Y),
    "bags": lambda: tb.NaiveBayes().fit([row["seen"] for row in ROWS], Y),
    "mail": lambda: tb.NaiveBayes().fit([MAIL.format(**row).encode() for row in ROWS], Y),
    "tuned": lambda: tb.TunedNaiveBayes(half_life="90d").fit(ROWS, Y, time="day"),
    "tags": lambda: tb.MultiLabelNaiveBayes().fit(ROWS, [["no"], ["yes", "no"], ["yes"], []] * 20),
    "drop-in": lambda: tb.CategoricalNB().fit(np.arange(160).reshape(80, 2) % 5, np.arange(80) % 2),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    MODELS[request.param]().save(path := tmp_path_factory.mktemp("models") / "m.tb")
    return path


def nested(depth):
    return "[" * depth + "]" * depth


class Raw(str):
    """A piece of JSON that `json.dumps` would not write."""


def written(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {written(own)}" for key, own in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    return value if isinstance(value, Raw) else json.dumps(value)


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def mostly(usual, odd):
    """Draw an odd value one time in five, so that most requests get past the first checks."""
    return st.integers(0, 4).flatmap(lambda draw: odd if draw == 4 else usual)


ODD_TEXTS = ["", " ", "?", "\0", "\ud800", "a\udfffb", "inf", "nan", "1e999", "$1,250", "1.250,5", "(3)", "٣"]
ODD_TEXTS += ["0001-01-01", "9999-12-31T23:59:59-23:59", "unsure", "a|b", "['a']", nested(990), '{"a": -1}']
ODD_JSON = ["1e999", "-1e999", "1e308", "1e150", "1e-320", "-0", "9" * 400, "9" * 5000, str(2**63)]
ODD_JSON += map(nested, (NESTING - 3, NESTING, 950, 975, 5000))
TEXTS = st.sampled_from(ODD_TEXTS) | st.text(max_size=6)
SCALARS = st.one_of(
    TEXTS, st.sampled_from(ODD_JSON).map(Raw), st.integers(), st.floats(), st.booleans(), st.none()
)
KEYS = mostly(st.sampled_from([*ROWS[0], "text", "message", "subject", "features", "PLAN", "0"]), TEXTS)
VALUES = mostly(
    SCALARS,
    st.recursive(
        SCALARS, lambda own: st.lists(own, max_size=3) | st.dictionaries(KEYS, own, max_size=3), max_leaves=4
    ),
)
LABELS = mostly(st.sampled_from(["no", "yes", 0, 1]), VALUES)
IDS = mostly(st.sampled_from(["r0", "r1", "new", 7]), VALUES)


def records(path):
    """Draw a row that the model has learned, with a few cells changed, or else any value."""
    names = tb.load(path)._model.schema.names
    if "plan" in names:
        sound, keys = ROWS[:4], KEYS
    else:
        sound, keys = [dict.fromkeys(names, 1)], st.sampled_from([*map(str, names)]) | KEYS
    if isinstance(names, range):
        return mostly(st.lists(mostly(st.integers(0, 5), VALUES), min_size=2, max_size=2), VALUES)
    changed = st.builds(dict.__or__, st.sampled_from(sound), st.dictionaries(keys, VALUES, max_size=2))
    return mostly(changed, VALUES | TEXTS.map(lambda text: MAIL.format(id=text, note=text)))


def as_typed(row):
    return {name: written(cell).strip('"') for name, cell in row.items()} if isinstance(row, dict) else row


@st.composite
def requests(draw, rows):
    path = draw(st.sampled_from(["/learn", "/learn", "/forget", "/predict", "/page/answer", "/filter"]))
    if draw(st.integers(0, 7)) == 7 or path == "/filter":
        keys = st.sampled_from(["label", "id", "correct", "top", "reasons", "rows"])
        values = st.sampled_from(["yes", "true", "1", "", "%00", "%ff", "%ED%A0%80", "1e999"])
        query = "&".join(map("=".join, draw(st.lists(st.tuples(keys, values), max_size=2))))
        start = draw(st.sampled_from([b"", MAIL.format(**ROWS[0]).encode()]))
        kind = draw(st.sampled_from(["message/rfc822", "application/json"]))
        return f"{path}?{query}", start + draw(st.binary(max_size=9)), kind
    count = draw(st.integers(1, 3))
    each = {"rows": rows, "labels": LABELS, "ids": IDS}
    lists = {name: st.lists(item, min_size=count, max_size=count) for name, item in each.items()}
    required, optional = {"rows": lists["rows"]}, {}
    if path == "/predict":
        optional = dict.fromkeys(["top", "reasons"], st.integers(1, 3))
    elif path == "/page/answer":
        required = {"typed": rows.map(as_typed)}
    else:
        required["labels"], optional["ids"] = lists["labels"], lists["ids"]
        optional |= {"correct": st.booleans()} if path == "/learn" else {}
    body = draw(st.fixed_dictionaries(required, optional=optional))
    if draw(st.integers(0, 9)) == 9:
        body[draw(st.sampled_from([*body, "top", "\ud800"]))] = draw(VALUES)
    return path, written(body).encode(), "application/json"


def state_of(server):
    answers = [server.get(path) for path in ("/model", "/lessons")]
    assert [answer.status_code for answer in answers] == [200, 200]
    return [strictly(answer.text) for answer in answers]


def serving(served):
    return TestClient(Service(served, Guard(None, ())).app(), "http://localhost")


@seeded
@given(data=st.data())
def test_any_body_is_answered_or_changes_nothing(model, data):
    sent = data.draw(st.lists(requests(records(model)), min_size=3, max_size=6))
    with tempfile.TemporaryDirectory() as folder:
        with serving(LearningModel(path := shutil.copy(model, folder))) as server:
            state = state_of(server)
            for route, body, kind in sent:
                answer = server.post(route, content=body, headers={"content-type": kind})
                assert answer.status_code in (200, 400, 404, 413, 422), answer.text
                before, state = state, state_of(server)
                if answer.status_code != 200:
                    assert strictly(answer.text)["error"] and state == before
                elif not route.startswith("/filter"):
                    strictly(answer.text)
            assert server.get("/metrics").status_code == 200 and strictly(server.get("/openapi.json").text)
        # What was acknowledged is in the saved file, and a server starts on it again.
        assert tb.load(path)._model.rows == pytest.approx(state[0]["rows"])
        with closing(LearningModel(path)) as served:
            assert state_of(serving(served))[1] == state[1]


@seeded
@given(
    data=st.data(), flags=st.sampled_from([["--keep", "id"], ["--keep-all", "--reasons", 2], ["--top", 1]])
)
def test_any_line_gets_a_line_and_the_stream_goes_on(model, cli, data, flags):
    whole = records(model).map(written).map(str.encode)
    line = mostly(whole, st.binary(max_size=9) | whole.map(lambda own: own[:-1]))
    lines = [own.replace(b"\n", b" ") for own in data.draw(st.lists(line, min_size=5, max_size=10))]
    Path("lines").write_bytes(b"\n".join([*lines, b"{}", b""]))
    answers = [*map(strictly, cli("predict", model, "lines", "--stream", *flags).out.splitlines())]
    assert len(answers) == len(lines) + 1 and "prediction" in answers[-1]
    for number, answer in enumerate(answers, 1):
        assert "prediction" in answer or (answer["error"] and answer["line"] == number)
