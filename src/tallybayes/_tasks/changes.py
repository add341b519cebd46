"""Work out what learning or forgetting some rows does to a model, so that a row with an ID counts once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tallybayes._access import NO_BARRIERS, Barriers
from tallybayes._dataset.base import Dataset, added, located
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError
from tallybayes._model.block import NotLearned, cannot_forget
from tallybayes._model.fingerprint_sample import FingerprintSample
from tallybayes._model.ledger import Entries, Ledger, differ
from tallybayes._model.memory import Memory
from tallybayes._model.model import Model
from tallybayes._model.periods import factor
from tallybayes._tasks.counting import RowCounter, for_counting
from tallybayes._tasks.overlap import Sampler
from tallybayes._tasks.repeats import Listed, refuse_other_content, superseded, twins, without_places
from tallybayes._types import Array

_FEW_ROWS = 16  # So many are counted straight into the model.
_NO_SAMPLE = FingerprintSample()
_AS_LEARNED = "Give the row as it was learned."
_CHANGED_CELLS = "Forget that row as it was learned first, or give this one another ID."
READ_OTHERWISE = (
    "Cannot forget these messages: an earlier release made the model, and it read them otherwise or did not "
    "learn them with these labels. The model is unchanged. Run `tallybayes retrain` on the mailboxes."
)


@dataclass
class Change:
    """Holds what a model is to gain and lose. The changes of two batches add up."""

    gained: Model | None = None
    lost: Model | None = None
    uncounted: Rows | None = None  # These few rows are gained too, and the model will count them itself.
    written: list[Entries] = field(default_factory=list)  # These go into the ledger.
    struck: list[Entries] = field(default_factory=list)  # These leave it.
    sample: FingerprintSample = _NO_SAMPLE  # This is of the new rows.
    unsampled: list[Array] = field(default_factory=list)  # These fingerprints leave the model's sample.
    forgotten: list[Array] = field(default_factory=list)  # These fingerprints go into `Memory.forgotten`.
    listed: Listed | None = None  # This has every row that has an ID.
    shift: float = 0.0  # The counts move by this weight.
    # So many rows are new, move to another label or weight, are known already, and are subtracted.
    new: int = 0
    moved: int = 0
    known: int = 0
    subtracted: int = 0
    passed_over: list[int] = field(default_factory=list)  # The rows at these places have nothing to forget.
    barriers: Barriers = NO_BARRIERS  # These are those of the files whose rows are gained.

    @property
    def had_ids(self) -> bool:
        """Whether any of the rows had IDs."""
        return self.listed is not None

    def gain(self, counter: RowCounter, rows: Rows) -> None:
        """Count a batch or, if the data starts with only a few rows, leave that to the model."""
        model = counter.like
        # Only one batch has the first place, so no two changes that are added up both have uncounted rows.
        few = 0 < rows.table.rows <= _FEW_ROWS and rows.places[0] == 0
        if few and model.classes and model.about.half_life is None:
            model.encode(rows.table)
            self.uncounted = rows
        else:
            self.gained = counter(rows)

    def share_of(self, model: Model) -> float:
        """Return by what share the change moves a model's counts. With a half-life, old rows weigh less."""
        if not model.periods:
            return self.shift / (model.rows or 1)
        sides = (side for side in (self.gained, self.lost) if side is not None)
        return (
            max((side.rows * factor(side.periods, model.periods) for side in sides), default=0) / model.rows
        )

    def apply(self, model: Model) -> None:
        """Change the model's counts and its memory together. The change must not be used afterwards."""
        try:
            model.transaction(partial(self._apply, model))
        except NotLearned:
            if model.about.is_older and model.schema.reads_mail:
                raise InputError(READ_OTHERWISE) from None
            raise

    def _apply(self, model: Model) -> None:
        if model.about.moved is not None:
            model.about = model.about.after_moving(self.share_of(model))
        model.about = model.about.behind(self.barriers)
        if self.uncounted:
            located(lambda rows: model.learn(rows.table, rows.labels), self.uncounted)
        if self.gained or self.lost:
            model.exchange(self.gained, self.lost)
        ledger, sample, forgotten = model.memory
        if self.struck:
            ledger = ledger.without(Entries.concat(self.struck))
        if self.written:
            ledger = ledger.with_entries(Entries.concat(self.written))
        if any(map(len, self.unsampled)):
            sample = sample.without(np.concatenate(self.unsampled))
        if self.forgotten:
            forgotten = np.unique(np.concatenate([forgotten, *self.forgotten]))
        if len(self.sample):
            sample = sample.joined(self.sample)
        model.memory = Memory(ledger, sample, forgotten) if model.classes else Memory()


