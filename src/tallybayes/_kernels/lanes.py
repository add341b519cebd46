"""Give kernels what Numba has no words for: vectors of eight classes, unaligned loads and prefetching.

LLVM will not vectorise a loop over a handful of classes whose number it does not know. So scores and tables
are padded to a multiple of LANES, and the kernels load whole vectors, on which + - * and / work. LLVM lowers
them to whatever width the processor has.
"""

import math
from operator import add, iadd, mul, sub, truediv
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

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


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, cells: int, target: Any) -> Any:
    """Return a pointer to a `target` at an index. Where bounds are checked, so many `cells` must fit."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(cells - 1))]
        cgutils.get_item_pointer(context, builder, kind, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, target.as_pointer())


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, cells: int = LANES) -> Any:
    """Return a pointer to the vector at the matrix, row and column that are the first arguments."""
    return _address(context, builder, signature.args[0], arguments[0], arguments[1:3], cells, _VECTOR)


@intrinsic
def lanes_at(_: Any, matrix: Any, row: Any, column: Any) -> Any:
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
    return _pointer(context, builder, signature, arguments, cells=1), ir.IntType(32)(8), mask


@intrinsic
def lanes_until(_: Any, matrix: Any, row: Any, column: Any, end: Any, filling: Any) -> Any:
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
def lane_sum(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{LANES}f64", ir.DoubleType()(-0.0)
        return _call(builder, name, zero.type, zero, *arguments, fastmath=["reassoc"])

    return types.float64(lanes), generate


@intrinsic
def lane_max(_: Any, lanes: Any) -> Any:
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


def _define_operator(operation: Any, instruction: str) -> None:
    """Make an arithmetic operator work on two vectors, lane by lane."""

    @type_callable(operation)
    def result(_: Any) -> Any:
        return lambda left, right: left if left == right == Lanes() else None

    @lower_builtin(operation, Lanes, Lanes)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # This allows fused multiply-add and nothing else: NaN and infinity keep their meaning.
        return getattr(builder, instruction)(*arguments, flags=["contract"])


for _pair in {add: "fadd", iadd: "fadd", sub: "fsub", mul: "fmul", truediv: "fdiv"}.items():
    _define_operator(*_pair)


@intrinsic
def eight_bytes(_: Any, data: Any, position: Any) -> Any:
    """Return the eight bytes from any position of an array, as one number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _address(context, builder, data, arguments[0], arguments[1:], 8, ir.IntType(64))
        return builder.load(pointer, align=1)

    return types.uint64(data, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, cell: Any) -> Any:
    """Ask for a cell that will soon be read, by its flat index. One outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, number = context.make_array(array)(context, builder, arguments[0]).data, ir.IntType(32)
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        # The numbers mean: to read, to keep, as data.
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, number(0), number(3), number(1))

    return types.void(array, types.intp), generate
