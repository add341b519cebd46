"""What all the estimators share: predicting, explaining, forgetting, merging and saving."""

import copy
from collections.abc import Mapping, Sized
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from tallybayes._columns.inputs import as_table
from tallybayes._columns.labels import Labels, as_labels
from tallybayes._columns.table import Table
from tallybayes._display.notebook import Explanation, explain, model_html
from tallybayes._errors import InputError, note, quoted
from tallybayes._model import archive
from tallybayes._model.merging import merge
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._types import Array


class Estimator(ClassifierMixin, BaseEstimator):
    """A subclass makes `_model` when it is fitted, and says how its parameters become settings."""

    n_jobs: int | None
    _model: Model

    def _settings(self) -> Settings:
        raise NotImplementedError

    @classmethod
    def _around(cls, model: Model) -> Self:
        """The estimator that would have made a loaded model."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def _html_repr(self) -> str:
        """The hook from which scikit-learn makes a notebook's display."""
        drawn = model_html(repr(self), self._current) if self.__sklearn_is_fitted__() else None
        return drawn or super()._html_repr()

    def _fitted(self) -> Model:
        if "_model" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return self._model

    def _current(self) -> Model:
        """The model, with the parameters as they now stand."""
        model, settings = self._fitted(), self._settings()
        try:
            changed = settings != model.settings
        except ValueError:  # an array, where none belongs
            changed = True
        if changed:
            costs = model.settings.costs
            model.configure(settings)
            if model.settings.costs != costs and (stray := model.settings.stray_costs(model.classes)):
                note(stray)
        return model

    def _table(self, X: Any, model: Model) -> Table:
        return model.schema.bind(as_table(X), type(self).__name__)

    def _labels(self, y: Any, rows: int, sample_weight: Any) -> Labels:
        return as_labels(y, rows, sample_weight)

    def _n_jobs(self) -> int | None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, int | np.integer) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be a number of threads, or -1 for all, not {quoted(self.n_jobs)}.")
        return self.n_jobs

    def _score(self, method: str, X: Any) -> Array:
        model = self._current()
        table = self._table(X, model)
        with model.scorer() as scorer:
            return getattr(scorer, method)(table, self._n_jobs())

    @property
    def classes_(self) -> Array:
        """The labels, sorted: the order of every array's columns."""
        labels = self._fitted().classes
        classes = np.array(labels)
        # NumPy's own types would garble some, such as the members of an enum of strings.
        return classes if classes.tolist() == labels else np.array(labels, object)

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted().schema.names)

    @property
    def feature_names_in_(self) -> Array:
        schema = self._fitted().schema
        if not (schema.named and all(isinstance(name, str) for name in schema.names)):
            raise AttributeError("The training data had no column names.")
        return np.array(schema.names, object)

    def predict(self, X: Any) -> Array:
        """Each row's likeliest class or, given costs, the class of least risk."""
        decisions = self._score("decisions", X)
        return self.classes_[decisions]

    def predict_proba(self, X: Any) -> Array:
        """P(class | row), with a column for each of `classes_`."""
        return self._score("probabilities", X)

    def predict_log_proba(self, X: Any) -> Array:
        """log P(class | row), exact even where the probability would underflow."""
        return self._score("log_probabilities", X)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(class) + log P(row | class)."""
        return self._score("joint", X)

    def explain(self, X: Any) -> list[Explanation]:
        """For each row, the prior and every column's or word's contribution to each class's score."""
        model = self._current()
        return explain(model, self._table([X] if _is_row(X) else X, model))

    def _counted(self, X: Any, y: Any, sample_weight: Any) -> Model:
        """A model like this one, of these rows alone."""
        model = self._current()
        table = self._table(X, model)
        return model.counted(table, self._labels(y, table.rows, sample_weight), self._n_jobs())

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Unlearn rows, in place. If they cannot have been learned, raises and changes nothing."""
        self._fitted().subtract(self._counted(X, y, sample_weight))
        return self

    def merge(self, other: Self) -> Self:
        """A new model, equal to one fitted on the rows of both."""
        if type(other) is not type(self):
            raise InputError(f"Cannot merge a {type(other).__name__} into a {type(self).__name__}.")
        merged = copy.copy(self)
        merged._model = merge(self._current(), other._current())
        return merged

    def sample(self, n: int, *, label: Any = None, random_state: Any = None) -> tuple[Any, Array]:
        """Draw rows from the model, as a Polars frame and its labels. With `label`, all are of that class."""
        from tallybayes._model.sampling import sample  # which imports Polars

        X, classes = sample(self._current(), n, label, random_state)
        return X, self.classes_[classes]

    def save(self, path: archive.FilePath) -> None:
        """Write the model to one file, which `tallybayes.load` and the command line open."""
        archive.save(self._current(), path)


def _is_row(X: Any) -> bool:
    """Whether X is one text or one dict of cells, rather than a table."""
    if isinstance(X, Mapping):
        return all(isinstance(cell, str) or not isinstance(cell, Sized) for cell in X.values())
    return isinstance(X, str)
