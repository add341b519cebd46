"""Whatever a server is taught it can forget, and it refuses the rest."""

import csv
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import tallybayes as tb
from tallybayes._errors import CellError
from tallybayes._model import archive
from tallybayes._server.served import LearningModel
from tallybayes._tasks.lessons import teaching
from tallybayes._tasks.lessons.store import Lesson, LessonStore, store_path
from tallybayes._tasks.records import answers

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
MASS = "body_mass_g"

with open(Path(__file__).parents[2] / "examples" / "penguins.csv", encoding="utf-8") as file:
    PENGUINS = list(csv.DictReader(file))
SPECIES = [row.pop("species") for row in PENGUINS]


def columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def chances(model, rows):
    if not model.label_weights.any():
        return np.zeros(1)
    return np.array([[*each["probabilities"].values()] for each in answers(model, rows, None, None)])


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "m.tb")


@pytest.fixture
def penguins(path):
    tb.NaiveBayes().fit(columns(PENGUINS), SPECIES).save(path)
    return path


def weighing(mass):
    return PENGUINS[0] | {MASS: mass}


@pytest.mark.parametrize("correct", [False, True])
@pytest.mark.parametrize("species", ["Adelie", "Chinstrap", "Gentoo"])
def test_a_mass_with_three_more_zeros_is_refused_and_nothing_changes(penguins, species, correct):
    with closing(LearningModel(penguins)) as served:
        before = chances(served.model, PENGUINS)
        rows = [weighing(3700), weighing(3800), weighing(3700000), weighing(3900)]
        with pytest.raises(CellError, match=r"row 3, column 'body_mass_g': 3700000 is so far.*extra digits"):
            served.learn(rows, [species] * 4, [None] * 4, correct)
        assert np.array_equal(chances(served.model, PENGUINS), before)
        assert served.lessons(2**60, 9)[0] == []


@pytest.mark.slow
def test_the_refusal_names_its_row_and_column(penguins, serve):
    server = serve(penguins, "--learn")
    answer = server.post("/learn", 422, rows=[weighing("3700000")], labels=["Adelie"], correct=True)
    assert (answer["row"], answer["column"]) == (1, MASS) and "3700000" in answer["error"]


def test_a_tuned_model_is_unharmed_by_any_mass(path):
    tb.TunedNaiveBayes().fit(columns(PENGUINS), SPECIES).save(path)
    with closing(LearningModel(path)) as served:
        before = chances(served.model, PENGUINS)
        served.learn([weighing(3700000)], ["Adelie"], ["slip"])
        assert chances(served.model, PENGUINS) == pytest.approx(before, abs=0.02)
        served.forget_ids(["slip"])
        assert chances(served.model, PENGUINS) == pytest.approx(before, abs=1e-12)


def test_a_ladder_ends_where_a_leap_would_even_across_restarts(penguins):
    before, taught = chances(archive.load(penguins), PENGUINS), []
    with pytest.raises(CellError):
        for mass in 3700 * 3 ** np.arange(1, 8):
            with closing(LearningModel(penguins)) as served:
                served.learn([weighing(int(mass))], ["Adelie"], [f"m{mass}"])
                served.save()
            taught.append(f"m{mass}")
    assert len(taught) == 4
    with closing(LearningModel(penguins)) as served:
        for id in taught:
            served.forget_ids([id])
        assert chances(served.model, PENGUINS) == pytest.approx(before, abs=1e-9)


@pytest.mark.parametrize("how", ["forgotten", "replaced", "replayed", "hidden"])
def test_a_new_class_recovers_from_a_slip(penguins, how):
    rows, masses = [weighing(30000), weighing(30100), weighing(30250)], [weighing(30300)]
    expected = tb.load(penguins).partial_fit(columns(rows), ["Emperor"] * 3)
    with closing(LearningModel(penguins)) as served:
        served.learn([weighing(3e13), *rows[:2]], ["Emperor"] * 3, ["slip", "a", "b"])
        served.learn(rows[2:], ["Emperor"], ["slip" if how == "replaced" else "c"])
        if how == "hidden":  # Beside a greater slip, the loss of the class's spread is too small to refuse.
            served.learn([weighing(3e30)], ["King"], ["greater"])
            served.forget_ids(["slip"])
            served.forget_ids(["greater"])
        elif how == "forgotten":
            served.forget_ids(["slip"])
        served.save()
    if how == "replayed":
        with closing(LessonStore(store_path(penguins))) as store:
            store.record([], [store.find("slip")])
    with closing(LearningModel(penguins)) as served:
        probes = [*masses, weighing(29000), weighing(24000)]
        with served.model.scorer():
            (moments,) = [b.tally for b in served.model.blocks if MASS in b.columns]
        assert moments.squares[2].max() == pytest.approx(3 * np.var([30000, 30100, 30250]))
        assert chances(served.model, probes) == pytest.approx(expected.predict_proba(columns(probes)))


def test_a_slip_that_a_release_stored_blocks_no_other_lesson(penguins):
    with closing(LessonStore(store_path(penguins))) as store:
        store.record([Lesson.of(weighing(3.7e9), "Adelie", "slip")], [])
    with closing(LearningModel(penguins)) as served:
        served.learn([weighing(3700)], ["Adelie"], [None])
        assert served.model.rows == len(PENGUINS) + 2
        with pytest.raises(CellError):
            served.learn([weighing(3.7e15)], ["Gentoo"], [None])


