"""Export a table model: describe it once in formulas, and write those as an ONNX graph or a SQL query."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tallybayes._atomic import FilePath, replacing
from tallybayes._errors import InputError, listing, note, quoted, suggestion
from tallybayes._export import formulas as f
from tallybayes._export.cells import CellFormulas
from tallybayes._export.dialects import DIALECTS
from tallybayes._export.formulas import Formula, ModelFormulas
from tallybayes._export.graph import to_onnx
from tallybayes._export.query import to_sql
from tallybayes._export.terms import TermFormulas, described
from tallybayes._kernels.scoring import CERTAIN
from tallybayes._model.model import Model
from tallybayes._model.policy import TIED_RISKS, Policy
from tallybayes._terms.base import EVEN
from tallybayes._types import Array


def export(
    model: Model,
    path: FilePath,
    *,
    dialect: str | None = None,
    table: str | None = None,
    keep: Sequence[str] = (),
) -> str:
    """Write the form that the path's ending names, and return a phrase that says what was written."""
    model.check_single_label("export")
    if model.encoded_columns:
        raise InputError(
            f"Cannot export column {listing(model.encoded_columns)}: its meaning comes from an encoder, "
            "which an export cannot run. Serve the model with `tallybayes serve`."
        )
    if marked := model.schema.marked.values():
        raise InputError(
            f"Cannot export column {listing(marked)}: its numbers carry marks that are evidence, which an "
            "export cannot read. Give the numbers and the marks a column each, and train again."
        )
    suffix = Path(path).suffix.lower()
    if suffix == ".onnx":
        for option, value in {"dialect": dialect, "table": table, "keep": keep or None}.items():
            if value is not None:
                raise InputError(f"`{option}=` is for SQL, not for ONNX. Leave it out.")
        content, description = to_onnx(_formulas_of(model)), "an ONNX graph with an input for each column"
    elif suffix == ".sql":
        if (engine := DIALECTS.get((dialect or "sqlite").lower())) is None:
            raise InputError(f"There is no dialect {quoted(dialect)}. {suggestion(dialect, DIALECTS)}")
        table = "data" if table is None else table
        content = to_sql(_formulas_of(model), engine, table, [*map(str, keep)]).encode()
        description = f"a query for {engine.title} that reads the table {quoted(table)}"
    else:
        raise InputError(f"Cannot tell what to write to {path}. Give a name that ends in .onnx or .sql.")
    with replacing(path, model.about.barriers) as file:
        file.write(content)
    if spelt := [name for name, each in model.schema.notations.items() if each.is_marked]:
        note(
            f"The model learned {listing(spelt)} with units, which an export cannot read. Give it plain "
            "numbers there, or their rows get no answer."
        )
    return description


def _formulas_of(model: Model) -> ModelFormulas:
    """Describe a model, from its prior and its terms to its probabilities and its policy's decision."""
    cells, classes = CellFormulas(model.schema), len(model.classes)
    with model.scorer() as scorer:
        policy, terms = scorer.policy, list(described(model, scorer.terms, cells))
    if policy.abstains and scorer.has_rivals:
        scores, informed = _judged_scores(scorer.log_prior, terms, cells.gaps)
    else:
        scores = f.total([scorer.log_prior, *(addend for term in terms for addend in term.addends)])
        informed = f.constant(1)
    # Where every class is impossible, the prior stands.
    possible = f.maximum(scores) > -np.inf
    scores, informed = f.once(f.where(possible, scores, scorer.log_prior)), f.where(possible, informed, 0)
    odds = f.once(f.exp(scores - f.maximum(scores)))
    probabilities = f.once(odds / _sum(odds, classes))
    refused = cells.refused()
    answers = [None if label is None else f.checked_text(str(label)) for label in [*policy.answers, None]]
    return ModelFormulas(
        columns=[*map(str, model.schema.used)],
        texts=cells.texts,
        classes=[*map(str, policy.classes)],
        answers=answers,
        decision=f.where(refused, len(answers) - 1, _decision(policy, scores, probabilities, informed)),
        probabilities=f.where(refused, np.nan, probabilities),
    )


def _judged_scores(
    log_prior: Array, terms: list[TermFormulas], gaps: list[Formula]
) -> tuple[Formula, Formula]:
    """Return the scores, and a number that is above 0 for a row that the scorer finds informed."""
    scores = f.constant(log_prior)
    told = [f.where(f.total([0, *(f.where(gap, 1, 0) for gap in gaps)]) > 0, 0, 1)]
    for addends, known in terms:
        before, scores = scores, f.total([scores, *addends])
        if known is not False:
            possible = before > -np.inf
            moved = scores - f.where(possible, before, 0)
            gain, loss = (f.maximum(f.where(possible, each, -np.inf)) for each in (moved, moved * -1))
            told.append(f.where(gain > f.constant(EVEN) - loss, known, 0))
    return scores, f.total(told)


def _sum(x: Formula, classes: int) -> Formula:
    return f.total(f.of_class(x, k) for k in range(classes))


def _is_class(index: Formula, classes: int) -> Formula:
    return f.equal(index, np.arange(classes))


def _first_best(merits: Formula, classes: int) -> Formula:
    """Return the index of the first class with the greatest merit. Negated, that index is the largest."""
    return abs(f.maximum(f.where(f.equal(merits, f.maximum(merits)), -np.arange(classes), 1 - classes)))


def _log_odds(scores: Formula, classes: int) -> Formula:
    """Return each class's log odds against the others. The leader's are found apart, to stay finite."""
    leads, best = _is_class(_first_best(scores, classes), classes), f.maximum(scores)
    others = f.once(f.where(leads, -np.inf, scores))
    second = f.once(f.where(f.maximum(others) > -CERTAIN, f.maximum(others), -CERTAIN))
    rest = _sum(f.once(f.exp(others - second)), classes)
    odds = f.once(f.exp(scores - best))
    without = f.once(f.where(leads, f.where(rest > 0, rest, 1), _sum(odds, classes) - odds))
    log_odds = f.once(f.where(leads, best - second, scores - best) - f.ln(without))
    return f.once(f.where(log_odds > -CERTAIN, log_odds, -CERTAIN))


def _decision(policy: Policy, scores: Formula, probabilities: Formula, informed: Formula) -> Formula:
    """Return an index into the policy's answers, by the rule that `Policy` states."""
    classes, merits = len(policy.classes), probabilities
    if policy.reads_log_odds:
        merits = log_odds = _log_odds(scores, classes)
    if policy.settings.costs:
        merits = f.total(f.of_class(probabilities, k) * -policy.losses[k] for k in range(classes))
    if policy.has_thresholds:
        free = np.isnan(policy.thresholds)
        reached = f.once(f.where(log_odds < np.where(free, np.inf, policy.thresholds), 0, 1))
        candidate = f.once(f.where(f.maximum(reached) > 0, reached, free)) > 0
        merits, log_odds = (f.once(f.where(candidate, each, -np.inf)) for each in (merits, log_odds))
    if policy.settings.costs:
        most = f.maximum(merits)
        merits = f.once(f.where(merits < most - abs(most) * TIED_RISKS, merits, most))
    favourite = _first_best(merits, classes)
    if not policy.abstains:
        return favourite
    confidence = f.maximum(f.once(f.where(_is_class(favourite, classes), log_odds, -np.inf)))
    return f.where((confidence < policy.min_confidence) | (informed <= 0), policy.unsure, favourite)
