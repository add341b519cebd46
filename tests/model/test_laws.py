"""However a model came by its rows, it equals one that learned just those rows in one go.

One state machine holds the laws, for plain and tuned models, of one label and of several. A fixed tour takes
each subject through every rule, and Hypothesis draws other sequences from a fixed seed.
"""

import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from model.subjects import LATE_ROWS, MAKERS, subject

import tallybayes as tb
from tallybayes._model.archive import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

# A pick counts back from the end of the pool, or of the rows held, and wraps around.
PICK = st.integers(0, 59)
PICKS = st.lists(PICK, min_size=1, max_size=12)
holding_rows = precondition(lambda self: self.held)


class Laws(RuleBasedStateMachine):
    """A model, and the list of the rows that it should now hold, with a row once for each copy."""

    def __init__(self, subject, folder, tolerance=1e-9):
        super().__init__()
        self.tolerance = tolerance
        self.subject, self.file, self.unchecked = subject, folder / "model.tb", 0

    def from_pool(self, picks):
        return [(-1 - pick) % len(self.subject.y) for pick in picks]

    def take_out(self, rows):
        self.model.forget(**self.subject.rows(rows))
        for row in rows:
            self.held.remove(row)

    @initialize(picks=st.none() | PICKS)
    def start(self, picks):
        """Start from the model that `fit` made, or else teach some rows to a blank one."""
        if picks is None:
            self.model, self.held = self.subject.started(), list(range(self.subject.known))
        else:
            self.model, self.held = self.subject.blank(), []
            self.learn(picks)

    @rule(picks=PICKS)
    def learn(self, picks):
        rows = self.from_pool(picks)
        self.model.partial_fit(**self.subject.rows(rows))
        self.held += rows

    @rule(copies=st.dictionaries(PICK, st.integers(0, 3), min_size=1).filter(lambda d: any(d.values())))
    def learn_copies_as_weights(self, copies):
        rows, times = self.from_pool(copies), list(copies.values())
        self.model.partial_fit(**self.subject.rows(rows, times))
        self.held += np.repeat(rows, times).tolist()

    @holding_rows
    @rule(picks=PICKS)
    def forget(self, picks):
        self.take_out(
            [self.held[place] for place in sorted({(-1 - pick) % len(self.held) for pick in picks})]
        )

    @holding_rows
    @rule(pick=PICK)
    def slide_by_one_row(self, pick):
        self.learn([pick])
        self.take_out(self.held[:1])

    @holding_rows
    @rule(pick=PICK)
    def forget_a_class(self, pick):
        """Forget a row, and every other that shares a label with it."""
        chosen, labels = self.held[(-1 - pick) % len(self.held)], self.subject.labels
        self.take_out([row for row in self.held if row == chosen or {*labels(row)} & {*labels(chosen)}])

    @holding_rows
    @rule()
    def forget_everything(self):
        self.take_out(self.held[::-1])

    @rule(shards=st.lists(PICKS, min_size=1, max_size=3), model_first=st.booleans())
    def merge(self, shards, model_first):
        """Merge some shards with one another, and then with the model. Those merged stay as they were."""
        batches = [self.from_pool(picks) for picks in shards]
        other, *rest = models = [self.subject.in_one_go(rows) for rows in batches]
        for shard in rest:
            other = other.merge(shard)
        before, held = self.model, list(self.held)
        self.model = before.merge(other) if model_first else other.merge(before)
        self.held += [row for rows in batches for row in rows]
        self.learn(shards[0])  # This would show in either of them, if it shared a tally with the result.
        self.check(before, held)
        self.check(models[0], batches[0])

    @rule(pickled=st.booleans())
    def save_and_load(self, pickled):
        if pickled:
            loaded = pickle.loads(pickle.dumps(self.model))
        else:
            self.model.save(self.file)
            loaded = tb.load(self.file)
        assert (type(loaded), loaded.families_) == (type(self.model), self.model.families_)
        assert getattr(loaded, "tune", None) == getattr(self.model, "tune", None)
        self.model = loaded

    @rule(picks=PICKS)
    def be_refused_forgetting_too_much(self, picks):
        with pytest.raises(tb.InputError, match="Cannot forget"):
            self.model.forget(**self.subject.rows(self.held + self.from_pool(picks)))

    @rule(picks=PICKS)
    def be_refused_rows_that_lack_a_column(self, picks):
        rows = self.subject.rows(self.from_pool(picks))
        with pytest.raises(tb.InputError, match="lacks"):
            self.model.partial_fit(**rows | {"X": rows["X"][:, 1:]})

    @precondition(lambda self: not self.unchecked)
    @rule(steps=st.integers(2, 3))
    def look_away(self, steps):
        """Put off the next checks. Predicting brings the estimates up to date, which could hide a fault."""
        self.unchecked = steps

    @invariant()
    def equals_a_model_of_the_rows_held(self):
        if self.unchecked:
            self.unchecked -= 1
        else:
            self.check(self.model, self.held)

    def check(self, model, rows):
        subject, queries = self.subject, self.subject.queries
        classes = sorted({label for row in rows for label in subject.labels(row)})
        assert list(model.classes_) == classes
        if not classes:
            if not subject.several:
                with pytest.raises(ValueError, match="holds no rows"):
                    model.predict(queries)
            return

        def assert_close(found, expected, rtol=0, atol=self.tolerance):
            np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol)

        twin, probabilities = subject.in_one_go(sorted(rows)), model.predict_proba(queries)
        assert np.isfinite(probabilities).all()
        assert_close(probabilities, twin.predict_proba(queries))
        if subject.is_categorical():
            assert_close(probabilities, np.array(subject.exact_probabilities(rows)))
        if subject.several:
            assert model.thresholds_ == twin.thresholds_
            log_odds = model.decision_function(queries), twin.decision_function(queries)
            assert_close(*log_odds, rtol=1e-6, atol=max(1e-6, 4 * self.tolerance))


