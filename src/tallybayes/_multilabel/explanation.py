"""Why a row was or was not given each label, as data."""

from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._model.explanation import (
    Contribution,
    Explanation,
    Explanations,
    Origin,
    Passage,
    passages_of,
)
from tallybayes._model.model import Model
from tallybayes._model.multilabel import not_for_labels
from tallybayes._model.policy import to_probabilities
from tallybayes._model.settings import class_index
from tallybayes._types import Array, Label

_RUNNERS_UP = 3


@dataclass(frozen=True)
class MultiLabelExplanation:
    """Why a row was or was not given some labels. Each dict has those labels as keys, likeliest first.

    A label's `log_prior` and its `contributions` add up to its log odds, which `decision_function` gives.

    Attributes
    ----------
    prediction : list
        The labels that the row is given, likeliest first.
    probabilities, thresholds : dict
        A label is given if its probability reaches its threshold.
    log_prior : dict
        The log odds before any evidence.
    contributions : list of Contribution
        For each cell or word, what it adds to each label's log odds, under `log_likelihood`. In a tuned
        model the last is ``(other labels)``: where others already account for a row, one more is less likely.
    """

    prediction: list[Label]
    probabilities: dict[Label, float]
    thresholds: dict[Label, float]
    log_prior: dict[Label, float]
    contributions: list[Contribution]
    _passages: InitVar[Sequence[Passage]] = ()  # not a field, so that the fields stay plain data

    def __post_init__(self, passages: Sequence[Passage]) -> None:
        object.__setattr__(self, "_passages", passages)

    def steps(self, markdown: bool = False, top: int = 10) -> str:
        """For each label, its `top` strongest factors: the text of ``tallybayes explain``."""
        from tallybayes._display.labels import explanation_text

        if markdown:
            raise not_for_labels("Markdown")
        return explanation_text(self, top=top)

    def _repr_html_(self) -> str | None:
        return MultiLabelExplanations([self])._repr_html_()


class MultiLabelExplanations(Explanations):
    def _repr_html_(self) -> str | None:
        from tallybayes._display.labels import explanations_html

        return explanations_html(self)


def against_rest(explanation: MultiLabelExplanation, label: Label) -> Explanation:
    """One label's evidence, as that of a model of two classes, such as "bread" and "not bread"."""
    name, rest, chance = str(label), f"not {label}", explanation.probabilities[label]
    contributions = [
        each._replace(log_likelihood={name: each.log_likelihood[label], rest: 0.0})
        for each in explanation.contributions
    ]
    prior = explanation.log_prior[label]
    log_prior = {name: -float(np.logaddexp(0, -prior)), rest: -float(np.logaddexp(0, prior))}
    origin = Origin(passages=vars(explanation)["_passages"])
    return Explanation(name, {name: chance, rest: 1 - chance}, log_prior, contributions, origin)


def explain_labels(
    model: Model, table: Table, labels: Iterable[Label] | None = None
) -> MultiLabelExplanations:
    """Of these labels or, by default, of those that a row is given and the few that come next."""
    order = {name: position for position, name in enumerate(model.schema.used)}
    with model.scorer() as scorer:
        asked = (
            None if labels is None else [class_index(each, scorer.classes, "The label") for each in labels]
        )

        def explained(row: Table, log_odds: Array, passages: Sequence[Passage]) -> MultiLabelExplanation:
            ranked = np.argsort(-log_odds, kind="stable")
            given = scorer.policy.reached(log_odds)[ranked]
            shown = ranked[
                given | ((~given).cumsum() <= _RUNNERS_UP) if asked is None else np.isin(ranked, asked)
            ]

            def by_label(values: Array) -> dict[Label, float]:
                return {scorer.classes[k]: float(values[k]) for k in shown}

            parts = [part for term in scorer.terms for part in term.parts(row)]
            parts.sort(key=lambda part: order.get(part.column, len(order)))
            return MultiLabelExplanation(
                [scorer.classes[k] for k in ranked[given]],
                by_label(to_probabilities(log_odds)),
                {scorer.classes[k]: scorer.policy.label_thresholds[scorer.classes[k]] for k in shown},
                by_label(scorer.log_prior),
                [Contribution(column, value, by_label(scores)) for column, value, scores in parts],
                passages,
            )

        def explain_chunk(chunk: Table, _: slice) -> list[MultiLabelExplanation]:
            rows = (chunk[row : row + 1] for row in range(chunk.rows))
            return list(map(explained, rows, scorer.scores(chunk), passages_of(model, chunk)))

        return MultiLabelExplanations(
            each for some in scorer.each_chunk(table, explain_chunk, 1) for each in some
        )
