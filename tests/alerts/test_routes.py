"""What is sent, when, and to whom."""

import json
import re
from datetime import timedelta

import pytest

import airflow_dq_provider as api
from airflow_dq_provider.operators import PollDmfResultsOperator
from tests.support.files import condition, metric, query, rows, volume
from tests.support.publications import BAD_LOAD, TARGET, Mart
from tests.support.tasks import context


def titles(texts):
    return [text.partition("\n")[0].partition(": ")[2] for text in texts]


def test_a_route_hears_when_a_failure_starts_and_ends_and_not_in_between(orders):
    orders.routes({"to": orders.receiver.url()}, page_url="https://dq.example.com/page.html")
    assert orders.check(1, status=0) == []
    (failed,) = orders.check(1, -2, status=1)
    result = orders.ran.results["amounts are positive"]
    assert failed == (
        "Data quality of shop: 1 new failure\n"
        "FAILED orders: amounts are positive\n"
        f"  {result['message']}\n"
        f"  Since: {result['failing_since'][:19].replace('T', ' ')} UTC\n"
        "  Owner: finance\n"
        "  Runbook: https://wiki.example.com/a_b?c=1&d=2\n\n"
        f"Page: https://dq.example.com/page.html?project=shop&assertion={result['id']}\n"
        "From the command airflow-dq check."
    )
    assert orders.ran.json["alerts_sent"] == 1
    assert orders.check(-1, -2, status=1) == []
    assert titles(orders.check(3, status=0)) == ["1 recovered"]
    assert orders.check(status=0) == []
    assert titles(orders.check(-1)) == ["1 new failure"]


def test_a_run_without_the_flag_sends_nothing_and_uses_up_nothing(orders):
    orders.load(-1)
    since = orders.dq("check", status=1).json["results"][0]["failing_since"]
    assert orders.receiver.posts == []
    assert orders.dq("check", "--no-record").json["results"][0]["failing_since"] == since
    assert not api.check(orders.files.folder, alert=True).passed
    (text,) = orders.receiver.texts()
    assert f"Since: {since[:19].replace('T', ' ')}" in text


def test_each_route_gets_one_message_of_its_own_assertions(orders):
    to = orders.receiver.url
    orders.checks(
        rows(name="alpha", owner="Finance"),
        rows(name="beta", value=5, severity="warn", tags=["x"]),
        volume(name="gamma", value=9, tags=["x"]),
    )
    orders.routes(
        {"to": to("all")},
        {"to": to("owner"), "owner": "finance"},
        {"to": to("tag"), "select": "tag:x", "exclude": "gamma"},
        {"to": to("errors"), "select": "tag:x", "severity": "error"},
        {"to": to("all"), "select": "alpha"},
    )
    orders.check(-1)
    heard = {
        path: [re.findall("alpha|beta|gamma", text) for text in orders.receiver.texts(path)]
        for path in ("all", "owner", "tag", "errors")
    }
    assert heard == {
        "all": [["alpha", "gamma", "beta"]],
        "owner": [["alpha"]],
        "tag": [["beta"]],
        "errors": [["gamma"]],
    }


def test_a_warning_that_comes_to_block_is_told_again(orders):
    orders.checks(
        rows(failure_threshold={"type": "count", "value": 1}, warn={"failure_threshold": {"type": "count", "value": 0}})
    )
    orders.routes({"to": orders.receiver.url()}, {"to": orders.receiver.url("pager"), "severity": "error"})
    loads = ([-1], [-1, -1], [-1], [-1, -1], [1])
    heard = [(titles(orders.check(*load)), titles(orders.receiver.texts("pager"))) for load in loads]
    failure, recovery = ["1 new failure"], ["1 recovered"]
    assert heard == [(["1 new warning"], []), (failure, failure), ([], []), (failure, failure), (recovery, recovery)]


def test_a_partition_fails_and_recovers_by_itself(orders):
    orders.load(-1, 1)
    (text,) = orders.check(flags=["--partition", "id = 0"])
    assert "(partition id = 0)" in text
    assert orders.check(flags=["--partition", "id = 1"]) == []
    assert titles(orders.check(1, 1, flags=["--partition", "id = 0"])) == ["1 recovered"]


