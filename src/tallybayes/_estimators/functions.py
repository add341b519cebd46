"""Offer the library's functions, which open, cross-validate, compare and audit estimators."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from tallybayes._atomic import FilePath
from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, quoted
from tallybayes._estimators.base import Estimator, names_of
from tallybayes._estimators.dropins.discrete import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from tallybayes._estimators.dropins.gaussian import GaussianNB
from tallybayes._estimators.multilabel import MultiLabelNaiveBayes
from tallybayes._estimators.naive_bayes import NaiveBayes, TunedNaiveBayes
from tallybayes._estimators.table import TableEstimator
from tallybayes._model.archive import UNSOUND
from tallybayes._tasks import comparison, evaluation
from tallybayes._tasks.comparison import Comparison
from tallybayes._tasks.evaluation.classes import Evaluation
from tallybayes._tasks.folds import fold_models
from tallybayes._tasks.lessons.syncing import open_model
from tallybayes._tasks.training import Training
from tallybayes._types import Label

if TYPE_CHECKING:
    import polars as pl

_ESTIMATORS: tuple[type[Estimator], ...] = (
    *(NaiveBayes, TunedNaiveBayes, MultiLabelNaiveBayes),
    *(GaussianNB, MultinomialNB, ComplementNB, BernoulliNB, CategoricalNB),
)


def load(
    path: FilePath,
    *,
    tokenizer: Callable[[str], Iterable[str]] | None = None,
    encoder: FilePath | Callable[[list[str]], Any] | None = None,
) -> Estimator:
    """Open a model that `save` or a command wrote. Opening it runs no code from it, and downloads nothing.

    Parameters
    ----------
    path : str or path
        The model file, from this release or any earlier one.
    tokenizer : callable, optional
        The function that the model was trained with, if it had one. A file never holds it.
    encoder : str, path or callable, optional
        The model's encoder, if that is a function, or a folder that has moved. Any other is refused.

    Returns
    -------
    estimator
        Of the class that saved it, fitted and with its options set. It can go on learning.

    Examples
    --------
    >>> import tallybayes as tb
    >>> tb.NaiveBayes().fit(["win cash", "see you"], ["spam", "ham"]).save("inbox.tb")
    >>> tb.load("inbox.tb").predict(["cash"]).tolist()
    ['spam']
    """
    model = open_model(path, tokenizer, encoder)
    if model.encoded_columns and model.about.encoder:
        model.about.encoder.check_present()
    name = model.about.estimator
    with suppress(*UNSOUND):
        return {kind.__name__: kind for kind in _ESTIMATORS}[name]._from_model(model)
    raise InputError(
        f"{os.fspath(path)} is damaged: it holds no sound {quoted(name)}. Restore it from a copy."
    )


def cross_validate(
    model: Any,
    X: Any,
    y: Any = None,
    folds: int = 5,
    groups: Any = None,
    time: Any = None,
    *,
    sample_weight: Any = None,
    positive: Label = None,
    ids: Any = None,
) -> Evaluation:
    """Measure how well a model would predict rows that it has not seen.

    The rows are cut into folds, and each fold is scored by a model of the others. A tuned model is tuned
    again for each. By default every fold gets an equal share of each class.

    Parameters
    ----------
    model : estimator
        Any of this package's, fitted or not. Only its options are used, and it is not changed.
    X : table or Files
        The rows, in any form that the model's `fit` takes.
    y : sequence of labels
        Their labels. Leave it out with `Files`.
    folds : int, default=5
        The number of folds.
    groups : sequence or str, optional
        Each row's group, such as its customer. A group's rows then share a fold. The name of a column of
        `X` takes the groups from there, and leaves that column out of the model.
    time : sequence or str, optional
        Each row's date or number in time, or the name of such a column. The rows are then cut into
        ``folds + 1`` periods, and each but the first is scored by a model of those before it.
    sample_weight : sequence of float, optional
        How many rows each one counts as, in learning and in the measures.
    positive : label, optional
        The class that the ROC AUC and the table of thresholds are about. Of two, the rarer by default.
    ids : sequence or str, optional
        The rows' IDs, or the name of such a column. Each ID then counts once.

    Returns
    -------
    Evaluation
        Of all the rows that were scored.

    Examples
    --------
    >>> import tallybayes as tb
    >>> penguins = tb.read("examples/penguins.csv", label="species")
    >>> evaluation = tb.cross_validate(tb.NaiveBayes(), penguins, folds=10)
    >>> evaluation.rows, evaluation.accuracy > 0.95
    (344, True)
    """
    data, training = _data_and_training(model, X, y, sample_weight)
    data, models = fold_models(data.identified(ids).split(groups, time), training, folds)
    return evaluation.evaluate_folds(data, models, positive, training.n_jobs)


def compare(old: Any, new: Any, X: Any, y: Any = None, *, ids: Any = None) -> Comparison:
    """Score two fitted models like for like, on rows that neither has learned.

    Parameters
    ----------
    old, new : estimator
        Two of this package's, which may read different columns and have different policies.
    X : table or Files
        Rows with the columns of both.
    y : sequence of labels
        Their labels. Leave it out with `Files`.
    ids : sequence or str, optional
        The rows' IDs, or the name of such a column. Those that either model has learned are left out.

    Returns
    -------
    Comparison
        Whether the new model is better or worse beyond chance, and in which classes it is worse.

    Raises
    ------
    InputError
        If either model has learned many of the rows, and no IDs say which.

    Examples
    --------
    >>> import tallybayes as tb
    >>> penguins = tb.read("examples/penguins.csv").to_polars()
    >>> train, test = penguins[::2], penguins[1::2]
    >>> old = tb.NaiveBayes().fit(train["island", "sex"], train["species"])
    >>> new = tb.NaiveBayes().fit(train.drop("species"), train["species"])
    >>> tb.compare(old, new, test, test["species"]).better
    True
    """
    _check_estimator(old)
    _check_estimator(new)
    comparison.check_alike(*(models := (old._current(), new._current())))
    data = (new if isinstance(new, TableEstimator) else old)._dataset(X, y).identified(ids)
    return comparison.compare(*models, data, new._n_jobs())


def _check_estimator(model: Any) -> None:
    if not isinstance(model, Estimator):
        raise InputError(f"A {type(model).__name__} is not one of tallybayes' estimators. Pass one of those.")


def _data_and_training(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset, Training]:
    """Return what a task needs to train models as `model` would be trained."""
    _check_estimator(model)
    fresh = clone(model)
    if isinstance(fresh, TableEstimator):
        training = fresh._training()
    else:  # A drop-in plans its model only by fitting.
        like = fresh.fit(X, y, sample_weight)._fitted()
        training = Training(settings=like.settings, like=like, n_jobs=fresh._n_jobs())
    return fresh._dataset(X, y, sample_weight), training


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
        Any of this package's, fitted or not. Only its options are used, and it is not changed.
        `TunedNaiveBayes` finds the most.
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
        ``source`` names the row's. With several labels, ``doubted`` is the one that the model most disagrees
        about, ``probability`` is that one's, and ``suggested`` is the row's list with it added or removed.

    Examples
    --------
    >>> import tallybayes as tb
    >>> texts = ["win cash now", "cash prize", "win a prize", "lunch at noon", "noon is fine", "lunch?"] * 3
    >>> labels = ["spam", "spam", "spam", "ham", "ham", "ham"] * 3
    >>> labels[6] = "ham"
    >>> tb.audit(tb.NaiveBayes(), texts, labels).row(0)[:3]
    (6, 'ham', 'spam')
    """
    from tallybayes._tasks import audit

    data, training = _data_and_training(model, X, y, None)
    return audit.audit(data.split(groups, None), training, folds, top, names_of(keep))
