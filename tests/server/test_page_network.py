"""The page in Chromium, when replies are late or lost."""

import pytest

pytestmark = pytest.mark.slow


def test_a_late_answer_never_shows(open_page, router):
    page = open_page(router)
    for classify_again in (True, False):
        page.fill(page.field(), "refund my card")
        late = page.hold("/page/answer")
        page.click("#classify")
        page.until(late.reached.is_set)
        assert page.text("pending") == "Classifying…" and page.in_view(page.find("#pending"))
        page.fill(page.field(), "reset my password")
        if classify_again:
            page.classify()
        late.release()
        page.browser.execute_async_script("fetch('health').then(() => arguments[0]())")
        assert page.text("prediction") == ("login" if classify_again else "")


def test_a_slow_lesson_is_sent_once_and_leaves_the_next_row_alone(open_page, router):
    page = open_page(router)
    page.classify("refund my card")
    late = page.hold("/learn")
    page.click("#offered", "login")
    for _ in range(2):
        page.click("#teach")
    page.until(late.reached.is_set)
    assert page.text("pending") == "Teaching…"
    page.field().send_keys(" invoice")
    late.release()
    page.shows("lessons", "refund my card")
    assert page.posted.count("/learn") == 1 and page.focused() == page.field()
    assert "Taught as “login”" in page.text("outcome") and not page.text("result")


def test_a_late_lesson_leaves_the_news_of_a_later_one(open_page, router):
    page = open_page(router)
    page.classify("refund my card")
    late = page.hold("/learn")
    page.click("#offered", "login")
    page.click("#teach")
    page.until(late.reached.is_set)
    page.fill(page.field(), "locked out")
    for step in (["#classify"], ["#offered", "billing"], ["#teach"]):
        page.click(*step)
    page.shows("outcome", "Taught as “billing”")
    late.release()
    page.settled()
    assert "Taught as “billing”" in page.text("outcome") and len(page.texts("#lessons li")) == 2


def test_the_list_settles_a_lost_reply_and_a_retry_adds_nothing(open_page, router):
    page = open_page(router)
    page.classify("refund my card")
    page.lost_replies |= {"/learn", "/lessons"}
    page.teach("login")
    page.shows("outcome", "not known whether the lesson was taken")
    page.click("#outcome", "Try again")
    page.settled()
    assert page.posted.count("/learn") == 2 and len(page.lessons()) == 1
    page.lost_replies = {"/forget"}
    page.come_back()
    page.shows("outcome", "Taught as “login”")
    page.shows("lessons", "refund my card")
    page.click("#outcome", "Undo")
    page.shows("outcome", "Undone")
    page.shows("prediction", "billing")
    assert not page.lessons()


def test_a_request_that_never_answers_is_given_up(open_page, router):
    page = open_page(router)
    page.classify("refund my card")
    stuck = page.hold("/learn", before_server=True)
    page.click("#offered", "login")
    page.click("#teach")
    page.until(stuck.reached.is_set)
    page.run_out_timers()
    page.shows("outcome", "So far it is not among the recent lessons")
    page.settled()
    assert page.find("#teach").get_attribute("aria-disabled") == "false"
    stuck.release()
    page.come_back()
    page.shows("outcome", "Taught as “login”")
    page.shows("prediction", "login")


def test_a_server_that_is_away_is_named_in_plain_words(open_page, router):
    page = open_page(router)
    page.lost_requests = {"*"}
    page.classify("refund my card")
    assert page.text("row-problem") == "The server did not answer. Press Classify to try again."
    assert page.in_view(page.find("#row-problem"))
    page.come_back()
    page.shows("notice", "cannot be reached")
    page.lost_requests = set()
    page.classify()
    assert page.text("prediction") == "billing" and not page.text("notice") + page.text("row-problem")


def test_a_lost_undo_is_not_called_done_because_the_list_is_short(open_page, router):
    page = open_page(router)
    page.classify("refund my card")
    page.teach("login")
    page.server.post("/learn", json={"rows": [f"note {k}" for k in range(10)], "labels": ["login"] * 10})
    page.lost_requests = {"/forget"}
    page.click("#outcome", "Undo")
    page.settled()
    assert "not known whether the lesson was undone" in page.text("outcome") and len(page.lessons()) == 11
