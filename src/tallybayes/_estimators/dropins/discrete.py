"""Replace scikit-learn's estimators for counts, flags and categories."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn import naive_bayes
from sklearn.utils import Tags

from tallybayes._errors import InputError
from tallybayes._estimators.dropins import (
    DropIn,
    as_stored,
    constraints_of,
    fitted_prior,
    priors_by_class,
)
from tallybayes._estimators.dropins.attributes import fitted
from tallybayes._families.base import Context
from tallybayes._families.dropins import (
    DropInBernoulli,
    DropInCategorical,
    DropInComplement,
    DropInMultinomial,
)
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._tallies.counts import NumberedCounts, check_room
from tallybayes._tallies.sums import Sums
from tallybayes._types import Array, Label

_LEAST_ALPHA = 1e-10  # A smaller alpha is raised to this, unless it is forced.


def _priors(class_prior: Any, fit_prior: bool, classes: list[Label]) -> Any:
    """Return scikit-learn's two parameters as the one setting `priors`."""
    if class_prior is not None:
        return priors_by_class(class_prior, classes)
    return None if fit_prior else "uniform"


def _log_prior(priors: Any, context: Context) -> Array:
    """Return each class's log prior. Given priors are not scaled to sum to 1, as in scikit-learn."""
    given = isinstance(priors, dict) and all(label in priors for label in context.classes)
    shares = Settings(priors=priors).prior(context.classes, context.weights)
    with np.errstate(divide="ignore"):
        return np.log([priors[label] for label in context.classes] if given else shares)


class _Discrete(DropIn):
    """Reads the parameters of smoothing and priors that the four drop-ins of this module share."""

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any

    def _alpha(self) -> Array:
        alpha = np.asarray(self.alpha, float)
        return alpha if self.force_alpha else np.where(alpha < 0, alpha, np.maximum(alpha, _LEAST_ALPHA))

    def _alpha_by_column(self, columns: int) -> list[float] | None:
        if not np.ndim(self.alpha):
            return None
        if np.shape(self.alpha) != (columns,):
            raise InputError(f"alpha has shape {np.shape(self.alpha)}. Give one number, or {columns:,}.")
        return self._alpha().tolist()

    def _settings_for(self, classes: list[Label], columns: int) -> Settings:
        if not self.force_alpha and np.min(self.alpha) < _LEAST_ALPHA:
            message = f"alpha too small, so {_LEAST_ALPHA:g} is used. Pass force_alpha=True to keep it."
            warnings.warn(message, UserWarning, stacklevel=5)
        alpha = 1.0 if np.ndim(self.alpha) else float(self._alpha())
        return Settings(alpha, priors=_priors(self.class_prior, self.fit_prior, classes))

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        estimator = super()._from_model(model)
        if not np.ndim(estimator.alpha) and estimator._alpha() != model.settings.alpha:
            estimator.alpha = model.settings.alpha  # The command line changed it.
        return estimator

    @fitted_prior
    def class_log_prior_(self, family: Any, tally: Any, context: Context) -> Array:
        """Each class's log probability. One that is assigned holds until the next `fit` or `partial_fit`."""
        return _log_prior(self._model.settings.priors, context)

    def _assign_priors(self, priors: Any) -> None:
        super()._assign_priors(np.exp(priors))


class _Summing(_Discrete):
    """Has the attributes of a drop-in that sums each column by class."""

    _takes_sparse = True

    @fitted
    def feature_count_(self, family: Any, tally: Sums, context: Context) -> Array:
        """The weighted sums, by class and column."""
        return tally.sums.copy()

    @fitted
    def feature_log_prob_(self, family: Any, tally: Sums, context: Context) -> Array:
        """What one unit of a column adds to a class's score, by class and column."""
        return family.unit_scores(tally, context)


