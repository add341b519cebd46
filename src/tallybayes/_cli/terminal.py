"""Tables for the terminal, in which data is never markup."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from tallybayes._display.formats import inert, short

MOST_CLASSES = 10  # as columns of one table


def _text(value: object, longest: int = 48) -> Text:
    if isinstance(value, Text):
        return value.copy()
    return Text(short(inert(value), longest))


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # a file or a pipe has no edge to wrap at
    return console


def line(text: str = "", style: str = "") -> None:
    _console().print(Text(inert(text), style), soft_wrap=True)


def table(
    header: Sequence[object], rows: Sequence[Sequence[object]], left: Sequence[int] = (0,), total: int = 0
) -> None:
    """Columns are aligned to the right, but for those in `left`. The rows may be the first of `total`."""
    console, body = _console(), [[*map(_text, row)] for row in rows]
    grid = [[*map(_text, header)], *body]
    widths = [max(cell.cell_len for cell in column) for column in zip(*grid, strict=True)]
    # In a narrow terminal names are cut short, but never numbers.
    least = [12 if j in left else max([4, *(row[j].cell_len for row in body)]) for j in range(len(header))]
    gap = " " * (3 if sum(widths) + 3 * (len(header) - 1) <= console.width else 2)
    gaps = len(gap) * (len(header) - 1)
    for _ in range(sum(widths) + gaps - console.width):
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
    lines.insert(1, Text("─" * min(sum(widths) + gaps, console.width)))
    if total > len(rows):
        lines.append(Text(f"({total - len(rows):,} more)"))
    console.print(Text("\n").join(lines), end="\n\n", soft_wrap=True)
