"""A row with an ID counts once, whatever is done to it and however often."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from model.subjects import subject
from model.test_model_file import as_npy, members_of, write
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes._errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

X, Y = {"sky": ["sun", "sun", "rain", "fog"], "wind": [1.5, 4.0, 9.5, 7.0]}, ["go", "go", "stay", "stay"]
FIRST = [{"sky": "sun", "wind": 1.5}]
PICKS = st.lists(st.integers(0, 24), min_size=1, max_size=10)


@pytest.fixture
def model():
    return tb.NaiveBayes().fit(X, Y, ids=[7, 8, 9, 10])


def assert_same(model, expected, rows=X):
    assert model.classes_.tolist() == expected.classes_.tolist()
    assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), rtol=0, atol=1e-8)


class History(RuleBasedStateMachine):
    """A model, and a dict of what it should hold: for each ID, the row whose label it has, and its weight."""

    def __init__(self, case, file):
        super().__init__()
        self.case, self.file, self.model, self.held = case, file, case.blank(), {}
        self.learn([0, 1, 2], 0, 1)

    def rows(self, ids, labelled_as):
        return self.case.X[[-1 - n for n in ids]], [self.case.y[-1 - n] for n in labelled_as]

    @rule(ids=PICKS, shift=st.integers(0, 2), weight=st.sampled_from([1, 0.5, 3]))
    def learn(self, ids, shift, weight):
        labelled_as = [n + shift * place for place, n in enumerate(ids)]
        self.model.partial_fit(*self.rows(ids, labelled_as), sample_weight=[weight] * len(ids), ids=ids)
        self.held |= {n: (other, weight) for n, other in zip(ids, labelled_as, strict=True)}

    @rule(ids=PICKS)
    def forget(self, ids):
        self.model.forget(*self.rows(ids, ids), ids=[*map(str, ids)])
        self.held = {n: entry for n, entry in self.held.items() if n not in ids}

    @rule()
    def save_and_load(self):
        self.model.save(self.file)
        self.model = tb.load(self.file)

    @invariant()
    def equals_a_fit_without_ids(self):
        if self.held:
            labelled_as, weights = zip(*self.held.values(), strict=True)
            fresh = self.case.blank().partial_fit(*self.rows(self.held, labelled_as), sample_weight=weights)
            assert self.model.classes_.tolist() == fresh.classes_.tolist()
            if len(fresh.classes_):
                assert_same(self.model, fresh, self.case.queries)


@pytest.mark.parametrize("mode", ["classes", "tags"])
@pytest.mark.parametrize("family", ["categorical", "text", pytest.param("tuned", marks=pytest.mark.slow)])
def test_any_history_equals_a_fit_on_the_rows_that_remain(mode, family, tmp_path):
    quick = {"max_examples": 8, "stateful_step_count": 12, "deadline": None, "database": None}
    run_state_machine_as_test(
        lambda: History(subject(mode, family, "counts"), tmp_path / "model"),
        settings=settings(**quick, derandomize=True, suppress_health_check=list(HealthCheck)),
    )


@pytest.mark.parametrize("spelling", [7, "7", 7.0, " 7 ", "7.0", np.uint8(7)])
def test_a_known_row_is_skipped_however_its_id_is_written(model, spelling):
    assert_same(model.partial_fit(FIRST, ["go"], ids=[spelling]), tb.NaiveBayes().fit(X, Y))


@pytest.mark.parametrize("ids", [["7", "007"], ["a", "A"], ["1e3", "1000"], [2**63, 2**63 + 1]])
def test_ids_that_only_look_alike_are_two(ids):
    model = tb.NaiveBayes().fit(FIRST * 2, ["go", "stay"], ids=ids)
    assert model.classes_.tolist() == ["go", "stay"]


@pytest.mark.parametrize("blank", [None, "", " ", np.nan])
def test_a_blank_id_is_refused_by_its_row(model, blank):
    with pytest.raises(InputError, match=r"row 2, .*has no ID"):
        model.partial_fit(FIRST * 2, ["go", "go"], ids=["new", blank])


@pytest.mark.parametrize("method", ["partial_fit", "forget"])
def test_other_content_is_refused_by_name_and_changes_nothing(model, method):
    with pytest.raises(InputError, match=r"row 2, .*the ID 9 belongs to a row that the model has learned"):
        getattr(model, method)(FIRST * 2, ["stay", "stay"], ids=[7, 9])
    assert_same(model, tb.NaiveBayes().fit(X, Y))


def test_a_row_keeps_its_weight_until_it_brings_another(model):
    model.partial_fit(FIRST, ["go"], sample_weight=[4], ids=[7]).partial_fit(X, Y, ids=[7, 8, 9, 10])
    assert_same(model, tb.NaiveBayes().fit(X, Y, [4, 1, 1, 1]))


def test_a_row_that_was_forgotten_by_its_cells_is_not_subtracted_again(model):
    with pytest.warns(tb.Note, match="Passed over 1 row"):
        model.forget(FIRST, ["go"]).forget(FIRST, ["go"], ids=[7])
    with pytest.raises(InputError, match="has forgotten it already"):
        model.forget(FIRST, ["go"])
    assert_same(model, tb.NaiveBayes().fit(X, Y, [0, 1, 1, 1]))


def test_a_column_of_ids_is_no_evidence_and_is_found_again():
    model = tb.NaiveBayes(families={"sky": "categorical"}).fit(rows := X | {"key": [*"abcd"]}, Y, ids="key")
    assert_same(model.partial_fit(rows, Y), tb.NaiveBayes().fit(X, Y), rows)


def test_models_merge_only_if_they_share_no_id(model):
    with pytest.raises(InputError, match="share 2 IDs"):
        model.merge(tb.NaiveBayes().fit(X, Y, ids=["5", "6", "7", "8"]))
    merged = model.merge(tb.NaiveBayes().fit(X, Y, ids=range(4)))
    merged.partial_fit(X, Y, ids=range(7, 11)).forget(X, Y, ids=range(4))
    assert_same(merged, model)


def memory_bytes(model, path):
    """Return how much of a model's file is for its IDs, and how much for its sample of fingerprints."""
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        sizes = {each.filename: each.compress_size for each in archive.infolist()}
    sample = sum(size for name, size in sizes.items() if name.startswith("memory/sample"))
    return sum(size for name, size in sizes.items() if name.startswith("memory/")) - sample, sample


