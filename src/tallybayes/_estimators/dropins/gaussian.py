"""Replace scikit-learn's estimator for measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import naive_bayes
from sklearn.utils import Tags

from tallybayes._errors import InputError
from tallybayes._estimators.dropins import DropIn, constraints_of, fitted_prior, priors_by_class
from tallybayes._estimators.dropins.attributes import fitted
from tallybayes._families.base import Context
from tallybayes._families.dropins import DropInGaussian
from tallybayes._model.settings import Settings
from tallybayes._tallies.moments import TwinMoments
from tallybayes._types import Array, Label


@dataclass(kw_only=True, eq=False, repr=False)
class GaussianNB(DropIn, naive_bayes.GaussianNB):
    """Stands in for `sklearn.naive_bayes.GaussianNB`: each column is normal within each class.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), optional
        One probability for each of `classes_`, in place of the classes' shares of the rows.
    var_smoothing : float, default=1e-9
        The share of the largest variance of any column that is added to every variance.
    n_jobs : int or None, default=-1
        The number of threads. -1 is every core, and None is one.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The weight of each class's rows.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's probability.
    theta_ : ndarray of shape (n_classes, n_features)
        The means.
    var_ : ndarray of shape (n_classes, n_features)
        The variances, with `epsilon_` added.
    epsilon_ : float
        What is added to every variance.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from tallybayes import GaussianNB
    >>> model = GaussianNB().fit([[1.0], [3.0], [7.0], [9.0]], ["low", "low", "high", "high"])
    >>> model.theta_.tolist()
    [[8.0], [2.0]]
    >>> model.predict([[4.0], [6.0]]).tolist()
    ['low', 'high']
    """

    _parameter_constraints = constraints_of(naive_bayes.GaussianNB)

    priors: Any = None
    var_smoothing: float = 1e-9
    n_jobs: int | None = -1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags

    def _family(self, columns: int) -> DropInGaussian:
        return DropInGaussian(float(self.var_smoothing))

    def _settings_for(self, classes: list[Label], columns: int) -> Settings:
        if self.priors is None:
            return Settings(alpha=0.0, ddof=0)
        priors = priors_by_class(self.priors, classes)
        if not np.isclose(total := sum(priors.values()), 1):
            raise InputError(f"The sum of the priors should be 1, not {total:g}.")
        if min(priors.values()) < 0:
            raise InputError("Priors must be non-negative.")
        return Settings(alpha=0.0, priors=priors, ddof=0)

    @fitted
    def theta_(self, family: DropInGaussian, tally: TwinMoments, context: Context) -> Array:
        """The means, by class and column."""
        return tally.weighted.means

    @fitted
    def var_(self, family: DropInGaussian, tally: TwinMoments, context: Context) -> Array:
        """The variances, by class and column, with `epsilon_` added."""
        return family.variances(tally)

    @fitted
    def epsilon_(self, family: DropInGaussian, tally: TwinMoments, context: Context) -> np.float64:
        """The amount that is added to every variance."""
        return np.float64(family.var_smoothing * family.widest(tally))

    @fitted_prior
    def class_prior_(self, family: DropInGaussian, tally: TwinMoments, context: Context) -> Array:
        """Each class's probability. One that is assigned holds until the next `fit` or `partial_fit`."""
        return self._model.settings.prior(context.classes, context.weights) * np.exp(self._log_prior_total())
