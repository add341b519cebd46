"""What the reader of every format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._errors import InputError
from .._limits import COLUMNS

BATCH_BYTES = 16 * 2**20
SAMPLE_BYTES = 128 * 2**20

Span = tuple[int, int] | None  # a range of bytes or rows; None is the whole file


@dataclass(frozen=True)
class ReadOptions:
    header: bool | None = None  # None expects a header, but never loses a data row silently
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    progress: float  # the share of the source read so far


class Reader(ABC):
    """The rows of one file, in columns named by position. Readers pickle, so a worker can read a span."""

    name: str
    names: Sequence[str]  # as the file spells them; blank where it gives none
    has_header = True
    default_label: str | None = None
    # Cells that people typed may spell numbers in many ways: this is the likelier decimal mark there.
    decimal_mark: str | None = None

    @abstractmethod
    def read(self, span: Span = None) -> Iterator[Batch]: ...

    def read_quickly(self, span: Span, integers: Sequence[int]) -> Iterator[Batch]:
        """As `read`, but the columns at the positions `integers` may come as whole numbers, not as text."""
        return self.read(span)

    def spans(self) -> Sequence[Span]:
        return [None]

    def levels(self) -> dict[int, list[str]]:
        return {}

    def sample(self, rows: int) -> pl.DataFrame:
        """In one pass, the rows that draw the lowest lots, in the file's order."""
        random = np.random.default_rng(0)
        kept, lots = pl.DataFrame(schema=text_schema(len(self.names))), np.empty(0)
        for batch in self.read():
            kept = pl.concat([kept, batch.frame]) if kept.height else batch.frame
            lots = np.concatenate([lots, random.random(batch.frame.height)])
            room = max(1, min(rows, kept.height * SAMPLE_BYTES // max(1, int(kept.estimated_size()))))
            if kept.height > room:
                lowest = np.sort(np.argpartition(lots, room)[:room])
                # Gathered strings point into their batch, and would keep it alive, until they are copied.
                kept, lots = kept[lowest].with_columns(pl.col(pl.String) + ""), lots[lowest]
        return kept


def positions(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def text_schema(width: int) -> dict[str, pl.DataType]:
    return dict.fromkeys(positions(width), pl.String())


def check_width(name: str, width: int) -> None:
    if width > COLUMNS:
        raise InputError(f"{name} has more than {COLUMNS:,} columns, which is the limit. Leave some out.")
