"""Tables for the terminal, in which data is never markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tallybayes._display.formats import inert

MOST_CLASSES = 10  # as columns of one table


def _text(value: object, longest: int = 48) -> Text:
    if isinstance(value, Text):
        return value
    shown = inert(value)
    return Text(shown if len(shown) <= longest else shown[: longest - 1] + "…")


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # a file or a pipe has no edge to wrap at
    return console


def line(text: str = "", style: str = "") -> None:
    _console().print(Text(inert(text), style), soft_wrap=True)


def table(header: Sequence[object], rows: Iterable[Sequence[object]], left: Sequence[int] = (0,)) -> None:
    """Columns are aligned to the right, but for those in `left`."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, title in enumerate(header):
        grid.add_column(_text(title), justify="left" if position in left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(_text, row))
    _console().print(grid)
    line()
