"""Write what differs between the SQL engines. Every method takes and returns the text of expressions."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

from tallybayes._columns.cells import NUMBER, PLAIN_NUMBER
from tallybayes._errors import InputError, quoted
from tallybayes._export.cells import MOST_DIGITS, SPACES, any_digit, variants
from tallybayes._export.formulas import checked_name, checked_text

# These are written by number, since a text editor, a client or a server's settings could change them.
_FRAGILE = re.compile(r"([\\\x01-\x1f\x7f-\x9f]|[^\S ])")
_LONGEST_CHAIN = 200  # An engine parses a + b + ... as a tree, whose depth it limits to about 1,000.
_MOST_ARGUMENTS = 100
_LARGEST = sys.float_info.max
_NEGLIGIBLE = 1e-300


def _enclosed(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _grouped(items: Sequence[str], size: int, join: Callable[[Sequence[str]], str]) -> str:
    if len(items) <= size:
        return join(items)
    return _grouped([join(items[i : i + size]) for i in range(0, len(items), size)], size, join)


def chained(operator: str, items: Sequence[str]) -> str:
    """Join expressions with an operator, in groups that are short enough for any engine."""
    return _grouped(items, _LONGEST_CHAIN, lambda some: f"({operator.join(some)})")


def _branched(x: str, edges: Sequence[str], results: Sequence[str]) -> str:
    """Choose the result after the last edge at or below `x`, in a tree as shallow as SQLite needs."""
    if len(set(results)) == 1:
        return results[0]
    step = math.ceil(len(results) / 16)
    *branches, last = (
        _branched(x, edges[i : i + step - 1], results[i : i + step]) for i in range(0, len(results), step)
    )
    tests = zip(edges[step - 1 :: step], branches, strict=True)
    return f"CASE {' '.join(f'WHEN {x} < {edge} THEN {branch}' for edge, branch in tests)} ELSE {last} END"


def _spells(cell: str, number: re.Pattern[str]) -> str:
    pattern = number.pattern.replace(r"\d", "[0-9]").replace(r"\.", "[.]")
    return f"lower({cell}) ~ '^({pattern})$'"


class SqlDialect:
    """This SQL needs arrays, regular expressions and `translate`. An engine without them overrides it."""

    title: ClassVar[str]
    most_columns: ClassVar[float] = math.inf
    name_bytes: ClassVar[float] = math.inf
    ignores_case = True  # The case of ASCII letters then tells no names apart, even quoted ones.
    fence = ""  # This ends a step, and stops the engine from copying its expressions into each use.
    _character, _greatest, _list = "chr", "greatest", "{%s}"

    def identifier(self, name: str) -> str:
        """Quote a column's or a table's name, and refuse one that the engine would cut short."""
        if len(checked_name(name).encode()) > self.name_bytes:
            raise InputError(
                f"Cannot export the name {quoted(name)}: {self.title} cuts names to {self.name_bytes} bytes. "
                "Shorten the column, class or table, or choose another target."
            )
        return _enclosed(name, '"')

    def string(self, text: str) -> str:
        """Write a text as a constant that no editor or client can alter."""
        pieces = [
            f"{self._character}({ord(piece)})" if i % 2 else _enclosed(piece, "'")
            for i, piece in enumerate(_FRAGILE.split(checked_text(text)))
            if piece or not text
        ]
        return pieces[0] if len(pieces) == 1 else chained(" || ", pieces)

    def bin(self, x: str, edges: Sequence[float]) -> str:
        return _branched(x, [*map(self.real, edges)], [*map(str, range(len(edges) + 1))])

    def greatest(self, items: Sequence[str]) -> str:
        def call(some: Sequence[str]) -> str:
            return f"{self._greatest}({', '.join(some)})" if len(some) > 1 else some[0]

        return _grouped(items, _MOST_ARGUMENTS, call)

    def exp(self, x: str) -> str:
        return f"exp({x})"

    def product(self, x: str, y: str) -> str:
        return f"({x} * {y})"

    def times(self, x: str, factor: float) -> str:
        return f"({x} * {self.real(factor)})"

    def square(self, x: str, scale: float) -> str:
        return f"power({x} * {self.real(scale)}, 2)"

    def headroom(self, addends: int) -> int:
        """Return the power of two by which to shrink addends, if their sum must not overflow."""
        return 1

    def real(self, value: float) -> str:
        """Write a double so that the engine reads it back exactly."""
        return f"'{value}'::float8"

    def cell(self, column: str) -> str:
        """Read a column of any type as the methods below take it: text without padding, empty for NULL.

        A value that cannot be spelt as the library would spell it gives NULL.
        """
        text = f"CASE WHEN {column} IS NULL THEN '' {self._spelt(column)} ELSE CAST({column} AS text) END"
        return f'trim({text} COLLATE "C", {self.string(SPACES)})'

    def _spelt(self, column: str) -> str:
        """Return the branches of a CASE for the types that a cast would spell by the session's settings."""
        raise NotImplementedError

    def is_typed(self, column: str) -> str:
        """Return the condition that a cell is one of the engine's own numbers or dates, and not text."""
        raise NotImplementedError

    def as_real(self, cell: str) -> str:
        """Convert a cell that spells a number to a double."""
        return f"CAST({cell} AS float8)"

    def is_number(self, cell: str) -> str:
        """Return the condition that a cell spells a number."""
        return _spells(cell, NUMBER)

    def has_digit(self, cell: str) -> str:
        return f"{cell} ~ '(?s).*{any_digit()}.*'"

    def is_plain_number(self, cell: str) -> str:
        """Return the condition that a category is to be compared as a double."""
        return f"{_spells(cell, PLAIN_NUMBER)} AND (length({cell}) <= {MOST_DIGITS} OR {cell} ~ '.*[.eE].*')"

    def find(self, x: str, codes: Mapping[str, int]) -> str:
        """Look up the code of the expression that equals `x`, or else NULL."""
        return f"{self._array(codes.values(), 'int8')}[array_position(ARRAY[{', '.join(codes)}], {x})]"

    def find_text(self, x: str, codes: Mapping[str, int]) -> str:
        """Look up the code of the text that equals `x`, or else NULL."""
        return self.find(x, {self.string(text): code for text, code in codes.items()})

    def find_loosely(self, cell: str, codes: Mapping[str, int]) -> str:
        """Look up the code of the text that equals the cell once that is `simplified`, or else NULL."""
        # Unlike `lower`, `translate` is the same in every locale.
        changes = {other: each for each in sorted({*"".join(codes)}) for other in variants(each)[1:]}
        old, new = self.string("".join(changes)), self.string("".join(changes.values()))
        return self.find_text(f"regexp_replace(translate({cell}, {old}, {new}), ' +', ' ', 'g')", codes)

    def take(self, values: Sequence[float], code: str) -> str:
        """Look up the value that a code numbers, from 0."""
        return f"{self._array(values, 'float8')}[CAST({code} AS integer) + 1]"

    def _array(self, values: Iterable[float], kind: str) -> str:
        return f"(CAST('{self._list % ','.join(map(str, values))}' AS {kind}[]))"


