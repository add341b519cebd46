"""Hold tuning's rows and their codes, keep each row from the counts that score it, and weigh terms."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.ratios import bin_ratio, category_ratio
from tallybayes._model.block import Block
from tallybayes._model.scorer import chunk_rows
from tallybayes._terms.layout import Axis, GridLayout
from tallybayes._threads import in_shares, thread_count
from tallybayes._tuning.weights import WeightFit, fit_weights
from tallybayes._types import Array, Name, Result

LEAST_GAIN = 5.0  # A useless term takes this many nats off the loss once in a thousand times.
_JUDGED_SCORES = 80_000  # This many rows times classes are plenty for a few hundred weights.
_ROWS_PER_TERM = 250
_LEAST_WORTH = 1000
_EVIDENCE_CELLS = 2**26
_FOLDS, _GROUP_FOLDS, _CYCLE_FOLDS = 3, 5, 4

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
        return float(weights @ (weights / weights.sum()))

    def take(self, rows: Array) -> "TuningRows":
        groups, time = (None if each is None else each[rows] for each in (self.groups, self.time))
        return TuningRows(self.table[rows], self.labels.take(rows), groups, time)


class FoldVisibility(NamedTuple):
    """Each row has a fold, which only some folds may score. A lone fold is scored by its own other rows."""

    of_rows: Array
    visible: Array  # `visible[a, b]` is whether the rows of fold `a` are scored by those of fold `b`.

    @classmethod
    def of(cls, rows: TuningRows, random: np.random.Generator) -> "FoldVisibility":
        """Deal the rows into folds by period or by group, or else put them all in one."""
        if rows.time is not None:
            starts = np.sort(rows.time)[np.arange(1, _GROUP_FOLDS) * len(rows.time) // _GROUP_FOLDS]
            periods, codes = np.unique(starts.searchsorted(rows.time, "right"), return_inverse=True)
            if len(periods) > 1:
                return cls(codes, np.tri(len(periods), k=-1, dtype=bool))
        elif rows.groups is not None:
            distinct, codes = np.unique(rows.groups, return_inverse=True)
            if (count := min(len(distinct), _GROUP_FOLDS)) > 1:
                return cls(random.permutation(len(distinct))[codes] % count, ~np.eye(count, dtype=bool))
        return cls(np.zeros(rows.table.rows, np.int64), np.ones((1, 1), bool))


class Holdout:
    """A holdout counts all the rows, to score the first `judged`. Its arrays are by class and judged row."""

    def __init__(self, folds: FoldVisibility, y: Array, weights: Array, classes: int, judged: int) -> None:
        self.folds, self._y, self._weights, self._classes = folds, y, weights, classes
        self.fold_of = folds.of_rows[:judged]
        self._rows = {int(fold): np.flatnonzero(self.fold_of == fold) for fold in np.unique(self.fold_of)}
        self.own = np.zeros((classes, judged), np.float32)  # A row adds this to the counts that score it.
        self.own[y[:judged], np.arange(judged)] = weights[:judged] * folds.visible.diagonal()[self.fold_of]
        others = np.maximum(self.count(np.zeros(len(y), np.int64), 1)[self.fold_of, 0].T - self.own, 0.5)
        # These are the classes' shares among the rows that score each judged row.
        self.shares = np.ascontiguousarray(others / others.sum(axis=0), np.float32)

    def split_by(self, cycles: Array) -> "Holdout":
        """Return this holdout, in which no row is now scored by another of the same day, week or year."""
        own = np.nan_to_num(cycles).astype(np.int64) % _CYCLE_FOLDS
        visible = np.kron(self.folds.visible, ~np.eye(_CYCLE_FOLDS, dtype=bool))
        folds = FoldVisibility(self.folds.of_rows * _CYCLE_FOLDS + own, visible)
        return Holdout(folds, self._y, self._weights, *self.own.shape)

    def count(self, codes: Array, size: int) -> Array:
        """Return the counts that score each fold, indexed by fold, code and class."""
        visible = self.folds.visible
        cells = (codes if len(visible) == 1 else self.folds.of_rows * size + codes) * self._classes + self._y
        counts = np.bincount(cells, self._weights, len(visible) * size * self._classes)
        if len(visible) > 1:
            counts = visible @ counts.reshape(len(visible), -1)
        return counts.reshape(len(visible), size, self._classes)

    def counts_at(
        self, layout: GridLayout, counts: Array, cells: Array, bandwidths: Sequence[float]
    ) -> Array:
        """Return the counts at each judged row's cell, without the row itself, blurred by each bandwidth."""
        found = np.empty((len(bandwidths), *self.own.shape), np.float32)
        for fold, rows in self._rows.items():
            wanted = np.zeros(layout.size, bool)
            wanted[own := cells[rows]] = True
            blurred = layout.blurred(counts[fold], np.flatnonzero(wanted), bandwidths).astype(np.float32)
            if len(self._rows) == 1:
                blurred.take(wanted.cumsum()[own] - 1, axis=2, out=found, mode="clip")
            else:
                found[:, :, rows] = blurred.take(wanted.cumsum()[own] - 1, axis=2)
        found -= self.own
        return np.maximum(found, 0, out=found)


