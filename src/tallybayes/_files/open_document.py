"""Read the durations of an ods workbook, which stores them as it does times of day."""

import datetime
import re
import zipfile
from bisect import bisect_right
from typing import Any
from xml.parsers import expat

_CONTENT = "content.xml"
_TIME_OF_DAY = re.compile(r"PT([01]?\d|2[0-3])H[0-5]?\dM[0-5]?\d(\.\d+)?S")
_AMOUNT = r"(\d{1,9}(?:\.\d+)?)"
_DURATION = re.compile(rf"(-?)P(?=.)(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?")
_SECONDS = (86_400, 3_600, 60, 1)  # These belong to the amounts of `_DURATION`.


def duration_columns(path: str, sheet: str) -> list[range]:
    """Return the columns with a time that is no time of day, or whose format counts hours past 24.

    A workbook of another format has none.
    """
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        if _CONTENT not in archive.namelist() or b"time-value" not in (content := archive.read(_CONTENT)):
            return []
    finder, parser = _Finder(sheet), expat.ParserCreate()
    parser.StartElementHandler = finder.meet
    parser.Parse(content, False)
    return list(finder.found)


class _Finder:
    """Follows the elements of a document, in which styles come first and each table lists its columns."""

    def __init__(self, sheet: str) -> None:
        self.sheet, self.inside, self.column = sheet, False, 0
        self.found = set[range]()
        self.styles = set[str]()  # These formats, and the cell styles that use them, show durations.
        self.ends: list[int] = []  # Each run of columns ends here, and gives its cells a default style.
        self.defaults: list[str] = []

    def meet(self, tag: str, own: dict[str, str]) -> None:
        if (
            own.get("number:truncate-on-overflow") == "false"
            or own.get("style:data-style-name") in self.styles
        ):
            self.styles.add(own.get("style:name", "?"))
        elif tag == "table:table":
            self.inside, self.ends, self.defaults = own.get("table:name") == self.sheet, [], []
        elif tag == "table:table-row":
            self.column = 0
        elif tag == "table:table-column":
            self.ends.append(sum(self.ends[-1:]) + _repeats(own))
            self.defaults.append(own.get("table:default-cell-style-name", ""))
        elif self.inside and tag in ("table:table-cell", "table:covered-table-cell"):
            first, self.column = self.column, self.column + _repeats(own)
            if time := own.get("office:time-value"):
                run = bisect_right(self.ends, first)
                style = own.get("table:style-name", "".join(self.defaults[run : run + 1]))
                if style in self.styles or not _TIME_OF_DAY.fullmatch(time):
                    self.found.add(range(first, self.column))


def _repeats(attributes: dict[str, str]) -> int:
    return int(attributes.get("table:number-columns-repeated", 1))


def as_duration(cell: Any) -> Any:
    """Return a cell of a column of durations as a number of seconds, or as it is if it holds no time."""
    if type(cell) is datetime.time:
        cell = cell.strftime("PT%HH%MM%S.%fS")
    if type(cell) is not str or not (parts := _DURATION.fullmatch(cell)):
        return cell
    sign, *amounts = parts.groups("0")
    seconds = sum(float(sign + amount) * size for amount, size in zip(amounts, _SECONDS, strict=True))
    return round(seconds, 3)  # Other formats come in milliseconds too, which hides rounding errors.
