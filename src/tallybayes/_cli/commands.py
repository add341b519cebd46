"""The commands and their flags. Each imports its work only when it runs, so that --help answers at once."""

from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from tallybayes._cli import flags as f

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("tallybayes", version("tallybayes"))
        raise Exit


@app.callback()
def _main(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Naive Bayes classification, straight from a table or from text."""


# The commands read their flags from the context, through `Request`, which knows what each one means.


@app.command()
def train(
    context: Context,
    data: f.Data,
    output: f.ModelOut,
    label: f.Label = None,
    families: f.Families = None,
    tune: f.Tune = False,
    like: Annotated[
        str | None, Option(metavar="MODEL", help="Take this model's columns and options.")
    ] = None,
    levels: f.Levels = None,
    alpha: f.Alpha = None,
    prior_alpha: f.PriorAlpha = None,
    priors: f.Priors = None,
    ddof: f.Ddof = None,
    ngrams: f.Ngrams = None,
    tokenizer: f.Tokenizer = None,
    costs: f.Costs = None,
    min_count: f.MinCount = None,
    json: f.Json = False,
    header: f.Header = None,
    delimiter: f.Delimiter = None,
    encoding: f.Encoding = None,
    sheet: f.Sheet = None,
    scheduler: f.Scheduler = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Learn a model from labelled rows."""
    from tallybayes._cli import learning

    learning.train(learning.Request(context.params))


@app.command()
def predict(
    context: Context,
    model: f.ModelFile,
    data: f.Data,
    output: f.RowsOut = None,
    top: Annotated[int | None, Option(min=1, metavar="K", help="List only the K likeliest classes.")] = None,
    keep: f.Keep = None,
    raw: f.Raw = False,
    alpha: f.Alpha = None,
    priors: f.Priors = None,
    costs: f.Costs = None,
    header: f.Header = None,
    delimiter: f.Delimiter = None,
    encoding: f.Encoding = None,
    sheet: f.Sheet = None,
    scheduler: f.Scheduler = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Write each row's class and probabilities, as CSV."""
    from tallybayes._cli import predicting

    predicting.predict(predicting.Request(context.params))


@app.command()
def evaluate(
    context: Context,
    data: Annotated[list[str], Argument(metavar="[MODEL] DATA", help="Without a model, cross-validate.")],
    label: f.Label = None,
    folds: Annotated[int | None, Option(min=2, max=1000, metavar="N", help="Folds. [default: 5]")] = None,
    families: f.Families = None,
    tune: f.Tune = False,
    levels: f.Levels = None,
    alpha: f.Alpha = None,
    prior_alpha: f.PriorAlpha = None,
    priors: f.Priors = None,
    ddof: f.Ddof = None,
    ngrams: f.Ngrams = None,
    tokenizer: f.Tokenizer = None,
    costs: f.Costs = None,
    json: f.Json = False,
    header: f.Header = None,
    delimiter: f.Delimiter = None,
    encoding: f.Encoding = None,
    sheet: f.Sheet = None,
    scheduler: f.Scheduler = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Score a model on labelled rows, or cross-validate."""
    from tallybayes._cli import evaluating

    evaluating.evaluate(evaluating.Request(context.params))


@app.command()
def explain(
    context: Context,
    model: f.ModelFile,
    data: Annotated[list[str] | None, Argument(metavar="DATA", help="A file that holds the row.")] = None,
    row: Annotated[int | None, Option(min=1, metavar="N", help="The row of DATA, counted from 1.")] = None,
    cells: Annotated[
        list[str] | None, Option("--set", metavar="COL=VALUE", help="One cell of the row.")
    ] = None,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="The text to classify.")] = None,
    steps: Annotated[bool, Option("--steps", help="Show the calculation as a textbook would.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Show those steps as Markdown.")] = False,
    top: Annotated[
        int, Option(min=1, metavar="N", help="How many factors to list; with --steps, how many classes.")
    ] = 15,
    alpha: f.Alpha = None,
    priors: f.Priors = None,
    costs: f.Costs = None,
    header: f.Header = None,
    delimiter: f.Delimiter = None,
    encoding: f.Encoding = None,
    sheet: f.Sheet = None,
) -> None:
    """Show why one row gets its class."""
    from tallybayes._cli import explaining

    explaining.explain_row(explaining.Request(context.params))


@app.command()
def show(
    context: Context,
    model: f.ModelFile,
    top: Annotated[int, Option(min=1, metavar="N", help="How many values or words to list.")] = 20,
) -> None:
    """Print what a model has learned."""
    from tallybayes._cli import showing

    showing.show(showing.Request(context.params))


@app.command()
def report(
    context: Context,
    model: f.ModelFile,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The .html page to write.")],
    data: Annotated[
        list[str] | None, Argument(metavar="DATA", help="Labelled rows to test the model on.")
    ] = None,
    label: f.Label = None,
    alpha: f.Alpha = None,
    priors: f.Priors = None,
    costs: f.Costs = None,
    header: f.Header = None,
    delimiter: f.Delimiter = None,
    encoding: f.Encoding = None,
    sheet: f.Sheet = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Draw a model, and how well it does, on one HTML page."""
    from tallybayes._cli import reporting

    reporting.report(reporting.Request(context.params))


@app.command()
def sample(
    context: Context,
    model: f.ModelFile,
    rows: Annotated[int, Option("-n", "--rows", min=0, metavar="N", help="How many rows to draw.")],
    label: Annotated[str | None, Option(metavar="CLASS", help="Draw rows of this class only.")] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Draw the same rows every time.")] = None,
    output: f.RowsOut = None,
    raw: f.Raw = False,
    alpha: f.Alpha = None,
    priors: f.Priors = None,
) -> None:
    """Draw labelled rows from a model, as CSV."""
    from tallybayes._cli import sampling

    sampling.sample(sampling.Request(context.params))


@app.command()
def update(
    context: Context,
    model: f.ModelFile,
    data: f.Data,
    label: f.Label = None,
    min_count: f.MinCount = None,
    json: f.Json = False,
    header: f.Header = None,
    delimiter: f.Delimiter = None,
    encoding: f.Encoding = None,
    sheet: f.Sheet = None,
    scheduler: f.Scheduler = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Add labelled rows to a model file."""
    from tallybayes._cli import learning

    learning.update(learning.Request(context.params))


@app.command()
def forget(
    context: Context,
    model: f.ModelFile,
    data: f.Data,
    label: f.Label = None,
    json: f.Json = False,
    header: f.Header = None,
    delimiter: f.Delimiter = None,
    encoding: f.Encoding = None,
    sheet: f.Sheet = None,
    scheduler: f.Scheduler = None,
    n_jobs: f.Jobs = -1,
) -> None:
    """Take labelled rows out of a model file."""
    from tallybayes._cli import learning

    learning.forget(learning.Request(context.params))


@app.command()
def merge(
    context: Context,
    models: Annotated[list[str], Argument(metavar="MODEL", help="Models of the same columns and options.")],
    output: f.ModelOut,
    min_count: f.MinCount = None,
    json: f.Json = False,
) -> None:
    """Combine models that were trained apart."""
    from tallybayes._cli import learning

    learning.merge_files(learning.Request(context.params))


@app.command()
def export(
    context: Context,
    model: f.ModelFile,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="A .onnx or .sql to write.")],
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="sqlite, duckdb or postgres. [default: sqlite]")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the query reads. [default: data]")
    ] = None,
    keep: f.Keep = None,
    alpha: f.Alpha = None,
    priors: f.Priors = None,
    costs: f.Costs = None,
) -> None:
    """Write a model as ONNX, or as one SQL query."""
    from tallybayes._cli import exporting

    exporting.export(exporting.Request(context.params))
