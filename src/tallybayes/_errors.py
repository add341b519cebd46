"""How the package speaks to its user: errors that name the fix, and notes."""

import difflib
import importlib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType


class InputError(ValueError):
    """Something the user can mend. The command line prints it without a traceback."""


class CellError(InputError):
    """A fault in one cell. Whoever cut the rows into batches corrects `row` and `source` on the way up."""

    def __init__(self, column: object, row: int, problem: str) -> None:
        super().__init__(column, row, problem)
        self.column, self.row, self.problem = column, int(row), problem
        self.source = ""

    def __str__(self) -> str:
        place = f"{self.source}, " if self.source else ""
        return f"{place}row {self.row + 1}, column {self.column!r}: {self.problem}"


class Note(UserWarning):
    """Something the user should know. The command line prints it on standard error."""


_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(message: str) -> None:
    if (notes := _collected.get()) is None:
        warnings.warn(message, Note, stacklevel=3)
    elif message not in notes:
        notes.append(message)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Keeps this thread's notes, for a worker to send on. Catching warnings would take other threads' too."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    shown = [quoted(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def quoted(value: object, longest: int = 60) -> str:
    text = repr(value)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    by_spelling = {str(choice).casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(wrong).casefold(), by_spelling, n=1)
    if near:
        return f"Did you mean {quoted(by_spelling[near[0]])}?"
    return f"Choose from {listing(by_spelling.values(), 20)}."


def require(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra provides."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the [{extra}] extra, which provides {module}. "
            f'Install it from the project\'s folder with: pip install ".[{extra}]"'
        ) from error
