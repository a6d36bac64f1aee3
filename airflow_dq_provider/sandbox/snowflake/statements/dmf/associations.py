"""Adding, dropping and modifying associations, and setting their schedule.

Each function checks all its requests before it changes anything (Assumption.ALL_OR_NOTHING). Callers hold the lock.
"""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import overloads, schedule_of
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import (
    Argument,
    Association,
    AssociationKey,
    CustomMetric,
    Kind,
    Metric,
    Table,
)
from airflow_dq_provider.sandbox.snowflake.compiler.casts import predicate
from airflow_dq_provider.sandbox.snowflake.compiler.metrics import measure_association
from airflow_dq_provider.sandbox.snowflake.dmf.anomalies import Baseline
from airflow_dq_provider.sandbox.snowflake.dmf.expectations import Expectation
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import OFF, ON_CHANGES, Schedule
from airflow_dq_provider.sandbox.snowflake.dmf.system import MetricInput, SystemMetric
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.monitor import MAX_ASSOCIATIONS
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql
from airflow_dq_provider.sandbox.snowflake.statements.dmf import permissions
from airflow_dq_provider.sandbox.snowflake.statements.dmf.grammar import Request
from airflow_dq_provider.sandbox.snowflake.tokens import display


def add(execution: Execution, table: Table, requests: Sequence[Request]) -> None:
    for association in prepare(execution, table, requests):
        execution.account.monitor.attach(association)


def prepare(execution: Execution, table: Table, requests: Sequence[Request]) -> list[Association]:
    """Check the requests and return their associations, without attaching them."""
    if requests and table.kind is Kind.HYBRID:
        raise errors.compilation("Data metric functions are not supported on hybrid tables.")
    _require_under_limit(execution, len(requests))
    taken = {association.identity for association in table.associations}  # Assumption.DROPPED_COLUMN_HOLDS_PLACE
    associations = []
    for request in requests:
        association = _build(execution, table, request)
        if association.identity in taken:  # Assumption.ADD_TWICE
            raise errors.compilation(
                f"{_described(table)} already has the data metric function {association.metric.name} "
                "on the same column(s)."
            )
        taken.add(association.identity)
        associations.append(association)
    return associations


def _require_under_limit(execution: Execution, count: int) -> None:
    if len(execution.account.monitor.associations) + count > MAX_ASSOCIATIONS:
        raise errors.compilation(f"An account can have at most {MAX_ASSOCIATIONS} data metric function associations.")


def _described(table: Table) -> str:
    return f"{'View' if table.kind.is_view else 'Table'} {display(table.name)}"


def _build(execution: Execution, table: Table, request: Request) -> Association:
    execution.account.require_enterprise()
    permissions.require_can_attach(execution.session.rights, table, request.role)
    candidates = _candidates(execution, request)
    arguments = [_argument(table, request.columns)]
    if request.other_table:
        arguments.append(_argument(execution.session.table(request.other_table, "Table"), request.other_columns))
    metric = _overload(candidates, arguments, request)
    association = Association(metric, arguments, execution.account.monitor.now(), request.accepted, role=request.role)
    association.names_when_added = association.column_names
    association.expectations = _with_added({}, request.expectations, metric)
    association.properties = _checked_properties(association, request)
    association.filter = _checked_filter(execution, association, request.filter)
    if metric.input_kind is MetricInput.LAST_WRITE and (table.kind.is_view or table.kind is Kind.EXTERNAL):
        raise errors.compilation(f"FRESHNESS needs a column on the {table.kind.value.lower()} {display(table.name)}.")
    if metric.input_kind is MetricInput.PERIODS:
        _require_even_intervals(schedule_of(table, execution.account.catalog)[0], metric)
    if request.accepted:
        measure_association(association, QueryCompiler(execution))
    return association


def _candidates(execution: Execution, request: Request) -> Sequence[Metric]:
    candidates = overloads(execution.session.rights, execution.session.namespace, request.metric)
    if not candidates:
        raise errors.missing("Function", display(*request.metric))
    return candidates


def _argument(table: Table, names: Sequence[str]) -> Argument:
    columns = []
    for name in names:
        column = table.column(name)
        if column is None:
            raise errors.compilation(f"column '{display(name)}' does not exist")
        columns.append(column)
    return Argument(table, columns)


def _overload(candidates: Sequence[Metric], arguments: Sequence[Argument], request: Request) -> Metric:
    given = [[column.type for column in columns] for _, columns in arguments]
    for metric in candidates:
        if metric.accepts(given) and (metric.input_kind is MetricInput.PREDICATE) == bool(request.accepted):
            return metric
    if isinstance(candidates[0], CustomMetric) and not request.columns:
        raise errors.assumed(Assumption.CUSTOM_NEEDS_COLUMN, f"{display(*request.metric)} needs a column.")
    # For a wrong column type, Snowflake says that the function does not exist or is not authorized.
    is_system = isinstance(candidates[0], SystemMetric)
    raise errors.missing("Function", f"{candidates[0].name}$V1" if is_system else display(*request.metric))


def _with_added(
    present: dict[str, Expectation], added: Sequence[Expectation], metric: Metric
) -> dict[str, Expectation]:
    merged = dict(present)
    for expectation in added:
        if expectation.name in merged:
            raise errors.compilation(
                f"Data metric function {metric.name} already has an expectation named {display(expectation.name)}."
            )
        merged[expectation.name] = expectation
    return merged


