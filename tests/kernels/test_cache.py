"""The cache of compiled kernels, tried in new processes on a copy of the package that has only two."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import tallybayes
from tallybayes._kernels import machine_code

pytestmark = pytest.mark.slow

KERNEL = """
from tallybayes._kernels.compiler import kernel
from tallybayes._kernels.constants import NUMBER

@kernel
def number() -> int:
    return NUMBER
"""
# It has no main guard, so a worker that ran it would print too.
PROGRAM = """
import sys
from tallybayes._kernels.{module} import number
{before}
print(number(), "numba.np.linalg" in sys.modules)
"""


class Run(NamedTuple):
    answer: int = 8
    announced: bool = False
    compiled_itself: bool = False


LOADED, BY_WORKERS, BY_ITSELF = Run(), Run(announced=True), Run(announced=True, compiled_itself=True)


class Installation:
    def __init__(self, folder):
        self.folder, self.kernels = folder, folder / "tallybayes/_kernels"
        source = Path(tallybayes.__file__).parent
        shutil.copytree(source, folder / "tallybayes", ignore=shutil.ignore_patterns("__pycache__"))
        for path in self.kernels.glob("*.py"):
            if "@kernel\n" in path.read_text():
                path.unlink()
        (self.kernels / "constants.py").write_text("NUMBER = 8\n")
        (self.kernels / "trial.py").write_text(KERNEL)
        (self.kernels / "other.py").write_text(KERNEL.replace("return NUMBER", "return NUMBER + 1"))

    def start(self, before="", module="trial", **variables):
        environment = os.environ | {
            "PYTHONPATH": str(self.folder),
            "XDG_CACHE_HOME": str(self.folder / "user"),
        }
        environment |= {"NUMBA_CACHE_DIR": str(self.folder / "cache")} | variables
        command = [sys.executable, "-c", PROGRAM.format(before=before, module=module)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True)

    def run(self, *arguments, **options):
        return finished(self.start(*arguments, **options))


def finished(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    answer, imported = output.split()
    return Run(int(answer), "compiling" in errors, imported == "True")


@pytest.fixture
def cold(tmp_path):
    return Installation(tmp_path)


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("site"))
    assert installation.run() == BY_WORKERS
    return installation


def test_the_first_use_of_one_kernel_compiles_all(warm):
    assert warm.run() == LOADED
    assert warm.run(module="other") == Run(answer=9)


@pytest.mark.parametrize("damage", [lambda code: b"", lambda code: code[:900], lambda code: b"?" + code[1:]])
def test_a_damaged_file_is_not_read(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    machine_code.write("trial", bytes(1000))
    assert machine_code.read("trial") == bytes(1000)
    (path,) = tmp_path.rglob("*.o")
    path.write_bytes(damage(path.read_bytes()))
    assert machine_code.read("trial") is None


def test_damaged_files_are_replaced_and_long_unused_ones_removed(warm):
    for path in warm.folder.rglob("*.o"):
        path.write_bytes(path.read_bytes()[:900])
    hashes, now = "-0123456789ab" * 2, time.time()
    last_read = {f"unused{hashes}.o": 0, f"used{hashes}.o": now, "foreign.o": 0}
    for name, moment in last_read.items():
        (path := warm.folder / "cache/tallybayes" / name).touch()
        os.utime(path, (moment, 0))
    assert warm.run() == BY_WORKERS
    assert warm.run() == LOADED
    assert [path.with_name(name).exists() for name in last_read] == [False, True, True]


def test_another_processor_has_files_of_its_own(warm):
    other = "from llvmlite import binding; binding.get_host_cpu_name = lambda: 'generic'"
    assert warm.run(other) == BY_ITSELF
    assert warm.run(other) == warm.run() == LOADED


def test_a_folder_that_cannot_be_written_is_still_read(warm):
    assert warm.run("import tempfile; tempfile.TemporaryFile = lambda **_: open('', 'w')") == LOADED


def test_the_users_folder_is_the_last_resort(cold):
    (cold.kernels / "__pycache__").touch()
    assert cold.run(NUMBA_CACHE_DIR="") == BY_WORKERS
    assert len(list(cold.folder.glob("user/tallybayes/*.o"))) == 2


def test_a_change_in_an_imported_module_recompiles(cold):
    """Even if the old release is still running, and compiles only once the new one is installed."""
    # The file's size changes too, or within one second Python would keep to its old bytecode.
    assert cold.run(f"open({str(cold.kernels / 'constants.py')!r}, 'w').write('NUMBER = 444')").answer == 8
    assert cold.run().answer == 444


def test_a_full_disk_is_done_without(cold):
    pytest.importorskip("resource")
    assert cold.run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))") == BY_ITSELF


@pytest.mark.parametrize("setting", ["frozen = True", "executable = 'uwsgi'", "executable = '/no/python'"])
def test_without_a_python_to_run_a_process_compiles_for_itself(cold, setting):
    assert cold.run(f"sys.{setting}") == BY_ITSELF
    assert cold.run() == LOADED


def test_a_faulty_kernel_troubles_only_its_caller(cold):
    (cold.kernels / "other.py").write_text(KERNEL.replace("return NUMBER", "return NUMBER.no_such_thing"))
    assert cold.run() == BY_WORKERS
    assert "no_such_thing" in cold.start(module="other").communicate()[1]


def test_a_numba_that_has_changed_within_is_named_as_the_cause(cold):
    change = "sys.frozen = True; import numba.core.codegen as inner; del inner.JITCPUCodegen._library_class"
    assert "install an older Numba" in cold.start(change).communicate()[1].splitlines()[-1]


FORK = """
import os, signal, threading
from tallybayes._kernels import machine_code
read, inside, forked = machine_code.read, threading.Event(), threading.Event()
machine_code.read = lambda name: (inside.set(), forked.wait(), read(name))[-1]
threading.Thread(target=number).start()
inside.wait()
child = os.fork()
forked.set()
if not child:
    signal.alarm(20)
    os._exit(number())
