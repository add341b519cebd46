"""Count rows into a model, and change it wholly or not at all."""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from tallybayes._columns.cells import category_key, folded
from tallybayes._columns.labels import EVERY_ROW, indexes_in, sorted_classes
from tallybayes._columns.schema import Schema
from tallybayes._columns.table import Table
from tallybayes._errors import InputError, listing, note, quoted, renumbering, suggestion
from tallybayes._families.base import Placed
from tallybayes._model.about import TUNED
from tallybayes._model.block import cannot_forget, restored_block
from tallybayes._model.multilabel import (
    check_complements,
    count_under_labels,
)
from tallybayes._model.periods import FADED, Periods, can_go_back, check_gaps, factor
from tallybayes._model.scorer import chunk_rows
from tallybayes._model.settings import SMOOTHING_OPTIONS, Settings
from tallybayes._model.state import ModelState
from tallybayes._tallies.base import UNRECORDED, Journal, State, remaining
from tallybayes._threads import in_shares
from tallybayes._types import Array, Label

# Numbers are learned up to 1e150. So squares can overflow only past the first of these total weights,
# and sums only past the second.
_SAFE_WEIGHT, _MOST_WEIGHT = 1e7, 1e157
_THREADED_LABELS = 100  # with more, few counts are above 1, and adding up threads' tallies costs too much

NO_TEXT = "no column is read as text. Give one the family 'text'."


