"""Statements about the session itself, and CALL."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.results import Result, fields, status
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import DEFAULT_PARAMETERS, Setting
from airflow_dq_provider.sandbox.snowflake.scheduler import run_all
from airflow_dq_provider.sandbox.snowflake.statements.dml import query
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, TokenKind, display
from airflow_dq_provider.sandbox.snowflake.types import TEXT

_RUN_DMFS = ("SANDBOX", "DQ", "RUN_DMFS")


def use(execution: Execution, reader: Reader) -> Result:
    session = execution.session
    level = reader.accept("DATABASE", "SCHEMA", "WAREHOUSE", "ROLE", "SECONDARY ROLES")
    name = reader.name(reserved=frozenset())
    reader.finish()
    with execution.account.lock:
        directory = execution.account.catalog.directory
        if level == "WAREHOUSE":
            warehouse = directory.warehouses.get(name[-1])
            _require(warehouse is None or session.rights.has("USAGE", warehouse))
            session.warehouse = name[-1]
        elif level == "ROLE":
            _require(len(name) == 1 and name[0] in directory.roles)
            session.role = name[0]
        elif level != "SECONDARY ROLES":
            path = session.namespace.qualify(name, 2 if level == "SCHEMA" or (not level and len(name) > 1) else 1)
            schema = session.rights.find_schema((*path, "PUBLIC"))
            _require(schema is not None or any(path == one.path for one in session.rights.databases()))
            session.namespace = Namespace(path[0], schema.name if schema else None)
    return status()


def _require(is_usable: bool) -> None:
    if not is_usable:
        raise errors.compilation("Object does not exist, or operation cannot be performed.", 2043, "02000")


def alter_session(execution: Execution, reader: Reader) -> Result:
    session = execution.session
    settings: dict[str, Setting] = {}
    if reader.expect("SET", "UNSET") == "UNSET":
        settings = {
            name: DEFAULT_PARAMETERS[name] for name in reader.listed(Reader.identifier) if name in DEFAULT_PARAMETERS
        }
    else:
        while not settings or reader.accept(",") or not reader.done:
            name = reader.identifier()
            reader.expect("=")
            settings[name] = _read_setting(reader)
    reader.finish()
    for name, value in settings.items():
        session.set_parameter(name, value)
    return status()


def _read_setting(reader: Reader) -> Setting:
    if flag := reader.accept("TRUE", "FALSE"):
        return flag == "TRUE"
    return (
        reader.integer()
        if reader.peek().kind is TokenKind.NUMBER
        else reader.take(TokenKind.STRING, TokenKind.WORD).text
    )


def begin(execution: Execution, reader: Reader) -> Result:
    reader.accept("TRANSACTION", "WORK")
    if not reader.done:
        raise errors.not_modelled("Snowflake Scripting and named transactions")
    execution.session.began = True
    return status()


def end(execution: Execution, reader: Reader, commit: bool) -> Result:
    reader.accept("WORK")
    reader.finish()
    execution.session.end_transaction(commit)
    return status()


def call(execution: Execution, reader: Reader) -> Result:
    if reader.peek().key.startswith("SYSTEM$"):  # These can be called or selected.
        return query(execution, Reader.of(f"SELECT {reader.rest().text}"))
    name = reader.name()
    path = execution.session.namespace.qualify(name)
    if path != _RUN_DMFS:
        with execution.account.lock:
            schema = execution.session.rights.find_schema(path)
            if schema and any(key[:2] == ("PROCEDURE", path[2]) for key in schema.members):
                raise errors.not_modelled("running a procedure")
        raise errors.compilation(f"Unknown user-defined function {display(*name)}.", 2141)
    reader.expect("( )")
    reader.finish()
    recorded, tried = run_all(execution)
    return Result.of(fields(RUN_DMFS=TEXT), [(f"Recorded {recorded} results; {tried - recorded} runs failed.",)])
