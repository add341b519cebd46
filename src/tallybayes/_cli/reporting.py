"""The report command."""

import os
import sys

import numpy as np

from tallybayes._atomic import replacing
from tallybayes._cli import terminal
from tallybayes._cli.dataset import Dataset
from tallybayes._cli.predicting import decide
from tallybayes._cli.request import Request
from tallybayes._columns.table import Table
from tallybayes._display.findings import Findings
from tallybayes._display.portrait import Portrait
from tallybayes._display.rendering import render, templates
from tallybayes._display.trial import Trial
from tallybayes._errors import InputError
from tallybayes._model.model import Model

_COMPARED_ROWS = 200


def report(request: Request) -> None:
    templates()  # a missing extra is reported before any data is read
    paths = request["data"] or ()
    if not paths:
        request.refuse(("label", "delimiter", "encoding", "sheet"), "is for DATA, and none was given")
    output = request.output(request["model"], request["costs"], *paths)
    if output != "-" and not str(output).lower().endswith((".html", ".htm")):
        raise InputError(f"A report is a web page, so it is not written to {output}. End the name in .html.")
    model = request.model()
    page = render(
        "report.html",
        title=_name(request["model"]),
        sources=[_name(path) for path in paths],
        model=Portrait(model),
        findings=_findings(request, model) if paths else None,
    ).encode()
    if output == "-":
        sys.stdout.buffer.write(page)
        return
    with replacing(str(output)) as file:
        file.write(page)
    terminal.line(f"Saved {output}. Open it in a browser.")


def _name(path: str) -> str:
    """Without its folders, which mean nothing to whoever is sent the page."""
    return "standard input" if path == "-" else os.path.basename(os.path.abspath(path))


def _findings(request: Request, model: Model) -> Findings:
    trial, dataset, tested = Trial(model), Dataset(request, request["data"], model, labelled=True), 0
    for rows in dataset:
        assert rows.labels is not None
        probabilities, decisions = decide(model, rows, request["n_jobs"])
        trial.add(rows.table, rows.labels, probabilities, decisions, _name(rows.source), rows.places)
        if not tested:
            probe = rows.table[:_COMPARED_ROWS]
        tested += rows.table.rows
    # Halves of one data set match in size too, class by class, so that alone proves nothing.
    seen_before = tested == model.weights.sum() and _teaches(dataset, model, probe, request["n_jobs"])
    return Findings(trial, seen_before)


def _teaches(dataset: Dataset, model: Model, probe: Table, n_jobs: int) -> bool:
    """Whether learning the data afresh gives this model again, as far as the rows of `probe` can tell."""
    try:
        afresh = dataset.total(lambda rows: rows.counted(model, n_jobs), model.blank())
    except InputError:  # what cannot be learned was not
        return False
    if afresh.classes != model.classes:
        return False
    with model.scorer() as own, afresh.scorer() as other:
        return np.allclose(own.joint(probe, 1), other.joint(probe, 1), rtol=1e-8, atol=1e-8)
