"""The sources that read a column: its latest value, its maximum, or the times of Databricks' files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timezone
from decimal import Decimal
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from airflow_dq_provider.adapters.change_sources import isolating, refusal
from airflow_dq_provider.metrics.measure import CLOCK_SKEW_MICROS
from airflow_dq_provider.metrics.scope import Operand, Scope, filtered
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.platforms import FILES, WATERMARK
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.model.values import counted, from_micros, to_micros
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.dialects import DIALECTS, Clock

_TABLES_A_STATEMENT = 50
_CLOCKS: dict[str, Clock] = {
    "DATE": "date",
    "TIMESTAMP_NTZ": "naive",
    "TIMESTAMP_LTZ": "zoned",
    "TIMESTAMP_TZ": "zoned",
}


def read(watches: Sequence[FreshnessProbe], services: Services, now: int) -> list[Observation]:
    platform = watches[0].platform
    query = services.warehouse.query if platform == "snowflake" else services.engine(platform).query

    def ask(batch: Sequence[FreshnessProbe]) -> list[Observation]:
        # Side by side rather than in a union, which would force their watermarks into one type.
        parts = [f"({_select(watch, now, position)}) AS DQ_PART{position}" for position, watch in enumerate(batch)]
        (row,) = query("SELECT * FROM " + "\nCROSS JOIN ".join(parts))
        return [seen_in(watch, row[f"DQ_TOP{at}"], row[f"DQ_AHEAD{at}"], now) for at, watch in enumerate(batch)]

    work, groups = partial(isolating, ask, at=now), batches(watches, _TABLES_A_STATEMENT)
    answers = services.warehouse.map(work, groups) if platform == "snowflake" else map(work, groups)
    return [seen for batch in answers for seen in batch]


def aggregates(source: str, scope: Scope) -> tuple[str, str]:
    """In Snowflake's SQL: the top value, and how many lie too far ahead to believe."""
    if source == WATERMARK:
        value = scope.instant if scope.type.name in _CLOCKS else scope.x
        value = f"NULLIF({value}, CAST('NaN' AS FLOAT))" if scope.type.name == "FLOAT" else value
        return f"MAX({scope.kept(value)})", "MAX(0)"
    ahead = f"{scope.instant} > {scope.now} + {CLOCK_SKEW_MICROS}"
    return f"MAX({scope.kept(f'CASE WHEN NOT ({ahead}) THEN {scope.instant} END')})", scope.count(ahead)


def seen_in(watch: FreshnessProbe, top: Any, ahead: Any, now: int) -> Observation:
    """Reads the two aggregates."""
    note = f"ignored {counted(int(ahead), 'value')} over 15 minutes ahead" if ahead else ""
    number = None if top is None else Decimal(str(top))
    if number is None or (watch.source != WATERMARK and not number.is_finite()):
        return Observation(now, note=note or "no row has a value")
    if not number.is_finite():
        return refusal(f"the maximum of {watch.column} is {number}, which cannot rise. Leave it out with filters.", now)
    if watch.source == WATERMARK:
        return Observation(now, mark=quoting.number(number))
    wall_clock = watch.platform != "snowflake" and _CLOCKS.get(watch.column_type, "zoned") != "zoned"
    return Observation(now, _in_zone(int(number), watch.timezone) if wall_clock else int(number), note=note)


def _in_zone(wall_clock: int, zone: str) -> int:
    try:
        return to_micros(from_micros(wall_clock).replace(tzinfo=ZoneInfo(zone)))
    except OverflowError:  # Before the year 1, where the zone makes no difference to a verdict.
        return wall_clock


def _select(watch: FreshnessProbe, now: int, position: int) -> str:
    if watch.platform == "snowflake":
        table = str(watch.table)
        operand = Operand(quoting.quoted(watch.column), ColumnType(watch.column_type))
        top, ahead = aggregates(watch.source, Scope(table, (operand,), str(now), watch.timezone))
    else:
        table = DIALECTS[watch.platform].name(*watch.table)
        top, ahead = _aggregates_elsewhere(watch, now)
    return f"SELECT {top} AS DQ_TOP{position}, {ahead} AS DQ_AHEAD{position} FROM {filtered(table, watch.filter)}"


def _aggregates_elsewhere(watch: FreshnessProbe, now: int) -> tuple[str, str]:
    """The column is compared with a literal of its own type, and zones are left to Python."""
    dialect = DIALECTS[watch.platform]
    column = dialect.quoted(watch.column)
    if watch.source == FILES:
        column, watch = "_metadata.file_modification_time", replace(watch, column_type="TIMESTAMP_LTZ")
    clock = _CLOCKS.get(watch.column_type)
    if clock is None or watch.source == WATERMARK:
        return dialect.micros(f"MAX({column})", clock) if clock else f"MAX({column})", "0"
    limit = from_micros(now + CLOCK_SKEW_MICROS).astimezone(
        timezone.utc if clock == "zoned" else ZoneInfo(watch.timezone)
    )
    literal = dialect.moment({"zoned": limit, "naive": limit.replace(tzinfo=None), "date": limit.date()}[clock])
    latest = dialect.micros(f"MAX(CASE WHEN {column} <= {literal} THEN {column} END)", clock)
    return latest, f"COUNT(CASE WHEN {column} > {literal} THEN 1 END)"
