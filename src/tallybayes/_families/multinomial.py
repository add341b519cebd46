"""Model numeric columns by their sums: the multinomial, complement and Bernoulli families."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tallybayes._columns.amounts import Amounts, read_amounts
from tallybayes._columns.table import Table
from tallybayes._errors import InputError, quoted
from tallybayes._families.base import Context, Family
from tallybayes._families.sampling import Draw, Random, blanked, poisson_counts
from tallybayes._families.summary import ColumnSummary, commonest, summarise_bag, summarise_table, title_of
from tallybayes._families.working import Factor, Working, bare_factor, event, no_evidence, share, shown
from tallybayes._tallies.base import exceeds
from tallybayes._tallies.sums import Sums
from tallybayes._terms.base import TINY, Log, Part, Term, quiet_log, with_zeros
from tallybayes._terms.numeric import Linear
from tallybayes._types import Array, Names

# A word that only one class has used is infinite evidence in the complement families unless they smooth.
LEAST_COMPLEMENT_ALPHA = 1e-100


def smoothed_probabilities(counts: Array, alpha: float | Array) -> Array:
    """Return probabilities by class and outcome. An empty class that is not smoothed pools all the counts."""
    smoothed = counts + alpha
    if not np.count_nonzero(alpha):
        smoothed[~counts.any(axis=1)] = counts.sum(axis=0)
    smoothed /= np.maximum(smoothed.sum(axis=1, keepdims=True), TINY)
    return smoothed


def ignoring_unseen(probabilities: Array, class_axis: int = 0) -> Array:
    """Put 1 where no class has any probability, so that it is no evidence rather than ruling all out."""
    return np.where(probabilities.any(axis=class_axis, keepdims=True), probabilities, 1.0)


def occurrences(
    word: str, times: float, counts: Array, totals: Array, size: int, context: Context, k: int
) -> Factor:
    """Return the factor of a word or another outcome, from each class's count of it and of all `size`."""
    if not (context.alpha or counts.any()):
        return no_evidence(word)
    empty = not (context.alpha or totals[k])
    count, total = (counts.sum(), totals.sum()) if empty else (counts[k], totals[k])
    factor = share(f"P({word} | {shown(context.classes[k])})", count, total, context.alpha, size)
    return factor._replace(working=factor.working + " over all classes" * empty, power=times)


class Complementary:
    """This mixin makes a family divide by a word's probability in the other classes."""

    sampler = Family.sampler  # Such scores are of no distribution.

    @staticmethod
    def factor(
        word: str, times: float, counts: Array, totals: Array, size: int, context: Context, k: int
    ) -> Factor:
        name = f"P({word} | not {shown(context.classes[k])})"
        alpha = max(context.alpha, LEAST_COMPLEMENT_ALPHA)
        factor = share(name, np.delete(counts, k).sum(), np.delete(totals, k).sum(), alpha, size)
        return factor._replace(power=-times)


@dataclass(frozen=True)
class SumFamily(Family[Sums]):
    """This kind of family is linear in its columns, and is estimated from their sums."""

    tally_type = Sums
    dense = False
    signed: ClassVar[bool] = False  # This says whether negative numbers can be scored.

    @property
    def threshold(self) -> float | None:
        """The number above which a cell counts as 1, or None if it counts as it stands."""
        return 0.0 if self.binary else None

    def read(self, table: Table, columns: Names) -> Amounts:
        """Return the amounts to learn, and ones at the missing cells if there are any."""
        return read_amounts(table, columns, self.binary)

    def count(self, tally: Sums, table: Table, columns: Names, y: Array, weights: Array) -> None:
        amounts, missing = self.read(table, columns)
        tally.count(amounts, y, weights)
        if missing is not None and self.binary:
            tally.count_gaps(missing, y, weights)

    def alpha(self, context: Context) -> float | Array:
        """Return the smoothing of all the columns, or of each."""
        return context.alpha

    def linear(self, columns: Names, slope: Array, intercept: Array | None = None) -> Term:
        """Make the term from tables by class and column. Only presence and absence have an intercept."""
        return Linear(
            columns, slope.T, None if intercept is None else intercept.T, self.threshold, self.signed
        )

    def summarise_together(
        self, tally: Sums, context: Context, probabilities: Array, scores: Array, parameters: int
    ) -> ColumnSummary:
        """Summarise all the columns as one bag, in which their names are the words."""
        common = commonest(tally.sums.sum(axis=0), len(context.classes))
        sources = tuple(context.columns[j] for j in common)
        return summarise_bag(
            title_of(context.columns),
            self.name,
            lambda word: str(sources[word]),
            tally.sums.T[common],
            probabilities.T[common],
            parameters,
            context.weights,
            scores.T[common],
            sources,
        )