@dataclass(kw_only=True, eq=False, repr=False)
class MultinomialNB(_Summing, naive_bayes.MultinomialNB):
    """Stands in for `sklearn.naive_bayes.MultinomialNB`: each row is a bag of counts.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        What is added to every count, or to each column's.
    force_alpha : bool, default=True
        If false, an alpha below 1e-10 is raised to that.
    fit_prior : bool, default=True
        If false, the classes are equally likely.
    class_prior : array-like of shape (n_classes,), optional
        One probability for each of `classes_`. It overrides `fit_prior`.
    n_jobs : int or None, default=-1
        The number of threads. -1 is every core, and None is one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The weight of each class's rows.
    class_log_prior_ : ndarray of shape (n_classes,)
        Each class's log probability.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted sums.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        log P(column | class).
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from tallybayes import MultinomialNB
    >>> model = MultinomialNB().fit([[2, 0], [0, 2]], ["ham", "spam"])
    >>> model.predict_proba([[0, 1]]).round(2).tolist()
    [[0.25, 0.75]]
    """

    _parameter_constraints = constraints_of(naive_bayes.MultinomialNB)

    alpha: Any = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None
    n_jobs: int | None = -1

    def _family(self, columns: int) -> DropInMultinomial:
        return DropInMultinomial(self._alpha_by_column(columns))


@dataclass(kw_only=True, eq=False, repr=False)
class ComplementNB(_Summing, naive_bayes.ComplementNB):
    """Stands in for `sklearn.naive_bayes.ComplementNB`: a count weighs by how rare it is in other classes.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        What is added to every count, or to each column's.
    force_alpha : bool, default=True
        If false, an alpha below 1e-10 is raised to that.
    fit_prior : bool, default=True
        Whether `class_log_prior_` follows the classes' shares. Predictions use no prior.
    class_prior : array-like of shape (n_classes,), optional
        One probability for each of `classes_`. It overrides `fit_prior`.
    norm : bool, default=False
        If true, each class's weights are scaled to sum to one.
    n_jobs : int or None, default=-1
        The number of threads. -1 is every core, and None is one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The weight of each class's rows.
    class_log_prior_ : ndarray of shape (n_classes,)
        Each class's log probability.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted sums.
    feature_all_ : ndarray of shape (n_features,)
        Each column's weighted sum over all classes.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        What one unit of a column adds to a class's score.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from tallybayes import ComplementNB
    >>> model = ComplementNB().fit([[3, 0], [2, 1], [0, 2]], ["common", "common", "rare"])
    >>> model.predict([[1, 2]]).tolist()
    ['rare']
    """

    _parameter_constraints = constraints_of(naive_bayes.ComplementNB)

    alpha: Any = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None
    norm: bool = False
    n_jobs: int | None = -1

    def _family(self, columns: int) -> DropInComplement:
        return DropInComplement(self._alpha_by_column(columns), bool(self.norm))

    def _settings_for(self, classes: list[Label], columns: int) -> Settings:
        return super()._settings_for(classes, columns)._replace(priors="uniform")

    def _log_prior_total(self) -> float:
        classes = len(self._fitted().classes)
        return float(np.log(classes) if classes > 1 else self.class_log_prior_[0])

    @fitted
    def class_log_prior_(self, family: Any, tally: Sums, context: Context) -> Array:
        """Each class's log probability, which predictions do not use."""
        parameters = self._model.about.parameters
        priors = _priors(parameters["class_prior"], parameters["fit_prior"], context.classes)
        return _log_prior(priors, context)

    @fitted
    def feature_all_(self, family: Any, tally: Sums, context: Context) -> Array:
        """Each column's weighted sum over all classes."""
        return tally.sums.sum(axis=0)


