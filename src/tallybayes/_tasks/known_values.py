"""List the categories that a model knows, without those that only one row has, which are private."""

import difflib
from collections.abc import Collection, Iterator

from tallybayes._columns.cells import folded, is_number_key
from tallybayes._families.categorical import levels_of, private_keys
from tallybayes._model.model import Model
from tallybayes._tallies.counts import Counts
from tallybayes._terms.lookup import BLANK, FILLED, LevelIndex
from tallybayes._types import Name

_COMPARED_VALUES, _COMPARED_LETTERS = 5000, 100  # These bound the search for a misspelt value.


def _counted(model: Model, columns: Collection[Name]) -> Iterator[tuple[Name, Counts, int]]:
    """Yield each of these columns that holds categories, with its tally and its index there."""
    wanted = set(columns)
    for block in model.blocks:
        if isinstance(tally := block.tally, Counts):
            yield from ((name, tally, j) for j, name in enumerate(block.columns) if name in wanted)


def private_values(model: Model) -> dict[Name, set[str]]:
    """Return, for each column that holds categories, those that only one row has."""
    return {name: private_keys(tally, j) for name, tally, j in _counted(model, model.schema.bound)}


def commonest_values(model: Model, columns: Collection[Name], most: int) -> dict[Name, list[str]]:
    """Return up to `most` values for each of these columns that holds categories, in sorted order."""
    found = {}
    with model.lock.reading():
        for name, tally, j in _counted(model, columns):
            spellings, counts = levels_of(tally, j)
            values = {spellings[i][0] for i in (-counts.sum(axis=1)).argsort(kind="stable")[:most]}
            found[name] = sorted(values - {BLANK, FILLED} - private_keys(tally, j))
    return found


def spelt_like(text: str, choices: Collection[str], most: int) -> list[str]:
    """Return the choices of which a text may be a misspelling, nearest first."""
    by_spelling = {folded(choice[:_COMPARED_LETTERS]): choice for choice in choices}
    near = difflib.get_close_matches(folded(text[:_COMPARED_LETTERS]), by_spelling, most, 0.7)
    return [by_spelling[spelling] for spelling in near]


def misspelt_values(model: Model, cells: dict[Name, str]) -> dict[Name, str]:
    """Return the category that each unknown one of some cells may have meant. No number is a slip."""
    with model.lock.reading():
        unknown = [
            name
            for name, tally, j in _counted(model, cells)
            if not is_number_key(cells[name]) and LevelIndex(tally, j).find(cells[name]) < 0
        ]
    known = commonest_values(model, unknown, _COMPARED_VALUES)
    return {name: value for name in known for value in spelt_like(cells[name], known[name], 1)}