def test_a_lesson_may_not_take_over_a_training_row_that_pruning_has_made_lasting(path):
    texts = ["my card", "my card zebra", "my login", "my login"]
    tb.NaiveBayes().fit(texts, list("bbll"), ids=list("wxyz")).prune(2).save(path)
    with closing(LearningModel(path)) as served:
        with pytest.raises(tb.InputError, match="zebra"):
            served.learn([texts[1]], ["b"], ["x"])
        served.learn([texts[0], "zebra card"], ["b", "b"], ["w", "new"])
        served.forget_ids(["w", "new"])
        assert served.model.rows == 3


@pytest.mark.parametrize("key", ["cheap", "unseen"])
@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes])
def test_a_huge_amount_in_a_bag_is_refused_by_its_key(path, kind, key):
    bags = [bag for n in range(50) for bag in ({"cheap": 0.5, f"pill{n}": 2}, {"lunch": 1, f"day{n}": 1})]
    kind(families="bag").fit(bags, ["spam", "ham"] * 50).save(path)
    with closing(LearningModel(path)) as served:
        served.learn([{key: 5000}], ["spam"], [None])
        with pytest.raises(CellError, match=f"column 'features': The amount 1000000000000 of '{key}' is so"):
            served.learn([{"pills": 1, key: 1e12}], ["spam"], [None])


def test_bins_may_not_widen_until_the_values_merge(path):
    x = np.random.default_rng(0).normal(100, 1, 50)
    tb.NaiveBayes(families={"x": "kde"}).fit({"x": x}, ["a", "b"] * 25).save(path)
    with closing(LearningModel(path)) as served:
        for values, refused in (np.geomspace(1e-99, 1e99, 4200), True), (np.linspace(96, 104, 4200), False):
            trial = served.model.copy()
            teaching.learn(trial, [Lesson.of({"x": value}, "a") for value in values.tolist()])
            assert (trial.blocks[0].tally.drowned(served.model.blocks[0].tally) == 0) == refused


@pytest.fixture
def timed(path):
    rows = {"c": ["u", "v"] * 50, "t": np.linspace(98, 100, 100)}
    tb.NaiveBayes(half_life=1, families={"t": "ignore"}).fit(rows, ["a", "b"] * 50, time="t").save(path)
    with closing(LearningModel(path)) as served:
        yield lambda time: served.learn([{"c": "u", "t": time}], ["a"], [None])


@pytest.mark.parametrize("times, side", [([120], "after"), ([108, 116, 124], "after"), ([70], "before")])
def test_a_time_too_many_half_lives_away_is_refused(timed, times, side):
    for time in times[:-1]:
        timed(time)
    with pytest.raises(CellError, match=f"column 't': {times[-1]} is so long {side}"):
        timed(times[-1])


def test_time_may_pass(timed):
    for time in np.arange(100, 140, 0.9).tolist():
        timed(time)


KINDS = ["gaussian", "lognormal", "kde", "poisson", "multinomial", "bag", "vector", "tags", "half-life"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_what_is_taught_is_forgotten_in_any_order(path, kind, seed):
    """After each step, the model is the one that was never taught the forgotten lessons."""
    random = np.random.default_rng([seed, KINDS.index(kind)])

    def row(k, scale=1.0):
        x, z = (5 + k + 3 * random.random()) * scale, 1 + random.random()
        time = {"t": 100 + 3 * random.random()} if kind == "half-life" else {}
        whole = {"vector": [x, z], "bag": {"pqr"[random.integers(3)]: x, "z": z}}
        return {"x": whole[kind]} if kind in whole else {"x": x, "z": z} | time

    def label(k):
        return ["abcd"[k]] if kind == "tags" else "abcd"[k]

    rows, labels = [row(k % 2) for k in range(12)], [label(k % 2) for k in range(12)]
    if kind == "tags":
        model = tb.MultiLabelNaiveBayes(tune=False).fit(columns(rows), labels)
    elif kind == "half-life":
        model = tb.NaiveBayes(half_life=1, families={"t": "ignore"}).fit(columns(rows), labels, time="t")
    else:
        model = tb.NaiveBayes(families=dict.fromkeys(rows[0], kind)).fit(columns(rows), labels)
    model.save(path)
    shutil.copy(path, untaught := f"{path}.untaught")
    with closing(LearningModel(path)) as served:
        for step in range(10):
            k, scale = random.integers(4), random.choice([1, 8.0**step, 10 ** random.uniform(0, 20)])
            try:
                served.learn([row(k, scale)], [label(k)], [str(random.integers(8))], step % 3 == 0)
            except CellError as refusal:
                assert refusal.column == "x" and scale > 10
        for lesson in sorted(served.lessons(2**60, 99)[0], key=lambda _: random.random()):
            served.forget_ids([lesson.id])
            expected = archive.load(untaught)
            if others := served.lessons(2**60, 99)[0]:
                teaching.learn(expected, others)
            assert chances(served.model, rows) == pytest.approx(chances(expected, rows), abs=1e-6)
