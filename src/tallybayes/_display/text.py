"""Lines and tables of plain text, in which data is never markup."""

import io
from collections.abc import Callable, Sequence
from typing import Any, TextIO

from rich.console import Console
from rich.text import Text

from tallybayes._formats import STAND_INS, inert, short

MOST_CLASSES = 10  # as columns of one table


class TextWriter:
    def __init__(self, file: TextIO | None = None) -> None:
        """Write to a file or, by default, to standard output, with styles if that is a terminal."""
        styled = None if file is None else False
        self._console = Console(file=file, highlight=False, force_jupyter=False, force_terminal=styled)
        if not self._console.is_terminal:
            self._console.width = 10_000  # a file or a pipe has no edge to wrap at

    def _encodable(self, text: str) -> str:
        return text.encode(self._console.encoding, STAND_INS).decode(self._console.encoding)

    def _cell(self, value: object) -> Text:
        if isinstance(value, Text):
            return Text(self._encodable(value.plain), value.style)
        return Text(self._encodable(short(inert(value), 48)))

    def line(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(self._encodable(inert(text)), style), soft_wrap=True)

    def table(
        self,
        header: Sequence[object],
        rows: Sequence[Sequence[object]],
        left: Sequence[int] = (0,),
        total: int = 0,
    ) -> None:
        """Write the first rows of `total`, with all columns but those in `left` aligned to the right."""
        room, body = self._console.width, [[*map(self._cell, row)] for row in rows]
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
        self._console.print(Text("\n").join(lines), end="\n\n", soft_wrap=True)


def written(write: Callable[..., None], subject: Any, **options: Any) -> str:
    """Return what `write(subject, out)` would print."""
    write(subject, TextWriter(text := io.StringIO()), **options)
    return text.getvalue().rstrip("\n")
