"""Say what a model has learned, and how much of its evidence comes from each column."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.labels import python_scalar
from tallybayes._drawn import Drawn
from tallybayes._families import FAMILIES, IGNORE
from tallybayes._families.base import Context, Family
from tallybayes._families.categorical import private_keys
from tallybayes._families.evidence import (
    Entries,
    LabelEvidence,
    VectorOdds,
    WordEvidence,
    entries_of,
    with_complements,
)
from tallybayes._families.kde import KernelDensity
from tallybayes._families.parametric import Gaussian
from tallybayes._families.summary import FEWEST_HOLDERS, RARER, ColumnSummary
from tallybayes._families.tuned_evidence import log_odds_ratio, smoothed_shares, title_of
from tallybayes._families.tuned_tables import Weighted
from tallybayes._families.vector import Vector
from tallybayes._mail.columns import CONTENT_COLUMNS
from tallybayes._model.about import TUNED
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.scorer import Scorer
from tallybayes._model.settings import SMOOTHING_OPTIONS, Settings
from tallybayes._tallies.counts import Counts
from tallybayes._tasks.budgets import promise_of
from tallybayes._terms.base import finite_log
from tallybayes._types import Array, Label, Name

_WITHHELD = "Words and categories that only one row had are not shown, since they may be private."

Private = dict[Name, set[str]]  # These are each column's categories that only one row has.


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
        Each column's share of the evidence, as in ``feature_importances_``. Empty with several labels.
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

    def __init__(self, model: Model, title: str = "") -> None:
        self.title, self.settings, self.multilabel = title, model.shown_settings, model.multilabel
        with model.scorer() as scorer:
            self.classes, self.priors = list(scorer.classes), scorer.prior
            self.weights, self.total = model.label_weights.copy(), model.rows
            summaries, self.importances = ([], {}) if model.multilabel else _weigh_columns(model)
            private = _private_categories(model)
            self.summaries = [summary.without(private).abridged() for summary in summaries]
            self.labels = describe_labels(model, scorer, private) if model.multilabel else {}
        self.withheld = _WITHHELD if any(summary.withheld for summary in self.summaries) else ""
        self.rows = self.total if model.multilabel else self.weights
        self.families = {name: family for name, family in model.families.items() if family != IGNORE}
        self.ignored = [name for name in model.families if name not in self.families]
        self.left_out = left_out(model)
        self.text_columns, self.marked = model.text_columns, model.schema.marked
        self.parameters = len(self.classes) - 1 + sum(summary.parameters for summary in self.summaries)
        self.tuned, self.used_settings = model.tuned, _used_settings(model)
        self.encoder = str(model.about.encoder) if model.encoded_columns else None
        self.promise, self.promised = promise_of(model), model.about.promised
        self.half_life, self.ids = model.about.half_life, model.memory.ledger.rows
        self.fell_back = model.fell_back
        self.weighted = model.tuned or any(summary.weight is not None for summary in self.summaries)
        self.has_curves = any(summary.curves is not None for summary in self.summaries)
        self.bags = [summary for summary in self.summaries if any(summary.telling)]
        tables = (summary for summary in self.summaries if summary.rows and not summary.telling)
        self.distributions = sorted(tables, key=lambda summary: len(summary.sources) > 1)  # pairs last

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
            ``families`` and ``labels`` instead. Both kinds have ``ids``, ``half_life`` and ``budget``, which
            is None or has the setting's keys, ``promised`` and a sentence in ``status``.
        """
        budget = self.settings.budget and self.settings.budget | {
            "promised": self.promised,
            "status": self.promise,
        }
        return self._by_kind() | _plain({"ids": self.ids, "half_life": self.half_life, "budget": budget})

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
        telling = dict(zip(self.classes, summary.factors(self.priors), strict=False))
        return {
            "column": summary.column,
            "family": summary.family,
            "importance": summary.importance,
            "bits": summary.information,
            "weight": summary.weight,
            "probabilities" if summary.probabilities else "statistics": dict(
                zip(summary.rows, by_class, strict=True)
            ),
        } | ({"telling": telling} if telling else {})

    def __repr__(self) -> str:
        return str(self)


