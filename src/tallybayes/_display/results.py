"""Draw any result as plain text, or as HTML from the templates, which alone need the [plot] extra."""

import inspect
from functools import cache
from typing import Any

from tallybayes import _formats as formats
from tallybayes._display import cards, charts, odds, shading, words
from tallybayes._display.comparison import write_comparison
from tallybayes._display.evaluation import write_evaluation
from tallybayes._display.explanation import steps_text as steps_text
from tallybayes._display.explanation import write_explanation
from tallybayes._display.findings import ClassFindings, LabelFindings
from tallybayes._display.terminal import (
    facts,
    kind_of,
    write_summary,
    written,
)
from tallybayes._errors import InputError, require
from tallybayes._tasks.comparison import Comparison
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.evaluation.labels import MultiLabelEvaluation
from tallybayes._tasks.summary import ModelSummary

_SHOWN_EXPLANATIONS = 20


def as_plain_text(result: Any, **options: Any) -> str:
    """Return what the commands print for a summary, an evaluation, a comparison or some explanations."""
    if isinstance(result, ModelSummary):
        return written(write_summary, result)
    if isinstance(result, Comparison):
        return written(write_comparison, result)
    if isinstance(result, Evaluation | MultiLabelEvaluation):
        return written(write_evaluation, result, **options)
    if not isinstance(result, list):
        return written(write_explanation, result)
    texts = [*map(as_plain_text, result[:_SHOWN_EXPLANATIONS])]
    if len(result) > 1:
        texts = [f"[{i}] {text}" for i, text in enumerate(texts)]
    if len(result) > len(texts):
        texts.append(f"The first {len(texts)} of {len(result):,}. Index or slice the list for others.")
    return "\n\n".join(texts) or "[]"


def as_html(result: Any) -> str | None:
    """Return a notebook's output for an explanation, a list of them, an evaluation or a summary.

    A result that cannot be drawn gets None, for which the notebook shows its plain text.
    """
    if isinstance(result, ModelSummary):
        return _cell("model.html", model=result, palette=charts.Palette(result.classes, result.weights))
    if isinstance(result, Evaluation | MultiLabelEvaluation):
        if not result.rows:
            return None
        findings = ClassFindings(result) if isinstance(result, Evaluation) else LabelFindings(result)
        palette = charts.Palette(findings.labels, findings.actual, findings.named)
        return _cell("evaluation.html", findings=findings, palette=palette)
    if not (explanations := result if isinstance(result, list) else [result]):
        return None
    return _cell(
        "explanations.html",
        shown=explanations[:_SHOWN_EXPLANATIONS],
        total=len(explanations),
        every_term=True,
    )


def _cell(template: str, **values: Any) -> str | None:
    """Return a notebook's output with its styles, or None if the extra is not installed."""
    try:
        return render("cell.html", content=template, **values)
    except InputError:
        return None


def render(template: str, **values: Any) -> str:
    """Fill in a template, and escape every value."""
    return templates().get_template(template).render(values)


@cache
def templates() -> Any:
    """Return the templates' environment, in which each function of `_formats` is a filter."""
    jinja2 = require("jinja2", "plot")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: value if hasattr(value, "__html__") else formats.inert(value),
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(inspect.getmembers(formats, inspect.isfunction))
    environment.globals.update(
        cards=cards,
        charts=charts,
        explained=odds,
        facts=facts,
        kind_of=kind_of,
        shading=shading,
        worded=words,
    )
    return environment
