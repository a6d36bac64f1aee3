"""DMFs that are added to a whole schema, which gives each of its tables and views an association, now and later."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import EXECUTE
from airflow_dq_provider.sandbox.snowflake.catalog.objects import (
    DEFAULT_PROPERTIES,
    Argument,
    Association,
    Kind,
    Schema,
    SchemaMetric,
    Table,
)
from airflow_dq_provider.sandbox.snowflake.dmf.system import SYSTEM_METRICS, MetricInput
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.monitor import Monitor
from airflow_dq_provider.sandbox.snowflake.statements.dmf.grammar import read_target
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader

_ALLOWED = {("SNOWFLAKE", "CORE", name) for name in ("ROW_COUNT", "FRESHNESS")}
_TABLE_TYPES = {"TRANSIENT", *(kind.value.replace(" ", "_") for kind in Kind)}


def alter_schema(execution: Execution, reader: Reader, path: Name, adding: bool) -> Result:
    """Read and run what follows ALTER SCHEMA ... ADD DATA METRIC FUNCTION, or DROP."""
    request = read_target(reader)
    detection = reader.expect("TRUE", "FALSE") if adding and reader.accept("ANOMALY_DETECTION =") else "FALSE"
    excluded = reader.enclosed(Reader.string) if adding and reader.accept("EXCLUDE_TABLE_TYPES =") else []
    reader.finish()
    if request.metric not in _ALLOWED or request.columns:
        raise errors.compilation("Only SNOWFLAKE.CORE.ROW_COUNT and FRESHNESS, ON (), can be added to a schema.")
    if unknown := [name for name in excluded if name not in _TABLE_TYPES]:
        raise errors.compilation(f"invalid value ['{unknown[0]}'] for parameter 'EXCLUDE_TABLE_TYPES'", 1008, "22023")
    metric = next(one for one in SYSTEM_METRICS[request.metric[2]] if one.accepts([[]]))
    account, rights = execution.account, execution.session.rights
    account.require_enterprise()
    with account.lock:
        schema = rights.schema(path)
        rights.require("OWNERSHIP", schema)
        rights.require("MANAGE DATA QUALITY")
        rights.require(EXECUTE)
        if (metric.name in schema.schema_metrics) == adding:
            state = "is already" if adding else "is not"
            raise errors.compilation(f"Data metric function {metric.name} {state} attached to Schema {schema.name}.")
        if adding:
            schema.schema_metrics[metric.name] = SchemaMetric(metric, detection, tuple(excluded))
            for table in schema.tables.values():
                inherit(account.monitor, table)
        else:
            _remove(account.monitor, schema, schema.schema_metrics.pop(metric.name))
    return status()


def inherit(monitor: Monitor, table: Table) -> None:
    """Attach the DMFs of the table's schema, except those that it has already. The caller holds the lock."""
    for source in table.schema.schema_metrics.values():
        properties = DEFAULT_PROPERTIES | {"ANOMALY_DETECTION": source.anomaly_detection}
        association = Association(
            source.metric, [Argument(table, [])], monitor.now(), properties=properties, from_schema=source
        )
        if _covers(source, table) and association.identity not in {one.identity for one in table.associations}:
            monitor.attach(association)


def _covers(source: SchemaMetric, table: Table) -> bool:
    if table.temporary or table.kind is Kind.HYBRID:
        return False
    if source.metric.input_kind is MetricInput.LAST_WRITE and (table.kind.is_view or table.kind is Kind.EXTERNAL):
        return False
    types = {table.kind.value.replace(" ", "_"), *(["TRANSIENT"] if table.transient else [])}
    return types.isdisjoint(source.excluded_types)


def _remove(monitor: Monitor, schema: Schema, source: SchemaMetric) -> None:
    for table in schema.tables.values():
        for association in [one for one in table.associations if one.from_schema is source]:
            monitor.detach(association)
