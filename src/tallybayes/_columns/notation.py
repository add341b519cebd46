"""Tell how a column writes its numbers, such as 1.234,5 or (12) or R$ 1.200 or 80.00 CR, and read them."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tallybayes._columns.cells import DIGIT, WRITTEN_NUMBER, is_missing, is_number_key
from tallybayes._columns.column import ArrayColumn, CodedColumn, Column
from tallybayes._columns.marks import Mark, Surround, is_mark, mark_key, scale_of, taken_apart
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, InputError, listing, note, quoted
from tallybayes._types import Array, Name, Names

NO_MARK = "(none)"
_OTHER = {".": ",", ",": "."}
_BARE = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_MOST_MARKS = 4  # These are a unit and three others, besides any familiar ones.
_SEVERAL = 3  # A word that so many different numbers carry is no slip.
_WIDEST_GAP = 100  # Bare numbers reach to within this factor of those that a scale goes on to write.
_GREATEST_POWER = 20
_LONG_WORD = re.compile("[a-z]{4,}")  # No familiar or short mark has such a run of letters.
_MOST_SPELLINGS = 50  # A column's few marks are not written with more different words than this.

_Numbers = list[tuple[str, Surround]]  # These are the digits of different cells, and what surrounds them.


def mark_column(name: Name) -> str:
    """Return the name under which a column's marks are evidence."""
    return f"{name} (mark)"


class _ReadColumn(ArrayColumn):
    """Holds cells of any type, and the numbers that they have been found to be."""

    def __init__(self, cells: Array, numbers: Array) -> None:
        self.cells, self._numbers = cells, numbers

    def __getitem__(self, rows: slice | Array) -> Column:
        return _ReadColumn(self.cells[rows], self._numbers[rows])

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        (unread,) = np.isnan(self._numbers).nonzero()
        return self._numbers, unread if len(unread) else None


class _Meaning(NamedTuple):
    """Says what a number's surround does to it."""

    sign: str
    power: int
    mark: str


