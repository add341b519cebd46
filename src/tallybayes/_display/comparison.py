"""Write a comparison of two models as text."""

from tallybayes._display.terminal import TextWriter
from tallybayes._formats import counted, percent
from tallybayes._tasks.comparison import Comparison

_WIDTH = 80
_LISTED_CLASSES = 8


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def write_comparison(comparison: Comparison, out: TextWriter) -> None:
    """Write the verdict, both models' measures, and the classes that got worse."""
    out.narrow_to(_WIDTH)
    old, new, p_values = comparison.old, comparison.new, comparison.p_values
    if comparison.decided_by is None:
        out.paragraph("The new model is neither clearly better nor clearly worse.", "bold")
    else:
        measure = "accuracy" if comparison.decided_by == "accuracy" else "log-loss"
        out.paragraph(
            f"The new model is {'better' if comparison.better else 'worse'}, by its {measure}.", "bold"
        )
    left_out = f" Left out {comparison.left_out:,} that a model has learned, or that came twice."
    out.paragraph(
        f"Of {counted(comparison.rows, 'row')}, only the new model gets {comparison.gained:,} right, and "
        f"only the old one {comparison.lost:,}.{left_out * bool(comparison.left_out)}"
    )
    out.line()
    rows = [
        ["accuracy", percent(old["accuracy"]), percent(new["accuracy"]), _p(p_values["accuracy"])],
        ["log-loss", f"{old['log_loss']:.3f}", f"{new['log_loss']:.3f}", _p(p_values["log_loss"])],
        ["answered", percent(old["answered"]), percent(new["answered"]), ""],
    ]
    out.table(["", "old", "new", "p-value"], rows)
    if not (worse := comparison.worse_classes):
        out.line("No class got worse.")
        return
    rows = [
        [label, f"{own['rows']:,}", percent(own["old"]), percent(own["new"]), _p(own["p_value"])]
        for label, own in list(worse.items())[:_LISTED_CLASSES]
    ]
    out.table(["got worse", "rows", "old", "new", "p-value"], rows, total=len(worse))
