"""A schema of the tests' own, reached only by SQL through Airflow's hook, so that it may be in a real account."""

import io
import json
import re
from contextlib import closing, contextmanager, suppress

from tests.support.waiting import eventually

_HOMES = re.compile(r'\b(shop\.core|shop\."Odd Names"|feed\.raw)(?=\.)', re.IGNORECASE)
_SECONDS_BETWEEN_LOOKS = 20


def rehome(text, schema):
    """The cases' text with their tables in this schema."""
    return _HOMES.sub(schema, text)


def _connect():
    from airflow_dq_provider.adapters.connections import Connections

    return Connections().snowflake.hook().get_conn()


class Scratch:
    """It is its session's current schema, so the tests' own SQL names objects in it by their last part."""

    def __init__(self, database, schema, patience):
        self.database, self.schema, self.name = database, schema, f"{database}.{schema}"
        self.patience = patience
        """How many seconds one record of a run may trail another."""
        self.sent = set()
        self.session = None

    def rows(self, sql):
        self.sent.add(sql)
        with self.session.cursor() as cursor:
            names = [column[0].upper() for column in cursor.execute(sql).description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def run(self, *statements):
        for sql in statements:
            self.rows(sql)

    def value(self, sql):
        (row,) = self.rows(sql)
        (value,) = row.values()
        return value

    def refusal(self, sql):
        """Snowflake's message, or None if it ran the statement."""
        from snowflake.connector.errors import ProgrammingError

        try:
            self.run(sql)
        except ProgrammingError as error:
            return " ".join(error.raw_msg.split())
        return None

    def load(self, path):
        from snowflake.connector.util_text import split_statements

        script = re.sub(r"(?m)^CREATE (DATABASE|SCHEMA) .*", "", rehome(path.read_text(encoding="utf-8"), self.name))
        for sql, _ in split_statements(io.StringIO(script)):
            assert re.match(rf"(CREATE TABLE|CREATE VIEW|INSERT INTO) {re.escape(self.name)}\.", sql), sql
            self.run(sql)

    def tables(self):
        """Whether each is a TABLE or a VIEW, by its quoted name."""
        stored = self.schema.strip('"')
        found = self.rows(f"SELECT * FROM {self.database}.INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = '{stored}'")
        return {f'"{row["TABLE_NAME"]}"': row["TABLE_TYPE"].split()[-1] for row in found}

    def references(self, table, kind="TABLE"):
        return self._of(f"{self.database}.INFORMATION_SCHEMA.DATA_METRIC_FUNCTION_REFERENCES", {table: kind})

    def results(self, table):
        return self.monitoring("RESULTS", {table: "TABLE"})

    def monitoring(self, what, tables):
        """The functions show only these tables and are open to every role, unlike the views of the same names."""
        return self._of(f"SNOWFLAKE.LOCAL.DATA_QUALITY_MONITORING_{what}", tables)

    def _of(self, function, tables):
        calls = (
            f"SELECT * FROM TABLE({function}(REF_ENTITY_NAME => '{self.name}.{table}', REF_ENTITY_DOMAIN => '{kind}'))"
            for table, kind in tables.items()
        )
        return self.rows(" UNION ALL ".join(calls))

    def await_results(self, seconds, hurry):
        """Until every association has a result. It gives those that still have none."""
        tables = self.tables()
        awaited = {
            row["REF_ID"]: (table, row["METRIC_NAME"])
            for table, kind in tables.items()
            for row in self.references(table, kind)
        }

        def silent():
            left = {table: tables[table] for table, _ in awaited.values()}
            for row in self.monitoring("RESULTS", left) if left else ():
                awaited.pop(row["REFERENCE_ID"], None)
            return [f"{function} on {table}" for table, function in awaited.values()]

        if hurry:
            self.run(hurry)
        return eventually(silent, lambda left: not left, seconds, _SECONDS_BETWEEN_LOOKS)

    def detach_all(self, table, kind="TABLE"):
        targets = [
            f"{row['METRIC_DATABASE_NAME']}.{row['METRIC_SCHEMA_NAME']}.{row['METRIC_NAME']} ON ({_columns(row)})"
            for row in self.references(table, kind)
        ]
        if targets:
            self.run(f"ALTER {kind} {self.name}.{table} DROP DATA METRIC FUNCTION {', '.join(targets)}")

    def remove(self):
        """Dropping a table only suspends its DMFs, so they are detached first as far as that succeeds."""
        from snowflake.connector.errors import Error

        try:
            for table, kind in self.tables().items():
                with suppress(Error):
                    self.detach_all(table, kind)
        finally:
            self.run(f"DROP SCHEMA IF EXISTS {self.name} CASCADE")


def _columns(reference):
    names = (one["name"].strip('"') for one in json.loads(reference["REF_ARGUMENTS"]) if one["domain"] == "COLUMN")
    return ", ".join(f'"{name}"' for name in names)


@contextmanager
def scratch_schema(database, schema, patience=0):
    scratch = Scratch(database, schema, patience)
    with closing(_connect()) as scratch.session:
        scratch.run(f"CREATE SCHEMA {scratch.name} COMMENT = 'Made by the tests of airflow-dq-provider. Safe to drop.'")
        try:
            scratch.run(f"USE SCHEMA {scratch.name}")
            yield scratch
        finally:
            try:
                # An interrupt may have left the first session in the middle of a request.
                with closing(_connect()) as scratch.session:
                    scratch.remove()
            except BaseException as error:
                error.add_note(f"DMFs may still be running. Stop them with: DROP SCHEMA {scratch.name} CASCADE")
                raise
