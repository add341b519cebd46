"""Guess the encoding of some bytes, among those that files and mail are usually written in."""

import codecs
from typing import Any

ENCODINGS = [
    "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32",
    "cp1252", "cp1250", "cp1254", "cp1251", "gb18030", "cp950", "cp932", "cp949",
]  # fmt: skip
_PLAIN_ASCII = b"\t\n\r" + bytes(range(0x20, 0x7F))  # Text of these alone needs no guess.
_MESS = 3.5  # Cells are messier than the prose that the library expects. UTF-16 read as UTF-8 scores 4.
_HANDICAP = 0.005  # The library takes so little mess for a tie, which cp1250 would win by its name.


def guess_encoding(data: bytes, among: list[str] = ENCODINGS) -> str | None:
    """Return the codec of bytes that end with a whole character, or None if none of the encodings fits."""
    if "utf_8" in among and not data.translate(None, _PLAIN_ASCII):
        return "utf-8"
    from charset_normalizer import from_bytes

    fits = from_bytes(data, steps=64, threshold=_MESS, cp_isolation=among, preemptive_behaviour=False)
    # The library ranks by language, which would take the UTF-8 of "£5" or "määrä" for Russian or Korean.
    guess = min(fits, key=_rank, default=None)
    # Of the encodings that read these bytes alike, the commonest is likeliest to read the rest of a file.
    return (
        None if guess is None else codecs.lookup(min(guess.could_be_from_charset, key=ENCODINGS.index)).name
    )


def _rank(fit: Any) -> tuple[bool, float]:
    """Put UTF-8 first, and then the cleanest and most fluent text. The look-alikes of cp1252 lose ties."""
    names = set(fit.could_be_from_charset)
    return "utf_8" not in names, fit.chaos - fit.coherence / 5 + _HANDICAP * (names <= {"cp1250", "cp1254"})
