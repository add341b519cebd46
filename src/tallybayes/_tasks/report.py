"""Draw a model, and how well it does on some rows, on one page."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from tallybayes._atomic import FilePath, replacing
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.files import FileDataset
from tallybayes._dataset.rows import Rows
from tallybayes._display.findings import ReportFindings
from tallybayes._display.labels import labels_report
from tallybayes._display.rendering import templates
from tallybayes._display.report import report_page
from tallybayes._display.totals import ReportTotals, RowName
from tallybayes._errors import InputError
from tallybayes._model.model import Model
from tallybayes._model.multilabel import not_for_labels
from tallybayes._model.settings import class_index
from tallybayes._multilabel.summary import MultiLabelSummary
from tallybayes._tasks.evaluation import evaluate
from tallybayes._tasks.training_data import is_training_data
from tallybayes._types import Label


def check_path(path: FilePath) -> None:
    templates()  # a missing extra is reported before any data is read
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
    """The path "-" is standard output. The columns in `keep` are shown beside each mistake."""
    check_path(path)
    if data is None and (keep or positive is not None):
        raise InputError("The options keep and positive are for labelled rows, and none were given.")
    sources = [*map(_name, data.name.split(", "))] if isinstance(data, FileDataset) else []
    if model.multilabel:
        if keep:
            raise not_for_labels("The option keep, which names mistakes,")
        evaluation: Any = None if data is None else evaluate(model, data, positive, n_jobs)
        page = labels_report(MultiLabelSummary(model), evaluation, title, sources)
    else:
        findings = None if data is None else _findings(model, data.bind(model, keep=keep), positive, n_jobs)
        page = report_page(model, title, sources, findings)
    if path == "-":
        sys.stdout.buffer.write(page.encode())
        return
    with replacing(path) as file:
        file.write(page.encode())


def _name(path: str) -> str:
    """Without its folders, which mean nothing to whoever is sent the page."""
    return path and os.path.basename(os.path.abspath(path))


def _row_name(rows: Rows, row: int) -> RowName:
    source, number = rows.origin(row)
    return RowName(_name(source), number + 1, {} if rows.kept is None else rows.kept.row(row, named=True))


def _totals(model: Model, positive: Label, n_jobs: int | None, rows: Rows) -> ReportTotals:
    totals = ReportTotals(model, positive)
    with model.scorer() as scorer:
        if rows.first:
            scorer.note_unseen(rows.table)
        logs = scorer.log_probabilities(rows.table, n_jobs)
    totals.count(scorer.policy, rows.table, rows.labels, logs, partial(_row_name, rows))
    return totals


def _findings(model: Model, data: Dataset, positive: Label, n_jobs: int | None) -> ReportFindings:
    if positive is not None:
        class_index(positive, model.classes, "The positive class")
    totals = data.numbered().total(partial(_totals, model, positive, n_jobs))
    if not (rows := totals.measures.evaluation().rows):
        raise InputError("There are no rows to report on. Pass at least one, with a weight above zero.")
    return ReportFindings(model, totals, is_training_data(model, data, rows, n_jobs))
