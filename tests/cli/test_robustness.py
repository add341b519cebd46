"""Commands that are stopped, that cannot print, and that share a machine."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import tallybayes as tb
from tallybayes._atomic import locked, replacing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and signals")
COMMAND = [sys.executable, "-m", "tallybayes"]
NOBODY = 65534


@pytest.fixture
def model(cli):
    Path("t.csv").write_text("sky,go\n" + "sun,yes\nrain,no\n" * 3)
    cli("train", "t.csv", "--label", "go", "-o", "m.tb")
    return "m.tb"


def rows_of(path):
    return tb.load(path).summary().to_dict()["rows"]


@pytest.mark.slow
def test_the_status_says_whether_the_model_changed(model):
    with open("/dev/full", "w") as full:
        saved = subprocess.run([*COMMAND, "update", model, "t.csv"], stdout=full, stderr=subprocess.PIPE)
        failed = subprocess.run([*COMMAND, "predict", model, "t.csv"], stdout=full, stderr=subprocess.PIPE)
    assert saved.returncode == 0 and b"Saved m.tb, but could not print" in saved.stderr
    assert failed.returncode == 1 and failed.stderr.count(b"No space left") == 1
    closed, pipe = os.pipe()
    os.close(closed)
    assert subprocess.run([*COMMAND, "update", model, "t.csv", "--json"], stdout=pipe).returncode == 0
    os.close(pipe)
    for closing in (">&-", "2>&- <&-"):
        assert (
            subprocess.run(
                ["sh", "-c", f'"$@" {closing}', "sh", *COMMAND, "update", model, "t.csv"]
            ).returncode
            == 0
        )
    assert rows_of(model) == 30


@pytest.mark.slow
@pytest.mark.parametrize(
    "write",
    [
        lambda cli: cli("train", "t.csv", "t.csv", "--label", "go", "-o", "m.tb"),
        lambda cli: cli("merge", "other.tb", "other.tb", "-o", "m.tb"),
        lambda cli: tb.load("other.tb").merge(tb.load("other.tb")).save("m.tb"),
    ],
    ids=["train", "merge", "save"],
)
def test_every_writer_waits_for_a_slow_update(cli, model, write):
    before, holding = Path(model).read_bytes(), threading.Event()
    Path("other.tb").write_bytes(before)

    def update():
        with locked(model):
            holding.set()
            time.sleep(0.3)
            with replacing(model) as file:
                file.write(before)

    slow = threading.Thread(target=update)
    slow.start()
    holding.wait()
    write(cli)
    slow.join()
    assert rows_of(model) == 12


def test_an_open_file_is_written_through_and_never_replaced(cli, model):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        os.symlink(f"/dev/fd/{log.fileno()}", "link")
        for name in (f"/proc/self/fd/{log.fileno()}", "link"):
            cli("predict", model, "t.csv", "-o", name)
    assert Path("log").read_text() == "earlier\n" + 2 * cli("predict", model, "t.csv").out


@pytest.mark.slow
@pytest.mark.parametrize("number", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_draft_and_no_copy_of_the_input(model, tmp_path, number):
    (spool := tmp_path / "spool").mkdir()
    before = set(tmp_path.rglob("*"))
    # Stops itself at the first rows that it writes, when both files exist. A signal that reaches another
    # thread does not end a sleep, so the sleeps are short.
    program = (
        "import os, signal, time; from tallybayes._cli import run; from tallybayes._files import output\n"
        f"signal.signal(signal.{number}, signal.SIG_DFL)\n"
        "def send(*_):\n"
        "    print(len(os.listdir('spool')), flush=True)\n"
        f"    os.kill(os.getpid(), signal.{number}), [time.sleep(0.1) for _ in range(600)]\n"
        "output._send = send; run()"
    )
    command = [sys.executable, "-c", program, "predict", model, "-", "-o", "out.csv"]
    run = subprocess.run(
        command, input=b"sky\nsun\n", capture_output=True, env=os.environ | {"TMPDIR": str(spool)}
    )
    assert (run.returncode, run.stdout) == (128 + getattr(signal, number), b"1\n")
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs root")
def test_roots_update_keeps_the_owner_and_leaves_a_lock_that_others_can_take(cli, model):
    os.chown(model, NOBODY, NOBODY)
    os.chmod(model, 0o660)
    cli("update", model, "t.csv")
    status = os.stat(model)
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (NOBODY, NOBODY, 0o660)
    with locked(model):
        assert os.stat(".m.tb.lock").st_mode & 0o666 == 0o666
