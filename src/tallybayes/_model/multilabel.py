"""A model in which a row has any number of labels. Each row counts under all of them, and under EVERY_ROW."""

from contextlib import AbstractContextManager
from typing import Any, Self, cast

import numpy as np

from tallybayes._columns.labels import EVERY_ROW, LabelForm, gather
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, InputError, quoted
from tallybayes._families.multilabel.evidence import LabelEvidence, evidence_of, with_complements
from tallybayes._families.multilabel.tuned import LabelWeights
from tallybayes._families.multilabel.words import entries_of
from tallybayes._model.block import Block
from tallybayes._model.forgetting import refusal
from tallybayes._model.label_scorer import LabelScorer
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._tallies.base import CannotForget, exceeds
from tallybayes._tallies.journal import Journal
from tallybayes._tallies.words import WordCounts
from tallybayes._types import Array, Label

_THREADED_LABELS = 100
_OTHER_LABELS = "so they were not learned with these labels"


def single_label(model: Model, what: str) -> None:
    """Refuse `what`, such as "export", for a multi-label model."""
    if model.multilabel:
        raise not_for_labels(what)


def not_for_labels(what: str) -> InputError:
    return InputError(
        f"{what} does not apply to a multi-label model, which decides each label on its own. "
        "It needs a model of one class for each row."
    )


def check_settings(settings: Settings) -> None:
    for name in ("priors", "costs", "min_confidence", "unsure"):
        if getattr(settings, name) != getattr(Settings(), name):
            raise not_for_labels(f"The option {name}")
    if not settings.alpha:
        raise InputError("alpha must be above 0 in a multi-label model, or one word could rule a label out.")


class MultiLabelModel(Model):
    """Its methods take `LabelSets` where those of other models take `Labels`."""

    multilabel = True

    @property
    def labels(self) -> list[Label]:
        return self.classes[1:]

    @property
    def rows(self) -> float:
        """The weight of all the rows that it has learned."""
        return float(self.weights[:1].sum())

    @property
    def tuned(self) -> LabelWeights | None:
        family = self.blocks[-1].family
        return family if isinstance(family, LabelWeights) else None

    @property
    def form(self) -> LabelForm:
        """How its first labels were written."""
        about = self.about
        return LabelForm(about.get("label_matrix"), about.get("label_columns", ()), about.get("separator"))

    def blank(self, classes: list[Label] | None = None) -> Self:
        return super().blank(None if classes is None else [EVERY_ROW, *classes])

    def counted(self, table: Table, labels: Any, n_jobs: int | None) -> Self:
        """With many labels, few counts are above 1. Adding up the threads' tallies would then take as long
        as counting, and twice the memory."""
        return super().counted(table, labels, n_jobs if len(labels.classes) <= _THREADED_LABELS else None)

    def _count(self, chunk: Table, labels: Any, rows: slice) -> None:
        sets = labels.select(rows)
        owners = np.append(np.arange(sets.rows), sets.owners())
        y, weights = np.append(np.zeros(sets.rows, np.int64), sets.codes + 1), sets.row_weights()[owners]
        self.weights += np.bincount(y, weights, len(self.classes))
        for block in self.blocks:
            _count_repeated(block, chunk, owners, y, weights)

    def evidence(self) -> list[LabelEvidence]:
        blocks = self.blocks
        return [each for own in blocks for each in evidence_of(own.family, own.tally, self.context(own))]

    def scorer(self) -> AbstractContextManager[LabelScorer]:
        return cast(AbstractContextManager[LabelScorer], super().scorer())

    def _new_scorer(self) -> LabelScorer:
        if not self.labels:
            raise InputError("None of the model's rows has a label. Let it learn some that do.")
        return LabelScorer(self.labels, self.weights, self.settings, self.evidence(), self.width, self.tuned)

    def _configure(self, settings: Settings, journal: Journal) -> None:
        check_settings(settings)
        super()._configure(settings, journal)

    def _subtract(self, other: Model, journal: Journal) -> None:
        """Rows that are forgotten without a label that they had would leave its complement negative."""
        super()._subtract(other, journal)
        if not self.classes:
            return
        if self.classes[0] is not EVERY_ROW or exceeds(self.weights, self.weights[:1]).any():
            label = quoted(self.classes[self.weights.argmax()])
            raise refusal(f"more rows would have the label {label} than remain, {_OTHER_LABELS}")
        for mine, theirs in zip(self.blocks, other.blocks, strict=True) if self.labels else ():
            if (position := self._excess(mine, theirs)) is not None:
                column = quoted(mine.columns[position])
                raise refusal(f"in column {column}, a label would count more than all rows, {_OTHER_LABELS}")

    def _excess(self, block: Block, forgotten: Block) -> int | None:
        """The position of a column in which a label has counts that all the rows together lack."""
        if isinstance(block.tally, WordCounts) and isinstance(forgotten.tally, WordCounts):
            gone = forgotten.tally.vocabulary
            words = block.tally.vocabulary.find(gone.letters, gone.spans())
            batches = entries_of(block.tally, words[words >= 0])
            return 0 if any(exceeds(each.counts, each.totals).any() for each in batches) else None
        try:
            with_complements(block.tally, self.context(block))
        except CannotForget as error:
            return error.position
        return None

    def prune(self, min_count: float) -> None:
        raise not_for_labels("Pruning")


def _count_repeated(block: Block, chunk: Table, rows: Array, y: Array, weights: Array) -> None:
    """Count each of `rows`, which may repeat. A text is cut into words only once."""
    family, tally = cast(Any, block.family), cast(Any, block.tally)
    if family.reads_text:
        bounds, ids = family.read(tally.vocabulary.learn, block.columns[0], chunk)
        bounds, tokens = gather(bounds, rows)
        tally.count(bounds, ids[tokens], y, weights)
    elif block.columns:
        try:
            family.count(tally, chunk[rows], block.columns, y, weights)
        except CellError as error:
            error.row = int(rows[error.row])
            raise