class Model(ModelState):
    """A model's state, with the operations that copy and change it."""

    _journal: Journal | None = None  # This is that of the transaction which is under way.

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the state without the terms, and without the room that tallies keep for growth."""
        with self.lock.reading():
            states = [_detached(block.tally.state()) for block in self.blocks]
            blocks = [
                (block.family, block.columns, len(self.classes), state)
                for block, state in zip(self.blocks, states, strict=True)
            ]
            state = self.settings, self.about, self.classes, self.weights, self.row_count
            return _unpickled, (self.schema, blocks, *state, self.periods, self.memory)

    def blank(self, labels: list[Label] | None = None) -> Self:
        """Return a model of the same columns and options that has learned nothing, with room for `labels`."""
        classes = [] if labels is None else [EVERY_ROW, *labels] if self.multilabel else labels
        blocks = [block.holding(block.tally.blank(len(classes))) for block in self.blocks]
        return type(self)(self.schema, blocks, self.settings, self.about, classes, None, 0)

    def untaught(self) -> Self:
        """Return a blank model to be saved on its own, which claims none of this one's lessons or promise."""
        blank = self.blank()
        blank.about = self.about._replace(lessons={}, unlisted={}, aliases={}, moved=None, peak=None)
        return blank

    def regrouped(self, classes: list[Label]) -> Self:
        """Return a compact copy with these classes, without the counts of any others."""
        places = indexes_in(classes, self.classes)
        weights = np.zeros(len(classes))
        weights[places[places >= 0]] = self.weights[places >= 0]
        blocks = [block.holding(block.tally.regrouped(places, len(classes))) for block in self.blocks]
        state = classes, weights, self.row_count, self.periods, self.memory
        return type(self)(self.schema, blocks, self.settings, self.about, *state)

    def scaled(self, by: float) -> Self:
        """Return this model or, unless the factor is 1, a copy in which every row weighs so much more."""
        if by == 1:
            return self
        scaled = self.regrouped(self.classes)
        scaled.weights *= by
        for block in scaled.blocks:
            block.tally.scale(by)
        return scaled

    def copy(self) -> Self:
        with self.lock.reading():
            return self.regrouped(self.classes)

    def merged(self, other: "Model") -> Self:
        """Return a model of both sides' rows, with this side's settings. `merge` checks that they agree."""
        merged = self.regrouped(sorted_classes({*self.classes, *other.classes}))
        merged.schema = self.schema.merged(other.schema)
        merged._add(other, UNRECORDED)
        return merged

    def of_rows(self, table: Table, labels: Any, n_jobs: int | None) -> Self:
        """Return a new model like this one, of these rows alone."""
        if labels.weights is not None and not labels.weights.all() and not self.keeps_zero_weight:
            with renumbering(rows := np.flatnonzero(labels.weights)):
                return self.of_rows(table[rows], labels.take(rows), n_jobs)
        self.encode(table)
        step = chunk_rows(table, self.row_cost)
        # Rows that are made dense, or repeated for each label, would take too much room in long runs.
        if not (self.row_cost or self.multilabel):
            step *= table.chunks_to_count(len(labels.classes))
        step = max([step, *(block.tally.fewest_rows for block in self.blocks)])

        def count(chunks: Iterator[slice]) -> Any:
            model = self.blank(labels.classes)
            for rows in chunks:
                with renumbering(range(rows.start, rows.stop)):
                    model._count(table if table.rows <= step else table[rows], labels, rows)
            return model

        alone = self.multilabel and len(labels.classes) > _THREADED_LABELS
        first, *others = in_shares(count, table.rows, step, None if alone else n_jobs)
        for other in others:
            first._add(other, UNRECORDED)
        first._check_range()
        first.row_count = table.rows
        return first

    def _count(self, chunk: Table, labels: Any, rows: slice) -> None:
        """Count a chunk, whose labels are those `rows` of `labels`, into this scratch model."""
        if self.multilabel:
            self.weights += count_under_labels(self.blocks, chunk, labels.select(rows))
            return
        y = labels.codes[rows]
        weights = np.ones(len(y)) if labels.weights is None else labels.weights[rows]
        self.weights += np.bincount(y, weights, len(self.classes))
        for block in self.blocks:
            block.family = block.family.unveiled_by(chunk, block.columns)
            block.family.count(block.tally, chunk, block.columns, y, weights)

    def _check_range(self) -> None:
        """Refuse counts that have overflowed, which could neither be scored nor loaded from a file."""
        if (total := np.add.reduce(self.weights)) > _MOST_WEIGHT:
            raise InputError(f"The weights add up to over {_MOST_WEIGHT:g}. Divide them by a constant.")
        for block in self.blocks if total > _SAFE_WEIGHT else ():
            if (position := block.tally.overflowed()) is not None:
                raise InputError(
                    f"In column {quoted(block.columns[position])}, the squares of the values times their "
                    "weights pass the largest float. Divide the column, or the weights, by a constant."
                )

    def absorb(self, other: "Model") -> None:
        """Add up scratch models, such as those of a pass's batches. `other` must not be used afterwards."""
        self.derived = {}
        self._absorb(other, UNRECORDED)

    def learn(self, table: Table, labels: Any) -> None:
        """Learn a few rows of a model without a half-life, as `exchange` would learn a model of them.

        Rows of known classes need no such model: each block counts them, and a bad cell undoes the change.
        """
        self._change(partial(self._learn, table, labels))

    def _learn(self, table: Table, labels: Any, journal: Journal) -> None:
        places: list[Any] = [*map(self._place.get, labels.classes)]
        if self.multilabel or None in places or not (labels.weights is None or labels.weights.all()):
            return self.exchange(self.of_rows(table, labels, None), None)
        y = [places[code] for code in labels.codes.tolist()]
        weights = [1.0] * len(y) if labels.weights is None else labels.weights.tolist()
        rows, self.weights = Placed(places, labels.codes, np.array(y), np.array(weights)), self.weights.copy()
        for block in self.blocks:
            block.learn(table, rows, journal)
        for k, weight in zip(y, weights, strict=True):
            self.weights[k] += weight
        self.row_count += table.rows
        self._check_range()

    def exchange(self, gained: "Model | None", lost: "Model | None") -> None:
        """Learn one model's rows and forget another's, as one change.

        Both are scratch models of the same blocks, and must not be used afterwards.
        """

        def exchange(journal: Journal) -> None:
            before, periods = self.classes, self.periods
            if gained is not None:
                self._check_new_classes(gained)
                self._absorb(gained, journal)
                check_gaps(self.periods, periods)
            if lost is not None:
                self._subtract(lost, journal)
            if self.periods and (self.weights < FADED).any():
                self._become(self.regrouped([self.classes[k] for k in np.flatnonzero(self.weights >= FADED)]))
            if self.classes is not before:
                self.about = self.about.having_lost(set(before).difference(self.classes))

        known = len(self.classes)
        self._change(exchange)
        if len(self.classes) > known:
            note_look_alikes(self.labels)

    def adopt(self, other: "Model") -> None:
        """Learn another model's rows, and take over its settings and its families' options."""

        def adopt(journal: Journal) -> None:
            pairs = zip(self.blocks, other.blocks, strict=True)
            self.blocks = [theirs.holding(mine.tally) for mine, theirs in pairs]
            self.settings, self.about = other.settings, other.about
            self._absorb(other, journal)

        self._change(adopt)

    def configure(self, settings: Settings) -> None:
        self._change(partial(self._configure, settings.checked()))

    def prune(self, min_count: float) -> None:
        """Drop the words that were counted fewer times than this, over all classes."""
        self.check_single_label("Pruning")
        if not isinstance(min_count, Real) or not float(min_count) >= 0:
            raise InputError(f"`min_count=` must be a number, 0 or more, not {quoted(min_count)}.")
        if min_count and not self.text_columns:
            note(f"`min_count=` has no effect: {NO_TEXT}")
        self._change(partial(self._prune, float(min_count)))

    def transaction(self, work: Callable[[], object]) -> None:
        """Make all of `work` one change. It may read the model, change it often, and set its attributes."""
        self._change(lambda journal: work())

    def _change(self, change: Callable[[Journal], object]) -> None:
        """Run `change` while nobody reads. If it is refused or interrupted, undo what it has done."""
        with self.lock.entry:
            if self._journal:  # Only the thread that is making a change can find one under way.
                self._checked(change, self._journal)
            else:
                self.lock.write(partial(Journal().run, partial(self._journalled, change)))

    def _journalled(self, change: Callable[[Journal], object], journal: Journal) -> None:
        self.derived = {}  # The journal holds this dict, which must still be empty after an undo.
        journal.keep_attributes(self)
        self._journal = journal
        self._checked(change, journal)
        self._journal = None

    def _checked(self, change: Callable[[Journal], object], journal: Journal) -> None:
        classes, settings, self.derived = self.classes, self.settings, {}
        change(journal)
        if self.classes is not classes or self.settings is not settings:
            self.check()

    def _check_new_classes(self, gained: "Model") -> None:
        """Refuse a new class where classes outlast their rows, since a slip could never be forgotten."""
        if self.classes and self.keeps_zero_weight and (new := set(gained.classes) - self._place.keys()):
            advice = suggestion(min(new), self.classes)
            raise InputError(f"{quoted(min(new))} is not a class, and a drop-in takes no new one. {advice}")

    def _become(self, other: "Model") -> None:
        self.blocks, self.classes, self.weights = other.blocks, other.classes, other.weights
        self.row_count, self.periods = other.row_count, other.periods
        self.__dict__.pop("_place", None)

    def _places(self, other: "Model") -> Array:
        return np.array([self._place[label] for label in other.classes], np.int64)

    def _absorb(self, other: "Model", journal: Journal) -> None:
        if not self.classes:
            self._become(other)
        elif all(label in self._place for label in other.classes):
            self._add(other, journal)
        else:
            self._become(self.merged(other))

    def _add(self, other: "Model", journal: Journal) -> None:
        if other.periods:
            periods = self.periods + other.periods
            self._become(self.scaled(factor(self.periods, periods)))
            self.periods, other = periods, other.scaled(factor(other.periods, periods))
        places = self._places(other)
        for mine, theirs in zip(self.blocks, other.blocks, strict=True):
            mine.add(theirs, places, journal)
        self.weights = self.weights.copy()
        self.weights[places] += other.weights
        self.row_count += other.row_count
        self._check_range()

    def _subtract(self, other: "Model", journal: Journal) -> None:
        if unknown := [label for label in other.classes if label not in self._place]:
            raise InputError(f"Cannot forget rows of {listing(unknown)}: the model has no such class.")
        periods = self._periods_without(other)
        other = other.scaled(factor(other.periods, self.periods))
        places = self._places(other)
        self.weights = self.weights.copy()
        self.weights[places] = remaining(
            self.weights[places],
            other.weights,
            lambda k: cannot_forget(f"the class {quoted(other.classes[k[0]])} has fewer rows than that"),
        )
        self.row_count = max(self.row_count - other.row_count, 0) if self.weights.any() else 0
        # A class whose other rows have faded to nothing goes too, with whatever counts they have left.
        checking = bool(not other.periods or self.weights.all())
        for mine, theirs in zip(self.blocks, other.blocks, strict=True):
            mine.subtract(theirs, places, self.context(mine), journal, checking)
        if not (self.weights.all() or self.keeps_zero_weight):
            self._become(self.regrouped([self.classes[k] for k in np.flatnonzero(self.weights)]))
        elif any(block.tally.wasteful() for block in self.blocks):
            self._become(self.regrouped(self.classes))
        if self.multilabel and self.classes:
            for mine, theirs in zip(self.blocks, other.blocks, strict=True):
                check_complements(mine, theirs, self.context(mine))
        if other.periods:
            self._become(self.scaled(factor(self.periods, periods)))
            self.periods = periods

    def _periods_without(self, other: "Model") -> Periods:
        """Return the periods that forgetting some rows leaves, and record their peak, or refuse."""
        if not other.periods:
            return self.periods
        if other.periods - self.periods:
            raise cannot_forget("it has not learned so many rows of those times")
        periods, peak = self.periods - other.periods, max(self.periods)
        peak = peak if self.about.peak is None else max(peak, self.about.peak)
        if not can_go_back(periods, peak):
            raise cannot_forget("the others are so many half-lives older that rounding has lost their counts")
        self.about = self.about._replace(peak=peak if periods else None)
        return periods

    def _configure(self, settings: Settings, journal: Journal) -> None:
        for name in SMOOTHING_OPTIONS if self.about.estimator == TUNED else ():
            if getattr(settings, name) != getattr(self.settings, name):
                raise InputError(
                    f"`{name}=` cannot change a tuned model, even one of too few rows: tuning sets it. "
                    "Leave it out, or train the textbook model, with `NaiveBayes`."
                )
        if (settings.alpha, settings.ddof) != (self.settings.alpha, self.settings.ddof):
            for block in self.blocks:
                block.drop_term()
        if settings._replace(unsure=None) != self.settings._replace(unsure=None):
            self.about = self.about._replace(moved=None)
        self.settings = settings

    def _prune(self, min_count: float, journal: Journal) -> None:
        pruned = self.regrouped(self.classes)
        for block in pruned.blocks:
            block.tally.prune(min_count)
        self._become(pruned.regrouped(self.classes))
        self.about = self.about._replace(moved=None)


def _detached(state: State) -> State:
    """Copy a tally's state, so that later learning cannot change its arrays."""
    return {key: value.copy() if isinstance(value, np.ndarray) else value for key, value in state.items()}


def _unpickled(schema: Schema, blocks: list[Any], *state: Any) -> Model:
    model = Model(schema, [restored_block(*block) for block in blocks], *state)
    model.weights = np.array(model.weights)  # which joblib may have mapped read-only
    return model


def look_alike_key(label: Label) -> str:
    """Return what labels share that differ only in letter case, in a number's spelling, or by a full stop."""
    return folded(category_key(label) or "").rstrip(".。")


def note_look_alikes(labels: list[Label]) -> None:
    """Note the labels that a reader would take for one."""
    seen: dict[str, object] = {}
    for label in labels:
        twin = seen.setdefault(look_alike_key(label), label)
        if twin != label:
            note(f"The labels {listing([twin, label])} are different classes. If not, spell them alike.")
