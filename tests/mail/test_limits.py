"""No message exhausts the reader, or stops a run."""

import subprocess
import sys

import pytest
from mail.hostile import MESSAGES

resource = pytest.importorskip("resource")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")]

READ = "from tallybayes._mail.cells import message_cells; print(len(message_cells(open(0, 'rb').read())))"


def capped():
    """The cap on time stops a reader that runs away. `benchmarks/mail.py` measures the times."""
    resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


@pytest.mark.parametrize("name", MESSAGES)
def test_a_message_is_read_under_caps(name):
    done = subprocess.run(
        [sys.executable, "-c", READ], input=MESSAGES[name](), capture_output=True, preexec_fn=capped
    )
    assert (done.returncode, done.stdout.strip()) == (0, b"8"), done.stderr


def test_no_message_ends_a_mailbox(cli, spam_filter):
    with open("hostile.mbox", "wb") as file:
        file.writelines(b"From a Mon Jan  1 00:00:00 2024\n%s\n\n" % make() for make in MESSAGES.values())
    assert len(cli("predict", "f.tb", "hostile.mbox").out.splitlines()) == 1 + len(MESSAGES)
    assert "in 2 classes" in cli("update", "f.tb", "hostile.mbox", "--class", "spam").out
