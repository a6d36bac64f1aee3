import json
import time
from datetime import datetime, timedelta, timezone

import pytest
import time_machine

from airflow_dq_provider.sandbox import Sandbox, SandboxError
from airflow_dq_provider.sandbox.snowflake.runtime import log

RESULTS = "snowflake.local.data_quality_monitoring_results"
STATUS = "snowflake.local.data_quality_monitoring_expectation_status"
ON_T = "(REF_ENTITY_NAME => 'd.s.t', REF_ENTITY_DOMAIN => 'TABLE')"
ADD = "ALTER TABLE t ADD DATA METRIC FUNCTION"
RUN = "CALL SANDBOX.DQ.RUN_DMFS()"
NINES = 10**38 - 1


def utc(*parts):
    return datetime(*parts, tzinfo=timezone.utc)


def define(body, name="f"):
    return f"CREATE DATA METRIC FUNCTION {name}(t TABLE(c NUMBER)) RETURNS NUMBER AS $${body}$$"


def eventually(read):
    for _ in range(3000):
        if rows := read():
            return rows
        time.sleep(0.01)
    pytest.fail("Nothing came.")


@pytest.fixture
def sql(sql):
    sql("CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1), (NULL)")
    return sql


def test_attaching_causes_no_run_and_a_run_records_one_row(sql):
    sql(f"{ADD} snowflake.core.null_count ON (n)")
    assert sql(f"SELECT * FROM {RESULTS}") == []
    sql(RUN)
    (row,) = sql.records(f"SELECT * FROM {RESULTS}")
    assert sql.records(f"SELECT * FROM TABLE({RESULTS}{ON_T})") == [row]
    assert (row["TABLE_DATABASE"], row["TABLE_NAME"], row["METRIC_NAME"], row["VALUE"]) == ("D", "T", "NULL_COUNT", "1")
    assert (json.loads(row["ARGUMENT_NAMES"]), row["CHANGE_COMMIT_TIME"]) == (["N"], None)
    assert row["SCHEDULED_TIME"] <= row["MEASUREMENT_TIME"]
    assert sql(f"SELECT value::INT + 1, argument_names[0]::STRING FROM {RESULTS} WHERE value > 0") == [(2, "N")]


def test_null_is_stored_as_zero_and_a_failed_run_as_nothing(sql):
    sql(
        define("SELECT MAX(c) FROM t WHERE c > 5"),
        define("SELECT 1 / (COUNT(*) - 2) FROM t", "g"),
        define("SELECT c FROM t", "h"),
    )
    assert sql(f"{ADD} f ON (n) EXPECTATION e (VALUE = 0), g ON (n), h ON (n)", RUN) == [
        ("Recorded 1 results; 2 runs failed.",)
    ]
    assert sql(f"SELECT metric_name, value, expectation_violated FROM {STATUS}") == [("F", "0", False)]


def test_expectations_are_exact_to_38_digits(sql):
    verdicts = {
        f"VALUE = {NINES - 1}": False,
        f"VALUE = {NINES}": True,
        f"VALUE > -{NINES} AND NOT (VALUE >= {NINES} OR VALUE <= 0.5)": False,
        "VALUE < 0 OR VALUE <> VALUE": True,
        "EQUAL_NULL(VALUE, NULL)": True,
        "VALUE = NULL": None,
    }
    listed = ", ".join(f"e{n} ({text})" for n, text in enumerate(verdicts))
    sql(define(f"SELECT {NINES} - MAX(c) FROM t"), f"{ADD} f ON (n) EXPECTATION {listed}", RUN)
    assert sql(f"SELECT value, expectation_violated FROM TABLE({STATUS}{ON_T}) ORDER BY expectation_name") == [
        (str(NINES - 1), violated) for violated in verdicts.values()
    ]


def test_only_the_view_keeps_rows_of_a_removed_association(sql):
    sql(
        f"{ADD} snowflake.core.row_count ON ()",
        RUN,
        "ALTER TABLE t DROP DATA METRIC FUNCTION snowflake.core.row_count ON ()",
    )
    assert (len(sql(f"SELECT * FROM {RESULTS}")), sql(f"SELECT * FROM TABLE({RESULTS}{ON_T})")) == (1, [])


def test_results_join_to_thousands_of_cursors(sql, account):
    sql(f"{ADD} snowflake.core.row_count ON ()")
    for day in (3, 1, 2):
        account.snowflake.run_dmfs(at=utc(2024, 1, day))
    refs = [sql.value(f"SELECT DISTINCT reference_id FROM {RESULTS}"), *map(str, range(3000))]
    cursors = ", ".join(f"('{ref}', '2024-01-01 00:00:00 +00:00'::TIMESTAMP_TZ)" for ref in refs)
    assert sql(
        f"SELECT r.measurement_time FROM {RESULTS} r JOIN (VALUES {cursors}) AS c(ref, since) "
        "ON r.reference_id = c.ref AND r.measurement_time > c.since ORDER BY 1"
    ) == [(utc(2024, 1, 2),), (utc(2024, 1, 3),)]


