"""HTTP itself, over sockets of loopback. Python's own client reads the answers."""

import http.client
import io
import json
import socket
import threading
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import tallybayes as tb
from tallybayes import _server
from tallybayes._server import connection
from tallybayes._server.app import Service
from tallybayes._server.guard import Guard
from tallybayes._server.served import LearningModel

ROWS = b'{"rows": ["reset my password"]}'
LESSON = b'{"rows": ["my parcel"], "labels": ["login"]}'
H2C = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"
LAST = b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"


def post(path=b"/predict", body=ROWS, headers=b"", chunked=False):
    if chunked:
        framing = b"Transfer-Encoding: chunked"
        body = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))
    else:
        framing = b"Content-Length: %d" % len(body)
    return b"POST %s HTTP/1.1\r\nHost: localhost\r\n%s%s\r\n\r\n%s" % (path, headers, framing, body)


class Unclosed(io.BytesIO):
    def close(self):
        """Stay open for the next answer."""


class Live:
    """A learning server on a thread of this process."""

    def __init__(self, path):
        self.served, listener = LearningModel(path), socket.create_server(("127.0.0.1", 0))
        self.server = connection.server_of(Service(self.served, Guard(None, ())).app())
        self.address = listener.getsockname()
        self.thread = threading.Thread(target=self.server.run, args=([listener],))
        self.thread.start()

    def connect(self):
        return socket.create_connection(self.address, 30)

    def client(self):
        return closing(http.client.HTTPConnection(*self.address, timeout=30))

    def exchange(self, *pieces):
        """Send some bytes, and return each answer's status and body, until the server closes."""
        with self.connect() as link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            for piece in pieces:
                link.sendall(piece)
            return answers_on(link)


def answers_on(link):
    with link.makefile("rb") as file:
        received, answers = Unclosed(file.read()), []
    while received.tell() < len(received.getvalue()):
        response = http.client.HTTPResponse(SimpleNamespace(makefile=lambda _: received))
        response.begin()
        assert response.version == 11 and response.headers["content-type"] == "application/json"
        answers.append((response.status, body := json.loads(response.read())))
        assert ("error" in body) == (response.status != 200)
    return answers


def statuses(answers):
    return [status for status, _ in answers]


