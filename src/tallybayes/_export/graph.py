"""Translate a model into an ONNX graph. Each value is doubles: a row per input row, and 1 or K columns."""

import itertools
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tallybayes._columns.cells import FLAGS, MISSING_NUMBERS, PLAIN_NUMBER
from tallybayes._errors import InputError, quoted, require
from tallybayes._export.decision import describe
from tallybayes._export.formulas import Target, checked_name, checked_text
from tallybayes._export.spellings import LONGEST_PATTERN, MOST_DIGITS, SPACES, Spellings, simplified, variants
from tallybayes._model.model import Model
from tallybayes._types import Array

_OPSETS = {"": 20, "ai.onnx.ml": 4}  # the first with regular expressions, and with doubles as keys
_OUTPUTS = ("prediction", "probabilities")
_PATTERN_BYTES = 2**16  # well within what RE2 will compile


def _one_of(characters: str) -> str:
    return "[" + re.sub(r"[\\\[\]^-]", r"\\\g<0>", characters) + "]"


def _loosely(text: str) -> str:
    return "".join(_one_of(variants(character)) + "+" * (character == " ") for character in text)


class Graph(Target):
    def __init__(self, columns: list[str], texts: set[str]) -> None:
        """The inputs `texts` are strings, and the others doubles."""
        super().__init__()
        self._texts = texts
        self.onnx = require("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: dict[tuple[Any, ...], Any] = {}
        self.inputs: dict[str, int] = {}  # the type of each
        self._numbers: dict[tuple[str, bool], str] = {}
        taken = set(columns)
        self._names = (name for i in itertools.count() if (name := f"v{i}") not in taken)

    def node(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """An input that is not a name is a constant."""
        names = [each if isinstance(each, str) else self.constant(np.asarray(each)) for each in inputs]
        output = output or next(self._names)
        self.nodes.append(self.onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, values: Array) -> str:
        key = values.dtype.str, values.shape, values.tobytes()
        if key not in self.constants:
            self.constants[key] = self.onnx.numpy_helper.from_array(values, next(self._names))
        return self.constants[key].name

    def _cast(self, x: str, kind: str) -> str:
        return self.node("Cast", x, to=getattr(self.onnx.TensorProto, kind))

    def input(self, column: str) -> str:
        if checked_name(column) in _OUTPUTS:
            raise InputError(f"Cannot export column {quoted(column)}: an output has that name. Rename it.")
        self.inputs[column] = getattr(self.onnx.TensorProto, "STRING" if column in self._texts else "DOUBLE")
        return column

    def _as_value(self, x: str) -> str:
        """From one element for each row."""
        return self.node("Unsqueeze", self._cast(x, "DOUBLE"), [1])

    def elementwise(self, name: str, *operands: str) -> str:
        return self.node(name, *operands)

    def shared(self, x: str) -> str:
        return x

    def times(self, x: str, factors: Array) -> str:
        return self.node("Mul", x, factors)

    def square(self, x: str, scales: Array) -> str:
        scaled = self.times(x, scales)
        return self.node("Mul", scaled, scaled)

    def total(self, *addends: str) -> str:
        return self.node("Sum", *addends)

    def number(self, column: str, flags: bool) -> str:
        if (column, flags) not in self._numbers:
            cells = self.input(column)
            numbers = self._parsed(cells, flags) if column in self._texts else cells
            self._numbers[column, flags] = self._as_value(numbers)
        return self._numbers[column, flags]

    def _parsed(self, texts: str, flags: bool) -> str:
        # The cast fails on a word, and on a number beyond a double's range.
        fits = self._matches(texts, r"\s*[+-]?(\d{1,99}(\.\d{0,99})?|\.\d{1,99})([eE][+-]?\d\d?)?\s*")
        numbers = self._cast(self.node("Where", fits, texts, np.array("0", object)), "DOUBLE")
        meanings = dict.fromkeys(MISSING_NUMBERS, np.nan) | (FLAGS if flags else {})
        words = {_loosely(word): code for code, word in enumerate(sorted(meanings))}
        (codes,) = self._match(texts, words)
        meant = self.node("Gather", [*map(meanings.get, sorted(meanings)), np.inf], codes)
        return self.node("Where", fits, numbers, meant)

    def digit_run(self, column: str, index: int, field: str) -> str:
        """ONNX cannot cut a string, so each bit of each digit is tested by a pattern."""
        start, end = rf"(?s)\D*(\d+\D+){{{index}}}", r"(\D.*)?"
        longest = 8 if index < 2 else 4  # later runs are never longer in a date
        if field == "value":
            worths = {
                rf"\d*[{''.join(str(d) for d in range(10) if d & bit)}]\d{{{place}}}{end}": bit * 10.0**place
                for place, bit in itertools.product(range(longest), (1, 2, 4, 8))
            }
        elif field == "length":
            worths = {rf"\d{{{length}}}.*": 1.0 for length in range(1, longest + 2)}
        else:
            worths = {r"\d+:.*": 1.0}
        cells = self.input(column)
        found = (self.node("Where", self._matches(cells, start + each), worths[each], 0.0) for each in worths)
        return self._as_value(self.total(*found))

    def contains(self, column: str, word: str) -> str:
        return self._as_value(self._matches(self.input(column), f"(?is).*{re.escape(word)}.*"))

    def category(self, column: str, spellings: Spellings) -> str:
        """Patterns are slow, so only the cells that are not spelt exactly meet them."""
        cells = self.input(column)
        exact = self._find(cells, {checked_text(text): code for text, code in spellings.exact.items()})
        rows = self.node("Reshape", self.node("NonZero", self.node("Less", exact, 0)), [-1])
        rest = self.node("Gather", cells, rows)
        # ONNX cannot trim, so a value that only its case tells from another needs a pattern too.
        cased = {
            "".join(map(_one_of, text)): code
            for text, code in spellings.exact.items()
            if spellings.loose.get(simplified(text), spellings.other) != code and len(text) <= LONGEST_PATTERN
        }
        codes = self.node("Expand", spellings.other, self.node("Shape", rest))
        loose = {_loosely(text): code for text, code in spellings.loose.items()}
        for found in [
            *self._match(rest, loose),
            *self._as_number(rest, spellings),
            *self._match(rest, cased),
        ]:
            codes = self.node("Where", self.node("Less", found, 0), codes, found)
        return self._as_value(self.node("ScatterElements", exact, rows, codes))

    def _find(self, x: str, codes: Mapping[Any, int]) -> str:
        """The code of each element, or -1."""
        keys, tensor = list(codes), self.onnx.numpy_helper.from_array
        return self.node(
            "LabelEncoder",
            x,
            domain="ai.onnx.ml",
            keys_tensor=tensor(np.array(keys, object if isinstance(keys[0], str) else float)),
            values_tensor=tensor(np.array(list(codes.values()), np.int64)),
            default_tensor=tensor(np.array([-1], np.int64)),
        )

    def _matches(self, texts: str, pattern: str) -> str:
        return self.node("RegexFullMatch", texts, pattern=pattern)

    def _as_number(self, texts: str, spellings: Spellings) -> list[str]:
        if not spellings.numbers:
            return []
        # The cast skips only ASCII padding, and fails on a number too long for a double.
        brief = rf"\s*(\S{{1,{MOST_DIGITS}}}|\S{{0,99}}[.eE]\S{{0,99}})\s*"
        plain = self.node(
            "And", self._matches(texts, rf"\s*{PLAIN_NUMBER.pattern}\s*"), self._matches(texts, brief)
        )
        numbers = self._cast(self.node("Where", plain, texts, np.array("0", object)), "DOUBLE")
        return [self.node("Where", plain, self._find(numbers, spellings.numbers), -1)]

    def _match(self, texts: str, codes: Mapping[str, int]) -> list[str]:
        """For each batch of patterns, the code of the one that a text matches, or -1.

        No text matches two. So one regular expression can test a bit of its place among hundreds.
        """
        ends = itertools.accumulate(len(pattern.encode()) for pattern in codes)
        found, padding = [], _one_of(SPACES) + "*"
        for _, group in itertools.groupby(
            zip(ends, codes, strict=True), lambda pair: pair[0] // _PATTERN_BYTES
        ):
            batch, place = [pattern for _, pattern in group], self.constant(np.array(0))
            for bit in (1 << shift for shift in range(len(batch).bit_length())):
                choices = "|".join(pattern for i, pattern in enumerate(batch, 1) if i & bit)
                matches = self._matches(texts, f"{padding}(?:{choices}){padding}")
                place = self.node("Add", place, self.node("Where", matches, bit, 0))
            found.append(self.node("Gather", [-1, *(codes[pattern] for pattern in batch)], place))
        return found

    def bin(self, x: str, edges: Array) -> str:
        """A binary search, which needs no more memory than the column."""
        shifts = range(len(edges).bit_length())
        bounds = np.full(2 ** len(shifts), np.nan)  # nothing passes those beyond the last edge
        bounds[1 : len(edges) + 1] = edges
        place = self.node("Expand", 0, self.node("Shape", x))
        for shift in reversed(shifts):
            further = self.node("Add", place, 1 << shift)
            passed = self.node("GreaterOrEqual", x, self.node("Gather", bounds, further))
            place = self.node("Where", passed, further, place)
        return self._cast(place, "DOUBLE")

    def take(self, table: Array, code: str) -> str:
        return self.node("Gather", table, self.node("Squeeze", self._cast(code, "INT64"), [1]))

    def of_class(self, x: str, k: int) -> str:
        return self.node("Gather", x, [k], axis=-1)

    def by_class(self, *values: str) -> str:
        return self.node("Concat", *values, axis=-1)

    def largest(self, x: str) -> str:
        return self.node("ReduceMax", x, [-1])

    def first_equal(self, x: str, value: str) -> str:
        first = self.node("ArgMax", self._cast(self.node("Equal", x, value), "DOUBLE"), axis=-1)
        return self._cast(first, "DOUBLE")


def to_onnx(model: Model) -> bytes:
    outputs, columns = describe(model), [str(name) for name in model.schema.used]
    graph = Graph(columns, outputs.texts)
    helper, kinds = graph.onnx.helper, graph.onnx.TensorProto
    decision, probabilities, unreadable = map(graph.translate, outputs[-3:])
    # The output has a row for each of the input's even where the model is a constant.
    first = next(iter(graph.inputs), None) or graph.input(columns[0])
    unreadable = graph.node(
        "Expand", unreadable, graph.node("Concat", graph.node("Shape", first), [1], axis=0)
    )
    answers = np.array([*(answer or "" for answer in outputs.answers), ""], object)
    decision = graph.take(answers, graph.node("Where", unreadable, -1.0, decision))
    graph.node("Identity", decision, output="prediction")
    graph.node("Where", unreadable, np.nan, probabilities, output="probabilities")

    declare = helper.make_tensor_value_info
    body = helper.make_graph(
        graph.nodes,
        "tallybayes",
        [declare(name, graph.inputs[name], ["rows"]) for name in columns if name in graph.inputs],
        [
            declare("prediction", kinds.STRING, ["rows"]),
            declare("probabilities", kinds.DOUBLE, ["rows", len(outputs.classes)]),
        ],
        list(graph.constants.values()),
    )
    opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
    proto = helper.make_model_gen_version(body, opset_imports=opsets, producer_name="tallybayes")
    helper.set_model_props(proto, {"classes": json.dumps(outputs.classes, ensure_ascii=False)})
    return proto.SerializeToString()
