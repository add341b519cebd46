"""The cache of compiled kernels, tried on a copy of the package in new processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tallybayes

pytestmark = pytest.mark.slow

KERNEL = """
from tallybayes._kernels.compiler import kernel
from tallybayes._kernels.lanes import LANES

@kernel
def lanes() -> int:
    return LANES
"""
PROGRAM = """
import sys
from tallybayes._kernels.trial import lanes
{before}
print(lanes(), "numba.np.linalg" in sys.modules)
"""


class Installation:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(
            Path(tallybayes.__file__).parent, folder / "tallybayes", ignore=shutil.ignore_patterns("*.nb?")
        )
        (folder / "tallybayes/_kernels/trial.py").write_text(KERNEL)

    def run(self, before=""):
        """The kernel's answer, whether it was compiled, and whether the compiler's modules were imported."""
        environment = os.environ | {"PYTHONPATH": str(self.folder), "PYTHONDONTWRITEBYTECODE": "1"}
        environment["NUMBA_CACHE_DIR"] = str(self.folder / "cache")
        command = [sys.executable, "-c", PROGRAM.format(before=before)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        answer, imported = result.stdout.split()
        return int(answer), "compiling" in result.stderr, imported == "True"


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("site"))
    assert installation.run() == (8, True, True)
    return installation


def test_a_cached_kernel_loads_without_the_compiler(warm):
    """This fails if Numba drops the private loader that `compiler._load_cached` calls."""
    assert warm.run() == (8, False, False)


@pytest.mark.parametrize(("suffix", "share"), [("nbi", 0), ("nbc", 0.5)])
def test_a_damaged_file_is_replaced(warm, suffix, share):
    for path in warm.folder.rglob(f"*.{suffix}"):
        os.truncate(path, int(share * path.stat().st_size))
    assert warm.run()[:2] == (8, True)
    assert warm.run()[:2] == (8, False)


def test_a_change_in_an_imported_module_recompiles(tmp_path):
    """Even if the old release is still running, and compiles only once the new one is installed."""
    installation, lanes = Installation(tmp_path), tmp_path / "tallybayes/_kernels/lanes.py"
    upgraded = lanes.read_text().replace("LANES = 8", "LANES = 4") + "\n"
    assert installation.run(f"open({str(lanes)!r}, 'w').write({upgraded!r})")[:2] == (8, True)
    assert installation.run()[:2] == (4, True)


def test_a_full_disk_is_done_without(tmp_path):
    pytest.importorskip("resource")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert Installation(tmp_path).run(limit)[:2] == (8, True)
