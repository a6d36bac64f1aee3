"""The requests that the Snowflake connector makes, apart from HTTP itself."""

from __future__ import annotations

import re
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from airflow_dq_provider.sandbox.errors import NetworkError
from airflow_dq_provider.sandbox.snowflake import errors, wire
from airflow_dq_provider.sandbox.snowflake.bindings import bind
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.queries import Query
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import DEFAULT_PARAMETERS, VERSION, Session
from airflow_dq_provider.sandbox.snowflake.statements.dispatch import close_session, run_statement
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, parse_name, split

Json = dict[str, Any]

_LONG_POLL_SECONDS = 45  # The connector gives up on a silent socket after 60.
_POLL_SECONDS = 0.02
_IDLE_SECONDS = 4 * 3600
_IN_PROGRESS, _IN_PROGRESS_ASYNC = "333333", "333334"
_QUERY_PATH = re.compile(r"/(?:monitoring/)?queries/([\w-]+)(/result|/abort-request)?")


@dataclass(frozen=True)
class Request:
    path: str
    parameters: dict[str, str]
    token: str
    body: Json


class Protocol:
    """Answers the connector's requests, and keeps the sessions that are logged in.

    :param received: Told of each statement as it arrives.
    :param before: Called in the statement's own thread, before it runs. What it raises, the statement raises.
    """

    def __init__(
        self, account: Account, received: Callable[[str], None], before: Callable[[Execution, str], None]
    ) -> None:
        self.password = secrets.token_hex(16)
        self.unreachable = False
        self._account = account
        self._received = received
        self._before = before
        self._sessions: dict[str, tuple[Session, float]] = {}  # With the time of their last request, by token.
        self._lock = threading.Lock()

    def respond(self, request: Request) -> Json | None:
        """Return the response, or None if there is no such path. Raise `NetworkError` to simulate a lost response."""
        try:
            return None if self.unreachable else self._route(request)
        except NetworkError:
            raise
        except Exception as error:
            return _failure(errors.as_sql_error(error))

    def _route(self, request: Request) -> Json | None:
        if request.path == "/session/v1/login-request":
            return self._login(request)
        session = self._session(request.token)
        if request.path == "/queries/v1/query-request":
            return self._submit(session, request)
        if request.path == "/queries/v1/abort-request":
            return _abort(self._account.queries.for_request(request.body["requestId"]))
        if match := _QUERY_PATH.fullmatch(request.path):
            return self._about_query(session, match[1], match[2])
        if request.path == "/session" and request.parameters.get("delete"):
            self._logout(request.token)
        return _success(None) if request.path in ("/session", "/session/heartbeat", "/telemetry/send") else None

    def _login(self, request: Request) -> Json:
        data = request.body["data"]
        if not secrets.compare_digest(str(data.get("PASSWORD")).encode(), self.password.encode()):
            raise errors.SqlError("Incorrect username or password was specified.", 390100, "08004")
        named = {key: parse_name(text)[-1] for key, text in request.parameters.items() if key.endswith("Name") and text}
        warehouse = request.parameters.get("warehouse")
        session = Session(self._account, role=named.get("roleName", ROLE))
        if session.role not in self._account.catalog.directory.roles:
            message = f"Role '{session.role}' specified in the connect string does not exist or not authorized."
            raise errors.SqlError(message, 390189, "08004")
        session.warehouse = parse_name(warehouse)[-1] if warehouse else None
        session.namespace = _namespace(session, named.get("databaseName"), named.get("schemaName", "PUBLIC"))
        for name, value in data.get("SESSION_PARAMETERS", {}).items():
            if value is not None:
                session.set_parameter(name.upper(), _setting(name.upper(), value))
        token = secrets.token_urlsafe(24)
        self._expire_idle_sessions()
        with self._lock:
            self._sessions[token] = session, time.monotonic()
        info = {"databaseName": session.namespace.database, "schemaName": session.namespace.schema}
        return _success(
            {
                "token": token,
                "masterToken": token,
                "sessionId": session.id,
                "serverVersion": VERSION,
                "parameters": _parameters(session),
                "sessionInfo": {**info, "warehouseName": session.warehouse, "roleName": session.role},
            }
        )

    def _session(self, token: str) -> Session:
        with self._lock:
            if token not in self._sessions:
                raise errors.SqlError("Session no longer exists. New login required.", 390111, "08003")
            session, _ = self._sessions[token]
            self._sessions[token] = session, time.monotonic()
        return session

    def _logout(self, token: str) -> None:
        with self._lock:
            entry = self._sessions.pop(token, None)
        if entry is not None:
            close_session(entry[0])

    def _expire_idle_sessions(self) -> None:
        with self._lock:
            idle = [token for token, (_, seen) in self._sessions.items() if time.monotonic() - seen > _IDLE_SECONDS]
        for token in idle:
            self._logout(token)

    def _submit(self, session: Session, request: Request) -> Json:
        execution = Execution(session)
        request_id = request.parameters.get("requestId", execution.id)
        query = self._account.queries.for_request(request_id)  # A retried request must not run twice.
        if query is None:
            self._received(request.body["sqlText"])
            query = self._account.queries.start(execution, request_id, lambda: self._run(execution, request.body))
        if request.body.get("asyncExec"):
            return _in_progress(query, _IN_PROGRESS_ASYNC)
        return _outcome(query, session)

    def _run(self, execution: Execution, body: Json) -> Result:
        settings = {**execution.session.parameters, **(body.get("parameters") or {})}
        timer = _start_timeout(execution, int(settings["STATEMENT_TIMEOUT_IN_SECONDS"]))
        try:
            self._before(execution, body["sqlText"])
            statements = list(split(body["sqlText"]))
            _require_count(len(statements), int(settings["MULTI_STATEMENT_COUNT"]))
            if body.get("describeOnly"):
                raise errors.not_modelled("describing a statement without running it")
            bindings = body.get("bindings")
            if len(statements) > 1:
                if bindings:
                    raise errors.not_modelled("bound values in a request of several statements")
                return self._run_each(execution, statements)
            return run_statement(execution, bind(statements[0], bindings) if bindings else statements[0])
        finally:
            if timer is not None:
                timer.cancel()

    def _run_each(self, request: Execution, statements: Sequence[Reader]) -> Result:
        """Each statement is a query of its own. The first to fail ends the request, and leaves any transaction open."""
        for statement in statements:
            request.check()
            own = Execution(request.session)
            query = self._account.queries.start(own, own.id, partial(run_statement, own, statement))
            try:
                while not query.done.wait(_POLL_SECONDS):
                    request.check()
            except errors.SqlError:
                own.cancel()
                query.done.wait()
                raise
            if query.error:
                raise query.error
            request.children.append(own.id)
        return status("Multiple statements executed successfully.")

    def _about_query(self, session: Session, query_id: str, action: str | None) -> Json | None:
        query = self._account.queries.get(query_id)
        if action == "/abort-request":
            return _abort(query)
        if action is None:
            # The connector would ask again for ever if a status were lost, but gives up on an HTTP error.
            return None if query and query.execution.answer_lost else _status(query)
        if query is None:
            raise errors.SqlError(f"Statement {query_id} not found", 709, "02000")
        return _outcome(query, session)