class SQLite(SqlDialect):
    """SQLite has no arrays and no regular expressions."""

    title, most_columns = "SQLite", 2000
    fence = "LIMIT -1 OFFSET 0"
    _character, _greatest = "char", "max"

    def real(self, value: float) -> str:
        # Its parser can be out by the last bit, unless the digits lie well within the double's interval.
        digits = f"{value:.17g}".replace("inf", "9e999")
        return digits if "." in digits or "e" in digits else f"{digits}.0"

    def cell(self, column: str) -> str:
        # A real stays as it is, since as text it would keep only 15 digits.
        text = f"trim(coalesce({column}, ''), char({', '.join(str(ord(space)) for space in SPACES)}))"
        return f"CASE typeof({column}) WHEN 'real' THEN {column} ELSE {text} END"

    def is_typed(self, column: str) -> str:
        return f"typeof({column}) IN ('integer', 'real')"

    def has_digit(self, cell: str) -> str:
        return f"{cell} GLOB '*{any_digit()}*'"

    def as_real(self, cell: str) -> str:
        return f"CAST({cell} AS REAL)"

    def is_number(self, cell: str) -> str:
        # The comparison converts the right side only if all of it is a number.
        return f"CAST({cell} AS NUMERIC) = {cell}"

    def is_plain_number(self, cell: str) -> str:
        def like(*patterns: str) -> str:
            return chained(" OR ", [f"lower(ltrim({cell}, '+-')) GLOB '{each}'" for each in patterns])

        return (
            f"typeof({cell}) = 'real' OR {self.is_number(cell)} AND NOT {like('0[0-9]*')}"
            f" AND (NOT {like('*e*')} OR {like('*e[-+]?', '*e[-+]??')})"
            f" AND (length({cell}) <= {MOST_DIGITS} OR {like('*[.e]*')})"
        )

    def find(self, x: str, codes: Mapping[str, int]) -> str:
        return f"CASE {x} {' '.join(f'WHEN {key} THEN {code}' for key, code in codes.items())} END"

    def find_loosely(self, cell: str, codes: Mapping[str, int]) -> str:
        def glob(character: str) -> str:
            if character == " " or len(alike := variants(character)) == 1:
                return character
            # In brackets ^ must not come first, while ] and - must.
            return f"[{alike[::-1] if character == '^' else alike}]"

        for space in "\t\n\r\xa0\u202f\u3000":  # Calls cannot nest deeply enough for the rare ones too.
            cell = f"replace({cell}, {self.string(space)}, ' ')"
        mark = "char(64976)"  # This code point is reserved for a program's own use.
        squeezed = f"replace(replace(replace({cell}, ' ', ' ' || {mark}), {mark} || ' ', ''), {mark}, '')"
        rows = ", ".join(f"({self.string(''.join(map(glob, text)))}, {code})" for text, code in codes.items())
        return f"(SELECT column2 FROM (VALUES {rows}) WHERE {squeezed} GLOB column1)"

    def take(self, values: Sequence[float], code: str) -> str:
        # The numbers share one constant, as compiling takes time in the square of the number of constants.
        reals = [*map(self.real, values)]
        width = max(map(len, reals))
        packed = "".join(each.rjust(width) for each in reals)
        size = f"length(CAST('{'0' * width}' AS BLOB))"  # A UTF-16 database doubles the bytes.
        return f"CAST(substr(CAST('{packed}' AS BLOB), {code} * {size} + 1, {size}) AS REAL)"


