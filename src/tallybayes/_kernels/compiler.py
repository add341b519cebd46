"""Compile each kernel on first use, for the one signature that its annotations give.

The code is kept on disk in Numba's cache, which is not trusted to notice changes or damage.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import llvmlite
import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock

from tallybayes._types import Array

_OWN_IMPORT = re.compile(rb"^from (tallybayes[\w.]*) import", re.MULTILINE)


@cache
def _fingerprint(module: str) -> str:
    """Return a hash of all that a module's kernels are built from and that Numba overlooks.

    Numba watches only the kernel's own file, its own version and the processor. But the helpers and the
    constants of the modules that this one imports are compiled in too.
    """
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = [_fingerprint(name.decode()) for name in _OWN_IMPORT.findall(source)]
    options = [getattr(numba.config, name) for name in ("BOUNDSCHECK", "OPT", "DEBUGINFO_DEFAULT")]
    return hashlib.sha256(source + repr((imported, options, llvmlite.__version__)).encode()).hexdigest()[:12]


def _load_cached(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """Give the dispatcher its cached code, if that is sound. If it is damaged, clear it for a new copy.

    Numba's public way to its cache first imports half a second's worth of modules that only compiling needs.
    """
    load = getattr(dispatcher._cache, "_load_overload", dispatcher._cache.load_overload)
    try:
        if cached := load(signature, dispatcher.targetctx):
            dispatcher.add_overload(cached)
    except Exception:  # Unpickling a damaged file can raise nearly anything.
        dispatcher._cache.flush()


# Kernels allocate nothing, so they need no reference counts; division follows NumPy, so it can vectorise.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _array(dtype: Any, dimensions: int, written: bool = False, order: Any = "C") -> Any:
    # A read-only parameter also takes a writable array, so memory maps need no second compilation.
    return types.Array(dtype, dimensions, order, readonly=not written)


Flag: TypeAlias = Annotated[bool, types.boolean]
Int: TypeAlias = Annotated[int, types.int64]
Float: TypeAlias = Annotated[float, types.float64]
Flags: TypeAlias = Annotated[Array, _array(types.boolean, 1)]
Bytes: TypeAlias = Annotated[Array, _array(types.uint8, 1)]
Ids: TypeAlias = Annotated[Array, _array(types.int32, 1)]
Ints: TypeAlias = Annotated[Array, _array(types.int64, 1)]
Singles: TypeAlias = Annotated[Array, _array(types.float32, 1)]
Floats: TypeAlias = Annotated[Array, _array(types.float64, 1)]
IntMatrix: TypeAlias = Annotated[Array, _array(types.int64, 2)]
# Codes are read one by one, so they may lie in any order, and a frame's columns need no transposing.
Codes: TypeAlias = Annotated[Array, _array(types.int64, 2, order="A")]
SingleMatrix: TypeAlias = Annotated[Array, _array(types.float32, 2)]
Matrix: TypeAlias = Annotated[Array, _array(types.float64, 2)]
OutBytes: TypeAlias = Annotated[Array, _array(types.uint8, 1, True)]
OutIds: TypeAlias = Annotated[Array, _array(types.int32, 1, True)]
OutInts: TypeAlias = Annotated[Array, _array(types.int64, 1, True)]
OutSingles: TypeAlias = Annotated[Array, _array(types.float32, 1, True)]
OutFloats: TypeAlias = Annotated[Array, _array(types.float64, 1, True)]
OutIntMatrix: TypeAlias = Annotated[Array, _array(types.int64, 2, True)]
OutMatrix: TypeAlias = Annotated[Array, _array(types.float64, 2, True)]
OutCube: TypeAlias = Annotated[Array, _array(types.float64, 3, True)]


@cache
def _announce() -> None:
    print("tallybayes: compiling for this machine; this happens on first use only.", file=sys.stderr)


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Overrule NUMBA_DISABLE_JIT, which users set for their own code. Kernels cannot run as Python."""
    with global_compiler_lock:
        config: Any = numba.config
        if "NUMBA_DISABLE_JIT" in os.environ:
            config.reload_config()  # If it was set late, Numba would notice it halfway through compiling.
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


@_jit_enabled()
def _compile(function: Callable[..., Any], cached: bool) -> Callable[..., Any]:
    hints = function.__annotations__
    signature = tuple(hint.__metadata__[0] for name, hint in hints.items() if name != "return")
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    if cached:
        with suppress(Exception):  # A cache that cannot be read or written is done without.
            dispatcher.enable_caching()
            _load_cached(dispatcher, signature)
            if not dispatcher.signatures:
                _announce()
                dispatcher.compile(signature)
    if not dispatcher.signatures:
        _announce()
        dispatcher = numba.njit(signature, nogil=True, **_OPTIONS)(function)
    dispatcher.disable_compile()
    return dispatcher


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function as a kernel, which is compiled or loaded from the cache when it is first called."""
    # Numba names its cache files after the function. The source is read now, as it is imported: by the
    # first call, an upgrade may have replaced it.
    cached = False
    with suppress(OSError):  # A frozen application has no source.
        function.__qualname__ += "_" + _fingerprint(function.__module__)
        cached = True
    compiled: Callable[..., Any] | None = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = _compile(function, cached)
        return compiled(*arguments)

    return call


@_jit_enabled()
def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function as a helper that only kernels call."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return numba.njit(forceinline=True, **options)(function)
