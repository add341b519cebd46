"""Translate a model into one SELECT, whose named steps each build on the one before."""

import math
import re
import string
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tallybayes._errors import InputError, quoted
from tallybayes._export.dialects import SqlDialect, chained
from tallybayes._export.formulas import ModelFormulas, Spellings, Target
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
    "Log": "ln({})",
    "IsNaN": "({} IS NULL)",
    "Where": "CASE WHEN {} THEN {} ELSE {} END",
}
_PLUS = "\n      + "
# These may stand between the runs of digits in a date.
_BETWEEN_DIGITS = string.ascii_lowercase + " ,-./:+_年月日时分上下午\xa0\u202f"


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

        def find(cell: str, codes: dict[str, int]) -> str:
            return sql.find(cell, {sql.string(text): code for text, code in codes.items()})

        def write(cell: str, typed: str = "") -> str:
            inexact = sql.find_loosely(cell, spellings.loose) if spellings.loose else "NULL"
            if numbers := {sql.real(value): code for value, code in spellings.numbers.items()}:
                numeric = sql.find(sql.as_real(cell), numbers)
                inexact = f"CASE WHEN {sql.is_plain_number(cell)} THEN {numeric} ELSE {inexact} END"
            if typed:
                inexact = f"CASE WHEN {typed} THEN {find(cell, spellings.typed)} END, {inexact}"
            code = f"coalesce({find(cell, spellings.exact)},\n      {inexact}, {spellings.other})"
            return f"CASE WHEN {cell} IS NOT NULL THEN {code} END"

        return self._read(column, write, *([self.is_typed(column)] if spellings.typed else []))

    def is_typed(self, column: str) -> Value:
        return self.once(_each(self.dialect.is_typed, self.column(column)))

    def digit_run(self, column: str, index: int, field: str) -> Value:
        def trimmed(text: Value, characters: str) -> Value:
            return self.once(_each(lambda x: f"ltrim({x}, {self.dialect.string(characters)})", text))

        after = self._read(column, "lower({})".format)
        for _ in range(index + 1):
            run = trimmed(after, _BETWEEN_DIGITS)
            after = trimmed(run, string.digits)
        template = {
            "value": "'0' || substr(substr({0}, 1, length({0}) - length({1})), 1, 8)",
            "length": "length({0}) - length({1})",
            "colon": "CASE substr({1}, 1, 1) WHEN ':' THEN 1 ELSE 0 END",
        }[field]
        return self.once(_each(self.dialect.as_real(template).format, run, after))

    def contains(self, column: str, word: str) -> Value:
        template = f"CASE replace({{0}}, {self.dialect.string(word)}, '') WHEN {{0}} THEN 0 ELSE 1 END"
        cell = self._read(column, "lower({})".format)
        return self.once(_each(self.dialect.as_real(template).format, cell))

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
