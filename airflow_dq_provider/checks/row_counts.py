"""Counts the rows that each assertion looked at, in the scan that measures it, and warns where there were none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.catalog import COPIES, METRICS
from airflow_dq_provider.metrics.measure import considered
from airflow_dq_provider.metrics.scope import Scope
from airflow_dq_provider.model.assertion import (
    Assertion,
    DmfAssertion,
    EachRowAssertion,
    MetricAssertion,
    NumberAssertion,
)
from airflow_dq_provider.model.problems import Problem, warning

_HUGE = Decimal(10) ** 30


class RowCounts(NamedTuple):
    kept: int | None
    """The rows that the filter and the partition keep. None if only those with a value were counted."""
    considered: int
    """Those of them that the assertion does not pass over for being NULL."""


class RowCounters(NamedTuple):
    """The aggregates that give ``RowCounts``."""

    kept: str | None
    considered: str

    def read(self, values: Mapping[str, Any]) -> RowCounts:
        return RowCounts(int(values[self.kept] or 0) if self.kept else None, int(values[self.considered] or 0))


def counters_for(assertion: Assertion, scope: Scope) -> RowCounters:
    """Assertions with the same filter and column get the same aggregates, which a statement selects only once."""
    if not isinstance(assertion, EachRowAssertion):
        return RowCounters(scope.count(), scope.count())
    count = considered(assertion, scope)
    is_plain = len(scope.operands) == 1 and not scope.own_filter and not scope.unreadable
    if count == scope.count() or not is_plain or assertion.threshold.percentage:  # A percentage has this very divisor.
        return RowCounters(scope.count(), count)
    # Most columns also have a check for NULLs, and engines compute the same aggregate only once.
    return RowCounters(scope.count(), f"({scope.count()} - {scope.count(f'{scope.column} IS NULL')})")


def counters_of_copies(assertion: MetricAssertion, scope: Scope) -> RowCounters:
    """For a metric of repeated values, whose one scan has every value and not only the repeated ones."""
    rows = f"SUM({COPIES})"
    return RowCounters(None if assertion.exclude_nulls and not scope.skips_nulls else rows, rows)


def no_rows_warnings(counts: Iterable[tuple[Assertion, RowCounts]], partition: str | None) -> Iterator[Problem]:
    """Yield a warning for each partition, table, filter or column that left an assertion nothing to look at."""
    by_table: dict[str, list[tuple[Assertion, RowCounts]]] = defaultdict(list)
    for assertion, count in counts:
        if not count.considered:
            by_table[assertion.entity.label].append((assertion, count))
    for table, empty in by_table.items():
        unexpected = [(assertion, count) for assertion, count in empty if not _needs_no_warning(assertion, partition)]
        causes: dict[Problem, list[Assertion]] = defaultdict(list)
        if unexpected and any(count.kept == 0 and not _chooses_rows(assertion) for assertion, count in empty):
            cause = f"the partition ({partition}) keeps no rows of {table}" if partition else f"{table} has no rows"
            advice = "" if any(_is_volume(a) for a, _ in empty) else " To block on that, add a volume assertion."
            problem = warning(unexpected[0][0].at("entity"), f"{cause}, so no row was checked.{advice}")
            causes[problem] = [assertion for assertion, _ in unexpected]
        else:
            for assertion, count in unexpected:
                causes[_warning(assertion, count, partition)].append(assertion)
        yield from (_with_advice(problem, assertions) for problem, assertions in causes.items())


def _warning(assertion: Assertion, count: RowCounts, partition: str | None) -> Problem:
    table = f"{assertion.entity.label}{f' in the partition ({partition})' if partition else ''}"
    if time_key := "window" if assertion.window else "per" if assertion.per else None:
        table = f"{table} in the {'window' if assertion.window else 'latest whole period'}"
    if count.kept == 0 and time_key:
        kept = " that filters keeps" if assertion.filter else ""
        return warning(assertion.at(time_key), f"there are no rows of {table}{kept}, so no row was checked.")
    if count.kept == 0:
        message = f"filters keeps no rows of {table}, so no row was checked. Look at its spelling and letter case."
        return warning(assertion.at("filters"), message)
    kept, fields = " that filters keeps" if assertion.filter else "", " and ".join(map(str, assertion.fields))
    if not fields:
        message = f"the expression is NULL for every row of {table}{kept}, so no row was checked."
        return warning(assertion.at("expression"), message)
    if assertion.reading and assertion.reading.path:
        fields = f"{fields} at {assertion.reading.path_text}"
    location = assertion.at("filters", "field") if count.kept is None else assertion.at("field")
    return warning(location, f"no row of {table}{kept} has a value in {fields}, so no row was checked.")


def _with_advice(problem: Problem, assertions: Iterable[Assertion]) -> Problem:
    """Advise ``on_no_data: pass`` only where it can change no verdict. A percentage change from 0 is ``no_data``."""
    if any(isinstance(one, NumberAssertion) and one.change == "percentage" for one in assertions):
        return problem
    return warning(problem.location, f"{problem.message} If that is expected, write 'on_no_data: pass' in the entry.")


def _chooses_rows(assertion: Assertion) -> bool:
    return bool(assertion.filter or assertion.window or assertion.per)


def _is_volume(assertion: Assertion) -> bool:
    return isinstance(assertion, MetricAssertion) and not assertion.fields


def _needs_no_warning(assertion: Assertion, partition: str | None) -> bool:
    """Whether having no rows is allowed for, is hoped for, or is the very thing that the result says."""
    if assertion.pass_on_no_data or _is_no_data_without_rows(assertion):
        return True
    if not (isinstance(assertion, MetricAssertion) and _is_volume(assertion)):
        return False
    if assertion.filter:  # Under a ceiling, the filter picks out bad rows, and a healthy table has none.
        lowest = {None: Decimal(0), "percentage": Decimal(-100), "absolute": -_HUGE}[assertion.change]
        return _is_capped(assertion, lowest, _HUGE)
    return not partition or (not assertion.change and _is_capped(assertion, Decimal(0), Decimal(1)))


def _is_no_data_without_rows(assertion: Assertion) -> bool:
    if isinstance(assertion, DmfAssertion):
        return assertion.system_name.endswith("_PERCENT")
    return isinstance(assertion, MetricAssertion) and not METRICS[assertion.metric].zero_on_no_rows


def _is_capped(assertion: NumberAssertion, low: Decimal, high: Decimal) -> bool:
    """Whether its condition holds at ``low`` and no longer at ``high``."""
    return conditions.holds(assertion.condition, low) and not conditions.holds(assertion.condition, high)
