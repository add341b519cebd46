"""Read a drop-in's fitted attributes off its tally, until one is assigned."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from tallybayes._families.base import Context
from tallybayes._types import Array


class fitted:
    """Derives an attribute from the family, the tally and the context, when it is first read after a change.

    Predictions would not notice a change inside a derived array, so the arrays are read-only.
    """

    def __init__(self, derive: Callable[[Any, Any, Any, Context], Any]) -> None:
        self.derive, self.name, self.__doc__ = derive, derive.__name__, derive.__doc__

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        state = estimator.__dict__
        if "_model" not in state:
            if self.name not in state:
                raise AttributeError(f"{type(estimator).__name__!r} object has no attribute {self.name!r}")
            return state[self.name]
        model = state["_model"]
        with model.lock.reading():
            known = model.derived
            if self.name not in known:
                block = model.blocks[0]
                derived = self.derive(estimator, block.family, block.tally, model.context(block))
                known[self.name] = _frozen(derived)
            return known[self.name]

    def __set__(self, estimator: Any, value: Any) -> None:
        detach(estimator)
        estimator.__dict__[self.name] = value

    def __delete__(self, estimator: Any) -> None:
        self.__get__(estimator)  # This raises if there is no such attribute.
        detach(estimator)
        del estimator.__dict__[self.name]


def is_fitted_attribute(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name, None), fitted)


def detach(estimator: Any) -> None:
    """Give up the model for ordinary, writable attributes, as scikit-learn's own methods expect them."""
    if "_model" in estimator.__dict__:
        kind = type(estimator)
        for name in dir(kind):
            if is_fitted_attribute(kind, name) and hasattr(estimator, name):
                estimator.__dict__[name] = copy.deepcopy(getattr(estimator, name))
        del estimator._model


class _FrozenList(list[Array]):
    def __setitem__(self, index: Any, value: Any) -> None:
        raise TypeError("This list is read-only. To change it, assign a copy to the attribute.")

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _frozen(value: Any) -> Any:
    if isinstance(value, list):
        return _FrozenList(map(_frozen, value))
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value
