"""The clauses that add, drop and modify associations, read into plain requests."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Lambda
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse
from airflow_dq_provider.sandbox.snowflake.dmf.expectations import Expectation, read_expectation
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader

_LAMBDA_NODES = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Neg, exp.Paren, exp.And, exp.Or, exp.Not),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In, exp.Is),
    *(exp.Like, exp.ILike, exp.Escape, exp.RegexpLike),
)
_PROPERTY_VALUES = {
    "ANOMALY_DETECTION": ("TRUE", "FALSE"),
    "SENSITIVITY": ("LOW", "MEDIUM", "HIGH"),
    "DATA_QUALITY_NOTIFICATION": ("TRUE", "FALSE"),
}


@dataclass
class Request:
    """One `<dmf> ON (...)` clause of an ALTER or CREATE statement, with its options."""

    metric: Name
    columns: list[str] = field(default_factory=list)
    other_table: Name = ()
    other_columns: list[str] = field(default_factory=list)
    accepted: Lambda | None = None
    action: str = ""  # What a MODIFY does, such as SUSPEND.
    filter: ParsedSql | None = None
    expectations: list[Expectation] = field(default_factory=list)
    expectation_names: list[str] = field(default_factory=list)
    role: str = ""
    properties: dict[str, str] = field(default_factory=dict)


def read_target(reader: Reader) -> Request:
    request = Request(reader.name())
    reader.expect("ON")
    reader.expect("(")
    if reader.accept(")"):
        return request
    request.columns.append(reader.identifier())
    while not (request.other_table or request.accepted) and reader.accept(","):
        if reader.accept("TABLE ("):
            request.other_table = reader.name()
            request.other_columns = reader.enclosed(Reader.identifier)
            reader.expect(")")
        elif reader.peek(1).key == "->":
            request.accepted = _read_lambda(reader)
        else:
            request.columns.append(reader.identifier())
    reader.expect(")")
    return request


def _read_lambda(reader: Reader) -> Lambda:
    variable = reader.identifier()
    reader.expect("->")
    predicate = parse(reader.until())
    for node in predicate.tree.walk():
        if not isinstance(node, _LAMBDA_NODES):
            raise errors.compilation(
                f"Unsupported expression [{node.sql('snowflake')}] in a lambda, which may only use comparisons, "
                "logical operators, LIKE, RLIKE, IN and IS NULL."
            )
    return Lambda(variable, predicate)


def read_addition(reader: Reader, new_id: Callable[[], int]) -> Request:
    request = read_target(reader)
    if reader.at("WITHIN GROUP"):
        raise errors.not_modelled("WITHIN GROUP on an association")
    if reader.accept("FILTER"):
        request.filter = _read_filter(reader.group())
    if reader.accept("EXPECTATION"):
        request.expectations = _read_expectations(reader, new_id)
    if reader.accept("EXECUTE AS ROLE"):
        request.role = reader.identifier()
    for name in ("ANOMALY_DETECTION", "SENSITIVITY"):
        if reader.at(name):
            _read_property(reader, request)
    return request


def read_modifications(reader: Reader, new_id: Callable[[], int]) -> list[Request]:
    """Read what follows MODIFY DATA METRIC FUNCTION. Only SUSPEND and RESUME can list several associations."""
    request = read_target(reader)
    request.action = reader.expect(
        "SUSPEND", "RESUME", "ADD EXPECTATION", "MODIFY EXPECTATION", "DROP EXPECTATION", "FILTER", "SET"
    )
    requests = [request]
    if request.action == "DROP EXPECTATION":
        request.expectation_names = reader.listed(Reader.identifier)
    elif request.action.endswith("EXPECTATION"):
        request.expectations = _read_expectations(reader, new_id)
    elif request.action == "FILTER":
        request.filter = None if reader.accept("( )") else _read_filter(reader.group())
    elif request.action == "SET":
        _read_property(reader, request)
        while not reader.done:
            _read_property(reader, request)
    else:
        while reader.accept(","):
            requests.append(read_target(reader))
            requests[-1].action = reader.expect("SUSPEND", "RESUME")
    return requests


def _read_filter(inside: Reader) -> ParsedSql:
    predicate = parse(inside)
    if predicate.tree.find(exp.Query, exp.Window):
        raise errors.compilation("A FILTER must be a scalar predicate on the table's columns, without subqueries.")
    return predicate


def _read_expectations(reader: Reader, new_id: Callable[[], int]) -> list[Expectation]:
    expectations = [read_expectation(reader, new_id())]
    # After a comma, `name (` is another expectation, while `name ON` or `db.` starts the next DMF.
    while reader.at(",") and reader.peek(2).key == "(":
        reader.expect(",")
        expectations.append(read_expectation(reader, new_id()))
    return expectations


def _read_property(reader: Reader, request: Request) -> None:
    name = reader.expect(*_PROPERTY_VALUES)
    reader.expect("=")
    value = reader.string().upper() if name == "SENSITIVITY" else reader.expect("TRUE", "FALSE")
    if value not in _PROPERTY_VALUES[name]:
        raise errors.compilation(f"invalid value ['{value}'] for parameter '{name}'", 1008, "22023")
    request.properties[name] = value
