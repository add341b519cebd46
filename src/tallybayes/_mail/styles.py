"""Work out from an HTML element's attributes and inline style whether its text can be seen."""

import re
from collections.abc import Mapping
from typing import NamedTuple

Colour = tuple[int, ...] | str  # These are the amounts of red, green and blue, or else a name.

ATTRIBUTES = ("style", "hidden", "open", "color", "bgcolor", "background", "text", "size")
_UNSHOWN = {"audio", "canvas", "datalist", "desc", "metadata", "video"}  # The text within these is not shown.
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_CLEAR = "transparent"
_NAMED: dict[str, Colour] = {"white": _WHITE, "black": _BLACK, _CLEAR: _CLEAR}
_COMMENT = re.compile(r"(?s)/\*.*?(?:\*/|\Z)")
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f])\s?|(?=[g-z]))")
_LENGTH = re.compile(r"([+-]?(?:\d{1,9}(?:\.\d*+)?|\.\d++))([a-z%]*+)")
_FONT_SIZE = re.compile(r"(?<![^ ])(?:0(?![^ /])|[\d.]{1,12}+[a-z%]+)")
_HEX = re.compile(r"#?([0-9a-f]{3}|[0-9a-f]{6})")
_RGB = re.compile(r"rgba?\( *(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})(?:[, /]+([\d.]+%?))? *\)")
_USUAL_PIXELS = 16.0
_PIXELS = {"px": 1, "": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 10, "vh": 8}
_OF_FONT = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01}
_LEGIBLE_PIXELS = 3  # Smaller letters, or a smaller box, show nothing that can be read.
_OFF_SCREEN_PIXELS = 500
_FAINT = 0.05  # This much opacity, or less, shows nothing.
_ALIKE = 12  # Colours look the same if none of their three amounts differs by more.


class Look(NamedTuple):
    """Holds what an element inherits and may set again. A colour that is not known is None."""

    visible: bool = True
    font_pixels: float = _USUAL_PIXELS
    colour: Colour | None = None
    background: Colour | None = _WHITE

    @property
    def shows_text(self) -> bool:
        return self.visible and self.font_pixels >= _LEGIBLE_PIXELS and not self._blends_in

    @property
    def _blends_in(self) -> bool:
        text, behind = self.colour, self.background
        if isinstance(text, tuple) and isinstance(behind, tuple):
            return all(abs(a - b) <= _ALIKE for a, b in zip(text, behind, strict=True))
        return text is not None and text in (_CLEAR, behind)


def look_of(tag: str, attributes: Mapping[str, str], outer: Look) -> Look | None:
    """Return how an element within another looks, or None if nothing in it can be seen."""
    if not (style := _presentation(tag, attributes) | _declarations(attributes.get("style", ""))):
        return outer
    if _is_removed(style):
        return None
    visible, pixels, colour, background = outer
    if style.get("visibility") in ("visible", "hidden", "collapse"):
        visible = style["visibility"] == "visible"
    if style.get("font-size", "inherit") != "inherit":
        own = _pixels(style["font-size"], pixels)
        pixels = _USUAL_PIXELS if own is None else own
    if style.get("color", "inherit") != "inherit":
        colour = _colour(style["color"])
    if (behind := _colour(style.get("background", "none"))) not in ("none", "inherit", _CLEAR):
        background = behind
    return Look(visible, pixels, colour, background)


def _presentation(tag: str, attributes: Mapping[str, str]) -> dict[str, str]:
    """Return the style that an element's tag and its other attributes stand for."""
    is_hidden = "hidden" in attributes or tag in _UNSHOWN or (tag == "dialog" and "open" not in attributes)
    style = {
        "display": "none" * is_hidden,
        "color": "blue" if tag == "a" else attributes.get({"font": "color", "body": "text"}.get(tag, "")),
        "background": "url()" if attributes.get("background") else attributes.get("bgcolor"),
        "font-size": "medium" * (tag == "font" and "size" in attributes),
    }
    return {name: value.strip().lower() for name, value in style.items() if value}


def _declarations(written: str) -> dict[str, str]:
    """Return a style's values by property. A later one overrules an earlier one, unless that is important."""
    written = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "", written.lower())
    usual: dict[str, str] = {}
    important: dict[str, str] = {}
    for name, _, rest in (each.partition(":") for each in _COMMENT.sub("", written).split(";")):
        name, (value, mark, _) = name.strip(), rest.partition("!")
        if name == "font" and (size := _FONT_SIZE.search(value)):
            name, value = "font-size", size[0]
        elif name == "background-image" and "(" in value:
            important["background"] = value
        elif name == "background-color":
            name = "background"
        if value := value.strip():
            (important if mark else usual)[name] = value
    return usual | important


def _is_removed(style: Mapping[str, str]) -> bool:
    """Return whether a style hides an element and all within it, whatever their own styles are."""

    def least(*names: str) -> float:
        lengths = (_pixels(style[name], _USUAL_PIXELS, 500) for name in names if name in style)
        return min((each for each in lengths if each is not None), default=_OFF_SCREEN_PIXELS)

    clips = any(style.get(name) in ("hidden", "clip") for name in ("overflow", "overflow-x", "overflow-y"))
    offsets = ("left", "top") if style.get("position") in ("absolute", "fixed", "relative") else ()
    return (
        style.get("display") == "none"
        or _is_faint(style.get("opacity"))
        or (clips and least("height", "max-height", "width", "max-width") < _LEGIBLE_PIXELS)
        or least("text-indent", "margin-left", *offsets) <= -_OFF_SCREEN_PIXELS
        or bool(re.match(r"scale[xy]?\( *0 *[,)]", style.get("transform", "")))
        or bool(offsets and re.fullmatch(r"rect\((?:[ ,]*+[01](?:px)?){4} *\)", style.get("clip", "")))
    )


def _is_faint(opacity: str | None) -> bool:
    found = _LENGTH.fullmatch(opacity or "")
    return found is not None and float(found[1]) <= _FAINT * (100 if found[2] else 1)


def _pixels(length: str, font_pixels: float, whole: float | None = None) -> float | None:
    """Return a length in pixels, or None. A percentage is of the `whole`, or else of the font's size."""
    if not (found := _LENGTH.fullmatch(length)):
        return None
    unit = found[2]
    scale = _PIXELS.get(unit) or _OF_FONT.get(unit, 1) * ((unit == "%" and whole) or font_pixels)
    return float(found[1]) * scale


def _colour(written: str) -> Colour | None:
    """Return a colour, or None for a picture or anything else whose colour is not known."""
    if found := _HEX.fullmatch(written):
        return tuple(bytes.fromhex(found[1] if len(found[1]) == 6 else re.sub("(.)", r"\1\1", found[1])))
    if found := _RGB.fullmatch(written):
        return _CLEAR if _is_faint(found[4]) else tuple(map(int, found.groups()[:3]))
    return _NAMED.get(written, written) if written.isalpha() else None
