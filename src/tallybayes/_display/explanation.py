"""Write an explanation as text: its odds factors, strongest first, or a textbook's steps."""

import math
import re
from collections.abc import Callable

import numpy as np
from rich.text import Text

from tallybayes._display.odds import Odds, has_labels, odds_of_labels
from tallybayes._display.terminal import TextWriter, written
from tallybayes._errors import quoted
from tallybayes._formats import factor, inert, some
from tallybayes._model.multilabel import not_for_labels
from tallybayes._tasks.explanation import Explanation, origin_of, silent_values
from tallybayes._tasks.explanation.steps import steps
from tallybayes._types import Label

_BAR_CHARACTERS = 20
_LISTED_CLASSES = 5


def write_explanation(explanation: Explanation, out: TextWriter, top: int = 15) -> None:
    """Write a row's prediction, and the `top` strongest factors of its odds or of each label's."""
    if has_labels(explanation):
        out.line(f"Labels: {', '.join(map(str, explanation.prediction)) or '(none)'}", "bold")
        out.line()
        for label, verdict, odds in odds_of_labels(explanation):
            out.line(f"{label}: {verdict}", "bold")
            _write_factors(odds, out, top)
        return
    odds, settings = Odds(explanation), origin_of(explanation).settings
    out.line(f"Prediction: {explanation.prediction}" + f" (by {odds.rule})" * bool(odds.rule), "bold")
    out.line("   ".join(_chance(odds, label) for label in odds.ranked[:_LISTED_CLASSES]))
    if settings.costs:
        classes = list(odds.chances)
        risks = np.array([*odds.chances.values()]) @ settings.losses(classes)
        least = np.argsort(risks, kind="stable")[:_LISTED_CLASSES].tolist()
        out.line("   ".join(f"risk({classes[k]}) = {risks[k]:.4g}" for k in least))
    for test in odds.policy:
        out.line(test)
    if odds.rival is not None:
        out.line()
        out.line(f"Odds of {odds.chosen} (█) against {odds.rival} (░)", "bold")
        _write_factors(odds, out, top)
        if remark := odds.cancelling():
            out.line(remark)
    if remark := _silence_remark(explanation):
        out.line(remark)


def _chance(odds: Odds, label: Label) -> str:
    """Write a probability so that rounding never turns a doubt into a certainty."""
    shown = f"{odds.chances[label]:.4g}"
    if shown in ("0", "1") and 0 < odds.chance(label) < 1:
        return f"P({label}) {'> 0.9999' if shown == '1' else '< 1e-300'}"
    return f"P({label}) = {shown}"


def _write_factors(odds: Odds, out: TextWriter, top: int) -> None:
    *steps, total = odds.steps(top)
    longest = max([abs(step.log_odds) for step in steps if math.isfinite(step.log_odds)] + [1e-9])

    def bar(log_odds: float) -> Text:
        length = 0 if math.isnan(log_odds) else round(_BAR_CHARACTERS * min(1, abs(log_odds) / longest))
        return Text("█" * length, "green") if log_odds > 0 else Text("░" * length, "red")

    lines: list[list[object]] = [[name, value, factor(own), bar(own)] for name, value, own in steps]
    lines.append([total.name, "", factor(total.log_odds), ""])
    if odds.lone_text:
        out.table(["evidence", "factor", ""], [[word or name, *rest] for name, word, *rest in lines], (0, 2))
    else:
        out.table(["evidence", "value", "factor", ""], lines, (0, 1, 3))


def steps_text(explanation: Explanation, markdown: bool, top: int) -> str:
    """Return the calculation as a textbook sets it out, for the `top` likeliest classes."""
    if has_labels(explanation):
        if markdown:
            raise not_for_labels("Markdown")
        return written(write_explanation, explanation, top=top)
    paragraphs = []
    for title, subject, lines in steps(explanation, top):
        if markdown:
            paragraphs.append(f"### {title} {_code(subject) if subject else ''}".strip())
            paragraphs.append("\n".join(f"- {_code(line)}" for line in lines))
        else:
            heading = inert(f"{title} {subject}".strip())
            paragraphs.append("\n  ".join([heading, *map(inert, lines)]))
    text = "\n\n".join(filter(None, paragraphs))
    if remark := _silence_remark(explanation, _code if markdown else inert):
        text += "\n" * (1 + markdown) + remark
    return text


def _silence_remark(explanation: Explanation, write: Callable[[str], str] = inert) -> str:
    """Name what gave no evidence, which is how a misspelt value shows."""
    silent = some([f"{name} = {quoted(value)}" for name, value in silent_values(explanation)], 8)
    return silent and f"No evidence from {write(silent)}: unseen, zero and missing values add nothing."


def _code(text: str) -> str:
    """Return a Markdown code span, inside which nothing is markup."""
    text = inert(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"