@dataclass(frozen=True)
class Notation:
    """Says how one column writes its numbers."""

    decimal: str = "."
    units: tuple[str, ...] = ()  # These marks are dropped.
    marks: tuple[str, ...] = ()  # These marks are evidence.
    # If K, M and 万 are scales here, the numbers are counted in this power of ten.
    scale: int | None = None
    dash_is_minus: bool = False  # If so, 12,- is negative, as older models learned it.
    foreign: tuple[str, ...] = ()  # New data has these units, which the model did not learn.
    # This cell's value rests on a guess at the decimal mark.
    doubtful: str = field(default="", compare=False)

    @property
    def is_marked(self) -> bool:
        return bool(self.units or self.marks) or self.scale is not None

    @cached_property
    def _known(self) -> dict[str, str]:
        """Map the key of each mark to its value as evidence, which is "" for a unit."""
        units = dict.fromkeys(map(mark_key, self.units + self.foreign), "")
        return units | {mark_key(each): each for each in self.marks}

    def knows(self, mark: Mark) -> bool:
        return mark.key in self._known

    def marks_in(self, around: Surround) -> tuple[Mark, ...]:
        """Return a number's marks, without any that is a scale in this notation."""
        return around.marks if self.scale is None else around.unscaled

    def _meaning(self, around: Surround) -> _Meaning | None:
        """Return None if a mark does not belong. Where marks are evidence, a new one is an unseen value."""
        marks = self.marks_in(around)
        new = [mark for mark in marks if not self.knows(mark)]
        if new and not (self.marks and all(_may_be_unit(mark) for mark in new)):
            return None
        values = [self._known.get(mark.key, "") for mark in marks]
        value = " ".join(filter(None, values)) or " ".join(mark.spelling for mark in new) or NO_MARK
        # Where a model learned $125K, a bare 125 counts thousands, but $125 does not.
        exact = around.power or any(mark.key not in map(mark_key, self.foreign) for mark in marks)
        power = around.power - self.scale if exact and self.scale is not None else 0
        return _Meaning("-" * (around.negative or (around.dash and self.dash_is_minus)), power, value)

    def read(self, name: Name, column: Column, strict: bool = True) -> tuple[Column, Column | None]:
        """Return the column with numbers in place of their spellings, and its marks if they are evidence.

        Its family judges the other cells. If `strict`, a number with the other decimal mark is refused.
        """
        codes, written = column.distinct()
        digits, surrounds = taken_apart(written)
        meanings = {around: self._meaning(around) if around else None for around in set(surrounds)}
        pattern, other = WRITTEN_NUMBER[self.decimal], WRITTEN_NUMBER[_OTHER[self.decimal]]
        fits = zip(surrounds, map(pattern.fullmatch, digits), strict=True)
        meant = [meanings[around] if fit else None for around, fit in fits]
        for code, around in enumerate(surrounds if strict and None in meant else ()):
            if meanings[around] and not meant[code] and other.fullmatch(digits[code]):
                problem = (
                    f"{quoted(written[code])} does not fit the column's other numbers, whose decimal mark is "
                    f"{self.decimal!r}. Write them all in one way."
                )
                raise CellError(name, int(np.argmax(codes == code)), problem)
        plain = "\n".join(digits).translate(_BARE[self.decimal]).split("\n")
        plain = [own.sign + each if own else "" for each, own in zip(plain, meant, strict=False)]
        pairs = zip(plain, meant, strict=True)
        numbers = [own and (_scaled(each, own.power) if own.power else float(each)) for each, own in pairs]
        # A cell that needed no change keeps its spelling, which may be that of a code such as 007.
        versions = zip(written, plain, numbers, strict=True)
        cells = (old if number is None or new == old else number for old, new, number in versions)
        read = _ReadColumn(np.fromiter(cells, object, len(written))[codes], np.array(numbers, float)[codes])
        return read, _marks_of(written, meant, codes) if self.marks else None

    def announce(self, name: Name, learned: "Notation") -> None:
        """Tell the user what was guessed or dropped, beyond what the model has learned."""
        if self.doubtful:
            (number,) = self.read(name, Column([self.doubtful]), strict=False)[0].values()
            note(
                f"In column {quoted(name)}, {quoted(self.doubtful)} is ambiguous, and was read as "
                f"{float(number):.15g}. If that is wrong, write numbers with a decimal point and no "
                "thousands marks."
            )
        if units := self.foreign if self.units == learned.units else self.units:
            before = f" The model learned it in {listing(learned.units)}." if learned.units else ""
            note(f"Column {quoted(name)} is read as numbers, without {listing(units)}.{before}")
        if self.scale == 0 and learned.scale is None:
            note(f"Column {quoted(name)} is read as numbers, each multiplied by any scale such as K or M.")
        if self.marks and not learned.marks:
            note(
                f"Column {quoted(name)} is read as numbers, and their marks ({listing(self.marks)}) are "
                f"evidence too, under the name {quoted(mark_column(name))}."
            )

    def merged(self, name: Name, other: "Notation") -> "Notation":
        """Return a notation that reads the data of both, or refuse if they counted some cell differently."""
        scales = {self.scale, other.scale} - {None}
        if len(scales) > 1 or any(other._known.get(key, own) != own for key, own in self._known.items()):
            raise InputError(
                f"The models cannot be merged: they read the marks in column {quoted(name)} differently. "
                "Train one shard, and start the others from it with `blank()`."
            )
        return Notation(
            self.decimal if self.decimal == other.decimal else ".",
            tuple(sorted({*self.units, *other.units})),
            tuple(sorted({*self.marks, *other.marks})),
            next(iter(scales), None),
            self.dash_is_minus and other.dash_is_minus,
        )

    def stored(self) -> list[Any]:
        return [self.decimal, list(self.units), list(self.marks), self.scale, self.dash_is_minus]

    @classmethod
    def restored(cls, decimal: Any, units: Any, marks: Any, scale: Any, dash_is_minus: Any) -> Self:
        """Read what `stored` returned, or raise ValueError if it is unsound."""
        if not (
            decimal in _OTHER
            and all(type(each) is str and is_mark(each) for each in (*units, *marks))
            and (scale is None or (type(scale) is int and 0 <= scale <= _GREATEST_POWER))
        ):
            raise ValueError("a column's notation is unknown")
        return cls(decimal, tuple(units), tuple(marks), scale, bool(dash_is_minus))


PLAIN_NOTATION = Notation()


def _scaled(plain: str, power: int) -> float:
    """Return a number times a power of ten, rounded only once, so that 1.1K is exactly 1100."""
    return float(plain) * 10.0**power if "e" in plain.lower() else float(f"{plain}e{power}")


def _may_be_unit(mark: Mark) -> bool:
    """Return whether one cell's new mark may stand for those learned. To drop a scale would be far out."""
    return (mark.familiar or mark.is_short) and (mark.before or not scale_of(mark.spelling)[0])


def _marks_of(written: Sequence[Any], meant: list[_Meaning | None], codes: Array) -> Column:
    """Return each row's mark. A typed number has none, and that of a word or an empty cell is missing."""
    marks = [
        own.mark if own else None if isinstance(cell, str) or is_missing(cell) else NO_MARK
        for cell, own in zip(written, meant, strict=True)
    ]
    places, distinct = Column(marks).distinct()
    return CodedColumn(places[codes], Column(distinct), declared=False)


