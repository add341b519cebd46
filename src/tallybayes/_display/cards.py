"""Work out the geometry and the wording of the cards that say what each column's values predict."""

import math
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np

from tallybayes._columns.dates import DAY, spelt
from tallybayes._display.charts import LETTER, PlotArea, Scale
from tallybayes._tasks.cards import Card, column_title
from tallybayes._tasks.cards.sentences import Wording, listed
from tallybayes._tasks.cards.views import Curve
from tallybayes._types import Label

_LEFT, _RIGHT, _TOP, _BOTTOM = 34, 316, 6, 96  # The lines are drawn between these pixels.
_FLOOR, _TALLEST, _BARS = 120, 17, 47  # Below them, so many bars of rows stand on this pixel.
_TOPS = (0.002, 0.01, 0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)
_TIME_STEPS = {"m": (1, 5, 15, 30), "h": (1, 3, 6, 12), "D": (1, 2, 7, 14), "M": (1, 3, 6), "Y": (1, 2, 5)}
_MOST_TICKS = 12
_CLASS_WIDTHS = {1: 62, 2: 62, 3: 50, 4: 41}
_NAMED_PARTNERS = 3


class Chart(NamedTuple):
    """A chart has lines of shares above bars of rows, in pixels."""

    frame: PlotArea
    lines: dict[int, str]  # These are SVG points, by the index of the class.
    bars: str  # This is an SVG path.
    ticks: list[tuple[float, str]]


def chart_of(curve: Curve) -> Chart:
    """Lay a curve out. The height runs from zero to a round share."""
    highest = max(own.max() for own in curve.shares.values())
    x = Scale(*curve.extent, _LEFT, _RIGHT)
    frame = PlotArea(x, Scale(0, next(top for top in _TOPS if top >= highest), _BOTTOM, _TOP))
    lines = {k: frame.line(curve.points, own) for k, own in curve.shares.items()}
    return Chart(frame, lines, _bars(curve, x), _ticks(curve, x))


def _bars(curve: Curve, x: Scale) -> str:
    """Draw a histogram of the rows. A bar that has any rows can be seen."""
    bars = _BARS if curve.part in (None, "time") else round(x.high - x.low)
    rows = np.diff(np.interp(np.linspace(x.low, x.high, bars + 1), curve.bounds, curve.below))
    heights = np.where(rows > 1e-6, np.maximum(rows / (rows.max() or 1) * _TALLEST, 1), 0)
    width = (_RIGHT - _LEFT) / bars
    boxes = (
        f"M{_LEFT + i * width:.1f},{_FLOOR}v-{height:.1f}h{width * 0.85:.1f}V{_FLOOR}z"
        for i, height in enumerate(heights.tolist())
        if height
    )
    return "".join(boxes)


def _ticks(curve: Curve, x: Scale) -> list[tuple[float, str]]:
    if curve.part is None:
        return x.exponential_ticks() if curve.logarithmic else x.ticks()
    if curve.part == "time":
        return _time_ticks(x)
    values = range(math.ceil(x.low), math.floor(x.high) + 1)
    ticks = [(float(each), spelt(each, curve.part)) for each in values]
    ticks = [(value, label if label[0].isdigit() else label[:3]) for value, label in ticks]
    steps = (1, 3, 6) if curve.part == "hour" else (1, 2, 5, 10, 20, 50)
    choices = ([each for each in ticks if (each[0] - (curve.part == "month")) % step == 0] for step in steps)
    return next((own for own in choices if _fit(own, x)), [])


def _fit(ticks: list[tuple[float, str]], x: Scale) -> bool:
    return len(ticks) < 2 or x(ticks[1][0]) - x(ticks[0][0]) >= LETTER * (len(ticks[0][1]) + 1.5)


def _time_ticks(x: Scale) -> list[tuple[float, str]]:
    """Return ticks at whole years, months, days, hours or minutes, as many as there is room for."""
    steps = [(unit, step) for unit, own in _TIME_STEPS.items() for step in own]
    for unit, step in [*steps, *(("Y", 10 * step) for step in (1, 2, 5, 10, 50, 200))]:
        first, last = np.array([x.low, x.high], "i8").astype("M8[s]").astype(f"M8[{unit}]").astype("i8")
        if (last - first) // step > _MOST_TICKS:
            continue
        moments = np.arange(first - first % step, last + 1, step).astype(f"M8[{unit}]")
        labels = np.datetime_as_string(moments.astype("M8[m]") if unit == "h" else moments).tolist()
        if unit in "mh":
            labels = [each[-5:] if x.high - x.low <= DAY else each[5:].replace("T", " ") for each in labels]
        seconds = moments.astype("M8[s]").astype(float).tolist()
        if _fit(ticks := [each for each in zip(seconds, labels, strict=True) if each[0] >= x.low], x):
            return ticks
    return []


def class_width(classes: list[Label]) -> int:
    """Return the pixels of each class's column in a table, or 0 if the classes are too many for that."""
    return _CLASS_WIDTHS.get(len(classes), 0)


def _width(text: str) -> float:
    """Estimate the pixels of a table's text. Capitals are wider, and Chinese characters wider still."""
    return sum(12 if east_asian_width(each) in "WF" else 9 if each.isupper() else LETTER for each in text)


def names_fit(classes: list[Label]) -> bool:
    """Return whether the classes' names fit at the heads of their columns."""
    return all(_width(str(label)) <= class_width(classes) - 2 for label in classes)


def remarks_on(card: Card, tuned: bool) -> list[Wording]:
    """Return the sentences that say why a card has no finding, and how the model uses its column."""
    remarks: list[Wording] = []
    if card.compared and not card.sentence and not card.too_few:
        what = "No class's average" if card.curves else "No value"
        remarks.append((f"{what} stands out clearly on its own.",))
    if (partners := card.read_with) and card.joint > card.importance / 2:
        amount = "All" if card.joint > 0.999 * card.importance else "Most"
        named = partners if len(partners) <= _NAMED_PARTNERS + 1 else partners[:_NAMED_PARTNERS]
        *names, rest = listed([*map(column_title, named)], len(partners) - len(named))
        remarks.append((f"{amount} of its evidence comes from reading it together with ", *names, f"{rest}."))
    if tuned and not card.importance:
        remarks.append(("Tuning found that it adds nothing to the other columns, so predictions ignore it.",))
    return remarks
