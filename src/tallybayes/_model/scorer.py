"""From the prior and the terms to scores, probabilities, risks and decisions."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes._columns.inference import sample_rows
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, listing, note, quoted
from tallybayes._kernels.lanes import LANES
from tallybayes._kernels.scoring import softmax
from tallybayes._model.settings import Settings
from tallybayes._terms.base import Term
from tallybayes._threads import Gate, in_shares
from tallybayes._types import Array, Label

_CHUNK_CELLS = 2**19  # enough to hide the interpreter's overhead, and few enough to stay in the cache
TIED_RISKS = 1e-12  # risks that differ by less than this share are equal, whatever order they were summed in

# Fills a chunk of the output from its padded scores. Returns the number of rows that no class can explain.
Finish = Callable[[Array, Array], int]


def chunk_rows(table: Table, width: int, classes: int = 0) -> int:
    if table.rows <= 16:
        return 16
    return max(table.fewest_rows, _CHUNK_CELLS // (max(table.cost(), width, 1) + classes))


class Scorer:
    """Holds the model's gate open for reading until its `with` block ends."""

    def __init__(
        self,
        classes: list[Label],
        weights: Array,
        settings: Settings,
        terms: list[Term],
        width: int,
        gate: Gate,
    ) -> None:
        self.classes, self.settings, self.terms = classes, settings, terms
        self._width, self._gate = width, gate
        self.prior = settings.prior(classes, weights)
        self._start = np.zeros((1, -(-len(classes) // LANES) * LANES))
        self.log_prior = self._start[0, : len(classes)]
        self.log_prior[:] = [math.log(share) if share else -math.inf for share in self.prior.tolist()]

    def __enter__(self) -> "Scorer":
        return self

    def __exit__(self, *_: object) -> None:
        self._gate.readers.pop()

    @cached_property
    def losses(self) -> Array:
        return self.settings.losses(self.classes)

    def joint(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._copy, np.empty((table.rows, len(self.classes))), n_jobs)

    def probabilities(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._normalise, np.empty((table.rows, len(self.classes))), n_jobs)

    def log_probabilities(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._normalise_logs, np.empty((table.rows, len(self.classes))), n_jobs)

    def decisions(self, table: Table, n_jobs: int | None) -> Array:
        """Each row's class number."""
        return self._run(table, self._decide, np.empty(table.rows, np.intp), n_jobs)

    def choose(self, probabilities: Array) -> Array:
        if self.settings.costs:
            risks = probabilities @ self.losses
            least = risks.min(axis=1, keepdims=True)
            return (risks <= least + np.abs(least) * TIED_RISKS).argmax(axis=1)
        return probabilities.argmax(axis=1)

    def note_unseen(self, table: Table) -> None:
        sample = table[sample_rows(table.rows, 200)]
        for term in self.terms:
            for name, examples in term.unseen(sample).items():
                note(
                    f"Most values in column {quoted(name)} were not seen in training, such as "
                    f"{listing(examples)}, so they give no evidence. Check that it is the right column."
                )

    def _run(self, table: Table, finish: Finish, out: Array, n_jobs: int | None) -> Array:
        step = chunk_rows(table, self._width, len(self.classes))
        if table.rows <= step:
            impossible = finish(self._scores(table), out) if table.rows else 0
        else:
            impossible = sum(in_shares(self._chunks(table, finish, out), table.rows, step, n_jobs))
        if impossible:
            note(
                f"Every class is impossible for {impossible:,} of the rows, so they get the prior. Either "
                "alpha is 0, and a value above 0 avoids this, or a number lies extremely far out."
            )
        return out

    def _chunks(self, table: Table, finish: Finish, out: Array) -> Callable[[range], int]:
        def score(share: range) -> int:
            impossible = 0
            for start in share:
                rows = slice(start, min(start + share.step, share.stop))
                try:
                    impossible += finish(self._scores(table[rows]), out[rows])
                except CellError as error:
                    error.row += start
                    raise
            return impossible

        return score

    def _scores(self, table: Table) -> Array:
        scores = self._start.repeat(table.rows, axis=0)
        for term in self.terms:
            term.add_scores(table, scores)
        return scores

    def _copy(self, scores: Array, out: Array) -> int:
        out[:] = scores[:, : len(self.classes)]
        return 0

    def _normalise(self, scores: Array, out: Array) -> int:
        impossible = softmax(scores, out)
        if impossible:
            out[np.isnan(out[:, 0])] = self.prior
        return impossible

    def _normalise_logs(self, scores: Array, out: Array) -> int:
        impossible = self._normalise(scores, out)
        # The likeliest class's probability never underflows, so its logarithm anchors the others.
        rows, best = np.arange(len(out)), out.argmax(axis=1)
        top: Any = scores[rows, best]
        if impossible:
            lost = ~np.isfinite(top)
            scores[lost], top[lost] = self._start, self.log_prior.max()
        anchor = np.log(out[rows, best])
        np.subtract(scores[:, : len(self.classes)], top[:, None], out=out)
        out += anchor[:, None]
        return impossible

    def _decide(self, scores: Array, out: Array) -> int:
        probabilities = np.empty((len(out), len(self.classes)))
        impossible = self._normalise(scores, probabilities)
        out[:] = self.choose(probabilities)
        return impossible
