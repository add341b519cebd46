"""Hold evidence in tiles of 16-bit numbers, and add it up sixteen rows at a time.

Fitting weights reads all the evidence at every step, so its time is that of moving those bytes. A number
keeps only the first 16 bits of its single precision, which errs by 0.4% at most. Evidence is in log odds
against the first class. Row `(tile * (classes - 1) + class - 1) * terms + term` of the tiles has TILE
numbers. Each word holds an early one and a late one, which lie half a tile apart.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from llvmlite import ir

from tallybayes._kernels.compiler import Float, IdMatrix, Int, Kind, OutIdMatrix, inlined, kernel
from tallybayes._kernels.lanes import LANES, AnyArray, intrinsic, prefetch, repeated

SINGLES = 2 * LANES  # A vector holds so many numbers of single precision.
TILE = 4 * SINGLES
_HALF = TILE // 2
_SINGLES, _WORDS = ir.VectorType(ir.FloatType(), SINGLES), ir.VectorType(ir.IntType(32), SINGLES)
_DOUBLES = ir.VectorType(ir.DoubleType(), SINGLES)

SingleVector: TypeAlias = Annotated[Any, Kind("float32", lanes=SINGLES)]


@kernel
def lay_tiles(
    bits: IdMatrix, classes: Int, place: Int, terms: Int, first: Int, end: Int, tiles: OutIdMatrix
) -> None:
    """Lay some terms' evidence in the tiles from `first` to `end`, from a `place` among all the terms.

    `bits` has the evidence as words, in a row for each term and each class but the first.
    """
    for t in range(len(bits) // (classes - 1)):
        for k in range(classes - 1):
            for tile in range(first, end):
                own = bits[t * (classes - 1) + k, tile * TILE :]
                words = tiles[(tile * (classes - 1) + k) * terms + place + t]
                for i in range(np.uint64(_HALF)):
                    early = own[i] if i < len(own) else 0
                    late = own[i + np.uint64(_HALF)] if i + np.uint64(_HALF) < len(own) else 0
                    words[i] = (early + 0x8000) & ~0xFFFF | (late + 0x8000) >> 16 & 0xFFFF


@intrinsic
def _early(builder: Any, tiles: AnyArray, row: Int, column: Int) -> SingleVector:
    words = builder.load(tiles.pointer(row, column, cells=SINGLES, target=_WORDS), align=4)
    return builder.bitcast(builder.and_(words, _WORDS([~0xFFFF] * SINGLES)), _SINGLES)


@intrinsic
def _late(builder: Any, tiles: AnyArray, row: Int, column: Int) -> SingleVector:
    words = builder.load(tiles.pointer(row, column, cells=SINGLES, target=_WORDS), align=4)
    return builder.bitcast(builder.shl(words, _WORDS([16] * SINGLES)), _SINGLES)


@intrinsic
def _spread(builder: Any, number: Float) -> SingleVector:
    return repeated(builder, builder.fptrunc(number, ir.FloatType()), SINGLES)


@intrinsic
def _narrowed(builder: Any, matrix: AnyArray, row: Int, column: Int) -> SingleVector:
    """Load from a matrix of double precision."""
    return builder.fptrunc(
        builder.load(matrix.pointer(row, column, cells=SINGLES, target=_DOUBLES), align=8), _SINGLES
    )


@intrinsic
def _store_widened(builder: Any, matrix: AnyArray, row: Int, column: Int, singles: SingleVector) -> None:
    builder.store(
        builder.fpext(singles, _DOUBLES), matrix.pointer(row, column, cells=SINGLES, target=_DOUBLES), align=8
    )


@intrinsic
def _add_to_row(builder: Any, matrix: AnyArray, row: Int, singles: SingleVector) -> None:
    pointer = matrix.pointer(row, ir.IntType(64)(0), cells=SINGLES, target=_SINGLES)
    builder.store(builder.fadd(builder.load(pointer, align=4), singles), pointer, align=4)


@inlined
def score_tile(tiles: Any, tile: int, values: Any, base: Any, scores: Any) -> None:
    """Add up a tile's scores. The `values` are a weight for each term and then an offset for each class."""
    classes, i = len(base), tile * TILE
    terms = len(values) - classes
    for k in range(classes):
        a = b = c = d = _spread(values[terms + k])
        first = (tile * (classes - 1) + k - 1) * terms
        for t in range(terms if k else 0):
            weight = _spread(values[t])
            a += weight * _early(tiles, first + t, 0)
            b += weight * _early(tiles, first + t, SINGLES)
            c += weight * _late(tiles, first + t, 0)
            d += weight * _late(tiles, first + t, SINGLES)
        _store_widened(scores, k, i, a + _narrowed(base, k, i))
        _store_widened(scores, k, i + SINGLES, b + _narrowed(base, k, i + SINGLES))
        _store_widened(scores, k, i + 2 * SINGLES, c + _narrowed(base, k, i + 2 * SINGLES))
        _store_widened(scores, k, i + 3 * SINGLES, d + _narrowed(base, k, i + 3 * SINGLES))


@inlined
def add_falls(tiles: Any, tile: int, residuals: Any, falls: Any) -> None:
    """Add how fast a tile's loss falls with each weight and offset, lane by lane, and fetch the next tile."""
    classes, i = len(residuals), tile * TILE
    terms = len(falls) - classes
    for k in range(classes):
        a, b = _narrowed(residuals, k, i), _narrowed(residuals, k, i + SINGLES)
        c, d = _narrowed(residuals, k, i + 2 * SINGLES), _narrowed(residuals, k, i + 3 * SINGLES)
        _add_to_row(falls, terms + k, a + b + c + d)
        first = (tile * (classes - 1) + k - 1) * terms
        for t in range(terms if k else 0):
            ahead = (first + t + (classes - 1) * terms) * _HALF
            prefetch(tiles, ahead)
            prefetch(tiles, ahead + SINGLES)
            fall = a * _early(tiles, first + t, 0) + b * _early(tiles, first + t, SINGLES)
            _add_to_row(
                falls, t, fall + c * _late(tiles, first + t, 0) + d * _late(tiles, first + t, SINGLES)
            )
