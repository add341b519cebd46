"""Each kind of term, described once for every target."""

from collections.abc import Iterator
from functools import singledispatch

import numpy as np

from tallybayes._columns.amounts import LARGEST, NOT_NEGATIVE, POSITIVE, Support
from tallybayes._columns.cells import is_unticked
from tallybayes._errors import InputError
from tallybayes._export import formulas as f
from tallybayes._export.cells import CellFormulas
from tallybayes._export.formulas import Formula, Operand
from tallybayes._export.grids import grid_scores
from tallybayes._export.spellings import spellings_of
from tallybayes._limits import MAGNITUDE
from tallybayes._terms.base import Constant, Scaled, Term, Vanishing
from tallybayes._terms.grids import Grids
from tallybayes._terms.lookup import Index, Lookup, NumberedLookup, PresenceIndex
from tallybayes._terms.numeric import Linear, Piecewise, Quadratic, Rates
from tallybayes._types import Name


def addends(term: Term, cells: CellFormulas) -> list[Operand]:
    """What the term adds to each class's score, in the order of `add_scores`, less any part common to all."""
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
    return f.where(f.is_missing(x), 0, score)


def _looked_up(column: Name, index: Index, term: Lookup, cells: CellFormulas) -> Formula:
    rows = sorted(set(index.exact.values()))
    if isinstance(index, PresenceIndex):
        spellings = spellings_of(Index({}), lambda value: int(not is_unticked(value)), other=1)
        return f.take(term.table[rows], cells.category(column, spellings))
    places = {row: place for place, row in enumerate([*rows, -1])}
    own = Index({key: places[row] for key, row in index.exact.items()})
    spellings = spellings_of(own, lambda value: places[index.find(value)], other=len(rows))
    return f.take(
        np.vstack([term.table[rows], np.zeros(term.table.shape[1])]), cells.category(column, spellings)
    )


@_describe.register
def _lookup(term: Lookup, cells: CellFormulas) -> Iterator[Operand]:
    for column, index in zip(term.columns, term.indexes, strict=True):
        yield _looked_up(column, index, term, cells)


def _parabolas(term: Quadratic, j: int, x: Formula) -> Formula:
    return f.constant(term.peak[j]) - f.square(x - term.centre[j], term.scale[j])


@_describe.register
def _quadratic(term: Quadratic, cells: CellFormulas) -> Iterator[Operand]:
    for j, column in enumerate(term.columns):
        if term.logarithmic:
            x = cells.number(column, LARGEST, POSITIVE)
            yield _unless_missing(x, _parabolas(term, j, f.shared(f.log(f.where(x > 0, x, 1)))))
        else:
            x = cells.number(column, LARGEST)
            yield _unless_missing(x, _parabolas(term, j, x))


@_describe.register
def _linear(term: Linear, cells: CellFormulas) -> Iterator[Operand]:
    return (_signed_linear if term.signed else _unsigned_linear)(term, cells)


def _unsigned_linear(term: Linear, cells: CellFormulas) -> Iterator[Operand]:
    amounts = [cells.number(column, MAGNITUDE, NOT_NEGATIVE, flags=term.binary) for column in term.columns]
    for x, slope in zip(amounts, term.slope, strict=True):
        yield f.where(x > 0, slope if term.binary else x * slope, 0)
    if term.intercept is not None:
        yield term.intercept.sum(axis=0)
        for x, intercept in zip(amounts, term.intercept, strict=True):
            yield f.where(f.is_missing(x), -intercept, 0)


def _signed_linear(term: Linear, cells: CellFormulas) -> Iterator[Operand]:
    for j, column in enumerate(term.columns):
        x, slope = cells.number(column, MAGNITUDE), term.slope[j]
        score = x * slope if term.threshold is None else f.where(x > term.threshold, slope, 0)
        yield _unless_missing(x, score if term.intercept is None else score + term.intercept[j])


_CODES = Support(lambda x: x <= -1, "{} is negative, so it numbers no category.")


@_describe.register
def _numbered(term: NumberedLookup, cells: CellFormulas) -> Iterator[Operand]:
    for column, start, size in zip(term.columns, term.starts, term.sizes, strict=True):
        x = cells.number(column, MAGNITUDE, _CODES)
        code = f.shared(f.where(f.is_missing(x), size, f.bin_of(x, np.arange(1.0, size + 1))))
        yield f.take(np.vstack([term.table[start : start + size], np.zeros(term.table.shape[1])]), code)


@_describe.register
def _rates(term: Rates, cells: CellFormulas) -> Iterator[Operand]:
    amounts = [cells.number(column, LARGEST, NOT_NEGATIVE) for column in term.columns]
    yield from (_unless_missing(x, x * slope) for x, slope in zip(amounts, term.slope, strict=True))
    yield from (_unless_missing(x, intercept) for x, intercept in zip(amounts, term.intercept, strict=True))


@_describe.register
def _piecewise(term: Piecewise, cells: CellFormulas) -> Iterator[Operand]:
    x = cells.number(term.column, LARGEST)
    scores = []
    for curve in term.curves:
        piece = f.shared(f.bin_of(x, curve[1:, 0]))
        origin, a, b, c = (f.take(curve[:, [cell]], piece) for cell in range(1, 5))
        t = f.shared(x - origin)
        scores.append(a + t * (b + t * c))
    yield _unless_missing(x, f.by_class(scores))


_describe.register(Grids, grid_scores)


@_describe.register
def _vanishing(term: Vanishing, cells: CellFormulas) -> Iterator[Operand]:
    yield from addends(term.finite, cells)
    yield f.where(f.total(addends(term.zeros, cells)) < 0, -np.inf, 0)


@_describe.register
def _scaled(term: Scaled, cells: CellFormulas) -> Iterator[Operand]:
    own = f.total(addends(term.term, cells))
    if term.weight:  # zero times an infinite score is still no evidence
        yield own * term.weight


@_describe.register
def _constant(term: Constant, cells: CellFormulas) -> Iterator[Operand]:
    yield term.scores
