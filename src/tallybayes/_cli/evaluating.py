"""Print what evaluate, audit and drift have found."""

import json
from collections.abc import Callable
from typing import Any

import polars as pl

from tallybayes._cli.flags import as_flags
from tallybayes._columns.cells import as_text
from tallybayes._display.formats import counted, number, percent, rate
from tallybayes._display.labels import write_evaluation, write_scores
from tallybayes._display.text import MOST_CLASSES, TextWriter
from tallybayes._errors import listing, quoted
from tallybayes._model.evaluation import Evaluation
from tallybayes._multilabel.evaluation import MultiLabelEvaluation
from tallybayes._tasks.drift import Drift

_MOST_LISTED, _MOST_SHOWN = 200, 20


def print_evaluation(evaluation: Evaluation | MultiLabelEvaluation, how: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(evaluation.to_dict()))
        return
    out = TextWriter()
    if isinstance(evaluation, MultiLabelEvaluation):
        write_evaluation(evaluation, out, how, _MOST_LISTED)
        return
    out.line(counted(evaluation.rows, "row") + how, "bold")
    _measures(out, evaluation)
    write_scores(out, "class", evaluation.labels[:_MOST_LISTED], evaluation.classes)
    _confusions(out, evaluation)
    _tradeoffs(out, evaluation)
    if advice := evaluation.advice:
        out.line(as_flags(advice))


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


def print_suspects(suspects: pl.DataFrame) -> None:
    out, doubted = TextWriter(), suspects.filter(suspects["label"] != suspects["suggested"])
    if doubted.is_empty():
        out.line("Every row gets its own label from a model that has not seen it.")
        return
    out.line("Most suspect first (-o FILE writes every row, and --keep COL adds a column)", "bold")
    formats: dict[str, Callable[[Any], str]] = {"row": str, "probability": percent}
    rows = [[formats.get(name, as_text)(cell) for name, cell in row.items()] for row in doubted.to_dicts()]
    out.table(doubted.columns, rows, [j for j, name in enumerate(doubted.columns) if name not in formats])


def print_drift(found: Drift, as_json: bool) -> None:
    drifted = found.columns.filter("drifted")["column"].to_list()
    if as_json:
        tables = {"columns": found.columns.to_dicts(), "classes": found.classes.to_dicts()}
        print(json.dumps({"rows": found.rows, "drifted": drifted} | tables))
        return
    out = TextWriter()
    verdict = f"drift in {listing(drifted)}" if drifted else "no drift"
    out.line(f"{counted(found.rows, 'row')}: {verdict}.", "bold")
    out.line()
    shown = found.columns.head(max(_MOST_SHOWN, len(drifted))).rows()
    rows = [[name, f"{shift:.3f}", percent(unseen), "yes" * flag] for name, shift, unseen, flag in shown]
    out.table(found.columns.columns, rows, total=len(found.columns))
    changes = sorted(found.classes.rows(), key=lambda row: -abs(row[1] - row[2]))[:_MOST_SHOWN]
    rows = [[label, percent(trained), percent(predicted)] for label, trained, predicted in sorted(changes)]
    out.table(["class", "of the training rows", "predicted here"], rows, total=len(found.classes))
