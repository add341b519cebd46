"""Open, merge and save models for the commands that change them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from tallybayes._atomic import locked
from tallybayes._cli.options import is_model
from tallybayes._cli.stopping import saved
from tallybayes._errors import InputError, note
from tallybayes._families import IGNORE
from tallybayes._formats import counted, inert, number, short, some
from tallybayes._json import as_json
from tallybayes._mail.columns import MESSAGE
from tallybayes._model import archive
from tallybayes._model.merging import merge
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._tasks.learning import Outcome, review
from tallybayes._tasks.lessons.store import store_path
from tallybayes._tasks.lessons.syncing import open_model, open_to_change
from tallybayes._tasks.measures import as_count
from tallybayes._tasks.summary import mail_parts

_LISTED_CLASSES = 5
_LISTED_COLUMNS = 8  # `show` lists them all.
_NAME_WIDTH = 45
_IN_WORDS = {"lessons": "of the server's lessons"}


def merged(paths: list[str]) -> Model:
    model = open_model(paths[0])
    for path in paths[1:]:
        other = open_model(path)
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
        yield open_to_change(path)


def note_lost_policy(model: Model, path: str) -> None:
    """Note if a model without a policy is about to replace a served one that has some."""

    def has_policy(settings: Settings) -> bool:
        return bool(settings.thresholds or settings.min_confidence or settings.costs)

    with suppress(InputError, OSError):
        served = os.path.exists(store_path(path))
        if served and not has_policy(model.settings) and has_policy(archive.load(path).settings):
            note(f"{path} had thresholds or costs, and now has none. `tallybayes retrain` keeps them.")


def save_and_describe(
    model: Model, path: str, json: bool, outcome: Outcome | None = None, skipped: int = 0, kind: str = ""
) -> None:
    """Save a model whose file the caller has locked, and print what it holds and what was done."""
    outcome = outcome or Outcome({}, by_ids=False)
    pairs = zip(model.labels, model.label_weights, strict=True)
    counts, rows = {str(label): as_count(weight) for label, weight in pairs}, as_count(model.rows)
    with saved(model, path):
        if json:
            held = {"rows": rows, "classes": counts, "columns": model.families, "skipped": skipped}
            print(as_json(held | outcome.rows if outcome.by_ids else held))
            return
        link, one, many = ("with", "label", "labels") if model.multilabel else ("in", "class", "classes")
        size = counted(rows, "row")
        if model.about.half_life is not None:
            size = f"{counted(model.row_count, 'row')}, which by their age weigh {number(rows)},"
        print(inert(f"Saved {path}: {size} {link} {counted(len(counts), one, many)}."))
        if outcome.by_ids:
            print(
                "  rows:",
                ", ".join(f"{count:,} {_IN_WORDS.get(what, what)}" for what, count in outcome.rows.items()),
            )
        if counts:
            print(inert(f"  {many}: {_sizes(counts)}"))
        for family, columns in _columns_by_family(model).items():
            print(inert(f"  {family}: {some(columns, _LISTED_COLUMNS)}"))
        for sentence in filter(None, [kind, *outcome.budget]):
            print(inert(sentence))


def _sizes(counts: dict[str, float]) -> str:
    """List a few classes with their rows, or else the largest of many and the smallest."""
    each = {label: f"{short(label, _NAME_WIDTH)} ({number(count)})" for label, count in counts.items()}
    if len(each) <= _LISTED_CLASSES:
        return ", ".join(each.values())
    smallest, *_, largest = sorted(counts, key=counts.__getitem__)
    return f"from {each[largest]} down to {each[smallest]}"


def _columns_by_family(model: Model) -> dict[str, list[str]]:
    """Name each family's columns, the ignored last. Mail's parts are not ignored if the whole is read."""
    parts = mail_parts(model)
    found: dict[str, list[str]] = {}
    for name, family in sorted(model.families.items(), key=lambda each: (each[1] == IGNORE, each[1])):
        if parts and name == MESSAGE:
            found.setdefault(family, []).append(f"{MESSAGE} (sender, subject, body and links)")
        elif not (family == IGNORE and name in parts):
            found.setdefault(family, []).append(short(name, _NAME_WIDTH))
    return found
