"""The explain command: one row's evidence, as a ranked list of odds factors or as a textbook's steps."""

import math
import os
import re
from contextlib import nullcontext

import numpy as np
from rich.text import Text

from tallybayes._cli import terminal
from tallybayes._cli.dataset import Dataset
from tallybayes._cli.request import Request, pair
from tallybayes._cli.rows import Rows
from tallybayes._columns.cells import as_text
from tallybayes._columns.schema import find_column
from tallybayes._columns.table import RowTable, Table
from tallybayes._display.formats import factor, inert, some
from tallybayes._display.odds import Odds
from tallybayes._display.passages import passages_of
from tallybayes._errors import CellError, InputError, listing, note, quoted
from tallybayes._model.explanation import Explanation, explain
from tallybayes._model.model import Model
from tallybayes._model.steps import Section, steps
from tallybayes._types import Label, Name

_BAR = 20  # characters
_WAYS = 'DATA --row N, or --set COL=VALUE for each cell, or --text "..."'


def explain_row(request: Request) -> None:
    model = request.model()
    if request["data"]:
        rows = _from_file(request, model)
        table, locating = rows.table, rows.locating()
    else:
        table, locating = _from_flags(request, model), nullcontext()  # type: ignore[assignment]
    try:
        with locating:
            (explanation,) = explain(model, table)
    except CellError as error:
        raise error if error.source else InputError(f"--set {error.column}: {error.problem}") from None
    if request["steps"] or request["markdown"]:
        _print_steps(steps(model, table, request["top"]), request["markdown"])
    else:
        _print_odds(model, explanation, request["top"])
    _print_silent(model, table, explanation, request["markdown"])


def _from_file(request: Request, model: Model) -> Rows:
    if request["cells"] or request["text"] is not None:
        raise InputError(f"Give the row in one way: {_WAYS}.")
    for path in request["data"]:
        if path != "-" and not os.path.exists(path):  # it may be a cell, a text or a row without its flag
            raise InputError(f"The file {quoted(path)} does not exist. Give the row as {_WAYS}.")
    dataset, wanted, passed = Dataset(request, request["data"], model, labelled=False), request["row"], 0
    for rows in dataset:
        if wanted is None and rows.table.rows > 1:
            raise InputError(f"{dataset.name} has several rows. Choose one with --row N.")
        if (place := (wanted or 1) - 1 - passed) < rows.table.rows:
            return rows[np.array([place])]
        passed += rows.table.rows
    raise InputError(f"{dataset.name} has only {passed:,} rows. Give --row a number from 1 to {passed}.")


def _from_flags(request: Request, model: Model) -> Table:
    if not request["cells"] and request["text"] is None:
        raise InputError(f"Give a row to explain: {_WAYS}.")
    request.refuse(["row"], "is for DATA, and none was given")
    pairs = (pair("--set", "COL=VALUE", item) for item in request["cells"] or ())
    cells: dict[Name, str] = {}
    for name, value in pairs:
        _set(cells, find_column(name, model.schema.names, "in the model"), value)
    if ignored := [name for name in cells if name not in model.schema.needed]:
        note(f"The model ignores the column {listing(ignored)}.")
    if request["text"] is not None:
        texts = model.text_columns
        if len(texts) != 1:
            raise InputError(
                f"--text needs a model with one text column, and this one has {len(texts)}. "
                f"Use --set COL=VALUE, with any of {listing(model.schema.used)}."
            )
        _set(cells, texts[0], request["text"])
    return RowTable([cells], model.schema.used)


def _set(cells: dict[Name, str], column: Name, value: str) -> None:
    if cells.setdefault(column, value) != value:
        both = f"{quoted(cells[column])} and {quoted(value)}"
        raise InputError(f"Column {quoted(column)} is set to both {both}. Give it once.")


def _chance(odds: Odds, label: Label) -> str:
    """Rounding never turns a doubt into a certainty."""
    shown = f"{odds.chances[label]:.4g}"
    if shown in ("0", "1") and 0 < odds.chance(label) < 1:
        return f"P({label}) {'> 0.9999' if shown == '1' else '< 1e-300'}"
    return f"P({label}) = {shown}"


def _print_odds(model: Model, explanation: Explanation, top: int) -> None:
    odds = Odds(explanation)
    chosen, rival = odds.chosen, odds.rival
    terminal.line(f"Prediction: {chosen}" + " (by least risk)" * bool(model.settings.costs), "bold")
    terminal.line("   ".join(_chance(odds, label) for label in odds.ranked[:5]))
    if model.settings.costs:
        risks = np.array([odds.chances[label] for label in model.classes]) @ model.settings.losses(
            model.classes
        )
        least = np.argsort(risks, kind="stable")[:5].tolist()
        terminal.line("   ".join(f"risk({model.classes[k]}) = {risks[k]:.4g}" for k in least))
    if rival is None:
        return
    factors = odds.steps(top)
    longest = max([abs(step.log_odds) for step in factors if math.isfinite(step.log_odds)] + [1e-9])

    def bar(log_odds: float) -> Text:
        length = 0 if math.isnan(log_odds) else round(_BAR * min(1, abs(log_odds) / longest))
        return Text("█" * length, "green") if log_odds > 0 else Text("░" * length, "red")

    terminal.line()
    terminal.line(f"Odds of {chosen} (█) against {rival} (░)", "bold")
    lines: list[list[object]] = [[name, value, factor(own), bar(own)] for name, value, own in factors]
    lines.append(["all together", "", factor(odds.of(odds.scores)), ""])
    if len(model.schema.used) == len(model.text_columns) == 1:  # a lone text needs no name beside each word
        lines = [[word or name, *rest] for name, word, *rest in lines]
        terminal.table(["evidence", "factor", ""], lines, (0, 2))
    else:
        terminal.table(["evidence", "value", "factor", ""], lines, (0, 1, 3))


def _print_silent(model: Model, row: Table, explanation: Explanation, markdown: bool) -> None:
    speaking = {each.column for each in explanation.contributions}
    cells = {name: as_text(row.texts(name)[0]).strip() for name in model.schema.used if name not in speaking}
    unheard = [(name, cell) for name, cell in cells.items() if cell]
    for passage in passages_of(model, row)[0]:
        if passage.column in speaking:
            unheard += [(passage.column, word) for word in passage.silent(explanation)]
    if silent := [f"{name} = {quoted(value)}" for name, value in unheard]:
        listed = _code(some(silent, 8)) if markdown else some(silent, 8)
        terminal.line(f"No evidence from {listed}: unseen, zero and missing values add nothing.")


def _code(text: str) -> str:
    """A Markdown code span, inside which nothing is markup."""
    text = inert(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def _print_steps(sections: list[Section], markdown: bool) -> None:
    for title, subject, lines in sections:
        if markdown:
            print(f"### {title} {_code(subject) if subject else ''}".strip(), end="\n\n")
        else:
            terminal.line(f"{title} {subject}".strip(), "bold")
        for line in lines:
            print(f"- {_code(line)}" if markdown else f"  {inert(line)}")
        if lines:
            print()
