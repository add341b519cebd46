"""Gather what a report needs beyond an evaluation: the calibration, and the surest mistakes."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset, added
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError
from tallybayes._model.model import Model
from tallybayes._model.policy import log_odds_of
from tallybayes._tasks.evaluation import check_positive, evaluation_of, totals_of
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.measures import interval
from tallybayes._tasks.overlap import Overlap, total_and_overlap
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._types import Array, Label

BANDS = 10  # of probability


def _count_bands(probabilities: Array, hits: Array, weights: Array) -> Array:
    """Count, in each band, the rows, their summed probability, and those in which it came true."""
    band = np.minimum((probabilities * BANDS).astype(np.int64), BANDS - 1)
    return np.array([np.bincount(band, weights * each, BANDS) for each in (1, probabilities, hits)])


class Band(NamedTuple):
    """Rows that were given about the same probability."""

    start: float
    rows: float
    probability: float  # their mean
    share: float  # in which it came true
    low: float  # and the interval of that share
    high: float


def _band(start: float, rows: float, summed: float, hits: float) -> Band:
    return Band(start, rows, summed / rows, hits / rows, *interval(hits, rows))


def _excess(bands: list[Band]) -> tuple[float, float]:
    """Return by how many rows the probabilities lie above the intervals, and below them."""
    return (
        sum(band.rows * max(band.probability - band.high, 0) for band in bands),
        sum(band.rows * max(band.low - band.probability, 0) for band in bands),
    )


class Reliability:
    """Whether probabilities come true as often as they say, from the counts of their bands."""

    def __init__(self, counts: Array) -> None:
        self.bands = [_band(b / BANDS, *own) for b, own in enumerate(counts.T.tolist()) if own[0]]
        self.whole = _band(0, *counts.sum(axis=1).tolist())
        self.gap = float(np.abs(counts[1] - counts[2]).sum() / self.whole.rows)
        # A small bias in one direction can hide within every band's interval, but not within the whole's.
        self.over, self.under = map(max, _excess(self.bands), _excess([self.whole]))
        self.bias = sum(_excess([self.whole]))


MOST_MISTAKES = 30


class RowName(NamedTuple):
    """How a reader finds a row."""

    source: str
    number: int  # counted from 1
    kept: dict[str, Any]  # by column


class Mistake(NamedTuple):
    """A row that was given a wrong class."""

    kind: tuple[int, int]  # the true class and the predicted one
    log_odds: float  # of the predicted class against all the others
    name: RowName
    row: Table


def _in_turns(kinds: list[Any], log_odds: list[float]) -> list[int]:
    """Choose the mistakes to keep: the surest of each kind, then the second surest of each, and so on."""
    seen: Counter[Any] = Counter()
    turns = {}
    for i in sorted(range(len(kinds)), key=lambda i: -log_odds[i]):
        turns[i] = seen[kinds[i]]
        seen[kinds[i]] += 1
    return sorted(turns, key=turns.__getitem__)[:MOST_MISTAKES]


class ReportTotals:
    """What a report counts of each batch, and adds up. It does not grow with the rows."""

    def __init__(self, positive: Label, batch: Scored) -> None:
        self.measures = totals_of(positive, batch)
        logs, truth, weights = batch.log_probabilities, batch.truth, batch.rows.labels.row_weights()
        probabilities, policy, table = np.exp(logs), batch.scorer.policy, batch.rows.table
        self.likeliest = _count_bands(probabilities.max(axis=1), logs.argmax(axis=1) == truth, weights)
        self.by_class = np.array(
            [_count_bands(own, truth == k, weights) for k, own in enumerate(probabilities.T)]
        )
        decisions = policy.decide(logs, probabilities, batch.informed)
        rows = np.flatnonzero(
            (truth != decisions) & (truth >= 0) & (decisions != policy.unsure) & (weights > 0)
        )
        kinds = list(zip(truth[rows].tolist(), decisions[rows].tolist(), strict=True))
        log_odds = log_odds_of(logs[rows], logs.shape[1])[np.arange(len(rows)), decisions[rows]].tolist()
        self.mistakes = [
            Mistake(kinds[i], log_odds[i], _row_name(batch.rows, int(rows[i])), table[rows[[i]]])
            for i in _in_turns(kinds, log_odds)
        ]

    def absorb(self, other: "ReportTotals") -> None:
        added(vars(self), vars(other))
        kept = _in_turns([each.kind for each in self.mistakes], [each.log_odds for each in self.mistakes])
        self.mistakes = [self.mistakes[i] for i in kept]


def report_totals(
    model: Model, data: Dataset, positive: Label, keep: Sequence[str], n_jobs: int | None
) -> tuple[Evaluation, ReportTotals, Overlap]:
    """Return the evaluation and the totals of some labelled rows, and how many the model has learned."""
    check_positive(positive, [model])
    work = scoring(model, partial(ReportTotals, positive), n_jobs)
    totals, overlap = total_and_overlap(model, data.bind(model, keep=keep).numbered(), work, n_jobs)
    if not (evaluation := evaluation_of(totals.measures, model, positive)).rows:
        raise InputError("There are no rows to report on. Pass at least one, with a weight above zero.")
    return evaluation, totals, overlap


def file_name(path: str) -> str:
    """Return a file's name without its folders, which mean nothing to whoever is sent the page."""
    return path and os.path.basename(os.path.abspath(path))


def _row_name(rows: Rows, row: int) -> RowName:
    source, number = rows.origin(row)
    return RowName(file_name(source), number + 1, {} if rows.kept is None else rows.kept.row(row, named=True))
