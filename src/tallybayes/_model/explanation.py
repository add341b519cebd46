"""Why a row got its class, as data. Drawing it is left to others."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tallybayes._columns.table import Table
from tallybayes._model.model import Model
from tallybayes._types import Array, Label, Name


class Contribution(NamedTuple):
    """What one cell, or one word of a text, adds to each class's score."""

    column: Name
    value: Any
    log_likelihood: dict[Label, float]


@dataclass(frozen=True)
class Explanation:
    """A class's `log_prior` and its `contributions` add up to its `predict_joint_log_proba`.

    Missing cells, unseen values and unseen words add nothing, and are not listed.
    """

    prediction: Label
    probabilities: dict[Label, float]
    log_prior: dict[Label, float]
    contributions: list[Contribution]


def explain(model: Model, table: Table) -> list[Explanation]:
    order = {name: position for position, name in enumerate(model.schema.used)}
    with model.scorer() as scorer:

        def by_class(values: Array) -> dict[Label, float]:
            return dict(zip(scorer.classes, values.tolist(), strict=True))

        def contributions(row: Table) -> list[Contribution]:
            parts = [part for term in scorer.terms for part in term.parts(row)]
            parts.sort(key=lambda part: order.get(part.column, len(order)))
            return [Contribution(column, value, by_class(scores)) for column, value, scores in parts]

        probabilities = scorer.probabilities(table, 1)
        return [
            Explanation(
                scorer.classes[choice],
                by_class(probabilities[row]),
                by_class(scorer.log_prior),
                contributions(table[row : row + 1]),
            )
            for row, choice in enumerate(scorer.choose(probabilities))
        ]
