"""Mark functions as kernels, each for the one signature that its annotations give.

Numba takes longer to import than a small run takes in all. So nothing here imports it until a kernel must be
compiled, which is when it is first called and its machine code is not on disk.
"""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache, cached_property, wraps
from typing import Annotated, Any, NamedTuple, TypeAlias

from tallybayes._kernels import ahead, machine_code
from tallybayes._types import Array


class Kind(NamedTuple):
    """Describes a parameter: a number, or else an array of so many dimensions."""

    dtype: str
    dimensions: int = 0
    written: bool = False
    order: str = "C"
    lanes: int = 0  # Within a kernel, a number may be a vector of so many.


Flag: TypeAlias = Annotated[bool, Kind("boolean")]
Int: TypeAlias = Annotated[int, Kind("int64")]
Float: TypeAlias = Annotated[float, Kind("float64")]
Flags: TypeAlias = Annotated[Array, Kind("boolean", 1)]
Bytes: TypeAlias = Annotated[Array, Kind("uint8", 1)]
Ids: TypeAlias = Annotated[Array, Kind("int32", 1)]
Ints: TypeAlias = Annotated[Array, Kind("int64", 1)]
Singles: TypeAlias = Annotated[Array, Kind("float32", 1)]
Floats: TypeAlias = Annotated[Array, Kind("float64", 1)]
IntMatrix: TypeAlias = Annotated[Array, Kind("int64", 2)]
# Codes are read one by one, so they may lie in any order, and a frame's columns need no transposing.
Codes: TypeAlias = Annotated[Array, Kind("int64", 2, order="A")]
SingleMatrix: TypeAlias = Annotated[Array, Kind("float32", 2)]
Matrix: TypeAlias = Annotated[Array, Kind("float64", 2)]
IdMatrix: TypeAlias = Annotated[Array, Kind("int32", 2)]
OutIdMatrix: TypeAlias = Annotated[Array, Kind("int32", 2, True)]
OutSingleMatrix: TypeAlias = Annotated[Array, Kind("float32", 2, True)]
OutBytes: TypeAlias = Annotated[Array, Kind("uint8", 1, True)]
OutIds: TypeAlias = Annotated[Array, Kind("int32", 1, True)]
OutInts: TypeAlias = Annotated[Array, Kind("int64", 1, True)]
OutSingles: TypeAlias = Annotated[Array, Kind("float32", 1, True)]
OutFloats: TypeAlias = Annotated[Array, Kind("float64", 1, True)]
OutIntMatrix: TypeAlias = Annotated[Array, Kind("int64", 2, True)]
OutMatrix: TypeAlias = Annotated[Array, Kind("float64", 2, True)]
OutCube: TypeAlias = Annotated[Array, Kind("float64", 3, True)]

_loading = threading.RLock()


def _after_fork() -> None:
    """Replace the lock, since the thread that may hold it is not in the child."""
    global _loading
    _loading = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _announce() -> None:
    print("tallybayes: compiling for this machine; this happens on first use only.", file=sys.stderr)


def _code(function: Callable[..., Any], name: str | None) -> bytes:
    """Return a kernel's machine code. If it is not on disk, all that are missing are compiled with it."""
    if name and (code := machine_code.read(name)):
        return code
    _announce()
    if name:
        ahead.compile_missing()
        if code := machine_code.read(name):
            return code
    return ahead.compile_here(function, name)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function as a kernel, which is loaded or compiled when it is first called."""
    # The source is read now, as it is imported: by the first call, an upgrade may have replaced it.
    if name := machine_code.name_of(function):
        ahead.KERNELS[name] = function
    compiled: Callable[..., Any] | None = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            with _loading:
                compiled = compiled or machine_code.load(_code(function, name))
        return compiled(*arguments)

    return call


class Helper:
    """Stands for a function that only kernels call. `define` makes it known to Numba, once that asks."""

    def __init__(self, define: Callable[[], Any]) -> None:
        self._define = define

    @cached_property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        self._defined = self._define()  # Numba's type refers to it only weakly.
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(self._defined)

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError("Only a kernel can call this function.")


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function as a helper that only kernels call."""

    def define() -> Any:
        from tallybayes._kernels.codegen import jitted

        return jitted(function, forceinline=True)

    return Helper(define)
