"""Open a model file as the estimator that saved it."""

import os
from collections.abc import Callable, Iterable

import tallybayes
from tallybayes._atomic import FilePath
from tallybayes._errors import InputError, quoted
from tallybayes._estimators.base import Estimator
from tallybayes._model import archive


def load(path: FilePath, *, tokenizer: Callable[[str], Iterable[str]] | None = None) -> Estimator:
    """Open a model that `save` or a command wrote. Opening it runs no code from the file.

    Parameters
    ----------
    path : str or path
        The model file, from this release or any earlier one.
    tokenizer : callable, optional
        The function that the model was trained with, if it had one. A file never holds it.

    Returns
    -------
    estimator
        Of the class that saved it, fitted and with its options set. It can go on learning.

    Examples
    --------
    >>> import tallybayes as tb
    >>> tb.NaiveBayes().fit(["win cash", "see you"], ["spam", "ham"]).save("inbox.tb")
    >>> tb.load("inbox.tb").predict(["cash"]).tolist()
    ['spam']
    """
    model = archive.load(path, tokenizer)
    name = model.about.estimator
    kind = getattr(tallybayes, name) if name in tallybayes.__all__ else None
    try:
        if isinstance(kind, type) and issubclass(kind, Estimator):
            return kind._from_model(model)
    except (ValueError, TypeError, LookupError, AttributeError):
        pass
    raise InputError(
        f"{os.fspath(path)} is damaged: it holds no sound {quoted(name)}. Restore it from a copy."
    )