@dataclass(kw_only=True, eq=False, repr=False)
class BernoulliNB(_Summing, naive_bayes.BernoulliNB):
    """Stands in for `sklearn.naive_bayes.BernoulliNB`: each column is present or absent.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        What is added to every count, or to each column's.
    force_alpha : bool, default=True
        If false, an alpha below 1e-10 is raised to that.
    binarize : float or None, default=0.0
        A number above this is present. None takes the data to be 0s and 1s already.
    fit_prior : bool, default=True
        If false, the classes are equally likely.
    class_prior : array-like of shape (n_classes,), optional
        One probability for each of `classes_`. It overrides `fit_prior`.
    n_jobs : int or None, default=-1
        The number of threads. -1 is every core, and None is one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The weight of each class's rows.
    class_log_prior_ : ndarray of shape (n_classes,)
        Each class's log probability.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weight of the rows in which each column is present.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        log P(present | class).
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from tallybayes import BernoulliNB
    >>> model = BernoulliNB().fit([[1, 0], [0, 5]], ["ham", "spam"])
    >>> model.predict_proba([[0, 2]]).round(2).tolist()
    [[0.2, 0.8]]
    """

    _parameter_constraints = constraints_of(naive_bayes.BernoulliNB)

    alpha: Any = 1.0
    force_alpha: bool = True
    binarize: float | None = 0.0
    fit_prior: bool = True
    class_prior: Any = None
    n_jobs: int | None = -1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.binarize is None
        return tags

    def _family(self, columns: int) -> DropInBernoulli:
        return DropInBernoulli(self._alpha_by_column(columns), as_stored(self.binarize))

    @fitted
    def feature_log_prob_(self, family: DropInBernoulli, tally: Sums, context: Context) -> Array:
        """log P(present | class), by class and column."""
        with np.errstate(divide="ignore"):
            return np.log(family.chances(tally, context)[0])

    def _current(self) -> Model:
        """Return the model with `binarize` as it now stands, since scikit-learn reads that with any data."""
        model = super()._current()
        family: Any = model.blocks[0].family
        if family.binarize != self.binarize:
            binarize = as_stored(self.binarize)
            about = model.about._replace(parameters={**model.about.parameters, "binarize": binarize})
            block = Block(replace(family, binarize=binarize), model.schema.used)
            model.adopt(Model(model.schema, [block], model.settings, about))
        return model


@dataclass(kw_only=True, eq=False, repr=False)
class CategoricalNB(_Discrete, naive_bayes.CategoricalNB):
    """Stands in for `sklearn.naive_bayes.CategoricalNB`: each cell is a category's number, from 0.

    Parameters
    ----------
    alpha : float, default=1.0
        What is added to every count.
    force_alpha : bool, default=True
        If false, an alpha below 1e-10 is raised to that.
    fit_prior : bool, default=True
        If false, the classes are equally likely.
    class_prior : array-like of shape (n_classes,), optional
        One probability for each of `classes_`. It overrides `fit_prior`.
    min_categories : int or array-like of shape (n_features,), optional
        The least number of categories of every column, or of each.
    n_jobs : int or None, default=-1
        The number of threads. -1 is every core, and None is one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The weight of each class's rows.
    class_log_prior_ : ndarray of shape (n_classes,)
        Each class's log probability.
    category_count_ : list of n_features arrays of shape (n_classes, n_categories)
        The weighted counts.
    feature_log_prob_ : list of n_features arrays of shape (n_classes, n_categories)
        log P(category | class).
    n_categories_ : ndarray of shape (n_features,)
        Each column's number of categories.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from tallybayes import CategoricalNB
    >>> model = CategoricalNB().fit([[0], [0], [2], [1]], ["a", "a", "b", "b"])
    >>> model.n_categories_.tolist()
    [3]
    >>> model.predict_proba([[0]]).round(2).tolist()
    [[0.75, 0.25]]
    """

    _parameter_constraints = constraints_of(naive_bayes.CategoricalNB)
    _input_dtype = None  # Strings of digits are then read.

    alpha: float = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None
    min_categories: Any = None
    n_jobs: int | None = -1

    def _family(self, columns: int) -> DropInCategorical:
        return DropInCategorical(as_stored(self.min_categories))

    def _check(self, model: Model) -> None:
        block: Any = model.blocks[0]
        check_room(block.family.sizes(block.tally, block.columns), len(model.classes))

    @fitted
    def n_categories_(self, family: DropInCategorical, tally: NumberedCounts, context: Context) -> Array:
        """Each column's number of categories."""
        return family.sizes(tally, context.columns)

    @fitted
    def category_count_(self, family: Any, tally: NumberedCounts, context: Context) -> list[Array]:
        """For each column, the weighted counts by class and category."""
        return self._by_column(tally.widened(self.n_categories_))

    @fitted
    def feature_log_prob_(self, family: Any, tally: NumberedCounts, context: Context) -> list[Array]:
        """For each column, log P(category | class), by class and category."""
        with np.errstate(divide="ignore"):
            return self._by_column(np.log(family.probabilities(tally, context)[1]))

    def _by_column(self, table: Array) -> list[Array]:
        return [part.T.copy() for part in np.split(table, np.cumsum(self.n_categories_)[:-1])]
