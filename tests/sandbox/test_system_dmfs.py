from datetime import datetime, timezone

import pytest

from airflow_dq_provider.sandbox.snowflake.dmf.system import SYSTEM_METRICS, MetricInput

ORDERS = "shop.core.orders"
NOON = datetime(2024, 3, 20, 12, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("metric", "column", "expected"),
    [
        ("NULL_COUNT", "amount", 2),
        ("NULL_PERCENT", "amount", 20),
        ("NOT_NULL_COUNT", "due", 9),
        ("BLANK_COUNT", "note", 2),
        ("EMPTY_STRING_PERCENT", "note", 10),
        ("DUPLICATE_COUNT", "amount", 2),
        ("DUPLICATE_PERCENT", "amount", 25),
        ("UNIQUE_COUNT", "amount", 7),
        ("UNIQUE_PERCENT", "amount", 75),
        ("AVG", "amount", 49.71875),
        ("MIN", "amount", -4.25),
        ("MAX", "amount", 250),
        ("SUM", "amount", 397.75),
        ("MEDIAN", "id", 5.5),
        ("VARIANCE", "id", 78.4 / 9),
        ("STDDEV", "id", (78.4 / 9) ** 0.5),
        ("NEGATIVE_COUNT", "amount", 1),
        ("ZERO_PERCENT", "amount", 10),
        ("STRING_LENGTH_MIN", "code", 3),
        ("STRING_LENGTH_MAX", "code", 6),
        ("STRING_LENGTH_AVG", "code", 4.888889),
        ("UNTRIMMED_STRING_COUNT", "note", 2),
        ("CASE_FORMAT_VIOLATION_COUNT", "note", 3),
        ("SPECIAL_CHARACTER_COUNT", "qty", 3),
        ("INVALID_NUMERIC_TYPE_CAST_COUNT", "qty", 2),
        ("INVALID_JSON_COUNT", "payload", 2),
        ("FUTURE_TIMESTAMP_COUNT", "due", 1),
        ("NOT_IN_FUTURE_COUNT", "due", 8),
        ("OUTLIER_COUNT", "amount", 0),
        ("OUTLIER_IQR_COUNT", "amount", 1),
    ],
)
def test_direct_calls(shared, metric, column, expected):
    assert float(shared.value(f"SELECT SNOWFLAKE.CORE.{metric}(SELECT {column} FROM {ORDERS})")) == pytest.approx(
        expected
    )


def test_outliers(shared):
    names = ("OUTLIER", "EXTREME_OUTLIER", "OUTLIER_IQR", "EXTREME_OUTLIER_IQR", "OUTLIER_ZSCORE")
    calls = (
        f"(SELECT SNOWFLAKE.CORE.{name}_COUNT(SELECT level FROM shop.core.readings) AS v{n})"
        for n, name in enumerate(names)
    )
    assert shared(f"SELECT * FROM {', '.join(calls)}") == [(4, 3, 4, 3, 2)]


def test_no_rows(shared):
    names = ("NULL_COUNT", "NULL_PERCENT", "MIN", "DUPLICATE_COUNT", "DUPLICATE_PERCENT", "UNIQUE_PERCENT")
    calls = ", ".join(f"SNOWFLAKE.CORE.{name}(SELECT id FROM {ORDERS} LIMIT 0)" for name in names)
    assert shared(f"SELECT {calls}") == [(None, None, None, 0, 0, 0)]


@pytest.mark.parametrize(
    ("call", "fragment"),
    [
        (f"NULL_COUNT(SELECT paid FROM {ORDERS})", "Invalid argument types for function 'NULL_COUNT$V1': (BOOLEAN)"),
        (f"MIN(SELECT due FROM {ORDERS})", "Invalid argument types"),
        (f"NULL_COUNT(SELECT id FROM {ORDERS} WHERE paid)", "Invalid argument types"),
        (f"NULL_COUNT(SELECT paid::INT FROM {ORDERS})", "Invalid argument types"),
        (f"DUPLICATE_COUNT(SELECT id, code FROM {ORDERS})", "Invalid argument types"),
        (f"ROW_COUNT(SELECT id FROM {ORDERS})", "Invalid argument types"),
        ("ROW_COUNT()", "Invalid argument types"),
        (f"NOTHING(SELECT id FROM {ORDERS})", "Unknown user-defined function SNOWFLAKE.CORE.NOTHING."),
    ],
)
def test_direct_calls_that_are_refused(shared, call, fragment):
    assert fragment in shared.error(f"SELECT SNOWFLAKE.CORE.{call}").msg


@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        ("row_count ON ()", "3"),
        ("row_count ON () FILTER (s = 'a')", "2"),
        ("null_percent ON (s)", "33.3333"),
        ("duplicate_count ON (n, s)", "1"),
        ("accepted_values ON (s, s -> s IN ('b'))", "2"),
        ("accepted_values_percent ON (n, n -> n > 1 AND n < 5)", "66.6667"),
        ("freshness ON (tz)", "1800"),
        ("rows_in_past_hour_count ON (tz)", "1"),
        ("rows_in_past_day_count ON (tz)", "2"),
        ("referential_integrity_count ON (n, s, TABLE(d.s.r(n, s)))", "2"),
        ("row_count_difference ON (n, TABLE(d.s.r(n)))", "2"),
        ("source_target_lag ON (tz, TABLE(d.s.r(tz)))", "600"),
    ],
)
def test_attached(sql, account, clause, expected):
    account.execute(
        f"""USE d.s; CREATE TABLE t (n INT, s VARCHAR, tz TIMESTAMP_TZ); CREATE TABLE r LIKE t;
        INSERT INTO t VALUES (1, 'a', '2024-03-20 13:30:00+02:00'), (1, 'a', '2024-03-19 12:00:00Z'), (2, NULL, NULL);
        INSERT INTO r VALUES (1, 'b', '2024-03-20 11:40:00Z');
        ALTER TABLE t ADD DATA METRIC FUNCTION snowflake.core.{clause}"""
    )
    account.snowflake.run_dmfs(at=NOON)
    assert sql.value("SELECT value FROM snowflake.local.data_quality_monitoring_results") == expected


def test_every_one_column_dmf_runs_on_every_type_that_it_takes(account):
    samples = {"NUMBER": "1.5", "FLOAT": "'NaN'", "TEXT": "'a'"}
    pairs = [
        (metric.name, family.value)
        for metrics in SYSTEM_METRICS.values()
        for metric in metrics
        if metric.input_kind is MetricInput.COLUMNS
        for family in metric.families
    ]
    columns = ", ".join(
        f"{samples.get(name, repr('2024-01-01'))}::{name} AS c_{name}" for name in dict(map(reversed, pairs))
    )
    additions = ", ".join(f"snowflake.core.{metric} ON (c_{name})" for metric, name in pairs)
    assert account.execute(
        f"USE sandbox.dq; CREATE TABLE t AS SELECT {columns}; "
        f"ALTER TABLE t ADD DATA METRIC FUNCTION {additions}; CALL run_dmfs()"
    ) == [(f"Recorded {len(pairs)} results; 0 runs failed.",)]
