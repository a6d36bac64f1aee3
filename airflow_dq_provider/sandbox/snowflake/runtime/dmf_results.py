"""The history of DMF results."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association
from airflow_dq_provider.sandbox.snowflake.dmf.expectations import MetricValue
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import ON_CHANGES
from airflow_dq_provider.sandbox.snowflake.results import fields, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.log import Log
from airflow_dq_provider.sandbox.snowflake.types import ARRAY, BOOLEAN, COUNT, LTZ, TEXT, VARIANT, number

_RESULT_FIELDS = [
    *fields(SCHEDULED_TIME=LTZ, CHANGE_COMMIT_TIME=LTZ, MEASUREMENT_TIME=LTZ, TABLE_ID=COUNT),
    *text_fields("TABLE_NAME TABLE_SCHEMA TABLE_DATABASE"),
    *fields(METRIC_ID=COUNT),
    *text_fields("METRIC_NAME METRIC_SCHEMA METRIC_DATABASE METRIC_RETURN_TYPE"),
    *fields(ARGUMENT_IDS=ARRAY, ARGUMENT_TYPES=ARRAY, ARGUMENT_NAMES=ARRAY, REFERENCE_ID=TEXT),
    *fields(VALUE=VARIANT, GROUP_BY_INFO=ARRAY),
]
_EXPECTATION_FIELDS = [
    *_RESULT_FIELDS,
    *text_fields("EXPECTATION_NAME EXPECTATION_ID EXPECTATION_EXPRESSION"),
    *fields(EXPECTATION_VIOLATED=BOOLEAN),
]
_NON_ARGUMENT_COLUMNS = [index for index, (name, _) in enumerate(_RESULT_FIELDS) if not name.startswith("ARGUMENT_")]
_BOUND = number(32, 6)
_ANOMALY_FIELDS = [
    *(_RESULT_FIELDS[index] for index in _NON_ARGUMENT_COLUMNS),
    *fields(IS_ANOMALY=BOOLEAN, UPPERBOUND=_BOUND, LOWERBOUND=_BOUND, FORECAST=_BOUND),
]
_USAGE_FIELDS = [
    *fields(START_TIME=LTZ, END_TIME=LTZ, CREDITS_USED=number(29, 9), TABLE_ID=COUNT, TABLE_NAME=TEXT),
    *fields(SCHEMA_ID=COUNT, SCHEMA_NAME=TEXT, DATABASE_ID=COUNT, DATABASE_NAME=TEXT),
]
_ANOMALY_DELAY = timedelta(microseconds=500)  # Assumption.ANOMALY_TIME
_CREDITS_PER_RUN = Decimal("0.001")  # Made up: Snowflake bills by the time that a run takes.


class RunTimes(NamedTuple):
    scheduled: datetime
    change_commit: datetime | None
    measured: datetime


class DmfResults:
    def __init__(self) -> None:
        self.results = Log(_RESULT_FIELDS)
        self.expectation_results = Log(_EXPECTATION_FIELDS)
        self.anomalies = Log(_ANOMALY_FIELDS)
        self.usage = Log(_USAGE_FIELDS)

    def record_usage(self, tried: Iterable[Association], times: RunTimes) -> None:
        self.usage.extend(
            [
                (
                    *(times.scheduled, times.measured, runs * _CREDITS_PER_RUN, table.id, table.name),
                    *(table.schema.id, table.schema.name, table.schema.database.id, table.schema.database.name),
                )
                for table, runs in Counter(association.table for association in tried).items()
            ]
        )

    def add(self, measurements: Iterable[tuple[Association, RunTimes, MetricValue]]) -> None:
        results, expectation_results = [], []
        for association, times, measured in measurements:
            value = Decimal(0) if measured is None else measured  # Snowflake stores a NULL result as 0.
            row = _result_row(association, times, value)
            results.append(row)
            if association.properties["ANOMALY_DETECTION"] == "TRUE":
                self._detect(association, times, float(value), row)
            for expectation in association.expectations.values():
                verdict = (expectation.name, str(expectation.id), expectation.expression, expectation.violated(value))
                expectation_results.append((*row, *verdict))
        if results:
            self.results.extend(results)
        if expectation_results:
            self.expectation_results.extend(expectation_results)

    def _detect(self, association: Association, times: RunTimes, value: float, result: Sequence[Any]) -> None:
        baseline = association.baseline
        if baseline.trained:  # Assumption.TRAINING_IS_SILENT
            forecast = baseline.forecast(association.metric.name, association.properties["SENSITIVITY"])
            bounds = (Decimal(f"{bound:.6f}") for bound in forecast)
            is_anomaly = not forecast.lower <= value <= forecast.upper
            judged = (*times._replace(measured=times.measured + _ANOMALY_DELAY), *result[len(times) :])
            self.anomalies.extend([(*(judged[index] for index in _NON_ARGUMENT_COLUMNS), is_anomaly, *bounds)])
        association.baseline = baseline.with_value(value, times.measured, association.table.schedule is ON_CHANGES)


def _result_row(association: Association, times: RunTimes, value: Decimal | float) -> tuple[Any, ...]:
    table, metric = association.table, association.metric
    columns = association.arguments[0].columns
    return (
        *times,
        *(table.id, *reversed(table.path)),
        *(metric.id, *reversed(metric.path), "NUMBER(38,0)"),
        _array(*(column.id for column in columns)),
        _array(*("COLUMN" for _ in columns)),
        _array(*(column.name for column in columns)),
        association.id,
        variant_text(value),
        _array(),
    )


@lru_cache(maxsize=4096)
def _array(*members: str | int) -> str:
    return json.dumps(members, indent=2, ensure_ascii=False)


def variant_text(value: Decimal | float) -> str:
    if isinstance(value, float):
        return f"{value:.15e}" if math.isfinite(value) else json.dumps(value)  # Assumption.FLOAT_TEXT
    plain = f"{value:f}"
    return plain.rstrip("0").rstrip(".") if "." in plain else plain
