"""A sandbox and a history store on a clock of their own, which can be saved to a folder and restored from it.

History refers to the times of writes, the ids of DMF associations and the address of DataHub. So each statement is
replayed at the time that it first ran, each association gets its old id, and history is given DataHub's new address.
"""

import hashlib
import json
import re
import sqlite3
import threading
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta, timezone
from importlib import import_module
from tempfile import TemporaryDirectory
from uuid import uuid4

import psycopg2
import pytest
import requests
import snowflake.connector
import time_machine
from airflow.providers.common.compat.sdk import Variable

from airflow_dq_provider.sandbox import Sandbox
from tests.support.account import Account
from tests.support.command import invoke

STORES = ("snowflake", "sqlite", "postgres")
_FORMAT_1_COLUMNS = 15
_READS = ("SELECT", "WITH", "SHOW", "DESC", "DESCRIBE", "EXPLAIN")
_POSTGRES_DDL = """
SELECT 'CREATE TABLE dq_history (' || string_agg(column_name || ' ' || data_type, ', ' ORDER BY ordinal_position) || ')'
FROM information_schema.columns WHERE table_name = 'dq_history'
UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename = 'dq_history'
"""


class Variables(dict):
    """Stands in for Airflow's Variables, and for an asset's state."""

    def set(self, key, value, *_):
        self[key] = value


@contextmanager
def installation(release, store="snowflake", postgres=None):
    """Yield an empty installation. ``release`` is the folder of fixtures, and ``postgres`` a server's connection."""
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        clock = stack.enter_context(time_machine.travel(datetime(2025, 12, 1, tzinfo=timezone.utc), tick=False))
        sandbox = stack.enter_context(Sandbox(scheduler=False))
        for name, value in sandbox.environment.items():
            patch.setenv(name, value)
        patch.chdir(release / "projects")
        made = Installation(sandbox, clock, store)
        patch.setattr(Variable, "get", made.variables.get)
        patch.setattr(Variable, "set", made.variables.set)
        if store == "snowflake":
            made.database = stack.enter_context(closing(made.connect()))
        else:
            connection, made.database = stack.enter_context(_sqlite() if store == "sqlite" else _postgres(postgres))
            patch.setenv("AIRFLOW_CONN_HISTORY", json.dumps(connection))
        yield made


class Installation(Account):
    def __init__(self, sandbox, clock, store):
        super().__init__(sandbox)
        self.clock, self.store, self.variables = clock, store, Variables()
        self.table = "sandbox.dq.dq_history" if store == "snowflake" else "dq_history"
        self.database = None

    def at(self, moment, *, tick=False):
        """Set the clock to a time in UTC, such as ``2026-01-05 04:00``."""
        self.clock.move_to(datetime.fromisoformat(moment).replace(tzinfo=timezone.utc), tick=tick)

    def dq(self, command, *flags, status=0):
        """Run a command line, such as ``check sales``, with this installation's history."""
        history = [] if self.store == "snowflake" else ["--history-conn", "history"]
        ran = invoke(*command.split(), *flags, *history, "--format", "json")
        assert ran.status == status, ran.out + ran.err
        return ran

    def connect(self):
        given = self.snowflake.airflow_connection
        return snowflake.connector.connect(user=given["login"], password=given["password"], **given["extra"])

    def history(self):
        """Return the names of the columns that DQ_HISTORY has in format 1, and then its rows."""
        cursor = self.database.cursor()
        cursor.execute(f"SELECT * FROM {self.table} ORDER BY recorded_micros, kind, entry_key")
        rows = [[column[0].upper() for column in cursor.description], *cursor.fetchall()]
        return [list(row[:_FORMAT_1_COLUMNS]) for row in rows]

    def associations_by_name(self):
        """Return the sandbox's own objects, since no SQL can set an association's id."""
        return {
            f"{'.'.join(one.table.path)} {one.metric.path[-1]}"
            f"({', '.join(column.name for argument in one.arguments for column in argument.columns)})": one
            for one in self.snowflake.account.monitor.associations
        }

    def restore(self, folder):
        """Put back what ``Recorder.save`` wrote, and return its notes."""
        notes = json.loads((folder / "notes.json").read_text("utf-8"))
        _, *script = re.split(r"^-- at (.+)\n", (folder / "snowflake.sql").read_text("utf-8"), flags=re.MULTILINE)
        for moment, statement in zip(script[::2], script[1::2], strict=True):
            self.at(moment)
            self.execute(statement)
            for name, association in self.associations_by_name().items():
                association.id = notes["association_ids"][name]
        self._restore_history(folder, notes["datahub_address"])
        if (folder / "datahub.jsonl").exists():
            self._restore_datahub(_read_lines(folder / "datahub.jsonl"))
        self.variables.update(notes["variables"])
        self.at(notes["saved_at"], tick=True)
        return notes

    def _restore_history(self, folder, old_address):
        columns, *rows = _read_lines(folder / "history.jsonl")
        old, new = _digest(old_address), _digest(self.datahub.url)
        ids = {row[columns.index("ASSERTION_ID")] for row in rows}
        moved = {old: new} | {_digest(old, id_, length=32): _digest(new, id_, length=32) for id_ in ids}
        cursor = self.database.cursor()
        if self.store != "snowflake":
            for statement in (folder / "history.sql").read_text("utf-8").splitlines():
                cursor.execute(statement)
        marks = ", ".join(["?" if self.store == "sqlite" else "%s"] * len(columns))
        cursor.executemany(
            f"INSERT INTO {self.table} ({', '.join(columns)}) VALUES ({marks})",
            [[moved.get(value, value) for value in row] for row in rows],
        )

    def _restore_datahub(self, writes):
        proposals = [
            {
                "entityType": urn.split(":")[2],
                "entityUrn": urn,
                "changeType": "UPSERT",
                "aspectName": name,
                "aspect": {"contentType": "application/json", "value": json.dumps(aspect)},
            }
            for urn, name, aspect in writes
        ]
        requests.post(
            f"{self.datahub.url}/aspects?action=ingestProposalBatch",
            json={"proposals": proposals, "async": "false"},
            headers={"Authorization": f"Bearer {self.datahub.token}", "X-RestLi-Protocol-Version": "2.0.0"},
            timeout=60,
        ).raise_for_status()
        self.datahub.proposals.clear()


