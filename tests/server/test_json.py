"""The server reads and writes JSON with msgspec, and must mean by it what Python's own module does."""

import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tallybayes._server.fields import _loads
from tallybayes._server.responses import json_response

TEXTS = st.text(st.characters(), max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)
NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(VALUES.map(json.dumps) | NUMBERS, st.sampled_from(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
@example('["\\ud800", NaN]', "utf-8")
@example("[18446744073709551616, -9223372036854775809, 19999999999999999999, -0, -0.0]", "utf-8")
@example('{"a": 1, "b": 2, "a": 3}', "utf-8")
def test_a_body_is_read_as_python_reads_it(text, encoding):
    assert repr(_loads(text.encode(encoding))) == repr(json.loads(text))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(VALUES)
@example([np.float64(0.1), np.float64("inf")])
@example(["\ud800", float("nan")])
@example({1: 2**70, 0.5: -np.inf})
@example({True: 1, None: 2})
def test_an_answer_is_strict_json_of_the_same_value(value):
    written = json.loads(json_response(value).body.decode(), parse_constant=pytest.fail)
    assert repr(written) == repr(json.loads(json.dumps(value), parse_constant=lambda _: None))
