"""Describe the page's form, and read the cells and the new labels that are typed into it."""

from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from tallybayes._errors import InputError, listing, quoted
from tallybayes._mail.columns import MAIL_COLUMNS, MESSAGE
from tallybayes._model.model import Model, look_alike_key
from tallybayes._model.settings import by_class
from tallybayes._server.openapi import DESCRIBED_COLUMNS, EXAMPLES
from tallybayes._server.served import LearningModel, ServedModel
from tallybayes._tasks.known_values import commonest_values, spelt_like
from tallybayes._tasks.records import labels_of
from tallybayes._types import Name

_editions: WeakKeyDictionary[Model, str] = WeakKeyDictionary()
_SIMILAR_LABELS = 3


def version_of(served: ServedModel) -> dict[str, str]:
    """Return one mark that changes when the model is replaced, and one that changes with every lesson too."""
    model = served.model
    return {
        "edition": _editions.setdefault(model, uuid4().hex),
        "revision": model.derived.setdefault("revision", uuid4().hex),
    }


def form_of(served: ServedModel) -> dict[str, Any]:
    """Return the model's fields and labels, and what it can be taught."""
    model = served.model
    if "fields" not in model.derived:
        model.derived["fields"] = _fields(model)
    return version_of(served) | {
        "fields": model.derived["fields"],
        "labels": model.labels,
        "tags": model.multilabel,
        "learns": isinstance(served, LearningModel),
    }


def typed_columns(model: Model) -> list[Name]:
    """List the columns that have a field. Those that a pasted message would overwrite have none."""
    parts = set(MAIL_COLUMNS) - {MESSAGE} if model.schema.uses_message else set()
    return [name for name in model.schema.used[:DESCRIBED_COLUMNS] if name not in parts]


def _fields(model: Model) -> list[dict[str, Any]]:
    names, texts = typed_columns(model), set(model.text_columns)
    values = commonest_values(model, names, EXAMPLES)

    def kind_and_hint(name: Name) -> tuple[str, str]:
        if name == model.schema.bag:
            return "keys", "One key on each line"
        if length := model.vector_columns.get(name):
            return "vector", f"{length:,} numbers, as in [0.1, -0.2, …]"
        if name == MESSAGE and model.schema.reads_mail:
            return "text", "A whole message with its headers, or just its text"
        return "text" if name in texts and not values.get(name) else "cell", ""

    fields = {str(name): (*kind_and_hint(name), values.get(name, [])) for name in names}
    if model.about.half_life is not None:
        example = ", as in 2024-04-03" * isinstance(model.about.half_life, str)
        fields[model.about.time_column] = "cell", f"A lesson needs this{example}", []
    return [
        {"name": name, "kind": kind, "hint": hint, "values": known}
        for name, (kind, hint, known) in fields.items()
    ]


def row_of(form: dict[str, Any], typed: dict[str, str]) -> dict[str, Any]:
    """Return the record that the form's fields hold. Text for an earlier model's field is left out."""
    row: dict[str, Any] = {}
    for field in form["fields"]:
        if (text := typed.get(field["name"], "")).strip():
            keys = filter(None, map(str.strip, text.splitlines()))
            row[field["name"]] = dict.fromkeys(keys, True) if field["kind"] == "keys" else text
    return row


def label_named(model: Model, name: str) -> dict[str, Any]:
    """Return the label that a typed name means, whether the model knows it, and any spelt like it."""
    try:
        (label,) = labels_of(model, [[name] if model.multilabel else name]).classes
    except ValueError:
        advice = f" Write it like the others, such as {listing(model.labels[:3])}." * bool(model.labels)
        raise InputError(f"{quoted(name)} cannot be a new name in this model.{advice}") from None
    alike = [each for each in model.labels if look_alike_key(each) == look_alike_key(label)]
    if alike:
        return {"label": label if label in alike else alike[0], "known": True, "similar": []}
    if model.labels and (model.keeps_zero_weight or not isinstance(model.settings.priors, str | None)):
        raise InputError("This model takes no new class. Choose one that it has.")
    if model.settings.min_confidence and by_class({model.settings.unsure: None}, [label]):
        raise InputError(
            f"{quoted(name)} is what the model says when it gives no answer. Choose another name."
        )
    by_name = {str(each): each for each in model.labels}
    similar = [by_name[each] for each in spelt_like(str(label), by_name, _SIMILAR_LABELS)]
    return {"label": label, "known": False, "similar": similar}