class Coded(NamedTuple):
    """This is one reading of a column of the sample, or of the difference between two."""

    columns: tuple[Name, ...]
    axis: Axis
    codes: Array
    holdout: Holdout
    cycle: float = 0  # A part of a date comes round again after this many seconds.
    hidden: Array | None = None  # This masks the judged rows whose value is to give no evidence.
    are_codes: bool = False  # If so, the numbers measure nothing, so they stand in no difference or sum.

    @property
    def transient(self) -> bool:
        return self.axis.part == "time"

    def speaks(self, judged: int) -> Array:
        """Return a mask of the judged rows whose codes give evidence."""
        speaks = self.codes[:judged] != self.axis.silent
        return speaks if self.hidden is None else speaks & ~self.hidden

    def held_out_counts(self, bandwidths: Sequence[float], holdout: Holdout | None = None) -> Array:
        holdout = holdout or self.holdout
        counts = holdout.count(self.codes, self.axis.size)
        return holdout.counts_at(GridLayout([self.axis]), counts, self.codes, bandwidths)

    def evidence(self, bandwidths: Sequence[float]) -> Array:
        """Return the held-out log ratios, indexed by bandwidth, class and judged row."""
        shares, smoothed = self.holdout.shares, bin_ratio if self.axis.ordered else category_ratio
        ratios = [smoothed(counts, shares) for counts in self.held_out_counts(bandwidths)]
        return np.log(ratios) * self.speaks(shares.shape[1])


class Candidates(NamedTuple):
    """Candidates are the terms of one way to read some columns, which await their weights."""

    evidence: list[Array]  # Each term's held-out scores are indexed by class and judged row.
    untuned: Array  # At these weights the terms amount to plain naive Bayes.
    blocks: Callable[[Array], list[Block]]  # This makes blank blocks of two rows of weights: tuned, grown.
    penalty: float = 1.0  # The weights are pulled toward zero this strongly.
    transient: Collection[int] = ()  # These terms read a position in time, so say nothing of later rows.
    paired: Sequence[Coded] = ()  # These readings may stand in pairs.
    on_trial: bool = False  # If so, the terms are left out unless they add to the others.
    views: int = 1  # Each column has so many terms, one after another.
    of_words: bool = False  # If so, the terms add up the many words of a row.
    maturity: Array | float = 1.0  # Each term has this share of the strength that endless rows would give it.


