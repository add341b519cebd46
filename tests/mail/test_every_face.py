"""A message means the same, and counts once, however it reaches a model."""

import email
import json
import mailbox
import shutil
from pathlib import Path

import polars as pl
import pytest
from mail.messages import fill, message, messages_of

import tallybayes as tb

RFC822 = {"content-type": "Message/RFC822; x=y"}
RAW = b"Thread-Topic: project meeting notes agenda\nReceived: from a.example\n" + bytes(
    message("Claim your free cash, café", charset="latin-1", cte="base64")
)


def classes(model):
    return dict(zip(model.classes_.tolist(), model.summary().rows.tolist(), strict=True))


def test_every_face_gives_the_same_probability(any_filter, cli, client):
    text, model, server = RAW.decode(), tb.load("f.tb"), client("f.tb")
    Path("a.eml").write_bytes(RAW)
    Path("a.jsonl").write_text(json.dumps({"Message": text}) + "\n")
    Path("bare.jsonl").write_text(json.dumps(text) + "\n")
    pl.DataFrame({"text": [text]}).write_csv("a.csv")
    read = tb.read("a.eml").to_polars()
    tables = [[RAW], [text], [{"message": text}], pl.DataFrame({"message": [RAW]}), pl.Series([text]), read]
    fill("a.mbox", [RAW])
    tables += [[email.message_from_bytes(RAW)], [email.message_from_string(text)], mailbox.mbox("a.mbox")]
    answers = [
        *(json.loads(cli("predict", "f.tb", path, "--stream").out) for path in ("a.jsonl", "bare.jsonl")),
        *server.post("/predict", json={"rows": [text, {"message": text}, [text]]}).json()["predictions"],
        *server.post("/predict?top=2", content=RAW, headers=RFC822).json()["predictions"],
    ]
    found = [
        *(model.predict_proba(X)[0, 1] for X in tables),
        *(model.predict_proba_one(row)["spam"] for row in (RAW, text)),
        *(
            float(cli("predict", "f.tb", *given).out.split(",")[-1])
            for given in (["a.jsonl"], ["a.csv"], ["--text", text])
        ),
        *(each["probabilities"]["spam"] for each in answers),
    ]
    expected = float(cli("predict", "f.tb", "a.eml").out.split(",")[-1])
    assert expected > 0.5 and found == pytest.approx([expected] * 20, rel=1e-12)
    assert f"spam; p={expected:.3f}" in server.post("/filter", content=RAW).text
    assert "Thread" not in str(model.explain(text)) and "Thread" not in cli("explain", "f.tb", "a.jsonl").out


def test_one_message_is_no_table(spam_filter):
    for one in (RAW, email.message_from_bytes(RAW)):
        with pytest.raises(ValueError, match="For one text"):
            spam_filter.predict(one)


def test_other_text_is_the_text_of_the_message(any_filter, cli):
    model, texts = tb.load("f.tb"), ["free cash", "Subject: meeting notes", "Note: free\n\nprize"]
    rows = [{"message": text, "sender": None, "route": None} for text in texts]
    assert model.predict(texts).tolist() == ["spam", "ham", "spam"]
    assert (model.predict_proba([*texts, RAW])[:3] == model.predict_proba(rows)).all()
    assert cli("predict", "f.tb", "--text", "free cash").out.splitlines()[1].startswith("spam")


def test_a_model_of_the_parts_alone_takes_a_whole_message(cli, client, spam_filter):
    cli("train", "ham.mbox", "spam.mbox", "--family", "message=ignore", "--family", "body=text", "-o", "f.tb")
    assert tb.load("f.tb").predict([RAW]).tolist() == ["spam"]
    assert (
        client("f.tb").post("/predict", json={"rows": [RAW.decode()]}).json()["predictions"][0]["prediction"]
        == "spam"
    )


def test_a_message_counts_once_in_python(spam_filter):
    learned = next(messages_of("ham", 1))
    assert classes(spam_filter.partial_fit([RAW, RAW.decode(), learned], ["spam"] * 3)) == {
        "ham": 5,
        "spam": 8,
    }
    assert classes(spam_filter.partial_fit({"Message": [RAW]}, ["spam"])) == {"ham": 5, "spam": 8}
    fill("more.mbox", [RAW])
    assert classes(spam_filter.partial_fit(tb.read("more.mbox", class_name="spam"))) == {"ham": 5, "spam": 8}
    assert classes(spam_filter.forget([RAW], ["spam"])) == {"ham": 5, "spam": 7}


