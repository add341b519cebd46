"""Replace scikit-learn's five estimators: fit as they do, and leave to them what tallies cannot hold.

docs/reference/scikit-learn.md lists the differences.
"""

from dataclasses import replace
from numbers import Integral
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config, naive_bayes
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._columns.schema import Schema
from tallybayes._columns.table import Table
from tallybayes._dataset.base import about_labels
from tallybayes._dataset.reading import Files
from tallybayes._errors import InputError, listing
from tallybayes._estimators.base import Estimator
from tallybayes._estimators.dropins.attributes import detach, fitted, is_fitted_attribute
from tallybayes._estimators.dropins.inputs import (
    can_tally,
    class_array,
    is_numeric_matrix,
    strict_labels,
    strict_table,
)
from tallybayes._families.base import Context, Family
from tallybayes._model.about import About
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._tasks.counting import count
from tallybayes._tasks.evaluation import accuracy
from tallybayes._tasks.explanation import Explanation, Explanations
from tallybayes._types import Array, Label

_NAMESAKE_METHODS = {"probabilities": "predict_proba", "log_probabilities": "predict_log_proba"}


def constraints_of(namesake: Any) -> dict[str, list[Any]]:
    """Return an estimator's constraints and that of `n_jobs`. None is first, as the quickest to check."""
    constraints = namesake._parameter_constraints | {"n_jobs": [Integral, None]}
    return {name: sorted(kinds, key=lambda kind: kind is not None) for name, kinds in constraints.items()}


def as_stored(parameter: Any) -> Any:
    """Return a parameter as JSON can hold it."""
    return np.asarray(parameter).tolist()


def priors_by_class(priors: Any, classes: list[Label]) -> dict[Label, float]:
    """Return `{class: prior}`, given the priors in the order of the classes."""
    if np.shape(priors) != (len(classes),):
        raise InputError(f"Number of priors must match number of classes, which is {len(classes)}.")
    return dict(zip(classes, np.asarray(priors, float).tolist(), strict=True))


def _classes(model: Model) -> Array:
    """Return the classes in the type of the first labels, unless a merge added one that it cannot hold."""
    classes, dtype = np.array(model.classes), np.dtype(model.about.label_dtype)
    if dtype.kind == classes.dtype.kind == "U":
        return classes.astype(np.promote_types(dtype, classes.dtype))
    narrowed = classes.astype(dtype)
    return narrowed if narrowed.tolist() == model.classes else classes


class fitted_prior(fitted):
    """Derives the priors. A model holds those as a setting, so assigning sound ones does not detach."""

    def __set__(self, estimator: Any, value: Any) -> None:
        try:
            with np.errstate(over="raise", under="raise"):  # A logarithm may be beyond any probability.
                estimator._assign_priors(value)
        except (ValueError, TypeError, FloatingPointError):
            super().__set__(estimator, value)


def _inner_steps(kind: type) -> set[str]:
    """Return the names of the methods that scikit-learn's public ones call, and that ours do not."""
    bases = [vars(base) for base in kind.__mro__ if base.__module__ == naive_bayes.__name__]
    methods = {name for base in bases for name, value in base.items() if callable(value)}
    return {name for name in methods if name[0] == "_" and name[-1] != "_"} | {"predict_log_proba"}


