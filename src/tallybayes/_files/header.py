"""Tell a table's data from its titles, header and totals, name its columns, and read one in memory.

`Hints` holds what helps with that, for every format.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile, zip_longest
from statistics import median_high

import polars as pl

from tallybayes._columns.cells import DIGIT, folded, is_placeholder, is_spelt_number, looks_like_number
from tallybayes._columns.column import Column
from tallybayes._columns.dates import looks_like_date
from tallybayes._columns.notation import find_notations, read_columns
from tallybayes._columns.schema import match_names
from tallybayes._columns.table import FrameTable
from tallybayes._errors import InputError, collecting_notes, listing, note, quoted
from tallybayes._files.reader import BATCH_CELLS, TOP_ROWS, Batch, Extent, Reader, check_width, positions

USUAL_LABEL = "label"
TITLE_ROWS = 30  # So many rows may come before the header.
SURE = 4  # So many signs make a row part of the header.
MARKED = SURE + 1  # A survey tool's own mark counts even if the user says that the header is one row.
UNIT_CELL = re.compile(r"[(\[].*[)\]]|\S{1,3}(/\S{1,3})?|years|days|hours")
SURVEY_MARKS = {"Response", "Open-Ended Response"}  # SurveyMonkey writes these in its second header.
TYPE_NAME = re.compile(
    r"(?i)str(ing)?|text|object|(var)?char|nominal|ordinal|categor(y|ical)|factor|bool(ean)?"
    r"|numeric|number|(int|float)\d*|integer|double|real|date(time)?"
)
DIGITS = re.compile(r"\d(?:[\d.,\s]*\d)?")
RULE = re.compile(r"[-=+: ]*")  # Markdown and databases draw such a line below a header.
ORANGE_TYPES = {
    "d": "categorical", "discrete": "categorical", "c": "gaussian", "continuous": "gaussian",
    "s": None, "string": None, "text": None, "t": None, "time": None, "": None,
}  # fmt: skip
ORANGE_ROLES = re.compile(r"((class|meta|ignore|skip|weight|[cmiw]|\S+=\S*)( +|$))*")

TopRows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    names: list[str] | None
    first_row: int  # The data starts at this row.
    label: int | None = None
    families: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Hints:
    """Holds what the user and the model say of a file before it is read."""

    header: bool | None = None  # None expects a header, but never loses a data row silently.
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    label: str | None = None  # This is a column's name, or its position from 1.
    expected: Sequence[str] = ()  # These are the model's columns, which help to find the header.
    mail: bool = False  # This says whether the model was learned from mail.
    usual_label: bool = False  # If so, a column named "label" serves where no other label is found.
    one_class: bool | None = False  # This says whether a file of lines is a class. None lets its lines tell.

    def __post_init__(self) -> None:
        if self.header is not None and not isinstance(self.header, bool):
            raise InputError(f"header must be True, False or None, not {quoted(self.header)}.")
        for name in ("delimiter", "encoding", "sheet"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{name} must be a string, not {quoted(value)}.")

    @cached_property
    def names(self) -> set[str]:
        label = self.label or (USUAL_LABEL if self.usual_label else "")
        return {folded(name) for name in [*self.expected, label]} - {""}

    def label_among(self, columns: Sequence[str]) -> str | None:
        """Return the column that holds the labels, or None if it is not among these."""
        found = None if self.label is None else by_name_or_position(self.label, columns)
        return by_name_or_position(USUAL_LABEL, columns) if found is None and self.usual_label else found

    def label_position(self, spelled: Sequence[str]) -> int | None:
        """Return the index of the column that holds the labels, or None if it is not among these."""
        names = unique_names(spelled)
        return None if (found := self.label_among(names)) is None else names.index(found)

    @property
    def text_column(self) -> str:
        """Return the name for a text that the format does not name. A model of one column gives its own."""
        return self.expected[0] if len(self.expected) == 1 else "text"

    def wants_one_text(self, offered: Collection[str]) -> bool:
        """Return whether the model has one column, which is not among those offered."""
        return len(self.expected) == 1 and self.expected[0] not in offered

    def matches(self, row: Sequence[str]) -> int:
        """Return how many known names a row holds. Numbers count only in a row that numbers the columns."""
        cells = [folded(cell) for cell in row]
        numbers = [cell for cell in cells if cell.isdecimal()]
        found = self.names.intersection(cells)
        if self.expected and len(numbers) > 1 and _counts_up(numbers) and found.issuperset(self.expected):
            return len(found)
        return len(found.difference(numbers))


def find_header(name: str, rows: TopRows, hints: Hints) -> Header:
    """Find the header among a table's first rows."""
    rows = [[cell.lstrip("\ufeff").strip() for cell in row] for row in rows[:TOP_ROWS]]
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError(f"{name} is empty. Give a file that has rows.")
    header, needed = hints.header, MARKED if hints.header else SURE
    named = None if header is False else _named_row(rows, hints)
    top = _first_table_row(rows, used) if named is None else named
    if header is None and named is None:
        header = not _is_data(rows[top], rows[top + 1 :], hints)
        if not header:
            note(
                f"{name} seems to have no header, so its first row is data and its columns are numbered "
                "from 1. Give `header=False` to confirm that, or `header=True` if it has one."
            )
        elif hints.label is None or hints.label.strip().isdecimal():
            names = listing(rows[top], 3)
            note(f"{name}: took {names} as column names. If they are data, give `header=False`.")
    if header is False:
        # With no header to mark the start, only a line that is not a row of cells at all is a title.
        top = next(index for index in used if index == top or len(rows[index]) > 1)
    if titles := [next(filter(None, rows[index])) for index in used if index < top]:
        note(f"{name}: skipped what stands above the table: {listing(titles, 3)}.")
    return Header(None, top) if header is False else _whole_header(name, rows, top, needed)


