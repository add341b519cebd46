"""Make a model of some data, and teach it more."""

import math
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from tallybayes._columns.labels import Labels, LabelSets, joined_note, looks_measured
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.folds import split_numbers
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, collecting_notes, doubt, listing, note, quoted
from tallybayes._limits import FEWEST_TUNING_ROWS, TUNING_ROWS
from tallybayes._model.about import MULTILABEL, TUNED, About
from tallybayes._model.model import NO_TEXT, Model
from tallybayes._model.planning import DEFAULT_FAMILIES, CountingOptions, inference_rows, plan
from tallybayes._model.settings import SMOOTHING_OPTIONS, Settings, check_seed

_ENOUGH_ROWS = 20  # A family cannot be inferred from fewer rows.
_COMPARED_ROWS = 200  # Two models that agree on this many rows are taken for the same.
_PLAIN_OPTIONS = ("levels", "ngrams", *SMOOTHING_OPTIONS)  # With one label, tuning decides these itself.


@dataclass(frozen=True)
class Training:
    """Holds everything but the data that decides a new model."""

    counting: CountingOptions = field(default_factory=CountingOptions)
    settings: Settings = field(default_factory=Settings)
    tune: bool | None = False  # None tunes unless the rows are too few, or an option is the plain model's.
    random_state: Any = 0
    like: Model | None = None  # This model's columns, families and tuning are taken, and none are chosen.
    strict: bool = False  # If true, what is probably a slip is refused.
    n_jobs: int | None = -1
    named: Collection[str] = ()  # The user gave these options, if only at their default values.

    def __post_init__(self) -> None:
        if not isinstance(self.tune, bool | np.bool_ | None):
            raise InputError(f"tune must be True or False, not {quoted(self.tune)}.")
        check_seed(self.random_state)

    @property
    def plain_options(self) -> list[str]:
        """The options that the user gave, and that only a plain model of one label takes."""
        return [name for name in _PLAIN_OPTIONS if name in self.named]

    def tunes(self, sample: Rows) -> bool:
        """Say whether these rows are to be tuned on, or refuse an option that tuning would overrule."""
        several = isinstance(sample.labels, LabelSets)
        options = [] if several else self.plain_options
        if self.tune is None:
            varied = several or len(sample.labels.classes) > 1
            return varied and not options and sample.table.rows >= FEWEST_TUNING_ROWS
        if self.tune and options:
            raise InputError(
                f"`{options[0]}=` has no effect with `tune=`, which decides that itself. Leave it out."
            )
        return self.tune

    def describe(self, model: Model) -> str:
        """Say whether a model of this training is the tuned or the textbook one, and how to get the other."""
        if self.like is not None:
            return f"The model is {'tuned' if model.tuned else 'the textbook one'}, as the one in `like=` is."
        if model.tuned:
            return "The model is tuned. `tune=False` gives the textbook one."
        if model.about.estimator == TUNED:
            return "The model had too few rows to be tuned. `tune=False` gives the textbook one."
        if self.tune is False:
            return "The model is the textbook one. `tune=`, the default, is usually more accurate."
        if self.plain_options and not model.multilabel:
            option = f"`{self.plain_options[0]}=`"
            return f"The model is the textbook one, for {option}. Without that, `tune=` is the default."
        rows = f"{FEWEST_TUNING_ROWS} rows{', of two classes' * (len(model.classes) < 2)}"
        return f"The model is the textbook one. `tune=`, the default, needs at least {rows}."

    def sample_size(self, columns: int) -> int:
        """Return how many rows of so many columns a model is planned on."""
        rows = inference_rows(columns)
        return min(TUNING_ROWS, 10 * rows) if self.tune is None or self.tune else rows


def train(data: Dataset, training: Training, whole: bool = True) -> Model:
    """Return a new model of the data. Unless `whole`, these rows are only the first of several batches."""
    model = blank_model(data, training, whole)
    model.learn(count(model, data, training.n_jobs))
    review(model)
    if training.like is None and not model.text_columns:
        for name in training.counting.text_options():
            note(f"`{name}=` has no effect: {NO_TEXT}")
    if whole:
        doubt(model.settings.misspelt(model.labels), training.strict and training.like is None)
        if len(model.classes) == 1 and not model.multilabel:
            note(
                f"Every row has the label {quoted(model.classes[0])}, so the model can predict nothing else."
            )
    return model


def blank_model(data: Dataset, training: Training, whole: bool = True) -> Model:
    """Return a model that suits a sample of the data, and has counted nothing."""
    if training.like is not None:
        model = training.like.untaught()
        model.configure(training.settings)
        return model
    data = data.bind(None)
    training = replace(training, counting=data.declared(training.counting))
    check = partial(_checked_plan, training, data.about(), data.split_by, whole)
    return data.on_sample(check, training.sample_size)


