"""Give one spelling to the forms that writers take for one word, whatever the language of the text.

These rules are part of version 3 of the tokenizers, so a change to them needs a new version. They work on
decomposed text, in which a letter's marks follow it. A mark stays unless a rule here removes it.
"""

import re
import unicodedata
from itertools import chain

# Hebrew, Arabic and Syriac are mostly written without their marks, among which are hamza and madda.
_POINTED_SCRIPTS = range(0x0590, 0x0780), range(0x0870, 0x0900), range(0xFB1E, 0xFB1F)
_POINTS = [mark for mark in map(chr, chain(*_POINTED_SCRIPTS)) if unicodedata.combining(mark)]
# These presentation forms of Arabic marks decompose to a space and the mark, which would split their word.
_SPACING_POINT = re.compile("[\ufc5e-\ufc63\ufe70-\ufe7f]")

# Unicode records no relation between these characters and those that keyboards or habit put in their place.
_USUAL_FORMS = {
    **dict.fromkeys(_POINTS, ""),
    "\N{ARABIC TATWEEL}": "",
    "\N{ARABIC SMALL WAW}": "",
    "\N{ARABIC SMALL YEH}": "",
    "\N{ARABIC LETTER ALEF WASLA}": "\N{ARABIC LETTER ALEF}",
    "\N{ARABIC LETTER ALEF MAKSURA}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER FARSI YEH}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER KEHEH}": "\N{ARABIC LETTER KAF}",
    "\N{ARABIC LETTER TEH MARBUTA}": "\N{ARABIC LETTER HEH}",
    "\N{ARABIC LETTER TEH MARBUTA GOAL}": "\N{ARABIC LETTER HEH}",
    "\N{ARABIC LETTER HEH GOAL}": "\N{ARABIC LETTER HEH}",
    "\N{ARABIC LETTER AE}": "\N{ARABIC LETTER HEH}",
    "\N{HEBREW LIGATURE YIDDISH DOUBLE VAV}": "\N{HEBREW LETTER VAV}" * 2,
    "\N{HEBREW LIGATURE YIDDISH VAV YOD}": "\N{HEBREW LETTER VAV}\N{HEBREW LETTER YOD}",
    "\N{HEBREW LIGATURE YIDDISH DOUBLE YOD}": "\N{HEBREW LETTER YOD}" * 2,
    "\N{LATIN SMALL LIGATURE OE}": "oe",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",  # Both have the capital I, and a text's language is unknown.
    "\N{COMBINING COMMA BELOW}": "\N{COMBINING CEDILLA}",
    "\N{MODIFIER LETTER APOSTROPHE}": "'",
    "\N{MODIFIER LETTER TURNED COMMA}": "'",
}
_UNUSUAL_FORM = re.compile(f"[{''.join(_USUAL_FORMS)}]")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")

# The pattern finds a mark and then looks back at its letter, which is many times quicker than the reverse.
_OPTIONAL_MARKS = re.compile(
    r"""[\u0300-\u036f] (?:
        (?<= [\u03b1-\u03c9] . ) [\u0300-\u036f]*          # Greek drops or moves its accents in capitals.
      | (?<= [ij] \u0307 ) | (?<= i \u0328 \u0307 )        # The letter has its dot already.
      | (?<= \u0435 \u0308 ) \u0301?                       # Russian mostly writes yo as ie.
      | (?<= [аеиоуъыэюяєі] \u0301 ) | (?<= і \u0308 \u0301 )  # An acute on a Cyrillic vowel marks stress.
      | (?<= [аеиоуъыэюяєі] \u0300 )                       # So does a grave, but it tells short words apart.
        (?: (?= [\u0430-\u045f] ) | (?<= [\u0300-\u045f]{4} ) )
    )""",
    re.VERBOSE,
)

# A Vietnamese syllable whose first vowel is a glide bears its tone on either vowel.
_TONE = r"[\u0300\u0301\u0303\u0309\u0323]"
_TONE_BEFORE_VOWEL = re.compile(f"{_TONE}[aey]")
_TONE_ON_GLIDE = re.compile(
    rf"""(?<! [a-z\u0300-\u036f] )
    ( (?: [cgknpt]h | ng | tr | [bcdđghklmnrstvx] )? (?: o (?=.[ae]) | u (?=.y) ) | qu | gi (?=.a) )
    ( {_TONE} ) ( [aey] )
    (?= (?: [cn]h | ng | [cimnoptuy] )? (?! [a-z\u0300-\u036f] ) )""",
    re.VERBOSE,
)

# Before Bengali's khanda ta and Malayalam's chillus had code points, they were spelt with a joiner.
_JOINER = "\N{ZERO WIDTH JOINER}"
_ONCE_JOINED = {"ত্": "ৎ", "ണ്": "ൺ", "ന്": "ൻ", "ര്": "ർ", "ല്": "ൽ", "ള്": "ൾ", "ക്": "ൿ"}


def with_joined_letters(text: str) -> str:
    """Return a text with one character for each letter that is spelt with an invisible joiner."""
    if _JOINER in text:
        for parts, letter in _ONCE_JOINED.items():
            text = text.replace(parts + _JOINER, letter)
    return text


def one_spelling(text: str) -> str:
    """Return a text without differences of case, width or optional marks, and with ASCII's digits."""
    text = unicodedata.normalize("NFKD", _SPACING_POINT.sub("", text)).casefold()
    text = _UNUSUAL_FORM.sub(lambda found: _USUAL_FORMS[found[0]], text)
    text = _OTHER_DIGIT.sub(lambda found: str(int(found[0])), text)
    text = _OPTIONAL_MARKS.sub("", text)
    if _TONE_BEFORE_VOWEL.search(text):  # This search is far quicker, and most texts end with it.
        text = _TONE_ON_GLIDE.sub(r"\1\3\2", text)
    # Composing is slow, and Python skips it for each part that has no marks. Zeros separate a batch's parts.
    return "\0".join([unicodedata.normalize("NFC", part) for part in text.split("\0")])
