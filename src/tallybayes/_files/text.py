"""A text file, gzipped or not and in any encoding, as blocks of UTF-8 that end where a record ends."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from .._errors import InputError, note, quoted
from .._limits import CELL_BYTES
from . import reader
from .reader import Span

HEAD_BYTES = 2**20
# Tables pack to a tenth or so. Only a file made to exhaust its reader packs like this at this size.
GZIP_RATIO, GZIP_FREE_BYTES = 500, 128 * 2**20
ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949",
)  # fmt: skip


def choose_encoding(name: str, head: bytes, given: str | None) -> str:
    """The codec that the user gave, or else the likeliest for a file that starts with `head`."""
    if given:
        try:
            "a".encode(given)
        except (LookupError, UnicodeError):
            raise InputError(
                f"--encoding {quoted(given)} is not known. Try utf-8, cp1252, gb18030 or utf-16."
            ) from None
        return codecs.lookup(given).name
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head, len(head) < HEAD_BYTES)
    invalid, foreign = text.count("\ufffd"), len(text) - len(text.encode("ascii", "ignore"))
    wide = head.count(0) * 10 > len(head)
    # UTF-8 with a few damaged bytes is still UTF-8: another codec would garble all the rest.
    if invalid * 4 <= foreign and not wide:
        return "utf-8"
    import chardet

    if not wide and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # A table's mass of ASCII, and its repeats, would drown the few words that tell.
        head = b" ".join(dict.fromkeys(re.findall(rb"[@-~]{0,12}+(?:[\x80-\xff][0-9@-~]{0,12})+", head)))
    guess = chardet.detect(head, include_encodings=ENCODINGS)["encoding"]
    if guess is None:
        raise InputError(f"{name} is not text, Parquet or xlsx. Save it as CSV, or give --encoding.")
    return codecs.lookup(guess).name


def last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def _to_line_end(file: BinaryIO, size: int) -> int:
    """A little over `size`, to the end of a line: such a chunk is usually a block with no copying."""
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(2**16))
    file.seek(start)
    return size


@dataclass(frozen=True)
class Block:
    data: bytes
    offset: int  # in the file's text, as UTF-8
    progress: float
    last: bool


class TextFile:
    def __init__(self, path: str, name: str, encoding: str | None) -> None:
        self.path, self.name, self.size = path, name, os.path.getsize(path)
        with open(path, "rb") as file:
            self.gzipped = file.read(2) == b"\x1f\x8b"
        self.encoding, self.bare_returns = "utf-8", False
        self.encoding = choose_encoding(name, self._first_bytes(), encoding)
        if not encoding and not self.encoding.startswith("utf-8"):
            note(f"{name} is not UTF-8, and was read as {self.encoding}. If that is wrong, give --encoding.")
        self.bare_returns = bool(re.match(rb"[^\r\n]*+\r++[^\n]", self._first_bytes()))
        head = self._first_bytes()
        self.start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        self.short = len(head) < HEAD_BYTES
        # Whether an offset in the text is an offset in the file.
        self.seekable = self.encoding == "utf-8" and not self.gzipped

    def head(self) -> bytes:
        """The first megabyte or so, and at least one whole line."""
        return next(self.blocks(size=HEAD_BYTES)).data

    def blocks(
        self, cut: Callable[[bytes], int] = last_line_end, span: Span = None, size: int | None = None
    ) -> Iterator[Block]:
        """`cut` says where the last whole record of some text ends."""
        offset, end = span or (self.start, -1)
        pending, longest = b"", CELL_BYTES + 2**16  # room for the largest cell and its neighbours
        for chunk, progress, final in self._chunks(size or reader.BATCH_BYTES, offset, end):
            data = pending + chunk
            if len(data) > longest and not cut(data[:longest]):
                raise InputError(
                    f"{self.place(offset)}: the row is longer than {CELL_BYTES >> 20} MB, which is the "
                    "limit. Shorten it, or close the quote if one was left open."
                )
            whole = len(data) if final else cut(data)
            if whole or final:
                yield Block(data[:whole], offset, progress, last=final and progress == 1)
            pending, offset = data[whole:], offset + whole

    def decode(self, block: Block) -> str:
        try:
            return block.data.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(self.place(block.offset + error.start)) from None

    def lines(self, block: Block) -> list[str]:
        text = self.decode(block).replace("\r\n", "\n")
        return text.removesuffix("\n").split("\n") if text else []

    def place(self, offset: int, lines_on: int = 0) -> str:
        """The file and line of an offset, for a message. Lines are counted only when one is needed."""
        line = 1 + lines_on
        for chunk, _, _ in self._chunks(HEAD_BYTES, errors="replace"):
            line += chunk.count(b"\n", 0, offset)
            offset -= len(chunk)
            if offset <= 0:
                break
        return f"{self.name}, line {line:,}"

    def _first_bytes(self) -> bytes:
        head = b""
        for chunk, _, _ in self._chunks(HEAD_BYTES):
            head += chunk
            if len(head) >= HEAD_BYTES:
                break
        return head

    def _chunks(
        self, size: int, start: int = 0, end: int = -1, errors: str = "strict"
    ) -> Iterator[tuple[bytes, float, bool]]:
        """Pieces of UTF-8, each with the progress made and whether it is the final one."""
        decoder = None if self.encoding == "utf-8" else codecs.getincrementaldecoder(self.encoding)(errors)
        with open(self.path, "rb") as file:
            stream = gzip.GzipFile(fileobj=file) if self.gzipped else file
            done = 0 if decoder else start
            try:
                stream.seek(done)
                final = False
                while not final:
                    step = size if self.gzipped or decoder else _to_line_end(file, size)
                    chunk = stream.read(step if end < 0 else end - done)
                    if self.gzipped and stream.tell() > max(GZIP_FREE_BYTES, GZIP_RATIO * file.tell()):
                        raise InputError(
                            f"{self.name} unpacks to over {GZIP_RATIO} times its size, which is the limit. "
                            "If you trust it, unpack it first."
                        )
                    final = stream.tell() == end or not stream.peek(1)
                    if decoder:
                        chunk = decoder.decode(chunk, final).encode()
                    chunk, done = chunk[max(0, start - done) :], done + len(chunk)
                    if self.bare_returns:
                        chunk = chunk.replace(b"\r", b"\n")
                    yield chunk, 1.0 if final and end < 0 else min(1, file.tell() / max(1, self.size)), final
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(f"{self.name} is damaged or cut short ({error}). Copy it again.") from None
            except UnicodeDecodeError as error:
                before = error.object[: error.start].decode(self.encoding, "replace")
                raise self._undecodable(self.place(done, before.count("\n"))) from None
            except UnicodeError:
                raise self._undecodable(self.name) from None

    def _undecodable(self, place: str) -> InputError:
        return InputError(
            f"{place}: these bytes are not valid {self.encoding}. "
            "Name the file's encoding with --encoding (such as cp1252 or gb18030), or save it as UTF-8."
        )
