"""CREATE and DESCRIBE of functions and procedures. Only scalar SQL functions can be called."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Schema
from airflow_dq_provider.sandbox.snowflake.catalog.routines import Parameter, Routine
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse
from airflow_dq_provider.sandbox.snowflake.compiler.routines import expand
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.results import Result, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value
from airflow_dq_provider.sandbox.snowflake.statements import clauses, members
from airflow_dq_provider.sandbox.snowflake.tokens import Reader
from airflow_dq_provider.sandbox.snowflake.types import Type

_REQUIRED = {"SQL": (), "JAVASCRIPT": (), "JAVA": ("HANDLER",)} | dict.fromkeys(
    ("PYTHON", "SCALA"), ("RUNTIME_VERSION", "HANDLER")
)
_SETTINGS = ("RUNTIME_VERSION", "PACKAGES", "HANDLER", "IMPORTS", "TARGET_PATH", "COMMENT")
_IGNORED_OPTIONS = (
    *("NOT NULL", "NULL", "CALLED ON NULL INPUT", "RETURNS NULL ON NULL INPUT", "STRICT", "MEMOIZABLE"),
    *("EXECUTE AS CALLER", "EXECUTE AS OWNER"),
)
_MISSING_NAMES = (904, 2003)


def create_routine(execution: Execution, reader: Reader, modifiers: set[str], kind: str) -> Result:
    creation = clauses.read_create_clause(reader, modifiers)
    parameters = [] if reader.accept("( )") else reader.enclosed(_read_parameter)
    reader.expect("RETURNS")
    returns = _read_return_type(reader)
    settings = _read_settings(reader)
    is_staged = reader.done and "IMPORTS" in settings
    definition = reader.string() if not is_staged and reader.expect("AS") else None
    reader.finish()
    is_query = kind == "FUNCTION" and settings["LANGUAGE"] == "SQL"
    query = parse(Reader.of(definition or "")) if is_query else None

    def make(routine_id: int, schema: Schema, name: str) -> Routine:
        routine = Routine(routine_id, schema, name, kind, parameters, returns, settings, definition, query)
        routine.owner, routine.comment = execution.session.role, settings.get("COMMENT")
        routine.secure = "SECURE" in modifiers
        _check_names(routine, execution)
        return routine

    return members.create(execution, creation, make)


def _read_parameter(reader: Reader) -> Parameter:
    name, type_ = reader.identifier(), types.read_type(reader)
    return Parameter(name, type_, parse(reader.until(",")) if reader.accept("DEFAULT") else None)


def _read_return_type(reader: Reader) -> Type | str:
    if not reader.accept("TABLE"):
        return types.read_type(reader)
    columns = [] if reader.accept("( )") else reader.enclosed(_read_parameter)
    return f"TABLE ({', '.join(f'{column.name} {column.type.bare_name}' for column in columns)})"


def _read_settings(reader: Reader) -> dict[str, str]:
    settings = {"LANGUAGE": "SQL", "VOLATILITY": "VOLATILE"}
    while not (reader.done or reader.at("AS")):
        if reader.accept("LANGUAGE"):
            settings["LANGUAGE"] = reader.expect(*_REQUIRED)
        elif volatility := reader.accept("VOLATILE", "IMMUTABLE"):
            settings["VOLATILITY"] = volatility
        elif not reader.accept(*_IGNORED_OPTIONS):
            settings.update([clauses.read_setting(reader, *_SETTINGS)])
    for name in _REQUIRED[settings["LANGUAGE"]]:
        if name not in settings:
            raise errors.compilation(f"Property '{name}' must be specified for the language {settings['LANGUAGE']}.")
    return settings


def _check_names(routine: Routine, execution: Execution) -> None:
    """Raise if the body names a missing table or column. SQL that the sandbox does not implement is let through."""
    arguments = [Value(f"NULL::{one.type.duckdb}", one.type) for one in routine.parameters]
    try:
        expand(routine, arguments, QueryCompiler(execution).scope())
    except errors.SqlError as error:
        if error.errno in _MISSING_NAMES:
            raise


def describe_routine(execution: Execution, reader: Reader, kind: str) -> Result:
    name, arguments = members.read_name(reader, kind)
    reader.finish()
    with execution.account.lock:
        routine = members.get(execution, kind, name, arguments)
    assert isinstance(routine, Routine)
    facts = {
        "signature": routine.signature,
        "returns": str(routine.returns),
        **{name.lower(): value for name, value in routine.settings.items() if name != "COMMENT"},
        "body": routine.definition if execution.session.rights.owns(routine) or not routine.secure else None,
    }
    return Result.of(text_fields("property value"), facts.items())
