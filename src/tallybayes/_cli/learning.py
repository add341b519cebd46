"""Open, merge and save models for the commands that change them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from tallybayes._atomic import locked
from tallybayes._cli.options import is_model
from tallybayes._cli.stopping import saved
from tallybayes._errors import InputError
from tallybayes._families import IGNORE
from tallybayes._formats import counted, inert, some
from tallybayes._model import archive
from tallybayes._model.merging import merge
from tallybayes._model.model import Model
from tallybayes._tasks.measures import as_count
from tallybayes._tasks.training import review


def merged(paths: list[str]) -> Model:
    model = archive.load(paths[0])
    for path in paths[1:]:
        other = archive.load(path)
        try:
            model = merge(model, other)
        except InputError as error:
            raise InputError(f"{paths[0]} and {path}: {error}") from None
    review(model)
    return model


@contextmanager
def changing(path: str, output: str | None = None) -> Iterator[Model]:
    """Open a saved model. No other process changes it, or else the `output`, until the block ends."""
    with locked(output or path) if is_model(path) else nullcontext():
        yield archive.load(path)


def save_and_describe(
    model: Model, path: str, min_count: float | None, as_json: bool, skipped: int = 0, kind: str = ""
) -> None:
    """Prune and save a model whose file the caller has locked, and print what it holds and its `kind`."""
    if min_count:
        model.prune(min_count)
    pairs = zip(model.labels, model.label_weights, strict=True)
    counts, rows = {str(label): as_count(weight) for label, weight in pairs}, as_count(model.rows)
    with saved(model, path):
        if as_json:
            print(
                json.dumps({"rows": rows, "classes": counts, "columns": model.families, "skipped": skipped})
            )
            return
        link, one, many = ("with", "label", "labels") if model.multilabel else ("in", "class", "classes")
        print(inert(f"Saved {path}: {counted(rows, 'row')} {link} {counted(len(counts), one, many)}."))
        if counts:
            print(inert(f"  {many}: " + some([f"{label} ({count:,})" for label, count in counts.items()])))
        for family in sorted(set(model.families.values()), key=lambda name: (name == IGNORE, name)):
            columns = [str(name) for name, own in model.families.items() if own == family]
            print(inert(f"  {family}: {some(columns)}"))
        if kind:
            print(kind)
