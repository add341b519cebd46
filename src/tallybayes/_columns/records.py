"""One spelling for a list or a record, whether JSON, Python or NumPy printed it."""

import re
from collections.abc import Callable

_TOKEN = re.compile(
    r"""(?P<gap>[\s,)]++|(?:array|Decimal|np\.\w+)\(|dtype=\w+)"""
    r"""|(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    r"|(?P<bare>(?i:-?\d[\d.]*+(?:e[+-]?\d+)?|true|false|-?inf(?:inity)?|nan)(?![\w+-]))"
    r"|(?P<null>null|None)|(?P<mark>[][{}:])|.",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:x[\da-f]{2}|u[\da-fA-F]{4}|U000[\da-f]{5}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_NULL = "null"
_LONGEST = 10_000  # a longer cell is no category, and would be slow to read


def respelt(text: str, key: Callable[[str], str | None]) -> str:
    """The list or record with its items as `key` spells them. Any other text comes back as it is.

    A Parquet struct puts keys in one order and fills in absent ones, so neither order nor nulls count.
    Nor do the quotes around a number, which a JSON file's nested cells are given.
    """
    if not text.startswith(("[", "{")) or not text.endswith(("]", "}")) or len(text) > _LONGEST:
        return text
    opened: list[list[str]] = [[]]
    for token in _TOKEN.finditer(text):
        kind, word = token.lastgroup, token[0]
        if kind in ("string", "bare"):
            item = key(_ESCAPE.sub(_unescaped, word[1:-1]) if kind == "string" else word) or ""
            opened[-1].append(_NULL if item in ("nan", "NaN") else repr(item))
        elif kind == "null" or word == ":":
            opened[-1].append(_NULL if kind == "null" else word)
        elif word in ("[", "{"):
            opened.append([word])
        elif word in ("]", "}") and len(opened) > 1 and (whole := _closed(opened.pop(), word)):
            opened[-1].append(whole)
        elif kind != "gap":
            return text
    return opened[0][0] if len(opened) == len(opened[0]) == 1 else text


def _closed(parts: list[str], closing: str) -> str | None:
    opening, *items = parts
    if opening + closing == "[]" and ":" not in items:
        return f"[{', '.join(items)}]"
    if opening + closing != "{}" or len(items) % 3 or set(items[1::3]) - {":"}:
        return None
    pairs = sorted(zip(items[::3], items[2::3], strict=True))
    return "{" + ", ".join(f"{name}: {value}" for name, value in pairs if value != _NULL) + "}"


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[0][1:]
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)
