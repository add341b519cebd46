"""Tell the notes below a table, such as its source, from its last rows.

A note fills only a cell or two, and holds no value of the table. The first one also needs a sign: a blank
row above it, a start such as `Source:` or `*`, or words that are unlike the column that they stand in.
A row that merely lacks its label needs more than that, since it may be waiting for a prediction.
"""

import re
from collections.abc import Sequence
from itertools import islice, pairwise, takewhile
from statistics import median_low
from typing import NamedTuple

from tallybayes._columns.cells import DIGIT, folded, is_placeholder, looks_like_number
from tallybayes._columns.dates import looks_like_date
from tallybayes._errors import listing, note
from tallybayes._files.header import TOTALS
from tallybayes._files.reader import TOP_ROWS

NOTE_ROWS = 100  # So many rows below a table may be notes.
FEW_NOTES = 3  # More rows that lack only a cell are likely rows, even if the first has a mark.
_MARK = (
    r"[*†‡§©※¹²³]+|#+(?!\w)|[-_=]{3,}|[(\[（]?\w{1,2}[)\]）]"  # These are signs, rules and numberings.
    r"|[^\W\d][\w .]{0,24}(?::(?![!-~])|：)"  # This is a heading, and no address or time.
)
_MARKED, _BARE_MARK = re.compile(_MARK).match, re.compile(_MARK).fullmatch

Row = Sequence[str]


class Layout(NamedTuple):
    width: int
    label: int | None  # This is the index of the labels' column.
    aligned: bool = False  # Spaces part the cells, so a row that lacks one cannot be read.

    def is_ragged(self, row: Row) -> bool:
        """Return whether a row has a number of cells that is an error, unless it is a note."""
        return len(row) != self.width if self.aligned else any(map(str.strip, row[self.width :]))

    def may_hold_notes(self, rows: Sequence[Row]) -> bool:
        """Return whether any of some last rows is blank, or could be a note. This is a quick test."""
        spaced = _are_spaced(rows)
        odd = (
            _pieces(row, spaced) < min(3, self.width) or self.is_ragged(row) or _MARKED(row[0])
            for row in rows
        )
        return self.width > 1 and (self.aligned or any(odd))


def table_end(name: str, rows: Sequence[Row], layout: Layout) -> int:
    """Return how many of a table's last rows stand above its notes."""
    filled = (at for at in reversed(range(len(rows))) if any(map(str.strip, rows[at])))
    used = sorted(islice(filled, NOTE_ROWS + TOP_ROWS))
    count = _thin_rows([rows[at] for at in used], layout)
    if not count:
        return len(rows)
    body, thin = used[:-count], used[-count:]
    table, start = _Table([rows[at] for at in body], layout), len(rows)
    gaps_are_rare = 4 * (body[-1] + 1 - body[0] - len(body)) < len(body)
    for above, at in reversed([*pairwise([body[-1], *thin])]):
        gap = gaps_are_rare and at > above + 1
        if table.has_totals_in(rows[at]):
            start = above + 1 if gap else start
        elif table.has_values_of(rows[at]):
            break
        elif table.starts_notes(rows[at], gap, heads_few=at == thin[0] and count <= FEW_NOTES):
            start = above + 1
    if notes := [" ".join(filter(None, map(str.strip, rows[at]))) for at in thin if at >= start]:
        note(f"{name}: skipped what stands below the table: {listing(notes, 3)}.")
    return start


def _thin_rows(rows: Sequence[Row], layout: Layout) -> int:
    """Count the last rows that are thin: ragged, emptier than the others, all words, or totals."""
    spaced = _are_spaced(rows)
    pieces = [0 if layout.is_ragged(row) else _pieces(row, spaced) for row in rows]
    full = min(3, max(pieces, default=0))
    table = _Table([row for row, own in zip(rows, pieces, strict=True) if own >= full], layout)

    def is_thin(at: int) -> bool:
        return pieces[at] < full or folded(rows[at][0]) in TOTALS or table.has_only_words(rows[at])

    candidates = range(1, len(rows) if full else 0)[-NOTE_ROWS:]
    return len([*takewhile(is_thin, reversed(candidates))])


def _are_spaced(rows: Sequence[Row]) -> bool:
    return 2 * sum(row[-1].startswith(" ") for row in rows) > len(rows)


def _pieces(row: Row, spaced: bool) -> int:
    """Count a row's filled cells, but not those that go on with a sentence, or a mark that heads one.

    A comma in a sentence has a space after it. In a `spaced` table every comma has.
    """
    cells = [cell for cell in row if cell.strip()]
    later = [cell for cell in cells[1:] if spaced or not cell.startswith(" ")]
    return len(later) + bool(cells and not (later and _BARE_MARK(cells[0].strip())))


