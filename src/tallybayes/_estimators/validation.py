"""Cross-validate an estimator."""

from typing import Any

from sklearn.base import clone

from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError
from tallybayes._estimators.base import Estimator
from tallybayes._estimators.table import TableEstimator
from tallybayes._model.evaluation import Evaluation
from tallybayes._tasks import evaluation
from tallybayes._tasks.training import Training
from tallybayes._types import Label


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
    data, training = data_and_training(model, X, y, sample_weight)
    return evaluation.cross_validate(data.split(groups, time), training, folds, positive)


def data_and_training(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset, Training]:
    """What a task needs to train models as `model` would be trained."""
    if not isinstance(model, Estimator):
        raise InputError(f"A {type(model).__name__} is not one of tallybayes' estimators. Pass one of those.")
    fresh = clone(model)
    if isinstance(fresh, TableEstimator):
        return fresh._dataset(X, y, sample_weight), fresh._training()
    # A drop-in plans its model only by fitting.
    like = fresh.fit(X, y, sample_weight)._fitted()
    return fresh._dataset(X, y, sample_weight), Training(
        settings=like.settings, like=like, n_jobs=fresh._n_jobs()
    )
