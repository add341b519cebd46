"""What the five share: scikit-learn's way of fitting, and fitted attributes that are read off the tally."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._columns.schema import Schema
from tallybayes._columns.table import Table
from tallybayes._display.notebook import Explanation, Explanations
from tallybayes._errors import InputError, listing
from tallybayes._estimators.base import Estimator
from tallybayes._estimators.dropins.inputs import class_array, is_plain, strict_labels, strict_table
from tallybayes._families.base import Context, Family
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._types import Array, Label

# What was derived from each model. It is kept out of the estimator, which reading must not change.
_derived: WeakKeyDictionary[Model, dict[str, Any]] = WeakKeyDictionary()


def fitted(derive: Callable[[Any, Any, Any, Context], Any]) -> property:
    """An attribute derived from the family, the tally and the context, when it is first read after a change.

    Predictions do not read it, so changing it could only mislead: it and its arrays are read-only.
    """
    name = derive.__name__

    def get(self: "DropIn") -> Any:
        model = self._fitted()
        with model.gate.lock:
            known = _derived.setdefault(model, {})
            if name not in known:
                block = model.blocks[0]
                known[name] = _frozen(derive(self, block.family, block.tally, model.context(block)))
            return known[name]

    def refuse(self: "DropIn", value: Any) -> None:
        raise AttributeError(
            f"{name} is derived from what was learned, and cannot be assigned. To change it, set the "
            "parameters and fit again; to copy a model, use save and load, or pickle."
        )

    return property(get, refuse, doc=derive.__doc__)


class _FrozenList(list[Array]):
    def __setitem__(self, index: Any, value: Any) -> None:
        raise TypeError("This list is derived from what was learned, and is read-only.")

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _frozen(value: Any) -> Any:
    if isinstance(value, list):
        return _FrozenList(map(_frozen, value))
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value


def plain(parameter: Any) -> Any:
    """As JSON holds it."""
    return np.asarray(parameter).tolist()


def priors_by_class(priors: Any, classes: list[Label]) -> dict[Label, float]:
    if np.shape(priors) != (len(classes),):
        raise InputError(f"Number of priors must match number of classes, which is {len(classes)}.")
    return dict(zip(classes, np.asarray(priors, float).tolist(), strict=True))


class DropIn(Estimator):
    """Parameters are read by `fit` and `partial_fit` alone, as scikit-learn reads them."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {"n_jobs": [Integral, None]}
    _input_dtype: ClassVar[Any] = "numeric"

    def _family(self, columns: int) -> Family[Any]:
        raise NotImplementedError

    def _settings_for(self, classes: list[Label], columns: int) -> Settings:
        raise NotImplementedError

    def _check(self, model: Model) -> None:
        """Raise if the parameters do not suit the model's columns."""

    def _log_prior_total(self) -> float:
        """The model's priors sum to one. Scikit-learn's need not, which shifts all its scores by this."""
        priors = self._fitted().settings.priors
        return float(np.log(sum(priors.values()))) if isinstance(priors, dict) else 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone."""
        return self._start(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows. The first call must name all the `classes`."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit.")
            return self._start(X, y, class_array(classes), sample_weight)
        model = self._model
        if classes is not None and class_array(classes).tolist() != model.classes:
            raise InputError(f"`classes` is not the same as on the first call: {listing(model.classes)}.")
        planned = self._planned(model.schema, model.classes, model.about)
        table = self._table(X, model)
        batch = self._declared(planned, table, self._labels(y, table.rows, sample_weight))
        with model.gate.writing():
            model.absorb(batch)
            model.about = planned.about
            self._revise(planned.blocks[0].family, planned.settings)
        return self

    def _start(self, X: Any, y: Any, classes: Array | None, sample_weight: Any) -> Self:
        # Scikit-learn says which names count, by setting them on an estimator.
        witness = BaseEstimator()
        if not is_plain(X):
            validate_data(witness, X, skip_check_array=True)
        names = tuple(map(str, getattr(witness, "feature_names_in_", ()))) or None
        table = strict_table(X, names, get_tags(self).input_tags.sparse, self._input_dtype)
        labels, dtype = strict_labels(y, table.rows, sample_weight)
        about = {"estimator": self._name(), "label_dtype": (dtype if classes is None else classes.dtype).str}
        if isinstance(label := getattr(y, "name", None), str) and label:
            about["label"] = label  # the command line's default for --label
        declared = labels.classes if classes is None else sorted_classes(classes.tolist())
        planned = self._planned(Schema(table.names, table.names, names is not None), declared, about)
        model = self._declared(planned, table, labels)
        self._model = model if classes is None else model.regrouped(declared)
        return self

    def _planned(self, schema: Schema, classes: list[Label], about: dict[str, Any]) -> Model:
        """A blank model with the parameters as they now stand."""
        if not get_config()["skip_parameter_validation"]:
            self._validate_params()
        family = self._family(len(schema.used))
        settings = self._settings_for(classes, len(schema.used)).checked()
        settings.prior(classes, np.ones(len(classes)))
        names = self._parameter_constraints.keys() - {"n_jobs"}
        parameters = {name: plain(getattr(self, name)) for name in sorted(names)}
        about = about | {"parameters": parameters}
        model = Model(schema, [Block(family, schema.used)], settings, about, classes)
        self._check(model)
        return model

    def _declared(self, planned: Model, table: Table, labels: Labels) -> Model:
        """A model of these rows, whose labels must all be among the planned classes."""
        if strangers := set(labels.classes) - set(planned.classes):
            raise InputError(
                f"The labels {listing(sorted(strangers))} do not exist in the initial classes, "
                f"{listing(planned.classes)}. Name every class in the first call to partial_fit."
            )
        return planned.counted(table, labels, self._n_jobs())

    def _revise(self, family: Family[Any], settings: Settings) -> None:
        model = self._model
        with model.gate.writing():
            model.configure(settings)
            model.blocks = [Block(family, block.columns, block.tally) for block in model.blocks]
            _derived.pop(model, None)

    def _assign_priors(self, priors: Any) -> None:
        model = self._fitted()
        settings = model.settings._replace(priors=priors_by_class(priors, model.classes))
        self._revise(model.blocks[0].family, settings)

    @classmethod
    def _name(cls) -> str:
        """That of the drop-in, even in a user's subclass."""
        return next(kind.__name__ for kind in cls.__mro__ if kind.__module__.startswith("tallybayes."))

    @classmethod
    def _around(cls, model: Model) -> Self:
        estimator = cls(**model.about["parameters"])
        estimator._model = model
        (block,) = model.blocks
        if (
            type(block.family) is not type(estimator._family(len(block.columns)))
            or block.columns != model.schema.names
            or estimator.classes_.tolist() != model.classes
        ):
            raise ValueError("the model is not one that this estimator makes")
        return estimator

    def _current(self) -> Model:
        return self._fitted()

    def _table(self, X: Any, model: Model) -> Table:
        names = model.schema.used
        if is_plain(X) and X.shape[1] == len(names) and not model.schema.named:
            return strict_table(X, names, False, None)
        table = strict_table(X, names, get_tags(self).input_tags.sparse, self._input_dtype)
        shaped = X if len(getattr(X, "shape", ())) == 2 else getattr(table, "matrix", X)
        validate_data(self, shaped, reset=False, skip_check_array=True)
        return table

    def _labels(self, y: Any, rows: int, sample_weight: Any) -> Labels:
        return strict_labels(y, rows, sample_weight)[0]

    @property
    def classes_(self) -> Array:
        """The labels, sorted: the order of every array's columns."""
        return self._classes

    @fitted
    def _classes(self, family: Any, tally: Any, context: Context) -> Array:
        classes = np.array(context.classes)
        # A merge, or the command line, may have added a label that the first type cannot hold.
        dtype = np.dtype(self._model.about["label_dtype"])
        if dtype.kind == classes.dtype.kind == "U":
            return classes.astype(np.promote_types(dtype, classes.dtype))
        narrowed = classes.astype(dtype)
        return narrowed if narrowed.tolist() == context.classes else classes

    @fitted
    def class_count_(self, family: Any, tally: Any, context: Context) -> Array:
        """The weight of each class's rows."""
        return context.weights.copy()

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(class) + log P(row | class)."""
        scores = super().predict_joint_log_proba(X)
        if shift := self._log_prior_total():
            scores += shift
        return scores

    def explain(self, X: Any) -> list[Explanation]:
        """For each row, the prior and every column's contribution to each class's score."""
        shift = self._log_prior_total()
        return Explanations(
            replace(each, log_prior={label: prior + shift for label, prior in each.log_prior.items()})
            for each in super().explain(X)
        )

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Unlearn rows, in place; the classes stay. If they cannot have been learned, changes nothing."""
        batch = self._counted(X, y, sample_weight)
        with self._model.gate.writing():
            self._model.subtract(batch, keep_classes=True)
            _derived.pop(self._model, None)
        return self
