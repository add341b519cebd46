"""Drift keeps its promise of few false alarms where counts are small, and still finds real changes."""

import numpy as np
import pytest

import tallybayes as tb
from tallybayes._tasks.drift.shifts import shift_of_shares

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("buckets", "old", "new", "skew"),
    [(30, 60, 60, 0), (30, 30, 30, 0), (30, 60, 60, 1), (20, 300, 40, 0), (32, 2000, 10, 1), (2, 8, 8, 0)],
)
def test_p_values_are_small_no_more_often_than_they_say(buckets, old, new, skew):
    random, shares = np.random.default_rng(0), 1 / np.arange(1, buckets + 1) ** skew
    sides = (random.multinomial(rows, shares / shares.sum(), 2000).astype(float) for rows in (old, new))
    assert np.mean([shift_of_shares(*each).p_value < 0.01 for each in zip(*sides, strict=True)]) < 0.01


def alarm(model, cells):
    return model.drift({"x": cells})["drifted"].any()


def fitted(family, cells):
    return tb.NaiveBayes(families=family).fit({"x": cells}, np.arange(len(cells)) % 2)


def test_a_large_change_shows_in_few_rows_of_many_categories():
    random = np.random.default_rng(0)
    model = fitted("categorical", random.integers(30, size=60))
    assert all(alarm(model, np.append(random.integers(30, size=30), [7] * 30)) for _ in range(10))


def test_a_few_variances_that_agree_by_luck_are_no_drift():
    assert not alarm(fitted("poisson", [0, 0, 1] * 33), [1] * 4 + [0] * 16)


def titles(random, rows, words, foreign=0.0):
    """Make titles of five words from a vocabulary, with some share of the words from another."""
    shares = 1 / np.arange(1, words + 1) ** 0.7
    codes = random.choice(words, (rows, 5), p=shares / shares.sum()) + words * (
        random.random((rows, 5)) < foreign
    )
    return [" ".join(f"w{code}" for code in own) for own in codes]


@pytest.mark.parametrize("family", ["text", "text-binary", "bag"])
@pytest.mark.parametrize(("words", "foreign"), [(300, 0.66), (1000, 0.54)])
def test_titles_of_a_new_kind_are_drift_even_to_a_small_model(family, words, foreign):
    random = np.random.default_rng(0)
    for _ in range(3):
        model = fitted(family, titles(random, 100, words))
        assert not alarm(model, titles(random, 333, words))
        _, _, unseen, drifted = model.drift({"x": titles(random, 333, words, foreign)}).row(0)
        assert drifted and unseen == pytest.approx(0.74, abs=0.05)


def test_new_words_that_each_text_repeats_are_no_drift():
    def texts(start):
        return [f"order n{i} shipped n{i} today n{i} n{i} n{i}" for i in range(start, start + 300)]

    assert not alarm(fitted("text", texts(0)), texts(300))


def test_a_pruned_model_that_learns_on_expects_the_words_that_it_dropped(tmp_path):
    random = np.random.default_rng(0)
    fitted("text", titles(random, 2000, 20_000)).prune(2).save(tmp_path / "m.tb")
    model = tb.load(tmp_path / "m.tb").partial_fit({"x": titles(random, 5, 20_000)}, [0] * 5)
    assert not alarm(model, titles(random, 2000, 20_000))


def test_marks_belong_to_their_column():
    def statement(sides):
        return {"amount": [f"{n}.50 {sides[n % len(sides)]}" for n in range(200)]}

    model = tb.NaiveBayes().fit(statement(["CR", "DR"]), [0, 1] * 100)
    assert model.feature_importances_ == pytest.approx([1])
    assert model.drift(statement(["CR"]))["drifted"].any()
    assert not model.drift(statement(["CR"]), ignore=["amount"])["drifted"].any()
    tags = tb.MultiLabelNaiveBayes(tune=False).fit(statement(["CR", "DR"]), [["in"], ["out"]] * 100)
    assert "amount (mark): CR" in str(tags.summary())
