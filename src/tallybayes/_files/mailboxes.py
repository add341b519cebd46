"""Tell mail from other files, and split an mbox into its messages."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from tallybayes._files.decoding import ByteFile
from tallybayes._files.reader import PARSED_BYTES
from tallybayes._mail.allowance import MESSAGE_BYTES
from tallybayes._mail.headers import headers_end, line_end, unwrapped, usual_headers

# This line starts each message of an mbox. One in a body has no postmark's date, and no header below it.
_POSTMARK = re.compile(
    rb"\nFrom (?:.{0,999}+(?=\n[\w-]{1,99}+: )"
    rb"|.{0,999} \w{3} \w{3} {1,9}\d\d? {1,9}\d?\d:\d\d:\d\d .{0,99}+(?=\n))"
)
_POSTMARK_BYTES = 2**11  # A postmark is shorter than this, with the name of the header below it.
_LENGTH = re.compile(rb"(?i)\ncontent-length:[ \t]*+(\d{1,8}+)[ \t\r]*+\n")
# A sender can write only below the first of the other two headers.
_THUNDERBIRD = re.compile(rb"(?i)\n(?:x-mozilla-status:[ \t]*+([0-9a-f]{4})|received:|return-path:)")
_EXPUNGED = 0x0008
_DELETED = re.compile(rb"(?i:\nx-status:)[ \t]*+[A-Z]{0,9}D")  # Mutt and Dovecot mark a message so.


def is_mbox(head: bytes, suffix: str) -> bool:
    if suffix in (".mbox", ".eml"):
        return suffix == ".mbox"
    head = unwrapped(head)
    return bool(_POSTMARK.match(b"\n" + head)) and bool(re.match(rb".*\n(?:[\w-]+:|>From )", head))


def is_mail(head: bytes, suffix: str) -> bool:
    """Return whether a file that starts so is one message or an mbox."""
    if suffix in (".eml", ".emlx") or is_mbox(head, suffix):
        return True
    found = usual_headers(head)
    return len(found) > 1 and not found <= {b"from", b"to", b"date"}  # A bank statement may start with these.


class _Entry(NamedTuple):
    """Holds an mbox's bytes from the line end before one postmark to the one before the next."""

    data: bytes  # Of a very long entry, this is only the start.
    start: int
    end: int
    progress: float  # This share of the file has been read.


def mbox_messages(file: ByteFile) -> Iterator[tuple[bytes, float]]:
    """Yield each message that has not been deleted, with the share of the file read so far."""
    entries, waiting = _entries(file), deque[_Entry]()
    while entry := waiting.popleft() if waiting else next(entries, None):
        head = entry.data[: 1 + headers_end(entry.data[1:])]
        pieces = [entry.data]
        # Where a message gives its length, a postmark within it is text, if that length ends at another.
        if (end := _declared_end(entry, head)) > entry.end:
            while (not waiting or waiting[-1].end < end) and (later := next(entries, None)):
                waiting.append(later)
            last = bisect_left(waiting, end, key=lambda each: each.end)
            if last < len(waiting) and waiting[last].end <= end + len(b"\n\r\n"):
                pieces += [waiting.popleft().data for _ in range(last + 1)]
        postmark = _POSTMARK.match(head)
        message = b"".join(pieces)[postmark.end() + 1 if postmark else 0 :]
        if message.strip() and not _is_deleted(head):
            yield message, entry.progress


def _declared_end(entry: _Entry, head: bytes) -> int:
    """Return the offset of a message's last byte, by its Content-Length, or 0 if it has none."""
    if not (length := _LENGTH.search(head)):
        return 0
    blank_line = entry.data.find(b"\n", len(head)) + 1
    return entry.start + blank_line + int(length[1]) - 1


def _is_deleted(head: bytes) -> bool:
    """Return whether a mail program has deleted or moved a message, and has yet to compact its mailbox."""
    status = _THUNDERBIRD.search(head)
    return bool(status and status[1] and int(status[1], 16) & _EXPUNGED) or bool(_DELETED.search(head))


def _entries(file: ByteFile) -> Iterator[_Entry]:
    held, start, offset, rest, ending = bytearray(), 0, 0, b"", b""
    for chunk, progress, final in file.chunks(PARSED_BYTES):
        if ending:
            data = rest + chunk.replace(ending, b"\n")
        else:
            data, ending = b"\n" + unwrapped(chunk), line_end(chunk)
        # A postmark may have begun in the last bytes, so they wait for the next chunk.
        sure = len(data) if final else max(0, len(data) - _POSTMARK_BYTES)
        cuts = [found.start() for found in _POSTMARK.finditer(data) if found.start() < sure]
        for number, (first, last) in enumerate(zip([0, *cuts], [*cuts, sure], strict=True)):
            if len(held) < MESSAGE_BYTES + _POSTMARK_BYTES:
                held += data[first:last]
            if number < len(cuts) or final:
                yield _Entry(bytes(held), start, offset + last, progress)
                held, start = bytearray(), offset + last
        offset, rest = offset + sure, data[sure:]
