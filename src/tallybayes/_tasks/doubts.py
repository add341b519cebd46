"""Say in plain words why one row's answer is not to be relied on, and what a person can do about it."""

from itertools import compress

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.parametric import Gaussian, estimate_gaussians
from tallybayes._formats import percent, short
from tallybayes._model.model import Model
from tallybayes._tallies.moments import Moments, TwinMoments
from tallybayes._tasks.explanation import Explanation, origin_of
from tallybayes._tasks.explanation.steps import decision_of
from tallybayes._types import Name

_ADD_MORE = "Check what you typed, or add more detail."
_NO_EVIDENCE = "Nothing here is evidence to the model"
_FAR_DEVIATIONS = 6  # A normal density puts two values in a billion further from its mean.


def doubt_of(explanation: Explanation) -> str:
    """Say why a row is unsure, or why its answer is weak or not the likeliest. A sound answer gets ""."""
    if isinstance(explanation.prediction, list):
        return _doubt_of_labels(explanation)
    chances, origin = explanation.probabilities, origin_of(explanation)
    favourite, rule, _ = decision_of(explanation, 1)
    unsure, chance = explanation.prediction not in chances, chances[favourite]
    named = f"“{short(favourite, 60)}”, at {percent(chance)}"
    if not origin.informed:
        outcome = "it gives no answer" if unsure else "this answer is only a guess"
        return f"{_NO_EVIDENCE}, so {outcome}. {_ADD_MORE}"
    if unsure and rule == "threshold":
        return f"It leans to {named}, but no class reaches its own threshold. {_ADD_MORE}"
    if unsure:
        least = origin.settings.min_confidence
        needed = f"at least {percent(least)}" if isinstance(least, float | int) else "more"
        return f"It leans to {named}, but needs {needed} to answer. {_ADD_MORE}"
    if chance < max(chances.values()):
        cause = (
            "the classes have thresholds" if rule == "threshold" else "some mistakes cost more than others"
        )
        return f"This is not the likeliest class. The model chose it because {cause}."
    if chance <= 0.5:
        return f"This is the likeliest class, but it is no more likely right than wrong. {_ADD_MORE}"
    return ""


def _doubt_of_labels(explanation: Explanation) -> str:
    if not origin_of(explanation).informed:
        return f"{_NO_EVIDENCE}, so it answers as it would for an empty row. {_ADD_MORE}"
    if explanation.prediction:
        return ""
    label, chance = next(iter(explanation.probabilities.items()))
    needed = percent(explanation.thresholds[label])
    return (
        f"The likeliest tag is “{short(label, 60)}”, at {percent(chance)}, but it needs {needed}. {_ADD_MORE}"
    )


def far_columns(model: Model, row: Table) -> list[Name]:
    """List the columns in which a row's number lies far outside the normal density of every class."""
    far: list[Name] = []
    for block in model.blocks:
        tally = block.tally.weighted if isinstance(block.tally, TwinMoments) else block.tally
        if isinstance(block.family, Gaussian) and isinstance(tally, Moments):
            numbers = row.numbers(block.columns)[0]
            means, variances = estimate_gaussians(tally, 0)
            gaps = abs((np.log(numbers) if block.family.logarithmic else numbers) - means)
            outside = (gaps > _FAR_DEVIATIONS * np.sqrt(variances)) & (variances > 0)
            far += compress(block.columns, outside.all(axis=0))
    return far
