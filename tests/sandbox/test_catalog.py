import pytest


def times(sql, table):
    return sql.records(
        f"SELECT created, last_altered, last_ddl FROM information_schema.tables WHERE table_name = '{table}'"
    )[0]


def token(sql, table):
    return sql.value(f"SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME('d.s.{table}')")


def test_columns_have_snowflake_types(sql):
    sql("CREATE TABLE t (a INT, b DECIMAL(10,2), c DOUBLE, d STRING, e TIMESTAMP, f TIMESTAMP_LTZ, g TIMESTAMP_TZ(3))")
    assert sql(
        "SELECT c.ordinal_position, c.data_type, c.numeric_precision, c.numeric_scale "
        "FROM d.information_schema.tables t JOIN d.information_schema.columns c "
        "ON c.table_schema = t.table_schema AND c.table_name = t.table_name WHERE t.table_name = 'T' ORDER BY 1"
    ) == [
        (1, "NUMBER", 38, 0),
        (2, "NUMBER", 10, 2),
        (3, "FLOAT", None, None),
        (4, "TEXT", None, None),
        (5, "TIMESTAMP_NTZ", None, None),
        (6, "TIMESTAMP_LTZ", None, None),
        (7, "TIMESTAMP_TZ", None, None),
    ]


def test_a_query_passes_its_types_on(sql):
    sql(
        "CREATE TABLE t AS SELECT 1::INT / 3 AS a, CURRENT_TIMESTAMP() AS b, NULL AS c",
        "CREATE VIEW v (x, y, z) AS SELECT * FROM t",
    )
    assert [row[:2] for row in sql("DESC VIEW v")] == [
        ("X", "NUMBER(38,6)"),
        ("Y", "TIMESTAMP_LTZ(9)"),
        ("Z", "VARCHAR(16777216)"),
    ]


def test_kinds_of_object(sql):
    sql(
        "CREATE TABLE a (x INT, PRIMARY KEY (x)) CLUSTER BY (x) COMMENT = 'plain'",
        "CREATE TRANSIENT TABLE b (x INT)",
        "CREATE SECURE VIEW c AS SELECT * FROM a",
        "CREATE MATERIALIZED VIEW d AS SELECT * FROM a",
        "CREATE DYNAMIC TABLE e TARGET_LAG = '1 minute' WAREHOUSE = w AS SELECT * FROM a",
        "CREATE ICEBERG TABLE f (x INT) CATALOG = 'SNOWFLAKE' EXTERNAL_VOLUME = 'v' BASE_LOCATION = 'f'",
        "CREATE EXTERNAL TABLE g (x INT AS (value:x::INT)) LOCATION = @stage/path/ FILE_FORMAT = (TYPE = PARQUET)",
        "CREATE EVENT TABLE h",
        "CREATE HYBRID TABLE i (x INT PRIMARY KEY)",
    )
    assert sql(
        "SELECT table_type, is_transient, is_dynamic, is_iceberg, is_hybrid FROM information_schema.tables "
        "WHERE table_schema = 'S' ORDER BY table_name"
    ) == [
        ("BASE TABLE", "NO", "NO", "NO", "NO"),
        ("BASE TABLE", "YES", "NO", "NO", "NO"),
        ("VIEW", None, "NO", "NO", "NO"),
        ("MATERIALIZED VIEW", None, "NO", "NO", "NO"),
        ("BASE TABLE", "NO", "YES", "NO", "NO"),
        ("BASE TABLE", "NO", "NO", "YES", "NO"),
        ("EXTERNAL TABLE", "NO", "NO", "NO", "NO"),
        ("EVENT TABLE", "NO", "NO", "NO", "NO"),
        ("BASE TABLE", "NO", "NO", "NO", "YES"),
    ]
    assert [row[1] for row in sql("SHOW VIEWS")] == ["C", "D"]
    assert [row[1] for row in sql("SHOW TABLES LIKE 'a' IN SCHEMA d.s")] == ["A"]


