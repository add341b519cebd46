"""The pages as Chromium lays them out. One run of it opens them all, each in a frame.

No check depends on the fonts: each is also made with letters spaced as widely as any font sets them.
"""

import json
import re
import shutil
import subprocess
import threading
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
from browsers import CHROMIUM_FLAGS
from layout import FAULTS

from tallybayes import MultiLabelNaiveBayes, NaiveBayes
from tallybayes._cli import main
from tallybayes._display.cards import _CLASS_WIDTHS

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")]

HOSTILE = ["<script>document.title=1</script>", '"><img src=x>', "' onclick='1", "</style></title>{{7*7}}"]
AWKWARD = [*HOSTILE, "\u202eback", "W" * 500, "垃圾邮件"]
PAGES = ["hostile", "classes", "columns", "counts", "ten", "values", "notebook", "labels"]
VIEWS = [(1200, "light"), (1200, "dark"), (390, "light"), (360, "light"), (360, "wide")]
MEASURE = (
    '<link rel=icon href="data:,"><script>'
    + FAULTS
    + r"""
const brightness = colour => colour.match(/\d+/g).slice(0, 3).reduce((sum, each) => sum + each / 765, 0);
// This is the contrast ratio of WCAG, for two opaque colours as a browser computes them.
function contrast(...colours) {
  const [one, other] = colours.map(colour => {
    const channels = colour.match(/[\d.]+/g).map(each => each / (colour.startsWith("rgb") ? 255 : 1));
    const [r, g, b] = channels.map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    return channels.length == 3 ? 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05 : NaN;
  });
  return Math.max(one / other, other / one);
}
const iframes = () => [...document.querySelectorAll("iframe")];
onload = () => document.body.textContent = JSON.stringify(iframes().map(frame => {
  const page = frame.contentDocument, every = selector => [...page.querySelectorAll(selector)];
  const unfolded = every(".tb-card").filter(card => card.checkVisibility()).length;
  every("details").forEach(details => details.open = true);
  if (frame.className == "wide") every(".tb").forEach(each => each.style.font = "14px monospace");
  const style = each => frame.contentWindow.getComputedStyle(each), card = style(every(".tb-card")[0]);
  return {
    unfolded, overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    tags: [...new Set(every("*").map(each => each.localName))],
    attributes: [...new Set(every("*").flatMap(each => each.getAttributeNames()))],
    cut: cutTexts(page), broken: brokenWords(page), jumbled: jumbledRows(page),
    text: page.body.innerText,
    scrolling: every(".tb-scroll").filter(each => each.scrollWidth > each.clientWidth).map(
      each => each.innerText.slice(0, 40)),
    matrix: every(".matrix td").filter(cell => cell.checkVisibility()).map(cell => cell.innerText),
    paper: brightness(card.backgroundColor), ink: brightness(card.color),
    shades: every(":is(rect, td):is(.right, .wrong)").map(cell => {
      const own = style(cell), well = style(cell.closest("svg")?.querySelector("rect") ?? cell);
      const pair = cell.localName == "td" ? [own.backgroundColor, own.color] : [own.fill, well.fill];
      return [cell.localName, cell.getAttribute("class"), contrast(...pair)];
    }),
    bar: Math.max(...every(".tb-track i").map(bar => bar.offsetWidth)),
    lines: every("polyline").filter(line => line.getBBox().width > 20).length,
  };
}));
</script>"""
)


def frames():
    random = np.random.default_rng(0)
    few, many = random.integers(0, len(AWKWARD), 300), random.integers(0, 100, 1500)
    awkward = np.array(AWKWARD)
    texts = [" ".join(random.choice(awkward, 4)) for _ in few]
    hostile = {HOSTILE[0]: random.choice(awkward, 300), HOSTILE[1]: texts, AWKWARD[5]: random.normal(few)}
    yield "hostile", pl.DataFrame(hostile), awkward[few], {HOSTILE[1]: "text"}
    classes = {"x": random.normal(many), "kind": [f"k{(k + random.integers(9)) % 40}" for k in many]}
    yield "classes", pl.DataFrame(classes), [f"a rather long product line {k}" for k in many], None
    yield "columns", pl.DataFrame(random.normal(size=(300, 120))), few % 3, None
    # Counts in the thousands, and mistakes with odds in the hundreds of millions.
    y = random.integers(0, 2, 30_000)
    x = random.normal(y) * 1e6
    yield "counts", pl.DataFrame({f"x{j}": x for j in range(6)}), np.array(["stays", "leaves"])[y], None
    # Ten classes with counts in the thousands, and names that a browser would break at their hyphens.
    y = random.integers(0, 10, 30_000)
    days = np.array([f"shipped on 2016-09-{day}" for day in range(10, 22)])
    ten = {"employee_position_title": days[y + random.integers(0, 3, len(y))], "x": random.normal(y, 0.3)}
    labels = np.array(["Telecommunications", "entertainment", *(f"due 2024-03-1{k}" for k in range(8))])
    yield "ten", pl.DataFrame(ten), labels[y], {"employee_position_title": "categorical"}
    # These are the most classes for which a card gives each a column.
    y = y[:1000] % max(_CLASS_WIDTHS)
    jobs = np.array(["Master Firefighter/Rescuer", "Crossing Guard", "Telecommunicator"])
    yield "values", pl.DataFrame({"job": jobs[y % 3], "x": random.normal(y)}), y, {"job": "categorical"}


