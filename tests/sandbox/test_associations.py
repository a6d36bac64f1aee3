import json
from datetime import timedelta

import pytest

from airflow_dq_provider.sandbox.snowflake.statements.dmf import associations

ADD, DROP, MODIFY = (f"ALTER TABLE t {verb} DATA METRIC FUNCTION" for verb in ("ADD", "DROP", "MODIFY"))
NULLS = "snowflake.core.null_count"


def function(name, table="t"):
    arguments = f"REF_ENTITY_NAME => 'd.s.{table}', REF_ENTITY_DOMAIN => 'table'"
    return f"TABLE(sandbox.INFORMATION_SCHEMA.DATA_METRIC_FUNCTION_{name}({arguments}))"


def references(sql, table="t", column=None):
    rows = sql.records(f"SELECT * FROM {function('REFERENCES', table)}")
    return [row[column] for row in rows] if column else rows


def expectations(sql):
    return dict(sql(f"SELECT expectation_name, expectation_expression FROM {function('EXPECTATIONS')}"))


def carriers(sql, metric="d.s.f"):
    source = f"TABLE(d.information_schema.data_metric_function_references(metric_name => '{metric}'))"
    return sql(f"SELECT ref_entity_name, schedule_status FROM {source} ORDER BY 1")


@pytest.fixture
def sql(sql):
    sql(
        "CREATE TABLE t (n NUMBER(5,2), s VARCHAR(9), b BOOLEAN, ntz TIMESTAMP, ltz TIMESTAMP_LTZ, tz TIMESTAMP_TZ)",
        "CREATE DATA METRIC FUNCTION f(t TABLE(c NUMBER)) RETURNS NUMBER AS 'SELECT COUNT(*) FROM t'",
    )
    return sql


def test_references_have_the_real_columns(sql):
    sql(
        "CREATE ROLE reader",
        "GRANT ROLE sysadmin TO ROLE reader",
        f"{ADD} f ON (n) FILTER (s = 'a') EXECUTE AS ROLE reader, "
        "snowflake.core.row_count ON () ANOMALY_DETECTION = TRUE",
    )
    custom, system = references(sql)
    assert [(one["domain"], one["name"]) for one in json.loads(custom.pop("REF_ARGUMENTS"))] == [("COLUMN", "N")]
    assert json.loads(custom.pop("PROPERTIES"))["filter"] == "s = 'a'"
    assert custom.pop("REF_ID") != system["REF_ID"]
    assert custom == {
        "METRIC_DATABASE_NAME": "D",
        "METRIC_SCHEMA_NAME": "S",
        "METRIC_NAME": "F",
        "METRIC_SIGNATURE": "TABLE(NUMBER)",
        "METRIC_DATA_TYPE": "NUMBER(38,0)",
        "REF_ENTITY_DOMAIN": "Table",
        "REF_ENTITY_DATABASE_NAME": "D",
        "REF_ENTITY_SCHEMA_NAME": "S",
        "REF_ENTITY_NAME": "T",
        "SCHEDULE": "0 */1 * * * UTC",
        "SCHEDULE_STATUS": "STARTED",
        "DATA_QUALITY_NOTIFICATION_STATUS": "DISABLED",
        "ANOMALY_DETECTION_STATUS": "DISABLED",
        "ANOMALY_DETECTION_SENSITIVITY_LEVEL": "MEDIUM",
        "USE_ROLE": "READER",
        "LEVEL": "Table",
        "EXCLUDE_TABLE_TYPES": "",
    }
    assert (system["METRIC_SIGNATURE"], system["REF_ARGUMENTS"]) == ("", "[]")
    assert system["ANOMALY_DETECTION_STATUS"] == "TRAINING_IN_PROGRESS"


