"""Tell whether some labelled rows are the very ones that a model learned, which flatter it."""

import math
from contextlib import closing
from functools import partial

import numpy as np

from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, collecting_notes
from tallybayes._model.model import Model

_COMPARED_ROWS = 200


def is_training_data(model: Model, data: Dataset, weight: float, n_jobs: int | None) -> bool:
    """Whether learning the bound data afresh gives this model again, as far as some of its rows can tell.

    `weight` is that of all the rows. Halves of one data set match in that too, so it only saves the pass.
    """
    if not math.isclose(weight, model.weights.sum()):
        return False
    with collecting_notes():  # the caller's own pass has given them
        try:
            afresh = data.total(partial(_count, model.blank(), n_jobs))
        except InputError:  # what cannot be learned was not
            return False
        if afresh.classes != model.classes:
            return False
        with closing(data.map(partial(_scores_agree, model, afresh))) as batches:
            return next(batches)


def _count(blank: Model, n_jobs: int | None, rows: Rows) -> Model:
    return blank.of_rows(rows.table, rows.labels, n_jobs)


def _scores_agree(model: Model, afresh: Model, rows: Rows) -> bool:
    table = rows.table[:_COMPARED_ROWS]
    with model.scorer() as own, afresh.scorer() as other:
        return np.allclose(own.joint(table, 1), other.joint(table, 1), rtol=1e-8, atol=1e-8)
