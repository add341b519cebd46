"""Let results show themselves, without importing the code that draws them."""

from collections.abc import Callable
from typing import Any, ClassVar


class Drawn:
    """A result that a notebook draws. The package's root gives it a function that imports the display."""

    _drawing: ClassVar[Callable[..., Any]]

    def _repr_html_(self) -> str | None:
        return self._drawing().as_html(self)
