"""Read Parquet, in its own types."""

import os
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from struct import error, unpack_from
from typing import Any

import polars as pl

from tallybayes._errors import InputError, listing, note
from tallybayes._files import reader
from tallybayes._files.reader import Batch, Extent, Reader, check_width, positions
from tallybayes._json import TOO_DEEP
from tallybayes._limits import NESTING

DECIMAL_DIGITS = 38  # Polars can hold no more.


class Parquet(Reader):
    height: int

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name
        with self._scan() as scan:
            # Polars would panic, and print that it did, before it names any column.
            if views := list_view_columns(pl.read_parquet_metadata(path).get("ARROW:schema", "")):
                raise InputError(
                    f"{name}: Polars cannot read the type list_view, which is in {listing(views)}. "
                    "Save it as a plain list, or give store_schema=False to PyArrow's write_table."
                )
            schema = scan.collect_schema()
            check_width(name, len(schema))
            if deep := [column for column, dtype in schema.items() if _depth(dtype) > NESTING]:
                raise InputError(f"{name}, column {listing(deep)}: {TOO_DEEP}")  # Polars may crash on it.
            self.too_wide = wide = [column for column, dtype in schema.items() if _is_too_wide(dtype)]
            if wide:
                note(
                    f"{name}: left out {listing(wide)}, since decimals of over {DECIMAL_DIGITS} digits "
                    "cannot be read. To use them, save them as floats."
                )
            self.names = [column for column in schema if column not in wide]
            self.list_columns = [
                at for at, column in enumerate(self.names) if isinstance(schema[column], pl.List | pl.Array)
            ]
            self.height = scan.select(pl.len()).collect().item()
        top = self._rows(0, 100)
        row_bytes = int(top.estimated_size()) // max(1, top.height) + 8 * top.width
        self.step = max(1, 2 * reader.BATCH_BYTES // max(1, row_bytes))

    def extents(self) -> Sequence[tuple[int, int]]:
        return [
            (start, min(self.height, start + self.step)) for start in range(0, self.height or 1, self.step)
        ]

    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        for start, end in [extent] if extent else self.extents():
            yield Batch(self._rows(start, end), end / self.height if self.height else 1)

    def _rows(self, start: int, end: int) -> pl.DataFrame:
        with self._scan() as scan:
            frame = scan.drop(self.too_wide).slice(start, end - start).collect()
        return pl.DataFrame(dict(zip(positions(frame.width), map(_local_time, frame), strict=True)))

    @contextmanager
    def _scan(self) -> Iterator[pl.LazyFrame]:
        # Without this, Polars cannot open a file that has a time zone such as +05:30.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        try:
            yield pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{self.name} cannot be read as Parquet ({reason}). If it was cut short, copy it again. "
                "If a type is not supported, upgrade Polars."
            ) from None


def _depth(dtype: pl.DataType) -> int:
    """Return how many lists, structs and maps a type holds within each other."""
    depth, level = 0, list[Any]([dtype])
    while nested := [each for each in level if each.is_nested()]:
        parts = (own.to_schema() if isinstance(own, pl.Struct) else vars(own) for own in nested)
        depth, level = (
            depth + 1,
            [each for own in parts for each in own.values() if hasattr(each, "is_nested")],
        )
    return depth


def _is_too_wide(dtype: pl.DataType) -> bool:
    """Return whether a type holds a decimal of too many digits, however deep in a cell it lies."""
    return any(int(digits) > DECIMAL_DIGITS for digits in re.findall(r"Decimal\(precision=(\d+)", str(dtype)))


def _local_time(cells: pl.Series) -> pl.Series:
    """Return times in a zone such as +05:30, which Polars cannot compute with, as its clocks show them."""
    dtype = cells.dtype
    if not isinstance(dtype, pl.Datetime) or not re.fullmatch(
        r"[+-]\d\d:?\d\d", zone := dtype.time_zone or ""
    ):
        return cells
    in_utc = cells.to_physical().cast(pl.Datetime(dtype.time_unit))
    return in_utc.dt.offset_by(f"{zone[0].strip('+')}{zone[1:3]}h{zone[-2:]}m")


LIST_VIEWS = (25, 26)  # Arrow gives ListView and LargeListView these codes.
HEADER, FIELDS = 2, 1  # These are the slots of a message's schema, and of a schema's fields.
NAME, TYPE, CHILDREN = 0, 2, 5  # These are the slots of a field.


def list_view_columns(encoded: str) -> list[str]:
    """Return the columns that hold a list view at any depth. Polars is left to refuse a damaged schema.

    `encoded` is the Arrow schema that a Parquet file may carry: a FlatBuffer, laid out by Arrow's Schema.fbs.
    Every way in which Polars reads it panics at such a column, and PyArrow may not be installed.
    """

    def number(code: str, at: int) -> int:
        return int(unpack_from("<" + code, data, at)[0])

    def follow(at: int) -> int:
        return at + number("I", at)

    def slot(table: int, index: int) -> int:
        """Return where a table holds a value, or 0 if it has none."""
        layout, entry = table - number("i", table), 4 + 2 * index
        offset = number("H", layout + entry) if entry < number("H", layout) else 0
        return offset and table + offset

    def tables(at: int) -> list[int]:
        start = follow(at)
        return [follow(start + 4 + 4 * each) for each in range(number("I", start))] if at else []

    def has_view(field: int) -> bool:
        return data[slot(field, TYPE)] in LIST_VIEWS or any(map(has_view, tables(slot(field, CHILDREN))))

    try:
        data = b64decode(encoded).removeprefix(b"\xff" * 4)[4:]
        fields = tables(slot(follow(slot(follow(0), HEADER)), FIELDS))
        names = [follow(slot(field, NAME)) for field in fields if has_view(field)]
        return [data[at + 4 : at + 4 + number("I", at)].decode() for at in names]
    except (error, ValueError, IndexError, RecursionError):
        return []
