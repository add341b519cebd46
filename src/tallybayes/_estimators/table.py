"""Give the estimators of raw tables and text their parameters' meaning, and their further methods."""

import copy
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from tallybayes._columns.inputs import as_table, as_vectors, is_partitioned, is_vector_series
from tallybayes._columns.labels import as_labels
from tallybayes._columns.table import RowTable, Table
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, listing, note, quoted, require
from tallybayes._estimators.base import NO_LABELS, Estimator, names_of
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions, text_options
from tallybayes._model.settings import BUDGET_MEASURES, CHOSEN_BY_BUDGET, Settings
from tallybayes._tasks.evaluation import accuracy
from tallybayes._tasks.importances import feature_importances
from tallybayes._tasks.learning import train, update
from tallybayes._tasks.thresholds import Budget, choose_threshold
from tallybayes._tasks.training import Choosing, Training
from tallybayes._types import Array, Label, Name

if TYPE_CHECKING:
    import polars as pl  # It is slow to import, so the tasks that need it are imported late.


class TableEstimator(Estimator):
    """Reads columns of any kind, and matches them by name.

    A subclass only declares its parameters. Each goes to the field of the same name in `Settings`,
    `CountingOptions` or `Training`.
    """

    families: Any
    encoder: Any
    budget: Any
    half_life: Any

    def _tunes(self) -> bool:
        return False

    def _settings(self, saved: Settings) -> Settings:
        """Return the parameters as settings. `saved` fills in those that only the command line can set."""
        settings = Settings._make(map(self.__dict__.get, Settings._fields, saved))
        if saved.budget is None or settings.budget is None:
            return settings
        # The model has chosen its thresholds, which hold until the parameters for them are changed.
        if self._by_hand() == self.__dict__.get("_overruled"):
            return settings._replace(thresholds=saved.thresholds, min_confidence=saved.min_confidence)
        self.budget = None
        return settings._replace(budget=None)

    def _by_hand(self) -> str:
        return repr([self.__dict__.get(name) for name in CHOSEN_BY_BUDGET])

    def _take(self, model: Model) -> None:
        """Hold a model, whose budget overrules the thresholds that the parameters now give."""
        if model.about.moved == 0:  # Parameters that have shown the chosen thresholds go on showing them.
            shown = [name for name in CHOSEN_BY_BUDGET if self.__dict__.get(name) is not None]
            self.__dict__.update({name: getattr(model.settings.checked(), name) for name in shown})
        self._model, self._overruled = model, self._by_hand()

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        estimator = super()._from_model(model)
        estimator._take(model)
        return estimator

    def __sklearn_clone__(self) -> Self:
        """Let a clone choose its own thresholds, if it was a fit that chose this estimator's.

        It shares the encoder, which may hold a large model or a connection.
        """
        bare = copy.copy(self)
        bare.encoder = None
        clone = super(TableEstimator, bare).__sklearn_clone__()
        clone.encoder = self.encoder
        fitted = self.__sklearn_is_fitted__()
        if "_overruled" in self.__dict__ and (not fitted or self._model.about.cross_validated):
            clone._overruled = self._overruled
        return clone

    def _training(self) -> Training:
        """Return how `fit` would make a model."""
        names = "families", "levels", "ngrams", "tokenizer", "stop_words", "date_format", "encoder"
        counting = CountingOptions(**{name: getattr(self, name) for name in names if hasattr(self, name)})
        tune, seed = self._tunes(), getattr(self, "random_state", 0)
        settings = self._settings(Settings())
        # Thresholds that this estimator once chose give way to new ones, and those that it was given do not.
        given = self._by_hand() != self.__dict__.get("_overruled")
        choosing = Choosing.NEEDED
        if settings.budget is not None and Budget.of(settings.budget).has_threshold_in(settings):
            choosing = Choosing.UNWANTED if given else Choosing.WANTED
        return Training(
            counting,
            settings,
            tune,
            seed,
            n_jobs=self._n_jobs(),
            half_life=self.half_life,
            choosing=choosing,
        )

    @classmethod
    def _parameters_of(cls, model: Model) -> dict[str, Any]:
        """Spell out what was inferred as parameters, so that a clone learns a shard that merges."""
        known: dict[str, Any] = {"families": dict(model.families)}
        known["tune"] = any(block.family.multilabel for block in model.blocks)
        known["date_format"] = dict(model.about.date_format) or None
        known["encoder"] = model.about.encoder and model.about.encoder.option
        known |= (
            model.settings.checked()._asdict() | text_options(model) | {"half_life": model.about.half_life}
        )
        return {name: known[name] for name in cls._get_param_names() if name in known}

    def _current(self) -> Model:
        model = self._fitted()
        saved = model.settings
        try:
            given = tuple(map(self.__dict__.get, Settings._fields, saved))
            changed = (given != saved or saved.budget is not None) and self._settings(saved) != saved
        except ValueError:  # An array stands where none belongs, which `configure` will refuse.
            changed = True
        if changed:
            before = model.settings.misspelt(model.labels)
            model.configure(self._settings(saved))
            self._take(model)
            if (misspelt := model.settings.misspelt(model.labels)) not in ("", before):
                note(misspelt)
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        # A sparse matrix holds counts unless its family is named.
        tags.input_tags.positive_only = self.families in ("multinomial", "complement", "bernoulli")
        return tags

    @property
    def families_(self) -> dict[Name, str]:
        """Each column's family, as named or inferred. The constructor takes it as `families`."""
        return dict(self._fitted().families)

    @property
    def feature_importances_(self) -> Array:
        """Each training column's share of the evidence that the model uses."""
        return feature_importances(self._current())

    @staticmethod
    def _labels(y: Any, rows: int, sample_weight: Any) -> Any:
        """Read the labels. This is static, so that Dask's workers are not sent the model with it."""
        if hasattr(y, "__array__") and not hasattr(y, "dtype") and not hasattr(y, "type"):
            y = np.asarray(y)
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead."
            warnings.warn(message, DataConversionWarning, stacklevel=5)
            y = np.asarray(y).ravel()
        return as_labels(y, rows, sample_weight)

    def _table(self, X: Any) -> Table:
        """Wrap X. Bare rows of numbers are vectors if the model reads nothing else, or is to."""
        if self.__sklearn_is_fitted__():
            vectors = len(self._model.schema.used) == len(self._model.vector_columns) == 1
        else:
            named = self.families in ("vector", {0: "vector"})
            vectors = named or (self.families is None and is_vector_series(X))
        return as_vectors(X) if vectors else as_table(X)

    def _unfitted(self) -> Self:
        """Return a copy without the model, which reads data as a new estimator would."""
        bare = copy.copy(self)
        bare.__dict__.pop("_model", None)
        return bare

    def _dataset(self, X: Any, y: Any = NO_LABELS, sample_weight: Any = None) -> Dataset:
        if not is_partitioned(X):
            return super()._dataset(X, y, sample_weight)
        require("distributed", "dask")
        from tallybayes._dataset.frames import FrameDataset

        labelled = y is not NO_LABELS
        return FrameDataset(X, y if labelled else None, sample_weight, self._labels, labelled)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        ids: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Learn from these rows alone. A tuned model is first tuned on them.

        Parameters
        ----------
        X : table or Files
            A pandas, Polars, Arrow or Dask table, an array, a sparse matrix, a list of rows, dicts or
            texts, a dict of columns, or what `tallybayes.read` returns. Cells may be missing.
        y : sequence of labels
            A string, a number or a truth value for each row. Leave it out with `Files`.
            `MultiLabelNaiveBayes` takes a list of labels for each row, or a matrix of 0 and 1, whose
            labels are its columns' names, or else their positions.
        sample_weight : sequence of float, optional
            Frequencies: a row of weight 2 counts twice, and one of weight 0 is absent.
        ids : sequence or str, optional
            Each row's ID, or the name of such a column, which is then no evidence. A row with an ID counts
            once, however often it is learned.
        groups : sequence or str, optional
            Each row's group, such as its customer, if the model is for new groups. Tuning and a budget then
            hold out whole groups. The name of a column of `X` takes them from there, and leaves it out.
        time : sequence or str, optional
            Each row's date or number in time, or the name of such a column. Tuning and a budget then hold
            out later rows, and `half_life` weighs older ones less.

        Returns
        -------
        self
        """
        # An unfitted estimator reads the rows, so that the form of earlier ones has no say.
        data = self._unfitted()._dataset(X, y, sample_weight)
        self._take(train(data.identified(ids).split(groups, time), self._training()))
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        ids: Any = None,
        time: Any = None,
    ) -> Self:
        """Learn from more rows. New classes, values and words may appear at any time.

        Parameters
        ----------
        X : table or Files
            As for `fit`. The first batch fixes each column's family.
        y : sequence of labels
            The rows' labels. Leave it out with `Files`.
        classes : sequence of labels, optional
            Taken for scikit-learn's sake, and never needed.
        sample_weight : sequence of float, optional
            As for `fit`.
        ids : sequence or str, optional
            Each row's ID, or the name of such a column: by default, the one that `fit` was given. A row that
            the model knows is skipped or, if its label has changed, moved to the new one.
        time : sequence or str, optional
            For a model with a half-life, the rows' times, unless `X` has them in the usual column.

        Returns
        -------
        self
        """
        data = self._dataset(X, y, sample_weight).identified(ids).split(None, time)
        model = self._current() if self.__sklearn_is_fitted__() else None
        # Weights given as the third argument, as `fit` takes them, must not pass unread.
        if classes is not None:
            labels = data.bind(model).total(_classes_of)
            if unlisted := labels.difference(classes):
                raise InputError(
                    f"`classes` lacks the label {listing(sorted(unlisted))}. Leave it out, since it is not "
                    "needed. To pass weights, name them: sample_weight=..."
                )
        if model is None:
            self._take(train(data, self._training(), whole=False))
        elif update(model, data, self._n_jobs()).budget:
            self._take(model)
        return self

    def blank(self) -> Self:
        """Start a shard that will merge with this model.

        Returns
        -------
        estimator
            A model of the same columns and tuning, which has counted nothing.
            Give it rows with `partial_fit`.
        """
        blank = copy.copy(self)
        blank._model = self._current().untaught()
        return blank

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the share of the rows that `predict` gets right. `evaluate` has the other measures.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns.
        y : sequence of labels
            Their true labels. Leave it out with `Files`.
        sample_weight : sequence of float, optional
            How many rows each one counts as.

        Returns
        -------
        float
            The accuracy. An unsure row is not right.
        """
        return accuracy(self._current(), self._dataset(X, y, sample_weight), self._n_jobs())

    def predict_proba_one(self, row: Any) -> dict[Label, float]:
        """Give one row's probabilities, in microseconds.

        Parameters
        ----------
        row : dict, str or sequence
            The cells by name, in which an absent key is missing; one text; or the cells in order.

        Returns
        -------
        dict
            ``{class: probability}``.
        """
        model = self._current()
        schema = model.schema
        if type(row) is str and len(schema.used) == 1:
            row = {schema.used[0]: row}
        if type(row) is dict and schema.bag is None and row.keys() >= schema.needed:
            table: Table = RowTable([row], schema.used)
        else:
            table = self._table(row if len(getattr(row, "shape", ())) == 2 else [row])
            if table.rows != 1:
                raise InputError(f"That is {table.rows} rows, not one. For several, use predict_proba.")
        table = schema.bind(table, type(self).__name__)
        with model.scorer() as scorer:
            return scorer.by_class(scorer.probabilities(table, 1).tolist()[0])

    def predict_risk(self, X: Any) -> Array:
        """Give the expected loss of deciding for each class. Without costs, it is the chance of being wrong.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`.
        """
        return self._score("risks", X)

    def prune(self, min_count: float) -> Self:
        """Drop rare words in place, to make the model smaller.

        Parameters
        ----------
        min_count : float
            Words that were counted fewer times than this, over all classes, are dropped.

        Returns
        -------
        self
        """
        self._fitted().prune(min_count)
        return self

    def choose_threshold(
        self,
        X: Any,
        y: Any = None,
        *,
        positive: Label = None,
        max_fpr: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_accuracy: float | None = None,
        groups: Any = None,
        ids: Any = None,
        verbose: bool = True,
    ) -> Self:
        """Choose the threshold that keeps one budget on new rows, with 90% confidence.

        It replaces `thresholds`, `min_confidence` and `budget`, and changes no probability. Once the counts
        have moved by a tenth, `partial_fit` chooses again from its own rows, or says that it cannot.

        A multi-label model keeps its other labels' thresholds. Without `positive`, it gets one threshold
        for all labels, which keeps a precision or a recall over all of them together.

        Parameters
        ----------
        X : table or Files
            Rows that the model has not learned, drawn as the new rows will be.
        y : sequence of labels
            Their labels. Leave it out with `Files`.
        positive : label, optional
            The class that `max_fpr`, `min_precision` or `min_recall` is about.
        max_fpr : float, optional
            The greatest share of the other classes' rows that may be predicted as `positive`.
        min_precision : float, optional
            The least share of the rows predicted as `positive` that must be so.
        min_recall : float, optional
            The least share of the `positive` rows that must be found.
        min_accuracy : float, optional
            The least accuracy among the rows that are answered. The others get the `unsure` label.
        groups : sequence or str, optional
            Each row's group, such as its customer, or the name of such a column. A group's rows may be
            right or wrong together, so they count as one. Copies of a row always do.
        ids : sequence or str, optional
            The rows' IDs, or the name of such a column. Those that the model has learned are left out.
        verbose : bool, default=True
            Whether to print the threshold and what it costs.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the rows cannot promise the budget, or the model has learned many of them. It is unchanged.
        """
        targets = dict(zip(BUDGET_MEASURES, (max_fpr, min_precision, min_recall, min_accuracy), strict=True))
        budget, model = Budget.of(targets | {"positive": positive}), self._current()
        data = self._dataset(X, y).identified(ids).split(groups, None)
        sentences = choose_threshold(model, data, budget, self._n_jobs())
        chosen = {*CHOSEN_BY_BUDGET, "budget"} & self.get_params().keys()
        self.set_params(**{name: getattr(model.settings.checked(), name) for name in chosen})
        self._take(model)
        if verbose:
            print(*sentences, sep="\n")
        return self

    def drift(
        self, X: Any, by: Literal["column", "class"] = "column", *, ignore: str | Sequence[str] = ()
    ) -> "pl.DataFrame":
        """Compare rows with those that the model has learned. They need no labels.

        Parameters
        ----------
        X : table or Files
            Rows with the model's columns, in any form that `fit` takes.
        by : {"column", "class"}, default="column"
            Whether to compare the columns, or the shares of the classes.
        ignore : str or list of str, optional
            Columns to leave out, because they are meant to move, as a date is.

        Returns
        -------
        polars.DataFrame
            By column, the most changed first: ``column``; ``shift``, from 0 to 1, the share of its cells or
            words that would have to change to match; ``unseen``, the share that the model does not know; and
            ``drifted``, whether the shift is both large and beyond chance.
            By class: ``class``, and its shares of the ``trained`` rows and of the ``predicted`` ones.
        """
        from tallybayes._tasks.drift import drift

        if by not in ("column", "class"):
            raise InputError(f"by must be 'column' or 'class', not {quoted(by)}.")
        found = drift(self._current(), self._dataset(X), names_of(ignore), self._n_jobs())
        return found.columns if by == "column" else found.classes


def _classes_of(rows: Rows) -> set[Label]:
    """Return the labels that a batch would teach."""
    return {label for label, weight in zip(rows.labels.classes, rows.labels.totals(), strict=True) if weight}
