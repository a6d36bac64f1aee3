"""An assertion as rules under ``quality``: a metric of the standard's library where there is one, and else a query."""

from __future__ import annotations

import re
from typing import Any

from airflow_dq_provider.metrics.conditions import NULL_TESTS, OPERATORS, numbers, threshold_condition
from airflow_dq_provider.model.assertion import (
    Assertion,
    EachRowAssertion,
    MetricAssertion,
    NumberAssertion,
    RowAssertion,
)
from airflow_dq_provider.model.bounds import Condition
from airflow_dq_provider.model.slices import Value
from airflow_dq_provider.model.values import parse_moment
from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.spec.importers.odcs.export_queries import is_padded, query_of
from airflow_dq_provider.spec.importers.odcs.operators import COMPARISONS
from airflow_dq_provider.spec.importers.odcs.patterns import literal
from airflow_dq_provider.spec.importers.odcs.placeholders import PLACEHOLDER

Rule = dict[str, Any]
_OPERATOR_KEYS = {ours: theirs for theirs, ours in COMPARISONS.items()}
_METRICS = {"row": "rowCount", "null": "nullValues", "duplicate": "duplicateValues"}
"""By the first word of our metric, which is a count or a percentage."""
_NOT_BLANK = "[^\\x09-\\x0D \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"


def rules_of(assertion: Assertion) -> list[Rule]:
    """Return the rules that together say what the assertion does. The standard gives each rule one operator."""
    if not isinstance(assertion, (NumberAssertion, EachRowAssertion)):
        raise NotSupportedError(f"the standard has nothing like this {assertion.type} assertion.")
    measured = _library_metric(assertion) or _sql(assertion)
    if isinstance(assertion, EachRowAssertion):
        condition, warn = (one and threshold_condition(one) for one in (assertion.threshold, assertion.warn))
    else:
        condition, warn = assertion.condition, assertion.warn
    assert condition
    severity = {"severity": "warning"} if assertion.severity == "warn" else {}
    rules = [{"name": assertion.name, **measured, **operator, **severity} for operator in _operators(condition)]
    for operator in _operators(warn) if warn else ():
        rules.append({"name": f"{assertion.name} (warning)", **measured, **operator, "severity": "warning"})
    return rules


def _sql(assertion: Assertion) -> Rule:
    texts = [fragment.text for fragment in assertion.sql]
    texts += [value.text for value in assertion.condition.values] if isinstance(assertion, RowAssertion) else []
    if any(PLACEHOLDER.search(text) or re.search(r"[${]\{", text) for text in texts):
        raise NotSupportedError("its text holds something in braces, which a contract would take for a placeholder.")
    return {"type": "sql", "query": query_of(assertion)}


def _library_metric(assertion: Assertion) -> Rule | None:
    if assertion.filter:
        return None
    if isinstance(assertion, MetricAssertion) and not assertion.exclude_nulls:
        stem, _, form = assertion.metric.rpartition("_")
        if stem in _METRICS:
            return {"metric": _METRICS[stem], **({"unit": "percent"} if form == "percentage" else {})}
    if not isinstance(assertion, RowAssertion) or assertion.of_length:
        return None
    considers_all = not assertion.exclude_nulls or assertion.condition.operator in NULL_TESTS
    kind = assertion.threshold.type
    if kind == "distinct_count" or (kind == "percentage" and not considers_all):
        return None
    found = _failing_values(assertion)
    return found and {**found, **({} if kind == "count" else {"unit": "percent"})}


def _failing_values(assertion: RowAssertion) -> Rule | None:
    condition = assertion.condition
    if condition.operator == "is_not_null":
        return {"metric": "nullValues"}
    values = list(map(written_value, condition.values))
    if not assertion.exclude_nulls:
        if condition.operator in ("not_in", "not_equal_to"):
            return {"metric": "missingValues", "arguments": {"missingValues": [None, *values]}}
        return None
    if condition.operator in ("in", "equal_to"):
        return {"metric": "invalidValues", "arguments": {"validValues": values}}
    pattern = _pattern(condition)
    return {"metric": "invalidValues", "arguments": {"pattern": pattern}} if pattern else None


def written_value(value: Value) -> Any:
    if value.kind == "boolean":
        return value.text.lower() == "true"
    return value.text if value.kind == "text" or is_padded(value) else value.number


def _pattern(condition: Condition) -> str | None:
    """The standard's patterns match anywhere in a value."""
    text = condition.values[0].text if condition.values else ""
    if condition.operator.endswith("_regex") and re.search(r"\[:\w+:\]", text):
        raise NotSupportedError("the standard's patterns have no classes such as [:alpha:]. Write ranges such as A-Z.")
    whole = text.removeprefix("^")
    whole = whole.removesuffix("$") if re.search(r"(?<!\\)\$\Z", whole) else whole
    return {
        "matches_regex": f"^({text})$" if "|" in text else f"^{whole}$",
        "contains_regex": text or "^",
        "contains": literal(text) or "^",
        "starts_with": f"^{literal(text)}",
        "ends_with": f"{literal(text)}$",
        "not_blank": _NOT_BLANK,
    }.get(condition.operator)


def one_sided(condition: Condition) -> list[tuple[str, Value]]:
    """Return a comparison, or the two that a range is made of, as operators and their values."""
    row = OPERATORS[condition.operator]
    name = row.on_length or condition.operator
    if name.startswith("between"):
        ends = zip(("min", "max"), ("greater_than", "less_than"), condition.values, strict=True)
        return [(side if end in row.excluded else f"{side}_or_equal_to", value) for end, side, value in ends]
    return [(name, condition.values[0])] if name in _OPERATOR_KEYS else []


def _operators(condition: Condition) -> list[Rule]:
    """A range is two rules, since tools disagree on whether ``mustBeBetween`` includes its ends."""
    name, limits = condition.operator, numbers(condition)
    if any(value.number is None and parse_moment(value.text) for value in condition.values):
        raise NotSupportedError("the standard's operators take numbers, and this condition has a date.")
    if name in OPERATORS and (sides := one_sided(condition)):
        return [{_OPERATOR_KEYS[side]: value.number} for side, value in sides]
    if name in ("is_true", "is_false"):
        return [{"mustNotBe" if name == "is_true" else "mustBe": 0}]
    if name == "not_in" or (name == "in" and len(limits) == 1):
        return [{"mustBe" if name == "in" else "mustNotBe": limit} for limit in limits]
    if name.startswith("not_between") and len(OPERATORS[name].excluded) == 2:
        return [{"mustNotBeBetween": limits}]
    raise NotSupportedError(f"the standard has no operator like this {name.partition('_excluding')[0]}.")
