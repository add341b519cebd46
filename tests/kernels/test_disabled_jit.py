"""NUMBA_DISABLE_JIT applies to the user's own functions, and leaves the kernels compiled."""

import os
import subprocess
import sys

import pytest

from tallybayes import NaiveBayes

pytestmark = pytest.mark.slow

FRESH_KERNEL = """
import os, sys, numba, numpy as np
# The kernel is in no cache yet, and no other is compiled with it.
os.environ["NUMBA_CACHE_DIR"], sys.frozen = os.path.dirname(__file__), True
{before}
from tallybayes._kernels.compiler import Bytes, inlined, kernel
from tallybayes._kernels.lanes import eight_bytes

@inlined
def first(data):
    return eight_bytes(data, 0)

@kernel
def least(data: Bytes) -> int:
    return min(first(data), np.uint64(len(data)))

{between}
assert least(np.ones(9, np.uint8)) == 9
assert numba.njit(least.__wrapped__) is least.__wrapped__
"""
DISABLE = "os.environ['NUMBA_DISABLE_JIT'] = '1'"


def run(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("before, between", [(DISABLE, ""), ("", DISABLE)])
def test_a_kernel_compiles_and_other_functions_do_not(before, between, tmp_path):
    (tmp_path / "program.py").write_text(FRESH_KERNEL.format(before=before, between=between))
    run(tmp_path / "program.py")


def test_a_sound_model_opens_and_predicts(tmp_path):
    model = NaiveBayes(families="text").fit(["win cash", "see you"], ["spam", "ham"])
    model.save(tmp_path / "m.tb")
    output = run("-m", "tallybayes", "predict", tmp_path / "m.tb", "--text", "cash", NUMBA_DISABLE_JIT="1")
    assert float(output.split(",")[-1]) == pytest.approx(2 / 3)


def test_the_users_own_functions_compile_after_a_kernel(tmp_path):
    """They share Numba's `min`, which was first compiled for the kernel."""
    own = "assert numba.njit(lambda a, b: np.full(2, min(a, b)))(np.uint64(3), np.uint64(4)).sum() == 6"
    (tmp_path / "program.py").write_text(
        FRESH_KERNEL.format(before="", between="").rsplit("assert", 1)[0] + own
    )
    run(tmp_path / "program.py")


def test_a_kernel_compiles_where_numba_is_told_not_to_optimise(tmp_path):
    (tmp_path / "program.py").write_text(FRESH_KERNEL.format(before="", between="").rsplit("assert", 1)[0])
    run(tmp_path / "program.py", NUMBA_OPT="0")
