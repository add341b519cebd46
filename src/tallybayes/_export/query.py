"""Translate a model into one SELECT, whose named steps each build on the one before."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from tallybayes._errors import InputError, quoted
from tallybayes._export.dialects import SqlDialect, chained
from tallybayes._export.formulas import LONGEST_REMARK, ModelFormulas, Piece, Spellings, Target
from tallybayes._types import Array

_TEMPLATES = {
    "Add": "({} + {})",
    "Sub": "({} - {})",
    "Div": "({} / {})",
    "Less": "({} < {})",
    "LessOrEqual": "({} <= {})",
    "Abs": "abs({})",
    "Greater": "({} > {})",
    "GreaterOrEqual": "({} >= {})",
    "Equal": "({} = {})",
    "And": "({} AND {})",
    "Floor": "floor({})",
    "Or": "({} OR {})",
    "Not": "(NOT {})",
    "Log": "ln({})",
    "IsNaN": "({} IS NULL)",
    "Where": "CASE WHEN {} THEN {} ELSE {} END",
}
_PLUS = "\n      + "


class Expression(NamedTuple):
    """An expression is a piece of SQL, with the columns of earlier steps that it names."""

    text: str
    uses: frozenset[str] = frozenset()


Value = list[Expression]  # A value is one expression, or one for each class.


def _each(write: Callable[..., str], *operands: Value | Array) -> Value:
    """Call `write` for each class, with the texts of values and the numbers of arrays."""
    result = []
    for k in range(max(map(len, operands))):
        own: list[Any] = [operand[k % len(operand)] for operand in operands]
        text = write(*(each.text if isinstance(each, Expression) else each.tolist() for each in own))
        uses = (each.uses for each in own if isinstance(each, Expression))
        result.append(Expression(text, frozenset().union(*uses)))
    return result


class Query(Target):
    """A query is a SELECT in the making. Each value that is worked out once is a column of some step."""

    def __init__(self, dialect: SqlDialect) -> None:
        super().__init__()
        self.dialect = dialect
        self._names: dict[Expression, str] = {}
        self._steps: dict[str, int] = {}  # This gives the step that works out each named expression.

    def once(self, x: Value) -> Value:
        for each in x:
            if each not in self._names:
                self._names[each] = name = f"v{len(self._names) + 1}"
                self._steps[name] = max((self._steps[used] + 1 for used in each.uses), default=0)
        return [Expression(name, frozenset([name])) for name in map(self._names.__getitem__, x)]

    def column(self, name: str) -> Value:
        # SQLite would take a quoted name that no column has for a string, unless it is qualified.
        return [Expression(f"source.{self.dialect.identifier(name)}")]

    def constant(self, values: Array) -> Value:
        return _each(lambda x: "NULL" if math.isnan(x) else self.dialect.real(x), values)

    def elementwise(self, name: str, *operands: Value) -> Value:
        own: dict[str, Callable[..., str]] = {"Exp": self.dialect.exp, "Mul": self.dialect.product}
        return _each(own.get(name) or _TEMPLATES[name].format, *operands)

    def times(self, x: Value, factors: Array) -> Value:
        return _each(self.dialect.times, x, factors)

    def square(self, x: Value, scales: Array) -> Value:
        return _each(self.dialect.square, x, scales)

    def total(self, *addends: Value) -> Value:
        if (room := self.dialect.headroom(len(addends))) == 1:
            return _each(lambda *texts: chained(_PLUS, texts), *addends)
        shrunk = _each(lambda *texts: chained(_PLUS, [f"{text} / {room}" for text in texts]), *addends)
        return _each(lambda x: self.dialect.times(x, float(room)), self.once(shrunk))

    def _read(self, column: str, write: Callable[..., str], *others: Value) -> Value:
        return self.once(_each(write, self.once(_each(self.dialect.cell, self.column(column))), *others))

    def number(self, column: str, words: dict[str, float]) -> Value:
        sql, words = self.dialect, {"true": 1.0, "false": 0.0} | words  # A boolean column is read as text.
        gaps = ", ".join(sql.string(word) for word, x in words.items() if math.isnan(x))
        flags = [f"WHEN {sql.string(word)} THEN {sql.real(x)}" for word, x in words.items() if x == x]

        def write(cell: str) -> str:
            flag = f"CASE lower({cell}) {' '.join(flags)} ELSE {sql.real(math.inf)} END"
            number = f"WHEN {sql.is_number(cell)} THEN {sql.as_real(cell)}"
            return f"CASE {number} WHEN lower({cell}) IN ({gaps}) THEN NULL ELSE {flag} END"

        return self._read(column, write)

    def category(self, column: str, spellings: Spellings) -> Value:
        sql = self.dialect

        def write(cell: str, typed: str = "") -> str:
            inexact = sql.find_loosely(cell, spellings.loose) if spellings.loose else "NULL"
            if numbers := {sql.real(value): code for value, code in spellings.numbers.items()}:
                numeric = sql.find(sql.as_real(cell), numbers)
                inexact = f"CASE WHEN {sql.is_plain_number(cell)} THEN {numeric} ELSE {inexact} END"
            if typed:
                inexact = f"CASE WHEN {typed} THEN {sql.find_text(cell, spellings.typed)} END, {inexact}"
            code = f"coalesce({sql.find_text(cell, spellings.exact)},\n      {inexact}, {spellings.other})"
            return f"CASE WHEN {cell} IS NOT NULL THEN {code} END"

        return self._read(column, write, *([self.is_typed(column)] if spellings.typed else []))

    def is_typed(self, column: str) -> Value:
        return self.once(_each(self.dialect.is_typed, self.column(column)))

    def has_digit(self, column: str) -> Value:
        return self._read(column, lambda cell: f"coalesce({self.dialect.has_digit(cell)}, 1 = 1)")

    def match(self, column: str, pieces: list[Piece]) -> Value:
        """Find where each piece ends from where the one before did, since SQLite has no patterns."""
        text = self._read(column, "lower({})".format)
        shape = self.once(_each(partial(reduce, "replace({}, '{}', '0')".format, "123456789"), text))
        start, values = [Expression("1")], [[Expression("0")]]
        for piece in pieces:
            end = self.once(_each(partial(self._end, piece), shape if piece.shaped else text, start))
            if piece.worth or any(piece.spellings.values()):
                values.append(_each(partial(self._value, piece), text, start, end))
            start = end
        total = _each(lambda *texts: " + ".join(texts), *values)
        return self.once(_each("CASE WHEN {} > length({}) THEN {} ELSE -1 END".format, start, text, total))

    def _end(self, piece: Piece, text: str, start: str) -> str:
        """Return the place after the longest spelling that stands at `start`, or else NULL."""
        cases = []
        for length in sorted({*map(len, piece.spellings)}, reverse=True):
            alike = ", ".join(self.dialect.string(each) for each in piece.spellings if len(each) == length)
            taken = length + LONGEST_REMARK if piece.runs_on and length else length
            cases.append(f"WHEN substr({text}, {start}, {length}) IN ({alike}) THEN {start} + {taken}")
        return f"CASE {' '.join(cases)} END"

    def _value(self, piece: Piece, text: str, start: str, end: str) -> str:
        spelling = f"substr({text}, {start}, {end} - {start})"
        if piece.worth:
            return f"{self.dialect.as_real(spelling)} * {piece.worth}"
        return self.dialect.find_text(spelling, piece.spellings)

    def bin(self, x: Value, edges: Array) -> Value:
        return _each(lambda text: self.dialect.bin(text, edges.tolist()), x)

    def take(self, table: Array, code: Value) -> Value:
        return _each(self.dialect.take, table.T, code)

    def of_class(self, x: Value, k: int) -> Value:
        return [x[k]]

    def stacked(self, *values: Value) -> Value:
        return [each for (each,) in values]

    def maximum(self, x: Value) -> Value:
        return _each(lambda *texts: self.dialect.greatest(texts), *([each] for each in x))

    def select(self, outputs: dict[str, Expression], table: str) -> str:
        """Write the steps from the last back, so that each lists only what later ones use."""
        definitions = {name: expression for expression, name in self._names.items()}
        # A step would hide a table of the same name.
        prefix = "stage" if table.lower().startswith('"step') else "step"
        last = max(self._steps.values())
        final = self._selection([f"{each.text} AS {name}" for name, each in outputs.items()])
        needed, steps = frozenset().union(*(each.uses for each in outputs.values())), []
        for step in range(last, -1, -1):
            names = sorted(needed, key=lambda name: int(name[1:]))
            own = {name: definitions[name] for name in names if self._steps[name] == step}
            columns = [f"{own[name].text} AS {name}" if name in own else name for name in names]
            source = f"{prefix}{step}" if step else f"{table} AS source"
            body = f"{self._selection(columns)}\n  FROM {source} {self.dialect.fence}".rstrip()
            steps.append(f"{prefix}{step + 1} AS (\n  {body}\n)")
            needed = needed.difference(own).union(*(each.uses for each in own.values()))
        return f"WITH {', '.join(reversed(steps))}\n{final}\nFROM {prefix}{last + 1}\n"

    def _selection(self, columns: list[str]) -> str:
        if len(columns) > self.dialect.most_columns:
            raise InputError(
                f"Cannot export this model: a step of its query needs {len(columns):,} columns, and "
                f"{self.dialect.title} allows {self.dialect.most_columns:,}. Train with fewer columns or "
                "classes, or export to ONNX."
            )
        return "SELECT\n    " + ",\n    ".join(columns)


def _check_distinct(names: Iterable[str], dialect: SqlDialect, place: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        key = name.encode(errors="replace")
        if (key := key.lower() if dialect.ignores_case else key) in seen:
            raise InputError(
                f"Cannot export: {place} would have the columns {quoted(seen[key])} and {quoted(name)}, "
                f"which {dialect.title} cannot tell apart. Rename one, or choose another target."
            )
        seen[key] = name


def to_sql(model: ModelFormulas, dialect: SqlDialect, table: str, keep: Sequence[str]) -> str:
    """Return the query. In `table`, dots separate a schema from a table, except within double quotes."""
    names = [*keep, "prediction", *(f"p_{label}" for label in model.classes)]
    _check_distinct(names, dialect, "the output")
    _check_distinct(model.columns, dialect, "the table")
    query, answers = Query(dialect), ((k, text) for k, text in enumerate(model.answers) if text is not None)
    cases = " ".join(f"WHEN {k} THEN {dialect.string(text)}" for k, text in answers)
    kept = [query.once(query.column(name))[0] for name in keep]
    prediction = _each(lambda code: f"CAST(CASE {code} {cases} END AS text)", query.translate(model.decision))
    columns = [*kept, *prediction, *query.translate(model.probabilities)]
    path = re.findall(r'(?:^|\.)(?:"([^"]+)"(?=\.|$)|([^.]*))', table)
    source = ".".join(dialect.identifier(within or bare) for within, bare in path)
    return query.select(dict(zip(map(dialect.identifier, names), columns, strict=True)), source)
