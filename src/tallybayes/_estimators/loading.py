"""Open a model file as the estimator that saved it."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import tallybayes
from tallybayes._errors import InputError, quoted
from tallybayes._estimators.base import Estimator
from tallybayes._model import archive


def load(path: archive.FilePath, *, tokenizer: Callable[[str], Iterable[str]] | None = None) -> Any:
    """Open a saved model. One trained with a tokenizer function needs that function again."""
    model = archive.load(path, tokenizer)
    name = model.about.get("estimator")
    face = getattr(tallybayes, name) if name in tallybayes.__all__ else None
    try:
        if isinstance(face, type) and issubclass(face, Estimator):
            return face._around(model)
    except (ValueError, TypeError, LookupError, AttributeError):
        pass
    raise InputError(
        f"{os.fspath(path)} is damaged: it holds no sound {quoted(name)}. Restore it from a copy."
    )
