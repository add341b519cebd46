"""Set out one row's calculation as a textbook would, from the prior to the policy's decision."""

import math
from fractions import Fraction
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._errors import note
from tallybayes._families.working import Factor, bare_factor, exactly, figure, share, shown
from tallybayes._model.about import TUNED
from tallybayes._model.model import Model
from tallybayes._model.policy import Policy, log_odds_of
from tallybayes._model.scorer import Scorer
from tallybayes._model.settings import Threshold
from tallybayes._tasks.explanation import Explanation, joint_scores, log_probabilities_of, origin_of
from tallybayes._terms.base import Part
from tallybayes._types import Array, Label

_RULES = {
    "evidence": "lack of evidence",
    "thresholds": "threshold",
    "min_confidence": "least confidence",
    "costs": "least risk",
}


class Decision(NamedTuple):
    """How the policy came to one row's prediction, in words."""

    favourite: Label  # the predicted class, or the one that an unsure row leans to
    rule: str  # what settled it, unless that was the greatest probability
    tests: list[str]  # a sentence for each threshold that a likely class was held to


def decision_of(explanation: Explanation, most: int) -> Decision:
    """Retrace the policy's decision, with the tests of the `most` likeliest classes and the favourite."""
    classes, settings = list(explanation.probabilities), origin_of(explanation).settings
    policy, logs = Policy(settings, classes), log_probabilities_of(explanation)
    log_odds = log_odds_of(logs[None], len(classes))
    if explanation.prediction in explanation.probabilities:
        favourite = classes.index(explanation.prediction)
    else:
        favourite = int(policy.favourites(log_odds, np.exp(logs[None]))[0][0])

    def test(k: int, name: str, threshold: Threshold, least_log_odds: float) -> str:
        outcome = f"{'reaches' if log_odds[0, k] >= least_log_odds else 'is below'} {name}, {threshold}"
        if isinstance(threshold, str):
            return f"logit P({shown(classes[k])} | x) = {log_odds[0, k]:.6g}, which {outcome}"
        # With as many digits as the threshold, or the two could look the same.
        digits = max(6, len(str(threshold)))
        return f"P({shown(classes[k])} | x) = {np.exp(logs[k]):.{digits}g}, which {outcome}"

    likely = dict.fromkeys([*np.argsort(-logs, kind="stable")[:most].tolist(), favourite])
    tests = [
        test(k, "its threshold", policy.written[k], policy.thresholds[k])
        for k in likely
        if k in policy.written
    ]
    rule = policy.rule(logs, origin_of(explanation).informed)
    if rule == "evidence":
        tests = ["The row gives no evidence, and the prior alone is no ground for an answer"]
        if max(joint_scores(explanation).values()) == -math.inf:
            tests.append("Its values make every class impossible")
        elif explanation.contributions:
            tests.append("Offsets, even values, blanks and the pieces of unknown words do not count")
    elif settings.min_confidence:
        tests.append(test(favourite, "the least confidence", settings.min_confidence, policy.min_confidence))
    return Decision(classes[favourite], _RULES.get(rule, ""), tests)


_MOST_BITS = 10_000  # of a product that is worth working out exactly
_READABLE = 10**18  # a fraction with a larger numerator or denominator is shown as a decimal alone
_MOST_MULTIPLIED = 16  # factors that are repeated on the joint probability's line


class Section(NamedTuple):
    title: str  # never holds users' text
    subject: str
    lines: list[str]


class LogNumber(NamedTuple):
    """A number held as a logarithm, since a long text's probability is far below the smallest float."""

    log: float
    exact: Fraction | None = None

    def decimal(self) -> str:
        if abs(self.log) < 700 or math.isinf(self.log):
            return f"{math.exp(self.log):.6g}"
        power = self.log / math.log(10)
        if abs(power) > 1e8:  # too large for its logarithm to tell the leading digits
            return f"10^({power:.9g})"
        digits, _, carry = f"{10 ** (power % 1):.5e}".partition("e")
        return f"{digits}e{math.floor(power) + int(carry):+}"

    def readable(self) -> bool:
        return self.exact is not None and max(self.exact.as_integer_ratio()) < _READABLE

    def brief(self) -> str:
        return str(self.exact) if self.readable() else self.decimal()

    def operand(self) -> str:
        return f"({self.brief()})" if {"/", "^"} & set(self.brief()) else self.brief()


