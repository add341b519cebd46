"""Give every estimator its methods to predict, forget, merge, save, evaluate, explain and export."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence, Sized
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from tallybayes._atomic import FilePath, locked
from tallybayes._columns.column import Column
from tallybayes._columns.inputs import as_table
from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.reading import Files
from tallybayes._dataset.tables import MemoryDataset
from tallybayes._errors import InputError, quoted
from tallybayes._model import archive
from tallybayes._model.merging import merge
from tallybayes._model.model import Model
from tallybayes._model.policy import label_array
from tallybayes._tasks.evaluation import evaluate
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.explanation import Explanation, explain
from tallybayes._tasks.learning import forget
from tallybayes._tasks.scoring import score, scores_of
from tallybayes._tasks.summary import ModelSummary
from tallybayes._types import Array, Label

if TYPE_CHECKING:
    import polars as pl

NO_LABELS: Any = object()  # This stands in for y where rows are only to be scored.
_WHOLE = int, np.integer  # Every prediction checks `n_jobs`, so these types are put together only once.


class Estimator(ClassifierMixin, BaseEstimator):
    """Passes data and parameters on to the tasks. A subclass makes `_model`, and reads the labels."""

    n_jobs: int | None
    _model: Model
    _labels: Callable[[Any, int, Any], Any]  # It takes y, the number of rows and their weights.
    _several_labels = False

    @classmethod
    def _parameters_of(cls, model: Model) -> Mapping[str, Any]:
        """Return the constructor's arguments that would have made a loaded model."""
        return model.about.parameters

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        estimator = cls(**cls._parameters_of(model))
        estimator._model = model
        return estimator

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
        return self._fitted()

    def _table(self, X: Any) -> Table:
        return as_table(X)

    def _dataset(self, X: Any, y: Any = NO_LABELS, sample_weight: Any = None) -> Dataset:
        """Wrap whatever the user passed as a dataset, which is not yet bound to a model."""
        if not isinstance(X, Files):
            table = self._table(X)
            labels = None if y is NO_LABELS else self._labels(y, table.rows, sample_weight)
            return MemoryDataset(table, labels, type(self).__name__, y)
        if not (y is None or y is NO_LABELS) or sample_weight is not None:
            raise InputError(
                "X is from tallybayes.read, which also reads the labels and the weights. Name their columns "
                "there, with label= and weight=, and leave out y and sample_weight."
            )
        from tallybayes._dataset.files import FileDataset  # This imports Polars.

        return FileDataset(X, self._several_labels)

    def _n_jobs(self) -> int | None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, _WHOLE) or self.n_jobs == 0):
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
        """The names of the training data's columns, if they are all strings."""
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

    def forget(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, ids: Any = None, time: Any = None
    ) -> Self:
        """Unlearn rows in place, as if they had never been seen.

        Parameters
        ----------
        X : table or Files
            The rows, as they were learned.
        y : sequence of labels
            The labels that they were learned with. Leave it out with `Files`.
        sample_weight : sequence of float, optional
            The weights that they were learned with.
        ids : sequence or str, optional
            The IDs that they were learned with, or the name of such a column. Each row then leaves with the
            label and the weight that it has in the model, and one that is not there is passed over.
        time : sequence or str, optional
            For a model with a half-life, their times, unless `X` has them in the usual column.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the rows cannot have been learned. The model is then unchanged.
        """
        model, data = self._current(), self._dataset(X, y, sample_weight)
        forget(model, data.identified(ids).split(None, time), self._n_jobs())
        return self

    def merge(self, other: Self) -> Self:
        """Combine two models that were trained apart.

        Parameters
        ----------
        other : estimator of the same class
            A fitted model of the same columns and options, which shares no ID with this one.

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
        from tallybayes._tasks.sampling import sample  # This imports Polars.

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

    def evaluate(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, positive: Label = None, ids: Any = None
    ) -> Evaluation:
        """Measure how well the model predicts some labelled rows.

        Parameters
        ----------
        X : table or Files
            Rows that the model has not learned.
        y : sequence of labels
            Their true labels. Leave it out with `Files`.
        sample_weight : sequence of float, optional
            How many rows each one counts as.
        positive : label, optional
            The class that the ROC AUC and the table of thresholds are about. Of two, the rarer by default.
        ids : sequence or str, optional
            The rows' IDs, or the name of such a column, by which to tell the rows that the model has learned.

        Returns
        -------
        Evaluation
            The accuracy, the log-loss and the other measures. A notebook displays it.

        Warns
        -----
        Note
            If the model has learned many of the rows, so that the figures flatter it.
        """
        data = self._dataset(X, y, sample_weight).identified(ids)
        return evaluate(self._current(), data, positive, self._n_jobs())

    def explain(self, X: Any) -> list[Explanation]:
        """Show why each row gets its class.

        Parameters
        ----------
        X : table, Files, str or dict
            Some rows; or one row, as a text or a dict of cells.

        Returns
        -------
        list of Explanation
            For each row, the prior and what every cell or word adds to each class's score.
        """
        return explain(model := self._current(), self._dataset(as_rows(X, model.vector_columns)))

    def reasons(self, X: Any, top: int = 3, label: Label = None) -> "pl.DataFrame":
        """List the cells and words that speak most for a class, or for each row's prediction.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.
        top : int, default=3
            The most reasons for a row. It has fewer if fewer of its cells or words are evidence.
        label : label, optional
            The class to give reasons for, whichever is predicted.

        Returns
        -------
        polars.DataFrame
            ``row`` counts from 0, and ``rank`` from 1. ``column`` and ``value`` are the cell or the word, as
            strings. ``log_odds`` is what it adds to the log odds of the class against the likeliest other,
            so a negative one speaks against. A multi-label model's reasons are each for one ``label``,
            against its absence. By default the labels that the row is given take turns.
        """
        from tallybayes._tasks.reasons import reasons

        return reasons(self._current(), self._dataset(X), top, label, self._n_jobs())

    def contributions(self, X: Any, label: Label = None) -> "pl.DataFrame":
        """Share each row's log odds of a class among the input columns.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.
        label : label, optional
            The class. By default it is each row's own prediction. A multi-label model needs one.

        Returns
        -------
        polars.DataFrame
            ``(base)``, and then a column for each column of the training data. A row sums to the log odds of
            the class against the likeliest other, or of one of several labels against its absence.
        """
        from tallybayes._tasks.contributions import contributions

        return contributions(self._current(), self._dataset(X), label, self._n_jobs())

    def summary(self) -> ModelSummary:
        """Say what the model has learned.

        Returns
        -------
        ModelSummary
            What the `show` command prints. Print it, display it in a notebook, or call its ``to_dict``.
        """
        return ModelSummary(self._current(), repr(self))

    def report(
        self,
        path: FilePath,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        positive: Label = None,
        keep: str | Sequence[str] = (),
    ) -> None:
        """Draw the model, and how well it does, on one HTML page. It needs the [plot] extra.

        Parameters
        ----------
        path : str or path
            The file to write, whose name ends in ``.html``.
        X : table or Files, optional
            Rows that the model has not learned. Without them, the page shows the model alone.
        y : sequence of labels
            Their true labels. Leave it out with `Files`.
        sample_weight : sequence of float, optional
            How many rows each one counts as.
        positive : label, optional
            The class that the table of thresholds and the columns' cards are about.
        keep : str or list of str, optional
            Columns of `X`, such as an ID, to show beside each mistake.
        """
        from tallybayes._display.report import report

        model, data = self._current(), None if X is None else self._dataset(X, y, sample_weight)
        title = type(self).__name__
        report(model, path, data, keep=names_of(keep), title=title, positive=positive, n_jobs=self._n_jobs())

    def export(
        self,
        path: FilePath,
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: str | Sequence[str] = (),
    ) -> None:
        """Write the model as one SQL query, or as an ONNX graph, which needs the [onnx] extra.

        Parameters
        ----------
        path : str or path
            The file to write, whose name ends in ``.sql`` or ``.onnx``.
        dialect : {"sqlite", "duckdb", "postgres"}, optional
            The database that the query is for. SQLite by default.
        table : str, optional
            The table that the query reads. ``data`` by default.
        keep : str or list of str, optional
            Columns of that table to copy to the query's result.
        """
        from tallybayes._export import export

        export(self._current(), path, dialect=dialect, table=table, keep=names_of(keep))


def names_of(columns: str | Sequence[str]) -> Sequence[str]:
    """Put one column's name in a list. Anything else already holds names."""
    return [columns] if isinstance(columns, str) else columns


def as_rows(X: Any, vectors: Collection[Any]) -> Any:
    """Put one text, or one dict of cells, in a list. Anything else is already a table.

    In the columns of `vectors`, a list of numbers is one cell.
    """
    if isinstance(X, Mapping):
        sized = (name for name, cell in X.items() if isinstance(cell, Sized) and not isinstance(cell, str))
        return [X] if all(name in vectors and Column([X[name]]).kind == "v" for name in sized) else X
    return [X] if isinstance(X, str) else X
