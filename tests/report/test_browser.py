"""The page as Chromium shows it."""

from datetime import timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from airflow_dq_provider.model.mute import Mute
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.report.page import render
from airflow_dq_provider.report.publications import describe_publications
from tests.report.example import NOW, QUERY, content_of, entry, explanation, run, task_run
from tests.support.files import volume

PASS = Verdict(Status.PASS, "row_count: 4", Decimal(4))


def row(page, text, section="attention"):
    return page.locator(f"#{section} :is(.assertion, .publication)", has=page.locator("summary", has_text=text))


def opened(page, text, section="attention"):
    found = row(page, text, section)
    found.locator("> summary").click()
    found.locator(".body").wait_for()
    return found


def names(page):
    return page.locator("#tables .assertion .name b").all_inner_texts()


def colour(page, selector, part="color"):
    style = page.locator(selector).first.evaluate("(node, part) => getComputedStyle(node)[part]", part)
    return tuple(map(int, style.removeprefix("rgb(").removesuffix(")").split(",")))


def page_of(files, results, publications=()):
    return render(content_of(files.folder, results) | {"publications": publications})


def test_what_fails_comes_first_and_a_silent_dmf_is_no_pass(show, example):
    page = show(example)
    assert page.inner_text("h1") == "3 assertions are failing"
    assert page.locator("section h2").all_inner_texts() == ["Needs attention", "Tables", "Publications"]
    expect(page.locator("#attention summary > .badge")).to_contain_text(
        ["Failing", "Failing", "Failing", "Silent DMF", "Warning", "Blocked"]
    )
    tables = page.locator(".table > summary .name code").all_inner_texts()
    assert tables == [f"shop.core.{name}" for name in ("orders", "shipments", "payments", "customers", "products")]
    silent = row(page, "no payment twice")
    assert "Its DMF is suspended: its column does not exist." in silent.inner_text()
    assert silent.locator(".badge.good").count() == 0
    days = page.locator(".table", has_text="shop.core.customers").locator(".strip span")
    assert days.evaluate_all("(days) => days.map((day) => day.className)") == ["good"] * 24 + ["warn"] * 6
    assert "since 11 Mar, 05:00" in row(page, "amounts are positive").inner_text()


def test_history_is_drawn_against_its_bounds(show, example):
    page = show(example)
    learned = opened(page, "orders a day")
    inside = learned.locator("figure svg").evaluate(
        """(chart) => {
          const band = chart.querySelector(".band");
          const spots = chart.querySelector(".line").getAttribute("d").match(/[\\d.]+ [\\d.]+/g);
          return spots.map((spot) => band.isPointInFill(new DOMPoint(...spot.split(" ").map(Number))));
        }"""
    )
    assert len(inside) == 90
    # The first and the last point are on the band's ends.
    assert [89 - index for index in range(1, 89) if not inside[index]] == [51, 23]
    assert learned.locator("figure circle.bad").count() == 3
    expect(learned.locator("figcaption")).to_contain_text("9,493")
    expect(learned.locator("figcaption")).to_contain_text("expected 15,")
    assert "shop.mart.daily_totals" in learned.locator("dl").inner_text()
    assert learned.locator("a").get_attribute("href") == "https://wiki.example.com/orders"
    assert "expected 900 to 1,500" in opened(page, "catalogue size", "tables").locator("figcaption").inner_text()


def test_the_failing_rows_query_can_be_copied(show, example):
    page = show(example, permissions=["clipboard-read", "clipboard-write"])
    failing = opened(page, "amounts are positive")
    assert failing.locator("pre").inner_text() == QUERY
    failing.get_by_role("button", name="Copy the query").click()
    page.wait_for_function("() => document.querySelector('.copy').textContent !== 'Copy'")
    assert page.evaluate("navigator.clipboard.readText()") == QUERY


