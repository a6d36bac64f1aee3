"""DuckDB's database files."""

import json
import subprocess
import sys
from importlib.util import find_spec

import duckdb
import pytest

import airflow_dq_provider as dq
from tests.support.measures import failing, metric, named, rows, values

ID = "550e8400-e29b-41d4-a716-446655440000"
WRITES = {"type": "sql", "statement": "SELECT NEXTVAL('numbers')", "condition": rows()["condition"]}


@pytest.fixture
def database(tmp_path):
    with duckdb.connect(path := tmp_path / "shop.duckdb") as session:
        session.execute("CREATE SEQUENCE numbers")
        session.execute("CREATE TABLE t (name VARCHAR COLLATE NOCASE, mood ENUM('sad', 'glad'), id UUID)")
        session.execute(f"INSERT INTO t VALUES ('a', 'sad', '{ID}'), ('A', 'glad', '{ID}')")
    return path


def check(path, *entries):
    return values(dq.check(named(entries), platform="duckdb", conn=f"duckdb:///{path}"))


def test_collations_enums_and_uuids_are_plain_text(database):
    names = failing("name", "equal_to", "a"), metric("unique_count", "name"), metric("duplicate_count", "name")
    others = failing("mood", "in", ["sad", "other"]), failing("id", "matches_regex", "[-0-9a-f]{36}")
    assert check(database, *names, *others, failing("id", "not_equal_to", "none")) == [1, 2, 0, 1, 0, 0]


def test_a_filters_first_condition_guards_its_second(database):
    guarded = rows(filters="LENGTH(name) > 1 AND CAST(name AS INT) > 0")
    assert check(database, guarded, rows()) == [0, 2]


def test_a_query_may_read_the_information_schema(database):
    columns = "SELECT COUNT(*) FROM information_schema.columns WHERE table_name = 't'"
    assert check(database, WRITES | {"statement": columns}) == [3]


def test_the_file_is_not_changed(database):
    before = database.read_bytes()
    assert "read-only" in check(database, WRITES)[0]
    assert database.read_bytes() == before


def test_a_missing_file_is_named_and_not_made(tmp_path):
    with pytest.raises(dq.ServiceError, match=r"none\.duckdb does not exist"):
        check(tmp_path / "none.duckdb", rows())
    assert not (tmp_path / "none.duckdb").exists()


def test_a_file_that_another_process_is_writing_is_worth_a_retry(database):
    code = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", code, database], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(dq.ServiceError, match="Another process") as raised:
            check(database, rows())
    assert raised.value.retryable


def test_a_file_that_this_process_is_writing_is_read_and_left_as_it_was(database):
    settings = "SELECT CURRENT_SETTING('TimeZone'), CURRENT_SETTING('temp_directory')"
    with duckdb.connect(database) as writer:
        writer.execute("SET TimeZone = 'Asia/Tokyo'; INSERT INTO t (name) VALUES ('b')")
        before = writer.execute(settings).fetchall()
        count, refused = check(database, rows(), WRITES)
        assert (count, "read-only" in refused) == (3, True)
        assert writer.execute(settings).fetchall() == before
        assert writer.execute("SELECT NEXTVAL('numbers')").fetchall() == [(1,)]


def test_two_databases_and_a_file_in_one_project(database, tmp_path):
    with duckdb.connect(other := tmp_path / "other.duckdb") as session:
        session.execute("CREATE TABLE t AS SELECT * FROM range(5)")
    (tmp_path / "f.csv").write_text("name\na\nz\n")
    known = {"type": "field", "field": "name", "condition": {"type": "references", "entity": "t", "field": "name"}}
    entries = named([rows(), rows(conn=f"duckdb:///{other}"), {**known, "entity": "f"}])
    run = dq.check(entries, platform="duckdb", conn=f"duckdb:///{database}", files={"f": tmp_path / "f.csv"})
    assert values(run) == [2, 5, 1]


@pytest.mark.skipif(not find_spec("airflow.providers.duckdb"), reason="It needs the extra duckdb")
def test_an_airflow_connection(database, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps({"conn_type": "duckdb", "host": str(database)}))
    count, refused = values(dq.check(named([rows(), WRITES]), platform="duckdb", conn="lake"))
    assert (count, "read-only" in refused) == (2, True)
