"""Reports as Firefox and Chromium print them, read back by Poppler, and as Firefox lays them out."""

import base64
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from browsers import CHROMIUM_FLAGS
from layout import FAULTS

from tallybayes import MultiLabelNaiveBayes, NaiveBayes

pytestmark = pytest.mark.slow
MARGIN = 31  # The page asks for 12 mm, which is 34 points.
FIGURE = r"(?<![\d.,])\d+(?:\.\d+%|,\d{3})"


def run(program, *arguments):
    if shutil.which(program) is None:
        pytest.skip(f"needs {program}")
    return subprocess.run(
        [program, *map(str, arguments)], capture_output=True, check=True, timeout=180
    ).stdout


@pytest.fixture(scope="module", params=["classes", "labels"])
def page(request, tmp_path_factory):
    """A report with a wide matrix or a folded list of labels, and with folded mistakes."""
    path, random = tmp_path_factory.mktemp("printed") / "report.html", np.random.default_rng(0)
    y = random.integers(0, 12 if request.param == "classes" else 35, 4000)
    X = {"employee_position_title": [f"k{k // 2}" for k in y], "x": random.normal(y, 0.3)}
    labels = [f"Telecommunications {k}" for k in y]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tallybayes._tasks.report._MOST_KINDS", 10)  # More would only be slower to print.
        if request.param == "classes":
            NaiveBayes().fit(X, labels).report(path, X, labels, np.full(len(y), 10))
        else:
            tags = [[label] for label in labels]
            MultiLabelNaiveBayes(tune=False).fit(X, tags).report(path, X, tags)
    return path


@pytest.fixture(scope="module", params=["firefox", "chromium"])
def pdf(request, page):
    """The page on paper, by the browser's own settings, which leave backgrounds out."""
    path = page.with_name(f"{request.param}.pdf")
    if request.param == "firefox":
        browser = request.getfixturevalue("firefox")
        browser.get(page.as_uri())
        path.write_bytes(base64.b64decode(browser.print_page()))
    else:
        flags = f"--user-data-dir={page.parent}/profile", "--no-pdf-header-footer", f"--print-to-pdf={path}"
        run("chromium", *CHROMIUM_FLAGS, *flags, page.as_uri())
    return path


def test_every_figure_is_on_the_paper_though_it_was_folded(page, pdf, read):
    html, text = page.read_text("utf-8"), run("pdftotext", "-raw", pdf, "-").decode()
    assert html.count("<details") > html.count(" open>") + 5
    assert " ".join(text.split()).count("all together") == html.count("all together")
    shown = read(re.sub(r'<title>.*?</title>|<div class="cramped">.*?</div>', "", html, flags=re.DOTALL))
    assert not Counter(re.findall(FIGURE, shown)) - Counter(re.findall(FIGURE, text))


def test_no_word_is_broken_or_runs_into_the_margin(pdf):
    boxes = run("pdftotext", "-bbox", pdf, "-").decode()
    width, height = map(float, re.search(r'<page width="(\S+)" height="(\S+)"', boxes).groups())
    words = re.findall(r'xMin="(\S+)" yMin="(\S+)" xMax="(\S+)" yMax="(\S+)">([^<]*)', boxes)
    edges = np.array([word[:4] for word in words], float)
    room = np.hstack([edges[:, :2], [width, height] - edges[:, 2:]]).min(axis=1)
    assert [word for word, own in zip(words, room, strict=True) if own < MARGIN] == []
    assert {word.strip(",.") for *_, word in words if word.startswith("Tele") and "…" not in word} == {
        "Telecommunications"
    }


def test_no_word_is_printed_over_another(pdf):
    for sheet in run("pdftotext", "-bbox", pdf, "-").decode().split("<page")[1:]:
        boxes = np.array(re.findall(r'xMin="(\S+)" yMin="(\S+)" xMax="(\S+)" yMax="(\S+)"', sheet), float)
        starts, ends = boxes[:, None, :2], boxes[:, None, 2:]
        shared = np.minimum(ends, ends.swapaxes(0, 1)) - np.maximum(starts, starts.swapaxes(0, 1))
        assert not np.triu((shared > 6).all(axis=2), 1).any()


def test_colours_that_carry_meaning_are_printed(page, pdf):
    pictures = re.split(rb"P6\n\d+ \d+\n255\n", run("pdftoppm", "-r", 40, pdf))
    pixels = np.frombuffer(b"".join(pictures), np.uint8).reshape(-1, 3).astype(int)
    html = page.read_text("utf-8")
    # These are a bar behind a figure, a tick of the verdict, and the first bar of evidence.
    wanted = ["d5dde8", "1a8c6e", re.search(r"width:[\d.]+%;background:#(\w{6})", html)[1]]
    if 'class="matrix' in html:
        wanted.append("78b3a2")  # This is a full cell of the diagonal.
    for colour in wanted:
        assert (np.abs(pixels - [*bytes.fromhex(colour)]).max(axis=1) < 8).sum() > 20, colour


def test_the_pdf_is_small_and_holds_no_picture(page, pdf):
    assert "gradient(" not in page.read_text("utf-8")
    assert len(run("pdfimages", "-list", pdf).splitlines()) == 2  # These two lines are its header.
    assert pdf.stat().st_size < 150_000 * run("pdftotext", pdf, "-").count(b"\f")


def test_a_long_list_is_printed_only_if_the_reader_unfolds_it(firefox, tmp_path):
    page, tags = tmp_path / "report.html", [[f"tag{k:03}"] for k in range(120)]
    MultiLabelNaiveBayes(tune=False).fit({"x": np.arange(120) % 7}, tags).report(page)
    firefox.get(page.as_uri())
    for folded in (True, False):
        (tmp_path / "report.pdf").write_bytes(base64.b64decode(firefox.print_page()))
        text = run("pdftotext", "-raw", tmp_path / "report.pdf", "-").decode()
        labels = len(set(re.findall(r"tag\d+", text)))
        assert labels < 30 if folded else labels == 120
        assert ("110 more labels, which are printed only if" in text) == folded
        firefox.execute_script("document.querySelector('details').open = true")


def test_firefox_fits_the_page_to_a_phone_and_to_a_desktop(firefox, page):
    firefox.get(page.as_uri())
    firefox.execute_script("document.querySelectorAll('details').forEach(each => each.open = true)")
    # Firefox's window cannot be as narrow as a phone, so the page is copied into a frame.
    measure = """
      const frame = document.createElement("iframe"), done = arguments[1];
      frame.width = arguments[0];
      frame.srcdoc = "<!doctype html>" + document.documentElement.outerHTML;
      frame.onload = () => {
        const page = frame.contentDocument, every = selector => [...page.querySelectorAll(selector)];
        const scrolling = every("html, .tb-scroll").filter(each => each.scrollWidth > each.clientWidth);
        const faults = [every("td").length > 500, cutTexts(page), brokenWords(page), scrolling.length];
        frame.remove();
        done(faults);
      };
      document.body.append(frame);
    """
    for width in (360, 1200):
        assert firefox.execute_async_script(FAULTS + measure, width) == [True, [], [], 0], width
