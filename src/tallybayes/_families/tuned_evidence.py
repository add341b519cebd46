"""Hold a tuned multi-label model's families and their evidence: words, categories, bins and weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any, Self

import numpy as np

from tallybayes._columns.amounts import read_amounts
from tallybayes._columns.table import Table
from tallybayes._columns.veils import veiled_but
from tallybayes._families.bags import OfKeys, spelt_out
from tallybayes._families.base import Context
from tallybayes._families.categorical import Categorical
from tallybayes._families.evidence import Entries, LabelEvidence, entries_of, evidence_of
from tallybayes._families.gridded import Columnless, Gridded
from tallybayes._families.ratios import check_weights
from tallybayes._families.summary import title_of
from tallybayes._families.text import LONGEST_PIECE, Characters, Numbering, Text
from tallybayes._families.tuned_tables import categories_of
from tallybayes._kernels.labels import WORD_VIEWS, add_word_views
from tallybayes._kernels.lanes import padded_zeros
from tallybayes._kernels.tokens import SPACE
from tallybayes._tallies.counts import Counts, GridCounts
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.axes import Axis, Bins, Categories
from tallybayes._terms.base import MISSING, TINY, Constant, Parts, Term, cell_parts, rows_of, summary_parts
from tallybayes._terms.layout import GridLayout
from tallybayes._terms.lookup import unseen_values
from tallybayes._terms.word_scores import known_counts, unseen_words
from tallybayes._types import Array, Label, Name, Names

# Each is a number of imagined texts that have the word and say nothing of the label.
_GAIN_SMOOTHING, _PRECISION_SMOOTHING, _ODDS_SMOOTHING = 3.0, 4.0, 10.0
_GAIN_FLOOR, _PRECISION_FLOOR = 0.1, 0.003  # Sums below these hardly count.
_PAIR_WEIGHT = 0.5  # A pair partly repeats what its two words have said.
_COMMON_SHARE, _COMMON_LABELS = 0.25, 32  # A common word has met more of the labels than both of these.
NO_KNOWN_WORDS = "(no known words)"


@dataclass(frozen=True)
class LabelText(Text):
    """A text counts each distinct word, punctuation mark and pair of those once."""

    multilabel = True
    binary = True
    punctuation = True

    ngrams: int = 2
    unit: float = 1.0  # A typical row weighs this much.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_weights([], (0,), self.unit)


@dataclass(frozen=True)
class LabelCharacters(LabelText, Characters):
    """A text counts each distinct run of characters once."""

    ngrams: int = 1
    longest_piece: int = LONGEST_PIECE


@dataclass(frozen=True)
class LabelBag(OfKeys, LabelText):
    """A bag counts each distinct key once, whatever its amount."""

    name = "bag"


@dataclass(frozen=True)
class LabelColumns(LabelText):
    """In columns of counts that are mostly zero, a row's words are the names of those that are not."""

    name = "multinomial"
    one_column_per_block = dense = reads_text = False
    reads_numbers = True

    def read(self, number: Numbering, columns: Names, table: Table) -> tuple[Array, Array]:
        (bounds, positions, present), _ = read_amounts(table, columns, binary=True)
        entries, (letters, spans) = np.flatnonzero(present), _spelt(columns)
        return entries.searchsorted(bounds), number(letters, spans[positions[entries]])

    def check_words(self, tally: Any, columns: Names) -> None:
        """Raise ValueError if a stored tally has a word that is no column's name."""
        if np.count_nonzero(tally.vocabulary.find(*_spelt(columns)) >= 0) < tally.vocabulary.known:
            raise ValueError("it has counts of a column that it does not read")


@lru_cache(1)
def _spelt(columns: Names) -> tuple[Array, Array]:
    return spelt_out(map(str, columns))


