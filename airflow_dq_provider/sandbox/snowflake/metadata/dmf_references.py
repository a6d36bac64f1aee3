"""The rows of DATA_METRIC_FUNCTION_REFERENCES and DATA_METRIC_FUNCTION_EXPECTATIONS."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from airflow_dq_provider.sandbox.snowflake.catalog.metrics import schedule_of, schedule_status
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association, CustomMetric
from airflow_dq_provider.sandbox.snowflake.results import fields, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.tokens import display
from airflow_dq_provider.sandbox.snowflake.types import COUNT, TEXT, VARIANT

_COMMON_FIELDS = text_fields(
    """METRIC_DATABASE_NAME METRIC_SCHEMA_NAME METRIC_NAME METRIC_SIGNATURE METRIC_DATA_TYPE REF_ENTITY_DATABASE_NAME
    REF_ENTITY_SCHEMA_NAME REF_ENTITY_NAME REF_ENTITY_DOMAIN REF_ARGUMENTS REF_ID"""
)
REFERENCE_FIELDS = [
    *_COMMON_FIELDS,
    *text_fields(
        """SCHEDULE SCHEDULE_STATUS DATA_QUALITY_NOTIFICATION_STATUS ANOMALY_DETECTION_STATUS
        ANOMALY_DETECTION_SENSITIVITY_LEVEL USE_ROLE LEVEL EXCLUDE_TABLE_TYPES"""
    ),
    *fields(PROPERTIES=VARIANT),
]
EXPECTATION_FIELDS = [
    *_COMMON_FIELDS,
    *fields(EXPECTATION_ID=COUNT, EXPECTATION_NAME=TEXT, EXPECTATION_EXPRESSION=TEXT),
]


def arguments_text(association: Association) -> str:
    def described(domain: str, object_id: int, name: str) -> dict[str, str]:
        return {"domain": domain, "id": str(object_id), "name": name}

    listed = []
    for index, (table, columns) in enumerate(association.arguments):
        listed += [described("TABLE", table.id, display(*table.path))] if index else []
        listed += [described("COLUMN", column.id, column.name) for column in columns]
    if lambda_ := association.accepted:
        listed.append(described("VALUES", 0, f"{display(lambda_.variable)} -> {lambda_.predicate.text}"))
    return json.dumps(listed, separators=(",", ":"), ensure_ascii=False)


def _common(association: Association) -> tuple[str, ...]:
    metric, table = association.metric, association.table
    types = [[column.type for column in columns] for _, columns in association.arguments if columns]
    types = metric.argument_types if isinstance(metric, CustomMetric) else types
    tables = (", ".join(str(one) if one.bare_name == "VARCHAR" else one.bare_name for one in row) for row in types)
    return (
        *map(display, metric.path),  # Assumption.QUOTED_REFERENCES
        ", ".join(f"TABLE({listed})" for listed in tables),
        "NUMBER(38,0)",
        *map(display, table.path),
        "View" if table.kind.is_view else "Table",
        arguments_text(association),
        association.id,
    )


def reference_row(association: Association, account: Account, shows_status: bool) -> tuple[str | None, ...]:
    settings = association.properties
    learning = "ENABLED" if association.baseline.trained else "TRAINING_IN_PROGRESS"
    shown = {
        "data_quality_notification_status": "ENABLED"
        if settings["DATA_QUALITY_NOTIFICATION"] == "TRUE"
        else "DISABLED",
        "anomaly_detection_status": learning if settings["ANOMALY_DETECTION"] == "TRUE" else "DISABLED",
        "anomaly_detection_sensitivity_level": settings["SENSITIVITY"],
        "use_role": association.role,
        "level": "Schema" if association.from_schema else "Table",
        "exclude_table_types": ",".join(association.from_schema.excluded_types if association.from_schema else ()),
    }
    others = {"filter": association.filter and association.filter.text, "group_limit": None, "within_group": None}
    return (
        *_common(association),
        schedule_of(association.table, account.catalog)[0].reference,
        schedule_status(association, account.catalog, account.monitor.now()) if shows_status else "SUSPENDED",
        *shown.values(),
        json.dumps(shown | others, sort_keys=True, separators=(",\n  ", ": "), ensure_ascii=False),
    )


def expectation_rows(associations: Iterable[Association]) -> list[tuple[Any, ...]]:
    return [
        (*_common(association), expectation.id, expectation.name, expectation.expression)
        for association in associations
        for expectation in association.expectations.values()
    ]
