"""An explanation in the terminal: its odds factors, strongest first, each with a bar."""

import math

import numpy as np
from rich.text import Text

from tallybayes._display.formats import factor
from tallybayes._display.notebook import silence_remark
from tallybayes._display.odds import Odds
from tallybayes._display.text import TextWriter
from tallybayes._model.explanation import Explanation, origin_of
from tallybayes._types import Label

_BAR = 20  # characters
_LISTED_CLASSES = 5


def write_explanation(explanation: Explanation, out: TextWriter, top: int) -> None:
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
        write_factors(odds, out, top)
    if remark := silence_remark(explanation):
        out.line(remark)


def _chance(odds: Odds, label: Label) -> str:
    """Rounding never turns a doubt into a certainty."""
    shown = f"{odds.chances[label]:.4g}"
    if shown in ("0", "1") and 0 < odds.chance(label) < 1:
        return f"P({label}) {'> 0.9999' if shown == '1' else '< 1e-300'}"
    return f"P({label}) = {shown}"


def write_factors(odds: Odds, out: TextWriter, top: int) -> None:
    steps = odds.steps(top)
    longest = max([abs(step.log_odds) for step in steps if math.isfinite(step.log_odds)] + [1e-9])

    def bar(log_odds: float) -> Text:
        length = 0 if math.isnan(log_odds) else round(_BAR * min(1, abs(log_odds) / longest))
        return Text("█" * length, "green") if log_odds > 0 else Text("░" * length, "red")

    lines: list[list[object]] = [[name, value, factor(own), bar(own)] for name, value, own in steps]
    lines.append(["all together", "", factor(odds.of(odds.scores)), ""])
    if odds.lone_text:
        out.table(["evidence", "factor", ""], [[word or name, *rest] for name, word, *rest in lines], (0, 2))
    else:
        out.table(["evidence", "value", "factor", ""], lines, (0, 1, 3))