class TunedWords(LabelEvidence):
    """One telling word is often enough for a label, and a sum of log odds lets the other words drown it.

    So two views are logarithms of sums, which the strongest word dominates: of each word's information gain
    for the label, and of the cube of its precision. Then come the log odds of the words and those of the
    pairs, over the square root of the text's length, and the logarithm of that length.

    Those five are zero for a silent text, one with no known word, but zero is far from their usual values.
    So two last views, which only a silent text has, stand in for them: 1, and the label's prior log odds.
    """

    untuned = (1.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0)

    def __init__(self, family: LabelText, tally: WordCounts, context: Context) -> None:
        super().__init__(context)
        self._family, self.tally = family, tally
        self._unit, self._shares = family.unit, smoothed_shares(context.weights, family.unit)
        self._prior = np.log(self._shares[1:] / (1 - self._shares[1:]))
        # A word is estimated when a text first has it, so that learning a few rows costs little afterwards.
        self._pending, self._absent = np.ones(len(tally.runs), bool), np.zeros(len(tally.runs))
        # A word has a place for each of its entries. A common one has one for each class, to add as a vector.
        entries, classes = tally.runs[:, 1], self.labels + 1
        is_common = entries > max(_COMMON_SHARE * classes, _COMMON_LABELS)
        self._edges = np.append(0, np.where(is_common, classes, entries).cumsum())
        self._values = np.zeros(3 * self._edges[-1], np.float32)
        self._is_pair = np.zeros(len(tally.runs), bool)
        edges = tally.vocabulary.edges[: tally.vocabulary.size + 1]
        spaces = np.flatnonzero(tally.vocabulary.letters[: edges[-1]] == SPACE)
        self._is_pair[edges.searchsorted(spaces, "right") - 1] = True

    def _read(self, table: Table) -> tuple[Array, Array]:
        bounds, ids = self._family.read(self.tally.vocabulary.find, self.columns, table)
        if len(new := np.sort(ids[(ids >= 0) & self._pending[ids]])):
            for entries in entries_of(self.tally, new[np.diff(new, prepend=-1) > 0]):
                self._estimate(entries)
            self._pending[new] = False
        return bounds, ids

    def _estimate(self, entries: Entries) -> None:
        """Estimate some entries. Threads may do so at once, and write the same."""
        indexes, words, classes, counts, totals = entries
        shares, strength = self._shares[classes], np.where(self._is_pair[words], _PAIR_WEIGHT, 1.0)
        precision = counts / (totals + _GAIN_SMOOTHING * self._unit)
        gain = strength * precision * np.log(np.maximum(precision / shares, 1)) / _GAIN_FLOOR
        precision = counts / (totals + _PRECISION_SMOOTHING * self._unit)
        cube = strength * precision * precision * precision / _PRECISION_FLOOR
        # The odds of a label that never had the word are about the same whatever the label's share.
        self._absent[words] = absent = -np.log1p(totals / (_ODDS_SMOOTHING * self._unit))
        odds = np.where(counts > 0, log_odds_ratio(counts, totals, shares, self._unit) - absent, 0.0)
        self._values[self._places(words, indexes)] = gain, cube, odds

    def _places(self, words: Array, entries: Array) -> Array:
        """Return where some entries of the tally have their gains, their cubes and their log odds."""
        firsts = self._edges[words]
        widths = self._edges[words + 1] - firsts
        classes, in_run = self.tally.entry_class[entries], entries - self.tally.runs[words, 0]
        steps = np.where(widths > self.labels, classes, in_run)
        return np.array([3 * firsts + steps + view * widths for view in range(3)])

    def _add_views(self, bounds: Array, ids: Array, weights: Array, scores: Array) -> None:
        """Add the views of the known words, each times its row of `weights`."""
        stored = self.tally.runs, self.tally.entry_class, self._edges, self._values, self._absent
        add_word_views(
            bounds, ids, *stored, self._is_pair, weights, padded_zeros((4, self.labels + 1)), scores
        )

    def add_scores(self, table: Table, scores: Array) -> None:
        bounds, ids = self._read(table)
        self._add_views(bounds, ids, self.weights, scores)
        scores[known_counts(bounds, ids) == 0] += self._silence()

    def _silence(self) -> Array:
        """Return what a silent text adds to each label's score."""
        return self.weights[WORD_VIEWS] + self.weights[WORD_VIEWS + 1] * self._prior

    def views(self, table: Table) -> Iterator[Array]:
        bounds, ids = self._read(table)
        for alone in np.eye(WORD_VIEWS):
            view = np.zeros((table.rows, self.labels))
            self._add_views(bounds, ids, np.outer(alone, np.ones(self.labels)), view)
            yield view
        yield (silent := (known_counts(bounds, ids) == 0).astype(float)[:, None])
        yield silent * self._prior

    def _token_values(self, ids: Array, labels: Array) -> Array:
        """Return what each known token adds to the four sums, indexed by sum, label and token."""
        entries, _ = self.tally.find_each(ids, labels + 1)
        gain, cube, odds = self._values[self._places(ids, entries) * (entries >= 0)] * (entries >= 0)
        odds, is_pair = odds + self._absent[ids], self._is_pair[ids]
        return np.array([gain, cube, odds * ~is_pair, odds * is_pair])

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        """Share each logarithm among a text's words, in proportion to what they add to its sum."""
        title, lengths = title_of(self.columns), known_counts(*self._read(table))
        tokens = self._family.trace(self.tally.vocabulary, self.columns, table)
        labels, length = self._chosen(classes, tokens.rows), lengths[tokens.rows]
        views = self._token_values(tokens.ids, labels) * tokens.shares
        for view in views[:2]:
            totals = np.maximum(tokens.row_sums(view, table.rows), TINY)
            view *= (np.log1p(totals) / totals)[:, tokens.rows]
        views[2:] /= length**0.5
        scores = (views * self.weights[:4, labels]).sum(axis=0)
        scores += tokens.shares * self.weights[4, labels] * np.log1p(length) / length
        silence = self._silence()[self._chosen(classes)]
        silent = summary_parts(title, NO_KNOWN_WORDS, np.where(lengths, np.nan, silence))
        words = tokens.word_parts(title, scores, table.rows)
        return [
            _as_cells(words, self.columns, table) if isinstance(self._family, LabelColumns) else words,
            silent,
        ]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return unseen_words(table, self.columns[0], *self._read(table)) if len(self.columns) == 1 else {}


