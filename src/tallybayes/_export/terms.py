"""Describe in formulas what each kind of term adds to the scores, once for every target."""

from collections.abc import Iterator
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from tallybayes._columns.amounts import LARGEST, NOT_NEGATIVE, POSITIVE, Support
from tallybayes._columns.table import RowTable
from tallybayes._columns.veils import is_veil
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._export import formulas as f
from tallybayes._export.cells import CellFormulas
from tallybayes._export.formulas import Formula, Operand
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.sums import FARTHEST
from tallybayes._limits import MAGNITUDE
from tallybayes._model.model import Model
from tallybayes._terms.axes import Axis, Bins, Categories
from tallybayes._terms.base import Constant, Scaled, Term, Vanishing, uneven
from tallybayes._terms.column_sum import ColumnSum
from tallybayes._terms.discriminant import Discriminant
from tallybayes._terms.grids import Grids
from tallybayes._terms.lookup import Index, Lookup, NumberedLookup, PresenceIndex
from tallybayes._terms.numeric import Linear, Piecewise, Quadratic, Rates
from tallybayes._types import Array, Name, Names


def _addends(term: Term, cells: CellFormulas) -> list[Operand]:
    """List what a term adds to the scores, in the order of `add_scores`, less any part common to all."""
    # A subclass may score in its own way, so it does not inherit its parent's description.
    if type(term) not in _describe.registry:
        raise InputError(
            f"Cannot export this model: its term {type(term).__name__} has no form in ONNX or SQL. "
            "Train again with other families."
        )
    return list(_describe(term, cells))


@singledispatch
def _describe(term: object, cells: CellFormulas) -> Iterator[Operand]:
    raise NotImplementedError


def _unless_missing(x: Formula, score: Operand) -> Formula:
    return f.where(f.is_nan(x), 0, score)


def _looked_up(column: Name, index: Index, term: Lookup, cells: CellFormulas) -> Formula:
    rows = sorted(set(index.exact.values()))
    if isinstance(index, PresenceIndex):
        return f.take(term.table[rows], cells.presence(column))
    places = {row: place for place, row in enumerate([*rows, -1])}
    own = Index({key: places[row] for key, row in index.exact.items()})
    code = cells.category(column, own, lambda value: places[index.find(value)], other=len(rows))
    cells.gaps.append(f.equal(code, len(rows)))
    return f.take(np.vstack([term.table[rows], np.zeros(term.table.shape[1])]), code)


@_describe.register
def _lookup(term: Lookup, cells: CellFormulas) -> Iterator[Operand]:
    for column, index in zip(term.columns, term.indexes, strict=True):
        yield _looked_up(column, index, term, cells)


@_describe.register
def _quadratic(term: Quadratic, cells: CellFormulas) -> Iterator[Operand]:
    for column, peak, centre, scale in zip(term.columns, term.peak, term.centre, term.scale, strict=True):
        cell = cells.number(column, LARGEST, POSITIVE if term.logarithmic else None)
        x = f.once(f.ln(f.where(cell > 0, cell, 1))) if term.logarithmic else cell
        cells.gaps.append(f.is_nan(cell))
        yield _unless_missing(cell, f.constant(peak) - f.square(x - centre, scale))


@_describe.register
def _linear(term: Linear, cells: CellFormulas) -> Iterator[Operand]:
    support, flags = None if term.signed else NOT_NEGATIVE, term.binary and not term.signed
    amounts = [cells.number(column, MAGNITUDE, support, flags) for column in term.columns]
    for x, slope in zip(amounts, term.slope, strict=True):
        yield (
            _unless_missing(x, x * slope) if term.threshold is None else f.where(x > term.threshold, slope, 0)
        )
    if term.intercept is None:
        cells.gaps.append(f.total(f.where(abs(x) > 0, 1, 0) for x in amounts) <= 0)
    else:
        cells.gaps += map(f.is_nan, amounts)
        yield term.intercept.sum(axis=0)
        for x, intercept in zip(amounts, term.intercept, strict=True):
            yield f.where(f.is_nan(x), -intercept, 0)


_CODES = Support(lambda x: x <= -1, "{} is negative, so it numbers no category.")


@_describe.register
def _numbered(term: NumberedLookup, cells: CellFormulas) -> Iterator[Operand]:
    for column, start, size in zip(term.columns, term.starts, term.sizes, strict=True):
        x = cells.number(column, MAGNITUDE, _CODES)
        code = f.once(f.where(f.is_nan(x), size, f.bin_of(x, np.arange(1.0, size + 1))))
        cells.gaps.append(f.equal(code, size))
        yield f.take(np.vstack([term.table[start : start + size], np.zeros(term.table.shape[1])]), code)


