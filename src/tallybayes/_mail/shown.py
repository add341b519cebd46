"""Gather what a mail program shows of a message's parts."""

import re

from tallybayes._mail.allowance import Allowance, Work
from tallybayes._mail.html import read_html
from tallybayes._mail.parts import Part

# This is the tag that another filter puts before a subject.
_VERDICT = re.compile(
    r"(?i)(?:(?<![\[{(*])[\[{(*]++ ?(?:possible |suspected )?(?:spam|junk)\b[^\]})*]{0,20}[\]})*]+:?"
    r"|^spam:) *"
)
# A sender could push the words past the limit with so many spaces or invisible characters.
_BLANKS = re.compile(r"[\s\xad\u034f\u200b-\u200f\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff]{20,}")
# The time to normalise a run of accents grows with the square of its length. ASCII, Han and Hangul end one.
_RUN_LETTERS = 250
_RUN = re.compile(rf"[^\0-\x7f\u3400-\ud7a3]{{1,{_RUN_LETTERS}}}")


def subject_of(message: Part) -> str:
    return _VERDICT.sub("", message.header("subject"))


class Shown:
    """Holds the texts of a message's body, with the links, HTML tags and signs that are in them."""

    def __init__(self, message: Part, allowance: Allowance) -> None:
        self._allowance = allowance
        self.texts: list[str] = []
        self.links: list[str] = []  # These are the addresses behind the links and pictures of HTML.
        self.tags: list[str] = []
        self.signs: list[str] = []
        self._read(message)

    def _add(self, text: str) -> None:
        text = self._allowance.cut(Work.VISIBLE_LETTERS, _BLANKS.sub(_one_blank, text).strip())
        self.texts += [_RUN.sub(_ended, text)] * bool(text)

    def _read(self, part: Part) -> None:
        self._add(part.name)
        if part.holds_message:
            for message in part.parts:
                self._add(f"{message.header('from')}\n{subject_of(message)}")
                self._read(message)
        elif part.parts:
            for each in _chosen(part.parts) if part.type == "multipart/alternative" else part.parts:
                self._read(each)
        elif part.type.startswith(("text/", "multipart/")) and not part.is_attachment:
            # A multipart that lacks its boundaries is shown as text.
            self._add(self._visible(part.text()) if part.type == "text/html" else part.text())

    def _visible(self, html: str) -> str:
        page = read_html(html, self._allowance)
        self.links += page.links
        self.tags += page.tags
        self.signs += ["hidden_preheader"] * page.has_preheader + ["hidden_text"] * page.hides_text
        return page.text


def _chosen(alternatives: list[Part]) -> list[Part]:
    """Return the last alternative that mail programs can show, which is the one that they do."""
    inline = (each for each in alternatives if not each.is_attachment)
    usual = [each for each in inline if each.type in ("text/plain", "text/html") or each.parts]
    return usual[-1:] or alternatives


def _one_blank(run: re.Match[str]) -> str:
    return " " * any(map(str.isspace, run[0]))


def _ended(run: re.Match[str]) -> str:
    """Return a run of characters that may be accents, with a line end after it if it is at the limit."""
    return run[0] + "\n" * (len(run[0]) == _RUN_LETTERS)
