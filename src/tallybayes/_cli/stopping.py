"""End a command early or save its model, so that a status other than 0 means no model file changed."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from tallybayes._cli.flags import as_flags
from tallybayes._formats import inert

_saving = False


def say(message: str) -> None:
    print(inert(as_flags(message)), file=sys.stderr)


def complain(message: str) -> None:
    """Print an error, unless standard error cannot be written either."""
    with suppress(OSError):
        say(f"error: {message}")


def stop_on_signals() -> None:
    """Turn signals into an exception, so that drafts and temporary copies are removed on the way out."""

    def stop(number: int, frame: FrameType | None) -> None:
        if not _saving:
            sys.exit(128 + number)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)


@contextmanager
def saved(model: Any, path: str) -> Iterator[None]:
    """Save a model, and then run a block that prints what was saved.

    From here on, signals are ignored and printing fails with only a note: a retry would count rows twice.
    """
    from tallybayes._model import archive

    global _saving
    _saving = True
    archive.save(model, path)
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        discard_output()
        with suppress(OSError):
            say(f"note: Saved {path}, but could not print the result: {error.strerror}.")


def discard_output() -> None:
    """Send standard output nowhere, so that exiting does not try to flush it again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
