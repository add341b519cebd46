"""Tell the notes below a table, such as its source, from its last rows.

A note fills only a cell or two, and holds no value of the table. The first one also needs a sign: a blank
row above it, a start such as `Source:` or `*`, or words that are unlike the column that they stand in.
"""

import re
from collections.abc import Sequence
from itertools import islice
from statistics import median_low

from tallybayes._columns.cells import DIGIT, is_placeholder, looks_like_number
from tallybayes._columns.dates import looks_like_date
from tallybayes._errors import listing, note
from tallybayes._files.reader import TOP_ROWS

NOTE_ROWS = 100  # So many rows below a table may be notes.
_MARK = r"[*†‡§©※#¹²³]+|[(\[]\w{1,2}[)\]]|[^\W\d][\w .]{0,24}(?::(?!\S)|：)"
_MARKED, _BARE_MARK = re.compile(_MARK).match, re.compile(_MARK).fullmatch

Row = Sequence[str]


def may_be_note(row: Row, width: int) -> bool:
    """Return whether a row of a table so wide is blank, or thin enough for a note. This is a quick test."""
    return width > 1 and _pieces(row, spaced=False) < min(3, width)


def table_end(name: str, rows: Sequence[Row], label: int | None) -> int:
    """Return how many of a table's last rows stand above its notes. `label` is the labels' column."""
    filled = (at for at in reversed(range(len(rows))) if any(map(str.strip, rows[at])))
    used = sorted(islice(filled, NOTE_ROWS + TOP_ROWS))
    spaced = 2 * sum(rows[at][-1].startswith(" ") for at in used) > len(used)
    pieces = {at: _pieces(rows[at], spaced) for at in used}
    full = min(3, max(pieces.values(), default=0))
    thin: list[int] = []
    while used and pieces[used[-1]] < full and len(thin) < NOTE_ROWS:
        thin.insert(0, used.pop())
    if not thin:
        return len(rows)
    table, start = _Table([rows[at] for at in used], label), None
    gaps_are_rare = 4 * (used[-1] + 1 - used[0] - len(used)) < len(used)
    for above, at in reversed([*zip([used[-1], *thin], thin, strict=False)]):
        if table.has_values_of(rows[at]):
            break
        if (gaps_are_rare and at > above + 1) or table.is_unlike(rows[at], follows_rows=at == thin[0]):
            start = above + 1
    if start is None:
        return len(rows)
    notes = (" ".join(filter(None, map(str.strip, rows[at]))) for at in thin if at >= start)
    note(f"{name}: skipped what stands below the table: {listing(notes, 3)}.")
    return start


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
        self.kind = next(
            (k for k in ("number", "date") if 2 * [*map(_kind, cells)].count(k) > len(cells)), None
        )
        self.longest = max(map(len, cells), default=0)
        spaces = [cell.count(" ") for cell in cells] or [0]
        recur = len(cells) >= 2 * len(self.values)
        self.is_prose = not (self.kind or recur) and (median_low(spaces) > 1 or self.longest > 60)
        self.most_spaces = max(spaces) if recur or self.kind else median_low(spaces) + 1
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

    def __init__(self, rows: Sequence[Row], label: int | None) -> None:
        self._rows, self._label = rows, label
        self._columns: dict[int, _Column] = {}

    def _cells(self, row: Row) -> list[tuple[int, str, _Column]]:
        """Return a row's filled cells, each with its position and its column."""
        cells = {at: cell.strip() for at, cell in enumerate(row) if cell.strip()}
        for at in cells.keys() - self._columns.keys():
            above = (each[at].strip() for each in self._rows if at < len(each))
            self._columns[at] = _Column([cell for cell in above if not is_placeholder(cell)])
        return [(at, cell, self._columns[at]) for at, cell in cells.items()]

    def has_values_of(self, row: Row) -> bool:
        """Return whether a row repeats a category, or has a number where one belongs and no phrase."""
        cells = [each for each in self._cells(row) if not is_placeholder(each[1])]
        if not cells or any(cell in own.values and not own.kind for _, cell, own in cells):
            return True
        worded = any(own.is_unlike(cell) for _, cell, own in cells) or _MARKED(cells[0][1])
        return not worded and any(_kind(cell) == own.kind for _, cell, own in cells)

    def is_unlike(self, row: Row, follows_rows: bool) -> bool:
        """Return whether a row shows by itself that it is a note. It `follows_rows` if those are full."""
        (at, cell, own), *others = self._cells(row)
        if (mark := _MARKED(cell)) and not own.has_mark(mark[0]):
            return follows_rows or not own.is_prose  # Among texts that lack a label, one may start so.
        if not others and (at == self._label or own.kind):
            return True
        return own.is_unlike(cell) and all(row[at].startswith(" ") for at, _, _ in others)
