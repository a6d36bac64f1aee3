"""Builds the rows that a statement adds to QUERY_HISTORY and ACCESS_HISTORY."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.directory import USER
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Kind, Table
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, display

_MAX_TEXT = 100_000
_TYPES = {
    **dict.fromkeys(("SELECT", "WITH", "("), "SELECT"),
    **dict.fromkeys(("BEGIN", "START"), "BEGIN_TRANSACTION"),
    "TRUNCATE": "TRUNCATE_TABLE",
    "DESC": "DESCRIBE",
}
_transaction_ids = itertools.count(1_700_000_000_000_000_001)
_OWN_DOMAINS = (Kind.VIEW, Kind.MATERIALIZED_VIEW, Kind.EXTERNAL, Kind.DYNAMIC)


@contextmanager
def recorded_in_history(execution: Execution, statement: Reader) -> Iterator[None]:
    """Record a statement in QUERY_HISTORY and, if it succeeds, in ACCESS_HISTORY (Assumption.REFRESH_UNLISTED)."""
    open_before = execution.session.transaction_id
    try:
        yield
    except Exception as error:
        _add_query(execution, statement, open_before, errors.as_sql_error(error))
        raise
    _add_query(execution, statement, open_before, None)
    _add_access(execution, statement)


def _add_query(execution: Execution, statement: Reader, open_before: int, error: errors.SqlError | None) -> None:
    session, access, ended = execution.session, execution.access, now()
    row = (
        *(execution.id, _storable(statement.text), *session.namespace, _query_type(execution, statement)),
        *(session.id, USER, session.role, session.warehouse, _storable(str(session.parameters["QUERY_TAG"]))),
        *(("FAIL", f"{error.errno:06d}", _storable(error.message)) if error else ("SUCCESS", None, None)),
        *(execution.started, ended, (ended - execution.started) // timedelta(milliseconds=1)),
        *((0, 0, 0) if error else (access.inserted, access.updated, access.deleted)),
        _transaction_id(execution, statement, open_before),
    )
    execution.account.history.queries.extend([row])


def _transaction_id(execution: Execution, statement: Reader, open_before: int) -> int:
    """Return the id of the statement's transaction, or 0 (Assumption.TRANSACTION_IDS)."""
    session, access = execution.session, execution.access
    if _words(statement)[0] in ("COMMIT", "ROLLBACK"):
        return open_before
    if session.began or session.transaction:
        session.transaction_id = session.transaction_id or next(_transaction_ids)
        return session.transaction_id
    return next(_transaction_ids) if access.modified or access.defined else 0


def _add_access(execution: Execution, statement: Reader) -> None:
    access = execution.access
    if not (access.direct or access.modified or access.defined):
        return
    ddl = None
    if access.defined:
        ddl = json.dumps({**_object(access.defined), "operationType": _operation(statement), "properties": {}})
    listed = map(_objects, (access.direct, access.base, [access.modified] if access.modified else []))
    execution.account.history.accesses.extend([(execution.id, execution.started, USER, *listed, ddl, None, None)])


def _storable(text: str) -> str:
    """Shorten text and replace any unpaired surrogate, which JSON allows but Arrow does not."""
    return text[:_MAX_TEXT].encode(errors="replace").decode()


def _words(statement: Reader) -> Sequence[str]:
    return [token.key for token in statement.tokens[:3]]


def _operation(statement: Reader) -> str:
    words = _words(statement)
    return "REPLACE" if words[1:] == ["OR", "REPLACE"] else "ALTER" if words[0] == "COMMENT" else words[0]


def _query_type(execution: Execution, statement: Reader) -> str:
    first, *others = _words(statement)
    defined = execution.access.defined
    if defined and first in ("CREATE", "ALTER"):
        noun = "VIEW" if defined.kind.is_view else "TABLE"
        return f"{first}_{noun}{'_AS_SELECT' if execution.access.from_query else ''}"
    if first == "ALTER" and others[:1] == ["SESSION"]:
        return "ALTER_SESSION"
    return _TYPES.get(first, first if first.isalpha() else "UNKNOWN")


def _object(table: Table) -> dict[str, Any]:
    domain = table.kind.value.capitalize() if table.kind in _OWN_DOMAINS else "Table"
    # Assumption.QUOTED_ACCESS
    return {"objectDomain": domain, "objectId": table.id, "objectName": display(*table.path)}


def _objects(tables: Iterable[Table]) -> str:
    return json.dumps(
        [
            {"columns": [{"columnId": one.id, "columnName": one.name} for one in table.columns], **_object(table)}
            for table in sorted(tables, key=lambda table: table.id)
        ]
    )