def _namespace(session: Session, database: str | None, schema: str) -> Namespace:
    """Return a new session's database and schema. One that is missing or hidden is left unset, without an error."""
    with session.account.lock:
        rights = session.rights
        if database is None or database not in (one.name for one in rights.databases()):
            return Namespace()
        return Namespace(database, schema if rights.find_schema((database, schema)) else None)


def _require_count(count: int, desired: int) -> None:
    if count == 0:
        raise errors.compilation("Empty SQL statement.", 900, "42000")
    if desired not in (0, count):
        message = f"Actual statement count {count} did not match the desired statement count {desired}."
        raise errors.SqlError(message, 8, "0A000")


def _start_timeout(execution: Execution, seconds: int) -> threading.Timer | None:
    if not 0 < seconds < int(DEFAULT_PARAMETERS["STATEMENT_TIMEOUT_IN_SECONDS"]):
        return None
    message = f"Statement reached its statement or warehouse timeout of {seconds} second(s) and was canceled."
    timer = threading.Timer(seconds, execution.cancel, [errors.SqlError(message, 630, "57014")])
    timer.daemon = True
    timer.start()
    return timer


def _setting(name: str, value: Any) -> Any:
    """Convert a session parameter to its type, since connections often give numbers and booleans as text."""
    default = DEFAULT_PARAMETERS.get(name)
    if isinstance(default, bool):
        return {"true": True, "false": False}.get(str(value).lower(), value)
    return int(value) if isinstance(default, int) and str(value).isdecimal() else value


def _parameters(session: Session) -> list[Json]:
    shown = {name: session.parameters[name] for name in ("AUTOCOMMIT", "TIMEZONE")}
    # A threshold of 0 keeps bound arrays in the request; otherwise the connector would upload them to a stage.
    shown |= {"CLIENT_STAGE_ARRAY_BINDING_THRESHOLD": 0, "CLIENT_TELEMETRY_ENABLED": False}
    return [{"name": name, "value": value} for name, value in shown.items()]


def _outcome(query: Query, session: Session) -> Json:
    if not query.done.wait(_LONG_POLL_SECONDS):
        return _in_progress(query, _IN_PROGRESS)
    if query.execution.answer_lost:
        raise NetworkError
    if query.result is None:
        return _failure(query.error or errors.cancelled(), query.execution.id)
    return _success(
        {
            **wire.encode(query.result),
            **({"resultIds": ",".join(query.execution.children)} if query.execution.children else {}),
            "queryId": query.execution.id,
            "parameters": _parameters(session),
            "finalDatabaseName": session.namespace.database,
            "finalSchemaName": session.namespace.schema,
            "finalWarehouseName": session.warehouse,
            "finalRoleName": session.role,
        }
    )


def _status(query: Query | None) -> Json:
    if query is None:
        return _success({"queries": []})
    entry: Json = {"id": query.execution.id, "status": "SUCCESS" if query.done.is_set() else "RUNNING"}
    if query.error is None:
        return _success({"queries": [entry]})
    entry |= {"status": "FAILED_WITH_ERROR", "errorCode": f"{query.error.errno:06d}"}
    # Assumption.STATUS_LACKS_SQLSTATE
    return _success({"queries": [{**entry, "errorMessage": query.error.message}]})


def _abort(query: Query | None) -> Json:
    if query is None or query.done.is_set():
        raise errors.SqlError("Identified SQL statement is not currently executing.", 605, "01000")
    query.execution.cancel()
    return _success(None)


def _in_progress(query: Query, code: str) -> Json:
    query_id = query.execution.id
    return {**_success({"queryId": query_id, "getResultUrl": f"/queries/{query_id}/result"}), "code": code}


def _success(data: Json | None) -> Json:
    return {"success": True, "code": None, "message": None, "data": data}


def _failure(error: errors.SqlError, query_id: str | None = None) -> Json:
    code = f"{error.errno:06d}"
    data = {"errorCode": code, "sqlState": error.sqlstate, "queryId": query_id}
    return {"success": False, "code": code, "message": error.message, "data": data}
