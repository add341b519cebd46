"""Pairs of columns: what the two say together, beyond what each says alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tallybayes._families.base import Context
from tallybayes._families.tuned.columns import TunedGrids
from tallybayes._families.tuned.ratios import (
    PAIR_BANDWIDTHS,
    PAIR_VIEWS,
    checked_weights,
    interaction,
    joint_evidence,
    ratio,
    shares_of,
)
from tallybayes._tallies.grid_counts import GridCounts
from tallybayes._terms.layout import GridLayout
from tallybayes._types import Array


@dataclass(frozen=True, eq=False)
class Pairs(TunedGrids):
    name = "pair"

    pairs: list[list[int]]  # places among the axes
    # A pair of two large sets of categories has cells only for the combinations that tuning saw.
    key_counts: list[int]  # by pair; 0 if it has all its cells
    keys: Array  # of all the pairs, end to end

    def __post_init__(self) -> None:
        checked_weights(self.weights, (len(self.pairs), PAIR_VIEWS), self.unit)
        if not all(0 <= first < second < len(self.axes) for first, second in self.pairs):
            raise ValueError("a pair names a column that does not exist")
        counts = self.key_counts
        if (self.keys.dtype, self.keys.shape, len(counts)) != (np.int64, (sum(counts),), len(self.pairs)):
            raise ValueError("its keys do not fit its pairs")

    @classmethod
    def restored(cls, options: dict[str, Any]) -> Self:
        if "keys" not in options:  # format 1
            options |= {
                "weights": [[*weights, 0.0] for weights in options["weights"]],
                "sources": [[j] for j in range(len(options["axes"]))],
                "key_counts": [0] * len(options["pairs"]),
                "keys": np.zeros(0, np.int64),
            }
        return cls(**options)

    @property
    def constructor_name(self) -> None:
        return None

    @cached_property
    def layout(self) -> GridLayout:
        axes, keys = self._restored_axes(), np.split(self.keys, np.cumsum(self.key_counts)[:-1])
        for (first, second), own, count in zip(self.pairs, keys, self.key_counts, strict=True):
            bounded = np.concatenate([[-1], own, [axes[first].size * axes[second].size]])
            ordered = axes[first].ordered or axes[second].ordered
            if len(own) != count or (count and (ordered or (np.diff(bounded) <= 0).any())):
                raise ValueError("its keys do not fit its pairs")
        return GridLayout(axes, self.pairs, self.sources, [own if len(own) else None for own in keys])

    @cached_property
    def counted(self) -> GridLayout:
        return self.layout.with_margins()

    def tally(self, columns: int, classes: int) -> GridCounts:
        tally = super().tally(columns, classes)
        tally.upgrade = self._with_margins
        return tally

    def _with_margins(self, counts: Array) -> Array:
        """Format 1 has no counts for the axes alone, but each of its pairs holds them."""
        if len(counts) != self.layout.size:
            return counts
        margins: dict[int, Array] = {}
        for (first, second), grid in zip(self.pairs, self.layout.split(counts), strict=True):
            margins |= {first: grid.sum(axis=2).T, second: grid.sum(axis=1).T}
        return np.vstack([counts, *(margins[j] for j in range(len(self.axes)))])

    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        layout, shares = self.counted, shares_of(context.weights)[:, None]
        margins, places = np.unique(layout.index.margins[:, cells], return_inverse=True)
        blurred = layout.blurred(counts, np.concatenate([cells, margins]), PAIR_BANDWIDTHS) / self.unit
        joint = blurred[:, :, : len(cells)] * layout.index.speaks[cells]
        weights = self._view_weights[:, layout.index.grids[cells]]
        scores = weights[-1] * joint_evidence(joint[0], shares)
        for view, alone in enumerate(blurred[:, :, len(cells) :]):
            ratios = ratio(alone, shares)
            scores += weights[view] * interaction(
                joint[view], ratios[:, places[0]], ratios[:, places[1]], shares
            )
        return scores
