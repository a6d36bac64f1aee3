from datetime import timedelta
from decimal import Decimal

import pytest

ADD = "ALTER TABLE t ADD DATA METRIC FUNCTION f ON (x)"
EXECUTE = "EXECUTE DATA METRIC FUNCTION ON ACCOUNT"
USAGE = "USAGE ON FUNCTION f(TABLE(NUMBER))"
ENTITY = "REF_ENTITY_NAME => 'd.s.t', REF_ENTITY_DOMAIN => 'table'"
STATUS = f"SELECT schedule_status FROM TABLE(information_schema.data_metric_function_references({ENTITY}))"
RESULTS = "snowflake.local.data_quality_monitoring_results"


@pytest.fixture
def sql(sql):
    sql(
        "CREATE TABLE t AS SELECT 1 AS x",
        "CREATE DATA METRIC FUNCTION f(t TABLE(c NUMBER)) RETURNS NUMBER AS 'SELECT COUNT(*) FROM t'",
    )
    return sql


def test_an_owner_attaches_and_runs_only_with_every_privilege(sql, as_role, account):
    sql("GRANT OWNERSHIP ON t TO r")
    assert "operate on account" in as_role.error(ADD).msg
    sql(f"GRANT {EXECUTE} TO r")
    assert "Function 'F' does not exist or not authorized" in as_role.error(ADD).msg
    sql(f"GRANT {USAGE} TO r")
    assert as_role(ADD, STATUS) == [("STARTED",)]
    for privilege, cause in [
        (EXECUTE, "INSUFFICIENT_PRIVILEGE_TO_EXECUTE_DATA_METRIC_FUNCTION"),
        (USAGE, "DATA_METRIC_FUNCTION_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"),
        ("USAGE ON DATABASE d", "TABLE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED"),
    ]:
        assert sql(f"REVOKE {privilege} FROM r", STATUS) == [(f"SUSPENDED_{cause}",)]
    account.snowflake.run_dmfs()
    assert sql(f"SELECT * FROM {RESULTS}") == []


def test_select_is_enough_with_execute_as_role(sql, as_role, account):
    sql("GRANT SELECT ON t TO r", f"GRANT {EXECUTE} TO r", f"GRANT {USAGE} TO r")
    assert as_role.error(ADD).errno == 3001
    assert as_role.error(f"{ADD} EXECUTE AS ROLE sysadmin").errno == 2003
    as_role("ALTER TABLE t SET DATA_METRIC_SCHEDULE = '5 MINUTE'", f"{ADD} EXECUTE AS ROLE r")
    assert (as_role(STATUS), sql(STATUS)) == ([("SUSPENDED",)], [("STARTED",)])
    account.snowflake.run_dmfs()
    assert as_role(f"SELECT value FROM TABLE({RESULTS}({ENTITY}))") == [("1",)]
    assert as_role(ADD.replace("ADD", "DROP"), STATUS) == []


def test_a_reader_sees_only_what_it_was_granted(sql, as_role, account):
    sql(ADD, "GRANT SELECT ON t TO r")
    account.snowflake.run_dmfs()
    assert as_role(STATUS) == []
    assert as_role.error(f"SELECT * FROM TABLE({RESULTS}({ENTITY}))").errno == 3001
    assert as_role.error(ADD.replace("ADD", "DROP")).errno == 3001
    for view, role in [
        (RESULTS, "APPLICATION ROLE snowflake.data_quality_monitoring_viewer"),
        ("snowflake.account_usage.data_quality_monitoring_usage_history", "DATABASE ROLE snowflake.usage_viewer"),
        ("snowflake.account_usage.access_history", "DATABASE ROLE snowflake.governance_viewer"),
    ]:
        assert as_role.error(f"SELECT * FROM {view}").errno == 2003
        sql(f"GRANT {role} TO ROLE r")
        assert as_role(f"SELECT * FROM {view}")


def test_runs_are_billed_by_table(sql, account):
    sql(ADD, "ALTER TABLE t ADD DATA METRIC FUNCTION snowflake.core.row_count ON () EXPECTATION filled (VALUE > 0)")
    account.snowflake.advance(timedelta(hours=3))
    assert sql(
        "SELECT database_name, schema_name, table_name, SUM(credits_used) "
        "FROM snowflake.account_usage.data_quality_monitoring_usage_history GROUP BY ALL"
    ) == [("D", "S", "T", Decimal("0.006"))]
    usage = "SELECT ref_database_name, metric_name FROM snowflake.account_usage.data_metric_function_"
    assert sql(f"{usage}references") == [("D", "F"), ("D", "ROW_COUNT")]
    assert sql(f"{usage}expectations") == [("D", "ROW_COUNT")]
    account.snowflake.usage_lag = timedelta(hours=4)
    assert sql(f"{usage}references") == []


def test_standard_edition(sql, account):
    account.snowflake.standard_edition = True
    for statement in (ADD, STATUS, "SELECT snowflake.core.null_count(SELECT x FROM t)", "SHOW DATA METRIC FUNCTIONS"):
        assert "Unsupported feature 'DATA METRIC FUNCTION'" in sql.error(statement).msg
    assert sql("SELECT * FROM snowflake.account_usage.access_history") == []
