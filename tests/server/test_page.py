"""The page in real browsers: trying a row, teaching it, and taking that back."""

import base64
import shutil
import subprocess

import pytest

import tallybayes as tb

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tallybayes.Note")]

MARKUP = '<img src=x onerror="document.title=1">'
Keys = webdriver.Keys


def test_a_person_signs_in_teaches_and_undoes_by_keyboard_alone(open_page, tickets):
    texts, labels = tickets
    page = open_page(tb.NaiveBayes().fit([*texts, "zebra parcel"], [*labels, MARKUP]), token="secret")
    for wrong in ("sécret", "guess"):
        page.press(wrong, Keys.ENTER)
        page.shows("token-problem", "not the server's token")
    page.press("secret", Keys.ENTER)
    page.until(lambda: page.focused().tag_name == "textarea")
    page.press(f"zebra zebra parcel {MARKUP}", Keys.CONTROL, Keys.ENTER)
    page.until(lambda: page.focused().text == MARKUP)
    assert MARKUP in page.text("chances") and MARKUP in page.text("evidence")

    def tab_to(caption):
        page.until(lambda: page.press(Keys.TAB) or caption in page.focused().text)
        page.press(Keys.ENTER)

    tab_to("login")
    tab_to("Teach it as “login”")
    page.shows("outcome", "The model now answers “login”")
    assert page.text("prediction") == "login" and page.in_view(page.find("#outcome"))
    page.shows("lessons", MARKUP)
    assert not page.browser.find_elements("tag name", "img") and page.browser.title == "tallybayes"
    assert page.run("return document.documentElement.scrollWidth") <= 360
    tab_to("Undo")
    page.shows("outcome", "Undone")
    page.shows("prediction", MARKUP)
    fetched = page.run("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(name.startswith(page.url) for name in fetched)
    page.open()
    assert page.focused().tag_name == "textarea" and not page.text("sign-in")


def test_a_row_has_one_lesson_which_can_be_undone_after_a_reload(open_page, router):
    page = open_page(router)
    page.classify("my invoice is wrong")
    before = page.server.post("/predict", json={"rows": ["my invoice is wrong"]}).json()["predictions"][0]
    page.teach("login")
    after = page.server.post("/predict", json={"rows": ["my invoice is wrong"]}).json()["predictions"][0]
    moves = [f"{each['probabilities']['login']:.1%}" for each in (before, after)]
    assert after["prediction"] == "login" and "went from {} to {}".format(*moves) in page.text("outcome")
    page.open()
    page.classify(" My invoice is WRONG ")
    assert "was taught as “login”" in page.text("guidance")
    page.teach("billing")
    assert "in place of “login”" in page.text("outcome")
    assert [label for _, label in page.lessons()] == ["billing"]

    page.open()
    page.click("#lessons", "Undo")
    page.shows("list-end", "There are none")
    assert page.server.get("/model").json()["rows"] == 6
    page.click("#list-outcome", "Teach it again")
    page.shows("lessons", "My invoice is WRONG")
    assert "lesson-" not in page.find("body").text
    (lesson,) = page.server.get("/lessons").json()["lessons"]
    page.run("Object.defineProperty(document, 'hidden', {value: true})")  # The list is then left as it is.
    page.server.post("/forget", json={"ids": [lesson["id"]]})
    page.click("#lessons", "Undo")
    page.shows("list-outcome", "Undone")


def test_older_lessons_come_on_request_and_a_double_click_undoes_one(open_page, router):
    page, rows = open_page(router), [f"note number {k}" for k in range(13)]
    page.server.post("/learn", json={"rows": rows, "labels": ["login"] * 13})
    page.come_back()
    page.until(lambda: page.texts("#lessons li > div > bdi") == rows[:2:-1])
    page.click("#older")
    page.until(lambda: page.texts("#lessons li > div > bdi") == rows[::-1] and not page.texts("#older"))

    def click(detail):
        event = "new MouseEvent('click', {detail: arguments[1], clientX: 300, clientY: 99, bubbles: true})"
        page.run(f"arguments[0].dispatchEvent({event})", page.button("#lessons"), detail)
        page.settled()

    click(1)
    page.until(lambda: page.texts("#lessons li > div > bdi") == rows[-2::-1])
    click(2)
    assert page.posted == ["/forget"]


def test_only_a_fresh_answer_to_a_filled_row_can_be_taught(open_page, router):
    page = open_page(router)
    for blank in ("", " \n ", "?!"):
        page.classify(blank)
        assert "nothing to teach" in page.text("teaching") and not page.texts("#teaching button")
    page.classify("refund please")
    assert not page.texts("[aria-pressed=true]")
    page.teach()
    page.click("#offered", "billing")
    teach = page.find("#teach")
    page.field().send_keys(" no, a password")
    assert not page.text("result") and not page.text("teaching") and not page.text("why")
    page.run("arguments[0].click()", teach)
    page.classify()
    assert not page.texts("[aria-pressed=true]") and "/learn" not in page.posted
    page.teach("login")
    assert page.lessons() == [({"text": "refund please no, a password"}, "login")]


def test_a_correction_that_falls_short_says_so(open_page):
    page = open_page(tb.NaiveBayes().fit(["refund"] * 200 + ["password"] * 200, ["a"] * 200 + ["b"] * 200))
    page.classify("refund")
    page.teach("b")
    assert "the model still answers “a”" in page.text("outcome")
    page.click("#clear")
    page.click("#outcome", "Undo")
    page.click("#outcome", "Teach it again")
    page.shows("outcome", "That may not be enough")


def test_a_class_is_searched_for_or_deliberately_named(open_page):
    names = [f"queue_{k:04}" for k in range(2000)] + ["billing"]
    page = open_page(tb.NaiveBayes(min_confidence=0.9).fit([f"about w{name}" for name in names], names))
    page.classify("about")
    assert page.text("prediction") == "Unsure" and "needs at least 90.0%" in page.text("doubt")
    assert len(page.texts("#offered button")) == 5 and not page.texts("[aria-pressed=true]")
    search = page.find("#search")
    search.send_keys("queue 1")
    assert len(page.texts("#matches button")) == 9 and "more" in page.text("matches")
    search.send_keys("234", Keys.ENTER)
    assert page.text("teach") == "Teach it as “queue_1234”"
    for name, choices in [
        ("Billing", ["Use “billing”"]),
        ("biling", ["Use “billing”", "Add “biling” as a new class"]),
        ("unsure", []),
        ("shipping", ["Add “shipping” as a new class"]),
    ]:
        page.fill(search, name)
        page.click("#name-new")
        page.until(lambda: page.text("naming"))
        assert page.texts("#naming button") == choices and "queue_1234" in page.text("teach")
    page.click("#naming", "Add")
    page.teach()
    assert page.lessons() == [({"text": "about"}, "shipping")]


def test_tags_come_and_go_one_at_a_time_by_touch_and_by_keyboard(open_page):
    texts = ["rye loaf oven", "lamb stew pot", "green tea cup"] * 4
    page = open_page(tb.MultiLabelNaiveBayes().fit(texts, [["bread", "baking"], ["meat"], ["tea"]] * 4))

    def chosen(*tags):
        page.until(lambda: {text.split()[0] for text in page.texts("#chosen button")} == set(tags))

    page.classify("rye loaf")
    chosen("bread", "baking")
    page.button("#offered", "meat").click()
    chosen("bread", "baking", "meat")
    page.button("#chosen", "baking").send_keys(Keys.SPACE)
    chosen("bread", "meat")
    assert page.focused().text == "+ baking"
    page.find("#search").send_keys("te", Keys.ENTER)
    chosen("bread", "meat", "tea")
    page.teach()
    assert page.lessons() == [({"text": "rye loaf"}, ["bread", "meat", "tea"])]
    assert "“tea” went from" in page.text("outcome") and "no longer gives “baking”" in page.text("outcome")

    page.classify("zebra")
    chosen()
    page.teach()
    assert len(page.lessons()) == 1
    page.teach("No tags")
    assert page.lessons()[0] == ({"text": "zebra"}, [])


def test_faults_are_shown_beside_their_fields_and_in_view(open_page, birds):
    X, y = birds
    more = {f"size {k}": [k + row / 7 for row in range(20)] for k in range(12)}
    page = open_page(tb.NaiveBayes().fit(X | more, y))

    def fault(column):
        field = page.field(column)
        words = page.browser.find_element("id", field.get_attribute("aria-describedby"))
        assert page.focused() == field and page.in_view(field) and page.in_view(words)
        assert field.get_attribute("aria-invalid") == "true"
        return words.text

    page.classify(mass="heavy")
    assert fault("mass") == "'heavy' is not a number. Correct it or leave the cell empty."
    page.classify(mass="3700", island="Bisco")
    assert not page.texts("[aria-invalid=true]")
    assert "No evidence from “Bisco” in island" in page.text("gaps") and "Left empty: size 0" in page.text(
        "gaps"
    )
    page.click("#gaps", "Use “Biscoe”")
    page.settled()
    assert page.field("island").get_attribute("value") == "Biscoe" and "No evidence" not in page.text("gaps")
    assert "far from" not in page.text("gaps")
    page.classify(mass="37000000")
    assert "The number in mass is far from the usual ones" in page.text("gaps")
    page.teach("Adelie")
    assert fault("mass").startswith("Not taught.") and "row 1" not in fault("mass") and not page.lessons()
    page.click("#clear")
    assert not page.text("result") and not page.texts("[aria-invalid=true]")
    assert not page.field("mass").get_attribute("value") + page.field("island").get_attribute("value")


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_the_printout_has_the_whole_text_and_no_controls(open_page, router, browser, tmp_path):
    page = open_page(router, browser)
    page.field().send_keys("reset my password", "\nplease" * 12, "\nlastword", Keys.CONTROL, Keys.ENTER)
    page.button("#offered", "billing").click()
    page.teach()
    page.shows("lessons", "billing")
    (path := tmp_path / "page.pdf").write_bytes(base64.b64decode(page.browser.print_page()))
    assert path.stat().st_size < 500_000
    if shutil.which("pdftotext"):
        text = subprocess.run(["pdftotext", path, "-"], capture_output=True, check=True).stdout.decode()
        assert "lastword" in text.partition("Why")[0] and "Recent lessons" in text
        assert "Classify" not in text and "Undo" not in text


def test_a_double_click_teaches_once_on_a_server_of_its_own(serve, chromium, router):
    from selenium.webdriver.support.wait import WebDriverWait

    def shown(selector):
        found = WebDriverWait(chromium, 60, 0.02).until(
            lambda _: chromium.find_elements("css selector", selector)
        )
        return found[0]

    server = serve(router, "--learn")
    chromium.get(server.url)
    shown("textarea").send_keys("refund my card", Keys.CONTROL, Keys.ENTER)
    shown("#offered button:last-child").send_keys(Keys.ENTER)
    webdriver.ActionChains(chromium).double_click(shown("#teach")).perform()
    assert "login" in shown("#lessons li").text
    assert 'tallybayes_requests_total{route="/learn",status="200"} 1.0' in server.client.get("/metrics").text
    chromium.get("about:blank")


def test_the_undoing_of_a_second_label_offers_the_first(open_page, router):
    page = open_page(router)
    page.classify("lost parcel")
    page.teach("login")
    for place, news in (("#outcome", "#outcome"), ("#lessons", "#list-outcome")):
        page.teach("billing")
        page.click(place, "Undo")
        page.settled()
        assert not page.lessons()
        page.click(news, "Put back “login”")
        page.settled()
        assert page.lessons() == [({"text": "lost parcel"}, "login")]


def test_a_lesson_from_elsewhere_on_the_same_row_is_followed(open_page, router):
    page = open_page(router)
    page.classify("lost parcel")
    page.teach("login")
    (lesson,) = page.server.get("/lessons").json()["lessons"]
    page.server.post("/learn", json={"rows": [lesson["row"]], "labels": ["billing"], "ids": [lesson["id"]]})
    page.until(lambda: page.come_back() or "was taught as “billing”" in page.text("guidance"))
    assert not page.text("outcome")
