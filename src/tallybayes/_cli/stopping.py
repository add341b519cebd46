"""How a command ends early. A status other than 0 always means that no model file was changed."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from tallybayes._cli.flags import as_flags
from tallybayes._formats import inert

_saving = False


def say(message: str) -> None:
    print(inert(as_flags(message)), file=sys.stderr)


def stop_on_signals() -> None:
    """Turn signals into an exception, so that drafts and temporary copies are removed on the way out."""

    def stop(number: int, frame: FrameType | None) -> None:
        if not _saving:
            sys.exit(128 + number)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)


def run_to_the_end() -> None:
    """Call this just before a model file is replaced."""
    global _saving
    _saving = True


@contextmanager
def after_saving(path: str) -> Iterator[None]:
    """Let printing fail with a note once a model is saved, since a retry would count rows twice."""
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
