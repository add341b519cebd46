"""What the server tells its page of a row, of a new label and of an error."""

import mailbox

import polars as pl
import pytest

import tallybayes as tb
from tallybayes._server.plain_words import plain_words

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


@pytest.fixture
def serving(client, tmp_path):
    def start(model):
        model.save(tmp_path / "m.tb")
        return client(tmp_path / "m.tb", learn=True)

    return start


def answer(server, **typed):
    reply = server.post("/page/answer", json={"typed": typed})
    assert reply.status_code == 200, reply.text
    return reply.json()


def teach(server, found, label):
    lesson = {"rows": [found["row"]], "labels": [label], "ids": [found["lesson"]["id"]], "correct": True}
    return server.post("/learn", json=lesson)


def labels_in(server):
    return [each["label"] for each in server.get("/lessons").json()["lessons"]]


def test_an_answer_agrees_with_predict_and_is_counted_once(serving, birds):
    server, row = serving(tb.NaiveBayes().fit(*birds)), {"mass": "4400", "island": "Dream"}
    verdict = answer(server, **row)["verdict"]
    server.post("/page/answer", json={"typed": row, "again": True})
    assert "tallybayes_predicted_rows_total 1.0" in server.get("/metrics").text
    (predicted,) = server.post("/predict", json={"rows": [row]}).json()["predictions"]
    assert verdict["given"] == [predicted["prediction"]]
    assert {each["label"]: each["probability"] for each in verdict["likeliest"]} == predicted["probabilities"]


def test_a_row_has_one_lesson_however_it_is_written_and_whichever_model_reads_it(serving, birds, tmp_path):
    X, y = birds
    server = serving(tb.NaiveBayes().fit(X, y, ids=range(20)))
    server.post("/learn", json={"rows": [{"mass": 4400, "island": "Dream"}], "labels": ["Adelie"]})
    teach(server, answer(server, mass="4400.0", island=" dream"), "Gentoo")
    assert labels_in(server) == ["Gentoo"]
    tb.NaiveBayes().fit({"mass": X["mass"]}, y).save(tmp_path / "m.tb")
    found = answer(server, mass="4,400", island="Dream")
    assert found["row"] == {"mass": "4,400"} and found["lesson"]["label"] == "Gentoo"
    teach(server, found, "Adelie")
    teach(server, answer(server, mass="4401"), "Gentoo")
    server.post("/learn", json={"rows": [{"mass": 4000 + k} for k in range(150)], "labels": ["Adelie"] * 150})
    assert answer(server, mass="4401.0")["lesson"]["label"] == "Gentoo"


def test_a_lesson_with_its_senders_id_is_not_replaced(serving, birds):
    server = serving(tb.NaiveBayes().fit(*birds))
    server.post("/learn", json={"rows": [{"island": "Dream"}], "labels": ["Adelie"], "ids": ["bird-7"]})
    teach(server, answer(server, island="Dream"), "Gentoo")
    assert labels_in(server) == ["Gentoo", "Adelie"]


def test_a_pasted_message_is_the_lesson_that_its_file_would_be(cli, client):
    def message(subject):
        return f"From: ann@example.org\nSubject: {subject}\n\nAbout the {subject}.\n"

    for name, subject in (("spam", "cash prize"), ("ham", "team lunch")):
        box = mailbox.mbox(f"{name}.mbox")
        box.add(message(subject))
        box.close()
    cli("train", "spam.mbox", "ham.mbox", "-o", "m.tb")
    server, sent = client("m.tb", learn=True), message("free lunch")
    headers = {"content-type": "message/rfc822"}
    server.post("/learn?label=ham", content=sent.replace("\n", "\r\n"), headers=headers)
    found = answer(server, message=sent)
    assert found["lesson"]["label"] == "ham" and not found["empty"]
    assert [field["name"] for field in found["form"]["fields"]] == ["message"]
    teach(server, found, "spam")
    teach(server, answer(server, message="just some text"), "ham")
    assert labels_in(server) == ["ham", "spam"]

    trained = answer(server, message=message("cash prize"))
    rows = server.get("/model").json()["rows"]
    assert teach(server, trained, "ham").json()["lessons"][0]["after"] > 0.5
    undo = {"ids": [trained["lesson"]["id"]], "restore": True}
    assert server.post("/forget", json=undo).json()["rows"] == rows
    assert answer(server, message=message("cash prize"))["verdict"] == trained["verdict"]


def test_a_model_with_a_half_life_asks_for_the_time(serving, birds):
    X, y = birds
    server = serving(tb.NaiveBayes(half_life="90d").fit(X, y, time="seen"))
    refusal = teach(server, answer(server, mass="4400"), "Adelie").json()
    assert refusal["column"] in [field["name"] for field in server.get("/page/form").json()["fields"]]
    for day in ("2024-03-21", "2024-03-22", "2024-03-22"):
        assert teach(server, answer(server, mass="4400", seen=day), "Adelie").status_code == 200
    assert len(labels_in(server)) == 2


