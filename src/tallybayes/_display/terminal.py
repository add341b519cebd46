"""Write summaries, audits and drift as lines and tables, in which data is never markup."""

import io
from collections.abc import Callable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from rich.console import Console
from rich.text import Text

from tallybayes._columns.cells import as_text, is_number_key
from tallybayes._display.charts import COLOURS
from tallybayes._display.words import caption
from tallybayes._errors import listing
from tallybayes._families.summary import RARER, ColumnSummary
from tallybayes._formats import (
    STAND_INS,
    brief_factor,
    compared,
    counted,
    describe_settings,
    inert,
    number,
    percent,
    short,
    some,
)
from tallybayes._tasks.summary import ModelSummary
from tallybayes._tasks.telling import Telling
from tallybayes._types import Name

if TYPE_CHECKING:
    import polars as pl

    from tallybayes._tasks.drift import Drift

_MOST_SHOWN, _MOST_COLUMNS, _LISTED_WORDS = 20, 100, 8


class TextWriter:
    """A place to print lines and tables, which escapes whatever a terminal would act on."""

    def __init__(self, file: TextIO | None = None) -> None:
        """Write to a file or, by default, to standard output, with styles if that is a terminal."""
        styled = None if file is None else False
        self._console = Console(file=file, highlight=False, force_jupyter=False, force_terminal=styled)
        if not self._console.is_terminal:
            self._console.width = 10_000  # A file or a pipe has no edge to wrap at.
        self.lines = 0  # This many have been written.

    @property
    def width(self) -> int:
        """The number of columns that tables and paragraphs may fill."""
        return self._console.width

    def narrow_to(self, width: int) -> None:
        """Fill at most so many columns from now on."""
        self._console.width = min(self.width, width)

    def _encodable(self, text: str) -> str:
        return text.encode(self._console.encoding, STAND_INS).decode(self._console.encoding)

    def _cell(self, value: object) -> Text:
        if isinstance(value, Text):
            return Text(self._encodable(value.plain), value.style)
        return Text(self._encodable(short(inert(value), 48)))

    def _print(self, lines: Sequence[Text]) -> None:
        self._console.print(Text("\n").join(lines), soft_wrap=True)
        self.lines += len(lines)

    def line(self, text: str = "", style: str = "") -> None:
        """Write one line, in a style such as "bold"."""
        self._print([Text(self._encodable(inert(text)), style)])

    def wrapped(self, text: str) -> list[str]:
        """Break a text into lines that fit the width."""
        lines = Text(self._encodable(inert(text))).wrap(self._console, self.width)
        return [line.plain.rstrip() for line in lines]

    def paragraph(self, text: str, style: str = "") -> None:
        """Write a text on as many lines as it needs."""
        self._print([Text(line, style) for line in self.wrapped(text)])

    def table(
        self,
        header: Sequence[object],
        rows: Sequence[Sequence[object]],
        left: Sequence[int] = (0,),
        total: int = 0,
    ) -> None:
        """Write the first rows of `total`, with all columns but those in `left` aligned to the right."""
        room, body = self.width, [[*map(self._cell, row)] for row in rows]
        grid = [[*map(self._cell, header)], *body]
        widths = [max(cell.cell_len for cell in column) for column in zip(*grid, strict=True)]
        # In a narrow terminal names are cut short, but never numbers.
        least = [
            12 if j in left else max([4, *(row[j].cell_len for row in body)]) for j in range(len(header))
        ]
        gap = " " * (3 if sum(widths) + 3 * (len(header) - 1) <= room else 2)
        gaps = len(gap) * (len(header) - 1)
        for _ in range(sum(widths) + gaps - room):
            if loose := [j for j, width in enumerate(widths) if width > least[j]]:
                widths[max(loose, key=widths.__getitem__)] -= 1
        lines = []
        for row in grid:
            for j, cell in enumerate(row):
                cell.truncate(widths[j], overflow="ellipsis")
                cell.align("left" if j in left else "right", widths[j])
            lines.append(Text(gap).join(row))
            lines[-1].rstrip()
        lines[0].stylize("bold")
        lines.insert(1, Text(self._encodable("─") * min(sum(widths) + gaps, room)))
        if total > len(rows):
            lines.append(Text(f"({total - len(rows):,} more)"))
        self._print([*lines, Text()])


