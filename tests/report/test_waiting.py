"""The page while a publication runs, and while Snowflake does not answer."""

import json
import re
import threading
from contextlib import contextmanager

import pytest

from airflow_dq_provider.plugin import pages
from airflow_dq_provider.plugin.pages import Pages
from tests.support.publications import Mart


@pytest.fixture
def mart(shop, files, monkeypatch, tmp_path):
    files.settings(history=str(tmp_path / "history.db"))
    monkeypatch.setenv("AIRFLOW__DQ_PROVIDER__PROJECTS", str(files.folder))
    return Mart(shop, files)


@contextmanager
def hanging(account):
    released = threading.Event()
    account.snowflake.intercept = lambda sql: released.wait(120)
    try:
        yield
    finally:
        account.snowflake.intercept = None
        released.set()


def publication_on(html):
    (shown,) = json.loads(re.search('id="data">(.*?)</script>', html)[1])["publications"]
    return shown["state"], [run["status"] for run in shown["runs"]]


def test_a_run_is_running_until_it_ends_and_an_unanswered_status_is_unknown(mart, monkeypatch):
    seen = []
    monkeypatch.setattr(pages, "STATUS_SECONDS", 0.2)
    with mart.before("CREATE TRANSIENT", lambda: seen.append(publication_on(Pages().get(None).html)[1])):
        mart.attempt()
    assert seen == [["running"]]
    assert '"state":"pass"' in Pages().get(None).html  # What the gate measured on its stage counts for the target.
    with hanging(mart.account):
        assert publication_on(Pages().get(None).html) == ("unknown", ["published"])


def test_a_history_that_hangs_gets_a_message_and_then_an_error(mart, files, monkeypatch, show):
    files.settings()
    monkeypatch.setattr(pages, "BROWSER_WAIT_SECONDS", 0.1)
    served = Pages()
    with hanging(mart.account):
        waiting = served.get(None, browser=True)
        monkeypatch.setattr(pages, "GIVE_UP_SECONDS", 0.5)
        status, html = served.get(None)
    assert (waiting.status, status, "did not answer in time" in html) == (202, 503, True)
    page = show(waiting.html)
    assert page.inner_text("h1") == "Reading the history of checks"
    with page.expect_event("load"):
        page.clock.fast_forward(2000)
