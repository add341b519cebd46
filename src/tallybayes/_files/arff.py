"""Reads Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator, Sequence

from tallybayes._errors import InputError
from tallybayes._files.decoding import ByteBlock, TextFile
from tallybayes._files.reader import FEW_COLUMNS, PARSED_BYTES, Batch, Reader, Span, check_width

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
CELL = re.compile(rf"\s*+({QUOTED}|[^,%]*+)\s*+(?:(,)|%.*|$)|([^,]*+)(,?)")
WORD = re.compile(rf"({QUOTED}|[^\s,%]++)|%.*")
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
ROW_WEIGHT = r"(?<=[,\s}])\{ *([\d.eE+-]+) *\}[ \t\r]*(?:%.*)?$"
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class Arff(Reader):
    def __init__(self, file: TextFile) -> None:
        self.file, self.name = file, file.name
        self.names: list[str] = []
        self.levels: dict[int, list[str]] = {}
        self.families: dict[int, str] = {}
        self.defaults: list[str | None] = []  # A sparse row leaves these values out.
        self.data_at = self._read_attributes()
        if len(self.families) >= FEW_COLUMNS and re.search(rb"\n\s*\{", file.head()):
            self.families = {}
        weight = re.compile(ROW_WEIGHT.encode(), re.MULTILINE)
        if any(weight.search(block.data) for block in file.blocks() if b"{" in block.data):
            self.extras, self.weight = ["instance_weight"], len(self.names)

    def _read_attributes(self) -> tuple[int, int]:
        """Declare each attribute, and return the place of @data: its block's offset, and its line there."""
        for block in self.file.blocks(size=PARSED_BYTES):
            for index, line in self._statements(block):
                if line.lower().startswith("@data") and self.names:
                    return block.offset, index
                if line.lower().startswith(("@relation", "@input", "@output")):  # The last two are KEEL's.
                    continue
                attribute = ATTRIBUTE.match(line)
                if not attribute or attribute[2].lower().startswith("relational"):
                    raise InputError(
                        f"{self.file.place(block.offset, index)}: expected @data, or @attribute with a name "
                        "and a numeric, nominal, string or date type."
                    )
                self._declare(_unquoted(attribute[1]), attribute[2])
        raise InputError(f"{self.name} has no @data line. Add one between the attributes and the rows.")

    def _declare(self, name: str, kind: str) -> None:
        at, default = len(self.names), None
        if kind.startswith("{"):
            listed = kind[1:].rpartition("}")[0]
            levels = _between_commas(listed) if "," in listed else _words(listed)
            self.levels[at] = list(dict.fromkeys(filter(None, levels)))
            default = next(iter(self.levels[at]), None)
        elif kind.lower().startswith(("numeric", "real", "integer")):
            self.families[at], default = "gaussian", "0"
        self.names.append(name)
        self.defaults.append(default)
        check_width(self.name, len(self.names))

    def read(self, span: Span = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        for block in self.file.blocks(size=PARSED_BYTES):
            yield from self.batches(self._rows(block), block.progress)

    def _rows(self, block: ByteBlock) -> Iterator[list[str | None]]:
        for index, line in self._statements(block):
            if (block.offset, index) > self.data_at:
                try:
                    yield self._row(line)
                except ValueError as problem:
                    raise InputError(f"{self.file.place(block.offset, index)}: {problem}. Mend it.") from None

    def _row(self, line: str) -> list[str | None]:
        weight = []
        if self.extras:
            found = re.search(ROW_WEIGHT, line)
            line, weight = (line[: found.start()].rstrip(", \t"), [found[1]]) if found else (line, ["1"])
        cells = self._sparse(line) if line.startswith("{") else _between_commas(line)
        if (count := len(cells)) != len(self.names):
            cells = _words(line)
            # The words of one cell must not pass for the cells that the row lacks.
            if len(cells) != len(self.names) or (count > 1 and not self._are_declared(cells)):
                raise ValueError(f"the row has {count:,} cells, not {len(self.names):,}")
        return [*cells, *weight]

    def _are_declared(self, cells: list[str | None]) -> bool:
        return all(cells[at] in (None, *levels) for at, levels in self.levels.items())

    def _sparse(self, line: str) -> list[str | None]:
        words, cells = _words(line[1:].rpartition("}")[0]), self.defaults.copy()
        indices = [int(word) if word and word.isdecimal() else len(cells) for word in words[::2]]
        if "}" not in line or len(words) % 2 or max(indices, default=0) >= len(cells):
            raise ValueError(f"a sparse row is pairs of an index below {len(cells):,} and a value, in braces")
        for index, value in zip(indices, words[1::2], strict=True):
            cells[index] = value
        return cells

    def _statements(self, block: ByteBlock) -> Iterator[tuple[int, str]]:
        for index, line in enumerate(map(str.strip, self.file.lines(block))):
            if line and not line.startswith("%"):
                yield index, line


def _between_commas(line: str) -> list[str | None]:
    cells = []
    for cell in CELL.finditer(line):
        cells.append(_value((cell[1] or cell[3] or "").strip()))
        if not (cell[2] or cell[4]):
            break
    return cells


def _words(line: str) -> list[str | None]:
    """Return a line's cells as Weka parts them, at any run of commas, spaces and tabs."""
    return [_value(word) for word in WORD.findall(line) if word]


def _value(text: str) -> str | None:
    return None if text == "?" else _unquoted(text)


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), text[1:-1])
