"""The command line. Its entry point turns every outcome into one message and an exit status."""

import atexit
import ctypes
import gc
import os
import sys
import warnings
from typing import Any, NoReturn

from tallybayes._cli.commands import app
from tallybayes._cli.messages import say
from tallybayes._errors import InputError, Note

_M_ARENA_MAX = -8


def _fail(message: str) -> NoReturn:
    say(f"error: {message}")
    sys.exit(1)


def run() -> None:
    """As a process of its own, whose memory is ours to manage."""
    # A short run would spend a fifth of its time looking for garbage among modules.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # glibc would reserve 64 MB for every thread, all of which counts against `ulimit -v`.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 4)
    main()


def main(arguments: list[str] | None = None) -> None:
    said = set()

    def show_once(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if category is Note and str(message) not in said:
            said.add(str(message))
            say(f"note: {message}")

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may be unable to show some labels
    with warnings.catch_warnings():
        warnings.simplefilter("always", Note)
        warnings.showwarning = show_once
        try:
            try:
                app(arguments, prog_name="tallybayes")
            finally:
                sys.stdout.flush()
        except KeyboardInterrupt:
            sys.exit(130)
        except (BrokenPipeError, SystemExit) as stop:
            # Typer and Rich meet a closed pipe by exiting with 1, which here means bad input.
            if isinstance(stop, SystemExit) and not isinstance(stop.__context__, BrokenPipeError):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting would flush again
            sys.exit(141)
        except InputError as error:
            _fail(str(error))
        except FileNotFoundError as error:
            _fail(f"{error.filename}: there is no such file or folder. Check its name.")
        except OSError as error:
            _fail(f"{error.filename or 'output'}: {error.strerror or error}. No model file was changed.")
        except MemoryError:
            _fail("Out of memory. Check that no ID is used as the label or as a category, or add memory.")
