"""Keep each kernel's machine code in a file, and load it with LLVM alone.

A file is named by a hash of all that its code depends on, and ends with a checksum. So one that is stale,
damaged, half written or meant for another processor is never loaded.
"""

import builtins
import ctypes
import hashlib
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np

ENTRY, NDARRAY = "tallybayes_entry", "tallybayes_ndarray"  # The code defines the first, and uses the second.
_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^ *from (tallybayes[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_NOT_COMPILED_IN = (b"tallybayes._kernels.ahead", b"tallybayes._types")
_SETTINGS = ("BOUNDSCHECK", "OPT", "DEBUGINFO", "CPU_NAME", "CPU_FEATURES", "ENABLE_AVX", "LOOP_VECTORIZE")
_UNUSED_SECONDS = 30 * 24 * 3600
_CHECKSUM_BYTES = 32
_FASTCALL = 0x80  # This is Python's METH_FASTCALL.


@cache
def _source_hash(module: str) -> bytes:
    """Hash a module's source, and that of the modules whose helpers and constants may be compiled in."""
    file = getattr(sys.modules.get(module), "__file__", None) or _ROOT / f"{module.replace('.', '/')}.py"
    source = Path(file).read_bytes()
    imported = []
    for origin, names in _OWN_IMPORT.findall(source):
        if origin == b"tallybayes._kernels":
            imported += [b"%s.%s" % (origin, name) for name in re.findall(rb"(?:^|[(,])\s*(\w+)", names)]
        else:
            imported.append(origin)
    hashes = [_source_hash(name.decode()) for name in imported if name not in _NOT_COMPILED_IN]
    return hashlib.sha256(source + b"".join(hashes)).digest()


def name_of(function: Callable[..., Any]) -> str | None:
    """Return a name that changes with a kernel's code, or None where the source does not tell that code."""
    with suppress(OSError):  # A frozen application has no source.
        if not function.__closure__:
            return f"{function.__name__}-{_source_hash(function.__module__).hex()[:12]}"
    return None


def _numba_folder() -> Path:
    spec: Any = find_spec("numba")
    return Path(spec.submodule_search_locations[0])


@cache
def _machine() -> str:
    """Return a hash of the processor, the compilers, their settings, and the versions of Python and NumPy."""
    from llvmlite import binding

    facts = [binding.get_process_triple(), EXTENSION_SUFFIXES, sys.hexversion]
    facts += [llvmlite.__version__, np.__version__, [os.environ.get(f"NUMBA_{each}") for each in _SETTINGS]]
    if os.environ.get("NUMBA_CPU_NAME") != "generic":  # Such code runs on any processor of its family.
        facts.append(binding.get_host_cpu_name())
        with suppress(RuntimeError):  # LLVM cannot tell them on every system.
            facts.append(binding.get_host_cpu_features().flatten())
    with suppress(OSError):
        facts.append((_numba_folder() / "_version.py").read_bytes())
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _folders() -> list[Path]:
    """Return the folders that may hold the files, the best first."""
    if sys.platform == "win32":
        users = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    else:
        users = os.environ.get("XDG_CACHE_HOME") or (
            "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        )
    chosen, users = os.environ.get("NUMBA_CACHE_DIR"), os.path.expanduser(users)
    return [
        *([Path(chosen, "tallybayes")] if chosen else []),
        Path(__file__).with_name("__pycache__"),
        *([Path(users, "tallybayes")] if os.path.isabs(users) else []),
    ]


@cache
def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            return bool(trial.write(b"0"))
    return False


def writable_folder() -> Path | None:
    """Return the folder in which new code is kept, if there is one."""
    return next(filter(_is_writable, _folders()), None)


def _sealed(name: str, code: bytes) -> bytes:
    return code + hashlib.sha256(name.encode() + code).digest()


def read(name: str) -> bytes | None:
    """Return a kernel's code, if there is a sound copy in the writable folder or in a better one."""
    for folder in _folders():
        with suppress(OSError):
            content = (folder / f"{name}-{_machine()}.o").read_bytes()
            code = content[:-_CHECKSUM_BYTES]
            if content == _sealed(name, code):
                return code
        if _is_writable(folder):
            break
    return None


def write(name: str, code: bytes) -> None:
    """Keep a kernel's code, if that can be done."""
    if folder := writable_folder():
        with suppress(OSError):
            (path := folder / f"{name}-{_machine()}.o").unlink(missing_ok=True)  # It may be another user's.
            path.write_bytes(_sealed(name, code))


def remove_unused(folder: Path) -> None:
    """Remove the code that has long been unread. Other installations may still be using the rest."""
    for path in folder.glob(f"*{('-' + '[0-9a-f]' * 12) * 2}.o"):
        with suppress(OSError):
            status = path.stat()
            if time.time() - max(status.st_atime, status.st_mtime) > _UNUSED_SECONDS:
                path.unlink()


@cache
def _llvm() -> Any:
    """Return LLVM, knowing the symbols that the code uses and the system's libraries lack."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    # Numba's functions in C are a library of their own, which opens without the rest of Numba.
    helpers: Any = sys.modules.get("numba._helperlib")
    if helpers is None and (spec := PathFinder.find_spec("_helperlib", [str(_numba_folder())])):
        helpers = module_from_spec(spec)
        sys.modules.pop("_helperlib", None)
    if helpers is None:
        from numba import _helperlib as helpers
    symbols = {f"numba_{name}": address for name, address in helpers.c_helpers.items()}
    symbols |= {f"PyExc_{name}": id(each) for name, each in vars(builtins).items() if isinstance(each, type)}
    for name, address in (symbols | {NDARRAY: id(np.ndarray), "_Py_NoneStruct": id(None)}).items():
        binding.add_symbol(name, address)
    return binding


class _MethodDef(ctypes.Structure):
    """Mirrors Python's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def load(code: bytes) -> Callable[..., Any]:
    """Link a kernel's code into this process, and return it as a built-in function."""
    llvm = _llvm()
    if b"__svml_" in code:  # Where Intel's vector library is installed, Numba uses it and loads it.
        import numba  # noqa: F401
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    method = _MethodDef(b"kernel", engine.get_function_address(ENTRY), _FASTCALL)
    # The function points into these, and the collector still follows it after the modules have gone at exit.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((engine, method, code)))
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    return prototype(("PyCFunction_NewEx", ctypes.pythonapi))(ctypes.byref(method), None, None)
