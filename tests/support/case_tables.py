"""The tables of a case's ``setup.sql``, which is Snowflake's SQL, as Arrow tables for any engine to load."""

import re
from functools import cache

import duckdb
import sqlglot

from tests.support.files import CASES


@cache
def tables_of(case):
    """By (database, schema, name). A view is a table here."""
    script = (CASES / case / "setup.sql").read_text(encoding="utf-8")
    script = re.sub(r"CREATE DATABASE (\w+);", "", script).replace("TIMESTAMP_LTZ", "TIMESTAMP_TZ")
    script = re.sub(
        r"NULLIF\(ROW_NUMBER.*?ROWCOUNT => (\d+)\)\)",
        r"NULLIF(i + 1, 7) AS id FROM range(\1) AS t(i)",
        script,
        flags=re.S,
    )
    with duckdb.connect() as database:
        database.execute("SET TimeZone = 'UTC'")
        database.execute(f"ATTACH ':memory:' AS {re.search(r'CREATE SCHEMA (.+?)[.]', script)[1]}")
        for statement in sqlglot.transpile(script, read="snowflake", write="duckdb"):
            database.execute(statement)
        names = database.execute(
            "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
        ).fetchall()
        return {name: database.sql('FROM "{}"."{}"."{}"'.format(*name)).to_arrow_table() for name in names}
