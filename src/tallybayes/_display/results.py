"""Draw any result as HTML or as text. A result that cannot be drawn gets None, and keeps its usual look."""

from typing import Any

from tallybayes._display.charts import Palette
from tallybayes._display.evaluation import write_evaluation
from tallybayes._display.explanation import steps_text as steps_text
from tallybayes._display.findings import Findings
from tallybayes._display.odds import Odds, odds_of_labels
from tallybayes._display.rendering import notebook_cell, render
from tallybayes._display.summary import write_summary
from tallybayes._display.text import written
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.evaluation.labels import MultiLabelEvaluation
from tallybayes._tasks.explanation import Explanation
from tallybayes._tasks.summary import ModelSummary

SHOWN_ROWS = 20


def as_html(result: Any) -> str | None:
    """Return a notebook's output for an explanation, a list of them, an evaluation or a summary."""
    if isinstance(result, ModelSummary):
        return notebook_cell("model.html", model=result, palette=Palette(result.classes, result.weights))
    if isinstance(result, MultiLabelEvaluation):
        return notebook_cell("evaluation.html", findings=result, palette=None)
    if isinstance(result, Evaluation):
        if not result.rows:
            return None
        findings = Findings(result)
        palette = Palette(findings.labels, findings.actual, findings.named)
        return notebook_cell("evaluation.html", findings=findings, palette=palette)
    explanations = result if isinstance(result, list) else [result]
    if not explanations:
        return None
    return notebook_cell(
        "explanations.html", **_explained(explanations[:SHOWN_ROWS]), total=len(explanations)
    )


def evidence_html(explanation: Explanation) -> str:
    """Return one row's shaded texts and waterfalls, for a page that has the styles of parts.css."""
    return render("explanation.html", **_explained([explanation]), total=1)


def _explained(explanations: list[Explanation]) -> dict[str, Any]:
    if isinstance(explanations[0].prediction, list):
        return {
            "multilabel": True,
            "rows": [(each.prediction, odds_of_labels(each)) for each in explanations],
        }
    return {"multilabel": False, "rows": [*map(Odds, explanations)]}


def as_text(result: Any) -> str:
    """Return what the commands print for a summary or an evaluation."""
    return written(write_summary if isinstance(result, ModelSummary) else write_evaluation, result)
