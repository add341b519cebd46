"""The guide's recipes, run as they are written by procmail, maildrop, curl and the shell."""

import mailbox
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mail.messages import fill, messages_of
from server.conftest import Server

import tallybayes as tb

pytestmark = pytest.mark.slow

GUIDE = (Path(__file__).parents[2] / "docs/guide/mail.md").read_text(encoding="utf-8")
COMMAND = "tallybayes filter $HOME/filter.tb"


def block(language):
    return re.search(rf"(?s)```{language}\n(.*?)```", GUIDE)[1]


def with_whole_path(recipe):
    return recipe.replace("tallybayes ", f"{sys.executable} -m tallybayes ")


def shell(line, home):
    environment = os.environ | {"HOME": str(home)}
    return subprocess.run(
        ["sh", "-ec", with_whole_path(line)], cwd=home, env=environment, capture_output=True
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    (home := tmp_path_factory.mktemp("home")).joinpath("Mail").mkdir()
    fill(mailbox.Maildir(home / "Mail/Inbox"), messages_of("ham", 1100))
    fill(mailbox.Maildir(home / "Mail/Junk"), messages_of("spam", 100))
    done = shell(block("console"), home)
    assert done.returncode == 0 and b"at most 0.5%" in done.stdout, done.stderr
    return home / "filter.tb"


@pytest.fixture
def home(trained, tmp_path):
    shutil.copy(trained, tmp_path)
    (tmp_path / "Mail").mkdir()
    for name in ("Inbox", "Junk"):
        mailbox.Maildir(tmp_path / "Mail" / name)
    return tmp_path


def deliver(program, command, home, message):
    """Deliver a message, and return the name of the mailbox that it reached, and its file there."""
    # Both programs take HOME from the user's account, so the recipe names the test's folder instead.
    recipe = with_whole_path(block(program).replace(COMMAND, command)).replace("$HOME", str(home))
    (path := home / "recipe").write_text(recipe)
    path.chmod(0o600)
    before = set(home.glob("Mail/*/new/*"))
    subprocess.run([program, *["-m"] * (program == "procmail"), path], input=message, check=True, cwd=home)
    (file,) = set(home.glob("Mail/*/new/*")) - before
    return file.parents[1].name, file


@pytest.mark.parametrize("through", ["command", "server"])
@pytest.mark.parametrize("program", ["procmail", "maildrop"])
def test_mail_is_sorted_and_is_never_lost(home, program, through):
    if not (shutil.which(program) and shutil.which("curl")):
        pytest.skip(f"{program} or curl is not on PATH")
    server = Server(str(home / "filter.tb")) if through == "server" else None
    command = block("curl").strip().replace("8000", str(server.port)) if server else COMMAND
    try:
        for kind, box in {"ham": "Inbox", "spam": "Junk"}.items():
            message = next(messages_of(kind, 1, seed=1)) + b"\nFrom here on\n"
            reached, file = deliver(program, command, home, b"X-Tallybayes: Junk; p=1\n" + message)
            verdict, _, rest = file.read_bytes().partition(b"\n")
            assert (reached, rest.strip()) == (box, message.strip())
            assert verdict.startswith(f"X-Tallybayes: {box}; p=".encode())
        (home / "filter.tb").unlink()
        if server:  # It answers with an error.
            reached, file = deliver(program, command.replace("/filter", "/absent"), home, message)
            assert (reached, file.read_bytes().strip()) == ("Inbox", message.strip())
    finally:
        if server:
            server.stop()
    reached, file = deliver(program, command, home, message)
    assert (reached, file.read_bytes().strip()) == ("Inbox", message.strip())


def test_the_cron_line_follows_a_message_that_is_moved(home):
    def nightly():
        done = shell(block("cron").split(maxsplit=5)[5], home)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
        return tb.load(home / "filter.tb").summary().rows.tolist()

    fill(mailbox.Maildir(home / "Mail/Inbox"), messages_of("spam", 1, seed=1))
    fill(mailbox.Maildir(home / "Mail/Junk"), messages_of("spam", 1))  # This one is known.
    assert nightly() == [1100, 100]  # Nobody has seen the other yet.
    (file,) = home.glob("Mail/Inbox/new/*")
    file = file.rename(home / "Mail/Inbox/cur" / f"{file.name}:2,S")
    assert nightly() == [1101, 100]
    shutil.copy(file, home / "Mail/Junk/cur")
    file.rename(f"{file}T")
    assert nightly() == nightly() == [1100, 101]
