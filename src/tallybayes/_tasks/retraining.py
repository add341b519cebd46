"""Train a model afresh as it was trained before, with each of its server's lessons once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from tallybayes._atomic import FilePath
from tallybayes._columns.schema import match_names
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.files import FileDataset
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._families import IGNORE
from tallybayes._formats import counted
from tallybayes._limits import FEWEST_TUNING_ROWS
from tallybayes._model.about import TUNED
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions, declared_levels, text_options
from tallybayes._tasks.learning import Finish, Outcome, train_and_tell
from tallybayes._tasks.lessons.store import Lesson, LessonStore
from tallybayes._tasks.lessons.syncing import all_lessons, claim, copy_of_store, mark_in_step, teacher
from tallybayes._tasks.lessons.teaching import as_counted
from tallybayes._tasks.training import Training

_OUTGROWN = 4  # With so many times its first rows, a model gains from being tuned afresh.


def _tuning_of(model: Model) -> bool | None:
    """Return `Training.tune` as it was. An older file does not say, so the model stays of its kind."""
    about = model.about
    return (model.tuned or about.estimator == TUNED) if about.is_older or about.is_drop_in else about.tune


def retraining_advice(model: Model, has_new_class: bool) -> str:
    """Say why a model that has just learned more would gain from being trained again, or return ""."""
    first = model.about.trained_rows
    if _tuning_of(model) is False or model.row_count < FEWEST_TUNING_ROWS:
        return ""
    if first and model.row_count >= _OUTGROWN * first:
        return f"The model has grown from {first:,.0f} rows to {model.row_count:,.0f} since it was trained."
    return f"Tuning has not seen the new {'label' if model.multilabel else 'class'}." * has_new_class


def training_of(model: Model, data: FileDataset, n_jobs: int | None) -> Training:
    """Return the training that made a model, and give the data's columns the roles that they had."""
    about, schema = model.about, model.schema
    if about.is_drop_in:
        raise InputError(
            f"The model is a {about.estimator}, which has nothing to tune. Fit it again in Python."
        )
    if about.half_life is not None and about.time is None:
        raise InputError("The model's times came without a column's name. Fit it again in Python.")
    bound = data.following(model).split(about.group, about.time).bind(None)
    columns = bound.columns
    found = match_names(schema.names, columns)
    if absent := [name for name in schema.required if name not in found]:
        offered = listing(columns + data.unfollowed(), 20)
        raise InputError(
            f"{data.name} lacks the model's column {listing(absent)}; it has {offered}. "
            "Rename the column, or train a new model."
        )
    if about.id in schema.names and not bound.all_have_ids:
        raise InputError(
            f"{data.name} lacks the model's column of IDs, {quoted(about.id)}. Name the column that holds "
            "them with `id=`, or train a new model."
        )
    families, options = about.families, text_options(model)
    if about.is_older:
        families = [pair for pair in model.families.items() if pair[0] not in schema.optional]
        if schema.reads_mail:  # An older release ignored the sender unasked.
            families = [pair for pair in families if pair != ("sender", IGNORE)]
    if not about.is_older or (_tuning_of(model) and not model.multilabel):
        options["ngrams"] = about.ngrams
    counting = CountingOptions(
        families if isinstance(families, str) else {name: own for name, own in families if name in found},
        {name: values for name, values in declared_levels(model).items() if name in found},
        date_format={
            name: own for name, own in about.date_format if match_names([name], [*found, about.time_column])
        },
        encoder=about.encoder,
        **options,
    )
    if extra := [name for name in data.unfollowed() if name != bound.id_column]:
        note(f"Left out {listing(extra)}, which the model lacks. To use it, train a new model.")
    training = Training(counting, model.settings, _tuning_of(model), about.seed, n_jobs=n_jobs)
    return replace(training, half_life=about.half_life, min_count=about.min_count)


def retrain(
    old: Model, store: LessonStore | None, data: Dataset, training: Training
) -> tuple[Model, Outcome]:
    """Return a new model of the data and of the lessons in a copy of the old store, and what was done."""
    lessons = all_lessons(old, store) if store else []
    unfit: list[Lesson] = []
    model, outcome = train_and_tell(
        data, training, more=partial(_with_lessons, lessons, unfit, training.n_jobs)
    )
    model.about = model.about.behind(old.about.barriers)
    if store:
        mark_in_step(model, store)
        outcome.rows["lessons"], outcome.by_ids = len(lessons) - len(unfit), True
    if model.row_count < old.row_count / 2:
        note(
            f"The new model has {model.row_count:,.0f} rows, and the old one had {old.row_count:,.0f}. "
            "Retraining starts afresh, so give it all the rows. `tallybayes update` adds some."
        )
    if unfit:
        note(
            f"Passed over {counted(len(unfit), 'lesson')}, such as {listing([unfit[0].id])}. Such a one does "
            "not suit the model's columns, or the data has other cells under its ID."
        )
    return model, outcome


def _with_lessons(
    lessons: Sequence[Lesson], unfit: list[Lesson], n_jobs: int | None, model: Model, data: Dataset
) -> Finish:
    """Teach a new model its lessons, and return how to teach a fold's model those that the data lacks."""
    claim(model, data, lessons, n_jobs)
    held = as_counted(model, lessons)
    unfit += teacher(lessons)(model)
    return teacher([each for each in lessons if each not in held])


def claiming(model_path: FilePath, n_jobs: int | None) -> Callable[[Model, Dataset], None]:
    """Return a step of training for a file that a server teaches, after which that counts no lesson twice."""

    def claim_lessons(model: Model, data: Dataset) -> None:
        try:
            copy = copy_of_store(model_path)
        except InputError as error:
            return note(f"{error} A lesson that the data holds without its ID will count twice.")
        with copy as store:
            if store:
                claim(model, data, [each for batch in store.added_since(0) for each in batch], n_jobs)

    return claim_lessons
