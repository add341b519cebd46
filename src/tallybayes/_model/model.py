"""A model's state, and the operations that change it. One that raises leaves the model as it was."""

from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._columns.schema import Schema
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, InputError, listing, quoted
from tallybayes._families import IGNORE
from tallybayes._families.base import Context
from tallybayes._families.summary import Summary
from tallybayes._model.block import Block, restored_block
from tallybayes._model.scorer import Scorer, chunk_rows
from tallybayes._model.settings import Settings
from tallybayes._tallies.base import CannotForget, Tally, exceeds, remaining
from tallybayes._threads import Gate, in_shares
from tallybayes._types import Array, Label, Name


class Model:
    """Every table passed to a method must already be bound to `schema`."""

    def __init__(
        self,
        schema: Schema,
        blocks: list[Block],
        settings: Settings,
        about: dict[str, Any],
        classes: list[Label] | None = None,
        weights: Array | None = None,
    ) -> None:
        self.schema, self.blocks, self.settings = schema, blocks, settings
        self.about = about  # what the estimator or the command that made it wants saved, as JSON
        self.classes = classes or []  # sorted
        self.weights = np.zeros(len(self.classes)) if weights is None else weights  # of each class's rows
        self.gate = Gate()
        self._scorer: Scorer | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the state without the terms, and without the room that tallies keep for growth."""
        blocks = [
            (block.family, block.columns, len(self.classes), block.tally.state()) for block in self.blocks
        ]
        return _unpickled, (self.schema, blocks, self.settings, self.about, self.classes, self.weights)

    @cached_property
    def families(self) -> dict[Name, str]:
        families = dict.fromkeys(self.schema.names, IGNORE)
        for block in reversed(self.blocks):
            families.update(dict.fromkeys(block.columns, block.family.name))
        return families

    @property
    def text_columns(self) -> list[Name]:
        return [name for name, family in self.families.items() if family.startswith("text")]

    @cached_property
    def _place(self) -> dict[Label, int]:
        return {label: k for k, label in enumerate(self.classes)}

    def context(self, block: Block) -> Context:
        return Context(block.columns, self.classes, self.weights, self.settings.alpha, self.settings.ddof)

    def summaries(self) -> list[Summary]:
        """In the order of the columns."""
        order = {name: position for position, name in enumerate(self.schema.used)}
        found = (block.family.summarise(block.tally, self.context(block)) for block in self.blocks)
        return sorted(chain(*found), key=lambda summary: order.get(summary.column, len(order)))

    def remarks(self) -> list[str]:
        return [each for block in self.blocks for each in block.family.remarks(block.tally, block.columns)]

    def scorer(self) -> Scorer:
        """The prior and the terms, estimated now if anything has changed. Use it as a context manager."""
        with self.gate.lock:
            if self._scorer is None:
                if not np.count_nonzero(self.weights):
                    raise InputError("The model holds no rows. Let it learn some first.")
                terms = [block.term(self.context(block)) for block in self.blocks]
                self._scorer = Scorer(self.classes, self.weights, self.settings, terms, self.width, self.gate)
            self.gate.readers.append(None)
            return self._scorer

    @cached_property
    def width(self) -> int:
        """The number of columns that are read cell by cell, zeros and all."""
        return sum(len(block.columns) for block in self.blocks if block.family.dense)

    def configure(self, settings: Settings) -> None:
        settings = settings.checked()
        settings.prior(self.classes, self.weights)
        with self.gate.writing():
            if (settings.alpha, settings.ddof) != (self.settings.alpha, self.settings.ddof):
                for block in self.blocks:
                    block.drop_term()
            self.settings, self._scorer = settings, None

    def _holding(self, tallies: list[Tally], classes: list[Label], weights: Array | None = None) -> "Model":
        blocks = [block.holding(tally) for block, tally in zip(self.blocks, tallies, strict=True)]
        return Model(self.schema, blocks, self.settings, self.about, classes, weights)

    def _become(self, other: "Model") -> None:
        self.blocks, self.classes, self.weights = other.blocks, other.classes, other.weights
        self._scorer = None
        self.__dict__.pop("_place", None)

    def blank(self, classes: list[Label] | None = None) -> "Model":
        """A model of the same columns and options that has learned nothing."""
        classes = classes or []
        return self._holding([block.tally.blank(len(classes)) for block in self.blocks], classes)

    def regrouped(self, classes: list[Label]) -> "Model":
        """A compact copy with these classes. Any that it drops must have counted nothing."""
        place = {label: k for k, label in enumerate(classes)}
        places = np.array([place.get(label, -1) for label in self.classes], np.int64)
        weights = np.zeros(len(classes))
        weights[places[places >= 0]] = self.weights[places >= 0]
        tallies = [block.tally.regrouped(places, len(classes)) for block in self.blocks]
        return self._holding(tallies, classes, weights)

    def counted(self, table: Table, labels: Labels, n_jobs: int | None) -> "Model":
        """A new model of these rows alone."""
        weightless = self.blocks[0].family.weightless
        if labels.weights is not None and not weightless and not labels.weights.all():
            rows = np.flatnonzero(labels.weights)
            try:
                return self.counted(table[rows], labels.take(rows), n_jobs)
            except CellError as error:
                error.row = int(rows[error.row])
                raise

        def count(share: range) -> Model:
            model = self.blank(labels.classes)
            for start in share:
                rows = slice(start, min(start + share.step, share.stop))
                chunk, y = table if table.rows <= share.step else table[rows], labels.codes[rows]
                weights = np.ones(len(y)) if labels.weights is None else labels.weights[rows]
                model.weights += np.bincount(y, weights, len(labels.classes))
                try:
                    for block in model.blocks:
                        block.family.count(block.tally, chunk, block.columns, y, weights)
                except CellError as error:
                    error.row += start
                    raise
            return model

        first, *others = in_shares(count, table.rows, chunk_rows(table, self.width), n_jobs)
        for other in others:
            first._add_known(other)
        return first

    def learn(self, table: Table, labels: Labels, n_jobs: int | None) -> None:
        self.absorb(self.counted(table, labels, n_jobs))

    def absorb(self, other: "Model") -> None:
        """Add the counts of a model of the same blocks, which must not be used afterwards."""
        with self.gate.writing():
            if not self.classes:
                self.settings.prior(other.classes, other.weights)
                self._become(other)
            elif all(label in self._place for label in other.classes):
                for mine, theirs in zip(self.blocks, other.blocks, strict=True):
                    mine.tally.admit(theirs.tally)
                self._add_known(other)
            else:
                self._become(self.merged(other))

    def _add_known(self, other: "Model") -> None:
        places = np.array([self._place[label] for label in other.classes], np.int64)
        self._scorer = None
        for mine, theirs in zip(self.blocks, other.blocks, strict=True):
            mine.add(theirs, places)
        self.weights[places] += other.weights

    def merged(self, other: "Model") -> "Model":
        """A new model of both sides' rows, with this side's settings. `merge` checks that they agree."""
        merged = self.regrouped(sorted_classes({*self.classes, *other.classes}))
        merged._add_known(other)
        self.settings.prior(merged.classes, merged.weights)
        return merged

    def subtract(self, other: "Model") -> None:
        """Forget what a model of the same blocks has counted."""
        with self.gate.writing():
            if unknown := [label for label in other.classes if label not in self._place]:
                raise InputError(f"Cannot forget rows of {listing(unknown)}: the model has no such class.")
            rest = self.regrouped(self.classes)
            rest._subtract_known(other)
            kept = [label for label, weight in zip(self.classes, rest.weights, strict=True) if weight > 0]
            rest = rest.regrouped(self.classes if self.blocks[0].family.weightless else kept)
            self.settings.prior(rest.classes, rest.weights)
            self._become(rest)

    def _subtract_known(self, other: "Model") -> None:
        def refusal(problem: str) -> InputError:
            return InputError(
                f"Cannot forget these rows: {problem}. The model is unchanged. Pass the rows and labels "
                "as they were learned, or train again without them."
            )

        places = np.array([self._place[label] for label in other.classes], np.int64)
        self.weights[places] = remaining(
            self.weights[places],
            other.weights,
            lambda k: refusal(f"the class {quoted(other.classes[k[0]])} has fewer rows than that"),
        )
        for mine, theirs in zip(self.blocks, other.blocks, strict=True):
            try:
                mine.tally.subtract(theirs.tally, places)
            except CannotForget as error:
                raise refusal(f"in column {quoted(mine.columns[error.position])}, {error.problem}") from None
            if (left := mine.tally.occupied() & (self.weights == 0)).any():
                raise refusal(
                    f"the class {quoted(self.classes[left.argmax()])} would have counts but no rows"
                )
            if (excess := exceeds(mine.tally.filled(), self.weights[:, None]).any(axis=0)).any():
                column = quoted(mine.columns[int(excess.argmax())])
                raise refusal(f"in column {column}, more values than rows would remain")
            if problem := mine.family.contradiction(mine.tally, self.context(mine)):
                raise refusal(problem)

    def prune(self, min_count: float) -> None:
        with self.gate.writing():
            pruned = self.regrouped(self.classes)
            for block in pruned.blocks:
                block.tally.prune(min_count)
            self._become(pruned.regrouped(self.classes))


def _unpickled(
    schema: Schema, blocks: Any, settings: Settings, about: Any, classes: Any, weights: Array
) -> Model:
    return Model(
        schema, [restored_block(*block) for block in blocks], settings, about, classes, np.array(weights)
    )
