"""Know the words that dates are written with in each language, from Unicode's CLDR as Babel holds it."""

import pickle
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
ENGLISH = "en"  # Its words are known without Babel, which is imported only for dates in other languages.

_SHORTEST = 3  # No name is cut to fewer letters.
_NOON = 12 * 3600  # CLDR gives the periods of the day in seconds.
_WIDTHS = ("wide", "abbreviated")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LATER_VOWELS = re.compile("(?<=.)[aeiouyäöü]")
_PATTERN_FIELDS = re.compile("'([^']*)'|[A-Za-z]")  # In a CLDR pattern, Latin words stand in quotes.


def is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"


def letters(words: str) -> str:
    """Return the letters of some words, without case, accents or punctuation."""
    plain = unicodedata.normalize("NFKD", words).upper().casefold()
    return "".join(filter(is_letter, _ACCENTS.sub("", plain)))


def _agreed(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Map each name to its number, and leave out a name whose letters stand for several numbers."""
    pairs = list(pairs)
    meanings = Counter(key for key, _ in {(letters(name), number) for name, number in pairs})
    return {name: number for name, number in pairs if meanings[letters(name)] == 1 and letters(name)}


def _shortened(name: str) -> Iterator[str]:
    """Yield the short forms that programs make of a name: its beginnings, and its consonants, as Mrz."""
    if name.isalpha():
        yield from (name[:end] for end in range(_SHORTEST, len(name)))
        if len(consonants := _LATER_VOWELS.sub("", name)) == _SHORTEST:
            yield consonants


class Vocabulary:
    """Holds one language's words for dates. Apart from the spellings, each is known by its `letters`."""

    def __init__(
        self,
        months: Iterable[tuple[str, int]],
        halves: Iterable[tuple[str, int]],
        weekdays: Iterable[str],
        fillers: Iterable[str],
    ) -> None:
        names = _agreed((name.lower().rstrip("."), number) for name, number in months)
        full = set(map(letters, names))
        short = _agreed((each, number) for name, number in names.items() for each in _shortened(name))
        self.month_spellings = names | {name: own for name, own in short.items() if letters(name) not in full}
        self.half_spellings = _agreed((name.lower().rstrip("."), hours) for name, hours in halves)
        self.months = {letters(name): number for name, number in self.month_spellings.items()}
        self.halves = {letters(name): hours for name, hours in self.half_spellings.items()}
        days = [name.lower().rstrip(".") for name in weekdays]
        self.weekday_spellings = [each for name in days for each in (name, *_shortened(name))]
        self.weekdays = set(map(letters, self.weekday_spellings))
        self.fillers = set(map(letters, fillers))
        self.words = {*self.months, *self.halves, *self.weekdays, *self.fillers} - {""}


_ENGLISH_MONTHS = [(name, number) for number, name in enumerate(MONTHS, 1)]
# Programs write these in any language.
_ENGLISH_HALVES = [(half + ending, 12 * (half == "p")) for half in "ap" for ending in ("m", ".m", ". m")]


@cache
def _locales() -> dict[str, list[str]]:
    """Return the locales of each language that is official somewhere, the most widely spoken first."""
    from babel import core, localedata

    speakers: Counter[str] = Counter()
    for languages in core.get_global("territory_languages").values():
        for code, use in languages.items():
            if use["official_status"] in ("official", "de_facto_official", "official_regional"):
                speakers[code.split("_")[0]] += use["population_percent"]
    locales: dict[str, list[str]] = {language: [] for language, _ in speakers.most_common()}
    for name in sorted(localedata.locale_identifiers()):
        locales.get(name.split("_")[0], []).append(name)
    return {language: names for language, names in locales.items() if names and language != ENGLISH}


def other_languages() -> list[str]:
    """Return the languages other than English, those that are spoken in many countries first."""
    return list(_locales())


def _locale_data(name: str) -> dict[str, Any]:
    """Read one of Babel's files. Its own loader would keep every locale whole, which takes 150 MB."""
    from babel import localedata

    with open(localedata.resolve_locale_filename(name), "rb") as file:
        return pickle.load(file)


def _names(locales: list[dict[str, Any]], kind: str) -> Iterator[tuple[Any, str]]:
    """Yield the names of one kind, such as `months`, each after its key."""
    for data in locales:
        for widths in data.get(kind, {}).values():
            for names in map(widths.get, _WIDTHS):
                yield from names.items() if isinstance(names, Mapping) else ()


def _halves(locales: list[dict[str, Any]]) -> dict[str, int]:
    """Return the hours that each period of the day adds, if it lies within one half, as the evening does."""
    hours = {"am": 0, "pm": 12, "midnight": 0, "noon": 12}
    for data in locales:
        for period, (rule, *_) in data.get("day_period_rules", {}).get(None, {}).items():
            start, end = rule.get("from", 0), rule.get("before", 0)
            if start < end and not start < _NOON < end:
                hours[period] = 12 * (start >= _NOON)
    return hours


def _fillers(locales: list[dict[str, Any]]) -> Iterator[str]:
    """Yield the words that stand between the fields of a date, such as `de`, and the names of our era."""
    for data in locales:
        yield from (names.get(1, "") for names in data.get("eras", {}).values() if isinstance(names, Mapping))
        for kind in ("date_formats", "time_formats", "datetime_formats", "datetime_skeletons"):
            for pattern in data.get(kind, {}).values():
                if isinstance(text := getattr(pattern, "pattern", pattern), str):
                    yield from _PATTERN_FIELDS.sub(r" \1 ", text).split()


@cache
def vocabulary(language: str) -> Vocabulary:
    """Return a language's words for dates. Those of a language that CLDR lacks are the English ones."""
    if language == ENGLISH or language not in _locales():
        return Vocabulary(_ENGLISH_MONTHS, _ENGLISH_HALVES, WEEKDAYS, ("of", "at", "the"))
    locales = [*map(_locale_data, _locales()[language])]
    hours = _halves(locales)
    halves = [(name, hours[period]) for period, name in _names(locales, "day_periods") if period in hours]
    names = [(name, number) for number, name in _names(locales, "months")]
    numbered = [name for name, _ in names if any(map(str.isdigit, name))]  # As in "tháng 4".
    return Vocabulary(
        [(name, number) for name, number in names if name not in numbered] or _ENGLISH_MONTHS,
        [*halves, *_ENGLISH_HALVES],
        [*(name for _, name in _names(locales, "days")), *WEEKDAYS],
        [*_fillers(locales), *(word for name in numbered for word in name.split())],
    )