def test_evaluating_stores_nothing_and_ignores_filters(sql):
    evaluate = (
        "SELECT metric_name, value, expectation_violated FROM TABLE(SYSTEM$EVALUATE_DATA_QUALITY_EXPECTATIONS({}))"
    )
    sql(
        f"{ADD} snowflake.core.row_count ON () FILTER (n = 1) EXPECTATION e (VALUE = 1), snowflake.core.max ON (n), "
        "snowflake.core.min ON (n) EXPECTATION e (VALUE = 1)",
        "ALTER TABLE t MODIFY DATA METRIC FUNCTION snowflake.core.min ON (n) SUSPEND",
    )
    assert sql(evaluate.format("REF_ENTITY_NAME => 'd.s.t'")) == [("ROW_COUNT", "2", True)]
    assert sql(evaluate.format("REF_ENTITY_NAME => 'd.s.t', SKIP_SUSPENDED_DMF => FALSE"))[1] == ("MIN", "1", False)
    assert "Invalid arguments" in sql.error(evaluate.format(ON_T[1:-1])).msg
    assert sql(f"SELECT * FROM {RESULTS}") == []


def test_schema_changes_are_counted_since_the_last_run(sql):
    sql(f"{ADD} snowflake.core.schema_change_count ON ()", RUN, "ALTER TABLE t ADD a INT, b INT", RUN, RUN)
    assert sql(f"SELECT value FROM {RESULTS} ORDER BY measurement_time") == [("0",), ("2",), ("0",)]


def test_renaming_a_column_breaks_accepted_values(sql):
    sql(f"{ADD} snowflake.core.accepted_values ON (n, n -> n > 0)", "ALTER TABLE t RENAME COLUMN n TO m")
    assert sql(RUN) == [("Recorded 0 results; 1 runs failed.",)]


@pytest.mark.parametrize(
    ("schedule", "hours", "expected"),
    [
        ("30 MINUTE", 1, [utc(2024, 3, 9, 0, 30), utc(2024, 3, 9, 1)]),
        ("1440 MINUTE", 47, [utc(2024, 3, 10)]),
        ("USING CRON 0 8 * * * America/New_York", 48, [utc(2024, 3, 9, 13), utc(2024, 3, 10, 12)]),
        ("USING CRON 0 0 L * 5L UTC", 24 * 23, [utc(2024, 3, 29), utc(2024, 3, 31)]),
        ("TRIGGER_ON_CHANGES", 2, []),
        ("", 2, []),
    ],
)
def test_advancing_the_clock_runs_what_falls_due(account, schedule, hours, expected):
    with time_machine.travel(utc(2024, 3, 9, 0, 7), tick=False):
        account.execute(
            f"""USE sandbox.dq; CREATE TABLE t (n INT); ALTER TABLE t SET DATA_METRIC_SCHEDULE = '{schedule}';
            {define("SELECT DATE_PART(epoch_second, SNOWFLAKE.CORE.DATA_METRIC_SCHEDULED_TIME())")}; {ADD} f ON (n)"""
        )
        account.snowflake.advance(timedelta(hours=hours))
    assert account.execute(f"SELECT scheduled_time, value::INT FROM {RESULTS} ORDER BY 1") == [
        (moment, moment.timestamp()) for moment in expected
    ]


def test_freshness_without_a_column_counts_from_the_last_write(account):
    with time_machine.travel(utc(2024, 3, 9, 0, 30), tick=False):
        account.execute(f"USE sandbox.dq; CREATE TABLE t (n INT); {ADD} snowflake.core.freshness ON ()")
        account.snowflake.advance(timedelta(minutes=80))
        account.execute("DELETE FROM sandbox.dq.t")
        account.snowflake.advance(timedelta(minutes=10))
    assert account.execute(f"SELECT value FROM {RESULTS} ORDER BY measurement_time") == [("1800",), ("600",)]


def test_the_scheduler_follows_the_real_clock():
    with time_machine.travel(utc(2024, 3, 9, 0, 30), tick=False) as clock, Sandbox() as sandbox:
        sandbox.execute(f"USE sandbox.dq; CREATE TABLE t (n INT); {ADD} snowflake.core.row_count ON ()")
        clock.shift(timedelta(hours=2))
        rows = eventually(lambda: sandbox.execute(f"SELECT scheduled_time, measurement_time FROM {RESULTS}"))
    assert rows == [(utc(2024, 3, 9, 2), utc(2024, 3, 9, 2, 30))]


@pytest.mark.parametrize("watched", ["t", "dynamic_copy"])
def test_a_change_triggers_a_run(watched):
    with Sandbox() as sandbox:
        sandbox.execute(
            f"""USE sandbox.dq; CREATE TABLE t (n INT);
            CREATE DYNAMIC TABLE dynamic_copy TARGET_LAG = '1 minute' WAREHOUSE = w AS SELECT * FROM t;
            ALTER TABLE {watched} SET DATA_METRIC_SCHEDULE = 'TRIGGER_ON_CHANGES';
            ALTER TABLE {watched} ADD DATA METRIC FUNCTION snowflake.core.row_count ON ();
            INSERT INTO t VALUES (1), (2)"""
        )
        query = f"SELECT value, change_commit_time <= measurement_time FROM {RESULTS}"
        assert eventually(lambda: sandbox.execute(query)) == [("2", True)]


def test_the_oldest_results_are_forgotten(sql, account, monkeypatch):
    monkeypatch.setattr(log, "KEPT_ROWS", 2)
    sql(f"{ADD} snowflake.core.row_count ON ()")
    for day in (1, 2, 3):
        account.snowflake.run_dmfs(at=utc(2024, 1, day))
    assert sql(f"SELECT MIN(measurement_time), COUNT(*) FROM {RESULTS}") == [(utc(2024, 1, 2), 2)]


def test_the_clock_takes_only_sensible_times(account):
    with pytest.raises(SandboxError, match="only moves forward"):
        account.snowflake.advance(timedelta(seconds=-1))
    with pytest.raises(SandboxError, match="has no zone"):
        account.snowflake.run_dmfs(at=datetime(2024, 1, 1))  # noqa: DTZ001
