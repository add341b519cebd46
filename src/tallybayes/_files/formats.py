"""Tell a file's format, by its content where that is plain and otherwise by its name."""

import os
import re
from itertools import islice

from .._errors import InputError
from .arff import Arff
from .delimited import Delimited
from .dialect import DELIMITERS, Dialect, named_delimiter
from .folder import Folder
from .header import Hints
from .lines import FastText, JsonLines, PlainLines
from .parquet import Parquet
from .reader import Reader, ReadOptions
from .text import TextFile
from .workbook import Workbook

UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"BZh91AY": "packed with bzip2. Unpack it first",
    b"%PDF-": "a PDF document. Save its table as CSV",
}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab")


def open_reader(path: str, name: str, options: ReadOptions, hints: Hints) -> Reader:
    # Formats that do not name their text give it the name under which a one-column model knows it.
    text_column = hints.expected[0] if len(hints.expected) == 1 else "text"
    if os.path.isdir(path):
        return Folder(path, name, text_column, options.encoding)
    with open(path, "rb") as stream:
        magic = stream.read(8)
    if magic.startswith(b"PK\x03\x04"):
        return Workbook(path, name, options, hints)
    if magic.startswith(b"PAR1") and not magic[4:].decode("latin-1").isprintable():
        return Parquet(path, name)
    for mark, advice in UNSUPPORTED.items():
        if magic.startswith(mark):
            raise InputError(f"{name} is {advice}.")

    file = TextFile(path, name, options.encoding)
    head = file.head()[: 2**18]
    suffix = os.path.splitext(name.lower().removesuffix(".gz"))[1]
    if suffix == ".arff" or re.match(rb"(?i)(?:\s++|%.*+)*+@relation\s", head):
        return Arff(file)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(rb'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:', head):
        return JsonLines(file)
    if (
        re.match(rb"\s*+(?:__label__[^\s,;]++\s|[^\n,;]*\s__label__\S++\s*\n)", head)
        and not options.delimiter
    ):
        return FastText(file, text_column)
    if (suffix not in TABLE_SUFFIXES or options.header is False) and _is_plain_lines(head, options, hints):
        return PlainLines(file, text_column)
    return Delimited(file, options, hints)


def _is_plain_lines(head: bytes, options: ReadOptions, hints: Hints) -> bool:
    if len(hints.expected) != 1 or hints.label is not None or options.delimiter or options.header:
        return False
    if options.header is None and named_delimiter(head, hints):
        return False
    return not any(_is_table(head, delimiter.encode()) for delimiter in DELIMITERS)


def _is_table(head: bytes, delimiter: bytes) -> bool:
    """Whether all lines split alike, and not as the clauses of sentences do."""
    rows = [cells for _, cells in islice(Dialect(delimiter).records(head), 20) if any(cells)]
    if len(rows) < 2 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    return delimiter == b"\t" or (b" " not in rows[0][0] and rows[0][0].isascii() and rows[0][1][:1] != b" ")
