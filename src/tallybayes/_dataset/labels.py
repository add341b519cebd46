"""Read a file's labels, and match labels to the classes that a model already has."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes._columns.cells import category_key
from tallybayes._columns.column import Column
from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._errors import InputError, listing, quoted
from tallybayes._types import Label


def tidied(label: str) -> str:
    """Strip a label and compose its accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", label.strip())


def written_labels(column: Column) -> Labels:
    """Read labels from a column of strings. The code of a blank cell is -1."""
    codes, cells = column.distinct()
    return relabelled(Labels(list(cells), codes), [tidied(cell or "") or None for cell in cells])


def relabelled(labels: Any, names: list[Label]) -> Any:
    """Put `names` in place of the classes, some of which may thus become one."""
    classes = sorted_classes(set(names) - {None})
    index = {label: k for k, label in enumerate(classes)}
    codes = np.array([index.get(name, -1) for name in names], np.int64)[labels.codes]
    return labels._replace(classes=classes, codes=codes)


def matched(labels: Any, classes: Sequence[Label], source: str) -> Any:
    """Take a label that spells a class in another way for that class, so that "1" meets 1 and "1.0"."""
    if (known := set(classes)).issuperset(labels.classes):
        return labels
    spellings = {category_key(label): label for label in classes}
    spellings |= {tidied(label): label for label in classes if isinstance(label, str)}

    def meant(label: Label) -> Label:
        key = category_key(label)
        if (
            label in known
            or isinstance(label, bytes)
            or not (isinstance(label, str) or isinstance(classes[0], str))
        ):
            return label
        if isinstance(label, str) and label != label.strip():  # as only Python's own labels can be
            return label
        if label in spellings or (key is not None and key in spellings):
            return spellings.get(label, spellings.get(key))
        return label if isinstance(classes[0], str) else _as_type_of(classes, label, source)

    return relabelled(labels, [meant(label) for label in labels.classes])


def _as_type_of(classes: Sequence[Label], written: str, source: str) -> Label:
    kind, key = type(classes[0]), category_key(written) or ""
    try:
        label = {"true": True, "false": False}[key] if kind is bool else kind(key)
        if category_key(label) == key:
            return label
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(
        f"{source or 'y'}: the label {quoted(written)} and the model's classes, {listing(classes)}, are of "
        "different types. Correct it, or train again with strings as labels."
    )


def check_separator(separator: str | None, several_labels: bool) -> None:
    if separator is not None and not several_labels:
        raise InputError("A label separator is for a multi-label model, and this one gives one class.")
