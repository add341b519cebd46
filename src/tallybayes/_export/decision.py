"""A whole model as formulas: from the prior and the terms to probabilities and the decision."""

import numpy as np

from tallybayes._export import formulas as f
from tallybayes._export.formulas import Outputs
from tallybayes._export.terms import Cells, addends
from tallybayes._model.model import Model
from tallybayes._model.scorer import TIED_RISKS


def describe(model: Model) -> Outputs:
    cells, every = Cells(), range(len(model.classes))
    with model.scorer() as scorer:
        scores = f.total(
            [scorer.log_prior, *(each for term in scorer.terms for each in addends(term, cells))]
        )
    best = f.largest(scores)
    odds = f.shared(f.exp(scores - best))
    posterior = odds / f.total(f.of_class(odds, k) for k in every)
    merits = probabilities = f.shared(f.where(best > -np.inf, posterior, scorer.prior))
    if model.settings.costs:
        merits = f.total(f.of_class(probabilities, k) * -scorer.losses[k] for k in every)
        most = f.largest(merits)
        merits = f.shared(f.where(merits < most - abs(most) * TIED_RISKS, merits, most))
    faults = f.total([0, *(f.where(fault, 1, 0) for fault in cells.faults.values())])
    classes = [f.checked_text(str(label)) for label in model.classes]
    return Outputs(classes, f.first_equal(merits, f.largest(merits)), probabilities, faults > 0)
