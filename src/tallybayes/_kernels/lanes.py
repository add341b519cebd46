"""Give kernels what Numba has no words for: vectors of eight classes, unaligned loads and prefetching.

LLVM will not vectorise a loop over a handful of classes whose number it does not know. So scores and tables
are padded to a multiple of LANES, and the kernels load whole vectors, on which + - * and / work. LLVM lowers
them to whatever width the processor has.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeAlias

import numpy as np
from llvmlite import ir

from tallybayes._kernels.compiler import Float, Helper, Int, Kind
from tallybayes._types import Array

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def padded_zeros(shape: tuple[int, ...]) -> Array:
    """Return zeros with the last axis padded, aligned so that no vector straddles two cache lines."""
    shape = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    size = math.prod(shape)
    memory = np.zeros(size + LANES)
    start = -memory.ctypes.data // 8 % LANES
    return memory[start : start + size].reshape(shape)


def padded(table: Array) -> Array:
    """Return an aligned copy of a table, with its last axis padded with zeros."""
    result = padded_zeros(table.shape)
    result[..., : table.shape[-1]] = table
    return result


Vector: TypeAlias = Annotated[Any, Kind("float64", lanes=LANES)]
Bits: TypeAlias = Annotated[Any, Kind("uint64")]


class AnyArray:
    """An intrinsic is given this for an array, whatever its type."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        self.fields = context.make_array(kind)(context, builder, value)

    def pointer(self, *index: Any, cells: int = LANES, target: Any = _VECTOR) -> Any:
        """Return a pointer to a `target` at an index. Where bounds are checked, so many `cells` must fit."""
        from numba.core import cgutils

        array = self._context, self._builder, self._kind, self.fields
        if self._context.enable_boundscheck:
            last = [*index[:-1], self._builder.add(index[-1], index[-1].type(cells - 1))]
            cgutils.get_item_pointer(*array, last, boundscheck=True)
        return self._builder.bitcast(cgutils.get_item_pointer(*array, index), target.as_pointer())


def intrinsic(write: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a helper that writes LLVM's instructions with its first parameter, which kernels do not pass.

    As with a kernel, the other annotations give the signature.
    """
    _, *hints, result = write.__annotations__.values()

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = zip(hints, signature.args, arguments, strict=True)
        values = (AnyArray(context, builder, kind, x) if hint is AnyArray else x for hint, kind, x in given)
        return write(builder, *values)

    def define() -> Any:
        from numba import extending, types

        from tallybayes._kernels.numba_types import numba_type

        @wraps(write)
        def signature(_: Any, *kinds: Any) -> Any:
            wanted = (kind if h is AnyArray else numba_type(h) for h, kind in zip(hints, kinds, strict=True))
            return (numba_type(result) if result else types.void)(*wanted), generate

        return extending.intrinsic(signature)

    return Helper(define)


@intrinsic
def lanes_at(builder: Any, matrix: AnyArray, row: Int, column: Int) -> Vector:
    return builder.load(matrix.pointer(row, column), align=8)


@intrinsic
def store(builder: Any, matrix: AnyArray, row: Int, column: Int, lanes: Vector) -> None:
    builder.store(lanes, matrix.pointer(row, column), align=8)


def repeated(builder: Any, value: Any, lanes: int = LANES) -> Any:
    vector = ir.VectorType(value.type, lanes)
    single = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), lanes)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), arguments, **options)


def _masked(builder: Any, matrix: AnyArray, row: Any, column: Any, end: Any) -> tuple[Any, Any, Any]:
    """Return the pointer, its alignment, and a mask of the lanes that lie before the column `end`."""
    places = ir.VectorType(column.type, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", places, repeated(builder, builder.sub(end, column)))
    return matrix.pointer(row, column, cells=1), ir.IntType(32)(8), mask


@intrinsic
def lanes_until(builder: Any, matrix: AnyArray, row: Int, column: Int, end: Int, filling: Vector) -> Vector:
    """Load from a matrix that is not padded. The lanes from the column `end` on are taken from `filling`."""
    where = _masked(builder, matrix, row, column, end)
    return _call(builder, f"llvm.masked.load.v{LANES}f64.p0", _VECTOR, *where, filling)


@intrinsic
def store_until(builder: Any, matrix: AnyArray, row: Int, column: Int, end: Int, lanes: Vector) -> None:
    """Store only the lanes that lie before the column `end`."""
    where = _masked(builder, matrix, row, column, end)
    _call(builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), lanes, *where)


@intrinsic
def if_less(builder: Any, left: Vector, right: Vector, then: Vector, otherwise: Vector) -> Vector:
    """Take each lane from `then` where `left < right`, and from `otherwise` elsewhere or at NaN."""
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@intrinsic
def lane_sum(builder: Any, lanes: Vector) -> Float:
    name, zero = f"llvm.vector.reduce.fadd.v{LANES}f64", ir.DoubleType()(-0.0)
    return _call(builder, name, zero.type, zero, lanes, fastmath=["reassoc"])


@intrinsic
def lane_max(builder: Any, lanes: Vector) -> Float:
    """Return the largest of some lanes, none of which is NaN."""
    return _call(builder, f"llvm.vector.reduce.fmax.v{LANES}f64", ir.DoubleType(), lanes, fastmath=["nnan"])


@intrinsic
def spread(builder: Any, number: Float) -> Vector:
    """Return a vector with one number in every lane."""
    return repeated(builder, number)


@intrinsic
def eight_bytes(builder: Any, data: AnyArray, position: Int) -> Bits:
    """Return the eight bytes from any position of an array, as one number."""
    return builder.load(data.pointer(position, cells=8, target=ir.IntType(64)), align=1)


@intrinsic
def prefetch(builder: Any, array: AnyArray, cell: Int) -> None:
    """Ask for a cell that will soon be read, by its flat index. One outside the array does no harm."""
    pointer, number = (
        builder.bitcast(builder.gep(array.fields.data, [cell]), ir.IntType(8).as_pointer()),
        ir.IntType(32),
    )
    # The numbers mean: to read, to keep, as data.
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, number(0), number(3), number(1))
