"""Find the grammar of a delimited text, and by it where cells and records end.

A cell is quoted only if a quote opens it and the matching quote ends it. Any other quote is an ordinary
character, so a stray one never swallows the rows that follow.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tallybayes._errors import InputError, quoted
from tallybayes._files.header import Hints
from tallybayes._files.reader import TOP_ROWS

DELIMITERS = ",\t;|"
GAPS = (rb"\s++", rb"\s{2,}+|\t")  # The second leaves single spaces inside cells.
BLANK_LINES = re.compile(rb"[ \r\n]*\n")
NO_DELIMITER = "\x1f"  # This stands for the delimiter of a file of one column.


@dataclass(frozen=True)
class CsvDialect:
    delimiter: bytes
    quotes: bool = True
    backslashes: bool = False  # If this is set, a quote inside quotes is written \" rather than "".
    gap: bytes | None = None  # Where columns are aligned, this is the pattern of the space between them.

    @cached_property
    def _parts(self) -> dict[bytes, bytes]:
        inside = rb'(?:[^"\\]++|\\[\s\S]?|"")*+' if self.backslashes else rb'(?:[^"]++|"")*+'
        delimiter = re.escape(self.delimiter)
        padding = b"[%s]*+" % b" \t".replace(self.delimiter, b"") if self.delimiter != b" " else b""
        return {
            b"d": delimiter,
            b"open": rb"(?<![^%s\n])%s" % (delimiter, padding) + (b'"' if self.quotes else b"(?!)"),
            b"inside": inside,
            b"close": rb'"%s(?=%s|\r*+\n|\r*+\Z)' % (padding, delimiter),
        }

    def _pattern(self, template: bytes) -> re.Pattern[bytes]:
        return re.compile(template % self._parts)

    @cached_property
    def _cell(self) -> re.Pattern[bytes]:
        return self._pattern(rb"%(open)s(%(inside)s)%(close)s|[^%(d)s\n]*+")

    @cached_property
    def _quoted(self) -> re.Pattern[bytes]:
        """Return the pattern of a quoted cell, or of one that is still open where the text stops."""
        return self._pattern(rb"%(open)s%(inside)s(?:%(close)s|(\Z))")

    @cached_property
    def _outside(self) -> re.Pattern[bytes]:
        """Return the pattern of a quote after which no cell stays open, whatever came before.

        Such a quote neither opens a cell nor is escaped.
        """
        return self._pattern(rb'"(?<=[^%(d)s\n \t"\\]")(?=[^"])')

    def last_record_end(self, data: bytes) -> int:
        """Return where the last whole record ends, in text that starts with one. Only the tail is read."""
        last_quote = data.rfind(b'"') if self.quotes else -1
        if last_quote < 0:
            return data.rfind(b"\n") + 1
        reach = 256
        while True:
            known = self._outside.search(data, last_quote - reach) if reach < last_quote else None
            if known or reach >= last_quote:
                start, end = known.end() if known else 0, data.rfind(b"\n") + 1
                cells = []
                for cell in self._quoted.finditer(data, start):
                    cells.append((cell.start(), cell.end()))
                    if cell.end() > last_quote:
                        break
                for opens, closes in reversed(cells):
                    if opens < end <= closes:
                        end = data.rfind(b"\n", 0, opens) + 1
                if end >= start:
                    return end
            reach *= 16

    def whole_records(self, window: bytes) -> bytes:
        """Return the whole records in a window cut from anywhere in the file."""
        known = self._outside.search(window) if self.quotes else None
        # With no such quote in its first half, the window is taken to start outside any quoted cell.
        start = known.end() if known and known.start() < len(window) // 2 else 0
        window = window[self._cells(window, start)[1] :]
        return window[: self.last_record_end(window)]

    def records(self, data: bytes, blank: bool = True) -> Iterator[tuple[int, list[bytes]]]:
        """Yield each record's offset and cells. Without `blank`, empty lines are passed over."""
        start = 0
        while start < len(data):
            end = data.find(b"\n", start) + 1 or len(data)
            line = data[start:end]
            if not blank and line.isspace() and (gap := BLANK_LINES.match(data, start)):
                start = gap.end()
                continue
            if self.gap:
                cells = self._aligned_cells(line)
            elif self.quotes and b'"' in line:
                cells, end = self._cells(data, start)
            else:
                cells = line.rstrip(b"\r\n").split(self.delimiter)
            yield start, cells
            start = end

    def _aligned_cells(self, line: bytes) -> list[bytes]:
        if line.startswith(b"#"):
            return [line.strip()]
        found = re.findall(rb'(?:"((?:[^"]|"")*+)"(?!\S)|(\S.*?))(?:%s|\Z)' % self.gap, line.strip())
        return [bare or quoted.replace(b'""', b'"') for quoted, bare in found] or [b""]

    def widths(self, head: bytes) -> list[int]:
        """Return how many cells each of the first rows has, without blank lines and comments."""
        rows = (cells for _, cells in islice(self.records(head, blank=False), TOP_ROWS))
        return [len(cells) for cells in rows if any(cells) and not cells[0].startswith(b"#")]

    def _cells(self, data: bytes, at: int) -> tuple[list[bytes], int]:
        cells = []
        while cell := self._cell.match(data, at):
            if cell[1] is None:
                cells.append(cell[0].rstrip(b"\r"))
            elif self.backslashes:
                cells.append(re.sub(rb'\\(["\\])|"(")', rb"\1\2", cell[1]))
            else:
                cells.append(cell[1].replace(b'""', b'"'))
            at = cell.end()
            if not data.startswith(self.delimiter, at):
                break
            at += 1
        return cells, data.find(b"\n", at) + 1 or len(data)

    def quoted_cells(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Yield the offset of each quoted cell, and what stands between its quotes."""
        for cell in self._pattern(rb"%(open)s(%(inside)s)%(close)s").finditer(data):
            yield cell.start(), cell[1]

    def quoting(self, data: bytes) -> tuple[int, list[int]]:
        """Return the number of properly quoted cells, and the offsets of stray quotes at a cell's start."""
        proper, strays = 0, []
        if self.quotes and b'"' in data:
            for cell in self._pattern(rb"%(open)s(%(inside)s%(close)s)?").finditer(data):
                # Tabs are rare in prose: a "cell" that holds a tab and a line end is rows run together.
                if not cell[1] or (self.delimiter == b"\t" and b"\t" in cell[1] and b"\n" in cell[1]):
                    strays.append(cell.start())
                else:
                    proper += 1
        return proper, strays


def choose_dialect(head: bytes, hints: Hints) -> CsvDialect:
    known = _checked(hints.delimiter) if hints.delimiter else named_delimiter(head, hints)
    if known in (None, " ") and (
        aligned := aligned_dialect(head, bool(hints.delimiter) or names_in_words(head, hints))
    ):
        return aligned
    delimiter = (known or _detected(head)).encode()
    standard, escaped = CsvDialect(delimiter), CsvDialect(delimiter, backslashes=True)
    proper, strays = standard.quoting(head)
    if strays and b'\\"' in head and len(escaped.quoting(head)[1]) * 2 < len(strays):
        return escaped
    # Many programs write tab-separated text with no quoting at all.
    unquoted = delimiter == b"\t" and len(strays) * 4 > proper and len(strays) > 1
    return CsvDialect(delimiter, quotes=False) if unquoted else standard


def aligned_dialect(head: bytes, given: bool = False) -> CsvDialect | None:
    """Return a dialect of aligned columns, if spaces part every row alike and no delimiter does.

    The header may be one cell short, as R writes it. If spaces are `given` as the delimiter, rows may differ:
    reading then names the one that lacks a cell.
    """
    lines = [line for line in head.split(b"\n", TOP_ROWS)[:TOP_ROWS] if line.strip()]

    def in_most_lines(pattern: bytes) -> bool:
        return sum(bool(re.search(pattern, line)) for line in lines) * 2 > len(lines)

    uneven_tabs = len(set(CsvDialect(b"\t").widths(head)[1:])) > 1 and not in_most_lines(rb"\S \S")
    delimited = in_most_lines(rb"[,;|]" if uneven_tabs else rb"[,;|\t]")
    padded = in_most_lines(rb"[^\s,;|]  +[^\s,;|]")
    if delimited and not given and not padded:
        return None
    for gap in GAPS:
        dialect = CsvDialect(b" ", quotes=False, gap=gap)
        first, *rest = dialect.widths(head) or [0]
        if len(set(rest)) == 1 and rest[0] > 1 and (first == rest[0] or 1 < first == rest[0] - 1):
            return None if delimited and is_delimited(head, first) else dialect
    return dialect if given and padded and not delimited else None


def is_delimited(head: bytes, least: int = 2) -> bool:
    """Return whether a delimiter parts every row into the same number of cells, and at least `least`."""
    widths = (set(CsvDialect(each.encode()).widths(head)) for each in DELIMITERS)
    return any(len(found) == 1 and min(found) >= least for found in widths)


def _first_line(head: bytes) -> str:
    return head.lstrip(b"\r\n").partition(b"\n")[0].decode(errors="replace").rstrip("\r")


def names_in_words(head: bytes, hints: Hints) -> bool:
    """Return whether only spaces part the first line, and one of its words is a column that we expect."""
    first = _first_line(head)
    return not any(each in first for each in DELIMITERS) and " " in first and hints.matches(first.split()) > 0


def named_delimiter(head: bytes, hints: Hints) -> str | None:
    """Return the delimiter, if the first line states it or sets apart the column names that we expect."""
    first = _first_line(head)
    if stated := re.fullmatch(r'"?sep=([\t -~])"?', first):
        return stated[1]

    def matches(delimiter: str) -> tuple[int, int]:
        cells = [cell.strip().strip('"') for cell in first.split(delimiter)]
        return hints.matches(cells), len(cells)

    best = max([NO_DELIMITER, *(each for each in DELIMITERS if each in first)], key=matches)
    found, width = matches(best)
    # One name alone on a line may be a title, unless one column is all that is wanted.
    return best if found and (width > 1 or len(hints.names) == 1) else None


def _detected(head: bytes) -> str:
    import clevercsv

    lines = head[: 2**15].decode(errors="replace").replace("\0", "").split("\n")[:60]
    lines = list(filter(str.strip, lines[:-1] or lines))
    sample = "\n".join([line for line in lines if not line.startswith("#")] or lines)
    dialect = clevercsv.Detector().detect(sample, delimiters=DELIMITERS) if sample else None
    return (dialect.delimiter or NO_DELIMITER) if dialect else max(DELIMITERS, key=sample.count)


def _checked(given: str) -> str:
    delimiter = {"\\t": "\t", "tab": "\t", "space": " "}.get(given.lower(), given)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(f"`delimiter=` must be one ASCII character, or 'tab', not {quoted(given)}.")
    return delimiter
