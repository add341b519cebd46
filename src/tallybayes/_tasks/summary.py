"""Say what a model has learned."""

import math
from itertools import islice
from typing import Any

from tallybayes._columns.labels import python_scalar
from tallybayes._drawn import Drawn
from tallybayes._families import FAMILIES, IGNORE
from tallybayes._families.base import Family
from tallybayes._families.kde import KernelDensity
from tallybayes._families.parametric import Gaussian
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.tuned_tables import Weighted
from tallybayes._families.vector import Vector
from tallybayes._mail.columns import CONTENT_COLUMNS
from tallybayes._model.about import TUNED
from tallybayes._model.model import Model
from tallybayes._model.settings import SMOOTHING_OPTIONS, Settings, class_index
from tallybayes._tallies.counts import Counts, NumberedCounts
from tallybayes._tallies.sums import Sums
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._tasks.budgets import promise_of
from tallybayes._tasks.cards import cards_of
from tallybayes._tasks.importances import weigh_columns
from tallybayes._tasks.known_values import private_values
from tallybayes._tasks.telling import describe_labels
from tallybayes._tasks.words import telling_words
from tallybayes._types import Label, Name

_CARDS, _RANKED = 100, 1000  # So many columns have a card, and so many are ranked in `to_dict`.
_WITHHELD = "Words and categories that only one row had are not shown, since they may be private."


class ModelSummary(Drawn):
    """What a model has learned: its classes, and what each column says about them.

    A model's `summary` method makes one. It prints as ``tallybayes show`` does, draws itself in a
    notebook, and stays as it is when the model learns more. It shows no word or category that only one row
    had.

    Attributes
    ----------
    classes : list
        The labels, sorted.
    rows : ndarray of shape (n_classes,), or float
        How many rows each class has learned, or their summed weights. With several labels, those of all.
    priors : ndarray of shape (n_classes,)
        Each class's probability before any evidence.
    importances : dict
        Each column's share of the evidence, as in ``feature_importances_``.
    labels : dict
        Of a multi-label model, each label, commonest first: its ``rows``, its ``threshold``, and its
        ``telling`` words and values. Those are named tuples of ``column``, ``value``, a word's ``factor``
        and a value's ``detail``.
    families : dict
        The family of each column that the model reads.
    text_columns : list
        Those of the columns that it reads as text.
    ignored : list
        The columns that the model does not read.
    parameters : int
        The number of free parameters, in a model of one class for each row.
    tuned : bool
        Whether tuning has weighed the evidence. It has not if the rows were too few.
    encoder : str or None
        The encoder that gives texts their meaning, with its revision, if the model uses one.
    promised : bool
        Whether the model has a budget, and a threshold that still keeps it.
    ids : int
        The number of rows that the model knows by their IDs.

    Examples
    --------
    >>> from tallybayes import NaiveBayes
    >>> X = {"sky": ["sun", "sun", "rain", "rain"], "wind": ["calm", "gale", "calm", "gale"]}
    >>> summary = NaiveBayes().fit(X, ["walk", "walk", "stay", "stay"]).summary()
    >>> summary.importances
    {'sky': 1.0, 'wind': 0.0}
    >>> summary.to_dict()["columns"][0]["probabilities"]["sun"]
    {'stay': 0.25, 'walk': 0.75}
    """

    def __init__(self, model: Model, title: str = "", positive: Label = None) -> None:
        self.title, self.settings, self.multilabel = title, model.shown_settings, model.multilabel
        with model.scorer() as scorer:
            self.classes, self.priors = list(scorer.classes), scorer.prior
            self.weights, self.total = model.label_weights.copy(), model.rows
            summaries, self.importances = weigh_columns(model)
            ranked = sorted(model.schema.used, key=lambda name: -self.importances[name])
            self.ranking = {name: self.importances[name] for name in ranked}
            self.bags = telling_words(model, scorer)
            self.bags.sort(key=lambda bag: -self.importances.get(bag.column, 0))
            k = None if positive is None else class_index(positive, self.classes, "The positive class")
            self.cards = cards_of(model, dict(islice(self.ranking.items(), _CARDS)), summaries, self.bags, k)
            summaries = [] if model.multilabel else summaries
            private = private_values(model)
            self.summaries = [summary.without(private).abridged() for summary in summaries]
            self.labels = describe_labels(model, scorer, private, self.bags) if model.multilabel else {}
        self.withheld = _WITHHELD if any(summary.withheld for summary in self.summaries) else ""
        self.rows = self.total if model.multilabel else self.weights
        self.families = {name: family for name, family in model.families.items() if family != IGNORE}
        self.ignored = [name for name in model.families if name not in self.ranking]
        self.left_out, self.kinds = left_out(model), _kinds(model)
        self.text_columns, self.marked = model.text_columns, model.schema.marked
        self.parameters = len(self.classes) - 1 + sum(summary.parameters for summary in self.summaries)
        self.tuned, self.used_settings = model.tuned, _used_settings(model)
        self.encoded_columns = model.encoded_columns
        self.encoder = str(model.about.encoder) if model.encoded_columns else None
        self.promise, self.promised = promise_of(model), model.about.promised
        self.half_life, self.ids = model.about.half_life, model.memory.ledger.rows
        self.fell_back = model.fell_back
        self.weighted = model.tuned or any(summary.weight is not None for summary in self.summaries)
        self.own_summaries: dict[Name, list[ColumnSummary]] = {}  # These read no other column.
        for summary in self.summaries:
            name, *others = model.schema.inputs(summary.reads)
            if not others and summary.unit != "count":
                self.own_summaries.setdefault(name, []).append(summary)

    def _words_of(self, column: Name) -> list[dict[str, float]]:
        """Return each class's telling words in a column, with their factors."""
        return next((bag.factors for bag in self.bags if bag.column == column), [{} for _ in self.classes])

    def to_dict(self) -> dict[str, Any]:
        """Give the summary as plain values that JSON can hold. Classes are keyed by their printed form.

        Returns
        -------
        dict
            ``rows``, ``parameters``, ``settings``, ``ignored``, ``classes`` (each one's ``rows`` and
            ``prior``) and ``columns``, most important first. Each of those has ``column``, ``family``,
            ``importance``, ``bits``, ``weight`` (None unless tuned), and ``probabilities`` or
            ``statistics`` by value and class. A text also has each class's ``telling`` words with their
            factors. A number that is not finite is None. A multi-label model has ``rows``, ``tuned``,
            ``families`` and ``labels`` instead. Both kinds have ``importances``, of up to 1,000 input
            columns with the greatest first, ``ids``, ``half_life`` and ``budget``, which is None or has the
            setting's keys, ``promised`` and a sentence in ``status``.
        """
        budget = self.settings.budget and self.settings.budget | {
            "promised": self.promised,
            "status": self.promise,
        }
        importances = dict(islice(self.ranking.items(), _RANKED))
        common = {"importances": importances, "ids": self.ids, "half_life": self.half_life, "budget": budget}
        return self._by_kind() | _plain(common)

    def _by_kind(self) -> dict[str, Any]:
        if self.multilabel:
            labels = {
                label: own | {"telling": [each._asdict() for each in own["telling"]]}
                for label, own in self.labels.items()
            }
            return _plain(
                {"rows": self.total, "tuned": self.tuned, "families": self.families, "labels": labels}
            )
        return _plain(
            {
                "rows": self.total,
                "parameters": self.parameters,
                "settings": self.settings._asdict(),
                "classes": {
                    label: {"rows": rows, "prior": prior}
                    for label, rows, prior in zip(self.classes, self.weights, self.priors, strict=True)
                },
                "columns": [*map(self._column_dict, self.summaries)],
                "ignored": self.ignored,
            }
        )

    def _column_dict(self, summary: ColumnSummary) -> dict[str, Any]:
        by_class = (dict(zip(self.classes, row, strict=True)) for row in summary.table.tolist())
        telling = dict(zip(self.classes, self._words_of(summary.column), strict=True))
        return {
            "column": summary.column,
            "family": summary.family,
            "importance": summary.importance,
            "bits": summary.information,
            "weight": summary.weight,
            "probabilities" if summary.probabilities else "statistics": dict(
                zip(summary.rows, by_class, strict=True)
            ),
        } | ({"telling": telling} if summary.is_bag else {})

    def __repr__(self) -> str:
        return str(self)


