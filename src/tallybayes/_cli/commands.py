"""Define the commands. Each imports its work only when it runs, so that --help answers at once."""

import os
from collections.abc import Callable
from copy import copy
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from tallybayes._cli import deciding, evaluating, filtering, teaching
from tallybayes._cli import flags as f
from tallybayes._errors import InputError, require
from tallybayes._formats import inert

app = Typer(
    cls=f.Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def command(function: Callable[..., None]) -> Callable[..., None]:
    return app.command(function.__name__, cls=f.StrictCommand)(f.with_groups(function))


def app_for(arguments: list[str]) -> Typer:
    """Return the app with only the command that is named first, since Typer takes long to set each one up."""
    narrowed, commands = copy(app), app.registered_commands
    named = [each for each in commands if [each.name] == arguments[:1]]
    narrowed.registered_commands = named or commands
    return narrowed


def _print_version(asked: bool) -> None:
    if asked:
        from tallybayes import __version__

        print("tallybayes", __version__)
        raise Exit


@app.callback()
def _main(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Naive Bayes classification, straight from a table or from text."""


command(teaching.train)


@command
def predict(
    model: f.ModelFile,
    typed: f.TypedRow,
    settings: f.Deciding,
    reading: f.FileOptions,
    data: f.OptionalData = None,
    output: f.RowsOut = None,
    top: Annotated[int | None, Option(min=1, metavar="K", help="List only the K likeliest classes.")] = None,
    reasons: Annotated[
        int | None, Option(min=1, max=100, metavar="N", help="Add each row's N best reasons.")
    ] = None,
    label: Annotated[
        str | None,
        Option("--for", metavar="CLASS", help="Give the reasons for this class, whichever is predicted."),
    ] = None,
    keep: f.Keep = None,
    keep_all: Annotated[bool, Option("--keep-all", help="Copy every column to the output.")] = False,
    label_separator: Annotated[
        str | None, Option(metavar="TEXT", help="What to put between a row's several labels.")
    ] = None,
    raw: f.Raw = False,
    stream: Annotated[
        bool, Option("--stream", help="Answer each line of text or JSON at once, with a line of JSON.")
    ] = False,
    n_jobs: f.Jobs = -1,
) -> None:
    """Write each row's class and probabilities, as CSV."""
    from tallybayes._cli import options, predicting, typed_row
    from tallybayes._tasks.prediction import predictor, write_parts

    data, kept = data or [], None if keep_all else keep or ()
    if keep_all:
        f.refuse({"keep": keep}, "adds nothing to --keep-all")
    if label is not None and reasons is None:
        raise InputError("--for chooses the class that the reasons are for. Also give --reasons N.")
    if stream:
        unused = vars(typed) | vars(reading) | {"output": output, "label_separator": label_separator}
        f.refuse(unused, "is not for --stream")
        if len(data) != 1:
            raise InputError("--stream reads one input. Give - for standard input, or one pipe.")
        return predicting.stream(options.loaded(model, settings), data[0], top, reasons, label, kept)
    files = typed_row.files_or_none(data, typed, reading, "DATA")
    folder = output if output and output.endswith(("/", os.sep)) else None
    options.check_output(None if folder else output, model, settings.costs, *data)
    loaded = options.loaded(model, settings)
    work = predictor(loaded, top=top, reasons=reasons, label=label, separator=label_separator, n_jobs=n_jobs)
    if files is None:
        rows = typed_row.dataset(loaded, typed, kept)
    else:
        rows = (files.keeping_all() if keep_all else files).bind(loaded, labelled=False, keep=keep or ())
    barriers = loaded.about.barriers | rows.barriers()
    if folder:
        write_parts(rows, work, folder, raw, barriers)
    else:
        predicting.write_rows(work.frames(rows), output, raw, barriers)


app.command("filter", cls=filtering.FilterCommand)(f.with_groups(filtering.filter_message))
for _each in (evaluating.evaluate, deciding.threshold, deciding.audit, deciding.drift):
    command(_each)


@command
def explain(
    model: f.ModelFile,
    typed: f.TypedRow,
    asked: f.Explaining,
    settings: f.Deciding,
    reading: f.FileOptions,
    data: Annotated[list[str] | None, Argument(metavar="DATA", help="A file that holds the row.")] = None,
) -> None:
    """Show why one row gets its class."""
    from tallybayes._cli import explaining, options

    files = explaining.files_or_none(data or [], typed, reading, asked)
    explaining.explain_row(options.loaded(model, settings), files or typed, asked)


@command
def show(
    model: f.ModelFile,
    top: Annotated[int, Option(min=1, metavar="N", help="How many values, words or labels to list.")] = 20,
) -> None:
    """Print what a model has learned."""
    from tallybayes._display.terminal import TextWriter, write_summary
    from tallybayes._model import archive
    from tallybayes._tasks.summary import ModelSummary

    write_summary(ModelSummary(archive.load(model)), TextWriter(), top)


@command
def report(
    model: f.ModelFile,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The .html page to write.")],
    labelling: f.Labelling,
    settings: f.Deciding,
    data: Annotated[
        list[str] | None, Argument(metavar="DATA", help="Labelled rows to test the model on.")
    ] = None,
    positive: f.Positive = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Show this column beside each mistake.")
    ] = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Draw a model, and how well it does, on one HTML page."""
    from tallybayes._cli import options
    from tallybayes._display import report as task

    if not data:
        f.refuse(vars(labelling) | {"keep": keep}, "is for DATA, and none was given")
    rows = options.dataset(data, labelling) if data else None
    task.check_path(output)
    options.check_output(output, model, settings.costs, *(data or ()))
    loaded, title = options.loaded(model, settings), os.path.basename(model)
    task.report(loaded, output, rows, keep=keep or (), title=title, positive=positive, n_jobs=n_jobs)
    if output != "-":
        print(inert(f"Saved {output}. Open it in a browser."))


@command
def sample(
    model: f.ModelFile,
    rows: Annotated[int, Option("-n", "--rows", min=0, metavar="N", help="How many rows to draw.")],
    settings: f.Estimating,
    label: Annotated[str | None, Option(metavar="CLASS", help="Draw rows of this class only.")] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Draw the same rows every time.")] = None,
    output: f.RowsOut = None,
    raw: f.Raw = False,
) -> None:
    """Draw labelled rows from a model, as CSV."""
    from tallybayes._cli import options, predicting

    options.check_output(output, model)
    loaded = options.loaded(model, settings)
    predicting.write_rows(predicting.sampled(loaded, rows, label, seed), output, raw, loaded.about.barriers)


command(teaching.update)
command(teaching.forget)
command(teaching.merge)
command(teaching.retrain)
command(evaluating.compare)
command(teaching.lessons)


@command
def export(
    model: f.ModelFile,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="A .onnx or .sql to write.")],
    settings: f.Deciding,
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="sqlite, duckdb or postgres. [default: sqlite]")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the query reads. [default: data]")
    ] = None,
    keep: f.Keep = None,
) -> None:
    """Write a model as ONNX, or as one SQL query."""
    from tallybayes._cli import options
    from tallybayes._export import export

    options.check_output(output, model, settings.costs)
    written = export(options.loaded(model, settings), output, dialect=dialect, table=table, keep=keep or ())
    print(inert(f"Saved {output}: {written}."))


@command
def serve(
    model: f.ModelFile,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8000,
    learn: Annotated[bool, Option("--learn", help="Take corrections, and save them in the model.")] = False,
    token_file: Annotated[
        str | None, Option(metavar="FILE", help="Holds the token, in place of TALLYBAYES_TOKEN.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name by which a proxy reaches the server.")
    ] = None,
) -> None:
    """Answer requests over HTTP, and show a page to try the model on."""
    for module in ("starlette", "uvicorn", "httptools", "msgspec", "prometheus_client", "jinja2"):
        require(module, "serve")
    from tallybayes._server import serve

    serve(model, host, port, learn, token_file, allow_host or ())
