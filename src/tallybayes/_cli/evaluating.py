"""The evaluate command: on a test file, or by cross-validation."""

import json
import os
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from tallybayes._cli import terminal
from tallybayes._cli.dataset import Dataset, Rows
from tallybayes._cli.learning import LAYOUT_FLAGS, TUNING_ROWS, planned, tuned
from tallybayes._cli.predicting import decide
from tallybayes._cli.request import Request
from tallybayes._errors import InputError, listing, note
from tallybayes._model.evaluation import Dealer, Evaluation, without_each
from tallybayes._model.model import Model


def evaluate(request: Request) -> None:
    first, *others = request["data"]
    scored: Iterator[tuple[Model, Rows]]
    if _is_model(first) or (
        others and not request["label"] and not request["folds"] and os.path.isfile(first)
    ):
        request.refuse((*LAYOUT_FLAGS, "folds"), "is for cross-validation, which takes no model")
        if not others:
            raise InputError(f"{first} is a model. Also give the labelled data to score it on.")
        model = request.model(first)
        scored = ((model, rows) for rows in Dataset(request, others, model, labelled=True))
        how = ""
    else:
        folds = request["folds"] or 5
        scored, how = _cross_validate(request, folds), f", by {folds}-fold cross-validation"
    evaluation, unknown = None, set()
    for model, rows in scored:
        assert rows.labels is not None
        evaluation = evaluation or Evaluation(model.settings)
        evaluation.add(rows.labels, model.classes, *decide(model, rows, request["n_jobs"]))
        unknown |= set(rows.labels.classes) - set(model.classes)
    if unknown:
        note(f"Rows labelled {listing(sorted(unknown))} count as errors: the model lacks that class.")
    assert evaluation is not None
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


def _dealt(dataset: Dataset, folds: int) -> Iterator[tuple[Rows, Any]]:
    dealer = Dealer(folds)
    for rows in dataset:
        assert rows.labels is not None
        yield rows, dealer.deal(rows.labels)


def _cross_validate(request: Request, folds: int) -> Iterator[tuple[Model, Rows]]:
    """One pass counts the folds, and one more yields each fold's rows with the model of the others."""
    dataset = Dataset(request, request["data"], None, labelled=True)
    plain = planned(request, dataset)
    models = (_tuned_models if request["tune"] else _plain_models)(request, dataset, plain, folds)
    if not all(model.classes for model in models):
        raise InputError(f"{dataset.name} has too few rows to cross-validate. Add rows.")
    request.check_classes(models[0].blank(sorted({label for model in models for label in model.classes})))
    for rows, fold in _dealt(dataset, folds):
        for number in np.unique(fold):
            yield models[number], rows[np.flatnonzero(fold == number)]


def _plain_models(request: Request, dataset: Dataset, plain: Model, folds: int) -> list[Model]:
    parts = [plain.blank() for _ in range(folds)]
    for rows, fold in _dealt(dataset, folds):
        for number in np.unique(fold):
            parts[number].absorb(rows[np.flatnonzero(fold == number)].counted(plain, request["n_jobs"]))
    return list(without_each(parts, plain))


def _tuned_models(request: Request, dataset: Dataset, plain: Model, folds: int) -> list[Model]:
    """Each is tuned without its own fold, so no two count alike, and the sample takes a pass of its own."""
    sample, sample_fold = _sample_with_folds(dataset, folds)
    models = [
        tuned(request, dataset, plain.blank(), sample[np.flatnonzero(sample_fold != number)])
        for number in range(folds)
    ]
    for rows, fold in _dealt(dataset, folds):
        for number, model in enumerate(models):
            model.absorb(rows[np.flatnonzero(fold != number)].counted(model, request["n_jobs"]))
    return models


def _sample_with_folds(dataset: Dataset, folds: int) -> tuple[Rows, Any]:
    """The rows that draw the lowest lots."""
    random = np.random.default_rng(0)
    frames, lots, dealt = [], np.empty(0), np.empty(0, np.int64)
    for rows, fold in _dealt(dataset, folds):
        frames.append(dataset.aligned(rows.source, rows.frame))
        lots, dealt = np.append(lots, random.random(len(fold))), np.append(dealt, fold)
        kept = np.sort(lots.argsort()[:TUNING_ROWS])
        frames, lots, dealt = [dataset.joined(frames).frame[kept]], lots[kept], dealt[kept]
    return dataset.joined(frames), dealt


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
