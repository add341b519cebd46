"""Tell a categorical column's values apart, and score each cell by looking its value up in a table."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from tallybayes._columns.amounts import read_codes, refuse_negative_codes
from tallybayes._columns.cells import (
    NUMBER,
    all_folded,
    as_text,
    category_key,
    folded,
    is_placeholder,
    is_unticked,
    placeholders_among,
)
from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_lookups
from tallybayes._tallies.counts import Counts
from tallybayes._terms.base import Parts, Term, cell_parts, looked_up
from tallybayes._types import Array, Name, Names


def widened_key(value: Any) -> str | None:
    """Return a fraction's key if it was learned as a float32, such as 0.20000000298023224 for 0.2."""
    is_fraction = type(value) is float and abs(value) < 1e38 and value % 1
    return category_key(float(np.float32(value))) if is_fraction else None


class Index:
    """An index finds a cell's row in a table: by its key, or else by a key that differs only in case."""

    def __init__(self, rows: Mapping[str, int]) -> None:
        self.exact = dict(rows)

    @cached_property
    def loose(self) -> dict[str, int]:
        """The row of each folded key, or -1 if it has several."""
        loose: dict[str, int] = {}
        for text, row in zip(all_folded(self.exact), self.exact.values(), strict=True):
            loose[text] = row if loose.get(text, row) == row else -1
        return loose

    def find(self, value: Any) -> int:
        """Return a value's row, or -1 if it is missing or unseen."""
        if type(value) is str and value in self.exact:
            return self.exact[value]
        if type(value) is int:  # Its key is its digits, which folding does not change.
            return row if (row := self.exact.get(str(value))) is not None else self.loose.get(str(value), -1)
        key = category_key(value)
        if key is None:
            return -1
        if key in self.exact:
            return self.exact[key]
        return self.loose.get(folded(widened_key(value) or key), -1)

    def shown(self, cell: Any) -> Any:
        """Return a cell as an explanation lists it."""
        return cell


def unseen_values(table: Table, indexes: Iterable[tuple[Name, Index]]) -> dict[Name, list[Any]]:
    """Return the columns in which most values are unknown to their index, each with a few examples."""
    found = {}
    for name, index in indexes:
        codes, values = table.column(name).distinct()
        filled = np.array([not is_placeholder(as_text(value)) for value in values])
        new = filled & np.array([index.find(value) < 0 for value in values])
        if 2 * new[codes].sum() > filled[codes].sum():
            found[name] = [values[code] for code in np.flatnonzero(new)[:3]]
    return found


BLANK, FILLED = "(blank)", "(filled)"


class PresenceIndex(Index):
    """This index has just the keys BLANK and FILLED, and every cell is one or the other."""

    def find(self, value: Any) -> int:
        return self.exact[BLANK if is_unticked(value) else FILLED]

    def shown(self, cell: Any) -> Any:
        return BLANK if is_unticked(cell) else cell


_TWO_LETTER_CODE = re.compile("[A-Z]{2}")
_CALL_COST = 50  # Working out any scores at all takes about as long as working out this many.


def _traits(keys: Collection[str]) -> dict[str, int]:
    """Count the keys that are numbers, words, longer than two letters, and codes of two capitals."""
    numbers, short = len([*filter(NUMBER.fullmatch, keys)]), [key for key in keys if len(key) <= 2]
    codes = len([*filter(_TWO_LETTER_CODE.fullmatch, short)])
    return {"number": numbers, "word": len(keys) - numbers, "long": len(keys) - len(short), "code": codes}


def spelt_alike(keys: Iterable[str], texts: Sequence[str]) -> dict[str, list[str]]:
    """Return the keys that share their folded text with another, by that text. `texts` has each key's."""
    groups: dict[str, list[str]] = {text: [] for text, count in Counter(texts).items() if count > 1}
    for key, text in zip(keys, texts, strict=True) if groups else ():
        if text in groups:
            groups[text].append(key)
    return groups


