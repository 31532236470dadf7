"""Programs that some tests need. Where one is missing, those tests skip with the reason, or under CI fail."""

import gc
import os
import time

import pytest

from tests.live.servers import find_program, postgres_server, redis_server

gc.set_threshold(100_000)  # each collection would walk every library and test that has been imported


def require(*names):
    """The path of the first of these programs that is installed."""
    if found := next(filter(None, map(find_program, names)), None):
        return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


class Clock:
    """This process's wall clock, which a test can set."""

    def __init__(self):
        self._real, self._offset = time.time, 0

    def __call__(self):
        return self._real() + self._offset

    def advance(self, seconds):
        self._offset += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "time", Clock())
    return time.time


@pytest.fixture
def redis_url(tmp_path):
    require("redis-server")
    with redis_server(tmp_path) as url:
        yield url


@pytest.fixture(scope="session")
def new_database():
    require("initdb")
    with postgres_server() as make:
        yield make


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = require("chromium", "chromium-browser", "google-chrome")
    flags = ["--disable-dev-shm-usage", "--disable-background-networking", "--disable-gpu"]
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(executable_path=path, args=[*flags, offline])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    window = browser.new_context(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    window.set_default_timeout(90_000)
    yield window.new_page()
    window.close()