@dataclass(frozen=True)
class Multinomial(SumFamily):
    """P(column | class) = (sum + alpha) / (class total + alpha * number of columns), once per unit."""

    name = "multinomial"
    factor = staticmethod(occurrences)

    def probabilities(self, tally: Sums, context: Context) -> Array:
        return smoothed_probabilities(tally.sums, self.alpha(context))

    def unit_scores(self, tally: Sums, context: Context) -> Array:
        """Return what one unit of a column adds to a class's score, by class and column."""
        return quiet_log(self.probabilities(tally, context))

    def estimate(self, tally: Sums, context: Context) -> Term:
        probabilities = self.probabilities(tally, context)
        if not (smoothed := bool(probabilities.min() > 0)):
            probabilities = ignoring_unseen(probabilities)
        return with_zeros(lambda log: self.linear(context.columns, log(probabilities)), smoothed)

    def sampler(self, tally: Sums, context: Context) -> Draw:
        """Return a function that draws Poisson counts, so that a bag's size is Poisson about its mean."""
        sizes = tally.sums.sum(axis=1) / np.maximum(context.weights, TINY)
        means = self.probabilities(tally, context) * sizes[:, None]
        return lambda y, random: list(poisson_counts(means[y], random).T)

    def working(self, tally: Sums, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        places, totals = {name: j for j, name in enumerate(context.columns)}, tally.sums.sum(axis=1)
        for part in parts:
            column, times = part.column, part.value
            counts = tally.sums[:, places[column]]
            yield column, self.factor(shown(column), times, counts, totals, tally.columns, context, k)

    def summarise(self, tally: Sums, context: Context) -> list[ColumnSummary]:
        probabilities, scores = self.probabilities(tally, context), self.unit_scores(tally, context)
        return [self.summarise_together(tally, context, probabilities, scores, scores[:, 1:].size)]


@dataclass(frozen=True)
class Complement(Complementary, Multinomial):
    """Each unit counts against a class by its probability in all the other classes."""

    name = "complement"

    def unit_scores(self, tally: Sums, context: Context) -> Array:
        others = tally.sums.sum(axis=0) - tally.sums
        scores = smoothed_probabilities(others, np.maximum(self.alpha(context), LEAST_COMPLEMENT_ALPHA))
        return np.negative(np.log(scores, out=scores), out=scores)

    def estimate(self, tally: Sums, context: Context) -> Term:
        return self.linear(context.columns, self.unit_scores(tally, context))


_LISTED = 1000  # More columns than this are summarised as a bag of words.


def is_bag_of_counts(family: str, columns: Names) -> bool:
    """Return whether the columns of the family of this name are summarised together, as words are."""
    if family == Bernoulli.name:
        return len(columns) > _LISTED
    return family in (Multinomial.name, Complement.name)


def absences(rows: Array, present: Array) -> Array:
    """Return the rows less the presences. They were summed in different orders, so a tiny rest is zero."""
    absent = rows - present
    absent[absent <= 1e-10 * rows] = 0
    return absent


@dataclass(frozen=True)
class Bernoulli(SumFamily):
    """P(present | class) = (rows with it + alpha) / (rows + 2 alpha), and an absence is evidence too."""

    name = "bernoulli"
    binary = True

    def contradiction(self, tally: Sums, context: Context) -> str:
        excess = exceeds(tally.accounted(), context.weights[:, None]).any(axis=0)
        column = quoted(context.columns[int(excess.argmax())])
        return f"in column {column}, the count of absences would be negative" if excess.any() else ""

    def absent(self, tally: Sums, context: Context) -> Array:
        """Return the counts of absence, by class and column."""
        return absences(context.weights[:, None], tally.accounted())

    def chances(self, tally: Sums, context: Context) -> tuple[Array, Array]:
        """Return the chances of presence and of absence, by class and column. Both are 0 if never filled."""
        alpha = self.alpha(context)
        present, absent = tally.sums + alpha, self.absent(tally, context)
        absent += alpha
        if not np.all(alpha):  # A class that has no values takes those of all classes.
            undefined = present + absent == 0
            present, absent = (np.where(undefined, side.sum(axis=0), side) for side in (present, absent))
        rows = present + absent
        np.maximum(rows, TINY, out=rows)
        return np.divide(present, rows, out=present), np.divide(absent, rows, out=absent)

    def estimate(self, tally: Sums, context: Context) -> Term:
        present, absent = self.chances(tally, context)
        if (rarest := absent.min()) < 0:  # Only numbers that are not binarized can bring this about.
            raise InputError(
                f"Column {quoted(context.columns[int(absent.min(axis=0).argmin())])} is present more often "
                "than there are rows. With binarize=None, learn from 0s and 1s; or else set binarize=0."
            )
        if not (smoothed := bool(rarest > 0 and present.min() > 0)):
            present, absent = ignoring_unseen(present), ignoring_unseen(absent)

        def build(log: Log) -> Term:
            slope, intercept = log(present), log(absent)
            slope -= intercept
            return self.linear(context.columns, slope, intercept)

        return with_zeros(build, smoothed)

    def sampler(self, tally: Sums, context: Context) -> Draw:
        present, absent = self.chances(tally, context)
        learned = (present + absent).sum(axis=0) > 0

        def draw(y: Array, random: Random) -> list[Array]:
            cells = random.random((len(y), present.shape[1])) < present[y]
            return blanked(cells.astype(np.int64), learned)

        return draw

    def working(self, tally: Sums, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        places = {name: j for j, name in enumerate(context.columns)}
        present, absent = tally.sums, self.absent(tally, context)
        for part in parts:
            # This part is the many zeros of a wide table, taken together.
            if (j := places.get(part.column)) is None:
                yield part.column, bare_factor(part, k)
                continue
            counts, rows = (present if part.value else absent)[:, j], present[:, j] + absent[:, j]
            yield part.column, occurrences(event(part), 1, counts, rows, 2, context, k)

    def summarise(self, tally: Sums, context: Context) -> list[ColumnSummary]:
        chances = self.chances(tally, context)[0]
        if is_bag_of_counts(self.name, context.columns):
            return [self.summarise_together(tally, context, chances, quiet_log(chances), chances.size)]
        tables = np.stack([1 - chances.T, chances.T], axis=1)
        columns = zip(context.columns, tables, strict=True)
        return [summarise_table(name, self.name, ["0", "1"], each, context.weights) for name, each in columns]
