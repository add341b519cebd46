"""Compile all the missing kernels at once, on several cores, so that a user waits for that only once.

Numba compiles under a lock, so the work is done by new interpreters. They run this module, never the user's
script, and none outlives the call that starts it. Whatever they leave undone, the caller compiles for itself.
"""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from tallybayes._kernels import machine_code
from tallybayes._threads import thread_count

KERNELS: dict[str, Callable[..., Any]] = {}  # This gathers the kernels' Python functions, by their names.
_MOST_WORKERS = 4  # Each takes a second to start, and 250 MB.
_PATIENCE = 120  # After so many seconds, a process that is compiling is taken to be stuck.


def compile_here(function: Callable[..., Any], name: str | None) -> bytes:
    """Compile a kernel in this process, and keep its code if it has a name."""
    try:
        from tallybayes._kernels.codegen import object_code

        code = object_code(function)
    except (ImportError, AttributeError, TypeError) as error:  # Numba's private parts may change at any time.
        raise RuntimeError(
            f"tallybayes cannot compile with this release of Numba ({error}). "
            "Upgrade tallybayes, or install an older Numba."
        ) from error
    if name:
        machine_code.write(name, code)
    return code


def _all_names() -> list[str]:
    """Return the names of the package's kernels. The longest come first, so that the workers end together."""
    for path in Path(__file__).parent.glob("*.py"):
        if b"@kernel" in path.read_bytes():  # Some of the other modules import Numba.
            import_module(f"{__package__}.{path.stem}")
    own = [name for name, each in KERNELS.items() if each.__module__.startswith(f"{__package__}.")]
    return sorted(own, key=lambda name: (-len(KERNELS[name].__code__.co_code), name))


@cache
def compile_missing() -> None:
    """Have the package's missing kernels compiled, if there is a place for them and a Python to run."""
    import subprocess

    from filelock import FileLock

    # In a frozen application or one that embeds Python, the executable is the application itself.
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")
    if not is_python or not (folder := machine_code.writable_folder()):
        return
    # Processes that start together, as Dask's workers do, wait for the first.
    with suppress(OSError, NotImplementedError), FileLock(folder / "lock", _PATIENCE), ExitStack() as stack:
        machine_code.remove_unused(folder)
        missing = [place for place, name in enumerate(_all_names()) if not machine_code.read(name)]
        # The workers share a pipe, from which each takes the next kernel's place when it is free.
        queue, feed = os.pipe()
        stack.callback(os.close, queue)
        with open(feed, "wb") as file:
            file.write(b"".join(place.to_bytes(2) for place in missing))
        command = [sys.executable, "-P", "-c", f"import {__name__} as ahead; ahead.work()"]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        workers, quiet = [], subprocess.DEVNULL
        for _ in range(min(len(missing), thread_count(-1), _MOST_WORKERS)):
            worker = subprocess.Popen(command, stdin=queue, stdout=quiet, stderr=quiet, env=environment)
            workers.append(worker)
            stack.callback(worker.wait)  # After Ctrl-C, a `with` block would not wait.
            stack.callback(worker.kill)
        with suppress(subprocess.TimeoutExpired):
            for worker in workers:
                worker.wait(_PATIENCE)


def work() -> None:
    """Compile the kernels whose places come down standard input, and end the process."""
    gc.disable()
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]  # Numba would import it for BLAS, in vain.
    names = _all_names()
    while place := os.read(0, 2):
        name = names[int.from_bytes(place)]
        with suppress(Exception):  # The error is shown to whoever calls that kernel.
            compile_here(KERNELS[name], name)
    os._exit(0)  # Taking the compiler's objects apart would only cost time.