def subjects(quick):
    """Return every subject as a parameter. Those that `quick` does not accept are marked slow."""
    return [
        pytest.param(key, id="-".join(key), marks=[] if quick(*key) else pytest.mark.slow) for key in MAKERS
    ]


@pytest.mark.parametrize(
    "key",
    subjects(
        lambda mode, family, variant: (
            variant == "weights"
            and (mode == "classes" or family in ("tuned", "categorical", "gaussian", "text"))
        )
    ),
)
def test_a_tour_of_every_rule(key, tmp_path):
    laws = Laws(subject(*key), tmp_path)
    for step, *arguments in [
        (laws.start, None),
        (laws.learn, range(LATE_ROWS)),
        (laws.slide_by_one_row, 25),
        (laws.forget, range(0, 40, 3)),
        (laws.be_refused_forgetting_too_much, [0]),
        (laws.be_refused_rows_that_lack_a_column, [0, 1]),
        (laws.forget_a_class, 2),
        (laws.look_away, 3),
        (laws.save_and_load, False),
        (laws.learn_copies_as_weights, {pick: pick % 4 for pick in range(12)}),
        (laws.merge, [range(8), [30], range(20, 28)], True),
        (laws.save_and_load, True),
        (laws.forget_everything,),
        (laws.save_and_load, False),
        (laws.learn, range(10, 50)),
        (laws.merge, [range(10)], False),
    ]:
        step(*arguments)
        laws.equals_a_model_of_the_rows_held()


@pytest.mark.parametrize(
    "key",
    subjects(
        lambda mode, family, variant: variant == "counts" and family in ("tuned", "categorical", "text")
    ),
)
def test_drawn_sequences(key, tmp_path):
    seeded = settings(
        derandomize=True,
        database=None,
        max_examples=6,
        stateful_step_count=12,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    # Drawn rows can be so few that two classes have no spread. Their variances are then at the floor, where
    # scores are in the billions, and their last digits show in the probabilities.
    tolerance = 1e-4 if key[1] in ("gaussian", "lognormal") else 1e-9
    run_state_machine_as_test(partial(Laws, subject(*key), tmp_path, tolerance), settings=seeded)


def test_a_label_of_every_row_left_is_certain():
    model = tb.MultiLabelNaiveBayes(tune=False, families="text")
    model.fit(["red red red blue", "blue"], [["a"], []], sample_weight=[0.1, 0.2])
    model.forget(["blue"], [[]], sample_weight=[0.2])
    assert model.predict_proba(["blue " * 1000])[0, 0] == 1


@pytest.mark.parametrize("variant", ["counts", "weights"])
@pytest.mark.parametrize("mode, prefix", [("classes", "tuned-"), ("tags", "multilabel-")])
def test_the_tuned_subjects_have_every_tuned_family(mode, prefix, variant):
    families = {family for kind, family in KINDS.items() if kind.startswith(prefix)}
    assert families <= {type(block.family) for block in subject(mode, "tuned", variant).first._model.blocks}
