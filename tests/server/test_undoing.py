"""Whatever a server is taught it can forget, and it refuses the rest."""

import csv
import shutil
import tracemalloc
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


def test_a_slip_is_not_hidden_by_the_size_of_its_request(penguins):
    """The other rows would widen the class enough, but they may be forgotten first."""
    rows = [weighing(3000 + 100 * (n % 300)) for n in range(3000)]
    with closing(LearningModel(penguins)) as served, pytest.raises(CellError, match="row 3001"):
        served.learn([*rows, weighing(3700000)], ["Adelie"] * 3001, [None] * 3001)


@pytest.mark.slow
def test_no_lesson_is_refused_for_what_the_others_add_up_to(penguins):
    ids = [f"m{n}" for n in range(2000)]
    with closing(LearningModel(penguins)) as served:
        before = chances(served.model, PENGUINS)
        served.learn([weighing(150000 + n) for n in range(2000)], ["Chinstrap"] * 2000, ids)
        served.learn([weighing(3700)], ["Chinstrap"], ["usual"])
        served.save()
        served.forget_ids([*ids, "usual"])
        assert chances(served.model, PENGUINS) == pytest.approx(before, abs=1e-6)


def test_a_forgotten_training_row_no_longer_widens_the_limit(path):
    tb.NaiveBayes().fit(columns([*PENGUINS, weighing(370000)]), [*SPECIES, "Adelie"]).save(path)
    with closing(LearningModel(path)) as served:
        served.learn([weighing(3700000)], ["Adelie"], ["far"])
        served.forget_ids(["far"])
        served.forget_rows([weighing(370000)], ["Adelie"])
        with pytest.raises(CellError):
            served.learn([weighing(3700000)], ["Adelie"], ["far"])


def test_the_guard_keeps_no_copy_of_a_models_words(path):
    rows = {"text": [f"w{n} v{n} u{n}" for n in range(20000)], "x": np.arange(20000) / 7}
    tb.NaiveBayes(families={"text": "text"}).fit(rows, ["a", "b"] * 10000).save(path)
    with closing(LearningModel(path)) as served:
        words = max(served.model.blocks, key=lambda block: block.family.reads_text).tally
        teaching.learn(served.model, [Lesson.of({"text": "new", "x": 1}, "a")])  # This makes room for words.
        tracemalloc.start()
        served.learn([{"text": "w1", "x": 2}], ["a"], [None])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < words.counts.nbytes / 2


@pytest.mark.parametrize("key", ["cheap", "unseen"])
@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes])
def test_a_huge_amount_in_a_bag_is_refused_by_its_key(path, kind, key):
    bags = [bag for n in range(50) for bag in ({"cheap": 0.5, f"pill{n}": 2}, {"lunch": 1, f"day{n}": 1})]
    kind(families="bag").fit(bags, ["spam", "ham"] * 50).save(path)
    with closing(LearningModel(path)) as served:
        served.learn([{key: 5000}], ["spam"], [None])
        with pytest.raises(CellError, match=f"column 'features': The amount 1000000000000 of '{key}' is so"):
            served.learn([{"pills": 1, key: 1e12}], ["spam"], [None])


@pytest.mark.parametrize("family", ["multinomial", "bag"])
def test_a_ladder_of_amounts_ends_where_a_leap_would(path, family):
    def row(amount):
        return {"x": {"p": amount, "q": 1.5}} if family == "bag" else {"p": amount, "q": 1.5}

    tb.NaiveBayes(families=family).fit(columns([row(0.5), row(2.5)]), ["a", "b"]).save(path)
    with closing(LearningModel(path)) as served:
        served.learn([row(1e3), row(1e6)], ["a", "a"], [None, None])
    with closing(LearningModel(path)) as served, pytest.raises(CellError, match="1000000000"):
        served.learn([row(1e9)], ["a"], [None])


@pytest.fixture
def timed(path):
    rows = {"c": ["u", "v"] * 50, "t": np.linspace(98, 100, 100)}
    tb.NaiveBayes(half_life=1, families={"t": "ignore"}).fit(rows, ["a", "b"] * 50, time="t").save(path)
    with closing(LearningModel(path)) as served:
        yield served


def teach_at(served, *times):
    served.learn([{"c": "u", "t": time} for time in times], ["a"] * len(times), [f"at {t}" for t in times])


@pytest.mark.parametrize("time, side", [(112, "after"), (1000, "after"), (70, "before")])
def test_a_time_too_many_half_lives_away_is_refused(timed, time, side):
    with pytest.raises(CellError, match=f"row 2, column 't': {time} is so long {side}"):
        teach_at(timed, 100, time, 101)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("step", [1, 3, 8])
def test_time_may_pass(timed, step, together):
    times = range(100, 141, step)
    for request in [times] if together else zip(times):
        teach_at(timed, *request)
    teach_at(timed, 100)  # A request that is sent again changes nothing, however old it has become.
    assert timed.model.row_count == 100 + len(times)


def test_a_gap_that_forgetting_has_left_blocks_no_lesson(timed):
    teach_at(timed, 106, 112)
    timed.forget_ids(["at 106"])
    for time in 112.5, 111, 114:
        teach_at(timed, time)
    assert timed.model.row_count == 104


def test_only_slips_are_refused_as_the_training_rows_fade(path):
    random = np.random.default_rng(0)
    rows = {"x": random.normal(50, 3, 10000), "t": np.linspace(99, 100, 10000)}
    tb.NaiveBayes(half_life=1, families={"t": "ignore"}).fit(rows, ["a", "b"] * 5000, time="t").save(path)
    with closing(LearningModel(path)) as served:
        for step, time in enumerate(np.arange(100, 130, 0.25).tolist()):
            served.learn([{"x": random.normal(50, 3), "t": time}], ["ab"[step % 2]], [None])
            with pytest.raises(CellError):
                served.learn([{"x": 50000, "t": time}], ["a"], [None])


@pytest.mark.parametrize("family", ["text", "text-binary"])
def test_a_lesson_is_undone_although_the_rest_of_its_class_has_faded(path, family):
    times = np.linspace(70, 100, 60)
    rows = {"x": times % 7, "w": [f"w{n} all" for n in range(60)], "t": times}
    model = tb.NaiveBayes(half_life=1, families={"t": "ignore", "w": family})
    model.fit(rows, ["old"] * 10 + ["a", "b"] * 25, time="t").save(path)
    with closing(LearningModel(path)) as served:
        served.learn([{"x": 9.5, "w": "w59 new", "t": 100}], ["old"], ["back"])
        served.save()
        served.forget_ids(["back"])
        expected = model.predict_proba({"x": [3], "w": ["w59 new"]})[:, :2]
        assert chances(served.model, [{"x": 3, "w": "w59 new"}]) == pytest.approx(expected, abs=1e-6)


def test_a_class_that_had_faded_may_return_elsewhere_and_is_guarded_again(path):
    times = np.linspace(70, 100, 60)
    model = tb.NaiveBayes(half_life=1, families={"t": "ignore"})
    model.fit({"x": times % 7, "t": times}, ["old"] * 10 + ["a", "b"] * 25, time="t").save(path)
    with closing(LearningModel(path)) as served:
        for x in 30.5, 31.7, 28.2:
            served.learn([{"x": x, "t": 100}], ["old"], [None])
        with pytest.raises(CellError):
            served.learn([{"x": 30500, "t": 100}], ["old"], [None])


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
