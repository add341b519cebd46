"""Define the commands threshold, audit and drift. Each imports its work only when it runs."""

from contextlib import nullcontext
from typing import Annotated

from typer import Exit, Option

from tallybayes._cli import flags as f
from tallybayes._cli.stopping import saved
from tallybayes._json import as_json

_SHOWN_ROWS = 20


def threshold(
    model: f.ModelFile,
    data: f.Data,
    labelling: f.Labelling,
    budgeting: f.Budgeting,
    group: Annotated[
        str | None, Option(metavar="COL", help="Count as one the rows that share this column's value.")
    ] = None,
    unsure: Annotated[str | None, Option(metavar="LABEL", help="The answer for an unsure row.")] = None,
    output: f.OtherModelOut = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Choose a threshold that keeps a budget on new rows, from held-out ones, and save it in the model."""
    from tallybayes._cli import learning, options
    from tallybayes._display.terminal import TextWriter
    from tallybayes._tasks.thresholds import Budget, choose_threshold

    budget = Budget.of(vars(budgeting))
    f.refuse({"weight": labelling.weight}, "cannot be used here, since the promise counts rows")
    rows = options.dataset(data, labelling).split(group, None)
    options.check_output(output, *data, model=True)
    with learning.changing(model, output) as loaded:
        if unsure is not None:
            loaded.configure(loaded.settings._replace(unsure=unsure))
        sentences = choose_threshold(loaded, rows, budget, n_jobs)
        with saved(loaded, output := output or model):
            for sentence in (*sentences, f"Saved {output}."):
                TextWriter().line(sentence)


def audit(
    data: f.Data,
    labelling: f.Labelling,
    planning: f.Planning,
    settings: f.Estimating,
    output: f.RowsOut = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many rows. [default: 20, or with -o all]")
    ] = None,
    keep: f.Keep = None,
    folds: f.FoldCount = None,
    raw: f.Raw = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """List the rows whose labels are likeliest to be wrong."""
    from tallybayes._cli import options
    from tallybayes._cli.training import training_of
    from tallybayes._display.terminal import TextWriter, write_suspects
    from tallybayes._files import open_output
    from tallybayes._tasks.audit import audit
    from tallybayes._tasks.prediction import joined

    rows = options.dataset(data, labelling)
    options.check_output(output, *data, planning.stop_words)
    training = training_of(rows, planning, settings, n_jobs)
    with nullcontext() if output is None else open_output(output, raw=raw, barriers=rows.barriers()) as write:
        found = audit(rows, training, folds or 5, top or (None if write else _SHOWN_ROWS), keep or ())
        found = found.with_columns(found["row"] + 1)  # `explain --row` counts from 1 too.
        for own in (own for own in found["label", "suggested"] if own.dtype.is_nested()):
            labels = own.explode().drop_nulls().unique().to_list()
            found = found.with_columns(joined(own.name, own.to_list(), labels, labelling.label_separator))
        if write:
            write(found)
        else:
            write_suspects(found, TextWriter(), "-o FILE writes every row, and --keep COL adds a column")


def drift(
    model: f.ModelFile,
    data: f.Data,
    reading: f.FileOptions,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help=f"Exit with status {f.ALARM_STATUS} if a column has drifted.")
    ] = False,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Leave out a column that is meant to move, as a date is."),
    ] = None,
    json: f.Json = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """Say whether new rows still look like those that the model learned. They need no labels."""
    from tallybayes._cli import options
    from tallybayes._display.terminal import TextWriter, write_drift
    from tallybayes._model import archive
    from tallybayes._tasks.drift import drift

    rows = options.dataset(data, reading)
    found = drift(archive.load(model), rows, ignore or (), n_jobs)
    if json:
        print(as_json(found.to_dict()))
    else:
        write_drift(found, TextWriter())
    if fail_on_drift and found.drifted:
        raise Exit(f.ALARM_STATUS)
