"""The show command: what a model has learned."""

import numpy as np

from tallybayes._cli import terminal
from tallybayes._cli.request import Request
from tallybayes._display.formats import number
from tallybayes._errors import listing
from tallybayes._families import IGNORE
from tallybayes._families.summary import Summary
from tallybayes._model.model import Model
from tallybayes._types import Array

_MOST_TABLES = 100
_MOST_LISTED = 200  # room for a tuned model's pairs beside its columns


def show(request: Request) -> None:
    model, top = request.model(), request["top"]
    with model.scorer() as scorer:
        prior = scorer.prior
    summaries = model.summaries()
    parameters = len(model.classes) - 1 + sum(summary.parameters for summary in summaries)
    terminal.line(
        f"{number(model.weights.sum())} rows, {len(model.classes):,} classes, "
        f"{len(model.schema.used):,} columns, {parameters:,} parameters",
        "bold",
    )
    settings = model.settings._asdict()
    terminal.line(
        ", ".join(f"{name} {_setting(value)}" for name, value in settings.items() if value is not None)
    )
    terminal.line()
    commonest = np.argsort(-model.weights, kind="stable")
    rows = [
        [model.classes[k], number(model.weights[k]), number(prior[k])] for k in np.sort(commonest[: 5 * top])
    ]
    terminal.table(["class", "rows", "prior"], _with_rest(rows, len(model.classes)))

    ranked = sorted(summaries, key=lambda summary: -summary.information)
    terminal.line("Columns, most telling first", "bold")
    header = ["column", "family", "bits"]
    rows = [[summary.column, summary.family, f"{summary.information:.4f}"] for summary in ranked]
    if weights := [f"{summary.weight:.3f}" for summary in ranked if summary.weight is not None]:
        header.append("weight")
        rows = [[*row, weight] for row, weight in zip(rows, weights, strict=True)]
    terminal.table(header, _with_rest(rows[: max(top, _MOST_LISTED)], len(rows)), (0, 1))
    if ignored := [name for name, family in model.families.items() if family == IGNORE]:
        terminal.line(f"Ignored: {listing(ignored, top)}")
        terminal.line()

    shown = np.sort(commonest[: max(terminal.MOST_CLASSES, top // 2)])
    if len(shown) < len(model.classes):
        terminal.line(f"The tables show the {len(shown)} commonest classes; a larger --top shows more.")
        terminal.line()
    for summary in ranked[: max(top, _MOST_TABLES)]:
        _print_column(model, summary, shown, top)


def _setting(value: object) -> object:
    return number(value) if isinstance(value, float) else value


def _with_rest(rows: list[list[object]], total: int) -> list[list[object]]:
    return rows + [[f"({total - len(rows):,} more)"]] * (total > len(rows))


def _print_column(model: Model, summary: Summary, classes: Array, top: int) -> None:
    meaning = ": P(value | class)" * summary.probabilities
    terminal.line(f"{summary.column} ({summary.family}){meaning}", "bold")
    listed = np.sort(np.argsort(-summary.table.mean(axis=1), kind="stable")[: max(top, 3)])
    rows: list[list[object]] = [[summary.rows[i], *map(number, summary.table[i, classes])] for i in listed]
    header = ["commonest" if summary.telling else "", *(model.classes[k] for k in classes)]
    terminal.table(header, rows if summary.telling else _with_rest(rows, len(summary.rows)))
    if summary.telling:
        terminal.line(
            f"Most telling in {summary.column}, with odds factors against the other classes", "bold"
        )
        for k in classes:
            words = ", ".join(f"{word} ×{factor:.3g}" for word, factor in summary.telling[k][:top])
            terminal.line(f"{model.classes[k]}: {words}")
        terminal.line()
