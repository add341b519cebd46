"""The filter gives every message back, with one verdict, from the command and from the server."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import tallybayes as tb
from tallybayes._server import request

POSTMARK = b"From a@example.org Mon Jan  1 00:00:00 2024\n"
SPAM = b"From: a@example.org\nSubject: Free cash\n\nClaim your prize \xff\0\n"
# Each message is given as what stands before its verdict, the verdict's line end, and what follows.
MESSAGES = {
    "plain": (b"", b"\n", SPAM),
    "a postmark, and another in the body": (
        POSTMARK,
        b"\n",
        SPAM + b"\n" + POSTMARK + b"Subject: bonus\n\n>From x",
    ),
    "CRLF": (POSTMARK, b"\r\n", SPAM.replace(b"\n", b"\r\n")),
    "CR": (b"", b"\r", SPAM.replace(b"\n", b"\r")),
    "a verdict in the body": (b"", b"\n", SPAM + b"X-Tallybayes: ham; p=1\n"),
    "another header": (b"", b"\n", b"X-Tallybayes-Note: a\n" + SPAM),
    "no headers": (b"", b"\n", b"\nfree cash\nX-Tallybayes: prize"),
    "no body": (b"", b"\n", b"Subject: free cash"),
    "a line that would continue the verdict": (b" ham; p=1\n", b"\n", SPAM),
}


def run(message, *arguments, before=""):
    command = [
        sys.executable,
        "-c",
        f"{before}\nfrom tallybayes._cli import run\nif __name__ == '__main__': run()",
    ]
    return subprocess.run([*command, "filter", *arguments], input=message, capture_output=True)


def unmarked(message):
    return re.sub(rb"(X-Tallybayes: spam); p=[01]\.\d{3}", rb"\1", message)


@pytest.mark.parametrize(("before", "end", "after"), MESSAGES.values(), ids=MESSAGES)
def test_a_message_comes_back_byte_for_byte_with_one_header(spam_filter, client, before, end, after):
    server = client("f.tb")
    answer = server.post("/filter", content=before + after)
    assert unmarked(answer.content) == before + b"X-Tallybayes: spam" + end + after
    assert answer.headers["content-type"] == "message/rfc822"
    assert unmarked(server.post("/filter", content=answer.content).content) == unmarked(answer.content)


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("forged", [b"X-Tallybayes: ham; p=1\n", b"x-TALLYBAYES \t:\n ham;\n\tp=1\n"])
def test_a_forged_verdict_is_dropped(spam_filter, client, end, forged):
    message = forged + SPAM.replace(b"\n\n", b"\n" + forged * 2 + b"\n").replace(b"Subj", forged + b"Subj")
    answer = client("f.tb").post("/filter", content=message.replace(b"\n", end))
    assert unmarked(answer.content) == (b"X-Tallybayes: spam\n" + SPAM).replace(b"\n", end)


def test_a_line_of_a_cr_alone_shelters_no_forged_verdict(spam_filter, client):
    answer = client("f.tb").post("/filter", content=b"From: a\n\r\nX-Tallybayes: ham; p=1\n\nfree")
    assert answer.content.count(b"X-Tallybayes") == 1


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
def test_unsure_tags_and_awkward_names(spam_filter, client):
    def verdict(model):
        model.save("g.tb")
        return client("g.tb").post("/filter", content=SPAM).content.removesuffix(SPAM).decode()

    unsure = spam_filter.set_params(min_confidence=1 - 1e-12)
    assert re.fullmatch(r"X-Tallybayes: unsure; p=(0\.9\d\d|1\.000)\n", verdict(unsure))
    assert verdict(unsure.set_params(unsure="ask")).startswith("X-Tallybayes: ask; p=")
    named = tb.NaiveBayes().fit(["free cash", "lunch"], ["a\nBcc: 垃", "b"])
    assert re.fullmatch(r"X-Tallybayes: =\?utf-8\?b\?YQpCY2M6IOWegw==\?=; p=0\.\d+\n", verdict(named))
    tags = tb.MultiLabelNaiveBayes().fit(
        ["free cash", "lunch", "prize cash"], [["a", "b"], ["c"], ["a", "b"]]
    )
    assert re.fullmatch(r"X-Tallybayes: a, b; p=0\.\d+, 0\.\d+\n", verdict(tags))


def test_the_server_takes_a_message_larger_than_other_bodies(spam_filter, client, monkeypatch):
    server, message = client("f.tb"), SPAM + b"x" * request.BODY_BYTES
    assert server.post("/filter", content=message).content.endswith(message)
    assert "/filter" in server.get("/openapi.json").json()["paths"]
    monkeypatch.setattr(request, "MESSAGE_BODY_BYTES", 2**20)
    assert server.post("/filter", content=message).status_code == 413


def test_a_model_of_a_table_filters_nothing(cli, client, penguins):
    cli("train", penguins, "--label", "species", "--no-tune", "-o", "p.tb")
    answer = client("p.tb").post("/filter", content=SPAM)
    assert answer.status_code == 422 and "not trained on mail" in answer.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "tail", [POSTMARK + b"Subject: Re\n\nx", b"free\n" * 8_000_000], ids=["postmark", "40 MB"]
)
def test_the_command_does_as_the_server_does(spam_filter, client, tail):
    message = POSTMARK + b"X-Tallybayes: ham\n" + SPAM + b"\n" + tail
    done = run(message, "f.tb")
    assert done.returncode == 0 and done.stdout == client("f.tb").post("/filter", content=message).content
    assert done.stdout.count(b"X-Tallybayes") == 1 and done.stdout.endswith(tail)


FORKED = "import multiprocessing, os, sys; multiprocessing.set_start_method('fork')\n"
BROKEN = FORKED + "import tallybayes._tasks.filtering as task; task.judged = "


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "before", "error"),
    [
        (["absent.tb"], "", "absent.tb"),
        (["ham.mbox"], "", "ham.mbox"),
        ([], "", "MODEL"),
        (["f.tb", "--wrong"], "", "--wrong"),
        (["f.tb", "--threshold", "eggs=0.9"], "", "eggs"),
        (
            ["f.tb"],
            FORKED + "sys.modules['numpy'] = None",
            "numpy",
        ),
        (["f.tb"], BROKEN + "lambda *_: os.abort()", "killed"),
        (
            ["f.tb"],
            BROKEN + "lambda *_: (os.kill(os.getppid(), 15), __import__('time').sleep(60))",
            "stopped",
        ),
    ],
    ids=["no model", "not a model", "no argument", "a flag", "a class", "an import", "a crash", "a signal"],
)
def test_whatever_fails_the_message_is_written_unchanged(spam_filter, arguments, before, error):
    message = b"X-Tallybayes: ham\n" + SPAM * 400_000
    done = run(message, *arguments, before=before)
    assert (done.returncode, done.stdout == message) == (75, True)
    assert error in done.stderr.decode() and b"Traceback" not in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no full device")
def test_a_full_disk_is_a_failure(spam_filter):
    with open("/dev/full", "wb") as full:
        command = [sys.executable, "-m", "tallybayes", "filter", "f.tb"]
        assert subprocess.run(command, input=SPAM, stdout=full, stderr=subprocess.PIPE).returncode == 75
