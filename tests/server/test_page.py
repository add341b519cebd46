"""The page in Chromium, at a phone's width and by keyboard alone."""

import pytest

import tallybayes as tb

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1">'


def test_a_person_signs_in_tries_a_text_and_corrects_it(serve, chromium, tickets, router):
    from selenium.webdriver.support.wait import WebDriverWait

    browser, (texts, labels) = chromium, tickets
    tb.NaiveBayes().fit([*texts, "zebra parcel"], [*labels, MARKUP]).save(router)
    server, keys = serve(router, "--learn", token="secret"), webdriver.Keys

    def text_of(id):
        return browser.find_element("id", id).text

    def until(condition):
        WebDriverWait(browser, 60).until(lambda _: condition())

    def press(*typed):
        browser.switch_to.active_element.send_keys(*typed)

    browser.get(server.url)
    until(lambda: browser.switch_to.active_element.get_attribute("id") == "token")
    press("secret", keys.ENTER)
    until(lambda: browser.switch_to.active_element.tag_name == "textarea")
    press(f"zebra zebra parcel {MARKUP}", keys.TAB)
    press(keys.ENTER)
    until(lambda: text_of("prediction") == MARKUP)
    assert MARKUP in text_of("chances") and MARKUP in text_of("evidence")
    assert not browser.find_elements("tag name", "img") and browser.title == "tallybayes"
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360

    for typed in ((keys.TAB,), ("login", keys.TAB), (keys.ENTER,)):
        press(*typed)
    until(lambda: "holds 8 rows" in text_of("taught"))
    assert text_of("prediction") == "login"
    press(keys.TAB)
    press(keys.ENTER)
    until(lambda: text_of("taught") == "Forgotten.")
    assert text_of("prediction") == MARKUP
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(name.startswith(server.url) for name in fetched)
