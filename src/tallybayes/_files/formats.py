"""Tell a file's format, by its content where that is plain and otherwise by its name."""

import re
from itertools import islice

from tallybayes._errors import InputError
from tallybayes._files.arff import Arff
from tallybayes._files.compression import OPENERS, TABLE_NAME, ByteFile
from tallybayes._files.decoding import HEAD_BYTES, TextFile
from tallybayes._files.delimited import Delimited
from tallybayes._files.dialect import (
    DELIMITERS,
    CsvDialect,
    aligned_dialect,
    is_delimited,
    named_delimiter,
    names_in_words,
)
from tallybayes._files.documents import open_mail
from tallybayes._files.header import Hints
from tallybayes._files.json_objects import JsonArrays, JsonObjects
from tallybayes._files.lines import LIBSVM_LINE, FastText, LabelThenText, Libsvm, PlainLines
from tallybayes._files.mail import is_mail
from tallybayes._files.parquet import Parquet
from tallybayes._files.reader import TOP_ROWS, Reader, ReadOptions
from tallybayes._files.workbook import Workbook

PROBE_BYTES = 2**18  # from which the format of a text is judged
WORKBOOK = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
PARQUET = rb"PAR1.{0,3}[\0-\x08\x0e-\x1f]"
UNSUPPORTED = {
    b"|".join(OPENERS): "packed twice. Unpack it first",
    rb"%PDF-": "a PDF document. Save its table as CSV",
    rb"(?s).{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a": "a tar, 7z or RAR archive. Unpack it first",
    rb"SQLite format 3\0": "an SQLite database. Export its table as CSV",
    rb"ARROW1\0|FEA1\0": "an Arrow or Feather file. Save it as Parquet",
    rb"\$FL[23]@|<stata_dta>|RD[AX][23]\n|X\n\0\0": "a file of SPSS, Stata or R. Export its table as CSV",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype html|html|table)[\s>]": "XML or HTML. Save its table as CSV",
}
JSON_OBJECTS = rb'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:'
JSON_ARRAYS = rb'\s*+\[\s*+\[\s*+(?:[\[{"]|[-.\w]++\s*+,)'
# A line that starts or ends with a label. One after a delimiter, or before a semicolon, is a table's cell.
FASTTEXT = re.compile(
    rb"^[ \t]*+__label__[^\s,;]++[\s,]|(?:[^\s,;] +|\t)__label__[^\s,;]++[ \r]*$", re.MULTILINE
)


def needs_unpacking(file: ByteFile) -> bool:
    """Whether a packed file is of a format that cannot be read from start to end."""
    return file.packed and bool(re.match(WORKBOOK + b"|" + PARQUET, file.start(8)))


def open_reader(file: ByteFile, options: ReadOptions, hints: Hints, spooled: bool) -> Reader:
    head = file.start(HEAD_BYTES)
    if re.match(WORKBOOK, head):
        return Workbook(file.path, file.name, options, hints)
    if re.match(PARQUET, head):
        return Parquet(file.path, file.name)
    if not options.delimiter and not TABLE_NAME.search(file.suffix) and is_mail(head, file.suffix):
        return open_mail(file, head, hints, spooled)
    for mark, advice in UNSUPPORTED.items():
        if re.match(mark, head):
            raise InputError(f"{file.name} is {advice}.")
    # A filter is given whatever arrives, and must answer once, however little it looks like mail.
    if hints.mail and not (
        options.delimiter or TABLE_NAME.search(file.suffix) or _names_columns(head, hints)
    ):
        return open_mail(file, head, hints, spooled)
    return _text_reader(TextFile(file, head, options.encoding), options, hints)


def _names_columns(head: bytes, hints: Hints) -> bool:
    return bool(re.match(JSON_OBJECTS, head) or named_delimiter(head, hints))


