"""Record the rows that were learned with an ID: the ID's hash, a hash of the content, and the label."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.labels import Labels, LabelSets
from tallybayes._types import Array

_REMOVED = -1  # In place of a content's hash, this hides the earlier entries of an ID.


class Entries(NamedTuple):
    """An entry says what the model has counted for one ID."""

    ids: Array
    contents: Array
    labels: Any  # These are `Labels` or `LabelSets`, with the rows' weights.

    def take(self, rows: Array) -> "Entries":
        return Entries(self.ids[rows], self.contents[rows], self.labels.take(rows))

    @staticmethod
    def concat(parts: Sequence["Entries"]) -> "Entries":
        if len(parts) == 1:
            return parts[0]
        ids, contents, labels = zip(*parts, strict=True)
        return Entries(np.concatenate(ids), np.concatenate(contents), labels[0].concat(labels))


def last_of_each(ids: Array) -> Array:
    """Return the last row of each ID, in the order of the IDs."""
    order = ids.argsort()
    if np.diff(ids[order]).all():  # A stable sort takes far longer, and only repeats need it.
        return order
    order = ids.argsort(kind="stable")
    return order[np.append(np.diff(ids[order]) != 0, True)[: len(ids)]]


def label_keys(labels: Labels | LabelSets) -> list[Any]:
    """Return each row's label or set of labels, in a form that can be compared and hashed."""
    if isinstance(labels, LabelSets):
        return [*map(frozenset, labels.lists())]
    return [labels.classes[k] for k in labels.codes.tolist()]


def differ(first: Labels | LabelSets, second: Labels | LabelSets) -> Array:
    """Return a mask of the rows whose labels differ."""
    return np.array([a != b for a, b in zip(label_keys(first), label_keys(second), strict=True)], bool)


class Ledger(NamedTuple):
    """A ledger is never changed in place, so models share it, and a change that fails leaves it whole.

    Its entries lie in runs that are sorted by ID, and a later run overrules an earlier one. Each is less than
    half as long as the one before, so that learning one row seldom copies more than a few entries.
    """

    runs: tuple[Entries, ...] = ()
    rows: int = 0

    def find(self, ids: Array) -> tuple[Array, Entries | None]:
        """Return the places of the known ones among some IDs, and their entries, or None if none is known."""
        places, parts, waiting = [], [], np.arange(len(ids))
        for run in reversed(self.runs):
            at = np.minimum(run.ids.searchsorted(ids[waiting]), len(run.ids) - 1)
            found = run.ids[at] == ids[waiting]
            if (live := found & (run.contents[at] != _REMOVED)).any():
                places.append(waiting[live])
                parts.append(run.take(at[live]))
            waiting = waiting[~found]
        if not parts:
            return waiting[:0], None
        order = (known := np.concatenate(places)).argsort()
        return known[order], Entries.concat(parts).take(order)

    def knows(self, ids: Array) -> Array:
        """Return a mask of the IDs that have an entry."""
        known = np.zeros(len(ids), bool)
        known[self.find(ids)[0]] = True
        return known

    def with_entries(self, entries: Entries) -> "Ledger":
        """Return a ledger in which these entries, whose IDs all differ, replace any of the same IDs."""
        return self._extended(entries, len(entries.ids) - int(self.knows(entries.ids).sum()))

    def without(self, entries: Entries) -> "Ledger":
        """Return a ledger without some of this one's entries."""
        removed = entries._replace(contents=np.full(len(entries.ids), _REMOVED))
        return self._extended(removed, -len(entries.ids))

    def _extended(self, entries: Entries, gained: int) -> "Ledger":
        if not self.rows + gained or not len(entries.ids):
            return self if self.rows + gained else Ledger()
        kept, size = len(self.runs), len(entries.ids)
        while kept and len(self.runs[kept - 1].ids) <= 2 * size:
            kept -= 1
            size += len(self.runs[kept].ids)
        run = _merged([*self.runs[kept:], entries], whole=not kept)
        return Ledger((*self.runs[:kept], run), self.rows + gained)

    def entries(self) -> Entries | None:
        """Return all the entries in the order of their IDs, or None if there are none."""
        if len(self.runs) <= 1:
            return self.runs[0] if self.runs else None
        return _merged(self.runs, whole=True)


def _merged(runs: Sequence[Entries], whole: bool) -> Entries:
    """Make one run of several. If they are the `whole` ledger, nothing is left for removals to hide."""
    joined = Entries.concat(runs)
    rows = last_of_each(joined.ids)
    return joined.take(rows[joined.contents[rows] != _REMOVED] if whole else rows)
