"""results: each row once, and never an old pass."""

from datetime import datetime, timedelta, timezone

import pytest
import time_machine

from airflow_dq_provider.dmf.results.new_results import OVERLAP
from tests.support.files import metric, query, rows, volume

ROW_COUNT = "DATA METRIC FUNCTION snowflake.core.row_count ON ()"
MODIFY_NULL_COUNT = "ALTER TABLE shop.core.orders MODIFY DATA METRIC FUNCTION snowflake.core.null_count ON (amount)"


def now():
    return datetime.now(timezone.utc)


@pytest.fixture
def applied(shop, files, dq):
    files.write(volume(id="volume"))
    dq.apply()
    return shop


def test_no_result_yet_is_no_pass_even_where_no_data_is_allowed(shop, files, dq):
    files.write(metric("max", on_no_data="pass"))
    dq.apply()
    assert dq("results", status=1).verdicts == {"max": ("no_data", None)}


def test_each_result_is_recorded_and_reported_once(applied, dq):
    for runs in (2, 0, OVERLAP + 5, 0, 1):
        for _ in range(runs):
            applied.measure()
        ran = dq("results", "--datahub", status=0)
        assert (ran.json["recorded"], ran.json["reported"]) == (runs, runs)
    assert sum(proposal.aspect_name == "assertionRunEvent" for proposal in applied.datahub.proposals) == OVERLAP + 8


def test_a_late_row_is_recorded_and_does_not_become_the_latest(applied, dq):
    applied.measure()
    dq("results", status=0)
    applied.execute("DELETE FROM shop.core.orders")
    applied.snowflake.run_dmfs(at=now() - timedelta(minutes=30))
    ran = dq("results", status=0)
    assert (ran.json["recorded"], ran.verdicts) == (1, {"volume": ("pass", 4)})


def test_the_latest_value_is_judged_by_the_threshold_now_in_the_files(applied, files, dq):
    applied.measure()
    dq("results", status=0)
    files.write(volume(value=10, id="volume"))
    ran = dq("results", status=1)
    assert (ran.json["recorded"], ran.verdicts) == (0, {"volume": ("fail", 4)})
    assert dq("results", "--as-production", status=1).json["recorded"] == 1
    assert dq("results", "--datahub", status=1).json["recorded"] == 0
    assert [event["result"]["type"] for event in applied.events("volume")] == ["SUCCESS", "FAILURE"]


def test_an_edit_that_is_not_applied_is_an_error_and_the_old_dmfs_rows_are_still_read(applied, files, dq):
    applied.measure()
    files.write(volume(value=10, id="volume", filters="id > 2"))
    assert "Run apply" in dq("results", "--datahub", "--as-production", status=3).results["volume"]["message"]
    applied.measure()
    dq.apply()
    assert dq("results", "--datahub", status=1).verdicts == {"volume": ("no_data", None)}
    applied.measure()
    assert dq("results", "--datahub", status=1).verdicts == {"volume": ("fail", 2)}
    assert [event["result"]["type"] for event in applied.events("volume")] == [
        "SUCCESS",
        "ERROR",
        "SUCCESS",
        "ERROR",
        "FAILURE",
    ]


@pytest.mark.parametrize(
    ("sabotage", "cause"),
    [
        (f"ALTER TABLE shop.core.orders MODIFY {ROW_COUNT} SUSPEND", "suspended"),
        ("ALTER TABLE shop.core.orders SET DATA_METRIC_SCHEDULE = ''", "suspends"),
        (f"ALTER TABLE shop.core.orders DROP {ROW_COUNT}", "Run apply"),
        ("CREATE OR REPLACE TABLE shop.core.orders (id NUMBER)", "Run apply"),
        ("DROP TABLE shop.core.orders", "does not exist"),
    ],
)
def test_a_dmf_that_stopped_is_an_error_which_datahub_hears_once(applied, dq, sabotage, cause):
    applied.measure()
    dq("results", "--datahub", status=0)
    applied.execute(sabotage)
    for _ in range(2):
        assert cause in dq("results", "--datahub", status=3).results["volume"]["message"]
    assert [event["result"]["type"] for event in applied.events("volume")] == ["SUCCESS", "ERROR"]


def test_two_missed_ticks_are_an_error(applied, dq):
    applied.measure()
    with time_machine.travel(now() + timedelta(minutes=70)):
        dq("results", status=0)
    with time_machine.travel(now() + timedelta(minutes=140)):
        assert "missed two runs" in dq("results", status=3).results["volume"]["message"]


def test_a_change_is_measured_from_one_run_to_the_next(shop, files, dq):
    files.write(volume("less_than_or_equal_to", 30, id="growth", change_type="percentage"))
    dq.apply()
    shop.measure()
    assert dq("results", "--datahub", status=0).verdicts == {"volume": ("learning", None)}
    for added in ("(5)", "(6), (7)"):
        shop.execute(f"INSERT INTO shop.core.orders (id) VALUES {added}")
        shop.measure()
    for _ in range(2):
        assert dq("results", "--datahub", status=1).verdicts == {"volume": ("fail", 40)}
    assert [event["result"]["type"] for event in shop.events("growth")] == ["INIT", "SUCCESS", "FAILURE"]


