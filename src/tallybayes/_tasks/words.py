"""Find the words that tell of each class or label, and score each as the whole text of its column.

The counts only choose the words. Their factors come from the model's own scorer, as predictions do.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.table import RowTable, SparseTable, Table
from tallybayes._errors import collecting_notes, note, quoted
from tallybayes._families.evidence import LabelEvidence, VectorOdds, entries_of, word_totals
from tallybayes._families.meaning import Meaning
from tallybayes._families.multinomial import is_bag_of_counts
from tallybayes._families.summary import FEWEST_HOLDERS, title_of
from tallybayes._families.tuned_evidence import log_odds_ratio, smoothed_shares
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.policy import log_odds_of
from tallybayes._model.scorer import Scorer
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.base import EVEN, Term
from tallybayes._terms.spelling import are_whole, parts_of
from tallybayes._types import Array, Name, Names

LISTED = 20  # A class lists at most so many words of a column.
LEAST_FACTOR = 1.15  # What multiplies odds by less is not worth pointing out, however many rows back it.
_FEWEST_LISTED = 8  # Doubtful words only fill a list up to this length.
_CANDIDATES = 3 * LISTED  # So many are scored, since some turn out weak, or repeat others.
_SCORES, _SCORES_AT_ONCE = 2**25, 2**19  # Each word is scored for every class, so more classes get fewer.
_NEARLY_ALWAYS = 0.9  # A word is nearly always in a phrase that has this share of its occurrences.
_PHRASE_COST = 0.7  # Each further word must add this to the merit, which about doubles the odds.
_SCRAP_COST = 3.0  # A word of up to three Latin letters costs this much, divided by its length squared.
_STRANGE = "\ua66e"  # This letter occurs in one manuscript, so it stands for a text that a model cannot know.


class Word(NamedTuple):
    """A word or a phrase tells of one class."""

    text: str
    factor: float
    merit: float
    occurrences: float


@dataclass
class TellingWords:
    """These are the telling words of one input column, or the telling columns of a bag of counts."""

    column: Name
    columns: int  # It reads so many.
    unit: str  # This is "word" or "count".
    by_class: list[list[Word]]
    from_empty: bool  # If so, an empty cell has the same odds as one in which the model knows nothing.
    has_meaning: bool  # If so, an encoder reads the column too, and the factors leave out what it says.

    @cached_property
    def factors(self) -> list[dict[str, float]]:
        """Each class's words, best first, with what each multiplies the class's odds by."""
        return [{word.text: word.factor for word in words} for words in self.by_class]

    def having_words(self, classes: Iterable[int]) -> list[int]:
        """Return those of the classes that have any."""
        return [k for k in classes if self.by_class[k]]


def best_of_each(
    classes: Array, counts: Array, totals: Array, shares: Array, unit: float, most: int
) -> tuple[Array, Array]:
    """Return the indexes of each class's best few values, by class and then by merit, and their merits.

    A merit is a lower confidence bound on the log odds, which favours neither rare values nor common ones.
    """
    log_odds = log_odds_ratio(counts, totals, shares, unit)
    kept = np.flatnonzero((classes >= 0) & (counts > 0) & (log_odds > 1e-9))
    merits = log_odds[kept] - 3 * np.sqrt(unit / counts[kept])
    order = np.lexsort((-merits, classes[kept]))
    order = order[_ranks(classes[kept[order]]) < most]
    return kept[order], merits[order]


def _ranks(classes: Array) -> Array:
    """Return each entry's place among those of its class, given sorted classes."""
    return np.arange(len(classes)) - classes.searchsorted(classes)


