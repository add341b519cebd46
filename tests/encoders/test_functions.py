"""Models whose encoder is a function, against the same vectors given as a column."""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage

import numpy as np
import pytest
from sklearn.base import clone
from toy_encoder import SIZE, TOPICS, Counting, encode, tickets

import tallybayes as tb
from tallybayes._encoders.cache import CACHE
from tallybayes._encoders.encoder import Encoder

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
KINDS = {"plain": tb.NaiveBayes, "tuned": tb.TunedNaiveBayes, "tags": tb.MultiLabelNaiveBayes}
each_kind = pytest.mark.parametrize("kind", KINDS)
NEW, TRUTH = tickets(90, seed=1)


def labelled(kind, rows, seed=0):
    texts, labels = tickets(rows, seed)
    return texts, [[label] for label in labels] if kind == "tags" else labels


def fitted(kind, rows=90, encoder=encode, **options):
    return KINDS[kind](encoder=encoder, **options).fit(*labelled(kind, rows))


def accuracy(model):
    return np.mean(model.classes_[model.predict_proba(NEW).argmax(axis=1)] == TRUTH)


def assert_alike(one, other, **tolerance):
    np.testing.assert_allclose(one.predict_proba(NEW), other.predict_proba(NEW), atol=1e-9, **tolerance)


@each_kind
@pytest.mark.parametrize("rows", [24, 90])
def test_the_meaning_tells_what_the_words_cannot(kind, rows):
    assert accuracy(fitted(kind, rows)) > 0.95
    assert accuracy(fitted(kind, rows, None)) < 0.55


def test_the_meaning_adds_the_scores_of_its_vectors_to_those_of_the_words():
    texts, labels = tickets(90)
    texts[:3] = "", None, " \n"

    def with_vectors(texts):
        return {"text": texts, "v": [encode([t])[0].tolist() if t and t.strip() else None for t in texts]}

    model = tb.NaiveBayes(encoder=encode).fit({"text": texts}, labels)
    expected = tb.NaiveBayes().fit(with_vectors(texts), labels)
    assert model.families_ == {"text": "text"}
    found = model.predict_log_proba({"text": [*NEW, ""]})
    np.testing.assert_allclose(found, expected.predict_log_proba(with_vectors([*NEW, ""])), atol=1e-6)


@each_kind
def test_each_text_is_encoded_once(kind, tmp_path):
    texts, labels = labelled(kind, 90)
    model = KINDS[kind](encoder=(counting := Counting())).fit(texts, labels)
    assert counting.calls == 2  # One call is for the probe.
    model.predict(texts + NEW + NEW)
    model.explain(NEW[:3]), model.reasons(NEW), model.evaluate(texts, labels), model.drift(NEW)
    model.forget(texts[:9], labels[:9]).partial_fit(texts[:9], labels[:9])
    assert set(counting.seen.values()) == {1}
    assert len(counting.seen) == len(texts + NEW) + 1


@pytest.mark.slow
@each_kind
@pytest.mark.parametrize("job", ["cross_validate", "audit", "budget"])
def test_folds_share_their_vectors(kind, job):
    model, rows = KINDS[kind](encoder=(counting := Counting())), labelled(kind, 90)
    if job == "budget":
        model.set_params(budget={"positive": "login", "max_fpr": 0.2}).fit(*rows)
    else:
        getattr(tb, job)(model, *rows)
    assert set(counting.seen.values()) == {1}
    assert len(counting.seen) == 91


def test_an_audit_finds_a_wrong_label_by_the_meaning():
    texts, labels = tickets(90)
    labels[30] = "login"
    assert tb.audit(tb.NaiveBayes(encoder=encode), texts, labels).row(0, named=True)["row"] == 30


def test_threads_share_their_vectors():
    model, (texts, _) = fitted("plain", encoder=(counting := Counting())), tickets(600, seed=2)
    with ThreadPoolExecutor(4) as pool:
        assert len({*pool.map(lambda _: tuple(model.predict(texts)), range(4))}) == 1
    assert set(counting.seen.values()) == {1}


@pytest.mark.parametrize("slow", ["predict", "partial_fit"])
def test_nothing_waits_for_the_encoding_of_another_text(slow):
    started, finish = threading.Event(), threading.Event()

    def waiting(texts):
        if texts == ["slow"]:
            started.set()
            assert finish.wait(20)
        return encode(texts)

    model, (texts, labels) = fitted("plain", encoder=waiting), tickets(3)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(getattr(model, slow), ["slow"], *[["login"]] * (slow == "partial_fit"))
        assert started.wait(20)
        model.predict(texts) if slow == "partial_fit" else model.partial_fit(texts, labels)
        finish.set()
        running.result()


