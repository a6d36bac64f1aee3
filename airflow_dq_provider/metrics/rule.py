"""Describes an assertion's measured number and the condition on it, independently of how it is measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, cast

from airflow_dq_provider.metrics import conditions
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    Assertion,
    ComparisonAssertion,
    DmfAssertion,
    EachRowAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.bounds import Condition, Learned, Sensitivity
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.values import EXACT, as_datetime, counted, from_micros, parse_moment, to_micros
from airflow_dq_provider.model.zones import zone_of
from airflow_dq_provider.sql import quoting

_VALUES = "distinct values"
"""The unit of a row condition that counts those, and not rows."""


class RowWords(NamedTuple):
    """A row condition in words."""

    test: str
    """Such as "amount > 0"."""
    fault: str
    """Such as "amount should be > 0 and is not"."""


@dataclass(frozen=True, slots=True)
class Rule:
    """Everything needed to judge a measurement. History stores it, to judge the last results of a replaced DMF."""

    subject: str
    """What is measured. It is also the default name, which objects in Snowflake bear, so it must never change."""
    condition: Condition
    on_no_data: Status = Status.NO_DATA
    change: str | None = None
    suffix: str = ""
    learned: Learned | None = None
    unit: str = ""
    """The metric's, which limits what bounds can be learned."""
    row_words: RowWords | None = None
    warn: Condition | None = None
    from_last_pass: bool = False
    zone: str | None = None
    """Set if the number is a time in seconds since 1970, which messages show in this zone."""
    limit: int | None = None
    """Where the count stops."""

    def to_json(self) -> dict[str, Any]:
        optional = {
            "row_words": self.row_words and list(self.row_words),
            "calendar": self.learned and self.learned.calendar,
            "warn": self.warn and [self.warn.operator, [list(value) for value in self.warn.values]],
            "from_last_pass": self.from_last_pass,
            "zone": self.zone,
            "limit": self.limit,
        }
        return {
            "subject": self.subject,
            "operator": self.condition.operator,
            "values": [list(value) for value in self.condition.values],
            "on_no_data": self.on_no_data.value,
            "change": self.change,
            "suffix": self.suffix,
            "learned": self.learned and [*self.learned[:2], sorted(map(str, self.learned.skip_dates))],
            "unit": self.unit,
            **{name: value for name, value in optional.items() if value},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Rule:
        def condition(operator: str, values: list[list[Any]]) -> Condition:
            return Condition(operator, tuple(Value(*value) for value in values))

        how = stored["learned"]
        return cls(
            stored["subject"],
            condition(stored["operator"], stored["values"]),
            Status(stored["on_no_data"]),
            stored["change"],
            stored["suffix"],
            how and Learned(how[0], how[1], frozenset(map(date.fromisoformat, how[2])), stored.get("calendar")),
            stored["unit"],
            RowWords(*stored["row_words"]) if "row_words" in stored else None,
            condition(*stored["warn"]) if "warn" in stored else None,
            stored.get("from_last_pass", False),
            stored.get("zone"),
            stored.get("limit"),
        )

    def show(self, value: Decimal) -> str:
        return show_time(value, self.zone) if self.zone else quoting.number(value)

    def describe(self, condition: Condition) -> str:
        """Return its own condition, or that of ``warn``, in words."""
        if self.zone:
            condition = replace(condition, values=tuple(Value(self.show(n)) for n in conditions.numbers(condition)))
        return conditions.describe(condition)

    @property
    def most_allowed(self) -> Decimal | None:
        """The largest number of failures that passes, or None if the threshold is not of the form "at most"."""
        operator, numbers = self.condition.operator, conditions.numbers(self.condition)
        is_ceiling = operator == "less_than_or_equal_to" or (operator == "equal_to" and numbers == [Decimal(0)])
        return numbers[0] if is_ceiling else None

    def show_amount(self, value: Decimal) -> str:
        return f"{value.normalize(EXACT):,f}{self.suffix}"

    def show_rows(self, value: Decimal, total: int | None = None) -> str:
        """Such as "3 rows", "3 of 12 rows", "25% of 12 rows" or "2 distinct values"."""
        if self.unit == _VALUES:
            return counted(value, "distinct value")
        if total is not None:
            return f"{self.show_amount(value)} of {counted(total, 'row')}"
        return f"{self.show_amount(value)} of rows" if self.suffix else counted(value, "row")

    def __str__(self) -> str:
        if not self.row_words:
            return f"{self.subject} {self.describe(self.condition)}"
        if (allowed := self.most_allowed) is None:
            return f"{self.subject} {self.describe(self.condition)}{self.suffix}"
        return f"{self.row_words.test} in " + (f"all but {self.show_rows(allowed)}" if allowed else "every row")


def rule_of(assertion: Assertion) -> Rule:
    """Return how an assertion's number is judged. Under ``group_by``, that is the number of each group."""
    fields = _checked(assertion)
    if isinstance(assertion, FreshnessAssertion):
        subject = f"seconds since the latest {fields or 'change'}"
        warn = conditions.at_most(assertion.warn) if assertion.warn else None
        return Rule(subject, conditions.at_most(assertion.lookback or Decimal(0)), Status.FAIL, warn=warn)
    if isinstance(assertion, EachRowAssertion):
        return _row_rule(assertion, fields)
    if not isinstance(assertion, NumberAssertion):
        return Rule("columns that differ from the schema", conditions.at_most(Decimal(0)))
    subject, unit = _number_of(assertion)
    allowed = assertion.pass_on_no_data or (assertion.condition.operator == "is_null" and not assertion.change)
    condition, warn = assertion.condition, assertion.warn
    zone = assertion.timezone if has_times(condition) else None
    if zone:
        condition, warn = _in_seconds(condition, zone), warn and _in_seconds(warn, zone)
    return Rule(
        f"change in {subject}" if assertion.change else subject,
        condition,
        Status.PASS if allowed else Status.NO_DATA,
        assertion.change,
        "%" if "percentage" in (assertion.change, unit) or _is_relative(assertion) else "",
        assertion.learned,
        unit,
        None,
        warn,
        assertion.from_last_pass,
        zone,
        assertion.limit,
    )


def has_times(condition: Condition) -> bool:
    """Whether a condition on a number is written with dates or timestamps, as that of a minimum may be."""
    return any(value.number is None and parse_moment(value.text) for value in condition.values)


def _in_seconds(condition: Condition, zone: str) -> Condition:
    def seconds(value: Value) -> Value:
        if not (moment := parse_moment(value.text)):
            return value
        time = as_datetime(moment)
        micros = to_micros(time if time.tzinfo else time.replace(tzinfo=zone_of(zone)))
        return Value(quoting.number(Decimal(micros).scaleb(-6)))

    return replace(condition, values=tuple(map(seconds, condition.values)))


def show_time(seconds: Decimal, zone: str) -> str:
    try:
        local = from_micros(int(seconds.scaleb(6))).astimezone(zone_of(zone))
    except OverflowError:
        return f"{quoting.number(seconds)} seconds since 1970"
    return local.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")


def _checked(assertion: Assertion) -> str:
    """Return the checked columns, with the path inside them."""
    fields = ", ".join(map(str, assertion.fields))
    if not (assertion.reading and (path := assertion.reading.path_text)):
        return fields
    return f"{fields}{'' if path.startswith('[') else '.'}{path}"


def _row_rule(assertion: EachRowAssertion, fields: str) -> Rule:
    if isinstance(assertion, ExpressionAssertion):
        test = assertion.expression.one_line
        fault = f"{test} is false{'' if assertion.exclude_nulls else ' or null'}"
    else:
        assert isinstance(assertion, RowAssertion)
        fields = f"({fields})" if len(assertion.fields) > 1 else fields
        value, condition = f"length of {fields}" if assertion.of_length else fields, assertion.condition
        nulls_fail = not assertion.exclude_nulls and condition.operator not in conditions.NULL_TESTS
        test = f"{value} {conditions.describe(condition)}"
        fault = f"{value} {conditions.describe_fault(condition)}{', or is null' if nulls_fail else ''}"
    of_values = assertion.threshold.type == "distinct_count"
    return Rule(
        f"{'values' if of_values else 'rows'} failing [{test}]",
        conditions.threshold_condition(assertion.threshold),
        suffix="%" if assertion.threshold.percentage else "",
        unit=_VALUES if of_values else "",
        row_words=RowWords(test, fault),
        warn=None if assertion.warn is None else conditions.threshold_condition(assertion.warn),
        limit=assertion.limit,
    )


def _number_of(assertion: NumberAssertion) -> tuple[str, str]:
    """What to call the number, and its unit where that is known."""
    fields = _checked(assertion)
    of_fields = f" of {fields}" if fields else ""
    match assertion:
        case MetricAssertion(percentile=Decimal() as percentile):
            return f"percentile {quoting.number(percentile)}{of_fields}", METRICS[assertion.metric].unit
        case MetricAssertion(period=str() as period):
            return f"missing {period}s{of_fields}", METRICS[assertion.metric].unit
        case MetricAssertion():
            return f"{assertion.metric}{of_fields}", METRICS[assertion.metric].unit
        case AggregateAssertion():
            return assertion.expression.one_line, ""
        case DmfAssertion():
            return f"{assertion.function.name}{of_fields}", "count" if assertion.system_name.endswith("_COUNT") else ""
        case ComparisonAssertion():
            return _difference_of(assertion, fields), "count" if assertion.compares == "key" else ""
        case SqlAssertion(returns_rows=True):
            return "failing rows", "count"
    return "query result", ""


def _difference_of(comparison: ComparisonAssertion, fields: str) -> str:
    # The other table goes by its last part, which is the same in every environment.
    ours, theirs = comparison.ours, comparison.theirs
    other = "the other rows" if theirs.entity.urn == ours.entity.urn else str(theirs.entity.table.name)
    if comparison.compares == "key":
        return f"keys whose rows differ from {other}"
    if comparison.compares == "distribution":
        return f"difference in the distribution of {fields} compared with {other}"
    return f"difference in {_number_of(ours)[0]} compared with {other}"


def _is_relative(assertion: NumberAssertion) -> bool:
    return isinstance(assertion, ComparisonAssertion) and assertion.percentage


def stricter(rule: Rule) -> Rule:
    """Return the rule with its ``warn`` bound in place of its own."""
    assert rule.warn
    learned = None
    if rule.warn.operator == conditions.LEARNED:
        learned = (rule.learned or Learned())._replace(sensitivity=cast("Sensitivity", rule.warn.values[0].text))
    return replace(rule, condition=rule.warn, learned=learned, warn=None)
