"""Which words of some HTML are seen, beside what Chromium shows."""

import json
import os
import shutil
import subprocess
from html import escape, unescape

import pytest
from mail.hostile import html

from tallybayes._mail.cells import message_cells

CHROMIUM = shutil.which("chromium")
# Chromium's `innerText` leaves out the hidden text of these, so it can judge them.
STRUCTURES = [
    ("a <div style='display:none'>b <p style='display:block'>c</div> d", "a d"),
    ("a <span hidden>b</span> <span hidden style='display:inline'>c</span>", "a c"),
    ("<p style='visibility:hidden'>a <b style='visibility:visible'>b</b>", "b"),
    ("<p STYLE=' DISPLAY : NONE !important; display:block'>a<p>b", "b"),
    ("<p style='display:none; display:block'>a", "a"),
    ("<p style='dis\\70 lay:/* x */n\\6f ne'>a<p style='displa&#121;:none'>b<p>c", "c"),
    ("<p style='color:red' style='display:none'>a", "a"),
    ("<ul><li hidden>a<li>b</ul><table><tr><td hidden>c<td>d</table>", "b d"),
    ("<table hidden>a<tr><td>b</table>", "a"),
    ("<div hidden/>a</div>b<br hidden> c", "b c"),
    ("<div hidden><table><td></div>a</table></div>b", "b"),
    ("<title>a</title><style>b</style><script>if (c<d) e('</p>')</script><template>f</template>g", "g"),
    ("<!-->a <!--->b <!-- <p> --!>c <![if x]>d <?e?>f < g <p title='>' hidden>h", "a b c d f < g"),
    ("fr<span style='display:none'>xx</span>ee <font hidden>a</font>c<i></i>ash", "free cash"),
    ("a<dialog>b</dialog><datalist>c</datalist><video>d</video> <noembed>e</noembed>", "a"),
    ("<b hidden><p>a</b>b <a hidden>c<a href=d>e", "b e"),
    ("<font style='display:none'><div>a</font></div>b", "b"),
    ("<b hidden><table><td>a</b>b</table></b>c", "c"),
    ("<style/>a</style><p style='display:none!x'>b<p style='font-family:\"c;display:none;\"'>d", "b d"),
    (
        "a<main>b</main>c<a style='display:block'>d</a>V<div style='display:inline'>ia</div>gra",
        "a b c d Viagra",
    ),
    ("<xmp><!--</xmp>a", "<!-- a"),
    ("a <svg><desc>b</desc><title/></svg> c", "a c"),
]
HIDING = [
    "font-size:0", "font-size:1px", "font-size:.01em", "font:0/0 a", "opacity:0", "opacity:.01",
    "color:transparent", "color:rgba(0,0,0,0)", "color:#FEFEFE", "color:red;background:#f00",
    "color:#ffffff00", "position:absolute;right:9999px", "margin-top:-9999px", "clip-path:inset(100%)",
    "max-height:0;overflow:hidden", "width:1px;overflow:hidden", "position:absolute;left:-9999px",
    "text-indent:-100em", "transform:scale(0)", "position:absolute;clip:rect(0,0,0,0)",
]  # fmt: skip
HARMLESS = [
    "font-size:8px", "font-size:small", "font:bold 12px/0 a", "opacity:.5", "height:0", "left:-9999px",
    "color:#999", "color:white;background-color:#000", "color:#fff;background:url(a.png)", "line-height:0",
    "overflow:hidden;width:1%", "margin-left:-20px", "x-display:none", "font-size:-1px",
    "color:initial;background:initial", "display:inline;height:0;overflow:hidden",
]  # fmt: skip


def seen(markup):
    return " ".join(message_cells(html(markup))["body"].split())


def signs(markup):
    return [word for word in message_cells(html(markup))["message"].split() if word.startswith("hidden_")]


@pytest.mark.parametrize(("markup", "text"), STRUCTURES)
def test_hidden_elements_are_not_read(markup, text):
    assert seen(markup) == text


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_chromium_shows_the_same_words(tmp_path):
    frames = "".join(f'<iframe srcdoc="{escape(markup)}"></iframe>' for markup, _ in STRUCTURES)
    script = (
        "onload = () => document.body.textContent = JSON.stringify("
        "[...document.querySelectorAll('iframe')].map(frame => frame.contentDocument.body.innerText))"
    )
    (page := tmp_path / "page.html").write_text(f"<script>{script}</script><body>{frames}")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dumped = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    shown = json.loads(unescape(dumped.partition("<body>")[2].partition("</body>")[0]))
    assert [" ".join(each.split()) for each in shown] == [text for _, text in STRUCTURES]


@pytest.mark.parametrize("style", HIDING + HARMLESS)
def test_text_that_its_style_hides_is_not_read_and_is_a_sign(style):
    markup = f'<p>free</p><div style="{style}"><b>meeting</b></div>'
    assert (seen(markup), signs(markup)) == (
        ("free", ["hidden_text"]) if style in HIDING else ("free meeting", [])
    )


@pytest.mark.parametrize(
    "markup",
    [
        '<td style="font-size:0px"> <div style="font-size:13px">news</div>&nbsp;</td>',
        '<table bgcolor="#003366"><td><font color="white">news</font></table>',
        '<body text="white" background="sky.gif">news',
        '<style>body {background: black}</style><p style="color:white">news',
        '<body bgcolor=#003><div style="background:rgba(255,255,255,.15);color:#fff">news',
        '<table><td style="height:1px;overflow:hidden">news',
        f'<img src="data:image/png;base64,{"A" * 2**21}">news',
        '<p style="color:white"><a href="a">news</a>',
        '<p>news</p><div hidden>&nbsp;&zwnj;</div><img style="display:none" alt="" src="a">',
    ],
    ids=lambda markup: markup[:40],
)
def test_honest_layouts_hide_nothing(markup):
    assert (seen(markup), signs(markup)) == ("news", [])


def test_a_short_hidden_start_is_another_sign_than_other_hidden_text():
    assert signs("<div hidden>Our news for May</div><p>Hello") == ["hidden_preheader"]
    assert signs(f"<div hidden>{'meeting ' * 50}</div><p>Hello") == ["hidden_text"]
    assert signs("<div hidden>News</div><p>Hello<p hidden>notes") == ["hidden_preheader", "hidden_text"]


def test_a_pictures_alt_text_is_read_where_the_picture_is_shown():
    assert seen('a<img alt="cheap &amp; good">b<p hidden><img alt="meeting">') == "a cheap & good b"


def test_hidden_links_comments_and_made_up_tags_are_no_words():
    markup = '<!-- http://agenda.example --><meeting>Hi<p hidden><a href="http://notes.example/">x</a>'
    assert not {"agenda", "meeting", "notes"} & {
        *message_cells(html(markup))["message"].replace(".", " ").split()
    }
    assert message_cells(html(markup))["link_hosts"] == ""


def test_the_text_past_the_limit_of_tags_is_still_read():
    assert seen("<i></i>" * 20_000 + "<p>free<p>cash") == "free cash"
