"""The evaluate command: on a test file, or by cross-validation."""

import json
import os

from tallybayes._cli import terminal
from tallybayes._cli.dataset import open_dataset
from tallybayes._cli.learning import LAYOUT_FLAGS
from tallybayes._cli.request import Request, is_model
from tallybayes._cli.validating import cross_validate, scored
from tallybayes._display.formats import counted
from tallybayes._errors import InputError, listing, note
from tallybayes._model.evaluation import Evaluation

_MOST_LISTED, _MOST_CONFUSIONS = 200, 20


def evaluate(request: Request) -> None:
    first, *others = request["data"]
    if is_model(first) or (
        others and not request["label"] and not request["folds"] and os.path.isfile(first)
    ):
        request.refuse((*LAYOUT_FLAGS, "folds"), "is for cross-validation, which takes no model")
        if not others:
            raise InputError(f"{first} is a model. Also give the labelled data to score it on.")
        model = request.model(first)
        evaluation, how = scored(request, open_dataset(request, others, model, labelled=True), [model]), ""
        lacking = "the model lacks that class"
    else:
        folds = request["folds"] or 5
        evaluation, how = cross_validate(request, folds), f", by {folds}-fold cross-validation"
        lacking = "they are so rare that the other folds have none"
    if unknown := sorted(evaluation.unknown):
        note(f"Rows labelled {listing(unknown)} count as errors: {lacking}.")
    if request["json"]:
        print(json.dumps(evaluation.measures() | {"confusion": evaluation.confusion().tolist()}))
    else:
        _print(evaluation, how)


def _print(evaluation: Evaluation, how: str) -> None:
    measures = evaluation.measures()
    terminal.line(counted(measures["rows"], "row") + how, "bold")
    terminal.line(f"accuracy   {measures['accuracy']:.4f}  (majority baseline {measures['baseline']:.4f})")
    terminal.line(f"log-loss   {measures['log_loss']:.4f}")
    if evaluation.settings.costs:
        terminal.line(f"mean cost  {measures['mean_cost']:.4f}")
    terminal.line()
    rows = [
        [label, *(f"{own[name]:.4f}" for name in ("precision", "recall", "f1")), f"{own['rows']:,}"]
        for label, own in measures["classes"].items()
    ]
    terminal.table(["class", "precision", "recall", "F1", "rows"], rows[:_MOST_LISTED], total=len(rows))
    classes = list(measures["classes"])
    if len(classes) <= terminal.MOST_CLASSES:
        terminal.line("Confusion matrix", "bold")
        rows = [
            [label, *(f"{count:,}" for count in row)]
            for label, row in zip(classes, evaluation.confusion(), strict=True)
        ]
        terminal.table(["true \\ predicted", *classes], rows)
    elif wrong := [cell for cell in evaluation.cells() if cell.true != cell.predicted]:
        terminal.line("Commonest confusions (--json gives every class, and the whole matrix)", "bold")
        rows = [[classes[true], classes[chosen], f"{count:,}"] for true, chosen, count in wrong]
        terminal.table(["true", "predicted", "rows"], rows[:_MOST_CONFUSIONS], left=(0, 1))
