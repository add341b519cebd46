"""Threads, forks and simultaneous commands."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, load
from tallybayes._threads import thread_count


@pytest.fixture
def rows(penguins):
    frame = pl.concat([pl.read_csv(penguins)] * 300)
    return frame.drop("species").with_columns(note=pl.format("seen on {}", "island")), frame["species"]


def test_many_threads_predict_at_once(rows):
    X, y = rows
    expected = NaiveBayes(families={"note": "text"}).fit(X, y).predict_proba(X)
    model = NaiveBayes(families={"note": "text"}).fit(X, y)
    with ThreadPoolExecutor(6) as pool:
        assert all((found == expected).all() for found in pool.map(model.predict_proba, [X] * 6))


def test_learning_beside_predicting_loses_nothing():
    texts = [f"common word{n} other{n // 3}" for n in range(600)]
    labels = [n % 7 for n in range(600)]
    model = NaiveBayes().fit(texts[:1], labels[:1])

    def step(n):
        model.partial_fit([texts[n]], [labels[n]])
        return sum(model.predict_proba_one(texts[n - 1]).values())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(step, range(1, 600))) == pytest.approx([1] * 599)
    assert model.predict_proba(texts) == pytest.approx(NaiveBayes().fit(texts, labels).predict_proba(texts))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_predicting_after_a_fork(rows):
    X, y = rows
    model = NaiveBayes(families={"note": "text"}).fit(X, y)
    expected, inputs = model.predict_proba(X), [X, X.cast(pl.String), X.to_pandas(), X.to_dicts()]
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not all(np.allclose(model.predict_proba(each), expected) for each in inputs))
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count(-1) == thread_count(None) == 1


def test_simultaneous_updates_all_count(cli, penguins):
    cli("train", penguins, "--label", "species", "-o", "model")
    command = [sys.executable, "-m", "tallybayes", "update", "model", penguins]
    updates = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [update.wait() for update in updates] == [0, 0, 0]
    assert load("model")._model.weights.sum() == 4 * 344
