"""Name mail's columns, and tell a cell that is a whole message."""

from typing import Any

from tallybayes._mail.headers import BLANK_LINE, HEAD_BYTES, usual_headers

MESSAGE, MESSAGE_ID = "message", "message_id"
# `message` holds the others as one text, which tells spam better than they do apart.
CONTENT_COLUMNS = (MESSAGE, "sender", "subject", "body", "link_hosts", "content_type")
MAIL_COLUMNS = (*CONTENT_COLUMNS, "route")
CODE_COLUMNS = ("sender", "link_hosts", "content_type", "route")  # These are in no language.
EVIDENCE_COLUMNS = (MESSAGE, "sender", "route")  # A model learns from these, unless it is told otherwise.


def is_email(value: Any) -> bool:
    """Return whether a value is a message of Python's `email` package, without importing that."""
    return hasattr(type(value), "as_bytes")


def is_message(cell: Any) -> bool:
    """Return whether a cell is a whole message: bytes, an `email` object, or a string with headers."""
    if not isinstance(cell, str):
        return isinstance(cell, bytes) or is_email(cell)
    head = cell[:HEAD_BYTES].encode(errors="replace")
    found = len(usual_headers(head))
    return found > 1 or (found == 1 and BLANK_LINE.search(head) is not None)
