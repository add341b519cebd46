"""The cells of a tuned model's grids, or a date's, as formulas."""

from collections.abc import Iterator

import numpy as np

from tallybayes._export import formulas as f
from tallybayes._export.cells import CellFormulas
from tallybayes._export.formulas import Formula
from tallybayes._export.spellings import spellings_of
from tallybayes._limits import MAGNITUDE
from tallybayes._terms.grids import Grids
from tallybayes._terms.layout import Axis, Bins
from tallybayes._types import Array, Names


def code_of(columns: Names, axis: Axis, cells: CellFormulas) -> Formula:
    """Each row's code along an axis, which reads one column, or the two of a difference."""
    if not isinstance(axis, Bins):
        return cells.category(columns[0], spellings_of(axis.index, axis.code, axis.other))
    if axis.part:
        moment = cells.date(columns[0], axis.day_first, axis.lenient)
        x, known = moment.parts[axis.part], moment.known
    else:
        x, *others = (cells.number(column, MAGNITUDE, lenient=axis.lenient) for column in columns)
        known = abs(x) < np.inf
        for other in others:
            x, known = f.shared(x - other * (axis.slope or 0)), known & (abs(other) < np.inf)
    return f.shared(f.where(known, f.bin_of(x, axis.edges), axis.missing))


def _search(keys: Array, x: Formula) -> Formula:
    """The index of the last key at or below `x`, or 0. With thousands, this is far shorter than `bin_of`."""
    levels, index = (len(keys) - 1).bit_length(), f.constant(0)
    keys = np.pad(keys, (0, 2**levels - len(keys)), constant_values=np.inf)
    for level in reversed(range(levels)):
        middles = keys[2**level :: 2 ** (level + 1), None]
        middle = f.take(middles, index) if len(middles) > 1 else middles[0]
        index = f.shared(index + index + f.where(x < middle, 0, 1))
    return index


def grid_scores(term: Grids, cells: CellFormulas) -> Iterator[Formula]:
    layout = term.layout
    codes = [code_of(columns, axis, cells) for columns, axis in zip(term.sources, layout.axes, strict=True)]
    for (first, *others), keys, scores in zip(layout.grids, layout.keys, term.scores, strict=True):
        cell = codes[first]
        for j in others:
            cell = f.shared(cell * layout.axes[j].size + codes[j])
        if keys is not None:  # the grid is sparse, and its last cell takes the rows that have no key
            nearest = _search(keys.astype(float), cell)
            listed = f.equal(f.take(keys[:, None].astype(float), nearest), cell)
            cell = f.shared(f.where(listed, nearest, len(keys)))
        yield f.take(scores.reshape(len(scores), -1).T, cell)
