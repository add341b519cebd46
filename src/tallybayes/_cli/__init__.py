"""Run the command line, and turn every outcome into one message and an exit status."""

import atexit
import ctypes
import gc
import os
import sys
import warnings
from typing import Any, NoReturn

from tallybayes._cli.commands import app_for
from tallybayes._cli.stopping import complain, discard_output, say, stop_on_signals
from tallybayes._errors import InputError, Note
from tallybayes._formats import STAND_INS
from tallybayes._progress import showing_progress

# These are options of glibc's allocator.
_MALLOC_OPTIONS = {
    -8: 4,  # Without M_ARENA_MAX, each thread reserves 64 MB, all of which counts against `ulimit -v`.
    -3: 32 << 20,  # M_MMAP_THRESHOLD keeps a batch's arrays on the heap.
    -1: 64 << 20,  # M_TRIM_THRESHOLD lets each batch reuse the last one's pages.
}


def _fail(message: str) -> NoReturn:
    complain(message)
    sys.exit(1)


def run() -> None:
    """Run the command line as a process of its own, whose memory and signals are ours to manage."""
    # A short run would spend a fifth of its time looking for garbage among modules.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # NumPy's idle BLAS threads would spin for a tenth of a second, on the cores that the run needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)
    # Python has None for a stream that was closed, as a daemon's may be.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    stop_on_signals()
    main()


def main(arguments: list[str] | None = None) -> None:
    said = set()

    def show_once(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if category is Note and str(message) not in said:
            said.add(str(message))
            say(f"note: {message}")

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors=STAND_INS)  # A character that the encoding lacks gets a stand-in.
    with warnings.catch_warnings(), showing_progress(sys.stderr.isatty()):
        warnings.simplefilter("always", Note)
        warnings.showwarning = show_once
        try:
            try:
                app_for(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="tallybayes")
            finally:
                _flush()
        except KeyboardInterrupt:
            sys.exit(130)
        except (BrokenPipeError, SystemExit) as stop:
            # Typer and Rich meet a closed pipe by exiting with 1, which here means bad input.
            if isinstance(stop, SystemExit) and not isinstance(stop.__context__, BrokenPipeError):
                raise
            discard_output()
            sys.exit(141)
        except InputError as error:
            _fail(str(error))
        except FileNotFoundError as error:
            _fail(f"{error.filename}: there is no such file or folder. Check its name.")
        except OSError as error:
            _fail(f"{error.filename or 'output'}: {error.strerror or error}. No model file was changed.")
        except MemoryError:
            _fail("Out of memory. Check that no ID is used as the label or as a category, or add memory.")


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        discard_output()
        raise
