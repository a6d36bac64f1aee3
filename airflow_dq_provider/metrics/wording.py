"""An assertion's whole rule, and a result's failing groups, in words. DataHub, OpenLineage and the page share them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from airflow_dq_provider.metrics.rule import Rule, rule_of, stricter
from airflow_dq_provider.model.assertion import (
    Assertion,
    ComparisonAssertion,
    EachRowAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    MetricAssertion,
    NumberAssertion,
    SchemaAssertion,
)
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.result import Group, Status, Verdict
from airflow_dq_provider.model.slices import Grouping, ReadAs, TimeWindow
from airflow_dq_provider.model.values import counted, describe_duration, join_names


def with_details(rule: str, assertion: Assertion) -> str:
    """Return a rule followed by what else decides its verdict, such as "row_count > 0; in each group by region"."""
    return "; ".join([rule, *_rows(assertion), *_measuring(assertion), *_judging(assertion)])


def describe_warning(assertion: Assertion) -> str | None:
    """Return the assertion's ``warn`` bound in words, if it has one."""
    if isinstance(assertion, SchemaAssertion):
        return str(assertion.warn) if assertion.warn else None
    if not (
        isinstance(assertion, (EachRowAssertion, NumberAssertion, FreshnessAssertion)) and assertion.warn is not None
    ):
        return None
    rule = stricter(rule_of(assertion))
    return f"{rule}, at {rule.learned.sensitivity} sensitivity" if rule.learned else str(rule)


def describe_groups(assertion: Assertion, verdict: Verdict, most: int) -> list[str]:
    """Return a line for each of the worst groups, such as "'EU': 12", and one that counts the rest."""
    if not verdict.groups:
        return []
    from airflow_dq_provider.metrics.grouping import describe_key

    rule, listed = rule_of(assertion), verdict.groups[:most]
    lines = [f"{describe_key(group.key)}: {_outcome(assertion, rule, group)}" for group in listed]
    rest = int(verdict.value or 0) - len(listed)
    return [*lines, f"and {rest:,} more"] if rest > 0 else lines


def _outcome(assertion: Assertion, rule: Rule, group: Group) -> str:
    if group.value is None:
        return {Status.ERROR: "error", Status.NO_DATA: "no data"}.get(group.status, "no value")
    if isinstance(assertion, FreshnessAssertion):
        unit = next((size for size in (86400, 3600, 60) if group.value >= 2 * size), 1)
        return f"last changed {describe_duration(group.value // unit * unit)} before the check"
    return f"{rule.show(group.value)}{rule.suffix}"


def _rows(assertion: Assertion) -> Iterator[str]:
    if per := assertion.per:
        yield f"in the latest whole {per.period} of {_read(per.field, per.read_as)} ({assertion.timezone})"
    if assertion.window:
        yield f"in {_window(assertion.window)}"
    if assertion.groups:
        yield _groups(assertion.groups)


def _measuring(assertion: Assertion) -> Iterator[str]:
    if assertion.reading and assertion.reading.read_as:
        yield f"read as {assertion.reading.read_as}"
    if isinstance(assertion, FreshnessAssertion) and (own := assertion.expression or assertion.query):
        yield f"by the time {own.one_line}"
    if isinstance(assertion, ComparisonAssertion):
        yield from _comparison(assertion)
    metric = assertion.ours if isinstance(assertion, ComparisonAssertion) else assertion
    if isinstance(metric, MetricAssertion):
        if metric.exclude_nulls:
            yield "leaving out rows with a NULL"
        if metric.period:
            yield f"with {metric.period}s in {metric.timezone}"
    elif isinstance(assertion, ExpressionAssertion) and not assertion.exclude_nulls:
        yield "NULL fails"
    if isinstance(assertion, EachRowAssertion) and assertion.threshold.type == "percentage_of_all_rows":
        yield "as a percentage of all rows"
    if assertion.limit:
        yield f"counting up to {assertion.limit:,}"


def _judging(assertion: Assertion) -> Iterator[str]:
    if isinstance(assertion, NumberAssertion) and assertion.from_last_pass:
        yield "compared with the latest value that passed"
    if isinstance(assertion, FreshnessAssertion) and assertion.calendar and assertion.cron:
        yield f"except on the holidays of {assertion.calendar}"
    elif assertion.learned and assertion.learned.calendar:
        yield f"allowing for the holidays of {assertion.learned.calendar}"


def _comparison(comparison: ComparisonAssertion) -> Iterator[str]:
    ours, theirs, length = comparison.ours, comparison.theirs, comparison.key_length
    if comparison.compares == "key":
        others = ours.fields[length:]
        yield f"by the key {_listed(ours.fields[:length])}" + (f", comparing {_listed(others)}" if others else "")
    words = f"against {theirs.entity.table}"
    if theirs.fields != ours.fields:
        words += f" ({_listed(theirs.fields)})"
    if theirs.entity.platform != ours.entity.platform:
        words += f" on {theirs.entity.platform}"
    if theirs.filter:
        words += f" where {theirs.filter.text}"
    yield f"{words}, in {_window(theirs.window)}" if theirs.window else words
    if comparison.percentage:
        yield "as a percentage of the other side"


def _window(window: TimeWindow) -> str:
    length, column = describe_duration(window.last), _read(window.field, window.read_as)
    if window.offset:
        return f"the {length} of {column} up to {describe_duration(window.offset)} ago"
    return f"the last {length} of {column}"


def _groups(groups: Grouping) -> str:
    words = f"in each group by {_listed(groups.fields)}"
    if groups.min_rows > 1:
        words += f" with at least {counted(groups.min_rows, 'row')}"
    keys = [", ".join("NULL" if value is None else str(value) for value in key) for key in groups.expected]
    expected = join_names(keys if len(groups.fields) == 1 else [f"({key})" for key in keys])
    return f"{words}, expecting {expected}" if expected else words


def _read(column: Name, read_as: ReadAs | None) -> str:
    return f"{column} read as {read_as}" if read_as else str(column)


def _listed(names: Sequence[Name]) -> str:
    return ", ".join(map(str, names))
