"""Choose a tuned model's bins, pairs and weights, by how well they predict rows that they have not seen."""

from typing import Any

import numpy as np

from tallybayes._columns.labels import Labels
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, note
from tallybayes._families.tuned.ratios import PAIR_BANDWIDTHS, VIEWS
from tallybayes._model.model import Model
from tallybayes._tuning.copies import with_copies_pooled
from tallybayes._tuning.pairs import most_pairs
from tallybayes._tuning.sample import FEWEST_ROWS, SAMPLE_ROWS, Sample
from tallybayes._tuning.search import tuned_blocks
from tallybayes._tuning.weights import one_blas_thread

__all__ = ["SAMPLE_ROWS", "tune"]


def tune(plain: Model, table: Table, labels: Labels, random_state: Any) -> Model:
    """A blank tuned model in place of a blank plain one. Of a large table, a bounded sample is read."""
    plain = plain.blank()
    plain.about = plain.about | {"estimator": "TunedNaiveBayes"}
    columns = plain.width + len(plain.blocks)
    terms = VIEWS * columns + len(PAIR_BANDWIDTHS) * most_pairs(columns)  # or fewer
    sample = Sample(table, labels, terms, np.random.default_rng(random_state))
    sample = with_copies_pooled(plain, sample, terms)
    if round(sample.totals.sum()) < FEWEST_ROWS or sample.classes < 2:
        uneven = "" if len(sample.y) < FEWEST_ROWS or sample.classes < 2 else " of more even weight"
        note(
            f"Tuning takes at least {FEWEST_ROWS} rows{uneven}, of two classes or more, so this is a plain "
            "naive Bayes model. Train again when there are more."
        )
        return plain
    try:
        with one_blas_thread():
            return Model(plain.schema, tuned_blocks(plain, sample), plain.settings, plain.about)
    except CellError:
        return plain  # which meets the same cell when it counts, and then knows its file and row
