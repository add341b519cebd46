"""Split a message into its MIME parts, and decode their headers and their content.

Python's own parser goes line by line and nests without bound, so a stranger could keep it busy for minutes.
"""

import binascii
import email.errors
import email.header
import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote_to_bytes

from tallybayes._mail.allowance import Work
from tallybayes._mail.charsets import Decoder, bare_label
from tallybayes._mail.headers import HEAD_BYTES, headers_end

# No other header is parsed, so another filter's verdict is no evidence.
_NAMES = rb"from|subject|date|message-id|content-(?:type|disposition|transfer-encoding)|x-mailer|user-agent"
_VALUE = rb"[ \t]*+:[ \t]*+(.*+(?:\n[ \t].*+)*+)"
_READ_HEADERS = re.compile(rb"(?i)\n(%s)%s" % (_NAMES, _VALUE))
_RECEIVED, _HOPS = re.compile(rb"(?i)\nreceived%s" % _VALUE), 30
_VALUE_BYTES = 2**11  # No more of one header is read.
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]*+\?[bqBQ]\?[^?]*+\?=(?:\s++(?==\?))?)++")
_TYPE = re.compile(rb"[\w.+-]{1,40}/[\w.+-]{1,100}")
# A long value may come in numbered pieces, and a star marks one whose bytes are escaped.
_PARAMETER = re.compile(
    rb'(?s)[;\s]([\w-]++)(?:\*(\d{1,4}))?(\*)?\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;\r\n]*+))'
)
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(set(range(256)).difference(_BASE64))
_INLINE_FILE = re.compile(rb";base64,[A-Za-z0-9+/=\r\n]{1000,}+")
_MESSAGES = ("message/rfc822", "message/global")


