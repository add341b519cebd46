"""What a model remembers of how it was made, besides its counts and its settings."""

from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple

from tallybayes._access import NO_BARRIERS, Barriers
from tallybayes._columns.date_patterns import checked_pattern
from tallybayes._columns.dates import DateNotation
from tallybayes._columns.half_life import Span, checked_span
from tallybayes._columns.labels import LabelForm
from tallybayes._columns.veils import veil
from tallybayes._encoders.encoder import Encoder
from tallybayes._types import Label, Name

PLAIN, TUNED, MULTILABEL = "NaiveBayes", "TunedNaiveBayes", "MultiLabelNaiveBayes"
_MOST_MOVED = 0.1 - 1e-9  # A budget is promised until the counts have moved by a tenth.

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
    "unlisted": (dict, int),
    "aliases": (dict, int),
    "id": (str | NoneType, None),
    "weight": (str | NoneType, None),
    "group": (str | NoneType, None),
    "time": (str | NoneType, None),
    "half_life": (str | float | NoneType, None),
    "time_notation": (dict, None),
    "date_format": (list, list),
    "encoder": (dict, None),
    "peak": (int | NoneType, None),
    "families": (str | list | NoneType, None),
    "tune": (bool | NoneType, None),
    "ngrams": (int, None),
    "seed": (int, None),
    "min_count": (float, None),
    "trained_rows": (float | NoneType, None),
    "cross_validated": (bool, None),
    "moved": (float | NoneType, None),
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
    unlisted: Mapping[str, int] = {}  # the same for the lessons that an older release learned without IDs
    aliases: Mapping[str, int] = {}  # for a lesson's made ID, the hashed ID of the row that counts it
    id: str | None = None  # the name of the column of IDs
    weight: str | None = None  # that of the training rows' weights
    group: str | None = None  # that of their groups
    time: str | None = None  # that of their times
    half_life: Span | None = None
    time_notation: Mapping[str, Any] = {}  # how the times are written, as `DateNotation.stored` gives it
    date_format: Sequence[Any] = ()  # the [column, format] pairs that the user gave
    encoder: Encoder | None = None  # what gives its texts their meaning
    peak: int | None = None  # the latest period that the model has had, as of when it last forgot rows
    families: Any = None  # what the user named: one for all or [column, family] pairs; None if not known
    tune: bool | None = None  # whether the user asked for tuning, or None if the rows were to decide
    ngrams: int = 1  # as the user gave it, whatever tuning made of it
    seed: int = 0
    min_count: float = 0.0  # rarer words were dropped after training
    trained_rows: float | None = None  # the number of rows after training
    moved: float | None = None  # by what share the counts have moved since a budget was promised, if one was
    cross_validated: bool = False  # whether folds chose its threshold, and not held-out rows
    label_dtype: str | None = None  # the NumPy type of a drop-in's labels
    parameters: Mapping[str, Any] = {}  # the arguments of a drop-in's constructor
    # The fields below are not saved.
    barriers: Barriers = NO_BARRIERS  # those of the files that the model was made from
    lost: frozenset[str] = frozenset()  # the veils of the classes that have left since the model was opened

    @property
    def form(self) -> LabelForm:
        """How a multi-label model's first labels were written."""
        return LabelForm(self.label_matrix, self.label_columns, self.separator)

    @property
    def time_column(self) -> str:
        """The name under which a row gives its time, to a model that has a half-life."""
        return self.time or "time"

    @property
    def times(self) -> DateNotation:
        """How the rows' times are written."""
        return DateNotation.restored(self.time_notation)

    @property
    def is_drop_in(self) -> bool:
        return self.estimator not in (PLAIN, TUNED, MULTILABEL)

    @property
    def is_older(self) -> bool:
        """Whether an older release trained the model, and so kept neither its options nor fingerprints."""
        return self.families is None and not self.is_drop_in

    def behind(self, barriers: Barriers) -> "About":
        """Record that the model is also made from files that have these barriers."""
        return self._replace(barriers=self.barriers | barriers) if barriers else self

    def having_lost(self, classes: Iterable[Label]) -> "About":
        """Record that the last rows of some classes are gone, so that a file must not name those."""
        return self._replace(lost=self.lost.union(map(veil, classes)))

    def after_moving(self, share: float) -> "About":
        """Record that the counts have moved by a share of what they were."""
        return (
            self if self.moved is None else self._replace(moved=min((1 + self.moved) * (1 + share) - 1, 1e9))
        )

    @property
    def promised(self) -> bool:
        """Whether a threshold was chosen for the budget, and the counts have hardly moved since."""
        return self.moved is not None and self.moved < _MOST_MOVED

    def stored(self) -> dict[str, Any]:
        """Return the estimator and the other fields that are set, as JSON can hold them."""
        saved = {name: own for name, own in self._asdict().items() if name in _STORED_TYPES}
        changed = {name: own for name, own in saved.items() if own != self._field_defaults[name]}
        if self.encoder:
            changed["encoder"] = self.encoder.stored()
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
        about = cls(**stored)
        if "encoder" in stored:
            about = about._replace(encoder=Encoder.restored(stored["encoder"]))
        if about.half_life is not None and checked_span(about.half_life) != about.half_life:
            raise ValueError("its half-life is impossible")
        amounts = [about.label_position, about.min_count, about.trained_rows, about.moved]
        amounts += [*about.lessons.values(), *about.unlisted.values()]
        # NumPy and SQLite hold these whole numbers in 64 bits.
        wholes = [about.peak or 0, *about.aliases.values(), *about.lessons.values(), *about.unlisted.values()]
        if not all(each is None or each >= 0 for each in amounts) or not all(abs(n) <= 2**63 for n in wholes):
            raise ValueError("a number in its description of the training is impossible")
        if len(set(about.label_columns)) < len(about.label_columns):
            raise ValueError("the columns of its labels are repeated")
        if isinstance(about.families, list):
            dict(about.families)  # This raises unless they are pairs.
        DateNotation.restored(about.time_notation)
        for pattern in dict(about.date_format).values():
            checked_pattern(pattern)
        return about
