"""Turn a message into the cells of a row."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from tallybayes._mail.allowance import MESSAGE_BYTES, Allowance
from tallybayes._mail.charsets import Decoder
from tallybayes._mail.columns import MESSAGE, MESSAGE_ID, is_email, is_message
from tallybayes._mail.headers import unwrapped
from tallybayes._mail.lookalikes import in_latin
from tallybayes._mail.parts import Part
from tallybayes._mail.shown import Shown, subject_of

# So many letters of each text, and of them all, are evidence. Reading on told spam less well.
_TEXT_LETTERS, _BODY_LETTERS = 8000, 32_000
_ESCAPED_FROM = re.compile(rb"\n>++From ")  # An mbox writes such a line so, and some copies keep the marks.
_LISTED = 100  # So many hosts, types or tags are read.
_UNSEEN_LETTERS = 200  # So many are read of a header that the reader does not see.
_ADDRESS_LETTERS = 2000  # So many are read of all the addresses behind links and pictures.
_ADDRESS = re.compile(r"(?i)(?:https?://|mailto:)\S{1,100}")
_ZONE, _EAST_OR_WEST = re.compile(r":\d\d ([+-]?)(\w{1,9})"), {"+": "plus", "-": "minus", "": ""}
_LINK = re.compile(r"://(?:[^\s/@<>\"']{1,200}+@)?([\w.%-]{1,253})")
# This matches a host's name, or the network of its address.
_HOST = re.compile(r"(?a)(?<![\w-])[a-zA-Z][\w-]*+(?:\.[\w-]++)+|\b\d++\.\d++\.\d++(?=\.\d)")
_BY = re.compile(r"(?i)(?:^|\s)by\s")


def message_cells(message: Any) -> dict[str, str]:
    """Return a message's cells by column: the `MAIL_COLUMNS`, and `message_id`."""
    allowance = Allowance()
    data, came_as_text = _as_bytes(message)
    data = _ESCAPED_FROM.sub(b"\nFrom ", unwrapped(data[:MESSAGE_BYTES]))
    whole = Part(memoryview(data), Decoder(allowance, came_as_text))
    shown = Shown(whole, allowance)
    written = [whole.header("from"), subject_of(whole), *shown.texts]
    sender, subject, *texts = read = [*map(in_latin, written)]
    hosts = dict.fromkeys(_LINK.findall(" ".join([*shown.texts, *shown.links])))
    cells = {
        "sender": sender,
        "subject": subject,
        "body": "\n".join(texts),
        "link_hosts": _listed(unquote(host).lower().strip(".") for host in hosts),
        "content_type": _listed(part.type for part in whole.walk()),
    }
    starts = "\n".join(text[:_TEXT_LETTERS] for text in texts)[:_BODY_LETTERS]
    signs = {
        "lookalike_letters": read != written,
        "long_text": len(starts) < len(cells["body"]),
        "cut_short": allowance.exceeded,
    }
    message_id = whole.header("message-id")
    # How a message was made says much about who made it.
    making = [
        whole.charset,
        whole.transfer,
        *(whole.header(name)[:_UNSEEN_LETTERS] for name in ("x-mailer", "user-agent")),
        _listed(f"html_{tag}" for tag in shown.tags if tag.isalnum() and len(tag) <= 10),
        message_id.partition("@")[2][:_UNSEEN_LETTERS],
        _listed(_ADDRESS.findall(" ".join(shown.links)))[:_ADDRESS_LETTERS],
        _listed([*shown.signs, *(sign for sign, found in signs.items() if found)]),
    ]
    text = "\n".join([*(cells | {"body": starts}).values(), *making])
    # A sender's name may look like a header, but what has been read must not be read again.
    text = f'"{text}' if is_message(text) else text
    return {MESSAGE: text, **cells, "route": _route(whole), MESSAGE_ID: message_id}


def _as_bytes(message: Any) -> tuple[bytes, bool]:
    """Return a message's bytes, and whether they are its text in UTF-8 and not the bytes that were sent."""
    if is_email(message):
        try:
            message = message.as_bytes()
        except UnicodeEncodeError:  # It was parsed from a string.
            message = message.as_string()
    if isinstance(message := message[:MESSAGE_BYTES], bytes):
        return message, False
    # Python's `surrogateescape` keeps in a string each byte that it could not decode.
    escaped = re.search("[\udc80-\udcff]", message) is not None
    return re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", message).encode(errors="surrogateescape"), not escaped


def _listed(words: Iterable[str]) -> str:
    return " ".join([*dict.fromkeys(words)][:_LISTED])


def _route(message: Part) -> str:
    """Return the hosts that handed the message on, and the time zone that it was written in.

    The hosts that received it are left out, since they tell only which mailbox it was collected from.
    """
    senders = (_BY.split(hop[:_UNSEEN_LETTERS])[0] for hop in message.received)
    zones = (f"zone_{_EAST_OR_WEST[sign]}{name}" for sign, name in _ZONE.findall(message.header("date"))[:1])
    return " ".join([*_HOST.findall(" ".join(senders)), *zones]).lower()
