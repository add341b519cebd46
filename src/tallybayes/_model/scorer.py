"""From the prior and the terms to scores, probabilities and decisions."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._errors import CellError, listing, note, quoted
from tallybayes._kernels.lanes import LANES
from tallybayes._kernels.scoring import softmax
from tallybayes._model.policy import Policy
from tallybayes._model.settings import Settings
from tallybayes._terms.base import Term
from tallybayes._threads import in_shares
from tallybayes._types import Array, Label

_FEW_ROWS = 16  # are always one chunk
_CHUNK_CELLS = 2**19  # enough to hide the interpreter's overhead, and few enough to stay in the cache

Result = TypeVar("Result")
# Fills a chunk of each output from its padded scores. Returns the number of rows that no class can explain.
Finish = Callable[..., int]


def chunk_rows(table: Table, width: int, classes: int = 0) -> int:
    if table.rows <= _FEW_ROWS:
        return _FEW_ROWS
    return max(table.fewest_rows, _CHUNK_CELLS // (max(table.cost(), width, 1) + classes))


class Scorer:
    """Its terms may read the model's tallies, so it serves only inside `with model.scorer()`."""

    def __init__(
        self,
        classes: list[Label],
        weights: Array,
        settings: Settings,
        terms: list[Term],
        width: int,
    ) -> None:
        self.classes, self.settings, self.terms = classes, settings, terms
        self._width = width
        kinds: dict[type[Term], list[Term]] = {}
        for term in terms:
            kinds.setdefault(type(term), []).append(term)
        self._combined = [term for kind, alike in kinds.items() for term in kind.combined(alike)]
        self.prior = settings.prior(classes, weights)
        self._start = np.zeros((1, -(-len(classes) // LANES) * LANES))
        self.log_prior = self._start[0, : len(classes)]
        self.log_prior[:] = [math.log(share) if share else -math.inf for share in self.prior.tolist()]

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.settings, self.classes)

    def joint(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._copy, n_jobs, np.empty((table.rows, len(self.classes))))

    def probabilities(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._normalise, n_jobs, np.empty((table.rows, len(self.classes))))

    def log_probabilities(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._normalise_logs, n_jobs, np.empty((table.rows, len(self.classes))))

    def decisions(self, table: Table, n_jobs: int | None) -> Array:
        """Each row's index into `policy.answers`."""
        return self._run(table, self._decide, n_jobs, np.empty(table.rows, np.intp))

    def decided(self, table: Table, n_jobs: int | None) -> tuple[Array, Array]:
        """The probabilities and the decisions, in one pass."""
        probabilities = np.empty((table.rows, len(self.classes)))
        decisions = self._run(table, self._decide, n_jobs, np.empty(table.rows, np.intp), probabilities)
        return probabilities, decisions

    def note_unseen(self, table: Table) -> None:
        sample = table.sample(200)
        for term in self.terms:
            for name, examples in term.unseen(sample).items():
                note(
                    f"Most values in column {quoted(name)} were not seen in training, such as "
                    f"{listing(examples)}, so they give no evidence. Check that it is the right column."
                )

    def each_chunk(
        self, table: Table, work: Callable[[Table, slice], Result], n_jobs: int | None
    ) -> list[Result]:
        """Call `work` with each chunk and its rows in `table`, on several threads. Results keep row order."""
        step = chunk_rows(table, self._width, len(self.classes))
        if table.rows <= step:
            return [work(table, slice(0, table.rows))] if table.rows else []

        def work_share(chunks: Iterator[slice]) -> list[Result]:
            results = []
            for rows in chunks:
                try:
                    results.append(work(table[rows], rows))
                except CellError as error:
                    error.row += rows.start
                    raise
            return results

        return [result for share in in_shares(work_share, table.rows, step, n_jobs) for result in share]

    def scores(self, chunk: Table) -> Array:
        """The joint log scores, padded to whole lanes."""
        scores = self._start.repeat(chunk.rows, axis=0)
        for term in self._combined:
            term.add_scores(chunk, scores)
        return scores

    def _run(self, table: Table, finish: Finish, n_jobs: int | None, *outputs: Array) -> Array:
        """Fill the outputs, and return the first."""
        if 0 < table.rows <= _FEW_ROWS:
            impossible = finish(self.scores(table), *outputs)
        else:

            def work(chunk: Table, rows: slice) -> int:
                return finish(self.scores(chunk), *(output[rows] for output in outputs))

            impossible = sum(self.each_chunk(table, work, n_jobs))
        if impossible:
            note(
                f"Every class is impossible for {impossible:,} of the rows, so they get the prior. Either "
                "alpha is 0, and a value above 0 avoids this, or a number lies extremely far out."
            )
        return outputs[0]

    def _copy(self, scores: Array, out: Array) -> int:
        out[:] = scores[:, : len(self.classes)]
        return 0

    def _normalise(self, scores: Array, out: Array) -> int:
        """Rows that no class can explain get the prior, in `scores` too."""
        if impossible := softmax(scores, out):
            rows = np.isnan(out[:, 0])
            scores[rows], out[rows] = self._start, self.prior
        return impossible

    def _normalise_logs(self, scores: Array, out: Array) -> int:
        impossible = self._normalise(scores, out)
        # The likeliest class's probability never underflows, so its logarithm anchors the others.
        best = np.arange(len(out)), out.argmax(axis=1)
        anchor = np.log(out[best])
        np.subtract(scores[:, : len(self.classes)], scores[best][:, None], out=out)
        out += anchor[:, None]
        return impossible

    def _decide(self, scores: Array, out: Array, probabilities: Array | None = None) -> int:
        if probabilities is None:
            probabilities = np.empty((len(out), len(self.classes)))
        impossible = self._normalise(scores, probabilities)
        out[:] = self.policy.decide(scores, probabilities)
        return impossible
