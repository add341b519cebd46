"""The server and the pipe as processes."""

import json
import socket
import subprocess
import sys
import time

import pytest

import tallybayes as tb

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs signals")]


def test_lessons_survive_a_kill_and_a_clean_stop_saves_them(serve, router):
    server = serve(router, "--learn")
    lesson = {"rows": ["where is my zebra parcel"], "labels": ["shipping"], "ids": [7]}
    assert server.post("/learn", **lesson)["rows"] == 7
    assert "zebra" in server.post("/forget", 422, rows=["zebra"], labels=["zebra"])["error"]
    server.stop("kill")
    again = serve(router, "--learn")
    assert again.post("/learn", **lesson)["rows"] == 7
    assert again.post("/predict", rows=["zebra parcel"])["predictions"][0]["prediction"] == "shipping"
    assert again.stop() == 0 and "zebra" not in server.log + again.log
    assert tb.load(router).predict(["zebra parcel"]) == ["shipping"]


def test_a_full_disk_refuses_lessons_and_loses_none(serve, router):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    server, taught = serve(router, "--learn", before=limit), []
    while len(taught) < 50:
        text = " ".join(f"w{len(taught)}x{n}" for n in range(1000))
        if (
            status := server.client.post("/learn", json={"rows": [text], "labels": ["login"]}).status_code
        ) != 200:
            break
        taught.append(text)
    assert status == 507 and taught
    before = server.post("/predict", rows=[taught[-1][:30], text[:30]])
    server.stop("kill")
    again = serve(router, "--learn")
    assert again.post("/predict", rows=[taught[-1][:30], text[:30]]) == before
    assert again.client.get("/model").json()["rows"] == 6 + len(taught)


def test_a_replaced_file_is_taken_up_and_slow_clients_are_dropped(serve, router):
    server = serve(router, before="from tallybayes._server import connection; connection.REQUEST_SECONDS = 1")
    tb.NaiveBayes().fit(["a b", "c d"], ["new", "newer"]).save(router)
    deadline = time.monotonic() + 60
    while server.post("/predict", rows=["a"])["predictions"][0]["prediction"] != "new":
        assert time.monotonic() < deadline
    head = b"POST /predict HTTP/1.1\r\nhost: localhost\r\n"
    for sent, status in (
        (b"", b""),
        (head, b"408"),
        (head + b"content-length: 9\r\n\r\n{", b"408"),
        (head + b"content-length: 9999999999\r\n\r\n", b"413"),
        (head + b"x: " + b"y" * 41_000, b"431"),
    ):
        with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
            connection.sendall(sent)
            assert connection.recv(12)[9:] == status


def test_the_pipe_answers_each_line_before_the_next(router):
    command = [sys.executable, "-m", "tallybayes", "predict", router, "-", "--stream", "--keep", "id"]
    with subprocess.Popen([*command, "--reasons", "1"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:

        def ask(line):
            run.stdin.write(line + b"\n")
            run.stdin.flush()
            return json.loads(run.stdout.readline())

        first = ask(b"reset my password")
        assert first["probabilities"] == pytest.approx(tb.load(router).predict_proba_one("reset my password"))
        assert first["id"] is None and first["reasons"][0]["value"] in ("reset", "password")
        assert "not valid JSON" in ask(b'{"text": ')["error"]
        assert ask(b"\xff")["line"] == 3
        assert ask(b'{"ID": 4, "Text": "reset my password"}\r') == first | {"id": 4}
        assert ask(b'"reset" my password') == first
        assert ask(b"")["probabilities"] == {"billing": 0.5, "login": 0.5}
        run.stdin.close()
    assert run.returncode == 0