def chromium(folder, *arguments):
    command = [CHROMIUM, *CHROMIUM_FLAGS, f"--user-data-dir={folder}/profile"]
    return subprocess.run(
        [*command, *arguments], capture_output=True, check=True, timeout=180
    ).stdout.decode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, X, y, families in frames():
        model = NaiveBayes(families=families).fit(X[::2], pl.Series("label", y[::2]))
        model.save(folder / "model.tb")
        X.with_columns(label=pl.Series(y))[1::2].write_parquet(folder / "test.parquet")
        with pytest.raises(SystemExit, match="0"):
            main(["report", f"{folder}/model.tb", f"{folder}/test.parquet", "-o", f"{folder}/{name}.html"])
        if name == "hostile":
            cells = model._repr_html_() + model.explain(X[:5])._repr_html_()
            (folder / "notebook.html").write_text(f"<!doctype html><meta charset=utf-8>{cells}", "utf-8")
            tags = [[label, HOSTILE[0]] for label in y]
            tagger = MultiLabelNaiveBayes(tune=False, families=families).fit(X, tags)
            tagger.report(folder / "labels.html", X, tags)
    return folder


@pytest.fixture(scope="module")
def browsed(folder):
    """What each page measures in each view, and the paths that the browser asked for."""
    views = [(name, *view) for name in PAGES for view in VIEWS]
    iframes = "".join(
        f"<iframe src={name}.html width={width} class={look} style=color-scheme:{look}></iframe>"
        for name, width, look in views
    )
    (folder / "all.html").write_text(f"<!doctype html><meta charset=utf-8>{MEASURE}{iframes}", "utf-8")
    asked = set()

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.add(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            dom = chromium(folder, "--dump-dom", f"http://127.0.0.1:{server.server_port}/all.html")
        finally:
            server.shutdown()
    measured = json.loads(unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    return dict(zip(views, measured, strict=True)), asked


def test_no_page_asks_for_anything_or_holds_anything_active(browsed):
    pages, asked = browsed
    assert asked == {f"/{name}.html" for name in ["all", *PAGES]}
    for page in pages.values():
        assert not {"script", "img", "iframe", "object"} & set(page["tags"])
        assert not [name for name in page["attributes"] if name.startswith(("on", "src"))]


@pytest.mark.parametrize("name", ["hostile", "notebook", "labels"])
def test_users_text_is_shown_as_text(browsed, name):
    text = browsed[0][name, 1200, "light"]["text"]
    assert [each for each in [*HOSTILE, "垃圾邮件", "\\u202eback"] if each not in text] == []
    assert "\u202e" not in text


@pytest.mark.parametrize("name", PAGES)
def test_pages_fit_the_screen_and_their_charts_are_drawn(browsed, name):
    for view in VIEWS:
        page = browsed[0][name, *view]
        assert (page["overflow"], page["cut"], page["scrolling"]) == (0, [], []), view
        assert (page["broken"], page["jumbled"]) == ([], []), view
    page = browsed[0][name, 1200, "light"]
    assert page["unfolded"] < 40
    assert page["bar"] > 200 and page["lines"] >= (1 if name == "labels" else 4)


def test_large_figures_are_whole_on_a_phone(browsed):
    page = browsed[0]["counts", 360, "wide"]
    assert re.search(r"× \d+,\d{3},\d{3}\b", page["text"]) and not page["scrolling"]


@pytest.mark.parametrize("name", ["hostile", "notebook"])
def test_the_theme_follows_the_readers(browsed, name):
    light, dark = (browsed[0][name, 1200, look] for look in ("light", "dark"))
    assert light["paper"] > 0.8 > 0.2 > light["ink"] and dark["ink"] > 0.8 > 0.2 > dark["paper"]


@pytest.mark.parametrize("look", ["light", "dark"])
def test_the_heat_map_stands_out_and_the_figures_of_a_matrix_can_be_read(browsed, look):
    shades = browsed[0]["classes", 1200, look]["shades"]
    assert min(contrast for _, _, contrast in shades) > 1.5
    assert max(contrast for _, side, contrast in shades if side == "right") > 4
    assert min(contrast for _, _, contrast in browsed[0]["ten", 1200, look]["shades"]) > 4.5


def test_a_phone_shows_every_cell_of_a_matrix_of_ten_classes(browsed):
    for view in VIEWS:
        cells = [int(cell.replace(",", "")) for cell in browsed[0]["ten", *view]["matrix"]]
        assert (len(cells), sum(cells)) == (100, 15_000)