def mail_parts(model: Model) -> list[str]:
    """List the parts of a mail message, if the model reads them within the whole message."""
    return [*CONTENT_COLUMNS[1:]] if model.schema.uses_message else []


def left_out(model: Model) -> list[Name]:
    """List the ignored columns, but for the parts of mail whose whole is read."""
    parts = mail_parts(model)
    return [name for name, family in model.families.items() if family == IGNORE and name not in parts]


def _private_categories(model: Model) -> Private:
    return {
        name: private_keys(block.tally, j)
        for block in model.blocks
        if isinstance(block.tally, Counts)
        for j, name in enumerate(block.columns)
    }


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


def _bits_by_column(summary: ColumnSummary, priors: Array) -> dict[Name, float]:
    """Return how far this evidence alone moves a training row's classes from their priors, on average."""
    bits = summary.outcomes.bits(priors)
    if summary.telling and bits.any():
        # Each further word of a bag tells less, since all together cannot tell more than the class.
        entropy = -priors @ finite_log(priors) / np.log(2)
        bits *= -np.expm1(-bits.sum() / entropy) * entropy / bits.sum()
    if summary.unit == "count":
        return dict(zip(summary.sources, bits.tolist(), strict=True))
    columns = summary.sources or (summary.column,)
    return dict.fromkeys(columns, float(bits.sum()) / len(columns))


def _weigh_columns(model: Model) -> tuple[list[ColumnSummary], dict[Name, float]]:
    """Return the summaries by importance, greatest first, and each column's. Both sum to 1, or are 0."""
    with model.scorer():
        summaries, priors = model.summaries(), model.weights / model.weights.sum()
    bits = [_bits_by_column(summary, priors) for summary in summaries]
    total = sum(sum(own.values()) for own in bits) or 1
    by_column = dict.fromkeys(model.schema.names, 0.0)
    for j, own in enumerate(bits):
        for column, share in own.items():
            if (source := model.schema.marked.get(column, column)) in by_column:
                by_column[source] += share / total
        summaries[j] = replace(summaries[j], importance=sum(own.values()) / total)
    return sorted(summaries, key=lambda summary: (-summary.importance, -summary.information)), by_column


def feature_importances(model: Model) -> Array:
    """Return each training column's share of the evidence. A pair's is shared equally by its columns."""
    if not model.weights.any():  # scikit-learn reads every fitted attribute to display a model
        return np.zeros(len(model.schema.names))
    return np.array([*_weigh_columns(model)[1].values()])


_TELLING = 20  # for each label


class Telling(NamedTuple):
    """A word or a value that is commoner with a label than without it."""

    column: Name
    value: str
    factor: float | None  # by which a word multiplies the label's odds in the model
    detail: str = ""  # for a value or a mean: what it is with the label and without, as "62% against 20%"


def _best(labels: Array, counts: Array, totals: Array, shares: Array, unit: float) -> tuple[Array, Array]:
    """Return the indexes of each label's best few values, and their merits.

    A merit is a lower confidence bound on the log odds, which favours neither rare values nor common ones.
    """
    log_odds = log_odds_ratio(counts, totals, shares, unit)
    kept = np.flatnonzero((labels >= 0) & (counts > 0) & (log_odds > 1e-9))
    merits = log_odds[kept] - 3 * np.sqrt(unit / counts[kept])
    order = np.lexsort((-merits, labels[kept]))
    labels = labels[kept[order]]
    order = order[np.arange(len(order)) - labels.searchsorted(labels) < _TELLING]
    return kept[order], merits[order]


Found = Iterator[tuple[int, float, Telling]]  # each with its label and its merit


