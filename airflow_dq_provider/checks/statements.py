"""What to select for one assertion, and the statement that selects it for many."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from airflow_dq_provider.dmf.compile.encoding import Encoding
from airflow_dq_provider.freshness.columns import aggregates
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.measure import Measure, measure, metric_measure, table_scope
from airflow_dq_provider.metrics.scope import Scope, filtered, ratio
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.values import to_micros

_BY_SYSTEM_NAME = {metric.system: metric for metric in METRICS.values() if metric.system}
_ONLY_SCHEDULED = ("SCHEMA_CHANGE_", "ROW_COUNT_DIFFERENCE", "REFERENTIAL_INTEGRITY", "TABLE_SIZE_BYTES")
_NO_TABLE = "(SELECT 1)"


class NotCallableError(Exception):
    """Snowflake runs this DMF only on a schedule."""


@dataclass(frozen=True, slots=True)
class Probe:
    """Measures without a source of their own share one scan of the table's partition."""

    bound: BoundAssertion
    measures: tuple[Measure, ...]
    whole_table: bool = False
    """It has no filters for a partition to join."""

    def size(self) -> int:
        return sum(len(one.value) + len(one.source or "") + len(one.encoded("DQ_V000")) for one in self.measures)


def probe(bound: BoundAssertion, now: datetime, partition: str | None) -> Probe:
    assertion = bound.assertion
    # Snowflake takes a correlated subquery in WHERE, but not inside an aggregate.
    alone = bool(assertion.filter and assertion.filter.has_query)
    scope = table_scope(bound, str(to_micros(now)), partition, shared=not alone)
    if assertion.anomaly_detection:
        raise NotCallableError("Snowflake detects anomalies only on a schedule. Read it with 'results'")
    if assertion.function:
        return _dmf_probe(bound, scope, partitioned=bool(partition))
    if assertion.freshness:
        measures = tuple(Measure(value, Encoding.PLAIN) for value in aggregates(assertion.freshness.source, scope))
    else:
        measures = (measure(bound, scope),)
    if alone:
        measures = tuple(replace(one, source=one.source or scope.rows) for one in measures)
    return Probe(bound, measures, whole_table=assertion.type == "sql")


def only_scheduled(assertion: Assertion) -> bool:
    """Whether it names a DMF that no query can stand in for."""
    system = _system_name(assertion)
    whole_table = not assertion.fields and system != "ROW_COUNT"
    timed = system.startswith(_ONLY_SCHEDULED) or system.endswith(("_PERIOD", "_PERIODS"))
    return bool(assertion.function) and (whole_table or timed or bool(assertion.anomaly_detection))


def _system_name(assertion: Assertion) -> str:
    return assertion.function.name if assertion.function and assertion.function.database == "SNOWFLAKE" else ""


def _dmf_probe(bound: BoundAssertion, scope: Scope, *, partitioned: bool) -> Probe:
    """A direct call where Snowflake allows one, else the query that gives the same number."""
    function, system = bound.assertion.function, _system_name(bound.assertion)
    metric = _BY_SYSTEM_NAME.get(system)
    if bound.predicate:
        failing = scope.count(f"NOT {bound.predicate}")
        if system.endswith("_PERCENT"):
            return Probe(bound, (Measure(ratio(f"100 * {failing}", scope.count()), Encoding.FRACTION),))
        return Probe(bound, (Measure(failing, Encoding.PLAIN),))
    # A direct call takes bare columns of a whole table, and for a system DMF exactly one.
    arity_fits = (
        (not bound.columns) if system == "ROW_COUNT" else len(bound.columns) == 1 or system == "DUPLICATE_COUNT"
    )
    if metric and arity_fits and (bound.columns or system == "ROW_COUNT") and (partitioned or len(bound.columns) != 1):
        return Probe(bound, (metric_measure(metric, scope),))
    if only_scheduled(bound.assertion):
        raise NotCallableError(f"Snowflake runs {function} like this only on a schedule. Read it with 'results'")
    call = f"{function}(SELECT {', '.join(operand.sql for operand in scope.operands)} FROM {bound.table.name})"
    return Probe(
        bound, (Measure(f"COALESCE({call}, 0)" if metric else call, Encoding.PLAIN, _NO_TABLE),), whole_table=True
    )


def statement(probes: Sequence[Probe], partition: str | None) -> str:
    """One row, with a column for each measure in turn. Each part in its FROM clause gives exactly one row."""
    scan = filtered(str(probes[0].bound.table.name), partition)
    aliases: dict[Measure, str] = {}
    parts: dict[str, list[str]] = {}
    outputs: list[str] = []
    for one in (one for probe_ in probes for one in probe_.measures):
        if one not in aliases:
            aliases[one] = f"DQ_V{len(aliases)}"
            parts.setdefault(one.source or scan, []).extend(one.columns(aliases[one]))
        outputs.append(f"{one.encoded(aliases[one])} AS DQ_{len(outputs)}")
    sources = [
        "(SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}) AS DQ_PART{position}"
        for position, (source, columns) in enumerate(parts.items())
    ]
    return "SELECT\n  " + ",\n  ".join(outputs) + "\nFROM " + "\nCROSS JOIN ".join(sources)
