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
    from tallybayes._estimators.functions import audit, compare, cross_validate, load
    from tallybayes._estimators.multilabel import MultiLabelNaiveBayes
    from tallybayes._estimators.naive_bayes import NaiveBayes, TunedNaiveBayes
    from tallybayes._tasks.comparison import Comparison
    from tallybayes._tasks.evaluation.classes import Evaluation
    from tallybayes._tasks.explanation import Contribution, Explanation

__version__ = "0.2.0"
__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "Comparison",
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
    "compare",
    "cross_validate",
    "load",
    "read",
]

# Imported on first use: scikit-learn takes over a second, and the command line does without it.
_MODULES = {
    "_dataset.reading": ("read",),
    "_errors": ("InputError", "Note"),
    "_estimators.dropins.discrete": ("BernoulliNB", "CategoricalNB", "ComplementNB", "MultinomialNB"),
    "_estimators.dropins.gaussian": ("GaussianNB",),
    "_estimators.functions": ("audit", "compare", "cross_validate", "load"),
    "_estimators.multilabel": ("MultiLabelNaiveBayes",),
    "_estimators.naive_bayes": ("NaiveBayes", "TunedNaiveBayes"),
    "_tasks.comparison": ("Comparison",),
    "_tasks.evaluation.classes": ("Evaluation",),
    "_tasks.explanation": ("Contribution", "Explanation"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"tallybayes.{module}"), name)
    raise AttributeError(f"module 'tallybayes' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _display_of_results() -> Any:
    from tallybayes._display import results

    return results


Drawn._drawing = staticmethod(_display_of_results)
