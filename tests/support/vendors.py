"""Stand-ins for BigQuery and Redshift, on loopback. Airflow's hooks and the vendors' own drivers talk to them.

They are written from the vendors' manuals, and have never been compared with the real services.
"""

import json
import re
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pyarrow as pa
import sqlglot
from sqlglot import exp

from tests.support import googlesql


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc)


@contextmanager
def _serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class BigQuery(ThreadingHTTPServer):
    """The REST API of jobs, with ZetaSQL to answer the queries."""

    ENDLESS = "SELECT COUNT(*) FROM UNNEST(GENERATE_ARRAY(1, 1000000)), UNNEST(GENERATE_ARRAY(1, 1000000))"
    """ZetaSQL cannot be interrupted, so a job that holds this is left running until it is cancelled."""

    def __init__(self):
        googlesql.start()  # The first time, that takes longer than a request may.
        super().__init__(("127.0.0.1", 0), _BigQueryHandler)
        self.tables, self.jobs, self.results = {}, {}, {}
        self.fault = None
        """The reason and the message with which every job fails."""

    @property
    def statements(self):
        return [job["configuration"]["query"]["query"] for job in self.jobs.values()]

    def add(self, project, dataset, name, table):
        self.tables[f"{project}.{dataset}.{name}"] = table
        view = f"{project}.{dataset}.INFORMATION_SCHEMA.COLUMNS"
        others = (
            [one for one in self.tables[view].to_pylist() if one["table_name"] != name] if view in self.tables else []
        )
        own = [
            {
                "table_catalog": project,
                "table_schema": dataset,
                "table_name": name,
                "column_name": one.name,
                "data_type": googlesql.type_name(one.type),
                "is_hidden": "YES" if googlesql.is_pseudo(one.name) else "NO",
                "ordinal_position": position,
            }
            for position, one in enumerate(table.schema, 1)
        ]
        self.tables[view] = pa.Table.from_pylist(others + own[::-1])
        place = {"table_schema": [""], "table_name": [""]}
        for catalog, columns in {
            "COLUMN_FIELD_PATHS": {"column_name": [""], "policy_tags": [[""]]},
            "VIEWS": {"view_definition": [""]},
        }.items():
            self.tables.setdefault(f"{project}.{dataset}.INFORMATION_SCHEMA.{catalog}", pa.table(place | columns)[:0])

    def datasets(self, project):
        return {name.split(".")[1] for name in self.tables if name.startswith(f"{project}.")}

    def start(self, job):
        query, job_id = job["configuration"]["query"], job["jobReference"]["jobId"]
        assert (query["useLegacySql"], job["jobReference"]["location"]) == (False, "EU")
        self.jobs[job_id] = job
        job["status"] = {"state": "RUNNING" if self.ENDLESS in query["query"] else "DONE"}
        if self.fault:
            self.fail(job, *self.fault)
        elif job["status"]["state"] == "DONE":
            try:
                self.results[job_id] = googlesql.evaluate(query["query"], self.tables)
            except googlesql.QueryError as error:
                self.fail(job, "notFound" if "Table not found" in str(error) else "invalidQuery", str(error))
        return job

    def fail(self, job, reason, message):
        error = {"reason": reason, "message": message}
        job["status"] = {"state": "DONE", "errorResult": error, "errors": [error]}


