"""Find the rows of a dataset that repeat an ID, or that are twins of a ledger's entries."""

from collections import defaultdict, deque
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np

from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._errors import CellError, note, quoted
from tallybayes._formats import counted
from tallybayes._model.ledger import Entries, Ledger, differ, label_keys, last_of_each
from tallybayes._tasks.counting import RowCounter
from tallybayes._types import Array


@dataclass
class Listed:
    """Holds an entry for each of some rows of a pass, and the rows' places. Those of two batches add up."""

    parts: list[Entries]
    place_parts: list[Array]

    @classmethod
    def of(cls, rows: Rows, contents: Array) -> "Listed":
        ids = np.zeros(len(contents), np.int64) if rows.ids is None else rows.ids.hashes
        return cls([Entries(ids, contents, rows.labels)], [np.asarray(rows.places, np.int64)])

    def joined(self) -> tuple[Entries, Array]:
        """Return the entries and their places, in the order of the rows."""
        self.parts, self.place_parts = [Entries.concat(self.parts)], [np.concatenate(self.place_parts)]
        return self.parts[0], self.place_parts[0]


def refuse_other_content(rows: Rows, row: int, earlier: str, fix: str) -> NoReturn:
    """Refuse a row by its ID, which an `earlier` row with other cells has."""
    assert rows.ids is not None
    with rows.locating():
        problem = f"the ID {quoted(rows.ids.cells[row])} belongs to {earlier}, whose cells differ. {fix}"
        raise CellError(rows.ids.column, row, problem)


def superseded(listed: Listed, data: Dataset) -> Array:
    """Return the places of the rows whose IDs come again later in the data, or refuse if the cells differ."""
    entries, places = listed.joined()
    if len(places) == 1 or len(last := last_of_each(entries.ids)) == len(places):
        return places[:0]
    winners = last[entries.ids[last].searchsorted(entries.ids)]
    earlier = np.flatnonzero(winners != np.arange(len(places)))
    later = winners[earlier]
    if len(clashes := later[entries.contents[earlier] != entries.contents[later]]):
        data.total(partial(_refuse_at, places[clashes.min()]))
    if moved := int(differ(entries.labels.take(earlier), entries.labels.take(later)).sum()):
        note(f"{counted(moved, 'row')} came again with the same ID and another label. The last label counts.")
    return places[earlier]


def _refuse_at(place: int, rows: Rows) -> int:
    for row in np.flatnonzero(np.asarray(rows.places) == place).tolist():
        refuse_other_content(rows, row, "an earlier row of the data", "Keep one, or give each its own ID.")
    return 0


def without_places(data: Dataset, places: Array) -> Dataset:
    """Return the data without the rows at some places."""
    return data.where(partial(_elsewhere, places)) if len(places) else data


def _elsewhere(places: Array, rows: Rows) -> Array:
    return ~np.isin(np.asarray(rows.places), places)


def each_id_once(data: Dataset, counter: RowCounter) -> Dataset:
    """Return the data with only the last row of each ID. If it has IDs, finding those takes a pass."""
    if not data.has_ids:
        return data
    found = data.total(partial(_list_identified, counter))
    return without_places(data, superseded(found, data)) if found.parts else data


def _list_identified(counter: RowCounter, rows: Rows) -> Listed:
    if rows.ids is None:
        return Listed([], [])
    return Listed.of(rows, counter.fingerprints(rows.bound_to(counter.like.schema)))


def without_known(data: Dataset, *ledgers: Ledger) -> Dataset:
    """Return the data without the rows whose IDs are in any of some ledgers."""
    for ledger in (ledger for ledger in ledgers if ledger.rows):
        data = data.where(partial(_unknown, ledger))
    return data


def _unknown(ledger: Ledger, rows: Rows) -> Array:
    return np.ones(rows.table.rows, bool) if rows.ids is None else ~ledger.knows(rows.ids.hashes)


def twins(
    data: Dataset, counter: RowCounter, entries: Entries, of_any_id: bool
) -> tuple[Entries, Array, Array]:
    """Pair rows of the bound data with entries of the same content and label, each at most once.

    Only rows without an ID are paired, unless `of_any_id`. Return the paired rows as entries, their places,
    and the index of each one's twin in `entries`.
    """
    found = data.total(partial(_list_alike, counter, np.unique(entries.contents), of_any_id))
    rows, places = found.joined()
    alike = np.flatnonzero(np.isin(entries.contents, rows.contents))
    twin_of: dict[int, int] = {}
    for by_weight in (True, False):  # A twin of the same weight goes first.
        taken, waiting = set(twin_of.values()), defaultdict[Any, deque[int]](deque)
        for entry, key in zip(alike.tolist(), _keys(entries.take(alike), by_weight), strict=True):
            waiting[key].extend([entry] * (entry not in taken))
        for row, key in enumerate(_keys(rows, by_weight)):
            if row not in twin_of and waiting[key]:
                twin_of[row] = waiting[key].popleft()
    own, theirs = np.array(sorted(twin_of.items()), np.int64).reshape(-1, 2).T
    return rows.take(own), places[own], theirs


def _keys(entries: Entries, by_weight: bool) -> list[Any]:
    weights = (entries.labels.row_weights() * by_weight).tolist()
    return list(zip(entries.contents.tolist(), label_keys(entries.labels), weights, strict=True))


def _list_alike(counter: RowCounter, wanted: Array, of_any_id: bool, rows: Rows) -> Listed:
    contents = counter.contents(rows, counter.fingerprints(rows))
    alike = wanted[np.minimum(wanted.searchsorted(contents), len(wanted) - 1)] == contents
    alike &= (rows.labels.row_weights() > 0) & (of_any_id or rows.ids is None)
    return Listed.of(rows.where(alike), contents[alike])
