import os

import pytest

from benchmarks.browser import chromium, find_chromium
from tests.report.example import NOW, example_page


# Playwright keeps an event loop running in this thread, which other modules' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    return example_page(tmp_path_factory.mktemp("example"))


@pytest.fixture(scope="module")
def window(browser):
    """A browser window takes several times as long to open as a tab, so tests share one."""
    with browser.new_context(timezone_id="UTC") as context:
        context.new_page()  # The window closes with its last tab.
        yield context


@pytest.fixture
def show(browser, window, tmp_path):
    """Opens HTML from a file. Whatever a test then does, no script may fail and nothing else may be requested.

    With ``options`` for Playwright's ``new_page``, it gets a window of its own.
    """
    file, faults, pages = tmp_path / "page.html", [], []

    def open_page(html, at=NOW, address="", **options):
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(**{"timezone_id": "UTC", **options}) if options else window.new_page()
        pages.append(page)
        page.set_default_timeout(15_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or faults.append(request.url))
        page.clock.install(time=at)
        page.goto(file.as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