def test_a_message_counts_once_between_the_server_and_a_mailbox(any_filter, cli, client):
    server, rows = client("f.tb", learn=True), 2 * any_filter
    before = server.post("/predict", content=RAW, headers=RFC822).json()
    first = server.post("/learn?label=ham", content=RAW, headers=RFC822).json()
    second = server.post("/learn", json={"rows": [RAW.decode()], "labels": ["spam"]}).json()
    assert first["rows"] == second["rows"] == rows + 1
    assert first["lessons"][0]["id"] == second["lessons"][0]["id"]
    (lesson,) = server.get("/lessons").json()["lessons"]
    assert (lesson["label"], lesson["row"]["body"]) == ("spam", "Claim your free cash, café")

    fill(mailbox.Maildir("spam"), [server.post("/filter", content=RAW).content])
    assert "0 new, 0 moved, 1 known" in cli("update", "f.tb", "spam").out
    cli("lessons", "f.tb", "-o", "lessons.csv")
    assert "0 new, 0 moved, 1 known" in cli("update", "f.tb", "lessons.csv", "--id", "id").out
    assert server.post("/forget", content=RAW, headers=RFC822).json() == {"rows": rows}
    assert "Passed over" in server.post("/forget", content=RAW, headers=RFC822).json()["notes"][0]
    after = server.post("/predict", content=RAW, headers=RFC822).json()
    assert after["predictions"][0]["probabilities"] == pytest.approx(
        before["predictions"][0]["probabilities"]
    )


@pytest.mark.parametrize("query", ["", "?label=spam"])
def test_the_server_forgets_a_training_message(spam_filter, client, query):
    server = client("f.tb", learn=True)
    assert server.post(f"/forget{query}", content=next(messages_of("spam", 1)), headers=RFC822).json() == {
        "rows": 11
    }
    assert classes(tb.load("f.tb")) == {"ham": 6, "spam": 5}


@pytest.mark.parametrize(
    ("path", "error"),
    [
        ("/learn", "as in /learn?label=spam"),
        ("/learn?lable=spam", "Did you mean 'label'"),
        ("/learn?label=spam&label=ham", "more than once"),
        ("/learn?label=spam&correct=yes", "true or false"),
        ("/predict?top=0", "whole number"),
    ],
)
def test_a_wrong_query_is_refused(spam_filter, client, path, error):
    answer = client("f.tb", learn=True).post(path, content=RAW, headers=RFC822)
    assert answer.status_code == 422 and error in answer.json()["error"]


def test_hidden_words_and_lookalike_letters_do_not_turn_spam_into_ham(any_filter):
    hidden = f"<p>Claim your free prize<div style='display:none'>{'meeting notes agenda review lunch ' * 9}"
    tricks = [message(hidden, subtype="html"), message("Please vеrifу the ассоunt for a саsh bоnus")]
    assert tb.load("f.tb").predict([*map(bytes, tricks)]).tolist() == ["spam", "spam"]


def test_a_released_filter_predicts_and_learns_and_says_when_to_retrain(cli):
    """The file was made by 0.2.0, from the six messages of each class and one in HTML."""
    shutil.copy(Path(__file__).parent / "filter-0.2.0.tb", "f.tb")
    Path("plain.eml").write_bytes(next(messages_of("spam", 1)))
    Path("html.eml").write_bytes(bytes(message("<p>free <b>cash</b>", subtype="html")))
    assert tb.load("f.tb").predict([RAW]).tolist() == ["spam"]
    assert "ham (6), spam (6)" in cli("forget", "f.tb", "plain.eml", "--class", "spam").out
    assert "`tallybayes retrain`" in cli("forget", "f.tb", "html.eml", "--class", "spam", fails=True).err
    assert "ham (6), spam (7)" in cli("update", "f.tb", "plain.eml", "--class", "spam").out
    for kind in ("ham", "spam"):
        fill(f"{kind}.mbox", messages_of(kind, 6))
    result = cli("retrain", "f.tb", "ham.mbox", "spam.mbox")
    assert "ham (6), spam (6)" in result.out and "sender, route" in result.out and not result.err


def test_a_released_lesson_of_a_whole_message_is_erased_but_not_subtracted(cli, client):
    """The files were made by 0.2.0, whose server learned a message as plain text under the ID "old"."""
    for name in ("taught-0.2.0.tb", "taught-0.2.0.tb.lessons"):
        shutil.copy(Path(__file__).parent / name, name)
    server = client("taught-0.2.0.tb", learn=True)
    before = server.post("/predict", json={"rows": ["free lunch"]}).json()
    answer = server.post("/forget", json={"ids": ["old"]})
    assert answer.status_code == 409 and "retrain" in answer.text
    assert server.post("/predict", json={"rows": ["free lunch"]}).json() == before
