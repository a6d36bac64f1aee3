"""The queries of sql rules, for the assertions that the standard has no keyword or metric for."""

from __future__ import annotations

from airflow_dq_provider.metrics.conditions import NULL_TESTS, OPERATORS
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    Assertion,
    ExpressionAssertion,
    MetricAssertion,
    RowAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.fragment import Mention
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.values import parse_moment
from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.spec.importers.odcs.sql_text import cast, identifier, text_literal

_COMPARISONS = {
    "equal_to": "{x} = {0}",
    "not_equal_to": "{x} <> {0}",
    "greater_than": "{x} > {0}",
    "greater_than_or_equal_to": "{x} >= {0}",
    "less_than": "{x} < {0}",
    "less_than_or_equal_to": "{x} <= {0}",
    "in": "{x} IN ({all})",
    "not_in": "{x} NOT IN ({all})",
    "is_null": "{x} IS NULL",
    "is_not_null": "{x} IS NOT NULL",
    "is_true": "CAST({x} AS BOOLEAN)",
    "is_false": "NOT CAST({x} AS BOOLEAN)",
    "not_empty": "TRIM({x}, ' ') <> ''",
}
_COUNTED = {"null": "{x} IS NULL", "negative": "{x} < 0", "zero": "{x} = 0"}
_AGGREGATES = {
    "row_count": "COUNT(*)",
    "unique_count": "COUNT(DISTINCT {x})",
    "sum": "SUM({x})",
    "min": "MIN({x})",
    "max": "MAX({x})",
    "mean": "AVG({float})",
    "stddev": "STDDEV_SAMP({float})",
    "min_length": "MIN(LENGTH({x}))",
    "max_length": "MAX(LENGTH({x}))",
}


def query_of(assertion: Assertion) -> str:
    """Return a query for the assertion's value, in which ``{object}`` stands for its table."""
    match assertion:
        case SqlAssertion():
            query = assertion.statement.rewrite(lambda mention: _own_rows(assertion, mention))
            return f"SELECT COUNT(*) FROM (\n{query}\n) AS failing_rows" if assertion.returns_rows else query
        case AggregateAssertion():
            return f"SELECT {assertion.expression.text} FROM {_rows(assertion)}"
        case MetricAssertion():
            return _metric(assertion)
        case ExpressionAssertion():
            test = f"({assertion.expression.text})"
            return _failures(assertion, test, f"{test} IS NOT NULL")
        case RowAssertion():
            present = " AND ".join(f"{column} IS NOT NULL" for column in _columns(assertion))
            return _failures(
                assertion, _row_test(assertion), None if assertion.condition.operator in NULL_TESTS else present
            )
    raise NotSupportedError(f"the standard has nothing like a {assertion.type} assertion.")


def _columns(assertion: Assertion) -> list[str]:
    return [identifier(name, assertion.entity.platform) for name in assertion.fields]


def _rows(assertion: Assertion, *tests: str | None) -> str:
    kept = [test for test in (assertion.filter and f"({assertion.filter.text})", *tests) if test]
    return f"{{object}} WHERE {' AND '.join(kept)}" if kept else "{object}"


def _own_rows(assertion: SqlAssertion, mention: Mention) -> str | None:
    if not mention.is_dq_table:
        return None
    rows = f"(SELECT * FROM {_rows(assertion)})" if assertion.filter else "{object}"
    return rows if mention.aliased else f"{rows} AS dq_table"


def _share(assertion: Assertion, test: str, rows: str) -> str:
    count = cast(f"COUNT(CASE WHEN {test} THEN 1 END)", "double", assertion.entity.platform)
    return f"SELECT COALESCE(100 * {count} / NULLIF(COUNT(*), 0), 0) FROM {rows}"


