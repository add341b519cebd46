"""Recast an explanation as the odds against one rival, factor by factor and word by word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from tallybayes._columns.cells import as_text
from tallybayes._columns.tokens import spelling_fold
from tallybayes._display.charts import COLOURS, Scale, colours_of
from tallybayes._families.tuned_sum import TunedSum
from tallybayes._formats import factor, percent, some
from tallybayes._tasks.explanation import Explanation, Passage, against_rest, joint_scores, origin_of
from tallybayes._tasks.explanation.steps import decision_of
from tallybayes._types import Label

SHOWN_CHARACTERS = 2000  # Only the start of a longer text is shaded.
_CANCELLED = 10  # Factors call for a remark if so many nats of them cancel.
_Extent = tuple[int, int]  # These are where a word starts and where it ends.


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

    def steps(self, most: int) -> list[OddsFactor]:
        """List the prior, the `most` strongest factors, the others as one, and last the product of all."""
        evidence = [
            OddsFactor(str(each.column), _shown(each.value), self.of(each.log_likelihood))
            for each in self.explanation.contributions
        ]
        evidence.sort(key=lambda step: -math.inf if math.isnan(step.log_odds) else -abs(step.log_odds))
        if rest := evidence[most:]:
            evidence[most:] = [OddsFactor(f"{len(rest):,} more", "", sum(step.log_odds for step in rest))]
        prior = OddsFactor("prior", "", self.of(self.explanation.log_prior))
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

    def waterfall(self, most: int) -> tuple[float, list[tuple[OddsFactor, float, float]]]:
        """Return where even odds lie, and where each bar starts and ends, in percent. The total is last."""
        steps = self.steps(most)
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


def _shown(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else as_text(value)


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


class Piece(NamedTuple):
    """A word of a text with its evidence, or a stretch between such words."""

    text: str
    log_odds: float = 0.0
    strength: float = 0.0  # This runs from 0 to 1, which is the strongest word of the text.


def pieces(passage: Passage, odds: Odds) -> list[Piece]:
    """Cut the start of a text into its words, with their evidence, and the gaps between them."""
    shares = _shares(passage, odds)
    strongest = max([abs(share) for share in shares.values() if math.isfinite(share)], default=0) or 1
    text, found, done = passage.text[:SHOWN_CHARACTERS], [], 0
    for (start, end), share in zip(_locate(passage, list(shares)), shares.values(), strict=False):
        if abs(share) > 0:
            strength = min(abs(share) / strongest, 1)
            found += [Piece(text[done:start]), Piece(text[max(start, done) : end], share, strength)]
            done = max(done, end)
    found.append(Piece(text[done:]))
    return [piece._replace(text=re.sub(r"[\t\r\n]+", " ", piece.text)) for piece in found if piece.text]


def _shares(passage: Passage, odds: Odds) -> dict[_Extent, float]:
    """Return the evidence of each word or lone character, by its span among the tokenizer's letters.

    A token's evidence is divided between its occurrences, and an n-gram's between its words.
    """
    column, _, tokens = passage
    evidence = {
        each.value: odds.of(each.log_likelihood)
        for each in odds.explanation.contributions
        if each.column == column
    }
    words = [tokens.word(token) for token in range(len(tokens.spans))]
    occurrences = Counter(words)
    shares: dict[_Extent, float] = {}
    units: list[_Extent] = []
    length = 0
    for word, (start, end) in zip(words, tokens.spans.tolist(), strict=True):
        # Each word comes first alone, and then in ever longer n-grams that end with it.
        if not units or units[-1][1] != end:
            units.append((start, end))
            shares[start, end], length = 0.0, 0
        length += 1
        for unit in units[-length:]:
            shares[unit] += evidence.get(word, 0.0) / occurrences[word] / length
    return shares


def _locate(passage: Passage, units: list[_Extent]) -> list[_Extent]:
    """Find where each shown unit lies in the text, or none if the tokenizer rewrites or reorders words.

    Whether an accent is kept, and where, depends on its whole word. So a unit is sought by its bare letters,
    and each find is then folded whole and compared.
    """
    text, bare = passage.text[: 2 * SHOWN_CHARACTERS], cache(_bare)
    folded = {extent: bare(text[slice(*extent)]) for extent in _letter_extents(text, bare)}
    origins = [extent for extent, letters in folded.items() for _ in letters]
    haystack, spans, cursor = "".join(folded.values()), [], 0
    for start, end in units:
        word = passage.tokens.letters[start:end].tobytes().decode(errors="replace")
        if not (sought := bare(word)):  # An older tokenizer, or the user's, may make a word of marks alone.
            spans.append((0, 0))
            continue
        found = cursor - 1
        while (found := haystack.find(sought, found + 1)) >= 0:
            span = origins[found][0], origins[found + len(sought) - 1][1]
            if _decomposed(word) in _decomposed(text[slice(*span)]):
                break
        else:
            return []
        if span[0] >= SHOWN_CHARACTERS:
            break
        cursor = found + len(sought)
        spans.append(span)
    return spans


def _letter_extents(text: str, bare: Callable[[str], str]) -> list[_Extent]:
    """Return where each character starts, and where the marks and invisible characters after it end."""
    starts = [
        place
        for place, character in enumerate(text)
        if not place or (bare(character) and not unicodedata.category(character).startswith("M"))
    ]
    return list(pairwise([*starts, len(text)]))


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFKD", spelling_fold(text))


def _bare(text: str) -> str:
    """Return a text folded, and without the accents of European scripts."""
    return re.sub(r"[\u0300-\u036f]", "", _decomposed(text))
