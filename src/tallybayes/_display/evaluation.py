"""Write as text what an evaluation, an audit or a check for drift has found."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tallybayes._columns.cells import as_text
from tallybayes._display.text import MOST_CLASSES, TextWriter
from tallybayes._errors import listing, quoted
from tallybayes._formats import counted, number, percent, rate
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.evaluation.labels import MultiLabelEvaluation
from tallybayes._types import Label

if TYPE_CHECKING:
    import polars as pl

    from tallybayes._tasks.drift import Drift

_MOST_SHOWN = 20


def write_evaluation(
    evaluation: Evaluation | MultiLabelEvaluation, out: TextWriter, how: str = "", most: int = _MOST_SHOWN
) -> None:
    """Write the measures, and those of `most` classes or labels. `how` follows the number of rows."""
    out.line(counted(evaluation.rows, "row") + how, "bold")
    if isinstance(evaluation, MultiLabelEvaluation):
        _label_measures(out, evaluation)
        commonest = sorted(evaluation.labels, key=lambda label: -evaluation.labels[label]["rows"])
        _scores(out, "label", commonest[:most], evaluation.labels)
        return
    _measures(out, evaluation)
    _scores(out, "class", evaluation.labels[:most], evaluation.classes)
    _confusions(out, evaluation)
    _tradeoffs(out, evaluation)


def _label_measures(out: TextWriter, evaluation: MultiLabelEvaluation) -> None:
    micro = f"(precision {evaluation.micro_precision:.4f}, recall {evaluation.micro_recall:.4f})"
    out.line(f"micro F1     {evaluation.micro_f1:.4f}  {micro}")
    out.line(f"macro F1     {evaluation.macro_f1:.4f}")
    out.line(f"exact match  {evaluation.exact_match:.4f}")
    out.line(f"log-loss     {evaluation.log_loss:.4f}")
    out.line()
    recalls = evaluation.recall_at
    rows = [[k, f"{precision:.4f}", f"{recalls[k]:.4f}"] for k, precision in evaluation.precision_at.items()]
    out.table(["k", "precision at k", "recall at k"], rows)


def _scores(out: TextWriter, noun: str, labels: list[Label], measures: dict[Label, Any]) -> None:
    """Write the scores of some of the labels or classes in `measures`."""
    shares = ("precision", "recall", "f1")
    rows = [
        [k, *(f"{measures[k][name]:.4f}" for name in shares), number(measures[k]["rows"])] for k in labels
    ]
    out.table([noun, "precision", "recall", "F1", "rows"], rows, total=len(measures))


def _measures(out: TextWriter, evaluation: Evaluation) -> None:
    out.line(f"accuracy   {evaluation.accuracy:.4f}  (majority baseline {evaluation.baseline:.4f})")
    if any(evaluation.unsure()):
        out.line(
            f"answered   {evaluation.answered:.4f}  (accuracy among those {evaluation.answered_accuracy:.4f})"
        )
    out.line(f"log-loss   {evaluation.log_loss:.4f}")
    if evaluation.settings.costs:
        out.line(f"mean cost  {evaluation.mean_cost:.4f}")
    if (area := evaluation.roc_auc) is not None:
        whose = "mean of the classes" if evaluation.positive is None else f"of {quoted(evaluation.positive)}"
        out.line(
            f"ROC AUC    {area:.4f}  ({whose}; average precision {evaluation.average_precision:.4f}, "
            f"lift in the top tenth {evaluation.lift:.2f})"
        )
    out.line()


def _confusions(out: TextWriter, evaluation: Evaluation) -> None:
    labels = evaluation.labels
    if len(labels) <= MOST_CLASSES:
        out.line("Confusion matrix", "bold")
        answers, matrix = labels, evaluation.confusion().tolist()
        if any(unsure := evaluation.unsure()):
            answers = [*labels, evaluation.settings.unsure]
            matrix = [[*row, count] for row, count in zip(matrix, unsure, strict=True)]
        rows = [[label, *map(number, row)] for label, row in zip(labels, matrix, strict=True)]
        out.table(["true \\ predicted", *answers], rows)
    elif wrong := [cell for cell in evaluation.cells() if cell.true != cell.predicted]:
        out.line("Commonest confusions (--json gives every class, and the whole matrix)", "bold")
        rows = [[labels[true], labels[chosen], number(count)] for true, chosen, count in wrong[:_MOST_SHOWN]]
        out.table(["true", "predicted", "rows"], rows, left=(0, 1))


def _tradeoffs(out: TextWriter, evaluation: Evaluation) -> None:
    tables = (
        (
            f"Predicting {quoted(evaluation.positive)} from a threshold up (try --threshold CLASS=P)",
            ["threshold", "precision", "recall", "false-positive rate"],
            evaluation.threshold_table,
        ),
        (
            "Answering only from a confidence up (try --min-confidence P)",
            ["confidence", "answered", "accuracy"],
            evaluation.confidence_table,
        ),
    )
    for title, header, table in tables:
        if len(table) > 1:
            out.line(title, "bold")
            rows = (row.values() for row in table)
            out.table(header, [[threshold, *map(rate, shares)] for threshold, *shares in rows])


def write_suspects(suspects: "pl.DataFrame", out: TextWriter) -> None:
    doubted = suspects.filter(suspects["label"] != suspects["suggested"])
    if doubted.is_empty():
        out.line("Every row gets its own label from a model that has not seen it.")
        return
    out.line("Most suspect first (-o FILE writes every row, and --keep COL adds a column)", "bold")
    formats: dict[str, Callable[[Any], str]] = {"row": str, "probability": percent}
    rows = [[formats.get(name, as_text)(cell) for name, cell in row.items()] for row in doubted.to_dicts()]
    out.table(doubted.columns, rows, [j for j, name in enumerate(doubted.columns) if name not in formats])


def write_drift(found: "Drift", out: TextWriter) -> None:
    drifted = found.drifted
    verdict = f"drift in {listing(drifted)}" if drifted else "no drift"
    out.line(f"{counted(found.rows, 'row')}: {verdict}.", "bold")
    out.line()
    shown = found.columns.head(max(_MOST_SHOWN, len(drifted))).rows()
    rows = [[name, f"{shift:.3f}", percent(unseen), "yes" * flag] for name, shift, unseen, flag in shown]
    out.table(found.columns.columns, rows, total=len(found.columns))
    changes = sorted(found.classes.rows(), key=lambda row: -abs(row[1] - row[2]))[:_MOST_SHOWN]
    rows = [[label, percent(trained), percent(predicted)] for label, trained, predicted in sorted(changes)]
    out.table(["class", "of the training rows", "predicted here"], rows, total=len(found.classes))
