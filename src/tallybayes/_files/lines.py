"""Formats with one record on each line: plain text, fastText and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from .._errors import InputError
from .reader import Batch, Reader, Span, check_width, text_schema
from .text import Block, TextFile

FASTTEXT_LABEL = r"(?:^|\s)__label__(\S+)"
JSON_BLOCK_BYTES = 4 * 2**20  # parsed objects take many times the room of their text
JSON_BATCH_CELLS = 2**21


class PlainLines(Reader):
    has_header = False

    def __init__(self, file: TextFile, column: str) -> None:
        self.file, self.name, self.names = file, file.name, [column]

    def read(self, span: Span = None) -> Iterator[Batch]:
        for block in self.file.blocks():
            yield Batch(pl.DataFrame({"1": self.file.lines(block)}, text_schema(1)), block.progress)


class FastText(Reader):
    has_header = False
    default_label = "label"

    def __init__(self, file: TextFile, column: str) -> None:
        self.file, self.name, self.names = file, file.name, [column, "label"]

    def read(self, span: Span = None) -> Iterator[Batch]:
        for block in self.file.blocks():
            lines = pl.Series(self.file.lines(block), dtype=pl.String)
            several = (lines.str.count_matches(FASTTEXT_LABEL) > 1).arg_true()
            if len(several):
                raise InputError(
                    f"{self.file.place(block.offset, several[0])} has several labels. Keep one on each line."
                )
            lines = lines.filter(lines.str.strip_chars() != "")
            text = lines.str.replace(FASTTEXT_LABEL, "").str.strip_chars()
            yield Batch(pl.DataFrame({"1": text, "2": lines.str.extract(FASTTEXT_LABEL)}), block.progress)


# Numbers keep their spelling, so none is rounded, whatever else its column holds.
_decode_json = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False).decode
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class JsonLines(Reader):
    def __init__(self, file: TextFile) -> None:
        self.file, self.name = file, file.name
        keys: dict[str, Any] = {}
        for block in file.blocks(size=JSON_BLOCK_BYTES):  # a key may first appear on the last line
            for row in self._objects(block):
                keys.update(row)
            check_width(self.name, len(keys))
        if not keys:
            raise InputError(f"{self.name} is empty. Give a file that has rows.")
        self.keys = list(keys)
        self.names = [_LONE_SURROGATE.sub("\ufffd", key) for key in keys]

    def read(self, span: Span = None) -> Iterator[Batch]:
        for block in self.file.blocks(size=JSON_BLOCK_BYTES):
            for frame in self._frames(list(self._objects(block))):
                yield Batch(frame, block.progress)

    def sample(self, rows: int) -> pl.DataFrame:
        """Lines are drawn first, so that only they are parsed."""
        lines = PlainLines(self.file, "line").sample(rows).to_series()
        return pl.concat(self._frames([_decode_json(line) for line in lines if line.strip()] or [{}]))

    def _frames(self, rows: list[dict[str, Any]]) -> Iterator[pl.DataFrame]:
        step = JSON_BATCH_CELLS // len(self.keys)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            yield pl.DataFrame(
                [_column(str(at), [row.get(key) for row in part]) for at, key in enumerate(self.keys, 1)]
            )

    def _objects(self, block: Block) -> Iterator[dict[str, Any]]:
        for index, line in enumerate(self.file.lines(block)):
            if not line.strip():
                continue
            try:
                row = _decode_json(line)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise InputError(
                    f"{self.file.place(block.offset, index)} is not one whole JSON object. JSON Lines has "
                    'an object such as {"text": "hello"} on each line, and no array around them.'
                )
            yield row


def _printed(value: Any) -> str:
    return str(value).lower() if type(value) is bool else json.dumps(value, ensure_ascii=False)


def _column(name: str, values: list[Any]) -> pl.Series:
    cells = [value if value is None or type(value) is str else _printed(value) for value in values]
    try:
        "".join(filter(None, cells)).encode()
    except UnicodeEncodeError:  # half an emoji, as a text cut to length leaves
        cells = [cell and _LONE_SURROGATE.sub("\ufffd", cell) for cell in cells]
    return pl.Series(name, cells, pl.String)
