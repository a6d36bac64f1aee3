"""What someone who is called to a failure does with the page, in Chromium."""

import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal

from playwright.sync_api import expect

from airflow_dq_provider.model.mute import Mute
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.report.page import Link, render, with_mute_buttons
from airflow_dq_provider.report.publications import describe_publications
from airflow_dq_provider.spec.loader import load_project
from tests.report.example import NOW, content_of, entry, explanation, run, task_run
from tests.report.test_browser import PASS, names, opened, page_of, row
from tests.support.files import rows, volume

FAIL = Verdict(Status.FAIL, "row_count: 0", Decimal(0))


def test_from_a_failed_day_to_its_cause_its_mute_and_its_recovery(files, dq, show, tmp_path):
    """Everything on this page was recorded by the commands."""
    flags, file = ("--history-conn", f"sqlite:///{tmp_path}/history.db"), tmp_path / "made.html"
    now = datetime.now(timezone.utc)
    days = [(now - timedelta(days=back)).date() for back in (3, 2, 1)]
    older, _, newest = (f"day = '{day}'" for day in days)

    def load(bad):
        sales = [
            {"day": str(day), "shop": shop, "amount": -1 if bad and (day, shop) == (days[2], "b") else 1}
            for day in (days[0], days[2])
            for shop in "abcd" * 30
        ]
        files.text("\n".join(map(json.dumps, sales)), "sales.json")

    def page():
        dq("report", "-o", file, *flags, status=0)
        return show(file.read_text(encoding="utf-8"), now)

    files.settings(dmf_schema=None, files={"sales": "sales.json"}, defaults={})
    files.write(rows(entity="sales"), volume(entity="sales", per={"field": "day", "period": "day"}))
    load(bad=True)
    dq("check", "--select", "rows", "--partition", newest, *flags, status=1)
    dq("explain", "--select", "rows", "--partition", newest, *flags)
    dq("check", "--select", "rows", "--partition", older, *flags, status=0)
    for back, status in ((2, 0), (1, 1), (0, 0)):
        dq("check", "--select", "volume", "--now", (now - timedelta(days=back)).isoformat(), *flags, status=status)
    shown = page()
    assert shown.inner_text("h1") == "2 assertions are failing"
    shown.click("[data-state=fail]")
    failing = opened(shown, newest)
    expect(failing.locator(".cause")).to_contain_text("Where shop is 'b', 30 of 30 rows fail")
    assert newest in failing.locator("pre").inner_text()
    assert "DuckDB" in shown.inner_text(".table > summary")
    daily = opened(shown, f"day on {days[1]} (UTC)").locator(".calendar button")
    assert daily.evaluate_all("(days) => days.map((day) => [+day.textContent, day.className])") == [
        [day.day, tone] for day, tone in zip(days, ("good", "bad", "good"), strict=True)
    ]

    mute = ("--until", "2 days", "--reason", "the shop was shut", "--by", "me")
    dq("mute", "--select", "volume", "--partition", f"day on {days[1]} (UTC)", *mute, *flags, status=0)
    load(bad=False)
    dq("check", "--select", "rows", "--partition", newest, *flags, status=0)
    shown = page()
    assert (shown.inner_text("h1"), shown.is_hidden("#attention")) == ("1 assertion is failing, but muted", True)
    assert opened(shown, "Passing", "tables").locator(".cause, pre").count() == 0


def test_a_muted_failure_is_not_green_and_comes_back_when_the_mute_ends(show, files):
    files.write(volume())
    until = NOW + timedelta(minutes=30)
    page = show(page_of(files, lambda one: [entry(one, FAIL, NOW), Mute(one.id, until, "known", "me", NOW)]))
    muted = opened(page, "Muted by me until 12 Mar, 10:00: known", "tables")
    assert (page.is_hidden("#attention"), page.locator(".good").count(), muted.locator("button").count()) == (
        True,
        0,
        0,
    )
    page.clock.fast_forward(31 * 60_000)
    expect(page.locator("h1")).to_have_text("1 assertion is failing")
    assert "Muted" not in page.inner_text("#attention")


