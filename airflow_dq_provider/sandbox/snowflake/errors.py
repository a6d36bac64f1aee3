"""Snowflake's errors, with the numbers and wording that clients match on."""

from __future__ import annotations

import re

import duckdb

from airflow_dq_provider.sandbox.errors import UNKNOWN_NUMBER, SandboxError
from airflow_dq_provider.sandbox.errors import SqlError as SqlError
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption


def compilation(message: str, errno: int = UNKNOWN_NUMBER, sqlstate: str = "42601") -> SqlError:
    return SqlError(f"SQL compilation error:\n{message}", errno, sqlstate)


def assumed(assumption: Assumption, message: str) -> SqlError:
    """Return an error that rests on an assumption. Its text says so, because a real account may differ."""
    return compilation(f"{message} (The sandbox assumes: {assumption.value})")


def syntax(source: str, offset: int, found: str) -> SqlError:
    line = source.count("\n", 0, offset) + 1
    position = offset - source.rfind("\n", 0, offset) - 1
    error = compilation(f"syntax error line {line} at position {position} unexpected '{found[:80]}'.", 1003, "42000")
    error.source, error.line = source, line
    return error


def missing(kind: str, name: str) -> SqlError:
    sqlstate = "02000" if kind in ("Database", "Schema") else "42S02"
    return compilation(f"{kind} '{name}' does not exist or not authorized.", 2003, sqlstate)


def insufficient_privileges(noun: str, name: str) -> SqlError:
    message = f"SQL access control error:\nInsufficient privileges to operate on {noun.lower()} '{name}'."
    return SqlError(message, 3001, "42501")


def exists(name: str) -> SqlError:
    return compilation(f"Object '{name}' already exists.", 2002, "42710")


def wrong_kind(found: str, specified: str) -> SqlError:
    return compilation(f"Object found is of type '{found}', not specified type '{specified}'.", 2203, "42809")


def invalid_identifier(name: str) -> SqlError:
    return compilation(f"invalid identifier '{name}'", 904, "42000")


def argument_types(function: str, *types: object) -> SqlError:
    listed = ", ".join(map(str, types))
    return compilation(f"Invalid argument types for function '{function}': ({listed})", 1044, "42P13")


def not_modelled(feature: str) -> SqlError:
    """Return the error for SQL that may be valid in Snowflake but that the sandbox does not implement."""
    return SqlError(f"Unsupported feature '{feature}': the sandbox does not model it.", 2, "0A000")


def cancelled() -> SqlError:
    return SqlError("SQL execution canceled", 604, "57014")


_RAISED_BY_MACRO = re.compile(r"snowflake\|(\d+)\|(\w+)\|(.*)", re.DOTALL)
_REGEX_FAULT = r"Input Error: (missing [])]|unexpected \)|trailing \\|.*repetition|invalid (escape|character class))"
_DUCKDB_FAULTS = (
    ("Division by zero", "Division by zero", 100051, "22012"),
    ("More than one row returned", "Single-row subquery returns more than one row.", 90150, "22000"),
    ("NOT NULL constraint", "NULL result in a non-nullable column", 100072, "22000"),
    ("Malformed JSON", "Error parsing JSON: {}", 100069, "22P02"),
    (_REGEX_FAULT, "Invalid regular expression: {}", 100048, "2201B"),
    ("GROUP BY clause", "SQL compilation error:\nA column is not a valid group by expression.", 979, "42601"),
    ("Overflow in", "Number out of representable range: {}", 100046, "22003"),
    ("(?:to|type) DECIMAL", "Number out of representable range: {}", 100046, "22003"),
    ("^Conversion Error", "{}", 100035, "22007"),
    ("^(?:Binder|Parser|Catalog) Error", "SQL compilation error:\n{}", UNKNOWN_NUMBER, "42601"),
)


def as_sql_error(error: Exception) -> SqlError:
    """Convert any exception to an SQL error. After an HTTP 500 the connector would retry for minutes."""
    if isinstance(error, SqlError):
        return error
    if isinstance(error, SandboxError):
        return SqlError(str(error), sqlstate="P0000")
    if isinstance(error, duckdb.Error):
        return _from_duckdb(str(error).split("\n\nLINE ")[0])
    if isinstance(error, RecursionError):
        return compilation("The statement is nested too deeply for the sandbox, or a view refers to itself.")
    return SqlError(f"SQL execution internal error:\n{type(error).__name__}: {error}", 603, "XX000")


def _from_duckdb(text: str) -> SqlError:
    if raised := _RAISED_BY_MACRO.match(text.removeprefix("Invalid Input Error: ")):
        return SqlError(raised[3], int(raised[1]), raised[2])
    summary = text.partition("\n")[0][:500]
    for pattern, message, errno, sqlstate in _DUCKDB_FAULTS:
        if re.search(pattern, summary):
            return SqlError(message.format(summary), errno, sqlstate)
    return SqlError(summary, sqlstate="22000")
