"""What a model remembers of how it was made, besides its counts and its settings."""

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple

from tallybayes._columns.labels import LabelForm
from tallybayes._types import Label, Name

PLAIN, TUNED, MULTILABEL = "NaiveBayes", "TunedNaiveBayes", "MultiLabelNaiveBayes"

# Each field's type in a model file, and the types of its items.
_STORED_TYPES: dict[str, tuple[Any, Any]] = {
    "estimator": (str, None),
    "label": (str | NoneType, None),
    "label_position": (int | NoneType, None),
    "separator": (str | NoneType, None),
    "label_matrix": (str | NoneType, None),
    "label_columns": (list, str | int | float),
    "added_text": (list, str | int),
    "lessons": (dict, int),
    "label_dtype": (str, None),
    "parameters": (dict, None),
}


class About(NamedTuple):
    """The fields are never changed in place, so models may share them."""

    estimator: str = PLAIN  # the name of the class that opens the model in Python
    label: str | None = None  # the name of the label column
    label_position: int | None = None  # its index in the training file, for files without a header
    separator: str | None = None  # what stood between a row's several labels
    label_matrix: str | None = None  # the library whose matrix of 0 and 1 held those labels
    label_columns: Sequence[Label] = ()  # the columns of that matrix
    added_text: Sequence[Name] = ()  # the columns that tuning reads as text, though their family is another
    lessons: Mapping[str, int] = {}  # for each server's lesson store, the last change that the model holds
    label_dtype: str | None = None  # the NumPy type of a drop-in's labels
    parameters: Mapping[str, Any] = {}  # the arguments of a drop-in's constructor

    @property
    def form(self) -> LabelForm:
        """How a multi-label model's first labels were written."""
        return LabelForm(self.label_matrix, self.label_columns, self.separator)

    def stored(self) -> dict[str, Any]:
        """Return the estimator and the other fields that are set, as JSON can hold them."""
        changed = {name: own for name, own in self._asdict().items() if own != self._field_defaults[name]}
        return {"estimator": self.estimator} | changed

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> "About":
        """Read what `stored` returned, or raise ValueError."""
        for name, value in stored.items():
            kind, item_kind = _STORED_TYPES[name]
            items = value.values() if isinstance(value, dict) else value
            if not isinstance(value, kind) or (
                item_kind and not all(isinstance(i, item_kind) for i in items)
            ):
                raise ValueError("its description of the labels or of the training is of the wrong type")
        return cls(**stored)