@pytest.fixture
def live(router, caplog):
    yield (live := Live(router))
    live.server.should_exit = True
    live.thread.join()
    assert not [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"]


def test_a_request_for_an_upgrade_is_answered_as_any_other(live, router):
    chances = tb.load(router).predict_proba_one("reset my password")
    expected = (200, {"predictions": [{"prediction": "login", "probabilities": pytest.approx(chances)}]})
    others = [b"connection: upgrade\r\nUPGRADE: %s\r\n" % name for name in (b"websocket", b"TLS/1.2, h2c")]
    for headers in (H2C, *others, H2C + b"Expect: 100-continue\r\n", b"Upgrade: h2c\r\n"):
        for chunked in (False, True):
            sent = post(headers=headers, chunked=chunked) * 2 + LAST
            for pieces in ([sent], [bytes([byte]) for byte in sent]):
                assert live.exchange(*pieces) == [expected, expected, (200, {"status": "ok"})]
    assert live.exchange(post(headers=b"Connection: close, Upgrade\r\nUpgrade: h2c\r\n")) == [expected]
    assert live.exchange(post(body=ROWS + b" " * 300_000, headers=H2C), LAST)[0] == expected


def test_a_lesson_that_asks_for_an_upgrade_counts_once(live):
    assert live.exchange(post(b"/learn", LESSON, H2C), LAST)[0][1]["rows"] == live.served.model.rows == 7


def test_a_wrong_method_is_told_just_those_that_work(live):
    with live.client() as client:
        for path, allowed in (("/predict", {"POST"}), ("/health", {"GET", "HEAD"})):
            for method in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"):
                client.request(method, path, ROWS if method == "POST" else None)
                body = (response := client.getresponse()).read()
                assert response.status == (200 if method in allowed else 405)
                if method not in allowed:
                    assert set(response.headers["allow"].split(", ")) == allowed
                    assert method == "HEAD" or path in json.loads(body)["error"]


def test_the_connection_past_the_limit_is_told_to_try_again(live, monkeypatch):
    monkeypatch.setattr(connection, "CONNECTIONS", 3)

    def ask(client, body=ROWS):
        client.request("POST", "/predict", body)
        return (response := client.getresponse()).status, response.headers, json.load(response)

    with ExitStack() as stack:
        *within, past = (stack.enter_context(live.client()) for _ in range(4))
        assert [ask(each)[0] for each in within] == [200] * 3
        status, headers, body = ask(past, b" " * 7_000_000)
        assert (status, headers["retry-after"]) == (503, "1") and "3 connections" in body["error"]
        assert [ask(each)[0] for each in within] == [200] * 3


@pytest.mark.parametrize("headers", [{}, {"Connection": "close"}], ids=["kept", "closed"])
def test_a_client_that_sends_all_before_it_reads_gets_its_refusal(live, headers):
    large = b" " * 7_000_000
    for path, body, more, status in (
        ("/predict", large, {}, 413),
        ("/predict", iter([large] * 2), {}, 413),
        ("/nowhere", large, {}, 404),
        ("/learn", large, {"Origin": "http://other.test"}, 403),
        ("/predict", large, {"X": "y" * 50_000}, 431),
        ("/predict", large, {"Content-Length": "many"}, 400),
    ):
        with live.client() as client:
            client.request("POST", path, body, headers | more)
            assert (response := client.getresponse()).status == status and json.load(response)["error"]


def test_a_body_that_is_held_back_is_not_waited_for(live):
    head = post(b"/nowhere", headers=b"Expect: 100-continue\r\n").removesuffix(ROWS)
    with live.connect() as link:
        link.sendall(head)
        (response := http.client.HTTPResponse(link)).begin()
        assert response.status == 404 and response.will_close


def test_a_refusal_never_stands_for_a_request_that_was_done(live):
    assert statuses(live.exchange(post(b"/learn", LESSON) + b"left over\r\n\r\n")) == [200, 400]
    broken = post(b"/learn", LESSON, chunked=True).replace(b"\r\n0\r\n", b"\r\nz\r\n")
    assert statuses(live.exchange(post() + broken)) == [200, 400]
    assert live.served.model.rows == 7


def test_trailers_are_limited_as_headers_are(live):
    sent = post(b"/learn", LESSON, chunked=True).removesuffix(b"\r\n") + b"x: y\r\n" * 10_000 + b"\r\n"
    assert statuses(live.exchange(sent)) == [431] and live.served.model.rows == 6


def test_a_slow_request_is_told_the_limit(live, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.2)
    assert statuses(live.exchange(post(b"/learn", LESSON)[:-1])) == [408]


def test_the_time_that_a_connection_was_idle_is_not_held_against_a_request(live, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 2)
    with live.connect() as link:
        for piece in (LAST[:10], LAST[10:]):
            time.sleep(1.1)
            link.sendall(piece)
        assert statuses(answers_on(link)) == [200]


def test_a_client_that_closes_its_own_side_gets_its_answer(live):
    for _ in range(20):
        with live.connect() as link:
            link.sendall(post())
            link.shutdown(socket.SHUT_WR)
            assert statuses(answers_on(link)) == [200]


def test_slow_answers_reach_a_client_that_has_closed_its_own_side(live):
    with live.connect() as link:
        link.sendall(post(b"/learn", LESSON) + post() + post()[:-1])
        link.shutdown(socket.SHUT_WR)
        assert statuses(answers_on(link)) == [200, 200, 400]


def test_a_body_that_was_answered_unread_is_passed_over(live):
    sent = post(b"/nowhere", b" " * 1_000_000) + post() + LAST
    assert statuses(live.exchange(sent[:100], sent[100:])) == [404, 200, 200]


def test_a_slow_answer_is_not_held_against_the_request(live, monkeypatch):
    learn = live.served.learn
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.5)
    monkeypatch.setattr(live.served, "learn", lambda *given: time.sleep(1.2) or learn(*given))
    assert statuses(live.exchange(post(b"/learn", LESSON) + LAST)) == [200, 200]


def test_a_client_that_reads_nothing_is_held_back_and_then_gets_every_answer(live):
    request, sent = b"GET / HTTP/1.1\r\nHost: localhost\r\nX: %s\r\n\r\n" % (b"x" * 20_000), 0
    with live.connect() as link:
        link.settimeout(0.5)
        with pytest.raises(TimeoutError):
            while sent < 5000 * len(request):
                sent += link.send(request[sent % len(request) :])
        link.settimeout(30)
        link.shutdown(socket.SHUT_WR)
        with link.makefile("rb") as file:
            assert file.read().count(b"HTTP/1.1 200 OK\r\n") == sent // len(request)