def test_queries_that_give_no_single_number_and_numbers_of_any_size(shop, files, dq):
    big = 12345678901234567890123456789012345678
    shop.execute(f"CREATE TABLE shop.core.odd AS SELECT {-big * 8} AS n, 'NaN'::FLOAT AS f")
    files.write(
        query("SELECT id FROM orders", name="rows"),
        query("SELECT 0, 0", name="columns"),
        query("SELECT COUNT(*) > 3 FROM orders", "is_true", None, name="boolean"),
        query(f"SELECT {-big}", "less_than", 1 - big, name="big"),
        query("SELECT MAX(id) FROM orders WHERE FALSE", "is_null", None, name="null"),
        metric("min", "n", "equal_to", -big * 8, entity="shop.core.odd"),
        metric("max", "f", "greater_than", 0, entity="shop.core.odd"),
        rows("f", name="NaN is not above zero", entity="shop.core.odd"),
    )
    dq.apply()
    shop.measure()
    expected = {
        "rows": ("error", None),
        "columns": ("error", None),
        "boolean": ("pass", 1),
        "big": ("pass", -big),
        "null": ("pass", None),
        "min": ("pass", -big * 8),
        "max": ("error", None),
        "NaN is not above zero": ("fail", 1),
    }
    assert dq("results", status=3).verdicts == dq("check", status=3).verdicts == expected


def test_without_the_application_role_results_come_from_the_table_function(applied, dq):
    applied.measure()
    with applied.refusing(r"MONITORING_RESULTS AS R", "Object does not exist or not authorized."):
        assert dq("results", status=0).verdicts == {"volume": ("pass", 4)}


def test_since_sets_older_results_aside(applied, dq):
    applied.measure()
    assert dq("results", "--since", now().isoformat(), status=1).verdicts == {"volume": ("no_data", None)}


def test_a_row_that_snowflake_repeats_is_recorded_once(applied, dq):
    at = now()
    for _ in range(2):
        applied.snowflake.run_dmfs(at=at)
    assert dq("results", status=0).json["recorded"] == 1


def test_rows_from_while_someone_filtered_our_dmf_are_never_recorded(shop, files, dq):
    files.write(metric(id="nulls"))
    dq.apply()
    shop.execute(
        "ALTER TABLE shop.core.orders MODIFY DATA METRIC FUNCTION snowflake.core.null_count ON (amount) FILTER (id = 1)"
    )
    shop.measure()
    dq("results", "--datahub", status=3)
    dq.apply()
    shop.measure()
    dq("results", "--datahub", status=1)
    assert [event["result"]["type"] for event in shop.events("nulls")] == ["ERROR", "FAILURE"]


def test_an_assertion_that_joins_an_association_does_not_inherit_its_past(applied, files, dq, clock):
    applied.measure()
    clock(minutes=1)
    files.write(volume(id="volume"), volume(name="later", id="later"))
    dq.apply()
    applied.measure()
    dq("results", "--datahub", status=0)
    assert (len(applied.events("volume")), len(applied.events("later"))) == (2, 1)


def test_a_filtered_row_is_no_pass_once_the_filter_is_gone(shop, files, dq):
    files.write(metric())
    dq.apply()
    shop.execute(f"{MODIFY_NULL_COUNT} FILTER (id = 1)")
    shop.measure()
    dq("results", status=3)
    shop.execute(f"{MODIFY_NULL_COUNT} FILTER ()")
    assert dq("results").verdicts == {"null_count": ("no_data", None)}
    shop.measure()
    assert dq("results").verdicts == {"null_count": ("fail", 1)}


def test_filtered_rows_are_not_recorded_where_someone_has_joined_our_dmf_either(shop, files, dq):
    files.write(metric(id="nulls"))
    dq.apply()
    shop.execute(f"{MODIFY_NULL_COUNT} ADD EXPECTATION theirs (VALUE < 9); {MODIFY_NULL_COUNT} FILTER (id = 1)")
    shop.measure()
    dq("results", "--datahub", status=3)
    assert [event["result"]["type"] for event in shop.events("nulls")] == ["ERROR"]


@pytest.mark.parametrize(
    "move",
    [
        "ALTER TABLE shop.core.orders RENAME TO shop.core.old",
        "CREATE TABLE shop.core.new (id NUMBER); ALTER TABLE shop.core.orders SWAP WITH shop.core.new",
        "ALTER TABLE shop.core.orders SWAP WITH shop.core.customers",
    ],
    ids=["renamed", "swapped", "swapped within the project"],
)
def test_rows_from_after_a_dmf_was_carried_off_are_not_the_tables(shop, files, dq, move):
    files.write(volume(value=3, id="volume"), volume(entity="shop.core.customers"))
    dq.apply()
    shop.measure()
    shop.execute(move)
    shop.measure()
    dq("results", "--datahub", status=3)
    dq.apply("--allow-missing")
    dq("results", "--datahub")
    assert [event["result"]["type"] for event in shop.events("volume")].count("SUCCESS") == 1