@_describe.register
def _rates(term: Rates, cells: CellFormulas) -> Iterator[Operand]:
    amounts = [cells.number(column, LARGEST, NOT_NEGATIVE) for column in term.columns]
    cells.gaps += map(f.is_nan, amounts)
    yield from (_unless_missing(x, x * slope) for x, slope in zip(amounts, term.slope, strict=True))
    yield from (_unless_missing(x, intercept) for x, intercept in zip(amounts, term.intercept, strict=True))


@_describe.register
def _piecewise(term: Piecewise, cells: CellFormulas) -> Iterator[Operand]:
    x = cells.number(term.column, LARGEST)
    cells.gaps.append(f.is_nan(x))
    scores = []
    for curve in term.curves:
        piece = f.once(f.bin_of(x, curve[1:, 0]))
        origin, a, b, c = (f.take(curve[:, [cell]], piece) for cell in range(1, 5))
        t = f.once(x - origin)
        scores.append(a + t * (b + t * c))
    yield _unless_missing(x, f.stacked(scores))


def _share_within(x: Formula, limit: float) -> Formula:
    x = f.once(x)
    return f.once(f.constant(limit) / f.where(x > limit, x, limit))


@_describe.register
def _column_sum(term: ColumnSum, cells: CellFormulas) -> Iterator[Operand]:
    parts, doubts = [], []
    for j, column in enumerate(term.columns):
        x = cells.number(column, MAGNITUDE, lenient=True) - term.centre[j]
        known = abs(x) < FARTHEST * term.spreads[j]
        parts.append(f.where(known, x * term.slopes[j] + term.intercepts[j], 0))
        doubts.append(f.where(known, 0, term.doubts[j]))
        cells.gaps.append(f.where(known, 0, 1) > 0)
    sums = f.once(f.total(parts) * (f.constant(1) / f.total([1, *doubts])))
    best, worst = f.maximum(sums), f.once(f.maximum(sums * -1) * -1)
    tied = f.total(f.where(f.of_class(sums, k) < best, 0, 1) for k in range(term.slopes.shape[1])) > 1
    second = f.where(tied, best, f.maximum(f.where(sums < best, sums, worst)))
    root = _share_within(best - worst, term.reach)
    fading = f.once(root * root)
    yield sums * (fading * _share_within((best - second) * fading, term.lead))


@_describe.register
def _discriminant(term: Discriminant, cells: CellFormulas) -> Iterator[Operand]:
    raise InputError(
        f"Cannot export column {listing(term.columns)}: the model reads it as a vector, and an export reads "
        "one number or one category from each cell. Give each dimension a column of its own, or train again "
        "with the family 'ignore' for it."
    )


@_describe.register
def _vanishing(term: Vanishing, cells: CellFormulas) -> Iterator[Operand]:
    yield from _addends(term.finite, cells)
    yield f.where(f.total(_addends(term.zeros, cells)) < 0, -np.inf, 0)


@_describe.register
def _scaled(term: Scaled, cells: CellFormulas) -> Iterator[Operand]:
    own = f.total(_addends(term.term, cells))
    if term.weight:  # Zero times an infinite score is still no evidence.
        yield own * term.weight


@_describe.register
def _constant(term: Constant, cells: CellFormulas) -> Iterator[Operand]:
    yield term.scores


def _code_along(columns: Names, axis: Axis, cells: CellFormulas) -> Formula:
    """Return each row's code along an axis, which reads one column, or the two of a difference."""
    if not isinstance(axis, Bins):
        named = Index({key: code for key, code in axis.index.exact.items() if not is_veil(key)})
        return cells.category(columns[0], named, axis.code, axis.other)
    if axis.part:
        moment = cells.date(columns[0], axis.notation)
        x, known = moment.parts[axis.part], moment.known
    else:
        x, *others = (cells.number(column, MAGNITUDE, lenient=axis.lenient) for column in columns)
        known = abs(x) < np.inf
        for other in others:
            x, known = f.once(x - other * (axis.slope or 0)), known & (abs(other) < np.inf)
    return f.once(f.where(known, f.bin_of(x, axis.edges), axis.missing))


def _search(keys: Array, x: Formula) -> Formula:
    """Find the last key at or below `x`, or else 0. With thousands, this is far shorter than `bin_of`."""
    levels, index = (len(keys) - 1).bit_length(), f.constant(0)
    keys = np.pad(keys, (0, 2**levels - len(keys)), constant_values=np.inf)
    for level in reversed(range(levels)):
        middles = keys[2**level :: 2 ** (level + 1), None]
        middle = f.take(middles, index) if len(middles) > 1 else middles[0]
        index = f.once(index + index + f.where(x < middle, 0, 1))
    return index