def _failures(assertion: RowAssertion | ExpressionAssertion, test: str, present: str | None) -> str:
    """``test`` is what a row must meet. ``present`` is false of the rows that ``exclude_nulls`` is about."""
    fails = f"NOT ({test})"
    if present:
        fails = f"{present} AND {fails}" if assertion.exclude_nulls else f"(NOT ({present}) OR {fails})"
    kind = assertion.threshold.type
    if kind == "count":
        return f"SELECT COUNT(*) FROM {_rows(assertion, fails)}"
    if kind == "distinct_count":
        values = f"SELECT DISTINCT {', '.join(_columns(assertion))} FROM {_rows(assertion, fails)}"
        return f"SELECT COUNT(*) FROM ({values}) AS failing_values"
    considered = present if kind == "percentage" and assertion.exclude_nulls else None
    return _share(assertion, fails, _rows(assertion, considered))


def _row_test(assertion: RowAssertion) -> str:
    condition, platform, columns = assertion.condition, assertion.entity.platform, _columns(assertion)
    if condition.reference:
        table = ".".join(identifier(part, platform) for part in condition.reference.table if part.text)
        pairs = zip(condition.reference.fields, columns, strict=True)
        same = " AND ".join(f"referenced.{identifier(theirs, platform)} = {{object}}.{ours}" for theirs, ours in pairs)
        return f"EXISTS (SELECT 1 FROM {table} AS referenced WHERE {same})"
    row = OPERATORS[condition.operator]
    name, of_length = row.on_length or condition.operator, assertion.of_length or bool(row.on_length)
    x = f"LENGTH({columns[0]})" if of_length else columns[0]
    values = [_literal(value, platform) for value in condition.values]
    if row.takes == "range":
        test = f"{x} {'>' if 'min' in row.excluded else '>='} {values[0]} AND "
        test += f"{x} {'<' if 'max' in row.excluded else '<='} {values[1]}"
        test = f"NOT ({test})" if name.startswith("not_") else test
    elif name in _COMPARISONS:
        test = _COMPARISONS[name].format(*values, x=x, all=", ".join(values))
    else:
        raise NotSupportedError(f"the standard can say {name} only in its plain form, and no query says it everywhere.")
    passes_nan = name.startswith(("greater_than", "not_between", "is_true")) and not of_length
    return f"{test} AND {_is_not_nan(x, platform)}" if passes_nan else test


def _is_not_nan(sql: str, platform: str) -> str:
    """Most databases put NaN above every number and take it for true, where we fail it."""
    return f"LOWER({cast(sql, 'text', platform)}) NOT IN ('nan', '-nan')"


def _literal(value: Value, platform: str) -> str:
    if value.kind == "text" and parse_moment(value.text):
        raise NotSupportedError(
            "the standard takes a date only as the plain minimum or maximum of a column whose type is known. "
            "List the column in meta.entity_schema."
        )
    return text_literal(value.text, platform) if value.kind == "text" or is_padded(value) else value.text


def is_padded(value: Value) -> bool:
    """Whether a number, such as 007, would lose its spelling. Against a text column that counts."""
    return value.kind == "number" and f"{value.number:f}" != value.text


def _metric(assertion: MetricAssertion) -> str:
    metric, platform, columns = assertion.metric, assertion.entity.platform, _columns(assertion)
    x = ", ".join(columns)
    stem, _, form = metric.rpartition("_")
    if stem in _COUNTED:
        test = _COUNTED[stem].format(x=x)
        counted = f"SELECT COUNT(*) FROM {_rows(assertion, test)}"
        return counted if form == "count" else _share(assertion, test, _rows(assertion))
    if metric == "duplicate_count":
        rows = _rows(assertion, *(f"{column} IS NOT NULL" for column in columns if assertion.exclude_nulls))
        return f"SELECT COUNT(*) FROM (SELECT {x} FROM {rows} GROUP BY {x} HAVING COUNT(*) > 1) AS repeated"
    if metric not in _AGGREGATES:
        raise NotSupportedError(f"the standard has no metric like {metric}, and no query gives it on every platform.")
    query = f"SELECT {_AGGREGATES[metric].format(x=x, float=x and cast(x, 'double', platform))} FROM {_rows(assertion)}"
    return f"{query} HAVING {_is_not_nan(f'MAX({x})', platform)}" if metric == "min" else query