def test_the_mute_form_starts_on_the_failed_partition_and_shows_a_refusal(browser, files):
    files.write(volume())
    content = content_of(files.folder, lambda one: [entry(one, FAIL, NOW, "cli", partition="day = 1")])
    html = with_mute_buttons(render(content | {"publications": [], "source": "shop"}, [Link("shop", "?", True)]))
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        context.route("**/data-quality/", lambda route: route.fulfill(body=html, content_type="text/html"))
        context.route("**/mute", lambda route: route.fulfill(status=400, json={"detail": "Mind the <zone>."}))
        page = context.new_page()
        page.goto("http://127.0.0.1/data-quality/")
        opened(page, "volume").get_by_role("button", name="Mute…").click()
        page.locator(".mute-form select").last.select_option(label="Until…")
        page.fill("[type=datetime-local]", "2030-01-04T09:00")
        page.get_by_label("Reason").fill("known")
        with page.expect_request("**/mute") as sent:
            page.keyboard.press("Enter")
        expect(page.locator(".problem")).to_have_text("Mind the <zone>.")
    wanted = {"project": "shop", "partition": "day = 1", "until": "2030-01-04T00:00:00.000Z", "reason": "known"}
    assert sent.value.post_data_json == wanted | {"assertion": content["assertions"][0]["id"]}


def test_an_explanation_is_shown_only_while_its_failure_lasts(show, files):
    files.write(volume(name="same"), volume(name="again"))

    def recorded(one):
        yield from (entry(one, FAIL, NOW - timedelta(hours=hours)) for hours in (3, 0))
        yield explanation(one, NOW - timedelta(hours=2), ["It is the app."])
        yield entry(one, PASS if one.name == "again" else FAIL, NOW - timedelta(hours=1), "cli")

    page = show(page_of(files, recorded))
    expect(opened(page, "same").locator(".cause")).to_have_text(
        "Explanation from 12 Mar, 07:30 (2 h ago)It is the app."
    )
    assert "since 12 Mar, 06:30" in row(page, "same").inner_text()
    assert opened(page, "again").locator(".cause").count() == 0


def test_an_alerts_link_opens_its_row_in_view_however_long_the_lists(show, files):
    files.write(*(volume(name=f"check {number}", entity=f"a.b.t{number:02}") for number in range(70)))
    ids = [one.id for one in load_project(files.folder).assertions]
    html = page_of(files, lambda one: [entry(one, FAIL if one.id in ids[:30] else PASS, NOW)])
    for number in (29, 69):
        page = show(html, address=f"?signature=a%2Fb&project=shop&assertion={ids[number]}")
        expect(page.locator(".assertion[open] .name b")).to_have_text([f"check {number}"])
        expect(page.locator(".assertion[open] figure")).to_be_in_viewport()
    page.click(".assertion[open] > summary")
    page.wait_for_url("**/page.html?signature=a%2Fb&project=shop")
    assert "does not have" in show(html, address="?assertion=gone").inner_text("#absent")


def test_open_rows_outlast_a_filter_and_a_reload(show, example):
    page = show(example)
    opened(page, "amounts are positive").get_by_role("button", name="23 Feb").click()
    opened(page, "daily_totals")
    page.select_option("#owner", "payments")
    assert page.locator(".body").count() == 0
    page.select_option("#owner", "")
    assert "23 Feb" in page.inner_text("figcaption")
    page.click("[data-state=fail]")
    page.reload()
    expect(page.locator("#attention [open] > summary")).to_contain_text(["amounts are positive", "daily_totals"])
    assert page.get_attribute("[data-state=fail]", "aria-pressed") == "true"