class Part:
    """A message, or one of its parts. Its own `parts` are split when it is made, and share its memory."""

    def __init__(self, data: memoryview, decoder: Decoder, usual_type: str = "text/plain") -> None:
        self._decoder, self._allowance = decoder, decoder.allowance
        start = bytes(data[: min(HEAD_BYTES, self._allowance.left(Work.CONTENT_BYTES))])
        end = headers_end(start)
        self._head = b"\n" + self._allowance.cut(Work.CONTENT_BYTES, start[:end])
        # Of a header that is repeated, mail programs show the first.
        found = {name.lower(): value for name, value in reversed(_READ_HEADERS.findall(self._head))}
        self._headers = {
            name.decode(): self._allowance.cut(Work.READ_HEADER_BYTES, value[:_VALUE_BYTES])
            for name, value in found.items()
        }
        blank_line = next(each for each in (b"\r\n", b"\n", b"") if start.startswith(each, end))
        self._data, self._body_start = data, end + len(blank_line)
        written = _TYPE.match(self._headers.get("content-type", b"").lstrip())
        self.type = written[0].decode().lower() if written else usual_type
        self.holds_message = self.type in _MESSAGES or (
            self.type == "application/octet-stream" and self.name.lower().endswith(".eml")
        )
        self.parts = [*self._split()]

    def _split(self) -> Iterator["Part"]:
        usual_type = _MESSAGES[0] if self.type == "multipart/digest" else "text/plain"
        for data in self._pieces():
            if not self._allowance.take(Work.PARTS):
                return
            yield Part(data, self._decoder, usual_type)

    def _pieces(self) -> Iterator[memoryview]:
        """Yield the bytes of the attached message, or of each part between the boundaries."""
        if self.holds_message:
            yield memoryview(self._unpacked(Work.SPLIT_BYTES))
        elif self.type.startswith("multipart/") and (boundary := self._parameter("boundary")[0].strip()):
            # The line end before the body is also the one before its first boundary.
            body = self._allowance.cut(Work.SPLIT_BYTES, self._data[self._body_start - 1 :])
            start = None
            for line in re.finditer(rb"\n--%s(--)?[ \t\r]*+(?![^\n])" % re.escape(boundary), body):
                if start is not None:
                    yield body[start : line.start()]
                if line[1]:
                    return
                start = line.end() + 1
            if start is not None:
                yield body[start:]

    def _parameter(self, name: str, header: str = "content-type") -> tuple[bytes, str | None]:
        """Return a parameter's value and, if its bytes were escaped, their charset."""
        pieces, charset = {}, None
        for own, number, star, quoted, bare in _PARAMETER.findall(self._headers.get(header, b"")):
            if own.decode().lower() == name and (star or int(number or 0) not in pieces):
                piece = re.sub(rb'\\(["\\])|[\r\n]', rb"\1", quoted) or bare.strip()
                if star and not int(number or 0) and piece.count(b"'") > 1:
                    label, _, piece = piece.split(b"'", 2)
                    charset = label.decode("latin-1")
                pieces[int(number or 0)] = unquote_to_bytes(piece) if star else piece
        return b"".join(pieces[number] for number in sorted(pieces)), charset

    def _setting(self, name: str) -> str:
        """Return the one word that a parameter of the type holds, in lower case."""
        return bare_label(self._parameter(name)[0].decode("latin-1"))

    def _first_word(self, header: str) -> str:
        return bare_label(self._headers.get(header, b"").decode("latin-1"))

    @cached_property
    def charset(self) -> str:
        return self._setting("charset")

    @cached_property
    def transfer(self) -> str:
        return self._first_word("content-transfer-encoding")

    @property
    def is_attachment(self) -> bool:
        return self._first_word("content-disposition") == "attachment"

    @cached_property
    def name(self) -> str:
        """The name of the file that the part holds, or ""."""
        value, charset = self._parameter("filename", "content-disposition")
        value, charset = (value, charset) if value else self._parameter("name")
        return self._as_line(value) if charset is None else self._decoder.unpacked(value, charset)

    @property
    def received(self) -> list[str]:
        """What each server on the way wrote of the message, the latest first."""
        hops = _RECEIVED.findall(self._head)[:_HOPS]
        return [" ".join(each[:_VALUE_BYTES].decode("ascii", "ignore").split()) for each in hops]

    def header(self, name: str) -> str:
        """Return a header's text on one line, or "" if the part lacks it."""
        return self._as_line(self._headers.get(name, b""))

    def _as_line(self, value: bytes) -> str:
        # Bytes past ASCII are against the rules here, and most likely in the body's charset.
        text = self._decoder.written(value, "" if value.isascii() else self.charset)
        return " ".join(_ENCODED_WORDS.sub(self._decoded_words, text).split())

    def _decoded_words(self, words: re.Match[str]) -> str:
        try:
            pieces = email.header.decode_header(words[0])
        except email.errors.HeaderParseError:
            return words[0]
        return "".join(
            piece if isinstance(piece, str) else self._decoder.unpacked(piece, charset or "")
            for piece, charset in pieces
        )

    def _unpacked(self, work: Work) -> bytes:
        """Return as much of the content as is allowed, out of its transfer encoding."""
        data = bytes(self._allowance.cut(work, self._data[self._body_start :]))
        if self.transfer == "quoted-printable":
            return binascii.a2b_qp(data)
        if self.transfer != "base64":
            return data
        # Mail programs skip what is no base64, and read on after the padding.
        *runs, rest = data.translate(None, _NOT_BASE64).split(b"=", self._allowance.left(Work.PADDINGS))
        self._allowance.take(Work.PADDINGS, len(runs))
        runs.append(rest.partition(b"=")[0])
        return b"".join(binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs)

    def text(self) -> str:
        """Return the content as text, with LF for each CRLF."""
        is_packed = self.transfer in ("base64", "quoted-printable")
        decode = self._decoder.unpacked if is_packed else self._decoder.written
        data = _INLINE_FILE.sub(b"", self._unpacked(Work.PACKED_TEXT_BYTES))
        text = decode(self._allowance.cut(Work.CONTENT_BYTES, data), self.charset).replace("\r\n", "\n")
        if (self._setting("format"), self._setting("delsp")) == ("flowed", "yes"):
            return re.sub(r"(?<!\n--) \n>*+ ?", "", text)  # A space at a line's end joins it to the next.
        return text

    def walk(self) -> Iterator["Part"]:
        """Yield the part and all those within it, in the order in which they stand."""
        yield self
        for part in self.parts:
            yield from part.walk()
