"""Pairs of columns: what the two say together, beyond what each says alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes._families.base import Context
from tallybayes._families.tuned.columns import Gridded
from tallybayes._families.tuned.ratios import (
    PAIR_BANDWIDTHS,
    blurred,
    blurred_pair,
    checked_weights,
    interaction,
    ratio,
    shares_of,
)
from tallybayes._tallies.cells import Cells
from tallybayes._terms.base import Term
from tallybayes._terms.grids import Grids, Layout, restored_axis


@dataclass(frozen=True)
class Pairs(Gridded):
    name = "pair"

    axes: list[dict[str, Any]]  # by column: its bins or its categories
    pairs: list[list[int]]  # places among the columns

    def __post_init__(self) -> None:
        checked_weights(self.weights, (len(self.pairs), len(PAIR_BANDWIDTHS)), self.unit)
        if not all(0 <= first < second < len(self.axes) for first, second in self.pairs):
            raise ValueError("a pair names a column that does not exist")

    @cached_property
    def layout(self) -> Layout:
        return Layout([restored_axis(axis) for axis in self.axes], self.pairs)

    def estimate(self, tally: Cells, context: Context) -> Term:
        shares, scores = shares_of(context.weights)[:, None, None], []
        grids = self.layout.split(tally.counts / self.unit)
        for pair, counts, weights in zip(self.pairs, grids, self.weights, strict=True):
            first, second = (self.layout.axes[j] for j in pair)
            scores.append(np.zeros(counts.shape))
            for bandwidth, weight in zip(PAIR_BANDWIDTHS, weights, strict=True):
                if weight:
                    joint = blurred_pair(first, second, counts, bandwidth)
                    down = ratio(blurred(first, counts.sum(axis=2), bandwidth)[:, :, None], shares)
                    across = ratio(blurred(second, counts.sum(axis=1), bandwidth)[:, None, :], shares)
                    scores[-1] += weight * interaction(joint, down, across, shares)
        return Grids(context.columns, self.layout, scores)
