"""Gives kernels what Numba has no words for: vectors of eight classes, unaligned loads and prefetching.

LLVM will not vectorise a loop over a handful of classes whose number it does not know. So scores and tables
are padded to a multiple of LANES, and the kernels name their vector operations. LLVM lowers them to whatever
width the processor has.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from tallybayes._kernels.compiler import intrinsic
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


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, whole: bool = True) -> Any:
    kind, (_, row, column, *_) = signature.args[0], arguments
    array = context.make_array(kind)(context, builder, arguments[0])
    if context.enable_boundscheck:
        last = builder.add(column, column.type(LANES - 1 if whole else 0))
        cgutils.get_item_pointer(context, builder, kind, array, [row, last], boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return Lanes()(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _pointer(context, builder, signature, arguments), align=8)

    return types.void(matrix, types.intp, types.intp, lanes), generate


def _repeated(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)
    single = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def _masked(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """Return the pointer, its alignment, and a mask of the lanes that lie before the column `end`."""
    column, end = arguments[2:4]
    places = ir.VectorType(column.type, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", places, _repeated(builder, builder.sub(end, column)))
    return _pointer(context, builder, signature, arguments, whole=False), ir.IntType(32)(8), mask


@intrinsic
def load_until(_: Any, matrix: Any, row: Any, column: Any, end: Any, filling: Any) -> Any:
    """Load from a matrix that is not padded. The lanes from the column `end` on are taken from `filling`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        where = _masked(context, builder, signature, arguments)
        return _call(builder, f"llvm.masked.load.v{LANES}f64.p0", _VECTOR, *where, arguments[4])

    return Lanes()(matrix, types.intp, types.intp, types.intp, filling), generate


@intrinsic
def store_until(_: Any, matrix: Any, row: Any, column: Any, end: Any, lanes: Any) -> Any:
    """Store only the lanes that lie before the column `end`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        where = _masked(context, builder, signature, arguments)
        _call(builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), arguments[4], *where)

    return types.void(matrix, types.intp, types.intp, types.intp, lanes), generate


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Take each lane from `then` where `left < right`, and from `otherwise` elsewhere or at NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return Lanes()(left, right, then, otherwise), generate


@intrinsic
def summed(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{LANES}f64", ir.DoubleType()(-0.0)
        return _call(builder, name, zero.type, zero, *arguments, fastmath=["reassoc"])

    return types.float64(lanes), generate


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """Return the largest of some lanes, none of which is NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{LANES}f64"
        return _call(builder, name, ir.DoubleType(), *arguments, fastmath=["nnan"])

    return types.float64(lanes), generate


@intrinsic
def as_exponent(_: Any, lanes: Any) -> Any:
    """Return the numbers whose sign and exponent are the last twelve bits of these lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = ir.VectorType(ir.IntType(64), LANES)
        return builder.bitcast(builder.shl(builder.bitcast(arguments[0], bits), bits([52] * LANES)), _VECTOR)

    return Lanes()(lanes), generate


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Return a vector with one number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, arguments[0])

    return Lanes()(types.float64), generate


def _arithmetic(instruction: str) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            # Allows fused multiply-add and nothing else: NaN and infinity keep their meaning.
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return Lanes()(left, right), generate

    return operation


plus, minus, times, over = map(_arithmetic, ("fadd", "fsub", "fmul", "fdiv"))


@intrinsic
def eight_bytes(_: Any, data: Any, position: Any) -> Any:
    """Return the eight bytes from any position of an array, as one number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, first = context.make_array(data)(context, builder, arguments[0]), arguments[1]
        if context.enable_boundscheck:
            last = builder.add(first, first.type(7))
            cgutils.get_item_pointer(context, builder, data, array, [last], boundscheck=True)
        pointer = cgutils.get_item_pointer(context, builder, data, array, [first])
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, cell: Any) -> Any:
    """Ask for a cell that will soon be read, by its flat index. One outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, number = context.make_array(array)(context, builder, arguments[0]).data, ir.IntType(32)
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # The numbers mean: to read, to keep, as data.
        builder.call(function, [pointer, number(0), number(3), number(1)])

    return types.void(array, types.intp), generate
