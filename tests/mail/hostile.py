"""Messages that are made to cost a reader time or memory. Each function of `MESSAGES` returns one."""

import base64

MB = 2**20


def html(body):
    return b"Subject: Hi\nContent-Type: text/html; charset=utf-8\n\n" + body.encode()


def text(body, headers=""):
    return f"From: a@example.org\nSubject: Hi\n{headers}\n".encode() + body


def mixed(*parts, boundary=b"b"):
    head = b"Subject: Hi\nContent-Type: multipart/mixed; boundary=%s\n\n" % boundary
    return head + b"".join(b"--%s\n%s\n" % (boundary, each) for each in parts) + b"--%s--\n" % boundary


def header(name, value):
    return f"{name}: {value}\nTo: b@example.org\n\nHello".encode()


def nested(body, depth):
    heads = (b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (n, n) for n in range(depth))
    return b"Subject: Hi\n" + b"".join(heads) + b"\n" + body


def attached_in_base64(depth):
    message = text(b"word " * 20_000)
    for _ in range(depth):
        head = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
        message = head + base64.encodebytes(message)
    return message


UTF8 = "Content-Type: text/plain; charset=utf-8\n"
MESSAGES = {
    "unclosed fonts": lambda: html("<p>" + "".join(f"<font size={n}>" for n in range(3000)) + "<p>x" * 3000),
    "a long link in many paragraphs": lambda: html(f"<p><a href={'x' * 500_000}>" + "<p>x" * 10_000),
    "deep parts": lambda: mixed(*[html("<div>" * 52_000)] * 120),
    "many attributes": lambda: html("<p " + " ".join(f"a{n}" for n in range(200_000)) + ">x"),
    "short attributes": lambda: html("<p " + "a " * MB),
    "many bodies": lambda: html("".join(f"<body a{n}>" for n in range(100_000))),
    "options": lambda: html("<select><button><selectedcontent></button>" + "<option selected>x" * 100_000),
    "stray end tags": lambda: html("<svg>" + "<g>" * 6000 + "</x>" * 300_000),
    "templates": lambda: html("<template><table><td>" * 100_000),
    "open markup": lambda: mixed(*(html(each * 50_000) for each in ("<", "<!--", "<a b='", "<style", "</"))),
    "unclosed scripts": lambda: html("<script </script" * 100_000),
    "long styles": lambda: html('<p style="' + "a:b;font:1 ;\\41/*" * 100_000 + '">x'),
    "many styles": lambda: html('<p style="color:#fff;font-size:1em;height:0;left:1px">x' * 30_000),
    "spaces": lambda: html(("&#32;" * 100_000 + "<i> ") * 3),
    "stars": lambda: header("Subject", "*" * 100_000),
    "encoded words": lambda: header("Subject", "=?utf-8?q?a?= " * 100_000),
    "unknown charsets": lambda: mixed(*[header("Content-Type", "a/b; name=" + "=?x?q?=E9?=." * 200)] * 200),
    "semicolons": lambda: header("Content-Type", 'text/plain; name="' + ";" * 500_000),
    "long boundaries": lambda: mixed(*(mixed(b"x", boundary=b"%d" % n * 600) for n in range(200))),
    "punycode": lambda: text(
        b"a" * 300_000 + b"-" + b"9" * 300_000, "Content-Type: text/plain; charset=punycode\n"
    ),
    "many headers": lambda: b"From:a\n" * 3_000_000 + b"\nHello",
    "many hops": lambda: header("Received", "from " + "a." * 5000).split(b"To")[0] * 1000 + b"\nHello",
    "parts of headers": lambda: mixed(*[b"a:\n" * 30_000] * 200),
    "broken headers": lambda: mixed(*[b"a\n" * 40_000] * 200),
    "many parts": lambda: mixed(*[b""] * 1_000_000),
    "nested parts": lambda: nested(b"\n--b" * 4_000_000, 3000),
    "nested messages": lambda: b"Content-Type: message/rfc822\n\n" * 100_000,
    "nested base64": lambda: attached_in_base64(16),
    "padding": lambda: (
        b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n" + b"YQ==" * 4 * MB
    ),
    "empty lines": lambda: text(b"\n" * 40 * MB),
    "40 MB": lambda: text(b"some words to read\n" * 2_200_000),
    "20 MB of cp1252": lambda: text("€€€ “é” ".encode("cp1252") * 2_600_000),
    "distinct words": lambda: text(" ".join(map(str, range(2_000_000))).encode()),
    "accents": lambda: text(("a" + "\u0301" * 100_000 + "\u0316" * 100_000).encode(), UTF8),
    "double accents": lambda: mixed(*[text(("\u0f73" * 60_000).encode(), UTF8)] * 5),
    "misnested tags": lambda: html("<div>" * 4000 + ("<b>" + "<li>" * 18 + "</b>") * 1000),
    "ligatures": lambda: mixed(*[text(("\ufdfa" * 9000).encode(), UTF8)] * 100),
    "look-alikes": lambda: text(("аb " * MB).encode(), UTF8),
    "links": lambda: text(b"://" * MB) + b"".join(b" http://%d.example" % n for n in range(100_000)),
    "escaped hosts": lambda: text(b"".join(b"://%d" % n + b"%ff" * 80 for n in range(5000))),
}
