"""Tell how much of some data a model has learned: exactly by IDs, and otherwise from its fingerprints."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, collecting_notes
from tallybayes._formats import counted
from tallybayes._model.fingerprint_sample import KEPT_FINGERPRINTS, FingerprintSample
from tallybayes._model.model import Model
from tallybayes._tasks.counting import RowCounter
from tallybayes._types import Array

_CHECKED_ROWS = 16_384  # At most so many rows of a batch are compared with a model's fingerprints.
# A plain model learns so fast that it can afford to hash only this share of a batch, or else so many rows.
_SHARE, _FEWEST_IN_MEMORY, _FEWEST_IN_FILES = 1 / 128, 128, 1500
_FEWEST_MATCHES = 4  # A batch is not checked if it would match fewer fingerprints even were it all learned.
_AMPLE_MATCHES = 64  # No more of its rows are checked than would then match so many.
MUCH = 0.1  # A smaller share of learned rows raises no alarm, unless IDs show it.
SOME = 0.01  # A smaller share hardly moves a figure.
_FALSE_ALARMS = 1e-3
_COMPARED_ROWS = 200  # Two models that agree on this many rows are taken for the same.


def _drawn(rows: Rows, count: int, most: int) -> Array | None:
    """Draw at most so many of `count` rows of a batch, in their order, or return None for them all."""
    if count <= most:
        return None
    random = np.random.default_rng(count + int(rows.places[0]))
    return np.sort(random.choice(count, most, replace=False, shuffle=False))


class Sampler(NamedTuple):
    """Draws fingerprints of the rows that a model learns, to check against its own and then to keep."""

    wanted: bool  # A drop-in keeps none.
    tuned: bool
    density: float  # The model has so many fingerprints for each of its rows.

    @classmethod
    def of(cls, model: Model) -> "Sampler":
        return cls(not model.about.is_drop_in, model.tuned, len(model.memory.sample) / (model.row_count or 1))

    def draw(self, counter: RowCounter, rows: Rows) -> FingerprintSample:
        """Hash some rows of a batch."""
        if not (self.wanted and (count := rows.table.rows)):
            return FingerprintSample()
        if count <= _FEWEST_IN_MEMORY:
            return FingerprintSample.of(counter.like.fingerprints(rows.table), count)
        fewest = _FEWEST_IN_FILES if len(rows.source) else _FEWEST_IN_MEMORY
        most = KEPT_FINGERPRINTS if self.tuned else min(max(int(_SHARE * count), fewest), KEPT_FINGERPRINTS)
        if count * self.density >= _FEWEST_MATCHES:
            most = max(most, min(int(_AMPLE_MATCHES / self.density), _CHECKED_ROWS))
        return FingerprintSample.of(counter.fingerprints(rows, _drawn(rows, count, most)), count)

    def take(self, rows: Rows, fingerprints: Array) -> FingerprintSample:
        """Keep some of the fingerprints of a batch's new rows."""
        if not (self.wanted and (count := len(fingerprints))):
            return FingerprintSample()
        some = _drawn(rows, count, _CHECKED_ROWS)
        return FingerprintSample.of(fingerprints if some is None else fingerprints[some], count)


class Overlap(NamedTuple):
    """Says how much of some data a model has learned. It is false if that is too little to matter."""

    rows: int  # The data has so many.
    known: int = 0  # So many have an ID that the model knows.
    share: float = 0.0  # About this share of the others was learned too.

    def __bool__(self) -> bool:
        return bool(self.share) or self.known > SOME * self.rows

    def __str__(self) -> str:
        if not self.share:
            return f"{self.known:,} of these {counted(self.rows, 'row')}"
        share = self.share + (1 - self.share) * self.known / self.rows
        if share > 0.75:
            return "all or most of these rows"
        return f"about {round(share, 1 if share > MUCH else 2):.0%} of these rows"


@dataclass
class Glimpse:
    """Holds what a pass notes of its rows, to find their overlap with one model."""

    rows: int
    weight: float
    known: int
    sample: FingerprintSample  # The rows with a known ID are not in it.

    @classmethod
    def of(cls, model: Model, rows: Rows) -> "Glimpse":
        weights = rows.labels.row_weights()
        glimpse = cls(rows.table.rows, float(weights.sum()), 0, FingerprintSample())
        if rows.ids is not None:
            known = model.memory.ledger.knows(rows.ids.hashes)
            glimpse.known, rows = int(known.sum()), rows.where(~known)
        if len(model.memory.sample) and rows.table.rows:
            fingerprints = RowCounter(model, 1).fingerprints(
                rows, _drawn(rows, rows.table.rows, _CHECKED_ROWS)
            )
            glimpse.sample = FingerprintSample.of(fingerprints, rows.table.rows)
        return glimpse

    def overlap(self, model: Model, data: Dataset, n_jobs: int | None, least: float = MUCH) -> Overlap:
        """Judge the rows of the bound data. Without IDs, a share below the `least` is taken for none."""
        share, sample = learned_share(model, self.sample, least), model.memory.sample
        if not (share or self.known) and (not len(sample) or sample.match(self.sample).repeated > 0.5):
            share = float(_is_training_data(model, data, self.weight, n_jobs))
        return Overlap(self.rows, self.known, share)


def learned_share(model: Model, sample: FingerprintSample, least: float = MUCH) -> float:
    """Return about what share of a sample's rows the model has learned, or 0 if that is small or unsure."""
    share, p_value, _ = model.memory.sample.match(sample)
    return share if share >= least and p_value < _FALSE_ALARMS else 0.0


@dataclass
class _Watched:
    result: Any
    glimpse: Glimpse


def total_and_overlap(
    model: Model, data: Dataset, work: Callable[[Rows], Any], n_jobs: int | None, least: float = MUCH
) -> tuple[Any, Overlap]:
    """Add up some work on the bound data, and find in the same pass how much of it the model has learned."""
    total = data.total(partial(_watched, model, work))
    return total.result, total.glimpse.overlap(model, data, n_jobs, least)


def _watched(model: Model, work: Callable[[Rows], Any], rows: Rows) -> _Watched:
    return _Watched(work(rows), Glimpse.of(model, rows))


def _is_training_data(model: Model, data: Dataset, weight: float, n_jobs: int | None) -> bool:
    """Say whether learning the data afresh gives this model again, as far as some rows can tell.

    This serves where fingerprints cannot: the model has none, or its rows are few or nearly all repeat.
    `weight` is that of all the rows. Halves of one data set match in that too, so it only saves the pass.
    """
    if model.periods or not math.isclose(weight, model.rows):
        return False
    with collecting_notes():  # The caller's own pass has given the notes.
        try:
            afresh = data.total(RowCounter(model, n_jobs))
        except InputError:  # What cannot be learned was not.
            return False
        if afresh.classes != model.classes:
            return False
        with closing(data.map(partial(_scores_agree, model, afresh))) as batches:
            return next(batches)


def _scores_agree(model: Model, afresh: Model, rows: Rows) -> bool:
    table = rows.table[:_COMPARED_ROWS]
    with model.scorer() as own, afresh.scorer() as other:
        return np.allclose(own.joint(table, 1), other.joint(table, 1), rtol=1e-8, atol=1e-8)
