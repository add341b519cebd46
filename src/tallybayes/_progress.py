"""Progress bars. Long work reports its progress here, and is silent unless a face has asked for bars."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_shown = ContextVar[bool | None]("progress", default=None)
_lock = threading.Lock()
_display: Any = None  # A terminal has room for only one of these, so it draws the bars of all threads.


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def _has_terminal() -> bool:
    """Say whether this process has a terminal to itself. A pool's workers share their parent's."""
    from multiprocessing import parent_process

    return sys.stderr is not None and sys.stderr.isatty() and parent_process() is None


@contextmanager
def progress(title: str, total: float, unasked: bool = False) -> Iterator[Callable[[float], None]]:
    """Give the block a function to call with how much of `total` is done.

    Work that may take minutes is shown `unasked` on a terminal, unless a face has turned the bars off.
    """
    global _display
    if (shown := _shown.get()) is None:
        shown = unasked and _has_terminal()
    if not shown:
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with _lock:
        if _display is None:
            _display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            _display.start()
        bars, task = _display, _display.add_task(title, total=total, visible=False)
    try:
        # Shown from the first step that is not the last, so that quick work does not flicker.
        yield lambda done: bars.update(task, completed=done, visible=done < total)
    finally:
        with _lock:
            bars.remove_task(task)
            if not bars.tasks:
                _display = None
                bars.stop()
