"""Work out what to draw of an evaluation: its measures beside their baselines, and how far each holds."""

import math
from typing import Any, NamedTuple

import numpy as np

from tallybayes._dataset.rows import Rows
from tallybayes._display.charts import PlotArea, Scale
from tallybayes._display.odds import Odds, odds_of_labels
from tallybayes._formats import number
from tallybayes._model.model import Model
from tallybayes._model.settings import Threshold, threshold_between, to_log_odds
from tallybayes._tasks.evaluation.classes import Evaluation, tradeoff_of
from tallybayes._tasks.evaluation.labels import MultiLabelEvaluation
from tallybayes._tasks.explanation import explain_rows
from tallybayes._tasks.measures import Curve
from tallybayes._tasks.report import Kind, Mistake, Trial, kinds_of_mistake
from tallybayes._tasks.tradeoffs import Tradeoff
from tallybayes._types import Label

_NAMED = 4  # A sentence of the verdict names up to this many classes.
_NEAR = 0.005  # A threshold that is shown as about a probability is within these log odds of it.
_LETTER, _PADDING = 7.5, 10  # A table's letter is at most about so many pixels wide, and a cell so much more.


class Findings:
    """What a page draws of an evaluation of either kind. Where it says class, a label will do."""

    square = PlotArea(Scale(0, 1, 56, 452), Scale(0, 1, 270, 10))
    multilabel: bool
    nouns: tuple[str, str]

    def __init__(self, evaluation: Any, classes: dict[Label, Any], positive: Label) -> None:
        self.evaluation, self.rows = evaluation, evaluation.rows
        self.classes, self.positive = classes, positive
        self.labels, self.actual = list(classes), np.array([own["rows"] for own in classes.values()])
        self.kinds = kinds_of_mistake(evaluation)
        # The hardest to find comes first and, in a tie, the commonest.
        tested = (label for label, own in classes.items() if own["rows"])
        self.tested = sorted(tested, key=lambda label: (classes[label]["recall"], -classes[label]["rows"]))
        self.unknown = [label for label in classes if label in evaluation.unknown]
        known = [label for label in self.tested if label not in evaluation.unknown]
        self.missed = [label for label in known if classes[label]["recall"] < 0.5]
        self.named = [positive] * (positive is not None) + (self.missed or known[:1])[:_NAMED]

    @staticmethod
    def readable(threshold: Threshold) -> Threshold:
        """Write a threshold in log odds as a nearby probability, unless it is too extreme for one."""
        if not isinstance(threshold, str):
            return threshold
        near = threshold_between(to_log_odds(threshold) - _NEAR, to_log_odds(threshold) + _NEAR)
        return threshold if isinstance(near, str) else f"≈{near}"

    def roc_line(self, curve: Curve) -> str:
        """Return the SVG points of recall against the false-positive rate."""
        return self.square.line(np.append(0, curve.false_positive_rate), np.append(0, curve.recall))

    def precision_recall_line(self, curve: Curve) -> str:
        """Return the SVG points of steps, since a precision holds for all the recall that it gains."""
        return self.square.line(np.append(0, curve.recall).repeat(2)[1:-1], curve.precision.repeat(2))


class MatrixLayout(NamedTuple):
    """How the confusion matrix is cut into blocks of columns, so that each fits some width."""

    blocks: list[list[int]]
    turned: bool  # This is true if the columns' names must run upwards.
    stacked: bool  # This is true if each row's name needs a line above its figures.


class ClassFindings(Findings):
    """The findings of a model that gives each row one class."""

    multilabel, nouns = False, ("class", "classes")

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation, evaluation.classes, evaluation.positive)
        self.cells = evaluation.cells()
        self.unsure = evaluation.unsure() if evaluation.answered < 1 else []
        shares = self.actual[self.actual > 0] / self.rows
        self.baseline_log_loss = float(shares @ np.log(1 / shares))
        self.mean_recall = sum(self.classes[label]["recall"] for label in self.tested) / len(self.tested)

    def charted(self, labels: list[Label]) -> dict[Label, Tradeoff]:
        """Return the tradeoff of each of these classes against the rest, where the rows give one."""
        return {label: own for label in labels if (own := tradeoff_of(self.evaluation, label)) is not None}

    def tabled(self) -> dict[Label, Tradeoff]:
        """Return the tradeoff of the positive class or, without one, of those that are hardest to find."""
        return self.charted(self.named[: 2 if self.positive is None else 1])

    def matrix_layout(self, width: float) -> MatrixLayout:
        """Lay out the confusion matrix, and any column of unsure rows, for a width in pixels."""
        answers = [*self.labels, *[self.evaluation.settings.unsure] * bool(self.unsure)]
        words = [len(word) for label in answers for word in str(label).split()]
        figures = [len(number(rows)) for rows in [10, *(cell.rows for cell in self.cells), *self.unsure]]
        name, corner, figure = (
            letters * _LETTER + _PADDING
            for letters in (max(words, default=0), len("predicted →"), max(figures))
        )
        stacked = name > 0.42 * width
        room = width - (corner if stacked else max(name, corner))
        count = math.ceil(len(answers) / max(room // figure, 1))
        blocks = [block.tolist() for block in np.array_split(np.arange(len(answers)), count)]
        return MatrixLayout(blocks, len(blocks[0]) * name > room, stacked)


class LabelFindings(Findings):
    """The findings of a model that gives each row any number of labels. Only a report has tradeoffs."""

    multilabel, nouns = True, ("label", "labels")

    def __init__(self, evaluation: MultiLabelEvaluation, trial: Trial | None = None) -> None:
        super().__init__(evaluation, evaluation.labels, trial.positive if trial else None)
        self._tradeoffs = trial.label_tradeoffs if trial else {}
        self.worst = sorted(self.labels, key=lambda k: (self.classes[k]["f1"], -self.classes[k]["rows"]))
        self.given = sum(own["given"] for own in self.classes.values())
        shares = self.actual / self.rows
        self.baseline_at_1 = float(shares.max(initial=0))
        # No fixed answer has a higher F1 for a label than giving it to every row.
        self.baseline_macro_f1 = float((2 * shares / (1 + shares)).sum() / max(len(shares), 1))
        shares = shares[[label not in evaluation.unknown for label in self.labels]]
        sides = np.append(shares, 1 - shares)
        self.baseline_log_loss = float(sides[sides > 0] @ np.log(1 / sides[sides > 0]))

    def tabled(self) -> dict[Label, Tradeoff]:
        """Return the tradeoff of any positive label and, under the key None, of all the labels together."""
        return self._tradeoffs

    def charted(self, labels: list[Label]) -> dict[Label, Tradeoff]:
        """Return the same tradeoffs as `tabled`, since no other label is ranked."""
        return self._tradeoffs


def evidence_of(model: Model, mistakes: list[Mistake]) -> dict[Kind, list[tuple[Mistake, Odds]]]:
    """Group some mistakes by their kind, each with the odds of its wrong answer or of its label."""
    grouped: dict[Kind, list[tuple[Mistake, Odds]]] = {}
    for mistake in mistakes:
        rows, (true, predicted) = Rows.of(mistake.row), mistake.kind
        if model.multilabel:
            (explanation,) = explain_rows(model, rows, [true if predicted is None else predicted])
            odds = odds_of_labels(explanation)[0][2]
        else:
            odds = Odds(explain_rows(model, rows)[0], rival=true)
        grouped.setdefault(mistake.kind, []).append((mistake, odds))
    return grouped
