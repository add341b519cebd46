"""Tell from a sample whether a column holds dates, and how it writes them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tallybayes._columns.cells import DIGIT, as_text, is_placeholder
from tallybayes._columns.column import Column
from tallybayes._columns.date_names import ENGLISH, MONTHS, other_languages
from tallybayes._columns.date_patterns import (
    LONGEST,
    guessed_pattern,
    has_numbers_of_date,
    normalised,
    shape_of,
)
from tallybayes._columns.dates import (
    BUDDHIST_ERA,
    BUDDHIST_YEARS,
    DateNotation,
    Fields,
    cell_text,
    day_order,
    fields_in,
    is_date,
    is_moment,
    looks_like_date,
    matched,
    note_word,
)
from tallybayes._columns.table import Table
from tallybayes._errors import InputError, note, quoted
from tallybayes._types import Name

_LOOKED_AT = 300  # So many cells suffice to tell dates from other things.
_MOST_WORDS = 50  # Dates use no more different words than this.
_FEW_WORDS = 5  # So many different words, such as Pending, may stand among any number of dates.
_FAR_FUTURE = range(2060, 2400)
_WORD, _NUMBER = re.compile(r"[^\W\d_]+"), re.compile(r"\d+")
_SHORT = re.compile(r"\d\d[-/.](0?[1-9]|1[0-2])[-/.]\d\d")
# A name such as "sales to date" must not match.
DATE_NAME = re.compile(
    r"(?i:(^|(?<!to)[\W_])(date|dob|born|birth(day|date))($|[\W_])|ed[ _](at|on)$)|[a-z](?<!To)Date|日期"
)
# These are dates without separators, such as 240403 or 03042024, and months such as 202404.
_JOINED = re.compile("[0-9]{6,8}")
_CLOCK_ONWARDS = re.compile(r"\d{1,2}:\d\d.*")
_NO_DATE = re.compile(r"\d{5}|\d ?[x×*] ?\d")  # These are long numbers, and sizes such as 30x4x18.
_TWO_NUMBERS = re.compile(r"\d\D+\d")
_THAI = "th"
_FIX = "name their format with `date_format=`, or write them year first, as 2024-04-03."


def _spread(cells: Sequence[str]) -> Sequence[str]:
    return cells[:: 1 + len(cells) // _LOOKED_AT]


def _use_few_words(texts: Iterable[str]) -> bool:
    return len({word for text in texts for word in _WORD.findall(text)}) <= _MOST_WORDS


def _language(texts: Sequence[str], given: str = "") -> str:
    """Return the first language that reads all these normalised texts, or else the one that reads most."""
    examples = {shape_of(text): text for text in texts if len(text) <= LONGEST}
    dated = _spread([text for shape, text in examples.items() if given or has_numbers_of_date(shape)])

    def count(language: str) -> int:
        return sum(fields_in(text, language, given) is not None for text in dated)

    counts = {ENGLISH: count(ENGLISH)}
    if counts[ENGLISH] < len(dated) and _use_few_words(dated):
        for language in other_languages():
            counts[language] = count(language)
            if counts[language] == len(dated):
                break
    return max(counts, key=counts.__getitem__)


def are_dates(cells: Sequence[str]) -> bool:
    """Return whether some different cells are dates, with no more than a few words among them."""
    cells = _spread(cells)
    texts = [normalised(cell) for cell in cells if len(cell) <= LONGEST and DIGIT.search(cell)]
    words = sum(not DIGIT.search(cell) for cell in cells)
    needed = 0.9 * (len(cells) - words)
    if words >= len(texts) or words > max(_FEW_WORDS, len(cells) / 10):
        return False
    if sum(has_numbers_of_date(shape_of(text)) for text in texts) <= needed:
        return False
    language = _language(texts)
    return sum(is_date(fields_in(text, language)) for text in texts) > needed


def word_among(cells: Iterable[str]) -> str:
    """Return the first of the cells that have no digit and are not missing, or ""."""
    return min((cell for cell in cells if not DIGIT.search(cell) and not is_placeholder(cell)), default="")


def check_has_dates(name: Name, column: Column) -> None:
    """Refuse a column that is to be read as dates, if it holds nothing but words."""
    cells = [*map(as_text, column.distinct()[1])]
    if not any(map(DIGIT.search, cells)) and (word := word_among(cells)):
        raise InputError(
            f"Column {quoted(name)} holds no dates, only words such as {quoted(word)}. "
            "Give it another family than 'date'."
        )


def _resembles_date(cell: str) -> bool:
    """Return whether a cell has a year and a month or a week, or three numbers that could be a date's."""
    date = _CLOCK_ONWARDS.sub("", cell)
    if len(cell) > LONGEST or _NO_DATE.search(date):
        return False
    numbers = _NUMBER.findall(date)
    others = [int(each) for each in numbers if not (len(each) == 4 and 1300 <= int(each) < 2700)]
    if len(others) == len(numbers) - 1 and len(others) in (1, 2):
        largest = 53 if _WORD.search(date) else 12 if len(others) == 1 else 31
        return all(1 <= each <= largest for each in others) and sum(len(each) > 2 for each in numbers) == 1
    return len(numbers) == len(others) == 3 and 1 <= others[1] <= 12 and 1 <= min(others[::2]) <= 31