def test_no_row_value_is_sent_unless_the_route_asks(orders):
    orders.routes({"to": orders.receiver.url()}, {"to": orders.receiver.url("trusted"), "show_values": True})
    orders.checks(
        volume(value=5, group_by=["region"]),
        query("SELECT MAX(CAST(region AS INT)) FROM orders"),
        rows("region", "in", ["EU"]),
        rows("region", name="read", read_as="number"),
        metric("max", "region", read_as="number"),
        {"name": "parsed", "type": "row", "expression": "strptime(region, '%Y') IS NOT NULL"},
    )
    orders.load(1, region="Confidential")
    (text,), (trusted,) = orders.check(flags=["--show-rows", "5"], status=3), orders.receiver.texts("trusted")
    assert "Confidential" not in text
    assert "1 of 1 group by region fails; the worst is at 1 (expected row_count > 5)" in text
    assert "ERROR orders: query" in text
    assert "Confidential" in trusted


def test_a_flood_is_one_short_message_that_counts_the_rest(orders):
    orders.checks(*(rows(name=f"check {number}") for number in range(60)))
    (text,) = orders.check(-1)
    assert (titles([text]), text.count("FAILED"), "And 40 more." in text) == (["60 new failures"], 20, True)


def test_a_task_alerts_by_itself_and_its_retry_does_not(orders):
    orders.load(-1)
    assert [orders.task("one", alert=False), orders.task("two", no_record=True)] == ["failed", "failed"]
    assert orders.receiver.posts == []
    assert orders.task("three", "other") == "failed"
    (new,) = orders.summary["newly_failing"]
    assert (new["owner"], new["severity"], new["runbook"][:8]) == ("finance", "error", "https://")
    assert orders.task("three", "other") == "failed"
    (text,) = orders.receiver.texts()
    assert new["message"] in text
    assert text.endswith("From the task dag.other: http://127.0.0.1/log/three")


def test_with_explain_the_exception_and_the_alert_say_where_the_rows_gather(orders):
    lines = (f"{n},{-1 if n % 4 == 0 else 1},{['North', 'East', 'South', 'West'][n % 4]}\n" for n in range(400))
    orders.files.text("id,amount,region\n" + "".join(lines), "orders.csv")
    assert [orders.task("one", "plain"), orders.task("one", "explained", explain=True)] == ["failed", "failed"]
    assert ["region is 'North'" in text for text in (*orders.receiver.texts(), orders.error)] == [False, True, True]


def test_an_error_is_held_back_while_a_retry_may_mend_it(orders):
    orders.checks(rows("gone"), volume())
    assert (orders.task("one", tries_left=1), orders.receiver.posts) == ("fault", [])
    assert orders.task("one") == "fault"
    assert ["ERROR orders: rows" in text for text in orders.receiver.texts()] == [True]


def test_a_run_that_cannot_reach_its_database_says_so_once(orders):
    orders.checks(rows(entity="shop.main.orders", conn="duckdb:///absent.duckdb"))
    (text,) = orders.check(status=3)
    assert "ERROR" in text
    assert orders.check(status=3) == []
    orders.checks(rows())
    assert titles(orders.check(status=0)) == ["1 recovered"]


def test_a_poll_tells_of_a_failure_that_is_already_over_and_of_a_silent_dmf(shop, files, dq, receiver):
    files.settings(alerts=[{"to": receiver.url()}])
    files.write(volume("less_than", 5))
    dq.apply()

    def poll(run_id):
        PollDmfResultsOperator(task_id="poll", path=files.folder).execute(context(run_id))
        return receiver.texts()

    assert poll("before the first run of the DMF") == []
    for statement in (BAD_LOAD, "DELETE FROM shop.core.orders WHERE id = 9"):
        shop.execute(statement)
        shop.snowflake.advance(timedelta(hours=1))
    assert titles(poll("over")) == ["1 failed and recovered"]
    assert poll("again") == []
    shop.execute("ALTER TABLE shop.core.orders MODIFY DATA METRIC FUNCTION SNOWFLAKE.CORE.ROW_COUNT ON () SUSPEND")
    (text,) = poll("silent")
    assert "ERROR shop.core.orders: volume" in text