def with_marks(numbers: Array, marks: Array) -> Array:
    """Return numbers and their marks as cells that are read back as both."""
    pairs = zip(numbers.tolist(), marks.tolist(), strict=True)
    cells = (None if x != x else str(x) if mark in (None, NO_MARK) else f"{x} {mark}" for x, mark in pairs)
    return np.fromiter(cells, object, len(numbers))


def read_columns(table: Table, notations: Mapping[Name, Notation], strict: bool = True) -> Table:
    """Return the table with these columns' numbers made plain, and a column for marks that are evidence."""
    columns: dict[Name, Column] = {}
    for name, notation in notations.items():
        columns[name], marks = notation.read(name, table.column(name), strict)
        if marks is not None:
            columns[mark_column(name)] = marks
    return table.replaced(columns) if columns else table


def _scale(numbers: _Numbers) -> int | None:
    """Return the power of ten to count some numbers in, or None unless their last marks are all scales.

    One scale throughout is only a unit. The M of 25M and 30F is none, nor is the m of 12 m beside a bare 12.
    """
    if not any(around.power for _, around in numbers):
        return None
    units = {mark.key for _, around in numbers if around.power for mark in around.unscaled}
    sizes = defaultdict(list)
    for digits, around in numbers:
        if not (around.power or all(mark.before or mark.key in units for mark in around.marks)):
            return None
        if size := float(digits.translate(_BARE["." if WRITTEN_NUMBER["."].fullmatch(digits) else ","])):
            sizes[around.power].append(size)
    match sorted(sizes):
        case [power]:
            return power or None
        case [0, power]:
            return 0 if min(sizes[power]) * 10.0**power <= _WIDEST_GAP * max(sizes[0]) else None
    return 0 if sizes else None


def _carried(notation: Notation, numbers: _Numbers) -> tuple[Counter[frozenset[str]], dict[str, Mark]]:
    """Count the cells that have each set of marks' keys, and return each key's commonest spelling."""
    groups: Counter[frozenset[str]] = Counter()
    found: dict[str, Mark] = {}
    for around, count in Counter([around for _, around in numbers]).most_common():
        groups[frozenset(found.setdefault(mark.key, mark).key for mark in notation.marks_in(around))] += count
    return groups, found


def _new_notation(numbers: _Numbers) -> Notation:
    """Return the scale, the units and the marks that are evidence, for a column that no model has learned."""
    notation = Notation(scale=_scale(numbers))
    groups, found = _carried(notation, numbers)
    cells = Counter(key for group in groups.elements() for key in sorted(group))
    # Among bare numbers, a word that stands only once is a slip.
    least = 1 if 2 * groups[frozenset()] < len(numbers) else 2
    words = [key for key, count in cells.most_common() if count >= least and not found[key].familiar]
    familiar = {key for key, mark in found.items() if mark.familiar}
    keys = familiar.union(words[:_MOST_MARKS])
    # Marks that go with only one number, as in 1 day or a bare 0, say nothing that the number does not.
    varied = [group for group, count in groups.items() if count > 1 and group <= keys]
    units = keys.intersection(*varied)
    # A currency beside other marks or none is a unit, even where some cells lack it.
    beside = Counter(key for group in groups if len(group & keys) == 2 for key in group)
    units |= {key for key in familiar if beside[key] == len(keys) - 1}
    if all(group <= units for group in varied):
        units = keys
    spelt = [sorted(found[key].spelling for key in own) for own in (units, keys - units)]
    if notation.scale:
        scaled = next(around.marks[-1].spelling for _, around in numbers if around.power == notation.scale)
        spelt[0].insert(0, scaled.removesuffix(scale_of(scaled)[1]))
    return replace(notation, units=tuple(spelt[0]), marks=tuple(spelt[1]))