def _whole_header(name: str, rows: TopRows, top: int, needed: int) -> Header:
    """Return the header at `top`, with the rows below it that have the `needed` signs of belonging to it."""
    names, below = list(rows[top]), rows[top + 1 :]
    if len(below) > 1 and _is_orange(below[0], below[1], below[2:]):
        types, roles = below[0], [set(cell.split()) for cell in below[1]]
        families = {
            at: family for at, cell in enumerate(types) if (family := ORANGE_TYPES.get(cell, "categorical"))
        }
        families |= {
            at: "ignore" for at, role in enumerate(roles) if role & {"ignore", "skip", "i", "weight", "w"}
        }
        label = next((at for at, role in enumerate(roles) if role & {"class", "c"}), None)
        return Header(names, top + 3, label, families)
    # A rule runs below every name.
    drawn = below and all(cell or not own for own, cell in zip(names, below[0], strict=False))
    if drawn and all(map(RULE.fullmatch, below[0])) and "---" in "".join(below[0]):
        return Header(names, top + 2)
    # Qualtrics writes three rows of header.
    if len(below) > 2 and any(cell.startswith('{"ImportId"') for cell in below[1]):
        signs = [MARKED, MARKED]
    else:  # Two such rows would hide each other, so each is compared with what follows both.
        most = 2 if len(below) > 12 else 1
        signs = [_signs_of_header(names, row[:1000], below[most:]) for row in below[:most]]
    if extra := len(list(takewhile(lambda count: count >= needed, signs))):
        cells = listing(filter(None, below[0]), 3)
        advice = " If that is data, give `header=True` to keep it." if signs[0] < MARKED else ""
        note(
            f"{name}: took {'the row' if extra == 1 else 'two rows'} below the header as part of it: {cells}."
            + advice
        )
        names = [own or lower for own, lower in zip_longest(names, below[0][: len(names)], fillvalue="")]
    elif signs and signs[0] > 1:
        note(
            f"{name}: the first row is unlike the rest, but was kept as data: "
            f"{listing(filter(None, below[0]), 3)}. If it is a second header, delete it."
        )
    return Header(names, top + 1 + extra)


def _is_orange(types: Sequence[str], roles: Sequence[str], rest: TopRows) -> bool:
    """Return whether two rows are Orange's: each column's type or values, and its role, which most lack."""
    return (
        all(cell in ORANGE_TYPES or " " in cell for cell in types)
        and all(map(ORANGE_ROLES.fullmatch, roles))
        and any(
            cell and cell in ORANGE_TYPES and cell not in _column(rest, at) for at, cell in enumerate(types)
        )
        and (len(roles) < len(types) or any(len(cell) != 1 for cell in roles))
    )


