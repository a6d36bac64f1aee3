"""The table functions and views that show associations, expectations and results."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.metrics import is_usable, overloads, schedule_status
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association, CustomMetric, Table
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.compiler.metrics import measure_association
from airflow_dq_provider.sandbox.snowflake.dmf.system import MetricInput
from airflow_dq_provider.sandbox.snowflake.metadata import dmf_references
from airflow_dq_provider.sandbox.snowflake.results import Result, fields, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.runtime.dmf_results import variant_text
from airflow_dq_provider.sandbox.snowflake.runtime.log import Log
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, Value
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display, parse_name
from airflow_dq_provider.sandbox.snowflake.types import ARRAY, BOOLEAN, COUNT, TEXT, VARIANT

_EVALUATION_FIELDS = [
    *text_fields("METRIC_DATABASE METRIC_SCHEMA METRIC_NAME EXPECTATION_NAME"),
    *fields(EXPECTATION_ID=COUNT, EXPECTATION_EXPRESSION=TEXT, ARGUMENTS=ARRAY, VALUE=VARIANT),
    *fields(EXPECTATION_VIOLATED=BOOLEAN, GROUP_BY_VALUES=VARIANT),
]
_ANOMALIES = ("SNOWFLAKE", "LOCAL", "DATA_QUALITY_MONITORING_ANOMALY_DETECTION_STATUS")  # A view, but no function.
_VIEWERS = ("SNOWFLAKE.DATA_QUALITY_MONITORING_ADMIN", "SNOWFLAKE.DATA_QUALITY_MONITORING_VIEWER")
_LOOKUP = "SNOWFLAKE.DATA_QUALITY_MONITORING_LOOKUP"
_ENTITY = frozenset({"REF_ENTITY_NAME", "REF_ENTITY_DOMAIN"})
_METRIC = frozenset({"METRIC_NAME"})


def read_view(account: Account, rights: Rights, path: Name) -> Result:
    log = account.monitor.records.anomalies if path == _ANOMALIES else _log(account, path)
    if log is None or not rights.holds(*_VIEWERS):
        raise errors.missing("Object", display(*path))
    return log.all()


def _log(account: Account, path: Name) -> Log | None:
    records = account.monitor.records
    logs = {
        "DATA_QUALITY_MONITORING_RESULTS": records.results,
        "DATA_QUALITY_MONITORING_EXPECTATION_STATUS": records.expectation_results,
    }
    return logs.get(path[2]) if path[:2] == ("SNOWFLAKE", "LOCAL") else None


def call(name: Name, arguments: dict[str, Value], scope: Scope) -> Relation:
    compilation = scope.compilation
    compilation.mark_nondeterministic("CURRENT_DATABASE_MAIN_METASTORE_ID")
    compilation.needs_warehouse = True
    if name == ("SYSTEM$EVALUATE_DATA_QUALITY_EXPECTATIONS",):
        return _evaluate(name[0], arguments, scope)
    path = scope.namespace.qualify(name) if len(name) > 1 else ("", "", *name)
    rights = compilation.rights
    if (log := _log(compilation.account, path)) and rights.holds(_LOOKUP, *_VIEWERS):
        found = _select(path[2], arguments, [_ENTITY], scope)  # Assumption.REMOVED_RESULTS
        ids = [one.id for one in found if not one.role or rights.holds(one.role)]
        if not ids and (table := _table(arguments, scope)).associations:  # Assumption.RESULTS_REFUSED
            raise errors.insufficient_privileges(table.noun, table.name)
        return compilation.input(log.among("REFERENCE_ID", ids))
    if path[1] == "INFORMATION_SCHEMA" and path[0] != "SNOWFLAKE":
        rights.database(path[0])
    if path[1:] == ("INFORMATION_SCHEMA", "DATA_METRIC_FUNCTION_REFERENCES"):
        found = _select(path[2], arguments, [_ENTITY, _METRIC], scope)
        # Assumption.HIDDEN_STATUS
        rows = (dmf_references.reference_row(one, compilation.account, rights.owns(one.table)) for one in found)
        return compilation.input(Result.of(dmf_references.REFERENCE_FIELDS, rows))
    if path[1:] == ("INFORMATION_SCHEMA", "DATA_METRIC_FUNCTION_EXPECTATIONS"):
        found = _select(path[2], arguments, [_ENTITY, _METRIC, _ENTITY | _METRIC], scope)
        return compilation.input(Result.of(dmf_references.EXPECTATION_FIELDS, dmf_references.expectation_rows(found)))
    raise errors.compilation(f"Unknown table function {display(*name)}", 2143)


def _require_form(function: str, arguments: dict[str, Value], forms: Iterable[frozenset[str]]) -> None:
    if set(arguments) not in map(set, forms):
        wanted = " or ".join(" and ".join(sorted(form)) for form in forms)
        raise errors.compilation(f"Invalid arguments for function {function}: it takes {wanted}, by name.")


def constant(arguments: dict[str, Value], name: str) -> str:
    given = arguments[name].constant
    if not isinstance(given, str):
        raise errors.compilation(f"argument {name} needs to be a constant string", 1015, "22023")
    return given


def _table(arguments: dict[str, Value], scope: Scope) -> Table:
    return scope.compilation.session.table(parse_name(constant(arguments, "REF_ENTITY_NAME")), "Table", scope.namespace)


def _select(function: str, arguments: dict[str, Value], forms: list[frozenset[str]], scope: Scope) -> list[Association]:
    """Return the associations that the arguments name, leaving out those that the role may not see."""
    scope.compilation.account.require_enterprise()
    _require_form(function, arguments, forms)
    rights = scope.compilation.rights
    return [
        one
        for one in _named(function, arguments, scope)
        if rights.can_read(one.table) and is_usable(one.metric, rights)
    ]


def _named(function: str, arguments: dict[str, Value], scope: Scope) -> list[Association]:
    account = scope.compilation.account
    found = _on_entity(function, arguments, scope) if "REF_ENTITY_NAME" in arguments else None
    if "METRIC_NAME" not in arguments:
        return found or []
    name = parse_name(constant(arguments, "METRIC_NAME"))
    metrics = overloads(scope.compilation.rights, scope.namespace, name)
    if not metrics:
        raise errors.missing("Data Metric Function", display(*name))
    if found is None and isinstance(metrics[0], CustomMetric):
        return [one for metric in metrics if isinstance(metric, CustomMetric) for one in metric.associations]
    return [one for one in (account.monitor.associations if found is None else found) if one.metric in metrics]


def _on_entity(function: str, arguments: dict[str, Value], scope: Scope) -> list[Association]:
    domain = constant(arguments, "REF_ENTITY_DOMAIN").upper()
    if domain == "SCHEMA" and function.endswith("REFERENCES"):
        name = parse_name(constant(arguments, "REF_ENTITY_NAME"))
        scope.compilation.rights.schema(scope.namespace.qualify(name, 2))
        return []  # Only associations made on the schema itself would show, and there can be none.
    if domain not in ("TABLE", "VIEW"):
        raise errors.compilation(f"Invalid REF_ENTITY_DOMAIN '{domain}' for function {function}.")
    table = _table(arguments, scope)
    if domain == "VIEW" and not table.kind.is_view:
        raise errors.missing("View", display(*table.path))
    return table.associations


def _evaluate(function: str, arguments: dict[str, Value], scope: Scope) -> Relation:
    """Evaluate a table's expectations now, storing nothing. FILTER is ignored, as Snowflake is reported to do."""
    name = frozenset({"REF_ENTITY_NAME"})
    _require_form(function, arguments, [name, name | {"SKIP_SUSPENDED_DMF"}])
    compilation, account = scope.compilation, scope.compilation.account
    skips_suspended = "SKIP_SUSPENDED_DMF" not in arguments or arguments["SKIP_SUSPENDED_DMF"].sql == "True"
    pending = []
    account.require_enterprise()
    table, rights = _table(arguments, scope), compilation.rights
    rights.require("SELECT", table)
    for association in [one for one in table.associations if is_usable(one.metric, rights)]:
        is_started = schedule_status(association, account.catalog, account.monitor.now()).startswith("STARTED")
        is_skipped = association.metric.path == ("SNOWFLAKE", "CORE", "ROW_COUNT_DIFFERENCE")
        if not association.expectations or is_skipped or (skips_suspended and not is_started):
            continue
        if association.metric.input_kind in (MetricInput.PERIODS, MetricInput.SCHEMA_CHANGES):
            raise errors.compilation(f"{function} cannot evaluate {association.metric.name}.")
        value = measure_association(association, compilation, filtered=False)
        pending.append((association, list(association.expectations.values()), value))
    relation = compilation.input(Result.of(_EVALUATION_FIELDS, []))

    def measure() -> None:
        rows = []
        for association, expectations, value in pending:
            measured = compilation.execution.scalar(value.sql, compilation)
            outcome = (dmf_references.arguments_text(association), None if measured is None else variant_text(measured))
            rows += [
                (*association.metric.path, one.name, one.id, one.expression, *outcome, one.violated(measured), None)
                for one in expectations
            ]
        compilation.inputs[relation.sql] = Result.of(_EVALUATION_FIELDS, rows).table

    compilation.effects.append(measure)
    return relation
