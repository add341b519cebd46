"""Offer the two estimators of one label for a row: the textbook's naive Bayes, and the tuned one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tallybayes._estimators.table import TableEstimator
from tallybayes._model.model import Model
from tallybayes._tasks.training import train


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayes(TableEstimator):
    """Textbook naive Bayes over categories, measurements, counts and text.

    The options from `alpha` to `ddof`, and from `costs` on, take effect on a fitted model without the data.

    Parameters
    ----------
    families : str or dict, optional
        The distribution of each column within a class, such as ``"gaussian"``, ``"categorical"`` or
        ``"text"``: one name for all columns, or ``{column: name}``. The others are inferred.
    levels : dict, optional
        ``{column: [values]}``, a categorical column's full set of values, which counts in the smoothing.
    alpha : float, default=1.0
        Smoothing of the likelihoods. 0 is maximum likelihood.
    prior_alpha : float, default=0.0
        Smoothing of the class prior.
    priors : dict or "uniform", optional
        ``{class: probability}``, in place of the classes' shares of the rows.
    ddof : float, default=1
        A Gaussian variance divides by n - ddof.
    ngrams : int, default=1
        The longest run of words that is counted as one token. In the family ``characters``, it is the
        longest run of characters, and 1 stands for 5.
    tokenizer : "jieba" or callable, optional
        A function from a text to its tokens, in place of the built-in one.
    stop_words : list of str, optional
        Words to leave out of texts, in any letter case.
    costs : dict, optional
        ``{true class: {predicted class: loss}}``. `predict` then gives the class of least risk. Pairs that
        are not named keep the 0-1 loss.
    thresholds : dict, optional
        ``{class: probability}``. Such a class is predicted from that probability up, and never below it.
    min_confidence : float, optional
        A row whose class is less probable than this, or that gives no evidence, gets the label `unsure`.
    unsure : label, default="unsure"
        The answer for a row that gets no class.
    n_jobs : int or None, default=-1
        The number of threads. -1 is all cores, and None is one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted: the order of every array's columns.
    families_ : dict
        Each column's family, as named or inferred.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the evidence that the model uses.
    n_features_in_ : int
        The number of columns in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from tallybayes import NaiveBayes
    >>> days = {"sky": ["sun", "sun", "rain", "rain"], "wind": [1.5, 4.0, 9.5, 7.0]}
    >>> model = NaiveBayes().fit(days, ["go", "go", "stay", "stay"])
    >>> model.families_
    {'sky': 'categorical', 'wind': 'gaussian'}
    >>> model.predict([{"sky": "sun", "wind": 3.0}]).tolist()
    ['go']
    >>> round(model.predict_proba_one({"sky": "rain"})["stay"], 2)
    0.75
    """

    families: str | Mapping[Any, str] | None = None
    levels: Mapping[Any, Iterable[Any]] | None = None
    alpha: float = 1.0
    prior_alpha: float = 0.0
    priors: str | Mapping[Any, float] | None = None
    ddof: float = 1
    ngrams: int = 1
    tokenizer: str | Callable[[str], Iterable[str]] | None = None
    stop_words: Iterable[str] | None = None
    costs: Mapping[Any, Mapping[Any, float]] | None = None
    thresholds: Mapping[Any, float | str] | float | None = None
    min_confidence: float | str | None = None
    unsure: Any = "unsure"
    n_jobs: int | None = -1

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        levels = {
            block.columns[column]: values
            for block in model.blocks
            for column, values in block.tally.levels().items()
        }
        parameters = super()._parameters_of(model) | {"levels": levels or None}
        if len(families := set(model.families.values())) == 1:
            parameters["families"] = families.pop()
        return parameters


@dataclass(kw_only=True, eq=False, repr=False)
class TunedNaiveBayes(TableEstimator):
    """Naive Bayes that allows for columns that depend on one another, with calibrated probabilities.

    `fit`, or the first `partial_fit`, tries each reasonable reading of every column on a sample of the rows,
    keeps what held-out rows support, and then counts them all. `partial_fit`, `forget` and `merge` change
    the counts and keep those choices. The options from `priors` to `unsure` take effect on a fitted model.

    Parameters
    ----------
    families : str or dict, optional
        One family's name for all columns, or ``{column: name}``. The others are inferred.
    tokenizer : "jieba" or callable, optional
        A function from a text to its tokens, in place of the built-in one.
    stop_words : list of str, optional
        Words to leave out of texts, in any letter case.
    priors : dict or "uniform", optional
        ``{class: probability}``, in place of the classes' shares of the rows.
    costs : dict, optional
        ``{true class: {predicted class: loss}}``. `predict` then gives the class of least risk. Pairs that
        are not named keep the 0-1 loss.
    thresholds : dict, optional
        ``{class: probability}``. Such a class is predicted from that probability up, and never below it.
    min_confidence : float, optional
        A row whose class is less probable than this, or that gives no evidence, gets the label `unsure`.
    unsure : label, default="unsure"
        The answer for a row that gets no class.
    random_state : int, NumPy generator or None, default=0
        The seed of the sample and of its order. None draws a new one.
    n_jobs : int or None, default=-1
        The number of threads. -1 is all cores, and None is one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted: the order of every array's columns.
    families_ : dict
        Each column's family, as named or inferred.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the evidence that the model uses.
    n_features_in_ : int
        The number of columns in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they are all strings.

    Examples
    --------
    >>> import tallybayes as tb
    >>> penguins = tb.read("examples/penguins.csv", label="species")
    >>> model = tb.TunedNaiveBayes().fit(penguins)
    >>> model.predict([{"island": "Biscoe", "bill_depth_mm": 14.5, "flipper_length_mm": 220}]).tolist()
    ['Gentoo']
    """

    families: str | Mapping[Any, str] | None = None
    tokenizer: str | Callable[[str], Iterable[str]] | None = None
    stop_words: Iterable[str] | None = None
    priors: str | Mapping[Any, float] | None = None
    costs: Mapping[Any, Mapping[Any, float]] | None = None
    thresholds: Mapping[Any, float | str] | float | None = None
    min_confidence: float | str | None = None
    unsure: Any = "unsure"
    random_state: int | np.random.RandomState | np.random.Generator | None = 0
    n_jobs: int | None = -1

    def _tunes(self) -> bool:
        return True

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None, time: Any = None
    ) -> Self:
        """Tune the model on these rows, and learn them.

        Parameters
        ----------
        X : table or Files
            A pandas, Polars, Arrow or Dask table, an array, a sparse matrix, a list of rows, dicts or
            texts, a dict of columns, or what `tallybayes.read` returns. Cells may be missing.
        y : sequence of labels
            A string, a number or a truth value for each row. Leave it out with `Files`.
        sample_weight : sequence of float, optional
            Frequencies: a row of weight 2 counts twice, and one of weight 0 is absent.
        groups : sequence or str, optional
            Each row's group, such as its customer, if the model is for new groups. Tuning then holds out
            whole groups. The name of a column of `X` takes them from there, and leaves that column out.
        time : sequence or str, optional
            Each row's date or number in time, or the name of such a column. Tuning then holds out later rows.

        Returns
        -------
        self
        """
        self._model = train(self._dataset(X, y, sample_weight).split(groups, time), self._training())
        return self
