"""Groups, warnings and times on the page, from what ``check`` recorded."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from tests.report.test_browser import opened, row
from tests.report.test_command import assertions_in
from tests.support.files import condition, metric, volume

MARKUP = "<img src=x onerror=alert(1)></script>"
ENTRIES = [
    volume(
        "greater_than_or_equal_to",
        2,
        name="sizes",
        group_by=["region"],
        warn={"condition": condition("greater_than_or_equal_to", 3)},
    ),
    volume("between", (1, 100), name="sound", group_by=["region"]),
    volume(name="nearly", warn={"condition": condition("greater_than", 100)}),
    metric("max", "day", "greater_than", "2024-03-05", name="latest day", timezone="Asia/Tokyo"),
]


@pytest.fixture
def page(files, dq, show, tmp_path):
    """The page after checking a file on each of three days."""
    flags, now = ("--history-conn", f"sqlite:///{tmp_path}/history.db"), datetime.now(timezone.utc)
    files.settings(dmf_schema=None, files={"sales": "sales.json"}, defaults={})
    files.write(*({"entity": "sales", **entry} for entry in ENTRIES))
    for day in (1, 2, 3):
        regions = [None, "", "NULL", MARKUP, *"abcdefghij", *["EU"] * 3]
        files.text(json.dumps([{"region": one, "day": f"2024-03-0{day}"} for one in regions]), "sales.json")
        dq("check", "--now", (now - timedelta(days=3 - day, minutes=1)).isoformat(), *flags, status=1)
    dq("report", "-o", tmp_path / "made.html", *flags, status=0)
    return show((tmp_path / "made.html").read_text(encoding="utf-8"), now)


def test_failing_groups_are_listed_as_text_and_charted(page):
    sizes = opened(page, "sizes")
    expect(sizes.locator("figcaption")).to_contain_text("14 groups")
    expect(sizes.locator(".groups > p")).to_contain_text("by region · expected at least 2, warns unless at least 3")
    sizes.get_by_role("button", name="Show more (4 groups left)").click()
    assert {MARKUP, "NULL", "j"} < set(sizes.locator(".key bdi").all_inner_texts())
    assert sizes.locator(".key i").all_inner_texts() == ["empty text", "NULL"]
    assert (sizes.locator(".gauge circle.bad").count(), page.locator("img").count()) == (14, 0)
    sizes.locator(".group summary").first.click()
    expect(sizes.locator(".group figure circle.bad")).to_have_count(3)
    expect(sizes.locator(".group").first).to_contain_text("recorded only when it fails")
    page.fill("#search", "region j")
    assert "sizes" in page.locator("#attention .name b").all_inner_texts()


def test_a_warn_bound_is_a_warning_and_a_time_is_a_time(page):
    nearly = opened(page, "nearly")
    expect(nearly.locator("summary > .badge")).to_contain_text("Warning")
    assert (nearly.locator("figure circle.warn").count(), nearly.locator(".bad").count()) == (3, 0)
    expect(nearly.locator("dl")).to_contain_text("row_count > 100")
    latest = opened(page, "latest day")
    expect(latest.locator("figcaption b")).to_have_text("2024-03-03")
    expect(latest.locator("figcaption")).to_contain_text("expected after 2024-03-05")
    assert "2024-03-02" in latest.locator("figure text").all_text_contents()
    expect(row(page, "sound", "tables").locator("summary > .badge")).to_contain_text("Passing")


@pytest.mark.parametrize("database", ["snowflake", "sqlite", "postgres"])
def test_a_group_that_is_compared_with_its_past_has_all_its_values(
    request, database, shop, files, dq, tmp_path, monkeypatch
):
    flags = []
    if database != "snowflake":
        sqlite = {"conn_type": "sqlite", "host": str(tmp_path / "history.db")}
        connection = sqlite if database == "sqlite" else request.getfixturevalue("postgres")
        monkeypatch.setenv("AIRFLOW_CONN_HISTORY", json.dumps(connection))
        flags = ["--history-conn", "history"]
    files.settings(project="page_groups")
    files.write(volume("less_than", 1, name="growth", change_type="absolute", group_by=["status"]), ENTRIES[2])
    for _ in range(2):
        dq("check", *flags, status=0)
    shop.execute("INSERT INTO shop.core.orders (id, status) VALUES (5, 'open')")
    dq("check", *flags, status=1)
    dq("report", "-o", tmp_path / "page.html", *flags, status=0)
    shown = assertions_in(tmp_path / "page.html")
    (group,) = shown["growth"]["groups"]
    assert (group["key"], group["trace"]["statuses"], group["trace"]["values"]) == (["open"], "lpf", ",0,1")
    assert shown["nearly"]["traces"][0]["statuses"] == "www"


def test_a_partition_that_per_judged_as_of_earlier_days_has_a_result(files, dq, tmp_path):
    now, page = datetime.now(timezone.utc), tmp_path / "made.html"
    files.settings(dmf_schema=None, history="history.db", files={"sales": "sales.csv"}, defaults={})
    files.write(volume(entity="sales", per={"field": "day", "period": "day"}))
    files.text("region,day\n" + "".join(f"EU,{now - timedelta(days=back):%F}\n" for back in range(4)), "sales.csv")
    for back in (25, 1):
        dq("check", "--partition", "region = 'EU'", "--now", (now - timedelta(hours=back)).isoformat(), status=0)
    assert dq("report", "-o", page, status=0).json["counts"]["pass"] == 1
