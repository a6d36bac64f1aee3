"""The test run's own PostgreSQL, whose sessions are in Auckland's zone."""

import io
import json

import pyarrow as pa
import pyarrow.csv

from tests.support.engines.base import Engine

_TYPES = {
    "binary": "BYTEA",
    "int32": "INT",
    "int64": "BIGINT",
    "float": "REAL",
    "double": "DOUBLE PRECISION",
    "string": "TEXT",
    "bool": "BOOLEAN",
    "date32[day]": "DATE",
    "time64[us]": "TIME",
}


def _type(arrow):
    if pa.types.is_decimal(arrow):
        return f"NUMERIC({arrow.precision}, {arrow.scale})"
    if pa.types.is_timestamp(arrow):
        return "TIMESTAMPTZ" if arrow.tz else "TIMESTAMP"
    if pa.types.is_list(arrow):
        return f"{_type(arrow.value_type)}[]"
    return "JSONB" if pa.types.is_struct(arrow) or arrow == pa.json_() else _TYPES[str(arrow)]


def _for_csv(column):
    """A struct is held as JSON, and an array is written in braces."""
    if column.type == pa.json_():
        return column.cast(pa.string())
    if not pa.types.is_nested(column.type):
        return column
    texts = [None if value is None else json.dumps(value, default=str) for value in column.to_pylist()]
    return pa.array([text and "{" + text[1:-1] + "}" for text in texts], pa.string())


class Postgres(Engine):
    name = platform = "postgres"
    endless = "SELECT COUNT(*) FROM pg_sleep(600)"
    write = "CREATE TABLE intruder AS SELECT 1"
    tag_query = "SELECT CURRENT_SETTING('application_name')"

    def url(self, database):
        return f"postgresql://dq@127.0.0.1:{self.request.getfixturevalue('postgres')['port']}/{database}"

    def connect(self, database):
        import psycopg

        return psycopg.connect(self.url(database), autocommit=True)

    def load(self, tables):
        database = next(iter(tables))[0]
        with self.connect("postgres") as server:
            if not server.execute("SELECT FROM pg_database WHERE datname = %s", [database]).rowcount:
                server.execute(f'CREATE DATABASE "{database}"')
        with self.connect(database) as session:
            for (_, schema, name), table in tables.items():
                target = f'"{schema}"."{name}"'
                columns = ", ".join(
                    '"{}" {}'.format(one.name.replace('"', '""'), _type(one.type)) for one in table.schema
                )
                session.execute(f'CREATE SCHEMA IF NOT EXISTS "{schema}"; DROP TABLE IF EXISTS {target} CASCADE')
                session.execute(f"CREATE TABLE {target} ({columns})")
                text = io.BytesIO()
                flat = pa.table(list(map(_for_csv, table.columns)), table.column_names)
                pyarrow.csv.write_csv(flat, text, pyarrow.csv.WriteOptions(include_header=False))
                with session.cursor().copy(f"COPY {target} FROM STDIN (FORMAT CSV)") as copy:
                    copy.write(text.getvalue())
        return {"platform": self.platform, "connections": {self.platform: self.url(database)}}


ENGINES = [Postgres]
