"""Each numeric kernel against plain NumPy or SciPy. The text kernels are in test_tokens.py."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, special

from tallybayes._columns.column import ArrayColumn
from tallybayes._kernels import counting, scoring
from tallybayes._kernels.lanes import padded
from tallybayes._tallies.moments import Moments
from tallybayes._tallies.word_counts import WordCounts

ROWS, COLUMNS = 200, 13


@pytest.fixture(params=[1, 8, 19])
def classes(request):
    return request.param


@pytest.fixture
def random(classes):
    return np.random.default_rng(classes)


def scored(kernel, classes, *arguments):
    scores = padded(np.ones((ROWS, classes)))
    kernel(*arguments, scores)
    return scores[:, :classes] - 1


def with_gaps(random):
    return np.where(random.random((ROWS, COLUMNS)) < 0.1, np.nan, random.normal(size=(ROWS, COLUMNS)))


@pytest.mark.parametrize("laid", [np.ascontiguousarray, np.asfortranarray, np.flip])
def test_lookups(classes, random, laid):
    codes, table = laid(random.integers(-1, 5, (ROWS, COLUMNS))), random.normal(size=(4 * COLUMNS, classes))
    starts, sizes = 4 * np.arange(COLUMNS), np.full(COLUMNS, 4)
    known = (codes >= 0) & (codes < 4)
    expected = (table[starts + codes.clip(0, 3)] * known[..., None]).sum(axis=1)
    assert scored(scoring.add_lookups, classes, codes, starts, sizes, padded(table)) == pytest.approx(
        expected
    )

    y, weights = random.integers(0, classes, ROWS), random.random(ROWS)
    counts, expected = np.zeros_like(table), np.zeros_like(table)
    assert counting.count_codes(codes, starts, sizes, y, weights, counts)
    np.add.at(expected, (starts + codes.clip(0, 3), y[:, None]), weights[:, None] * known)
    assert counts == pytest.approx(expected)


def test_quadratics(classes, random):
    x, (centre, scale, peak) = with_gaps(random), random.normal(size=(3, COLUMNS, classes))
    expected = np.nansum(peak - ((x[..., None] - centre) * scale) ** 2, axis=1)
    assert scored(
        scoring.add_quadratics, classes, x, *map(padded, (centre, scale, np.vstack([peak, peak.sum(axis=0)])))
    ) == pytest.approx(expected)


def test_a_rows_quadratics_do_not_depend_on_gaps_in_its_neighbours(classes, random):
    x, (centre, scale, peak) = random.normal(size=(ROWS, COLUMNS)), random.normal(size=(3, COLUMNS, classes))
    tables = [*map(padded, (centre, scale, np.vstack([peak, peak.cumsum(axis=0)[-1]])))]
    whole, beside = (padded(np.ones((ROWS, classes))) for _ in range(2))
    assert not scoring.add_quadratics(x, *tables, whole)
    assert whole[:, :classes] == pytest.approx(
        1 + (peak - ((x[..., None] - centre) * scale) ** 2).sum(axis=1)
    )
    x[::2, 0] = np.nan
    assert scoring.add_quadratics(x, *tables, beside)
    assert (whole[1::2] == beside[1::2]).all()


def test_products_and_sums(classes, random):
    matrix = sparse.csr_array(random.random((ROWS, COLUMNS)) * (random.random((ROWS, COLUMNS)) < 0.3))
    x, table = (
        (matrix.indptr.astype(np.int64), matrix.indices, matrix.data),
        random.normal(size=(COLUMNS, classes)),
    )
    assert scored(scoring.add_products, classes, *x, padded(table)) == pytest.approx(matrix @ table)
    y, weights, sums = random.integers(0, classes, ROWS), random.random(ROWS), np.zeros((classes, COLUMNS))
    counting.count_sums(*x, y.argsort(), y, weights, sums)
    assert sums == pytest.approx((np.eye(classes)[y].T * weights) @ matrix)


def test_softmax(classes, random):
    scores, out = 300 * random.normal(size=(ROWS, classes)), np.empty((ROWS, classes))
    scores[0] = -np.inf
    assert scoring.softmax(padded(scores), out) == 1
    np.testing.assert_allclose(out[1:], special.softmax(scores[1:], axis=1), rtol=1e-12, atol=1e-300)


def test_moments(classes, random):
    x, y, weights = with_gaps(random), np.arange(ROWS) % classes, random.random(ROWS)
    moments = Moments(COLUMNS, classes)
    moments.count(x, y, weights)
    for k in range(classes):
        own, weight = np.nan_to_num(x[y == k]), weights[y == k, None] * ~np.isnan(x[y == k])
        mean = np.average(own, axis=0, weights=weight)
        assert moments.means[k] == pytest.approx(mean)
        assert moments.squares[k] == pytest.approx((weight * (own - mean) ** 2).sum(axis=0))


def test_word_counts(classes, random):
    ids, y = (random.zipf(1.3, 5000) % 300).astype(np.int32), random.integers(0, classes, 5000)
    amounts, tally, expected = random.random(5000), WordCounts(1, classes), np.zeros((300, classes))
    letters = np.frombuffer("".join(f"{n:03}" for n in range(303)).encode(), np.uint8)
    tally.vocabulary.learn(letters, 3 * np.arange(300)[:, None] + [0, 3])
    tally.add_entries(ids, y, amounts)
    np.add.at(expected, (ids, y), amounts)
    assert tally.dense(np.arange(300)) == pytest.approx(expected)


@pytest.mark.parametrize("values", [3, 50_000])
def test_distinct_values(values):
    cells = np.random.default_rng(0).integers(-values, values, 30_000) * 2**40
    codes, found = ArrayColumn(cells).distinct()
    assert list(found) == list(dict.fromkeys(cells.tolist()))
    assert (np.array(found)[codes] == cells).all()


@pytest.mark.slow
def test_no_kernel_reads_out_of_bounds(tmp_path):
    """Runs the tests that feed kernels odd input again, compiled afresh with bounds checks on."""
    tests = Path(__file__).parents[1]
    files = [tests / name for name in ("kernels", "columns/test_tokens.py", "model/test_model_file.py")]
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-qs",
            "-p",
            "no:cacheprovider",
            "-k",
            "not (out_of_bounds or test_cache)",
            *files,
        ],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert result.stderr.count("compiling for this machine") == 1
