"""Merge models that were trained apart, or say how they differ."""

from collections import Counter
from typing import Any

import numpy as np

from tallybayes._columns.half_life import span_size
from tallybayes._columns.veils import veil
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._model.block import Block
from tallybayes._model.model import Model, note_look_alikes
from tallybayes._model.periods import check_gaps
from tallybayes._model.tokenizers import check_spelling, with_current_tokenizer, with_newer_tokenizer


def merge(first: Model, second: Model) -> Model:
    """Return a model of both models' rows, or refuse if they count or estimate differently."""
    if difference := _difference(first, second):
        raise InputError(f"The models cannot be merged: {difference}. {_fix(first, second)}")
    one, other = sorted((first, second), key=id)  # Locking in a fixed order prevents deadlock.
    with one.lock.reading(), other.lock.reading():
        for block, twin in zip(first.blocks, second.blocks, strict=True):
            check_spelling(block, twin)
            check_spelling(twin, block)
        merged, memory = first.merged(second), first.memory.merged(second.memory)
    check_gaps(merged.periods)
    # The merged model claims both sides' lessons, or a server would teach them again.
    lessons = Counter(first.about.lessons) | Counter(second.about.lessons)
    unlisted = Counter(first.about.unlisted) | Counter(second.about.unlisted)
    aliases = {**first.about.aliases, **second.about.aliases}
    about = first.about._replace(lessons=dict(lessons), unlisted=dict(unlisted), aliases=aliases)
    about = about._replace(id=about.id or second.about.id).after_moving(second.rows / (first.rows or 1))
    merged.about = about.behind(second.about.barriers).having_lost(second.about.lost)
    merged.memory = memory
    merged.check()
    note_look_alikes(merged.labels)
    for block, twin in zip(merged.blocks, second.blocks, strict=True):
        block.family = with_newer_tokenizer(block.family, twin.family)
    if any(model.settings != model.settings.without_thresholds() for model in (first, second)):
        note("The merged model keeps the first one's thresholds. Its scores are new, so choose them again.")
    return merged


def _fix(first: Model, second: Model) -> str:
    tuning = first.multilabel == second.multilabel and (first.tuned or second.tuned)
    if not tuning or _different_encoder(first, second):
        return "Train every shard with the same columns and options."
    plain = "`tune=False`" if first.multilabel else "`NaiveBayes`"
    return f"Tune one shard and start the others from it with `blank()`, or train them all with {plain}."


def _different_option(own: dict[str, Any], others: dict[str, Any]) -> str:
    for name, value in own.items():
        if isinstance(value, np.ndarray):
            if not np.array_equal(value, others[name]):
                return f"their {name} differ"
        elif value != others[name]:
            return f"{name} is {quoted(value)} in one and {quoted(others[name])} in the other"
    return ""


def _different_encoder(first: Model, second: Model) -> str:
    one, other = first.about.encoder, second.about.encoder
    if one is other or (one and other and one.matches(other)):
        return ""
    if str(one) == str(other):
        return "their encoders give different vectors"
    return f"the encoder is {one or 'none'} in one and {other or 'none'} in the other"


def _difference(first: Model, second: Model) -> str:
    if first.multilabel != second.multilabel:
        return "one gives several labels for a row, and the other one class"
    if found := _different_encoder(first, second):
        return found
    if first.tuned != second.tuned:
        return "one is tuned, and the other is not"
    spans = [model.about.half_life for model in (first, second)]
    if len({span and span_size(span) for span in spans}) > 1:
        return f"the half-life is {quoted(spans[0])} in one and {quoted(spans[1])} in the other"
    if found := _difference_in_counting(first, second):
        return "they were tuned apart" if first.tuned else found
    mine, theirs = (model.settings.without_thresholds() for model in (first, second))
    if mine.renamed(veil) == theirs.renamed(veil):
        return ""
    return _different_option(mine._asdict(), theirs._asdict())


def _difference_in_counting(first: Model, second: Model) -> str:
    mine, theirs = tuple(first.schema.bound), tuple(second.schema.bound)
    if unshared := sorted(set(mine) ^ set(theirs), key=str):
        return f"only one of them uses the column {listing(unshared)}"
    for column in first.schema.used:
        if (one := first.families[column]) != (other := second.families[column]):
            return f"the column {quoted(column)} is {one} in one and {other} in the other"
    shapes = [
        [(type(block.family), tuple(block.columns)) for block in model.blocks] for model in (first, second)
    ]
    if shapes[0] != shapes[1]:
        return "they count their columns in another order, or in other ways"
    for block, twin in zip(first.blocks, second.blocks, strict=True):
        if found := _different_option(_comparable_options(block), _comparable_options(twin)):
            return found
    return ""


def _comparable_options(block: Block) -> dict[str, Any]:
    """Return a family's options with all names veiled, since two models may have forgotten different ones."""
    return with_current_tokenizer(block.family.veiled(block.tally.blank(0), [])).merging_options()
