"""Write a model's summary as text."""

import numpy as np

from tallybayes._display.charts import COLOURS, commonest_rows, formatted_row
from tallybayes._display.text import TextWriter
from tallybayes._errors import listing
from tallybayes._families.summary import ColumnSummary
from tallybayes._formats import counted, describe_settings, number, percent, some, times
from tallybayes._tasks.summary import ModelSummary
from tallybayes._tasks.summary.telling import Telling

_MOST_COLUMNS, _LISTED_WORDS = 100, 8


def write_summary(model: ModelSummary, out: TextWriter, top: int = 20) -> None:
    """Write what a model has learned. `top` is the number of values, words or labels that are listed."""
    if model.multilabel:
        _write_labels(model, out, top)
        return
    facts = (
        counted(model.total, "row"),
        counted(len(model.classes), "class", "classes"),
        counted(len(model.families), "column"),
        counted(model.parameters, "parameter"),
    )
    out.line(", ".join(facts), "bold")
    out.line(describe_settings(model.settings))
    out.line()
    commonest = np.argsort(-model.weights, kind="stable").tolist()
    rows = [
        [model.classes[k], number(model.weights[k]), number(model.priors[k])]
        for k in sorted(commonest[: 5 * top])
    ]
    out.table(["class", "rows", "prior"], rows, total=len(model.classes))
    summaries = model.summaries[: max(top, _MOST_COLUMNS)]
    _write_ranking(model, out, summaries, top)
    shown = sorted(commonest[: max(len(COLOURS), top // 2)])
    if len(shown) < len(model.classes):
        out.line(f"The tables show the {len(shown)} commonest classes; a larger --top shows more.")
        out.line()
    for summary in summaries:
        if summary.rows:
            _write_column(model, out, summary, shown, top)


def _write_ranking(model: ModelSummary, out: TextWriter, summaries: list[ColumnSummary], top: int) -> None:
    out.line("Columns, most telling first", "bold")
    rows = [
        [
            each.column,
            each.family,
            f"{each.information:.3f}" + f" a {each.unit}" * bool(each.telling),
            *["" if each.weight is None else f"{each.weight:.3f}"] * model.tuned,
            percent(each.importance),
        ]
        for each in summaries
    ]
    header = ["column", "family", "bits", *["weight"] * model.tuned, "importance"]
    out.table(header, rows, (0, 1), len(model.summaries))
    if model.has_curves:
        out.line("Bits are the model's own estimate: a curve that fits its column badly can overstate them.")
    if model.ignored:
        out.line(f"Ignored: {listing(model.ignored, top)}")
    if model.has_curves or model.ignored:
        out.line()


def _write_column(
    model: ModelSummary, out: TextWriter, summary: ColumnSummary, classes: list[int], top: int
) -> None:
    out.line(f"{summary.column} ({summary.family})" + ": P(value | class)" * summary.probabilities, "bold")
    listed = commonest_rows(summary, classes, max(top, 3))
    rows = [[summary.rows[i], *formatted_row(summary, i, classes)] for i in listed]
    header = ["commonest" if summary.telling else "", *(model.classes[k] for k in classes)]
    out.table(header, rows, total=0 if summary.telling else len(summary.rows))
    if summary.telling:
        out.line(f"Most telling {summary.unit}s, with odds factors against the other classes", "bold")
        for k in classes:
            words = [f"{word} {times(factor)}" for word, factor in summary.factors(k, model.priors).items()]
            out.line(f"{model.classes[k]}: {', '.join(words[:top])}")
        out.line()


def _write_labels(summary: ModelSummary, out: TextWriter, top: int) -> None:
    facts = (
        counted(summary.total, "row"),
        counted(len(summary.labels), "label"),
        counted(len(summary.families), "column"),
    )
    out.line(", ".join(facts) + ("; tuned" if summary.tuned else "; not tuned"), "bold")
    out.line("Columns: " + some([f"{name} ({family})" for name, family in summary.families.items()], top))
    out.line()
    listed = list(summary.labels.items())[:top]
    rows = [
        [label, number(own["rows"]), percent(own["rows"] / summary.total), number(own["threshold"])]
        for label, own in listed
    ]
    out.table(["label", "rows", "share", "threshold"], rows, total=len(summary.labels))
    out.line("Most telling, against the rows without the label", "bold")
    for label, own in listed:
        words = [
            f"{telling_name(summary, each)} {telling_strength(each)}"
            for each in own["telling"][:_LISTED_WORDS]
        ]
        out.line(f"{label}: {', '.join(words) or 'nothing yet'}")
    if len(listed) < len(summary.labels):
        out.line(f"These are the {len(listed)} commonest labels; a larger --top shows more.")


def telling_name(summary: ModelSummary, telling: Telling) -> str:
    """Name a word or value with its column, unless the model reads nothing but one text."""
    lone = len(summary.families) == 1 and summary.text_columns
    bare = lone or telling.column not in summary.families
    return telling.value if bare else f"{telling.column}: {telling.value}"


def telling_strength(telling: Telling) -> str:
    return f"({telling.detail})" if telling.factor is None else times(telling.factor)
