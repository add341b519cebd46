"""A whole model as formulas: from the prior and the terms to probabilities and the policy's decision."""

import numpy as np

from tallybayes._export import formulas as f
from tallybayes._export.cells import CellFormulas
from tallybayes._export.formulas import Formula, Outputs
from tallybayes._export.texts import all_addends
from tallybayes._kernels.scoring import CERTAIN
from tallybayes._model.model import Model
from tallybayes._model.policy import TIED_RISKS, Policy


def describe(model: Model) -> Outputs:
    cells, classes = CellFormulas(), len(model.classes)
    with model.scorer() as scorer:
        policy = scorer.policy
        scores = f.total([scorer.log_prior, *all_addends(model, scorer.terms, cells)])
    # Where every class is impossible, the prior stands.
    scores = f.shared(f.where(f.largest(scores) > -np.inf, scores, scorer.log_prior))
    odds = f.shared(f.exp(scores - f.largest(scores)))
    probabilities = f.shared(odds / _sum(odds, classes))
    faults = f.total([0, *(f.where(fault, 1, 0) for fault in cells.faults.values())])
    names = [f.checked_text(str(label)) for label in policy.classes]
    unsure = [None if label is None else f.checked_text(str(label)) for label in policy.answers[classes:]]
    decision = _decision(policy, scores, probabilities)
    return Outputs(names, [*names, *unsure], cells.texts, decision, probabilities, faults > 0)


def _sum(x: Formula, classes: int) -> Formula:
    return f.total(f.of_class(x, k) for k in range(classes))


def _is_class(index: Formula, classes: int) -> Formula:
    return f.equal(index, np.arange(classes))


def _first_best(merits: Formula) -> Formula:
    return f.shared(f.first_equal(merits, f.largest(merits)))


def _log_odds(scores: Formula, classes: int) -> Formula:
    """Of each class against the others. The leader's are worked out apart, so that they stay finite."""
    leads, best = _is_class(_first_best(scores), classes), f.largest(scores)
    others = f.shared(f.where(leads, -np.inf, scores))
    second = f.shared(f.where(f.largest(others) > -CERTAIN, f.largest(others), -CERTAIN))
    rest = _sum(f.shared(f.exp(others - second)), classes)
    odds = f.shared(f.exp(scores - best))
    without = f.shared(f.where(leads, f.where(rest > 0, rest, 1), _sum(odds, classes) - odds))
    log_odds = f.shared(f.where(leads, best - second, scores - best) - f.log(without))
    return f.shared(f.where(log_odds > -CERTAIN, log_odds, -CERTAIN))


def _decision(policy: Policy, scores: Formula, probabilities: Formula) -> Formula:
    """An index into the policy's answers, by the rule that `Policy` states."""
    classes, merits = len(policy.classes), probabilities
    if policy.reads_log_odds:
        merits = log_odds = _log_odds(scores, classes)
    if policy.settings.costs:
        merits = f.total(f.of_class(probabilities, k) * -policy.losses[k] for k in range(classes))
    if policy.has_thresholds:
        free = np.isnan(policy.thresholds)
        reached = f.shared(f.where(log_odds < np.where(free, np.inf, policy.thresholds), 0, 1))
        candidate = f.shared(f.where(f.largest(reached) > 0, reached, free)) > 0
        merits, log_odds = (f.shared(f.where(candidate, each, -np.inf)) for each in (merits, log_odds))
    if policy.settings.costs:
        most = f.largest(merits)
        merits = f.shared(f.where(merits < most - abs(most) * TIED_RISKS, merits, most))
    favourite = _first_best(merits)
    if not policy.abstains:
        return favourite
    confidence = f.largest(f.shared(f.where(_is_class(favourite, classes), log_odds, -np.inf)))
    return f.where(confidence < policy.min_confidence, policy.unsure, favourite)
