"""The estimators that take raw tables and text."""

import copy
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from tallybayes import _cluster
from tallybayes._columns.inputs import as_table, is_partitioned
from tallybayes._columns.labels import Labels, as_labels, looks_measured, sorted_classes
from tallybayes._columns.table import RowTable, Table
from tallybayes._columns.tokens import BUILT_IN
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._estimators.base import Estimator
from tallybayes._model.model import Model
from tallybayes._model.planning import DEFAULT_FAMILIES, Layout, inference_rows, plan
from tallybayes._model.settings import Settings
from tallybayes._types import Array, Label, Name

_ENOUGH_ROWS = 20  # to infer a family from, or to tell that a column's values are mostly unseen


class TableEstimator(Estimator):
    """Columns of any kind, matched by name. A subclass says how to plan a blank model."""

    families: Any

    def _plan(self, table: Table, labels: Labels) -> Model:
        raise NotImplementedError

    def _planning_rows(self, columns: int) -> int:
        """The most rows that `_plan` reads."""
        return inference_rows(columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        # A sparse matrix holds counts unless its family is named.
        tags.input_tags.positive_only = self.families in ("multinomial", "complement", "bernoulli")
        return tags

    @property
    def families_(self) -> dict[Name, str]:
        """Each column's family, as named or inferred."""
        return dict(self._fitted().families)

    def _labels(self, y: Any, rows: int, sample_weight: Any) -> Labels:
        if hasattr(y, "__array__") and not hasattr(y, "dtype") and not hasattr(y, "type"):
            y = np.asarray(y)
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
            y = np.asarray(y).ravel()
        return as_labels(y, rows, sample_weight)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. Weights are frequencies: a row of weight 2 counts twice."""
        self._model = self._first(X, y, sample_weight, whole=True)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows. New classes, values and words may appear, so `classes` is not needed."""
        fitted = self.__sklearn_is_fitted__()
        batch = (
            self._counted(X, y, sample_weight) if fitted else self._first(X, y, sample_weight, whole=False)
        )
        # Weights given as the third argument, as `fit` takes them, must not pass unread.
        if classes is not None and (unlisted := set(batch.classes).difference(classes)):
            raise InputError(
                f"`classes` lacks the label {listing(sorted(unlisted))}. Leave it out, since it is not "
                "needed. To pass weights, name them: sample_weight=..."
            )
        if fitted:
            self._model.absorb(batch)
        else:
            self._model = batch
        return self

    def _blank(self, table: Table, labels: Labels) -> Model:
        if looks_measured(labels.classes):
            raise InputError(
                f"Unknown label type: continuous. Labels such as {listing(labels.classes[:3])} look like a "
                "measurement. Group them into classes, or use a regression model."
            )
        if labels.weights is None or labels.weights.all():
            return self._plan(table, labels)
        if not labels.weights.any():
            raise InputError("Every sample weight is zero. Give at least one row a non-zero weight.")
        rows = np.flatnonzero(labels.weights)
        return self._plan(table[rows], labels.take(rows))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Labels]:
        table = as_table(X)
        return table, self._labels(y, table.rows, sample_weight)

    def _around_copy(self, model: Model) -> Self:
        """This estimator with another model, for workers to use while this one changes."""
        twin = copy.copy(self)
        twin._model = model
        return twin

    def _counted(self, X: Any, y: Any, sample_weight: Any) -> Model:
        if not is_partitioned(X):
            return super()._counted(X, y, sample_weight)
        blank = self._around_copy(self._current().blank())
        partitions = _cluster.frames().Partitions(X, y, sample_weight)
        return partitions.total(blank._counted, Model.merged, blank._model)

    def _first(self, X: Any, y: Any, sample_weight: Any, whole: bool) -> Model:
        if is_partitioned(X):
            table, partitions = as_table(X._meta), _cluster.frames().Partitions(X, y, sample_weight)
            most = self._planning_rows(len(table.names))
            model, rows = partitions.on_sample(lambda *part: self._blank(*self._read(*part)), most)
            model.absorb(self._around_copy(model)._counted(X, y, sample_weight))
        else:
            table, labels = self._read(X, y, sample_weight)
            model, rows = self._blank(table, labels), table.rows
            model.learn(model.schema.bind(table), labels, self._n_jobs())
        if isinstance(name := getattr(y, "name", None), str) and name:
            model.about["label"] = name  # the command line's default for --label
        for remark in model.remarks():
            note(remark)
        if whole and (stray := model.settings.stray_costs(model.classes)):
            note(stray)
        if whole and rows >= 100 and len(model.classes) > 0.9 * rows:
            note("Nearly every row has a label of its own, so the labels look like an ID or a measurement.")
        if not whole and rows < _ENOUGH_ROWS and self._infers(table):
            note(
                f"The first batch fixes the families, and {rows} rows are too few to be sure of them: "
                f"{quoted(model.families, 200)}. Name them in `families`, or start with a larger batch."
            )
        return model

    def _infers(self, table: Table) -> bool:
        if isinstance(self.families, str) or type(table) in DEFAULT_FAMILIES:
            return False
        return len(self.families or ()) < len(table.names)

    def _lazily(self, method: Callable[[Self, Any], Array], X: Any) -> Any:
        """By the model as it is now, whatever it learns before the result is computed."""
        model = self._current()
        twin = self._around_copy(model.regrouped(model.classes))
        return _cluster.frames().lazily(partial(method, twin), X, model.classes)

    def predict(self, X: Any) -> Array:
        """Each row's likeliest class or, given costs, the class of least risk."""
        return self._lazily(Estimator.predict, X) if is_partitioned(X) else super().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that `predict` gets right."""
        if is_partitioned(X):
            return _cluster.frames().Partitions(X, y, sample_weight).mean(self.score)
        # Not scikit-learn's, which refuses labels that `fit` takes, such as 0.5 or an interval.
        decisions = self._score("decisions", X)
        labels, known = self._labels(y, len(decisions), sample_weight), self._model.classes
        if not labels.totals().any():
            raise InputError("There are no rows to score. Pass at least one, with a weight above zero.")
        place = {label: k for k, label in enumerate(sorted_classes({*known, *labels.classes}))}
        predicted, true = (np.array([place[label] for label in side]) for side in (known, labels.classes))
        return float(np.average(predicted[decisions] == true[labels.codes], weights=labels.weights))

    def _score(self, method: str, X: Any) -> Array:
        if is_partitioned(X):
            return self._lazily(lambda twin, part: twin._score(method, part), X)
        model = self._current()
        table = self._table(X, model)
        with model.scorer() as scorer:
            scores = getattr(scorer, method)(table, self._n_jobs())
            if table.rows >= _ENOUGH_ROWS:
                scorer.note_unseen(table)
        return scores

    def predict_proba_one(self, row: Any) -> dict[Label, float]:
        """{class: probability} for one dict of cells, one text, or one sequence of cells in order."""
        model = self._current()
        used = model.schema.used
        if type(row) is str and len(used) == 1:
            row = {used[0]: row}
        if type(row) is dict and row.keys() >= model.schema.needed:
            table: Table = RowTable([row], used)
        else:
            table = self._table(row if len(getattr(row, "shape", ())) == 2 else [row], model)
            if table.rows != 1:
                raise InputError(f"That is {table.rows} rows, not one. For several, use predict_proba.")
        with model.scorer() as scorer:
            return dict(zip(scorer.classes, scorer.probabilities(table, 1).tolist()[0], strict=True))

    def predict_risk(self, X: Any) -> Array:
        """The expected loss of deciding for each of `classes_`. Without costs, the chance of being wrong."""
        if is_partitioned(X):
            return self._lazily(TableEstimator.predict_risk, X)
        probabilities = self.predict_proba(X)
        return probabilities @ self._model.settings.losses(self._model.classes)

    def prune(self, min_count: float) -> Self:
        """Drop, in place, the words counted fewer than `min_count` times over all classes."""
        if not isinstance(min_count, Real) or not float(min_count) >= 0:
            raise InputError(f"min_count must be a number, 0 or more, not {quoted(min_count)}.")
        self._fitted().prune(float(min_count))
        return self


def text_options(model: Model) -> dict[str, Any]:
    """The `ngrams` and `tokenizer` of a model's first text column, as the constructor takes them."""
    for block in model.blocks:
        if tokenizer := getattr(block.family, "tokenizer", None):
            return {
                "ngrams": getattr(block.family, "ngrams", 1),
                "tokenizer": None if tokenizer == BUILT_IN else tokenizer,
            }
    return {"ngrams": 1, "tokenizer": None}


