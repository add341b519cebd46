"""Find by quick tests which of very many columns, and which pairs, are worth terms of their own."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from tallybayes._families.ratios import BANDWIDTHS, PAIR_BANDWIDTHS, VIEWS
from tallybayes._kernels.holdout import screen_pairs
from tallybayes._kernels.lanes import padded, padded_zeros
from tallybayes._tuning.coded import Coded
from tallybayes._tuning.sample import Sample
from tallybayes._types import Array

UNSCREENED_COLUMNS = 128  # More columns of numbers are screened, and at least half as many pass.
_LEAST_MERIT = 2.0  # A column passes if it takes so many nats off the loss, as few useless ones do.


def telling_columns(columns: Sequence[Coded], sample: Sample, count: int | None = None) -> Array:
    """Return the places of the `count` columns that tell most when coarse, or of all that surely tell."""
    merits = sample.merits([each.coarse for each in columns], PAIR_BANDWIDTHS[-1:], bell=True)
    count = count or max(UNSCREENED_COLUMNS // 2, int((merits > _LEAST_MERIT).sum()))
    return np.sort(np.argsort(-merits, kind="stable")[:count])


def screened_evidence(
    columns: Sequence[Coded], count: int, sample: Sample, telling: Array | None = None
) -> Array:
    """Return the evidence of the `count` most telling columns, and after it that of all the others together.

    The others have only their bell curves, which are the plain model's view of them.
    """
    passed = np.isin(
        range(len(columns)), telling_columns(columns, sample, count) if telling is None else telling
    )
    together = np.zeros((VIEWS, sample.classes - 1, sample.judged), np.float32)
    together[-1] = sample.evidence([*compress(columns, ~passed)], (), bell=True).sum(axis=0)
    return np.concatenate([sample.evidence([*compress(columns, passed)], BANDWIDTHS, bell=True), together])


def promises(columns: list[Coded], residuals: Array, sample: Sample) -> Array:
    """Return by how many deviations the residuals gather in the cells of each column and each later one."""
    residuals = residuals[:1] if len(residuals) == 2 else residuals  # Those of two classes mirror each other.
    powers = padded(np.vstack([residuals, residuals**2]).T)
    starts = np.cumsum([0, *(each.coarsest.axis.size for each in columns)])
    codes = np.array([each.coarsest.codes[: len(powers)] for each in columns])
    codes = np.add(codes.T, starts[:-1], dtype=np.int32, order="C")
    found = np.zeros((len(columns), 2, len(columns)))

    def screen(firsts: range) -> None:
        sums = padded_zeros((starts[-1], powers.shape[1]))
        for j in firsts:
            order = columns[j].coarsest.order
            order = order if len(order) == len(powers) else order[order < len(powers)]
            screen_pairs(j, order, codes, starts, powers, len(residuals), sums, found[j])

    sample.map(screen, [range(j, len(columns) - 1, sample.threads) for j in range(sample.threads)])
    return found[:, 0] / np.sqrt(found[:, 1] + 1)
