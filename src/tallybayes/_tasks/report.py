"""Gather what a report needs beyond an evaluation: the calibration, and the surest mistakes.

The evaluation comes first, and says which kinds of mistake are commonest. A second pass then keeps the rows
of those kinds alone, so memory grows with neither the rows nor the pairs of classes.
"""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset, added
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, collecting_notes
from tallybayes._model.model import Model
from tallybayes._model.policy import to_probabilities
from tallybayes._model.settings import class_index
from tallybayes._tasks.calibration import Calibration, count_bands
from tallybayes._tasks.evaluation import evaluation_and_overlap
from tallybayes._tasks.evaluation.labels import MultiLabelEvaluation, label_counts
from tallybayes._tasks.measures import Ranking, as_count, ratio
from tallybayes._tasks.overlap import Overlap
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._tasks.tradeoffs import Tradeoff
from tallybayes._types import Array, Label

_MOST_KINDS = 30
_FEWEST_MISTAKES = 10  # If there are fewer kinds, each gets several mistakes.


class Kind(NamedTuple):
    """A kind of mistake. With several labels, one side is None: a label was missed, or wrongly given."""

    true: Label
    predicted: Label


class RowName(NamedTuple):
    """How a reader finds a row."""

    source: str
    number: int  # This counts from 1.
    kept: dict[str, Any]  # These cells go by column.


class Mistake(NamedTuple):
    """A row that was given a wrong answer."""

    kind: Kind
    log_odds: float  # These are the odds that the model gave its wrong answer.
    name: RowName
    row: Table
    labels: list[Label]  # With several labels, these are the row's true ones.


def kinds_of_mistake(evaluation: Any) -> dict[Kind, float]:
    """Count the rows of each kind of mistake, commonest first."""
    if not isinstance(evaluation, MultiLabelEvaluation):
        labels, cells = evaluation.labels, evaluation.cells()
        return {Kind(labels[true], labels[k]): rows for true, k, rows in cells if true != k}
    counts = {}
    for label, (right, given, true) in label_counts(evaluation).items():
        for kind, rows in (Kind(label, None), true), (Kind(None, label), given):
            if not math.isclose(rows, right):
                counts[kind] = as_count(rows - right)
    return dict(sorted(counts.items(), key=lambda pair: -pair[1]))


