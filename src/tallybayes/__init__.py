"""Exact, fast naive Bayes for raw tables and text that can learn, forget, merge and explain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tallybayes._drawn import Drawn

if TYPE_CHECKING:
    from tallybayes._dataset.reading import read
    from tallybayes._errors import InputError, Note
    from tallybayes._estimators.dropins.discrete import (
        BernoulliNB,
        CategoricalNB,
        ComplementNB,
        MultinomialNB,
    )
    from tallybayes._estimators.dropins.gaussian import GaussianNB
    from tallybayes._estimators.functions import audit, cross_validate, load
    from tallybayes._estimators.multilabel import MultiLabelNaiveBayes
    from tallybayes._estimators.naive_bayes import NaiveBayes, TunedNaiveBayes
    from tallybayes._tasks.evaluation.classes import Evaluation
    from tallybayes._tasks.explanation import Contribution, Explanation

__version__ = "0.2.0"
__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "Contribution",
    "Evaluation",
    "Explanation",
    "GaussianNB",
    "InputError",
    "MultiLabelNaiveBayes",
    "MultinomialNB",
    "NaiveBayes",
    "Note",
    "TunedNaiveBayes",
    "audit",
    "cross_validate",
    "load",
    "read",
]

# Imported on first use: scikit-learn takes over a second, and the command line does without it.
_MODULES = {
    "BernoulliNB": "_estimators.dropins.discrete",
    "CategoricalNB": "_estimators.dropins.discrete",
    "ComplementNB": "_estimators.dropins.discrete",
    "Contribution": "_tasks.explanation",
    "Evaluation": "_tasks.evaluation.classes",
    "Explanation": "_tasks.explanation",
    "GaussianNB": "_estimators.dropins.gaussian",
    "InputError": "_errors",
    "MultiLabelNaiveBayes": "_estimators.multilabel",
    "MultinomialNB": "_estimators.dropins.discrete",
    "NaiveBayes": "_estimators.naive_bayes",
    "Note": "_errors",
    "TunedNaiveBayes": "_estimators.naive_bayes",
    "audit": "_estimators.functions",
    "cross_validate": "_estimators.functions",
    "load": "_estimators.functions",
    "read": "_dataset.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tallybayes' has no attribute {name!r}")
    return getattr(import_module(f"tallybayes.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _display_of_results() -> Any:
    from tallybayes._display import results

    return results


Drawn._drawing = staticmethod(_display_of_results)
