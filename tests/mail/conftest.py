import pytest
from mail.messages import fill, messages_of

import tallybayes as tb


@pytest.fixture(params=[6, 40], ids=["plain", "tuned"])
def any_filter(request, cli):
    """Trains f.tb on ham.mbox and spam.mbox, and returns the number of messages in each."""
    for kind in ("ham", "spam"):
        fill(f"{kind}.mbox", messages_of(kind, request.param))
    cli("train", "ham.mbox", "spam.mbox", "-o", "f.tb")
    return request.param


@pytest.fixture
def spam_filter(tmp_path, monkeypatch):
    """Saves a plain filter as f.tb, and returns it."""
    monkeypatch.chdir(tmp_path)
    for kind in ("ham", "spam"):
        fill(f"{kind}.mbox", messages_of(kind, 6))
    model = tb.NaiveBayes().fit(tb.read("ham.mbox", "spam.mbox"))
    model.save("f.tb")
    return model
