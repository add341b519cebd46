"""Chooses a file's encoding, and reads its text as blocks of UTF-8 that end where a record ends."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tallybayes._errors import InputError, note, quoted
from tallybayes._files import reader
from tallybayes._files.compression import ByteFile
from tallybayes._files.reader import Span
from tallybayes._limits import CELL_BYTES

ENCODINGS = [
    "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32",
    "cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949",
]  # fmt: skip
_MESS = 3.5  # Cells are messier than the prose that the library expects. UTF-16 read as UTF-8 scores 4.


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
    from charset_normalizer import from_bytes

    fits = from_bytes(data, steps=64, threshold=_MESS, cp_isolation=ENCODINGS, preemptive_behaviour=False)
    # The library ranks by language, which would take the UTF-8 of "£5" or "määrä" for Russian or Korean.
    guess = min(fits, key=lambda fit: "utf_8" not in fit.could_be_from_charset, default=None)
    if guess is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8, or give `encoding=`.")
    return codecs.lookup(guess.encoding).name


def decoded(name: str, data: bytes, given: str | None = None) -> tuple[str, str]:
    """Return a whole file's text, and its encoding."""
    encoding = choose_encoding(name, data, given)
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except UnicodeError:
        raise InputError(f"{name} is not valid {encoding}. Save it as UTF-8, or give `encoding=`.") from None


HEAD_BYTES = 2**20


def last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1


@dataclass(frozen=True)
class ByteBlock:
    data: bytes
    offset: int  # This counts the bytes of the file's text as UTF-8.
    progress: float
    last: bool


class TextFile:
    def __init__(self, raw: ByteFile, head: bytes, encoding: str | None) -> None:
        """Choose the encoding by `head`, which is the first `HEAD_BYTES` of `raw`."""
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
        self.bare_returns = bool(re.match(rb"[^\r\n]*+\r++[^\n]", head))
        self.start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        # This says whether an offset in the text is an offset in the file.
        self.seekable = self.encoding == "utf-8" and not raw.packed

    def head(self) -> bytes:
        """Return the first megabyte or so, which may end inside a line."""
        return next(self.blocks(len, size=HEAD_BYTES)).data

    def blocks(
        self, cut: Callable[[bytes], int] = last_line_end, span: Span = None, size: int | None = None
    ) -> Iterator[ByteBlock]:
        """Yield blocks of whole records. `cut` says where the last whole record of some text ends."""
        offset, end = span or (self.start, -1)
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
        for chunk, _, _ in self._chunks(HEAD_BYTES, errors="replace"):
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
                yield chunk.replace(b"\r", b"\n") if self.bare_returns else chunk, progress, final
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
    return head if len(head) < HEAD_BYTES else head[: next(ends, 0)]
