"""Choose the codec that turns a file's bytes into text."""

import codecs

from tallybayes._errors import InputError, quoted

ENCODINGS = [
    "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32",
    "cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949",
]  # fmt: skip
_MESS = 3.5  # cells are messier than the prose that the library expects; UTF-16 read as UTF-8 scores 4


def choose_encoding(name: str, data: bytes, given: str | None) -> str:
    """The codec that the user gave, or else that of `data`, which must end with a whole character."""
    if given:
        try:
            "a".encode(given)
        except (LookupError, UnicodeError):
            raise InputError(
                f"--encoding {quoted(given)} is not known. Try utf-8, cp1252, gb18030 or utf-16."
            ) from None
        return codecs.lookup(given).name
    from charset_normalizer import from_bytes

    fits = from_bytes(data, steps=64, threshold=_MESS, cp_isolation=ENCODINGS, preemptive_behaviour=False)
    # The library ranks by language, which would take the UTF-8 of "£5" or "määrä" for Russian or Korean.
    guess = min(fits, key=lambda fit: "utf_8" not in fit.could_be_from_charset, default=None)
    if guess is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8, or give --encoding.")
    return codecs.lookup(guess.encoding).name


def decoded(name: str, data: bytes, given: str | None = None) -> tuple[str, str]:
    """A whole file's text, and its encoding."""
    encoding = choose_encoding(name, data, given)
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except UnicodeError:
        raise InputError(f"{name} is not valid {encoding}. Save it as UTF-8, or give --encoding.") from None
