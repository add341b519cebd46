"""Put Latin letters back where a sender wrote others that look the same, to keep a filter from a word."""

import re

# Each Latin letter has the Cyrillic, Greek, Armenian and rare Latin letters that pass for it.
_ALIKE = {
    "a": "аαɑ", "b": "Ьƅ", "c": "сϲᴄ", "d": "ԁ", "e": "еҽ", "g": "ɡց", "h": "һհ", "i": "іιɩ", "j": "јϳ",
    "k": "кκ", "l": "ӏ", "n": "ոη", "o": "оοօσᴏ", "p": "рρ", "q": "ԛզ", "r": "г", "s": "ѕꜱ", "t": "т",
    "u": "υսᴜ", "v": "νѵᴠ", "w": "ԝѡᴡ", "x": "хχ", "y": "уγү", "z": "ᴢ",
    "A": "АΑ", "B": "ВΒ", "C": "СϹ", "E": "ЕΕ", "F": "Ϝ", "G": "Ԍ", "H": "НΗҺ", "I": "ІΙӀ", "J": "ЈͿ",
    "K": "КΚ", "L": "Լ", "M": "МΜϺ", "N": "Ν", "O": "ОΟՕ", "P": "РΡ", "Q": "Ԛ", "S": "ЅՏ", "T": "ТΤ",
    "U": "Ս", "V": "Ѵ", "W": "Ԝ", "X": "ХΧ", "Y": "УΥҮ", "Z": "Ζ",
}  # fmt: skip
_TO_LATIN = {ord(other): latin for latin, others in _ALIKE.items() for other in others}
_OTHERS = "".join(_ALIKE.values())
_LATIN = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f\u1e00-\u1eff"
# A word is a run of these alphabets' letters, marks and invisible characters.
_WORD = re.compile(f"[{_LATIN}{_OTHERS}\u0300-\u058f\u1f00-\u1fff\xad\u200b-\u200d\u2060\ufeff]+")
_ANY_LATIN, _ANY_OTHER = re.compile(f"[{_LATIN}]"), re.compile(f"[{_OTHERS}]")
_FOREIGN = re.compile("[\u0370-\u058f\u1f00-\u1fff]")


def in_latin(text: str) -> str:
    """Return a text with Latin letters for the look-alikes in each word that is otherwise Latin."""
    return _WORD.sub(_latin_word, text) if _ANY_OTHER.search(text) else text


def _latin_word(found: re.Match[str]) -> str:
    latin = found[0].translate(_TO_LATIN)
    return latin if _ANY_LATIN.search(found[0]) and not _FOREIGN.search(latin) else found[0]
