"""Offer the estimator for rows that have any number of labels, and answer in the form of those labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np
from sklearn.utils import Tags

from tallybayes._atomic import FilePath
from tallybayes._columns.column import library_of
from tallybayes._columns.inputs import is_partitioned
from tallybayes._columns.labels import as_label_sets, indexes_in, sorted_classes
from tallybayes._columns.veils import unveiled
from tallybayes._estimators.base import as_rows
from tallybayes._estimators.table import TableEstimator
from tallybayes._limits import CLASSES
from tallybayes._model.multilabel import not_for_labels
from tallybayes._model.policy import label_array
from tallybayes._tasks.explanation import Explanation, explain
from tallybayes._tasks.scoring import Scored, score, scores_of
from tallybayes._types import Array, Label

_WITHOUT_ROWS = {"probabilities": 0.0, "log_probabilities": -np.inf, "joint": -np.inf, "indicators": 0}


@dataclass(kw_only=True, eq=False, repr=False)
class MultiLabelNaiveBayes(TableEstimator):
    """Naive Bayes for tagging: each row has any number of labels, and each label its own probability.

    One pass counts every label. A label is weighed against the rows that lack it, whose counts are those
    of all rows less its own. `fit`, or the first `partial_fit`, also tunes the weights of the evidence and
    the threshold on held-out rows. `partial_fit`, `forget` and `merge` change the counts and keep those
    choices, and a label that comes later gets the weights that all labels share.

    Wherever a method takes `y`, it is a list of labels for each row, which may be empty, or a matrix or
    frame of 0 and 1 with a column for each label.

    Parameters
    ----------
    tune : bool, default=True
        If False, each label's probability is that of a `NaiveBayes` of the label against the rest.
    thresholds : float or dict, optional
        The probability from which a label is given: one for all, or ``{label: probability}``. Any other
        label has that of the key None, or else the tuned one, or 0.5. It takes effect on a fitted model.
    families : str or dict, optional
        One family's name for all columns, or ``{column: name}``. The others are inferred.
    alpha : float, default=1.0
        The smoothing of the likelihoods, above 0. Tuned texts, categories and numbers have their own.
    ngrams : int, default=1
        The longest run of words that is counted as one token. A tuned model counts pairs at least. In the
        family ``characters``, it is the longest run of characters, and 1 stands for 5.
    tokenizer : "jieba" or callable, optional
        A function from a text to its tokens, in place of the built-in one.
    stop_words : list of str, optional
        Words to leave out of texts, in any letter case.
    encoder : str, path or callable, optional
        A sentence-transformers model's name or folder, or a function from a list of texts to their vectors.
        Each text is then read for its meaning too, which takes fewer examples and far more time.
    date_format : dict, optional
        ``{column: format}``, such as ``{"opened": "%y%m%d"}``, for dates that are not read unasked.
    budget : dict, optional
        The arguments of `choose_threshold`, such as ``{"positive": "spam", "max_fpr": 0.005}``. `fit` then
        chooses the threshold by cross-validation, and `partial_fit` chooses again as the counts move.
    half_life : str, timedelta or float, optional
        A row weighs half as much for each such span of its age, as in ``"90d"``. `fit` then needs `time`.
        Where the times are plain numbers, give a number.
    random_state : int, NumPy generator or None, default=0
        The seed of the rows that tuning holds out. None draws a new one.
    n_jobs : int or None, default=-1
        The number of threads. -1 is all cores, and None is one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The labels, in the order of every array's columns: sorted, or as in the matrix that taught them.
    thresholds_ : dict
        The probability from which each label is given.
    families_ : dict
        Each column's family, as named or inferred.
    n_features_in_ : int
        The number of columns in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they are all strings.

    Examples
    --------
    >>> import tallybayes as tb
    >>> texts = ["knead the dough", "bake the dough", "bake a cake", "sharpen a knife"]
    >>> tags = [["bread"], ["bread", "baking"], ["baking"], []]
    >>> model = tb.MultiLabelNaiveBayes(tune=False).fit(texts, tags)
    >>> model.predict(["bake bake dough", "knife"])
    [['baking', 'bread'], []]
    """

    _several_labels = True

    tune: bool = True
    thresholds: Mapping[Any, float | str] | float | None = None
    families: str | Mapping[Any, str] | None = None
    alpha: float = 1.0
    ngrams: int = 1
    tokenizer: str | Callable[[str], Iterable[str]] | None = None
    stop_words: Iterable[str] | None = None
    encoder: FilePath | Callable[[list[str]], Any] | None = None
    date_format: Mapping[Any, str] | None = None
    budget: Mapping[str, Any] | None = None
    half_life: str | timedelta | float | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = 0
    n_jobs: int | None = -1

    def _tunes(self) -> bool:
        return self.tune

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    @property
    def _labels(self) -> Callable[..., Any]:  # type: ignore[override]
        form = self._current().about.form if self.__sklearn_is_fitted__() else None
        return partial(as_label_sets, form=form)

    @property
    def classes_(self) -> Array:
        """The labels, in the order of every array's columns."""
        return label_array(_columns_of(self._fitted()))

    @property
    def thresholds_(self) -> dict[Label, float]:
        """The probability from which each label is given."""
        with self._current().scorer() as scorer:
            return dict(scorer.policy.label_thresholds)

    def _score(self, method: str, X: Any) -> Any:
        model, lazy = self._current(), is_partitioned(X)
        work = partial(score, partial(_scores, method, not lazy), self._n_jobs())
        scores = self._dataset(X).scored(model, work)
        if lazy and method != "predictions":
            return scores.map_partitions(_reindexed, _columns_of(model), _WITHOUT_ROWS[method])
        return scores

    def predict(self, X: Any) -> Any:
        """Give each row the labels whose probabilities reach their thresholds.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.

        Returns
        -------
        list of lists, or matrix of 0 and 1
            In the form of the first labels that the model learned. A list has the likeliest label first,
            and may be empty. A Dask frame gets a lazy Series of lists, or a lazy DataFrame.
        """
        matrix = self._current().about.form.matrix
        if is_partitioned(X):
            return self._score("indicators" if matrix else "predictions", X)
        lists = self._score("predictions", X).tolist()
        if matrix is None:
            return lists
        index = X.index if library_of(X) == "pandas" else None
        sets = as_label_sets(np.fromiter(lists, object), len(lists))
        return sets.matrix(matrix, _columns_of(self._model), index)

    def predict_proba(self, X: Any) -> Array:
        """Give each label's own probability. A row's need not sum to 1.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_rows, n_labels)
            A column for each of `classes_`. A Dask frame gets a lazy DataFrame.
        """
        return self._score("probabilities", X)

    def decision_function(self, X: Any) -> Array:
        """Give each label's log odds, which still rank rows where the probabilities have rounded to 1.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_rows, n_labels)
            A column for each of `classes_`.
        """
        return self._score("joint", X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the micro F1 of `predict`. `evaluate` has the other measures.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns.
        y : list of lists, or matrix of 0 and 1
            Their true labels. Leave it out with `Files`.
        sample_weight : sequence of float, optional
            How many rows each one counts as.

        Returns
        -------
        float
        """
        return cast(Any, self.evaluate(X, y, sample_weight)).micro_f1

    def explain(self, X: Any, labels: Label | Sequence[Label] = None) -> list[Explanation]:
        """Show why each row is or is not given some labels.

        Parameters
        ----------
        X : table, Files, str or dict
            Some rows; or one row, as a text or a dict of cells.
        labels : label or list of labels, optional
            The labels to explain. By default, those that the row is given and the next three.

        Returns
        -------
        list of Explanation
            For each row and label, the prior and what every cell or word adds to its log odds.
        """
        asked = labels if labels is None or isinstance(labels, list | tuple | set | np.ndarray) else [labels]
        model = self._current()
        return explain(
            model, self._dataset(as_rows(X, model.vector_columns)), None if asked is None else [*asked]
        )

    @property
    def feature_importances_(self) -> NoReturn:
        """A multi-label model has none, since each label has its own evidence. See `summary`."""
        raise AttributeError(not_for_labels("feature_importances_"))

    def predict_joint_log_proba(self, X: Any) -> NoReturn:
        """Refuse, since a multi-label model has no joint probabilities. See `decision_function`."""
        raise not_for_labels("predict_joint_log_proba")

    def predict_risk(self, X: Any) -> NoReturn:
        """Refuse, since a multi-label model has no costs. See `thresholds`."""
        raise not_for_labels("predict_risk")


def _columns_of(model: Any) -> list[Label]:
    """List the labels as `classes_` does: a matrix's columns, even those of zeros, and then later ones."""
    taught = unveiled(model.about.form.columns, model.labels)
    later = sorted_classes(set(model.labels).difference(taught))
    if later and model.about.form.matrix in ("numpy", "scipy") and set(later) <= set(range(CLASSES)):
        return list(range(later[-1] + 1))  # A wider matrix brought them.
    return taught + later


def _scores(method: str, arranged: bool, batch: Scored) -> Array:
    """Return each row's list of labels, or a column for each label: `arranged` as `classes_`, or sorted."""
    if method == "indicators":
        return batch.scorer.policy.reached(batch.log_odds).astype(np.int64)
    scores, labels = scores_of(method, batch), batch.scorer.classes
    if method == "predictions" or not arranged or (columns := _columns_of(batch.model)) == labels:
        return scores
    indexes = indexes_in(labels, columns)
    return np.where(indexes >= 0, scores[:, indexes], _WITHOUT_ROWS[method])


def _reindexed(scores: Any, columns: list[Label], fill: float) -> Any:
    return scores.reindex(columns=columns, fill_value=fill)
