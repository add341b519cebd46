"""The explain command: one row's evidence, as a ranked list of odds factors or as a textbook's steps."""

import math
import re
from contextlib import nullcontext

import numpy as np
from rich.text import Text

from tallybayes._cli import terminal
from tallybayes._cli.dataset import Dataset
from tallybayes._cli.messages import inert
from tallybayes._cli.request import Request, pair
from tallybayes._cli.rows import Rows
from tallybayes._columns.cells import as_text
from tallybayes._columns.schema import find_column
from tallybayes._columns.table import RowTable, Table
from tallybayes._display.formats import factor
from tallybayes._display.odds import Odds
from tallybayes._errors import CellError, InputError, listing
from tallybayes._model.explanation import Explanation, explain
from tallybayes._model.model import Model
from tallybayes._model.steps import Section, steps

_BAR = 20  # characters


def explain_row(request: Request) -> None:
    model = request.model()
    if request["data"]:
        if request["cells"] or request["text"] is not None:
            raise InputError("Give the row in one way: DATA with --row, or --set and --text.")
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
        _print_odds(model, table, explanation, request["top"])
    _print_silent(model, table, explanation, request["markdown"])


def _from_file(request: Request, model: Model) -> Rows:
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
        raise InputError('Give a row to explain: DATA --row N, or --set COL=VALUE, or --text "...".')
    pairs = (pair("--set", "COL=VALUE", item) for item in request["cells"] or ())
    cells = {find_column(name, model.schema.names, "in the model"): value for name, value in pairs}
    if request["text"] is not None:
        texts = [name for name, family in model.families.items() if family.startswith("text")]
        if len(texts) != 1:
            raise InputError(
                f"--text needs a model with one text column, and this one has {len(texts)}. "
                f"Use --set COL=VALUE, with any of {listing(model.schema.used)}."
            )
        cells[texts[0]] = request["text"]
    return RowTable([cells], model.schema.used)


def _print_odds(model: Model, row: Table, explanation: Explanation, top: int) -> None:
    odds = Odds(explanation)
    chances, chosen, rival = odds.chances, odds.chosen, odds.rival
    terminal.line(f"Prediction: {chosen}" + " (by least risk)" * bool(model.settings.costs), "bold")
    terminal.line("   ".join(f"P({label}) = {chances[label]:.4g}" for label in odds.ranked[:5]))
    if rival is None:
        return
    factors = odds.steps(top)
    longest = max([abs(step.log_odds) for step in factors if math.isfinite(step.log_odds)] + [1e-9])

    def bar(log_odds: float) -> Text:
        length = 0 if math.isnan(log_odds) else round(_BAR * min(1, abs(log_odds) / longest))
        return Text("█" * length, "green") if log_odds > 0 else Text("░" * length, "red")

    terminal.line()
    terminal.line(f"Odds of {chosen} (█) against {rival} (░)", "bold")
    lines = [[column, value, factor(log_odds), bar(log_odds)] for column, value, log_odds in factors]
    terminal.table(
        ["evidence", "value", "factor", ""],
        [*lines, ["all together", "", factor(odds.of(odds.scores)), ""]],
        (0, 1, 3),
    )


def _print_silent(model: Model, row: Table, explanation: Explanation, markdown: bool) -> None:
    speaking = {each.column for each in explanation.contributions}
    silent = [
        name for name in model.schema.used if name not in speaking and as_text(row.texts(name)[0]).strip()
    ]
    if silent:
        names = _code(listing(silent)) if markdown else listing(silent)
        terminal.line(f"No evidence from {names}: the value is zero, missing or not seen in training.")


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
