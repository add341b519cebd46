"""Guess the pattern of a date, such as %d/%m/%Y, and match texts against patterns.

A guess is made from a text's shape, in which every digit is 0, so one guess serves many cells. It writes
%1 and %2 for two numbers of which either may be the day.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from tallybayes._columns.date_names import Vocabulary, is_letter, letters, vocabulary
from tallybayes._errors import InputError, quoted

LONGEST = 100  # No date has more characters.

# A zone is named as EST, MEZ or Europe/Berlin is, or by any word that follows am or pm or leads an offset.
_ZONE_NAME = (
    r"(?:z|utc|[a-z]{1,4}[tz]|msk|wib|(?<=[ap]m\s)[a-z]{3,5})\b|[a-z]+/[a-z_/]+|[^\W\dA-Z]{3,}(?=[-+]\d)"
)
_ZONE = rf"(?:{_ZONE_NAME})?\s?(?:[-+]\d\d?(?::?\d\d)?)?(?:\s?[(\[].*)?"
_DIGITS = {"Y": 4, "j": 3, **dict.fromkeys("ymdHIMS12", 2)}
_EXPRESSIONS = {"f": r"\d+", "b": r"\D+?", "p": r"\D+?", "a": r"\D+?", "z": _ZONE}
_SYNONYMS = {"B": "%b", "A": "%a", "Z": "%z", "e": "%d", "F": "%Y-%m-%d", "T": "%H:%M:%S"}
_DIRECTIVE = re.compile("%[-#]?(.?)", re.DOTALL)
_UNSEEN = re.compile("[\u061c\u200b-\u200f\u202a-\u202e\u2066-\u2069]")  # These mark the text's direction.
_TO_SHAPE = str.maketrans("123456789", "0" * 9)

# While a guess is made, a capital stands for each directive, since the shape itself is in lower case.
_CAPITALS = str.maketrans({c: f"%{d}" for c, d in zip("YXNDEGHIMSFBPAZ", "Yymd12HIMSfbpaz", strict=True)})
_COMPACT = re.compile("^0{8}(?:([t_ ]?)0{6}|([t_ ])0{4})?(?!0)")
_SECONDS = r"(?P<S>00?)((?:[.,]|:(?=000))(?P<F>0+))?"
# These find the time of day, as in 3 pm, 15:04:00 or 15h04, 15时4分, and 15.04 after a date.
_CLOCKS = [
    re.compile(rf"{clock}(?!0|:0)")
    for clock in (
        r"(?<![0:.])(?P<H>00?)(?=\s?[ap]\.?m\b)",
        rf"(?<!0)(?P<H>00?)(:|\s?[h时時点點시]\s?)(?P<M>00)((:|[分분]\s?){_SECONDS})?",
        rf"(?<!0)(?P<H>00?)[时時点點시]\s?(?P<M>0)([分분]\s?{_SECONDS})?",
        rf"0\D*[\s_t](?P<H>00?)\.(?P<M>00)(\.{_SECONDS})?",
    )
]
_ZONE_AFTER_CLOCK = re.compile(
    rf"(?<=[HMSF])[^0A-Z]*?\s?((?<![^\WA-Z])|(?![a-z]))(?P<Z>{_ZONE})(?=$|\s0000$)"
)
# The W that stands for the ending of 3rd or 1er becomes the th of %dth, which matches any such ending.
_ORDINAL = re.compile(r"(?<=(?<!0)0)(st|nd|rd|th|er|o|e)\b|(?<=(?<!0)00)(st|nd|rd|th|e)\b")
# These letters need no language: the units of East Asian dates, and the T before a time.
_MARKS = re.compile(
    r"(?<=[0HMS])\s?[年月日号년월일时時点點分秒시분초]|(?<=[0D])t(?=H)|(?<=H)\s?h\s?(?=M)|(?<=0)W"
)
_CODE = re.compile("%|^[a-z]{1,2}[-/]?0|^[a-z] 0")  # A letter before the numbers marks a code, or an era.
_NUMBERS = re.compile("0+")
_PART, _YEAR = "(?<!0)(00?)(?!0)", "(?<!0)(00|0000)(?!0)"
_WORDS = "[^0HMS]*"
# Each form of a date comes with the meaning of its numbers, where Y is a year of two or four digits.
_NAMED_FORMS = [
    (re.compile(form), meaning)
    for form, meaning in (
        (rf"(0000|00(?=[年년]))[^0]*{_PART}", "YD"),
        (rf"{_PART}[^0]*{_YEAR}", "DY"),
    )
]
_NUMBERED_FORMS = [
    (re.compile(form), meaning)
    for form, meaning in (
        (rf"(0000)[-/.]\s?{_PART}[-/.]\s?{_PART}", "YND"),
        (rf"(0000|00(?=\s?[年년]))\s?[^\W0]{_WORDS}{_PART}{_WORDS}{_PART}", "YND"),
        (rf"{_PART}[-/]{_PART}[-/]{_YEAR}", "EGY"),
        (rf"{_PART}\.\s?{_PART}\.\s?(0000)", "EGY"),
        (r"(00?)\.(00)\.(00)", "DNY"),
        # No language that has a word beside the month's number puts that before the day.
        (rf"(?=.*[^\W0A-Z].*0){_PART}{_WORDS}{_PART}{_WORDS}{_YEAR}", "DNY"),
    )
]


def normalised(text: str) -> str:
    """Return a text as patterns are matched against it, in lower case and with the digits 0 to 9."""
    if not text.isascii():
        text = _UNSEEN.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-")
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    return " ".join(text.lower().split())


def shape_of(text: str) -> str:
    """Return a normalised text with 0 for each digit."""
    return text.translate(_TO_SHAPE)


def checked_pattern(pattern: object) -> str:
    """Return a user's format in the directives that are matched here, or raise."""
    if isinstance(pattern, str) and len(pattern) <= 2 * LONGEST:
        plain = _DIRECTIVE.sub(lambda found: _SYNONYMS.get(found[1], f"%{found[1]}"), pattern.strip())
        used = [letter for letter in _DIRECTIVE.findall(plain) if letter != "%"]
        sound = set(used) <= {*_DIGITS, *_EXPRESSIONS} - {"1", "2"} and len(set(used)) == len(used)
        if sound and {"Y", "y", "H", "I"}.intersection(used):
            return plain
    raise InputError(
        f"`date_format=` cannot read {quoted(pattern)}. Write a format with a year or an hour, such as "
        "'%d/%m/%Y %H:%M'. It may hold each of %Y %y %m %b %B %d %j %a %A %H %I %p %M %S %f %z and %Z once."
    )


