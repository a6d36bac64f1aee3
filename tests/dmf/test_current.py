"""A DMF's result counts only while it is known to describe its table."""

import pytest

from tests.support.files import ORDERS, condition, query, rows, volume

ON_CHANGE = {"schedule": {"type": "on_table_change"}}
EMPTY = f"DELETE FROM {ORDERS}"
IDLE = f"UPDATE {ORDERS} SET amount = 1 WHERE FALSE"
COMMENT = f"COMMENT ON TABLE {ORDERS} IS 'loaded'"
READER = """
    CREATE ROLE reader; GRANT USAGE ON DATABASE shop TO ROLE reader; GRANT USAGE ON SCHEMA shop.core TO ROLE reader;
    GRANT USAGE ON DATABASE sandbox TO ROLE reader; GRANT USAGE ON SCHEMA sandbox.dq TO ROLE reader;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA sandbox.dq TO ROLE reader
"""


def scans(statements):
    return [sql for sql in statements if sql.startswith("SELECT") and "FROM SHOP.CORE.ORDERS" in sql.replace('"', "")]


def as_is(function, field="amount", operator="equal_to", value=0, **others):
    return {"name": function, "type": "dmf", "function": function, "fields": [field]} | {
        "condition": condition(operator, value),
        **others,
    }


@pytest.mark.parametrize("token_moves", [False, True])
@pytest.mark.parametrize("polled_between", [False, True])
def test_ddl_does_not_hide_a_load_that_the_dmf_missed(shop, dq, passed, clock, polled_between, token_moves):
    shop.snowflake.ddl_moves_change_token = token_moves
    passed(volume(id="volume", **ON_CHANGE))
    shop.execute(EMPTY)
    if polled_between:
        assert "has not measured that yet" in dq("results", status=1).results["volume"]["message"]
    clock(minutes=20)
    shop.execute(COMMENT)
    ran = dq("results", "--datahub", status=1)
    assert ran.verdicts == {"volume": ("fail", 0)}
    assert "its DMF has not run since" in ran.said("warning")
    assert [event["result"]["type"] for event in shop.events("volume")] == ["SUCCESS", "FAILURE"]


def test_a_write_of_no_rows_costs_one_query_and_is_no_missed_change(shop, dq, passed, clock):
    passed(volume(**ON_CHANGE))
    shop.execute(IDLE)
    clock(minutes=20)
    for queries in (1, 0):
        with shop.watching() as sent:
            ran = dq("results", status=0)
        assert (ran.verdicts, ran.said("warning"), len(scans(sent))) == ({"volume": ("pass", 4)}, "", queries)
    shop.execute(EMPTY)
    clock(minutes=20)
    assert dq("results", status=1).verdicts == {"volume": ("fail", 0)}


def test_a_querys_answer_is_judged_again_when_the_threshold_changes(shop, files, dq, passed, clock):
    passed(volume(id="volume", **ON_CHANGE))
    shop.execute(IDLE)
    clock(minutes=20)
    dq("results", status=0)
    files.write(volume(value=10, id="volume", **ON_CHANGE))
    assert dq("results", status=1).verdicts == {"volume": ("fail", 4)}


def test_a_write_of_no_rows_does_not_clear_a_failed_change(shop, dq, passed, clock):
    passed(volume(value=-20, change_type="percentage", **ON_CHANGE))
    shop.execute(f"{EMPTY} WHERE id > 2")
    shop.measure()
    dq("results", status=1)
    clock(seconds=30)
    shop.execute(IDLE)
    clock(minutes=20)
    assert dq("results", status=1).verdicts == {"volume": ("fail", -50)}


def test_a_query_that_fails_is_an_error_and_is_tried_again(shop, dq, passed, clock):
    passed(volume(**ON_CHANGE))
    shop.execute(IDLE)
    clock(minutes=20)
    with shop.refusing(r"COUNT\(\*\).*ORDERS"):
        assert "A query failed too" in dq("results", status=3).results["volume"]["message"]
    dq("results", status=0)