class NaiveBayes(TableEstimator):
    """Textbook naive Bayes over categories, measurements, counts and text.

    Parameters
    ----------
    families : None infers each column's family. Otherwise one name for all columns, or
        {column: name} with the rest inferred.
    levels : {column: [values]}, the full set of a categorical column's values.
    alpha : Smoothing of the likelihoods. 0 is maximum likelihood.
    prior_alpha : Smoothing of the class prior.
    priors : {class: probability} or "uniform", in place of the classes' shares of the rows.
    ddof : A Gaussian variance divides by n - ddof.
    ngrams : The longest run of words that is counted as one token.
    tokenizer : None for the built-in one, "jieba", or a function from a text to its tokens.
    costs : {true class: {predicted class: loss}}. Unnamed cells keep the 0-1 loss.
    n_jobs : The number of threads, by joblib's conventions.

    `alpha`, `prior_alpha`, `priors`, `ddof` and `costs` can be changed on a fitted model.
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
        costs: Mapping[Any, Mapping[Any, float]] | None = None,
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
        self.costs = costs
        self.n_jobs = n_jobs

    def _settings(self) -> Settings:
        return Settings(self.alpha, self.prior_alpha, self.priors, self.ddof, self.costs)

    def _plan(self, table: Table, labels: Labels) -> Model:
        layout = Layout(self.families, self.levels, self.ngrams, self.tokenizer)
        return plan(table, layout, self._settings(), {"estimator": "NaiveBayes"})

    @classmethod
    def _around(cls, model: Model) -> Self:
        """Its parameters spell out what was inferred, so that a clone of it learns a shard that merges."""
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