def unread_date(name: Name, column: Column, numeric: bool = False) -> str:
    """Return a cell of a column that is not read as dates, if its cells look like dates, or else "".

    Plain numbers look so only under a name such as `order_date`.
    """
    named = DATE_NAME.search(str(name))
    if (numeric and not named) or column.kind == "v":
        return ""
    values = (column[:: 1 + len(column) // _LOOKED_AT] if len(column) >= _LOOKED_AT else column).distinct()[1]
    cells = [cell for cell in map(as_text, values) if DIGIT.search(cell)]
    if not named and not any(len(cell) <= LONGEST and _TWO_NUMBERS.search(cell) for cell in cells):
        return ""
    dates = set(filter(looks_like_date, cells))
    alike = [
        cell
        for cell in cells
        if cell in dates or _resembles_date(cell) or (named and _JOINED.fullmatch(cell))
    ]
    # Many scores and versions could each be a date, but seldom nearly all of a column's.
    enough = len(alike) > (0.7 if named or len(dates) > 0.7 * len(cells) else 0.95) * len(cells)
    largest = max((int(number) for cell in alike for number in _NUMBER.findall(cell)), default=0)
    # The numbers of versions, such as 1.2.3, stay smaller than days do.
    if len(alike) < 3 or not enough or largest < 20 or not _use_few_words(alike):
        return ""
    return next((cell for cell in alike if cell not in dates), alike[0])


def note_unread_dates(name: Name, example: str, left_out: bool) -> None:
    """Say that a column looks like dates, and how to have it read as such."""
    ours = re.search(r"(19|20)\d\d", example)
    era = "" if ours else " If their years are of another era, write them as 2024-04-03."
    note(
        f"Column {quoted(name)} looks like dates, such as {quoted(example)}, but is not read as dates"
        f"{', and is left out' * left_out}. If they are dates, name their format with `date_format=`.{era}"
    )


class _Sample(NamedTuple):
    """Holds the different texts of a column, their language, and the fields of those that are dates."""

    cells: list[str]
    language: str
    dates: dict[str, Fields]

    @classmethod
    def of(cls, column: Column, given: str = "") -> "_Sample":
        kinds = (str, int, float) if given else str
        cells = [cell_text(value, given) for value in column.distinct()[1] if isinstance(value, kinds)]
        texts = [normalised(cell) for cell in cells if len(cell) <= LONGEST and DIGIT.search(cell)]
        language = _language(texts, given)
        return cls(
            cells, language, {text: own for text in texts if (own := fields_in(text, language, given))}
        )

    def era(self) -> int:
        years = [int(fields["_Y"]) for fields in self.dates.values() if "_Y" in fields]
        if years:
            return BUDDHIST_ERA * any(year in BUDDHIST_YEARS for year in years)
        short = [int(fields["_y"]) for fields in self.dates.values() if "_y" in fields]
        return BUDDHIST_ERA * (self.language == _THAI and max(short, default=0) > 50)

    def pattern(self, day_first: bool | None) -> str:
        """Return the pattern of the most dates."""
        guesses = Counter(guessed_pattern(shape_of(text), self.language) for text in self.dates)
        pattern = min(guesses, key=lambda each: (-guesses[each], each), default="")
        return pattern.replace("%1", "%d" if day_first else "%m").replace("%2", "%m" if day_first else "%d")


def find_date_notation(
    name: Name, column: Column, others: Table | None = None, given: str = "", day_first: bool | None = None
) -> DateNotation:
    """Return how a column writes its dates, by the `given` pattern or by its cells, and note any guess.

    Where its cells do not show whether the day comes first, `day_first` or the `others` columns may.
    """
    sample = _Sample.of(column, given)
    if word := word_among(sample.cells):
        note_word(name, word)
    _note_doubtful_language(name, sample)
    if given:
        _check_fit(name, sample, given)
        both = "%d" in given and "%m" in given and not given.startswith(("%Y", "%y"))
        day_first = given.index("%d") < given.index("%m") if both else None
        return DateNotation(day_first, given, True, sample.language, sample.era())
    if not (era := sample.era()):
        _note_doubtful_years(name, sample.dates)
    either = {text: fields for text, fields in sample.dates.items() if "_1" in fields}
    if (shown := day_order(either.values())) is not None or not either:
        day_first = shown
    elif day_first is None:
        day_first = bool(era) or _guessed_order(name, either, others)
    return DateNotation(day_first, sample.pattern(day_first), False, sample.language, era)


def _check_fit(name: Name, sample: _Sample, given: str) -> None:
    """Refuse a format that fits none of a column's dates, or that leaves most of them unread."""
    cells = [cell for cell in _spread(sample.cells) if DIGIT.search(cell)]
    texts = [normalised(cell[: LONGEST + 1]) for cell in cells]
    unread = [cell for cell, text in zip(cells, texts, strict=True) if not is_moment(sample.dates.get(text))]
    if cells and not any(matched(text, given, sample.language) for text in texts):
        unread = cells
    if len(unread) > len(cells) / 2:
        raise InputError(
            f"In column {quoted(name)}, {quoted(unread[0])} is no date of the format {quoted(given)}. "
            "Correct `date_format=`."
        )


def _guessed_order(name: Name, either: dict[str, Fields], others: Table | None) -> bool:
    """Return whether the day comes first, in dates whose numbers are all 12 or less."""
    example = next((text for text, own in either.items() if int(own["_1"]) != int(own["_2"])), min(either))
    if f"{either[example]['_1']}." in example:  # No country puts the month first in a date with dots.
        return True
    shown = set()
    for column in () if others is None else map(others.column, others.names):
        first = (as_text(value) for value in column[:20].values()) if column.kind == "O" else ()
        if any(has_numbers_of_date(shape_of(normalised(cell[:LONGEST]))) for cell in first):
            shown.add(day_order(_Sample.of(column).dates.values()))
    if len(shown := shown - {None}) == 1:
        return bool(shown.pop())
    semicolons = others is not None and others.decimal_mark == ","
    order = "day first, as is usual where semicolons separate the cells" if semicolons else "month first"
    note(
        f"In column {quoted(name)}, day and month could be either way round, as in {quoted(example)}. "
        f"They are read with the {order}. If that is wrong, {_FIX}"
    )
    return semicolons


def _note_doubtful_language(name: Name, sample: _Sample) -> None:
    """Note dates of a few months that another language reads too, but as other months."""
    examples = {own["_m"]: text for text, own in sample.dates.items() if "_m" in own}
    if sample.language == ENGLISH or len(examples) > _FEW_WORDS:
        return
    for language in other_languages():
        months = {month: (fields_in(text, language) or {}).get("_m") for month, text in examples.items()}
        if all(months.values()) and (differing := [own for own, other in months.items() if own != other]):
            return note(
                f"In column {quoted(name)}, {quoted(examples[differing[0]])} is read as a date in "
                f"{MONTHS[int(differing[0]) - 1]}, but is another month in another language. If that is "
                "wrong, write the months as numbers."
            )


def _note_doubtful_years(name: Name, dates: dict[str, Fields]) -> None:
    """Note years of two digits that vary as days do, and years that lie too far ahead to be believed."""
    short = {text: own for text, own in dates.items() if "_y" in own and _SHORT.match(text)}
    firsts = {own.get("_1") or own.get("_d") for own in short.values()}
    lasts = {int(own["_y"]) for own in short.values()}
    if len(lasts) > len(firsts) and max(lasts) <= 31 and len(short) > len(dates) / 2:
        note(
            f"In column {quoted(name)}, dates such as {quoted(min(short))} are read with the year last, but "
            f"it may be first. If so, {_FIX}"
        )
    years = {text: int(own.get("_Y") or f"20{own.get('_y', '00')}") for text, own in dates.items()}
    far = [
        text for text, year in years.items() if year in _FAR_FUTURE and ("_Y" in dates[text] or year < 2069)
    ]
    if len(far) > len(dates) / 2:
        note(
            f"In column {quoted(name)}, {quoted(far[0])} is read as a date in {years[far[0]]}. If its year "
            "is of another century or era, write the dates as 2024-04-03."
        )
