"""Work out from an HTML element's attributes and inline style whether its text can be seen."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tallybayes._mail.colours import CLEAR, WHITE, Colour, blends_in, colour_of

ATTRIBUTES = ("style", "hidden", "open", "color", "bgcolor", "background", "text", "size")
BLOCKS = {
    "address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd", "details", "div",
    "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6",
    "header", "hr", "legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table",
    "td", "th", "ul",
}  # fmt: skip
_UNSHOWN = {"audio", "canvas", "datalist", "desc", "metadata", "video"}  # The text within these is not shown.
_GROWING = {"table", "td", "th"}  # These grow to hold their text, whatever size they are given.
_NO_SYNTAX = re.compile(r"""(?s)/\*.*?(?:\*/|\Z)|"[^"]*+"?|'[^']*+'?""")  # This matches comments and strings.
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f])\s?|(?=[g-z]))")
_IMPORTANT = re.compile(r"!\s*+important\s*+$")
_LENGTH = re.compile(r"([+-]?(?:\d{1,9}(?:\.\d*+)?|\.\d++))([a-z%]*+)")
_FONT_SIZE = re.compile(r"(?<![^ ])(?:0(?![^ /])|[\d.]{1,12}+[a-z%]+)")
_NO_AREA = re.compile(r"rect\((?:[ ,]*+[01](?:px)?){4} *\)|inset\( *(?:50|100)% *\)|scale[xy]?\( *0 *[,)]")
_USUAL_PIXELS = 16.0
_PIXELS = {"px": 1, "": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 10, "vh": 8}
_OF_FONT = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01}
_LEGIBLE_PIXELS = 3  # Smaller letters, or a smaller box, show nothing that can be read.
_SCREEN_PIXELS = 500
_FAINT = 0.05  # This much opacity, or less, shows nothing.


class Look(NamedTuple):
    """Says how an element is shown. A colour that is not known is None."""

    is_block: bool = True
    # An element inherits the rest, and may set them again.
    visible: bool = True
    font_pixels: float = _USUAL_PIXELS
    colour: Colour | None = None
    background: Colour | None = WHITE

    @property
    def shows_text(self) -> bool:
        legible = self.font_pixels >= _LEGIBLE_PIXELS and not blends_in(self.colour, self.background)
        return self.visible and legible


def look_of(tag: str, attributes: Mapping[str, str], outer: Look) -> Look | None:
    """Return how an element within another looks, or None if nothing in it can be seen."""
    is_block, (_, visible, pixels, colour, background) = tag in BLOCKS, outer
    style = _presentation(tag, attributes) | _declarations(attributes.get("style", ""))
    if "display" in style:
        is_block = style["display"] not in ("inline", "contents")
    if style and _is_removed(style, is_block and tag not in _GROWING):
        return None
    if style.get("visibility") in ("visible", "hidden", "collapse"):
        visible = style["visibility"] == "visible"
    if style.get("font-size", "inherit") != "inherit":
        own = _pixels(style["font-size"], pixels)
        pixels = _USUAL_PIXELS if own is None or own < 0 else own
    if style.get("color", "inherit") != "inherit":
        colour = colour_of(style["color"])
    if style.get("background", "none") != "none" and (behind := colour_of(style["background"])) != CLEAR:
        background = behind
    return Look(is_block, visible, pixels, colour, background)


def _presentation(tag: str, attributes: Mapping[str, str]) -> dict[str, str]:
    """Return the style that an element's tag and its other attributes stand for."""
    is_hidden = "hidden" in attributes or tag in _UNSHOWN or (tag == "dialog" and "open" not in attributes)
    style = {
        "display": "none" * is_hidden,
        "color": "blue" if tag == "a" else attributes.get({"font": "color", "body": "text"}.get(tag, "")),
        "background": "url()" if attributes.get("background") else attributes.get("bgcolor"),
        "font-size": "medium" * (tag == "table" or (tag == "font" and "size" in attributes)),
    }
    return {name: value.strip().lower() for name, value in style.items() if value}


def _declarations(written: str) -> dict[str, str]:
    """Return a style's values by property. A later one overrules an earlier one, unless that is important."""
    if not written:
        return {}
    written = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "", written.lower())
    usual: dict[str, str] = {}
    important: dict[str, str] = {}
    for name, _, rest in (each.partition(":") for each in _NO_SYNTAX.sub("", written).split(";")):
        name, (value, marks) = name.strip(), _IMPORTANT.subn("", rest)
        if name == "font" and (size := _FONT_SIZE.search(value)):
            name, value = "font-size", size[0]
        elif name == "background-image" and "(" in value:  # A picture lies over any colour.
            important["background"] = value
        elif name == "background-color":
            name = "background"
        if value := value.strip():
            (important if marks else usual)[name] = value
    return usual | important


def _is_removed(style: Mapping[str, str], is_box: bool) -> bool:
    """Return whether a style hides an element and all within it. Only a box can be sized and clipped."""

    def lengths(*names: str) -> list[float]:
        found = (_pixels(style[name], _USUAL_PIXELS, _SCREEN_PIXELS) for name in names if name in style)
        return [each for each in found if each is not None]

    if style.get("display") == "none" or _is_faint(style.get("opacity", "")):
        return True
    position, shifts = style.get("position"), lengths("margin-left")
    if position in ("absolute", "fixed", "relative"):
        shifts += [*lengths("left", "top"), *(-each / 4 for each in lengths("right", "bottom"))]
    if is_box or position in ("absolute", "fixed"):
        shifts += lengths("text-indent", "margin-top")
        clips = any(
            style.get(name) in ("hidden", "clip") for name in ("overflow", "overflow-x", "overflow-y")
        )
        sizes = lengths("height", "max-height", "width", "max-width") if clips else []
        shapes = (style.get(name, "") for name in ("clip", "clip-path", "transform"))
        if any(0 <= each < _LEGIBLE_PIXELS for each in sizes) or any(map(_NO_AREA.match, shapes)):
            return True
    return any(each <= -_SCREEN_PIXELS for each in shifts)


def _is_faint(opacity: str) -> bool:
    found = _LENGTH.fullmatch(opacity)
    return found is not None and float(found[1]) <= _FAINT * (100 if found[2] else 1)


def _pixels(length: str, font_pixels: float, whole: float | None = None) -> float | None:
    """Return a length in pixels, or None. A percentage is of the `whole`, or else of the font's size."""
    if not (found := _LENGTH.fullmatch(length)):
        return None
    unit = found[2]
    scale = _PIXELS.get(unit) or _OF_FONT.get(unit, 1) * ((unit == "%" and whole) or font_pixels)
    return float(found[1]) * scale
