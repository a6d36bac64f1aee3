"""PostgreSQL, through Airflow's hook or a ``postgresql://`` URL."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, ClassVar
from urllib.parse import urlsplit

from airflow_dq_provider.adapters.base import Adapter, LineageName
from airflow_dq_provider.adapters.catalog import among, tables_in
from airflow_dq_provider.adapters.database import Row, one_line, upper_cased, without_values
from airflow_dq_provider.adapters.governance import is_about
from airflow_dq_provider.adapters.time_limits import LOCK_SECONDS
from airflow_dq_provider.adapters.writers.postgres import PostgresWriter
from airflow_dq_provider.adapters.writers.tables import TableWriter
from airflow_dq_provider.model.errors import ServiceError, StatementError, UnpopulatedViewError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.tables import ColumnType, Family, Table
from airflow_dq_provider.sql import percentiles
from airflow_dq_provider.sql.dialect import Dialect, Path
from airflow_dq_provider.sql.regex_translation import RegexSyntax, anchored, translate

_REGEX = RegexSyntax(lambda point: f"\\U{point:08X}", r"\Z", most_repeats=255)
# The classes of SQLSTATE for a lost connection, a deadlock, a lack of resources, a shutdown and an internal error.
_RETRYABLE_STATES = ("08", "40", "53", "57", "58", "XX")
_UNDEFINED_TABLE, _NOT_READY, _LOCKED = "42P01", "55000", "55P03"
_CONNECT_SECONDS = 30
_TIME_TYPES = (1082, 1083, 1114, 1184, 1186, 1266)
"""The OIDs of date, time, timestamp, timestamptz, interval and timetz."""
_JSON_STRING = r'"(?:[^"\\\x01-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_JSON_SCALAR = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null"
_JSON_CONTAINER = r"\[(?:[0\x01](?:,[0\x01])*)?\]|\{(?:\x01:[0\x01](?:,\x01:[0\x01])*)?\}"
# The standard view leaves out materialized views. A domain counts as its base type, and an enum as text.
_COLUMNS = """WITH RECURSIVE found AS (
  SELECT n.nspname AS sch, c.relname AS tbl, a.attname AS col, a.attnum, a.atttypid AS type_id
  FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace JOIN pg_attribute AS a ON a.attrelid = c.oid
  WHERE a.attnum > 0 AND NOT a.attisdropped AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {schema} AND {tables}
  UNION ALL SELECT sch, tbl, col, attnum, t.typbasetype
  FROM found JOIN pg_type AS t ON t.oid = type_id AND t.typtype = 'd'
)
SELECT CURRENT_DATABASE() AS db, sch, tbl, col,
  CASE WHEN t.typtype = 'e' THEN 'enum' WHEN t.typtype = 'c' THEN 'struct' WHEN t.typcategory = 'A' THEN 'array'
    WHEN t.typname = 'citext' THEN 'citext' ELSE FORMAT_TYPE(t.oid, NULL) END AS typ
