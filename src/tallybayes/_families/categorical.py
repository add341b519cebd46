"""Model columns of any values as categories, or by whether each cell is filled."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from tallybayes._columns.cells import NUMBER, all_folded, category_key, placeholders_among
from tallybayes._columns.table import Table
from tallybayes._errors import listing, quoted
from tallybayes._families.base import Context, Family, OwnTally
from tallybayes._families.multinomial import ignoring_unseen, occurrences, smoothed_probabilities
from tallybayes._families.sampling import Draw, Random, picker
from tallybayes._families.summary import FEWEST_HOLDERS, ColumnSummary, summarise_table
from tallybayes._families.working import Working, event, shown
from tallybayes._tallies.counts import Counts
from tallybayes._terms.base import TINY, Part, Term, quiet_log
from tallybayes._terms.grids import Grids
from tallybayes._terms.lookup import (
    BLANK,
    FILLED,
    Index,
    LevelIndex,
    Lookup,
    PresenceIndex,
    TallyLevels,
    spelt_alike,
)
from tallybayes._types import Array, Names

Tables = Iterator[tuple[list[str], Array]]

_STRAY_WORDS, _STRAY_SHARE = 3, 0.05


def levels_of(tally: Counts, column: int) -> tuple[list[list[str]], Array]:
    """Return the keys of each of a column's values, commonest first, and the counts by value and class."""
    index = LevelIndex(tally, column)
    spellings = index.spellings()
    merged = tally.counts[list(spellings)]
    for value, code in enumerate(spellings if index.shared else ()):
        if code in index.shared:
            merged[value] = tally.counts[index.shared[code]].sum(axis=0)
    return list(spellings.values()), merged


def private_keys(tally: Counts, column: int) -> set[str]:
    """Return the keys of those of a column's values that only one row has, which no summary may show."""
    rows, counts = tally.rows[column], tally.counts
    private: set[str] = set()
    for keys in LevelIndex(tally, column).spellings().values():
        own = [rows[key] for key in keys]
        if tally.holders[own].sum() < FEWEST_HOLDERS and counts[own].any():
            private.update(keys)
    return private


def _log_probabilities(levels: TallyLevels, alpha: float, codes: Array) -> Array:
    columns = levels.columns(codes)
    counts = levels.counts(codes) + alpha
    totals = (levels.totals() + alpha * np.array([[index.size] for index in levels.indexes]))[columns]
    if alpha and totals.all():
        return np.log(counts / totals)
    # A class that has no value takes those of all classes, and an unseen value is no evidence.
    empty, unseen = totals == 0, ~counts.any(axis=1, keepdims=True)
    counts, totals = (np.where(empty, each.sum(axis=1, keepdims=True), each) for each in (counts, totals))
    counts = np.where(unseen, totals, counts)
    return quiet_log(np.divide(counts, totals, out=np.ones_like(counts), where=totals > 0))


def _typed(keys: list[str]) -> Array:
    """Return categories as truth values or numbers, if all of them would be read back as they are."""
    if set(keys) <= {"true", "false"}:
        return np.array([key == "true" for key in keys])
    for kind in (int, float):
        with suppress(ValueError, OverflowError):
            values = np.array([kind(key) for key in keys], kind)
            if list(map(category_key, values.tolist())) == keys:
                return values
    return np.array(keys, object)


def _row(tally: Counts, column: int, value: Any) -> int:
    row = tally.rows[column].get(value) if type(value) is str else None  # A key is its own key.
    return tally.row(column, category_key(value)) if row is None else row


def _stray_words(tally: Counts, rows: dict[str, int], placeholders: set[str]) -> list[str]:
    """Return the few rare, undeclared words among a column's keys, if the others are numbers."""
    if placeholders:
        rows = {key: row for key, row in rows.items() if key not in placeholders}
    words = list(islice(filterfalse(NUMBER.fullmatch, rows), _STRAY_WORDS + 1))
    if not 0 < len(words) <= _STRAY_WORDS or any(rows[word] in tally.declared for word in words):
        return []
    strays, total = (tally.counts[[rows[key] for key in keys]].sum() for keys in (words, rows))
    return sorted(words) if strays <= _STRAY_SHARE * total else []


@dataclass(frozen=True)
class TableFamily(Family[OwnTally]):
    """This kind of family gives each value of a column a probability in each class."""

    @abstractmethod
    def tables(self, tally: OwnTally, context: Context) -> Tables:
        """Yield each column's values, and their probabilities by value and class."""

    def summarise(self, tally: OwnTally, context: Context) -> list[ColumnSummary]:
        columns = zip(context.columns, self.tables(tally, context), strict=True)
        return [summarise_table(name, self.name, *each, context.weights) for name, each in columns]

    def sampler(self, tally: OwnTally, context: Context) -> Draw:
        return picker([(_typed(values), table) for values, table in self.tables(tally, context)])