def test_failures_downstream_are_folded_under_their_source(shop, files, dq, receiver):
    mart = Mart(shop, files)
    mart("run")
    files.settings(alerts=[{"to": receiver.url()}, {"to": receiver.url("mart"), "owner": "analysts"}])
    files.write(volume(name="big mart", value=9, entity=TARGET, owner="analysts"), volume(name="big source", value=9))
    dq("check", "--alert", status=1)
    (whole,), (own,) = receiver.texts(), receiver.texts("mart")
    assert whole.count("FAILED") == 1
    assert f"made from this one:\n    {TARGET}: big mart (owner: analysts)\n" in whole
    assert "Also failing upstream: shop.core.orders" in own

    mart("run", "--alert", status=1)
    assert [f"FAILED {TARGET}: big mart" in text for text in receiver.texts()] == [True]


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ({"select": "x"}, "needs 'to'"),
        ({"to": "me@example.com"}, "give the address under 'recipients'"),
        ({"to": "slack:/secret"}, "an Airflow connection's id or an Apprise URL"),
        ({"to": "smtp_default", "recipients": "a@b.org, c@d.org"}, "not one email address"),
        ({"to": "json://127.0.0.1", "channel": "data"}, "names its own targets"),
        ({"to": "a", "severity": "fatal"}, "unknown severity"),
    ],
)
def test_a_bad_route_is_refused(orders, route, message):
    orders.routes(route)
    said = orders.dq("validate", status=2).said()
    assert message in said
    assert "slack:/secret" not in said


def test_a_route_that_can_hear_nothing_draws_a_warning(orders):
    orders.routes({"to": "a", "owner": "finanse"}, {"to": "a", "select": "tag:none"})
    said = orders.dq("validate", status=0).said("warning")
    assert "Did you mean 'finance'" in said
    assert "'tag:none' matches no assertion" in said
    orders.routes()
    orders.check(status=0)
    assert "dq.yml has no routes" in orders.ran.said("warning")


def test_alerts_are_refused_where_nothing_would_remember_them(orders):
    assert "--no-record" in orders.dq("check", "--alert", "--no-record", status=2).said()
    orders.routes({"to": orders.receiver.url()}, history=None)
    assert "alerts need a history" in orders.dq("check", "--alert", status=2).said()
    assert json.loads(orders.dq("check", status=0).out)["alerts_sent"] == 0


def test_text_puts_new_failures_first_and_tells_a_for_each_apart(orders):
    each = {"name": "filled", "type": "field", "for_each": {"field": ["id", "amount"]}}
    orders.checks(volume(name="some"), volume(name="many", value=9), {**each, "condition": condition("less_than", 5)})
    orders.dq("check", status=1)
    orders.load(7)
    out = orders.dq("check", status=1, output="text").out
    assert re.findall(r"^  (\w+) +(.*?) - ", out, re.MULTILINE) == [
        ("fail", "filled [amount] (new)"),
        ("fail", "many"),
        ("pass", "some"),
        ("pass", "filled [id]"),
    ]
    assert (out.count("failing since: 2"), out.count("failing rows: ")) == (2, 1)


def test_only_a_count_that_is_too_high_has_failing_rows(orders):
    low = [
        volume(value=9),
        volume("between", (5, 9)),
        volume("equal_to", 3),
        metric("unique_count", "id", "greater_than", 5),
    ]
    low += [volume(value=9, group_by=["region"])]
    high = [
        volume("between", (0, 1)),
        volume("equal_to", 1),
        metric("negative_count"),
        metric("min", "amount", "greater_than", 0),
    ]
    orders.checks(*({**entry, "name": str(place)} for place, entry in enumerate([*low, *high])))
    orders.load(-1, 1)
    results = orders.dq("check", status=1).json["results"]
    assert [one["status"] for one in results] == ["fail"] * 9
    assert [bool(one["failing_rows_query"]) for one in results] == [False] * 5 + [True] * 4
