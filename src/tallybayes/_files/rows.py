"""Tables that are read whole, and rows that stand in a table but are not data."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from tallybayes._columns.cells import folded, looks_like_number
from tallybayes._errors import note, quoted
from tallybayes._files.header import Header
from tallybayes._files.reader import BATCH_CELLS, Batch, Reader, Span, check_width

PADDING = ' \t\r\ufeff"'
TOTALS = {"total", "totals", "grand total", "sum", "合计", "总计"}


class Grid(Reader):
    """Rows of equal width that are all in memory, with "" for an empty cell."""

    def __init__(self, name: str, rows: Sequence[Sequence[str]], header: Header) -> None:
        self.name, self.label, self.families = name, header.label, header.families
        self.has_header, self.names = header.names is not None, header.names or [""] * len(rows[0])
        check_width(name, len(self.names))
        table = self.frame(rows[header.first_row :]).select(pl.all().replace("", None))
        self.table = without_totals(name, without_repeated_header(name, table, self.names))

    def read(self, span: Span = None) -> Iterator[Batch]:
        height, step = self.table.height, max(1, BATCH_CELLS // self.table.width)
        for start in range(0, height, step):
            yield Batch(self.table.slice(start, step), min(1, (start + step) / height))


def without_repeated_header(name: str, frame: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    """Joining files end to end leaves their headers among the rows."""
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
    """Drop a last row that holds a word such as "Total", and otherwise only numbers."""
    if frame.height < 3 or folded(frame.item(-1, 0) or "") not in TOTALS:
        return frame
    word, *cells = frame.row(-1)
    sums = [cell.strip() for cell in cells if cell and cell.strip()]
    if not sums or not all(map(looks_like_number, sums)) or (frame.to_series(0) == word).sum() > 1:
        return frame
    # A row with no gap may be data, unless it does add up.
    if len(sums) == len(cells) and not any(map(_adds_up, frame.get_columns()[1:])):
        return frame
    note(f"{name}: skipped the last row, {quoted(word)}, as a row of totals.")
    return frame.head(-1)


def _adds_up(cells: pl.Series) -> bool:
    numbers = cells.str.strip_chars().cast(pl.Float64, strict=False)
    return numbers[-1] not in (None, 0, 1) and math.isclose(numbers[-1], float(numbers.head(-1).sum()))