def test_dml_moves_last_altered_and_the_token_even_without_rows(sql):
    sql("CREATE TABLE t (x INT)", "CREATE VIEW v AS SELECT * FROM t")
    before, view_before, first = times(sql, "T"), times(sql, "V"), token(sql, "t")
    sql("DELETE FROM t")
    after = times(sql, "T")
    assert after["LAST_ALTERED"] > before["LAST_ALTERED"]
    assert (after["CREATED"], after["LAST_DDL"]) == (before["CREATED"], before["LAST_DDL"])
    assert times(sql, "V") == view_before
    assert token(sql, "v") == token(sql, "t") > first


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE t ADD DATA METRIC FUNCTION snowflake.core.row_count ON ()",
        "ALTER TABLE t SET DATA_METRIC_SCHEDULE = '5 MINUTE'",
        "ALTER TABLE t SET COMMENT = 'new'",
        "COMMENT ON TABLE t IS 'new'",
        "COMMENT ON COLUMN d.s.t.x IS 'new'",
    ],
)
def test_ddl_moves_last_altered_and_not_the_token(sql, statement):
    sql("CREATE TABLE t AS SELECT 1 AS x")
    before, first = times(sql, "T"), token(sql, "t")
    sql(statement)
    after = times(sql, "T")
    assert after["LAST_ALTERED"] == after["LAST_DDL"] > before["LAST_ALTERED"] == before["CREATED"] == after["CREATED"]
    assert token(sql, "t") == first > 0


def test_a_new_empty_table_has_the_token_0_and_a_swap_moves_both_tokens(sql):
    sql("CREATE TABLE t (x INT)", "CREATE TABLE u AS SELECT 1 AS x")
    loaded = token(sql, "u")
    assert token(sql, "t") == 0
    sql("ALTER TABLE t SWAP WITH u")
    assert min(token(sql, "t"), token(sql, "u")) > loaded


def test_tokens_of_many_tables_in_one_statement(sql):
    sql("CREATE TABLE t (x INT)")
    calls = [f"SYSTEM$LAST_CHANGE_COMMIT_TIME('d.s.t') AS c{index}" for index in range(300)]
    assert sql(f"SELECT {', '.join(calls)}") == [(token(sql, "t"),) * 300]
    assert len(sql(" UNION ALL ".join(f"SELECT 'name', {call}" for call in calls))) == 300
    assert sql.error("SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME('d.s.missing')").errno == 2003


def test_columns_can_be_altered(sql):
    sql("CREATE TABLE t (a NUMBER(3), b VARCHAR(1), c INT)", "INSERT INTO t VALUES (1, 'x', 2)")
    sql(
        "ALTER TABLE t ADD COLUMN d INT DEFAULT 7 NOT NULL, e DATE",
        "ALTER TABLE t ADD COLUMN IF NOT EXISTS d INT",
        "ALTER TABLE t DROP COLUMN c",
        "ALTER TABLE t RENAME COLUMN b TO bb",
        "ALTER TABLE t ALTER COLUMN a SET DATA TYPE NUMBER(10)",
        "INSERT INTO t (a) VALUES (12345)",
    )
    assert sql.records("SELECT * FROM t ORDER BY a") == [
        {"A": 1, "BB": "x", "D": 7, "E": None},
        {"A": 12345, "BB": None, "D": 7, "E": None},
    ]
    assert sql.error("ALTER TABLE t ALTER COLUMN a TYPE VARCHAR").errno == 2108


def test_a_view_finds_its_tables_by_name_each_time(sql):
    sql(
        "CREATE TABLE t AS SELECT 1 AS x",
        "CREATE VIEW v AS SELECT x FROM t",
        "CREATE OR REPLACE TABLE t AS SELECT x + 1 AS x FROM v",
    )
    assert sql("USE DATABASE sandbox", "SELECT * FROM d.s.v") == [(2,)]
    sql("DROP TABLE d.s.t")
    assert "Failure during expansion of view 'V'" in sql.error("SELECT * FROM d.s.v").msg


