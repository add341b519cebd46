"""How Python calls a kernel: what it takes, what it refuses and what it gives back."""

import sys
import threading

import numpy as np
import pytest

from tallybayes._kernels.compiler import Codes, Flag, Float, Int, Ints, OutInts, OutMatrix, kernel


@kernel
def scale(codes: Codes, step: Int, factor: Float, negate: Flag, out: OutMatrix) -> tuple[int, float]:
    for i in range(0, codes.shape[0], step):
        for j in range(codes.shape[1]):
            out[i, j] = codes[i, j] * (-factor if negate else factor)
    return out.size, factor


@kernel
def wait_for_change(cells: Ints, same_cells: OutInts) -> int:
    for turn in range(10**11):
        same_cells[0] = turn + 1  # As the two may overlap, the next line must read memory each time.
        if cells[cells[2]]:
            return 1
    return 0


CODES = np.arange(6).reshape(2, 3)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "codes",
    [
        CODES,
        np.asfortranarray(CODES),
        np.arange(24).reshape(4, 6)[::-2, ::2],
        CODES.astype(np.longlong),
        read_only(CODES.copy()),
        CODES.view(np.memmap),
    ],
)
def test_arguments_arrive_and_results_return(codes):
    out = np.zeros((2, 3))
    assert scale(codes, np.int32(1), 2, np.True_, out) == (6, 2.0)
    assert (out == -2 * codes).all()


@pytest.mark.parametrize(
    "out",
    [
        np.zeros((2, 3), np.float32),
        np.zeros((2, 3), np.int64),
        np.zeros((2, 3), np.dtype(float).newbyteorder()),
        np.zeros((2, 3), order="F"),
        np.zeros((2, 6))[:, ::2],
        np.zeros(6),
        np.zeros((2, 3, 1)),
        read_only(np.zeros((2, 3))),
        [[0.0] * 3] * 2,
        None,
    ],
)
def test_an_array_of_another_kind_is_refused(out):
    with pytest.raises(TypeError, match="scale takes `out` only as"):
        scale(CODES, 1, 1.0, False, out)


def test_other_mistakes_are_refused():
    with pytest.raises(TypeError, match="scale takes 5 arguments"):
        scale(CODES)
    with pytest.raises(TypeError):
        scale(CODES, None, 1.0, False, np.zeros((2, 3)))
    with pytest.raises(OverflowError):
        scale(CODES, 2**70, 1.0, False, np.zeros((2, 3)))


def test_an_error_in_a_kernel_is_raised():
    with pytest.raises(ValueError, match="must not be zero"):
        scale(CODES, 0, 1.0, False, np.zeros((2, 3)))


def test_a_call_keeps_no_reference():
    out, step, factor = np.zeros((2, 3)), 10**6, 1.5
    scale(CODES, step, factor, False, out)
    before = [sys.getrefcount(each) for each in (out, step, factor)]
    result = scale(CODES, step, factor, False, out)
    assert [sys.getrefcount(each) for each in (out, step, factor)] == before
    fresh = (len(before), factor)
    assert sys.getrefcount(result) == sys.getrefcount(fresh)


def test_other_threads_run_during_a_call():
    cells, results = np.array([0, 0, 1]), []
    thread = threading.Thread(target=lambda: results.append(wait_for_change(cells, cells)))
    thread.start()
    while thread.is_alive() and not cells[0]:
        thread.join(0.001)
    cells[1] = 1
    thread.join()
    assert results == [1]


def test_kernels_of_one_source_keep_their_own_constants():
    def adder(amount):
        @kernel
        def add(number: Int) -> int:
            return number + amount

        return add

    assert [adder(amount)(1) for amount in (1, 2)] == [2, 3]
