"""Reads formats with one record on each line: plain text, a label and then text, fastText and LIBSVM."""

import re
from collections.abc import Iterator, Sequence
from itertools import starmap

import polars as pl

from tallybayes._columns.bags import BAG
from tallybayes._errors import InputError, note
from tallybayes._files.decoding import TextFile
from tallybayes._files.header import Hints
from tallybayes._files.reader import FEW_COLUMNS, PARSED_BYTES, Batch, Reader, Span, bag, check_width

FASTTEXT_LABEL = r"(?:^|\s)__label__[^\s,]+,?"
LIBSVM_LINE = re.compile(r"(?:\s*+([-+.,\w]++)(?!:))?(?:\s+qid:\d+)?((?:\s+\d{1,9}:[-+.\w]++)*+)\s*(?:#.*)?")
LIBSVM_COLUMNS = 2000  # With more indices than this, a row is a bag of them.


class PlainLines(Reader):
    has_header = False

    def __init__(self, file: TextFile, column: str) -> None:
        self.file, self.name, self.names = file, file.name, [column]

    def read(self, span: Span = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        for block in self.file.blocks():
            yield Batch(self._split(pl.Series("1", self.file.lines(block), pl.String)), block.progress)

    def _split(self, lines: pl.Series) -> pl.DataFrame:
        return lines.to_frame()


class LabelThenText(PlainLines):
    def __init__(self, file: TextFile, column: str) -> None:
        self.file, self.name, self.names, self.label = file, file.name, ["label", column], 0
        note(f"{self.name}: took each line's first word as its label. If it is a table, give `delimiter=`.")

    def _split(self, lines: pl.Series) -> pl.DataFrame:
        return _filled(lines).str.extract_groups(r"(\S+)\s*(.*)").struct.unnest()


class FastText(PlainLines):
    def __init__(self, file: TextFile, column: str) -> None:
        self.file, self.name, self.names, self.label = file, file.name, [column, "label"], 1
        lines = (batch.frame["1"] for batch in PlainLines(file, column).read())
        if any((each.str.count_matches(FASTTEXT_LABEL) > 1).any() for each in lines):
            self.list_columns = [1]

    def _split(self, lines: pl.Series) -> pl.DataFrame:
        lines = _filled(lines)
        name = pl.element().str.strip_chars().str.strip_prefix("__label__").str.strip_suffix(",")
        labels = lines.str.extract_all(FASTTEXT_LABEL).list.eval(name)
        text = lines.str.replace_all(FASTTEXT_LABEL, "").str.strip_chars()
        return pl.DataFrame({"1": text, "2": labels if self.list_columns else labels.list.first()})


def _filled(lines: pl.Series) -> pl.Series:
    return lines.filter(lines.str.strip_chars() != "")


class Libsvm(Reader):
    """Reads lines such as `+1 1:0.7 3:1`. Index 3 is the column `f3`, and an absent value is 0."""

    def __init__(self, file: TextFile, hints: Hints) -> None:
        self.file, self.name, self.label = file, file.name, 0
        # New rows may use none of a model's last columns.
        indices = {int(name[1:]) for name in hints.expected if re.fullmatch(r"f\d{1,9}", name, re.ASCII)}
        for rows, _ in self._rows():
            indices.update(*(values for _, values in rows))
            if any("," in label for label, _ in rows):
                self.list_columns = [0]
        self.indices = range(min(indices | {1}), max(indices | {1}) + 1)
        if BAG in hints.expected or (len(self.indices) > LIBSVM_COLUMNS and not hints.expected):
            self.names, self.bag_column = ["label", BAG], 1
            return
        check_width(self.name, len(self.indices))
        self.names = ["label", *(f"f{index}" for index in self.indices)]
        if len(self.indices) < FEW_COLUMNS:
            self.families = dict.fromkeys(range(1, len(self.names)), "gaussian")

    def read(self, span: Span = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        for rows, progress in self._rows():
            yield from self.batches(starmap(self._cells, rows), progress)

    def _cells(self, label: str, values: dict[int, str]) -> list[object]:
        labels = re.findall("[^,]+", label) if self.list_columns else label
        if self.bag_column is not None:
            return [labels, bag((f"f{index}", value) for index, value in values.items())]
        return [labels, *(values.get(index, "0") for index in self.indices)]

    def _rows(self) -> Iterator[tuple[list[tuple[str, dict[int, str]]], float]]:
        for block in self.file.blocks(size=PARSED_BYTES):
            rows = []
            for number, line in enumerate(self.file.lines(block)):
                parts = LIBSVM_LINE.fullmatch(line)
                if not parts:
                    raise InputError(
                        f"{self.file.place(block.offset, number)} is not LIBSVM, as the lines before it are. "
                        "Write a label and then pairs, as in: 1 3:0.5 7:1"
                    )
                if parts[1] or parts[2]:
                    pairs = (pair.split(":") for pair in parts[2].split())
                    rows.append((parts[1] or "", {int(index): value for index, value in pairs}))
            yield rows, block.progress
