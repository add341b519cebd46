"""Exact, fast naive Bayes for raw tables and text that can learn, forget, merge and explain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tallybayes._display.notebook import Explanation
    from tallybayes._estimators.loading import load
    from tallybayes._estimators.naive_bayes import NaiveBayes
    from tallybayes._estimators.tuned import TunedNaiveBayes

__all__ = ["Explanation", "NaiveBayes", "TunedNaiveBayes", "load"]

# Imported on first use: scikit-learn takes over a second, and the command line does without it.
_HOMES = {
    "Explanation": "_display.notebook",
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
