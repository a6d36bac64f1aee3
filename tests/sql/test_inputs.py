import pytest

from airflow_dq_provider.sql.inputs import has_computed_columns, inputs_of


@pytest.mark.parametrize(
    ("platform", "sql", "tables", "files"),
    [
        (
            "snowflake",
            "SELECT COUNT(*) FROM a.b.c WHERE current_balance IN (SELECT x FROM a..d)",
            {"A.B.C", "A.PUBLIC.D"},
            set(),
        ),
        ("snowflake", "WITH t AS (SELECT * FROM t) SELECT * FROM t JOIN (u JOIN v) ON TRUE", {"T", "U", "V"}, set()),
        ("snowflake", "create or replace view V(\n\tID\n) COMMENT='x' as select id from t;", {"T"}, set()),
        ("snowflake", "SELECT f.value FROM t, LATERAL FLATTEN(INPUT => t.list) AS f", {"T"}, set()),
        ("duckdb", "SELECT * FROM read_parquet('/a/*.parquet', union_by_name = true)", set(), {"/a/*.parquet"}),
        ("duckdb", "SELECT * FROM read_csv(['/a', '/b'], header = true), read_json('/c')", set(), {"/a", "/b", "/c"}),
    ],
)
def test_all_that_a_query_reads_is_found(platform, sql, tables, files):
    inputs = inputs_of(sql, platform)
    assert ({".".join(part.stored for part in name) for name in inputs.tables}, inputs.files) == (tables, files)


DOUBTS = {
    "snowflake": [
        *(f"{name}()" for name in ("CURRENT_DATE", "SYSDATE", "GETDATE", "SYSTIMESTAMP", "CURRENT_ROLE", "RANDOM")),
        *(f"{name}()" for name in ("UUID_STRING", "SEQ4", "INVOKER_ROLE", "LAST_QUERY_ID", "my_udf", "db.s.lower")),
        *("CURRENT_TIMESTAMP", "LOCALTIMESTAMP", "CURRENT_USER", "IS_ROLE_IN_SESSION('A')", "GETVARIABLE('a')", "$a"),
        *("SAFE_DIVIDE(x, 2)", "isnan(x)", '"hash"(x)', '"lower"(x)'),
        *("db.s.counter.NEXTVAL", "SYSTEM$STREAM_HAS_DATA('s')", "AI_CLASSIFY(x, ['a'])", "db.s.abs(x)", "(("),
        *(
            f"(SELECT 1 FROM {source})"
            for source in (
                *("t SAMPLE (10)", "t AT(OFFSET => -60)", "t CHANGES(INFORMATION => DEFAULT) AT(OFFSET => -60)"),
                *("@stage", "TABLE('t')", "IDENTIFIER('t')", "TABLE(my_udtf(1))", "TABLE(RESULT_SCAN('x'))"),
                *("t, LATERAL my_udtf(t.x)", "DIRECTORY(@stage)", "TABLE(db.s.flatten(x))"),
            )
        ),
    ],
    "duckdb": [
        *("now()", "today()", "age(x)", "random()", "uuid()", "current_role", "getenv('A')", "current_setting('a')"),
        *(
            f"(SELECT 1 FROM {source})"
            for source in ("read_csv('/a' || 'b')", "read_text('/a')", "glob('*')", "read_csv('/a') USING SAMPLE 5")
        ),
    ],
    "spark": ["unix_timestamp()", "now()", "curdate()", "rand()", "CAST('today' AS DATE)", "reflect('a', 'b')"],
}


@pytest.mark.parametrize(("platform", "value"), [(name, value) for name, own in DOUBTS.items() for value in own])
def test_whatever_may_differ_from_run_to_run_is_a_doubt(platform, value):
    assert inputs_of("SELECT COUNT(*) FROM t WHERE x = 1", platform)
    assert inputs_of(f"SELECT COUNT(*) FROM t WHERE x = {value}", platform) is None


def test_a_virtual_column_is_found_and_the_word_in_a_comment_is_not():
    assert has_computed_columns("create or replace TABLE T (A NUMBER, B NUMBER AS (f(A)));", "snowflake")
    assert not has_computed_columns("create or replace TABLE T (\"AS\" NUMBER COMMENT 'as is');", "snowflake")
