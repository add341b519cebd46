"""Recognise and read the formats that have one record on each line, and are no delimited table.

They are plain text, a label and then text, fastText, LIBSVM, and Weka's ARFF, which may be dense or sparse.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, starmap
from statistics import mode

import polars as pl

from tallybayes._columns.bags import BAG
from tallybayes._errors import InputError, note
from tallybayes._files.decoding import ByteBlock, TextFile
from tallybayes._files.dialect import (
    DELIMITERS,
    CsvDialect,
    aligned_dialect,
    is_delimited,
    named_delimiter,
    names_in_words,
)
from tallybayes._files.documents import class_named_after
from tallybayes._files.header import TITLE_ROWS, USUAL_LABEL, Hints
from tallybayes._files.reader import (
    FEW_COLUMNS,
    PARSED_BYTES,
    TOP_ROWS,
    Batch,
    Extent,
    Reader,
    bag,
    check_width,
    filled,
)

# A line starts or ends with a label. One after a delimiter, or before a semicolon, is a table's cell.
FASTTEXT = re.compile(
    rb"^[ \t]*+__label__[^\s,;]++[\s,]|(?:[^\s,;] +|\t)__label__[^\s,;]++[ \r]*$", re.MULTILINE
)
FASTTEXT_LABEL = r"(?:^|\s)__label__[^\s,]+,?"
LIBSVM_LINE = re.compile(r"(?:\s*+([-+.,\w]++)(?!:))?(?:\s+qid:\d+)?((?:\s+\d{1,9}:[-+.\w]++)*+)\s*(?:#.*)?")
LIBSVM_COLUMNS = 2000  # With more indices than this, a row is a bag of them.


def open_lines(file: TextFile, head: bytes, hints: Hints, spooled: bool) -> Reader | None:
    """Return a reader for a file whose lines are no rows of a table, or None if they are."""
    if hints.header is None and named_delimiter(head, hints):
        return None
    # A row may have no label. Whoever gives a column's position means a comma as a delimiter.
    labelled = FASTTEXT.search(head, 0, 2**14)
    if labelled and not (labelled[0].endswith(b",") and (hints.label or "").isdecimal()):
        return FastText(file, hints.text_column)
    if hints.header is None and file.raw.suffix in (".csv", ".tsv", ".tab") and hints.label != "1":
        return None
    lines = list(filter(str.strip, head.decode(errors="replace").split("\n", TOP_ROWS)[:TOP_ROWS]))
    pairs = [LIBSVM_LINE.fullmatch(line) for line in lines]
    if all(pairs) and any(each and each[2] for each in pairs):
        return Libsvm(file, hints)
    one_class = False if spooled and not hints.one_class else hints.one_class  # A stream has no name.
    if len(hints.expected) == 1 and (hints.label is None or one_class):
        if any(_is_table(head, delimiter.encode()) for delimiter in DELIMITERS):
            return None
        return (PlainLines if one_class is False else ClassLines)(file, hints.text_column)
    may_be_labelled = len(hints.expected) <= 1 and hints.label in (None, "1", "label")
    if may_be_labelled and not one_class and _is_label_then_text(head, lines, hints):
        return LabelThenText(
            file, hints.text_column, _unusual_first_words(lines) if one_class is None else None
        )
    if lines and one_class is not False and not hints.expected and not _holds_table(head, lines):
        return ClassLines(file, hints.text_column)
    return None


def _holds_table(head: bytes, lines: list[str]) -> bool:
    """Return whether lines that nothing is known of are a table, perhaps with titles and notes."""
    for delimiter in DELIMITERS:
        widths = CsvDialect(delimiter.encode()).widths(head) or [1]
        width, between = mode(reversed(widths)), re.compile(re.escape(delimiter) + "(?! )")
        # Sentences may all have a comma or two, but with a space after each.
        tight = width > 3 or 2 * sum(bool(between.search(line)) for line in lines) > len(lines)
        named = any(Hints(label=USUAL_LABEL).matches(line.split(delimiter)) for line in lines[:TITLE_ROWS])
        if width > 1 and 2 * widths.count(width) > len(widths) and (tight or named):
            return True
    padded = 2 * sum(bool(re.search(r"\S(\s\s|\t)", line.strip())) for line in lines) > len(lines)
    named = names_in_words(head, Hints(label=USUAL_LABEL))
    return (padded or named or not _is_worded(lines)) and bool(aligned_dialect(head))


def _unusual_first_words(lines: list[str]) -> frozenset[str]:
    """Return the lines' first words, or none if the texts use those often, as they do "the" and "I"."""
    rows = [line.casefold().split() for line in lines]
    first, later = frozenset(row[0] for row in rows), [word for row in rows for word in row[1:]]
    return frozenset() if sum(word in first for word in later if word.isalpha()) > len(later) / 30 else first


