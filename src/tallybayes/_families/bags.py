"""Model bags of features with an open vocabulary by the formulas of text, with a bag's keys as its words."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tallybayes._columns.bags import read_bags
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokens
from tallybayes._families.base import Context, Family
from tallybayes._families.text import Text, TextBernoulli
from tallybayes._families.working import Working
from tallybayes._kernels.tokens import SLACK
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.base import Part
from tallybayes._terms.word_scores import KeyAmounts, Keys, by_key
from tallybayes._types import Array, Name, Names


def spelt_out(words: Iterable[str]) -> tuple[Array, Array]:
    """Return the letters of some words end to end, and each word's start and end among them."""
    encoded = [word.encode(errors="replace") for word in words]
    edges = np.cumsum([0, *map(len, encoded)])
    letters = np.frombuffer(bytearray().join([*encoded, bytes(SLACK)]), np.uint8)
    return letters, np.stack([edges[:-1], edges[1:]], axis=1)


class OfKeys:
    """This mixin makes a text family take each key as one word, exactly as it is written."""

    reads_text = False

    def words(self, table: Table, column: Name) -> Tokens:
        cells = table.column(column)
        if isinstance(cells, Keys):
            keys, bounds = cells.values(), np.arange(len(cells) + 1)
        else:
            keys, _, bounds = read_bags(column, cells)
        return Tokens(*spelt_out(keys), bounds)


@dataclass(frozen=True)
class Bag(OfKeys, Text):
    """P(key | class) = (its amounts + alpha) / (all amounts + alpha * number of keys), once per unit."""

    name = "bag"
    term_type = KeyAmounts
    sampler = Family.sampler  # The sampler of texts would write sentences, not bags.
    learn = Family.learn  # That of texts would overlook the amounts.

    def count(self, tally: WordCounts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        bags = read_bags(columns[0], table.column(columns[0]))
        _, ids = self.read(tally.vocabulary.learn, columns, by_key(columns[0], bags))
        rows = bags.rows()
        tally.add_entries(ids, y[rows], weights[rows] * bags.amounts)
        tally.count_texts(bags.bounds, ids, y, weights)

    def working(self, tally: WordCounts, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        (column,) = context.columns
        bags = read_bags(column, row.column(column))
        keys = by_key(column, bags)
        for place, amount in enumerate(bags.amounts.tolist()):
            for _, factor in super().working(tally, context, keys[place : place + 1], parts, k):
                yield column, factor._replace(power=amount)


@dataclass(frozen=True)
class BagBernoulli(OfKeys, TextBernoulli):
    """Each known key is present or absent, whatever its amount."""

    name = "bag-bernoulli"
