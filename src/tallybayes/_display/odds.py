"""Recast an explanation as the odds against one rival, factor by factor."""

import math
from itertools import accumulate, pairwise
from typing import NamedTuple

from tallybayes._columns.cells import as_text
from tallybayes._display.charts import COLOURS, Scale, colours_of
from tallybayes._families.tuned_sum import TunedSum
from tallybayes._formats import factor, percent, some
from tallybayes._tasks.explanation import Explanation, against_rest, joint_scores, origin_of
from tallybayes._tasks.explanation.sharing import briefly, by_input
from tallybayes._tasks.explanation.steps import decision_of
from tallybayes._types import Label

_CANCELLED = 10  # Factors call for a remark if so many nats of them cancel.


class OddsFactor(NamedTuple):
    """One piece of evidence, and the logarithm of the factor by which it multiplies the odds."""

    name: str
    value: str
    log_odds: float


class Odds:
    """The odds of the chosen class against a rival: by default the likeliest other, or None if alone."""

    def __init__(self, explanation: Explanation, rival: Label = None) -> None:
        self.explanation, self.chances = explanation, explanation.probabilities
        self.chosen, self.rule, self.policy = decision_of(explanation, 3)
        self.unsure = explanation.prediction not in self.chances
        self.scores, self.passages = joint_scores(explanation), origin_of(explanation).passages
        self.ranked = sorted(self.chances, key=lambda label: (-self.chances[label], -self.scores[label]))
        others = (label for label in self.ranked if label != self.chosen)
        self.rival = next(others, None) if rival is None else rival

    @property
    def lone_text(self) -> bool:
        """Say whether all the evidence is of one text, whose words then need no column name."""
        columns = {each.column for each in self.explanation.contributions if as_text(each.value)}
        return len(self.passages) == 1 and columns <= {self.passages[0].column}

    def of(self, by_class: dict[Label, float]) -> float:
        """Return the log odds that some scores by class give the chosen class against the rival."""
        return by_class[self.chosen] - by_class[self.rival]

    def chance(self, label: Label) -> float:
        """Return a probability that is 0 or 1 only if the evidence leaves no doubt, and never by rounding."""
        possible = [other for other, score in self.scores.items() if score > -math.inf]
        if len(possible) > 1 and label in possible:
            return min(max(self.chances[label], 1e-9), 1 - 1e-9)
        return self.chances[label]

    def steps(self, most: int, every_term: bool = True) -> list[OddsFactor]:
        """List the prior, the `most` strongest factors, the others as one, and last the product of all.

        Unless `every_term`, the factors are by input column, and the prior takes in what belongs to none.
        """
        base, contributions = self.explanation.log_prior, self.explanation.contributions
        if not every_term:
            base, contributions = by_input(self.explanation)
        evidence = [
            OddsFactor(str(each.column), briefly(each.value), self.of(each.log_likelihood))
            for each in contributions
        ]
        evidence.sort(key=lambda step: -math.inf if math.isnan(step.log_odds) else -abs(step.log_odds))
        if rest := evidence[most:]:
            evidence[most:] = [OddsFactor(f"{len(rest):,} more", "", sum(step.log_odds for step in rest))]
        prior = OddsFactor("prior" if every_term else "starting odds", "", self.of(base))
        return [prior, *evidence, OddsFactor("all together", "", self.of(self.scores))]

    def cancelling(self) -> str:
        """Say what the columns of a sum give together, if their own factors are huge and opposite."""
        model = origin_of(self.explanation).model
        blocks = model.blocks if model else []
        summed = {name for each in blocks if isinstance(each.family, TunedSum) for name in each.columns}
        own = [each for each in self.explanation.contributions if each.column in summed]
        log_odds = [self.of(each.log_likelihood) for each in own]
        if sum(map(abs, log_odds)) - abs(sum(log_odds)) < 2 * _CANCELLED:
            return ""
        return (
            f"The model adds up {some([str(each.column) for each in own], 8)}, so their factors largely "
            f"cancel. Together they give {factor(sum(log_odds))}."
        )

    def waterfall(self, most: int, every_term: bool) -> tuple[float, list[tuple[OddsFactor, float, float]]]:
        """Return where even odds lie, and where each bar starts and ends, in percent. The total is last."""
        steps = self.steps(most, every_term)
        factors = [step.log_odds for step in steps[:-1]]
        # An infinite factor is drawn just long enough to outweigh all the finite ones.
        endless = 1 + 1.25 * sum(map(abs, filter(math.isfinite, factors)))
        lengths = [0 if math.isnan(odds) else min(max(odds, -endless), endless) for odds in factors]
        levels = [0.0, *accumulate(lengths)]
        margin = 0.04 * (max(levels) - min(levels)) or 1
        place = Scale(min(levels) - margin, max(levels) + margin, 0, 100)
        spans = [*pairwise(levels), (0, levels[-1])]
        return place(0), [(step, place(a), place(b)) for step, (a, b) in zip(steps, spans, strict=True)]

    def colours(self) -> dict[Label, str]:
        """Give each class its own colour, as in the model's charts, unless there are too many for that."""
        return colours_of(self.chances if len(self.chances) <= len(COLOURS) else [self.chosen, self.rival])


def has_labels(explanation: Explanation) -> bool:
    """Say whether an explanation is of a multi-label model."""
    return isinstance(explanation.prediction, list)


def odds_of_labels(explanation: Explanation) -> list[tuple[Label, str, Odds]]:
    """Return each explained label with its verdict, and with its odds against its absence."""
    cases = []
    for label, threshold in explanation.thresholds.items():
        odds = Odds(against_rest(explanation, label))
        odds.chosen, odds.rival = odds.chances  # The label leads its absence, even if it is less likely.
        given = label in explanation.prediction
        verdict = "given, since {} reaches" if given else "not given, since {} is below"
        verdict = verdict.format(percent(odds.chance(odds.chosen)))
        cases.append((label, f"{verdict} its threshold of {percent(threshold)}", odds))
    return cases
