"""What is particular to PostgreSQL: its types, its collations and its count of scans."""

import json
from importlib import import_module

import psycopg
import pytest

from airflow_dq_provider.adapters.postgres import PostgresAdapter
from tests.support.files import metric, query, rows, volume
from tests.support.waiting import eventually

TABLE = "postgres.own.t"


@pytest.fixture
def execute(postgres, files):
    url = f"postgresql://dq@127.0.0.1:{postgres['port']}/postgres"
    files.settings(dmf_schema=None, platform="postgres", connections={"postgres": url})
    with psycopg.connect(url, autocommit=True) as session:
        session.execute("DROP SCHEMA IF EXISTS own CASCADE; CREATE SCHEMA own; SET search_path = own")
        yield session.execute


@pytest.fixture
def check(files, dq):
    def run(*entries):
        files.write(*({"entity": TABLE, **entry} for entry in entries))
        return list(dq("check").verdicts.values())

    return run


@pytest.mark.parametrize(
    ("setup", "type_"),
    [
        ("CREATE EXTENSION citext", "citext"),
        ("CREATE TYPE state AS ENUM ('open', 'OPEN')", "state"),
        ("CREATE DOMAIN word AS TEXT; CREATE DOMAIN code AS word", "code"),
        ("CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false)", "TEXT COLLATE ci"),
        ("SELECT", "CHAR(9)"),
    ],
)
def test_every_kind_of_text_is_compared_letter_for_letter(execute, check, setup, type_):
    execute(f"{setup}; CREATE TABLE t (s {type_}); INSERT INTO t VALUES ('open'), ('OPEN')")
    assert check(
        rows("s", "in", ["open", "sent"], name="in"),
        rows("s", "matches_regex", "o.*n", name="regex"),
        rows("s", "starts_with", "op", name="starts"),
        metric("unique_count", "s", "equal_to", 2),
        metric("max_length", "s", "equal_to", 4),
    ) == [("fail", 1), ("fail", 1), ("fail", 1), ("pass", 2), ("pass", 4)]


def test_addresses_are_compared_as_they_print(execute, check):
    execute("CREATE DOMAIN address AS INET; CREATE TABLE t (ip address, net CIDR)")
    execute(
        "INSERT INTO t VALUES ('10.0.0.1', '10.0.0.0/8'), ('::1', '10.0.0.1/32'), ('10.0.0.1/8', NULL), (NULL, NULL)"
    )
    assert check(
        rows("ip", "not_in", ["10.0.0.1", "::1", "10.0.0.1/8"], name="ip"),
        rows("net", "not_in", ["10.0.0.0/8", "10.0.0.1/32"], name="net"),
        metric("min_length", "ip", "equal_to", 3),
    ) == [("fail", 3), ("fail", 2), ("pass", 3)]


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_rows_are_shown_with_times_that_python_lacks(execute, files, dq, driver, monkeypatch):
    monkeypatch.setattr(PostgresAdapter, "_open", lambda self: import_module(driver).connect(self.target.url))
    shown = {"a": "infinity", "b": "0044-03-15 BC", "c": "-infinity", "d": "2024-03-10", "e": None}
    execute("CREATE TABLE t (a DATE, b DATE, c TIMESTAMPTZ, d DATE, e DATE)")
    execute("INSERT INTO t VALUES (%s, %s, %s, %s, %s)", list(shown.values()))
    files.write(metric("null_count", "e", entity=TABLE))
    assert dq("check", "--show-rows", "1").results["null_count"]["rows"] == [shown]


def test_nan_in_a_numeric_column_never_passes(execute, check):
    execute("CREATE TABLE t (n NUMERIC); INSERT INTO t VALUES (1), ('NaN')")
    entries = rows("n", "greater_than", 0), metric("min", "n", "greater_than", 0), metric("max", "n", "greater_than", 0)
    assert check(*entries) == [("fail", 1), ("error", None), ("error", None)]


def test_an_exact_name_wins_and_two_near_ones_are_an_error(execute, check):
    execute('CREATE TABLE t (id INT, "ID" INT, "Ab" INT, "aB" INT); INSERT INTO t VALUES (1, NULL, 1, 1)')
    entries = (metric("null_count", field) | {"name": field} for field in ("ID", '"ID"', "ab"))
    assert check(*entries) == [("pass", 0), ("fail", 1), ("error", None)]


def test_many_assertions_scan_the_table_once(execute, check):
    execute("CREATE TABLE t AS SELECT n, CAST(n AS TEXT) AS s FROM generate_series(1, 100) AS n")
    scanned = "SELECT seq_tup_read FROM pg_stat_user_tables WHERE relid = CAST('t' AS regclass)"
    metrics = [metric(name, "n", "greater_than", -1) for name in ("null_count", "unique_count", "mean", "median")]
    verdicts = check(volume(), volume(name="some", filters="n > 5"), rows("s", "matches_regex", "[0-9]+"), *metrics)
    assert {status for status, _ in verdicts} == {"pass"}
    assert eventually(lambda: execute(scanned).fetchone()[0], bool, 10) == 100


def test_when_every_assertion_has_a_filter_other_partitions_are_not_read(execute, check):
    execute("CREATE TABLE t (day INT) PARTITION BY LIST (day)")
    for day in (1, 2, 3):
        execute(f"CREATE TABLE day{day} PARTITION OF t FOR VALUES IN ({day}); INSERT INTO t VALUES ({day})")
    assert check(volume(filters="day = 1"), volume(name="two", filters="day = 1 OR day = 2")) == [
        ("pass", 1),
        ("pass", 2),
    ]
    read = "SELECT relname FROM pg_stat_user_tables WHERE schemaname = 'own' AND seq_tup_read > 0 ORDER BY 1"
    assert eventually(lambda: execute(read).fetchall(), lambda found: len(found) > 1, 10) == [("day1",), ("day2",)]


def test_a_function_cannot_write_through_an_assertion(execute, files, dq):
    execute("CREATE TABLE t AS SELECT 1 AS n")
    execute("CREATE FUNCTION wipe() RETURNS INT AS 'DELETE FROM own.t; SELECT 0' LANGUAGE sql")
    files.write(query("SELECT own.wipe()", entity=TABLE))
    assert "read-only" in dq("check", status=3).results["query"]["message"]
    assert execute("SELECT n FROM t").fetchall() == [(1,)]


def test_history_may_be_in_the_database_that_is_checked(execute, files, dq, postgres, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_POSTGRES_DEFAULT", json.dumps(postgres))
    execute("CREATE TABLE t AS SELECT 1 AS n")
    files.settings(project="own history", dmf_schema=None, platform="postgres", history="postgres_default")
    files.write(volume("equal_to", 1, change_type="absolute", entity=TABLE))
    assert dq("check").verdicts["volume"][0] == "learning"
    execute("INSERT INTO t VALUES (2)")
    assert dq("check").verdicts["volume"] == ("pass", 1)


def test_only_the_statement_for_groups_runs_without_the_jit(execute, check):
    execute("CREATE TABLE t AS SELECT CURRENT_SETTING('jit') AS usual")
    as_usual = {"type": "row", "expression": "CURRENT_SETTING('jit') = usual"}
    grouped = {"type": "row", "expression": "CURRENT_SETTING('jit') = 'off'", "group_by": ["usual"]}
    assert execute("SELECT usual FROM t").fetchall() == [("on",)]
    assert check(grouped, as_usual) == [("pass", 0), ("pass", 0)]
