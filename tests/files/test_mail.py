import gzip
import io
import mailbox
import random
import sys
from contextlib import closing

import pytest
from mail.messages import message

from tallybayes._files import Hints, expand_paths, mailboxes, open_source


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("name", "count"), [("a.eml", 1), ("a", 1), ("a.mbox", 2), ("a", 2)])
def test_any_line_end_is_read_and_a_time_in_a_body_starts_no_message(read, end, name, count):
    body = "hello\n\nFrom 10:30:00 to noon we meet\nok\n"
    postmark = "From a@b Mon Jan  1 00:00:00 2024\n" * (count > 1)
    reading = read((f"{postmark}From: a@b\nSubject: Hi\n\n{body}\n" * count).replace("\n", end), name)
    assert reading.column("subject") == ["Hi"] * count
    assert [each.split() for each in reading.column("body")] == [body.split()] * count


def test_a_maildirs_subfolders_are_named_and_read_by_their_own_paths(read, tmp_path):
    path = saved_as("Maildir", tmp_path, [message()])
    assert read(path).notes == ""
    mailbox.Maildir(path).add_folder("Junk").add(message(subject="Win"))
    inbox, junk = read(path), read(path / ".Junk")
    assert inbox.column("subject") == ["Hi"] and f"such as {path / '.Junk'}" in inbox.notes
    assert (junk.column("subject"), junk.source.class_name, junk.notes) == (["Win"], "Junk", "")


def test_a_statement_that_gives_its_period_is_no_mail(read):
    content = "From: 1 May\nTo: 31 May\n\npayee,amount,kind\nshop,5,food\n"
    assert read(content, "statement.txt", label="kind").column("kind") == ["food"]


def saved_as(kind, folder, messages):
    path = folder / "spam"
    if kind == "folder":
        path.mkdir()
        for number, each in enumerate(messages):
            (path / f"{number}.eml").write_bytes(bytes(each).replace(b"\n", b"\r\n"))
        return path
    box = mailbox.Maildir(path) if kind == "Maildir" else mailbox.mbox(path)
    for each in messages:
        box.add(each)
    box.close()
    if kind == "Maildir":
        (path / "tmp" / "undelivered").write_bytes(bytes(message()))
        (path / "dovecot.index").touch()
    if kind == "blank first line":
        path.write_bytes(b"\n" + path.read_bytes())
    if kind == "gzip":
        (path := folder / "spam.mbox.gz").write_bytes(gzip.compress((folder / "spam").read_bytes()))
    return path


@pytest.mark.parametrize("kind", ["mbox", "gzip", "Maildir", "folder", "blank first line"])
def test_every_store_gives_the_same_rows_and_is_named_as_its_class(read, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(mailboxes, "PARSED_BYTES", 50)
    path = saved_as(kind, tmp_path, [message(subject=f"No {i}") for i in range(5)])
    assert expand_paths([str(path)]) == [str(path)]
    reading = read(path)
    assert (reading.source.class_name, reading.source.label) == ("spam", None)
    assert sorted(reading.column("subject")) == [f"No {i}" for i in range(5)]
    assert {tuple(body.split()) for body in reading.column("body")} == {("Hello", "From", "here", "on")}
    assert set(reading.source.sample()["message_id"]) == {"<1@example.org>"}


def test_a_folder_of_mailboxes_stands_for_them(tmp_path):
    saved_as("gzip", tmp_path, [message(), message()])
    assert expand_paths([str(tmp_path)]) == [str(tmp_path / "spam"), str(tmp_path / "spam.mbox.gz")]


@pytest.mark.parametrize("envelope", [b"", b"From zoe Thu Jan  1 00:00:00 1970\n"])
def test_one_message_on_standard_input_is_one_row(monkeypatch, envelope):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(envelope + bytes(message()))))
    with closing(open_source("-", Hints(expected=["text"]))) as source:
        (text,) = source.sample()["text"]
        assert "Hi\nHello\nFrom here on\n" in text
        assert source.class_name is None


def test_a_filter_answers_once_for_whatever_arrives(cli, save):
    for name in ("ham", "spam"):  # as Apple Mail exports them
        box = b"From a Thu Jan  1 00:00:00 1970\n%s\n" % bytes(message(name))
        save(
            {
                f"boxes/{name}.mbox/mbox": box + box.replace(b"Subject: ", b"Subject: Re: "),
                f"boxes/{name}.mbox/table_of_contents": b"\0",
            }
        )
    assert "ham (2), spam (2)" in cli("train", "boxes", "-o", "m.tb").out
    assert "no column 'kind'" in cli("train", "boxes/*", "--label", "kind", "-o", "x.tb", fails=True).err
    save(
        {
            "new/1": "Subject: Hi\n\nspam\nspam\n",
            "new/2": gzip.compress(b"x" * 99)[:-9],
            "t": "message\nham\nspam\n",
        }
    )
    for path, classes in {"new/1": ["spam"], "new": ["spam", "ham"], "t": ["ham", "spam"]}.items():
        assert [line.split(",")[0] for line in cli("predict", "m.tb", path).out.splitlines()[1:]] == classes


def test_a_model_of_stored_mail_still_gets_it_as_stored(read, save):
    folder = save({"ham/1": bytes(message())})
    assert read(folder, expected=["text"]).rows == [[bytes(message()).decode(), "ham"]]
    assert read(folder).column("subject") == ["Hi"]