def written(write: Callable[..., None], subject: Any, **options: Any) -> str:
    """Return what `write(subject, out)` would print."""
    write(subject, TextWriter(text := io.StringIO()), **options)
    return text.getvalue().rstrip("\n")


def facts(model: ModelSummary) -> list[str]:
    """Return the phrases that give a model's size, for the head of its summary in text and in HTML."""
    rows, columns = counted(model.total, "row"), counted(len(model.ranking), "column")
    if model.multilabel:
        return [rows, counted(len(model.labels), "label"), columns]
    classes = counted(len(model.classes), "class", "classes")
    return [rows, classes, columns, counted(model.parameters, "parameter")]


def kind_of(model: ModelSummary) -> str:
    """Say whether a model is the tuned or the textbook one, and name any encoder."""
    return _tuning_of(model) + f" Its encoder is {model.encoder}." * bool(model.encoder)


def _tuning_of(model: ModelSummary) -> str:
    if model.tuned:
        return "The model is tuned: held-out rows chose how far to trust its evidence."
    if model.fell_back:
        fixed = ", with fixed weights for text" * model.weighted
        return f"The model is the textbook one{fixed}: it had too few rows or classes for tuning."
    return "The model is the textbook one."


def write_summary(model: ModelSummary, out: TextWriter, top: int = 20) -> None:
    """Write what a model has learned. `top` is the number of values, words or labels that are listed."""
    out.line(", ".join(facts(model)), "bold")
    out.line(kind_of(model))
    if model.used_settings:
        out.line(describe_settings(model.used_settings))
    if model.promise:
        out.line(model.promise)
    if model.withheld:
        out.line(model.withheld)
    (_write_labels if model.multilabel else _write_classes)(model, out, top)