class _BigQueryHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        *_, job_id, action = urlsplit(self.path).path.split("/")
        if action == "cancel":
            self.server.fail(self.server.jobs[job_id], "stopped", "The job was cancelled.")
            self.reply({"job": self.server.jobs[job_id]})
        else:
            self.reply(self.server.start(json.loads(body)))

    def do_GET(self):
        *_, collection, member = urlsplit(self.path).path.split("/")
        if member == "datasets":
            found = ({"projectId": collection, "datasetId": one} for one in self.server.datasets(collection))
            self.reply({"datasets": [{"datasetReference": one} for one in found]})
        elif collection == "jobs":
            self.reply(self.server.jobs[member])
        elif member in self.server.results:
            fields, rows = self.server.results[member]
            self.reply({"jobComplete": True, "schema": {"fields": fields}, "totalRows": str(len(rows)), "rows": rows})
        else:
            time.sleep(0.05)
            self.reply({"jobComplete": False})

    def reply(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def bigquery(patch):
    """Yields the stand-in, which the default connection reaches without credentials."""
    with _serving(BigQuery()) as server:
        patch.setenv("BIGQUERY_EMULATOR_HOST", f"http://127.0.0.1:{server.server_port}")
        extra = {"is_anonymous": True, "project": "lake", "location": "EU", "labels": {"team": "data"}}
        patch.setenv("AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT", json.dumps({"conn_type": "gcpbigquery", "extra": extra}))
        yield server


REDSHIFT_SHIMS = r"""
CREATE VIEW svv_columns AS SELECT table_catalog::TEXT, table_schema::TEXT, table_name::TEXT, column_name::TEXT,
  data_type::TEXT, numeric_precision::INT, numeric_scale::INT, ordinal_position::INT FROM information_schema.columns;
CREATE VIEW svv_attached_masking_policy AS
  SELECT ''::TEXT AS schema_name, ''::TEXT AS table_name, '[]'::TEXT AS output_columns WHERE FALSE;
CREATE TABLE sys_query_detail (query_id BIGINT, table_id INT, step_name TEXT, output_rows BIGINT);
CREATE TABLE sys_query_history (
  query_id BIGINT, user_id INT, transaction_id BIGINT, query_type TEXT, status TEXT, end_time TIMESTAMP);
CREATE TABLE sys_transaction_history (transaction_id BIGINT, status TEXT, commit_end_time TIMESTAMP);

-- Text whose trailing spaces = and <> ignore. DISTINCT and GROUP BY still see them.
CREATE DOMAIN padded AS TEXT;
CREATE FUNCTION collated(TEXT, TEXT) RETURNS padded RETURN $1;
CREATE FUNCTION alike(padded, padded) RETURNS BOOLEAN RETURN RTRIM($1) = RTRIM($2);
CREATE FUNCTION unlike(padded, padded) RETURNS BOOLEAN RETURN RTRIM($1) <> RTRIM($2);
CREATE OPERATOR = (LEFTARG = padded, RIGHTARG = padded, FUNCTION = alike);
CREATE OPERATOR <> (LEFTARG = padded, RIGHTARG = padded, FUNCTION = unlike);

-- Regular expressions step through bytes here, which is the harder of the two possibilities.
CREATE FUNCTION bytes(TEXT) RETURNS TEXT IMMUTABLE RETURN CONVERT_FROM(CONVERT_TO($1, 'UTF8'), 'LATIN1');
CREATE FUNCTION from_perl(TEXT) RETURNS TEXT IMMUTABLE RETURN REPLACE(REPLACE(bytes($1), '\x', '\u00'), '\z', '\Z');
CREATE FUNCTION perl_count(TEXT, TEXT, INT, TEXT) RETURNS INT
  RETURN CASE WHEN $1 = '' THEN 0 ELSE (bytes($1) ~ from_perl($2))::INT END;
CREATE FUNCTION perl_replace(TEXT, TEXT, TEXT, INT, TEXT) RETURNS TEXT
  RETURN CONVERT_FROM(CONVERT_TO(REGEXP_REPLACE(bytes($1), from_perl($2), $3, 'g'), 'LATIN1'), 'UTF8');

CREATE FUNCTION unicode_upper(TEXT) RETURNS TEXT RETURN UPPER($1 COLLATE "und-x-icu");
CREATE FUNCTION unicode_lower(TEXT) RETURNS TEXT RETURN LOWER($1 COLLATE "und-x-icu");
CREATE FUNCTION can_json_parse(TEXT) RETURNS BOOLEAN STRICT LANGUAGE plpgsql
  AS 'BEGIN RETURN $1::JSON IS NOT NULL; EXCEPTION WHEN data_exception THEN RETURN FALSE; END';
CREATE FUNCTION json_or_null(TEXT) RETURNS JSON RETURN CASE WHEN can_json_parse($1) THEN $1::JSON END;
CREATE FUNCTION json_extract_path_text(TEXT, TEXT, BOOLEAN) RETURNS TEXT RETURN json_or_null($1) ->> $2;
CREATE FUNCTION json_extract_array_element_text(TEXT, INT, BOOLEAN) RETURNS TEXT RETURN json_or_null($1) ->> $2;
CREATE FUNCTION json_array_length(TEXT, BOOLEAN) RETURNS INT
  RETURN CASE JSON_TYPEOF(json_or_null($1)) WHEN 'array' THEN JSON_ARRAY_LENGTH(json_or_null($1)) END;
CREATE FUNCTION earlier(ANYELEMENT, ANYELEMENT) RETURNS ANYELEMENT STRICT LANGUAGE sql AS 'SELECT $1';
CREATE AGGREGATE any_value(ANYELEMENT) (SFUNC = earlier, STYPE = ANYELEMENT);
CREATE FUNCTION middle(ANYCOMPATIBLEARRAY) RETURNS ANYCOMPATIBLE LANGUAGE sql AS '
  SELECT (a[(CARDINALITY(a) + 1) / 2] + a[CARDINALITY(a) / 2 + 1]) * 0.5
  FROM (SELECT ARRAY_AGG(x ORDER BY x) AS a FROM UNNEST($1) AS x WHERE x IS NOT NULL) AS sorted';
CREATE AGGREGATE median(ANYCOMPATIBLE) (SFUNC = ARRAY_APPEND, STYPE = ANYCOMPATIBLEARRAY, FINALFUNC = middle);
"""
_RENAMED = {
    "COLLATE(": "collated(",
    "REGEXP_COUNT(": "perl_count(",
    "REGEXP_REPLACE(": "perl_replace(",
    "UPPER(": "unicode_upper(",
    "LOWER(": "unicode_lower(",
    "query_group": "redshift.query_group",
}
_NOT_IN_REDSHIFT = re.compile(
    r"""FILTER \(WHERE|COLLATE "|\bE'|IS (NOT )?JSON|SELECT FROM|AS (TEXT|NUMERIC)\)|, 'g'\)"""
    r"|\b(ARRAY_AGG|SET_CONFIG|STARTS_WITH|FORMAT_TYPE|PERCENTILE_DISC|DEALLOCATE ALL)\b"
)
_OPTIONS = "-c standard_conforming_strings=off -c escape_string_warning=off -c redshift.query_group={}"
_ENCRYPTION_REQUESTS, _CANCEL_REQUEST = (80877103, 80877104), 80877102


class Redshift(socketserver.ThreadingTCPServer):
    """A proxy before a PostgreSQL database that has ``REDSHIFT_SHIMS``. It refuses the syntax that Redshift lacks."""

    daemon_threads = True
    query_group = "default"

    def __init__(self, postgres_port):
        super().__init__(("127.0.0.1", 0), _RedshiftHandler)
        self.postgres_port, self.port, self.statements = postgres_port, self.server_address[1], []
        self.logins = []

    def for_postgres(self, sql):
        self.statements.append(sql)
        if _NOT_IN_REDSHIFT.search(sql) or _mixes_sorts(sql):
            return "SELECT redshift_would_refuse_this"
        return re.sub("|".join(map(re.escape, _RENAMED)), lambda found: _RENAMED[found[0]], sql)


def _mixes_sorts(sql):
    """Whether one SELECT has percentiles of different values, or one beside COUNT(DISTINCT ...)."""
    if "MEDIAN" not in sql and "PERCENTILE" not in sql:
        return False
    sorts, tree = {}, sqlglot.parse_one(sql, read="redshift")
    for node in tree.find_all(exp.Median, exp.WithinGroup, exp.Distinct):
        by = "DISTINCT" if isinstance(node, exp.Distinct) else node.expression or node.this
        sorts.setdefault(id(node.parent_select), set()).add(by)
    return any(len(own) > 1 for own in sorts.values())


class _RedshiftHandler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.postgres_port)) as postgres:
            postgres.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            postgres.sendall(_framed(self.greeting()))
            answers = threading.Thread(target=self.relay_answers, args=(postgres,), daemon=True)
            answers.start()
            while kind := self.rfile.read(1):
                body = _message(self.rfile)
                if kind in b"QP":  # A query comes first, or second after the name of a prepared statement.
                    parts = body.split(b"\0")
                    parts[kind == b"P"] = self.server.for_postgres(parts[kind == b"P"].decode()).encode()
                    body = b"\0".join(parts)
                postgres.sendall(kind + _framed(body))
            postgres.shutdown(socket.SHUT_RDWR)

    def greeting(self):
        """The first message, without the parameters that only Redshift knows."""
        while (code := int.from_bytes((body := _message(self.rfile))[:4], "big")) in _ENCRYPTION_REQUESTS:
            self.wfile.write(b"N")
        if code == _CANCEL_REQUEST:
            return body
        words = body[4:].split(b"\0")
        given = dict(zip(words[::2], words[1::2], strict=False))
        self.server.logins.append(given)
        kept = {key: given[key] for key in (b"user", b"database")}
        kept[b"options"] = _OPTIONS.format(self.server.query_group).encode()
        return body[:4] + b"".join(key + b"\0" + value + b"\0" for key, value in kept.items()) + b"\0"

    def relay_answers(self, postgres):
        with suppress(OSError), postgres.makefile("rb") as answers:
            while kind := answers.read(1):
                body = _message(answers)
                if kind == b"S" and body.startswith(b"server_version\0"):
                    body = b"server_version\x008.0.2\x00"
                elif kind == b"E":  # Redshift reports an error in the data as an internal one.
                    body = re.sub(rb"\0C22...\0", b"\0CXX000\0", body)
                self.request.sendall(kind + _framed(body))
            self.request.shutdown(socket.SHUT_RDWR)


def _message(stream):
    return stream.read(int.from_bytes(stream.read(4), "big") - 4)


def _framed(body):
    return (len(body) + 4).to_bytes(4, "big") + body


def redshift(postgres_port):
    """A context manager for the stand-in."""
    return _serving(Redshift(postgres_port))
