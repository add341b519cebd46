"""Read what an HTML part shows: its visible words and links, its tags, and whether it hides text."""

import re
from dataclasses import dataclass, field
from typing import Any

from tallybayes._mail import styles
from tallybayes._mail.allowance import Allowance, Work

_BLOCKS = {
    "p", "div", "br", "hr", "td", "th", "li", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6", "table",
    "center", "blockquote", "pre", "option", "section", "article", "header", "footer", "caption", "button",
}  # fmt: skip
# Browsers copy the first of these into each later paragraph, and search the last one for each option.
# Either can take minutes or gigabytes, so the parser gets them under names that mean nothing to it.
_RENAMED = {
    "a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u",
    "selectedcontent", "select",
}  # fmt: skip
_PREFIX = "x-"
# These hold no tags, and show nothing.
_NO_MARKUP = ("script", "style", "title", "iframe", "noembed", "noframes")
_LINKS = ("href", "src", "action", "background")
_READ_ATTRIBUTES = {*styles.ATTRIBUTES, *_LINKS, "alt"}

_VALUE = r"""\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)"""
_ATTRIBUTE = re.compile(rf"(?a)([^\s/>][^\s/>=]*+)((?:{_VALUE})?)")
_ATTRIBUTES = rf"(?:[\s/]++|[^>][^\s/>=]*+(?:{_VALUE})?)*+"
# This matches what is never shown, a comment, a tag, or another declaration, each as browsers delimit it.
_MARKUP = re.compile(
    rf"(?ais)<(?P<unshown>{'|'.join(_NO_MARKUP)})(?=[\s/>]){_ATTRIBUTES}(?<!/)"
    rf".*?(?:</(?P=unshown)(?=[\s/>]){_ATTRIBUTES}>?|\Z)"
    r"|<!(?=--).*?(?:--!?>|\Z)"
    rf"|<(?P<end>/?)(?P<tag>[a-z][^\s/>]*+)(?P<attributes>{_ATTRIBUTES})>?"
    r"|<[!?/][^>]*+>?"
)
_PREHEADER_LETTERS = 200


@dataclass
class Page:
    """Holds what was read of some HTML."""

    pieces: list[str] = field(default_factory=list)  # These are the visible texts.
    links: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    shows_words: bool = False
    # So many letters are hidden before the first visible word, and after it.
    hidden_before: int = 0
    hidden_after: int = 0

    @property
    def text(self) -> str:
        return re.sub(r" ?\n\s*+", "\n", re.sub(r"  +", " ", "".join(self.pieces))).strip()

    @property
    def has_preheader(self) -> bool:
        """Whether it starts with a short hidden text, which honest senders write for the list of messages."""
        return 0 < self.hidden_before <= _PREHEADER_LETTERS

    @property
    def hides_text(self) -> bool:
        return self.hidden_before > _PREHEADER_LETTERS or self.hidden_after > 0

    def add(self, text: str, shown: bool) -> None:
        if shown:
            self.pieces.append(re.sub(r"\s++", " ", text))
            self.shows_words = self.shows_words or bool(_letters(text))
        elif self.shows_words:
            self.hidden_after += _letters(text)
        else:
            self.hidden_before += _letters(text)


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))


def read_html(html: str, allowance: Allowance) -> Page:
    """Read HTML as a browser would show it with no style sheet, and with its pictures' `alt` texts."""
    from selectolax.lexbor import LexborHTMLParser

    # A style sheet may give the page any background.
    page, outermost = Page(), styles.Look(background=None) if "<style" in html.lower() else styles.Look()
    # Each node waits with the look of its parent, which is None if that is hidden. None ends a block.
    waiting: list[tuple[Any, styles.Look | None]] = [
        (LexborHTMLParser(_bounded(html, allowance)).root, outermost)
    ]
    while waiting:
        node, look = waiting.pop()
        if node is None:
            page.pieces.append("\n")
        elif node.tag == "-text":
            page.add(node.text_content, look is not None and look.shows_text)
        else:
            tag = node.tag.removeprefix(_PREFIX)
            attributes = {name: value or "" for name, value in node.attributes.items()}
            if look := look and styles.look_of(tag, attributes, look):
                page.tags.append(tag)
                page.links += [attributes[name] for name in _LINKS if name in attributes]
                if tag in _BLOCKS:  # Other tags part no words, as on the screen.
                    page.pieces.append("\n")
                    waiting.append((None, None))
            if tag == "img" and "alt" in attributes:
                page.add(f" {attributes['alt']} ", look is not None and look.visible)
            waiting += [(child, look) for child in reversed([*node.iter(include_text=True)])]
    return page


def _bounded(html: str, allowance: Allowance) -> str:
    """Rewrite HTML so that it is quick to parse: few tags, few attributes, and no other markup."""
    pieces, start = [], 0
    for found in _MARKUP.finditer(html):
        pieces.append(html[start : found.start()].replace("<", "&lt;"))
        start = found.end()
        if found["tag"]:
            pieces.append(_bounded_tag(found) if allowance.take(Work.TAGS) else " ")
    return "".join([*pieces, html[start:].replace("<", "&lt;")])


def _bounded_tag(found: re.Match[str]) -> str:
    tag = found["tag"].lower()
    attributes = _ATTRIBUTE.findall(found["attributes"])
    kept = "".join(f" {name}{value}" for name, value in attributes if name.lower() in _READ_ATTRIBUTES)
    return f"<{found['end']}{_PREFIX * (tag in _RENAMED or tag in _NO_MARKUP)}{tag}{kept} >"