def _kind(cell: str) -> str:
    if not DIGIT.search(cell):
        return "words"
    return "number" if looks_like_number(cell) else "date" if looks_like_date(cell) else "words"


class _Column:
    """Says what the cells of one column are like."""

    def __init__(self, cells: list[str]) -> None:
        self.values = set(cells)
        kinds = [*map(_kind, cells)]
        self.kind = next((kind for kind in ("number", "date") if 2 * kinds.count(kind) > len(cells)), None)
        self.longest = max(map(len, cells), default=0)
        spaces = [cell.count(" ") for cell in cells] or [0]
        self.is_free = not self.kind and len(cells) < 2 * len(self.values)  # It holds names or texts.
        self.is_prose = self.is_free and (median_low(spaces) > 1 or self.longest > 60)
        self.most_spaces = max(*spaces, median_low(spaces) + self.is_free)
        self._marks = [mark[0] for mark in map(_MARKED, self.values) if mark]

    def has_mark(self, mark: str) -> bool:
        """Return whether a cell starts with this mark, or many start with some mark."""
        return mark in self._marks or 4 * len(self._marks) > len(self.values)

    def is_unlike(self, cell: str) -> bool:
        """Return whether a cell is a phrase, in a column of numbers, dates or shorter names."""
        longer = cell.count(" ") > self.most_spaces or len(cell) > max(10, 2 * self.longest)
        return longer and not self.is_prose and _kind(cell) == "words"


class _Table:
    """Compares thin rows with the full ones above them."""

    def __init__(self, rows: Sequence[Row], layout: Layout) -> None:
        self._rows, self._layout = rows, layout
        self._columns: dict[int, _Column] = {}

    def _column(self, at: int) -> _Column:
        if at not in self._columns:
            above = (each[at].strip() for each in self._rows if at < len(each))
            self._columns[at] = _Column([cell for cell in above if not is_placeholder(cell)])
        return self._columns[at]

    def _cells(self, row: Row, most: int | None = None) -> list[tuple[str, _Column]]:
        """Return a row's values, each with its column. A ragged row's last is also tried in the last."""
        cells = [*enumerate(row[: self._layout.width])][:most]
        if self._layout.is_ragged(row):
            cells.append((self._layout.width - 1, row[-1]))
        return [(cell.strip(), self._column(at)) for at, cell in cells if not is_placeholder(cell.strip())]

    def has_only_words(self, row: Row) -> bool:
        """Return whether a row's first cells have words, and only words, where numbers or dates belong."""
        cells = [cell for cell, own in self._cells(row, most=20) if own.kind]
        return bool(cells) and all(_kind(cell) == "words" for cell in cells)

    def has_totals_in(self, row: Row) -> bool:
        """Return whether a row starts with a word such as "Total", which is no value of its column."""
        return folded(row[0]) in TOTALS and row[0].strip() not in self._column(0).values

    def has_values_of(self, row: Row) -> bool:
        """Return whether a row repeats a category, or has a number where one belongs and no phrase."""
        cells = self._cells(row)
        if not cells:
            return not _MARKED(row[0])
        if any(cell in own.values and _kind(cell) != own.kind for cell, own in cells):
            return True
        phrase = not self._layout.is_ragged(row) and any(own.is_unlike(cell) for cell, own in cells)
        return any(_kind(cell) == own.kind for cell, own in cells) and not (phrase or _MARKED(cells[0][0]))

    def starts_notes(self, row: Row, gap: bool, heads_few: bool) -> bool:
        """Return whether a thin row shows that it is a note.

        It has a `gap` if a blank row stands above it, and `heads_few` if it is the first of a few thin rows.
        """
        split = self._layout.is_ragged(row) or (self._layout.aligned and self.has_only_words(row))
        row = [" ".join(row)] if split else row
        first, *others = (at for at, cell in enumerate(row) if cell.strip())
        cell, own = row[first].strip(), self._column(first)
        marked = bool((mark := _MARKED(cell)) and not own.has_mark(mark[0]))
        phrase = own.is_unlike(cell) and all(row[at].startswith(" ") for at in others)
        if not split and self._passes_for_row(row, [first, *others]):
            return (marked or phrase) if gap else marked and heads_few and not others
        alone = not (others or split) and (first == self._layout.label or own.kind is not None)
        return gap or marked or phrase or alone

    def _passes_for_row(self, row: Row, filled: list[int]) -> bool:
        """Return whether a row has texts where texts belong, and merely lacks its label or another cell."""
        texts = [self._column(at).is_free for at in filled if at != self._layout.label]
        numbered = len(filled) > 1 and filled[0] == self._layout.label and len(row[filled[0]]) <= 2
        enough = _pieces(row, spaced=False) == len(filled) >= min(2, self._layout.width - 1)
        return bool(texts) and all(texts) and enough and not numbered
