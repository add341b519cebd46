"""Say what the values of each input column predict, on one card for each."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tallybayes._families.summary import ColumnSummary, Curves
from tallybayes._families.tuned_sum import TunedSum
from tallybayes._model.model import Model
from tallybayes._tasks.cards.counted import (
    Averages,
    Counted,
    Population,
    Ranges,
    Values,
    counted_in,
    with_totals,
)
from tallybayes._tasks.cards.sentences import FEWEST_ROWS, Sentence, sentence_about, sentence_about_words
from tallybayes._tasks.cards.views import View, missing_table, views_of
from tallybayes._tasks.words import TellingWords
from tallybayes._types import Name

_PARTS = ("time", None, "year", "month", "weekday", "hour", "mark")  # A card shows them in this order.
_FEW_VALUES = 12  # Numbers that are also counted as so few categories are shown as those.


@dataclass
class Card:
    """A card holds copies of one input column's counts, and works out what to show on request."""

    column: Name
    importance: float
    population: Population
    counts: dict[str | None, Counted] = field(default_factory=dict)  # They are by part.
    curves: Curves | None = None
    bag: TellingWords | None = None
    # Each other column maps to the share of the model's evidence that this one has together with it.
    partners: Counter[Name] = field(default_factory=Counter)
    joint: float = 0.0  # This much of `importance` comes together with other columns.

    @property
    def read_with(self) -> list[Name]:
        """The columns with which some of this one's evidence comes, the closest first."""
        return [name for name, share in self.partners.most_common() if share > 0]

    @property
    def too_few(self) -> bool:
        """Whether the model has too few rows for any sentence."""
        return self.population.rows[0] / self.population.unit < 2 * FEWEST_ROWS

    @property
    def compared(self) -> bool:
        """Whether the counts allow a sentence, so that the lack of one says something."""
        return any(not isinstance(own, Averages) or own.variances is not None for own in self.counts.values())

    @cached_property
    def _sentences(self) -> dict[str | None, Sentence]:
        found = {
            part: sentence_about(column_title(self.column), own, self.population)
            for part, own in self.counts.items()
        }
        return {part: sentence for part, sentence in found.items() if sentence}

    @property
    def sentence(self) -> Sentence | None:
        """The clearest of the sentences about counted rows or, for want of one, that about words."""
        if self._sentences or not self.bag or self.too_few:
            return max(self._sentences.values(), key=lambda each: each.merit, default=None)
        return sentence_about_words(column_title(self.column), self.bag, self.population)

    @cached_property
    def _varied(self) -> list[str | None]:
        """The parts in which the rows differ. So a date without times has no hour."""
        parts = sorted(self.counts, key=_PARTS.index)
        constant = [p for p in parts if isinstance(own := self.counts[p], Ranges) and _is_constant(own)]
        return [part for part in parts if part not in constant]

    @property
    def quiet_parts(self) -> list[str]:
        """The parts of a date that are not shown, since nothing stands out in them."""
        return [part for part in self._varied[1:] if part and part not in self._sentences]

    @cached_property
    def views(self) -> list[View]:
        said = {part: each for part, each in self._sentences.items() if each is self.sentence}
        views = [
            view
            for part in self._varied
            if part not in self.quiet_parts
            for view in views_of(self.counts[part], self.population, said.get(part), self.curves)
        ]
        first = sorted(self.counts, key=_PARTS.index)[:1]
        return views + [view for part in first for view in missing_table(self.counts[part], self.population)]


def column_title(column: Name) -> str:
    """Name a column in a sentence, where a bare position would read as a value."""
    return column if isinstance(column, str) else f"column {column}"


def _is_constant(counted: Ranges) -> bool:
    return int((counted.counts[:, 0] > 0).sum()) < 2


def cards_of(
    model: Model,
    ranking: dict[Name, float],
    summaries: list[ColumnSummary],
    bags: list[TellingWords],
    positive: int | None,
) -> list[Card]:
    """Return a card for each of some input columns, given their importances. `positive` is an index."""
    rows, unit = with_totals(model, model.weights), model.mean_weight
    population = Population(list(model.labels), rows, unit, model.multilabel, False, positive)
    texts = {bag.column: bag for bag in bags if bag.unit == "word"}
    cards = {name: Card(name, share, population, bag=texts.get(name)) for name, share in ranking.items()}
    alone = _share_out(model, summaries, cards)
    merits: dict[tuple[Name, str | None], tuple[bool, float, int]] = {}
    for block in model.blocks:
        names = [model.schema.marked.get(name, name) for name in block.columns]
        places = [j for j, name in enumerate(names) if name in cards]
        for j, counted in counted_in(model, block, places) if places else ():
            # Where a column is counted in several ways, its card has the one that the model relies on most.
            few = isinstance(counted, Values) and len(counted.names) <= _FEW_VALUES
            detail = len(counted.counts) if isinstance(counted, Ranges) else 0
            merit = few, alone[names[j], block.family.name], detail
            if merit >= merits.setdefault((names[j], counted.part), merit):
                merits[names[j], counted.part], cards[names[j]].counts[counted.part] = merit, counted
    # Weights that were scaled to average 1 show only in counts that are not whole.
    tables = (
        own.counts for card in cards.values() for own in card.counts.values() if not isinstance(own, Averages)
    )
    if not math.isclose(unit, 1) or not all(
        np.allclose(each, each.round(), 0, 1e-6) for each in (rows, *tables)
    ):
        for card in cards.values():
            card.population = population._replace(weighted=True)
    return [*cards.values()]


def _share_out(
    model: Model, summaries: list[ColumnSummary], cards: dict[Name, Card]
) -> dict[tuple[Name, str], float]:
    """Give the cards their curves and partners, and return the importance of each column alone, by family."""
    alone: dict[tuple[Name, str], float] = defaultdict(float)
    summed = [each.sources[0] for each in summaries if each.family == TunedSum.name]
    for summary in summaries:
        inputs = () if summary.unit == "count" else model.schema.inputs(summary.reads)
        for card in (cards[name] for name in inputs if name in cards):
            share = summary.importance / len(inputs)
            partners = summed if summary.family == TunedSum.name else inputs
            if others := [name for name in partners if name != card.column]:
                card.joint += share
                card.partners.update(dict.fromkeys(others, share))
            else:
                alone[card.column, summary.family] += share
            card.curves = card.curves or summary.curves
    return alone