def describe_labels(model: Model, scorer: Scorer, private: Private) -> dict[Label, dict[str, Any]]:
    """Return each label's rows, its threshold and what tells of it, with the commonest label first."""
    labels, rows, unit = model.labels, model.label_weights, getattr(model.label_tuning, "unit", 1.0)
    # A text may have two terms: one for its words, and one for its meaning.
    terms = (term for term in scorer.terms if isinstance(term, LabelEvidence))
    evidence = {(term.columns[0], isinstance(term, VectorOdds)): term for term in terms}
    found = chain.from_iterable(
        _telling(
            block,
            evidence[block.columns[0], isinstance(block.family, Vector)],
            model.context(block),
            unit,
            private,
        )
        for block in model.blocks
        if block.columns
    )
    telling: list[list[Telling]] = [[] for _ in labels]
    for k, _, each in sorted(found, key=lambda each: -each[1]):
        telling[k].append(each)
    thresholds = scorer.policy.label_thresholds
    return {
        labels[k]: {
            "rows": float(rows[k]),
            "threshold": thresholds[labels[k]],
            "telling": telling[k][:_TELLING],
        }
        for k in np.argsort(-rows, kind="stable")
    }


def _telling(block: Block, evidence: LabelEvidence, context: Context, unit: float, private: Private) -> Found:
    if isinstance(evidence, WordEvidence):
        yield from _words(evidence, smoothed_shares(evidence.tally.tokens, unit), unit)
        return
    if isinstance(evidence, VectorOdds):
        for k in np.flatnonzero(evidence.distances * evidence.weights[0]).tolist():
            detail = f"{evidence.distances[k]:.3g} standard deviations apart"
            yield k, 0.0, Telling(block.columns[0], evidence.shown, None, detail)
        return
    tally, both = with_complements(block.tally, context)
    for summary in block.family.summarise(tally, both):
        if summary.telling:
            yield from _counts(summary, evidence)
        else:
            yield from _values(summary.without(private), both.weights, unit)


def _words(evidence: WordEvidence, shares: Array, unit: float) -> Found:
    def best_of(batches: list[Entries]) -> tuple[Entries, Array]:
        every = Entries(*map(np.concatenate, zip(*batches, strict=True)))
        kept, merits = _best(every.classes - 1, every.counts, every.totals, shares[every.classes], unit)
        return Entries(*(each[kept] for each in every)), merits

    batches: list[Entries] = []
    for entries in entries_of(evidence.tally, np.flatnonzero(evidence.tally.holders >= FEWEST_HOLDERS)):
        batches.append(entries)
        if sum(len(each.words) for each in batches) > 4 * _TELLING * len(shares):
            batches = [best_of(batches)[0]]
    (best, merits), title = best_of(batches), title_of(evidence.columns)
    factors = np.exp(evidence.alone(best)).tolist()
    for k, word, merit, factor in zip(best.classes - 1, best.words, merits, factors, strict=True):
        if factor > 1:
            yield k, merit, Telling(title, evidence.tally.vocabulary.word(word), factor)


def _counts(summary: ColumnSummary, evidence: LabelEvidence) -> Found:
    """Yield the telling columns of a bag. The summary's classes are the labels and their complements."""
    own, others = np.split(summary.outcomes.scores, 2, axis=1)
    log_odds = (own - others) * evidence.weights[0]
    for k, words in enumerate(summary.telling[: evidence.labels]):
        for word, i in words.items():
            if log_odds[i, k] > 0:
                yield k, 0.0, Telling(summary.column, word, float(np.exp(log_odds[i, k])))


def _values(summary: ColumnSummary, weights: Array, unit: float) -> Found:
    (own, others), labels = np.split(summary.table, 2, axis=1), len(weights) // 2
    if not summary.probabilities:
        for k in range(labels):
            detail = f"{own[0, k]:.4g} against {others[0, k]:.4g}"
            yield k, 0.0, Telling(summary.column, summary.rows[0], None, detail)
        return
    counts, elsewhere = own * weights[:labels], others * weights[labels:]
    counts[[row == RARER for row in summary.rows]] = 0
    values, owners = np.indices(own.shape).reshape(2, -1)
    shares = smoothed_shares(np.append(weights[0] + weights[labels], weights[:labels]), unit)[1:]
    kept, merits = _best(owners, counts.ravel(), (counts + elsewhere).ravel(), shares[owners], unit)
    for i, k, merit in zip(values[kept], owners[kept], merits, strict=True):
        detail = f"{own[i, k]:.1%} against {others[i, k]:.1%}"
        yield k, merit, Telling(summary.column, summary.rows[i], None, detail)
