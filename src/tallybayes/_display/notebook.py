"""Models and explanations that display themselves. Where they cannot be drawn, the usual display stands."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from tallybayes._columns.table import Table
from tallybayes._display.odds import Odds
from tallybayes._display.passages import Passage, passages_of
from tallybayes._display.portrait import Portrait
from tallybayes._display.rendering import render
from tallybayes._errors import InputError
from tallybayes._model import explanation
from tallybayes._model.model import Model

_SHOWN_ROWS = 20


class Explanation(explanation.Explanation):
    """A class's `log_prior` and its `contributions` add up to its `predict_joint_log_proba`.

    In a notebook it displays itself as a waterfall of evidence, under its text with the words shaded.
    """

    _passages: Sequence[Passage] = ()  # not a field, so that the fields stay plain data

    def _repr_html_(self) -> str | None:
        return Explanations([self])._repr_html_()


class Explanations(list[Explanation]):
    """A list whose first rows display themselves in a notebook."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Explanations(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str | None:
        with suppress(InputError):
            rows = [(Odds(each), each._passages) for each in self[:_SHOWN_ROWS]]
            return render("explanations.html", rows=rows, total=len(self)) if rows else None
        return None


def explain(model: Model, table: Table) -> Explanations:
    explanations = Explanations(Explanation(**vars(each)) for each in explanation.explain(model, table))
    for each, passages in zip(explanations, passages_of(model, table), strict=True):
        each._passages = passages
    return explanations


def model_html(title: str, model: Callable[[], Model]) -> str | None:
    """None without the extra, and for a model that holds no rows or has a parameter out of range."""
    with suppress(InputError):
        return render("model.html", title=title, model=Portrait(model()))
    return None
