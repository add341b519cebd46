"""Rewrite a stranger's HTML so that it is quick to parse: few tags, few attributes, and no other markup."""

import re

from tallybayes._mail import styles
from tallybayes._mail.allowance import Allowance, Work

LINKS = ("href", "src", "action", "background")
_READ_ATTRIBUTES = {*styles.ATTRIBUTES, *LINKS, "alt"}
# Browsers copy these into each later paragraph, and search the other two for each option. Either can take
# minutes or gigabytes, so the parser gets them with a prefix, under which they mean nothing to it.
_FORMATTING = {
    "a",
    "b",
    "big",
    "code",
    "em",
    "font",
    "i",
    "nobr",
    "s",
    "small",
    "strike",
    "strong",
    "tt",
    "u",
}
_RENAMED, PREFIX = {*_FORMATTING, "select", "selectedcontent"}, "x-"
_NESTED = (_FORMATTING | styles.BLOCKS) - {"br", "hr"}
_NEAR = 20  # An end tag's element is looked for among so many of the open ones.

_VALUE = r"""\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)"""
_ATTRIBUTE = re.compile(rf"(?a)([^\s/>][^\s/>=]*+)((?:{_VALUE})?)")
_ATTRIBUTES = rf"(?:[\s/]++|[^>][^\s/>=]*+(?:{_VALUE})?)*+"
# This matches an element that holds no tags, a comment, a tag or a declaration, as browsers delimit each.
_MARKUP = re.compile(
    r"(?ais)<title\s*+/>"  # SVG has such empty titles.
    rf"|<(?P<raw>script|style|title|iframe|noembed|noframes|textarea|xmp)(?=[\s/>]){_ATTRIBUTES}>?"
    rf"(?P<content>.*?)(?:</(?P=raw)(?=[\s/>]){_ATTRIBUTES}>?|\Z)"
    r"|<!(?=--).*?(?:--!?>|\Z)"
    rf"|<(?P<end>/?)(?P<tag>[a-z][^\s/>]*+)(?P<attributes>{_ATTRIBUTES})>?"
    r"|<[!?/][^>]*+>?"
)


def simplified(html: str, allowance: Allowance) -> tuple[str, str]:
    """Return HTML that shows the same text, and its style sheets."""
    pieces: list[str] = []
    sheets: list[str] = []
    unclosed: list[str] = []
    start = 0
    for found in _MARKUP.finditer(html):
        pieces.append(_escaped(html[start : found.start()]))
        start, raw = found.end(), (found["raw"] or "").lower()
        if raw == "style":
            sheets.append(found["content"])
        elif raw in ("textarea", "xmp"):
            pieces.append(_escaped(f" {found['content']} "))
        elif found["tag"] and not allowance.take(Work.TAGS):
            pieces.append(" ")
        elif found["end"]:
            pieces.append(_end_tag(found["tag"].lower(), unclosed))
        elif found["tag"]:
            pieces.append(_start_tag(found["tag"].lower(), found["attributes"], unclosed))
    return "".join([*pieces, _escaped(html[start:])]), "".join(sheets)


def _escaped(text: str) -> str:
    return text.replace("<", "&lt;")


def _start_tag(tag: str, attributes: str, unclosed: list[str]) -> str:
    before = _end_tag(tag, unclosed) if tag == "a" and tag in unclosed[-_NEAR:] else ""  # Links do not nest.
    if tag in _NESTED:
        unclosed.append(tag)
    found = _ATTRIBUTE.findall(attributes)
    kept = "".join(f" {name}{value}" for name, value in found if name.lower() in _READ_ATTRIBUTES)
    return f"{before}<{PREFIX * (tag in _RENAMED)}{tag}{kept} >"


def _end_tag(tag: str, unclosed: list[str]) -> str:
    """Return an end tag. That of a renamed element first ends the blocks in it, which would keep it open."""
    inner: list[str] = []
    if tag in (near := unclosed[: -_NEAR - 1 : -1]):
        inner = near[: near.index(tag)]
        if tag in _FORMATTING and "table" in inner:  # No such tag reaches out of a table.
            return ""
        del unclosed[-len(inner) - 1 :]
    blocks = (f"</{each}>" for each in inner if each in styles.BLOCKS and tag in _FORMATTING)
    return f"{''.join(blocks)}</{PREFIX * (tag in _RENAMED)}{tag}>"