def test_a_hundred_lookups_fit_in_one_union(sql, account):
    account.execute(
        ";".join(f'CREATE TABLE d.s."t {n}" (x INT) WITH DATA METRIC FUNCTION (d.s.f ON (x))' for n in range(100))
    )
    sources = [function("REFERENCES", f'"t {n}"') for n in range(100)]
    whole = sql(" UNION ALL ".join(f"SELECT * FROM {source}" for source in sources))
    assert [row[7] for row in whole] == [f'"t {n}"' for n in range(100)]
    tagged = sql(" UNION ALL ".join(f"SELECT {n}, ref_id FROM {source}" for n, source in enumerate(sources)))
    assert dict(tagged) == {n: row[10] for n, row in enumerate(whole)}


@pytest.mark.parametrize(
    ("arguments", "fragment"),
    [
        ("ref_entity_name => 'd.s.u', ref_entity_domain => 'table'", "Table 'D.S.U' does not exist or not authorized."),
        ("metric_name => 'd.s.g'", "Data Metric Function 'D.S.G' does not exist or not authorized."),
        ("ref_entity_name => 'd.s.t'", "Invalid arguments"),
        ("ref_entity_name => 'd.s.t', ref_entity_domain => 'table', metric_name => 'd.s.f'", "Invalid arguments"),
    ],
)
def test_bad_lookups(sql, arguments, fragment):
    assert (
        fragment
        in sql.error(f"SELECT * FROM TABLE(d.information_schema.data_metric_function_references({arguments}))").msg
    )


@pytest.mark.parametrize(
    ("clause", "fragment"),
    [
        ("null_count ON (n)", "Function 'NULL_COUNT' does not exist or not authorized."),
        (f"{NULLS} ON (b)", "Function 'NULL_COUNT$V1' does not exist or not authorized."),
        ("snowflake.core.freshness ON (ntz)", "Function 'FRESHNESS$V1' does not exist or not authorized."),
        ("f ON (s)", "Function 'F' does not exist or not authorized."),
        ("f ON ()", "needs a column"),
        ("f ON (nothing)", "column 'NOTHING' does not exist"),
        (f"{NULLS} ON (s) FILTER (n > 0)", "already has the data metric function NULL_COUNT on the same column(s)"),
        ("f ON (n) ADD EXPECTATION e (VALUE = 0)", "unexpected 'ADD'"),
        ("f(TABLE(NUMBER)) ON (n)", "unexpected '('"),
        ("f ON (n) EXPECTATION e (VALUE = 0), e (VALUE = 1)", "already has an expectation"),
        ("f ON (n) EXPECTATION e (VALUE * 2 = 0)", "unexpected '*'"),
        ("f ON (n) EXPECTATION e (VALUE = (SELECT 1))", "syntax error"),
        ("f ON (n) EXPECTATION e ('VALUE' = 0)", "syntax error"),
        ("f ON (n) EXPECTATION e (VALUE = '0'::INT)", "syntax error"),
        ("f ON (n) EXPECTATION e (VALUE BETWEEN 1 AND 2)", "VALUE on its left"),
        ("f ON (n) EXPECTATION e (25 < VALUE)", "VALUE on its left"),
        (f"f ON (n) EXPECTATION e (VALUE < {10**38})", "out of representable range"),
        ("f ON (n) EXPECTATION e (VALUE = 0) FILTER (n > 0)", "unexpected 'FILTER'"),
        ("f ON (n) FILTER (n IN (SELECT 1))", "without subqueries"),
        ("f ON (n) FILTER (nothing > 0)", "invalid identifier 'NOTHING'"),
        ("f ON (n) FILTER (SUM(n) > 0)", "aggregate"),
        ("snowflake.core.freshness ON () FILTER (n > 0)", "FILTER is not supported"),
        ("f ON (n) ANOMALY_DETECTION = TRUE", "only for ROW_COUNT and FRESHNESS"),
        ("snowflake.core.accepted_values ON (n)", "does not exist"),
        ("snowflake.core.accepted_values ON (n, n -> s = 'a')", "invalid identifier 'S'"),
        ("snowflake.core.accepted_values ON (s, s -> LENGTH(s) > 1)", "Unsupported expression"),
    ],
)
def test_one_bad_addition_stops_them_all(sql, clause, fragment):
    assert fragment in sql.error(f"{ADD} {NULLS} ON (s), {clause}").msg
    assert references(sql) == []


