"""Tell how a column writes its numbers, such as 1.234,5 or (12) or $1,200, and read them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import DIGIT, LOOKALIKES, UNIT, WRITTEN_NUMBER, is_number_key
from tallybayes._columns.column import ArrayColumn, Column
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, note, quoted
from tallybayes._types import Array, Name, Names

_OTHER_MARK = {".": ",", ",": "."}
_TRAILING_MINUS = re.compile(r"^(.+)-$", re.MULTILINE)


def _joined(cells: Sequence[object]) -> str:
    """Return the cells as the lines of one text, since one replacement is much quicker than one in each."""
    text = "\n".join([cell.strip().replace("\n", "\t") if isinstance(cell, str) else "" for cell in cells])
    return text if text.isascii() else _replaced(text, LOOKALIKES)


def _replaced(text: str, replacements: Mapping[str, str]) -> str:
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


class _ReadColumn(ArrayColumn):
    """Holds cells of any type, and the numbers that they have been found to be."""

    def __init__(self, cells: Array, numbers: Array) -> None:
        self.cells, self._numbers = cells, numbers

    def __getitem__(self, rows: slice | Array) -> Column:
        return _ReadColumn(self.cells[rows], self._numbers[rows])

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        (unread,) = np.isnan(self._numbers).nonzero()
        return self._numbers, unread if len(unread) else None


@dataclass(frozen=True)
class Notation:
    """Says how one column writes its numbers."""

    mark: str = "."  # This is the decimal mark.
    unit: str = ""
    doubtful: str = field(default="", compare=False)  # This cell's value rests on a guess at the mark.

    def __post_init__(self) -> None:
        if self.mark not in _OTHER_MARK or not (self.unit == "" or UNIT.fullmatch(self.unit)):
            raise ValueError("a column's notation is unknown")

    def read(self, name: Name, column: Column, strict: bool = True) -> Column:
        """Return the column with numbers in place of their spellings. Its family judges the other cells.

        If `strict`, a number that is written with the other decimal mark is refused.
        """
        if not len(column):
            return column
        codes, written = column.distinct()
        text, other = _joined(written).replace(self.unit, ""), _OTHER_MARK[self.mark]
        bare = text.split("\n")
        text = _replaced(text, {other: "", " ": "", "'": "", ")": "", "(": "-", self.mark: "."})
        if "-\n" in text or text.endswith("-"):
            text = _TRAILING_MINUS.sub(r"-\1", text)
        plain, fits = text.split("\n"), map(WRITTEN_NUMBER[self.mark].fullmatch, bare)
        numbers = [float(cell) if fit else None for cell, fit in zip(plain, fits, strict=True)]
        for code, number in enumerate(numbers if strict and None in numbers else ()):
            if number is None and WRITTEN_NUMBER[other].fullmatch(bare[code]):
                problem = (
                    f"{quoted(written[code])} does not fit the column's other numbers, whose decimal mark is "
                    f"{self.mark!r}. Write them all in one way."
                )
                raise CellError(name, int(np.argmax(codes == code)), problem)
        # A cell that needed no change keeps its spelling, which may be that of a code such as 007.
        versions = zip(written, plain, numbers, strict=True)
        cells = (old if number is None or new == old else number for old, new, number in versions)
        return _ReadColumn(np.fromiter(cells, object, len(plain))[codes], np.array(numbers, float)[codes])

    def announce(self, name: Name, learned: "Notation") -> None:
        """Tell the user what was guessed or dropped, beyond what the model has learned."""
        if self.doubtful:
            (number,) = self.read(name, Column([self.doubtful]), strict=False).values()
            note(
                f"In column {quoted(name)}, {quoted(self.doubtful)} is ambiguous, and was read as "
                f"{number:.15g}. If that is wrong, write numbers with a decimal point and no thousands marks."
            )
        if self.unit not in ("", learned.unit):
            before = f" The model learned it in {quoted(learned.unit.strip())}." if learned.unit else ""
            note(f"Column {quoted(name)} is read as numbers, without {quoted(self.unit.strip())}.{before}")

    def merged(self, other: "Notation") -> "Notation":
        """Return what two notations agree on. For the rest, new data is judged by its own cells."""
        units = {self.unit, other.unit} - {""}
        return Notation(self.mark if self.mark == other.mark else ".", units.pop() if len(units) == 1 else "")


PLAIN_NOTATION = Notation()


class _Evidence(NamedTuple):
    """Holds what a sample of one column shows of its notation."""

    mark: str | None  # This is None where both marks fit.
    unit: str
    example: str  # This cell's value depends on the mark.


def _evidence(column: Column, certain: bool) -> _Evidence | None:
    """Return what a column shows of its notation, or None unless it holds numbers as strings.

    If it is `certain` to hold numbers, its other cells may be many.
    """
    cells = [value.strip() for value in column.distinct()[1] if isinstance(value, str)]
    digits = list(filter(DIGIT.search, cells))
    text = _joined(digits)
    units = Counter(UNIT.findall(text))
    unit = max(units, key=units.__getitem__, default="")
    bare = text.replace(unit, "").split("\n")
    point, comma = ([bool(WRITTEN_NUMBER[mark].fullmatch(cell)) for cell in bare] for mark in ".,")
    numbers = [cell for cell, *fits in zip(digits, point, comma, strict=False) if any(fits)]
    if not numbers:
        return None
    if not certain and (
        len(units) > 1
        or len(cells) - len(digits) > max(3, len(digits) // 10)
        or len(digits) - len(numbers) > max(len(digits) > 4, len(digits) // 10)
    ):
        return None
    mark = None if point == comma else "." if sum(point) > sum(comma) else ","
    return _Evidence(mark, unit, next((cell for cell in numbers if "." in cell or "," in cell), ""))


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

    def evidence(names: Names) -> dict[Name, _Evidence]:
        strings = [name for name in names if sample.column(name).kind == "O"]
        return {name: seen for name in strings if (seen := _evidence(sample.column(name), certain))}

    found = evidence(spelt)
    marks = {seen.mark for seen in found.values()} | {each.mark for each in learned.values()}
    if marks != {"."}:  # Beside decimal commas, even 1.250 does not read as it stands.
        found |= evidence([name for name in columns if name not in found and name not in spelt])
    shown = {seen.mark for seen in found.values() if seen.mark}
    differs = any(
        seen.mark not in (None, learned.get(name, PLAIN_NOTATION).mark) for name, seen in found.items()
    )

    notations = {}
    for name, (mark, unit, example) in found.items():
        guessed = mark is None
        if mark is None and differs and len(shown) == 1:
            (mark,) = shown
        elif mark is None and name in learned:
            mark = learned[name].mark
            guessed = not shown and table.decimal_mark not in (None, mark)
        elif mark is None:
            mark = "." if shown == {"."} or is_number_key(example) else table.decimal_mark or "."
        notation = Notation(mark, unit, example if guessed else "")
        if name in spelt or mark == "," or (example and not shown and table.decimal_mark == ","):
            notations[name] = notation
    return notations
