"""Translate a model into an ONNX graph. Each value is doubles: a row per input row, and 1 or K columns."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from tallybayes._columns.cells import PLAIN_NUMBER
from tallybayes._errors import InputError, quoted, require
from tallybayes._export.cells import LONGEST_PATTERN, MOST_DIGITS, SPACES, any_digit, simplified, variants
from tallybayes._export.formulas import (
    LONGEST_REMARK,
    ModelFormulas,
    Piece,
    Spellings,
    Target,
    checked_name,
    checked_text,
)
from tallybayes._types import Array

_OPSETS = {"": 20, "ai.onnx.ml": 4}  # Earlier ones lack regular expressions, and doubles as keys.
_OUTPUTS = ("prediction", "probabilities")
_PATTERN_BYTES = 2**16  # This is well within what RE2 will compile.


def _one_of(characters: str) -> str:
    return "[" + re.sub(r"[\\\[\]^-]", r"\\\g<0>", characters) + "]"


_PADDING = _one_of(SPACES) + "*"


def _text(text: str) -> Array:
    return np.array(text, object)


def _loosely(text: str) -> str:
    return "".join(_one_of(variants(character)) + "+" * (character == " ") for character in text)


def _spelt(piece: Piece, spellings: Iterable[str]) -> str:
    """Return the pattern of some of a piece's spellings. Sorted, they share their beginnings in RE2."""
    remark = f".{{0,{LONGEST_REMARK}}}" * piece.runs_on
    distinct = sorted({each.lower(): each for each in spellings}.items())
    choices = [re.escape(each).replace("0", r"\d" if piece.shaped else "0") for _, each in distinct]
    return f"(?i:{'|'.join(each and each + remark for each in choices)})"


