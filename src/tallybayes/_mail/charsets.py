"""Turn a message's bytes into text, by the charset that it names."""

import re
from dataclasses import dataclass

from tallybayes._encodings import ENCODINGS, guess_encoding
from tallybayes._mail.allowance import Allowance, Work

# A label may have a comment before or after it, and a language, as in `utf-8*en`.
_LABEL = re.compile(r"""(?a)(?:[\s"']|\([^)]*+\))*+([\w.:-]{0,40})""")
_CODECS = {
    # Browsers decode more of these charsets than Python's codecs of the same names do.
    "big5": "cp950", "gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext", "utf-16": "utf-16",
    # Mail programs write these labels, which browsers take otherwise or do not know.
    "big5-hkscs": "big5hkscs", "cp932": "cp932", "cp936": "gb18030", "cp949": "cp949", "cp950": "cp950",
    "hz-gb-2312": "hz", "iso-2022-kr": "iso2022_kr", "utf-7": "utf-7",
    # These name no charset. Mail programs write us-ascii when they do not know.
    "us-ascii": None, "replacement": None, "x-user-defined": None,
}  # fmt: skip
_SEVEN_BITS = "iso2022_jp_ext"  # This reads ASCII as it is, and the Japanese that escape codes write in it.
# Any few bytes would fit UTF-16 or UTF-32, which mail is not written in.
_EIGHT_BITS = [name for name in ENCODINGS if not name.startswith(("utf_16", "utf_32"))]


def bare_label(written: str) -> str:
    """Return a charset's label in lower case, without quotes, a comment or a language."""
    found = _LABEL.match(written)
    return found[1].lower() if found else ""


def _codec(label: str) -> str | None:
    """Return the codec that a bare label means, or None if it names no charset."""
    import webencodings

    if label in _CODECS or not (known := webencodings.lookup(label)):
        return _CODECS.get(label)
    return _CODECS.get(known.name, known.codec_info.name)


@dataclass(frozen=True)
class Decoder:
    """Decodes the pieces of one message."""

    allowance: Allowance
    came_as_text: bool  # If so, the message came as a string, and its bytes are that string in UTF-8.

    def written(self, data: bytes, label: str) -> str:
        """Decode bytes that stand in the message as they are."""
        return self.unpacked(data, "utf-8" if self.came_as_text and not data.isascii() else label)

    def unpacked(self, data: bytes, label: str) -> str:
        """Decode bytes that came out of base64 or another such form."""
        text = data.decode(_codec(bare_label(label)) or self._undeclared(data), "replace")
        return text.encode(errors="replace").decode()  # UTF-7 can spell half an emoji, which is no text.

    def _undeclared(self, data: bytes) -> str:
        if data.isascii():
            return _SEVEN_BITS
        return (self.allowance.take(Work.GUESSES) and guess_encoding(data, _EIGHT_BITS)) or "utf-8"