def test_the_file_spends_24_bytes_on_an_id_and_32_kb_on_fingerprints_but_nothing_in_a_drop_in(tmp_path):
    random, rows = np.random.default_rng(0), 20_000
    data = random.normal(size=(rows, 2)), random.integers(100, size=rows), random.random(rows)
    ids, sample = memory_bytes(tb.NaiveBayes().fit(*data, ids=range(rows)), tmp_path / "model")
    assert 8 * rows < ids <= 24 * rows and 0 < sample <= 32_000
    assert memory_bytes(tb.NaiveBayes().fit(*data), tmp_path / "model")[0] == 0
    assert memory_bytes(tb.GaussianNB().fit(*data).partial_fit(*data[:2]), tmp_path / "model") == (0, 0)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("ids", np.array([4, 3, 2, 1])),
        ("ids", np.array([1, 2, 2, 3])),
        ("ids", np.arange(3)),
        ("contents", np.zeros((4, 5), np.uint8)),
        ("contents", None),
        ("labels", np.full(4, 2, np.uint16)),
        ("labels", None),
        ("weights", np.array([1, 1, 1, -1.0])),
        ("weights", np.full(4, np.nan)),
        ("sample", np.zeros((3, 6), np.uint8)),
        ("sample_rows", np.zeros(4, np.float32)),
        ("sample_rows", np.full(4, np.inf, np.float32)),
        ("forgotten", np.arange(3)),
    ],
)
def test_a_damaged_memory_is_refused_even_with_a_fresh_checksum(model, name, array, tmp_path):
    model.save(path := tmp_path / "model")
    members = {key: content for key, content in members_of(path).items() if key != f"memory/{name}.npy"}
    write(path, members if array is None else members | {f"memory/{name}.npy": as_npy(array)})
    with pytest.raises(InputError, match="is damaged"):
        tb.load(path)