class Sample:
    """A sample's rows are shuffled, and of one class each. All are counted, and the first are judged."""

    def __init__(
        self, rows: TuningRows, terms: int, random: np.random.Generator, n_jobs: int | None = None
    ) -> None:
        self.random, self._n_jobs, self.classes = random, n_jobs, len(rows.labels.classes)
        self.unit, count = rows.unit(), rows.table.rows
        totals = np.bincount(rows.labels.codes, rows.labels.row_weights() / self.unit)
        # A row of two even classes is worth 1. Others are worth less, as a class is told only from the rest.
        self.worth = min(totals.sum(), 2 * max(totals.sum() - totals.max(), 1)) / count
        wanted = min(max(1000, _JUDGED_SCORES // self.classes), max(8000, _ROWS_PER_TERM * terms))
        wanted = max(wanted, int(_LEAST_WORTH / self.worth))
        self.judged = min(count, wanted, max(100, _EVIDENCE_CELLS // (terms * self.classes)))

        self._folds = FoldVisibility.of(rows, random)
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
        rest.random = random
        rest._weigh(self.weights_without(fold))
        return rest

    def map(self, work: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        """Return each item's result, in order. A thread takes the next item as soon as it is free."""
        threads, waiting = min(thread_count(self._n_jobs), len(items)), iter(range(len(items)))

        def take(turns: Iterator[slice]) -> dict[int, Result]:
            return {i: work(items[i]) for _, i in zip(turns, waiting, strict=False)}

        shares = in_shares(take, len(items) * threads, 1, threads or None)
        results = {i: result for share in shares for i, result in share.items()}
        return [results[i] for i in range(len(items))]

    def _design_effect(self, evidence: Array) -> float:
        """Return how many rows in groups it takes to prove as much for a term as one unrelated row does."""
        if self._groups is None:
            return 1.0
        weights, shares = self.weights[: self.judged], self.totals / self.totals.sum()
        merits = evidence[self.y[: self.judged], np.arange(self.judged)] - shares @ evidence
        merits = weights * (merits - merits @ weights / max(weights.sum(), 1))
        return max(float((np.bincount(self._groups, merits) ** 2).sum() / (merits @ merits + 1e-9)), 1.0)

    def fit(self, candidates: Sequence[Candidates], last: WeightFit | None = None) -> WeightFit:
        """Fit the weights of all the terms, starting from `last`, which is a fit to the first of them.

        Transient terms are weighed afterwards, on what the others leave. So a later row, of which they say
        nothing, is scored just as if its date had no position in time.
        """
        evidence = [term for each in candidates for term in each.evidence]
        places = [(each, j) for each in candidates for j in range(len(each.evidence))]
        penalty = np.array([each.penalty * self._design_effect(each.evidence[j]) for each, j in places])
        transient = np.array([j in each.transient for each, j in places], bool)
        weights = np.zeros(len(evidence))
        if last is not None:
            weights[: len(last.weights)] = last.weights

        def fitted(terms: Array, base: Array, with_offsets: bool) -> WeightFit:
            own, rows = [evidence[j] for j in np.flatnonzero(terms)], slice(self.judged)
            start = last and last._replace(weights=weights[terms])
            fit = fit_weights(
                own, self.y[rows], self.weights[rows], base, penalty[terms], start, with_offsets, self.map
            )
            weights[terms] = fit.weights
            return fit

        log_prior = np.log(np.maximum(self.totals / self.totals.sum(), 1e-6))
        lasting = fit = fitted(~transient, log_prior[:, None], True)
        if transient.any():
            fit = fitted(transient, lasting.scores, False)
        return fit._replace(weights=weights, offsets=lasting.offsets)

    def gain(self, evidence: Array, fit: WeightFit) -> float:
        """Estimate, by a score test, how many nats one more term would take off a fit's total loss."""
        slope, probabilities = float(np.vdot(evidence, fit.residuals)), np.exp(fit.scores)
        centred = evidence - (probabilities * evidence).sum(axis=0)
        curvature = float((probabilities * centred**2).sum(axis=0) @ self.weights[: self.judged])
        return max(slope, 0) ** 2 / (2 * curvature + 1)