def _as_cells(words: Parts, columns: Names, table: Table) -> Parts:
    """Turn parts whose words are the names of columns into parts of those columns, with their cells."""
    index, rows = {str(name): j for j, name in enumerate(columns)}, rows_of(words.bounds)
    positions = np.array([index[name] for name in words.values(np.arange(len(rows)))], np.int32)

    def cells(some: Array) -> Array:
        bounds, stored, amounts = table.compressed(columns, True)
        order = (keys := rows_of(bounds) << 32 | stored).argsort()
        return amounts[order[keys.searchsorted(rows[some] << 32 | positions[some], sorter=order)]]

    return words._replace(columns=columns, positions=positions, values=cells)


def smoothed_shares(weights: Array, unit: float) -> Array:
    """Return each class's share of all the rows, kept off 0 and 1."""
    return (np.minimum(weights, weights[0]) + unit / 2) / (weights[0] + unit)


def log_odds_ratio(counts: Array, totals: Array, shares: Array, unit: float) -> Array:
    """Return how far a value moves the log odds of a label that has `counts` of its `totals` rows.

    It is shrunk toward zero by imagined rows, of which the label has its usual share.
    """
    imagined = _ODDS_SMOOTHING * unit
    elsewhere = np.maximum(totals - counts, 0)
    return np.log1p(counts / (imagined * shares)) - np.log1p(elsewhere / (imagined * (1 - shares)))


@evidence_of.register
def _tuned(family: LabelText, tally: WordCounts, context: Context) -> list[LabelEvidence]:
    return [TunedWords(family, tally, context)]


# These are shares of a column's range of ranks: one for its detail, and one for its trend.
_BANDWIDTHS = (0.03, 0.2)


