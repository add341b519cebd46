"""Read those columns of a large CSV file that have few values as codes, with no string for each cell."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tallybayes._files.dialect import CsvDialect
from tallybayes._files.reader import Batch, positions
from tallybayes._kernels.cells import DONE, KEY_BYTES, RAGGED, code_cells
from tallybayes._types import Array

_MOST_VALUES = 1024
_MOST_COLUMNS = 64  # A wider table's blocks have too few rows to pay for the work on each column.
_ROWS_A_VALUE = 16  # Python reads each value, which costs as much as Polars takes for so many cells.
_PLAIN, _QUOTED = re.compile(r'[^"\r]*'), re.compile(r'[^"\r]*|"[^"\\\r]*"')

Parse = Callable[[bytes, Sequence[int]], pl.DataFrame | None]  # This reads a text of only some columns.


class Coding:
    """Codes the blocks of one pass, for as long as they are plain and enough of each row is coded.

    A block is plain if every row is whole, and the only quotes are around coded cells that need none.
    """

    def __init__(self, dialect: CsvDialect, repeating: Sequence[bool], row_bytes: int) -> None:
        """Start with the columns that are marked as `repeating` their values."""
        self._delimiter, self._row_bytes = dialect.delimiter[0], row_bytes
        self._cell = _QUOTED if dialect.quotes else _PLAIN
        splits = self._delimiter and not dialect.gap  # A NUL would be lost in the padding of a key.
        self._coded = np.array(repeating) & bool(splits and 1 < len(repeating) <= _MOST_COLUMNS)

    def batch(self, data: bytes, progress: float, parse: Parse) -> Batch | None:
        """Return a block's rows, of which `parse` reads the columns that are not coded, or else None."""
        # Coding pays only if it spares Polars a fair share of a row's cells and of its bytes.
        fewest = max(len(self._coded) / 3, self._row_bytes / KEY_BYTES)
        # Two blocks are read at once, so each works with its own copy of the marks.
        while (coded := self._coded.copy()).sum() >= fewest:
            outcome = self._attempt(data, coded, progress, parse)
            if isinstance(outcome, Batch):
                return outcome
            self._coded[slice(None) if outcome == RAGGED else outcome] = False
        return None

    def _attempt(self, data: bytes, coded: Array, progress: float, parse: Parse) -> Batch | int:
        """Return the rows, or else RAGGED or a column that cannot be coded."""
        count, rows = int(coded.sum()), len(data) // self._row_bytes + 1
        most = min(_MOST_VALUES, rows // _ROWS_A_VALUE + 2)
        filled, found = np.zeros(2, np.int64), np.zeros(count, np.int64)
        slots = np.zeros(count << (2 * most).bit_length(), np.int32)
        keys = np.empty((count * most, KEY_BYTES // 8), np.int64)
        codes, rest = np.empty((count, 2 * rows), np.int32), np.empty(len(data) + KEY_BYTES + 1, np.uint8)
        # The kernel reads past a cell's end, so the last rows go by a padded copy.
        cut = data.rfind(b"\n", 0, max(len(data) - KEY_BYTES, 0)) + 1
        end = data[cut:].removesuffix(b"\n") + b"\n"
        arrays = coded, filled, found, slots, keys, codes.ravel(), rest
        for text, stop in ((data, cut), (end + bytes(KEY_BYTES), len(end))):
            outcome = code_cells(np.frombuffer(text, np.uint8), stop, self._delimiter, *arrays)
            if outcome != DONE:
                return int(outcome)
        names, columns, values = positions(len(coded)), {}, {}
        for part, at in enumerate(np.flatnonzero(coded).tolist()):
            cells = self._values(keys[part * most :][: found[part]].view(f"S{KEY_BYTES}").ravel().tolist())
            if cells is None:
                return RAGGED
            columns[at], values[at] = pl.Series(codes[part, : filled[0]]), cells
        if others := np.flatnonzero(~coded).tolist():
            text = rest[: filled[1]].tobytes()
            frame = None if b'"' in text else parse(text, others)
            if frame is None or frame.height != filled[0]:
                return RAGGED
            columns |= zip(others, frame, strict=True)
        return Batch(pl.DataFrame({name: columns[at] for at, name in enumerate(names)}), progress, values)

    def _values(self, keys: list[bytes]) -> list[str | None] | None:
        """Return the cells that some keys hold, or None if one is not plain UTF-8."""
        try:
            cells = [key[: -2 if key.endswith(b"\r\n") else -1].decode() for key in keys]
        except UnicodeError:
            return None
        return [cell.strip('"') or None for cell in cells] if all(map(self._cell.fullmatch, cells)) else None
