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
from tallybayes._display.findings import ReportFindings
from tallybayes._display.results import render, templates
from tallybayes._errors import InputError
from tallybayes._model.model import Model
from tallybayes._tasks.evaluation import evaluation_and_overlap
from tallybayes._tasks.overlap import Overlap
from tallybayes._tasks.report import file_name, report_totals
from tallybayes._tasks.summary import ModelSummary
from tallybayes._types import Label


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
    if data is None and (keep or positive is not None):
        raise InputError("`keep=` and `positive=` are for labelled rows, and none were given.")
    if keep:
        model.check_single_label("`keep=`, which names mistakes,")
    findings: Any = None
    overlap = Overlap(0)
    if data is not None and model.multilabel:
        findings, overlap = evaluation_and_overlap(model, data, positive, n_jobs)
    elif data is not None:
        evaluation, totals, overlap = report_totals(model, data, positive, keep, n_jobs)
        findings = ReportFindings(model, evaluation, totals)
    summary = ModelSummary(model, title)
    wanted = (findings.named, [*chain(*findings.mistakes)]) if isinstance(findings, ReportFindings) else ()
    sources = [*map(file_name, data.name.split(", "))] if isinstance(data, FileDataset) else []
    palette = Palette(summary.classes, summary.weights, *wanted)
    page = render(
        "report.html", model=summary, palette=palette, findings=findings, sources=sources, overlap=overlap
    )
    if path == "-":
        sys.stdout.buffer.write(page.encode())
        return
    with replacing(path, model.about.barriers.union(data.barriers() if data else ())) as file:
        file.write(page.encode())
