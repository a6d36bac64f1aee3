"""Numbers the hours, days, weeks and months of a time zone, in SQL and in Python alike.

Period 0 holds 1 January 1970, and weeks start on Monday. A column of instants has both of the hours that the clocks
show twice. A column without a zone cannot tell them apart, so its hours are numbered by the clock, and the hour that
the clocks skip has a number but never occurs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from airflow_dq_provider.model.slices import Period
from airflow_dq_provider.model.tables import DATE, ZONED, ColumnType
from airflow_dq_provider.model.values import EPOCH
from airflow_dq_provider.model.zones import zone_of
from airflow_dq_provider.sql.dialect import Dialect

_HOUR = timedelta(hours=1)
_HOUR_MICROS = 3600 * 10**6
_WALL_EPOCH = EPOCH.replace(tzinfo=None)
_DAYS_SINCE_MONDAY = 3
"""1 January 1970 was a Thursday."""


@dataclass(frozen=True, slots=True)
class Periods:
    """The periods of one column. ``type`` is that of its values: a date or a timestamp."""

    period: Period
    zone: str
    type: ColumnType

    def index_sql(self, sql: Dialect, value: str) -> str:
        """Return SQL for the number of the period that a value falls in."""
        wall = wall_clock(sql, value, self.type, self.zone)
        if self.period == "month":
            index = f"(EXTRACT(YEAR FROM {wall}) - 1970) * 12 + EXTRACT(MONTH FROM {wall}) - 1"
        elif self.period == "week":
            index = f"FLOOR(({_days(sql, wall)} + {_DAYS_SINCE_MONDAY}) / 7.0)"
        elif self.period == "day":
            index = _days(sql, wall)
        elif self.type.zoned and self.zone != "UTC":
            # In a zone at a half hour, the next local hour starts before the hour of UTC has ended.
            utc = sql.wall_clock(value, "UTC")
            ahead = f"EXTRACT(MINUTE FROM {wall}) < EXTRACT(MINUTE FROM {utc})"
            index = f"{_hours(sql, utc)} + CASE WHEN {ahead} THEN 1 ELSE 0 END"
        else:
            index = _hours(sql, wall)
        return sql.as_integer(index)

    def index_of(self, instant: datetime) -> int:
        """Return the number of the period that an instant falls in."""
        wall = instant.astimezone(zone_of(self.zone)).replace(tzinfo=None)
        if self.period == "month":
            return (wall.year - 1970) * 12 + wall.month - 1
        if self.period != "hour":
            days = (wall - _WALL_EPOCH).days
            return days if self.period == "day" else (days + _DAYS_SINCE_MONDAY) // 7
        if not self.type.zoned:
            return (wall - _WALL_EPOCH) // _HOUR
        return (instant - EPOCH) // _HOUR + (wall.minute < instant.astimezone(timezone.utc).minute)

    def start(self, index: int) -> datetime:
        """Return the instant at which a period starts, in UTC."""
        zone = zone_of(self.zone)
        if self.period != "hour" or not self.type.zoned:
            return self.wall_start(index).replace(tzinfo=zone).astimezone(timezone.utc)
        whole = EPOCH + index * _HOUR
        starts = (whole - timedelta(minutes=near.astimezone(zone).minute) for near in (whole - _HOUR, whole))
        return min((one for one in starts if self.index_of(one) == index), default=whole)

    def wall_start(self, index: int) -> datetime:
        """Return the first time of a period, as a column without a zone would hold it."""
        if self.period == "month":
            return _WALL_EPOCH.replace(year=1970 + index // 12, month=index % 12 + 1)
        if self.period == "hour":
            return _WALL_EPOCH + index * _HOUR
        return _WALL_EPOCH + timedelta(days=index if self.period == "day" else index * 7 - _DAYS_SINCE_MONDAY)

    def latest(self, now: datetime, count: int = 1) -> list[int]:
        """Return the latest periods that have ended by ``now``, oldest first, without any that the clocks skipped."""
        found: list[int] = []
        index = self.index_of(now)
        while len(found) < count:
            index -= 1
            if self.start(index) < self.start(index + 1):
                found.append(index)
        return found[::-1]

    def missing_sql(self, sql: Dialect, value: str, kept: Callable[[str], str]) -> str:
        """Return the aggregate that counts the periods without a value, between the first value's and the last's."""
        first, second = (index and kept(index) for index in self._filled(sql, value))
        if not second:
            return f"(MAX({first}) - MIN({first}) + 1 - COUNT(DISTINCT {first}))"
        filled = f"COUNT(DISTINCT {first}) - COUNT(DISTINCT {second})"
        return f"(MAX(COALESCE({second}, {first})) - MIN({first}) + 1 - {filled})"

    def gaps_sql(self, sql: Dialect, value: str, rows: str) -> str:
        """Return what follows FROM to give one row for each run of periods without a value."""
        first, second = self._filled(sql, value)
        last = f"COALESCE({second}, {first})" if second else first
        values = sql.subquery(f"SELECT {value} AS DQ_TIME, {first} AS DQ_FIRST, {last} AS DQ_LAST FROM {rows}")
        pairs = sql.subquery(
            "SELECT MAX(DQ_TIME) AS last_before, LEAD(MIN(DQ_TIME)) OVER (ORDER BY DQ_FIRST) AS first_after,\n"
            "  LEAD(DQ_FIRST) OVER (ORDER BY DQ_FIRST) - MAX(DQ_LAST) - 1 AS missing_periods\n"
            f"FROM {values} WHERE DQ_TIME IS NOT NULL GROUP BY DQ_FIRST"
        )
        return f"{pairs} WHERE missing_periods > 0 ORDER BY last_before"

    def _filled(self, sql: Dialect, value: str) -> tuple[str, str]:
        """Return SQL for the period that a value fills and, if it can fill two, for the second or NULL."""
        if self.period != "hour" or self.type.zoned or self.zone == "UTC":
            return self.index_sql(sql, value), ""
        # Real hours are counted, and a time that the clocks showed twice fills both of its hours.
        micros = instant_micros(sql, value, self.type, self.zone)
        index = Periods("hour", self.zone, ZONED).index_sql(sql, sql.from_micros(micros))
        again = sql.wall_clock(sql.from_micros(f"{micros} + {_HOUR_MICROS}"), self.zone)
        return index, f"CASE WHEN {again} = {wall_clock(sql, value, self.type, self.zone)} THEN {index} + 1 END"


def wall_clock(sql: Dialect, value: str, type_: ColumnType, zone: str) -> str:
    """Return SQL for a date or a timestamp as a timestamp without a zone. A date is its midnight."""
    if type_.zoned:
        return sql.wall_clock(value, zone)
    return f"CAST({value} AS {sql.time_types['naive']})" if type_.time_kind == "date" else value


def instant_micros(sql: Dialect, value: str, type_: ColumnType, zone: str) -> str:
    """Return SQL for a date or a timestamp in epoch microseconds. One without a zone is read in ``zone``."""
    if type_.zoned or zone == "UTC":
        return sql.epoch_micros(value, type_)
    # Platforms differ on a time that the clocks showed twice. We take the first.
    wall = wall_clock(sql, value, type_, zone)
    micros = sql.micros_in_zone(wall, zone)
    earlier = sql.wall_clock(sql.from_micros(f"{micros} - {_HOUR_MICROS}"), zone)
    return f"({micros} - CASE WHEN {earlier} = {wall} THEN {_HOUR_MICROS} ELSE 0 END)"


def _days(sql: Dialect, wall: str) -> str:
    # The quotient is whole, so no platform's rules of division have a say.
    return f"{sql.epoch_micros(f'CAST({wall} AS DATE)', DATE)} / {24 * _HOUR_MICROS}"


def _hours(sql: Dialect, wall: str) -> str:
    return f"{_days(sql, wall)} * 24 + EXTRACT(HOUR FROM {wall})"
