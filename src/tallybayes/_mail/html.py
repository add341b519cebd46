"""Read what an HTML part shows: its visible words and links, its tags, and whether it hides text."""

import re
from dataclasses import dataclass, field
from typing import Any

from tallybayes._mail.allowance import Allowance
from tallybayes._mail.markup import LINKS, PREFIX, simplified
from tallybayes._mail.styles import Look, look_of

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

    html, sheets = simplified(html, allowance)
    page, outermost = Page(), Look(background=None) if "background" in sheets.lower() else Look()
    # Each node waits with its parent's look, or None if that is hidden. A node of None ends a block.
    waiting: list[tuple[Any, Look | None]] = [(LexborHTMLParser(html).root, outermost)]
    while waiting:
        node, look = waiting.pop()
        if node is None:
            page.pieces.append("\n")
        elif node.tag == "-text":
            page.add(node.text_content, look is not None and look.shows_text)
        else:
            tag = node.tag.removeprefix(PREFIX)
            attributes = {name: value or "" for name, value in node.attributes.items()}
            if look := look and look_of(tag, attributes, look):
                page.tags.append(tag)
                page.links += [attributes[name] for name in LINKS if name in attributes]
                if look.is_block:  # Other elements part no words, as on the screen.
                    page.pieces.append("\n")
                    waiting.append((None, None))
            if tag == "img" and "alt" in attributes:
                page.add(f" {attributes['alt']} ", look is not None and look.visible)
            waiting += [(child, look) for child in reversed([*node.iter(include_text=True)])]
    return page
