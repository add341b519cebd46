"""How much of a model's evidence comes from each column, worked out from its tallies and its terms."""

from dataclasses import replace

import numpy as np

from tallybayes._families.summary import ColumnSummary
from tallybayes._model.model import Model
from tallybayes._terms.base import finite_log
from tallybayes._types import Array, Name


def _bits_by_column(summary: ColumnSummary, priors: Array) -> dict[Name, float]:
    """How far this evidence alone moves a training row's classes from their priors, on average."""
    bits = summary.scored(priors).bits(priors)
    if summary.telling and bits.any():
        # Each further word of a bag tells less, since all together cannot tell more than the class.
        entropy = -priors @ finite_log(priors) / np.log(2)
        bits *= -np.expm1(-bits.sum() / entropy) * entropy / bits.sum()
    if summary.unit == "count":
        return dict(zip(summary.sources, bits.tolist(), strict=True))
    columns = summary.sources or (summary.column,)
    return dict.fromkeys(columns, float(bits.sum()) / len(columns))


def weigh_columns(model: Model) -> tuple[list[ColumnSummary], dict[Name, float]]:
    """The summaries with their importance, greatest first, and each column's. Both sum to 1, or are all 0."""
    with model.scorer():
        summaries, priors = model.summaries(), model.weights / model.weights.sum()
    bits = [_bits_by_column(summary, priors) for summary in summaries]
    total = sum(sum(own.values()) for own in bits) or 1
    by_column = dict.fromkeys(model.schema.names, 0.0)
    for j, own in enumerate(bits):
        for column in by_column.keys() & own:
            by_column[column] += own[column] / total
        summaries[j] = replace(summaries[j], importance=sum(own.values()) / total)
    return sorted(summaries, key=lambda summary: (-summary.importance, -summary.information)), by_column


def feature_importances(model: Model) -> Array:
    """For each column of the training data. A pair's evidence is shared equally between its columns."""
    if not model.weights.any():  # scikit-learn reads every fitted attribute to display a model
        return np.zeros(len(model.schema.names))
    return np.array([*weigh_columns(model)[1].values()])
