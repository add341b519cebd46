"""Hold tuning's rows, score their columns without the rows themselves, and weigh the terms."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._model.block import Block
from tallybayes._model.scorer import chunk_rows
from tallybayes._threads import in_shares, thread_count
from tallybayes._tuning.coded import Coded, held_out_scores
from tallybayes._tuning.holdout import FoldVisibility, Holdout
from tallybayes._tuning.weights import WeightFit, as_scores, fit_weights
from tallybayes._types import Array, Result

LEAST_GAIN = 5.0  # A useless term takes this many nats off the loss once in a thousand times.
_JUDGED_SCORES = 80_000  # This many rows times classes are plenty for a few hundred weights.
_ROWS_PER_TERM = 250
_LEAST_WORTH = 1000
_EVIDENCE_CELLS = 2**26
_BATCH_CELLS = 2**19  # A batch of grids has about so many counts, or scores of rows.
_THREADED_WORK, _LETTER_COST = 3_000_000, 30  # Work is counted in scores, and a text's cost is worth so many.
_FOLDS = 3

Advance = Callable[[float], None]  # Such a function is told the share of the work that is done.


class TuningRows(NamedTuple):
    """These are the rows that either optimiser is given."""

    table: Table
    labels: Any  # These are `Labels` or `LabelSets`.
    groups: Array | None = None  # No row is scored by others of its group.
    time: Array | None = None  # A row is scored only by earlier rows.

    def unit(self) -> float:
        """Return the weight of a typical row, in which the weights sum to Kish's effective number of rows."""
        weights = self.labels.row_weights()
        return float((weights * (weights / weights.sum())).sum())  # `@` would set BLAS's threads spinning.

    def take(self, rows: Array) -> "TuningRows":
        groups, time = (None if each is None else each[rows] for each in (self.groups, self.time))
        return TuningRows(self.table[rows], self.labels.take(rows), groups, time)


class Candidates(NamedTuple):
    """Candidates are the terms of one way to read some columns, which await their weights."""

    evidence: Array  # It is held out, and is indexed by term, class and judged row.
    untuned: Array  # At these weights the terms amount to plain naive Bayes.
    blocks: Callable[[Array], list[Block]]  # This makes blank blocks of two rows of weights: tuned, grown.
    rescored: Callable[["Sample"], Array] | None = None  # This gives the evidence when rows count otherwise.
    penalty: float = 1.0  # The weights are pulled toward zero this strongly.
    transient: Collection[int] = ()  # These terms read a position in time, so say nothing of later rows.
    paired: Sequence[Coded] = ()  # These readings may stand in pairs.
    on_trial: bool = False  # If so, the terms are left out unless they add to the others.
    views: int = 1  # Each column has so many terms, one after another.
    of_words: bool = False  # If so, the terms add up the many words of a row.
    maturity: Array | float = 1.0  # Each term has this share of the strength that endless rows would give it.


def _kinds(columns: Sequence[Coded]) -> Iterator[tuple[Any, int]]:
    return (((each.cycles, bool(each.axis.ordered)), each.axis.size) for each in columns)