def _signs_of_header(names: Sequence[str], row: Sequence[str], rest: TopRows) -> int:
    """Count the signs that a row is a further header. A row of data may well have a few rare values."""
    if len(rest) < 2 or (all(row) and all(names) and any(map(_is_value, row))):
        return 0
    columns = [_column(rest, at) for at in range(len(row))]
    words = {at: cell for at, cell in enumerate(row) if not is_placeholder(cell)}
    new = {cell for at, cell in words.items() if cell not in columns[at]}
    if new & SURVEY_MARKS and (not all([*row, *names]) or SURVEY_MARKS.issuperset(row)):
        return MARKED
    if any(map(_is_value, row)):
        return 0
    # The choices of one question stand below its name and the blanks that follow it, and none below an ID.
    choices = [cell for own, cell in zip(names[1:], row[1:], strict=False) if not own]
    if choices and all(choices) and not row[0] and len(columns[0]) == len(rest):
        return SURE
    units = [at for at, cell in enumerate(row) if UNIT_CELL.fullmatch(cell) and _are_values(columns[at])]
    if units and set(units).issuperset(words) and len(units) < len(row):
        return SURE if words or {*row} == {"", "-"} else 0  # A dash stands for "no unit".
    if len(new) < 2 or any(cell in columns[at] for at, cell in words.items()):
        return 0
    if all(map(TYPE_NAME.fullmatch, new)):
        return SURE
    signs = sum(_signs_of_name(cell, names[at : at + 1], columns[at]) for at, cell in words.items())
    # Rare values raise a doubt, but never settle it: the only row of a class has them too.
    rare = sum(_has_few_values(columns[at]) for at in words)
    return SURE if signs >= SURE else min(signs + rare, SURE - 1)


def _has_few_values(column: Sequence[str]) -> bool:
    return len(column) >= max(10, 5 * len(set(column)))


def _signs_of_name(word: str, above: Sequence[str], column: Sequence[str]) -> int:
    """Count the signs that a word names a column that lacks it. One word is never enough for a header."""
    values = set(column)
    if word.endswith(("?", "？")) and len(column) >= 2 * len(values) > 0 and word[-1] not in "".join(values):
        return SURE - 1
    if _are_values(column) or word in SURVEY_MARKS or word in above:
        return SURE - 1
    if not _has_few_values(column):
        # The column holds codes.
        return int(bool(values) and all(map(DIGIT.search, values)) and not DIGIT.search(word))
    return SURE - 1 if word.count(" ") > 1 + max(value.count(" ") for value in values) else 0


def _named_row(rows: TopRows, hints: Hints) -> int | None:
    """Return the row that holds the most known names, or None if no row is a header by its names."""
    if len(rows[0]) > 1 and all(rows[0]) and hints.matches(rows[0]) == len(hints.names) > 0:
        return 0  # Most files start so, and no row below can do better.
    matches = [hints.matches(row) for row in rows[:TITLE_ROWS]]
    top = max(range(len(matches)), key=lambda index: (matches[index], sum(map(bool, rows[index])) > 1))
    if not matches[top]:
        return None
    # Below full rows, a word that matches a name is more likely a value.
    width = sum(map(bool, rows[top]))
    full = sum(sum(map(bool, row)) >= width for row in rows[:top])
    return top if not full or (full == 1 and not _is_data(rows[top], rows[top + 1 :], hints)) else None


def _first_table_row(rows: TopRows, used: list[int]) -> int:
    filled = {index: sum(map(bool, rows[index])) for index in used}
    usual = median_high(filled.values())
    top, *below = [index for index in used if filled[index] * 2 > usual]
    # A title or a row of group names may fill several cells, but fewer than the header that follows.
    for index in below[:3]:
        words = not any(map(_is_value, rows[index]))
        if filled[index] > filled[top] and words and _heads_numbers(rows[index], rows[index + 1 :]):
            return index
    return top


def _is_data(first: Sequence[str], rest: TopRows, hints: Hints) -> bool:
    """Return whether a row is like those below it."""
    rest = [row for row in rest if row != first]
    if (len(first) > 2 and _counts_up(first)) or _heads_numbers(first, rest):
        return False
    if hints.expected and all(name.isdecimal() for name in hints.expected):
        return True
    # Cells that differ only in their numbers are alike, as 12 zł and 786 zł are.
    return any(
        _is_value(cell) or DIGITS.sub("0", cell) in (DIGITS.sub("0", each) for each in _column(rest, index))
        for index, cell in enumerate(first)
    )


def _heads_numbers(first: Sequence[str], rest: TopRows) -> bool:
    words = (at for at, cell in enumerate(first[:1000]) if not (is_placeholder(cell) or _is_value(cell)))
    return any(_are_values(_column(rest, at)) for at in words)


def _is_value(cell: str) -> bool:
    """Return whether a cell is a number or a date, as few names are."""
    return bool(DIGIT.search(cell)) and (looks_like_number(cell) or looks_like_date(cell))


def _are_values(column: Sequence[str]) -> bool:
    return len(column) > 1 and all(map(_is_value, column))


def _column(rows: TopRows, index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and not is_placeholder(row[index])]


