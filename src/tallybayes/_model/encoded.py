"""Choose the columns whose texts an encoder reads."""

from collections.abc import Mapping

from tallybayes._columns.inference import FEW, Choice
from tallybayes._columns.schema import Schema
from tallybayes._columns.table import Table
from tallybayes._families import FAMILIES, IGNORE
from tallybayes._families.meaning import texts_of
from tallybayes._mail.columns import CODE_COLUMNS
from tallybayes._types import Name

_PHRASES = Choice("text", "is read as text, since `encoder=` needs one and no other column is")


def encoded_columns(schema: Schema, families: Mapping[Name, str]) -> list[Name]:
    """Return the columns whose families read text, in order of name, but for the codes of mail."""
    codes = CODE_COLUMNS if schema.reads_mail else ()
    return sorted((name for name, own in families.items() if _reads_text(own) and name not in codes), key=str)


def phrases_as_text(
    sample: Table, named: Mapping[Name, str], choices: Mapping[Name, Choice]
) -> dict[Name, Choice]:
    """Return new choices for the columns of phrases, if an encoder would otherwise have no text to read."""
    if any(map(_reads_text, [*named.values(), *(each.family for each in choices.values())])):
        return {}
    return {name: _PHRASES for name, each in choices.items() if _holds_phrases(each, sample, name)}


def _reads_text(family: str) -> bool:
    return family != IGNORE and FAMILIES[family].reads_text


def _holds_phrases(choice: Choice, sample: Table, column: Name) -> bool:
    """Say whether a column that was taken for categories or identifiers may as well be short texts."""
    if choice.numeric or not (choice.family == "categorical" or choice.if_tuned == "characters"):
        return False
    values = [text.split() for text in set(texts_of(sample, column)) if text.strip()]
    words = [word for value in values for word in value]
    spelt = sum(any(map(str.isalpha, word)) and not any(map(str.isdigit, word)) for word in words)
    return 2 * spelt > len(words) and (len(values) > FEW or len(words) >= 3 * len(values))