class LevelIndex(Index):
    """This index follows a column of a tally. A value's code is the tally's row for its first spelling.

    It is decided from the whole tally, so that it cannot depend on the batches.
    """

    def __init__(self, tally: Counts, column: int) -> None:
        self._tally, self._column = tally, column
        self._rebuild()

    def _rebuild(self) -> None:
        self._keys = rows = self._tally.present(self._column)
        declared = [key for key, row in rows.items() if row in self._tally.declared]
        self._declared_by_case = len(set(all_folded(declared))) < len(declared)
        self._placeholders = placeholders_among(rows).difference(declared)
        self._traits = Counter(_traits(rows))
        self._traits.subtract(_traits(self._placeholders))  # Placeholders' traits are not counted.
        self.missing, self._cased = self._rules()
        keys = sorted(rows.keys() - self.missing if self.missing else rows)
        texts, codes = all_folded(keys), [*map(rows.__getitem__, keys)]
        self.exact, self.loose = dict(zip(keys, codes, strict=True)), dict(zip(texts, codes, strict=True))
        self.shared: dict[int, list[int]] = {}  # These are the rows of each value that has several spellings.
        self._alike: dict[
            str, list[str]
        ] = {}  # These are the spellings that fold to one text, if several do.
        groups = spelt_alike(keys, texts) if len(self.loose) < len(keys) else {}
        self.size = len(self.loose) - len(groups)  # This is the number of values.
        for text, alike in groups.items():
            self._enter(text, alike)

    def _count(self, key: str, step: int) -> None:
        if is_placeholder(key) and self._tally.rows[self._column][key] not in self._tally.declared:
            self._placeholders ^= {key}
        else:
            for trait, count in _traits([key]).items():
                self._traits[trait] += step * count

    def _rules(self) -> tuple[set[str], bool]:
        """Return the keys that stand for a missing cell, and whether case tells the others apart."""
        traits = self._traits
        if traits["number"] and not traits["word"]:
            missing = set(self._placeholders)
        else:
            missing = self._placeholders & self._tally.placeholders
            if 2 * traits["code"] > traits["number"] + traits["word"]:
                missing.discard("NA")  # It means Namibia, or North America.
        # Case tells short codes apart, such as the genotypes AA, Aa and aa.
        short = not traits["long"] and all(len(key) <= 2 for key in self._placeholders - missing)
        return missing, short or self._declared_by_case

    def _values_among(self, keys: list[str]) -> list[list[str]]:
        return [[key] for key in keys] if self._cased or not keys else [keys]

    def _enter(self, text: str, keys: list[str]) -> None:
        if len(keys) > 1:
            self._alike[text] = keys
        for spellings in (values := self._values_among(keys)):
            code = self._keys[spellings[0]]
            for key in spellings:
                self.exact[key] = code
            if len(spellings) > 1:
                self.shared[code] = [self._keys[key] for key in spellings]
        self.loose[text] = code if len(values) == 1 else -1
        self.size += len(values)

    def _remove(self, text: str) -> list[str]:
        if text not in self.loose:
            return []
        keys = self._alike.pop(text, None) or [self._tally.keys[self.loose[text]][1]]
        for key in keys:
            self.shared.pop(self.exact.pop(key), None)
        del self.loose[text]
        self.size -= len(self._values_among(keys))
        return keys

    def update(self, key: str, row: int, present: bool) -> None:
        """Follow a key whose counts have changed."""
        if present == (key in self._keys):
            return
        if present:
            self._keys[key] = row
        else:
            del self._keys[key]
        self._count(key, 1 if present else -1)
        missing, cased = self._rules()
        if cased != self._cased or (missing ^ self.missing) - {key}:
            self._rebuild()
        elif missing != self.missing:
            self.missing = missing
        elif keys := sorted({key}.symmetric_difference(self._remove(text := folded(key)))):
            self._enter(text, keys)

    def missing_rows(self) -> list[int]:
        return [self._keys[key] for key in sorted(self.missing)]

    def spellings(self) -> dict[int, list[str]]:
        """Return each value's keys, commonest first, by its code. The values are in sorted order."""
        found, tally = {self.exact[key]: [key] for key in sorted(self.exact)}, self._tally
        for code, rows in self.shared.items():
            found[code] = [
                tally.keys[row][1] for row in sorted(rows, key=lambda row: -tally.counts[row].sum())
            ]
        return found


