"""Pool rows that were copied, as by oversampling. Held out singly, each would be scored by its own twin."""

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.categorical import Categorical
from tallybayes._families.text import Text
from tallybayes._model.model import Model
from tallybayes._tuning.sample import FEWEST_ROWS, Sample
from tallybayes._types import Array

# Copies make up a share of some class, and a few rows more. Short of that, rows to come may repeat them too.
_COPIED_SHARE, _COPIED_ROWS = 0.4, 10
_DISPUTED_SHARE = 0.05  # of the average class, that may have a twin in another class, as no copy has
_UNEVENNESS = 2  # copying treats a class's rows alike, which gives 1; stock phrases give far more
_CHANCE_TWINS = 0.01  # that a row may expect, were the columns independent


def _sizes(groups: Array) -> Array:
    """For each row, the number of rows in its group."""
    return np.bincount(groups)[groups]


def _refined(groups: Array, codes: Array) -> Array:
    return np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]


def _copies(plain: Model, table: Table, y: Array) -> Array | None:
    """A number that each row shares with its copies. None if few rows repeat, or they may do so by nature."""
    rows = np.bincount(y)
    twins, chance_twins, categories = np.zeros(len(y), np.int64), float(len(y)), 0
    for block in plain.blocks:
        if not block.family.dense:
            return None  # a bag has one weight, with which it cannot learn rows by heart
        for name in block.columns:
            codes, values = table.column(name).distinct()
            twins = _refined(twins, codes)
            if (np.bincount(y, _sizes(twins) > 1) < _COPIED_SHARE * rows + _COPIED_ROWS).all():
                return None
            chance_twins *= 0 if isinstance(block.family, Text) else _sizes(codes).mean() / len(y)
            if isinstance(block.family, Categorical):
                categories = max(categories, len(values))
    copies, originals = _refined(twins, y), twins.max() + 1
    sizes = _sizes(copies)
    natural = (
        originals < FEWEST_ROWS
        or chance_twins > _CHANCE_TWINS
        or categories > originals / 2  # the rows are of products, say, which will be met again
        or (np.bincount(y, sizes < _sizes(twins)) / rows).mean() > _DISPUTED_SHARE
        or (np.bincount(y, sizes) * np.bincount(y, 1 / sizes) / rows**2).max() > _UNEVENNESS
    )
    return None if natural else copies


def with_copies_pooled(plain: Model, sample: Sample, terms: int) -> Sample:
    """One row stands for each set of copies, with the weight of them all."""
    copies = _copies(plain, sample.table, sample.y)
    if copies is None:
        return sample
    rows = np.unique(copies, return_index=True)[1]
    labels = sample.labels.take(rows)._replace(weights=np.bincount(copies, sample.labels.weights))
    return Sample(sample.table[rows], labels, terms, sample.random)
