"""Define the commands that score models on labelled rows. Each imports its work only when it runs."""

import os
from typing import Annotated

from typer import Argument, Exit, Option

from tallybayes._cli import flags as f
from tallybayes._errors import InputError
from tallybayes._json import as_json


def evaluate(
    data: Annotated[list[str], Argument(metavar="[MODEL] DATA", help="Without a model, cross-validate.")],
    labelling: f.Labelling,
    planning: f.Planning,
    settings: f.AllSettings,
    folds: f.FoldCount = None,
    positive: f.Positive = None,
    full: Annotated[bool, Option("--full", help="List every class, and all the tables.")] = False,
    json: f.Json = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """Score a model on labelled rows, or cross-validate."""
    from tallybayes._cli import options
    from tallybayes._cli.training import training_of
    from tallybayes._display.evaluation import write_evaluation
    from tallybayes._display.terminal import TextWriter
    from tallybayes._tasks import evaluation as tasks
    from tallybayes._tasks.folds import fold_models

    first, *others = data
    if options.is_model(first) or (others and first.endswith(".tb") and os.path.isfile(first)):
        f.refuse(vars(planning) | {"folds": folds}, "is for cross-validation, which takes no model")
        if not others:
            raise InputError(f"{first} is a model. Also give the labelled data to score it on.")
        rows = options.dataset(others, labelling)
        evaluation = tasks.evaluate(options.loaded(first, settings), rows, positive, n_jobs)
        how = kind = ""
    else:
        rows = options.dataset(data, labelling)
        training = training_of(rows, planning, settings, n_jobs)
        folded, models = fold_models(rows, training, folds or 5)
        evaluation = tasks.evaluate_folds(folded, models, positive, n_jobs)
        kind = training.describe(models[max(models)])
        how = f", by {folds or 5}-fold cross-validation"
        how += {"group": " in groups", "time": " forward in time"}.get(rows.split_by or "", "")
    if json:
        return print(as_json(evaluation.to_dict()))
    write_evaluation(evaluation, out := TextWriter(), full, how, kind, _as_flags)
    if full and len(getattr(evaluation, "confidence_table", ())) > 1:
        out.line("To try a threshold or a confidence, give --threshold CLASS=P or --min-confidence P.")


def compare(
    old: Annotated[str, Argument(metavar="OLD", help="The model in use.")],
    new: Annotated[str, Argument(metavar="NEW", help="The model that may replace it.")],
    data: f.Data,
    labelling: f.Labelling,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help=f"Exit with status {f.ALARM_STATUS} if the new model is worse.")
    ] = False,
    json: f.Json = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """Score two models like for like, on rows that neither has learned."""
    from tallybayes._cli import options
    from tallybayes._display.comparison import write_comparison
    from tallybayes._display.terminal import TextWriter
    from tallybayes._tasks.comparison import compare
    from tallybayes._tasks.lessons.syncing import open_model

    f.refuse({"weight": labelling.weight}, "cannot be used here, since the tests count rows")
    comparison = compare(open_model(old), open_model(new), options.dataset(data, labelling), n_jobs)
    if json:
        print(as_json(comparison.to_dict()))
    else:
        write_comparison(comparison, TextWriter())
    if fail_if_worse and comparison.worse:
        raise Exit(f.ALARM_STATUS)


def _as_flags(text: str) -> str:
    return f.as_flags(text.replace("`to_text(full=True)`", "--full"))