@pytest.mark.parametrize(
    "suspension",
    ["MODIFY DATA METRIC FUNCTION snowflake.core.row_count ON () SUSPEND", "SET DATA_METRIC_SCHEDULE = ''"],
)
@pytest.mark.parametrize("flags", [(), ("--wait",)], ids=["poll", "gate"])
def test_a_load_during_a_suspension_is_measured_at_once(shop, dq, passed, suspension, flags):
    passed(volume(**ON_CHANGE))
    shop.execute(f"ALTER TABLE {ORDERS} {suspension}; {EMPTY}")
    dq.apply()
    ran = dq("results", *flags, status=1)
    assert ran.verdicts == {"volume": ("fail", 0)}
    assert "Waiting" not in ran.err


@pytest.mark.parametrize("keys", [{}, ON_CHANGE], ids=["hourly", "on change"])
def test_what_was_measured_on_a_clone_does_not_count_after_a_swap(shop, dq, passed, keys):
    passed(volume(**keys))
    shop.execute(f"CREATE TABLE shop.core.next CLONE {ORDERS}")
    shop.measure()
    shop.execute(f"DELETE FROM shop.core.next; ALTER TABLE {ORDERS} SWAP WITH shop.core.next")
    assert dq("results", status=1).verdicts == {"volume": ("no_data", None)}
    assert dq("results", "--wait", "--timeout", "0", status=1).verdicts == {"volume": ("fail", 0)}


def test_a_table_that_is_swapped_back_does_not_bring_its_old_pass(shop, dq, passed):
    passed(volume())
    swap = f"ALTER TABLE {ORDERS} SWAP WITH shop.core.green"
    shop.execute(f"CREATE TABLE shop.core.green AS SELECT * FROM {ORDERS} WHERE FALSE; {swap}")
    dq.apply()
    shop.measure()
    assert dq("results").verdicts == {"volume": ("fail", 0)}
    shop.execute(f"DELETE FROM shop.core.green; {swap}")
    dq.apply()
    assert dq("results").verdicts == {"volume": ("no_data", None)}


def test_a_querys_failure_stands_when_the_table_gets_a_clock_schedule(shop, files, dq, passed, clock):
    passed(volume(id="volume", **ON_CHANGE))
    shop.execute(EMPTY)
    clock(minutes=20)
    dq("results", status=1)
    files.write(volume(id="volume"))
    dq.apply()
    assert dq("results", status=1).verdicts == {"volume": ("fail", 0)}


def test_a_change_of_another_table_that_an_on_change_dmf_reads_costs_one_query(shop, dq, passed):
    passed(volume(filters="id IN (SELECT id FROM shop.core.customers)", **ON_CHANGE))
    for statement, status, queries in [
        ("SELECT 1", 0, 0),
        ("DELETE FROM shop.core.customers", 1, 1),
        ("SELECT 1", 1, 0),
    ]:
        shop.execute(statement)
        with shop.watching() as sent:
            dq("results", status=status)
        assert len(scans(sent)) == queries


def test_a_tiny_value_of_a_system_dmf_is_not_rounded_to_zero(shop, files, dq):
    shop.execute("CREATE TABLE shop.core.tiny AS SELECT -2e-12::FLOAT AS f")
    files.write(as_is("min", "f", "greater_than_or_equal_to", entity="shop.core.tiny"))
    dq.apply()
    shop.measure()
    assert dq("results").verdicts == dq("check").verdicts == {"min": ("fail", -2e-12)}


def test_a_run_that_began_before_a_load_does_not_cover_it(shop, dq, passed, clock, monkeypatch):
    passed(volume(**ON_CHANGE))
    add = shop.snowflake.account.monitor.records.add

    def finishing_after_a_load(measurements):
        measurements = list(measurements)
        clock(seconds=10)
        shop.execute(EMPTY)
        clock(seconds=10)
        ended = shop.snowflake.account.monitor.now()
        add((association, times._replace(measured=ended), value) for association, times, value in measurements)

    monkeypatch.setattr(shop.snowflake.account.monitor.records, "add", finishing_after_a_load)
    shop.snowflake.run_dmfs()
    assert dq("results", status=1).verdicts == {"volume": ("no_data", None)}