FROM found JOIN pg_type AS t ON t.oid = type_id AND t.typtype <> 'd' ORDER BY attnum"""
_TYPES = {
    **dict.fromkeys(("citext", "uuid", "name", "bpchar", "inet", "cidr"), "VARCHAR"),
    "timestamp with time zone": "TIMESTAMP_LTZ",
    "time without time zone": "TIME",
}


class PostgresDialect(Dialect):
    platform = PLATFORMS["postgres"]
    text_type = "TEXT"
    single_float_type = "real"
    sorts_to_group: ClassVar[bool] = True

    def __init__(self, *, has_is_json: bool = False, has_icu: bool = False) -> None:
        self._has_is_json = has_is_json
        self._unicode = '"und-x-icu"' if has_icu else '"default"'

    def text(self, text: str) -> str:
        # With E, a backslash escapes whatever standard_conforming_strings says.
        return "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)

    def computed_once(self, query: str) -> str:
        return self.subquery(f"{query} OFFSET 0")  # This keeps the planner from merging it into the outer query.

    def pattern(self, regex: str) -> str:
        return self.text(anchored(regex, _REGEX))

    def search_pattern(self, regex: str) -> str:
        return self.text(translate(regex, _REGEX))

    def comparable(self, value: str, type_: ColumnType) -> str:
        if type_.family is not Family.TEXT:
            return value
        if type_.native == "inet":  # Its cast would add /32 to the address of a host.
            return f'(ABBREV({value}) COLLATE "C")'
        # A CHAR loses its padding here, and citext and nondeterministic collations their disregard of case.
        return f'({value if type_.native == "text" else self.as_text(value)} COLLATE "C")'

    def can_be_nan(self, type_: ColumnType) -> bool:
        return type_.name == "FLOAT" or type_.native == "numeric"

    def is_not_nan(self, value: str) -> str:
        return f"{value} <> 'NaN'"

    def contains(self, value: str, part: str) -> str:
        return f"STRPOS({value}, {part}) > 0"

    def ends_with(self, value: str, part: str) -> str:
        return f"RIGHT({value}, LENGTH({part})) = {part}"

    def matches(self, value: str, pattern: str) -> str:
        return f"({value} ~ {pattern})"

    def keep_groups(self, value: str, regex: str) -> str:
        return self._replaced(value, translate(regex, _REGEX, keep_groups=True), "\\1")

    def upper(self, value: str) -> str:
        return f'(UPPER({value} COLLATE {self._unicode}) COLLATE "C")'

    def lower(self, value: str) -> str:
        return f'(LOWER({value} COLLATE {self._unicode}) COLLATE "C")'

    def is_not_json(self, value: str) -> str:
        if self._has_is_json:
            return f"{value} IS NOT JSON"
        # Before version 16 a bad cast fails the whole statement, and a read-only session cannot create a function to
        # catch that. So strings become \x01 and other scalars 0, and arrays and objects are folded into 0 from inside.
        tokens = f"REPLACE({value}, CHR(1), CHR(2))"
        for regex, token in ((_JSON_STRING, "\x01"), (_JSON_SCALAR, "0"), (r"[ \t\n\r]+", "")):
            tokens = self._replaced(tokens, regex, token)
        folded = f"SELECT {tokens} UNION SELECT {self._replaced('DQ_TEXT', _JSON_CONTAINER, '0')} FROM DQ_JSON"
        whole = "SELECT FROM DQ_JSON WHERE DQ_TEXT IN ('0', CHR(1))"
        return f"NOT EXISTS (WITH RECURSIVE DQ_JSON(DQ_TEXT) AS ({folded}) {whole})"

    def _replaced(self, value: str, regex: str, replacement: str) -> str:
        new = "CHR(1)" if replacement == "\x01" else self.text(replacement)
        return f"REGEXP_REPLACE({value}, {self.text(regex)}, {new}, 'g')"

    def array_length(self, value: str) -> str:
        return f"CARDINALITY({value})"

    def parse_json(self, text: str) -> str:
        return f"CAST(CASE WHEN NOT ({self.is_not_json(text)}) THEN {text} END AS JSONB)"

    def is_unparsable(self, text: str) -> str:
        return f"({self.is_not_json(text)})"

    def to_json(self, value: str, type_: ColumnType) -> str:
        return value if type_.native == "jsonb" else f"TO_JSONB({value})"

    def json_text(self, json: str, path: Path) -> str:
        return f"({self._json_at(json, path)} #>> '{{}}')"

    def json_length(self, json: str, path: Path) -> str:
        found = self._json_at(json, path)
        return f"CASE JSONB_TYPEOF({found}) WHEN 'array' THEN JSONB_ARRAY_LENGTH({found}) END"

    def _json_at(self, value: str, path: Path) -> str:
        for step in path:
            # The arrow would take a scalar for an array of one.
            element = f"JSONB_PATH_QUERY_FIRST({value}, 'strict $[{step}]', '{{}}', TRUE)"
            value = element if isinstance(step, int) else f"({value} -> {self.text(step)})"
        return value

    def from_micros(self, micros: str) -> str:
        return f"((TIMESTAMP 'epoch' + ({micros}) * INTERVAL '1 microsecond') AT TIME ZONE 'UTC')"

    def epoch_micros(self, value: str, type_: ColumnType, zone: str = "UTC") -> str:
        # Redshift's EXTRACT keeps the fraction of a second only for a time with a zone.
        instant = value if type_.zoned else f"CAST({value} AS TIMESTAMP) AT TIME ZONE 'UTC'"
        return f"ROUND(EXTRACT(EPOCH FROM {instant}) * 1000000)"

    def count_if(self, test: str) -> str:
        return f"COUNT(*) FILTER (WHERE {test})"

    def any_value(self, value: str) -> str:
        # Only text has an aggregate that suits every type. ARRAY_AGG would turn an array into NULL.
        text = self.as_text(value)
        truth = f"CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' END"
        return f"MAX(CASE WHEN PG_TYPEOF({value}) = PG_TYPEOF(TRUE) THEN {truth} ELSE {text} END)"

    def stddev(self, value: str, type_: ColumnType) -> str:
        if type_.name == "FLOAT":
            return super().stddev(value, type_)
        # An exact root has only as many decimals as the variance, which has few when it is large.
        return f"SQRT(VAR_SAMP({value}) + 0.000000000000)"

    def is_same(self, value: str, other: str) -> str:
        return f"ARRAY[{value}] = ARRAY[{other}]"  # IS NOT DISTINCT FROM would compare every pair of rows.

    def median(self, value: str, type_: ColumnType, rows: str) -> str:
        # PERCENTILE_CONT works in floats. These are the two middle values, or twice the one, from a single sort.
        low, high = (f"PERCENTILE_DISC({at}) WITHIN GROUP (ORDER BY {value})" for at in ("0.5", "0.500000000000001"))
        return f"(CAST({self.as_text(low)} AS NUMERIC) + CAST({self.as_text(high)} AS NUMERIC)) * 0.5"

    def exact_percentile(self, value: str, type_: ColumnType, rows: str, fraction: Decimal) -> str:
        def nth(value: str, test: str, position: str) -> str:
            return f"(ARRAY_AGG({value} ORDER BY {value}) FILTER (WHERE {test}))[{position} + 1]"

        return percentiles.from_floats_and_list(self, value, type_, fraction, nth)


class PostgresAdapter(Adapter):
    platform = PLATFORMS["postgres"]
    dialect: Dialect = PostgresDialect()
    table_writer: ClassVar[type[TableWriter]] = PostgresWriter
    threads = 4
    has_jit: ClassVar[bool] = True

    def query_groups(self, sql: str) -> list[Row]:
        if not self.has_jit:
            return self.query(sql)
        # The JIT would compile all the ranking for the sake of the scan, which takes up to a second an assertion.
        begin = f"{self._begin()}; SET LOCAL jit = off"
        return upper_cased(self._run_logged(sql, lambda session: self._in_transaction(session, begin, sql, None)))

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        sql = self.dialect
        query = _COLUMNS.format(schema=among(sql, "n.nspname", [schema]), tables=among(sql, "c.relname", names))
        return tables_in(self.query(query), self.column_type)

    def column_type(self, native: str) -> ColumnType:
        return ColumnType.parse(_TYPES.get(native, native))._replace(native=native)

    def view_query(self, name: ObjectName) -> str:
        # The definition leaves out the schema of a table that the session would find without it.
        return (
            "SELECT PG_GET_VIEWDEF(c.oid) AS definition, CURRENT_SCHEMA() AS home_schema FROM pg_class AS c "
            "JOIN pg_namespace AS n ON n.oid = c.relnamespace "
            f"WHERE c.relkind IN ('v', 'm') AND {is_about(self.dialect, name, 'n.nspname', 'c.relname')}"
        )

    def lineage_dataset(self, name: ObjectName) -> LineageName:
        if self.target.url:
            host, port = (server := urlsplit(self.target.url)).hostname, server.port
        else:
            host, port = (connection := self._airflow_connection()).host, connection.port
        return LineageName(f"postgres://{host or 'localhost'}:{port or 5432}", ".".join(name))

    def json_member(self, column: str, key: str) -> str:
        # PostgreSQL refuses a whole document that holds the escape of a NUL.
        readable = f"REPLACE({column}, E'\\\\u0000', E'\\\\ufffd')"
        return f"(CAST({readable} AS JSON) ->> '{key}')"

    def _connect(self) -> Any:
        session = self._open()
        try:
            session.autocommit = True
            self._prepare(session)
        except BaseException:
            session.close()
            raise
        return session

    def _open(self) -> Any:
        if url := self.target.url:
            import psycopg

            limit: Any = {} if "connect_timeout=" in url else {"connect_timeout": _CONNECT_SECONDS}
            return psycopg.connect(
                f"postgresql://{url.partition('://')[2]}", client_encoding="utf8", prepare_threshold=None, **limit
            )
        self._airflow_connection()
        return self._postgres_hook().get_conn()

    def _postgres_hook(self) -> Any:
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        hook = PostgresHook(postgres_conn_id=self.target.conn)
        # Redshift calls its encoding UNICODE, which psycopg does not know before version 3.3.5.
        add_driver_defaults(hook.connection, client_encoding="utf8", connect_timeout=_CONNECT_SECONDS)
        return hook

    def _prepare(self, session: Any) -> None:
        """Apply the target's settings to a new session, and learn what the server can do."""
        # We read the quotes in users' SQL as the standard does, so the server must too.
        settings = {"application_name": str(self.target.tag), "standard_conforming_strings": "on"}
        calls = ", ".join(
            f"SET_CONFIG('{name}', {self.dialect.text(value)}, FALSE) AS {name}" for name, value in settings.items()
        )
        (server,) = super()._execute(
            session,
            f"SELECT {calls}, CAST(CURRENT_SETTING('server_version_num') AS INT) >= 160000 AS has_is_json,\n"
            "EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') AS has_icu",
            None,
        )
        _read_odd_times_as_text(session)
        self.dialect = PostgresDialect(has_is_json=server["has_is_json"], has_icu=server["has_icu"])

    def _execute(self, session: Any, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        return self._in_transaction(session, self._begin(), sql, parameters)

    def _in_transaction(self, session: Any, begin: str, sql: str, parameters: Sequence[Any] | None) -> list[Row]:
        # Settings are for this transaction alone: behind PgBouncer, a session's would pass to other clients.
        super()._execute(session, begin, None)
        committed = False
        try:
            rows = super()._execute(session, sql, parameters)
            if not self.target.read_only:
                super()._execute(session, "COMMIT", None)
                committed = True
            return rows
        finally:
            if not committed:
                with suppress(Exception):  # The statement's own error says more.
                    super()._execute(session, "ROLLBACK", None)

    def _execute_bare(self, session: Any, statements: Sequence[str]) -> list[Row]:
        return super()._execute(session, ";\n".join(statements), None)

    def _begin(self) -> str:
        # The server's limit is a little later than ours. It is for when this process dies and cannot cancel.
        limit = f"; SET LOCAL statement_timeout = {math.ceil(self.timeout + 1) * 1000}" if self.timeout else ""
        if self.target.read_only:
            return f"BEGIN READ ONLY{limit}"
        # Only history writes. A check may well wait for a load to release its table, but nothing should lock history.
        return f"BEGIN; SET LOCAL lock_timeout = {round(LOCK_SECONDS * 1000)}{limit}"

    def _interrupt(self, session: Any) -> None:
        # The older call of psycopg 3 stops every thread until the server answers. psycopg2 has no other.
        getattr(session, "cancel_safe", session.cancel)()

    def _classify(self, error: Exception) -> Exception:
        state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)  # psycopg 3 and psycopg2.
        message = getattr(getattr(error, "diag", None), "message_primary", None) or one_line(error)
        return self._by_sqlstate(str(state or ""), message)

    def _by_sqlstate(self, state: str, message: str) -> ServiceError:
        if state == _NOT_READY and "not been populated" in message:
            return UnpopulatedViewError(message)
        if state == _LOCKED:
            return ServiceError(f"Another session holds a lock on the table, and {self.title} stopped waiting for it.")
        if not state or state.startswith(_RETRYABLE_STATES):
            return ServiceError(f"{self.title} failed: {message}")
        return StatementError(
            without_values(message) if state.startswith("22") else message, missing=state == _UNDEFINED_TABLE
        )


