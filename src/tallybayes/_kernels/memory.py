"""Two ways of touching memory that Numba has no words for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tallybayes._kernels.compiler import intrinsic


@intrinsic
def eight_bytes(_: Any, data: Any, position: Any) -> Any:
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
        builder.call(function, [pointer, number(0), number(3), number(1)])  # to read, to keep, as data

    return types.void(array, types.intp), generate
