"""From probabilities to decisions, in the library: budgets, reasons, drift and audits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from tallybayes._errors import InputError, quoted
from tallybayes._estimators.base import Estimator
from tallybayes._estimators.inspection import names_of
from tallybayes._model.budgets import Budget
from tallybayes._tasks.thresholds import choose_threshold
from tallybayes._types import Label

if TYPE_CHECKING:
    import polars as pl  # the tasks that need it are imported late, as it is slow to import


class Decisions(Estimator):
    """For estimators that have the parameters `thresholds` and `min_confidence`."""

    def choose_threshold(
        self,
        X: Any,
        y: Any = None,
        *,
        positive: Label = None,
        max_fpr: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_accuracy: float | None = None,
        verbose: bool = True,
    ) -> Self:
        """Choose the threshold that keeps one budget on new rows, with 90% confidence.

        It replaces `thresholds` and `min_confidence`, and changes no probability. Choose again once the
        model has learned or forgotten much, or once its priors, smoothing or costs have changed.

        Parameters
        ----------
        X : table or Files
            Rows that the model has not learned, drawn as the new rows will be.
        y : sequence of labels
            Their labels. Leave it out with `Files`.
        positive : label, optional
            The class that `max_fpr`, `min_precision` or `min_recall` is about.
        max_fpr : float, optional
            The greatest share of the other classes' rows that may be predicted as `positive`.
        min_precision : float, optional
            The least share of the rows predicted as `positive` that must be so.
        min_recall : float, optional
            The least share of the `positive` rows that must be found.
        min_accuracy : float, optional
            The least accuracy among the rows that are answered. The others get the `unsure` label.
        verbose : bool, default=True
            Whether to print the threshold and what it costs.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the rows cannot promise the budget. It says how many would, and the model is unchanged.

        Warns
        -----
        Note
            If the rows are the training data.
        """
        budget = Budget.among(
            max_fpr=max_fpr, min_precision=min_precision, min_recall=min_recall, min_accuracy=min_accuracy
        )
        choice = choose_threshold(self._current(), self._dataset(X, y), budget, positive, self._n_jobs())
        self.set_params(thresholds=choice.settings.thresholds, min_confidence=choice.settings.min_confidence)
        if verbose:
            print(*choice.sentences, sep="\n")
        return self

    def reasons(self, X: Any, top: int = 3) -> "pl.DataFrame":
        """List the cells and words that speak most for each row's prediction.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.
        top : int, default=3
            The most reasons for a row. It has fewer if fewer of its cells or words are evidence.

        Returns
        -------
        polars.DataFrame
            ``row`` counts from 0, and ``rank`` from 1. ``column`` and ``value`` are the cell or the word, as
            strings. ``log_odds`` is what it adds to the log odds of the prediction against the likeliest
            other class, so a negative one speaks against. An unsure row's are for the class that it leans to.
        """
        from tallybayes._tasks.reasons import reasons

        return reasons(self._current(), self._dataset(X), top, self._n_jobs())

    def drift(self, X: Any, by: Literal["column", "class"] = "column") -> "pl.DataFrame":
        """Compare rows with those that the model has learned. They need no labels.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.
        by : {"column", "class"}, default="column"
            Whether to compare the columns, or the shares of the classes.

        Returns
        -------
        polars.DataFrame
            By column, the most changed first: ``column``; ``shift``, from 0 to 1, the share of its cells or
            words that would have to change to match; ``unseen``, the share that the model does not know; and
            ``drifted``, whether the shift is both large and beyond chance.
            By class: ``class``, and its shares of the ``trained`` rows and of the ``predicted`` ones.
        """
        from tallybayes._tasks.drift import drift

        if by not in ("column", "class"):
            raise InputError(f"by must be 'column' or 'class', not {quoted(by)}.")
        found = drift(self._current(), self._dataset(X), self._n_jobs())
        return found.columns if by == "column" else found.classes


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    folds: int = 5,
    groups: Any = None,
    top: int | None = None,
    keep: Sequence[str] = (),
) -> "pl.DataFrame":
    """Rank rows by how likely their labels are to be wrong.

    The rows are cut into folds, and each is judged by a model of the others. A row is the more suspect, the
    greater the odds of some other class against its label.

    Parameters
    ----------
    model : estimator
        Any of this package's that gives a row one class, fitted or not. Only its options are used, and it is
        not changed. `TunedNaiveBayes` finds the most.
    X : table or Files
        The rows, in any form that the model's `fit` takes.
    y : sequence of labels
        Their labels. Leave it out with `Files`.
    folds : int, default=5
        The number of folds.
    groups : sequence or str, optional
        Each row's group, or the name of such a column. A row is then judged without its group's other rows.
    top : int, optional
        How many rows to return. By default all are, which takes memory for them all.
    keep : sequence of str, optional
        Columns of `X` to copy to the result.

    Returns
    -------
    polars.DataFrame
        The most suspect first: ``row``, counted from 0; its ``label``; the likeliest class, ``suggested``;
        and that class's ``probability``. The rows that the model agrees with come last. With several files,
        ``source`` names the row's.

    Examples
    --------
    >>> import tallybayes as tb
    >>> texts = ["win cash now", "cash prize", "win a prize", "lunch at noon", "noon is fine", "lunch?"] * 3
    >>> labels = ["spam", "spam", "spam", "ham", "ham", "ham"] * 3
    >>> labels[6] = "ham"
    >>> tb.audit(tb.NaiveBayes(), texts, labels).row(0)[:3]
    (6, 'ham', 'spam')
    """
    from tallybayes._estimators.validation import data_and_training
    from tallybayes._tasks import audit

    data, training = data_and_training(model, X, y, None)
    return audit.audit(data.split(groups, None), training, folds, top, names_of(keep))
