"""The page in Airflow's own API server."""

import json
from contextlib import closing

import airflow
import pytest
import requests
from playwright.sync_api import expect

from airflow_dq_provider.history.databases import in_sqlite
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.plugin import DataQualityPlugin
from airflow_dq_provider.plugin.pages import Pages
from airflow_dq_provider.spec.loader import load_project
from tests.report.example import entry
from tests.support.files import Files, volume
from tests.support.stack import Stack

pytestmark = pytest.mark.slow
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


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    files = Files(folder / "shop")
    files.write(volume(name="orders arrive"))
    variables = record(files, Status.FAIL) | {PROJECTS: "shop"}
    with Stack(folder / "home", folder, ("api-server",), **variables) as stack:
        yield stack


@pytest.fixture
def configured(files, monkeypatch):
    files.write(volume())
    for name, value in (record(files, Status.PASS) | {PROJECTS: str(files.folder)}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("path", ["/", "/?project=shop", "/?project=other"])
@pytest.mark.parametrize("headers", [{}, {"Accept": "text/html"}])
def test_without_a_login_it_answers_401(server, path, headers):
    response = requests.get(f"{server.url}/data-quality{path}", headers=headers, timeout=60)
    assert response.status_code == 401
    assert "orders" not in response.text


def test_only_a_real_token_opens_it(server):
    def get(token, path="/"):
        return requests.get(
            f"{server.url}/data-quality{path}", headers={"Authorization": f"Bearer {token}"}, timeout=60
        )

    assert get("made-up").status_code in (401, 403)
    assert "orders arrive" in get(server.token).text
    assert get(server.token).headers["Cache-Control"] == "no-store"
    assert [get(server.token, path).status_code for path in ("/?project=other", "/docs")] == [404, 404]


def test_it_is_in_the_menu_and_takes_airflows_theme(server, browser):
    with browser.new_context(color_scheme="light") as context:
        context.add_cookies([{"name": "_token", "value": server.token, "url": server.url}])
        context.add_init_script("localStorage.setItem('theme', 'dark')")
        page = context.new_page()
        page.goto(server.url)
        page.get_by_role("link", name="Data quality").click()
        frame = page.frame_locator("iframe")
        expect(frame.locator("h1")).to_have_text("1 assertion is failing", timeout=60_000)
        assert frame.locator("html").get_attribute("data-theme") == "dark"
        frame.locator("#search").fill("nothing is called this")
        expect(frame.locator("#found")).to_have_text("Nothing matches.")


@pytest.mark.usefixtures("configured")
def test_a_page_is_reused_for_as_long_as_the_setting_says(files, monkeypatch):
    kept, uncached = Pages(), Pages()
    assert '"state":"pass"' in kept.get(None).html
    monkeypatch.setenv("AIRFLOW__DQ_PROVIDER__PAGE_CACHE_SECONDS", "0")
    uncached.get(None)
    record(files, Status.FAIL)
    assert '"state":"pass"' in kept.get(None).html
    assert '"state":"fail"' in uncached.get(None).html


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
