import json
from contextlib import ExitStack
from uuid import uuid4

import psycopg
import pytest

from airflow_dq_provider.cli.invocation import Invocation


@pytest.fixture
def new_store(request, tmp_path, monkeypatch):
    """``new_store("sqlite")`` returns the id of a connection to an empty database, or None for the DMF schema."""

    def create(kind):
        name = f"history_{uuid4().hex}"
        if kind == "snowflake":
            return None
        connection = {"conn_type": "sqlite", "host": str(tmp_path / f"{name}.db")}
        if kind == "postgres":
            server = request.getfixturevalue("postgres")
            address = {"host": server["host"], "port": server["port"], "user": server["login"]}
            with psycopg.connect(**address, dbname=server["schema"], autocommit=True) as first:
                first.execute(f"CREATE DATABASE {name}")
            connection = {**server, "schema": name}
        monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps(connection))
        return name

    return create


@pytest.fixture(params=["snowflake", "sqlite", "postgres"])
def conn(request, shop, new_store):
    return new_store(request.param)


@pytest.fixture
def flags(conn):
    return ("--history-conn", conn) if conn else ()


@pytest.fixture
def connect(files):
    """``connect(conn)`` opens the project's history, as another run would."""
    files.write()
    with ExitStack() as stack:
        yield lambda conn: stack.enter_context(Invocation(str(files.folder), history_conn=conn).open()).services.history


@pytest.fixture
def history(conn, connect):
    return connect(conn)
