import os
import re
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from tallybayes import NaiveBayes

httpx = pytest.importorskip("httpx2")

TICKETS = {
    "billing": ["my invoice is wrong", "refund my card please", "charged twice this month"],
    "login": ["cannot log in", "reset my password", "locked out of my account"],
}


@pytest.fixture
def tickets():
    """Model-written texts and their labels."""
    return [text for own in TICKETS.values() for text in own], [k for k, own in TICKETS.items() for _ in own]


@pytest.fixture
def router(tickets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NaiveBayes().fit(*tickets).save("router.tb")
    return "router.tb"


class Server:
    """A process of its own, on a free port of loopback."""

    def __init__(self, *arguments, token=None, before=""):
        environment = os.environ | {"TALLYBAYES_TOKEN": token or ""}
        program = f"{before}\nfrom tallybayes._cli import run; run()"
        command = [sys.executable, "-c", program, "serve", *arguments, "--port", "0"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        self.log = ""
        while not (found := re.search(r"http://127.0.0.1:(\d+)/", self.log)):
            line = self.process.stderr.readline()
            assert line, self.log
            self.log += line
        self.url, self.port = found[0], int(found[1])
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def post(self, path, status=200, **body):
        response = self.client.post(path, json=body)
        assert response.status_code == status, response.text
        return response.json()

    def stop(self, how="terminate"):
        getattr(self.process, how)()
        self.log += self.process.communicate()[1]
        self.client.close()
        return self.process.returncode


@pytest.fixture
def serve():
    servers = []

    def start(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.returncode is None:
            server.stop("kill")


@pytest.fixture
def open_page(request, tmp_path):
    """Opens the page of a model or of its file, by default in Chromium and on a server that learns."""
    pytest.importorskip("selenium.webdriver")
    from served_page import Page

    with ExitStack() as opened:

        def start(model, browser="chromium", **options):
            if not isinstance(model, str):
                model.save(tmp_path / "m.tb")
                model = tmp_path / "m.tb"
            return opened.enter_context(closing(Page(request.getfixturevalue(browser), model, **options)))

        yield start


@pytest.fixture
def birds():
    """A model-written table of a category, a measurement and a date, with its labels."""
    islands, days = ["Biscoe", "Dream"] * 10, [f"2024-03-{day:02}" for day in range(1, 21)]
    masses = [(3600.5 if row % 2 else 5000.5) + 17 * row for row in range(20)]
    return {"island": islands, "mass": masses, "seen": days}, ["Gentoo", "Adelie"] * 10
