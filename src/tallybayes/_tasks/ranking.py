"""Rank the cases that a threshold decides, and say how many independent ones they are worth.

One row's labels may be right or wrong together, and so may one group's rows. They are tested as if they
always were. That divides their number by Kish's design effect: the sum of the squares of the clumps' sizes,
over their sum.
"""

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallybayes._dataset.folds import split_keys
from tallybayes._kernels.scoring import CERTAIN
from tallybayes._model.policy import Policy
from tallybayes._tasks.copies import Copies
from tallybayes._tasks.measures import Curve, Ranking
from tallybayes._tasks.scoring import Scored, truth_of
from tallybayes._types import Array, Label

_DECIMALS = 6  # log odds that differ by less are tied, so that no threshold is left to rounding errors


@dataclass
class Ranked:
    """The cases that a threshold decides: rows or, for all labels together, pairs of a row and a label."""

    rows: int  # Copies are not counted, here or in `cases`.
    copies: int
    unknown: set[Label]
    cases: Ranking = field(default_factory=Ranking)
    with_copies: Ranking = field(default_factory=Ranking)  # This stays empty if there are no copies.
    # This has the squares of the rows' sizes at each threshold, and stays empty where each row is one case.
    squares: Ranking = field(default_factory=Ranking)
    # If rows have groups, each batch gives its rows' groups, scores and numbers of hits.
    members: list[Array] = field(default_factory=list)

    def clump(self, curve: Curve, measure: str) -> Any:
        """Return the design effect: for a precision or an accuracy at each step, or else once."""
        of_labels: Any = 1
        if together := len(squares := self.squares.curve().rows):
            of_labels = squares / curve.rows if measure == "min_precision" else squares[-1] / curve.hits[-1]
        if not self.members or not len(curve.rows):
            return of_labels
        groups, scores, hits = np.hstack(self.members)
        groups = np.unique(groups, return_inverse=True)[1]
        if together or measure in ("max_fpr", "min_recall"):
            sizes = 1 - hits if measure == "max_fpr" else hits
            return of_labels * max(np.square(np.bincount(groups, sizes)).sum() / max(sizes @ sizes, 1), 1)
        order = np.lexsort((-scores, groups))
        ranks = np.arange(len(order)) - groups[order].searchsorted(groups[order])
        # A group's nth row adds 2n - 1 to its square.
        return Ranking().add(scores[order], ranks < 0, 2.0 * ranks + 1).curve().rows / curve.rows


def rank(measure: str, positive: Label, copies: Copies, grouped: bool, batch: Scored) -> Ranked:
    """Rank by the log odds of the positive class, or else of every label or of each row's favourite class.

    The tests count rows, and not their weights.
    """
    labels, counted = batch.rows.labels, copies.counted(batch.rows)
    ranked = Ranked(
        int(counted.sum()), int((~counted).sum()), set(labels.classes).difference(batch.scorer.classes)
    )
    scores, hits, tested = _cases(positive, batch)
    scores, together = scores.round(_DECIMALS), batch.model.multilabel and positive is None
    sizes = np.diff(labels.bounds) if together else hits
    rankings = [(ranked.cases, tested & counted)]
    if len(copies.extra):
        rankings.append((ranked.with_copies, tested))
    for ranking, rows in rankings:
        ranking.add(scores[rows].ravel(), hits[rows].ravel())
        if together and measure == "min_recall":
            never = sizes[rows].sum() - hits[rows].sum()  # No threshold finds a label that the model lacks.
            ranking.add(np.full(never, -np.inf), np.ones(never, bool))
    rows = tested & counted
    if together:
        _count_squares(ranked.squares, measure, scores[rows], sizes[rows])
    if grouped:
        codes, keys = split_keys(batch.rows)
        groups = np.array([zlib.crc32(key.encode(errors="replace")) for key in keys])[codes]
        ranked.members.append(np.array([groups, scores.max(axis=1) if together else scores, sizes])[:, rows])
    return ranked


def _cases(positive: Label, batch: Scored) -> tuple[Array, Array, Array]:
    """Return the cases' scores, whether each is a hit, and a mask of the rows that a threshold decides."""
    classes, log_odds = batch.scorer.classes, batch.log_odds
    every = np.ones(len(log_odds), bool)
    if positive is not None:
        truth = truth_of(batch.rows.labels, [positive])
        # The model of a fold may lack a rare class.
        scores = log_odds[:, classes.index(positive)] if positive in classes else every * -CERTAIN
        return scores, truth[:, 0] if batch.model.multilabel else truth == 0, every
    if batch.model.multilabel:
        return np.minimum(log_odds, CERTAIN), batch.truth, every
    policy = Policy(batch.model.settings.without_thresholds(), classes)
    favourites, scores = policy.favourites(log_odds, np.exp(batch.log_probabilities))
    return scores, batch.truth == favourites, batch.informed  # Any other row is unsure at any threshold.


def _count_squares(squares: Ranking, measure: str, scores: Array, sizes: Array) -> None:
    """Count the squares of how many labels each row has, for a recall, or is given, for a precision."""
    if measure == "min_precision":  # a row's nth label adds 2n - 1 to the square
        added = np.tile(np.arange(2.0 * scores.shape[1] - 1, 0, -2), len(scores))
        squares.add(np.sort(scores, axis=1).ravel(), np.zeros(scores.size, bool), added)
    elif sizes.any():
        squares.add(np.zeros(1), np.zeros(1, bool), np.array([float(sizes @ sizes)]))
