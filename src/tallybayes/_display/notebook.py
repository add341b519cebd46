"""How results display themselves. Where one cannot be drawn, it gets None, and its usual display stands."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from tallybayes._display.charts import Palette
from tallybayes._display.findings import Findings
from tallybayes._display.formats import inert, some
from tallybayes._display.odds import Odds
from tallybayes._display.rendering import notebook_cell, render
from tallybayes._display.summary import ModelSummary
from tallybayes._errors import InputError, quoted
from tallybayes._model.evaluation import Evaluation
from tallybayes._model.explanation import Explanation, silent_values
from tallybayes._model.model import Model
from tallybayes._model.steps import steps

SHOWN_ROWS = 20


def model_html(title: str, model: Callable[[], Model]) -> str | None:
    """None without the extra, and for a model that holds no rows or has a parameter out of range."""
    with suppress(InputError):
        return ModelSummary(model(), title)._repr_html_()
    return None


def evaluation_html(evaluation: Evaluation) -> str | None:
    if not evaluation.rows:
        return None
    findings = Findings(evaluation)
    palette = Palette(findings.labels, findings.actual, findings.named)
    return notebook_cell("evaluation.html", findings=findings, palette=palette)


def explanations_html(explanations: Sequence[Explanation]) -> str | None:
    rows = [*map(Odds, explanations[:SHOWN_ROWS])]
    return notebook_cell("explanations.html", rows=rows, total=len(explanations)) if rows else None


def explanation_html(explanation: Explanation) -> str:
    """A row's shaded texts and its waterfall, for a page that has the `stylesheet`."""
    return render("explanation.html", odds=Odds(explanation))


def stylesheet() -> str:
    return render("parts.css")


def steps_text(explanation: Explanation, markdown: bool, top: int) -> str:
    paragraphs = []
    for title, subject, lines in steps(explanation, top):
        if markdown:
            paragraphs.append(f"### {title} {_code(subject) if subject else ''}".strip())
            paragraphs.append("\n".join(f"- {_code(line)}" for line in lines))
        else:
            heading = inert(f"{title} {subject}".strip())
            paragraphs.append("\n  ".join([heading, *map(inert, lines)]))
    text = "\n\n".join(filter(None, paragraphs))
    if remark := silence_remark(explanation, _code if markdown else inert):
        text += "\n" * (1 + markdown) + remark
    return text


def silence_remark(explanation: Explanation, write: Callable[[str], str] = inert) -> str:
    """Names what gave no evidence, which is how a misspelt value shows."""
    silent = some([f"{name} = {quoted(value)}" for name, value in silent_values(explanation)], 8)
    return silent and f"No evidence from {write(silent)}: unseen, zero and missing values add nothing."


def _code(text: str) -> str:
    """A Markdown code span, inside which nothing is markup."""
    text = inert(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"
