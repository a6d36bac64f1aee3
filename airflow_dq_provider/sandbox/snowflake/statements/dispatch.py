"""Chooses the handler for a statement by its first words."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import duckdb

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.policies import MASKING, ROW_ACCESS
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.history_rows import recorded_in_history
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session
from airflow_dq_provider.sandbox.snowflake.statements import (
    alter,
    comments,
    containers,
    dml,
    keys,
    members,
    routines,
    session,
    show,
    streamlits,
    streams,
    tables,
)
from airflow_dq_provider.sandbox.snowflake.statements.clauses import KINDS
from airflow_dq_provider.sandbox.snowflake.statements.dmf import definitions
from airflow_dq_provider.sandbox.snowflake.statements.governance import definitions as governance
from airflow_dq_provider.sandbox.snowflake.statements.security import grants, listings, roles
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, TokenKind, split

Handler = Callable[[Execution, Reader], Result]

_POLICIES = (MASKING, ROW_ACCESS)
_ATTEMPTS = 100
_RETRY_SECONDS = 0.005
_MODIFIERS = ("SECURE", "TRANSIENT", "LOCAL", "GLOBAL", "TEMPORARY", "TEMP", "VOLATILE")
_UNMODELLED_STATEMENTS = ("COPY", "DECLARE", "EXECUTE", "EXPLAIN", "GET", "LIST", "PUT", "SET", "UNDROP")


def run_script(account: Account, script: str) -> list[tuple[Any, ...]]:
    """Run statements in one new session, and return the rows of the last. An error's `line` is that in the script."""
    result = None
    with script_session(account) as own:
        for statement in split(script):
            try:
                result = run_statement(Execution(own), statement)
            except Exception as error:
                failure = errors.as_sql_error(error)
                if failure.source is not script:  # It may have been placed within a function's body instead.
                    failure.line = script.count("\n", 0, statement.tokens[0].start) + 1
                raise failure from (None if failure is error else error)
        return result.rows(own.zone) if result else []


@contextmanager
def script_session(account: Account) -> Iterator[Session]:
    own = Session(account)
    try:
        yield own
        if own.transaction is not None:
            raise errors.SqlError(
                "The script ends in a transaction, which is rolled back. Add COMMIT.", sqlstate="25000"
            )
    finally:
        close_session(own)


def close_session(closing: Session) -> None:
    closing.end_transaction(commit=False)
    with closing.account.lock:
        for table in list(closing.temporary.values()):
            tables.discard(closing, table)


def run_statement(execution: Execution, reader: Reader) -> Result:
    with recorded_in_history(execution, reader):
        return _run_with_retries(execution, reader)


def _run_with_retries(execution: Execution, reader: Reader) -> Result:
    """Run a statement, and retry it if another session's DDL or write got in its way."""
    catalog = execution.account.catalog
    for _ in range(_ATTEMPTS):
        execution.check()
        layout, reader.position = catalog.layout_version, 0
        was_in_transaction = execution.session.transaction is not None
        try:
            return _dispatch(execution, reader)
        except (duckdb.CatalogException, duckdb.BinderException, duckdb.TransactionException) as error:
            with execution.account.lock:  # Waits for DDL that is under way.
                is_race = isinstance(error, duckdb.TransactionException) or catalog.layout_version != layout
            if was_in_transaction or not is_race:
                raise
        execution.sleep(_RETRY_SECONDS)
    raise errors.SqlError("The statement kept colliding with other sessions' changes.", 625, "57014")


def _dispatch(execution: Execution, reader: Reader) -> Result:
    first = reader.peek().key
    if first in ("SELECT", "WITH", "("):
        return dml.query(execution, reader)
    if first in ("INSERT", "UPDATE", "DELETE", "MERGE"):
        return dml.change_rows(execution, reader)
    if first in ("CREATE", "ALTER", "DROP", "COMMENT", "GRANT", "REVOKE") and not reader.at("ALTER SESSION"):
        execution.session.end_transaction(commit=True)  # DDL commits whatever is open.
    if phrase := reader.accept(*_BY_FIRST_WORD.get(first, ())):
        return _HANDLERS[phrase](execution, reader)
    if first in _UNMODELLED_STATEMENTS or (first in _BY_FIRST_WORD and reader.peek(1).kind is TokenKind.WORD):
        raise errors.not_modelled(f"{first} {reader.peek(1).text}")
    raise reader.unexpected()


