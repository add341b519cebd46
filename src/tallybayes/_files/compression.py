"""Reads a file's bytes, unpacking them if it is gzip, bzip2, xz, zstd, or a zip of one table."""

import bz2
import gzip
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from tallybayes._errors import InputError, listing

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Tables pack to a tenth or so. Only a file made to exhaust its reader packs like this at this size.
MAX_RATIO, FREE_BYTES = 500, 128 * 2**20
SUFFIX = re.compile(r"\.(gz|bz2|xz|zstd?|zip)$", re.IGNORECASE)
TABLE_NAME = re.compile(rf"(?i)\.(csv|tsv|tab|parquet|pq|jsonl|ndjson|arff|xlsx?)({SUFFIX.pattern}|$)")
# Archives and folders hold such files beside their tables.
NOT_A_TABLE = re.compile(r"(?i)(^|/)(\.|__MACOSX|(readme|licen[cs]e)\b|index$)|(/|\.names|\.md|\.pdf)$")
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, NotImplementedError)
OPENERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}


class ByteFile:
    def __init__(self, path: str, name: str) -> None:
        self.path, self.name, self.size = path, name, os.path.getsize(path)
        with open(path, "rb") as file:
            magic = file.read(10)
        self._opener = next((opener for mark, opener in OPENERS.items() if re.match(mark, magic)), None)
        self._member = self._table_in_zip() if magic.startswith(b"PK\x03\x04") else None
        self.packed = bool(self._opener or self._member)
        self.suffix = os.path.splitext(self._member or SUFFIX.sub("", name))[1].lower()

    def start(self, size: int) -> bytes:
        """Return the first `size` bytes."""
        return next(self.chunks(size))[0][:size]

    def chunks(self, size: int, start: int = 0, end: int = -1) -> Iterator[tuple[bytes, float, bool]]:
        """Yield pieces of about `size`, each with the share of the file read and whether it is the last."""
        with open(self.path, "rb") as file, self._naming_damage(), self._unpacking(file) as stream:
            stream.seek(start)
            final = False
            while not final:
                step = size if self.packed else min(_to_line_end(file, size), self.size + 1)
                chunk = stream.read(step if end < 0 else end - start)
                if self.packed and stream.tell() > max(FREE_BYTES, MAX_RATIO * file.tell()):
                    raise InputError(
                        f"{self.name} unpacks to over {MAX_RATIO} times its size, which is the limit. "
                        "If you trust it, unpack it first."
                    )
                final = stream.tell() == end or not stream.peek(1)
                yield chunk, 1.0 if final and end < 0 else min(1, file.tell() / max(1, self.size)), final

    def _unpacking(self, file: BinaryIO) -> Any:
        if self._member:
            return zipfile.ZipFile(file).open(self._member)
        return self._opener(file) if self._opener else file

    def _table_in_zip(self) -> str | None:
        """Return the name of the archive's one table, or None for a workbook, which is a zip archive too."""
        with self._naming_damage(), zipfile.ZipFile(self.path) as archive:
            if WORKBOOK_PARTS.intersection(archive.namelist()):
                return None
            tables = [member for member in archive.infolist() if not NOT_A_TABLE.search(member.filename)]
        tables = [member for member in tables if TABLE_NAME.search(member.filename)] or tables
        if len(tables) != 1:
            found = listing(member.filename for member in tables) or "no table"
            raise InputError(f"{self.name} holds {found}. Unpack it, and name the files to read.")
        # zipfile unpacks the other methods without a bound on the memory that they take.
        if tables[0].flag_bits & 1 or tables[0].compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise InputError(f"{self.name} has a password, or is packed by a rare method. Unpack it first.")
        return tables[0].filename

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (*DAMAGE, OSError, UnicodeDecodeError) as error:
            # The disk is at fault: gzip and bz2 raise OSError without a number.
            if getattr(error, "errno", None):
                raise
            raise InputError(f"{self.name} is damaged or cut short ({error}). Copy it again.") from None


def _to_line_end(file: BinaryIO, size: int) -> int:
    """Return a size a little larger, that reaches a line's end, so that the chunk seldom needs copying."""
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(2**16))
    file.seek(start)
    return size