def test_freshness_is_told_in_hours(show, files):
    files.write({"name": "fresh", "type": "freshness", "lookback_interval": "8 hours", "last_modified_field": "at"})
    late = Verdict(Status.FAIL, "seconds since the latest at: 36000 (expected <= 28800)", Decimal(36000))
    page = show(page_of(files, lambda one: [entry(one, late, NOW - timedelta(hours=1))]))
    assert "last changed 10 h before the check (expected within 8 h)" in row(page, "fresh").inner_text()
    assert "last known change 11 h ago" in page.inner_text(".table > summary")


def test_publications_have_their_state_and_history(show, example):
    page = show(example)
    expect(page.locator("#publications summary > .badge")).to_contain_text(["Blocked", "In sync"])
    behind = opened(page, "daily_totals", "publications")
    assert "Its definition has changed." in behind.inner_text()
    assert "published 27 h ago" in behind.inner_text()
    expect(behind.locator("tbody tr")).to_contain_text(["1 assertion failed.", "1,204"])


def test_a_blocked_run_keeps_the_page_from_looking_well(show, files):
    files.write(volume())
    blocked = describe_publications([{"target": "a.b.c", "state": "in_sync"}], [run("a.b.c", "blocked", 1)])
    page = show(page_of(files, lambda one: [entry(one, PASS, NOW)], blocked))
    assert page.inner_text("h1") == "1 publication is behind"
    assert "Blocked" in page.inner_text("#attention .badge")


def test_search_and_filters_narrow_the_lists_and_survive_a_reload(show, example):
    page = show(example)
    page.fill("#search", "LATELY products")
    assert names(page) == ["loaded lately"]
    assert page.inner_text("#found") == "1 of 9 assertions shown"
    page.fill("#search", "nothing is called this")
    assert page.inner_text("#found") == "Nothing matches."
    page.click("#clear")
    page.select_option("#type", "volume")
    assert names(page) == ["orders a day", "each day has shipments", "every region ships", "catalogue size"]
    page.click("#clear")
    page.select_option("#owner", "payments")
    assert names(page) == ["no payment twice"]
    page.click("#clear")
    page.select_option("#tag", "finance")
    assert names(page) == ["amounts are positive", "no payment twice"]
    page.click("[data-state=fail]")
    page.reload()
    assert names(page) == ["amounts are positive"]
    assert page.inner_text("h1") == "3 assertions are failing"


