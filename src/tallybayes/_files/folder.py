"""A folder with one subfolder of text files for each class."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from .._errors import InputError, listing, note
from .._limits import CELL_BYTES
from . import reader
from .reader import Batch, Reader, Span, text_schema
from .text import choose_encoding

CLUTTER = {"__MACOSX", "Thumbs.db", "desktop.ini"}


class Folder(Reader):
    has_header = False
    default_label = "label"

    def __init__(self, path: str, name: str, column: str, encoding: str | None) -> None:
        self.root, self.name, self.names, self.encoding = Path(path), name, [column, "label"], encoding
        entries = _visible(self.root)
        self.files = [
            (file, os.fsencode(entry.name).decode(errors="backslashreplace"))
            for entry in entries
            if entry.is_dir()
            for file in _files(entry)
        ]
        if not self.files:
            raise InputError(
                f"{name} is a folder, but has no subfolder of text files for each class. "
                "To read tables, name the files themselves."
            )
        if loose := [entry.name for entry in entries if not entry.is_dir()]:
            note(f"{name}: skipped files that are in no class's subfolder: {listing(loose, 3)}.")

    def read(self, span: Span = None) -> Iterator[Batch]:
        rows, size, guessed = [], 0, set[str]()
        for done, (file, label) in enumerate(self.files, 1):
            text, encoding = self._text(file)
            rows.append((text, label))
            size += len(text)
            guessed.add(encoding)
            if size >= reader.BATCH_BYTES or done == len(self.files):
                yield Batch(pl.DataFrame(rows, text_schema(2), orient="row"), done / len(self.files))
                rows, size = [], 0
        if not self.encoding and (others := sorted(guessed - {"utf-8"})):
            note(f"{self.name}: read some files as {listing(others)}. If that is wrong, give --encoding.")

    def _text(self, file: Path) -> tuple[str, str]:
        name = os.path.join(self.name, file.relative_to(self.root))
        if file.stat().st_size > CELL_BYTES:
            raise InputError(
                f"{name} is longer than {CELL_BYTES >> 20} MB, the limit for one text. Split it."
            )
        data = file.read_bytes()
        encoding = choose_encoding(name, data, self.encoding)
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except UnicodeError:
            raise InputError(
                f"{name} is not valid {encoding}. Save it as UTF-8, or give --encoding."
            ) from None


def _visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if entry.name[0] != "." and entry.name not in CLUTTER)


def _files(folder: Path) -> Iterator[Path]:
    for entry in _visible(folder):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from _files(entry)