def _read_odd_times_as_text(session: Any) -> None:
    """Have the driver return infinity, years BC and 24:00 as text. Otherwise one such value fails the whole query."""
    if hasattr(session, "adapters"):
        from psycopg import DataError
        from psycopg.adapt import Loader
        from psycopg.pq import Format

        usual = {oid: session.adapters.get_loader(oid, Format.TEXT) for oid in _TIME_TYPES}

        class TimeOrText(Loader):
            def load(self, data: Any) -> Any:
                try:
                    return usual[self.oid](self.oid, self.connection).load(data)
                except DataError:
                    return bytes(data).decode()

        for oid in _TIME_TYPES:
            session.adapters.register_loader(oid, TimeOrText)
    else:
        from psycopg2 import extensions  # type: ignore[import-untyped]

        def time_or_text(oid: int, text: str | None, cursor: Any) -> Any:
            try:
                return text if text in ("infinity", "-infinity") else extensions.string_types[oid](text, cursor)
            except ValueError:
                return text

        for oid in _TIME_TYPES:
            extensions.register_type(extensions.new_type((oid,), "TIME_OR_TEXT", partial(time_or_text, oid)), session)


def add_driver_defaults(connection: Any, **defaults: object) -> None:
    """Add arguments for the driver to a connection's extras, since a hook has no other way to take them."""
    connection.extra = json.dumps(defaults | connection.extra_dejson)


ADAPTER = PostgresAdapter
