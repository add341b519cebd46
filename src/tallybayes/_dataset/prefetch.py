"""Overlap the stages of a pass: reading, counting or scoring, and writing."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tallybayes._errors import collecting_notes, note

Item = TypeVar("Item")
_END: Any = object()


def ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The same items, notes and errors in the same order, while a thread prepares the next item."""
    source, notes = iter(items), list[str]()

    def prepare() -> Item:
        with collecting_notes() as own:
            try:
                return next(source, _END)
            finally:
                notes.extend(own)

    with ThreadPoolExecutor(1, "tallybayes-ahead") as thread:
        coming = thread.submit(prepare)
        while True:
            try:
                item = coming.result()
            finally:
                while notes:
                    note(notes.pop(0))
            if item is _END:
                return
            coming = thread.submit(prepare)
            yield item
