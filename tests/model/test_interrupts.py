"""Wherever KeyboardInterrupt strikes, the model is as before the call or as after it, and no lock is held."""

import copy
import linecache
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import tallybayes
from tallybayes import CategoricalNB, GaussianNB, NaiveBayes, TunedNaiveBayes

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")]

PACKAGE = Path(tallybayes.__file__).parent
RANDOM = np.random.default_rng(0)
LABELS = np.arange(120) % 2
NUMBERS = RANDOM.poisson(2 + LABELS[:, None], (120, 2))
ROWS = [
    {"size": a + RANDOM.random(), "kind": f"k{b}", "flag": b % 2, "note": f"w{a} w{k} x{b}"}
    for (a, b), k in zip(NUMBERS.tolist(), LABELS, strict=True)
]
# Enough new words to make the vocabulary grow, and a missing flag.
NEW = [{"size": 2.5, "kind": "new", "note": " ".join(f"n{n}" for n in range(150))}, ROWS[1]]
FAMILIES = {"size": "gaussian", "kind": "categorical", "flag": "bernoulli", "note": "text"}


class Tracer:
    """Counts the package's lines that run under a model's lock, and interrupts the one numbered `target`.

    The lines before them only read rows, or count them into a scratch model.
    """

    def __init__(self, target=None):
        self.target, self.places, self.locked = target, [], False

    def __call__(self, frame, event, argument):
        path, line = frame.f_code.co_filename, frame.f_lineno
        self.locked = self.locked or frame.f_code.co_name in ("_change", "scorer")
        if not (self.locked and path.startswith(str(PACKAGE))):
            return None
        # A tracer sees the step from a block to its `__exit__`, but Python delivers no signal there.
        if event in ("call", "line") and not linecache.getline(path, line).lstrip().startswith("with "):
            self.places.append((path, line))
            if len(self.places) - 1 == self.target:
                raise KeyboardInterrupt
        return self

    def run(self, call, model):
        previous = sys.gettrace()
        sys.settrace(self)
        try:
            with suppress(KeyboardInterrupt, ValueError):
                call(model)
        finally:
            sys.settrace(previous)
        return self


STATEFUL = ("_threads", "_model", "_tallies")  # the other packages keep nothing but terms


def in_any(path, folders):
    return Path(path).relative_to(PACKAGE).parts[0].removesuffix(".py") in folders


def assert_survives(fitted, call, queries, more, folders=STATEFUL):
    """Interrupts `call` where it first reaches each line. Another thread then predicts and learns."""

    def prepared():
        model = copy.deepcopy(fitted)
        model.predict(queries[:1])
        return model.partial_fit(*more)  # which leaves terms to be revised

    def behaviour(model):
        now = model.predict_proba(queries)
        return np.append(now, model.partial_fit(*more).predict_proba(queries))

    before = behaviour(prepared())
    places = Tracer().run(call, finished := prepared()).places
    outcomes = before, behaviour(finished)
    firsts = {place: number for number, place in reversed(list(enumerate(places)))}
    firsts = {place: number for place, number in firsts.items() if in_any(place[0], folders)}
    assert len(firsts) > 20
    pool = ThreadPoolExecutor(1)
    for place, number in firsts.items():
        Tracer(number).run(call, model := prepared())
        found = pool.submit(behaviour, model).result(timeout=20)
        assert any(found.shape == one.shape and np.allclose(found, one, 0, 1e-12) for one in outcomes), place
    pool.shutdown()


CALLS = {
    "learn": lambda model: model.partial_fit(NEW, [0, 1]),
    "learn many": lambda model: model.partial_fit(NEW * 9, [0, 1] * 9),
    "learn a class": lambda model: model.partial_fit(NEW, [0, 2]),
    "forget": lambda model: model.forget(ROWS[:9], LABELS[:9]),
    "forget a class": lambda model: model.forget(ROWS[1::2], LABELS[1::2]),
    "be refused": lambda model: model.forget([ROWS[0] | {"note": "unknown"}], [0]),
    "configure": lambda model: model.set_params(alpha=3)._current(),
    "prune": lambda model: model.prune(5),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_plain_model(name):
    model = NaiveBayes(families=FAMILIES).fit(ROWS, LABELS)
    assert_survives(model, CALLS[name], ROWS[:6] + NEW, (ROWS[:1], [0]))


def test_a_tuned_model():
    model = TunedNaiveBayes(families=FAMILIES | {"flag": "ignore"}).fit(ROWS, LABELS)
    assert_survives(model, CALLS["forget"], ROWS[:6] + NEW, (ROWS[:1], [0]), ["_tallies"])


@pytest.mark.parametrize("kind", [NaiveBayes, TunedNaiveBayes])
def test_estimating_for_a_prediction(kind):
    model = kind(families=FAMILIES).fit(ROWS, LABELS)
    folders = "_threads", "_model", "_terms"
    assert_survives(model, lambda own: own.predict(ROWS[:1]), ROWS[:6], (ROWS[:1], [0]), folders)


@pytest.mark.parametrize("kind", [GaussianNB, CategoricalNB])
def test_a_drop_in(kind):
    model = kind().fit(NUMBERS, LABELS)

    def learn(model):
        model.partial_fit(NUMBERS[:2] + 20, [0, 1], sample_weight=[2, 1])

    assert_survives(model, learn, NUMBERS[:6], (NUMBERS[:1], [0]))