class TallyLevels:
    """Each column of a tally has an index of its values, which is kept up to date as the tally changes."""

    def __init__(self, tally: Counts) -> None:
        self.tally = tally
        self.indexes = [LevelIndex(tally, column) for column in range(len(tally.rows))]

    def update(self, changed: Array) -> None:
        """Follow the rows that `Counts.add` or `Counts.subtract` has returned."""
        tally = self.tally
        nonzero = np.asarray(tally.counts.take(changed, axis=0).any(axis=1))
        for row, some in zip(changed.tolist(), nonzero.tolist(), strict=True):
            column, key = tally.keys[row]
            self.indexes[column].update(key, row, some or row in tally.declared)

    def columns(self, codes: Array) -> list[int]:
        """Return the column of each code."""
        keys = self.tally.keys
        return [keys[code][0] for code in codes.tolist()]

    def counts(self, codes: Array) -> Array:
        """Return some codes' counts, by code and class, with each value's spellings added together."""
        counts = self.tally.counts.take(codes, axis=0)
        if any(index.shared for index in self.indexes):
            for place, (code, column) in enumerate(zip(codes.tolist(), self.columns(codes), strict=True)):
                if rows := self.indexes[column].shared.get(code):
                    counts[place] = self.tally.counts[rows].sum(axis=0)
        return counts

    def totals(self) -> Array:
        """Return the weight of the rows that had a value, by column and class."""
        totals = self.tally.filled().T.copy()
        for column, index in enumerate(self.indexes):
            if index.missing:
                rest = totals[column] - self.tally.counts[index.missing_rows()].sum(axis=0)
                # A rounding error is no row.
                totals[column] = np.where(rest > 1e-10 * totals[column], rest, 0)
        return totals


@dataclass
class Lookup(Term):
    """Each cell adds the scores of its value's code.

    Only the scores that are asked for are worked out, until the whole table would have cost no more.
    """

    columns: Names
    indexes: Sequence[Index]
    size: int  # Every code is below this.
    scores_of: Callable[[Array], Array]  # This gives some codes' scores, by code and class.
    levels: TallyLevels | None = None  # The indexes belong to these, if they follow a tally.

    def __post_init__(self) -> None:
        self._coders, self._worked_out = [index.find for index in self.indexes], 0
        self._starts = np.zeros(len(self.columns), np.int64)
        self._sizes = np.full(len(self.columns), np.iinfo(np.int64).max)  # Every code but -1 is a row.

    @cached_property
    def table(self) -> Array:
        """The scores of all the codes, by code and class."""
        return self.scores_of(np.arange(self.size))

    @cached_property
    def _padded(self) -> Array:
        return padded(self.table)

    @cached_property
    def _with_unseen(self) -> Array:
        """The table, with a last row for no evidence, which the code -1 finds."""
        return np.vstack([self.table, np.full(self.table.shape[1], np.nan)])

    def add_scores(self, table: Table, scores: Array) -> None:
        codes = table.codes(self.columns, self._coders)
        self._worked_out += codes.size + _CALL_COST
        if self._worked_out >= self.size:
            rows = self._padded
        else:
            rows = padded(self.scores_of(codes[known := codes >= 0]))
            codes = np.where(known, known.cumsum().reshape(codes.shape) - 1, -1)
        add_lookups(codes, self._starts, self._sizes, rows, scores)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        scores = looked_up(self._with_unseen, table.codes(self.columns, self._coders), classes)
        texts = cache(table.texts)

        def value(row: int, j: int) -> Any:
            return self.indexes[j].shown(texts(self.columns[j])[row])

        return [cell_parts(self.columns, scores, value)]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return unseen_values(table, zip(self.columns, self.indexes, strict=True))


class NumberedLookup(Term):
    """Each cell adds `table[starts[column] + code]`. A code of `sizes[column]` or more gives no evidence."""

    def __init__(self, columns: Names, starts: Array, sizes: Array, table: Array) -> None:
        self.columns, self.table = columns, table
        self.starts, self.sizes, self._padded = starts, sizes, padded(table)

    def add_scores(self, table: Table, scores: Array) -> None:
        if add_lookups(read_codes(table, self.columns), self.starts, self.sizes, self._padded, scores):
            refuse_negative_codes(table, self.columns)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        codes = read_codes(table, self.columns)
        known = (codes >= 0) & (codes < self.sizes)
        scores = looked_up(self.table, np.where(known, self.starts + codes, 0), classes)
        return [cell_parts(self.columns, np.where(known, scores, np.nan), codes.item)]