def _checked_properties(association: Association, request: Request) -> dict[str, str]:
    supports_anomalies = isinstance(association.metric, SystemMetric) and association.metric.name in (
        "ROW_COUNT",
        "FRESHNESS",
    )
    if request.properties.get("ANOMALY_DETECTION") == "TRUE" and not supports_anomalies:
        raise errors.compilation("Anomaly detection is supported only for ROW_COUNT and FRESHNESS.")
    return association.properties | request.properties


def _checked_filter(execution: Execution, association: Association, condition: ParsedSql | None) -> ParsedSql | None:
    if condition is None:
        return None
    if association.metric.input_kind not in (MetricInput.COLUMNS, MetricInput.PREDICATE):
        raise errors.compilation(f"FILTER is not supported with this use of {association.metric.name}.")
    compilation, table = QueryCompiler(execution), association.table
    scope = compilation.scope(condition, Namespace(*table.schema.path))
    source = scope.add(compilation.table(table), table.path)
    test = predicate(scope.value(condition.tree))
    # The rows are made up, since the table may be about to be created.
    nulls = ", ".join(f"NULL::{column.type.duckdb} AS {column.storage}" for column in table.columns)
    compilation.check(Relation(f"WITH {table.storage} AS (SELECT {nulls}) SELECT 1 FROM {source} WHERE {test}", []))
    return condition


def _require_even_intervals(schedule: Schedule, metric: Metric) -> None:
    if schedule is not OFF and (schedule.cron is None or len(schedule.cron.gaps) > 1):
        raise errors.compilation(f"{metric.name} needs an evenly spaced clock schedule.")


def _find(execution: Execution, table: Table, requests: Sequence[Request]) -> list[Association]:
    execution.account.require_enterprise()
    namespace = execution.session.namespace
    attached = {association.identity: association for association in table.associations}
    found = []
    for request in requests:
        # By name, so that an association can be dropped after its function or column has been.
        other = namespace.qualify(request.other_table) if request.other_table else ()
        identity = AssociationKey(
            namespace.qualify(request.metric), tuple(request.columns), other, tuple(request.other_columns)
        )
        if identity not in attached:
            name = _candidates(execution, request)[0].name
            raise errors.compilation(f"Data metric function {name} is not attached to {_described(table)}.")
        permissions.require_can_change(execution.session.rights, attached[identity])
        found.append(attached.pop(identity))
    return found


def drop(execution: Execution, table: Table, requests: Sequence[Request]) -> None:
    for association in _find(execution, table, requests):
        execution.account.monitor.detach(association)


def modify(execution: Execution, table: Table, requests: Sequence[Request]) -> None:
    for association, request in zip(_find(execution, table, requests), requests, strict=True):
        if request.action in ("SUSPEND", "RESUME"):
            association.suspended = request.action == "SUSPEND"
        elif request.action == "FILTER":
            association.filter = _checked_filter(execution, association, request.filter)
        elif request.action == "SET":
            association.properties = _checked_properties(association, request)
        else:
            association.expectations = _changed_expectations(association, request)


def _changed_expectations(association: Association, request: Request) -> dict[str, Expectation]:
    if request.action == "ADD EXPECTATION":
        return _with_added(association.expectations, request.expectations, association.metric)
    kept = dict(association.expectations)
    for name in request.expectation_names or [expectation.name for expectation in request.expectations]:
        if kept.pop(name, None) is None:
            raise errors.missing("Expectation", display(name))
    changed = {new.name: replace(new, id=association.expectations[new.name].id) for new in request.expectations}
    return association.expectations | changed if changed else kept


def set_schedule(execution: Execution, table: Table, schedule: Schedule | None) -> None:
    execution.account.require_enterprise()
    permissions.require_can_schedule(execution.session.rights, table)
    if table.kind is Kind.HYBRID:
        raise errors.compilation("Data metric functions are not supported on hybrid tables.")
    if schedule is ON_CHANGES and (table.kind.is_view or table.kind is Kind.EVENT):
        raise errors.compilation(
            f"TRIGGER_ON_CHANGES is not supported for the {table.kind.value.lower()} {table.name}."
        )
    for association in table.associations:
        if schedule and association.metric.input_kind is MetricInput.PERIODS:
            _require_even_intervals(schedule, association.metric)
    with execution.account.monitor.rescheduling([table]):
        table.schedule = schedule


def copies(execution: Execution, source: Table, target: Table) -> list[Association]:
    """Return copies of a table's associations for CLONE or LIKE (Assumption.CLONES_RUN)."""
    _require_under_limit(execution, len(source.associations))
    columns = {column.id: column for column in target.columns}
    new_id = execution.account.catalog.new_id
    return [
        replace(
            original,
            id=str(uuid.uuid4()),
            arguments=[
                Argument(target, [columns.get(column.id, column) for column in original.arguments[0].columns]),
                *original.arguments[1:],
            ],
            expectations={name: replace(one, id=new_id()) for name, one in original.expectations.items()},
            created=execution.account.monitor.now(),
            previous_schedule=None,
            schema_changes_at_last_run=None,
            baseline=Baseline(),
        )
        for original in source.associations
        if not original.from_schema
    ]