def _checked_plan(training: Training, about: About, split_by: str | None, whole: bool, sample: Rows) -> Model:
    """Return a blank model for a sample, after any notes on its labels and on its size."""
    _check_labels(sample, about.label, whole, training.strict)
    model = planned(training, sample, split_by)
    model.about = model.about._replace(label=about.label, label_position=about.label_position)
    named, table = training.counting.families, sample.table
    given = isinstance(named, str) or type(table) in DEFAULT_FAMILIES or len(named or ()) >= len(table.names)
    if not whole and table.rows < _ENOUGH_ROWS and not given:
        note(
            f"The first batch fixes the families, and {table.rows} rows are too few to be sure of them: "
            f"{quoted(model.families, 200)}. Name them in `families`, or start with a larger batch."
        )
    return model


def planned(training: Training, sample: Rows, split_by: str | None, share: float = 1) -> Model:
    """Return a blank model that suits some unbound rows, which in cross-validation are a `share` of all."""
    check_some_weight(sample.labels)
    if (weights := sample.labels.weights) is not None and not weights.all():
        sample = sample[np.flatnonzero(weights)]
    table, labels = sample.table, sample.labels
    tunes = training.tunes(sample)
    counting, about = replace(training.counting, tuned=tunes or training.counting.tuned), About()
    if isinstance(labels, LabelSets):
        matrix, columns, separator = labels.form
        about = About(MULTILABEL, separator=separator, label_matrix=matrix, label_columns=list(columns))
    elif tunes:
        about = About(TUNED)
    files = 1 if isinstance(sample.source, str) else len(set(sample.source))
    plain = plan(table, counting, training.settings, about, files)
    plain.check()
    if not tunes:
        return plain
    from tallybayes._tuning import TuningRows, tune

    groups, time = (split_numbers(sample, by) if by == split_by else None for by in ("group", "time"))
    rows = TuningRows(plain.schema.bind(table), labels, groups, time)
    return tune(plain, counting, rows, training.random_state, training.n_jobs, share)


def check_some_weight(labels: Labels | LabelSets) -> None:
    """Refuse rows that all weigh nothing."""
    if labels.weights is not None and not labels.weights.any():
        raise InputError("Every sample weight is zero. Give at least one row a non-zero weight.")


def count(like: Model, data: Dataset, n_jobs: int | None) -> Model:
    """Return a model like this one, of the data's rows alone."""
    return data.bind(like, scored=False).total(_Counter(like, n_jobs))


class _Counter:
    """Counts rows as a model does, and travels to workers without that model's counts."""

    def __init__(self, like: Model, n_jobs: int | None) -> None:
        self._like, self._n_jobs = like, n_jobs

    def __call__(self, rows: Rows) -> Model:
        return self._like.of_rows(rows.table, rows.labels, self._n_jobs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Counter, (self._like.blank(), self._n_jobs)


@contextmanager
def noting_new_labels(model: Model) -> Iterator[None]:
    """Note the labels that a model gains within the block, since a new label may be a slip."""
    known = model.classes
    yield
    if model.classes is not known and (new := sorted(set(model.labels).difference(known))):
        one, several = ("label", "labels") if model.multilabel else ("class", "classes")
        note(f"Learned the new {several if len(new) > 1 else one} {listing(new)}.")


def review(model: Model) -> None:
    """Note what is odd in the counts that a model has learned."""
    with model.lock.reading():
        for block in model.blocks:
            for remark in block.family.remarks(block.tally, block.columns):
                note(remark)


def _check_labels(sample: Rows, column: str | None, whole: bool, strict: bool) -> None:
    """Refuse or note labels that look like measurements, like IDs, or like several joined together."""
    if isinstance(sample.labels, LabelSets):
        return
    classes, subject = sample.labels.classes, "y" if column is None else f"The label column {quoted(column)}"
    fix = "Choose the column that holds the classes, or group its values first."
    if looks_measured(classes):
        raise InputError(  # The message starts as scikit-learn expects.
            f"Unknown label type: continuous. {subject} looks like a measurement: it holds "
            f"{listing(classes, 3)}. {fix}"
        )
    if joined := joined_note(classes):
        note(joined)
    if whole and len(classes) > max(10, 0.9 * sample.table.rows):
        doubt(f"{subject} looks like an ID or a measurement: nearly every row has its own. {fix}", strict)
    elif len(classes) > 30 and all(isinstance(k, str) and k.lstrip("-").isdecimal() for k in classes):
        note(f"{subject} holds {len(classes):,} different numbers. If it is a measurement, group its values.")


def is_training_data(model: Model, data: Dataset, weight: float, n_jobs: int | None) -> bool:
    """Say whether learning the bound data afresh gives this model again, as far as some rows can tell.

    `weight` is that of all the rows. Halves of one data set match in that too, so it only saves the pass.
    """
    if not math.isclose(weight, model.rows):
        return False
    with collecting_notes():  # The caller's own pass has given the notes.
        try:
            afresh = data.total(_Counter(model, n_jobs))
        except InputError:  # What cannot be learned was not.
            return False
        if afresh.classes != model.classes:
            return False
        with closing(data.map(partial(_scores_agree, model, afresh))) as batches:
            return next(batches)


def _scores_agree(model: Model, afresh: Model, rows: Rows) -> bool:
    table = rows.table[:_COMPARED_ROWS]
    with model.scorer() as own, afresh.scorer() as other:
        return np.allclose(own.joint(table, 1), other.joint(table, 1), rtol=1e-8, atol=1e-8)
