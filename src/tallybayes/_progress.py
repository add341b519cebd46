"""Progress bars. Long work reports its progress here, and is silent unless a face has asked for bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown = ContextVar("progress", default=False)


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def progress(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Give the block a function to call with how much of `total` is done."""
    if not _shown.get():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, visible=False)
        # Shown from the first step that is not the last, so that quick work does not flicker.
        yield lambda done: bar.update(task, completed=done, visible=done < total)