def test_the_two_zoned_timestamps_are_different_types(sql):
    sql("CREATE DATA METRIC FUNCTION g(t TABLE(c TIMESTAMP_LTZ)) RETURNS NUMBER AS 'SELECT 1'", f"{ADD} g ON (ltz)")
    assert sql.error(f"{ADD} g ON (tz)").errno == 2003


def test_the_account_has_a_limit(sql, monkeypatch):
    monkeypatch.setattr(associations, "MAX_ASSOCIATIONS", 2)
    sql(f"{ADD} f ON (n), {NULLS} ON (n)")
    assert "at most 2" in sql.error(f"{ADD} {NULLS} ON (s)").msg
    assert "at most 2" in sql.error("CREATE TABLE u CLONE t").msg


def test_dropping_and_suspending(sql):
    sql(f"{ADD} f ON (n), {NULLS} ON (n), {NULLS} ON (s)")
    assert "already has" in sql.error(f"{ADD} f ON (n)").msg
    assert "NULL_COUNT is not attached to Table T." in sql.error(f"{DROP} f ON (n), {NULLS} ON (ltz)").msg
    sql(f"{MODIFY} f ON (n) SUSPEND, {NULLS} ON (n) SUSPEND", f"{MODIFY} {NULLS} ON (n) RESUME")
    assert references(sql, column="SCHEDULE_STATUS") == ["SUSPENDED_BY_USER_ACTION", "STARTED", "STARTED"]
    sql(f"{DROP} f ON (n), {NULLS} ON (s)")
    assert references(sql, column="METRIC_NAME") == ["NULL_COUNT"]


def test_expectations_change_without_ending_the_association(sql):
    sql(f"{ADD} f ON (n) EXPECTATION a (VALUE = 0), b (VALUE>1), {NULLS} ON (n)")
    ids = references(sql, column="REF_ID")
    sql(
        f"{MODIFY} f ON (n) MODIFY EXPECTATION a (VALUE >= 1 AND VALUE <= 2)",
        f"{MODIFY} f ON (n) ADD EXPECTATION c (VALUE < 3)",
    )
    assert expectations(sql) == {"A": "(VALUE >= 1) AND (VALUE <= 2)", "B": "VALUE>1", "C": "VALUE < 3"}
    assert "already has an expectation" in sql.error(f"{MODIFY} f ON (n) ADD EXPECTATION c (VALUE < 4)").msg
    assert sql.error(f"{MODIFY} f ON (n) DROP EXPECTATION a, nothing").errno == 2003
    sql(f"{MODIFY} f ON (n) DROP EXPECTATION a, b")
    assert expectations(sql) == {"C": "VALUE < 3"}
    assert references(sql, column="REF_ID") == ids


