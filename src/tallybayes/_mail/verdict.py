"""Write a filter's verdict into a message's headers, and leave every other byte as it is."""

import base64
import re
from collections.abc import Mapping

from tallybayes._mail.headers import BLANK_LINE

_NAME = b"X-Tallybayes"
# The verdict follows a byte-order mark, an mbox's postmark, and any line that would otherwise continue it.
_BEFORE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From .*+\n)?(?:[ \t].*+\n)*+")
_EARLIER = re.compile(rb"(?i)\n%s[ \t]*+:.*+(?:\n[ \t].*+)*+" % _NAME)
_PLAIN_LABEL = re.compile(r"(?!.*(?:=\?|[;,]))[ -~]*")


def verdict_of(probabilities: Mapping[str, float]) -> str:
    """Return the header's value for a message's class, or its labels, with their probabilities."""
    labels, chances = map(_spelt, probabilities), (f"{each:.3f}" for each in probabilities.values())
    return f"{', '.join(labels)}; p={', '.join(chances)}"


def _spelt(label: str) -> str:
    """Return a label as it is or, if it could not stand so in a header, as an encoded word."""
    if _PLAIN_LABEL.fullmatch(label):
        return label
    return f"=?utf-8?b?{base64.b64encode(label.encode(errors='replace')).decode()}?="


def with_verdict(message: bytes, verdict: str) -> bytes:
    """Return a message, or its start, with a verdict as its first header and with no other such header."""
    if b"\r" in message and b"\n" not in message:  # Old Mac programs end lines with CR alone.
        return with_verdict(message.replace(b"\r", b"\n"), verdict).replace(b"\n", b"\r")
    start = found.end() if (found := _BEFORE.match(message)) else 0
    first_line = message[start : message.find(b"\n", start) + 1]
    is_crlf = first_line.endswith(b"\r\n")
    # Among lines that end in LF, procmail does not take one of a CR alone for the end of the headers.
    blank = (BLANK_LINE if is_crlf else re.compile(rb"\n\n")).search(message, start)
    end = start if first_line in (b"\n", b"\r\n") else blank.start() if blank else len(message)
    header = b"%s: %s%s" % (_NAME, verdict.encode(), b"\r" * is_crlf)
    others = _EARLIER.sub(b"", b"\n" + message[start:end])
    return b"".join([message[:start], header, others, memoryview(message)[end:]])