def mail_parts(model: Model) -> list[str]:
    """List the parts of a mail message, if the model reads them within the whole message."""
    return [*CONTENT_COLUMNS[1:]] if model.schema.uses_message else []


def left_out(model: Model) -> list[Name]:
    """List the ignored columns, but for the parts of mail whose whole is read."""
    parts = mail_parts(model)
    return [name for name in model.schema.names if name not in model.schema.needed and name not in parts]


def _kinds(model: Model) -> dict[Name, str]:
    """Say in a plain word what each used column holds, by the first family that reads it."""
    kinds: dict[Name, str] = {}
    for block in reversed(model.blocks):
        family, tally = block.family, block.tally
        if family.name in ("date", "vector", "bag") or family.name.startswith("bag-"):
            kind = family.name.partition("-")[0]
        elif family.reads_text or family.name == "meaning":
            kind = "text"
        elif isinstance(tally, Counts | NumberedCounts):
            kind = "category"
        else:
            kind = (
                "count" if isinstance(tally, Sums | WordCounts) and family.name != "bernoulli" else "number"
            )
        kinds |= dict.fromkeys(block.columns, kind) | dict.fromkeys(family.dates(block.columns), "date")
    return kinds


def _used_settings(model: Model) -> dict[str, Any]:
    """Return the settings that are set, but of a tuned model only the smoothing that changes its scores."""
    settings = model.shown_settings._replace(budget=None)._asdict() | {"half_life": model.about.half_life}
    used = {name: value for name, value in settings.items() if value is not None}
    if model.settings.unsure == Settings().unsure:
        del used["unsure"]
    if not model.tuned and model.about.estimator != TUNED:
        return used
    read = {name for block in model.blocks for name in _smoothing_of(block.family)}
    if model.settings.prior_alpha and model.settings.priors is None and not model.multilabel:
        read.add("prior_alpha")
    return {name: value for name, value in used.items() if name in read or name not in SMOOTHING_OPTIONS}


def _smoothing_of(family: Family[Any]) -> list[str]:
    """Name the settings that smooth a family's scores. Those that tuning makes have their own smoothing."""
    if isinstance(family, Weighted):
        return _smoothing_of(family.plain) if family.weight else []
    if isinstance(family, Vector) and family.weight is None:
        return ["alpha", "ddof"]
    if type(family) not in FAMILIES.values():
        return []
    return ["ddof" if isinstance(family, Gaussian | KernelDensity | Vector) else "alpha"]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_plain, value)]
    value = python_scalar(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
