"""Reads freshness from a column: its latest time, its maximum, or the times of the files that hold the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.change_sources import is_within_clock_skew, permanent_error, read_each_or_error
from airflow_dq_provider.metrics.measure import unreadable_error
from airflow_dq_provider.metrics.scope import Operand, Scope
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.freshness import CLOCK_SKEW_MICROS, FreshnessProbe, Observation
from airflow_dq_provider.model.platforms import FILES, LAST_MODIFIED, WATERMARK
from airflow_dq_provider.model.tables import ColumnType, Family
from airflow_dq_provider.model.values import counted, from_micros, to_micros
from airflow_dq_provider.model.zones import instant_of
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.dialect import Dialect

SOURCES = (LAST_MODIFIED, WATERMARK, FILES)
_TABLES_A_STATEMENT = 50
_LABELS = ("DQ_TOP", "DQ_AHEAD", "DQ_UNREADABLE")


def read(adapter: Adapter, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """Return an observation for each probe, using one statement for every fifty tables.

    If a column's plain MAX is in the future, a second statement finds its latest value that is not.
    """
    observations = _read(adapter, probes, now, bare=True)
    again = [
        position
        for position, (probe, observation) in enumerate(zip(probes, observations, strict=True))
        if starts_bare(probe.source, adapter.dialect) and is_ahead(observation.changed, now)
    ]
    for position, observation in zip(again, _read(adapter, [probes[at] for at in again], now, bare=False), strict=True):
        observations[position] = observation
    return observations


def starts_bare(source: str, dialect: Dialect) -> bool:
    """Return whether to try a plain MAX first, which this platform can answer from metadata or a cache."""
    return source == LAST_MODIFIED and dialect.platform.max_from_metadata


def is_ahead(top: Any, now: int) -> bool:
    """Return whether a column's maximum, in epoch microseconds, is too far in the future to count."""
    return top is not None and not is_within_clock_skew(int(top), now)


def _read(adapter: Adapter, probes: Sequence[FreshnessProbe], now: int, *, bare: bool) -> list[Observation]:
    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        # A cross join, because a union would force the watermarks into one type.
        parts = [
            f"({_select(adapter, probe, now, position, bare)}) AS DQ_PART{position}"
            for position, probe in enumerate(batch)
        ]
        (row,) = adapter.query("SELECT * FROM " + "\nCROSS JOIN ".join(parts))
        return [
            observation_of(probe, adapter.dialect, [row.get(f"{label}{at}") for label in _LABELS], now)
            for at, probe in enumerate(batch)
        ]

    answers = adapter.map(lambda batch: read_each_or_error(ask, batch, now), batches(probes, _TABLES_A_STATEMENT))
    return [observation for batch in answers for observation in batch]


def aggregates(source: str, scope: Scope, *, bare: bool = False) -> tuple[str, ...]:
    """Return the aggregates from ``_maximum`` and, with ``path`` or ``read_as``, a count of unreadable values."""
    return *_maximum(source, scope, bare=bare), *([scope.count(scope.unreadable)] if scope.unreadable else [])


def _maximum(source: str, scope: Scope, *, bare: bool) -> tuple[str, str]:
    """Return SQL for the column's maximum, and for the number of values ignored as too far in the future.

    With ``bare``, the SQL is a plain MAX if ``starts_bare`` allows it. That ignores no value, so the caller must query
    again without ``bare`` if the result ``is_ahead``.
    """
    sql, x, type_ = scope.dialect, scope.x, scope.type
    if source == WATERMARK:
        top = f"MAX({scope.kept(sql.without_nan(x) if sql.can_be_nan(type_) else x)})"
        return sql.epoch_micros(
            top, type_, scope.timezone
        ) if type_.time_kind else top, "0" if sql.platform.max_from_metadata else "MAX(0)"
    if bare and starts_bare(source, sql):
        return sql.epoch_micros(f"MAX({scope.kept(x)})", type_, scope.timezone), "0"
    assert scope.now
    ahead = sql.is_after(x, type_, scope.timezone, from_micros(to_micros(scope.now) + CLOCK_SKEW_MICROS))
    latest = f"MAX({scope.kept(f'CASE WHEN NOT ({ahead}) THEN {x} END')})"
    return sql.epoch_micros(latest, type_, scope.timezone), scope.count(ahead)


def observation_of(probe: FreshnessProbe, dialect: Dialect, values: Sequence[Any], now: int) -> Observation:
    """Return the observation for the values that the SQL from ``aggregates`` gave."""
    top, ahead, *unreadable = values
    if any(unreadable):
        return permanent_error(f"{probe.column} has {unreadable_error(*unreadable)}.", now)
    note = f"ignored {counted(int(ahead), 'value')} over 15 minutes in the future" if ahead else ""
    number = None if top is None else Decimal(str(top))
    if number is None or (probe.source != WATERMARK and not number.is_finite()):
        return Observation(now, note=note or "no row has a value")
    if not number.is_finite():
        return permanent_error(
            f"the maximum of {probe.column} is {number}, which cannot rise. Leave it out with filters.",
            now,
        )
    if probe.source == WATERMARK:
        return Observation(now, mark=quoting.number(number))
    is_instant = dialect.converts_zones or _type_of(probe).zoned
    changed = int(number) if is_instant else instant_of(int(number), probe.timezone)
    if probe.date_is_end_of_day and _type_of(probe).family is Family.DATE:
        # Adding to a time with a zone goes by its clock, so a day of 23 or 25 hours ends at midnight too.
        changed = to_micros(from_micros(changed).astimezone(ZoneInfo(probe.timezone)) + timedelta(days=1)) - 1
    return Observation(now, changed, note=note)


def _type_of(probe: FreshnessProbe) -> ColumnType:
    return (
        ColumnType("TIMESTAMP_LTZ")
        if probe.source == FILES
        else ColumnType(probe.column_type, native=probe.native_type)
    )


def _select(adapter: Adapter, probe: FreshnessProbe, now: int, position: int, bare: bool) -> str:
    sql = adapter.dialect
    stored = sql.quoted(probe.column) if probe.column else sql.file_time_column or ""
    column = Operand(probe.value or stored, _type_of(probe))
    predicates = (probe.filter,) if probe.filter else ()
    rows = probe.rows or adapter.from_clause(probe.table)
    scope = Scope(sql, rows, predicates, (column,), from_micros(now), probe.timezone)
    found = aggregates(probe.source, replace(scope, unreadable=probe.unreadable), bare=bare)
    selected = (f"{aggregate} AS {label}{position}" for aggregate, label in zip(found, _LABELS, strict=False))
    return f"SELECT {', '.join(selected)} FROM {scope.rows}"
