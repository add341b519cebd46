import os
from pathlib import Path

import pytest

from tallybayes._cli import main

pytest_plugins = ["browsers", "generated"]


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which the project may not redistribute."""
    folder = os.environ.get("TALLYBAYES_DATA")
    if not folder:
        pytest.skip("TALLYBAYES_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def penguins():
    return Path(__file__).parent.parent / "examples" / "penguins.csv"


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs the command line in this process, in a scratch folder. It must succeed unless `fails` is set."""
    monkeypatch.chdir(tmp_path)

    monkeypatch.setattr(
        "tallybayes._kernels.compiler._announce", lambda: None
    )  # it depends on what ran before

    def run(*arguments, fails=False):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        result = capfd.readouterr()
        assert bool(stop.value.code) == fails, result.err
        return result

    return run


@pytest.fixture
def client():
    """Calls the routes in this process."""
    from starlette.testclient import TestClient

    from tallybayes._server.app import Service
    from tallybayes._server.guard import Guard
    from tallybayes._server.served import LearningModel, ServedModel

    opened = []

    def start(path, learn=False, token=None, hosts=()):
        opened.append((LearningModel if learn else ServedModel)(str(Path(path))))
        return TestClient(Service(opened[-1], Guard(token, hosts)).app(), "http://localhost:8000")

    yield start
    for served in opened:
        served.close()
