"""Work out what to draw of an evaluation: its measures beside their baselines, and how far each holds."""

import math
from typing import Any

import numpy as np

from tallybayes._dataset.rows import Rows
from tallybayes._display.charts import PlotArea, Scale
from tallybayes._display.odds import Odds
from tallybayes._model.model import Model
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.explanation import explain_rows
from tallybayes._tasks.measures import Curve, threshold_table
from tallybayes._tasks.report import Reliability, ReportTotals, RowName
from tallybayes._types import Label

_ENOUGH_ROWS = 100  # Fewer rows cannot vouch for the probabilities.
_TOLERATED_GAP = 0.02  # A probability may be this far from how often it comes true, beyond chance.
_TOLERATED_SHARE = 0.2  # A rare class may be off by this share of its rows, as that gap would be no test.
_FLUKE = 0.001  # A calibrated model has at most this chance of a mistake that is called extreme.
_NAMED = 4  # A sentence of the verdict names up to this many classes.
_FEWEST_MISTAKES = 10


class Findings:
    """The figures and curves of a page that can be worked out from an evaluation alone."""

    square = PlotArea(Scale(0, 1, 56, 452), Scale(0, 1, 270, 10))

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.rows, self.labels = evaluation, evaluation.rows, evaluation.labels
        self.classes, self.positive, self.cells = evaluation.classes, evaluation.positive, evaluation.cells()
        self.confusions = [cell for cell in self.cells if cell.true != cell.predicted]
        self.wrong = sum(cell.rows for cell in self.confusions)
        self.unsure = evaluation.unsure() if evaluation.answered < 1 else []

        self.actual = np.array([own["rows"] for own in self.classes.values()])
        shares = self.actual[self.actual > 0] / self.rows
        self.baseline_log_loss = float(shares @ np.log(1 / shares))

        recalls = {label: own["recall"] for label, own in self.classes.items() if own["rows"]}
        self.mean_recall = sum(recalls.values()) / len(recalls)
        self.tested = sorted(recalls, key=recalls.__getitem__)  # The hardest to find comes first.
        self.unknown = [label for label in recalls if label in evaluation.unknown]
        known = [label for label in self.tested if label not in evaluation.unknown]
        self.missed = [label for label in known if recalls[label] < 0.5]
        self.named = [self.positive] * (self.positive is not None) + (self.missed or known[:1])[:_NAMED]

    def false_positive_rate(self, label: Label) -> float:
        """Return the share of the other classes' rows that the model now gives this class."""
        alarms = sum(rows for _, predicted, rows in self.confusions if self.labels[predicted] == label)
        return alarms / (self.rows - self.classes[label]["rows"] or 1)

    def curves(self, labels: list[Label]) -> dict[Label, Curve]:
        """Return the curve of each of these classes against the rest, where the rows give one."""
        return {label: curve for label in labels if (curve := self.evaluation.curve(label)) is not None}

    def roc_line(self, curve: Curve) -> str:
        """Return the SVG points of recall against the false-positive rate."""
        return self.square.line(np.append(0, curve.false_positive_rate), np.append(0, curve.recall))

    def precision_recall_line(self, curve: Curve) -> str:
        """Return the SVG points of steps, since a precision holds for all the recall that it gains."""
        return self.square.line(np.append(0, curve.recall).repeat(2)[1:-1], curve.precision.repeat(2))

    def threshold_tables(self) -> dict[Label, list[dict[str, Any]]]:
        """Return the table of the positive class or, without one, of the classes that are hardest to find."""
        curves = self.curves(self.named[: 2 if self.positive is None else 1])
        return {label: threshold_table(curve) for label, curve in curves.items()}


class ReportFindings(Findings):
    """The findings of a report, which add the calibration and the evidence of the mistakes."""

    def __init__(self, model: Model, evaluation: Evaluation, totals: ReportTotals) -> None:
        super().__init__(evaluation)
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
        # The mistakes are grouped by their true and predicted class.
        self.mistakes: dict[tuple[Label, Label], list[tuple[RowName, Odds]]] = {}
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
