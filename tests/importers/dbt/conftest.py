import uuid
from typing import NamedTuple

import duckdb
import psycopg
import pytest

from airflow_dq_provider.model.values import utc_now
from tests.support import dbt
from tests.support.command import Command


class Database(NamedTuple):
    adapter: str
    conn: str
    name: str
    schema: str

    def execute(self, sql):
        is_duckdb = self.adapter == "duckdb"
        with (
            duckdb.connect(self.conn.removeprefix("duckdb:///")) if is_duckdb else psycopg.connect(self.conn) as session
        ):
            session.execute(sql)


@pytest.fixture
def duck(tmp_path):
    return Database("duckdb", f"duckdb:///{tmp_path / 'shop.duckdb'}", "shop", "main")


@pytest.fixture(params=["duckdb", "postgres"])
def database(request, duck):
    if request.param == "duckdb":
        return duck
    server = "postgresql://{login}@{host}:{port}".format_map(request.getfixturevalue("postgres"))
    name = f"shop_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as session:
        session.execute(f"CREATE DATABASE {name}")
    return Database("postgres", f"{server}/{name}", name, "public")


@pytest.fixture
def verdicts(tmp_path):
    """Checks a dbt project, shows that its converted file gives the same ids and verdicts, and returns those."""

    def check(folder, conn):
        flags = "--conn", conn, "--now", utc_now().isoformat()  # Or the two ages of a source could differ.
        direct = Command(folder)("check", "--from", "dbt", *flags)
        assert direct.json["unsupported"] == []
        assert [one["message"] for one in direct.results.values() if one["status"] == "error"] == []
        (file := tmp_path / "converted.yml").write_text(Command(folder)("convert", "--from", "dbt").json["yaml"])
        converted = Command(file)("check", *flags)
        assert {one["id"] for one in converted.results.values()} == {one["id"] for one in direct.results.values()}
        assert dbt.verdicts_of(converted) == dbt.verdicts_of(direct)
        return dbt.verdicts_of(direct)

    return check
