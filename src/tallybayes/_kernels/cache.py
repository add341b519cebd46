"""Keep compiled kernels on disk, in Numba's cache, without trusting it to notice changes or damage."""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba

_OWN_IMPORT = re.compile(rb"^from (tallybayes[\w.]*) import", re.MULTILINE)


@cache
def fingerprint(module: str) -> str:
    """Of all that a module's kernels are built from and that Numba overlooks.

    Numba watches only the kernel's own file, its own version and the processor. But the helpers and the
    constants of the modules that this one imports are compiled in too.
    """
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = [fingerprint(name.decode()) for name in _OWN_IMPORT.findall(source)]
    options = [getattr(numba.config, name) for name in ("BOUNDSCHECK", "OPT", "DEBUGINFO_DEFAULT")]
    return hashlib.sha256(source + repr((imported, options, llvmlite.__version__)).encode()).hexdigest()[:12]


def load(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """Give the dispatcher its cached code, if that is sound. If it is damaged, clear it for a new copy.

    Numba's public way to its cache first imports half a second's worth of modules that only compiling needs.
    """
    if not hasattr(dispatcher._cache, "_load_overload"):
        return
    try:
        if cached := dispatcher._cache._load_overload(signature, dispatcher.targetctx):
            dispatcher.add_overload(cached)
    except Exception:  # unpickling a damaged file can raise nearly anything
        dispatcher._cache.flush()
