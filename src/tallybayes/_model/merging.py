"""Merge models that were trained apart, or say how they differ."""

from tallybayes._errors import InputError, listing, quoted
from tallybayes._model.model import Model

_FIX = "Train every shard with the same columns and options: on the command line, with --like MODEL."


def merge(first: Model, second: Model) -> Model:
    if difference := _difference(first, second):
        raise InputError(f"The models cannot be merged: {difference}. {_FIX}")
    with first.gate.lock:
        return first.merged(second)


def _difference(first: Model, second: Model) -> str:
    mine, theirs = tuple(first.schema.used), tuple(second.schema.used)
    if unshared := sorted(set(mine) ^ set(theirs), key=str):
        return f"only one of them uses the column {listing(unshared)}"
    for column in mine:
        if (one := first.families[column]) != (other := second.families[column]):
            return f"the column {quoted(column)} is {one} in one and {other} in the other"
    shapes = [
        [(type(block.family), tuple(block.columns)) for block in model.blocks] for model in (first, second)
    ]
    if shapes[0] != shapes[1]:
        return "they were tuned apart, or count their columns in another order"
    options = [
        (block.family.options(), twin.family.options())
        for block, twin in zip(first.blocks, second.blocks, strict=True)
    ]
    for own, others in [*options, (first.settings._asdict(), second.settings._asdict())]:
        for name, value in own.items():
            if value != others[name]:
                return f"{name} is {quoted(value)} in one and {quoted(others[name])} in the other"
    return ""
