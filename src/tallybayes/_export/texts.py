"""Text, which neither ONNX nor SQL can cut into words: refused, or scored beforehand for each category."""

from collections.abc import Iterator

import numpy as np

from tallybayes._columns.table import RowTable
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._export import formulas as f
from tallybayes._export.cells import CellFormulas
from tallybayes._export.formulas import Operand
from tallybayes._export.grids import code_of
from tallybayes._export.terms import addends
from tallybayes._kernels.lanes import padded
from tallybayes._model.model import Model
from tallybayes._terms.base import Term
from tallybayes._terms.grids import Grids
from tallybayes._terms.layout import Categories
from tallybayes._types import Name


def _categories(terms: list[Term]) -> dict[Name, Categories]:
    """Each column's axis with the most values."""
    axes = [
        (columns[0], axis)
        for term in terms
        if isinstance(term, Grids)
        for columns, axis in zip(term.sources, term.layout.axes, strict=True)
        if isinstance(axis, Categories)
    ]
    return dict(sorted(axes, key=lambda pair: pair[1].size))


def _by_category(term: Term, column: Name, axis: Categories, classes: int, cells: CellFormulas) -> Operand:
    """A missing or unseen value scores as an empty text does."""
    values = [*(spellings[0] for spellings in axis.spellings), None, None]
    scores = padded(np.zeros((len(values), classes)))
    term.add_scores(RowTable([{column: value} for value in values], (column,)), scores)
    return f.take(scores[:, :classes], code_of((column,), axis, cells))


def all_addends(model: Model, terms: list[Term], cells: CellFormulas) -> Iterator[Operand]:
    """What the model's terms add to each class's score."""
    categories, added = _categories(terms), model.about.added_text
    texts = dict.fromkeys(name for block in model.blocks if block.family.reads_text for name in block.columns)
    for column in texts:
        if column not in added:
            raise InputError(
                f"Cannot export column {quoted(column)}: it is raw text, which neither ONNX nor SQL can cut "
                "into the same words. Train again with the family 'ignore' for it, or on counts of its words."
            )
    for block, term in zip(model.blocks, terms, strict=True):
        if not block.family.reads_text:
            yield from addends(term, cells)
        elif (column := block.columns[0]) in categories:
            yield _by_category(term, column, categories[column], len(model.classes), cells)
    if partly := [column for column in texts if column in categories]:
        note(
            f"The model also reads {listing(partly)} as text, which an export cannot do. Values that it has "
            "learned score as in the library, but new ones give no evidence. For an export that agrees on "
            "every row, train with the family 'categorical' for them."
        )
    if absent := [column for column in texts if column not in categories]:
        note(
            f"The export leaves out {listing(absent)}, which the model reads only as text, so it answers as "
            "the library does where those cells are empty. For an export that agrees on every row, train "
            "with the family 'ignore' for them."
        )
