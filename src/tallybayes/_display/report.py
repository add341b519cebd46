"""Draw a model, and how well it does on some rows, on one page."""

import os
import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

from tallybayes._atomic import FilePath, replacing
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.files import FileDataset
from tallybayes._display.charts import Palette
from tallybayes._display.findings import ClassFindings, LabelFindings, evidence_of
from tallybayes._display.results import render, templates
from tallybayes._errors import InputError
from tallybayes._model.model import Model
from tallybayes._tasks.overlap import Overlap
from tallybayes._tasks.report import file_name, trial
from tallybayes._tasks.summary import ModelSummary
from tallybayes._types import Label

_MISJUDGED = 4  # The charts draw up to so many classes for their misjudged probabilities.


def check_path(path: FilePath) -> None:
    """Refuse a path that is not a web page's, and report a missing extra before any data is read."""
    templates()
    if path != "-" and not os.fspath(path).lower().endswith((".html", ".htm")):
        raise InputError(f"A report is a web page, so it is not written to {path}. End the name in .html.")


def report(
    model: Model,
    path: FilePath,
    data: Dataset | None = None,
    *,
    keep: Sequence[str] = (),
    title: str,
    positive: Label = None,
    n_jobs: int | None = None,
) -> None:
    """Write the page, with the columns in `keep` beside each mistake. The path "-" is standard output."""
    check_path(path)
    if data is None and keep:
        raise InputError("`keep=` is for labelled rows, and none were given.")
    summary = ModelSummary(model, title, positive)
    if data is None:
        shown: dict[str, Any] = {"findings": None, "overlap": Overlap(0), "mistakes": {}}
        palette = Palette(summary.classes, summary.weights)
    else:
        tried = trial(model, data, positive, keep, n_jobs)
        findings = (
            LabelFindings(tried.evaluation, tried) if model.multilabel else ClassFindings(tried.evaluation)
        )
        mistakes, tested = evidence_of(model, tried.mistakes), set(findings.tested)
        shown = {
            "findings": findings,
            "overlap": tried.overlap,
            "calibration": tried.calibration,
            "mistakes": mistakes,
            "untested": [label for label in model.labels if label not in tested],
            "sources": [*map(file_name, data.name.split(", "))] if isinstance(data, FileDataset) else [],
        }
        wanted = findings.named + tried.calibration.misjudged(findings.positive)[:_MISJUDGED]
        mistaken = [label for label in chain(*mistakes) if label is not None]
        palette = Palette(summary.classes, summary.weights, wanted, mistaken)
    page = render("report.html", model=summary, palette=palette, **shown)
    if path == "-":
        sys.stdout.buffer.write(page.encode())
        return
    with replacing(path, model.about.barriers.union(data.barriers() if data else ())) as file:
        file.write(page.encode())
