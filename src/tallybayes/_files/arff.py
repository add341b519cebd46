"""Weka's ARFF, in its dense form."""

import re
from collections.abc import Iterator

import polars as pl

from .._errors import InputError
from .reader import Batch, Reader, Span, check_width, text_schema
from .text import Block, TextFile

BLOCK_BYTES = 2 * 2**20  # cells as Python strings take many times the room of their text
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
CELL = re.compile(rf"\s*+({QUOTED}|[^,%]*+)\s*+(?:(,)|%.*|$)|([^,]*+)(,?)")
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class Arff(Reader):
    def __init__(self, file: TextFile) -> None:
        self.file, self.name = file, file.name
        names: list[str] = []
        self.names, self.declared = names, dict[int, list[str]]()
        for block in file.blocks(size=BLOCK_BYTES):
            for index, line in self._statements(block):
                if line.lower().startswith("@data") and names:
                    self.data_at = (block.offset, index)
                    return
                if line.lower().startswith("@relation"):
                    continue
                attribute = ATTRIBUTE.match(line)
                if not attribute or attribute[2].lower().startswith("relational"):
                    raise InputError(
                        f"{file.place(block.offset, index)}: expected @data, or @attribute with a name and "
                        "a numeric, nominal, string or date type."
                    )
                if attribute[2].startswith("{"):
                    levels = _cells(attribute[2][1:].rpartition("}")[0])
                    self.declared[len(names)] = list(dict.fromkeys(filter(None, levels)))
                names.append(_unquoted(attribute[1]))
                check_width(self.name, len(names))
        raise InputError(f"{self.name} has no @data line. Add one between the attributes and the rows.")

    def levels(self) -> dict[int, list[str]]:
        return self.declared

    def read(self, span: Span = None) -> Iterator[Batch]:
        for block in self.file.blocks(size=BLOCK_BYTES):
            rows = []
            for index, line in self._statements(block):
                if (block.offset, index) <= self.data_at:
                    continue
                rows.append(_cells(line))
                if line.startswith("{"):
                    problem = "this is sparse ARFF. Convert it with Weka's SparseToNonSparse filter"
                elif len(rows[-1]) != len(self.names):
                    problem = f"the row has {len(rows[-1]):,} cells, not {len(self.names):,}. Mend it"
                else:
                    continue
                raise InputError(f"{self.file.place(block.offset, index)}: {problem}.")
            yield Batch(pl.DataFrame(rows, text_schema(len(self.names)), orient="row"), block.progress)

    def _statements(self, block: Block) -> Iterator[tuple[int, str]]:
        for index, line in enumerate(map(str.strip, self.file.lines(block))):
            if line and not line.startswith("%"):
                yield index, line


def _cells(line: str) -> list[str | None]:
    cells = []
    for cell in CELL.finditer(line):
        text = (cell[1] or cell[3] or "").strip()
        cells.append(None if text == "?" else _unquoted(text))
        if not (cell[2] or cell[4]):
            break
    return cells


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), text[1:-1])
