"""How the package speaks to its user: errors that name the fix, and notes."""

import difflib
import importlib
import sys
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from types import FrameType, ModuleType
from typing import Any

from tallybayes._formats import some


class InputError(ValueError):
    """Bad input. The message names the file, row or column, and the fix. The model is left as it was.

    Examples
    --------
    >>> import tallybayes as tb
    >>> try:
    ...     tb.NaiveBayes().fit(["win cash", "see you"], ["spam"])
    ... except tb.InputError as error:
    ...     print(error)
    X has 2 rows but y has 1 labels. Give one label per row.
    """


class CellError(InputError):
    """A fault in one cell. It is raised with its row in the table at hand, which `renumbering` corrects."""

    def __init__(self, column: object, row: int, problem: str) -> None:
        super().__init__(column, row, problem)
        self.column, self.row, self.problem = column, int(row), problem
        self.source: str | None = None  # once this is set, `row` counts within the source

    def __str__(self) -> str:
        place = f"{self.source}, " if self.source else ""
        return f"{place}row {self.row + 1}, column {self.column!r}: {self.problem}"


class EncoderError(InputError):
    """A model's encoder is absent, or does not work. The rows at hand are not to blame."""


class renumbering:
    """A `with` block that works on some rows of a table, and gives a bad cell its row in the whole.

    `rows` holds each row's number in the whole. The outermost block also has the name of the rows' source,
    or a name for each row.
    """

    def __init__(self, rows: Any, source: Any = None) -> None:
        self._rows, self._source = rows, source

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, CellError) and error.source is None:
            source = self._source
            error.source = source if source is None or isinstance(source, str) else source[error.row]
            error.row = int(self._rows[error.row])


class Note(UserWarning):
    """The warning for what is only worth knowing, such as that a column was left out.

    Examples
    --------
    >>> import warnings
    >>> import tallybayes as tb
    >>> days = {"id": [1, 2, 3], "sky": ["sun", "rain", "sun"]}
    >>> with warnings.catch_warnings(action="ignore", category=tb.Note):
    ...     model = tb.NaiveBayes().fit(days, ["go", "stay", "go"])
    >>> model.families_
    {'id': 'ignore', 'sky': 'categorical'}
    """


_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(message: str) -> None:
    if (notes := _collected.get()) is None:
        warnings.warn(message, Note, stacklevel=_level_of_user())
    elif message not in notes:
        notes.append(message)


def _level_of_user() -> int:
    """Return the `stacklevel` at which this function's caller finds the line that called the package."""
    frame: FrameType | None = sys._getframe()
    depth = outermost = 0
    while frame:
        if frame.f_globals.get("__name__", "").startswith("tallybayes."):
            outermost = depth
        frame, depth = frame.f_back, depth + 1
    return outermost + 1


def doubt(message: str, strict: bool) -> None:
    """Report a likely slip, unless `message` is empty: as an error if `strict`, and otherwise as a note."""
    if message and strict:
        raise InputError(message)
    if message:
        note(message)


class collecting_notes:
    """A `with` block that lists this thread's notes. Catching warnings would take other threads' too."""

    def __enter__(self) -> list[str]:
        notes: list[str] = []
        self._token = _collected.set(notes)
        return notes

    def __exit__(self, *_: object) -> None:
        _collected.reset(self._token)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message, and say how many more there are."""
    return some([*map(quoted, items)], most)


def quoted(value: object, longest: int = 60) -> str:
    try:
        text = repr(value)
    except RecursionError:
        return f"a deeply nested {type(value).__name__}"
    return text if len(text) <= longest else text[: longest - 1] + "…"


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """Return a sentence that offers the nearest choice, or else lists them."""
    by_spelling = {str(choice).casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(wrong).casefold(), by_spelling, n=1)
    if near:
        return f"Did you mean {quoted(by_spelling[near[0]])}?"
    return f"Choose from {listing(by_spelling.values(), 20)}."


def require(module: str, extra: str, refusal: type[InputError] = InputError) -> ModuleType:
    """Import a module that an optional extra provides."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise refusal(
            f"This needs the [{extra}] extra, which provides {module}. "
            f'Install it from the project\'s folder with: pip install ".[{extra}]"'
        ) from error