@lru_cache(2**10)
def expression(pattern: str) -> re.Pattern[str]:
    """Return the regular expression of a pattern, with a group such as `_Y` for each directive."""
    pieces = _DIRECTIVE.split(pattern)
    texts, directives = pieces[::2], ["", *pieces[1::2], ""]
    parts = []
    for i, text in enumerate(texts):
        before, directive = directives[i : i + 2]
        space = (
            r"\s" if {before, directive} <= set("abp") else r"\s?"
        )  # Only a space shows where a name ends.
        literal = space.join(map(re.escape, normalised(f"|{text}|")[1:-1].split(" ")))
        parts.append("[a-z]{1,2}" + literal[2:] if before == "d" and re.match(r"th\b", text) else literal)
        if width := _DIGITS.get(directive):
            # Leading zeros may be left out only where a mark shows the number's ends.
            touches = (before in _DIGITS and not text) or (directives[i + 2] in _DIGITS and not texts[i + 1])
            digits = rf"\d{{{width}}}" if touches or directive in "Yy" else rf"(?<!\d)\d{{1,{width}}}(?!\d)"
            parts.append(f"(?P<_{directive}>{digits})")
        elif directive:
            parts.append("%" if directive == "%" else f"(?P<_{directive}>{_EXPRESSIONS[directive]})")
    return re.compile("".join(parts))


def _marked(shape: str, found: re.Match[str]) -> str:
    """Return a shape with the name of each group in place of what it matched."""
    for name in sorted((name for name, own in found.groupdict().items() if own), key=found.start)[::-1]:
        shape = shape[: found.start(name)] + name + shape[found.end(name) :]
    return shape


