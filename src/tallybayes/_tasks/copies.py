"""Find the rows that are only copies of others, and so are no further evidence for a threshold.

Rows may also be equal by nature, as in a table of a few categories. Those are all evidence.
"""

import zlib
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tallybayes._columns.fingerprints import cell_codes, with_numbers
from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows, concat_rows
from tallybayes._model.ledger import label_keys
from tallybayes._tasks.counting import RowCounter
from tallybayes._types import Array

_SAMPLED_ROWS, _MOST_COLUMNS = 1000, 200  # No wider table is expected to repeat a row by chance.
_CHANCE_TWINS = 0.3  # Rows repeat by nature if independent columns would give each distinct one more twins.
_FEW_KINDS, _OFTEN = 60, 10  # They also do if there are fewer distinct ones, which come more often than this.
_FEWEST_KINDS = 8  # The counts of fewer distinct rows may well have a common factor by chance.
_NONE = np.zeros(0, np.int64)


class Copies(NamedTuple):
    """Says which rows of some data are copies. Places are sorted."""

    extra: Array = _NONE  # These places hold the rows that are not to count.
    places: Array = _NONE  # These hold every row that has a copy, or is one.
    keys: Array = _NONE  # Each of those has a hash, which it shares with its copies.

    def counted(self, rows: Rows) -> Array:
        """Return a mask of the rows of a batch that count."""
        places = np.asarray(rows.places)
        return self.extra.searchsorted(places) == self.extra.searchsorted(places, "right")


@dataclass
class _Sample:
    """Holds a row for each of the lowest hashes, so that it does not depend on the batches or the copies."""

    rows: Rows
    keys: Array

    @classmethod
    def of(cls, rows: Rows, keys: Array) -> "_Sample":
        lowest = np.unique(keys, return_index=True)[1][:_SAMPLED_ROWS]
        return cls(rows[lowest], keys[lowest])

    def absorb(self, other: "_Sample") -> None:
        both = self.of(concat_rows([self.rows, other.rows]), np.append(self.keys, other.keys))
        self.rows, self.keys = both.rows, both.keys


@dataclass
class _Hashed:
    keys: list[Array]
    places: list[Array]
    sample: _Sample


def _hashed(counter: RowCounter, rows: Rows) -> _Hashed:
    """Hash each row's cells together with its label or labels."""
    rows, labels = rows.bound_to(counter.like.schema), label_keys(rows.labels)
    spelt = {own: sorted(map(str, own)) if isinstance(own, frozenset) else own for own in set(labels)}
    numbers = {own: zlib.crc32(str(text).encode(errors="replace")) for own, text in spelt.items()}
    keys = with_numbers(counter.fingerprints(rows), np.array([numbers[own] for own in labels]))
    return _Hashed([keys], [np.asarray(rows.places, np.int64)], _Sample.of(rows, keys))


def _chance_of_twins(distinct: Table) -> float:
    """Return the chance that two of some rows would have equal cells, were their columns independent."""
    if distinct.rows < 2 or len(distinct.names) > _MOST_COLUMNS:
        return 0.0
    sizes = (np.bincount(cell_codes(distinct.column(name))) for name in distinct.names)
    return float(np.prod([own @ (own - 1) / (distinct.rows * (distinct.rows - 1)) for own in sizes]))


def find_copies(data: Dataset, counter: RowCounter) -> Copies:
    """Find the rows that repeat an earlier one's cells and label, unless the rows repeat by nature.

    Even then, if every row's count has some common factor, the whole data was copied so many times.
    """
    found = data.total(partial(_hashed, counter))
    keys, places = np.concatenate(found.keys), np.concatenate(found.places)
    order = np.lexsort((places, keys))
    keys, places = keys[order], places[order]
    _, firsts, sizes = np.unique(keys, return_index=True, return_counts=True)
    if (kinds := len(sizes)) == len(keys):
        return Copies()
    ranks = np.arange(len(keys)) - firsts.repeat(sizes)
    are_few = kinds < _FEW_KINDS and len(keys) > _OFTEN * kinds
    if are_few or kinds * _chance_of_twins(found.sample.rows.table) > _CHANCE_TWINS:
        times = np.gcd.reduce(sizes) if kinds >= _FEWEST_KINDS else 1
        return Copies(np.sort(places[ranks >= sizes.repeat(sizes) // times]))
    repeated = np.flatnonzero(sizes.repeat(sizes) > 1)
    repeated = repeated[places[repeated].argsort()]
    return Copies(np.sort(places[ranks > 0]), places[repeated], keys[repeated])
