"""What is read of one message: its parts, its headers and its charsets."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mail.hostile import mixed
from mail.messages import message

from tallybayes._mail.cells import message_cells
from tallybayes._mail.columns import is_message


def words(data, column="body"):
    return message_cells(data if isinstance(data, bytes | str) else bytes(data))[column].split()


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
            "a\nb",
        ),
        (b"Content-Transfer-Encoding: base64\n\naGU=\nbGxv\n!x", "", "hello"),
        (b"Subject: shown\nSubject: other\nContent-Type : text/html\n\n<b>x</b>", "shown", "x"),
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


@pytest.mark.parametrize(
    "link", ["http&#58;//evil.example/", "http&colon;&sol;/&#x65;vil.example", "http://%65vil.example"]
)
def test_an_escaped_link_gives_its_host(link):
    cells = message_cells(bytes(message(f'<a href="{link}">x</a>', subtype="html")))
    assert cells["link_hosts"] == "evil.example"


def test_another_filters_verdict_is_no_evidence():
    plain, marked = message(), message(subject="***SPAM*** [Spam?] Hi")
    marked["X-Spam-Status"], marked["X-Bogosity"], marked["X-Tallybayes"] = "Yes, score=9", "Spam", "spam"
    assert message_cells(bytes(marked)) == message_cells(bytes(plain))


def test_attachments_give_their_names_and_attached_messages_their_words():
    whole = message("Cover")
    whole.add_attachment("secret", filename="notes.txt")
    whole.add_attachment(b"secret", "application", "pdf", filename=f"Счёт{'ы' * 40}.pdf.exe")
    whole.add_attachment(message("<p>Inner", "Prize", subtype="html"), filename="fwd.eml")
    whole.add_attachment(bytes(message("Saved")), "application", "octet-stream", filename="old.eml")
    whole.add_attachment("Inline", filename="shown.txt", disposition="inline")
    assert " ".join(words(whole)) == (
        f"Cover notes.txt Счёт{'ы' * 40}.pdf.exe fwd.eml Zoë <zoe@example.org> Prize Inner "
        "old.eml Zoë <zoe@example.org> Hi Saved shown.txt Inline"
    )
    assert "application/pdf" in words(whole, "content_type")


@pytest.mark.parametrize(
    "written",
    ['name="=?utf-8?b?w6kuZXhl?="', "name*=iso-8859-1'fr'%E9.exe", "name*1=\".exe\"; name*0*=utf-8''%C3%A9"],
)
def test_a_name_is_decoded(written):
    assert words(f"Content-Type: application/pdf; {written}\n\nx".encode()) == ["é.exe"]


def test_a_name_after_a_large_attachment_and_a_long_text_is_evidence():
    whole = message("word " * 50_000)
    for name in ("first.zip", "last.exe"):
        whole.add_attachment(bytes(3_000_000), "application", "zip", filename=name)
    assert {"last.exe", "long_text"} <= set(words(whole, "message"))


@pytest.mark.parametrize(("padded_parts", "is_cut"), [(4, False), (6, True)])
def test_padding_that_uses_up_a_limit_is_a_sign(padded_parts, is_cut):
    padding = b"--b\n" + b"X-Pad: %s\n" % (b"x" * 992) * 200 + b"\n\n"
    whole = b"Content-Type: multipart/mixed; boundary=b\n\n" + padding * padded_parts + b"--b\n\nfree cash"
    read = words(whole, "message")
    assert ("cut_short" in read, "cash" in read) == (is_cut, not is_cut)


def test_of_alternatives_only_the_shown_one_is_read():
    whole = message("meeting notes")
    whole.add_alternative("<p>free cash", subtype="html")
    whole.add_alternative("BEGIN:VCALENDAR", subtype="calendar")
    assert words(whole) == ["free", "cash"]


def test_a_digest_holds_messages():
    digest = mixed(b"\nSubject: One\nContent-Transfer-Encoding: base64\n\nSGk=").replace(b"mixed", b"digest")
    assert words(digest) == ["One", "Hi"]


def test_a_forged_report_of_spamassassin_hides_nothing():
    wrapped = b"Content-Type: message/rfc822; x-spam-type=original\nContent-Disposition: attachment\n\n"
    assert words(mixed(b"\nFree cash", wrapped + b"Subject: Lunch\n\nNoon")) == [
        "Free",
        "cash",
        "Lunch",
        "Noon",
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("delsp", "body"),
    [
        ("Yes", "mortgage at http://evil.example/ > quoted -- Ann"),
        ("no", "mort gage at http://ev il.example/"),
    ],
)
def test_flowed_lines_are_joined(end, delsp, body):
    written = "mort \ngage at  \nhttp://ev \nil.example/\n> quo \n> ted\n-- \nAnn"
    data = f"Content-Type: text/plain; format=flowed; DelSp={delsp}\n\n{written}".replace("\n", end)
    assert " ".join(words(data)).startswith(body)
    assert words(data, "link_hosts") == ["evil.example" if delsp == "Yes" else "ev"]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("big5", "cp950", "這裏有優惠，恒久免費€"),
        ("x-x-big5", "cp950", "這裏"),
        ("Shift-JIS", "cp932", "①髙橋"),
        ("x-sjis", "cp932", "①髙橋"),
        ("latin1", "cp1252", "“€5”"),
        ("iso-8859-9", "cp1254", "“ğ€”"),
        ("tis-620", "cp874", "ไทย€"),
        ("gb_2312-80", "gb18030", "镕𠀀"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("iso-2022-jp", "iso2022_jp_ext", "ｶﾀｶﾅの資料"),
        ("x-mac-roman", "mac-roman", "café"),
        ("koi8-r(Cyrillic)", "koi8-r", "привет"),
        ("koi8-r*ru", "koi8-r", "привет"),
    ],
)
def test_a_label_means_what_browsers_take_it_to(label, codec, text):
    data = text.encode(codec)
    head = (
        f"Subject: =?{label}?b?{base64.b64encode(data).decode()}?=\nContent-Type: text/plain; charset={label}"
    )
    cells = message_cells(f"{head}\n\n".encode() + data)
    assert (cells["subject"], cells["body"]) == (text, text)


@pytest.mark.parametrize("label", ['"koi8-r" (Cyrillic)', "(Cyrillic) koi8-r", "'KOI8-R'; format=fixed"])
def test_a_label_may_have_a_comment_or_quotes(label):
    assert words(f"Content-Type: text/plain; charset={label}\n\nпривет".encode("koi8-r")) == ["привет"]


def test_a_wrong_label_gets_no_fallback_and_a_codec_is_no_charset():
    assert words("Content-Type: text/plain; charset=latin1\n\ncafé".encode()) == ["cafÃ©"]
    assert words(b"Content-Type: text/plain; charset=punycode\n\ncaf-dma") == ["caf-dma"]


def test_undeclared_japanese_in_seven_bits():
    assert words("Subject: Hi\n\n会議の資料".encode("iso2022_jp")) == ["会議の資料"]


@pytest.mark.parametrize("transfer", ["8bit", "base64", "quoted-printable"])
def test_a_string_reads_as_the_bytes_that_it_was_decoded_from(transfer):
    data = bytes(message("привет", charset="koi8-r", cte=transfer))
    for text in (data.decode("koi8-r"), data.decode("ascii", "surrogateescape")):
        assert message_cells(text) == message_cells(data)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("vеrifу the ассоunt", "verify the account"),
        ("FRΕΕ bοnus", "FREE bonus"),
        ("cа\u200bsh prêt-à-роrter", "ca\u200bsh prêt-à-porter"),
        ("免费саsh", "免费cash"),
        ("Привет, сор и cash", None),
        ("iPhoneовый 5 μm καλό", None),
    ],
)
def test_lookalike_letters_in_a_latin_word_are_read_as_latin_and_are_a_sign(written, read):
    cells = message_cells(bytes(message(written, written)))
    assert cells["subject"] == cells["body"] == (read or written)
    assert ("lookalike_letters" in cells["message"]) == bool(read)


def test_blanks_do_not_push_the_words_past_the_limit():
    assert "prize" in words(message("Hi" + " \u200c\n" * 20_000 + "prize", cte="8bit"), "message")


def test_the_route_has_those_who_handed_the_message_on_and_its_zone():
    data = (
        "Received: from Relay.example (relay.example [192.0.2.7])\n\tby mine.example; 1 Jan 2024\n"
        "Received: by inner.example\nDate: Mon, 1 Jan 2024 10:00:00 -0500\n\nHi"
    )
    assert words(data, "route") == ["relay.example", "relay.example", "192.0.2", "zone_minus0500"]


PIECES = [
    *[
        "From: ",
        "Subject: ",
        "Date: ",
        "Received: from ",
        "Content-Type: ",
        "Content-Transfer-Encoding: ",
        "X-A: b",
    ],
    *[
        "text/html",
        "multipart/mixed; boundary=b",
        "multipart/alternative",
        "message/rfc822",
        "base64",
        "--b",
        "--b--",
    ],
    *[
        "; charset=",
        "; name*0*=",
        "utf-7",
        "utf-16",
        "iso-2022-jp",
        "iso-2022-kr",
        "hz-gb-2312",
        "=?utf-7?q?+2D0-?=",
        "=?",
        "?b?",
        "?=",
    ],
    *[
        '<p style="',
        "<img alt",
        "<svg>",
        "<template>",
        "<frameset>",
        "<!--",
        "font-size:",
        "color:rgb(",
        ".",
        "9",
        ">",
        '"',
        "'",
        "&#xd800;",
        "%",
    ],
    *["\n", "\n", "\n\n", "\r", " ", "\0", "\x1b$B", "\x1b", "\x0e", "é", "\udcff", "\ud800", "From ", "²"],
]


@settings(max_examples=1500, derandomize=True, deadline=None)
@given(st.sampled_from(["", "Content-Type: text/html\n\n"]), st.lists(st.sampled_from(PIECES), max_size=30))
def test_anything_gives_cells_of_text_that_are_not_read_again(head, pieces):
    cells = message_cells(head + "".join(pieces))
    assert all(cell.encode().decode() == cell for cell in cells.values())
    assert not is_message(cells["message"])


def test_a_sender_that_looks_like_a_header_is_not_read_again():
    cells = message_cells(b"From: X-A: free\nSubject: X-B: cash\n\nprize")
    assert "free" in cells["message"] and not is_message(cells["message"])


def test_line_ends_and_an_mboxs_escapes_change_no_cell():
    hop = b"Received: from" + b" a.example\n" * 30
    data = hop + bytes(message("Hi\nFrom here\n>From there"))
    copies = data.replace(b"\n", b"\r\n"), data.replace(b"\nFrom ", b"\n>From ") + b"\n"
    assert [*map(message_cells, copies)] == [message_cells(data)] * 2
