"""Every place that halves a refused statement sends one that timed out only once."""

import re
from contextlib import closing, suppress

import psycopg
import pytest

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.snowflake.metadata import read_metadata_where_possible, read_rows_with_definitions
from airflow_dq_provider.adapters.snowflake.views import read_definitions
from airflow_dq_provider.collect.aggregates import aggregate
from airflow_dq_provider.collect.reader import Reader, View
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.operators import CheckAssertionsOperator
from airflow_dq_provider.sandbox import SqlError
from airflow_dq_provider.sensors import FreshnessSensor
from tests.support.files import ORDERS, fresh, volume
from tests.support.tasks import context, to_the_end

TIMEOUT = ("Statement reached its statement or warehouse timeout of 60 second(s) and was canceled.", 630, "57014")
MISSING = ("SQL compilation error: Object 'X' does not exist or not authorized.", 2003, "42S02")
TOO_BROAD = ("Information schema query returned too much data.", 90030, "22000")
TABLES = [ObjectName("SHOP", "CORE", name) for name in ("ORDERS", "CUSTOMERS")]
VIEWS = [ObjectName("SHOP", "CORE", name) for name in ("A", "B")]


@pytest.fixture
def tries(shop):
    """Returns how many statements that match the pattern are sent if each times out, and if each is refused."""

    def count(pattern, work, refusal=MISSING):
        def sent(fault):
            def intercept(sql):
                if re.search(pattern, sql, re.DOTALL):
                    failed.append(sql)
                    raise SqlError(*fault)

            failed, shop.snowflake.intercept = [], intercept
            with suppress(ServiceError):
                work()
            return len(failed)

        return sent(TIMEOUT), sent(refusal)

    return count


@pytest.fixture
def warehouse(shop):
    with closing(Connections()) as connections:
        yield connections.snowflake


@pytest.mark.parametrize("deferrable", [False, True])
def test_a_tables_assertions(tries, files, deferrable):
    files.settings(dmf_schema=None)
    files.write(*(volume(name=f"from {least}", filters=f"id > {least}") for least in range(20)))
    arguments = {"task_id": "task", "path": files.folder, "deferrable": deferrable, "poll_interval": 0.01}
    assert tries("DQ_PART", lambda: to_the_end(lambda: CheckAssertionsOperator(**arguments), context())) == (1, 39)


def test_freshness_from_metadata(tries, files, dq):
    files.write(fresh(), fresh(name="other", entity="shop.core.customers"), volume())

    def check():
        assert [status for status, _ in dq("check", status=3).verdicts.values()] == ["error", "error", "pass"]

    # The first is sent before the tables are looked up.
    assert tries("LAST_CHANGE_COMMIT_TIME", check) == (1, 4)


def test_a_sensors_poll_of_columns(tries, shop):
    shop.execute(f"CREATE TABLE shop.core.twin CLONE {ORDERS}")
    keys = {"entity": [ORDERS, "shop.core.twin"], "last_modified_field": "day", "changed_after": "2024-01-01"}
    assert tries("DQ_TOP", lambda: FreshnessSensor(task_id="task", **keys).poke(context())) == (1, 3)


@pytest.mark.parametrize("command", ["plan", "results"])
def test_the_state_of_dmfs(tries, files, dq, command):
    files.write(volume(), volume(name="other", entity="shop.core.customers"))
    dq.apply()
    timed_out, refused = tries("DATA_METRIC_FUNCTION_REFERENCES", lambda: dq(command))
    assert (timed_out, refused >= 3) == (1, True)


def test_change_tokens(tries, warehouse):
    assert tries("LAST_CHANGE_COMMIT_TIME", lambda: read_metadata_where_possible(warehouse, TABLES)) == (1, 3)


def test_metadata_in_several_databases(tries, warehouse):
    names = [*TABLES, ObjectName("SANDBOX", "DQ", "T")]
    assert tries("VIEW_DEFINITION", lambda: read_rows_with_definitions(warehouse, names)) == (1, 3)


def test_the_definitions_of_other_roles_views(tries, shop):
    shop.execute(
        f"""
        CREATE VIEW shop.core.a AS SELECT * FROM {ORDERS}; CREATE VIEW shop.core.b AS SELECT * FROM {ORDERS};
        CREATE ROLE reader; GRANT USAGE ON DATABASE shop TO ROLE reader; GRANT USAGE ON SCHEMA shop.core TO ROLE reader;
        GRANT SELECT ON ALL VIEWS IN SCHEMA shop.core TO ROLE reader
        """
    )
    with closing(Connections(role="reader")) as connections:
        assert tries("GET_DDL", lambda: read_definitions(connections.snowflake, VIEWS)) == (1, 3)


def test_a_profiles_columns(tries, warehouse):
    wanted = {column: {"top": f"MAX({column})"} for column in ("id", "amount")}
    assert tries("MAX", lambda: aggregate(warehouse, ORDERS, wanted)) == (1, 3)


def test_a_collections_schemas_and_names(tries, warehouse):
    def read():
        Reader(warehouse).view(View("tables", "TABLES"), "SHOP", ["CORE", "PUBLIC"], ["A", "B"])

    assert tries("INFORMATION_SCHEMA", read, TOO_BROAD) == (1, 9)


@pytest.mark.parametrize("setting", ["lock_timeout", "statement_timeout"])
def test_postgresqls_own_limits(postgres, files, dq, monkeypatch, setting):
    url = f"postgresql://dq@127.0.0.1:{postgres['port']}/postgres"
    files.settings(dmf_schema=None, platform="postgres", connections={"postgres": f"{url}?options=-c{setting}%3D500"})
    files.write(*(volume(name=f"from {n}", filters=f"id > {n}", entity="postgres.public.busy") for n in range(2)))
    sent, send = [], Database.query
    monkeypatch.setattr(Database, "query", lambda self, sql: sent.append(sql) or send(self, sql))
    with psycopg.connect(url, autocommit=True) as loader:
        loader.execute("DROP TABLE IF EXISTS busy; CREATE TABLE busy (id INT)")
        loader.execute("BEGIN; LOCK TABLE busy")
        assert {status for status, _ in dq("check", status=3).verdicts.values()} == {"error"}
    assert len([sql for sql in sent if "DQ_PART" in sql]) == 1
