"""results --wait ends with a current result for each assertion, and never with an old pass."""

import threading

import pytest

from tests.support.files import condition, fresh, query, volume

ON_CHANGE = {"type": "on_table_change"}
EMPTY = "DELETE FROM shop.core.orders"


def gate(dq, *flags):
    ran = dq("results", "--wait", *flags)
    return {name: (r["status"], "query" if "by query" in r["message"] else "dmf") for name, r in ran.results.items()}


def measure_at_the_second_look(account):
    looked = threading.Event()

    def intercept(sql):
        if "MONITORING_RESULTS" in sql:
            account.measure() if looked.is_set() else looked.set()

    account.snowflake.intercept = intercept


@pytest.mark.parametrize("keys", [{}, {"schedule": ON_CHANGE}], ids=["hourly", "on change"])
def test_it_waits_for_the_run_that_is_coming(shop, dq, passed, keys):
    passed(volume(**keys))
    shop.execute(EMPTY)
    measure_at_the_second_look(shop)
    assert gate(dq) == {"volume": ("fail", "dmf")}


def test_where_no_tick_comes_before_the_timeout_it_measures_at_once_and_says_so(shop, dq, passed):
    passed(volume(schedule={"type": "cron", "cron": "0 0 29 2 *"}))
    shop.execute(EMPTY)
    ran = dq("results", "--wait", status=1)
    assert ran.verdicts == {"volume": ("fail", 0)}
    assert "measured by query" in ran.said("warning")
    assert "Waiting" not in ran.err


def test_a_run_that_was_due_and_never_came_is_replaced_by_a_query(shop, dq, passed):
    passed(volume(schedule=ON_CHANGE))
    shop.execute(EMPTY)
    assert gate(dq, "--timeout", "1s") == {"volume": ("fail", "query")}


def test_an_on_change_result_that_covers_the_last_change_is_current_unless_it_reads_another_table(dq, passed):
    passed(volume(schedule=ON_CHANGE), query("SELECT COUNT(*) FROM customers", value=2, schedule=ON_CHANGE))
    assert gate(dq) == {"volume": ("pass", "dmf"), "query": ("pass", "query")}


def test_ddl_after_a_load_does_not_make_the_old_result_cover_it(shop, dq, passed):
    passed(volume(schedule=ON_CHANGE))
    shop.execute(f"{EMPTY}; COMMENT ON TABLE shop.core.orders IS 'loaded'")
    assert gate(dq, "--timeout", "1s") == {"volume": ("fail", "query")}


@pytest.mark.parametrize("applied_again", [False, True])
def test_after_a_rebuild_no_run_can_come(shop, dq, passed, applied_again):
    passed(volume(schedule=ON_CHANGE))
    shop.execute("CREATE OR REPLACE TABLE shop.core.orders (id NUMBER)")
    if applied_again:
        dq.apply()
    assert gate(dq) == {"volume": ("fail", "query")}


def test_since_lets_an_earlier_result_count_and_assertions_without_a_dmf_are_measured_too(dq, passed):
    columns = {
        "name": "columns",
        "type": "schema",
        "condition": {**condition("contains"), "columns": [{"name": "x", "type": "date"}]},
    }
    passed(volume(), columns)
    assert gate(dq, "--since", "2020-01-01") == {"volume": ("pass", "dmf"), "columns": ("fail", "query")}


def test_a_result_that_depends_on_the_clock_is_not_kept_current_by_a_quiet_table(shop, files, dq, passed, clock):
    shop.execute("CREATE TABLE shop.core.loads AS SELECT CURRENT_TIMESTAMP() AS at_")
    files.settings(style="datahub")
    keys = {"entity": "shop.core.loads", "schedule": ON_CHANGE}
    as_is = {"name": "age", "type": "dmf", "function": "freshness", "condition": condition("less_than", 3600)}
    passed(fresh(last_modified_field="at_", **keys), as_is | {"fields": ["at_"], **keys})
    clock(hours=5)
    assert gate(dq) == {"fresh": ("fail", "query"), "age": ("fail", "query")}


def test_someones_own_function_may_read_any_table(shop, dq, passed):
    shop.execute(
        "CREATE DATA METRIC FUNCTION sandbox.dq.orphans (t TABLE(c NUMBER)) RETURNS NUMBER AS "
        "'SELECT COUNT(*) FROM t WHERE c < 3 AND c NOT IN (SELECT id FROM shop.core.customers)'"
    )
    own = {"name": "orphans", "type": "dmf", "function": "sandbox.dq.orphans", "fields": ["id"]}
    passed(own | {"condition": condition("equal_to", 0), "schedule": ON_CHANGE})
    shop.execute("DELETE FROM shop.core.customers")
    assert gate(dq) == {"orphans": ("fail", "query")}


def test_a_query_cannot_stand_in_for_a_result_from_the_future(dq, passed):
    passed(volume())
    assert "is in the future" in dq("results", "--wait", "--since", "2999-01-01", status=2).said()


def test_what_an_outage_held_back_of_its_queries_goes_with_a_gate_that_needs_none(shop, dq, passed):
    passed(volume(id="volume", schedule=ON_CHANGE))
    shop.execute(EMPTY)
    shop.datahub.fail(401, times=None)
    dq("results", "--wait", "--timeout", "0", "--datahub", status=3)
    shop.datahub.recover()
    shop.measure()
    assert gate(dq, "--datahub") == {"volume": ("fail", "dmf")}
    assert [event["result"]["type"] for event in shop.events("volume")] == ["SUCCESS", "FAILURE", "FAILURE"]