class DuckDB(SqlDialect):
    """DuckDB writes an array in square brackets."""

    title, _list = "DuckDB", "[%s]"

    def _spelt(self, column: str) -> str:
        return f"WHEN typeof({column}) = 'INTERVAL' THEN NULL"

    def is_typed(self, column: str) -> str:
        return f"substr(typeof({column}), 1, 4) NOT IN ('VARC', 'ENUM')"


class PostgreSQL(SqlDialect):
    """PostgreSQL fails where arithmetic overflows or underflows, so that is avoided."""

    title, most_columns, name_bytes = "PostgreSQL", 1664, 63
    ignores_case = False
    fence = "OFFSET 0"

    def _has_type(self, column: str, types: str) -> str:
        # `coalesce` turns a domain into the type beneath it.
        return f"pg_typeof(coalesce({column}, NULL)) = ANY ('{{{types}}}'::regtype[])"

    def is_typed(self, column: str) -> str:
        return self._has_type(
            column, "int2,int4,int8,numeric,float4,float8,date,time,timetz,timestamp,timestamptz"
        )

    def _spelt(self, column: str) -> str:
        # A cast to any type but text would not compile for every column, so a double that
        # `extra_float_digits` has rounded is rebuilt from its bits. Only JSON ignores `DateStyle`.
        text, sent = f"CAST({column} AS text)", f"substr(record_send(ROW({column})), 13)"
        bits = f"CAST(CAST('x' || encode({sent}, 'hex') AS bit(64)) AS int8)"
        exponent = f"({bits} >> 52 & 2047)"
        mantissa = f"(({bits} & {2**52 - 1}) + least({exponent}, 1) * {2**52}) * ({bits} >> 63 | 1)"
        double = f"{mantissa} * power(2::float8, greatest({exponent}, 1) - 1075)"
        return (
            f"WHEN {self._has_type(column, 'date,timestamp,timestamptz')} "
            f"THEN replace(to_jsonb({column}) #>> '{{}}', 'T', ' ') "
            f"WHEN {self._has_type(column, 'interval,money,bytea')} THEN NULL "
            f"WHEN {self._has_type(column, 'float4,float8')} THEN CASE "
            f"WHEN current_setting('extra_float_digits')::integer > 0 OR {text} !~ '[0-9]' THEN {text} "
            f"WHEN length({sent}) = 8 THEN to_char({double}, '9.{'9' * 16}EEEE') "
            f"WHEN float4send({text}::float4) = {sent} THEN {text} END"
        )

    def _within(self, x: str, least: float, most: float, result: str, beyond: str) -> str:
        return (
            f"CASE WHEN abs({x}) < {self.real(least)} THEN 0 "
            f"WHEN abs({x}) > {self.real(most)} THEN {beyond} ELSE {result} END"
        )

    def exp(self, x: str) -> str:
        return f"CASE WHEN {x} > {math.ceil(math.log(_NEGLIGIBLE))} THEN exp({x}) ELSE 0 END"

    def product(self, x: str, y: str) -> str:
        size = f"ln(abs({x})) + ln(abs({y}))"
        return (
            f"CASE WHEN {x} = 0 OR {y} = 0 THEN 0 WHEN {size} < {math.log(_NEGLIGIBLE):.0f} THEN 0 "
            f"WHEN {size} > {math.log(_LARGEST) - 1e-12} THEN sign({x}) * sign({y}) * {self.real(math.inf)} "
            f"ELSE {x} * {y} END"
        )

    def times(self, x: str, factor: float) -> str:
        if not 0 < abs(factor) < math.inf:
            return super().times(x, factor)
        beyond = super().times(x, factor * math.inf)
        most = math.nextafter(_LARGEST / abs(factor), 0)
        least = max(_NEGLIGIBLE / abs(factor), math.ulp(0))
        return self._within(x, least, most, super().times(x, factor), beyond)

    def square(self, x: str, scale: float) -> str:
        if not scale:
            return self.real(0)
        least, most = math.sqrt(_NEGLIGIBLE) / abs(scale), math.sqrt(_LARGEST) * (1 - 1e-15) / abs(scale)
        return self._within(x, least, most, super().square(x, scale), self.real(math.inf))

    def headroom(self, addends: int) -> int:
        return 1 << addends.bit_length()


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": PostgreSQL()}
