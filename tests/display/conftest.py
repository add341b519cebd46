from html import unescape
from pathlib import Path
from re import DOTALL, sub

import pytest


@pytest.fixture
def report(cli):
    """Trains on one frame, by default without tuning, and returns the report on another, or on none."""

    def run(train, test=None, *flags):
        train.write_csv("train.csv")
        plain = [] if "--tune" in flags else ["--no-tune"]
        cli("train", "train.csv", "--label", "label", "-o", "model.tb", *plain, *flags)
        if test is not None:
            test.write_csv("test.csv")
        cli("report", "model.tb", *["test.csv"] * (test is not None), "-o", "report.html")
        return Path("report.html").read_text(encoding="utf-8")

    return run


@pytest.fixture
def read():
    """The words of a page, as a reader sees them."""

    def words(page):
        page = sub(r"<style>.*?</style>|</?(b|bdi|mark)\b[^>]*>", "", page, flags=DOTALL)
        return " ".join(unescape(sub(r"<[^>]*>", " ", page)).split())

    return words
