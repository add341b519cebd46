"""Guess the encoding of some bytes, among those that files and mail are usually written in."""

import codecs

ENCODINGS = [
    "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32",
    "cp1252", "cp1251", "gb18030", "cp950", "cp932", "cp949",
]  # fmt: skip
_MESS = 3.5  # Cells are messier than the prose that the library expects. UTF-16 read as UTF-8 scores 4.


def guess_encoding(data: bytes, among: list[str] = ENCODINGS) -> str | None:
    """Return the codec of bytes that end with a whole character, or None if none of the encodings fits."""
    from charset_normalizer import from_bytes

    fits = from_bytes(data, steps=64, threshold=_MESS, cp_isolation=among, preemptive_behaviour=False)
    # The library ranks by language, which would take the UTF-8 of "£5" or "määrä" for Russian or Korean.
    guess = min(fits, key=lambda fit: "utf_8" not in fit.could_be_from_charset, default=None)
    return None if guess is None else codecs.lookup(guess.encoding).name