def test_it_works_by_keyboard(show, example):
    page = show(example)
    page.keyboard.press("/")
    page.keyboard.type("amounts")
    assert page.input_value("#search") == "amounts"
    for key in ("Tab",) * 6 + ("Enter",):  # Past four lists and Clear.
        page.keyboard.press(key)
    page.wait_for_selector("figure")
    for key in ("Tab", "Tab", "ArrowLeft"):  # Past Copy.
        page.keyboard.press(key)
    chart = page.locator(":focus")
    assert chart.get_attribute("aria-valuetext").startswith("Failing, 9, Tue")
    assert chart.evaluate("(node) => getComputedStyle(node).outlineStyle") == "solid"
    page.keyboard.press("Home")
    assert chart.get_attribute("aria-valuetext").startswith("Passing, 0, Fri")
    for key in ("Tab", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    assert page.get_attribute(":focus", "aria-label") == "Sat, 21 Dec 2024: Passing"
    assert "Sat, 21 Dec 2024" in page.inner_text("figcaption")


def test_the_theme_follows_the_system_until_one_is_chosen(show, example):
    page = show(example, color_scheme="dark")
    assert max(colour(page, "body", "backgroundColor")) < 50 < 200 < min(colour(page, "h1"))
    page.click("#theme")
    page.reload()
    assert max(colour(page, "h1")) < 50 < 200 < min(colour(page, "body", "backgroundColor"))


def test_it_fits_a_phone(show, example):
    page = show(example, viewport={"width": 360, "height": 740}, has_touch=True)
    chart = opened(page, "amounts are positive").locator("figure")
    chart.locator("svg").tap(position={"x": 62, "y": 80})
    expect(chart.locator("figcaption")).to_contain_text("Dec 2024")
    chart.get_by_role("button", name="23 Feb").tap()
    expect(chart.locator("figcaption")).to_contain_text("Failing2Sun, 23 Feb")
    opened(page, "each day has shipments")
    opened(page, "every region ships", "tables")
    opened(page, "daily_totals")
    rights = "(nodes) => nodes.map((node) => node.getBoundingClientRect().right)"
    assert max(page.locator("summary > *, figure svg, pre, dd, td, .month, #filters > *").evaluate_all(rights)) <= 348
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_page_that_is_left_open_loses_its_green(show, files):
    files.write(volume(), volume(name="off", enabled=False))
    page = show(page_of(files, lambda one: [entry(one, PASS, NOW)]))
    red, green, blue = colour(page, ".badge.good")
    assert green > max(red, blue)
    assert page.inner_text("h1") == "Every enabled assertion passes"
    assert page.is_hidden("#age")
    page.clock.fast_forward(3 * 86400 * 1000)
    assert "made 3 d ago" in page.inner_text("#age")
    assert page.locator(".assertion time").first.inner_text() == "3 d ago"
    red, green, blue = colour(page, ".badge.good")
    assert green < max(red, blue)


@pytest.mark.parametrize(
    ("status", "hours", "headline"),
    [
        (Status.PASS, 5, "1 assertion has no current result"),
        (Status.NO_DATA, 0, "1 assertion could not be judged"),
        (Status.LEARNING, 0, "Nothing is failing, and 1 assertion is still learning"),
    ],
)
def test_the_headline_claims_no_more_than_is_known(show, files, status, hours, headline):
    files.write(volume())
    page = show(page_of(files, lambda one: [entry(one, Verdict(status, "so"), NOW - timedelta(hours=hours))]))
    assert page.inner_text("h1") == headline


def test_a_long_list_is_drawn_in_parts_and_searched_whole(show, files):
    files.write(*(volume(name=f"check {number}", entity=f"a.b.t{number:02}") for number in range(60)))
    page = show(page_of(files, lambda one: []))
    assert page.locator(".table").count() == 50
    page.click("#tables .more")
    assert page.locator(".table").count() == 60
    assert "a.b.t50" in page.inner_text(":focus")
    page.fill("#search", "t59")
    assert names(page) == ["check 59"]


def test_markup_is_shown_as_text(show, files):
    markup = "</script><!--<em id=planted>a &amp; b</em><img src=x.png>"
    texts = dict.fromkeys(("name", "description", "owner"), markup)
    link = "javascript:document.title='planted'"
    files.write(
        volume(entity='shop.core."<em>t</em>"', filters=f"a = '{markup}'", tags=[markup], runbook=link, **texts)
    )
    failure = Verdict(Status.FAIL, markup, Decimal(0))
    statuses = [{"target": markup, "state": "out_of_sync", "reasons": [markup]}]
    publications = describe_publications(statuses, [run(markup, "error", 1, error=markup)])

    def recorded(one):
        yield entry(one, failure, NOW, markup, query=markup, downstream=[markup], task_run=task_run(markup, markup))
        yield entry(one, failure, NOW, "cli", partition=markup)
        yield explanation(one, NOW, [markup])
        yield Mute(one.id, NOW + timedelta(days=1), markup, markup, NOW, markup)

    page = show(page_of(files, recorded, publications))
    opened(page, "publication")
    shown = opened(page, "<em>t</em>")
    assert shown.locator(".name b").inner_text() == shown.locator("pre").inner_text() == markup
    assert all(markup in shown.locator(part).inner_text() for part in (".cause", ".mute", ".partition"))
    assert link in shown.inner_text()
    assert page.locator("em, img, a").count() == 0
