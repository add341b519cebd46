"""The commands threshold, audit and drift. As in `commands`, each imports its work only when it runs."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from tallybayes._cli import flags as f
from tallybayes._cli.paths import check_output
from tallybayes._cli.stopping import after_saving, run_to_the_end

if TYPE_CHECKING:
    import polars as pl

DRIFT_STATUS = 3  # 1 and 2 are errors
_SHOWN_ROWS = 20


def _share(help: str) -> Any:
    return Option(metavar="P", help=help)


def threshold(
    model: f.ModelFile,
    data: f.Data,
    labelling: f.Labelling,
    reading: f.FileOptions,
    positive: f.Positive = None,
    max_fpr: Annotated[float | None, _share("Flag at most this share of the other rows.")] = None,
    min_precision: Annotated[float | None, _share("Be right about this share of the flagged rows.")] = None,
    min_recall: Annotated[float | None, _share("Find this share of the positive rows.")] = None,
    min_accuracy: Annotated[float | None, _share("Be right this often, and call the rest unsure.")] = None,
    unsure: Annotated[str | None, Option(metavar="LABEL", help="The answer for an unsure row.")] = None,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="MODEL", help="Write here, and leave MODEL as it is.")
    ] = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Choose a threshold that keeps a budget on new rows, from held-out ones, and save it in the model."""
    from tallybayes._cli import learning, options
    from tallybayes._display.text import TextWriter
    from tallybayes._model import archive
    from tallybayes._model.budgets import Budget
    from tallybayes._tasks.thresholds import choose_threshold

    budget = Budget.among(
        max_fpr=max_fpr, min_precision=min_precision, min_recall=min_recall, min_accuracy=min_accuracy
    )
    f.refuse({"weight": labelling.weight}, "cannot be used here, since the promise counts rows")
    rows = options.dataset(data, reading, labelling)
    check_output(output, *data, model=True)
    with learning.changing(model, output) as loaded:
        if unsure is not None:
            loaded.configure(loaded.settings._replace(unsure=unsure))
        choice = choose_threshold(loaded, rows, budget, positive, n_jobs)
        loaded.configure(choice.settings)
        run_to_the_end()
        archive.save(loaded, output := output or model)
    with after_saving(output):
        for sentence in (*choice.sentences, f"Saved {output}."):
            TextWriter().line(sentence)


def audit(
    data: f.Data,
    labelling: f.Labelling,
    planning: f.Planning,
    settings: f.Estimating,
    reading: f.FileOptions,
    output: f.RowsOut = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many rows. [default: 20, or with -o all]")
    ] = None,
    keep: f.Keep = None,
    folds: f.Folds = None,
    raw: f.Raw = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """List the rows whose labels are likeliest to be wrong. Tunes unless told not to."""
    from tallybayes._cli import evaluating, options
    from tallybayes._files import open_output
    from tallybayes._tasks.audit import audit

    f.refuse({"time": planning.time}, "would leave the earliest rows unjudged")
    rows = options.dataset(data, reading, labelling)
    check_output(output, *data, planning.stop_words)
    if planning.tune is None:  # unless a flag is one that only a plain model takes
        plain = planning.levels or planning.ngrams is not None or settings.alpha is not None
        planning = replace(planning, tune=not plain)
    training = options.training(rows, planning, f.AllSettings(**vars(settings)), n_jobs)
    if output is None:
        evaluating.print_suspects(
            _from_one(audit(rows, training, folds or 5, top or _SHOWN_ROWS, keep or ()))
        )
        return
    with open_output(output, raw=raw) as write:
        write(_from_one(audit(rows, training, folds or 5, top, keep or ())))


def _from_one(suspects: "pl.DataFrame") -> "pl.DataFrame":
    """The commands count rows from 1, as `explain --row` does."""
    return suspects.with_columns(suspects["row"] + 1)


def drift(
    model: f.ModelFile,
    data: f.Data,
    reading: f.FileOptions,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help=f"Exit with status {DRIFT_STATUS} if a column has drifted.")
    ] = False,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Leave out a column that is meant to move, as a date is."),
    ] = None,
    json: f.Json = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """Say whether new rows still look like those that the model learned. They need no labels."""
    from tallybayes._cli import evaluating, options
    from tallybayes._columns.schema import find_column
    from tallybayes._model import archive
    from tallybayes._tasks.drift import drift

    rows, loaded = options.dataset(data, reading), archive.load(model)
    ignored = [str(find_column(name, loaded.schema.names, "to ignore")) for name in ignore or ()]
    found = drift(loaded, rows, n_jobs)
    found = found._replace(columns=found.columns.filter(~found.columns["column"].is_in(ignored)))
    evaluating.print_drift(found, json)
    if fail_on_drift and found.columns["drifted"].any():
        raise Exit(DRIFT_STATUS)
