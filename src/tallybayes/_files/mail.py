"""Split a mailbox into messages, and a message into the cells of a row."""

import email
import email.errors
import email.header
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from email.message import Message
from typing import Any
from urllib.parse import unquote

from tallybayes._errors import InputError
from tallybayes._files.decoding import ByteFile, choose_encoding
from tallybayes._files.reader import PARSED_BYTES
from tallybayes._limits import CELL_BYTES

# `message` is all that counts as evidence, as one text: that told spam better than the parts did apart.
MAIL_COLUMNS = ("message", "sender", "subject", "body", "link_hosts", "content_type")
MESSAGE_ID = "message_id"
# This line starts each message of an mbox. One in a body has no postmark's date, and no header below it.
SEPARATOR = re.compile(rb"\nFrom (?:.*(?=\n[\w-]+: )|.* \w{3} \w{3} +\d\d? +\d?\d:\d\d:\d\d .*(?=\n))")
# Before the headers there may stand a byte-order mark, blank lines, or the length that Apple Mail writes.
LEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:\d++ *+\n)?")
HEADERS = re.compile(rb"(?:(?:[!-9;-~]++:|>?From ).*+\n?(?:[ \t].*+\n)*+)*+")
BLANK_LINE = re.compile(rb"\n\r?\n")
# No other header is parsed, so another filter's verdict is no evidence.
READ_HEADERS = re.compile(
    r"(?ai)\n(from|subject|message-id|content-[\w-]++|x-mailer|user-agent):[ \t]*+(.*+(?:\n[ \t].*+)*+)"
)
USUAL_HEADERS = re.compile(
    rb"(?im)^(from|to|subject|date|received|return-path|message-id|mime-version|content-[\w-]+|x-[\w-]+):"
)
ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]*+\?[bqBQ]\?[^?]*+\?=(?:\s++(?==\?))?)++")
VERDICT = re.compile(
    r"(?i)(?:[\[{(*]++ ?(?:possible |suspected )?(?:spam|junk)\b[^\]})*]{0,20}[\]})*]+:?|^spam:) *"
)
LINK = re.compile(r"://(?:[^\s/@<>\"']{1,200}@)?([\w.%-]+)")
BLOCK_TAGS = {
    "p", "div", "br", "hr", "td", "th", "li", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6",
    "title", "table", "center", "blockquote", "pre", "option",
}  # fmt: skip
# Mail programs often name a charset and then write in a wider one.
WIDER_CHARSETS: dict[str, str] = {
    "iso-8859-1": "cp1252", "windows-874": "cp874", "iso-8859-8-i": "cp1255",
    "gb2312": "gb18030", "gbk": "gb18030", "x-gbk": "gb18030",
    "shift_jis": "cp932", "euc-kr": "cp949", "ks_c_5601-1987": "cp949",
}  # fmt: skip
TRANSFER = "content-transfer-encoding"
# No more of a message's HTML is parsed, since the time grows with the square of the tags' depth.
HTML_CHARACTERS = 2**18


def has_mail_columns(names: Collection[object]) -> bool:
    return all(name in names for name in MAIL_COLUMNS)


def is_mbox(head: bytes, suffix: str) -> bool:
    if suffix in (".mbox", ".eml"):
        return suffix == ".mbox"
    head = _without_lead(head.replace(_line_end(head), b"\n"))
    return bool(SEPARATOR.match(b"\n" + head)) and bool(re.match(rb".*\n[\w-]+:", head))


def is_mail(head: bytes, suffix: str) -> bool:
    """Return whether a file that starts so is one message or an mbox."""
    if suffix in (".eml", ".emlx") or is_mbox(head, suffix):
        return True
    head = _without_lead(head.replace(_line_end(head), b"\n"))
    if not re.match(rb"[\w-]+:|>?From ", head):
        return False
    found = {name.lower() for name in USUAL_HEADERS.findall(head[: _headers_end(head)])}
    return len(found) > 1 and not found <= {b"from", b"to", b"date"}  # A bank statement may start with these.


def _line_end(head: bytes) -> bytes:
    """Return the byte that ends lines. Old Mac programs use CR alone, which elsewhere ends no line."""
    head = head.strip()
    return b"\r" if b"\r" in head and b"\n" not in head else b"\n"


def _without_lead(data: bytes) -> bytes:
    return LEAD.sub(b"", data, count=1)


def _headers_end(data: bytes) -> int:
    """Return the start of the first line that is no header, unless more follow it before a blank line."""
    end = found.end() if (found := HEADERS.match(data)) else 0
    blank = BLANK_LINE.search(data, max(0, end - 1))
    return blank.start() + 1 if blank and USUAL_HEADERS.search(data, end, blank.start()) else end


def messages(file: ByteFile, mbox: bool) -> Iterator[tuple[bytes, float]]:
    """Yield each message, cut to the longest that is read, with the share of the file read so far."""
    pending, line_end = None, b""
    for chunk, progress, final in file.chunks(PARSED_BYTES):
        line_end = line_end or _line_end(chunk)
        if line_end != b"\n":
            chunk = chunk.replace(line_end, b"\n")
        pending = b"\n" * mbox + _without_lead(chunk) if pending is None else pending + chunk
        *whole, pending = SEPARATOR.split(pending) if mbox else [pending]
        if len(pending) > CELL_BYTES:  # The end stays, since a separator may start there.
            pending = pending[: CELL_BYTES - 2**12] + pending[-(2**12) :]
        for message in [*whole, pending] if final else whole:
            if not mbox:
                yield message, progress
            elif message.strip():
                yield message[1:].replace(b"\n>From ", b"\nFrom "), progress


