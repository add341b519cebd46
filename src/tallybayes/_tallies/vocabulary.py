"""Number words in a vocabulary that the kernels can search."""

import numpy as np

from tallybayes._kernels.hashing import number_tokens
from tallybayes._kernels.tokens import SLACK
from tallybayes._tallies.base import (
    grown,
)
from tallybayes._types import Array

_START_AND_END = np.arange(2)


class Vocabulary:
    """Word `w` is `letters[edges[w]:edges[w + 1]]`. A hidden word keeps its number, but is not found."""

    def __init__(self, room: int = 64, letters: int = 1024) -> None:
        self.letters = np.zeros(letters + SLACK, np.uint8)
        self.edges = np.zeros(room + 1, np.int64)
        # They are kept at most half full.
        self._slots = np.zeros((2 << (room - 1).bit_length(), 2), np.int64)
        # The kernel writes this itself, so that no interrupt can come between a word and its count.
        self._used = np.zeros(1, np.int64)
        self._hidden, self._hidden_count = np.zeros(0, bool), 0

    @property
    def size(self) -> int:
        """The number of words that have a number."""
        return self._used.item()

    @property
    def known(self) -> int:
        """The number of words that are not hidden."""
        return self.size - self._hidden_count

    def known_words(self) -> Array:
        words = np.arange(self.size, dtype=np.int32)
        return words[~self._is_hidden()[words]] if self._hidden_count else words

    def spans(self, words: Array | None = None) -> Array:
        """Return where some words, or all, start and end in `letters`."""
        return self.edges.take((np.arange(self.size) if words is None else words)[:, None] + _START_AND_END)

    def word(self, number: int) -> str:
        return self.letters[self.edges[number] : self.edges[number + 1]].tobytes().decode(errors="ignore")

    def find(self, letters: Array, spans: Array) -> Array:
        """Return each token's number, or -1 if it is unknown or hidden."""
        ids = np.empty(len(spans), np.int32)
        number_tokens(letters, spans, 0, False, self._used, self._slots, self.letters, self.edges, ids)
        if self._hidden_count:
            ids[self._is_hidden().take(ids)] = -1
        return ids

    def learn(self, letters: Array, spans: Array) -> Array:
        """Add the tokens that are new or hidden, and return each token's number."""
        ids, reached = np.empty(len(spans), np.int32), 0
        while True:
            table = self._used, self._slots, self.letters, self.edges
            if (reached := number_tokens(letters, spans, reached, True, *table, ids)) == len(spans):
                break
            start, end = spans[reached]
            self.letters = grown(self.letters, self.edges[self.size] + end - start + SLACK)
            if self.size + 1 == len(self.edges):
                self._rehash()
        if self._hidden_count:
            returned = [*set(ids[self._is_hidden().take(ids)].tolist())]
            self._hidden[returned] = False
            self._hidden_count -= len(returned)
        return ids

    def hide(self, words: Array, only: bool = False) -> None:
        """Hide some distinct words. With `only`, all the others come back."""
        if only:
            self._hidden, self._hidden_count = np.zeros(0, bool), 0
        self._is_hidden()[words] = True
        self._hidden_count += len(words)

    def _is_hidden(self) -> Array:
        self._hidden = grown(self._hidden, len(self.edges))
        return self._hidden

    def _rehash(self) -> None:
        """Learn the same words again, into a table of twice the size."""
        larger = Vocabulary(2 * self.size, len(self.letters))
        larger.learn(self.letters, self.spans())
        self._slots, self.edges = larger._slots, larger.edges
