"""Counts by word and class. Only the pairs that occur are stored, so a thousand classes cost little."""

from typing import Self

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._kernels.counting import count_words, list_entries
from tallybayes._kernels.text import SLACK
from tallybayes._tallies.base import CannotForget, State, Tally, checked, grown, placed, remaining
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._types import Array


class WordCounts(Tally):
    """Word `w` owns the entries from `runs[w, 0]`, `runs[w, 1]` of them, each a class and its count."""

    def __init__(self, classes: int) -> None:
        self.vocabulary = Vocabulary()
        self.runs = np.zeros((64, 2), np.int64)
        self.entry_class = np.zeros(128, np.int32)
        self.counts = np.zeros(128)
        self.documents = np.zeros(classes)  # the weight of the texts that had any token
        self.tokens = np.zeros(classes)  # the sum of all counts
        self._used = 0

    def count(self, bounds: Array, ids: Array, y: Array, weights: Array) -> None:
        """Count documents whose tokens `self.vocabulary` has numbered."""
        lengths = bounds[1:] - bounds[:-1]
        self.documents += np.bincount(y, weights * (lengths > 0), len(self.documents))
        self.tokens += np.bincount(y, weights * lengths, len(self.tokens))
        self._count(bounds, ids, y, weights)

    def _count(self, bounds: Array, ids: Array, y: Array, weights: Array) -> None:
        self.runs = grown(self.runs, self.vocabulary.size)
        reached, classes = 0, len(self.documents)
        while True:
            reached, self._used = count_words(
                bounds,
                ids,
                y,
                weights,
                reached,
                classes,
                self._used,
                self.runs,
                self.entry_class,
                self.counts,
            )
            if reached == len(ids):
                return
            room = len(self.counts) + 1
            self.entry_class, self.counts = grown(self.entry_class, room), grown(self.counts, room)

    def add_entries(self, ids: Array, classes: Array, counts: Array) -> None:
        """Add counts for words that the vocabulary has numbered."""
        self.tokens += np.bincount(classes, counts, len(self.tokens))
        self._count(np.arange(len(ids) + 1), ids, classes, counts)

    def entries(self, words: Array | None = None) -> tuple[Array, Array]:
        """The entries of some words or of all: each one's place among those words, and its index."""
        runs = self.runs[: self.vocabulary.size] if words is None else self.runs.take(words, axis=0)
        owners = np.arange(len(runs)).repeat(runs[:, 1])
        entries = np.empty(len(owners), np.int64)
        list_entries(runs, entries)
        return owners, entries

    def dense(self, words: Array) -> Array:
        """The counts of a few words, by class."""
        owners, entries = self.entries(words)
        counts = np.zeros((len(words), len(self.documents)))
        counts[owners, self.entry_class[entries]] = self.counts[entries]
        return counts

    def totals(self) -> Array:
        """Each word's count over all classes."""
        owners, entries = self.entries()
        return np.bincount(owners, self.counts[entries], self.vocabulary.size).astype(float)  # even if empty

    def blank(self, classes: int) -> Self:
        return type(self)(classes)

    def add(self, other: Self, places: Array) -> Array:
        owners, entries = other.entries()
        (counted,) = other.counts[entries].nonzero()
        owners, entries = owners[counted], entries[counted]
        ids = self.vocabulary.learn(other.vocabulary.letters, other.vocabulary.spans().take(owners, axis=0))
        self.add_entries(ids, places.take(other.entry_class[entries]), other.counts[entries])
        kept, own = placed(places)
        self.documents[own] += other.documents[kept]
        # A word comes once for each class that has it.
        return ids if len(places) == 1 else ids[np.diff(owners, prepend=-1) > 0]

    def subtract(self, other: Self, places: Array) -> None:
        owners, theirs = other.entries()

        def refusal(index: tuple[int, ...]) -> InputError:
            word = other.vocabulary.word(owners[index[0]])
            return CannotForget(0, f"the word {quoted(word)} would have a negative count")

        ids = self.vocabulary.learn(other.vocabulary.letters, other.vocabulary.spans())
        classes = places[other.entry_class[theirs]]
        self.add_entries(ids[owners], classes, np.zeros(len(owners)))  # so that each has an entry here
        own, mine = self.entries(ids)
        width = len(self.documents)
        mine = mine[np.searchsorted(own * width + self.entry_class[mine], owners * width + classes)]
        self.counts[mine] = remaining(self.counts[mine], other.counts[theirs], refusal)
        self.documents[places] = remaining(
            self.documents[places],
            other.documents,
            lambda _: CannotForget(0, "it would have a negative number of texts"),
        )
        self._total_again()

    def prune(self, min_count: float) -> None:
        owners, entries = self.entries()
        self.counts[entries[self.totals()[owners] < min_count]] = 0
        self._total_again()

    def _total_again(self) -> None:
        _, entries = self.entries()
        self.tokens[:] = np.bincount(self.entry_class[entries], self.counts[entries], len(self.tokens))

    def occupied(self) -> Array:
        return (self.documents > 0) | (self.tokens > 0)

    def filled(self) -> Array:
        return self.documents[:, None]

    def state(self) -> State:
        _, entries = self.entries()
        ends = self.vocabulary.spans()[:, 1]
        return {
            "letters": self.vocabulary.letters[: ends.max(initial=0)],
            "word_lengths": np.diff(ends, prepend=0).astype(np.int32),
            "run_lengths": self.runs[: len(ends), 1].astype(np.int32),
            "classes": self.entry_class[entries],
            "counts": self.counts[entries],
            "documents": self.documents,
        }

    def restore(self, state: State) -> None:
        lengths = checked(state, "word_lengths", np.int32, (None,)).astype(np.int64)
        letters = checked(state, "letters", np.uint8, (int(lengths.sum()),))
        run_lengths = checked(state, "run_lengths", np.int32, lengths.shape)
        classes = checked(state, "classes", np.int32, (int(run_lengths.sum(dtype=np.int64)),))
        counts = checked(state, "counts", np.float64, classes.shape)
        self.documents = checked(state, "documents", np.float64, self.documents.shape)
        ends = lengths.cumsum()
        ids = self.vocabulary.learn(np.pad(letters, (0, SLACK)), np.stack([ends - lengths, ends], axis=1))
        if self.vocabulary.size < len(ids) or classes.max(initial=-1) >= len(self.documents):
            raise ValueError("a word is repeated, or is counted for a class that does not exist")
        self.add_entries(ids.repeat(run_lengths), classes.astype(np.int64), counts)