def _create(execution: Execution, reader: Reader) -> Result:
    modifiers = {reader.accept("OR REPLACE", "OR ALTER") or ""}
    while modifier := reader.accept(*_MODIFIERS):
        modifiers.add(modifier)
    if modifiers <= {"", "OR REPLACE", "OR ALTER", "SECURE"} and reader.accept("DATA METRIC FUNCTION"):
        return definitions.create_metric(execution, reader, modifiers)
    if reader.accept("USER"):
        return roles.accept_unmodelled(execution, reader, "USER")
    if "OR ALTER" in modifiers:
        raise errors.not_modelled(f"CREATE OR ALTER {reader.peek().text}")
    if noun := reader.accept(*_CREATORS):
        return _CREATORS[noun](execution, reader, modifiers)
    if level := reader.accept("DATABASE", "SCHEMA"):
        return containers.create_container(execution, reader, level, modifiers)
    if kind := reader.accept(*KINDS):
        return tables.create_table(execution, reader, KINDS[kind], modifiers)
    if reader.peek().kind is TokenKind.WORD and not reader.at("DATA"):
        raise errors.not_modelled(f"CREATE {reader.peek().text}")
    raise reader.unexpected()


def _by_signature(for_metric: Handler, for_routine: Handler) -> Handler:
    def handle(execution: Execution, reader: Reader) -> Result:
        return (for_metric if definitions.Signature.comes_next(reader) else for_routine)(execution, reader)

    return handle


def _alter_routine(*_: object) -> Result:
    raise errors.not_modelled("ALTER FUNCTION on a function that is not a DMF")


_DESCRIBERS: dict[str, Handler] = {
    **dict.fromkeys(KINDS, show.describe_table),
    **{kind: partial(governance.describe_policy, kind=kind) for kind in _POLICIES},
    "FUNCTION": _by_signature(definitions.describe_metric, partial(routines.describe_routine, kind="FUNCTION")),
    "PROCEDURE": partial(routines.describe_routine, kind="PROCEDURE"),
    "STREAMLIT": streamlits.describe_streamlit,
}
_CREATORS: dict[str, Callable[[Execution, Reader, set[str]], Result]] = {
    **{kind: partial(roles.create_role, kind=kind) for kind in ("ROLE", "DATABASE ROLE")},
    "WAREHOUSE": roles.create_warehouse,
    "STREAM": streams.create_stream,
    "STREAMLIT": streamlits.create_streamlit,
    "TAG": governance.create_tag,
    **{kind: partial(governance.create_policy, kind=kind) for kind in _POLICIES},
    **{kind: partial(routines.create_routine, kind=kind) for kind in members.ROUTINES},
}
_HANDLERS: dict[str, Handler] = {
    "CREATE": _create,
    "ALTER SESSION": session.alter_session,
    "ALTER FUNCTION": _by_signature(definitions.alter_metric, _alter_routine),
    "DROP FUNCTION": _by_signature(definitions.drop_metric, partial(members.drop, noun="FUNCTION")),
    "ALTER TAG": governance.alter_tag,
    **{f"ALTER {kind}": partial(governance.alter_policy, kind=kind) for kind in _POLICIES},
    **{
        f"{verb} {noun}": partial(roles.accept_unmodelled, noun=noun)
        for verb in ("ALTER", "DROP")
        for noun in ("USER", "WAREHOUSE")
    },
    **{f"DROP {kind}": partial(roles.drop_role, kind=kind) for kind in ("ROLE", "DATABASE ROLE")},
    **{
        f"DROP {noun}": partial(members.drop, noun=noun)
        for noun in ("STREAM", "STREAMLIT", "TAG", "PROCEDURE", *_POLICIES)
    },
    **{
        f"ALTER {level}": partial(containers.alter_container, level=level)
        for level in ("ACCOUNT", "DATABASE", "SCHEMA")
    },
    **{f"DROP {level}": partial(containers.drop_container, level=level) for level in ("DATABASE", "SCHEMA")},
    **{f"ALTER {words}": partial(alter.alter_table, keyword=kind) for words, kind in KINDS.items()},
    **{f"DROP {words}": partial(tables.drop_table, kind=kind) for words, kind in KINDS.items()},
    **{f"{verb} {noun}": handler for verb in ("DESC", "DESCRIBE") for noun, handler in _DESCRIBERS.items()},
    "GRANT": partial(grants.change_grants, granting=True),
    "REVOKE": partial(grants.change_grants, granting=False),
    "SHOW PRIMARY KEYS": partial(show.show_keys, kind=keys.PRIMARY),
    "SHOW UNIQUE KEYS": partial(show.show_keys, kind=keys.UNIQUE),
    "SHOW IMPORTED KEYS": partial(show.show_keys, kind=keys.FOREIGN),
    "SHOW GRANTS": listings.show_grants,
    "SHOW FUTURE GRANTS": listings.show_future_grants,
    **dict.fromkeys(("BEGIN", "START TRANSACTION"), session.begin),
    "COMMIT": partial(session.end, commit=True),
    "ROLLBACK": partial(session.end, commit=False),
    "COMMENT": comments.comment_on,
    "TRUNCATE": dml.truncate,
    "SHOW": show.show,
    "USE": session.use,
    "CALL": session.call,
}
_BY_FIRST_WORD: dict[str, list[str]] = {}
for _phrase in _HANDLERS:
    _BY_FIRST_WORD.setdefault(_phrase.split()[0], []).append(_phrase)
