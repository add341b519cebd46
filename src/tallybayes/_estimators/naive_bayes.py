"""Offer the two estimators of one label for a row: the textbook's naive Bayes, and the tuned one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from tallybayes._atomic import FilePath
from tallybayes._estimators.table import TableEstimator
from tallybayes._model.model import Model
from tallybayes._model.planning import declared_levels


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayes(TableEstimator):
    """Textbook naive Bayes over categories, measurements, counts and text.

    The options from `alpha` to `ddof`, and from `costs` to `unsure`, take effect on a fitted model at once.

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
    encoder : str, path or callable, optional
        A sentence-transformers model's name or folder, or a function from a list of texts to their vectors.
        Each text is then read for its meaning too, which takes fewer examples and far more time.
    date_format : dict, optional
        ``{column: format}``, such as ``{"opened": "%y%m%d"}``, for dates that are not read unasked.
    costs : dict, optional
        ``{true class: {predicted class: loss}}``. `predict` then gives the class of least risk. Pairs that
        are not named keep the 0-1 loss.
    thresholds : dict, optional
        ``{class: probability}``. Such a class is predicted from that probability up, and never below it.
    min_confidence : float, optional
        A row whose class is less probable than this, or that gives no evidence, gets the label `unsure`.
    unsure : label, default="unsure"
        The answer for a row that gets no class.
    budget : dict, optional
        The arguments of `choose_threshold`, such as ``{"positive": "spam", "max_fpr": 0.005}``. `fit` then
        chooses the threshold by cross-validation, and `partial_fit` chooses again as the counts move.
    half_life : str, timedelta or float, optional
        A row weighs half as much for each such span of its age, as in ``"90d"``. `fit` then needs `time`.
        Where the times are plain numbers, give a number.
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
    encoder: FilePath | Callable[[list[str]], Any] | None = None
    date_format: Mapping[Any, str] | None = None
    costs: Mapping[Any, Mapping[Any, float]] | None = None
    thresholds: Mapping[Any, float | str] | float | None = None
    min_confidence: float | str | None = None
    unsure: Any = "unsure"
    budget: Mapping[str, Any] | None = None
    half_life: str | timedelta | float | None = None
    n_jobs: int | None = -1

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        parameters = super()._parameters_of(model) | {"levels": declared_levels(model) or None}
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
    encoder : str, path or callable, optional
        A sentence-transformers model's name or folder, or a function from a list of texts to their vectors.
        Each text is then read for its meaning too, which takes fewer examples and far more time.
    date_format : dict, optional
        ``{column: format}``, such as ``{"opened": "%y%m%d"}``, for dates that are not read unasked.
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
    budget : dict, optional
        The arguments of `choose_threshold`, such as ``{"positive": "spam", "max_fpr": 0.005}``. `fit` then
        chooses the threshold by cross-validation, and `partial_fit` chooses again as the counts move.
    half_life : str, timedelta or float, optional
        A row weighs half as much for each such span of its age, as in ``"90d"``. `fit` then needs `time`.
        Where the times are plain numbers, give a number.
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
    encoder: FilePath | Callable[[list[str]], Any] | None = None
    date_format: Mapping[Any, str] | None = None
    priors: str | Mapping[Any, float] | None = None
    costs: Mapping[Any, Mapping[Any, float]] | None = None
    thresholds: Mapping[Any, float | str] | float | None = None
    min_confidence: float | str | None = None
    unsure: Any = "unsure"
    budget: Mapping[str, Any] | None = None
    half_life: str | timedelta | float | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = 0
    n_jobs: int | None = -1

    def _tunes(self) -> bool:
        return True
