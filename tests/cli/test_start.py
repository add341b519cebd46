"""What a small run imports, since that is most of its time."""

import subprocess
import sys

import pytest

SCRIPT = """
import atexit, sys, tallybayes._cli
atexit.register(lambda: print(*sys.modules))
tallybayes._cli.run()
"""
UNUSED = ["charset_normalizer", "pydantic", "rich", "scipy.sparse", "sklearn", "tallybayes._tasks.summary"]


@pytest.mark.slow
def test_a_small_prediction_imports_nothing_large_in_vain(cli, penguins):
    cli("train", penguins, "--label", "sex", "-o", "m.tb")
    arguments = ["predict", "m.tb", penguins, "--keep", "year", "--raw", "-o", "p.csv"]
    imported = subprocess.check_output([sys.executable, "-c", SCRIPT, *arguments], text=True).split()
    assert "polars" in imported
    assert [name for name in UNUSED if name in imported] == []
