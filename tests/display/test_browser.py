"""The pages as Chromium lays them out. One run of it opens them all, each in a frame."""

import json
import os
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

from tallybayes import NaiveBayes
from tallybayes._cli import main

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

HOSTILE = ["<script>document.title=1</script>", '"><img src=x>', "' onclick='1", "</style></title>{{7*7}}"]
AWKWARD = [*HOSTILE, "\u202eback", "W" * 500, "垃圾邮件"]
PAGES = ["hostile", "classes", "columns", "notebook"]
WIDTHS = [1200, 400]
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
MEASURE = """<link rel=icon href="data:,"><script>
const iframes = () => [...document.querySelectorAll("iframe")];
onload = () => document.body.textContent = JSON.stringify(iframes().map(frame => {
  const page = frame.contentDocument, all = [...page.querySelectorAll("*")];
  const height = page.documentElement.scrollHeight;
  page.querySelectorAll("details").forEach(details => details.open = true);
  return {
    height, overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    tags: [...new Set(all.map(each => each.localName))],
    attributes: [...new Set(all.flatMap(each => each.getAttributeNames()))],
    cut: [...page.querySelectorAll("td, th")].filter(cell => cell.scrollWidth > cell.clientWidth).length,
    text: page.body.innerText,
    bar: Math.max(...[...page.querySelectorAll(".tb-track i")].map(bar => bar.offsetWidth)),
    lines: [...page.querySelectorAll("polyline")].filter(line => line.getBBox().width > 20).length,
  };
}));
</script>"""


def frames():
    random = np.random.default_rng(0)
    few, many = random.integers(0, len(AWKWARD), 300), random.integers(0, 100, 1500)
    awkward = np.array(AWKWARD)
    texts = [" ".join(random.choice(awkward, 4)) for _ in few]
    hostile = {HOSTILE[0]: random.choice(awkward, 300), HOSTILE[1]: texts, AWKWARD[5]: random.normal(few)}
    yield "hostile", pl.DataFrame(hostile), awkward[few], {HOSTILE[1]: "text"}
    classes = {"x": random.normal(many), "kind": [f"k{(k + random.integers(9)) % 40}" for k in many]}
    yield "classes", pl.DataFrame(classes), [f"a rather long product line {k}" for k in many], None
    yield "columns", pl.DataFrame(random.normal(size=(300, 1000))), few % 3, None


@pytest.fixture(scope="module")
def browsed(tmp_path_factory):
    """What each page measures at each width, and the paths that the browser asked for."""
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
    views = [(name, width) for name in PAGES for width in WIDTHS]
    iframes = "".join(f"<iframe src={name}.html width={width}></iframe>" for name, width in views)
    (folder / "all.html").write_text(f"<!doctype html><meta charset=utf-8>{MEASURE}{iframes}")
    asked = set()

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.add(self.path)

    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [CHROMIUM, *FLAGS.split(), *["--no-sandbox"] * as_root, f"--user-data-dir={folder}/profile"]
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            command.append(f"http://127.0.0.1:{server.server_port}/all.html")
            dom = subprocess.run(command, capture_output=True, check=True, timeout=180).stdout.decode()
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


@pytest.mark.parametrize("name", ["hostile", "notebook"])
def test_users_text_is_shown_as_text(browsed, name):
    text = browsed[0][name, 1200]["text"]
    assert [each for each in [*HOSTILE, "垃圾邮件", "\\u202eback"] if each not in text] == []
    assert "\u202e" not in text


@pytest.mark.parametrize("name", PAGES)
def test_pages_fit_the_screen_and_their_charts_are_drawn(browsed, name):
    pages, _ = browsed
    assert [pages[name, width]["overflow"] for width in WIDTHS] == [0, 0]
    page = pages[name, 1200]
    assert page["height"] < 6000 and not page["cut"]
    assert page["bar"] > 200 and page["lines"] >= 7
