"""What all the estimators share: predicting, forgetting, merging and saving."""

import copy
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from tallybayes._atomic import FilePath, locked
from tallybayes._columns.inputs import as_table
from tallybayes._columns.labels import as_labels
from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset, MemoryDataset
from tallybayes._dataset.reading import Files
from tallybayes._errors import InputError, note, quoted
from tallybayes._estimators.inspection import Inspection
from tallybayes._model import archive
from tallybayes._model.merging import merge
from tallybayes._model.model import Model
from tallybayes._model.policy import label_array
from tallybayes._model.settings import Settings
from tallybayes._tasks.scoring import score, scores_of
from tallybayes._tasks.training import Training, count
from tallybayes._types import Array

NO_LABELS: Any = object()  # in place of y, for rows that are only to be scored


class Estimator(Inspection, ClassifierMixin, BaseEstimator):
    """The base of all estimators. A subclass makes `_model`, and turns its parameters into settings."""

    n_jobs: int | None
    _model: Model
    _several_labels = False

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _training(self) -> Training:
        """Return how `fit` would make a model."""
        raise NotImplementedError

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        """Return the estimator that would have made a loaded model."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def _html_repr(self) -> str:
        """Draw the summary in a notebook, unless the model holds no rows or has a parameter out of range."""
        with suppress(InputError):
            if self.__sklearn_is_fitted__() and (drawn := self.summary()._repr_html_()):
                return drawn
        return super()._html_repr()

    def _fitted(self) -> Model:
        if "_model" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return self._model

    def _current(self) -> Model:
        """Return the model, with the parameters as they now stand."""
        model, settings = self._fitted(), self._settings()
        try:
            changed = settings != model.settings
        except ValueError:  # an array, where none belongs
            changed = True
        if changed:
            before = model.settings.misspelt(model.labels)
            model.configure(settings)
            if (misspelt := model.settings.misspelt(model.labels)) not in ("", before):
                note(misspelt)
        return model

    def _table(self, X: Any, model: Any) -> Table:
        return as_table(X)

    def _labels(self, y: Any, rows: int, sample_weight: Any) -> Any:
        return as_labels(y, rows, sample_weight)

    def _dataset(self, X: Any, y: Any = NO_LABELS, sample_weight: Any = None) -> Dataset:
        """Wrap whatever the user passed as a dataset, which is not yet bound to a model."""
        if not isinstance(X, Files):
            table = self._table(X, self.__dict__.get("_model"))
            labels = None if y is NO_LABELS else self._labels(y, table.rows, sample_weight)
            return MemoryDataset(table, labels, type(self).__name__, y)
        if not (y is None or y is NO_LABELS) or sample_weight is not None:
            raise InputError(
                "X is from tallybayes.read, which also reads the labels and the weights. Name their columns "
                "there, with label= and weight=, and leave out y and sample_weight."
            )
        from tallybayes._dataset.files import FileDataset  # which imports Polars

        return FileDataset(X, self._several_labels)

    def _n_jobs(self) -> int | None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, int | np.integer) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be a number of threads, or -1 for all, not {quoted(self.n_jobs)}.")
        return self.n_jobs

    def _score(self, method: str, X: Any) -> Array:
        model = self._current()
        return self._dataset(X).scored(model, partial(score, partial(scores_of, method), self._n_jobs()))

    @property
    def classes_(self) -> Array:
        """The labels, sorted: the order of every array's columns."""
        return label_array(self._fitted().labels)

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training data."""
        return len(self._fitted().schema.names)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if they are all strings."""
        schema = self._fitted().schema
        if not (schema.named and all(isinstance(name, str) for name in schema.names)):
            raise AttributeError("The training data had no column names.")
        return np.array(schema.names, object)

    def predict(self, X: Any) -> Array:
        """Decide each row's class.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            The likeliest class, unless costs or thresholds decide otherwise, or the `unsure` label.
            A Dask frame gets a lazy Series.
        """
        return self._score("predictions", X)

    def predict_proba(self, X: Any) -> Array:
        """Give P(class | row).

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`. A Dask frame gets a lazy DataFrame.
        """
        return self._score("probabilities", X)

    def predict_log_proba(self, X: Any) -> Array:
        """Give log P(class | row), which is exact even where the probability would underflow.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`.
        """
        return self._score("log_probabilities", X)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Give log P(class) + log P(row | class), the scores before they are normalised.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`.
        """
        return self._score("joint", X)

    def _counted(self, X: Any, y: Any, sample_weight: Any) -> Model:
        """Return a model like this one, of these rows alone."""
        model = self._current()
        return count(model, self._dataset(X, y, sample_weight), self._n_jobs())

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Unlearn rows in place, as if they had never been seen.

        Parameters
        ----------
        X : table or Files
            The rows, as they were learned.
        y : sequence of labels
            The labels that they were learned with. Leave it out with `Files`.
        sample_weight : sequence of float, optional
            The weights that they were learned with.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the rows cannot have been learned. The model is then unchanged.
        """
        self._fitted().forget(self._counted(X, y, sample_weight))
        return self

    def merge(self, other: Self) -> Self:
        """Combine two models that were trained apart.

        Parameters
        ----------
        other : estimator of the same class
            A fitted model of the same columns and options.

        Returns
        -------
        estimator
            A new model, equal to one fitted on the rows of both. Neither of the two is changed.
        """
        if type(other) is not type(self):
            raise InputError(f"Cannot merge a {type(other).__name__} into a {type(self).__name__}.")
        merged = copy.copy(self)
        merged._model = merge(self._current(), other._current())
        return merged

    def sample(self, n: int, *, label: Any = None, random_state: Any = None) -> tuple[Any, Array]:
        """Draw rows from the model.

        Parameters
        ----------
        n : int
            How many rows to draw.
        label : label, optional
            The class of them all. By default each row's class is drawn from the prior.
        random_state : int or NumPy generator, optional
            A seed, to draw the same rows every time.

        Returns
        -------
        X : polars.DataFrame
            The columns that the model uses.
        y : ndarray of shape (n,)
            The rows' classes.
        """
        from tallybayes._tasks.sampling import sample  # which imports Polars

        model = self._current()
        with model.lock.reading():
            X, classes = sample(model, n, label, random_state)
            return X, self.classes_[classes]

    def save(self, path: FilePath) -> None:
        """Write the model to one file, which `tallybayes.load` and the commands open.

        Parameters
        ----------
        path : str or path
            The file. If it exists it is replaced whole, once no command is changing it.
        """
        model = self._current()
        with locked(path):
            archive.save(model, path)