def _is_table(head: bytes, delimiter: bytes) -> bool:
    """Return whether all lines split alike, and not as the clauses of sentences do."""
    rows = [cells for _, cells in islice(CsvDialect(delimiter).records(head), 20) if any(cells)]
    if len(rows) < 2 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    return delimiter == b"\t" or (b" " not in rows[0][0] and rows[0][0].isascii() and rows[0][1][:1] != b" ")


def _is_label_then_text(head: bytes, lines: list[str], hints: Hints) -> bool:
    """Return whether lines start with a word that is likely a label, go on with more, and are no table."""
    labels = [start[1] for line in lines if (start := re.match(r'([^\s,;|"]+) +\S', line))]
    told = hints.label == "1"
    if len(labels) < max(2, 0.95 * len(lines)) or not (told or _recur(labels)):
        return False
    # A first line that starts unlike the others and names the label is a header.
    if not told and labels.count(labels[0]) == 1 and names_in_words(head, Hints(label=hints.label)):
        return False
    # Each sentence may have a comma. A table's first cells would recur, or its commas lack a space.
    # Nor has a table without a header any column called "label".
    clauses = hints.label == "label" or (told and not _recur([line.split(",")[0] for line in lines]))
    if is_delimited(head) and (not clauses or re.search(rb",\S|[\t;|]", head)):
        return False
    # One word after each label may be a text in Chinese, unless the first line is a header.
    two_columns = len(lines[0].split()) == 2 and labels[0] in labels[1:]
    # Rows of numbers that differ in length are a table with a fault.
    return _is_worded(lines, start=1) and (two_columns or not aligned_dialect(head))


def _is_worded(lines: list[str], start: int = 0) -> bool:
    """Return whether most words have letters, counting from each line's word at `start`."""
    words = [word for line in lines for word in line.split()[start:50]]
    return 2 * sum(any(map(str.isalpha, word)) for word in words) > len(words)


def _recur(cells: list[str]) -> bool:
    return len(set(cells)) <= max(2, len(cells) / 2)


class PlainLines(Reader):
    has_header = False

    def __init__(self, file: TextFile, column: str) -> None:
        self.file, self.name, self.names = file, file.name, [column]

    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        for block in self.file.blocks():
            yield Batch(self._split(pl.Series("1", self.file.lines(block), pl.String)), block.progress)

    def _split(self, lines: pl.Series) -> pl.DataFrame:
        return lines.to_frame()


class ClassLines(PlainLines):
    """Reads a text from each line that is not blank. Their class is named after the file."""

    first_words = frozenset()

    def __init__(self, file: TextFile, column: str) -> None:
        super().__init__(file, column)
        self.class_name = class_named_after(file.name)

    def _split(self, lines: pl.Series) -> pl.DataFrame:
        return filled(lines).to_frame()


class LabelThenText(PlainLines):
    def __init__(self, file: TextFile, column: str, first_words: frozenset[str] | None) -> None:
        self.file, self.name, self.names, self.label = file, file.name, ["label", column], 0
        self.first_words = first_words

    def _split(self, lines: pl.Series) -> pl.DataFrame:
        note(f"{self.name}: took each line's first word as its label. If it is a table, give `delimiter=`.")
        return filled(lines).str.extract_groups(r"(\S+)\s*(.*)").struct.unnest()


class FastText(PlainLines):
    def __init__(self, file: TextFile, column: str) -> None:
        self.file, self.name, self.names, self.label = file, file.name, [column, "label"], 1
        lines = (batch.frame["1"] for batch in PlainLines(file, column).read())
        if any((each.str.count_matches(FASTTEXT_LABEL) > 1).any() for each in lines):
            self.list_columns = [1]

    def _split(self, lines: pl.Series) -> pl.DataFrame:
        lines = filled(lines)
        name = pl.element().str.strip_chars().str.strip_prefix("__label__").str.strip_suffix(",")
        labels = lines.str.extract_all(FASTTEXT_LABEL).list.eval(name)
        text = lines.str.replace_all(FASTTEXT_LABEL, "").str.strip_chars()
        return pl.DataFrame({"1": text, "2": labels if self.list_columns else labels.list.first()})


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

    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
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

    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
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
