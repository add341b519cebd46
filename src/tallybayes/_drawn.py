"""Let results show themselves, without importing the code that draws them."""

from collections.abc import Callable
from typing import Any, ClassVar


class Drawn:
    """A result that prints as its command does, and that a notebook draws.

    The package's root gives it a function that imports the display.
    """

    _drawing: ClassVar[Callable[..., Any]]

    def __str__(self) -> str:
        return self._drawing().as_plain_text(self)

    def _repr_html_(self) -> str | None:
        return self._drawing().as_html(self)
