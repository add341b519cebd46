"""Restate an explanation by input column, for readers who need not know of pairs and readings."""

from collections import defaultdict

import numpy as np

from tallybayes._columns.cells import as_shown
from tallybayes._tasks.explanation import Contribution, Explanation, origin_of
from tallybayes._terms.base import MISSING, columns_in
from tallybayes._types import Array, Label, Name


def briefly(value: object) -> str:
    """Write a cell for a chart, in which a number has at most ten digits."""
    return f"{value:.10g}" if isinstance(value, float) and value == value else as_shown(value)


def by_input(explanation: Explanation) -> tuple[dict[Label, float], list[Contribution]]:
    """Return the base, and a contribution for each cell, or for each word where a cell is never read whole.

    The shares are those of `reasons`, for all the explained classes at once. What the explanation gives as
    one line for many columns joins the base.
    """
    origin = origin_of(explanation)
    if origin.model is None or origin.row is None:
        return explanation.log_prior, explanation.contributions
    schema, row = origin.model.schema, origin.row
    inputs = [schema.inputs(columns_in(source)) for source, _ in origin.sources]
    whole = {
        name for (_, is_whole), own in zip(origin.sources, inputs, strict=True) if is_whole for name in own
    }
    cells = {
        name: " ".join(filter(None, (briefly(row.texts(each)[0]) for each in schema.bound_as(name))))
        for name in whole
    }
    base = np.array([*explanation.log_prior.values()])
    shared: dict[tuple[Name, str], Array] = defaultdict(lambda: np.zeros(len(base)))
    for (_, value, scores), own in zip(explanation.contributions, inputs, strict=True):
        for name in own:
            shown = cells[name] or MISSING if name in whole else briefly(value)
            total = shared[name, shown] if name in schema.needed else base
            total += np.array([*scores.values()]) / len(own)

    def by_class(scores: Array) -> dict[Label, float]:
        return dict(zip(explanation.log_prior, scores.tolist(), strict=True))

    return by_class(base), [Contribution(*key, by_class(scores)) for key, scores in shared.items()]
