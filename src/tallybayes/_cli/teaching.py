"""Define the commands that make and change models. Each imports its work only when it runs."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from tallybayes._access import barriers_of
from tallybayes._atomic import locked
from tallybayes._cli import flags as f
from tallybayes._errors import InputError, note


def train(
    data: f.Data,
    output: f.ModelOut,
    labelling: f.Labelling,
    planning: f.Planning,
    settings: f.AllSettings,
    budgeting: f.Budgeting,
    like: Annotated[
        str | None, Option(metavar="MODEL", help="Take this model's columns and options.")
    ] = None,
    min_count: f.MinCount = None,
    json: f.Json = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """Learn a model from labelled rows, and tune it if there are 60 or more."""
    from tallybayes._cli import learning, options
    from tallybayes._cli.training import training_of
    from tallybayes._model.settings import checked_budget
    from tallybayes._tasks.learning import train_and_tell
    from tallybayes._tasks.retraining import claiming
    from tallybayes._tasks.thresholds import Budget
    from tallybayes._tasks.training import Choosing

    budget = checked_budget(vars(budgeting)) if f.given(budgeting) else None
    rows = options.dataset(data, labelling)
    options.check_output(output, *data, settings.costs, planning.stop_words, model=True)
    training = replace(training_of(rows, planning, settings, n_jobs, like), min_count=min_count or 0)
    if budget:
        if like is None and Budget.of(budget).has_threshold_in(training.settings):
            raise InputError(
                "A budget chooses its own threshold. Leave out --threshold and --min-confidence."
            )
        training = replace(
            training, settings=training.settings._replace(budget=budget), choosing=Choosing.NEEDED
        )
    model, outcome = train_and_tell(rows, training, more=claiming(output, n_jobs))
    model.about = model.about.behind(barriers_of(settings.costs, planning.stop_words))
    with locked(output):
        learning.note_lost_policy(model, output)
        kind = f.as_flags(training.describe(model))
        learning.save_and_describe(model, output, json, outcome, rows.last_pass.skipped, kind)


def update(
    model: f.ModelFile,
    data: f.Data,
    labelling: f.Labelling,
    min_count: f.MinCount = None,
    json: f.Json = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """Add labelled rows to a model file. A row with an ID counts once."""
    from tallybayes._cli import learning, options
    from tallybayes._tasks import learning as tasks
    from tallybayes._tasks.lessons.syncing import note_overruled
    from tallybayes._tasks.retraining import retraining_advice

    rows = options.dataset(data, labelling)
    with learning.changing(model) as loaded:
        known = set(loaded.labels)
        with tasks.noting_new_labels(loaded):
            outcome = tasks.update(loaded, rows, n_jobs, min_count or 0)
        tasks.review(loaded)
        if outcome.rows["moved"]:
            note_overruled(loaded, model)
        if advice := retraining_advice(loaded, not known.issuperset(loaded.labels)):
            note(f"{advice} Run `tallybayes retrain` on all the rows, to tune it afresh.")
        learning.save_and_describe(loaded, model, json, outcome, rows.last_pass.skipped)


def forget(
    model: f.ModelFile, data: f.Data, labelling: f.Labelling, json: f.Json = False, n_jobs: f.Jobs = -1
) -> None:
    """Take labelled rows out of a model file."""
    from tallybayes._cli import learning, options
    from tallybayes._tasks.learning import forget
    from tallybayes._tasks.lessons.syncing import note_still_stored

    rows = options.dataset(data, labelling)
    with learning.changing(model) as loaded:
        outcome = forget(loaded, rows, n_jobs)
        note_still_stored(loaded, model)
        learning.save_and_describe(loaded, model, json, outcome, rows.last_pass.skipped)


def merge(
    models: Annotated[list[str], Argument(metavar="MODEL", help="Models of the same columns and options.")],
    output: f.ModelOut,
    min_count: f.MinCount = None,
    json: f.Json = False,
) -> None:
    """Combine models that were trained apart."""
    from tallybayes._cli import learning, options

    options.check_output(output, model=True)
    with locked(output):
        merged = learning.merged(models)
        if min_count:
            merged.prune(min_count)
        learning.save_and_describe(merged, output, json)


def retrain(
    model: f.ModelFile,
    data: f.Data,
    labelling: f.Labelling,
    output: f.OtherModelOut = None,
    json: f.Json = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """Train a model afresh, with its columns, options, policy and budget, and its server's lessons."""
    from tallybayes._cli import learning, options
    from tallybayes._tasks.lessons.syncing import copy_of_store
    from tallybayes._tasks.retraining import retrain, training_of

    options.check_output(output, *data, model=True)
    with learning.changing(model, output) as old:
        rows = options.dataset(data, replace(labelling, weight=labelling.weight or old.about.weight))
        training = training_of(old, rows, n_jobs)
        with copy_of_store(model) as store:
            new, outcome = retrain(old, store, rows, training)
        kind = f.as_flags(training.describe(new)) if new.tuned != old.tuned else ""
        learning.save_and_describe(new, output or model, json, outcome, rows.last_pass.skipped, kind)


def lessons(model: f.ModelFile, output: f.RowsOut = None, raw: f.Raw = False) -> None:
    """Write a server's lessons as a table that train reads. The server may be running."""
    from tallybayes._cli import options, predicting
    from tallybayes._model import archive
    from tallybayes._tasks.lessons.store import store_path
    from tallybayes._tasks.lessons.syncing import all_lessons, copy_of_store
    from tallybayes._tasks.lessons.table import lesson_table

    options.check_output(output, model, store_path(model))
    with locked(model) if options.is_model(model) else nullcontext():  # No server may save between the reads.
        loaded, copy = archive.load(model), copy_of_store(model)
    with copy as store:
        if store is None:
            raise InputError(
                f"{model} has no lessons, since there is no {store_path(model)}. Serve it with --learn."
            )
        table = lesson_table(loaded, all_lessons(loaded, store))
    predicting.write_rows((each for each in [table]), output, raw, barriers_of(model, store.path))
