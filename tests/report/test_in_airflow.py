"""The page in Airflow's own API server and UI, under the simple auth manager and under FAB."""

import os
import re
from contextlib import contextmanager

import pytest
import requests
from playwright.sync_api import expect

from airflow_dq_provider.outcomes.mutes import Mutes
from tests.report.servers import FAB, FabPageServer, PageServer

pytestmark = pytest.mark.slow
FROM_PAGE = {"X-Requested-With": "airflow-dq"}
SLOW = {"timeout": 90_000}


@pytest.fixture(scope="module", params=[PageServer, FabPageServer], ids=["simple", "fab"])
def server(request, tmp_path_factory):
    if request.param is FabPageServer and not FAB.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("FAB is not installed: make .venv-fab/.installed")
    with request.param(tmp_path_factory.mktemp("server")) as started:
        yield started


def mutes_in(server):
    with server.history() as history:
        return Mutes(history).all


@contextmanager
def logged_in(browser, server, user, path):
    """Opens an address while logged out, and fills in the form that Airflow shows."""
    with browser.new_context(color_scheme="light") as context:
        context.set_default_timeout(SLOW["timeout"])
        context.add_init_script("localStorage.setItem('theme', 'dark')")
        page = context.new_page()
        page.goto(server.url + path)
        page.fill("[name=username]", user)
        page.fill("[name=password]", server.password_of(user))
        page.press("[name=password]", "Enter")
        yield page, page.frame_locator("iframe")


def test_only_a_real_login_opens_it(server):
    def get(path="/", **headers):
        return requests.get(f"{server.url}/data-quality{path}", headers=headers, timeout=60)

    for path in ("/", "/?project=shop", "/?project=other"):
        for answer in (get(path), get(path, Accept="text/html")):
            assert (answer.status_code, "orders" in answer.text) == (401, False)
    assert get(Authorization="Bearer made-up").status_code in (401, 403)
    login = {"Authorization": f"Bearer {server.token_of('viewer')}"}
    shown = get("/?project=shop", **login)
    assert ("orders arrive" in shown.text, shown.headers["Cache-Control"]) == (True, "no-store")
    assert [get(path, **login).status_code for path in ("/?project=other", "/docs")] == [404, 404]


def test_the_routes_refuse_other_users_other_sites_and_bad_input(server):
    tokens = {user: server.token_of(user) for user in ("viewer", "editor")}
    wanted = {"project": "shop", "assertion": server.assertion.id, "until": "1 day", "reason": "known"}

    def post(user, route="mute", headers=FROM_PAGE, **changes):
        address, cookies = f"{server.url}/data-quality/{route}", {"_token": tokens[user]} if user else {}
        return requests.post(address, json=wanted | changes, headers=headers, cookies=cookies, timeout=60)

    for route in ("mute", "unmute", "mute?dag_id=a"):
        assert (post(None, route).status_code, post("viewer", route).status_code) == (401, 403)
        for headers in ({}, *(FROM_PAGE | {"Sec-Fetch-Site": site} for site in ("cross-site", "same-site"))):
            assert post("editor", route, headers).status_code == 403
    bad = [{"reason": " "}, {"until": "2020-01-01T00:00:00Z"}, {"until": "soon"}, {"partition": "a = 1; b"}]
    assert [post("editor", **changes).status_code for changes in bad] == [400] * 4
    assert [post("editor", **{key: "absent"}).status_code for key in ("project", "assertion")] == [404, 404]
    assert post("editor", project="sales").status_code == 404  # Several environments may have that name.
    assert mutes_in(server) == []


def test_an_editor_follows_an_alert_and_mutes_and_a_viewer_only_sees_that(server, browser):
    link, reason = f"?project=sales&assertion={server.assertion.id}", "<b>supplier</b> is late"
    with logged_in(browser, server, "editor", f"/plugin/data-quality{link}") as (_, frame):
        opened = frame.locator(".assertion[open]")
        expect(opened.locator(".name b")).to_have_text("orders arrive", **SLOW)
        expect(opened.locator("summary")).to_be_in_viewport()
        opened.get_by_role("button", name="Mute…").click()
        opened.get_by_label("Reason").fill(reason)
        opened.get_by_role("button", name="Mute", exact=True).click()
        expect(frame.locator("h1")).to_have_text("20 assertions are failing", **SLOW)
        (mute,) = mutes_in(server)
        assert (mute.by, mute.reason, round((mute.until - mute.at).total_seconds() / 3600)) == ("editor", reason, 24)
        with logged_in(browser, server, "viewer", f"/data-quality/{link}") as (seen, _):
            expect(seen.locator(".mute")).to_contain_text(re.compile(f"Muted by editor until .*: {reason}"), **SLOW)
            assert seen.locator(".mutes button").count() == 0
        opened.get_by_role("button", name="Unmute").click()
        expect(frame.locator("h1")).to_have_text("21 assertions are failing", **SLOW)
        assert mutes_in(server) == []


@pytest.mark.parametrize("server", [PageServer], ids=["simple"], indirect=True)
def test_the_view_is_in_airflows_address_and_a_result_leads_to_its_task_run(server, browser):
    with logged_in(browser, server, "editor", "/") as (page, frame):
        page.get_by_role("link", name="Data quality").click()
        frame.get_by_role("link", name="shop").click()
        expect(frame.locator("h1")).to_have_text("21 assertions are failing", **SLOW)
        assert frame.locator("html").get_attribute("data-theme") == "dark"
        frame.locator("#search").fill("arrive")
        frame.locator("#attention summary").click()
        page.wait_for_url(f"**/?project=shop#search=arrive&assertion={server.assertion.id}")
        page.reload()
        expect(frame.locator("#found")).to_have_text("1 of 21 assertions shown", **SLOW)
        with page.expect_request(re.compile("/api/v2/dags/load/dagRuns/manual__2025-03-12T05.*/taskInstances/check")):
            frame.locator(".assertion[open] a.task").click()
        page.go_back()
        expect(frame.locator(".assertion[open] .name b")).to_have_text("orders arrive", **SLOW)
        frame.get_by_role("link", name="first").click()
        expect(frame.locator("#tables .name b")).to_have_text("elsewhere", **SLOW)
