"""Real browsers for the tests, each of which is skipped where it or its driver is not on PATH."""

import os
import shutil

import pytest

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
CHROMIUM_FLAGS = _FLAGS.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)


def _found(*programs):
    paths = [shutil.which(program) for program in programs]
    if not all(paths):
        pytest.skip(f"needs {' and '.join(programs)}")
    return pytest.importorskip("selenium.webdriver"), *paths


@pytest.fixture(scope="module")
def chromium():
    """Chromium as a phone that is 360 pixels wide, with a touch screen. A module's tests share it."""
    webdriver, program, driver = _found("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": 360, "height": 740}})
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox():
    """Firefox in a desktop's window. A module's tests share it."""
    webdriver, _, driver = _found("firefox", "geckodriver")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser
