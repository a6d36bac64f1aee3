"""CREATE, ALTER, DROP and DESCRIBE of a DMF."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import overloads
from airflow_dq_provider.sandbox.snowflake.catalog.objects import CustomMetric, Parameter
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.compiler.metrics import measure
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse_query
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.results import Result, status, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, Value, select_list
from airflow_dq_provider.sandbox.snowflake.statements.clauses import CreateClause, already_exists, read_create_clause
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display
from airflow_dq_provider.sandbox.snowflake.types import Family, Field, Type

_UNSUPPORTED_FAMILIES = (Family.VARIANT, Family.OBJECT, Family.BINARY, Family.TIME)


def create_metric(execution: Execution, reader: Reader, modifiers: set[str]) -> Result:
    session, catalog = execution.session, execution.account.catalog
    execution.account.require_enterprise()
    creation = read_create_clause(reader, modifiers)
    parameters = _read_parameters(reader)
    _read_return_type(reader)
    reader.accept("LANGUAGE SQL")
    comment = reader.string() if reader.accept("COMMENT =") else None
    reader.expect("AS")
    definition = reader.string()
    reader.finish()
    body = parse_query(Reader.of(definition))
    with execution.account.lock:
        path = session.namespace.qualify(creation.name)
        schema = session.rights.schema(path)
        session.rights.require("CREATE DATA METRIC FUNCTION", schema)
        metric = CustomMetric(catalog.new_id(), schema, path[2], parameters, body, definition, owner=session.role)
        metric.comment, metric.secure = comment, "SECURE" in modifiers
        _compile(metric, execution)
        siblings = schema.metrics.get(metric.name, [])
        existing = next((other for other in siblings if other.accepts(metric.argument_types)), None)
        if existing is not None and modifiers & {"OR REPLACE", "OR ALTER"}:
            session.rights.require("OWNERSHIP", existing)
        if existing is not None and (kept := _keep_existing(existing, metric, creation, "OR ALTER" in modifiers)):
            catalog.changed()
            return kept
        schema.apply_future_grants(metric)
        schema.metrics[metric.name] = [*(other for other in siblings if other is not existing), metric]
        catalog.changed()
    return status(f"Function {metric.name} successfully created.")


def _keep_existing(existing: CustomMetric, new: CustomMetric, creation: CreateClause, alters: bool) -> Result | None:
    """Return the statement's result if the existing function stays, or None if it may be replaced."""
    if alters:
        if (existing.definition, existing.parameters) != (new.definition, new.parameters):
            raise errors.assumed(Assumption.ALTER_BODY, f"Cannot change the definition of '{new.name}'.")
        existing.comment, existing.secure = new.comment, new.secure
        return status()
    if not creation.replace:
        return already_exists(creation)
    if existing.associations:
        raise errors.assumed(Assumption.REPLACE_ATTACHED, _still_attached("replace", existing))
    return None


def _still_attached(verb: str, metric: CustomMetric) -> str:
    table = next(iter(metric.associations)).table
    return f"Cannot {verb} data metric function {display(*metric.path)}: it is attached to {display(*table.path)}."


def _read_parameters(reader: Reader) -> list[Parameter]:
    wrong_count = "Invalid number of arguments. Data metric function accepts only one or two table arguments"

    def column(inner: Reader) -> Field:
        field = Field(inner.identifier(), types.read_type(inner))
        if field.type.family in _UNSUPPORTED_FAMILIES:
            raise errors.assumed(Assumption.ARGUMENT_TYPES, f"Unsupported argument type {field.type}.")
        return field

    def parameter(inner: Reader) -> Parameter:
        name = inner.identifier()
        if not inner.accept("TABLE"):
            raise errors.compilation(wrong_count)
        return Parameter(name, inner.enclosed(column))

    parameters = [] if reader.accept("( )") else reader.enclosed(parameter)
    if len(parameters) not in (1, 2):
        raise errors.compilation(wrong_count)
    for names in ([name for name, _ in parameters], *([name for name, _ in columns] for _, columns in parameters)):
        if len(set(names)) < len(names):
            raise errors.compilation(f"duplicate argument or column name among {', '.join(names)}", 2025, "42S21")
    return parameters


def _read_return_type(reader: Reader) -> None:
    reader.expect("RETURNS")
    declared = types.read_type(reader)
    if declared.family is not Family.NUMBER:
        raise errors.compilation(f"A data metric function must return NUMBER, not {declared}.")
    if declared.scale:
        raise errors.assumed(Assumption.WHOLE_RESULTS, f"Unsupported return type {declared}.")
    reader.accept("NOT NULL", "NULL")


def _compile(metric: CustomMetric, execution: Execution) -> None:
    compilation = QueryCompiler(execution)
    arguments = [
        Relation(f"SELECT {select_list([Value(f'NULL::{type_.duckdb}', type_) for _, type_ in columns])}", columns)
        for _, columns in metric.parameters
    ]
    compilation.check(Relation(f"SELECT {measure(metric, arguments, compilation).sql}", []))


@dataclass(frozen=True)
class Signature:
    name: Name
    tables: list[list[Type]]

    @staticmethod
    def comes_next(reader: Reader) -> bool:
        """Return whether the next signature has a TABLE argument, which only a DMF has."""
        keys = [token.key for token in reader.tokens[reader.position :]]
        return ("(", "TABLE") in pairwise(keys)

    @classmethod
    def read(cls, reader: Reader) -> Signature:
        def table(inner: Reader) -> list[Type]:
            if inner.accept("TABLE"):
                return inner.enclosed(types.read_type)
            types.read_type(inner)
            return []  # A scalar argument, which no DMF has.

        name = reader.name()
        return cls(name, [] if reader.accept("( )") else reader.enclosed(table))

    def find(self, execution: Execution, required: bool = True, rights: Rights | None = None) -> CustomMetric | None:
        rights, namespace = rights or execution.session.rights, execution.session.namespace
        path = namespace.qualify(self.name)
        rights.schema(path)
        for metric in overloads(rights, namespace, path):
            if isinstance(metric, CustomMetric) and metric.accepts(self.tables):
                return metric
        if required:
            raise errors.missing("Function", display(*path))
        return None


def drop_metric(execution: Execution, reader: Reader) -> Result:
    required = not reader.accept("IF EXISTS")
    signature = Signature.read(reader)
    reader.finish()
    with execution.account.lock:
        metric = signature.find(execution, required)
        if metric is None:
            return status(f"Drop statement executed successfully ({signature.name[-1]} already dropped).")
        execution.session.rights.require("OWNERSHIP", metric)
        if metric.associations:
            raise errors.compilation(_still_attached("drop", metric))
        _unregister(metric)
        execution.account.catalog.changed()
    return status(f"{metric.name} successfully dropped.")


def _unregister(metric: CustomMetric) -> None:
    metric.schema.metrics[metric.name].remove(metric)
    if not metric.schema.metrics[metric.name]:
        del metric.schema.metrics[metric.name]


def alter_metric(execution: Execution, reader: Reader) -> Result:
    required = not reader.accept("IF EXISTS")
    signature = Signature.read(reader)
    action = reader.expect("RENAME TO", "SET SECURE", "UNSET SECURE", "SET COMMENT =", "UNSET COMMENT")
    new_name = reader.name() if action == "RENAME TO" else None
    comment = reader.string() if action == "SET COMMENT =" else None
    reader.finish()
    with execution.account.lock:
        metric = signature.find(execution, required)
        if metric is not None:
            execution.session.rights.require("OWNERSHIP", metric)
        if metric is not None and new_name:
            _rename(metric, new_name, execution)
        elif metric is not None and "SECURE" in action:
            metric.secure = action == "SET SECURE"
        elif metric is not None:
            metric.comment = comment
        execution.account.catalog.changed()
    return status()


def _rename(metric: CustomMetric, name: Name, execution: Execution) -> None:
    if Signature(name, metric.argument_types).find(execution, required=False):
        raise errors.exists(display(*name))
    path = execution.session.namespace.qualify(name)
    schema = execution.session.rights.schema(path)
    if schema is not metric.schema:
        execution.session.rights.require("CREATE DATA METRIC FUNCTION", schema)
    _unregister(metric)
    metric.schema, metric.name = schema, path[2]
    metric.schema.metrics.setdefault(metric.name, []).append(metric)


def describe_metric(execution: Execution, reader: Reader) -> Result:
    signature = Signature.read(reader)
    reader.finish()
    with execution.account.lock:
        metric = signature.find(execution)
    assert metric is not None
    facts = {"signature": metric.signature, "returns": "NUMBER(38,0)", "language": "SQL", "body": metric.definition}
    return Result.of(text_fields("property value"), facts.items())