def _bits(piece: Piece) -> Iterator[tuple[str, int]]:
    """Yield patterns of a piece, each with a number, such that those that match add up to its value."""
    lengths, unit = [*map(len, piece.spellings)], math.gcd(*piece.spellings.values())
    for bit in (1, 2, 4, 8):
        digits = "".join(str(digit) for digit in range(10) if digit & bit)
        for place in range(max(lengths) if piece.worth else 0):
            choices = (rf"\d{{{n - place - 1}}}[{digits}]\d{{{place}}}" for n in lengths if n > place)
            yield f"(?:{'|'.join(choices)})", bit * 10**place * piece.worth
        if chosen := [each for each, value in piece.spellings.items() if value and value // unit & bit]:
            yield _spelt(piece, chosen), bit * unit


class Graph(Target):
    """This is an ONNX graph in the making. The inputs in `texts` are strings, and the others doubles."""

    def __init__(self, columns: list[str], texts: set[str]) -> None:
        super().__init__()
        self._texts = texts
        self.onnx = require("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: dict[tuple[Any, ...], Any] = {}
        self.inputs: dict[str, int] = {}  # This gives each input's type.
        taken = set(columns)
        self._names = (name for i in itertools.count() if (name := f"v{i}") not in taken)

    def node(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node, and return its output's name. An input that is not a name is a constant."""
        names = [each if isinstance(each, str) else self.constant(np.asarray(each)) for each in inputs]
        output = output or next(self._names)
        self.nodes.append(self.onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, values: Array) -> str:
        # The bytes of an array of texts are only their addresses.
        key = (
            values.dtype.str,
            values.shape,
            tuple(values.flat) if values.dtype == object else values.tobytes(),
        )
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
        """Turn one element for each row into a column of doubles."""
        return self.node("Unsqueeze", self._cast(x, "DOUBLE"), [1])

    def elementwise(self, name: str, *operands: str) -> str:
        return self.node(name, *operands)

    def once(self, x: str) -> str:
        return x

    def times(self, x: str, factors: Array) -> str:
        return self.node("Mul", x, factors)

    def square(self, x: str, scales: Array) -> str:
        scaled = self.times(x, scales)
        return self.node("Mul", scaled, scaled)

    def total(self, *addends: str) -> str:
        return self.node("Sum", *addends)

    def number(self, column: str, words: dict[str, float]) -> str:
        cells = self.input(column)
        if column not in self._texts:
            return self._as_value(cells)
        # The cast fails on a word, and on a number beyond a double's range.
        fits = self._matches(cells, r"\s*[+-]?(\d{1,99}(\.\d{0,99})?|\.\d{1,99})([eE][+-]?[01]?\d\d?)?\s*")
        meant = self._match(cells, {_loosely(word): x for word, x in words.items()}, np.inf)
        return self._as_value(self.node("Where", fits, self._parsed(cells, fits), meant))

    def _parsed(self, texts: str, fits: str) -> str:
        """Cast the texts that are known to be numbers, and give 0 for the others.

        A cast expects the decimal mark of the process's locale, so 1.50 is first rewritten as 150e-2.
        """
        texts, lower = self._cut(self.node("Where", fits, texts, _text("0")), "e")
        texts, upper = self._cut(texts, "E")
        whole, fraction = self._cut(texts, ".")
        for space in " \t\n\r\f":
            fraction = self._cut(fraction, space)[0]
        # With a 1 before them, n digits make a number from 10 ** n to twice that.
        size = self.node("Log", self._cast(self._joined(_text("1"), fraction), "DOUBLE"))
        places = self.node("Round", self.times(size, 1 / np.log(10)))
        exponent = self.node("Sub", self.total(*(self._cast(x, "DOUBLE") for x in (lower, upper))), places)
        exponent = self._cast(self._cast(exponent, "INT64"), "STRING")
        return self._cast(self._joined(whole, fraction, _text("e"), exponent), "DOUBLE")

    def _joined(self, *texts: Any) -> str:
        return reduce(partial(self.node, "StringConcat"), texts)

    def _cut(self, texts: str, mark: str) -> list[str]:
        """Return each text up to its first `mark`, and from there to the next. With no mark, that is 0."""
        outputs = [next(self._names), next(self._names)]
        marked = self._joined(texts, _text(f"{mark}0"))
        self.nodes.append(self.onnx.helper.make_node("StringSplit", [marked], outputs, delimiter=mark))
        # Unlike Gather, Slice takes the empty table that no rows give.
        return [self.node("Reshape", self.node("Slice", outputs[0], [i], [i + 1], [1]), [-1]) for i in (0, 1)]

    def is_typed(self, column: str) -> str:
        return self.constant(np.array([column not in self._texts]))

    def has_digit(self, column: str) -> str:
        if column not in self._texts:
            return self.constant(np.array([False]))
        return self.node("Unsqueeze", self._matches(self.input(column), f"(?s).*{any_digit()}.*"), [1])

    def _picked(self, cells: str, condition: str) -> tuple[str, str]:
        """Return the rows where a condition holds, and their cells."""
        rows = self.node("Reshape", self.node("NonZero", condition), [-1])
        return rows, self.node("Gather", cells, rows)

    def match(self, column: str, pieces: list[Piece]) -> str:
        """Find the cells that fit, and test each bit of their values with a pattern."""
        if column not in self._texts:
            return self.constant(np.array([-1.0]))
        cells, whole = self.input(column), [_spelt(piece, piece.spellings) for piece in pieces]
        fits = self._matches(cells, "".join([_PADDING, *whole, _PADDING]))
        rows, fitting = self._picked(cells, fits)
        total = self.node("Expand", 0, self.node("Shape", rows))
        for place, piece in enumerate(pieces):
            for pattern, value in _bits(piece):
                parts = [_PADDING, *whole[:place], pattern, *whole[place + 1 :], _PADDING]
                total = self.node(
                    "Add", total, self.node("Where", self._matches(fitting, "".join(parts)), value, 0)
                )
        return self._as_value(self.node("ScatterElements", self.node("Where", fits, 0, -1), rows, total))

    def category(self, column: str, spellings: Spellings) -> str:
        """Look each cell up, and try the patterns, which are slow, only on those not spelt exactly."""
        cells = self.input(column)
        exact = self._find(cells, {checked_text(text): code for text, code in spellings.exact.items()})
        rows, rest = self._picked(cells, self.node("Less", exact, 0))
        # ONNX cannot trim, so a value that only its case tells from another needs a pattern too.
        cased = {
            "".join(map(_one_of, text)): code
            for text, code in spellings.exact.items()
            if spellings.loose.get(simplified(text), spellings.other) != code and len(text) <= LONGEST_PATTERN
        }
        codes = self.node("Expand", spellings.other, self.node("Shape", rest))
        codes = self._match(rest, {_loosely(text): code for text, code in spellings.loose.items()}, codes)
        if spellings.numbers:
            codes = self._match_numbers(rest, spellings.numbers, codes)
        return self._as_value(self.node("ScatterElements", exact, rows, self._match(rest, cased, codes)))

    def _find(self, x: str, codes: Mapping[Any, int]) -> str:
        """Look up the code of each element, or else -1."""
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

    def _match_numbers(self, texts: str, codes: Mapping[float, int], otherwise: str) -> str:
        """Give each text the code of the plain number that it spells, or else `otherwise`."""
        # The cast skips only ASCII padding, and fails on a number too long for a double.
        brief = self._matches(texts, rf"\s*(\S{{1,{MOST_DIGITS}}}|\S{{0,99}}[.eE]\S{{0,99}})\s*")
        plain = self.node("And", self._matches(texts, rf"\s*{PLAIN_NUMBER.pattern}\s*"), brief)
        found = self.node("Where", plain, self._find(self._parsed(texts, plain), codes), -1)
        return self.node("Where", self.node("Less", found, 0), otherwise, found)

    def _match(self, texts: str, values: Mapping[str, float], otherwise: Any) -> str:
        """Give each text the value of the pattern that it matches, or else `otherwise`.

        No text matches two. So one regular expression can test a bit of its place among hundreds.
        """
        ends = itertools.accumulate(len(pattern.encode()) for pattern in values)
        batch_of = {pattern: end // _PATTERN_BYTES for pattern, end in zip(values, ends, strict=True)}
        for _, patterns in itertools.groupby(values, batch_of.get):
            batch, place = list(patterns), self.constant(np.array(0))
            for bit in (1 << shift for shift in range(len(batch).bit_length())):
                choices = "|".join(pattern for i, pattern in enumerate(batch, 1) if i & bit)
                matches = self._matches(texts, f"{_PADDING}(?:{choices}){_PADDING}")
                place = self.node("Add", place, self.node("Where", matches, bit, 0))
            found = self.node("Gather", [0, *map(values.get, batch)], place)
            otherwise = self.node("Where", self.node("Equal", place, 0), otherwise, found)
        return otherwise

    def bin(self, x: str, edges: Array) -> str:
        """Search the edges by halves, which needs no more memory than the column."""
        shifts = range(len(edges).bit_length())
        bounds = np.full(2 ** len(shifts), np.nan)  # Nothing passes those beyond the last edge.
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

    def stacked(self, *values: str) -> str:
        return self.node("Concat", *values, axis=-1)

    def maximum(self, x: str) -> str:
        return self.node("ReduceMax", x, [-1])


def to_onnx(model: ModelFormulas) -> bytes:
    """Return the bytes of an ONNX file, with an input for each column that the formulas read."""
    graph = Graph(model.columns, model.texts)
    helper, kinds = graph.onnx.helper, graph.onnx.TensorProto
    decision, probabilities = graph.translate(model.decision), graph.translate(model.probabilities)
    # The outputs have a row for each of the input's, even where the model is a constant.
    first = next(iter(graph.inputs), None) or graph.input(model.columns[0])
    shape = graph.node("Concat", graph.node("Shape", first), [1], axis=0)
    answers = np.array([answer or "" for answer in model.answers], object)
    graph.node("Identity", graph.take(answers, graph.node("Expand", decision, shape)), output="prediction")
    graph.node("Expand", probabilities, shape, output="probabilities")

    declare = helper.make_tensor_value_info
    body = helper.make_graph(
        graph.nodes,
        "tallybayes",
        [declare(name, graph.inputs[name], ["rows"]) for name in model.columns if name in graph.inputs],
        [
            declare("prediction", kinds.STRING, ["rows"]),
            declare("probabilities", kinds.DOUBLE, ["rows", len(model.classes)]),
        ],
        list(graph.constants.values()),
    )
    opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
    proto = helper.make_model_gen_version(body, opset_imports=opsets, producer_name="tallybayes")
    helper.set_model_props(proto, {"classes": json.dumps(model.classes, ensure_ascii=False)})
    return proto.SerializeToString()
