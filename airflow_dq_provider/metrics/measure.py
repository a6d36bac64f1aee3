"""The SQL that measures an assertion, and the query that finds the rows behind a failure."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from airflow_dq_provider.dmf.compile.encoding import Encoding
from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.arguments import compares_instants
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.metrics.catalog import METRICS, Metric
from airflow_dq_provider.metrics.scope import Operand, Scope, filtered, share
from airflow_dq_provider.model.assertion import Condition
from airflow_dq_provider.model.tables import UNSTATED
from airflow_dq_provider.model.values import digest, to_micros
from airflow_dq_provider.sql import quoting

CLOCK_SKEW_MICROS = 15 * 60 * 10**6
"""How far ahead of the clock a last-modified value may lie and still count."""


@dataclass(frozen=True, slots=True)
class Measure:
    """An aggregate over the scope's rows, or over a ``source`` of its own."""

    value: str
    encoding: Encoding
    source: str | None = None

    def columns(self, alias: str) -> list[str]:
        """What an inner query selects, for ``encoded`` to read."""
        counted = [f"COUNT(*) AS {alias}_ROWS"] if self.encoding is Encoding.QUERY else []
        return [f"{self.value} AS {alias}", *counted]

    def encoded(self, alias: str) -> str:
        return self.encoding.sql(alias, f"{alias}_ROWS")

    def query(self, scope: Scope) -> str:
        """A query for this measure alone. Its one column is DQ_VALUE."""
        inner = f"SELECT {', '.join(self.columns('DQ_VALUE'))}\nFROM {self.source or scope.rows}"
        return (
            inner
            if self.encoding is Encoding.PLAIN
            else f"SELECT {self.encoded('DQ_VALUE')} AS DQ_VALUE\nFROM ({inner})"
        )


def table_scope(bound: BoundAssertion, now: str, partition: str | None = None, *, shared: bool = False) -> Scope:
    """The real table. With ``shared``, the scan is of the whole partition and each aggregate filters for itself."""
    return Scope(
        rows=filtered(str(bound.table.name), partition, bound.filter),
        operands=tuple(Operand(quoting.quoted(column.name), column.type) for column in bound.columns),
        now=now,
        timezone=bound.assertion.timezone,
        gate=bound.filter if shared else None,
    )


def measure(bound: BoundAssertion, scope: Scope) -> Measure:
    assertion = bound.assertion
    if assertion.statement:
        return _query(bound.statement or "", assertion.statement.width)
    if assertion.freshness:
        return Measure(_age(scope), Encoding.WHOLE)
    if assertion.metric:
        return metric_measure(METRICS[assertion.metric], scope)
    failing, considered = _row_tests(bound, scope)
    if assertion.threshold.percentage:
        return Measure(share(scope.count(failing), scope.count(considered)), Encoding.SHARE)
    return Measure(scope.count(failing), Encoding.PLAIN)


def metric_measure(metric: Metric, scope: Scope) -> Measure:
    if metric.zero_on_no_rows:
        encoding = Encoding.SHARE if metric.unit == "percentage" else Encoding.PLAIN
    elif metric.unit == "length" or (metric.unit == "column" and scope.type.whole):
        encoding = Encoding.WHOLE
    else:
        encoding = Encoding.FRACTION
    return Measure(metric.value(scope), encoding, metric.source(scope) if metric.source else None)


def fingerprint(bound: BoundAssertion) -> str:
    """Differs when an assertion measures something else, so that an edited one is not compared with its past."""
    assertion = bound.assertion
    texts = (bound.filter, bound.statement, *(column.name for column in bound.columns))
    return digest(*bound.table.name, assertion.metric, *(" ".join((text or "").split()) for text in texts), length=12)


def _query(statement: str, width: int | None) -> Measure:
    if width is not None and width > 1:
        # Two rows stand in for it: the error is then this assertion's result, and not a DMF that cannot be created.
        statement = "SELECT 0 UNION ALL SELECT 0"
    # The empty first arm names the column, and makes a SELECT * of several columns an error.
    source = f"(SELECT NULL AS DQ_RESULT WHERE FALSE UNION ALL SELECT * FROM (\n{statement}\n))"
    return Measure("MAX(DQ_RESULT)", Encoding.QUERY, source)


def _age(scope: Scope) -> str:
    """Whole seconds, rounded up so that a moment too late is late."""
    then, now = scope.instant, scope.now
    age = f"CASE WHEN {then} <= {now} THEN {now} - {then} WHEN {then} <= {now} + {CLOCK_SKEW_MICROS} THEN 0 END"
    return f"CEIL(MIN({scope.kept(age)}) / 1000000)"


def _row_tests(bound: BoundAssertion, scope: Scope) -> tuple[str, str | None]:
    """Which rows fail a row condition, and which are considered at all."""
    assertion = bound.assertion
    name = assertion.topic
    if name in conditions.NULL_TESTS:
        return f"{scope.x} IS {'NOT ' if name == 'is_null' else ''}NULL", None
    operator = conditions.OPERATORS[name]
    subject = scope.text if operator.subject in ("text", "length") else scope.x
    if assertion.of_length:
        subject = f"LENGTH({scope.text})"
    elif compares_instants(assertion, scope.type):
        subject = scope.instant
    test = conditions.fill(operator.sql, subject, bound.arguments)
    if scope.type.name == "FLOAT" and name.startswith("greater_than") and not assertion.of_length:
        # Snowflake sorts NaN above every number.
        test += f" AND {subject} <> CAST('NaN' AS FLOAT)"
    elif scope.type == UNSTATED and name.startswith("greater_than") and subject == scope.x:
        test += f" AND {scope.text} <> 'NaN'"
    # A value that is not among others is NULL rather than FALSE when those hold a NULL.
    fails = f"NOT COALESCE({test}, FALSE)" if name == "references" else f"NOT ({test})"
    if not assertion.exclude_nulls:
        return f"{scope.x} IS NULL OR {fails}", None
    return f"{scope.x} IS NOT NULL AND {fails}", f"{scope.x} IS NOT NULL"


def rows_query(bound: BoundAssertion, at: datetime, partition: str | None = None) -> str:
    """The rows at fault where single rows are, and otherwise those that the number was made from."""
    assertion = bound.assertion
    scope = table_scope(bound, str(to_micros(at)), partition)
    if bound.statement:
        return bound.statement
    if assertion.schema:
        return f"DESCRIBE TABLE {bound.table.name}"
    if assertion.freshness and scope.operands:
        return f"SELECT * FROM {scope.rows} ORDER BY {scope.x} DESC NULLS LAST"
    clause = None
    if assertion.metric and assertion.condition:
        clause = _metric_rows(METRICS[assertion.metric], assertion.condition, scope)
    elif assertion.on_rows:
        clause = f"WHERE {_row_tests(bound, scope)[0]}"
    if clause and clause.startswith("WHERE ") and (bound.filter or partition):
        clause = f"AND ({clause.removeprefix('WHERE ')})"
    return " ".join(filter(None, ["SELECT * FROM", scope.rows, clause]))


def _metric_rows(metric: Metric, condition: Condition, scope: Scope) -> str | None:
    if metric.counted:
        return metric.counted(scope)
    if not metric.extreme_of or condition.operator == conditions.LEARNED:
        return None
    limits = [quoting.number(limit) for limit in conditions.numbers(condition)]
    return (
        f"WHERE NOT ({conditions.fill(conditions.OPERATORS[condition.operator].sql, metric.extreme_of(scope), limits)})"
    )