@pytest.mark.parametrize(
    ("schedule", "reference", "parameter"),
    [
        ("5 MINUTE", "*/5 * * * * UTC", "5 MINUTES"),
        ("720 M", "0 */12 * * * UTC", "720 MINUTES"),
        ("USING CRON 0 8 * JAN-MAR MON,5L Europe/Oslo", "0 8 * JAN-MAR MON,5L Europe/Oslo", None),
        ("TRIGGER_ON_CHANGES", "TRIGGER_ON_CHANGES", None),
        ("", None, None),
    ],
)
def test_a_schedule_reads_back(sql, schedule, reference, parameter):
    show = "SHOW PARAMETERS LIKE 'DATA_METRIC_SCHEDULE' IN TABLE t"
    sql(f"ALTER TABLE t SET DATA_METRIC_SCHEDULE = '{schedule}'", f"{ADD} f ON (n)")
    assert references(sql, column="SCHEDULE") == [reference]
    assert references(sql, column="SCHEDULE_STATUS") == ["STARTED" if schedule else "SUSPENDED"]
    assert sql(show)[0][1:4] == (parameter or schedule, "60 MINUTES", "TABLE")
    assert sql("ALTER TABLE t UNSET DATA_METRIC_SCHEDULE", show)[0][1:4] == ("60 MINUTES", "60 MINUTES", "")
    assert sql("ALTER SCHEMA s SET DATA_METRIC_SCHEDULE = '15 MINUTE'", show)[0][1:4] == (
        "15 MINUTES",
        "60 MINUTES",
        "SCHEMA",
    )


def test_bad_schedules(sql):
    crons = (
        "* * * * * UTC",
        "*/7 * * * * UTC",
        "0 24 * * * UTC",
        "0 8 * * 7 UTC",
        "0 8 ? * * UTC",
        "0 8 * * *",
        "0 8 * * * Oslo",
    )
    for schedule in ("10 MINUTE", "1 HOUR", "USING CRON @daily UTC", *(f"USING CRON {cron}" for cron in crons)):
        assert sql.error(f"ALTER TABLE t SET DATA_METRIC_SCHEDULE = '{schedule}'").errno == 1008


def test_a_new_schedule_takes_ten_minutes_to_arrive(sql, account):
    sql(f"{ADD} f ON (n)", "ALTER TABLE t SET DATA_METRIC_SCHEDULE = '5 MINUTE'", f"{ADD} {NULLS} ON (n)")
    assert references(sql, column="SCHEDULE_STATUS") == ["STARTED_AND_PENDING_SCHEDULE_UPDATE", "STARTED"]
    account.snowflake.advance(timedelta(minutes=10))
    assert references(sql, column="SCHEDULE_STATUS") == ["STARTED", "STARTED"]


@pytest.mark.parametrize(
    ("create", "schedules", "attaches"),
    [
        ("VIEW o AS SELECT n FROM t", {"VIEW"}, {"VIEW", "TABLE"}),
        ("MATERIALIZED VIEW o AS SELECT n FROM t", {"MATERIALIZED VIEW"}, {"VIEW"}),
        ("DYNAMIC TABLE o TARGET_LAG = DOWNSTREAM WAREHOUSE = w AS SELECT n FROM t", {"TABLE"}, {"TABLE"}),
        ("ICEBERG TABLE o (n INT)", {"ICEBERG TABLE"}, {"ICEBERG TABLE"}),
        ("TRANSIENT TABLE o (n INT)", {"TABLE"}, {"TABLE"}),
        ("HYBRID TABLE o (n INT PRIMARY KEY)", set(), set()),
    ],
)
def test_each_kind_of_object_has_its_own_alter(sql, create, schedules, attaches):
    sql(f"CREATE {create}")
    for keyword in ("TABLE", "VIEW", "MATERIALIZED VIEW", "DYNAMIC TABLE", "ICEBERG TABLE"):
        (sql if keyword in schedules else sql.error)(f"ALTER {keyword} o SET DATA_METRIC_SCHEDULE = '5 MINUTE'")
        for verb in ("ADD", "DROP"):
            (sql if keyword in attaches else sql.error)(f"ALTER {keyword} o {verb} DATA METRIC FUNCTION f ON (n)")


def test_what_a_view_cannot_have(sql):
    sql("CREATE VIEW v AS SELECT * FROM t")
    error = sql.error("ALTER TABLE v SET DATA_METRIC_SCHEDULE = '5 MINUTE'")
    assert "Object found is of type 'VIEW', not specified type 'TABLE'." in error.msg
    assert "not supported" in sql.error("ALTER VIEW v SET DATA_METRIC_SCHEDULE = 'TRIGGER_ON_CHANGES'").msg
    assert "needs a column" in sql.error("ALTER VIEW v ADD DATA METRIC FUNCTION snowflake.core.freshness ON ()").msg


