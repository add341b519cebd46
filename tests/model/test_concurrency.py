"""Threads, forks and simultaneous commands."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from tallybayes import CategoricalNB, GaussianNB, NaiveBayes, load
from tallybayes._threads import in_shares, thread_count

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork")]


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


def test_labels_match_the_model_that_chose_them():
    """A class that sorts first comes and goes, and moves every other class's index."""
    model = NaiveBayes().fit(["red", "blue"], ["m", "z"])

    def come_and_go():
        for _ in range(300):
            model.partial_fit(["green"], ["a"]).forget(["green"], ["a"])

    interval, found = sys.getswitchinterval(), set()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(1) as pool:
            changing = pool.submit(come_and_go)
            while not changing.done():
                found.update(model.predict(["red red"]))
            changing.result()
    finally:
        sys.setswitchinterval(interval)
    assert found == {"m"}


def test_a_writer_waits_for_readers_who_may_read_again():
    model = NaiveBayes().fit(["red", "blue"], ["m", "z"])
    with ThreadPoolExecutor(2) as pool:
        with model._model.scorer():
            assert pool.submit(model.predict, ["red"]).result(30) == ["m"]
            learning = pool.submit(model.partial_fit, ["green"], ["a"])
            with pytest.raises(TimeoutError):
                learning.result(0.2)
            assert model.predict_proba(["red"]).shape == (1, 2)
        assert learning.result(30).classes_.tolist() == ["a", "m", "z"]


def test_no_share_goes_on_after_another_has_failed():
    done = []

    def work(chunks):
        for rows in chunks:
            if rows.start == 0:
                raise KeyboardInterrupt
            time.sleep(0.001)
            done.append(rows)

    with pytest.raises(KeyboardInterrupt):
        in_shares(work, 20_000, 1, 2)
    count = len(done)
    time.sleep(0.02)
    assert len(done) == count < 10_000


def holds_in_a_child(check):
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not check()))
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


@needs_fork
def test_predicting_after_a_fork(rows):
    X, y = rows
    model = NaiveBayes(families={"note": "text"}).fit(X, y)
    expected, inputs = model.predict_proba(X), [X, X.cast(pl.String), X.to_pandas(), X.to_dicts()]
    assert holds_in_a_child(lambda: all(np.allclose(model.predict_proba(each), expected) for each in inputs))


@needs_fork
@pytest.mark.parametrize("kind", [GaussianNB, CategoricalNB])
def test_a_drop_in_takes_polars_after_a_fork(kind):
    X = pl.DataFrame(np.random.default_rng(0).integers(2, size=(9000, 3)), ["a", "b", "c"])
    y, mixed = X["a"].cast(pl.String), X.cast({"a": pl.Boolean, "b": pl.Float32})
    inputs = [
        X,
        X[:5],
        mixed,
        pl.concat([mixed[:7], mixed[7:]], rechunk=False),
        X.cast({"c": pl.Decimal(5, 2)}),
    ]
    expected = kind().fit(X.to_numpy(), y).predict_proba(X.to_numpy())

    def agrees(frame):
        return np.allclose(kind().fit(X, y).predict_proba(frame), expected[: len(frame)])

    assert all(map(agrees, inputs))
    assert holds_in_a_child(lambda: all(map(agrees, inputs)))


def test_a_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count(-1) == thread_count(None) == 1


def test_simultaneous_updates_all_count(cli, penguins):
    cli("train", penguins, "--label", "species", "-o", "model")
    command = [sys.executable, "-m", "tallybayes", "update", "model", penguins]
    updates = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [update.wait() for update in updates] == [0, 0, 0]
    assert load("model")._model.weights.sum() == 4 * 344
