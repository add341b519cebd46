"""The explain command: one row's evidence, as a ranked list of odds factors."""

import math
from contextlib import nullcontext

import numpy as np
from rich.text import Text

from tallybayes._cli import terminal
from tallybayes._cli.dataset import Dataset, Rows
from tallybayes._cli.request import Request, pair
from tallybayes._columns.cells import as_text
from tallybayes._columns.schema import find_column
from tallybayes._columns.table import RowTable, Table
from tallybayes._errors import CellError, InputError, listing
from tallybayes._model.explanation import Explanation, explain
from tallybayes._model.model import Model
from tallybayes._types import Label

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
    _print_odds(model, table, explanation, request["top"])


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


def _factor(log_odds: float) -> str:
    if math.isnan(log_odds):
        return "rules out both"
    size = abs(log_odds)
    if math.isinf(size):
        return "× ∞" if log_odds > 0 else "× 0"
    shown = f"{math.exp(size):,.2f}" if size < 13 else f"10^{size / math.log(10):.4g}"
    return f"{'×' if log_odds >= 0 else '÷'} {shown}"


def _print_odds(model: Model, row: Table, explanation: Explanation, top: int) -> None:
    chances, chosen = explanation.probabilities, explanation.prediction
    scores = {
        label: prior + sum(each.log_likelihood[label] for each in explanation.contributions)
        for label, prior in explanation.log_prior.items()
    }
    ranked = sorted(chances, key=lambda label: (-chances[label], -scores[label]))
    terminal.line(f"Prediction: {chosen}" + " (by least risk)" * bool(model.settings.costs), "bold")
    terminal.line("   ".join(f"P({label}) = {chances[label]:.4g}" for label in ranked[:5]))
    rival = next((label for label in ranked if label != chosen), None)
    if rival is None:
        return

    def odds(by_class: dict[Label, float]) -> float:
        return by_class[chosen] - by_class[rival]

    evidence = [
        (str(each.column), _shown(each.value), odds(each.log_likelihood))
        for each in explanation.contributions
    ]
    factors = [("prior", "", odds(explanation.log_prior)), *sorted(evidence, key=lambda each: -abs(each[2]))]
    if rest := factors[top + 1 :]:
        factors[top + 1 :] = [(f"{len(rest):,} more", "", sum(factor[2] for factor in rest))]
    longest = max([abs(factor[2]) for factor in factors if math.isfinite(factor[2])] + [1e-9])

    def bar(log_odds: float) -> Text:
        length = 0 if math.isnan(log_odds) else round(_BAR * min(1, abs(log_odds) / longest))
        return Text("█" * length, "green") if log_odds > 0 else Text("░" * length, "red")

    terminal.line()
    terminal.line(f"Odds of {chosen} (█) against {rival} (░)", "bold")
    lines = [[column, value, _factor(log_odds), bar(log_odds)] for column, value, log_odds in factors]
    terminal.table(
        ["evidence", "value", "factor", ""],
        [*lines, ["all together", "", _factor(odds(scores)), ""]],
        (0, 1, 3),
    )
    speaking = {each.column for each in explanation.contributions}
    silent = [
        name for name in model.schema.used if name not in speaking and as_text(row.texts(name)[0]).strip()
    ]
    if silent:
        terminal.line(
            f"No evidence from {listing(silent)}: the value is zero, missing or not seen in training."
        )


def _shown(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else as_text(value)
