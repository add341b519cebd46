"""Read the colours of HTML and CSS, as far as it takes to tell that a text cannot be seen."""

import re

Colour = tuple[int, ...]  # These are the amounts of red, green and blue.

CLEAR: Colour = ()
WHITE: Colour = (255, 255, 255)
_NAMED = {
    "transparent": "#0000", "white": "#fff", "black": "#000", "silver": "#c0c0c0", "gray": "#808080",
    "red": "#f00", "lime": "#0f0", "blue": "#00f", "yellow": "#ff0", "aqua": "#0ff", "fuchsia": "#f0f",
    "maroon": "#800000", "green": "#008000", "navy": "#000080", "olive": "#808000", "teal": "#008080",
    "purple": "#800080", "snow": "#fffafa", "ghostwhite": "#f8f8ff", "whitesmoke": "#f5f5f5",
}  # fmt: skip
_HEX = re.compile(r"#([0-9a-f]{3,4})|#?([0-9a-f]{6}(?:[0-9a-f]{2})?)")
_RGB = re.compile(r"(?a)rgba?\( *(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})(?:[, /]+(\d?\.?\d+))? *\)")
_ALIKE = 12  # Amounts, out of 255, look the same if they differ by no more.


def colour_of(written: str) -> Colour | None:
    """Return a colour, or None for a picture, a colour that lets another through, or an unknown one."""
    if found := _HEX.fullmatch(_NAMED.get(written, written)):
        red, green, blue, opacity, *_ = *bytes.fromhex(found[2] or re.sub("(.)", r"\1\1", found[1])), 255
    elif found := _RGB.fullmatch(written):
        red, green, blue, opacity = *map(int, found.groups()[:3]), int(255 * min(1, float(found[4] or 1)))
    else:
        return None
    return CLEAR if opacity <= _ALIKE else (red, green, blue) if opacity >= 255 - _ALIKE else None


def blends_in(text: Colour | None, background: Colour | None) -> bool:
    """Return whether a text of one colour is known to be invisible on another."""
    if text and background:
        return all(abs(a - b) <= _ALIKE for a, b in zip(text, background, strict=True))
    return text == CLEAR