def _write_classes(model: ModelSummary, out: TextWriter, top: int) -> None:
    out.line()
    commonest = np.argsort(-model.weights, kind="stable").tolist()
    rows = [
        [model.classes[k], number(model.weights[k]), number(model.priors[k])]
        for k in sorted(commonest[: 5 * top])
    ]
    out.table(["class", "rows", "prior"], rows, total=len(model.classes))
    ranked = _write_ranking(model, out, top)
    shown = sorted(commonest[: max(len(COLOURS), top // 2)])
    if len(shown) < len(model.classes):
        out.line(f"The tables show the {len(shown)} commonest of the {len(model.classes):,} classes.")
        out.line()
    # The tables follow the ranking. That of a bag of counts is about many columns, and comes last.
    tables = [each for name in ranked for each in model.own_summaries.get(name, ()) if each.rows]
    for summary in [*tables, *(each for each in model.summaries if each.unit == "count")]:
        _write_column(model, out, summary, shown, top)
    _write_words(model, out, shown, top)


def _write_ranking(model: ModelSummary, out: TextWriter, top: int) -> list[Name]:
    """Write the input columns by their importance, with what the first ones predict, and return them."""
    out.line("Columns, most telling first", "bold")
    ranked = list(islice(model.ranking, max(top, _MOST_COLUMNS)))
    partners = {card.column: some([*map(str, card.read_with)], 1) for card in model.cards if card.read_with}
    rows = [
        [name, model.families.get(name, model.kinds[name]), percent(model.ranking[name])]
        + [partners.get(name, "")] * bool(partners)
        for name in ranked
    ]
    header = ["column", "family", "importance", *["also read with"] * bool(partners)]
    out.table(header, rows, (0, 1, 3), len(model.ranking))
    start = out.lines
    for sentence in filter(None, (card.sentence for card in model.cards[:top])):
        out.paragraph("".join(short(each, 80) if i % 2 else each for i, each in enumerate(sentence.wording)))
    if model.left_out:
        out.line(f"Ignored: {listing(model.left_out, top)}")
    if out.lines > start:
        out.line()
    return ranked


def _write_column(
    model: ModelSummary, out: TextWriter, summary: ColumnSummary, classes: list[int], top: int
) -> None:
    out.line(f"{summary.column} ({summary.family})" + ": P(value | class)" * summary.probabilities, "bold")
    formatted = (lambda values: [*map(number, values)]) if summary.probabilities else compared
    listed = _commonest_rows(summary, classes, max(top, 3))
    rows = [[summary.rows[i], *formatted(summary.table[i, classes].tolist())] for i in listed]
    header = ["commonest" if summary.is_bag else "", *(model.classes[k] for k in classes)]
    out.table(header, rows, total=0 if summary.is_bag else len(summary.rows))


def _commonest_rows(summary: ColumnSummary, classes: list[int], most: int) -> list[int]:
    """Return the rows of a summary that are commonest in these classes, in their natural order."""
    shares = summary.table[:, classes].mean(axis=1)
    rows = sorted(np.argsort(-shares, kind="stable")[:most].tolist())
    named = [i for i in rows if summary.rows[i] != RARER]
    if not summary.is_bag and all(is_number_key(summary.rows[i]) for i in named):
        rows[: len(named)] = sorted(named, key=lambda i: float(summary.rows[i]))
    return rows


def _write_words(model: ModelSummary, out: TextWriter, classes: list[int], top: int) -> None:
    for bag in model.bags[: max(top, _MOST_COLUMNS)]:
        out.line(f"Most telling {bag.unit}s in {bag.column}", "bold")
        for k in classes:
            words = [f"{word} {brief_factor(factor)}" for word, factor in bag.factors[k].items()]
            out.line(f"{model.classes[k]}: {', '.join(words[:top]) or 'nothing yet'}")
        out.line()
    _write_caption(model, out)


def _write_caption(model: ModelSummary, out: TextWriter) -> None:
    if model.bags:
        out.paragraph(" ".join(caption(model)))


def _write_labels(summary: ModelSummary, out: TextWriter, top: int) -> None:
    out.line()
    listed = list(summary.labels.items())[:top]
    rows = [
        [label, number(own["rows"]), percent(own["rows"] / summary.total), number(own["threshold"])]
        for label, own in listed
    ]
    out.table(["label", "rows", "share", "threshold"], rows, total=len(summary.labels))
    _write_ranking(summary, out, top)
    out.line("Most telling, against the rows without the label", "bold")
    for label, own in listed:
        words = [
            f"{telling_name(summary, each)} {telling_strength(each)}"
            for each in own["telling"][:_LISTED_WORDS]
        ]
        out.line(f"{label}: {', '.join(words) or 'nothing yet'}")
    if len(listed) < len(summary.labels):
        out.line(f"These are the {len(listed)} commonest of the {len(summary.labels):,} labels.")
    _write_caption(summary, out)


def telling_name(summary: ModelSummary, telling: Telling) -> str:
    """Name a word or value with its column, unless the model reads nothing but one text."""
    lone = len(summary.families) == 1 and summary.text_columns
    bare = lone or not (telling.column in summary.families or telling.column in summary.marked)
    return telling.value if bare else f"{telling.column}: {telling.value}"


def telling_strength(telling: Telling) -> str:
    """Return a word's factor, or a value's share with the label against that without it."""
    return f"({telling.detail})" if telling.factor is None else brief_factor(telling.factor)


def write_suspects(suspects: "pl.DataFrame", out: TextWriter, hint: str) -> None:
    """Write those of an audit's rows that got another label than their own. `hint` follows the title."""
    doubted = suspects.filter(suspects["label"] != suspects["suggested"])
    if doubted.is_empty():
        out.line("Every row gets its own label from a model that has not seen it.")
        return
    out.line(f"Most suspect first ({hint})", "bold")
    formats: dict[str, Callable[[Any], str]] = {"row": str, "probability": percent}
    rows = [[formats.get(name, as_text)(cell) for name, cell in row.items()] for row in doubted.to_dicts()]
    out.table(doubted.columns, rows, [j for j, name in enumerate(doubted.columns) if name not in formats])


def write_drift(found: "Drift", out: TextWriter) -> None:
    """Write which columns have drifted, and how the shares of the classes have changed."""
    drifted = found.drifted
    verdict = f"drift in {listing(drifted)}" if drifted else "no drift"
    out.line(f"{counted(found.rows, 'row')}: {verdict}.", "bold")
    out.line()
    shown = found.columns.head(max(_MOST_SHOWN, len(drifted))).rows()
    rows = [[name, f"{shift:.3f}", percent(unseen), "yes" * flag] for name, shift, unseen, flag in shown]
    out.table(found.columns.columns, rows, total=len(found.columns))
    changes = sorted(found.classes.rows(), key=lambda row: -abs(row[1] - row[2]))[:_MOST_SHOWN]
    rows = [[label, percent(trained), percent(predicted)] for label, trained, predicted in sorted(changes)]
    out.table(["class", "of the training rows", "predicted here"], rows, total=len(found.classes))