@dataclass(frozen=True)
class Categorical(TableFamily[Counts]):
    """P(value | class) = (count + alpha) / (class total + alpha * number of values)."""

    name = "categorical"
    tally_type = Counts
    reads_numbers = False

    def declare(self, tally: Counts, column: int, levels: Any) -> bool:
        for key in map(category_key, levels):
            if key is not None:
                tally.declare(column, key)
        return True

    def count(self, tally: Counts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        for j, name in enumerate(columns):
            self.declare(tally, j, table.column(name).levels())
        tally.count(table.codes(columns, [partial(_row, tally, j) for j in range(len(columns))]), y, weights)

    def estimate(self, tally: Counts, context: Context) -> Term:
        return self.term(TallyLevels(tally), context)

    def revise(self, term: Term, changed: Array, tally: Counts, context: Context) -> Term:
        assert isinstance(term, Lookup | Grids) and term.levels
        term.levels.update(changed)
        return self.term(term.levels, context)

    def term(self, levels: TallyLevels, context: Context) -> Term:
        """Make the term at no cost in the number of values, since it is made again after every change."""
        scores_of = partial(_log_probabilities, levels, context.alpha)
        return Lookup(context.columns, levels.indexes, len(levels.tally.keys), scores_of, levels)

    def tables(self, tally: Counts, context: Context) -> Tables:
        for j in range(tally.columns):
            spellings, counts = levels_of(tally, j)
            yield [keys[0] for keys in spellings], smoothed_probabilities(counts.T, context.alpha).T

    def summarise(self, tally: Counts, context: Context) -> list[ColumnSummary]:
        summaries = super().summarise(tally, context)
        return [replace(each, categories={each.column: each.rows}) for each in summaries]

    def working(self, tally: Counts, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        for part in parts:
            spellings, counts = levels_of(tally, context.columns.index(part.column))
            value = Index({key: v for v, keys in enumerate(spellings) for key in keys}).find(part.value)
            totals = counts.sum(axis=0)
            yield part.column, occurrences(event(part), 1, counts[value], totals, len(counts), context, k)

    def remarks(self, tally: Counts, columns: Names) -> list[str]:
        remarks = []
        for j, name in enumerate(columns):
            present = tally.present(j)
            placeholders = placeholders_among(present)
            if clash := sorted(next(iter(spelt_alike(present, all_folded(present)).values()), [])):
                joined = LevelIndex(tally, j).shared
                outcome = (
                    "count as one value" if joined else "are kept apart, as short codes or declared levels"
                )
                remarks.append(f"In column {quoted(name)}, spellings such as {listing(clash)} {outcome}.")
            gaps = [key for key in placeholders if key.lower() in ("na", "n/a", "null", "nan", "#n/a")]
            if gaps and (gaps := sorted(LevelIndex(tally, j).exact.keys() & gaps)):
                remarks.append(
                    f"In column {quoted(name)}, {quoted(gaps[0])} counts as a category, as it is among "
                    "words. If it means missing, leave those cells empty."
                )
            if strays := _stray_words(tally, present, placeholders):
                remarks.append(
                    f"Column {quoted(name)} holds numbers, and now and then {listing(strays)}, which counts "
                    "as a category. If that is a slip, correct those cells."
                )
        return remarks


_STATES = (BLANK, FILLED)


def _counts(tally: Counts) -> Array:
    """Return the counts of blank and of filled cells, by column, state and class."""
    # The last row serves a state that no cell has had.
    counts = np.vstack([tally.counts, np.zeros(tally.classes)])
    return counts[[[rows.get(state, -1) for state in _STATES] for rows in tally.rows]]


def _chances(tally: Counts, alpha: float) -> Array:
    counts = _counts(tally) + alpha
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), TINY)


@dataclass(frozen=True)
class Presence(TableFamily[Counts]):
    """A cell is blank or filled, and what fills it does not matter."""

    name = "presence"
    tally_type = Counts
    reads_numbers = False

    def count(self, tally: Counts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        indexes = [
            PresenceIndex({state: tally.row(j, state) for state in _STATES}) for j in range(len(columns))
        ]
        tally.count(table.codes(columns, [index.find for index in indexes]), y, weights)

    def estimate(self, tally: Counts, context: Context) -> Term:
        table = quiet_log(ignoring_unseen(np.concatenate(_chances(tally, context.alpha)), class_axis=1))
        indexes = [PresenceIndex({BLANK: 2 * j, FILLED: 2 * j + 1}) for j in range(tally.columns)]
        return Lookup(context.columns, indexes, len(table), table.__getitem__)

    def tables(self, tally: Counts, context: Context) -> Tables:
        return ((list(_STATES), table) for table in _chances(tally, context.alpha))

    def sampler(self, tally: Counts, context: Context) -> Draw:
        """Return a function that draws blanks and an x for each filled cell, whose content was not kept."""
        filled = _chances(tally, context.alpha)[:, 1]

        def draw(y: Array, random: Random) -> list[Array]:
            ticks = random.random((len(y), len(filled))) < filled.T[y]
            return list(np.where(ticks.T, np.array("x", object), np.array(None)))

        return draw

    def working(self, tally: Counts, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        for part, counts in zip(parts, _counts(tally), strict=True):
            filled = part.value is not BLANK
            outcome = f"{shown(part.column)} is {'filled' if filled else 'blank'}"
            yield part.column, occurrences(outcome, 1, counts[int(filled)], counts.sum(axis=0), 2, context, k)
