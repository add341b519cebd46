"""Decide whether words that two versions of a tokenizer have counted can be added up."""

from dataclasses import replace
from typing import Any

from tallybayes._columns.tokens import FOLDS, TOKENIZERS, stored_tokenizer, tokenizer_option
from tallybayes._errors import InputError, quoted
from tallybayes._families.base import Family
from tallybayes._families.text import Text
from tallybayes._families.tuned_tables import Weighted
from tallybayes._model.block import Block


def with_current_tokenizer(family: Family[Any]) -> Family[Any]:
    """Return a family with today's version of its tokenizer, so that versions compare as equal."""
    if isinstance(family, Weighted):
        return Weighted.of(with_current_tokenizer(family.plain), family.weight, family.grown)
    if isinstance(family, Text):
        return replace(family, tokenizer=stored_tokenizer(tokenizer_option(family.tokenizer)))
    return family


def with_newer_tokenizer(family: Any, other: Any) -> Any:
    """Return a family with the other's tokenizer, if that is a newer version of its own."""
    own, others = (getattr(each, "tokenizer", None) for each in (family, other))
    if own not in TOKENIZERS or others not in TOKENIZERS or tokenizer_option(own) != tokenizer_option(others):
        return family
    is_older = TOKENIZERS.index(own) < TOKENIZERS.index(others)
    return replace(family, tokenizer=others) if is_older else family


def check_spelling(block: Block, twin: Block) -> None:
    """Refuse a block with a word that its twin's newer tokenizer could never find, or forget."""
    older: Any = block.family
    newer = with_newer_tokenizer(older, twin.family)
    if newer is older or not older.reads_text:
        return
    tally: Any = block.tally
    for word in map(tally.vocabulary.word, tally.vocabulary.known_words()):
        if not word.isascii() and (spelt := FOLDS[newer.tokenizer](word)) != FOLDS[older.tokenizer](word):
            raise InputError(
                f"The models cannot be merged: one has the older tokenizer {quoted(older.tokenizer)}, whose "
                f"{quoted(word)} is {quoted(spelt)} to the other. Train the older one again, or start the "
                "other from it with `blank()`."
            )
