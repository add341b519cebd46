"""Choose a tuned model's bins, pairs and weights, by how well they predict rows that they have not seen."""

from typing import Any

import numpy as np

from tallybayes._columns.labels import Labels
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, note
from tallybayes._families.categorical import Categorical
from tallybayes._families.gaussian import Gaussian
from tallybayes._families.text import Text, TextBinary, TextComplement
from tallybayes._families.tuned.adjustments import Offsets
from tallybayes._families.tuned.ratios import BANDWIDTHS, PAIR_BANDWIDTHS
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._tuning.columns import for_categories, for_numbers
from tallybayes._tuning.others import for_others
from tallybayes._tuning.pairs import for_pairs, most_pairs
from tallybayes._tuning.sample import SAMPLE_ROWS, Candidates, Sample
from tallybayes._tuning.text import for_text
from tallybayes._tuning.weights import Fit, fit_weights

__all__ = ["SAMPLE_ROWS", "tune"]

FEWEST_ROWS = 60

_PROPOSERS: dict[type, Any] = {
    Gaussian: for_numbers,
    Categorical: for_categories,
    **dict.fromkeys((Text, TextBinary, TextComplement), for_text),
}


def tune(plain: Model, table: Table, labels: Labels, random_state: Any) -> Model:
    """A blank tuned model in place of a blank plain one. Of a large table, a bounded sample is read."""
    plain = plain.blank()
    plain.about = plain.about | {"estimator": "TunedNaiveBayes"}
    if table.rows < FEWEST_ROWS or len(labels.classes) < 2:
        note(
            f"Tuning takes at least {FEWEST_ROWS} rows, of two classes or more, so this is a plain naive "
            "Bayes model. Train again when there are more."
        )
        return plain
    columns = plain.width + len(plain.blocks)
    terms = len(BANDWIDTHS) * columns + len(PAIR_BANDWIDTHS) * most_pairs(columns)  # or fewer
    try:
        blocks = _tuned_blocks(plain, Sample(table, labels, terms, np.random.default_rng(random_state)))
    except CellError:
        return plain  # which meets the same cell when it counts, and then knows its file and row
    return Model(plain.schema, blocks, plain.settings, plain.about)


def _tuned_blocks(plain: Model, sample: Sample) -> list[Block]:
    proposals = [_PROPOSERS.get(type(block.family), for_others)(block, sample) for block in plain.blocks]
    candidates = [each for each, _ in proposals]
    fit = _fit(candidates, sample, None, rounds=1)
    candidates.append(
        for_pairs([each for _, columns in proposals for each in columns], sample, fit.residuals)
    )
    # The penalty follows the loss, which the pairs lower: the second round corrects for that.
    fit = _fit(candidates, sample, fit, rounds=2)
    weights = np.split(fit.weights, np.cumsum([len(each.evidence) for each in candidates[:-1]]))
    blocks = [block for each, own in zip(candidates, weights, strict=True) for block in each.blocks(own)]
    return [*blocks, Block(Offsets(sample.labels.classes, fit.offsets.tolist()), ())]


def _fit(candidates: list[Candidates], sample: Sample, fit: Fit | None, rounds: int) -> Fit:
    evidence = np.array([term for each in candidates for term in each.evidence], np.float32)
    evidence = evidence.reshape(-1, sample.classes, sample.judged)
    caution = np.array([each.caution for each in candidates for _ in each.evidence])
    y, weights = sample.y[: sample.judged], sample.weights[: sample.judged]
    log_prior = np.log(sample.totals / sample.totals.sum())
    for _ in range(rounds):
        fit = fit_weights(evidence, y, weights, log_prior, caution, fit)
    assert fit is not None
    return fit
