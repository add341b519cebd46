"""Naive Bayes with its terms and their weights chosen by held-out evidence."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from tallybayes._estimators.table import TableEstimator, text_options
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions
from tallybayes._model.settings import Settings
from tallybayes._tasks.training import Training, train

_SETTINGS = ("priors", "costs", "thresholds", "min_confidence", "unsure")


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
        A row whose class is less probable than this gets the label `unsure`.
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

    def __init__(
        self,
        *,
        families: str | Mapping[Any, str] | None = None,
        tokenizer: str | Callable[[str], Iterable[str]] | None = None,
        stop_words: Iterable[str] | None = None,
        priors: str | Mapping[Any, float] | None = None,
        costs: Mapping[Any, Mapping[Any, float]] | None = None,
        thresholds: Mapping[Any, float | str] | float | None = None,
        min_confidence: float | str | None = None,
        unsure: Any = "unsure",
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.families = families
        self.tokenizer = tokenizer
        self.stop_words = stop_words
        self.priors = priors
        self.costs = costs
        self.thresholds = thresholds
        self.min_confidence = min_confidence
        self.unsure = unsure
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _settings(self) -> Settings:
        # The command line may have saved a smoothing, which has no parameter here.
        saved = self._model.settings if self.__sklearn_is_fitted__() else Settings()
        policy = self.costs, self.thresholds, self.min_confidence, self.unsure
        return Settings(saved.alpha, saved.prior_alpha, self.priors, saved.ddof, *policy)

    def _training(self) -> Training:
        counting = CountingOptions(self.families, tokenizer=self.tokenizer, stop_words=self.stop_words)
        settings = Settings(**{name: getattr(self, name) for name in _SETTINGS})
        return Training(counting, settings, True, self.random_state, n_jobs=self._n_jobs())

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

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        settings, text = model.settings.checked(), text_options(model)
        estimator = cls(
            families=dict(model.families),
            tokenizer=text["tokenizer"],
            stop_words=text["stop_words"],
            **{name: getattr(settings, name) for name in _SETTINGS},
        )
        estimator._model = model
        return estimator
