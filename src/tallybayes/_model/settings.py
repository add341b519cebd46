"""The options that estimation and decisions read. No tally holds them, so they change without the data."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tallybayes._errors import InputError, listing, quoted, suggestion
from tallybayes._types import Array, Label


def _amount(value: Any, what: str, least: float = 0) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= 1e100:
        bound = f", {least:g} or more" if least == 0 else ""
        raise InputError(f"{what} must be a finite number{bound}, not {quoted(value)}.")
    return float(value)


def _plain(label: Label) -> Label:
    return label.item() if isinstance(label, np.generic) else label


def place_of(classes: list[Label]) -> dict[Label, int]:
    """Each class's number, under its label and under the printed form by which a file names it."""
    return {str(label): k for k, label in enumerate(classes)} | {label: k for k, label in enumerate(classes)}


def _find(places: dict[Label, int], label: Label) -> int | None:
    return places.get(label, places.get(str(label)))


class Settings(NamedTuple):
    alpha: float = 1.0
    prior_alpha: float = 0.0
    priors: Any = None  # None, "uniform" or {class: probability}
    ddof: float = 1
    costs: Any = None  # None or {true class: {predicted class: loss}}

    def checked(self) -> "Settings":
        """A copy that shares nothing with the user's dicts."""
        priors, costs = self.priors, self.costs
        if isinstance(priors, Mapping):
            priors = {_plain(k): _amount(p, f"The prior of {quoted(k)}") for k, p in priors.items()}
        elif not (priors is None or (isinstance(priors, str) and priors == "uniform")):
            raise InputError(f"priors must be 'uniform' or {{class: probability}}, not {quoted(priors)}.")
        if costs is not None:
            if not (isinstance(costs, Mapping) and all(isinstance(row, Mapping) for row in costs.values())):
                raise InputError("costs must have the form {true class: {predicted class: loss}}.")
            costs = {
                _plain(true): {_plain(k): _amount(loss, "Each cost", -1e100) for k, loss in row.items()}
                for true, row in costs.items()
            }
        alphas = _amount(self.alpha, "alpha"), _amount(self.prior_alpha, "prior_alpha")
        return Settings(*alphas, priors, _amount(self.ddof, "ddof"), costs)

    def prior(self, classes: list[Label], weights: Array) -> Array:
        if self.priors is None:
            shares = weights + self.prior_alpha
        elif self.priors == "uniform":
            shares = np.ones(len(classes))
        else:
            places, shares = place_of(classes), np.full(len(classes), math.nan)
            for label, probability in self.priors.items():
                if (k := _find(places, label)) is not None:
                    shares[k] = probability
            lacking = [classes[k] for k in np.flatnonzero(np.isnan(shares))]
            if lacking:
                raise InputError(f"The priors lack the class {listing(lacking)}. Give every class a prior.")
            if classes and not shares.any():
                raise InputError("The priors of all the classes are zero. Make at least one positive.")
        return shares / (shares.sum() or 1)

    def losses(self, classes: list[Label]) -> Array:
        """By true class and predicted class."""
        places, losses = place_of(classes), 1 - np.eye(len(classes))
        for true, row in (self.costs or {}).items():
            for predicted, loss in row.items():
                if None not in (cell := (_find(places, true), _find(places, predicted))):
                    losses[cell] = loss
        return losses

    def stray_costs(self, classes: list[Label]) -> str:
        """A message if the costs name a class that is not there. It may yet be learned, or be misspelt."""
        places = place_of(classes)
        for true, row in (self.costs or {}).items():
            for label in (true, *row):
                if _find(places, label) is None:
                    return (
                        f"The costs name {quoted(label)}, which is not a class. {suggestion(label, classes)}"
                    )
        return ""