def _widened(learned: Notation, numbers: _Numbers, cells: int) -> Notation:
    """Return a learned notation with the unit or the scales of new data of so many different cells."""
    least = max(_SEVERAL, cells // 2 + 1)
    if learned.scale is None and sum(bool(around.power) for _, around in numbers) >= least:
        learned = replace(learned, scale=0) if _scale(numbers) == 0 else learned
    groups, found = _carried(learned, numbers)
    keys = max(filter(None, groups), key=groups.__getitem__, default=frozenset())
    if not (new := [found[key] for key in sorted(keys) if not learned.knows(found[key])]):
        return learned
    familiar = all(mark.familiar for mark in new)
    if learned.marks:  # Otherwise the new mark is an unseen value.
        is_unit = len(new) < len(keys) or (familiar and bool(learned.units))
        is_unit = is_unit and all(map(_may_be_unit, new))
    else:
        # Where the model learned scales, a new word may be one too, as Mio is.
        replaceable = bool(learned.units) and learned.scale is None
        stands_in = replaceable and 2 * groups[keys] > cells and all(map(_may_be_unit, new))
        is_unit = familiar or stands_in or groups[keys] >= least
    return replace(learned, foreign=tuple(mark.spelling for mark in new)) if is_unit else learned


class _Evidence(NamedTuple):
    """Holds what a sample of one column shows of its notation."""

    decimal: str | None  # This is None where both decimal marks fit.
    notation: Notation  # Its decimal mark is yet to be settled.
    example: str  # This cell's value depends on the decimal mark.


def _have_many_words(cells: list[str]) -> bool:
    """Return whether over a tenth of some different cells have words of their own, as random IDs do."""
    found = map(_LONG_WORD.search, map(str.lower, cells[: 2 * _MOST_SPELLINGS + len(cells) // 5]))
    return len({word[0] for word in found if word}) > _MOST_SPELLINGS + len(cells) // 10


def _evidence(column: Column, learned: Notation | None) -> _Evidence | None:
    """Return what a column shows of its notation, or None unless it holds numbers as strings.

    If it was `learned` as numbers, its other cells may be many.
    """
    values = column.distinct()[1]
    cells = [value.strip() for value in values if isinstance(value, str)]
    digits = list(filter(DIGIT.search, cells))
    if learned is None and _have_many_words(digits):
        return None
    point, comma = WRITTEN_NUMBER["."].fullmatch, WRITTEN_NUMBER[","].fullmatch
    numbers = {
        cell: (own, around)
        for cell, own, around in zip(digits, *taken_apart(digits), strict=True)
        if around and (point(own) or comma(own))
    }
    if learned is None:
        notation = _new_notation([*numbers.values()])
    else:
        notation = _widened(learned, [*numbers.values()], len(values) - len(cells) + len(digits))
    fitting = set(filter(notation._meaning, {around for _, around in numbers.values()}))
    read = {cell: own for cell, (own, around) in numbers.items() if around in fitting}
    if not read:
        return None
    if learned is None and (
        len(cells) - len(digits) > max(3, len(digits) // 10)
        or len(set(digits)) - len(read) > max(len(digits) > 4, len(digits) // 10)
    ):
        return None
    points, commas = ([bool(fits(own)) for own in read.values()] for fits in (point, comma))
    decimal = None if points == commas else "." if sum(points) > sum(commas) else ","
    return _Evidence(decimal, notation, next((c for c, own in read.items() if "." in own or "," in own), ""))


def find_notations(
    table: Table, columns: Names, learned: Mapping[Name, Notation] | None = None
) -> dict[Name, Notation]:
    """Return the notation of each of these columns whose numbers cannot be read as they stand.

    With `learned`, a model's notations, the columns are known to hold numbers. A column's own cells decide
    its decimal mark. If both marks fit them, as with 1,234, it is the learned one, unless the other columns
    show that this table is written in another way.
    """
    certain, learned = learned is not None, learned or {}
    spelt = table.spelt_numbers(columns)
    if not (spelt or learned or (table.decimal_mark == "," and not certain)):
        return {}
    sample = table.sample()
    # Such a column is always read, since its marks may be too rare for a sample to show.
    notations = {name: each for name, each in learned.items() if each.marks or each.scale == 0}
    spelt += [name for name in notations if name not in spelt]

    def evidence(names: Names) -> dict[Name, _Evidence]:
        known = {name: learned.get(name, PLAIN_NOTATION) if certain else None for name in names}
        strings = [name for name in names if sample.column(name).kind == "O"]
        return {name: seen for name in strings if (seen := _evidence(sample.column(name), known[name]))}

    found = evidence(spelt)
    decimals = {seen.decimal for seen in found.values() if seen.example}
    decimals |= {each.decimal for each in learned.values()}
    # Beside decimal commas, even 1.250 does not read as it stands.
    if (decimals or {table.decimal_mark or "."}) != {"."}:
        found |= evidence([name for name in columns if name not in found and name not in spelt])
    shown = {seen.decimal for seen in found.values() if seen.decimal}
    differs = any(
        seen.decimal not in (None, learned.get(name, PLAIN_NOTATION).decimal) for name, seen in found.items()
    )

    for name, (decimal, notation, example) in found.items():
        guessed = decimal is None
        if decimal is None and differs and len(shown) == 1:
            (decimal,) = shown
        elif decimal is None and name in learned:
            decimal = learned[name].decimal
            guessed = not shown and table.decimal_mark not in (None, decimal)
        elif decimal is None:
            decimal = "." if shown == {"."} or is_number_key(example) else table.decimal_mark or "."
        if name in spelt or decimal == "," or (example and not shown and table.decimal_mark == ","):
            notations[name] = replace(notation, decimal=decimal, doubtful=example if guessed else "")
    return notations