class CellEvidence(LabelEvidence):
    """One column's cells are looked up by bin or by category, and missing is a value."""

    def __init__(self, name: Name, axis: Axis, counts: Array, context: Context, unit: float) -> None:
        """Estimate the views of a column from its counts, which are by class and code."""
        layout, shares = GridLayout([axis]), smoothed_shares(context.weights, unit)[1:]
        self._name, self._axis, self._reader = name, axis, layout.reader((name,))
        bandwidths = _BANDWIDTHS if axis.ordered else (0.0,)
        blurred = layout.blurred(np.ascontiguousarray(counts.T), np.arange(axis.size), bandwidths)
        self._tables = [log_odds_ratio(each[1:].T, each[:1].T, shares, unit) for each in blurred]
        self.untuned = (1 / len(self._tables),) * len(self._tables)
        super().__init__(context)

    def views(self, table: Table) -> Iterator[Array]:
        (codes,) = self._reader.codes(table)
        return (scores[codes] for scores in self._tables)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        (codes,), labels = self._reader.codes(table), self._chosen(classes)
        views = np.array([each[codes, labels] for each in self._tables])
        scores, texts = (views * self.weights[:, labels]).sum(axis=0), cache(table.texts)

        def value(row: int, _: int) -> Any:
            return MISSING if codes[row] == self._axis.missing else texts(self._name)[row]

        return [cell_parts([self._name], np.where(scores.any(axis=0), scores, np.nan)[..., None], value)]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        if isinstance(self._axis, Categories):
            return unseen_values(table, [(self._name, self._axis.index)])
        return {}


@dataclass(frozen=True)
class LabelCategories(Categorical):
    """Categories are counted as usual, and give each label its own shrunken log odds."""

    multilabel = True

    unit: float  # A typical row weighs this much.

    def __post_init__(self) -> None:
        check_weights([], (0,), self.unit)


@evidence_of.register
def _categories(family: LabelCategories, tally: Counts, context: Context) -> list[LabelEvidence]:
    return [
        CellEvidence(name, *categories_of(tally, j, context.weights), context, family.unit)
        for j, name in enumerate(context.columns)
    ]


@dataclass(frozen=True)
class LabelBins(Gridded):
    """Numbers are counted in bins, and give each label its own shrunken log odds."""

    name = "binned"
    constructor_name = "gaussian"
    multilabel = True

    edges: list[list[float]]  # Each column has its own.
    unit: float

    def __post_init__(self) -> None:
        check_weights([], (0,), self.unit)

    @cached_property
    def layout(self) -> GridLayout:
        return GridLayout([Bins(np.array(edges), lenient=True) for edges in self.edges])

    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        """Return some cells' scores for a summary. The labels themselves are scored by `CellEvidence`."""
        return np.log((counts[cells] + self.unit) / (context.weights + self.unit)).T


@evidence_of.register
def _bins(family: LabelBins, tally: GridCounts, context: Context) -> list[LabelEvidence]:
    columns = zip(context.columns, family.layout.axes, family.layout.split(tally.counts), strict=True)
    return [CellEvidence(name, axis, counts, context, family.unit) for name, axis, counts in columns]


@dataclass(frozen=True, eq=False)
class LabelWeights(Columnless):
    """This family holds what tuning chose for the whole model, and is that of the model's last block.

    A label's score is a weighted sum of the views, its prior log odds and 1. Its log odds are
    `calibration` times that score, its rivals' and 1.
    """

    name = "label weights"
    multilabel = True

    labels: list[Label]
    weights: Array  # There is a row for each of `labels`, and a last one for any label learned later.
    calibration: list[float]
    threshold: float  # A label is given at this probability.
    unit: float

    def __post_init__(self) -> None:
        check_weights(self.weights, (len(set(self.labels)) + 1, max(self.weights.shape[-1], 3)), self.unit)
        check_weights([*self.calibration, self.threshold], (4,))
        if self.calibration[0] <= 0 or not 0 <= self.threshold <= 1:
            raise ValueError("its calibration or its threshold is impossible")

    def estimate(self, tally: GridCounts, context: Context) -> Term:
        return Constant(np.zeros(len(context.classes)))

    def veiled(self, tally: GridCounts, classes: list[Label]) -> Self:
        return replace(self, labels=veiled_but(self.labels, classes))


@evidence_of.register
def _weights(family: LabelWeights, tally: GridCounts, context: Context) -> list[LabelEvidence]:
    return []