def test_every_badge_can_be_searched_for_and_filters_keep_publications(show, example):
    page = show(example)
    badges = """(rows) => rows.flatMap((row) => [...row.querySelectorAll(".badge")].map(
      (badge) => [badge.lastChild.data, row.querySelector(".name").firstChild.textContent]))"""
    summaries = page.locator(":is(.assertion, .publication) > summary")
    everything = set(map(tuple, summaries.evaluate_all(badges)))
    assert {"Blocked", "Warning", "Silent DMF", "Muted", "Out of sync"} < {label for label, _ in everything}
    for label in {label for label, _ in everything}:
        page.fill("#search", label.lower())
        assert {pair for pair in everything if pair[0] == label} <= set(map(tuple, summaries.evaluate_all(badges)))
    page.click("#clear")
    page.click("[data-state=fail]")
    assert page.inner_text("#found") == "3 of 9 assertions and 1 of 2 publications shown"
    page.select_option("#type", "publication")
    assert page.inner_text("#found") == "1 of 2 publications shown"
    page.click("#clear")
    page.select_option("#platform", "PostgreSQL")
    assert names(page) == ["each day has shipments", "every region ships"]


def test_a_publication_may_be_running_or_unknown_and_have_quarantined_rows(show, files):
    files.write(volume(entity="a.b.busy", owner="finance"))
    statuses = [{"target": "a.b.busy", "state": "in_sync"}, {"target": "a.b.unasked", "state": "unknown"}]
    runs = [run("a.b.busy", "running", 0) | {"ended_at": None}, run("a.b.busy", "published", 9) | {"quarantined": 1200}]
    page = show(page_of(files, lambda one: [entry(one, PASS, NOW)], describe_publications(statuses, runs)))
    assert page.inner_text("h1") == "1 publication could not be checked"
    expect(page.locator("#attention summary > .badge")).to_contain_text(["Unknown"])
    page.select_option("#owner", "finance")
    busy = opened(page, "Running", "publications")
    assert "without 1,200 quarantined rows" in busy.inner_text()
    assert (busy.locator(".bad, .fault").count(), page.locator(".publication").count()) == (0, 1)


def test_a_password_is_hidden_in_a_message_and_a_query_is_left_as_it_is(show, files):
    files.write(volume(name="query"), volume(name="fault"))
    sql, fault = "SELECT 1 WHERE url LIKE 'ftp://%:%@%'", Verdict(Status.ERROR, "no postgresql://me:hunter2@host/db")
    html = page_of(files, lambda one: [entry(one, FAIL if one.name == "query" else fault, NOW, query=sql)])
    page = show(html)
    assert opened(page, "query").locator("pre").inner_text() == sql
    assert ("hunter2" in html, "://me:***@host" in row(page, "fault").inner_text()) == (False, True)


def test_a_result_links_to_its_task_run_or_else_its_task(show, files):
    runs = {"plain": task_run("load", "a b/+"), "mapped": task_run("load", "r", 0), "old": None}
    files.write(*(volume(name=name) for name in runs))
    content = content_of(
        files.folder, lambda one: [entry(one, FAIL, NOW, "task:load/check[0]", task_run=runs[one.name])]
    )
    page = show(render(content | {"publications": [], "airflow": "https://example.com/airflow"}))
    assert [opened(page, name).locator("a").get_attribute("href") for name in runs] == [
        f"https://example.com/airflow/dags/load/{path}"
        for path in ("runs/a%20b%2F%2B/tasks/check", "runs/r/tasks/check/mapped/0", "tasks/check")
    ]


def test_a_partition_is_on_its_own_date_in_any_zone(show, example):
    days = opened(show(example, timezone_id="America/Los_Angeles"), "each day has shipments").locator(".calendar .bad")
    assert days.evaluate_all("(days) => days.map((day) => day.title)") == [
        "Sun, 23 Feb 2025: Failing",
        "Sat, 8 Mar 2025: Failing",
    ]
