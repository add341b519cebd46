"""The evaluate command: on a test file, or by cross-validation."""

import json
import os
import zipfile
from typing import Any

import numpy as np

from tallybayes._cli import terminal
from tallybayes._cli.dataset import open_dataset
from tallybayes._cli.learning import LAYOUT_FLAGS
from tallybayes._cli.request import Request
from tallybayes._cli.validating import cross_validate, scored
from tallybayes._errors import InputError, listing, note


def evaluate(request: Request) -> None:
    first, *others = request["data"]
    if _is_model(first) or (
        others and not request["label"] and not request["folds"] and os.path.isfile(first)
    ):
        request.refuse((*LAYOUT_FLAGS, "folds"), "is for cross-validation, which takes no model")
        if not others:
            raise InputError(f"{first} is a model. Also give the labelled data to score it on.")
        model = request.model(first)
        evaluation, how = scored(request, open_dataset(request, others, model, labelled=True), [model]), ""
    else:
        folds = request["folds"] or 5
        evaluation, how = cross_validate(request, folds), f", by {folds}-fold cross-validation"
    if unknown := sorted(evaluation.unknown):
        note(f"Rows labelled {listing(unknown)} count as errors: the model lacks that class.")
    if request["json"]:
        print(json.dumps(evaluation.measures()))
    else:
        _print(evaluation.measures(), how)


def _is_model(path: str) -> bool:
    """Whether a file starts as a model does, even one that was cut short. A workbook is a zip too."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(64)
    if not start.startswith(b"PK"):
        return False
    return b"manifest.json" in start or (
        zipfile.is_zipfile(path) and "sha256" in zipfile.ZipFile(path).namelist()
    )


def _print(measures: dict[str, Any], how: str) -> None:
    terminal.line(f"{measures['rows']:,} rows{how}", "bold")
    terminal.line(f"accuracy   {measures['accuracy']:.4f}  (majority baseline {measures['baseline']:.4f})")
    terminal.line(f"log-loss   {measures['log_loss']:.4f}")
    terminal.line(f"mean cost  {measures['mean_cost']:.4f}")
    terminal.line()
    terminal.table(
        ["class", "precision", "recall", "F1", "rows"],
        [
            [label, *(f"{own[name]:.4f}" for name in ("precision", "recall", "f1")), f"{own['rows']:,}"]
            for label, own in measures["classes"].items()
        ],
    )
    classes, confusion = list(measures["classes"]), np.array(measures["confusion"])
    if len(classes) <= terminal.MOST_CLASSES:
        terminal.line("Confusion matrix", "bold")
        rows = [
            [label, *(f"{count:,}" for count in row)] for label, row in zip(classes, confusion, strict=True)
        ]
        terminal.table(["true \\ predicted", *classes], rows)
        return
    terminal.line("Commonest confusions (--json gives the whole confusion matrix)", "bold")
    np.fill_diagonal(confusion, 0)
    worst = sorted(np.argwhere(confusion).tolist(), key=lambda cell: -confusion[tuple(cell)])[:20]
    rows = [[classes[true], classes[chosen], f"{confusion[true, chosen]:,}"] for true, chosen in worst]
    terminal.table(["true", "predicted", "rows"], rows, left=(0, 1))