def _shown_kinds(evaluation: Any, positive: Label) -> list[Kind]:
    """Choose the commonest kinds that have evidence to show, as labels that the model lacks have none."""
    kinds = [kind for kind in kinds_of_mistake(evaluation) if kind.true not in evaluation.unknown]
    if not isinstance(evaluation, MultiLabelEvaluation):
        return kinds[:_MOST_KINDS]
    # Misses would crowd out the labels that are wrongly given, and common labels the positive one.
    first = sorted(kinds, key=lambda kind: positive is None or positive not in kind)
    missed = [kind for kind in first if kind.predicted is None][: _MOST_KINDS // 2]
    given = [kind for kind in first if kind.true is None][: _MOST_KINDS // 2]
    return [kind for kind in kinds if kind in missed or kind in given]


def _in_turns(kinds: list[Kind], log_odds: list[float], most: int) -> list[int]:
    """Choose the mistakes to keep: the surest of each kind, then the second surest of each, and so on."""
    seen: Counter[Kind] = Counter()
    turns = {}
    for i in sorted(range(len(kinds)), key=lambda i: -log_odds[i]):
        turns[i] = seen[kinds[i]]
        seen[kinds[i]] += 1
    return sorted(turns, key=turns.__getitem__)[:most]


class _Decided(NamedTuple):
    """A batch's decisions, in one form for both kinds of model. Each array goes by row and class."""

    probabilities: Array
    truth: Array
    sureness: Array  # A mistake has its log odds here, and every other cell minus infinity.

    @classmethod
    def of(cls, batch: Scored) -> "_Decided":
        policy, log_odds = batch.scorer.policy, batch.log_odds
        if batch.model.multilabel:
            probabilities, truth, given = to_probabilities(log_odds), batch.truth, policy.reached(log_odds)
            wrong, log_odds = truth != given, np.where(given, log_odds, -log_odds)
        else:
            probabilities, classes = np.exp(batch.log_probabilities), np.arange(log_odds.shape[1])
            decisions = policy.decide(batch.log_probabilities, probabilities, batch.informed)
            truth, given = batch.truth[:, None] == classes, decisions[:, None] == classes
            wrong = given & ~truth & (batch.truth >= 0)[:, None]
        wrong &= batch.rows.labels.row_weights()[:, None] > 0
        sureness = np.where(wrong, np.maximum(log_odds, -np.finfo(float).max), -np.inf)
        return cls(probabilities, truth, sureness)

    def surest(self, true: int | None, predicted: int | None) -> Iterator[tuple[int, float]]:
        """Yield the rows and log odds of the surest mistakes of one kind, given by its classes' indexes."""
        column = true if predicted is None else predicted
        sureness = self.sureness[:, column]
        own = ~self.truth[:, column] if true is None else self.truth[:, true]
        rows = np.flatnonzero(own & (sureness > -np.inf))
        rows = rows[np.argsort(-sureness[rows], kind="stable")[:_FEWEST_MISTAKES]]
        return zip(rows.tolist(), sureness[rows].tolist(), strict=True)


class ReportTotals:
    """What a report counts of each batch, and adds up. It does not grow with the rows."""

    def __init__(self, kinds: list[Kind], positive: Label, batch: Scored) -> None:
        decided, weights = _Decided.of(batch), batch.rows.labels.row_weights()
        best = batch.log_odds.argmax(axis=1)[:, None]
        chance, hit = (np.take_along_axis(each, best, 1) for each in (decided.probabilities, decided.truth))
        self.likeliest = count_bands(chance, hit, weights)[0]
        self.by_class = count_bands(decided.probabilities, decided.truth, weights)
        self.squared_weights = float(weights @ weights)
        self.surest_mistake = float(decided.sureness.max())
        self.rankings = _ranked_labels(positive, batch) if batch.model.multilabel else {}

        index = {label: k for k, label in enumerate(batch.scorer.classes)}
        found = [(kind, *each) for kind in kinds for each in decided.surest(*map(index.get, kind))]
        self.most = max(len(kinds), _FEWEST_MISTAKES)
        kept = _in_turns([each[0] for each in found], [each[2] for each in found], self.most)
        self.mistakes = [_mistake(batch, *found[i]) for i in kept]

    def absorb(self, other: "ReportTotals") -> None:
        self.likeliest += other.likeliest
        self.by_class += other.by_class
        self.squared_weights += other.squared_weights
        self.surest_mistake = max(self.surest_mistake, other.surest_mistake)
        added(self.rankings, other.rankings)
        both = self.mistakes + other.mistakes
        kept = _in_turns([each.kind for each in both], [each.log_odds for each in both], self.most)
        self.mistakes = [both[i] for i in kept]


def _ranked_labels(positive: Label, batch: Scored) -> dict[Label, Ranking]:
    """Rank the rows by any positive label and, under the key None, every pair of a row and a label."""
    weights, rankings = batch.rows.labels.weights, {}
    rows = slice(None) if weights is None else weights > 0
    columns: dict[Label, Any] = {} if positive is None else {positive: [batch.scorer.classes.index(positive)]}
    for label, own in (columns | {None: slice(None)}).items():
        scores, hits = batch.log_odds[rows][:, own], batch.truth[rows][:, own]
        each = None if weights is None else weights[rows].repeat(scores.shape[1])
        rankings[label] = Ranking().add(scores.ravel(), hits.ravel(), each)
    return rankings


def _mistake(batch: Scored, kind: Kind, row: int, log_odds: float) -> Mistake:
    rows = batch.rows
    labels = next(iter(rows.labels.select(slice(row, row + 1)).lists())) if batch.model.multilabel else []
    return Mistake(kind, log_odds, _row_name(rows, row), rows.table[np.array([row])], labels)


def file_name(path: str) -> str:
    """Return a file's name without its folders, which mean nothing to whoever is sent the page."""
    if os.path.exists(path) and Path(path).is_fifo():  # Only workers may be able to see the file.
        return "a pipe"
    return path and os.path.basename(os.path.abspath(path))


def _row_name(rows: Rows, row: int) -> RowName:
    source, number = rows.origin(row)
    return RowName(file_name(source), number + 1, {} if rows.kept is None else rows.kept.row(row, named=True))


class Trial(NamedTuple):
    """All that a report knows of how a model does on some labelled rows."""

    evaluation: Any  # This is an Evaluation or a MultiLabelEvaluation.
    overlap: Overlap
    positive: Label
    calibration: Calibration
    mistakes: list[Mistake]  # The commonest kind comes first, and the surest within a kind.
    label_tradeoffs: dict[Label, Tradeoff]  # With several labels, that of all together has the key None.


def trial(model: Model, data: Dataset, positive: Label, keep: Sequence[str], n_jobs: int | None) -> Trial:
    """Evaluate a model on some rows, and gather its calibration and its mistakes."""
    if positive is not None:
        positive = model.labels[class_index(positive, model.labels, "The positive class")]
    evaluation, overlap = evaluation_and_overlap(model, data, None if model.multilabel else positive, n_jobs)
    if not evaluation.rows:
        raise InputError("There are no rows to report on. Pass at least one, with a weight above zero.")
    kinds = _shown_kinds(evaluation, positive)
    work = scoring(model, partial(ReportTotals, kinds, positive), n_jobs)
    with collecting_notes():  # The first pass has given the notes.
        totals = data.bind(model, keep=keep).numbered().total(work)
    # As in the verdict, weighted rows count as a sample whose size no scaling of the weights changes.
    worth = ratio(evaluation.rows, totals.squared_weights) or 1.0
    by_class = dict(zip(model.labels, worth * totals.by_class, strict=True))
    decisions = len(by_class) if model.multilabel else 1
    return Trial(
        evaluation,
        overlap,
        positive if model.multilabel else evaluation.positive,
        Calibration(worth * totals.likeliest, by_class, totals.surest_mistake, decisions),
        sorted(totals.mistakes, key=lambda each: (kinds.index(each.kind), -each.log_odds)),
        _label_tradeoffs(model, evaluation, totals.rankings),
    )


def _label_tradeoffs(model: Model, evaluation: Any, rankings: dict[Label, Ranking]) -> dict[Label, Tradeoff]:
    """Return the tradeoff of each ranking whose rows have both hits and misses."""
    with model.scorer() as scorer:
        written, thresholds = scorer.policy.written, scorer.policy.label_thresholds
    tradeoffs = {}
    for label, ranking in rankings.items():
        ranked = [(k, each) for k, each in enumerate(model.labels) if label in (None, each)]
        present = Counter(written.get(k, thresholds[each]) for k, each in ranked).most_common(1)[0][0]
        counts = (own for each, own in label_counts(evaluation).items() if label in (None, each))
        (right, given, true), curve = sum(counts, np.zeros(3)).tolist(), ranking.curve()
        if curve.hits[-1] and curve.misses[-1]:
            # No threshold finds a label that the model lacks.
            whole = curve.completed(true, curve.misses[-1])
            tradeoffs[label] = Tradeoff(whole, right, given - right, present)
    return tradeoffs
