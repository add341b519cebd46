"""The kernel that only tuned multi-label models need."""

from typing import Annotated, TypeAlias

import numpy as np
from numba import types

from tallybayes._kernels.compiler import Ids, IntMatrix, Ints, OutCube, kernel
from tallybayes._types import Array

Flags: TypeAlias = Annotated[Array, types.Array(types.boolean, 1, "C", readonly=True)]
SingleMatrix: TypeAlias = Annotated[Array, types.Array(types.float32, 2, "C", readonly=True)]


@kernel
def sum_word_views(
    bounds: Ints,
    ids: Ids,
    runs: IntMatrix,
    entry_class: Ids,
    firsts: Ints,
    values: SingleMatrix,
    is_pair: Flags,
    sums: OutCube,
) -> None:
    """Add the three `values` of each known word's entries, which start at `firsts[word]`, to `sums`.

    That is by view, text and class. A pair's third value goes to the fourth view.
    """
    for i in range(len(bounds) - 1):
        for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            if ids[token] >= 0:
                word = np.uint32(ids[token])
                start, first, last_view = np.uint64(runs[word, 0]), np.uint64(firsts[word]), 2 + is_pair[word]
                for step in range(np.uint64(runs[word, 1])):
                    k = np.uint32(entry_class[start + step])
                    sums[0, i, k] += values[first + step, 0]
                    sums[1, i, k] += values[first + step, 1]
                    sums[np.uint32(last_view), i, k] += values[first + step, 2]
