"""Notice row numbers with letters around them, such as INV-0042, whose digits could give the class away."""

import re

import numpy as np

from tallybayes._columns.cells import as_text
from tallybayes._columns.column import Column
from tallybayes._types import Array

_LAST_NUMBER = re.compile(r"(.{0,60}?)(\d{1,15})(\D{0,60})")
_LONGEST_STEP = 100  # between neighbouring row numbers, since the sample may be a small share of the rows


def counts_sorted_rows(column: Column, y: Array) -> bool:
    """Whether the column numbers rows that were sorted by class, as new rows will not be."""
    if not any(_LAST_NUMBER.fullmatch(as_text(value)) for value in column[:10].values()):
        return False
    parts = [_LAST_NUMBER.fullmatch(as_text(value)) for value in column.values()]
    found = [(part[1] + part[3], int(part[2]), k) for part, k in zip(parts, y.tolist(), strict=True) if part]
    forms, numbers, y = map(np.array, zip(*found, strict=True))
    order = np.lexsort((numbers, forms))
    alike = forms[order][1:] == forms[order][:-1]
    if alike.sum() < len(parts) / 2 or not 1 <= np.median(np.diff(numbers[order])[alike]) <= _LONGEST_STEP:
        return False
    # The sample is shuffled, so sorting by form alone shows how often neighbours differ by chance.
    changes, by_chance = (
        np.count_nonzero(np.diff(y[each])[alike]) for each in (order, forms.argsort(kind="stable"))
    )
    return bool(changes < by_chance - 3 * by_chance**0.5)