def _equation(*sides: str) -> str:
    return " = ".join(side for side in dict.fromkeys(sides) if side)


def _line(name: str, working: str, value: LogNumber) -> str:
    return _equation(name, working, value.brief(), value.decimal())


def _factor_line(factor: Factor) -> str:
    line = _line(factor.name, factor.working, LogNumber(factor.log, factor.exact))
    return line if factor.power == 1 else f"{line}, to the power {figure(factor.power)}"


def _raised(factor: Factor) -> str:
    value = LogNumber(factor.log, factor.exact)
    return value.brief() if factor.power == 1 else f"{value.operand()}^{figure(factor.power)}"


def _product(factors: list[Factor]) -> Fraction | None:
    product = Fraction(1)
    for factor in factors:
        if factor.exact is None or factor.power % 1:
            return None
        bits = product.denominator.bit_length() + abs(factor.power) * factor.exact.denominator.bit_length()
        if bits > _MOST_BITS:
            return None
        product *= factor.exact ** int(factor.power)
    return product


def _prior(model: Model, scorer: Scorer, k: int) -> Factor:
    name, settings, classes = f"P({shown(model.classes[k])})", model.settings, len(model.classes)
    if settings.priors is None:
        return share(name, model.weights[k], model.weights.sum(), settings.prior_alpha, classes)
    if settings.priors == "uniform":
        return share(name, 1, classes)
    return Factor(f"the given {name}", "", float(scorer.log_prior[k]), exactly(float(scorer.prior[k])))


def factors_of(model: Model, scorer: Scorer, row: Table, classes: list[int]) -> list[list[Factor]]:
    """Return each of these classes' prior and then its other factors, in the order of the columns."""
    parts = [term.parts(row) for term in scorer.terms]
    factors = []
    for k in classes:
        placed = [
            (column, factor)
            for block, own in zip(model.blocks, parts, strict=True)
            for column, factor in block.family.working(block.tally, model.context(block), row, own, k)
        ]
        placed = model.in_column_order(placed, itemgetter(0))
        factors.append([_prior(model, scorer, k), *(factor for _, factor in placed)])
    return factors


def _factors(explanation: Explanation, scores: Array, classes: list[int]) -> list[list[Factor]]:
    """Return the factors with the model's counts if it still gives these scores, or else as numbers."""
    labels, origin = list(explanation.log_prior), origin_of(explanation)
    model, row = origin.model, origin.row
    if model is not None and row is not None and model.classes == labels:
        with model.scorer() as scorer:
            if np.allclose(scorer.joint(row, 1)[0], scores, rtol=1e-12, atol=1e-12):
                return factors_of(model, scorer, row, classes)
    parts = [Part(name, value, np.array([*logs.values()])) for name, value, logs in explanation.contributions]
    return [
        [
            Factor(f"P({shown(labels[k])})", "", explanation.log_prior[labels[k]]),
            *(bare_factor(p, k) for p in parts),
        ]
        for k in classes
    ]


def _class_section(name: str, factors: list[Factor], joint_name: str, joint: LogNumber) -> Section:
    few = len(factors) <= _MOST_MULTIPLIED
    product = " × ".join(map(_raised, factors)) if few else f"the product of these {len(factors):,} factors"
    return Section("Class", name, [*map(_factor_line, factors), _line(joint_name, product, joint)])


