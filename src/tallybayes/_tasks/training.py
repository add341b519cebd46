"""Plan a blank model that suits some data, and tune it if that is wanted."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from tallybayes._columns.column import Column
from tallybayes._columns.date_inference import find_date_notation
from tallybayes._columns.dates import DateNotation
from tallybayes._columns.half_life import checked_span
from tallybayes._columns.labels import Labels, LabelSets, joined_note, looks_measured
from tallybayes._columns.schema import match_names
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.folds import group_codes, time_numbers
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, doubt, listing, note, quoted
from tallybayes._limits import FEWEST_TUNING_ROWS, TUNING_ROWS
from tallybayes._model.about import MULTILABEL, TUNED, About
from tallybayes._model.ledger import last_of_each
from tallybayes._model.model import Model
from tallybayes._model.planning import DEFAULT_FAMILIES, CountingOptions, inference_rows, plan
from tallybayes._model.settings import SMOOTHING_OPTIONS, Settings, check_seed, is_count

_ENOUGH_ROWS = 20  # A family cannot be inferred from fewer rows.
_ROLES = ("label", "label_position", "id", "weight", "group", "time")  # The data says where these are.
_PLAIN_OPTIONS = ("levels", "ngrams", *SMOOTHING_OPTIONS)  # With one label, tuning decides these itself.


class Choosing(Enum):
    """Says whether training chooses the threshold of a budget."""

    NEEDED = auto()  # Rows that cannot promise the budget are refused.
    WANTED = auto()  # Failing that, the threshold in the settings stays, with a note.
    UNWANTED = auto()  # The threshold in the settings stays.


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
    half_life: Any = None
    min_count: float = 0.0  # Words that were counted fewer times are dropped.
    choosing: Choosing = Choosing.NEEDED

    def __post_init__(self) -> None:
        if not isinstance(self.tune, bool | np.bool_ | None):
            raise InputError(f"tune must be True or False, not {quoted(self.tune)}.")
        check_seed(self.random_state)
        if self.half_life is not None:
            object.__setattr__(self, "half_life", checked_span(self.half_life))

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
            # Too few rows give fixed weights, which a text's meaning needs beside its words.
            enough = sample.table.rows >= FEWEST_TUNING_ROWS or self.counting.encoder is not None
            return varied and not options and enough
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
        if model.fell_back:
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


def blank_model(data: Dataset, training: Training, whole: bool = True) -> Model:
    """Return a model that suits a sample of the data, and has counted nothing."""
    if training.like is not None:
        model = training.like.untaught()
        model.configure(training.settings)
        return model
    if training.half_life is not None and data.split_by != "time":
        raise InputError("`half_life=` weighs rows by their times. Name their column with `time=`.")
    data = data.bind(None)
    training = for_data(training, data)
    check = partial(_checked_plan, training, data.about(), data.split_by, whole)
    return data.on_sample(check, training.sample_size)


def for_data(training: Training, data: Dataset) -> Training:
    """Add what the bound data declares of its columns, that its IDs are no evidence, and its times' name."""
    counting = data.declared(training.counting)
    ids = () if data.id_column is None else (data.id_column,)
    time = data.about().time_column if data.split_by == "time" else None
    return replace(training, counting=replace(counting, ignored=(*counting.ignored, *ids), time=time))


def _checked_plan(training: Training, about: About, split_by: str | None, whole: bool, sample: Rows) -> Model:
    """Return a blank model for a sample, after any notes on its labels and on its size."""
    if sample.ids and len(last := last_of_each(sample.ids.hashes)) < sample.table.rows:
        sample = sample[np.sort(last)]
    _check_labels(sample, about.label, whole, training.strict)
    model = planned(training, sample, split_by)
    named, table = training.counting.families, sample.table
    tune = None if training.tune is None else bool(training.tune)
    model.about = model.about._replace(
        **{role: getattr(about, role) for role in _ROLES},
        families=named if isinstance(named, str) else _as_pairs(named, model),
        tune=False if training.plain_options and not model.multilabel else tune,
        ngrams=int(training.counting.ngrams),
        seed=int(training.random_state) if is_count(training.random_state) else 0,
        min_count=float(training.min_count),
        half_life=training.half_life,
        date_format=[[*pair] for pair in training.counting.date_format.items()],
    )
    given = isinstance(named, str) or type(table) in DEFAULT_FAMILIES or len(named or ()) >= len(table.names)
    if not whole and table.rows < _ENOUGH_ROWS and not given:
        note(
            f"The first batch fixes the families, and {table.rows} rows are too few to be sure of them: "
            f"{quoted(model.families, 200)}. Name them in `families`, or start with a larger batch."
        )
    return model


def _as_pairs(families: Any, model: Model) -> list[list[Any]]:
    """Return the families that the user named as JSON can hold them, under the model's names."""
    found = match_names(families, model.schema.names) if families else {}
    return [[own, families[name]] for name, own in found.items()]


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
    if split_by == "time":
        about = about._replace(time_notation=_time_notation(sample, counting).stored())
    plain = plan(table, counting, training.settings, about, files)
    plain.check()
    if not tunes:
        return plain
    from tallybayes._tuning import TuningRows, tune

    groups = group_codes(sample) if split_by == "group" else None
    time = time_numbers(sample, about.times) if split_by == "time" else None
    rows = TuningRows(plain.schema.bind(table), labels, groups, time)
    return tune(plain, counting, rows, training.random_state, training.n_jobs, share)


def _time_notation(sample: Rows, counting: CountingOptions) -> DateNotation:
    assert sample.split is not None and counting.time is not None
    given = counting.date_formats([counting.time]).get(counting.time, "")
    return find_date_notation(counting.time, Column(sample.split.tolist()), sample.table, given)


def check_some_weight(labels: Labels | LabelSets) -> None:
    """Refuse rows that all weigh nothing."""
    if labels.weights is not None and not labels.weights.any():
        raise InputError("Every sample weight is zero. Give at least one row a non-zero weight.")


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
