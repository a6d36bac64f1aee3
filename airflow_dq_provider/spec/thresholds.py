"""Reads ``failure_threshold``, the one inside ``warn``, and ``limit``: the bounds on a number of failures."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, NamedTuple

from airflow_dq_provider.metrics.conditions import LEARNED, threshold_condition
from airflow_dq_provider.model.bounds import THRESHOLD_TYPES, Condition, Threshold, ThresholdType
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.values import is_whole
from airflow_dq_provider.spec.bounds import check_threshold_conditions
from airflow_dq_provider.spec.conditions import CONDITION
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.parsed import ParsedEntry
from airflow_dq_provider.spec.shapes import NUMBER, Record, Shape, child, choice

_NO_ROW_MAY_FAIL = Threshold()


class WrittenThreshold(NamedTuple):
    type: ThresholdType | None
    value: Decimal
    condition: Condition | None
    location: Location
    """That of the value or the condition."""

    def as_type(self, default: ThresholdType) -> Threshold:
        """Return the threshold, which has this type unless it states its own."""
        threshold = Threshold(self.value, self.type or default, self.condition)
        if threshold.percentage and not 0 <= self.value <= 100:
            message = f"a percentage runs from 0 to 100, and this is {self.value}. Give one in that range."
            raise invalid(self.location, message)
        if not threshold.percentage and (self.value < 0 or not is_whole(self.value)):
            message = "a count of rows is a whole number from 0 up. For a share, add 'type: percentage'."
            raise invalid(self.location, message)
        return threshold


def _threshold(values: dict[str, Any], node: Node) -> WrittenThreshold:
    condition = values.get("condition")
    location = child(node, "condition" if condition else "value").location
    if condition and "value" in values:
        raise invalid(location, "a threshold takes 'value', the most that may fail, or 'condition'. Keep one of them.")
    if condition and condition.operator == LEARNED:
        raise invalid(location, "a threshold cannot be learned. Use a metric, or 'type: aggregate', to count the rows.")
    return WrittenThreshold(values.get("type"), values.get("value", Decimal(0)), condition, location)


def _limit(node: Node, key: str) -> int:
    limit = NUMBER.read(node, key)
    if not is_whole(limit) or not 1 <= limit < 10**18:
        raise invalid(
            node.location, f"{key} is a whole number from 1 up, and this is {node}. Remove it to count every row."
        )
    return int(limit)


THRESHOLD = Record({"type": choice(THRESHOLD_TYPES), "value": NUMBER, "condition": CONDITION}).shape(_threshold)
LIMIT = Shape(_limit, NUMBER.schema).about("Report at most this number, even if more rows fail.")


def thresholds_of(entry: ParsedEntry) -> tuple[Threshold, Threshold | None]:
    """Return the entry's own threshold, and that of ``warn``."""
    values = entry.values
    own: WrittenThreshold | None = values.get("failure_threshold")
    threshold = own.as_type("count") if own else _NO_ROW_MAY_FAIL
    if threshold.percentage and "limit" in values:
        raise invalid(
            entry.at("limit"), "limit caps a count, so it cannot be used with a percentage threshold. Remove limit."
        )
    if threshold.type == "distinct_count" and not isinstance(values.get("field"), str):
        message = "distinct_count counts the values of one field. Write 'type: count' to count the rows."
        raise invalid(entry.inside("failure_threshold", "type").location, message)
    warn = (
        _of_one_type(values["warn"].as_type(threshold.type), threshold, entry.at("warn")) if "warn" in values else None
    )
    if threshold.condition or (warn and warn.condition):
        check_threshold_conditions(
            threshold_condition(threshold),
            warn and threshold_condition(warn),
            "percentage" if threshold.percentage else "count",
            (own.location if own else entry.at("warn"), entry.at("warn")),
        )
    elif warn:
        _require_lower(warn, threshold, entry.at("warn"))
    return threshold, warn


def _of_one_type(warn: Threshold, threshold: Threshold, location: Location) -> Threshold:
    if (warn.value or warn.condition) and warn.type != threshold.type:
        kind = threshold.type
        raise invalid(location, f"both thresholds must be of the same type. Give the one in warn 'type: {kind}' too.")
    return warn._replace(type=threshold.type)


def _require_lower(warn: Threshold, threshold: Threshold, location: Location) -> None:
    if not threshold.value:
        raise invalid(
            location,
            "one failing row already fails this assertion, so warn has no effect. "
            "Give it a 'failure_threshold' above that of warn, or write 'severity: warn' in place of warn.",
        )
    if warn.value >= threshold.value:
        raise invalid(
            location,
            f"warn allows {warn.value} and failure_threshold {threshold.value}, so warn has no effect. "
            "Give warn the lower one.",
        )