def test_a_failed_replace_keeps_the_table(sql):
    sql("CREATE TABLE t AS SELECT 0 AS x")
    assert sql.error("CREATE OR REPLACE TABLE t AS SELECT 1 / x AS x FROM t").errno == 100051
    assert sql("SELECT * FROM t") == [(0,)]


def test_a_temporary_table_is_private_and_hides_a_permanent_one(sql, account):
    sql("CREATE TABLE t AS SELECT 1 AS x", "CREATE TEMPORARY TABLE t AS SELECT 2 AS x")
    assert (sql("SELECT * FROM t"), account.execute("SELECT * FROM d.s.t")) == ([(2,)], [(1,)])


def test_databases_and_schemas(sql):
    sql("CREATE TABLE t AS SELECT 1 AS x", 'CREATE DATABASE "copy" CLONE d', "DROP DATABASE d")
    assert [row["name"] for row in sql.records("SHOW DATABASES")] == ["SANDBOX", "SNOWFLAKE", "copy"]
    assert [row[1] for row in sql("SHOW SCHEMAS IN DATABASE sandbox")] == ["DQ", "INFORMATION_SCHEMA", "PUBLIC"]
    assert sql('SELECT * FROM "copy".s.t') == [(1,)]


@pytest.mark.parametrize(
    ("statement", "errno"),
    [
        ("CREATE TABLE t (x INT)", 2002),
        ("CREATE SCHEMA s", 2002),
        ("CREATE OR REPLACE VIEW t AS SELECT 1 x", 1998),
        ("CREATE TABLE u (x INT, X INT)", 2025),
        ("CREATE TABLE u (x HUGEINT)", 2040),
        ("CREATE TABLE u (order INT)", 1003),
        ("CREATE TABLE u (x)", 1003),
        ("CREATE VIEW u AS SELECT y FROM t", 904),
        ("DROP VIEW t", 2203),
        ("DROP TABLE u", 2003),
        ("DROP TABLE IF EXISTS nowhere.s.t", 2003),
        ("USE SCHEMA nowhere", 2043),
        ("CREATE TASK x AS SELECT 1", 2),
    ],
)
def test_refusals(sql, statement, errno):
    sql("CREATE TABLE t (x INT)")
    assert sql.error(statement).errno == errno


def test_sizes_and_clustering(sql):
    sql(
        "CREATE TABLE a CLUSTER BY (x) AS SELECT 1 AS x",
        "CREATE DYNAMIC TABLE b TARGET_LAG = DOWNSTREAM WAREHOUSE = w AS SELECT * FROM a",
        "CREATE VIEW c AS SELECT * FROM a",
        "CREATE TEMPORARY TABLE d (x INT)",
        "INSERT INTO a VALUES (2)",
    )
    assert sql(
        "SELECT table_type, row_count, clustering_key FROM information_schema.tables "
        "WHERE table_schema = 'S' ORDER BY table_name"
    ) == [("BASE TABLE", 2, "LINEAR(x)"), ("BASE TABLE", 2, None), ("VIEW", None, None), ("TEMPORARY TABLE", 0, None)]


def test_a_stream_is_listed_apart_and_takes_no_dmf(sql):
    sql("CREATE TABLE t (x INT)", "CREATE STREAM changes ON TABLE t APPEND_ONLY = TRUE")
    (stream,) = sql.records("SHOW STREAMS LIKE 'changes' IN SCHEMA d.s")
    assert (stream["name"], stream["table_name"], stream["mode"]) == ("CHANGES", "D.S.T", "APPEND_ONLY")
    assert sql("SELECT table_name FROM information_schema.tables WHERE table_schema = 'S'") == [("T",)]
    assert "'STREAM'" in sql.error("ALTER TABLE changes ADD DATA METRIC FUNCTION snowflake.core.row_count ON ()").msg
    assert sql("DROP STREAM changes", "SHOW STREAMS") == []