def learning(model: Model, data: Dataset, n_jobs: int | None) -> tuple[Change, Dataset]:
    """Return the change that learns the data, and the bound data with only the last row of each ID."""
    work = partial(_learn, RowCounter(model, n_jobs), model.memory.ledger, Sampler.of(model))
    change, bound = _of_each_id_once(for_counting(data, model), work)
    change.barriers = data.barriers()
    return change, bound


def forgetting(model: Model, data: Dataset, n_jobs: int | None, once: bool = False) -> Change:
    """Return the change that forgets the data.

    A row without an ID stands for a learned one with an ID, if it has the same content and label. If `once`,
    the model remembers the forgotten rows, and refuses one that comes again without an ID.
    """
    data, counter = for_counting(data, model), RowCounter(model, n_jobs)
    places = ids = np.zeros(0, np.int64)
    if not data.all_have_ids and (entries := model.memory.ledger.entries()) is not None:
        _, places, paired = twins(data, counter, entries, of_any_id=False)
        ids = entries.ids[paired]
    work = _Forgetter(counter, model.memory, model.has_rows_without_ids, once, places, ids)
    return _of_each_id_once(data, work)[0]


def _of_each_id_once(data: Dataset, work: Callable[[Rows], Change]) -> tuple[Change, Dataset]:
    """Add up the batches' changes. Only if some ID turns out to repeat does that take a second pass."""
    change, repeats = data.total(work), 0
    # A third pass is needed only if the rows have changed meanwhile, as those of a mailbox in use may.
    while change.listed and len(places := superseded(change.listed, data)):
        del change
        change, repeats = (data := without_places(data, places)).total(work), repeats + len(places)
    change.known += repeats
    return change, data


def _entries_of(
    counter: RowCounter, ledger: Ledger, rows: Rows, ids: Array, contents: Array, fix: str
) -> tuple[Array, Entries | None]:
    """Return the rows whose IDs are known, and their entries, or refuse one that has other content."""
    known, entries = ledger.find(ids)
    for row in () if entries is None else known[entries.contents != contents[known]]:
        counter(rows[row : row + 1])  # If a cell cannot be read, this says so, and that is the cause.
        refuse_other_content(rows, row, "a row that the model has learned", fix)
    return known, entries


def _weight_of(rows: Rows) -> float:
    return float(rows.table.rows if rows.labels.weights is None else rows.labels.weights.sum())


def _learn(counter: RowCounter, ledger: Ledger, sampler: Sampler, rows: Rows) -> Change:
    """Work out what learning a batch does."""
    if rows.ids is None:
        change = Change()
        change.gain(counter, rows)
        rows = rows.present()
        change.new, change.shift = rows.table.rows, _weight_of(rows)
        change.sample = sampler.draw(counter, rows)
        return change
    if not (rows := rows.present()).ids:
        return Change()
    contents = counter.contents(rows, fingerprints := counter.fingerprints(rows))
    change, weights = Change(listed=Listed.of(rows, contents)), rows.labels.row_weights()
    known, before = _entries_of(counter, ledger, rows, rows.ids.hashes, contents, _CHANGED_CELLS)
    new = np.ones(len(contents), bool)
    new[known] = False
    counted = new.copy()
    if before is not None:
        old_weights, relabelled = before.labels.row_weights(), differ(before.labels, rows.labels.take(known))
        # A row that brings neither a weight nor another label keeps its weight, as a correction should.
        counted[known] = moved = relabelled | (
            rows.labels.weights is not None and old_weights != weights[known]
        )
        if moved.any():
            change.lost = counter.labelled(rows[known[moved]], before.labels.take(np.flatnonzero(moved)))
        gaps = np.where(
            relabelled, np.maximum(old_weights, weights[known]), abs(old_weights - weights[known])
        )
        change.moved, change.known, change.shift = int(moved.sum()), int((~moved).sum()), float(gaps @ moved)
    if counted.any():
        gained = rows.where(counted)
        change.gain(counter, gained)
        change.written = [Entries(rows.ids.hashes[counted], contents[counted], gained.labels)]
    change.new, change.shift = int(new.sum()), change.shift + float(weights @ new)
    change.sample = sampler.take(rows, fingerprints[new])
    return change


