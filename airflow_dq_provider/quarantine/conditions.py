"""The query that gives each row of a table the names of the row conditions that it breaks."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.writers.split import Split
from airflow_dq_provider.metrics.binding import BoundAssertion, bind_all, sharing_sources, tables_of
from airflow_dq_provider.metrics.measure import failing_expression, failing_test, reference_join, table_scope
from airflow_dq_provider.metrics.reading import any_of
from airflow_dq_provider.metrics.scope import filtered
from airflow_dq_provider.model.assertion import Assertion, EachRowAssertion, ExpressionAssertion, RowAssertion
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.sql.dialect import Dialect

FAILED_COLUMN = "dq_failed"


def why_not_applied(assertion: Assertion) -> str | None:
    """Return None if a row that breaks the assertion is a bad row."""
    if not isinstance(assertion, EachRowAssertion):
        return "it is not a condition on each row"
    return None if assertion.severity == "error" else "its severity is warn"


def row_conditions(assertions: Iterable[Assertion], table: str) -> list[Assertion]:
    """Return those that decide which rows are bad. With none, every row would be called good, so that is an error."""
    if conditions := [one for one in assertions if not why_not_applied(one)]:
        return conditions
    raise invalid(
        None,
        f"{table} has no row condition of severity error, so nothing says which of its rows are bad. Add an assertion "
        "of type row, or one of type field with a condition such as is_not_null and no metric.",
    )


def bind_conditions(conditions: Sequence[Assertion], adapter: Adapter) -> list[BoundAssertion]:
    """Raise unless every one can be evaluated, since the rows that break it would otherwise be called good."""
    bindings = bind_all(conditions, adapter.catalog(tables_of(conditions)))
    if failed := [*bindings.missing, *bindings.mistyped]:
        reasons = (f"{why.location}: '{one.name}' cannot be evaluated: {why.message}" for one, why in failed)
        raise ServiceError("\n".join(reasons), retryable=False)
    return sharing_sources(bindings.bound)


def split_of(conditions: Sequence[BoundAssertion], now: datetime, partition: str | None = None) -> Split:
    """Return the query that reads the table once and marks its bad rows. The conditions are all on that table."""
    sql, table = conditions[0].dialect, conditions[0].table
    if taken := [name for name in table.columns if name.lower() == FAILED_COLUMN]:
        raise invalid(
            None,
            f"{conditions[0].assertion.entity.label} has a column {taken[0]} already, and the bad rows need that name. "
            "Quarantine a view or a query that renames it or leaves it out.",
        )
    tests, joins = defaultdict[str, list[str]](list), dict[str, None]()
    for bound in conditions:
        test, join = _breaks(bound, now)
        tests[bound.assertion.name].append(test)
        joins |= {join: None} if join else {}
    flags = dict(zip(tests, _unused_names(table.columns), strict=False))
    flagged = ",\n".join(f"{_joined('OR', tests[name])} AS {flag}" for name, flag in flags.items())
    failed = sql.platform.fold(FAILED_COLUMN)

    def marked(source: str, condition: str | None, *extra_columns: str) -> str:
        columns = ", ".join(map(sql.quoted, [*table.columns, *extra_columns]))
        rows = filtered("\n".join([source, *joins]), condition)
        inner = sql.subquery(f"\nSELECT {columns},\n{flagged}\nFROM {rows}\n")
        return f"SELECT {columns}, {_json_list(sql, flags)} AS {sql.quoted(failed)}\nFROM {inner}"

    def on_copy(copy: str, key: str) -> str:
        return marked(f"({copy}) AS {sql.quoted(table.name.name)}", None, key)

    return Split(
        query=marked(sql.table(table), partition),
        columns=list(table.columns),
        failed=failed,
        partition=partition,
        source=filtered(sql.table(table), partition),
        query_on_copy=on_copy if all(map(_means_the_same_on_a_copy, conditions)) else None,
    )


def unknown_columns(fragment: Fragment, bound: BoundAssertion) -> list[Name]:
    """Return the names, outside its subqueries, that some SQL uses as columns and the table does not have."""
    columns, fold = list(bound.table.columns), bound.dialect.platform.fold
    names = (one.parts for one in fragment.mentions if one.kind == "column" and not one.nested)
    return [parts[-1] for parts in names if not any(part.pick(columns, fold) for part in parts)]


def _means_the_same_on_a_copy(bound: BoundAssertion) -> bool:
    """Whether the user's SQL reads only single columns. A subquery or a whole row could depend on the table itself."""
    assertion = bound.assertion
    fragments = (assertion.filter, assertion.expression if isinstance(assertion, ExpressionAssertion) else None)
    return not any(one.has_query or unknown_columns(one, bound) for one in fragments if one)


def _unused_names(columns: Iterable[str]) -> Iterator[str]:
    """Yield names for the tests' outcomes. If a column had the same name, it could be read in a test's place."""
    taken = {name.upper() for name in columns}
    return (name for at in count() if (name := f"DQ_BROKE_{at}") not in taken)


def _breaks(bound: BoundAssertion, now: datetime) -> tuple[str, str | None]:
    """Return the test that is true of the rows which ``check`` would count, and any join that it needs.

    A row whose time cannot be read for ``window`` or ``per`` is one of them, since ``check`` could not pass with it.
    """
    assertion, scope, join = bound.assertion, table_scope(bound, now, shared=True), None
    if isinstance(assertion, RowAssertion):
        reference = bound.reference if bound.dialect.joins_references else None
        join, found = reference_join(reference, scope) if reference else (None, None)
        test = failing_test(assertion, bound, scope, found)
    else:
        assert isinstance(assertion, ExpressionAssertion)
        test = failing_expression(assertion, replace(scope, holds=bound.predicate))
    # The filter is in a CASE, because it may guard the test from an error.
    return scope.kept(any_of(f"({test})", scope.unplaced) or ""), join


def _json_list(sql: Dialect, flags: dict[str, str]) -> str:
    """Return SQL for the names whose flags are true, or NULL if there are none."""
    elements = [
        f"CASE WHEN {flag} THEN {sql.text(', ' + json.dumps(name, ensure_ascii=False))} ELSE '' END"
        for name, flag in flags.items()
    ]
    listed = f"'[' || SUBSTRING({_joined('||', elements)}, 3) || ']'"
    return sql.as_text(f"CASE WHEN {_joined('OR', list(flags.values()))} THEN {listed} END")


def _joined(operator: str, operands: Sequence[str]) -> str:
    """Bracket the operands in halves, since platforms limit how deep an expression may be."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    return f"({_joined(operator, operands[:half])} {operator} {_joined(operator, operands[half:])})"