class Recorder:
    """Notes each statement that changes an installation's Snowflake, and gives it a millisecond of its own."""

    def __init__(self, installation):
        self.installation, self._script, self._lock = installation, [], threading.Lock()
        installation.snowflake.intercept = self._note

    def execute(self, moment, *statements):
        self.installation.at(moment)
        for statement in statements:
            self._note(statement)
            self.installation.execute(statement)

    def _note(self, sql):
        if sql.split()[0].upper() in _READS or sql.startswith("INSERT INTO SANDBOX.DQ.DQ_HISTORY"):
            return
        with self._lock:
            self.installation.clock.shift(timedelta(milliseconds=1))
            self._script.append(f"-- at {_now()}\n{sql.strip().removesuffix(';')};\n")

    def save(self, folder, moment, **notes):
        source = self.installation
        source.at(moment)
        folder.mkdir(exist_ok=True)
        (folder / "snowflake.sql").write_text("".join(self._script), "utf-8")
        _write_lines(folder / "history.jsonl", source.history())
        if source.store != "snowflake":
            cursor = source.database.cursor()
            cursor.execute("SELECT sql FROM sqlite_master" if source.store == "sqlite" else _POSTGRES_DDL)
            (folder / "history.sql").write_text("".join(f"{sql};\n" for (sql,) in cursor.fetchall()), "utf-8")
        if proposals := source.datahub.proposals:
            _write_lines(folder / "datahub.jsonl", [(one.urn, one.aspect_name, one.aspect) for one in proposals])
        state = {
            "saved_at": moment,
            "datahub_address": source.datahub.url,
            "association_ids": {name: one.id for name, one in sorted(source.associations_by_name().items())},
            "variables": source.variables,
        }
        write_json(folder / "notes.json", state | notes)


def build(classpath, kwargs):
    module, _, name = classpath.rpartition(".")
    return getattr(import_module(module), name)(**kwargs)


def write_json(file, content):
    file.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")


def _write_lines(file, rows):
    file.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")


def _read_lines(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def _now():
    return datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M:%S.%f")


def _digest(*parts, length=16):
    """Return the hash by which format 1 names a DataHub, and an assertion in it."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:length].upper()


@contextmanager
def _sqlite():
    with TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/history.db", isolation_level=None)) as db:
        yield {"conn_type": "sqlite", "host": f"{folder}/history.db"}, db


@contextmanager
def _postgres(server):
    """Yield a new database, since other tests keep history in the server's first."""

    def connect(database):
        connection = psycopg2.connect(host=server["host"], port=server["port"], user=server["login"], dbname=database)
        connection.autocommit = True
        return closing(connection)

    name = f"upgrade_{uuid4().hex}"
    with connect(server["schema"]) as first:
        first.cursor().execute(f"CREATE DATABASE {name}")
    with connect(name) as database:
        yield {**server, "schema": name}, database
