"""The methods that test, explain and export a fitted model. Each is a thin face of a task."""

from collections.abc import Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any

from tallybayes._atomic import FilePath
from tallybayes._tasks.evaluation import evaluate
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.explanation import Explanation, explain
from tallybayes._tasks.summary import ModelSummary
from tallybayes._types import Label

if TYPE_CHECKING:
    from tallybayes._dataset.base import Dataset
    from tallybayes._model.model import Model


class Inspection:
    if TYPE_CHECKING:

        def _current(self) -> Model: ...
        def _dataset(self, X: Any, y: Any = ..., sample_weight: Any = None) -> Dataset: ...
        def _n_jobs(self) -> int | None: ...

    def evaluate(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, positive: Label = None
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

        Returns
        -------
        Evaluation
            The accuracy, the log-loss and the other measures. A notebook displays it.
        """
        model = self._current()
        return evaluate(model, self._dataset(X, y, sample_weight), positive, self._n_jobs())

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
        return explain(self._current(), self._dataset(as_rows(X)))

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
            The class that the table of thresholds is about.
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


def names_of(keep: str | Sequence[str]) -> Sequence[str]:
    return [keep] if isinstance(keep, str) else keep


def as_rows(X: Any) -> Any:
    """Put one text, or one dict of cells, in a list. Anything else is already a table."""
    if isinstance(X, Mapping):
        return [X] if all(isinstance(cell, str) or not isinstance(cell, Sized) for cell in X.values()) else X
    return [X] if isinstance(X, str) else X
