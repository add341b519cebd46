"""The textbook's naive Bayes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from tallybayes._estimators.table import TableEstimator, text_options
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions
from tallybayes._model.settings import Settings
from tallybayes._tasks.training import Training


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
        The longest run of words that is counted as one token.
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
        A row whose class is less probable than this gets the label `unsure`.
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

    def __init__(
        self,
        *,
        families: str | Mapping[Any, str] | None = None,
        levels: Mapping[Any, Iterable[Any]] | None = None,
        alpha: float = 1.0,
        prior_alpha: float = 0.0,
        priors: str | Mapping[Any, float] | None = None,
        ddof: float = 1,
        ngrams: int = 1,
        tokenizer: str | Callable[[str], Iterable[str]] | None = None,
        stop_words: Iterable[str] | None = None,
        costs: Mapping[Any, Mapping[Any, float]] | None = None,
        thresholds: Mapping[Any, float | str] | float | None = None,
        min_confidence: float | str | None = None,
        unsure: Any = "unsure",
        n_jobs: int | None = -1,
    ) -> None:
        self.families = families
        self.levels = levels
        self.alpha = alpha
        self.prior_alpha = prior_alpha
        self.priors = priors
        self.ddof = ddof
        self.ngrams = ngrams
        self.tokenizer = tokenizer
        self.stop_words = stop_words
        self.costs = costs
        self.thresholds = thresholds
        self.min_confidence = min_confidence
        self.unsure = unsure
        self.n_jobs = n_jobs

    def _settings(self) -> Settings:
        policy = self.costs, self.thresholds, self.min_confidence, self.unsure
        return Settings(self.alpha, self.prior_alpha, self.priors, self.ddof, *policy)

    def _training(self) -> Training:
        counting = CountingOptions(self.families, self.levels, self.ngrams, self.tokenizer, self.stop_words)
        return Training(counting, self._settings(), n_jobs=self._n_jobs())

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        """Spell out what was inferred as parameters, so that a clone learns a shard that merges."""
        families = set(model.families.values())
        levels = {
            block.columns[column]: values
            for block in model.blocks
            for column, values in block.tally.levels().items()
        }
        estimator = cls(
            families=families.pop() if len(families) == 1 else dict(model.families),
            levels=levels or None,
            **text_options(model),
            **model.settings.checked()._asdict(),
        )
        estimator._model = model
        return estimator
