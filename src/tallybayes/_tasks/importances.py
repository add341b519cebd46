"""Say how much of a model's evidence comes from each column."""

from dataclasses import replace

import numpy as np

from tallybayes._families.summary import ColumnSummary
from tallybayes._model.model import Model
from tallybayes._terms.base import finite_log
from tallybayes._types import Array, Name


def _bits_by_column(summary: ColumnSummary, priors: Array) -> dict[Name, float]:
    """Return how far this evidence alone moves a training row's classes from their priors, on average."""
    bits = summary.outcomes.bits(priors)
    if summary.telling and bits.any():
        # Each further word of a bag tells less, since all together cannot tell more than the class.
        entropy = -priors @ finite_log(priors) / np.log(2)
        bits *= -np.expm1(-bits.sum() / entropy) * entropy / bits.sum()
    if summary.unit == "count":
        return dict(zip(summary.sources, bits.tolist(), strict=True))
    columns = summary.sources or (summary.column,)
    return dict.fromkeys(columns, float(bits.sum()) / len(columns))


def weigh_columns(model: Model) -> tuple[list[ColumnSummary], dict[Name, float]]:
    """Return the summaries by importance, greatest first, and each column's. Both sum to 1, or are 0."""
    with model.scorer():
        summaries, priors = model.summaries(), model.weights / model.weights.sum()
    bits = [_bits_by_column(summary, priors) for summary in summaries]
    total = sum(sum(own.values()) for own in bits) or 1
    by_column = dict.fromkeys(model.schema.names, 0.0)
    for j, own in enumerate(bits):
        for column, share in own.items():
            if (source := model.schema.marked.get(column, column)) in by_column:
                by_column[source] += share / total
        summaries[j] = replace(summaries[j], importance=sum(own.values()) / total)
    return sorted(summaries, key=lambda summary: (-summary.importance, -summary.information)), by_column


def feature_importances(model: Model) -> Array:
    """Return each training column's share of the evidence. A pair's is shared equally by its columns."""
    if not model.weights.any():  # scikit-learn reads every fitted attribute to display a model
        return np.zeros(len(model.schema.names))
    return np.array([*weigh_columns(model)[1].values()])
