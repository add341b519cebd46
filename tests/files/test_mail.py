import gzip
import io
import mailbox
import random
import sys
from contextlib import closing
from email.message import EmailMessage

import pytest

from tallybayes._files import Hints, expand_paths, mail, open_source
from tallybayes._files.mail import message_cells


def message(body="Hello\nFrom here on", subject="Hi", **content):
    made = EmailMessage()
    made["From"], made["Subject"], made["Message-ID"] = "Zoë <zoe@example.org>", subject, "<1@example.org>"
    made.set_content(body, **content)
    return made


@pytest.mark.parametrize("transfer", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize(("text", "charset"), [("café", "latin-1"), ("привет", "koi8-r"), ("你好", "gb2312")])
def test_transfer_encodings_charsets_and_headers_are_decoded(transfer, text, charset):
    cells = message_cells(bytes(message(text, f"Re: {text}", charset=charset, cte=transfer)))
    assert (cells["subject"], cells["body"].strip()) == (f"Re: {text}", text)
    assert cells["sender"] == "Zoë <zoe@example.org>"


def test_html_is_reduced_to_what_a_reader_sees_and_where_it_links():
    html = """<style>p {color: red}</style><script>run()</script>
    <p>Ch<!-- x -->e<b>ap</b> &amp; good</p>now<br>
    <a href="https://bank.example@Shop.example/x">here</a>"""
    cells = message_cells(bytes(message(html, subtype="html")))
    assert cells["body"].split() == ["Cheap", "&", "good", "now", "here"]
    assert cells["link_hosts"] == "shop.example"


def test_attachments_and_verdicts_are_no_evidence():
    plain, marked = message(), message(subject="***SPAM*** [Spam?] Hi")
    marked["X-Spam-Status"], marked["X-Bogosity"] = "Yes, score=9", "Spam"
    assert message_cells(bytes(marked)) == message_cells(bytes(plain))
    marked.add_attachment("secret")
    marked.add_attachment(message("secret"))
    marked.add_attachment(b"secret", "application", "pdf")
    cells = message_cells(bytes(marked))
    assert "secret" not in str(cells) and "application/pdf" in cells["content_type"]


@pytest.mark.parametrize(
    ("data", "subject", "body"),
    [
        ("Subject: да\nContent-Type: text/plain; charset=koi8-r\n\nнет".encode("koi8-r"), "да", "нет"),
        ("Subject: =?utf-8?q?a=C3?=\n =?utf-8?q?=A9b?= café\n\nx".encode(), "aéb café", "x"),
        (b"Received: by\nbroken line\nSubject: Re: [SPAM] Hi\nX-Spam-Flag: YES\n\nx", "Re: Hi", "x"),
        (b"Subject: Hi\nno blank line", "Hi", "no blank line"),
        (b"Content-Transfer-Encoding: BASE64 \n\naGVsbG8=", "", "hello"),
        (
            b"Content-Type: multipart/mixed; boundary=x\n\n--x\nContent-Type: text/csv; name=a\n\nb\n--x--",
            "",
            "",
        ),
    ],
)
def test_mail_that_bends_the_rules(data, subject, body):
    cells = message_cells(data)
    assert (cells["subject"], cells["body"]) == (subject, body)


@pytest.mark.parametrize("declared", ["", "; charset=us-ascii", "; charset=unknown-8bit"])
@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("Grüße café für Sie", "latin-1"),
        ("Grüßen", "latin-1"),  # whose six bytes are valid UTF-16 too
        ("£5 off", "utf-8"),
        ("Привет мир, как ваши дела", "cp1251"),
    ],
)
def test_text_with_no_usable_charset_keeps_its_letters(declared, text, charset):
    cells = message_cells(f"Subject: {text}\nContent-Type: text/plain{declared}\n\n{text}".encode(charset))
    assert (cells["subject"], cells["body"]) == (text, text)


def test_html_and_multipart_headers_with_no_mime_charset_keep_their_letters():
    html = 'Content-Type: text/html\n\n<meta charset="windows-1251"><p>Привет мир</p>'
    assert message_cells(html.encode("cp1251"))["body"].strip() == "Привет мир"
    parts = "Subject: Grüße\nContent-Type: multipart/mixed; boundary=x\n\n--x\n\nHi\n--x--"
    assert message_cells(parts.encode("latin-1"))["subject"] == "Grüße"


@pytest.mark.parametrize("kind", [b"message/rfc822", b"text/plain"])
def test_a_spamassassin_report_is_read_as_the_message_that_it_wraps(kind):
    original = bytes(message("<p>Café pills", subtype="html"))
    wrapped = (
        b"Subject: Report\nContent-Type: multipart/mixed; boundary=x\n\n--x\n\nThis is spam\n--x\n"
        b"Content-Type: %s; x-spam-type=original\nContent-Disposition: attachment\n\n%s\n--x--\n"
    )
    assert message_cells(wrapped % (kind, original)) == message_cells(original)


@pytest.mark.parametrize(
    "link", ["http&#58;//evil.example/", "http&colon;&sol;/&#x65;vil.example", "http://%65vil.example"]
)
def test_an_escaped_link_gives_its_host(link):
    cells = message_cells(bytes(message(f'<a href="{link}">x</a>', subtype="html")))
    assert cells["link_hosts"] == "evil.example"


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
    monkeypatch.setattr(mail, "PARSED_BYTES", 50)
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
