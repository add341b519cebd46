"""Read JSON: an object for each row, on lines of their own or in an array, or an array for each row."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from tallybayes._columns.bags import BAG, column_keys
from tallybayes._columns.table import SAMPLE_ROWS
from tallybayes._errors import InputError
from tallybayes._files.decoding import TextFile
from tallybayes._files.header import Hints, Sheet, find_header
from tallybayes._files.reader import (
    PARSED_BYTES,
    Batch,
    Extent,
    Reader,
    bag,
    check_width,
    encodable,
    unambiguous,
)
from tallybayes._json import TooDeep, parsed_at
from tallybayes._limits import CELL_BYTES

# Numbers keep their spelling, so none is rounded, whatever else its column holds.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=unambiguous, parse_constant=str, strict=False)
_GAP = re.compile(r"[\s,\[\]]*")  # This may stand between two objects.

Object = dict[str, Any]


def open_json_arrays(file: TextFile, hints: Hints) -> Sheet:
    text, arrays = "", None
    for block in file.blocks(_last_ascii_end):
        if len(text := text + file.decode(block)) > CELL_BYTES:
            break
    try:
        with suppress(json.JSONDecodeError):
            arrays, end = parsed_at(_DECODER, text := text.strip())
    except TooDeep as error:
        raise InputError(f"{file.name}: {error}") from None
    if (
        not arrays
        or end < len(text)
        or any(type(row) is not list or len(row) != len(arrays[0]) for row in arrays)
    ):
        raise InputError(
            f"{file.name} is not one whole JSON array of rows of equal length, and of under "
            f'{CELL_BYTES >> 20} MB. Write each row as an object, such as {{"text": "hello"}}.'
        )
    rows = [[_printed(cell) or "" for cell in row] for row in arrays]
    return Sheet(file.name, rows, find_header(file.name, rows, hints))


class JsonObjects(Reader):
    def __init__(self, file: TextFile, hints: Hints) -> None:
        self.file, self.name, self.hints = file, file.name, hints
        keys: Object = {}
        holds_lists, sample = set[str](), list[Object]()
        for objects, _ in self._objects():  # A key may first appear in the last object.
            for row in objects:
                keys.update(row)
                if list in map(type, row.values()):
                    holds_lists.update(key for key, value in row.items() if type(value) is list)
            sample = sample or objects[:SAMPLE_ROWS]
        if not keys:
            raise InputError(f"{self.name} is empty. Give a file that has rows.")
        label = hints.label_among(list(keys))
        columns = _columns_beside_bag(sample, label, hints.expected)
        self.keys = [key for key in keys if columns is None or key in columns]
        check_width(self.name, len(self.keys))
        self.names = encodable(self.keys + [BAG] * (columns is not None))
        self.bag_column = None if columns is None else len(self.keys)
        self.list_columns = [at for at, key in enumerate(self.keys) if key == label and key in holds_lists]

    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        for objects, progress in self._objects():
            yield from self.batches(map(self._cells, objects), progress)

    def _cells(self, row: Object) -> list[Any]:
        cells: list[Any] = [cell if type(cell) is str else _printed(cell) for cell in map(row.get, self.keys)]
        for at in self.list_columns:
            items = row.get(self.keys[at])
            cells[at] = list(map(_printed, items)) if type(items) is list else cells[at] and [cells[at]]
        if self.bag_column is not None:
            cells.append(bag((key, _printed(value)) for key, value in row.items() if key not in self.keys))
        return cells

    def _objects(self) -> Iterator[tuple[list[Object], float]]:
        """Yield the objects block by block, since an array may be one line of any length."""
        text, count, open_arrays = "", 0, 0
        for block in self.file.blocks(_last_ascii_end, size=PARSED_BYTES):
            lines_before = text.count("\n")
            text, objects, at = text + self.file.decode(block), [], 0
            while gap := _GAP.match(text, at):
                at, open_arrays = gap.end(), open_arrays + gap[0].count("[") - gap[0].count("]")
                try:
                    row, end = parsed_at(_DECODER, text, at)
                except json.JSONDecodeError:
                    break
                except TooDeep as error:
                    place = self.file.place(block.offset, text.count("\n", 0, at) - lines_before)
                    raise InputError(f"{place}: {error}") from None
                if not isinstance(row, dict):
                    break
                objects.append(row)
                at = end
            if len(text) - at > (0 if block.last else CELL_BYTES):
                raise InputError(
                    f"{self.file.place(block.offset, text.count(chr(10), 0, at) - lines_before)} is not one "
                    f"whole JSON object of under {CELL_BYTES >> 20} MB. Write each row as one, such as "
                    '{"text": "hello"}.'
                )
            if block.last and open_arrays:
                raise InputError(f"{self.name} is cut short: its array does not end. Copy it again.")
            text, count = text[at:], count + len(objects)
            alone = block.last and count == len(objects) == 1
            yield self._rows_inside(objects[0]) if alone else objects, block.progress

    def _rows_inside(self, whole: Object) -> list[Object]:
        """Return the rows of a file's only object, which may be a table as pandas saves it, or wrap them."""
        values = list(whole.values())
        if whole.keys() - {"index"} == {"columns", "data"}:
            with suppress(TypeError, ValueError):
                return [dict(zip(map(str, whole["columns"]), row, strict=True)) for row in whole["data"]]
        if self.file.raw.suffix not in (".jsonl", ".ndjson") and len(values) > 1:
            names_inside = all(type(each) is dict for each in values) and self.hints.matches(list(values[0]))
            if names_inside and not self.hints.matches(list(whole)):
                return values
            columns = [dict(enumerate(each)) if type(each) is list else each for each in values]
            if all(type(each) is dict and each.keys() == columns[0].keys() for each in columns):
                return [
                    {key: column[at] for key, column in zip(whole, columns, strict=True)} for at in columns[0]
                ]
        arrays = [each for each in values if type(each) is list and set(map(type, each)) == {dict}]
        return arrays[0] if len(arrays) == 1 and not self.hints.matches(list(whole)) else [whole]


def _columns_beside_bag(sample: list[Object], label: str | None, expected: Sequence[str]) -> set[str] | None:
    """Return None for a table's rows. For bags, whose keys change, return the keys that stay columns."""
    if not expected:
        columns = column_keys(sample, label)
    elif BAG in expected and not _has_own_column(sample, BAG):
        # Keys of every row stay columns so that they can be kept. A model puts them back in the bag.
        columns = set(sample[0]).intersection(*sample) | set(expected) - {BAG}
    else:
        return None
    return None if columns is None else columns | {label or ""}


def _has_own_column(sample: list[Object], key: str) -> bool:
    """Return whether a key is a column rather than one of a bag's: it is in every row, or holds lists."""
    return all(key in row for row in sample) or any(type(row.get(key)) is list for row in sample)


def _last_ascii_end(data: bytes) -> int:
    """Return the end of the last ASCII character, where a cut splits no character."""
    return len(data.rstrip(bytes(range(128, 256))))


def _printed(value: Any) -> str | None:
    return value if value is None or type(value) is str else json.dumps(value, ensure_ascii=False)