def message_cells(data: bytes) -> dict[str, str]:
    """Return a message's cells by column: the `MAIL_COLUMNS`, and `message_id`."""
    try:
        return _cells(_original(_parsed(data)))
    except Exception:  # Whatever is wrong with one message, such as parts nested too deep, the run goes on.
        return dict.fromkeys(["message", "body"], _decoded(data, None))


def _parsed(data: bytes) -> Message:
    """Parse a message. The parser spends its time by the line, so it gets only the lines that need it."""
    end, message = _headers_end(data), Message()
    text = data.decode("ascii", "surrogateescape")
    headers = READ_HEADERS.findall("\n" + text[:end])
    body = text[end:].removeprefix("\r").removeprefix("\n")
    for name, value in headers:
        message.set_raw(name, value.rstrip())
    if message.get_content_maintype() in ("multipart", "message"):
        return email.message_from_string(
            "".join(f"{name}: {value}\n" for name, value in headers) + "\n" + body
        )
    message.set_payload(body)
    return message


def _original(message: Any) -> Any:
    """Return the message itself, where SpamAssassin has attached it to a report, as mail or as text."""
    for part in message.get_payload() if message.is_multipart() else []:
        if part.get_param("x-spam-type") == "original":
            inner = part.get_payload(0) if part.is_multipart() else _parsed(part.get_payload(decode=True))
            return _original(inner)
    return message


def _cells(message: Message) -> dict[str, str]:
    charset, raw = message.get_content_charset(), {name.lower(): value for name, value in message.raw_items()}

    def header(name: str) -> str:
        return _header_text(raw.get(name, ""), charset)

    texts, hosts, tags = [], [], []
    for part in _shown_parts(message):
        if transfer := part.get(TRANSFER):  # The library does not know an encoding with a space after it.
            part.replace_header(TRANSFER, str(transfer).strip())
        text = _decoded(
            part.get_payload(decode=True), charset if part is message else part.get_content_charset()
        )
        source = text
        if part.get_content_subtype() == "html":
            text, own_tags, source = _read_html(text)
            tags += own_tags
        hosts += [unquote(host).lower().strip(".") for host in LINK.findall(source)]
        texts.append(text)
    cells = {
        "sender": header("from"),
        "subject": VERDICT.sub("", header("subject")),
        "body": "\n".join(texts),
        "link_hosts": " ".join(dict.fromkeys(hosts)),
        "content_type": " ".join(dict.fromkeys(part.get_content_type() for part in message.walk())),
    }
    message_id = header("message-id")
    # How a message was made says much about who made it.
    making = [
        charset or "",
        *map(header, (TRANSFER, "x-mailer", "user-agent")),
        " ".join(dict.fromkeys(tags)),
        message_id.partition("@")[2],
    ]
    return {"message": "\n".join([*cells.values(), *making]), **cells, MESSAGE_ID: message_id}


def _shown_parts(part: Any) -> Iterator[Any]:
    """Yield the parts that hold text and are no attachment. A multipart that lacks its boundaries is one."""
    if part.get_content_disposition() == "attachment":
        return
    if part.is_multipart():
        for inner in part.get_payload():
            if not inner.get_filename():
                yield from _shown_parts(inner)
    elif part.get_content_maintype() in ("text", "multipart"):
        yield part


def _header_text(raw: str, charset: str | None) -> str:
    if not raw.isascii():  # This is against the rules, and most likely in the body's charset.
        raw = _decoded(raw.encode("ascii", "surrogateescape"), charset)
    return " ".join(ENCODED_WORDS.sub(_decoded_words, raw).split())


def _decoded_words(words: re.Match[str]) -> str:
    try:
        return "".join(_decoded(*piece) for piece in email.header.decode_header(words[0]))
    except email.errors.HeaderParseError:
        return words[0]


def _decoded(data: bytes | str, charset: str | None) -> str:
    if isinstance(data, str):
        return data
    if charset and charset != "us-ascii":  # Programs write us-ascii when they do not know.
        with suppress(LookupError, ValueError):
            return data.decode(WIDER_CHARSETS.get(charset, charset), "replace")
    return data.decode(_undeclared_charset(data), "replace")


def _undeclared_charset(data: bytes) -> str:
    if not data.isascii():
        with suppress(InputError):  # Bytes that are no text at all must not stop a run.
            # An odd length rules out UTF-16, which mail is not, and which any few bytes would fit.
            return choose_encoding("mail", data.ljust(len(data) | 1), None)
    return "ascii"


def _read_html(html: str) -> tuple[str, list[str], str]:
    """Return the text that a reader sees, the tags' names, and the source with its escapes undone."""
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(html[:HTML_CHARACTERS])
    source = (tree.html or "") + html[HTML_CHARACTERS:]
    nodes = tree.css("*")
    tags = [node.tag or "" for node in nodes]
    for node, tag in zip(nodes, tags, strict=True):
        if tag in BLOCK_TAGS:  # Other tags part no words, as on the screen.
            node.insert_before("\n")
            node.insert_after("\n")
    tree.strip_tags(["script", "style"])
    return tree.text(), tags, source
