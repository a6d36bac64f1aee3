"""What the plugin answers, without a server around it."""

import json
import re
import time
from contextlib import closing

import airflow
import pytest

from airflow_dq_provider.history.databases import in_sqlite
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.plugin import DataQualityPlugin
from airflow_dq_provider.plugin.pages import Pages
from airflow_dq_provider.spec.loader import load_project
from tests.report.example import entry
from tests.support.files import Files, volume

PROJECTS = "AIRFLOW__DQ_PROVIDER__PROJECTS"


def record(files, status):
    """Returns the variables that show this history."""
    project, database = load_project(files.folder), str(files.folder / "history.db")
    with closing(History(in_sqlite(database), project.settings.owner)) as history:
        history.append(entry(one, Verdict(status, "as measured"), utc_now()) for one in project.assertions)
    return {
        "AIRFLOW_CONN_HISTORY": json.dumps({"conn_type": "sqlite", "host": database}),
        "AIRFLOW__DQ_PROVIDER__HISTORY_CONN_ID": "history",
    }


@pytest.fixture
def configured(files, monkeypatch):
    files.write(volume())
    for name, value in (record(files, Status.PASS) | {PROJECTS: str(files.folder)}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("configured")
def test_a_page_is_reused_for_as_long_as_the_setting_says(files, monkeypatch, clock):
    def state(*link, **options):
        return re.search('"state":"(.*?)"', pages.get(None, *link, **options).html)[1]

    pages = Pages()
    assert state() == "pass"
    record(files, Status.FAIL)
    clock(seconds=60)
    assert (state(), state("the id in an alert")) == ("pass", "fail")
    record(files, Status.PASS)
    assert (state(), state(not_before=time.time())) == ("fail", "pass")
    record(files, Status.FAIL)
    monkeypatch.setenv("AIRFLOW__DQ_PROVIDER__PAGE_CACHE_SECONDS", "0")
    assert state() == "fail"


@pytest.mark.usefixtures("configured")
def test_a_history_that_cannot_be_read_replaces_the_last_page(files, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DQ_PROVIDER__PAGE_CACHE_SECONDS", "0")
    pages = Pages()
    assert pages.get(None).status == 200
    (files.folder / "history.db").write_text("This is no database." * 100)
    status, html = pages.get(None)
    assert status == 503
    assert "could not be read" in html
    assert "not a database" not in html


@pytest.mark.usefixtures("configured")
def test_each_project_has_a_link(files, monkeypatch):
    projects = [{"path": str(files.folder), "name": "<em>"}, {"path": str(files.folder), "project": "other"}]
    monkeypatch.setenv(PROJECTS, json.dumps(projects))
    html = Pages().get("other").html
    assert '"state":"unchecked"' in html
    assert '<a href="?project=%3Cem%3E" aria-current="false">&lt;em&gt;</a>' in html


@pytest.mark.usefixtures("configured")
def test_a_link_finds_its_project_by_the_name_in_dq_yml_or_by_its_assertion(files, tmp_path, monkeypatch):
    folders = [Files(tmp_path / name) for name in ("eu", "us")]
    for folder in folders:
        folder.settings(project="sales")
        folder.write(volume(name=folder.folder.name))
    monkeypatch.setenv(PROJECTS, ", ".join(str(one.folder) for one in (files, *folders)))
    in_us = load_project(folders[1].folder).assertions[0].id
    links = [(None, None), ("us", None), ("sales", None), ("sales", in_us), (None, in_us), ("sales", "gone")]
    found = [re.search('"source":"(.*?)"', Pages().get(*link).html)[1] for link in links]
    assert found == ["checks", "us", "eu", "us", "us", "eu"]


@pytest.mark.parametrize(
    ("projects", "status", "words"),
    [
        ("", 200, "No project is set up yet"),
        ("[shop", 500, "is not JSON"),
        ('[{"path": "shop", "<em>": "dev"}]', 500, "unknown key &#x27;&lt;em&gt;"),
        ("a/shop, b/shop", 500, "has two called"),
        ("absent", 500, "absent cannot be shown"),
    ],
)
def test_a_wrong_setting_is_explained(monkeypatch, projects, status, words):
    monkeypatch.setenv(PROJECTS, projects)
    answer = Pages().get(None)
    assert answer.status == status
    assert words in answer.html


@pytest.mark.parametrize(
    ("version", "projects", "warns"), [("2.11.2", "shop", True), ("2.11.2", "", False), ("3.1.0", "shop", False)]
)
def test_on_airflow_2_it_says_why_there_is_no_page(monkeypatch, caplog, version, projects, warns):
    monkeypatch.setattr(airflow, "__version__", version)
    monkeypatch.setenv(PROJECTS, projects)
    DataQualityPlugin.on_load()
    assert ("needs Airflow 3" in caplog.text) == warns