class DropIn(Estimator):
    """Each drop-in inherits from this class, and then from its namesake in scikit-learn.

    With a `_model`, an estimator works on tallies. Without one it is *detached*: its state is in ordinary
    attributes, and the namesake's methods do the work. Either way, only learning reads the parameters.
    """

    _always_detached: ClassVar[bool] = False
    _takes_sparse: ClassVar[bool] = False
    _input_dtype: ClassVar[Any] = "numeric"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        face = cls._dropin_class()
        cls._always_detached = any(
            getattr(cls, step) is not getattr(face, step) for step in _inner_steps(cls)
        )

    @classmethod
    def _dropin_class(cls) -> Any:
        """Return which of the five drop-ins this class is, or derives from."""
        return next(kind for kind in cls.__mro__ if kind.__module__.startswith("tallybayes."))

    def _namesake(self) -> Any:
        """Return this estimator with the methods of its namesake in scikit-learn."""
        return super(Estimator, self)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__ or any(name[-1] == "_" and name[:2] != "__" for name in vars(self))

    def _fitted(self) -> Model:
        if "_model" in self.__dict__:
            return self._model
        if self.__sklearn_is_fitted__():
            raise InputError(
                f"This {type(self).__name__} holds no tallies, because a fitted attribute was assigned, a "
                "weight was negative, the labels are times, or a subclass overrides an inner step. Only "
                "scikit-learn's methods work on it. Fit it again without these, or use pickle to save it."
            )
        return super()._fitted()

    def _family(self, columns: int) -> Family[Any]:
        """Return the family that the parameters ask for."""
        raise NotImplementedError

    def _settings_for(self, classes: list[Label], columns: int) -> Settings:
        """Return the smoothing and the priors that the parameters ask for."""
        raise NotImplementedError

    def _check(self, model: Model) -> None:
        """Raise if the parameters do not suit the model's columns."""

    def _log_prior_total(self) -> float:
        """Return the shift in scikit-learn's scores where its priors, unlike a model's, do not sum to 1."""
        priors = self._fitted().settings.priors
        return float(np.log(sum(priors.values()))) if isinstance(priors, dict) else 0.0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows alone.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Finite numbers. `MultinomialNB`, `ComplementNB` and `BernoulliNB` also take a sparse matrix.
            It may also be files from `tallybayes.read`, which bring their own labels and weights.
        y : array-like of shape (n_samples,)
            Each row's class.
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        if self._always_detached or not can_tally(y, sample_weight):
            detach(self)
            return self._namesake().fit(X, y, sample_weight)
        return self._start(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array-like of shape (n_classes,), optional
            Every class that any batch may hold. The first call must give it.

        Returns
        -------
        self
        """
        if self._always_detached or "classes_" in self.__dict__ or not can_tally(y, sample_weight):
            detach(self)
            return self._namesake().partial_fit(X, y, classes, sample_weight)
        if "_model" not in self.__dict__:
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit.")
            return self._start(X, y, class_array(classes), sample_weight)
        model = self._model
        if classes is not None and class_array(classes).tolist() != model.classes:
            raise InputError(f"`classes` is not the same as on the first call: {listing(model.classes)}.")
        planned = self._planned(model.schema, model.classes, model.about)
        batch = count(planned, data := self._dataset(X, y, sample_weight), self._n_jobs())
        batch = self._among_classes(planned, batch)
        batch.about = batch.about.behind(data.barriers())
        model.adopt(batch)
        return self

    def _start(self, X: Any, y: Any, classes: Array | None, sample_weight: Any) -> Self:
        """Replace whatever was learned with a model of these rows, and of `classes` if they are given."""
        model_of = self._model_of_files if isinstance(X, Files) else self._model_of_matrix
        model = model_of(X, y, classes, sample_weight)
        # In one step, drop the attributes left from being detached and take the new model.
        kept = {name: own for name, own in vars(self).items() if not is_fitted_attribute(type(self), name)}
        self.__dict__ = kept | {"_model": model}
        return self

    def _model_of_matrix(self, X: Any, y: Any, classes: Array | None, sample_weight: Any) -> Model:
        # Scikit-learn says which names count, by setting them on an estimator.
        witness = BaseEstimator()
        if not is_numeric_matrix(X):
            validate_data(witness, X, skip_check_array=True, ensure_2d=False)
        names = tuple(map(str, getattr(witness, "feature_names_in_", ()))) or None
        table = strict_table(X, names, self._takes_sparse, self._input_dtype)
        labels, dtype = strict_labels(y, table.rows, sample_weight)
        about = about_labels(y)._replace(label_dtype=(dtype if classes is None else classes.dtype).str)
        declared = labels.classes if classes is None else sorted_classes(classes.tolist())
        planned = self._planned(Schema(table.names, table.names, names is not None), declared, about)
        model = self._among_classes(planned, planned.of_rows(table, labels, self._n_jobs()))
        return model if classes is None else model.regrouped(declared)

    def _model_of_files(self, X: Files, y: Any, classes: Array | None, sample_weight: Any) -> Model:
        """Count the files, and only then check the parameters against the classes that they hold."""
        self._validate_params()
        if X.id is not None:
            raise InputError("A drop-in is fitted without IDs. Leave out `id=`, or use `NaiveBayes`.")
        data = self._dataset(X, y, sample_weight).bind(None)
        names = data.on_sample(attrgetter("table.names"), lambda columns: 1)
        schema, blocks = Schema(names, names, True), [Block(self._family(len(names)), names)]
        declared = [] if classes is None else sorted_classes(classes.tolist())
        batch = count(Model(schema, blocks, Settings(), About()).regrouped(declared), data, self._n_jobs())
        declared = declared or batch.classes
        about = data.about()._replace(label_dtype=np.array(declared).dtype.str).behind(data.barriers())
        planned = self._planned(schema, declared, about)
        model = planned.blank(declared)
        model.absorb(self._among_classes(planned, batch))
        return model

    def _planned(self, schema: Schema, classes: list[Label], about: About) -> Model:
        """Return a blank model with the parameters as they now stand."""
        if not get_config()["skip_parameter_validation"]:
            self._validate_params()
        family = self._family(len(schema.used))
        settings = self._settings_for(classes, len(schema.used)).checked()
        settings.prior(classes, np.ones(len(classes)))
        names = self._dropin_class()._parameter_constraints.keys() - {"n_jobs"}
        parameters = {name: as_stored(getattr(self, name)) for name in sorted(names)}
        about = about._replace(estimator=self._dropin_class().__name__, parameters=parameters)
        model = Model(schema, [Block(family, schema.used)], settings, about, classes)
        self._check(model)
        return model

    @staticmethod
    def _among_classes(planned: Model, batch: Model) -> Model:
        """Return the batch, unless it has a class that was not planned."""
        if strangers := set(batch.classes) - set(planned.classes):
            raise InputError(
                f"The labels {listing(sorted(strangers))} do not exist in the initial classes, "
                f"{listing(planned.classes)}. Name every class in the first call to partial_fit."
            )
        return batch

    def _assign_priors(self, priors: Any) -> None:
        model = self._fitted()
        settings = model.settings._replace(priors=priors_by_class(priors, model.classes))
        changed = model.copy()  # A shallow copy of the estimator shares the model.
        changed.configure(settings)
        self._model = changed

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        estimator = super()._from_model(model)
        estimator._validate_params()
        (block,) = model.blocks
        if (
            type(block.family) is not type(estimator._family(len(block.columns)))
            or block.columns != model.schema.names
            or estimator.classes_.tolist() != model.classes
        ):
            raise ValueError("the model is not one that this estimator makes")
        return estimator

    def _table(self, X: Any) -> Table:
        names = self._model.schema.used
        if is_numeric_matrix(X) and X.shape[1] == len(names) and not self._model.schema.named:
            return strict_table(X, names, False, None)
        table = strict_table(X, names, self._takes_sparse, self._input_dtype)
        shaped = X if len(getattr(X, "shape", ())) == 2 else getattr(table, "matrix", X)
        validate_data(self, shaped, reset=False, skip_check_array=True)
        return table

    def _score(self, method: str, X: Any) -> Array:
        if "_model" not in self.__dict__:
            return getattr(self._namesake(), _NAMESAKE_METHODS[method])(X)
        if isinstance(X, Files):
            return super()._score(method, X)
        # A matrix needs no binding to the schema, which would cost as much as scoring one row of it.
        model, table = self._current(), self._table(X)
        with model.scorer() as scorer:
            return getattr(scorer, method)(table, self._n_jobs())

    def _labels(self, y: Any, rows: int, sample_weight: Any) -> Labels:
        return strict_labels(y, rows, sample_weight)[0]

    @fitted
    def n_features_in_(self, family: Any, tally: Any, context: Context) -> int:
        """The number of columns."""
        return super().n_features_in_

    @fitted
    def feature_names_in_(self, family: Any, tally: Any, context: Context) -> Array:
        """The columns' names, if they are all strings."""
        return super().feature_names_in_

    @fitted
    def classes_(self, family: Any, tally: Any, context: Context) -> Array:
        """The labels, sorted: the order of every array's columns."""
        return _classes(self._model)

    @fitted
    def class_count_(self, family: Any, tally: Any, context: Context) -> Array:
        """The weight of each class's rows."""
        return context.weights.copy()

    def predict(self, X: Any) -> Array:
        """Give each row's likeliest class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            With the columns of `fit`, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if "_model" not in self.__dict__:
            return self._namesake().predict(X)
        decisions, known = self._score("decisions", X), self._model.derived
        if "answers" not in known:
            with self._model.scorer() as scorer:  # The command line may have added an answer for unsure rows.
                known["answers"] = scorer.policy.answer_array if scorer.policy.abstains else self.classes_
        return known["answers"][decisions]

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Give log P(class) + log P(row | class).

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            As in `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        if "_model" not in self.__dict__:
            return self._namesake().predict_joint_log_proba(X)
        scores = self._score("joint", X)
        if shift := self._log_prior_total():
            scores += shift
        return scores

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the share of the rows that `predict` gets right.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        if isinstance(X, Files):
            return accuracy(self._current(), self._dataset(X, y, sample_weight), self._n_jobs())
        return super().score(X, y, sample_weight)

    def explain(self, X: Any) -> list[Explanation]:
        """Show, for each row, the prior and every column's contribution to each class's score.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            As in `predict`.

        Returns
        -------
        list of Explanation
            Each one's prior and contributions add up to that row's `predict_joint_log_proba`.
        """
        shift = self._log_prior_total()
        return Explanations(
            replace(each, log_prior={label: prior + shift for label, prior in each.log_prior.items()})
            for each in super().explain(X)
        )
