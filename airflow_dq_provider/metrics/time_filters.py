"""``window`` and ``per`` as conditions. They compare the bare column with constants, so that a platform can prune."""

from __future__ import annotations

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.metrics.periods import Periods
from airflow_dq_provider.metrics.reading import any_of
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.slices import TimeWindow
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.model.values import EXACT, to_micros
from airflow_dq_provider.model.zones import latest_wall_clock
from airflow_dq_provider.sql.dialect import Dialect

_EARLIEST = datetime(1, 1, 2, tzinfo=timezone.utc)


class EpochColumn(NamedTuple):
    """A column of numbers that is read as a time."""

    sql: str
    type: ColumnType
    micros_in_unit: int


class TimeColumn(NamedTuple):
    """The column of ``window`` or ``per``. ``sql`` and ``type`` are those of its value, after any ``read_as``."""

    sql: str
    type: ColumnType
    unreadable: str | None = None
    """The test for a value that is not a time."""
    epoch: EpochColumn | None = None


def periods_of(assertion: Assertion, column: TimeColumn) -> Periods:
    """Return the periods that the assertion's ``per`` divides the column into."""
    assert assertion.per
    return Periods(assertion.per.period, assertion.timezone, column.type)


def time_filter(assertion: Assertion, column: TimeColumn, sql: Dialect, now: datetime, periods: int = 1) -> str:
    """Return the bracketed test for the rows of the window, or of the latest whole periods.

    It also keeps the rows whose time cannot be read, so that they are counted and make the result an error.
    """
    if assertion.window:
        limits = _window_limits(assertion.window, column.type, assertion.timezone, now)
    else:
        limits = _period_limits(periods_of(assertion, column), now, periods)
    within = " AND ".join(_compared(sql, column, symbol, moment) for symbol, moment in limits)
    return any_of(f"({within})", column.unreadable) or ""


def before_latest_period(assertion: Assertion, column: TimeColumn, sql: Dialect, now: datetime) -> str:
    """Return the test for the rows that are earlier than the period which ``per`` judges."""
    (_, start), _ = _period_limits(periods_of(assertion, column), now, 1)
    return _compared(sql, column, "<", start)


def _window_limits(window: TimeWindow, type_: ColumnType, zone: str, now: datetime) -> list[tuple[str, date]]:
    def before(seconds: Decimal) -> date:
        micros = min(int(seconds * 10**6), to_micros(now) - to_micros(_EARLIEST))
        instant = now.astimezone(timezone.utc) - timedelta(microseconds=micros)
        if type_.zoned:
            return instant
        wall = latest_wall_clock(instant, zone)
        return wall.date() if type_.time_kind == "date" else wall

    return [(">", before(window.offset + window.last)), ("<=", before(window.offset))]


def _period_limits(periods: Periods, now: datetime, count: int) -> list[tuple[str, date]]:
    def start(index: int) -> date:
        if periods.type.zoned:
            return periods.start(index)
        wall = periods.wall_start(index)
        return wall.date() + timedelta(days=wall.hour > 0) if periods.type.time_kind == "date" else wall

    latest = periods.latest(now, count)
    return [(">=", start(latest[0])), ("<", start(latest[-1] + 1))]


def _compared(sql: Dialect, column: TimeColumn, symbol: str, moment: date) -> str:
    if not (epoch := column.epoch):
        return f"{column.sql} {symbol} {sql.moment(moment)}"
    assert isinstance(moment, datetime)
    number = EXACT.divide(to_micros(moment), epoch.micros_in_unit)
    if epoch.type.scale == 0:  # Against a fraction, a platform would cast the column.
        number = number.to_integral_value("ROUND_FLOOR" if symbol in (">", "<=") else "ROUND_CEILING")
    return f"{epoch.sql} {symbol} {sql.number(number, epoch.type)}"
