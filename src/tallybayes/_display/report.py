"""The report's page."""

from collections.abc import Sequence
from itertools import chain

from tallybayes._display.charts import Palette
from tallybayes._display.findings import ReportFindings
from tallybayes._display.rendering import render
from tallybayes._display.summary import ModelSummary
from tallybayes._model.model import Model


def report_page(model: Model, title: str, sources: Sequence[str], findings: ReportFindings | None) -> str:
    summary = ModelSummary(model, title)
    if findings:
        summary.palette = Palette(summary.classes, summary.rows, findings.named, [*chain(*findings.mistakes)])
    return render("report.html", title=title, sources=sources, model=summary, findings=findings)