def test_no_malformed_message_stops_a_run(read):
    whole = message("<p>café", "é" * 50, subtype="html", cte="base64")
    whole.add_alternative("text", charset="utf-16")
    draw, broken = random.Random(0), []
    for _ in range(200):
        data = bytearray(bytes(whole))
        for _ in range(8):
            data[draw.randrange(len(data))] = draw.choice(b'\0\xff\n=?;"*:')
        broken.append(bytes(data))
    broken.append(b"Content-Type: message/rfc822\n\n" * 2000)
    broken.append(b"Subject: =?utf-7?q?+2D0-?=\nContent-Type: text/plain; charset=hex\n\n\xff")
    content = b"".join(b"From a Thu Jan  1 00:00:00 1970\n%s\n" % each for each in broken)
    assert len(read(content, "spam.mbox").rows) == len(broken)


POSTMARK = "From a@example.org Mon Jan  1 00:00:00 2024\n"


@pytest.mark.parametrize(
    ("headers", "kept"),
    [
        ("X-Mozilla-Status: 0001\n", True),
        ("X-Mozilla-Status: 0009\n", False),
        ("X-UIDL: 7\nX-Mozilla-Status: 100B\nReceived: by b\n", False),
        ("X-Mozilla-Status: 0000\nX-Mozilla-Status: 0008\n", True),
        ("Received: by b\nX-Mozilla-Status: 0008\n", True),  # The sender wrote this one.
        ("X-Status: AD\n", False),
        ("X-Status: AF\n", True),
    ],
)
def test_a_deleted_message_of_an_mbox_is_skipped(read, headers, kept):
    content = (
        f"{POSTMARK}{headers}Subject: first\n\nx\n\n{POSTMARK}Subject: second\n\nX-Mozilla-Status: 0008\n"
    )
    assert read(content, "Inbox").column("subject") == ["first"] * kept + ["second"]


@pytest.mark.parametrize("path", ["Junk", "Junk/cur"])
def test_a_trashed_message_of_a_maildir_is_skipped(read, save, path):
    names = ["1.host:2,ST", "2.host:2,S", "3.host,S=9:2,FRTa", "4.HOST:2,", "5.host!2,T"]
    folder = save({f"Junk/cur/{name}": bytes(message(subject=name[0])) for name in names})
    (folder / "Junk" / "new").mkdir()
    assert read(folder / path).column("subject") == ["2", "4"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("chunk", [50, 2**21])
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(("error", "whole"), [(0, True), (-12, False), (12, False), (10**7, False)])
def test_a_content_length_is_followed_if_it_is_right(read, monkeypatch, end, chunk, last, error, whole):
    monkeypatch.setattr(mailboxes, "PARSED_BYTES", chunk)
    body = f"{'See below. ' * 400}\n\n{POSTMARK}Subject: quoted\n\nThis is the end of it.\n".replace(
        "\n", end
    )
    head = f"{POSTMARK}Subject: outer\nContent-Length: {len(body) + error}\n\n".replace("\n", end)
    other = f"{POSTMARK}Subject: other\n\nHello\n\n".replace("\n", end)
    subjects = read(other + head + body + end + other * (not last), "a.mbox").column("subject")
    assert subjects == ["other", "outer", *["quoted"] * (not whole), *["other"] * (not last)]


def test_apple_mails_property_list_is_not_read(read):
    own = "Subject: Lunch\nTo: b@example.org\n\nAt noon\n"
    plist = '<?xml version="1.0"?>\n<!DOCTYPE plist PUBLIC "" "http://www.apple.com/a">\n<plist></plist>\n'
    reading = read(f"{len(own):<10}\n{own}{plist}", "1.emlx")
    assert (reading.column("body"), reading.column("link_hosts")) == (["At noon"], [""])


def test_a_message_past_the_limit_is_cut_and_the_next_is_read(read, monkeypatch):
    monkeypatch.setattr(mailboxes, "MESSAGE_BYTES", 5000)
    monkeypatch.setattr(mailboxes, "PARSED_BYTES", 1000)
    reading = read("".join(f"{POSTMARK}Subject: {n}\n\n" + "word\n" * n for n in (1, 50_000, 2)), "a.mbox")
    assert reading.column("subject") == ["1", "50000", "2"]
    assert 4000 < len(reading.column("body")[1]) < 10_000


@pytest.mark.parametrize("kind", ["Maildir", "mbox"])
def test_an_emptied_mailbox_stops_no_update(cli, tmp_path, kind):
    box = mailbox.Maildir if kind == "Maildir" else mailbox.mbox
    for name in ("Inbox", "Junk"):
        with closing(box(tmp_path / name)) as opened:
            opened.add(message(name))
    cli("train", "Inbox", "Junk", "-o", "m.tb")
    with closing(box(tmp_path / "Junk")) as opened:
        opened.clear()
    result = cli("update", "m.tb", "Inbox", "Junk")
    assert "0 new, 0 moved, 1 known" in result.out and not result.err


def test_a_message_that_is_moved_during_a_run_is_passed_over(tmp_path):
    path = saved_as("Maildir", tmp_path, [message("one"), message("two")])
    with closing(open_source(str(path), Hints())) as source:
        next((path / "new").iterdir()).unlink()
        assert source.sample().height == 1


def test_a_folder_of_mailboxes_may_hold_an_emptied_one(tmp_path):
    saved_as("mbox", tmp_path, [message(), message()])
    (tmp_path / "Trash").touch()
    assert expand_paths([str(tmp_path)]) == [str(tmp_path / "spam")]


def test_an_mbox_may_hold_the_postmark_that_a_message_came_with(read):
    reading = read(f"{POSTMARK}>{POSTMARK}From: a@b\nSubject: Hi\n\nx\n\n" * 2, "Inbox")
    assert (reading.source.class_name, reading.column("subject")) == ("Inbox", ["Hi", "Hi"])
