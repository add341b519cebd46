"""Exact, fast naive Bayes for raw tables and text that can learn, forget, merge and explain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tallybayes._display.notebook import Explanation
    from tallybayes._estimators.dropins.discrete import (
        BernoulliNB,
        CategoricalNB,
        ComplementNB,
        MultinomialNB,
    )
    from tallybayes._estimators.dropins.gaussian import GaussianNB
    from tallybayes._estimators.loading import load
    from tallybayes._estimators.naive_bayes import NaiveBayes
    from tallybayes._estimators.tuned import TunedNaiveBayes

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "Explanation",
    "GaussianNB",
    "MultinomialNB",
    "NaiveBayes",
    "TunedNaiveBayes",
    "load",
]

# Imported on first use: scikit-learn takes over a second, and the command line does without it.
_HOMES = {
    "BernoulliNB": "_estimators.dropins.discrete",
    "CategoricalNB": "_estimators.dropins.discrete",
    "ComplementNB": "_estimators.dropins.discrete",
    "Explanation": "_display.notebook",
    "GaussianNB": "_estimators.dropins.gaussian",
    "MultinomialNB": "_estimators.dropins.discrete",
    "NaiveBayes": "_estimators.naive_bayes",
    "TunedNaiveBayes": "_estimators.tuned",
    "load": "_estimators.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tallybayes' has no attribute {name!r}")
    return getattr(import_module(f"tallybayes.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
