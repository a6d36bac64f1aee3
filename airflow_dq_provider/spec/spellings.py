"""What to tell someone who writes a key in the wrong place, or spells it as dbt, Soda or Deequ does."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.shapes import Shape


def _by_spelling(advice: Mapping[str, str]) -> dict[str, str]:
    return {_folded(word): text for words, text in advice.items() for word in words.split()}


def _folded(word: str) -> str:
    return re.sub(r"[\s_-]", "", word).lower()


_ONE_OF = "'condition: {type: in, value: [...]}'"
_REFERENCES = "'condition: {type: references, entity: ..., field: ...}'"
_TYPES = _by_spelling(
    {
        "unique uniqueness is_unique unique_key unique_combination_of_columns duplicate duplicates duplicate_count": (
            "Write 'use: unique' in place of the type."
        ),
        "not_null is_not_null is_complete completeness missing": "Write 'use: not_null' in place of the type.",
        "primary_key is_primary_key": "Write 'use: primary_key' in place of the type.",
        "not_empty_table": "Write 'use: not_empty_table' in place of the type.",
        "accepted_values valid_values is_contained_in invalid": f"Write 'type: field' with {_ONE_OF}.",
        "accepted_range range": "Write 'type: field' with 'condition: {type: between, min: ..., max: ...}'.",
        "relationships relationship reference references foreign_key": f"Write 'type: field' with {_REFERENCES}.",
        "expression expression_is_true satisfies compliance rows": "Write 'type: row' with 'expression'.",
        "failed_rows failing_rows singular": "Write 'type: sql' with 'failing_rows'.",
        "row_count count size has_size": "Write 'type: volume'.",
        "column metric": "Write 'type: field'.",
        "recency": "Write 'type: freshness'.",
        "equal_rowcount cross reconciliation compare": "Write 'type: comparison' with 'metric' and 'against'.",
        "equality diff rows_diff dataset_match": "Write 'type: comparison' with 'key', 'fields' and 'against'.",
        "distribution drift": "Write 'type: comparison' with 'metric: distribution', 'field' and 'against'.",
        "anomaly anomaly_detection anomaly_score": "Write 'type: volume' or 'field' with 'condition: {type: learned}'.",
    }
)
_METRICS = _by_spelling(
    {
        "avg average": "Write 'mean'.",
        "minimum": "Write 'min'.",
        "maximum": "Write 'max'.",
        "std stdev stddev_samp standard_deviation": "Write 'stddev'.",
        "missing_count": "Write 'null_count'.",
        "missing_percent completeness": "Write 'null_percentage', which runs from 0 to 100 and counts the NULLs.",
        "distinct distinct_count count_distinct approx_count_distinct cardinality": "Write 'unique_count'.",
        "distinctness": "Write 'unique_percentage', which runs from 0 to 100.",
        "invalid_count invalid_percent": "Leave out the metric, and give a condition for each row's value.",
        "quantile approx_quantile": "Write 'metric: percentile' with 'percentile', which runs from 0 to 100.",
        "gaps missing_days missing_dates": "Write 'metric: missing_period_count' with 'period: day'.",
        "count size row_count": "To count rows, write 'type: volume', or 'metric: row_count' in a comparison.",
        "distribution drift ks psi": "Write 'type: comparison' with 'metric: distribution' and 'against'.",
    }
)
_PERCENTILE = re.compile(r"(?:p|percentile)(\d{1,2}(?:\.\d+)?|100)")
_CONDITIONS = _by_spelling(
    {
        "unique is_unique": "Write 'use: unique' in place of the type and the condition.",
        "accepted_values valid_values one_of is_in in_set": "Write 'in'.",
        "relationships foreign_key exists_in": "Write 'references'.",
        "regex_search search": "Write 'contains_regex'.",
        "regex matches pattern valid_regex has_pattern": "Write 'matches_regex'.",
        "range accepted_range": "Write 'between'.",
        "anomaly anomaly_detection auto": "Write 'learned'.",
        "= == eq equals": "Write 'equal_to'.",
        "!= <> ne": "Write 'not_equal_to'.",
        "> gt": "Write 'greater_than'.",
        ">= ge gte at_least": "Write 'greater_than_or_equal_to'.",
        "< lt": "Write 'less_than'.",
        "<= le lte at_most": "Write 'less_than_or_equal_to'.",
    }
)
KEY_ADVICE = {
    word: advice
    for words, advice in {
        "table model dataset": "Write 'entity'.",
        "column column_name columns combination_of_columns": "Write 'field'.",
        "where row_condition": "Write 'filters'.",
        "query": "Write 'statement' for a query that returns a number, or 'failing_rows' for one that returns rows.",
        "fail_query failed_rows": "Write 'failing_rows'.",
        "group_by_columns partition_by segment_by dimensions": "Write 'group_by'.",
        "compare_model compare_to": "Write 'against'.",
        "warn_if warn_after warning": "Write 'warn', with a stricter 'condition' or 'failure_threshold' inside it.",
        "error_if fail mostly threshold": "Write 'condition', or 'failure_threshold' for the rows that may fail.",
        "values valid_values": f"Write {_ONE_OF}.",
        "rule": "Write 'use'.",
    }.items()
    for word in words.split()
}
"""By the key that someone may try."""


def _advising(shape: Shape, advice_for: Callable[[str], str | None]) -> Shape:
    def read(node: Node, key: str) -> object:
        try:
            return shape.read(node, key)
        except InvalidInputError:
            if isinstance(node.value, str) and (advice := advice_for(_folded(node.value))):
                raise invalid(node.location, f"unknown {key} {node}. {advice}") from None
            raise

    return Shape(read, shape.schema)


def _metric_advice(word: str) -> str | None:
    if match := _PERCENTILE.fullmatch(word):
        return f"Write 'metric: percentile' with 'percentile: {match[1]}'."
    return _METRICS.get(word)


def with_type_advice(shape: Shape) -> Shape:
    return _advising(shape, _TYPES.get)


def with_metric_advice(shape: Shape) -> Shape:
    return _advising(shape, _metric_advice)


def with_condition_advice(shape: Shape) -> Shape:
    return _advising(shape, _CONDITIONS.get)


_KINDS = {
    "field": "a field assertion without a metric",
    "field metric": "a field metric",
    "sql": "a sql assertion with a statement",
    "sql with failing_rows": "a sql assertion with failing_rows",
    "comparison": "a comparison of a field metric",
    "comparison of row counts": "a comparison of row counts",
    "comparison of distributions": "a comparison of distributions",
    "comparison by key": "a comparison by key",
}
_ON_A_NUMBER = "It needs a measured number, such as a volume or a metric. Add a metric, or remove it."
_FOR_LEARNING = "Only freshness assertions and learned conditions take it. Remove it."
_ONE_PART = "Remove it, and choose the rows with 'filters'."
_MISPLACED: dict[tuple[str, str], str] = {
    ("skip_dates", ""): _FOR_LEARNING,
    ("calendar", ""): _FOR_LEARNING,
    ("sensitivity", ""): "Write it inside the condition, as in {type: learned, sensitivity: high}.",
    ("change_type", "field"): _ON_A_NUMBER,
    ("baseline", "field"): _ON_A_NUMBER,
    ("percentile", "field"): "Add 'metric: percentile', or remove it.",
    ("period", ""): "It is for 'metric: missing_period_count'. To judge the latest period, write it inside 'per'.",
    ("failure_threshold", ""): "It is for assertions that count failing rows. Put the limit in 'condition'.",
    ("field_transform", "field metric"): "Use the metric min_length or max_length, or remove it.",
    ("expression", ""): "Write 'type: row' to test each row with it, 'type: aggregate' to measure it, or 'filters'.",
    ("condition", "row"): "The expression is the condition. To let some rows fail it, write 'failure_threshold'.",
    ("condition", "sql with failing_rows"): "To allow some rows, write 'failure_threshold: {value: 10}'.",
    ("statement", "sql with failing_rows"): "Keep one of the two queries.",
    ("field", "row"): "Name the columns in the expression, and remove 'field'.",
    ("field", "volume"): "Write 'type: field' to measure a column, or remove it.",
    ("field", "freshness"): "Write 'last_modified_field'.",
    ("field", "comparison by key"): "List the columns to compare in 'fields'.",
    ("field", "comparison of row counts"): "Choose a field metric, or remove it.",
    ("fields", "field"): "Write 'field'.",
    ("fields", "field metric"): "Write 'field'.",
    ("fields", "comparison"): "Write 'field', or give 'key' in place of the metric.",
    ("metric", "comparison by key"): "Keep one of 'key' and 'metric'.",
    ("difference", "comparison by key"): "The result is always the number of keys that differ. Remove it.",
    ("difference", "comparison of distributions"): "The result is always a distance from 0 to 1. Remove it.",
    ("group_by", "comparison by key"): f"Its failing rows already show each key that differs. {_ONE_PART}",
    ("group_by", "comparison of distributions"): f"Only metrics are compared by group. {_ONE_PART}",
    ("group_by", "sql"): "Group the rows in the query itself, or use a volume, row or field assertion.",
    ("group_by", "sql with failing_rows"): "Group the rows in the query itself, or use a row assertion.",
    ("window", "freshness"): "Write 'lookback_interval'.",
}
"""By key and variant. An empty variant stands for all the others."""


def kind_of(label: str) -> str:
    """Return the words for a variant of entry, such as "a volume assertion"."""
    return _KINDS.get(label, f"{'an' if label == 'aggregate' else 'a'} {label} assertion")


def misplaced_key_message(key: str, label: str, types: list[str]) -> str:
    """Say that an entry of this variant cannot have the key. ``types`` are the types of assertion that can."""
    advice = _MISPLACED.get((key, label)) or _MISPLACED.get((key, ""))
    if not advice and label.split()[0] in types:
        advice = "Remove it."
    elif not advice:
        listed = f"types {', '.join(types[:-1])} and {types[-1]}" if types[1:] else f"type {types[0]}"
        advice = f"It is for the {listed}. Remove it, or change the type."
    return f"'{key}' does not apply to {kind_of(label)}. {advice}"