@lru_cache(2**12)
def _with_clock(shape: str) -> str:
    """Return a shape with its time of day and its zone marked, and a date without separators too."""
    if compact := _COMPACT.match(shape):
        time = "" if compact.end() == 8 else f"{compact[2]}HM" if compact[2] else f"{compact[1]}HMS"
        shape = f"YND{time}{shape[compact.end() :]}"
    if "H" not in shape and (clock := next(filter(None, (each.search(shape) for each in _CLOCKS)), None)):
        shape = _marked(shape, clock)
    zone = _ZONE_AFTER_CLOCK.search(shape)
    return _ORDINAL.sub("W", _marked(shape, zone) if zone else shape)


@lru_cache(2**12)
def has_numbers_of_date(shape: str) -> bool:
    """Return whether a shape's numbers could be a date's or a time's, whatever its words mean."""
    marked = _with_clock(shape)
    date = marked.replace("W", "")
    return ("H" in date and "0" not in date) or any(
        _with_date(date, named) for named in (False, any(map(is_letter, _unmarked(marked))))
    )


def _unmarked(shape: str) -> str:
    """Return a shape with 0 in place of all that is already understood, so that its words stand alone."""
    return re.sub("[A-Z]", "0", _MARKS.sub(lambda mark: "0" * len(mark[0]), shape))


def _words(shape: str, known: Vocabulary) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and letters of each word, the longest first. An unknown one has no letters."""
    for gap in re.finditer("[^0]+", text := _unmarked(shape)):
        places = [i for i in range(*gap.span()) if is_letter(text[i])]
        while places:
            for count in range(len(places), 0, -1):
                start, end = places[0], places[count - 1] + 1
                # Only scripts without capitals join words, as Hebrew and Chinese do.
                ends = end == len(text) or text[end].upper() == text[end]
                if ends and (word := letters(text[start:end])) in known.words:
                    break
            else:
                word = ""
            yield start, end, word
            places = places[count:]


def _with_names(shape: str, known: Vocabulary) -> str:
    """Return a shape with its month, weekday and half of the day marked, or "" if a word is unknown."""
    words = []
    for start, end, word in _words(shape, known):
        if not word:
            return ""
        words.append((start, end, word))
    # A word may name a month and a weekday, as mar does in Spanish.
    months = [each for each in words if each[2] in known.months] if len(_NUMBERS.findall(shape)) == 2 else []
    month = min(months[::-1], key=lambda each: each[2] in known.weekdays, default=None)
    for start, end, word in words[::-1]:
        # A half of the day stands beside the time. Elsewhere its word may be another, as am is in German.
        beside = re.search(r"[HMSF][^0]{0,3}$", shape[:start]) or re.match(r"\W*H", shape[end:])
        half = beside and word in known.halves
        mark = "B" if (start, end, word) == month else "P" if half else "A" if word in known.weekdays else ""
        if not mark and word not in known.fillers:
            return ""
        if mark and mark not in shape:
            shape = shape[:start] + mark + shape[end:].removeprefix(".")
    return shape.replace("H", "I") if "P" in shape else shape


def _with_date(shape: str, named: bool) -> str:
    """Return a shape with the numbers of its date marked, or "" if they are in no known form."""
    if not (numbers := list(_NUMBERS.finditer(shape))):
        return shape if "Y" in shape else ""
    start, end = numbers[0].start(), numbers[-1].end()
    for form, meaning in () if "Y" in shape else _NAMED_FORMS if named else _NUMBERED_FORMS:
        if form.fullmatch(shape, start, end):
            for number, mark in zip(numbers[::-1], meaning[::-1], strict=True):
                short = mark == "Y" and number[0] == "00"
                shape = shape[: number.start()] + ("X" if short else mark) + shape[number.end() :]
            return shape
    return ""


@lru_cache(2**12)
def guessed_pattern(shape: str, language: str) -> str:
    """Return the pattern of the dates that have this shape in this language, or "" if there is none."""
    if _CODE.search(shape) or not (marked := _with_names(_with_clock(shape), vocabulary(language))):
        return ""
    if "0" in marked or not re.search("[HI]", marked):
        marked = _with_date(marked.replace("W", "th") if "B" in marked else marked, "B" in marked)
    return "" if "W" in marked else marked.translate(_CAPITALS)
