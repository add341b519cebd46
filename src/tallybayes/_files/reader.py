"""Define what the reader of every format provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes._errors import InputError
from tallybayes._limits import COLUMNS

BATCH_BYTES = 16 * 2**20
PARSED_BYTES = 2 * 2**20  # Python parses smaller blocks, since its objects take many times the text's room.
BATCH_CELLS = 2**21
SAMPLE_BYTES = 64 * 2**20
FEW_COLUMNS = 100  # A sparse table with more may hold counts of words, so its families are left to inference.
TOP_ROWS = 200  # A file's layout is judged from so many rows.

BAG_TYPE = pl.List(pl.Struct({"key": pl.String, "value": pl.String}))

Extent = tuple[int, int] | None  # An extent is a range of bytes or rows, or None for the whole file.


class Batch(NamedTuple):
    frame: pl.DataFrame
    progress: float  # This share of the source has been read so far.
    # The frame's columns at these positions hold codes, each of which is an index among the column's values.
    values: Mapping[int, list[str | None]] = {}


class Reader(ABC):
    """Reads the rows of one file, in columns named by position. It pickles, so a worker can read an extent.

    `Source` describes the attributes, which here give a column by its index.
    """

    name: str
    names: Sequence[str]  # These are as the file spells them, and blank where it gives none.
    has_header = True
    extras: Sequence[str] = ()  # These further columns follow the others.
    label: int | None = None
    weight: int | None = None
    list_columns: Sequence[int] = ()
    bag_column: int | None = None
    families: Mapping[int, str] = {}
    levels: Mapping[int, list[str]] = {}
    class_name: str | None = None
    first_words: frozenset[str] | None = None
    decimal_mark = "."
    height: int | None = None  # This is the number of rows, once it is known.

    @abstractmethod
    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        """Yield the rows of one of `extents()`. The columns at `numbers` may come as numbers, not as text."""

    def read_coded(self, extent: Extent, numbers: Sequence[int]) -> Iterator[Batch]:
        """Yield the same rows as `read`, where any column may come as codes."""
        return self.read(extent, numbers)

    def extents(self) -> Sequence[Extent]:
        return [None]

    def sample(self, rows: int) -> pl.DataFrame:
        """Return the rows that draw the lowest random numbers, in the file's order. This takes one pass."""
        kept, draws, height = None, np.empty(0), 0
        for batch in self.read():
            kept = batch.frame if kept is None else pl.concat([kept, batch.frame])
            height += batch.frame.height
            room = max(1, min(rows, kept.height * SAMPLE_BYTES // max(1, int(kept.estimated_size()))))
            if kept.height > room:
                draws = np.concatenate(
                    [draws, np.random.default_rng(height).random(kept.height - len(draws))]
                )
                lowest = np.sort(np.argpartition(draws, room)[:room])
                # Gathered strings point into their batch, and would keep it alive, until they are copied.
                kept, draws = kept[lowest].with_columns(pl.col(pl.String) + ""), draws[lowest]
        self.height = height
        return self.frame([]) if kept is None else kept

    def batches(self, rows: Iterator[Sequence[Any]], progress: float) -> Iterator[Batch]:
        """Yield rows that Python has parsed, so few at a time that sparse ones take little memory."""
        while some := list(islice(rows, BATCH_CELLS // len(self.names))):
            yield Batch(self.frame(some), progress)

    def frame(self, rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
        """Return a frame of rows of strings. The `list_columns` hold lists, and the `bag_column` a `bag`."""
        schema = text_schema(len(self.names) + len(self.extras))
        schema |= {str(at + 1): pl.List(pl.String) for at in self.list_columns}
        try:
            frame = pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
        except UnicodeEncodeError:
            return self.frame(encodable(rows))
        if self.bag_column is None:
            return frame
        return frame.with_columns(pl.nth(self.bag_column).str.json_decode(BAG_TYPE))


def bag(pairs: Iterable[tuple[str, str | None]]) -> str:
    """Return keys and values as JSON, which Polars reads many times faster than Python's dicts."""
    return json.dumps([{"key": key, "value": value} for key, value in pairs], ensure_ascii=False)


def encodable(cells: Any) -> Any:
    """Return the cells with U+FFFD for half an emoji, as cutting leaves, or a bad byte in a file's name."""
    if isinstance(cells, str):
        return cells.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return cells and [encodable(cell) for cell in cells]


def unambiguous(number: str) -> str:
    """Return a stored number's text, with a fourth decimal where three might be read as thousands."""
    return number + "0" if number[-4:-3] == "." and number[-3:].isdigit() and number[0] != "0" else number


def filled(cells: pl.Series) -> pl.Series:
    """Return the cells that are neither missing nor blank."""
    return cells.filter(cells.cast(pl.String).str.strip_chars() != "")


def positions(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def text_schema(width: int) -> dict[str, pl.DataType]:
    return dict.fromkeys(positions(width), pl.String())


def check_width(name: str, width: int) -> None:
    if width > COLUMNS:
        raise InputError(f"{name} has more than {COLUMNS:,} columns, which is the limit. Leave some out.")