def message(number, message_id=None):
    header = f"Message-ID: <{message_id}@example.org>\n" * (message_id is not None)
    return f"From: ann@example.org\nSubject: lunch\n{header}\nMeet me at table t{number}.\n"


@pytest.fixture
def mail(cli, tmp_path):
    """Trains on a mailbox in which a Message-ID is reused and two are omitted. Returns a command's counts."""
    messages = [message(0, "a"), message(1, "a"), message(2), message(3), message(3, "b")]
    postmark = "From ann@example.org Mon Jan  1 10:00:00 2024\n"
    (tmp_path / "box.mbox").write_text("".join(f"{postmark}{each}\n" for each in messages))
    for number, each in enumerate(messages):
        (tmp_path / f"{number}.eml").write_bytes(each.replace("\n", "\r\n").encode())
    cli("train", "box.mbox", "--class", "ham", "-o", "m.tb")
    return lambda command, file, label: json.loads(
        cli(command, "m.tb", file, "--class", label, "--json").out
    )["classes"]


@pytest.mark.parametrize("file", ["0.eml", "1.eml", "2.eml"])
def test_a_message_is_its_own_id_in_a_mailbox_and_in_a_file(mail, file):
    assert mail("update", "box.mbox", "ham") == mail("update", file, "ham") == {"ham": 5}
    assert mail("update", file, "spam") == {"ham": 4, "spam": 1}
    assert mail("forget", file, "spam") == mail("forget", file, "spam") == {"ham": 4}
    assert mail("update", "box.mbox", "ham") == {"ham": 5}


def test_a_model_that_knows_no_ids_forgets_a_message_once_and_says_that_it_may_count_twice(mail, cli):
    members = {name: each for name, each in members_of("m.tb").items() if "memory/" not in name}
    manifest = json.loads(members["manifest.json"])
    del manifest["about"]["families"]
    write("m.tb", members | {"manifest.json": json.dumps(manifest | {"version": 2}).encode()})
    assert mail("forget", "0.eml", "ham") == mail("forget", "0.eml", "ham") == {"ham": 4}
    with open("more.mbox", "w") as file:
        file.writelines(f"From ann@example.org Mon Jan  1 10:00:00 2024\n{message(n)}\n" for n in range(30))
    for file in ("0.eml", "more.mbox"):
        assert "knows no IDs for 4 rows" in cli("update", "m.tb", file, "--class", "ham").err


@pytest.mark.parametrize("other", ["7", "9007199254740993"])
def test_codes_that_are_the_same_float_are_other_content(other):
    codes = ["007", "7", "9007199254740992", other]
    model = tb.NaiveBayes(families="categorical").fit({"code": codes}, Y, ids=range(4))
    with pytest.raises(InputError, match="whose cells differ"):
        model.forget({"code": [other]}, ["go"], ids=[0 if other == "7" else 2])


@pytest.mark.parametrize("weights", [[1, 5, 1], [5, 1, 1]])
def test_a_row_without_its_id_stands_for_the_twin_of_its_weight(weights):
    model = tb.NaiveBayes().fit({"sky": ["sun", "sun", "fog"]}, Y[:3], weights, ids=[1, 2, 3])
    assert model.forget({"sky": ["sun"]}, ["go"], [1]).summary().rows.tolist() == [5, 1]


def test_ids_that_were_worked_out_from_a_column_leave_it_as_evidence():
    frame = pl.DataFrame(X)
    assert tb.NaiveBayes().fit(frame, Y, ids=frame["wind"] * 2).families_["wind"] == "gaussian"
    assert tb.NaiveBayes().fit(frame, Y, ids=frame["wind"]).families_["wind"] == "ignore"
