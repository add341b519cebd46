"""Turn a model's prior and terms into scores, probabilities and decisions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._errors import note, renumbering
from tallybayes._kernels.lanes import LANES
from tallybayes._kernels.scoring import softmax
from tallybayes._model.policy import Policy, to_probabilities
from tallybayes._model.settings import Settings
from tallybayes._terms.base import Term
from tallybayes._threads import in_shares
from tallybayes._types import Array, Label, Result

_FEW_ROWS = 16  # so few rows are always one chunk
_CHUNK_CELLS = 2**19  # enough to hide the interpreter's overhead, and few enough to stay in the cache

# Fills a chunk of each output from its padded scores. Returns the number of rows that no class can explain.
Finish = Callable[..., int]


def chunk_rows(table: Table, width: int, classes: int = 0) -> int:
    if table.rows <= _FEW_ROWS:
        return _FEW_ROWS
    return max(table.fewest_rows, _CHUNK_CELLS // (max(table.cost(), width, 1) + classes))


def likeliest(merits: Array, k: int) -> Array:
    """Return the indexes of each row's `k` classes of most merit, best first."""
    if k > 16:
        return np.argsort(-merits, axis=1, kind="stable")[:, :k].copy()
    rest = np.maximum(merits, -np.finfo(merits.dtype).max) if k else merits
    rows = np.arange(len(merits))
    best = np.empty((len(rest), min(k, rest.shape[1])), np.intp)
    for rank in range(best.shape[1]):  # far quicker than sorting thousands of classes
        best[:, rank] = rest.argmax(axis=1)
        rest[rows, best[:, rank]] = -np.inf
    return best


@dataclass(eq=False)
class Scorer:
    """A model's prior and terms, which serve only inside `with model.scorer()`, as they may read its tallies.

    With one class for a row, a score is a joint log probability, and softmax makes the probabilities. With
    several labels, for which there is a `label_threshold`, it is a label's log odds, and the sigmoid does.
    """

    classes: list[Label]
    prior: Array
    log_prior: Array
    terms: list[Term]
    settings: Settings
    width: int  # the columns that are read cell by cell
    label_threshold: float | None = None

    def __post_init__(self) -> None:
        self.multilabel, count = self.label_threshold is not None, len(self.classes)
        kinds: dict[type[Term], list[Term]] = {}
        for term in self.terms:
            kinds.setdefault(type(term), []).append(term)
        self._combined = [term for kind, alike in kinds.items() for term in kind.combined(alike)]
        self._start = np.zeros((1, count if self.multilabel else -(-count // LANES) * LANES))
        self._start[0, :count] = self.log_prior

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.settings, self.classes, self.label_threshold)

    def joint(self, table: Table, n_jobs: int | None) -> Array:
        """Return the scores before they are normalised, by row and class."""
        return self._run(table, self._copy, n_jobs, np.empty((table.rows, len(self.classes))))

    def probabilities(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._normalise, n_jobs, np.empty((table.rows, len(self.classes))))

    def log_probabilities(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._normalise_logs, n_jobs, np.empty((table.rows, len(self.classes))))

    def risks(self, table: Table, n_jobs: int | None) -> Array:
        """Return the expected loss of deciding for each class."""
        return self.probabilities(table, n_jobs) @ self.policy.losses

    def decisions(self, table: Table, n_jobs: int | None) -> Array:
        """Return the policy's decision for each row."""
        return self._run(table, self._decide, n_jobs, self._blank_decisions(table))

    def predictions(self, table: Table, n_jobs: int | None) -> Array:
        """Return each row's label, or its list of labels."""
        return self.policy.named(self.decisions(table, n_jobs))

    def decided(self, table: Table, n_jobs: int | None) -> tuple[Array, Array]:
        """Return the decisions and all the probabilities, from one pass."""
        outputs = self._blank_decisions(table), np.empty((table.rows, len(self.classes)))
        self._run(table, self._decide, n_jobs, *outputs)
        return outputs

    def ranked(self, table: Table, n_jobs: int | None, top: int) -> tuple[Array, Array, Array]:
        """Return the decisions, and by row and rank the `top` likeliest classes and their probabilities.

        No array has a cell for every row and every class.
        """
        shape = table.rows, min(top, len(self.classes))
        outputs = self._blank_decisions(table), np.empty(shape, np.intp), np.empty(shape)
        self._run(table, self._rank, n_jobs, *outputs)
        return outputs

    def _blank_decisions(self, table: Table) -> Array:
        return np.empty(table.rows, object if self.multilabel else np.intp)

    def each_chunk(
        self, table: Table, work: Callable[[Table, slice], Result], n_jobs: int | None
    ) -> list[Result]:
        """Call `work` with each chunk and its rows in `table`, on several threads. Results keep row order."""
        step = chunk_rows(table, self.width, len(self.classes))
        if table.rows <= step:
            return [work(table, slice(0, table.rows))] if table.rows else []

        def work_share(chunks: Iterator[slice]) -> list[Result]:
            results = []
            for rows in chunks:
                with renumbering(range(rows.start, rows.stop)):
                    results.append(work(table[rows], rows))
            return results

        return [result for share in in_shares(work_share, table.rows, step, n_jobs) for result in share]

    def scores(self, chunk: Table) -> Array:
        """Return the prior plus the terms. With one class for a row, they are padded to whole lanes."""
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
        """Fill in the probabilities. Rows that no class can explain get the prior, in `scores` too."""
        if self.multilabel:
            out[:] = to_probabilities(scores)
            return 0
        if impossible := softmax(scores, out):
            rows = np.isnan(out[:, 0])
            scores[rows], out[rows] = self._start, self.prior
        return impossible

    def _normalise_logs(self, scores: Array, out: Array) -> int:
        if self.multilabel:
            out[:] = -np.logaddexp(0, -scores)
            return 0
        impossible = self._normalise(scores, out)
        # The likeliest class's probability never underflows, so its logarithm anchors the others.
        best = np.arange(len(out)), out.argmax(axis=1)
        anchor = np.log(out[best])
        np.subtract(scores[:, : len(self.classes)], scores[best][:, None], out=out)
        out += anchor[:, None]
        return impossible

    def _decide(self, scores: Array, out: Array, probabilities: Array | None = None) -> int:
        if probabilities is None:
            if self.multilabel:  # whose policy reads the scores alone
                out[:] = self.policy.decide(scores, scores)
                return 0
            probabilities = np.empty((len(out), len(self.classes)))
        impossible = self._normalise(scores, probabilities)
        out[:] = self.policy.decide(scores, probabilities)
        return impossible

    def _rank(self, scores: Array, out: Array, best: Array, chances: Array) -> int:
        """Fill in what `ranked` returns. Of several labels, only the likeliest are normalised."""
        merits = scores if self.multilabel else np.empty((len(out), len(self.classes)))
        impossible = self._decide(scores, out, None if self.multilabel else merits)
        best[:] = likeliest(merits, best.shape[1])
        merits = np.take_along_axis(merits, best, 1)
        chances[:] = to_probabilities(merits) if self.multilabel else merits
        return impossible
