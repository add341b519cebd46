"""The show command: what a model has learned."""

from tallybayes._cli import terminal
from tallybayes._cli.request import Request
from tallybayes._display.formats import counted, number
from tallybayes._display.portrait import Portrait
from tallybayes._errors import listing
from tallybayes._families.summary import Summary

_MOST_COLUMNS = 100


def show(request: Request) -> None:
    model, top = Portrait(request.model()), request["top"]
    facts = (
        counted(model.weights.sum(), "row"),
        counted(len(model.classes), "class", "classes"),
        counted(model.columns, "column"),
        counted(model.parameters, "parameter"),
    )
    terminal.line(", ".join(facts), "bold")
    settings = model.settings._asdict()
    terminal.line(
        ", ".join(f"{name} {_setting(value)}" for name, value in settings.items() if value is not None)
    )
    terminal.line()
    rows = [
        [model.classes[k], number(model.weights[k]), number(model.priors[k])]
        for k in sorted(model.commonest[: 5 * top])
    ]
    terminal.table(["class", "rows", "prior"], rows, total=len(model.classes))

    summaries = model.summaries[: max(top, _MOST_COLUMNS)]
    _print_ranking(model, summaries, top)
    shown = sorted(model.commonest[: max(terminal.MOST_CLASSES, top // 2)])
    if len(shown) < len(model.classes):
        terminal.line(f"The tables show the {len(shown)} commonest classes; a larger --top shows more.")
        terminal.line()
    for summary in summaries:
        if summary.rows:
            _print_column(model, summary, shown, top)


def _setting(value: object) -> object:
    return number(value) if isinstance(value, float) else value


def _print_ranking(model: Portrait, summaries: list[Summary], top: int) -> None:
    terminal.line("Columns, most telling first" + "; any pairs come last" * model.tuned, "bold")
    rows = [
        [each.column, each.family, model.bits(each), "" if each.weight is None else f"{each.weight:.3f}"]
        for each in summaries
    ]
    terminal.table(
        ["column", "family", "bits", "weight"][: 3 + model.tuned],
        [row[: 3 + model.tuned] for row in rows],
        (0, 1),
        len(model.summaries),
    )
    if model.shaped:
        terminal.line(
            "Bits are the model's own estimate: a curve that fits its column badly can overstate them."
        )
    if model.ignored:
        terminal.line(f"Ignored: {listing(model.ignored, top)}")
    if model.shaped or model.ignored:
        terminal.line()


def _print_column(model: Portrait, summary: Summary, classes: list[int], top: int) -> None:
    meaning = ": P(value | class)" * summary.probabilities
    terminal.line(f"{summary.column} ({summary.family}){meaning}", "bold")
    listed = model.listed(summary, classes, max(top, 3))
    rows = [[summary.rows[i], *model.written(summary, i, classes)] for i in listed]
    header = ["commonest" if summary.telling else "", *(model.classes[k] for k in classes)]
    terminal.table(header, rows, total=0 if summary.telling else len(summary.rows))
    if summary.telling:
        terminal.line(
            f"Most telling {model.unit(summary)}s, with odds factors against the other classes", "bold"
        )
        for k in classes:
            words = ", ".join(
                f"{word} ×{number(round(odds, 1 if odds < 10 else 0))}"
                for word, odds in summary.telling[k][:top]
            )
            terminal.line(f"{model.classes[k]}: {words}")
        terminal.line()