def telling_words(model: Model, scorer: Scorer) -> list[TellingWords]:
    """Return what tells of each class in every text, bag of keys and bag of counts where anything does."""
    bags = {block.columns: block for block in model.blocks if is_bag(block)}
    scorers, found = _Scorers(model, scorer), []
    for block in bags.values():
        try:
            with collecting_notes():  # The notes would be about rows that the user never gave.
                found.append(_telling(model, block, scorers, _SCORES // len(bags)))
        except Exception as error:  # A tokenizer may be absent, or be the user's and refuse lone words.
            column = quoted(title_of(block.columns))
            note(f"The telling words of column {column} are left out, since scoring them failed. {error}")
    return model.in_column_order((each for each in found if any(each.by_class)), lambda each: each.column)


def is_bag(block: Block) -> bool:
    """Return whether a block is summarised by its telling words."""
    return isinstance(block.tally, WordCounts) or is_bag_of_counts(block.family.name, block.columns)


def _telling(model: Model, block: Block, scorers: "_Scorers", most_scores: int) -> TellingWords:
    bag = (_Counts if block.family.reads_numbers else _Words)(block, model.schema.bound)
    scorer, classes = scorers.of(block.columns), len(model.labels)
    found, merits = _candidates(model, bag, classes + most_scores // classes)
    words, rows = np.unique(found.words, return_inverse=True)
    texts, log_odds = bag.spelt(words), np.empty(len(rows))
    step, order = _SCORES_AT_ONCE // classes + 1, rows.argsort()
    for start in range(0, len(words), step):
        own = order[slice(*rows.searchsorted([start, start + step], sorter=order))]
        scored = _log_odds(scorer, bag.rows_of(texts[start : start + step]))
        log_odds[own] = scored[rows[own] - start, found.classes[own]]
    unknown, empty = _log_odds(scorer, bag.starts())
    with np.errstate(all="ignore"):  # Without smoothing, odds may be endless both before and after.
        factors = np.exp(log_odds - unknown[found.classes])
    by_class: list[list[Word]] = [[] for _ in range(classes)]
    # A tuned tag model doubts a very short text, so even a word that surely tells may lower the odds alone.
    for i in np.flatnonzero((factors > 1) | (model.multilabel & (merits > 0) & (factors < 1))).tolist():
        word = Word(texts[rows[i]], factors.item(i), merits.item(i), found.counts.item(i))
        by_class[found.classes[i]].append(word)
    return TellingWords(
        title_of(block.columns),
        len(block.columns),
        bag.unit,
        [_chosen(each, block.family.reads_text) for each in by_class],
        np.allclose(unknown, empty, 0, EVEN),
        block.columns[0] in model.encoded_columns,
    )


def _log_odds(scorer: Scorer, table: Table) -> Array:
    """Return each class's log odds against all the others, by row and class."""
    scores = scorer.joint(table, None)
    if scorer.multilabel:
        return scores
    scores[np.isneginf(scores.max(axis=1))] = scorer.log_prior
    return log_odds_of(scores, len(scorer.classes))


def _chosen(words: list[Word], of_text: bool) -> list[Word]:
    """Return the words to list for one class, best first. A text's doubtful ones only fill a short list."""
    ranked = _distinct(words) if of_text else words
    marked = [word for word in ranked if not 1 / LEAST_FACTOR < word.factor < LEAST_FACTOR]
    rest = marked[_FEWEST_LISTED:]
    return [*marked[:_FEWEST_LISTED], *(word for word in rest if not of_text or _worth(word) > 0)][:LISTED]


def _worth(word: Word) -> float:
    """Lower a merit for length, and for scraps such as the "s" of "it's" or a dangling "of"."""
    parts = word.text.split(" ")
    ends = {parts[0], parts[-1]}
    scraps = sum(len(each) ** -2 for each in ends if each.isascii() and each.isalpha() and len(each) <= 3)
    return word.merit - _PHRASE_COST * (len(parts) - 1) - _SCRAP_COST * scraps


def _distinct(words: list[Word]) -> list[Word]:
    """Return the words without any that repeats a better one, or is a character of an unspaced phrase.

    A word that is nearly always in one phrase gives its place to that phrase, if both its ends tell too.
    """
    by_text = {word.text: word for word in words}
    says, fuller, characters = {text: {text} for text in by_text}, dict[str, Word](), set()
    for word in words:
        first, last = word.text.partition(" ")[0], word.text.rpartition(" ")[2]
        for part, spaced in parts_of(word.text).items():
            if not spaced:
                characters.add(part)
            elif part in by_text:
                says[word.text].add(part)
                usual = word.occurrences >= _NEARLY_ALWAYS * by_text[part].occurrences
                if usual and first in by_text and last in by_text:
                    fuller.setdefault(part, word)
    kept, said = [], set[str]()
    for word in sorted(words, key=_worth, reverse=True):
        for each in (fuller.get(word.text, word), word):
            if each.text not in characters and said.isdisjoint(says[each.text]):
                kept.append(each)
                said |= says[each.text]
    return kept


class _Scorers:
    """This makes scorers for rows that are empty but for a few columns, which do the others' work only once.

    They leave out the meanings of texts, so that no summary needs an encoder.
    """

    def __init__(self, model: Model, scorer: Scorer) -> None:
        self._scorer, self._empty = scorer, RowTable([{}], model.schema.bound)
        self._of_empty: Callable[[int], Array] = cache(self._score_empty)
        self._read: dict[int, frozenset[Name] | None] = {}  # A term that reads other terms' scores has None.
        for t, term in enumerate(scorer.terms):
            if not model.multilabel:
                if not isinstance(model.blocks[t].family, Meaning):
                    self._read[t] = frozenset(model.blocks[t].columns)
            elif not (isinstance(term, VectorOdds) and term.shown == Meaning.shown):
                self._read[t] = frozenset(term.columns) if isinstance(term, LabelEvidence) else None

    def _with(self, terms: list[Term], log_prior: Array) -> Scorer:
        return replace(self._scorer, terms=terms, log_prior=log_prior)

    def _score_empty(self, t: int) -> Array:
        alone = self._with([self._scorer.terms[t]], np.zeros(len(self._scorer.classes)))
        return alone.joint(self._empty, None)[0]

    def of(self, columns: Names) -> Scorer:
        terms, start = [], self._scorer.log_prior
        for t, read in self._read.items():
            if read is None or columns[0] in read:
                terms.append(self._scorer.terms[t])
            else:
                start = start + self._of_empty(t)
        return self._with(terms, start)


class _Counted(NamedTuple):
    """Each entry is a word, a class, the word's count in that class, and its count in all rows."""

    words: Array
    classes: Array
    counts: Array
    totals: Array

    def take(self, entries: Array) -> "_Counted":
        return _Counted(*(each[entries] for each in self))


class _Words:
    """This reads the words of a text or the keys of a bag, and makes rows that have one each."""

    unit = "word"

    def __init__(self, block: Block, names: Names) -> None:
        self._family, self._columns, self._names = block.family, block.columns, names
        self._tally: Any = block.tally

    def sizes(self) -> Array:
        """Return the sum of each of the tally's classes' counts."""
        return self._tally.tokens

    def counted(self, multilabel: bool) -> Iterator[_Counted]:
        """Yield batches of the entries that may be shown, with the classes as the tally numbers them."""
        words = self._tally.vocabulary.known_words()
        words = words[self._tally.holders[words] >= FEWEST_HOLDERS]
        if self._family.reads_text:
            words = words[are_whole(self._tally.vocabulary, words)]
        totals = word_totals(self._tally) if multilabel else self._tally.totals()
        for each in entries_of(self._tally, words):
            yield _Counted(each.words, each.classes, each.counts, totals[each.words])

    def spelt(self, words: Array) -> list[str]:
        texts = map(self._tally.vocabulary.word, words.tolist())
        return [*(map(str.strip, texts) if self._family.reads_text else texts)]

    def rows_of(self, texts: Iterable[str]) -> Table:
        cells = texts if self._family.reads_text else ({key: 1} for key in texts)
        return RowTable([{self._columns[0]: cell} for cell in cells], self._names)

    def starts(self) -> Table:
        """Return a row in which the model knows nothing, and an empty one."""
        return self.rows_of([_STRANGE, ""])


class _Counts(_Words):
    """Columns of counts are words too. A row has one of them, and zero in the others."""

    unit = "count"

    def sizes(self) -> Array:
        return super().sizes() if isinstance(self._tally, WordCounts) else self._tally.sums.sum(axis=1)

    def counted(self, multilabel: bool) -> Iterator[_Counted]:
        if isinstance(self._tally, WordCounts):
            yield from super().counted(multilabel)
            return
        step = _SCORES_AT_ONCE // len(self._tally.sums) + 1
        for start in range(0, len(self._columns), step):
            sums = self._tally.sums[:, start : start + step]
            (classes, words), totals = sums.nonzero(), sums[0] if multilabel else sums.sum(axis=0)
            yield _Counted(start + words, classes, sums[classes, words], totals[words])

    def spelt(self, words: Array) -> list[str]:
        if isinstance(self._tally, WordCounts):
            return super().spelt(words)
        return [str(self._columns[j]) for j in words.tolist()]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {str(name): j for j, name in enumerate(self._columns)}

    def rows_of(self, texts: Iterable[str]) -> Table:
        positions = [self._positions[text] for text in texts]
        present = int(getattr(self._family, "threshold", None) or 0) + 1.0
        cells = np.full(len(positions), present), positions, np.arange(len(positions) + 1)
        return self._table(cells, len(positions))

    def starts(self) -> Table:
        return self._table((np.zeros(0), [], [0, 0, 0]), 2)

    def _table(self, cells: Any, rows: int) -> Table:
        from scipy.sparse import csr_matrix  # It is slow to import, and only a bag of counts needs it.

        return SparseTable(csr_matrix(cells, shape=(rows, len(self._columns))), self._columns)


def _candidates(model: Model, bag: _Words, most_words: int) -> tuple[_Counted, Array]:
    """Return the entries that are worth scoring, by class or label and then by merit, and their merits.

    If they have too many words, each class keeps its best, and the commoner classes keep more.
    """
    unit, sizes = model.mean_weight, bag.sizes()
    shares = smoothed_shares(sizes if model.multilabel else np.append(sizes.sum(), sizes), unit)[1:]

    def best(batches: list[_Counted]) -> tuple[_Counted, Array]:
        every = _Counted(*map(np.concatenate, zip(*batches, strict=True)))
        kept, merits = best_of_each(*every[1:], shares[every.classes], unit, _CANDIDATES)
        return every.take(kept), merits

    batches: list[_Counted] = []
    for batch in bag.counted(model.multilabel):
        batches.append(batch._replace(classes=batch.classes - model.multilabel))
        if sum(len(each.words) for each in batches) > 4 * _CANDIDATES * len(shares):
            batches = [best(batches)[0]]
    found, merits = best(batches)
    places = np.argsort(-model.label_weights, kind="stable").argsort()
    in_turn = found.words[np.argsort(_ranks(found.classes) * (places[found.classes] + 1))]
    firsts = np.sort(np.unique(in_turn, return_index=True)[1])
    kept = np.isin(found.words, in_turn[firsts[:most_words]])
    return found.take(kept), merits[kept]