def test_the_answer_to_head_has_a_length_and_no_body(live):
    with live.connect() as link, link.makefile("rb") as file:
        link.sendall(LAST.replace(b"GET", b"HEAD"))
        head, body = file.read().split(b"\r\n\r\n")
    assert not body and b"content-length: %d\r\n" % len('{"status":"ok"}') in head and b"date: " in head


def test_a_dropped_connection_leaves_no_task(live):
    for sent in (b"", post()[:20], post()[:-1], post() * 50, post(b"/nowhere")[:-1]):
        with live.connect() as link:
            link.sendall(sent)
    assert statuses(live.exchange(LAST)) == [200]
    state, end = live.server.server_state, time.monotonic() + 5
    while state.tasks or state.connections:
        assert time.monotonic() < end
        time.sleep(0.01)


def test_an_idle_connection_is_closed_after_its_answer(live, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.5)
    assert statuses(live.exchange(post())) == [200]


def test_a_request_that_a_stop_cuts_off_is_told_so(router):
    live = Live(router)
    live.server.config.timeout_graceful_shutdown = 0.01
    with live.connect() as link:
        link.sendall(post(headers=b"Expect: 100-continue\r\n").removesuffix(ROWS))
        assert b"100 Continue" in link.recv(100)
        live.server.should_exit = True
        assert statuses(answers_on(link)) == [503]
    live.thread.join()


@pytest.mark.parametrize(
    "allowed, sent, token",
    [
        ("::1", "[::1]:8000", ""),
        ("[::1]:8000", "[::1]", ""),
        ("0:0:0:0:0:0:0:1", "[::1]", ""),
        ("2001:DB8:0::1", "[2001:db8::1]:8443", "secret"),
    ],
)
def test_an_ipv6_address_is_allowed_in_any_spelling(cli, router, monkeypatch, allowed, sent, token):
    from starlette.testclient import TestClient

    def server_of(app):
        def run(listeners):
            listeners[0].close()
            for host in (sent, "[2001:db8::2]"):
                found.append(TestClient(app).get("/health", headers={"host": host}).status_code)

        return SimpleNamespace(run=run, handle_exit=None)

    found = []
    monkeypatch.setenv("TALLYBAYES_TOKEN", token)
    monkeypatch.setattr(_server, "server_of", server_of)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    cli("serve", router, "--port", 0, "--allow-host", allowed)
    assert found == [200, 403]


NAMES = "Host Origin Authorization Content-Type Content-Length Transfer-Encoding Connection Upgrade Expect"
VALUES = [
    *b"localhost [::1] [ : :: [::1%x] http://localhost null chunked gzip,chunked identity close".split(),
    *b"upgrade keep-alive,upgrade h2c 100-continue message/rfc822 Bearer 0 5 -1 +5 1e3 0x10".split(),
    b"9" * 30,
    b"0" * 5000 + b"%d" % len(LESSON),
    b"%d" % len(LESSON),
]
TARGETS = [
    *b"/predict /lessons /health * // /%ff /learn?label=%00 /lessons?limit=%C2%B2".split(),
    *(b"http://localhost/learn", b"http://localhost", b"localhost:80", b"/\xff"),
]
HEADERS = st.tuples(
    st.sampled_from(NAMES.encode().split()) | st.binary(max_size=3),
    st.sampled_from(VALUES) | st.binary(max_size=9),
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(
    method=st.just(b"POST") | st.sampled_from([b"GET", b"PUT", b"CONNECT", b"PRI", b"BREW", b""]),
    target=st.just(b"/learn") | st.sampled_from(TARGETS),
    version=st.just(b"HTTP/1.1") | st.sampled_from([b"HTTP/1.0", b"HTTP/2.0", b""]),
    headers=st.lists(HEADERS, max_size=4),
    chunked=st.booleans(),
)
@example(b"POST", b"/learn", b"HTTP/1.1", [(b"Content-Length", VALUES[-2])], False)
def test_any_head_gets_an_answer_or_our_own_refusal(live, method, target, version, headers, chunked):
    _, *usual, _, body = post(body=LESSON, chunked=chunked).split(b"\r\n", 4)
    lines = dict(line.split(b": ") for line in usual) | dict(headers)
    head = [b" ".join([method, target, version]), *map(b": ".join, lines.items())]
    before = live.served.model.rows
    # The padding completes any body that is still awaited, and is no request, so the server then closes.
    found = live.exchange(b"\r\n".join([*head, b"", body]) + b"\0" * 100)
    assert found and all(status < 500 for status in statuses(found))
    assert live.served.model.rows == before + sum("rows" in body for _, body in found)
