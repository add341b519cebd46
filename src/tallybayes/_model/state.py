"""Hold a model's state and its invariants, and make its scorer."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from tallybayes._columns.dates import DateNotation
from tallybayes._columns.fingerprints import row_fingerprints
from tallybayes._columns.schema import Schema
from tallybayes._columns.table import Table
from tallybayes._columns.veils import is_veil, renaming
from tallybayes._errors import InputError
from tallybayes._families import IGNORE
from tallybayes._families.base import Context
from tallybayes._families.evidence import LabelEvidence, evidence_of
from tallybayes._families.gridded import Columnless
from tallybayes._families.meaning import Meaning, texts_of
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.tuned_evidence import LabelWeights
from tallybayes._families.tuned_tables import Offsets
from tallybayes._model.about import MULTILABEL, TUNED, About
from tallybayes._model.block import Block
from tallybayes._model.memory import Memory
from tallybayes._model.multilabel import (
    check_label_settings,
    not_for_labels,
    smoothed_prior,
    tuned_terms,
)
from tallybayes._model.periods import Periods
from tallybayes._model.policy import Policy
from tallybayes._model.scorer import Scorer
from tallybayes._model.settings import Settings
from tallybayes._threads import ReadWriteLock
from tallybayes._types import Array, Item, Label, Name

_PIECES_COST = 200  # Even a short text has about so many runs of characters.
_NO_MEMORY = Memory()


class ModelState:
    """A schema, the classes with their weights, the settings, and the blocks that hold the counts.

    Every table passed to a method must already be bound to `schema`. A multi-label model takes `LabelSets`
    where another takes `Labels`. Whoever reads the classes, weights or tallies of a model that other threads
    can change does so inside `with model.scorer()` or `with model.lock.reading()`.
    """

    def __init__(
        self,
        schema: Schema,
        blocks: list[Block],
        settings: Settings,
        about: About,
        classes: list[Label] | None = None,
        weights: Array | None = None,
        row_count: float | None = None,
        periods: Periods | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.schema, self.blocks, self.settings, self.about = schema, blocks, settings, about
        self.multilabel = about.estimator == MULTILABEL
        self.classes = classes or []  # sorted; in a multi-label model, EVERY_ROW and then the labels
        self.weights = np.zeros(len(self.classes)) if weights is None else weights  # of each class's rows
        self.row_count = float(self.rows if row_count is None else row_count)  # whatever they weigh
        self.periods = periods or Periods()  # empty unless the model has a half-life
        self.memory = memory or _NO_MEMORY
        self.lock = ReadWriteLock()
        self.derived: dict[str, Any] = {}  # what has been worked out since the last change

    @property
    def labels(self) -> list[Label]:
        """The classes that a prediction can name."""
        return self.classes[1:] if self.multilabel else self.classes

    @property
    def label_weights(self) -> Array:
        """The weight of the rows of each of `labels`."""
        return self.weights[1:] if self.multilabel else self.weights

    @property
    def rows(self) -> float:
        """The weight of all the rows that the model has learned."""
        return float((self.weights[:1] if self.multilabel else self.weights).sum())

    @property
    def mean_weight(self) -> float:
        """The weight of an average row, or 1 if forgetting in other portions has left no rows to count."""
        return self.rows / self.row_count if self.row_count > 0 else 1.0

    @property
    def shown_settings(self) -> Settings:
        """The settings for others to see, with neither the name nor the veil of any forgotten class."""
        rename = renaming(self.labels, self.about.lost)
        return self.settings.renamed(lambda label: "(forgotten)" if is_veil(own := rename(label)) else own)

    @property
    def has_rows_without_ids(self) -> bool:
        return not self.memory.ledger.rows or self.row_count > self.memory.ledger.rows

    @cached_property
    def tuned(self) -> bool:
        """Whether tuning chose the model's weights. The last block then holds those of the whole model."""
        return isinstance(self.blocks[-1].family, Columnless)

    @property
    def fell_back(self) -> bool:
        """Whether the model is of the kind that stands in for a tuned one where the rows are too few."""
        meant = self.about.estimator == TUNED or any(block.family.multilabel for block in self.blocks)
        return meant and not self.tuned

    @property
    def label_tuning(self) -> LabelWeights | None:
        """The weights and the threshold that tuning chose, if this is a tuned multi-label model."""
        family = self.blocks[-1].family
        return family if isinstance(family, LabelWeights) else None

    @cached_property
    def families(self) -> dict[Name, str]:
        """Each column's family, by a name that the estimators' constructors take."""
        families = dict.fromkeys(self.schema.names, IGNORE)
        for block in reversed(self.blocks):
            if name := block.family.constructor_name:
                families.update(dict.fromkeys(block.columns, name))
        return {name: family for name, family in families.items() if name not in self.schema.marked}

    @property
    def text_columns(self) -> list[Name]:
        texts = {name for block in self.blocks if block.family.reads_text for name in block.columns}
        return [name for name in self.schema.used if name in texts] if texts else []

    @cached_property
    def encoded_columns(self) -> list[Name]:
        """The texts whose meaning the model reads."""
        return [block.columns[0] for block in self.blocks if isinstance(block.family, Meaning)]

    @cached_property
    def vector_columns(self) -> dict[Name, int]:
        """The length of the vectors in each column whose cells are vectors."""
        blocks = (block for block in self.blocks if block.family.constructor_name == "vector")
        return {block.columns[0]: block.tally.columns for block in blocks}

    def encode(self, table: Table) -> None:
        """Encode a whole batch's new texts, before they are read a chunk at a time, or under a lock."""
        if self.encoded_columns and (encoder := self.about.encoder):
            encoder.prepare(text for name in self.encoded_columns for text in texts_of(table, name))

    def fingerprints(self, table: Table) -> Array:
        """Return a hash of each row's cells, which is the same however they were written."""
        return row_fingerprints(table, self._words, self._dates, self.vector_columns)

    @cached_property
    def _words(self) -> set[Name]:
        return {name for block in self.blocks if not block.family.reads_numbers for name in block.columns}

    @cached_property
    def _dates(self) -> dict[Name, DateNotation]:
        return {name: own for b in self.blocks for name, own in b.family.dates(b.columns).items()}

    @property
    def keeps_zero_weight(self) -> bool:
        """Whether rows and classes that weigh nothing stay in the model."""
        return all(block.family.keeps_zero_weight for block in self.blocks)

    @cached_property
    def row_cost(self) -> int:
        """The least work of reading a row, where reading a number, even a zero, is 1."""
        dense = {name for block in self.blocks if block.family.dense for name in block.columns}
        pieces = sum(block.family.pieces is not None for block in self.blocks)
        meanings = sum(b.family.dimensions for b in self.blocks if isinstance(b.family, Meaning))
        return len(dense) + pieces * _PIECES_COST + sum(self.vector_columns.values()) + meanings

    @cached_property
    def _place(self) -> dict[Label, int]:
        return {label: k for k, label in enumerate(self.classes)}

    def has_class(self, label: Label) -> bool:
        return label in self._place

    def context(self, block: Block) -> Context:
        settings, last = self.settings, self.blocks[-1].family
        outgrown = last.outgrown(self.rows) if type(last) is Offsets else 0.0
        return Context(block.columns, self.classes, self.weights, settings.alpha, settings.ddof, outgrown)

    def in_column_order(self, items: Iterable[Item], column_of: Callable[[Item], Name]) -> list[Item]:
        """Sort things by their columns. Those that belong to no one column come last."""
        return sorted(items, key=lambda item: self._column_order.get(column_of(item), len(self.schema.used)))

    @cached_property
    def _column_order(self) -> dict[Name, float]:
        order = {name: float(position) for position, name in enumerate(self.schema.used)}
        return order | {name: order[source] + 0.5 for name, source in self.schema.marked.items()}

    def summaries(self) -> list[ColumnSummary]:
        """Return what each family has learned, in the order of the columns."""
        with self.lock.reading():
            found = [block.family.summarise(block.tally, self.context(block)) for block in self.blocks]
        return self.in_column_order(chain(*found), attrgetter("column"))

    def check_single_label(self, what: str) -> None:
        """Refuse `what`, such as "Sampling", if this is a multi-label model."""
        if self.multilabel:
            raise not_for_labels(what)

    def check(self) -> None:
        """Refuse settings that do not suit the classes. No change and no save may leave a model so."""
        if self.multilabel:
            check_label_settings(self.settings)
        elif self.classes:
            self.settings.prior(self.classes, self.weights)
            Policy(self.settings, self.classes)

    def evidence(self) -> list[LabelEvidence]:
        """Estimate a multi-label model's terms, without the weights that tuning gave them."""
        blocks = self.blocks
        return [each for own in blocks for each in evidence_of(own.family, own.tally, self.context(own))]

    def scorer(self) -> AbstractContextManager[Scorer]:
        """Return a `with` block that gives the scorer, and during which the model cannot change."""
        return self.lock.reading(self._current_scorer)

    def _current_scorer(self) -> Scorer:
        if "scorer" not in self.derived:
            if not np.count_nonzero(self.weights):
                raise InputError("The model holds no rows. Let it learn some first.")
            self.derived["scorer"] = self._label_scorer() if self.multilabel else self._class_scorer()
        return self.derived["scorer"]

    def _class_scorer(self) -> Scorer:
        terms = [block.term(self.context(block)) for block in self.blocks]
        prior = self.settings.prior(self.classes, self.weights)
        log_prior = np.array([math.log(share) if share else -math.inf for share in prior.tolist()])
        return Scorer(self.classes, prior, log_prior, terms, self.settings, self.row_cost)

    def _label_scorer(self) -> Scorer:
        if not self.labels:
            raise InputError("None of the model's rows has a label. Let it learn some that do.")
        if tuned := self.label_tuning:
            log_prior, terms = tuned_terms(tuned, self.evidence(), self.labels, self.weights)
        else:
            log_prior, terms = smoothed_prior(self.weights, 2 * self.settings.prior_alpha), [*self.evidence()]
        prior, threshold = self.label_weights / self.rows, tuned.threshold if tuned else 0.5
        return Scorer(self.labels, prior, log_prior, terms, self.settings, self.row_cost, threshold)
