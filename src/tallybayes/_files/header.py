"""Find the header among the first rows of a table, and name the columns."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_high

from .._errors import InputError, listing, note
from .reader import positions

TOP_ROWS = 200  # that are looked at
TITLE_ROWS = 30  # that may come before the header
NUMBER = re.compile(r"[-+−(]?[$€£¥]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?[-)%]?")
UNIT = re.compile(r"[(\[].*[)\]]|\S{1,3}(/\S{1,3})?|years|days|hours")
MISSING = {"", "?", "-", "na", "n/a", "nan", "null", "none"}

Rows = Sequence[Sequence[str]]


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


@dataclass(frozen=True)
class Hints:
    """What the command knows of a file's columns before it is read."""

    label: str | None
    expected: Sequence[str]

    @cached_property
    def names(self) -> set[str]:
        return {folded(name) for name in [*self.expected, self.label or ""]} - {""}

    def matches(self, row: Sequence[str]) -> int:
        """How many known names a row holds. Numbers count only in a row that numbers the columns."""
        cells = [folded(cell) for cell in row]
        numbers = [cell for cell in cells if cell.isdecimal()]
        found = self.names.intersection(cells)
        if self.expected and len(numbers) > 1 and _counts_up(numbers) and found.issuperset(self.expected):
            return len(found)
        return len(found.difference(numbers))


def find_header(name: str, rows: Rows, header: bool | None, hints: Hints) -> tuple[list[str] | None, int]:
    """The header's cells, if there is one, and the index of the first row of data."""
    rows = [[cell.lstrip("\ufeff").strip() for cell in row] for row in rows]
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError(f"{name} is empty. Give a file that has rows.")
    named = None if header is False else _named_row(rows, hints)
    top = _first_table_row(rows, used) if named is None else named
    if header is None and named is None:
        header = not _is_data(rows[top], rows[top + 1 :], hints)
        if not header:
            note(
                f"{name} seems to have no header, so its first row is data and its columns are numbered "
                "from 1. Give --no-header to confirm that, or --header if it has one."
            )
        elif hints.label is None or hints.label.strip().isdecimal():
            note(f"{name}: took {listing(rows[top], 3)} as column names. If they are data, give --no-header.")
    if header is False:
        # With no header to mark the start, only a line that is not a row of cells at all is a title.
        top = next(index for index in used if index == top or len(rows[index]) > 1)
    if titles := [next(filter(None, rows[index])) for index in used if index < top]:
        note(f"{name}: skipped what stands above the table: {listing(titles, 3)}.")
    if header is False:
        return None, top
    if len(rows) > top + 3 and _is_units(rows[top + 1], rows[top + 2 :]):
        note(f"{name}: skipped the row of units below the header: {listing(filter(None, rows[top + 1]))}.")
        return list(rows[top]), top + 2
    return list(rows[top]), top + 1


def _named_row(rows: Rows, hints: Hints) -> int | None:
    matches = [hints.matches(row) for row in rows[:TITLE_ROWS]]
    top = max(range(len(matches)), key=lambda index: (matches[index], sum(map(bool, rows[index])) > 1))
    if not matches[top]:
        return None
    # Below full rows, a word that matches a name is more likely a value.
    width = sum(map(bool, rows[top]))
    full = sum(sum(map(bool, row)) >= width for row in rows[:top])
    return top if not full or (full == 1 and not _is_data(rows[top], rows[top + 1 :], hints)) else None


def _first_table_row(rows: Rows, used: list[int]) -> int:
    filled = {index: sum(map(bool, rows[index])) for index in used}
    usual = median_high(filled.values())
    top, *below = [index for index in used if filled[index] * 2 > usual]
    # A title or a row of group names may fill several cells, but fewer than the header that follows.
    for index in below[:3]:
        words = not any(map(NUMBER.fullmatch, rows[index]))
        if filled[index] > filled[top] and words and _heads_numbers(rows[index], rows[index + 1 :]):
            return index
    return top


def _is_data(first: Sequence[str], rest: Rows, hints: Hints) -> bool:
    """Whether a row is like those below it."""
    rest = [row for row in rest if row != first]
    if (len(first) > 2 and _counts_up(first)) or _heads_numbers(first, rest):
        return False
    if hints.expected and all(name.isdecimal() for name in hints.expected):
        return True
    return any(NUMBER.fullmatch(cell) or cell in _column(rest, index) for index, cell in enumerate(first))


def _heads_numbers(first: Sequence[str], rest: Rows) -> bool:
    return any(_is_word_above_numbers(cell, rest, index) for index, cell in enumerate(first[:1000]))


def _is_word_above_numbers(cell: str, rest: Rows, index: int) -> bool:
    return cell.casefold() not in MISSING and not NUMBER.fullmatch(cell) and _is_over_numbers(rest, index)


def _is_over_numbers(rest: Rows, index: int) -> bool:
    below = _column(rest, index)
    return len(below) > 1 and all(map(NUMBER.fullmatch, below))


def _is_units(first: Sequence[str], rest: Rows) -> bool:
    """Whether a row holds only units, each above a column of numbers, and has gaps."""
    words = {index: cell for index, cell in enumerate(first) if cell.casefold() not in MISSING}
    if not words:  # a dash stands for "no unit"
        return {*first} == {"", "-"} and all(
            _is_over_numbers(rest, index) for index, cell in enumerate(first) if cell
        )
    return len(words) < len(first) and all(
        UNIT.fullmatch(cell) and _is_word_above_numbers(cell, rest, index) for index, cell in words.items()
    )


def _column(rows: Rows, index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and row[index].casefold() not in MISSING]


def _counts_up(cells: Sequence[str]) -> bool:
    return list(cells) in (positions(len(cells)), ["0", *positions(len(cells) - 1)])


def unique_names(name: str, spelled: Sequence[str]) -> list[str]:
    """Stripped names: a blank one becomes its position, and a repeat gets a number."""
    spelled = [cell.strip() for cell in spelled]
    reserved, counts, names, renamed = set(spelled), dict[str, int](), [], []
    for position, cell in enumerate(spelled, 1):
        stem = unique = cell or str(position)
        if stem in counts or (not cell and stem in reserved):
            while unique in reserved:
                counts[stem] = counts.get(stem, 1) + 1
                unique = f"{stem}_{counts[stem]}"
            renamed.append(unique)
        counts.setdefault(stem, 1)
        reserved.add(unique)
        names.append(unique)
    if renamed:
        note(f"{name} repeats column names. The repeats are called {listing(renamed)}.")
    return names


def find_column(wanted: str, columns: Sequence[str]) -> str | None:
    """The column of that name, in any case, or else at that position."""
    wanted = wanted.strip()
    if wanted in columns:
        return wanted
    key = folded(wanted)
    for column in columns:
        if folded(column) == key:
            return column
    return dict(zip(positions(len(columns)), columns, strict=True)).get(wanted)
