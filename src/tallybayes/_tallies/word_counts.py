"""Count the words of a vocabulary sparsely by class."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._kernels.tokens import SLACK
from tallybayes._kernels.words import (
    count_texts,
    count_words,
    find_entries,
    list_counted,
    sum_runs,
)
from tallybayes._tallies.base import (
    UNRECORDED,
    CannotForget,
    Journal,
    State,
    Tally,
    checked,
    exceeds,
    grown,
    placed,
    remaining,
)
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._types import Array

_NOT_KEPT = np.zeros(0)
_BATCH = 2**16  # So many entries are copied at a time.
_COMMON_SHARE = 0.75  # A word is common in a class if more than this share of its texts have it.


class _CommonWords(NamedTuple):
    """These words are in most texts of a class. No other can be in all until the spare texts have gone."""

    ids: Array
    classes: Array
    spare_texts: Array


class WordCounts(Tally):
    """Word `w` owns the entries from `runs[w, 0]`, `runs[w, 1]` of them, each a class and its count.

    Forgetting leaves entries at zero, and hides a word in the vocabulary once all of its entries are.
    """

    def __init__(self, columns: int, classes: int) -> None:
        super().__init__(columns, classes)
        self.vocabulary = Vocabulary()
        self.runs = np.zeros((64, 2), np.int64)
        self.entry_class = np.zeros(128, np.int32)
        self.counts = np.zeros(128)
        self.documents = np.zeros(classes)  # This is the weight of the texts that had any token.
        self.tokens = np.zeros(classes)  # This is the sum of each class's counts.
        self.pruned = 0.0  # Words that were counted less often than this have been dropped at some time.
        self._used = np.zeros(1, np.int64)
        self._has_zeros = False
        self._common: _CommonWords | None = None
        self._holders, self._texts = np.zeros((64, 2), np.int64), 0  # `count_texts` describes these.

    @property
    def holders(self) -> Array:
        """The number of rows that have each word, whatever they weigh and however often they have it."""
        self._holders = grown(self._holders, self.vocabulary.size)
        return self._holders[: self.vocabulary.size, 0]

    def count(
        self, bounds: Array, ids: Array, y: Array, weights: Array, journal: Journal = UNRECORDED
    ) -> None:
        """Count documents whose tokens `self.vocabulary` has numbered."""
        self._count(bounds, ids, y, weights, journal)
        self.count_texts(bounds, ids, y, weights, journal)

    def count_texts(
        self, bounds: Array, ids: Array, y: Array, weights: Array, journal: Journal = UNRECORDED
    ) -> None:
        """Count each row among the documents, and once among the holders of each of its words."""
        rows, earlier = self.distinct_rows(y), self._texts
        self._holders, self._texts = grown(self._holders, self.vocabulary.size), earlier + rows
        if journal is not UNRECORDED:
            journal.on_undo(partial(self._put_back_holders, ids, self._holders.take(ids, 0)))
        count_texts(bounds, ids, y, weights, rows, earlier, self.documents, self._holders)

    def _put_back_holders(self, words: Array, holders: Array) -> None:
        self._holders[words] = holders

    def _add_holders(self, words: Array, gained: Array, journal: Journal) -> None:
        self._holders = grown(self._holders, self.vocabulary.size)
        before = self._holders.take(words, 0)
        journal.on_undo(partial(self._put_back_holders, words, before))
        self._holders[words, 0] = np.maximum(before[:, 0] + gained, 0)

    def _count(self, bounds: Array, ids: Array, y: Array, weights: Array, journal: Journal) -> None:
        self.runs, before, reached = grown(self.runs, self.vocabulary.size), _NOT_KEPT, 0
        if journal is not UNRECORDED:
            (before := np.empty(len(ids))).fill(np.inf)
            journal.on_undo(partial(self._lower, bounds, ids, y, before))
        while True:
            table = self._used, self.runs, self.entry_class, self.counts, self.tokens, before
            if (reached := count_words(bounds, ids, y, weights, reached, *table)) == len(ids):
                return
            room = max(len(self.counts) + 1, len(self.runs))
            self.entry_class, self.counts = grown(self.entry_class, room), grown(self.counts, room)

    def _lower(self, bounds: Array, ids: Array, y: Array, before: Array) -> None:
        """Undo `_count`. Counts only rise, so the least that an entry had `before` a token is its first."""
        entries, _ = self.find(ids, y.repeat(np.diff(bounds)))
        np.minimum.at(self.counts, entries[entries >= 0], before[entries >= 0])

    def add_entries(self, ids: Array, classes: Array, counts: Array, journal: Journal = UNRECORDED) -> None:
        """Add counts for words that the vocabulary has numbered."""
        self._count(np.arange(len(ids) + 1), ids, classes, counts, journal)

    def entries(self, words: Array | None = None) -> tuple[Array, Array]:
        """Return for each entry of some words, or of all, its word's index among them and its own index."""
        runs = self.runs[: self.vocabulary.size] if words is None else self.runs.take(words, axis=0)
        starts, lengths = runs.T
        owners, listed_before = np.arange(len(runs)).repeat(lengths), lengths.cumsum() - lengths
        return owners, np.arange(len(owners)) + (starts - listed_before).take(owners)

    def _batches(self) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Yield batches of the counted words, and for each count its word among them, class and amount."""
        runs, reached = self.runs[: self.vocabulary.size], 0
        room = min(self._used.item(), _BATCH + self.classes)
        while reached < len(runs):
            words, owners, classes = np.empty((3, room), np.int64)
            counts = np.empty(room)
            stored = runs, self.entry_class, self.counts
            reached, found, listed = list_counted(reached, *stored, words, owners, classes, counts)
            yield words[:found], owners[:listed], classes[:listed], counts[:listed]

    def find(self, ids: Array, classes: Array) -> tuple[Array, Array]:
        """Return the entry and the count of each word and class, or -1 and 0 where there is none."""
        entries, counts = np.empty(len(ids), np.int64), np.empty(len(ids))
        find_entries(ids, classes, self.runs, self.entry_class, self.counts, entries, counts)
        return entries, counts

    def find_each(self, ids: Array, classes: Array) -> tuple[Array, Array]:
        """Find entries and counts for a matrix of classes that has a column per word, or one for all."""
        words, classes = np.broadcast_arrays(ids, classes)
        entries, counts = self.find(words.flatten(), classes.astype(np.int64, order="C").ravel())
        return entries.reshape(words.shape), counts.reshape(words.shape)

    def dense(self, words: Array) -> Array:
        """Return the counts of a few words, by word and class."""
        owners, entries = self.entries(words)
        counts = np.zeros((len(words), self.classes))
        counts[owners, self.entry_class[entries]] = self.counts[entries]
        return counts

    def totals(self, words: Array | None = None) -> Array:
        """Return the count of some words, or of every word, over all classes."""
        runs = self.runs[: self.vocabulary.size] if words is None else self.runs.take(words, axis=0)
        sum_runs(runs, self.counts, totals := np.empty(len(runs)))
        return totals

    def compact(self) -> Self:
        """Return this tally or, if some entries may be at zero, a copy without them."""
        return self.copy() if self._has_zeros else self

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> Array:
        self.keep_totals(journal)
        changed, drops_classes = [], -1 in places.tolist()
        for words, owners, classes, counts in other._batches():
            changed.append(self.vocabulary.learn(other.vocabulary.letters, other.vocabulary.spans(words)))
            ids, classes = changed[-1].take(owners), places.take(classes)
            if drops_classes:
                ids, classes, counts = [each[classes >= 0] for each in (ids, classes, counts)]
            self.add_entries(ids, classes, counts, journal)
            self._add_holders(changed[-1], other.holders[words], journal)
        kept, own = placed(places)
        self.documents[own] += other.documents[kept]
        if other.pruned > self.pruned:
            journal.on_undo(partial(setattr, self, "pruned", self.pruned))
            self.pruned = other.pruned
        return _joined(changed)

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> Array:
        def negative_word(words: Array, index: tuple[int, ...]) -> InputError:
            word = other.vocabulary.word(words[index[0]])
            return CannotForget(0, f"the word {quoted(word)} would have a negative count")

        def negative_texts(_: object) -> InputError:
            return CannotForget(0, "it would have a negative number of texts")

        self.keep_totals(journal)
        changed, self._has_zeros = [], True
        for words, owners, classes, counts in other._batches():
            found = self.vocabulary.find(other.vocabulary.letters, other.vocabulary.spans(words))
            ids, classes = found.take(owners), places.take(classes)
            entries, before = self.find(ids, classes)
            rest = remaining(before, counts, partial(negative_word, words.take(owners)))
            journal.on_undo(partial(self._put_back, ids, classes, before))
            self.counts[entries] = rest
            self.vocabulary.hide(found[gone := self.totals(found) == 0])
            self._add_holders(found, -np.where(gone, self.holders[found], other.holders[words]), journal)
            changed.append(found)
        tokens = self.tokens[places]
        self.tokens[places] = remaining(tokens, np.minimum(other.tokens, tokens), negative_texts)
        self.documents[places] = remaining(self.documents[places], other.documents, negative_texts)
        if self._common:
            self._common.spare_texts[places] -= other.documents
        return _joined(changed)

    def keep_totals(self, journal: Journal) -> None:
        """Begin a change. Undoing it then restores the totals, and hides the words that it brought."""
        if journal is not UNRECORDED:
            journal.on_undo(partial(self._settle, self.documents.copy(), self.tokens.copy()))

    def _put_back(self, ids: Array, classes: Array, counts: Array) -> None:
        """Write counts back by word and class, since entries move as their runs grow."""
        entries, _ = self.find(ids, classes)
        self.counts[entries[entries >= 0]] = counts[entries >= 0]

    def _settle(self, documents: Array, tokens: Array) -> None:
        """Bring all else into line with counts that have been written over."""
        self.documents, self.tokens = documents.copy(), tokens.copy()
        self.runs, self._common, self._has_zeros = grown(self.runs, self.vocabulary.size), None, True
        self.vocabulary.hide(np.flatnonzero(self.totals() == 0), only=True)

    def amounts(self) -> Array:
        return np.asarray(self.tokens.sum(keepdims=True))

    def wasteful(self) -> bool:
        return self.vocabulary.size > 2 * self.vocabulary.known

    def overcounted(self) -> str | None:
        """Return a word that is in more texts than its class has. Texts must count each word once."""
        if self._common is None or self._common.spare_texts.min(initial=0) < 0:
            least = _COMMON_SHARE * self.documents
            words = np.flatnonzero(self.totals() > least.min(initial=np.inf)).astype(np.int32)
            owners, entries = self.entries(words)
            classes = self.entry_class[entries].astype(np.int64)
            common = self.counts[entries] > least[classes]
            self._common = _CommonWords(words[owners[common]], classes[common], self.documents - least)
        ids, classes, _ = self._common
        excess = exceeds(self.find(ids, classes)[1], self.documents.take(classes))
        return self.vocabulary.word(ids[excess.argmax()]) if np.count_nonzero(excess) else None

    def scale(self, factor: float) -> None:
        self.counts *= factor
        self.pruned *= factor
        self._settle(self.documents * factor, self.tokens * factor)

    def prune(self, min_count: float) -> None:
        owners, entries = self.entries()
        self.counts[entries[self.totals()[owners] < min_count]] = 0
        self.pruned = max(self.pruned, min_count)
        tokens = np.bincount(self.entry_class[entries], self.counts[entries], self.classes)
        self._settle(self.documents, tokens.astype(float))

    def occupied(self) -> Array:
        return (self.documents > 0) | (self.tokens > 0)

    def filled(self) -> Array:
        return self.documents[:, None]

    def state(self) -> State:
        tally = self.compact()  # No forgotten word may be spelt out in a file.
        _, entries = tally.entries()
        edges = tally.vocabulary.edges[: tally.vocabulary.size + 1]
        return {
            "letters": tally.vocabulary.letters[: edges[-1]],
            "word_lengths": _narrowed(np.diff(edges)),
            "run_lengths": _narrowed(tally.runs[: len(edges) - 1, 1]),
            "classes": _narrowed(tally.entry_class[entries]),
            "counts": _narrowed(tally.counts[entries]),
            "documents": tally.documents,
            "pruned": tally.pruned,
            "holders": _narrowed(tally.holders),
        }

    def restore(self, state: State) -> None:
        lengths = _widened(state, "word_lengths", np.int32, (None,))
        letters = checked(state, "letters", np.uint8, (int(lengths.sum()),))
        run_lengths = _widened(state, "run_lengths", np.int32, lengths.shape)
        classes = _widened(state, "classes", np.int32, (int(run_lengths.sum()),))
        counts = _widened(state, "counts", np.float64, classes.shape)
        self.documents = checked(state, "documents", np.float64, self.documents.shape)
        self.pruned = float(state.get("pruned", 0))
        if not 0 <= self.pruned < np.inf:
            raise ValueError("its least count of a word is impossible")
        ends = lengths.cumsum()
        # Some room is left, or the first new word would have all the others hashed again.
        self.vocabulary = Vocabulary(len(ends) + len(ends) // 16 + 64, len(letters) + len(letters) // 16)
        ids = self.vocabulary.learn(np.pad(letters, (0, SLACK)), np.stack([ends - lengths, ends], axis=1))
        if self.vocabulary.size < len(ids) or classes.max(initial=-1) >= self.classes:
            raise ValueError("a word is repeated, or is counted for a class that does not exist")
        self.runs = grown(self.runs, len(self.vocabulary.edges))
        room = 2 * len(classes)  # No run takes twice its length, and what is not written takes no memory.
        self.entry_class, self.counts = grown(self.entry_class, room), grown(self.counts, room)
        self.add_entries(ids.repeat(run_lengths), classes, counts)
        self.holders[:] = _widened(state, "holders", np.int64, lengths.shape)


def _joined(batches: list[Array]) -> Array:
    return batches[0] if len(batches) == 1 else np.concatenate([np.zeros(0, np.int32), *batches])


def _narrowed(numbers: Array) -> Array:
    """Return numbers in the smallest unsigned type that holds them exactly, if there is one."""
    if (most := numbers.max(initial=0)) >= 2**32:
        return numbers
    narrow = numbers.astype(np.min_scalar_type(int(most)))
    return narrow if (narrow == numbers).all() else numbers


def _widened(state: State, key: str, dtype: Any, shape: tuple[int | None, ...]) -> Array:
    """Check a stored array, which is of `dtype` or of a narrow unsigned type, and return it in 64 bits."""
    stored = getattr(state[key], "dtype", None)
    array = checked(state, key, stored if stored in (np.uint8, np.uint16, np.uint32) else dtype, shape)
    return array.astype(float if dtype is np.float64 else np.int64, copy=False)
