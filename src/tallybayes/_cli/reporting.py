"""The report command."""

import os
import sys

from tallybayes._atomic import replacing
from tallybayes._cli import terminal
from tallybayes._cli.dataset import Dataset
from tallybayes._cli.predicting import decide
from tallybayes._cli.request import Request
from tallybayes._display.findings import Findings
from tallybayes._display.portrait import Portrait
from tallybayes._display.rendering import render, templates
from tallybayes._display.trial import Trial
from tallybayes._errors import InputError
from tallybayes._model.model import Model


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
    trial = Trial(model)
    for rows in Dataset(request, request["data"], model, labelled=True):
        assert rows.labels is not None
        probabilities, decisions = decide(model, rows, request["n_jobs"])
        trial.add(rows.table, rows.labels, probabilities, decisions, _name(rows.source), rows.places)
    return Findings(trial)
