"""A wide sparse matrix is counted in long runs only where those need no copy."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from tallybayes import MultiLabelNaiveBayes, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")


def ones(rows, columns, in_each_row):
    places = np.random.default_rng(0).integers(columns, size=rows * in_each_row)
    bounds = np.arange(rows + 1) * in_each_row
    matrix = sparse.csr_matrix((np.ones(len(places)), places, bounds), (rows, columns))
    matrix.sum_duplicates()
    return matrix.sign()


def megabytes_to_fit(model, X, y):
    model.fit(X[:500], y[:500])  # This loads the kernels.
    tracemalloc.start()
    try:
        model.fit(X, y)
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def test_few_rows_are_made_dense_at_a_time():
    model = NaiveBayes(families="poisson", n_jobs=1)
    assert megabytes_to_fit(model, ones(3000, 5000, 20), np.arange(3000) % 200) < 90


def test_few_rows_are_repeated_for_their_labels_at_a_time():
    model = MultiLabelNaiveBayes(tune=False, n_jobs=1)
    assert megabytes_to_fit(model, ones(40_000, 20_000, 60), ones(40_000, 100, 5)) < 90
