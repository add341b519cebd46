"""Find where a message's headers begin and end, and tell a message from other text."""

import re

# Before the headers there may stand a byte-order mark, blank lines, or the length that Apple Mail writes.
_LEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:(\d{1,15}+) *+\n)?")
_HEADERS = re.compile(rb"(?:(?:[!-9;-~]++[ \t]*+:|>?From ).*+\n?(?:[ \t].*+\n)*+)*+")
_FIRST_HEADER = re.compile(rb"[\w-]++:|>?From ")
_USUAL_HEADERS = re.compile(
    rb"(?i)\n(from|to|subject|date|received|return-path|message-id|mime-version|content-[\w-]++|x-[\w-]++):"
)
BLANK_LINE = re.compile(rb"\n\r?\n")
HEAD_BYTES = 2**18  # A part's headers end within so many bytes. Mail servers allow fewer.
_BROKEN_BYTES = 2**14  # So many may follow a broken header.


def line_end(head: bytes) -> bytes:
    """Return the byte that ends lines. Old Mac programs use CR alone, which elsewhere ends no line."""
    return b"\r" if b"\r" in head and b"\n" not in head.strip() else b"\n"


def unwrapped(data: bytes) -> bytes:
    """Return a message with LF in every line end, and without what a file holds before or after it."""
    data = data.replace(line_end(data), b"\n")
    lead = _LEAD.match(data)
    assert lead is not None
    if lead[1] and data.rstrip().endswith(b"</plist>"):  # Apple Mail puts a property list after that length.
        return data[lead.end() : lead.end() + int(lead[1])]
    return data[lead.end() :]


def headers_end(data: bytes) -> int:
    """Return the start of the first line that is no header, unless more follow it before a blank line."""
    end = found.end() if (found := _HEADERS.match(data, 0, HEAD_BYTES)) else 0
    if data.startswith((b"\n", b"\r\n"), end):
        return end
    blank = BLANK_LINE.search(data, end, end + _BROKEN_BYTES)
    return blank.start() + 1 if blank and _USUAL_HEADERS.search(data, end, blank.start()) else end


def usual_headers(head: bytes) -> set[bytes]:
    """Return in lower case which of mail's usual headers some data starts with."""
    head = unwrapped(head)
    found = _USUAL_HEADERS.findall(b"\n" + head[: headers_end(head)]) if _FIRST_HEADER.match(head) else []
    return {name.lower() for name in found}