def _text_reader(file: TextFile, options: ReadOptions, hints: Hints) -> Reader:
    head, suffix = file.head(), file.raw.suffix
    if len(head) > PROBE_BYTES:
        head = head[: head.rfind(b"\n", 0, PROBE_BYTES) + 1 or PROBE_BYTES]
    if suffix == ".arff" or re.match(rb"(?i)(?:\s++|%.*+)*+@relation\s", head):
        return Arff(file)
    if re.match(JSON_ARRAYS, head) and suffix in (".json", "", ".txt"):
        return JsonArrays(file, options.header, hints)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(JSON_OBJECTS, head):
        return JsonObjects(file, hints)
    if options.delimiter or options.header:
        return Delimited(file, head, options, hints)
    named_as_table = suffix in (".csv", ".tsv", ".tab") and options.header is None
    has_header = options.header is None and named_delimiter(head, hints)
    # A row may have no label. Whoever gives a column's position means a comma as a delimiter.
    labelled = not has_header and FASTTEXT.search(head, 0, 2**14)
    if labelled and not (labelled[0].endswith(b",") and (hints.label or "").isdecimal()):
        return FastText(file, hints.text_column)
    if not has_header and (not named_as_table or hints.label == "1"):
        return _line_reader(file, head, hints) or Delimited(file, head, options, hints)
    return Delimited(file, head, options, hints)


def _line_reader(file: TextFile, head: bytes, hints: Hints) -> Reader | None:
    """The reader of a file whose lines are no rows of a table."""
    lines = list(filter(str.strip, head.decode(errors="replace").split("\n", TOP_ROWS)[:TOP_ROWS]))
    pairs = [LIBSVM_LINE.fullmatch(line) for line in lines]
    if all(pairs) and any(each and each[2] for each in pairs):
        return Libsvm(file, hints)
    if len(hints.expected) == 1 and hints.label is None:
        is_table = any(_is_table(head, delimiter.encode()) for delimiter in DELIMITERS)
        return None if is_table else PlainLines(file, hints.text_column)
    may_be_labelled = len(hints.expected) <= 1 and hints.label in (None, "1", "label")
    if may_be_labelled and _is_label_then_text(head, lines, hints):
        return LabelThenText(file, hints.text_column)
    return None


def _is_table(head: bytes, delimiter: bytes) -> bool:
    """Whether all lines split alike, and not as the clauses of sentences do."""
    rows = [cells for _, cells in islice(CsvDialect(delimiter).records(head), 20) if any(cells)]
    if len(rows) < 2 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    return delimiter == b"\t" or (b" " not in rows[0][0] and rows[0][0].isascii() and rows[0][1][:1] != b" ")


def _is_label_then_text(head: bytes, lines: list[str], hints: Hints) -> bool:
    """Whether lines start with a word that is likely a label and go on with more, and are no table."""
    labels = [start[1] for line in lines if (start := re.match(r'([^\s,;|"]+) +\S', line))]
    told = hints.label == "1"
    if len(labels) < max(2, 0.95 * len(lines)) or not (told or _recur(labels)):
        return False
    if (
        hints.label
        and not told
        and labels.count(labels[0]) == 1
        and names_in_words(head, Hints(hints.label, ()))
    ):
        return False
    # Each sentence may have a comma. A table's first cells would recur, or its commas lack a space.
    # Nor has a table without a header any column called "label".
    clauses = hints.label == "label" or (told and not _recur([line.split(",")[0] for line in lines]))
    if is_delimited(head) and (not clauses or re.search(rb",\S|[\t;|]", head)):
        return False
    # Rows of numbers that differ in length are a table with a fault.
    words = [word for line in lines for word in line.split()[1:50]]
    worded = sum(any(map(str.isalpha, word)) for word in words)
    # One word after each label may be a text in Chinese, unless the first line is a header.
    two_columns = len(lines[0].split()) == 2 and labels[0] in labels[1:]
    return worded * 2 > len(words) and (two_columns or not aligned_dialect(head))


def _recur(cells: list[str]) -> bool:
    return len(set(cells)) <= max(2, len(cells) / 2)
