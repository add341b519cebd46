"""A term for bags of features, which scores each key as a text of one word and scales it by its amount."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._columns.bags import Bags, read_bags
from tallybayes._columns.column import Column
from tallybayes._columns.table import FrameTable, Table
from tallybayes._terms.base import Term
from tallybayes._terms.parts import Parts
from tallybayes._types import Array, Name

_CHUNK_SCORES = 2**20


class Keys(Column):
    """A list of strings, each of which is one whole key."""


def by_key(column: Name, bags: Bags) -> Table:
    """A table with a row for each key of each bag."""
    return FrameTable({column: Keys(bags.keys)}, len(bags.keys))


@dataclass
class Amounts(Term):
    column: Name
    words: Term

    def add_scores(self, table: Table, scores: Array) -> None:
        bags = read_bags(self.column, table.column(self.column))
        keys, rows, step = by_key(self.column, bags), bags.rows(), _CHUNK_SCORES // scores.shape[1]
        for start in range(0, keys.rows, step):
            some = slice(start, start + step)
            each = np.zeros((len(rows[some]), scores.shape[1]))
            self.words.add_scores(keys[some], each)
            np.add.at(scores, rows[some], each * bags.amounts[some, None])

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        bags = read_bags(self.column, table.column(self.column))
        (parts,) = self.words.split(
            by_key(self.column, bags), None if classes is None else classes[:, bags.rows()]
        )
        amounts = bags.amounts.repeat(np.diff(parts.bounds))
        return [parts._replace(bounds=parts.bounds[bags.bounds], scores=parts.scores * amounts)]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return self.words.unseen(table)
