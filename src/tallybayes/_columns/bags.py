"""Read bags of features, such as {"cheap": True} or a Counter, whose keys are not known in advance."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import as_number, as_text, category_key, respelt
from tallybayes._columns.column import Column, is_flat_list
from tallybayes._columns.table import RowTable, Table
from tallybayes._errors import CellError, InputError, quoted
from tallybayes._json import parsed
from tallybayes._limits import MAGNITUDE
from tallybayes._types import Array, Name

BAG = "features"  # This column gathers the keys of a row that is a bag.
_MANY_KEYS = 20
_RARE = 0.05  # A key is rare if it is in no more than this share of the rows.
_OUT_OF_SCALE = 100  # A key in every row whose numbers are this many times the others' is a measurement.
_ENTRY = {"key", "value"}
_TRUTH_AMOUNTS = {"true": 1.0, "false": 0.0}

Records = Sequence[Mapping[Any, Any]]


class Bags(NamedTuple):
    """Row `i` has the keys from `bounds[i]` to `bounds[i + 1]`, each with an amount above zero."""

    keys: list[str]
    amounts: Array
    bounds: Array

    def rows(self) -> Array:
        """Return the row of each key."""
        return np.arange(len(self.bounds) - 1).repeat(np.diff(self.bounds))


def _amount(value: Any) -> float | None:
    """Return a value as a number: NaN if it is missing, and None if it is a word."""
    if type(value) in (bool, int, float):
        return as_number(value)
    if is_flat_list(value):
        return None
    try:
        return as_number(_TRUTH_AMOUNTS.get(value.lower(), value) if isinstance(value, str) else value)
    except ValueError:
        return None


def nested(cell: Any) -> Mapping[Any, Any] | list[Any] | None:
    """Return the dict or the list that a cell holds, as such or as JSON, or None if it holds neither."""
    if isinstance(cell, str):
        with suppress(InputError):
            return parsed(cell) if cell.startswith(("{", "[")) else None
    if isinstance(cell, Mapping):
        return cell
    if not isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return None
    items = list(cell)
    if _is_map(items):
        return {item["key"]: item["value"] for item in items}
    pairs = all(type(item) is tuple and len(item) == 2 and isinstance(item[0], str) for item in items)
    return dict(items) if items and pairs else items  # PyArrow gives a map as pairs.


def _entries(cell: Any) -> Iterable[tuple[Any, Any]]:
    inner = nested(cell)
    if isinstance(inner, Mapping):
        return inner.items()
    keys = as_text(cell).split() if inner is None else inner
    return ((key, 1) for key in map(category_key, keys) if key is not None)


def read_bags(name: Name, column: Column) -> Bags:
    """Read a column whose cells are dicts of amounts, lists of keys, or keys with spaces between.

    A word in place of an amount joins its key, so {"a": "b"} is the key a=b.
    """
    keys, amounts, bounds = [], [], [0]
    for row, cell in enumerate(column.values()):
        for key, value in _entries(cell):
            if (amount := _amount(value)) is None:
                key, amount = f"{key}={respelt(as_text(value).strip())}", 1
            if amount < 0 or amount > MAGNITUDE:
                problem = (
                    f"the key {quoted(key)} has the amount {amount:g}, but a bag holds counts or weights"
                )
                raise CellError(name, row, f"{problem}. Make it a number from 0 to {MAGNITUDE:g}.")
            if amount > 0 and key != "":
                keys.append(str(key))
                amounts.append(amount)
        bounds.append(len(keys))
    return Bags(keys, np.array(amounts, float), np.array(bounds))


def column_keys(records: Records, label: Any = None) -> set[Any] | None:
    """Return None if a sample's rows are a table's. If they are bags, return the keys that stay columns."""
    if records and all(isinstance(row, Counter) for row in records):
        return set()
    held = Counter(key for row in records for key in row if key != label)
    if all(rows == len(records) for rows in held.values()):
        only_true = held and all(row[key] is True for row in records for key in held)
        return set() if only_true else None

    values: dict[Any, list[float | None]] = {key: [] for key in held}
    for row in records:
        for key in row.keys() - {label}:
            values[key].append(_amount(row[key]))
    countable = {key for key, own in values.items() if all(each is not None and each >= 0 for each in own)}
    rare = {key for key, rows in held.items() if rows <= max(1, _RARE * len(records))}
    changing = [key for key, rows in held.items() if rows < len(records)]
    amounts = [each or 0 for key in changing if key in countable for each in values[key]]
    # An absent key means zero where no zero is ever written, and most of what is written is 1 or True.
    counts = (
        len(countable.intersection(changing)) >= max(3, 0.75 * len(changing))
        and all(each >= 1 and each % 1 == 0 for each in amounts)
        and 2 * amounts.count(1) >= len(amounts)
    )
    if not (counts or len(rare) >= max(_MANY_KEYS, len(held) / 2)):
        return None
    limit = _OUT_OF_SCALE * (median(amounts or [1]) or 1)

    def is_column(key: Any) -> bool:
        own = [each or 0 for each in values[key]]
        numbered = len(own) == len(set(own)) == len(records) >= _MANY_KEYS
        return key not in countable or numbered or (2 * len(own) > len(records) and median(own) > limit)

    return {key for key in held if key not in rare and key != BAG and is_column(key)}


def holds_bags(cells: Sequence[Mapping[Any, Any] | list[Any]]) -> bool:
    """Return whether some cells that hold dicts or lists are bags, of keys that change or of words."""
    if maps := [cell for cell in cells if isinstance(cell, Mapping)]:
        # A struct has a null for each key that its row lacks.
        filled = [{key: value for key, value in cell.items() if value is not None} for cell in maps]
        return set() in (column_keys(maps), column_keys(filled))
    return all(isinstance(cell, list) and all(isinstance(key, str | None) for key in cell) for cell in cells)


def is_gathered(column: Column) -> bool:
    """Return whether a reader has gathered each row's keys into this column."""
    return column.kind == "O" and any(_is_map(cell) for cell in column[:_MANY_KEYS].values())


def _is_map(cell: Any) -> bool:
    """Return whether a cell is a map as Polars holds one, which is a list of its entries."""
    entries = isinstance(cell, list) and all(
        isinstance(each, dict) and each.keys() == _ENTRY for each in cell
    )
    return entries and len(cell) > 0


def gathered(table: Table, columns: Collection[Name]) -> RowTable:
    """Return the table as these columns, and the column BAG for all its other keys."""
    if isinstance(table, RowTable):
        records = table.records
    else:
        cells = zip(*map(table.texts, table.names), strict=True)
        records = [dict(zip(table.names, row, strict=True)) for row in cells]
    kept = dict.fromkeys(name for name in columns if name != BAG)

    def split(row: Mapping[Any, Any]) -> dict[Name, Any]:
        # Some keys are gathered already.
        if BAG in row and (row[BAG] is None or nested(row[BAG]) is not None):
            row = dict(_entries(row[BAG])) | {key: row[key] for key in row if key != BAG}
        bag = {key: value for key, value in row.items() if key not in kept} if kept else row
        return {**{name: row.get(name) for name in kept}, BAG: bag}

    return RowTable(list(map(split, records)), (*kept, BAG))
