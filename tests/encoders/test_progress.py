import sys

import pytest
from toy_encoder import encode, tickets

import tallybayes as tb
from tallybayes import _progress

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


@pytest.fixture
def bars(folder, monkeypatch):
    """Lists the title and the progress of each bar of encoding that shows while the encoder works."""
    seen = []

    def watching(texts):
        tasks = _progress._display.tasks if _progress._display else []
        seen.extend((t.description, t.completed) for t in tasks if t.visible and "Encoding" in t.description)
        return encode(texts)

    monkeypatch.setattr("tallybayes._encoders.encoder.loaded", lambda pretrained: watching)
    return seen


def steps(texts):
    return [(f"Encoding {texts} texts", done) for done in range(0, texts, 256)]


@pytest.mark.parametrize("terminal, parent", [(False, None), (True, None), (True, "a worker's")])
def test_the_library_shows_one_bar_on_a_terminal_of_its_own(bars, folder, monkeypatch, terminal, parent):
    monkeypatch.setattr("multiprocessing.parent_process", lambda: parent)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    tb.NaiveBayes(encoder=folder[0]).fit(*tickets(600)).predict(["a few", "new texts"])
    assert bars == steps(600) * (terminal and not parent)
    assert _progress._display is None


def test_the_commands_show_it_beside_their_other_bars(bars, cli, write_tickets, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    write_tickets(600), write_tickets(300, seed=1, name="new.csv")
    cli("train", "tickets.csv", "--label", "queue", "--no-tune", "--encoder", "toy", "-o", "m.tb")
    cli("predict", "m.tb", "new.csv", "-o", "out.csv")
    assert bars == steps(600) + steps(300)
    assert _progress._display is None