def _grid_cells(term: Grids, cells: CellFormulas) -> Iterator[Formula]:
    """Yield the cell of each grid that a row falls in."""
    layout = term.layout
    codes = [
        _code_along(columns, axis, cells) for columns, axis in zip(term.sources, layout.axes, strict=True)
    ]
    for (first, *others), keys in zip(layout.grids, layout.keys, strict=True):
        cell = codes[first]
        for j in others:
            cell = f.once(cell * layout.axes[j].size + codes[j])
        if keys is not None:  # The grid is sparse, and its last cell takes the rows that have no key.
            nearest = _search(keys.astype(float), cell)
            listed = f.equal(f.take(keys[:, None].astype(float), nearest), cell)
            cell = f.once(f.where(listed, nearest, len(keys)))
        yield cell


def _looked_up_cells(term: Grids, table: Array, found: list[Formula]) -> list[Operand]:
    return [f.take(own.T, cell) for own, cell in zip(term.layout.split(table), found, strict=True)]


@_describe.register
def _grids(term: Grids, cells: CellFormulas) -> Iterator[Operand]:
    yield from _all_grids([term], cells).addends


class TermFormulas(NamedTuple):
    """These describe what a term adds to the scores, and what its `add_known` returns."""

    addends: list[Operand]
    known: Formula | bool = True  # A formula is above 0 for a row that the term knows.


def _all_grids(terms: list[Grids], cells: CellFormulas) -> TermFormulas:
    """Describe all of a model's grids as one term, as the scorer has them."""
    addends: list[Operand] = []
    telling: list[Operand] = []
    for term in terms:
        found = list(_grid_cells(term, cells))
        addends += _looked_up_cells(term, term.table, found)
        telling += _looked_up_cells(term, term.telling[:, None].astype(float), found)
        if term.strange.any():
            cells.gaps.append(f.total(_looked_up_cells(term, term.strange[:, None].astype(float), found)) > 0)
    has_learned_blanks = any(uneven(term.blank_scores).any() for term in terms)
    return TermFormulas(addends, f.total(telling) if has_learned_blanks else True)


def _categories(terms: list[Term]) -> dict[Name, Categories]:
    """Return, for each column that a grid reads as categories, the axis with the most values."""
    axes = [
        (columns[0], axis)
        for term in terms
        if isinstance(term, Grids)
        for columns, axis in zip(term.sources, term.layout.axes, strict=True)
        if isinstance(axis, Categories)
    ]
    return dict(sorted(axes, key=lambda pair: pair[1].size))


def _by_category(
    term: Term, column: Name, axis: Categories, classes: int, cells: CellFormulas
) -> TermFormulas:
    """Score a text term beforehand for each category. A missing or unseen one scores as an empty text."""
    values = [*(next(iter(spellings), None) for spellings in axis.spellings), None, None]
    rows, scores = [{column: value} for value in values], padded(np.zeros((len(values), classes)))
    known = np.full(len(values), term.add_known(RowTable(rows, (column,)), scores), float)
    code = _code_along((column,), axis, cells)
    cells.gaps.append((is_known := f.take(known[:, None], code)) <= 0)
    return TermFormulas([f.take(scores[:, :classes], code)], is_known)


def described(model: Model, terms: list[Term], cells: CellFormulas) -> Iterator[TermFormulas]:
    """Describe each of a model's terms.

    No target can cut text into words, so text is refused, left out, or scored beforehand for each category.
    """
    categories, added = _categories(terms), model.about.added_text
    texts = dict.fromkeys(name for block in model.blocks if block.family.reads_text for name in block.columns)
    for column in texts:
        if column not in added:
            raise InputError(
                f"Cannot export column {quoted(column)}: it is raw text, which neither ONNX nor SQL can cut "
                "into the same words. Train again with the family 'ignore' for it, or on counts of its words."
            )
    grids = [term for term in terms if isinstance(term, Grids)]
    for block, term in zip(model.blocks, terms, strict=True):
        if isinstance(term, Grids):
            if term is grids[0]:
                yield _all_grids(grids, cells)
        elif not block.family.reads_text:
            yield TermFormulas(_addends(term, cells), not isinstance(term, Constant))
        elif (column := block.columns[0]) in categories:
            yield _by_category(term, column, categories[column], len(model.classes), cells)
    if partly := [column for column in texts if column in categories]:
        note(
            f"The model also reads {listing(partly)} as text, which an export cannot do. Values that it has "
            "learned score as in the library, but new ones give no evidence. For an export that agrees on "
            "every row, train with the family 'categorical' for them."
        )
    if absent := [column for column in texts if column not in categories]:
        cells.gaps.append(f.constant(1) > 0)
        note(
            f"The export leaves out {listing(absent)}, which the model reads only as text, so it answers as "
            "the library does where those cells are empty. For an export that agrees on every row, train "
            "with the family 'ignore' for them."
        )
