"""A set of words, numbered in order of arrival, that the kernels can search."""

import numpy as np

from tallybayes._kernels.text import SLACK, number_tokens
from tallybayes._tallies.base import grown
from tallybayes._types import Array


class Vocabulary:
    def __init__(self) -> None:
        self.size = 0
        self.letters = np.zeros(1024, np.uint8)
        self._edges = np.zeros(65, np.int64)
        self._slots = np.zeros((128, 2), np.int64)  # kept at most half full

    def spans(self) -> Array:
        """Where each word starts and ends in `letters`."""
        spans = np.empty((self.size, 2), np.int64)
        spans[:, 0], spans[:, 1] = self._edges[: self.size], self._edges[1 : self.size + 1]
        return spans

    def word(self, number: int) -> str:
        return self.letters[self._edges[number] : self._edges[number + 1]].tobytes().decode(errors="replace")

    def find(self, letters: Array, spans: Array) -> Array:
        """Each token's number, or -1."""
        ids = np.empty(len(spans), np.int32)
        number_tokens(letters, spans, 0, False, self.size, self._slots, self.letters, self._edges, ids)
        return ids

    def learn(self, letters: Array, spans: Array) -> Array:
        """Each token's number, after adding those that are new."""
        ids, reached = np.empty(len(spans), np.int32), 0
        while True:
            reached, self.size = number_tokens(
                letters, spans, reached, True, self.size, self._slots, self.letters, self._edges, ids
            )
            if reached == len(spans):
                return ids
            start, end = spans[reached]
            self.letters = grown(self.letters, self._edges[self.size] + end - start + SLACK)
            if self.size + 1 == len(self._edges):
                self._rehash()

    def _rehash(self) -> None:
        """Learn the same words again, in place, into a table of twice the size."""
        spans = self.spans()
        self._edges = np.zeros(2 * self.size + 1, np.int64)
        self._slots = np.zeros((4 * self.size, 2), np.int64)
        self.size = 0
        self.learn(self.letters, spans)
