"""Naive Bayes with its bins, pairs and weights chosen by held-out evidence."""

import copy
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np

from tallybayes._columns.labels import Labels
from tallybayes._columns.table import Table
from tallybayes._errors import InputError, quoted
from tallybayes._estimators.naive_bayes import TableEstimator, text_options
from tallybayes._families.gaussian import Gaussian
from tallybayes._families.tuned.columns import Binned
from tallybayes._model.model import Model
from tallybayes._model.planning import Layout, plan
from tallybayes._model.settings import Settings
from tallybayes._tuning import SAMPLE_ROWS, tune


class TunedNaiveBayes(TableEstimator):
    """Naive Bayes that allows for columns that depend on one another, with calibrated probabilities.

    `fit`, or the first `partial_fit`, chooses bins, pairs of columns and weights on a sample of the rows,
    and then counts them all. `partial_fit`, `forget` and `merge` change the counts and keep those choices.

    Parameters
    ----------
    families : None infers each column's family. Otherwise one name for all columns, or
        {column: name} with the rest inferred.
    tokenizer : None for the built-in one, "jieba", or a function from a text to its tokens.
    priors : {class: probability} or "uniform", in place of the classes' shares of the rows.
    costs : {true class: {predicted class: loss}}. Unnamed cells keep the 0-1 loss.
    random_state : The seed of the sample and of its order. None draws a new one.
    n_jobs : The number of threads that count and predict, by joblib's conventions.

    `priors` and `costs` can be changed on a fitted model.
    """

    def __init__(
        self,
        *,
        families: str | Mapping[Any, str] | None = None,
        tokenizer: str | Callable[[str], Iterable[str]] | None = None,
        priors: str | Mapping[Any, float] | None = None,
        costs: Mapping[Any, Mapping[Any, float]] | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.families = families
        self.tokenizer = tokenizer
        self.priors = priors
        self.costs = costs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _settings(self) -> Settings:
        # The command line may have saved a smoothing, which has no parameter here.
        saved = self._model.settings if self.__sklearn_is_fitted__() else Settings()
        return saved._replace(priors=self.priors, costs=self.costs)

    def _planning_rows(self, columns: int) -> int:
        return min(SAMPLE_ROWS, 10 * super()._planning_rows(columns))

    def _plan(self, table: Table, labels: Labels) -> Model:
        seed = self.random_state
        generator = seed is None or isinstance(seed, np.random.RandomState | np.random.Generator)
        if not (generator or (isinstance(seed, Integral) and int(seed) >= 0)):
            raise InputError(f"random_state must be a whole number, 0 or more, or None, not {quoted(seed)}.")
        layout = Layout(self.families, tokenizer=self.tokenizer)
        settings = Settings(priors=self.priors, costs=self.costs)
        plain = plan(table, layout, settings, {})
        return tune(plain, plain.schema.bind(table), labels, seed)

    def blank(self) -> Self:
        """A model tuned as this one is that has counted nothing. Give it a shard by `partial_fit`."""
        blank = copy.copy(self)
        blank._model = self._current().blank()
        return blank

    @classmethod
    def _around(cls, model: Model) -> Self:
        settings = model.settings.checked()
        estimator = cls(
            families={
                column: Gaussian.name if name == Binned.name else name
                for column, name in model.families.items()
            },
            tokenizer=text_options(model)["tokenizer"],
            priors=settings.priors,
            costs=settings.costs,
        )
        estimator._model = model
        return estimator
