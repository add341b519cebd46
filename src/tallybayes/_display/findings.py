"""Work out what to draw of an evaluation: its measures beside their baselines, and how far each holds."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tallybayes._dataset.rows import Rows
from tallybayes._display.charts import PlotArea, Scale
from tallybayes._display.odds import Odds
from tallybayes._model.model import Model
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.explanation import explain_rows
from tallybayes._tasks.measures import threshold_table
from tallybayes._tasks.report import Reliability, ReportTotals, RowName, interval
from tallybayes._types import Label

_ENOUGH_ROWS = 100  # to vouch for the probabilities
_TOLERATED_GAP = 0.02  # between a probability and how often it comes true, beyond what chance explains
_TOLERATED_SHARE = 0.2  # of a rare class's rows, for which two points would be no test at all
_FLUKE = 0.001  # at most the chance that a calibrated model makes a mistake that is called extreme
_NAMED = 4  # classes in a sentence of the verdict
_FEWEST_MISTAKES = 10


class Curves(NamedTuple):
    """The curves of one class against the rest. Lines are SVG points."""

    roc: str
    roc_auc: float
    precision_recall: str
    average_precision: float
    false_positive_rate: float  # where the model now decides


class Findings:
    """All that an evaluation alone can say."""

    square = PlotArea(Scale(0, 1, 56, 452), Scale(0, 1, 270, 10))

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.rows, self.labels = evaluation, evaluation.rows, evaluation.labels
        self.classes, self.positive, self.cells = evaluation.classes, evaluation.positive, evaluation.cells()
        self.confusions = [cell for cell in self.cells if cell.true != cell.predicted]
        self.wrong = sum(cell.rows for cell in self.confusions)
        self.unsure = evaluation.unsure() if evaluation.answered < 1 else []
        answered = sum(cell.rows for cell in self.cells)
        self.low, self.high = interval(answered - self.wrong, answered)

        self.actual = np.array([own["rows"] for own in self.classes.values()])
        # The baseline gets the same rows as the model, or leaving out the hard ones would beat it.
        given = self.actual - (self.unsure or 0)
        self.majority, self.baseline = self.labels[given.argmax()], given.max() / (answered or 1)
        shares = self.actual[self.actual > 0] / self.rows
        self.baseline_log_loss = float(shares @ np.log(1 / shares))

        recalls = {label: own["recall"] for label, own in self.classes.items() if own["rows"]}
        self.mean_recall = sum(recalls.values()) / len(recalls)
        self.tested = sorted(recalls, key=recalls.__getitem__)  # the hardest to find first
        self.unknown = [label for label in recalls if label in evaluation.unknown]
        known = [label for label in self.tested if label not in evaluation.unknown]
        self.missed = [label for label in known if recalls[label] < 0.5]
        self.named = [self.positive] * (self.positive is not None) + (self.missed or known[:1])[:_NAMED]

    @cached_property
    def baseline_cost(self) -> float:
        """The mean cost of the cheapest fixed answer."""
        return float((self.actual @ self.evaluation.settings.losses(self.labels)).min() / self.rows)

    def false_positive_rate(self, label: Label) -> float:
        alarms = sum(rows for _, predicted, rows in self.confusions if self.labels[predicted] == label)
        return alarms / (self.rows - self.classes[label]["rows"] or 1)

    def curves(self, labels: list[Label]) -> dict[Label, Curves]:
        found = {}
        for label in labels:
            if (curve := self.evaluation.curve(label)) is not None:
                recall = np.append(0, curve.recall)
                found[label] = Curves(
                    self.square.line(np.append(0, curve.false_positive_rate), recall),
                    curve.roc_auc(),
                    # A precision holds for all the recall that its threshold gains, so the line has steps.
                    self.square.line(recall.repeat(2)[1:-1], curve.precision.repeat(2)),
                    curve.average_precision(),
                    self.false_positive_rate(label),
                )
        return found

    def threshold_tables(self) -> dict[Label, list[dict[str, Any]]]:
        """Return the table of the positive class or, without one, of the classes that are hardest to find."""
        curves = {
            label: self.evaluation.curve(label) for label in self.named[: 2 - (self.positive is not None)]
        }
        return {label: threshold_table(curve) for label, curve in curves.items() if curve is not None}


class ReportFindings(Findings):
    """Findings with what needs the model too: the calibration, and the evidence of the mistakes."""

    def __init__(self, model: Model, totals: ReportTotals, seen_before: bool = False) -> None:
        super().__init__(totals.measures.evaluation())
        self.seen_before = seen_before
        tested = set(self.tested)
        self.untested = [label for label in model.classes if label not in tested]
        self.likeliest = Reliability(totals.likeliest)
        self.reliability = dict(zip(model.classes, map(Reliability, totals.by_class), strict=True))
        self.gap = max(each.gap for each in (self.likeliest, *self.reliability.values()))
        self.misjudged = self._misjudged()
        self.named += self.misjudged[:_NAMED]
        self.extreme_odds = self.rows / _FLUKE
        self._surest_mistake = max((each.log_odds for each in totals.mistakes), default=-math.inf)

        shown = max(_FEWEST_MISTAKES, len({each.kind for each in totals.mistakes}))
        self.mistakes: dict[tuple[Label, Label], list[tuple[RowName, Odds]]] = {}  # by true and predicted
        for (true, predicted), _, name, row in totals.mistakes[:shown]:
            odds = Odds(explain_rows(model, Rows.of(row))[0], rival=model.classes[true])
            self.mistakes.setdefault((odds.rival, model.classes[predicted]), []).append((name, odds))
        self.confused = {(self.labels[true], self.labels[k]): rows for true, k, rows in self.confusions}

    def _tolerance(self, own: Reliability) -> float:
        """Return by how many rows a class's probabilities may be off."""
        return min(_TOLERATED_GAP * self.rows, max(_TOLERATED_SHARE * own.whole.share * self.rows, 3))

    def _misjudged(self) -> list[Label]:
        """List the classes whose own probabilities fail, worst first. Together, such errors can cancel."""
        excess = {
            label: (own.over + own.under) / self._tolerance(own) for label, own in self.reliability.items()
        }
        # Two classes fail alike, and the positive one is the one to name.
        order = sorted(excess, key=lambda label: (label != self.positive, -excess[label]))
        return [label for label in order if excess[label] > 1]

    def is_biased(self, label: Label) -> bool:
        """Say whether even the class's mean probability is not its share of the rows."""
        return self.reliability[label].bias > self._tolerance(self.reliability[label])

    def calibration(self) -> str:
        """Judge the probabilities as "over", "under", "classes", "extreme", "unknown" or "sound"."""
        if self.likeliest.over + self.likeliest.under > _TOLERATED_GAP * self.rows:
            return "over" if self.likeliest.over > self.likeliest.under else "under"
        if self.misjudged:
            return "classes"
        if self._surest_mistake > math.log(self.extreme_odds):
            return "extreme"
        return "sound" if self.rows >= _ENOUGH_ROWS and self.likeliest.gap < 0.05 else "unknown"
