"""Turn a model's prior and terms into scores, probabilities and decisions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes._columns.table import RowTable, Table
from tallybayes._errors import note, renumbering
from tallybayes._kernels.lanes import LANES, padded
from tallybayes._kernels.scoring import softmax
from tallybayes._model.policy import Policy, to_probabilities
from tallybayes._model.settings import Settings
from tallybayes._terms.base import EVEN, Constant, Term, uneven
from tallybayes._threads import in_shares
from tallybayes._types import Array, Label, Result

_FEW_ROWS = 16  # so few rows are always one chunk

# This fills a chunk of each output from its padded scores, and from the mask of its informed rows or None.
# It returns the number of rows that no class can explain.
Finish = Callable[..., int]


def chunk_rows(table: Table, row_cost: int, classes: int = 0) -> int:
    if table.rows <= _FEW_ROWS:
        return _FEW_ROWS
    return max(table.fewest_rows, table.chunk_cells // (max(table.cost(), row_cost, 1) + classes))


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

    A row is *informed* if it gives evidence. Finding that out takes time, so it is done only for a policy
    that abstains, or for a caller who passes the array `informed` to be filled.
    """

    classes: list[Label]
    prior: Array
    log_prior: Array
    terms: list[Term]
    settings: Settings
    row_cost: int  # This is the least work of reading a row.
    label_threshold: float | None = None

    def __post_init__(self) -> None:
        self.multilabel, count = self.label_threshold is not None, len(self.classes)
        self._start = np.zeros((1, count if self.multilabel else -(-count // LANES) * LANES))
        self._start[0, :count] = self.log_prior
        kinds: dict[type[Term], list[Term]] = {}
        for term in self.terms:
            if type(term) is Constant:
                self._start[0, :count] += term.scores
            else:
                kinds.setdefault(type(term), []).append(term)
        self._combined = [term for kind, alike in kinds.items() for term in kind.combined(alike)]
        self._blank_answer: dict[Label, Any] = dict.fromkeys(self.classes)
        self._of_empty_row: Array | None = None

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.settings, self.classes, self.label_threshold)

    def by_class(self, values: list[float]) -> dict[Label, float]:
        """Return a value for each class, as a dict."""
        answer = self._blank_answer.copy()  # A copy has room for all the classes, and a new dict must grow.
        answer.update(zip(self.classes, values, strict=True))
        return answer

    def joint(self, table: Table, n_jobs: int | None) -> Array:
        """Return the scores before they are normalised, by row and class."""
        return self._run(table, self._copy, n_jobs, np.empty((table.rows, len(self.classes))))

    def probabilities(self, table: Table, n_jobs: int | None) -> Array:
        return self._run(table, self._normalise, n_jobs, np.empty((table.rows, len(self.classes))))

    def log_probabilities(self, table: Table, n_jobs: int | None, informed: Array | None = None) -> Array:
        out = np.empty((table.rows, len(self.classes)))
        return self._run(table, self._normalise_logs, n_jobs, out, informed=informed)

    def risks(self, table: Table, n_jobs: int | None) -> Array:
        """Return the expected loss of deciding for each class."""
        return self.probabilities(table, n_jobs) @ self.policy.losses

    def decisions(self, table: Table, n_jobs: int | None) -> Array:
        """Return the policy's decision for each row."""
        informed = self._blank_mask(table, None)
        return self._run(table, self._decide, n_jobs, self._blank_decisions(table), informed=informed)

    def predictions(self, table: Table, n_jobs: int | None) -> Array:
        """Return each row's label, or its list of labels."""
        return self.policy.named(self.decisions(table, n_jobs))

    def decided(self, table: Table, n_jobs: int | None, informed: Array | None = None) -> tuple[Array, Array]:
        """Return the decisions and all the probabilities, from one pass."""
        outputs = self._blank_decisions(table), np.empty((table.rows, len(self.classes)))
        self._run(table, self._decide, n_jobs, *outputs, informed=self._blank_mask(table, informed))
        return outputs

    def ranked(
        self, table: Table, n_jobs: int | None, top: int, informed: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """Return the decisions, and by row and rank the `top` likeliest classes and their probabilities.

        No array has a cell for every row and every class.
        """
        shape = table.rows, min(top, len(self.classes))
        outputs = self._blank_decisions(table), np.empty(shape, np.intp), np.empty(shape)
        self._run(table, self._rank, n_jobs, *outputs, informed=self._blank_mask(table, informed))
        return outputs

    def _blank_decisions(self, table: Table) -> Array:
        return np.empty(table.rows, object if self.multilabel else np.intp)

    def _blank_mask(self, table: Table, given: Array | None) -> Array | None:
        return np.empty(table.rows, bool) if given is None and self.policy.abstains else given

    def each_chunk(
        self, table: Table, work: Callable[[Table, slice], Result], n_jobs: int | None
    ) -> list[Result]:
        """Call `work` with each chunk and its rows in `table`, on several threads. Results keep row order."""
        step = chunk_rows(table, self.row_cost, len(self.classes))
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
        scores = self._start.repeat(chunk.rows, 0)
        for term in self._combined:
            term.add_scores(chunk, scores)
        return scores

    def _judged_scores(self, chunk: Table, informed: Array) -> Array:
        """Return the same as `scores`, and mark the rows that give evidence in `informed`.

        A row does if some term knows it and moves one class against another, or else if every cell in it is
        known. With several labels, it does if it scores otherwise than an empty row.
        """
        if self.multilabel:
            if self._of_empty_row is None:
                self._of_empty_row = self.scores(RowTable([{}], chunk.names))
            scores = self.scores(chunk)
            # The first label settles it for nearly every row, and spares comparing thousands more.
            informed[:] = ~np.isclose(scores[:, :1], self._of_empty_row[:, :1], 0, EVEN).all(axis=1)
            informed[~informed] = ~np.isclose(scores[~informed], self._of_empty_row, 0, EVEN).all(axis=1)
            return scores
        scores = self._start.repeat(chunk.rows, axis=0)
        by_class = scores.T[: len(self.classes)]
        informed[:] = not self.has_rivals
        for term in self._combined:
            if informed.all():
                term.add_scores(chunk, scores)
                continue
            before, known = by_class.copy(), term.add_known(chunk, scores)
            with np.errstate(invalid="ignore"):  # A class that was already impossible moves by NaN.
                informed |= known & uneven(np.subtract(by_class, before, out=before))
        if not informed.all():
            rows = np.flatnonzero(~informed)
            for term in self.terms:
                rows = rows[term.knows_all(chunk[rows])] if len(rows) else rows
            informed[rows] = True
        return scores

    @cached_property
    def has_rivals(self) -> bool:
        """Whether two classes are possible. If not, there is nothing to tell, and every row is informed."""
        return bool(np.count_nonzero(self.prior) > 1)

    def _run(
        self, table: Table, finish: Finish, n_jobs: int | None, *outputs: Array, informed: Array | None = None
    ) -> Array:
        """Fill the outputs and any mask of the informed rows, and return the first output."""
        if 0 < table.rows <= _FEW_ROWS:
            scores = self.scores(table) if informed is None else self._judged_scores(table, informed)
            impossible = finish(scores, informed, *outputs)
        else:

            def work(chunk: Table, rows: slice) -> int:
                own = None if informed is None else informed[rows]
                scores = self.scores(chunk) if own is None else self._judged_scores(chunk, own)
                return finish(scores, own, *(output[rows] for output in outputs))

            impossible = sum(self.each_chunk(table, work, n_jobs))
        if impossible:
            note(
                f"Every class is impossible for {impossible:,} of the rows, so they get the prior. Either "
                "alpha is 0, and a value above 0 avoids this, or a number lies extremely far out."
            )
        return outputs[0]

    def _copy(self, scores: Array, informed: Array | None, out: Array) -> int:
        out[:] = scores[:, : len(self.classes)]
        return 0

    def _normalise(self, scores: Array, informed: Array | None, out: Array) -> int:
        """Fill in the probabilities. Impossible rows get the prior, in `scores` too, and are not informed."""
        if self.multilabel:
            out[:] = to_probabilities(scores)
            return 0
        if impossible := softmax(scores, out):
            rows = np.isnan(out[:, 0])
            scores[rows], out[rows] = padded(self.log_prior), self.prior
            if informed is not None:
                informed[rows] = False
        return impossible

    def _normalise_logs(self, scores: Array, informed: Array | None, out: Array) -> int:
        if self.multilabel:
            out[:] = -np.logaddexp(0, -scores)
            return 0
        impossible = self._normalise(scores, informed, out)
        # The likeliest class's probability never underflows, so its logarithm anchors the others.
        best = np.arange(len(out)), out.argmax(axis=1)
        anchor = np.log(out[best])
        np.subtract(scores[:, : len(self.classes)], scores[best][:, None], out=out)
        out += anchor[:, None]
        return impossible

    def _decide(
        self, scores: Array, informed: Array | None, out: Array, probabilities: Array | None = None
    ) -> int:
        if probabilities is None:
            if self.multilabel:  # whose policy reads the scores alone
                out[:] = self.policy.decide(scores, scores)
                return 0
            probabilities = np.empty((len(out), len(self.classes)))
        impossible = self._normalise(scores, informed, probabilities)
        out[:] = self.policy.decide(scores, probabilities, informed)
        return impossible

    def _rank(self, scores: Array, informed: Array | None, out: Array, best: Array, chances: Array) -> int:
        """Fill in what `ranked` returns. Of several labels, only the likeliest are normalised."""
        merits = scores if self.multilabel else np.empty((len(out), len(self.classes)))
        impossible = self._decide(scores, informed, out, None if self.multilabel else merits)
        best[:] = likeliest(merits, best.shape[1])
        merits = np.take_along_axis(merits, best, 1)
        chances[:] = to_probabilities(merits) if self.multilabel else merits
        return impossible
