"""Write the function by which Python calls a kernel. It checks the arguments, and releases the interpreter.

It reads arrays' fields in place, as NumPy's macros do in C. Their layout is fixed throughout NumPy 2.
"""

import sys
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from tallybayes._kernels.machine_code import ENTRY, NDARRAY

_BYTE, _INT, _SIZE, _POINTER = ir.IntType(8), ir.IntType(32), cgutils.intp_t, cgutils.voidptr_t
# Every object starts with a head, which ends with its type.
_HEAD = [ir.ArrayType(_BYTE, object.__basicsize__ - _SIZE.width // 8), _POINTER]
_DTYPE = ir.LiteralStructType([*_HEAD, _POINTER, _BYTE, _BYTE, _BYTE])
_ARRAY = ir.LiteralStructType(
    [*_HEAD, _POINTER, _INT, _SIZE.as_pointer(), _SIZE.as_pointer(), _POINTER, _DTYPE.as_pointer(), _INT]
)
_TYPE, _DATA, _DIMENSIONS, _SHAPE, _STRIDES, _, _ARRAY_DTYPE, _FLAGS = range(1, 9)
_LETTER, _BYTE_ORDER = 4, 5
_CONTIGUOUS, _WRITABLE = {"A": 0, "C": 0x1, "F": 0x2}, 0x400
_SWAPPED = ord(">" if sys.byteorder == "little" else "<")


class _Entry:
    """Writes the steps of one entry function."""

    def __init__(self, context: Any, function: Any) -> None:
        self.context, self.builder = context, ir.IRBuilder(function.append_basic_block())
        self.python = context.get_python_api(self.builder)
        self._ndarray = ir.GlobalVariable(function.module, _BYTE, NDARRAY)

    def require(self, condition: Any, problem: str) -> None:
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            self.python.err_set_string("PyExc_TypeError", problem)
            self.builder.ret(_POINTER(None))

    def equal(self, value: Any, number: int) -> Any:
        return self.builder.icmp_signed("==", value, value.type(number))

    def _field(self, pointer: Any, *place: int) -> Any:
        return self.builder.load(self.builder.gep(pointer, [_INT(each) for each in place]))

    def number(self, given: Any, kind: Any) -> Any:
        unboxed = self.python.to_native_value(kind, given)
        with self.builder.if_then(unboxed.is_error, likely=False):
            self.builder.ret(_POINTER(None))
        return unboxed.value

    def array(self, given: Any, kind: Any, problem: str) -> Any:
        builder, field, dtype = self.builder, self._field, np.dtype(kind.dtype.name)
        array = builder.bitcast(given, _ARRAY.as_pointer())
        is_subtype = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_INT, [_POINTER, _POINTER]), "PyType_IsSubtype"
        )
        self.require(
            self.equal(builder.call(is_subtype, [field(array, 0, _TYPE), self._ndarray]), 1), problem
        )

        # One dtype may go by two letters, as int64 does where C's long and long long are the same.
        letters = [ord(letter) for letter in np.typecodes["All"] if np.dtype(letter) == dtype]
        found, flags = field(array, 0, _ARRAY_DTYPE), _CONTIGUOUS[kind.layout] | _WRITABLE * kind.mutable
        conditions = [
            reduce(builder.or_, [self.equal(field(found, 0, _LETTER), letter) for letter in letters]),
            builder.not_(self.equal(field(found, 0, _BYTE_ORDER), _SWAPPED)),
            self.equal(field(array, 0, _DIMENSIONS), kind.ndim),
            self.equal(builder.and_(field(array, 0, _FLAGS), _INT(flags)), flags),
        ]
        self.require(reduce(builder.and_, conditions), problem)

        native = self.context.make_array(kind)(self.context, builder)
        shape, strides = (
            [field(numbers, axis) for axis in range(kind.ndim)]
            for numbers in (field(array, 0, _SHAPE), field(array, 0, _STRIDES))
        )
        data = builder.bitcast(field(array, 0, _DATA), native.data.type)
        populate_array(native, data, shape, strides, dtype.itemsize, meminfo=None)
        return native._getvalue()


def entry_module(compiled: Any, name: str) -> Any:
    """Return an LLVM module whose `ENTRY` calls what Numba has compiled, by Python's METH_FASTCALL."""
    context, kinds, result = compiled.target_context, compiled.signature.args, compiled.signature.return_type
    module = context.create_module(name)
    function = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER, _POINTER.as_pointer(), _SIZE]), ENTRY)
    entry, (_, given, count) = _Entry(context, function), function.args
    builder, python, convention = entry.builder, entry.python, context.call_conv

    entry.require(entry.equal(count, len(kinds)), f"{name} takes {len(kinds)} arguments.")
    arguments = []
    for place, (parameter, kind) in enumerate(zip(compiled.fndesc.args, kinds, strict=True)):
        each = builder.load(builder.gep(given, [_INT(place)]))
        if isinstance(kind, types.Array):
            arguments.append(entry.array(each, kind, f"{name} takes `{parameter}` only as {kind}."))
        else:
            arguments.append(entry.number(each, kind))

    kernel = ir.Function(module, convention.get_function_type(result, kinds), compiled.fndesc.llvm_func_name)
    thread = python.save_thread()
    status, value = convention.call_function(builder, kernel, result, kinds, arguments, attrs=("noinline",))
    python.restore_thread(thread)
    with builder.if_then(status.is_error, likely=False):
        convention.raise_error(builder, python, status)
        builder.ret(_POINTER(None))
    builder.ret(python.from_native_return(result, value, None))
    return module