assert os.waitstatus_to_exitcode(os.wait()[1]) == 8
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It forks.")
def test_a_fork_does_not_wait_for_a_thread_that_was_loading(warm):
    assert warm.run(FORK) == LOADED


LAST_WORDS = """
import gc
class Last:
    def __del__(self, collect=gc.collect, number=number):
        collect(), number()
sys.last = Last()
"""


def test_a_kernel_can_be_collected_and_called_as_python_exits(warm):
    """Whatever `sys` holds outlives the other modules. The allocator is told to overwrite what is freed."""
    assert warm.run(LAST_WORDS, PYTHONMALLOC="debug") == LOADED


def test_processes_that_start_together_compile_once(cold):
    log = cold.folder / "imports"
    with open(cold.kernels / "codegen.py", "a") as file:
        file.write(f"\nwith open({str(log)!r}, 'a') as log: log.write('x')\n")
    runs = [finished(each) for each in [cold.start(OMP_NUM_THREADS="1") for _ in range(3)]]
    assert set(runs) <= {BY_WORKERS, LOADED} and log.read_text() == "x"


@pytest.mark.skipif(sys.platform == "win32", reason="It sends signals.")
def test_an_interrupt_ends_the_workers(cold):
    mark = cold.folder / "worker"
    with open(cold.kernels / "codegen.py", "a") as file:
        file.write(f"\nimport time; os.symlink(str(os.getpid()), {str(mark)!r}); time.sleep(100)\n")
    process = cold.start("import signal; signal.signal(2, signal.default_int_handler)", OMP_NUM_THREADS="1")
    while not mark.is_symlink() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=50)[1]
    with pytest.raises(ProcessLookupError):
        os.kill(int(os.readlink(mark)), 0)


def test_a_run_that_compiles_nothing_does_not_import_numba(tmp_path, penguins):
    for arguments in (["train", penguins, "--label", "sex", "-o", "m.tb"], ["predict", "m.tb", penguins]):
        command = [sys.executable, "-X", "importtime", "-m", "tallybayes", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "llvmlite.binding" in result.stderr and "numba.core" not in result.stderr