def test_a_period_dmf_needs_a_clock(sql):
    sql(f"{ADD} snowflake.core.row_count_change_last_period ON (ntz)")
    assert "evenly spaced" in sql.error("ALTER TABLE t SET DATA_METRIC_SCHEDULE = 'TRIGGER_ON_CHANGES'").msg


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("CREATE OR REPLACE TABLE t (n INT)", []),
        ("CREATE TABLE IF NOT EXISTS t (n INT)", [("T", "STARTED")]),
        ("TRUNCATE TABLE t", [("T", "STARTED")]),
        ("CREATE TABLE u CLONE t", [("T", "STARTED"), ("U", "STARTED")]),
        ("CREATE TABLE u LIKE t", [("T", "STARTED"), ("U", "STARTED")]),
        ("CREATE TABLE u AS SELECT * FROM t", [("T", "STARTED")]),
        ("CREATE SCHEMA copy CLONE s", [("T", "STARTED"), ("T", "STARTED")]),
        ("ALTER TABLE t SWAP WITH other", [("OTHER", "STARTED")]),
        ("ALTER TABLE t RENAME TO u", [("U", "STARTED")]),
        ("ALTER TABLE t RENAME COLUMN n TO m", [("T", "STARTED")]),
        ("ALTER TABLE t DROP COLUMN n", [("T", "SUSPENDED_TABLE_COLUMN_DOES_NOT_EXIST_OR_NOT_AUTHORIZED")]),
        ("DROP TABLE t", [("T", "SUSPENDED_TABLE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED")]),
    ],
)
def test_events(sql, event, expected):
    sql("CREATE TABLE other (n INT)", f"{ADD} f ON (n)", event)
    assert carriers(sql) == expected
    started = sum(status == "STARTED" for _, status in expected)
    assert sql(
        "CALL sandbox.dq.run_dmfs()", "SELECT COUNT(*) FROM snowflake.local.data_quality_monitoring_results"
    ) == [(started,)]


def test_a_clone_copies_the_schedule_and_like_does_not(sql):
    sql(
        "ALTER TABLE t SET DATA_METRIC_SCHEDULE = '5 MINUTE'",
        f"{ADD} f ON (n)",
        "CREATE TABLE a CLONE t",
        "CREATE TABLE b LIKE t",
    )
    original, clone, like = (references(sql, table)[0] for table in "tab")
    assert (clone["SCHEDULE"], like["SCHEDULE"]) == ("*/5 * * * * UTC", "0 */1 * * * UTC")
    assert len({original["REF_ID"], clone["REF_ID"], like["REF_ID"]}) == 3


def test_a_suspended_association_can_still_be_dropped(sql):
    sql("CREATE DATA METRIC FUNCTION sandbox.dq.g(t TABLE(c VARCHAR)) RETURNS NUMBER AS 'SELECT 1'")
    sql(f"{ADD} f ON (n), sandbox.dq.g ON (s)", "ALTER TABLE t DROP COLUMN n", "DROP SCHEMA sandbox.dq")
    assert references(sql)[1]["SCHEDULE_STATUS"] == "SUSPENDED_DATA_METRIC_FUNCTION_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"
    sql(f"{DROP} f ON (n), sandbox.dq.g ON (s)")
    assert references(sql) == []


def test_a_dropped_table_holds_its_function_for_a_day(sql, account):
    sql(f"{ADD} f ON (n)", "DROP TABLE t")
    assert "attached" in sql.error("DROP FUNCTION f(TABLE(NUMBER))").msg
    account.snowflake.advance(timedelta(hours=25))
    assert sql("DROP FUNCTION f(TABLE(NUMBER))") == [("F successfully dropped.",)]
