"""Eight classes at a time, in one vector.

LLVM will not vectorise a loop over a handful of classes whose number it does not know. So scores and
tables are padded to a multiple of LANES, and the kernels name their vector operations. LLVM lowers
them to whatever width the processor has.
"""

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


def padded(table: Array) -> Array:
    """A copy with its last axis padded with zeros, aligned so that no vector straddles two cache lines."""
    shape = (*table.shape[:-1], -(-table.shape[-1] // LANES) * LANES)
    size = int(np.prod(shape))
    memory = np.zeros(size + LANES)
    start = -memory.ctypes.data // 8 % LANES
    result = memory[start : start + size].reshape(shape)
    result[..., : table.shape[-1]] = table
    return result


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, (_, row, column, *_) = signature.args[0], arguments
    array = context.make_array(kind)(context, builder, arguments[0])
    if context.enable_boundscheck:
        last = builder.add(column, column.type(LANES - 1))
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


@intrinsic
def spread(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))

    return Lanes()(types.float64), generate


def _arithmetic(instruction: str) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            # Allows fused multiply-add and nothing else: NaN and infinity keep their meaning.
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return Lanes()(left, right), generate

    return operation


plus, minus, times = _arithmetic("fadd"), _arithmetic("fsub"), _arithmetic("fmul")
