"""Read cells that are vectors: equally long lists of numbers."""

import numpy as np

from tallybayes._columns.bags import nested
from tallybayes._columns.column import Column
from tallybayes._errors import CellError, InputError, quoted
from tallybayes._types import Array, Name


def dimensions_of(name: Name, column: Column) -> int:
    """Return the length of a column's vectors."""
    for cell in column.values():
        if items := nested(cell):
            return len(items)
    raise InputError(f"Column {quoted(name)} has no vector. Give it lists of numbers, or another family.")


def read_vectors(name: Name, column: Column, dimensions: int) -> Array:
    """Return a matrix of floats with a row for each cell, which is all NaN if the cell is missing."""
    vectors = np.full((len(column), dimensions), np.nan)
    for row, cell in enumerate(column.values()):
        if items := nested(cell):
            if len(items) != dimensions:
                raise CellError(name, row, f"the vector has {len(items)} numbers. Give it {dimensions}.")
            vectors[row] = items
    return vectors