def test_a_column_that_a_query_names_can_be_emptied_by_ddl(shop, dq, passed):
    passed(query("SELECT COUNT(amount) FROM orders", value=3, **ON_CHANGE))
    shop.execute(f"ALTER TABLE {ORDERS} DROP COLUMN amount; ALTER TABLE {ORDERS} ADD COLUMN amount NUMBER(10,2)")
    assert dq("results", status=1).verdicts == {"query": ("fail", 0)}


def test_a_comment_costs_no_query_where_the_dmf_reads_only_its_arguments(shop, dq, passed):
    passed(volume(**ON_CHANGE), rows("id", **ON_CHANGE))
    shop.execute(COMMENT)
    with shop.watching() as sent:
        dq("results", status=0)
        dq("results", "--wait", status=0)
    assert scans(sent) == []


@pytest.mark.parametrize("keys", [{}, ON_CHANGE], ids=["hourly", "on change"])
@pytest.mark.parametrize(
    ("function", "statement", "verdict"),
    [
        ("null_percent", EMPTY, ("no_data", None)),
        ("null_percent", f"{EMPTY} WHERE amount IS NULL", ("pass", 0)),
        ("null_count", EMPTY, ("pass", 0)),
        ("min", f"UPDATE {ORDERS} SET amount = NULL", ("no_data", None)),
        ("min", f"UPDATE {ORDERS} SET amount = 0", ("pass", 0)),
        ("sandbox.dq.total", EMPTY, ("no_data", None)),
    ],
)
def test_a_null_that_snowflake_stored_as_0_is_no_pass(shop, files, dq, function, statement, verdict, keys):
    shop.execute(
        "CREATE DATA METRIC FUNCTION sandbox.dq.total (t TABLE(c NUMBER)) RETURNS NUMBER AS 'SELECT SUM(c) FROM t'"
    )
    files.write(as_is(function, **keys))
    dq.apply()
    shop.execute(statement)
    shop.measure()
    assert dq("results").verdicts == dq("results").verdicts == dq("check").verdicts == {function: verdict}


def test_a_share_of_an_empty_table_never_reaches_datahub_as_a_pass(shop, files, dq):
    files.write(as_is("null_percent", id="share"))
    dq.apply()
    shop.execute(EMPTY)
    shop.measure()
    dq("results", "--datahub", status=1)
    assert [event["result"]["type"] for event in shop.events("share")] == ["ERROR"]


def test_a_missing_grant_is_not_taken_for_a_missing_dmf(shop, dq, passed):
    passed(rows("id"), volume(), volume(name="people", entity="shop.core.customers"))
    shop.execute(
        f"{READER}; GRANT SELECT ON {ORDERS} TO ROLE reader; GRANT REFERENCES ON shop.core.customers TO ROLE reader"
    )
    shop.measure()
    for _ in range(2):
        results = dq("results", "--role", "reader", status=3).results
        assert results["volume"]["status"] == "pass"
        assert "lacks USAGE on its DMF" in results["rows"]["message"]
        assert "lacks SELECT on SHOP.CORE.CUSTOMERS" in results["people"]["message"]
    # The two rows that it could not see are not lost, and each is followed by an entry that ends the error.
    assert dq("results", status=0).json["recorded"] == 4


def test_without_the_viewer_role_a_refused_table_fails_alone(shop, dq, passed):
    passed(volume(), volume(name="people", entity="shop.core.customers"))
    with shop.refusing(r"MONITORING_RESULTS AS R|MONITORING_RESULTS\([^)]*CUSTOMERS"):
        results = dq("results", status=3).results
    assert results["volume"]["status"] == "pass"
    assert "doctor" in results["people"]["message"]
