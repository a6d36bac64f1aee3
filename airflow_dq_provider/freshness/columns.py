"""Reads freshness from a column: its latest time, its maximum, or the times of the files that hold the rows."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.change_sources import permanent_error, read_each_or_error
from airflow_dq_provider.metrics.scope import Operand, Scope
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.freshness import CLOCK_SKEW_MICROS, FreshnessProbe, Observation
from airflow_dq_provider.model.platforms import FILES, LAST_MODIFIED, WATERMARK
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.model.values import counted, from_micros, to_micros
from airflow_dq_provider.model.zones import instant_of
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.dialect import Dialect

SOURCES = (LAST_MODIFIED, WATERMARK, FILES)
_TABLES_A_STATEMENT = 50


def read(adapter: Adapter, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """Return an observation for each probe, using one statement for every fifty tables."""

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        # A cross join, because a union would force the watermarks into one type.
        parts = [
            f"({_select(adapter, probe, now, position)}) AS DQ_PART{position}" for position, probe in enumerate(batch)
        ]
        (row,) = adapter.query("SELECT * FROM " + "\nCROSS JOIN ".join(parts))
        return [
            observation_of(probe, adapter.dialect, row[f"DQ_TOP{at}"], row[f"DQ_AHEAD{at}"], now)
            for at, probe in enumerate(batch)
        ]

    answers = adapter.map(lambda batch: read_each_or_error(ask, batch, now), batches(probes, _TABLES_A_STATEMENT))
    return [observation for batch in answers for observation in batch]


def aggregates(source: str, scope: Scope) -> tuple[str, str]:
    """Return SQL for the column's maximum, and for the number of values ignored as too far in the future."""
    sql, x, type_ = scope.dialect, scope.x, scope.type
    if source == WATERMARK:
        top = f"MAX({scope.kept(sql.without_nan(x) if sql.can_be_nan(type_) else x)})"
        return sql.epoch_micros(top, type_, scope.timezone) if type_.time_kind else top, "MAX(0)"
    assert scope.now
    ahead = sql.is_after(x, type_, scope.timezone, from_micros(to_micros(scope.now) + CLOCK_SKEW_MICROS))
    latest = f"MAX({scope.kept(f'CASE WHEN NOT ({ahead}) THEN {x} END')})"
    return sql.epoch_micros(latest, type_, scope.timezone), scope.count(ahead)


def observation_of(probe: FreshnessProbe, dialect: Dialect, top: Any, ahead: Any, now: int) -> Observation:
    """Return the observation for the two values that the SQL from ``aggregates`` gave."""
    note = f"ignored {counted(int(ahead), 'value')} over 15 minutes ahead" if ahead else ""
    number = None if top is None else Decimal(str(top))
    if number is None or (probe.source != WATERMARK and not number.is_finite()):
        return Observation(now, note=note or "no row has a value")
    if not number.is_finite():
        return permanent_error(
            f"the maximum of {probe.column} is {number}, which cannot rise. Leave it out with filters.", now
        )
    if probe.source == WATERMARK:
        return Observation(now, mark=quoting.number(number))
    is_instant = dialect.converts_zones or _type_of(probe).zoned
    return Observation(now, int(number) if is_instant else instant_of(int(number), probe.timezone), note=note)


def _type_of(probe: FreshnessProbe) -> ColumnType:
    return (
        ColumnType("TIMESTAMP_LTZ")
        if probe.source == FILES
        else ColumnType(probe.column_type, native=probe.native_type)
    )


def _select(adapter: Adapter, probe: FreshnessProbe, now: int, position: int) -> str:
    sql = adapter.dialect
    column = Operand(sql.quoted(probe.column) if probe.column else sql.file_time_column or "", _type_of(probe))
    predicates = (probe.filter,) if probe.filter else ()
    scope = Scope(sql, adapter.from_clause(probe.table), predicates, (column,), from_micros(now), probe.timezone)
    top, ahead = aggregates(probe.source, scope)
    return f"SELECT {top} AS DQ_TOP{position}, {ahead} AS DQ_AHEAD{position} FROM {scope.rows}"