def _counts_up(cells: Sequence[str]) -> bool:
    return list(cells) in (positions(len(cells)), ["0", *positions(len(cells) - 1)])


def unique_names(spelled: Sequence[str]) -> list[str]:
    """Return the names stripped, with its position for a blank one, and a number after each repeat."""
    spelled = [cell.strip() for cell in spelled]
    reserved, counts, names = set(spelled), dict[str, int](), []
    for position, cell in enumerate(spelled, 1):
        stem = unique = cell or str(position)
        if stem in counts or (not cell and stem in reserved):
            while unique in reserved:
                counts[stem] = counts.get(stem, 1) + 1
                unique = f"{stem}_{counts[stem]}"
        counts.setdefault(stem, 1)
        reserved.add(unique)
        names.append(unique)
    return names


def by_name_or_position(wanted: str, columns: Sequence[str]) -> str | None:
    wanted = wanted.strip()
    by_position = dict(zip(positions(len(columns)), columns, strict=True))
    found = match_names([wanted], tuple(columns)).get(wanted)
    return by_position.get(wanted) if found is None else str(found)


PADDING = ' \t\r\ufeff"'
TOTALS = {"total", "totals", "grand total", "sum", "合计", "总计"}
SUMMED_ROWS = 8  # Below so many rows, sums are totals whatever word heads them.


def without_repeated_header(name: str, frame: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    """Drop the rows that repeat the header, which joining files end to end leaves."""
    words = [index for index, cell in enumerate(header) if cell and not looks_like_number(cell)]
    if len(header) < 2 or not words:
        return frame
    word, cells = header[words[-1]], frame.to_series(words[-1])
    if not (cells.filter(cells.str.contains(word, literal=True)).str.strip_chars(PADDING) == word).any():
        return frame
    repeats = pl.all_horizontal(
        pl.nth(index).fill_null("").str.strip_chars(PADDING) == cell for index, cell in enumerate(header)
    )
    kept = frame.filter(~repeats)
    if kept.height < frame.height:
        note(f"{name}: skipped rows that repeat the header.")
    return kept


def without_totals(name: str, frame: pl.DataFrame) -> pl.DataFrame:
    """Drop a last row of a word and numbers, if the word is such as "Total" or the numbers are sums."""
    if frame.height < 3:
        return frame
    word, *cells = ((cell or "").strip() for cell in frame.row(-1))
    sums = [at for at, cell in enumerate(cells, 1) if cell]
    numbers = (looks_like_number(cell) or is_spelt_number(cell) for cell in cells if cell)
    if not (word and sums) or _is_value(word) or not all(numbers):
        return frame
    if (frame.to_series(0) == frame.item(-1, 0)).sum() > 1:
        return frame
    adding = (_adds_up(frame.to_series(at)) for at in sums)
    if folded(word) in TOTALS:  # A row with no gap may be data, unless it does add up.
        is_totals = len(sums) < len(cells) or any(adding)
    else:  # A few numbers may add up by chance.
        is_totals = frame.height > SUMMED_ROWS and all(adding)
    if not is_totals:
        return frame
    note(f"{name}: skipped the last row, {quoted(word)}, as a row of totals.")
    return frame.head(-1)


def _adds_up(cells: pl.Series) -> bool:
    numbers = cells.str.strip_chars().cast(pl.Float64, strict=False)
    if numbers[-1] is None:  # They may have a unit, or decimal commas.
        table = FrameTable({"": Column(cells)}, len(cells))
        with collecting_notes():  # It is for the column's family to say what becomes of a word.
            read = read_columns(table, find_notations(table, [""]), strict=False)
            numbers = pl.Series(read.numbers([""], lenient={""})[:, 0], nan_to_null=True)
    return numbers[-1] not in (None, 0, 1) and math.isclose(numbers[-1], float(numbers.head(-1).sum()))


class Sheet(Reader):
    """Reads rows of equal width that are all in memory, with "" for an empty cell."""

    def __init__(self, name: str, rows: Sequence[Sequence[str]], header: Header) -> None:
        self.name, self.label, self.families = name, header.label, header.families
        self.has_header, self.names = header.names is not None, header.names or [""] * len(rows[0])
        check_width(name, len(self.names))
        table = self.frame(rows[header.first_row :]).select(pl.all().replace("", None))
        self.table = without_totals(name, without_repeated_header(name, table, self.names))

    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        height, step = self.table.height, max(1, BATCH_CELLS // self.table.width)
        for start in range(0, height, step):
            yield Batch(self.table.slice(start, step), min(1, (start + step) / height))