@pytest.mark.parametrize("estimator", [tb.NaiveBayes, tb.TunedNaiveBayes, tb.MultiLabelNaiveBayes])
def test_a_misspelling_gets_the_nearest_value_unless_that_is_private(serving, estimator):
    towns = [f"place {k}" for k in range(60)] * 3 + ["Torgersen"] * 2 + ["Secretville"]
    labels = ["ab"[k % 2] for k in range(len(towns))]
    y = [[label] for label in labels] if estimator is tb.MultiLabelNaiveBayes else labels
    server = serving(estimator(families="categorical").fit({"town": towns}, y))
    for typed, nearest in (("Torgerson", "Torgersen"), ("Secretvile", None)):
        found = answer(server, town=typed)
        gaps = [(each["values"], each["nearest"]) for each in found["verdict"]["gaps"]]
        assert gaps == [([typed], nearest)] or (
            gaps == [] and nearest is None and estimator is tb.TunedNaiveBayes
        )
        assert "Secretville" not in str(found) and not found["blank"]


def test_an_undone_value_is_offered_no_more(serving, birds):
    server = serving(tb.NaiveBayes().fit(*birds))
    found = [answer(server, island="Torgersen", mass=mass) for mass in ("4000", "4100")]
    for each in found:
        teach(server, each, "Adelie")
    assert "Torgersen" in str(answer(server, island="Torgerson"))
    server.post("/forget", json={"ids": [each["lesson"]["id"] for each in found]})
    assert "Torgersen" not in str(answer(server, island="Torgerson"))


@pytest.mark.parametrize("typed", [{}, {"island": " ? "}, {"mass": "n/a"}, {"other": "x"}])
def test_a_row_of_placeholders_is_blank(serving, birds, typed):
    assert answer(serving(tb.NaiveBayes().fit(*birds)), **typed)["blank"]


def test_a_placeholder_is_blank_where_gaps_are_evidence_unless_it_is_a_category(serving):
    X = {"mass": [None if k % 2 else k / 3 for k in range(80)], "cover": ["None", "full"] * 40}
    server = serving(tb.TunedNaiveBayes().fit(X, ["a", "b"] * 40))
    assert answer(server, mass="n/a")["blank"] and not answer(server, cover="none")["blank"]


@pytest.mark.parametrize("model", [tb.NaiveBayes(), tb.NaiveBayes(families="lognormal"), tb.GaussianNB()])
def test_a_number_with_a_digit_too_many_or_too_few_is_pointed_out(serving, birds, model):
    X, y = birds
    server = serving(model.fit(pl.DataFrame({"mass": X["mass"]}), y))
    far = [answer(server, mass=mass)["far"] for mass in ("370", "3700", "5200", "", "37000")]
    assert far == [["mass"], [], [], [], ["mass"]]


@pytest.mark.parametrize(
    ("options", "sky", "words"),
    [
        ({}, "sun", ""),
        ({}, "fog", "only a guess"),
        ({"min_confidence": 0.9}, "fog", "it gives no answer"),
        ({"min_confidence": 0.9}, "sun", "It leans to “walk”, at 75.0%, but needs at least 90.0%"),
        ({"thresholds": {"walk": 0.9, "stay": 0.9}}, "sun", "no class reaches its own threshold"),
        ({"thresholds": {"stay": 0.1}}, "sun", "because the classes have thresholds"),
        ({"costs": {"stay": {"walk": 9}}}, "sun", "because some mistakes cost more"),
    ],
)
def test_a_doubtful_answer_says_why(serving, options, sky, words):
    model = tb.NaiveBayes(**options).fit({"sky": ["sun", "sun", "rain", "rain"]}, ["walk"] * 2 + ["stay"] * 2)
    doubt = answer(serving(model), sky=sky)["verdict"]["doubt"]
    assert words in doubt and bool(doubt) == bool(words)


def test_a_new_label_has_the_type_of_the_others(serving):
    server = serving(tb.NaiveBayes().fit(["win cash", "see you"], [1, 2]))
    named = [server.post("/page/label", json={"name": name}).json() for name in ("3", "2.0", "three")]
    assert [(repr(each["label"]), each["known"]) for each in named[:2]] == [("3", False), ("2", True)]
    assert (
        named[2]["problem"]
        == "'three' cannot be a new name in this model. Write it like the others, such as 1, 2."
    )


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("mass", "my family; a `b`. c"),
        ("seen", "2024-13-45"),
        ("v", "7"),
        ("v", "[1, 2, 3]"),
        ("v", "[1, ...]"),
    ],
)
def test_a_cells_fault_names_no_row_and_no_option(serving, birds, column, cell):
    X, y = birds
    server = serving(
        tb.NaiveBayes(families={"seen": "date"}).fit(X | {"v": [[k / 7, k % 3 / 2] for k in range(20)]}, y)
    )
    refusal = server.post("/learn", json={"rows": [{column: cell}], "labels": ["Adelie"]}).json()
    words = refusal["problem"].replace(cell, "")
    assert refusal["column"] == column and refusal["problem"][1:20] in refusal["error"]
    assert not any(word in words for word in ("row 1", "`", "family", "train", " X", "encoder")), words


@pytest.mark.parametrize(
    ("advice", "kept"),
    [
        (". Write it year first, or train with `date_format=`.", ". Write it year first."),
        ("; give it the family 'text'. Try again.", ". Try again."),
        (". If that is wrong, pass `date_format=`, or write it year first.", "."),
    ],
)
def test_plain_words_keep_what_was_typed_and_leave_whole_sentences(advice, kept):
    assert plain_words(f"'a family. b, or c' is no date{advice}") == f"'a family. b, or c' is no date{kept}"