@dataclass(frozen=True)
class _Forgetter:
    """Works out what forgetting a batch does."""

    counter: RowCounter
    memory: Memory
    has_rows_without_ids: bool
    once: bool
    twin_places: Array  # The rows at these places, in order, have no IDs of their own,
    twin_ids: Array  # and stand for those with these.

    def __call__(self, rows: Rows) -> Change:
        if not (rows := rows.present()).table.rows:
            return Change()
        if rows.ids is None and not (self.once or self.memory.ledger.rows or len(self.memory.sample)):
            return self._without_ids(rows)
        contents = self.counter.contents(rows, fingerprints := self.counter.fingerprints(rows))
        known, entries = _entries_of(
            self.counter, self.memory.ledger, rows, self._ids(rows), contents, _AS_LEARNED
        )
        change, unlisted = Change(), self._may_be_unlisted(rows, fingerprints)
        unlisted[known] = False
        gone = unlisted.copy()
        gone[known] = True
        if rows.ids is None and not gone.all():
            source, number = rows.origin(int(gone.argmin()))
            row = f"row {number + 1} of {source}" if source else f"row {number + 1}"
            raise cannot_forget(f"it has not learned {row} with that label, or has forgotten it already")
        if entries is not None:
            change.lost, change.struck = self.counter.labelled(rows[known], entries.labels), [entries]
            change.shift, change.subtracted = float(entries.labels.row_weights().sum()), len(known)
        if unlisted.any():
            change = added(change, self._without_ids(rows.where(unlisted)))
        if self._remembers(rows):
            change.forgotten = [fingerprints[gone]]
        change.listed = None if rows.ids is None else Listed.of(rows, contents)
        change.unsampled = [self.memory.sample.holding(fingerprints[gone])]
        change.passed_over = np.asarray(rows.places)[~gone].tolist()
        return change

    def _remembers(self, rows: Rows) -> bool:
        """Say whether the model must remember these rows, lest it take them for rows without IDs again."""
        return self.has_rows_without_ids and (self.once or (rows.ids is not None and rows.ids.of_messages))

    def _may_be_unlisted(self, rows: Rows, fingerprints: Array) -> Array:
        """Return a mask of the rows that the model may have learned without an ID.

        A message may have been learned before IDs were kept. Any other ID that is not known never was.
        """
        possible = self.has_rows_without_ids and (rows.ids is None or rows.ids.of_messages)
        if possible and self._remembers(rows):
            return ~self.memory.has_forgotten(fingerprints)
        return np.full(len(fingerprints), possible)

    def _without_ids(self, rows: Rows) -> Change:
        return Change(lost=self.counter(rows), shift=_weight_of(rows), subtracted=rows.table.rows)

    def _ids(self, rows: Rows) -> Array:
        """Return the hashes of the rows' IDs, with 0 for a row that has none and stands for none."""
        if rows.ids is not None:
            return rows.ids.hashes
        ids, places = np.zeros(rows.table.rows, np.int64), np.asarray(rows.places)
        own = slice(*self.twin_places.searchsorted([places[0], places[-1] + 1]))
        ids[places.searchsorted(self.twin_places[own])] = self.twin_ids[own]
        return ids