def test_only_the_latest_vectors_are_kept_and_no_text_is(monkeypatch):
    CACHE.reset()
    monkeypatch.setattr(CACHE, "room", 30 * 200)
    encoder = Encoder.of(counting := Counting(), False).measured([])
    np.testing.assert_array_equal(encoder.vectors(NEW), encode(NEW))
    encoder.vectors([NEW[-1], NEW[0]])
    assert (counting.seen[NEW[-1]], counting.seen[NEW[0]]) == (1, 2)
    assert 20 < CACHE._database.execute("SELECT count(*) FROM vectors").fetchone()[0] < 50
    assert not any(
        text.encode() in repr([*CACHE._database.execute("SELECT * FROM vectors")]).encode() for text in NEW
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_keeps_its_own_vectors():
    encoder = Encoder.of(counting := Counting(), False).measured([])
    encoder.vectors(NEW)
    if not (child := os.fork()):
        encoder.vectors(NEW)
        os._exit(counting.seen[NEW[0]])
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


def test_a_function_that_has_changed_gives_a_new_fit_its_new_vectors():
    def changing(texts):
        return encode(texts)[:, used]

    used = slice(3, None)
    assert accuracy(fitted("plain", encoder=changing)) < 0.55
    used = slice(SIZE - 3)
    assert accuracy(fitted("plain", encoder=changing)) > 0.95


@each_kind
def test_a_model_is_saved_pickled_and_cloned(kind, tmp_path):
    (model := fitted(kind)).save(tmp_path / "m.tb")
    opened = tb.load(tmp_path / "m.tb", encoder=encode)
    assert opened.encoder is encode
    assert_alike(opened, model)
    assert_alike(pickle.loads(pickled := pickle.dumps(model)), model)
    assert_alike(clone(model).fit(*labelled(kind, 90)), model)
    assert len(pickle.dumps(model)) == len(pickled)  # The new texts' vectors are not in it.


@each_kind
def test_shards_merge_and_rows_move_by_their_ids(kind):
    (texts, labels), ids = labelled(kind, 150), [*range(150)]
    first = KINDS[kind](encoder=encode).fit(texts[:90], labels[:90], ids=ids[:90])
    whole = first.blank().partial_fit(texts, labels)
    second = first.blank().partial_fit(texts[90:], labels[89:-1], ids=ids[90:])
    assert_alike(first.merge(second).partial_fit(texts, labels, ids=ids), whole)


def test_a_half_life_weighs_the_vectors_too():
    (texts, labels), time = tickets(90), np.arange(90) // 30
    model = tb.NaiveBayes(encoder=encode, half_life=1).fit(texts, labels, time=time)
    assert_alike(model, tb.NaiveBayes(encoder=encode).fit(texts, labels, 0.5 ** (2 - time)))


@each_kind
def test_forgetting_bears_vectors_that_differ_in_their_last_digits(kind, tmp_path):
    random = np.random.default_rng(0)

    def jittering(texts):
        return (encode(texts) + random.normal(0, 1e-6, (len(texts), SIZE))).astype(np.float32)

    texts, labels = labelled(kind, 90)
    fitted(kind, encoder=jittering).save(tmp_path / "m.tb")
    model = tb.load(tmp_path / "m.tb", encoder=jittering)
    for row in range(0, 90, 3):
        model.forget(texts[row : row + 1], labels[row : row + 1])
    rest = [row for row in range(90) if row % 3]
    assert list(model.classes_) == [*TOPICS[1:]]
    expected = model.blank().partial_fit([texts[row] for row in rest], [labels[row] for row in rest])
    assert_alike(model, expected, rtol=1e-2)


def other(texts):
    return encode(texts) * np.linspace(1, 1.2, SIZE)


@each_kind
def test_another_function_is_refused(kind, tmp_path):
    (model := fitted(kind, 24)).save(path := tmp_path / "m.tb")
    with pytest.raises(tb.InputError, match=r"encoder of your own.*load\(path, encoder="):
        tb.load(path)
    for wrong in (other, lambda texts: encode(texts)[:, :5]):
        with pytest.raises(tb.InputError, match="gives another"):
            tb.load(path, encoder=wrong)
        with pytest.raises(tb.InputError, match="their encoders give different vectors"):
            model.merge(fitted(kind, 24, wrong))
    with pytest.raises(tb.InputError, match="the encoder is a function in one and none in the other"):
        model.merge(plain := fitted(kind, 24, None))
    plain.save(path)
    with pytest.raises(tb.InputError, match="trained without an encoder"):
        tb.load(path, encoder=encode)


def test_a_function_that_has_changed_since_pickling_is_refused(monkeypatch):
    pickled = pickle.dumps(fitted("plain"))
    CACHE.reset()  # A new process has no vectors.
    monkeypatch.setattr("toy_encoder.encode", lambda texts: np.ones((len(texts), SIZE)))
    with pytest.raises(tb.InputError, match="now gives other vectors"):
        pickle.loads(pickled).predict(NEW)


def test_a_function_may_look_its_vectors_up(tmp_path):
    texts = tickets(90)[0] + NEW
    table = dict(zip(texts, encode(texts).tolist(), strict=True))
    fitted("tuned", encoder=lambda texts: [table[text] for text in texts]).save(tmp_path / "m.tb")
    assert_alike(tb.load(tmp_path / "m.tb", encoder=lambda texts: [*map(table.get, texts)]), fitted("tuned"))
    with pytest.raises(tb.InputError, match=r"returned 5 numbers for a text\. It must return 12"):
        tb.load(tmp_path / "m.tb", encoder=lambda texts: encode(texts)[:, :5]).predict(NEW)


@pytest.mark.parametrize(
    "encoder, message",
    [
        (3, "must be a model's name, a folder or a function"),
        ("./absent", "neither a folder nor the name of a model"),
        ("", "neither a folder nor the name of a model"),
        (lambda texts: None, "row of numbers for each text.*returned None"),
        (lambda texts: encode(texts)[0], r"shape \(12,\)"),
        (lambda texts: encode(texts)[:1], r"list of 24, it returned an array of shape \(1, 12\)"),
        (lambda texts: [text.split() for text in texts], "row of numbers"),
        (lambda texts: [[0.5] * (1 + row % 2) for row in range(len(texts))], "all of one length"),
        (lambda texts: np.ones((len(texts), len(texts))), "returned 24 numbers.*must return 1, as before"),
        (lambda texts: np.ones((len(texts), 5000)), "from 1 to 4,096"),
        (lambda texts: np.full((len(texts), 2), np.nan), "holds NaN"),
    ],
)
def test_a_wrong_encoder_is_refused(encoder, message):
    with pytest.raises(tb.InputError, match=message):
        fitted("plain", 24, encoder)


def test_a_failing_encoder_leaves_the_model_as_it_was():
    model = fitted("plain", encoder=lambda texts: 1 / 0 if "bad" in texts else encode(texts))
    with pytest.raises(ZeroDivisionError):
        model.partial_fit(["fine", "bad"], ["login", "login"])
    assert_alike(model, fitted("plain"))


@each_kind
@pytest.mark.parametrize("rows", [24, 90])
def test_the_meaning_is_one_line_of_an_explanation(kind, rows):
    texts, labels = labelled(kind, rows)
    model = KINDS[kind](encoder=encode).fit({"text": texts}, labels)
    (why,) = model.explain({"text": NEW[0]})
    (line,) = (each for each in why.contributions if each.value == "(meaning)")
    assert line.column == "text"
    assert max(line.log_likelihood, key=line.log_likelihood.get) == TRUTH[0]
    assert "(meaning)" in str(why) and "(meaning)" in why.steps() and "(meaning)" in why._repr_html_()
    assert "(meaning)" in str(model.reasons({"text": NEW[:1]}).row(0))


def test_a_table_without_text_has_no_use_for_an_encoder(penguins):
    with pytest.warns(tb.Note, match="`encoder=` has no effect: no column is read as text"):
        tb.NaiveBayes(encoder=(counting := Counting())).fit(tb.read(penguins, label="species"))
    assert not counting.calls


@pytest.mark.parametrize("kind", ["plain", "tuned"])
@pytest.mark.parametrize("copies", [1, 3])
def test_single_words_are_text_if_no_other_column_is(kind, copies):
    (texts, labels), counting = tickets(90), Counting()
    words, codes = [text.split()[0] for text in texts], [f"a{row * 7919 % 1000}x" for row in range(90)]
    rows = {"job": words * copies, "code": codes * copies, "size": ["S", "M"] * 45 * copies}
    with pytest.warns(tb.Note, match="'job' is read as text"):
        KINDS[kind](encoder=counting).fit(rows, labels * copies)
    assert len(counting.seen.keys() - words) == 1
    texts = tickets(90 * copies)[0]
    KINDS[kind](encoder=(counting := Counting())).fit(rows | {"text": texts}, labels * copies)
    assert len(counting.seen.keys() - texts) == 1


def test_of_mail_only_the_message_is_encoded(tmp_path):
    for row, (text, label) in enumerate(zip(*tickets(12), strict=True)):
        mail = EmailMessage()
        mail["From"], mail["Subject"] = f"user{row}@example.org", "Hello"
        mail["Received"] = "from relay.example.org by mx.example.org"
        mail.set_content(text)
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{row}.eml").write_bytes(bytes(mail))
    tb.NaiveBayes(encoder=(counting := Counting())).fit(tb.read(tmp_path))
    assert len(counting.seen) == 13
    assert sum("Hello" in text for text in counting.seen) == 12


def test_export_and_sampling_are_refused(tmp_path):
    with pytest.raises(tb.InputError, match="its meaning comes from an encoder"):
        fitted("tuned").export(tmp_path / "m.sql")
    with pytest.raises(tb.InputError, match="Cannot sample"):
        fitted("plain").sample(3)