class Sample:
    """A sample's rows are shuffled, and of one class each. All are counted, and the first are judged."""

    def __init__(
        self, rows: TuningRows, terms: int, random: np.random.Generator, n_jobs: int | None = None
    ) -> None:
        self.random, self.classes = random, len(rows.labels.classes)
        self.unit, count = rows.unit(), rows.table.rows
        totals = np.bincount(rows.labels.codes, rows.labels.row_weights() / self.unit)
        # A row of two even classes is worth 1. Others are worth less, as a class is told only from the rest.
        self.worth = min(totals.sum(), 2 * max(totals.sum() - totals.max(), 1)) / count
        wanted = min(max(1000, _JUDGED_SCORES // self.classes), max(8000, _ROWS_PER_TERM * terms))
        wanted = max(wanted, int(_LEAST_WORTH / self.worth))
        self.judged = min(count, wanted, max(100, _EVIDENCE_CELLS // (terms * self.classes)))
        # Threads only slow a small search, whose time is spent in the interpreter.
        work = count * (terms * self.classes + _LETTER_COST * (rows.table.cost() - len(rows.table.names)))
        self.threads = thread_count(n_jobs) if work >= _THREADED_WORK else 1

        self._folds = FoldVisibility.of(count, rows.groups, rows.time, random)
        if len(self._folds.visible) > 1:
            rows = rows.take(self._judged_first())
        self.table, self.labels, self.y = rows.table, rows.labels, rows.labels.codes
        self._groups = None if rows.groups is None else rows.groups[: self.judged]
        self._weigh(rows.labels.row_weights() / self.unit)

    def _judged_first(self) -> Array:
        """Choose the judged rows among those that some fold can score, and put each fold's together."""
        of_rows, visible = self._folds
        judged = np.flatnonzero(visible[of_rows].any(axis=1))[: self.judged]
        judged = judged[np.argsort(of_rows[judged], kind="stable")]
        order = np.concatenate([judged, np.setdiff1d(np.arange(len(of_rows)), judged)])
        self.judged, self._folds = len(judged), FoldVisibility(of_rows[order], visible)
        return order

    def _weigh(self, weights: Array) -> None:
        self.weights, self.totals = weights, np.bincount(self.y, weights, self.classes)
        self.holdout = Holdout(self._folds, self.y, weights, self.classes, self.judged)
        self._observed = (self.y[: self.judged] == np.arange(self.classes)[:, None]) * weights[: self.judged]

    def folds(self, rows: int) -> Iterator[slice]:
        """Yield runs of the judged rows to hold out: by group, by period, or a third of `rows` each."""
        if len(self._folds.visible) > 1:
            starts = np.unique(self.holdout.fold_of, return_index=True)[1].tolist()
        else:
            starts = range(0, self.judged, -(-rows // _FOLDS))
        return (slice(start, stop) for start, stop in pairwise([*starts, self.judged]))

    def weights_without(self, fold: slice) -> Array:
        """Return the rows' weights, with zero for a fold and for all the other rows that may not score it."""
        of_rows, visible = self._folds
        weights = self.weights * visible[of_rows[fold.start], of_rows]
        weights[fold] = 0
        return weights

    def counted(self, block: Block, weights: Array) -> Any:
        """Return a tally like the block's, of the rows at these weights."""
        tally, kept = block.tally.blank(self.classes), np.flatnonzero(weights)
        step = max(chunk_rows(self.table, tally.columns * block.family.dense), tally.fewest_rows)
        for start in range(0, len(kept), step):
            rows = kept[start : start + step]
            block.family.count(tally, self.table[rows], block.columns, self.y[rows], weights[rows])
        return tally

    def without(self, fold: slice, random: np.random.Generator) -> Self:
        """Return a sample in which a fold's rows are still scored, but count for nothing."""
        rest = copy.copy(self)
        rest.random, rest.threads = random, 1  # The folds share out the threads.
        rest._weigh(self.weights_without(fold))
        return rest

    def map(self, work: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        """Return each item's result, in order. A thread takes the next item as soon as it is free."""
        threads, waiting = min(self.threads, len(items)), iter(range(len(items)))
        if threads < 2:
            return [work(item) for item in items]

        def take(turns: Iterator[slice]) -> dict[int, Result]:
            return {i: work(items[i]) for _, i in zip(turns, waiting, strict=False)}

        shares = in_shares(take, len(items) * threads, 1, threads)
        results = {i: result for share in shares for i, result in share.items()}
        return [results[i] for i in range(len(items))]

    def batches(self, grids: Iterable[tuple[Any, int]]) -> list[slice]:
        """Cut grids, each given by its kind and size, into runs of one kind to be worked out together."""
        starts, last, room, done = [], None, 0, 0
        for done, (kind, size) in enumerate(grids, 1):
            cost = max(len(self.y), self.classes * max(self.judged, size * len(self._folds.visible)))
            if kind != last or cost > room:
                starts.append(done - 1)
                last, room = kind, _BATCH_CELLS
            room -= cost
        return [slice(*ends) for ends in pairwise([*starts, done])]

    def blank_evidence(self, terms: int) -> Array:
        return np.empty((terms, self.classes - 1, self.judged), np.float32)

    def evidence(
        self, columns: Sequence[Coded], bandwidths: Sequence[float] = (0,), bell: bool = False
    ) -> Array:
        """Return the evidence of columns that are all bins or all categories, by column and then view."""
        views = len(bandwidths) + bell
        evidence = self.blank_evidence(len(columns) * views)

        def fill(run: slice) -> None:
            entries, scores = held_out_scores(columns[run], self.holdout, bandwidths, bell)
            entries.fill(evidence[run.start * views : run.stop * views], scores)

        self.map(fill, self.batches(_kinds(columns)))
        for j, column in enumerate(columns):
            column.hide(evidence[j * views : (j + 1) * views])
        return evidence

    def merits(self, columns: Sequence[Coded], bandwidths: Sequence[float], bell: bool = False) -> Array:
        """Return how many nats each column alone takes off the loss, in the best of its views."""

        def of_run(run: slice) -> Array:
            entries, scores = held_out_scores(columns[run], self.holdout, bandwidths, bell)
            right = (scores * self._observed.take(entries.rows, axis=1)).sum(axis=1)
            return entries.by_grid(right).max(axis=0)

        return np.concatenate(self.map(of_run, self.batches(_kinds(columns))))

    def _design_effects(self, evidence: Array) -> Array:
        """Return how many rows in groups it takes to prove as much for each term as one unrelated row."""
        if self._groups is None:
            return np.ones(len(evidence))
        weights, shares, effects = self.weights[: self.judged], self.totals / self.totals.sum(), []
        for scores in map(as_scores, evidence):
            merits = scores[self.y[: self.judged], np.arange(self.judged)] - shares @ scores
            merits = weights * (merits - merits @ weights / max(weights.sum(), 1))
            effects.append((np.bincount(self._groups, merits) ** 2).sum() / (merits @ merits + 1e-9))
        return np.maximum(effects, 1.0)

    def fit(
        self, candidates: Sequence[Candidates], last: WeightFit | None = None, refit: bool = False
    ) -> WeightFit:
        """Fit the weights of all the terms, starting from `last`, which is a fit to the first of them.

        Transient terms are weighed afterwards, on what the others leave. So a later row, of which they say
        nothing, is scored just as if its date had no position in time.
        """
        penalty = np.hstack(
            [[], *(each.penalty * self._design_effects(each.evidence) for each in candidates)]
        )
        starts = np.cumsum([0, *(len(each.evidence) for each in candidates)])
        weights, transient = np.zeros(starts[-1]), np.zeros(starts[-1], bool)
        for start, each in zip(starts, candidates, strict=False):
            transient[[start + j for j in each.transient]] = True
        if last is not None:
            weights[: len(last.weights)] = last.weights

        def fitted(terms: Array, base: Array, with_offsets: bool) -> WeightFit:
            chosen = zip(candidates, np.split(terms, starts[1:-1]), strict=False)
            own = [each.evidence if mask.all() else each.evidence[mask] for each, mask in chosen]
            start = last and last._replace(weights=weights[terms])
            fit = fit_weights(
                own, self._observed, base, penalty[terms], start, with_offsets, self.threads, refit
            )
            weights[terms] = fit.weights
            return fit

        log_prior = np.log(np.maximum(self.totals / self.totals.sum(), 1e-6))
        lasting = fit = fitted(~transient, log_prior[:, None], True)
        if transient.any():
            fit = fitted(transient, lasting.scores, False)
        return fit._replace(weights=weights, offsets=lasting.offsets)

    def gains(self, evidence: Array, fit: WeightFit) -> Array:
        """Estimate, by a score test, how many nats each term would take off a fit's total loss, if added."""
        slopes, probabilities = np.einsum("tkr,kr->t", evidence, fit.residuals[1:]), np.exp(fit.scores)
        means = np.einsum("tkr,kr->tr", evidence, probabilities[1:])
        centred = evidence - means[:, None]
        variances = (
            np.einsum("tkr,tkr,kr->tr", centred, centred, probabilities[1:]) + probabilities[0] * means**2
        )
        return np.maximum(slopes, 0) ** 2 / (2 * variances @ self.weights[: self.judged] + 1)
