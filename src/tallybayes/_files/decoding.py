"""Read a file's bytes, and its text as blocks of UTF-8 that end where a record ends.

The file may be packed with gzip, bzip2, xz or zstd, or be the one table in a zip archive.
"""

import bz2
import codecs
import gzip
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from tallybayes._encodings import guess_encoding
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._files import reader
from tallybayes._files.reader import Extent
from tallybayes._limits import CELL_BYTES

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
# A workbook lists its parts' types in one of the first two, wherever they lie. Some programs omit the list.
WORKBOOK_PARTS = {"[content_types].xml", "meta-inf/manifest.xml", "xl/workbook.xml", "xl/workbook.bin"}
# zipfile unpacks the other methods without a bound on the memory that they take.
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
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
            if WORKBOOK_PARTS.intersection(map(str.lower, archive.namelist())):
                return None
            tables = [member for member in archive.infolist() if not NOT_A_TABLE.search(member.filename)]
        tables = [member for member in tables if TABLE_NAME.search(member.filename)] or tables
        if len(tables) != 1:
            found = listing(member.filename for member in tables) or "no table"
            raise InputError(f"{self.name} holds {found}. Unpack it, and name the files to read.")
        if tables[0].flag_bits & 1 or tables[0].compress_type not in ZIP_METHODS:
            raise InputError(f"{self.name} has a password, or is packed by a rare method. Unpack it first.")
        return tables[0].filename

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (*DAMAGE, OSError, UnicodeDecodeError) as error:
            # An error with a number is the disk's. For damage, gzip and bz2 raise OSError without one.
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


def choose_encoding(name: str, data: bytes, given: str | None) -> str:
    """Return the codec that the user gave, or else that of `data`, which ends with a whole character."""
    if given:
        try:
            "a".encode(given)
        except (LookupError, UnicodeError):
            raise InputError(
                f"`encoding={quoted(given)}` is not known. Try utf-8, cp1252, gb18030 or utf-16."
            ) from None
        return codecs.lookup(given).name
    if (guess := guess_encoding(data)) is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8, or give `encoding=`.")
    return guess


def decoded(name: str, data: bytes, given: str | None = None) -> tuple[str, str]:
    """Return a whole file's text, and its encoding."""
    encoding = choose_encoding(name, data, given)
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except UnicodeError:
        raise InputError(f"{name} is not valid {encoding}. Save it as UTF-8, or give `encoding=`.") from None


START_BYTES = 2**20  # A file's format and encoding are judged from so many bytes.


def last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1


class ByteBlock(NamedTuple):
    data: bytes
    offset: int  # This counts the bytes of the file's text as UTF-8.
    progress: float
    last: bool


class TextFile:
    def __init__(self, raw: ByteFile, head: bytes, encoding: str | None) -> None:
        """Choose the encoding by `head`, which is the first `START_BYTES` of `raw`."""
        self.raw, self.name = raw, raw.name
        self.encoding = choose_encoding(self.name, _whole_characters(head), encoding)
        if self.encoding != "utf-8":
            text = head.decode(self.encoding, "replace")
            head = text.encode(errors="replace")
            if not encoding:
                word = re.search(r"\w{0,20}[^\0-\x7f\ufeff]+\w*", text)
                example = f", which gives {quoted(word[0], 30)}" if word else ""
                note(
                    f"{self.name} is not UTF-8, and was read as {self.encoding}{example}. "
                    "If that is wrong, give `encoding=`."
                )
        self._bare_returns = bool(re.match(rb"[^\r\n]*+\r++[^\n]", head))
        self.start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        # This says whether an offset in the text is an offset in the file.
        self.seekable = self.encoding == "utf-8" and not raw.packed

    def head(self) -> bytes:
        """Return the first megabyte or so, which may end inside a line."""
        return next(self.blocks(len, size=START_BYTES)).data

    def blocks(
        self, cut: Callable[[bytes], int] = last_line_end, extent: Extent = None, size: int | None = None
    ) -> Iterator[ByteBlock]:
        """Yield blocks of whole records. `cut` says where the last whole record of some text ends."""
        offset, end = extent or (self.start, -1)
        pending, longest = b"", CELL_BYTES + 2**16  # There is room for the largest cell and its neighbours.
        for chunk, progress, final in self._chunks(size or reader.BATCH_BYTES, offset, end):
            data = pending + chunk
            if len(data) > longest and not cut(data[:longest]):
                raise InputError(
                    f"{self.place(offset)}: the row is longer than {CELL_BYTES >> 20} MB, which is the "
                    "limit. Shorten it, or close the quote if one was left open."
                )
            whole = len(data) if final else cut(data)
            if whole or final:
                yield ByteBlock(data[:whole], offset, progress, last=final and progress == 1)
            pending, offset = data[whole:], offset + whole

    def with_newlines(self, data: bytes) -> bytes:
        """Return some of the text with LF for each CR, if the file's lines end in CR alone."""
        return data.replace(b"\r", b"\n") if self._bare_returns else data

    def decode(self, block: ByteBlock) -> str:
        try:
            return block.data.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(self.place(block.offset + error.start)) from None

    def lines(self, block: ByteBlock) -> list[str]:
        text = self.decode(block).replace("\r\n", "\n")
        return text.removesuffix("\n").split("\n") if text else []

    def place(self, offset: int, lines_on: int = 0) -> str:
        """Return the file and line of an offset, for a message. Lines are counted only when it is called."""
        line = 1 + lines_on
        for chunk, _, _ in self._chunks(START_BYTES, errors="replace"):
            line += chunk.count(b"\n", 0, offset)
            offset -= len(chunk)
            if offset <= 0:
                break
        return f"{self.name}, line {line:,}"

    def _chunks(
        self, size: int, start: int = 0, end: int = -1, errors: str = "strict"
    ) -> Iterator[tuple[bytes, float, bool]]:
        """Yield the pieces that `ByteFile.chunks` does, converted to UTF-8."""
        decoder = None if self.encoding == "utf-8" else codecs.getincrementaldecoder(self.encoding)(errors)
        done = 0 if decoder else start
        try:
            for chunk, progress, final in self.raw.chunks(size, done, end):
                if decoder:
                    chunk = decoder.decode(chunk, final).encode()
                chunk, done = chunk[max(0, start - done) :], done + len(chunk)
                yield self.with_newlines(chunk), progress, final
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(self.encoding, "replace")
            raise self._undecodable(self.place(done, before.count("\n"))) from None
        except UnicodeError:
            raise self._undecodable(self.name) from None

    def _undecodable(self, place: str) -> InputError:
        return InputError(
            f"{place}: these bytes are not valid {self.encoding}. "
            "Name the file's encoding with `encoding=` (such as cp1252 or gb18030), or save it as UTF-8."
        )


def _whole_characters(head: bytes) -> bytes:
    """Return the start of a file, up to a place that lies between two characters in any encoding."""
    ends = (end for end in range(len(head), 0, -4) if re.search(rb"[\n ,]", head[end - 1 : end + 1]))
    return head if len(head) < START_BYTES else head[: next(ends, 0)]
