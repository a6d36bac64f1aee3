"""Choosing, opening and failing to open connections."""

import json
import socket
import sys

import duckdb
import pytest

from tests.support.files import fresh, volume

ENTITY = "shop.main.orders"


@pytest.fixture
def database(tmp_path):
    """Makes a DuckDB database called shop, whose orders have this many rows."""

    def make(rows):
        (folder := tmp_path / f"with {rows}").mkdir()
        with duckdb.connect(folder / "shop.db") as connection:
            connection.execute(f"CREATE TABLE orders AS SELECT DATE '2024-03-01' AS day FROM range({rows})")
        return f"duckdb:///{folder}/shop.db"

    return make


@pytest.fixture
def closed_port():
    """A port of our own that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_two_databases_of_one_platform_keep_their_own_results_and_baselines(files, dq, database):
    files.settings(dmf_schema=None, platform="duckdb", connections={"duckdb": database(1)}, history="history.db")
    other, unchanged = database(2), volume("equal_to", 0, change_type="absolute", entity=ENTITY)
    files.write(volume(entity=ENTITY), volume(entity=ENTITY, name="other", conn=other))
    assert [one["value"] for one in dq("check", "--no-record").json["results"]] == [1, 2]
    assert [one["value"] for one in dq("check", "--conn", database(3), "--no-record").json["results"]] == [3, 2]
    files.write(unchanged, unchanged | {"name": "other", "conn": other})
    assert [[one["status"] for one in dq("check").json["results"]] for _ in range(2)] == [
        ["learning"] * 2,
        ["pass"] * 2,
    ]


def test_a_connection_that_no_table_is_on_is_refused(files, dq, database):
    files.write(volume())
    assert "pass --platform" in dq("check", "--conn", database(1), status=2).said()


def test_two_flags_for_one_platform_are_refused(files, dq, database):
    files.write(volume(entity=ENTITY, platform="duckdb"))
    assert "name the other as 'conn'" in dq("check", "--conn", database(1), "--conn", database(2), status=2).said()


def test_a_connection_of_another_type_is_refused(files, dq, database, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_MAIL", json.dumps({"conn_type": "smtp"}))
    files.settings(dmf_schema=None)
    for conn, words in (("mail", "'mail' is smtp"), (database(1), "is not a connection to PostgreSQL")):
        files.write(volume(platform="postgres", conn=conn))
        assert words in dq("check", status=2).said()


def test_one_database_being_down_hides_no_other_and_shows_no_password(files, dq, database, closed_port):
    down = volume(name="down", platform="postgres", conn=f"postgresql://dq:hunter%402@127.0.0.1:{closed_port}/shop")
    files.settings(dmf_schema=None, history="history.db")
    files.write(down, volume(entity=ENTITY, platform="duckdb", conn=database(1)))
    ran = dq("check", status=3)
    assert ran.verdicts == {"down": ("error", None), "volume": ("pass", 1)}
    assert "Cannot connect to PostgreSQL" in ran.results["down"]["message"]
    assert "hunter" not in ran.out + ran.err
    assert b"hunter" not in (files.folder / "history.db").read_bytes()


@pytest.mark.parametrize(
    ("platform", "conn", "module"),
    [("postgres", "postgresql://127.0.0.1:{}/shop", "psycopg"), ("spark", "sc://127.0.0.1:{}", "pyspark")],
)
def test_a_missing_extra_is_named(files, dq, monkeypatch, closed_port, platform, conn, module):
    for name in [module, *(name for name in sys.modules if name.startswith(f"{module}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    files.settings(dmf_schema=None, platform=platform)
    files.write(volume(), fresh(last_modified_field="day"))
    ran = dq("check", "--conn", conn.format(closed_port), status=2)
    assert f"Install 'airflow-dq-provider[{platform}]'" in ran.said()