def _risks(
    costs: Array, listed: list[int], names: list[str], chances: Array, posteriors: list[LogNumber]
) -> list[str]:
    lines = []
    for decision, name in zip(listed, names, strict=True):
        losses = costs[:, decision]
        costly = [(losses[k].item(), each) for k, each in zip(listed, posteriors, strict=True) if losses[k]]
        terms = [f"{figure(loss)} × {posterior.brief()}" for loss, posterior in costly]
        if len(listed) < len(chances):
            terms.append(f"{np.delete(losses * chances, listed).sum():.6g} from the other classes")
        exact = _sum([_times(exactly(loss), posterior.exact) for loss, posterior in costly])
        fraction = str(exact) if costly and exact is not None and exact.denominator < _READABLE else ""
        lines.append(_equation(f"R({name} | x)", " + ".join(terms), fraction, f"{chances @ losses:.6g}"))
    return lines


def _sum(fractions: list[Fraction | None]) -> Fraction | None:
    known = [each for each in fractions if each is not None]
    return sum(known, Fraction(0)) if len(known) == len(fractions) else None


def _times(first: Fraction | None, second: Fraction | None) -> Fraction | None:
    return None if first is None or second is None else first * second


def steps(explanation: Explanation, most: int) -> list[Section]:
    """Work out the `most` likeliest classes, and the predicted one."""
    classes, settings = list(explanation.log_prior), origin_of(explanation).settings
    model = origin_of(explanation).model
    if model and (model.tuned or (model.about.estimator == TUNED and model.text_columns)):
        note(
            f"The model {'is tuned' if model.tuned else 'weighs its text'}, so its factors are weighted "
            "ratios. For the textbook's fractions, train it with `NaiveBayes`."
        )
    scores, log_chances = np.array([*joint_scores(explanation).values()]), log_probabilities_of(explanation)
    chances, decision = np.array([*explanation.probabilities.values()]), decision_of(explanation, most)
    likeliest = np.argsort(-log_chances, kind="stable")[: max(most, 1)].tolist()
    listed = sorted({classes.index(decision.favourite), *likeliest})
    factors = _factors(explanation, scores, listed)
    names, others = [shown(classes[k]) for k in listed], np.delete(scores, listed)
    joints = [LogNumber(float(scores[k]), _product(own)) for k, own in zip(listed, factors, strict=True)]
    # A product of weighted or inverted factors is no probability, and may exceed 1.
    proper = all(each.probability and each.power > 0 for own in factors for each in own)
    joint_names = [f"P({name}, x)" if proper else f"score({name})" for name in names]
    sections = list(map(_class_section, names, factors, joint_names, joints))

    addends = [joint.brief() for joint in joints]
    if len(others):
        rest = LogNumber(float(np.logaddexp.reduce(others)))
        addends.append(f"{rest.decimal()} from {len(others):,} other class{'es' * (len(others) > 1)}")
    total = None if len(others) else _sum([joint.exact for joint in joints])
    evidence = LogNumber(float(np.logaddexp.reduce(scores)), total)
    summed = _line("P(x)" if proper else "the sum of the scores", " + ".join(addends), evidence)
    sections.append(Section("Evidence", "", [summed]))

    inverse = 1 / total if total else None
    posteriors = [
        LogNumber(float(log_chances[k]), _times(joint.exact, inverse))
        for k, joint in zip(listed, joints, strict=True)
    ]
    lines = []
    for name, joint, posterior in zip(names, joints, posteriors, strict=True):
        quotient = f"{joint.operand()} / {evidence.operand()}"
        working = quotient if evidence.log > -math.inf else "the prior, as every class is impossible"
        lines.append(_line(f"P({name} | x)", working, posterior))
    sections.append(Section("Posterior", "", lines))

    if settings.costs:
        risks = _risks(settings.losses(classes), listed, names, chances, posteriors)
        sections.append(Section("Risk of each decision", "", risks))
    if decision.tests:
        sections.append(Section("Thresholds", "", decision.tests))
    title = f"Prediction, by {decision.rule or 'greatest posterior'}:"
    return [*sections, Section(title, shown(explanation.prediction), [])]
