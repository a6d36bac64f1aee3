"""Time zones, through pendulum, so that they agree with Airflow's schedules."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache

from airflow_dq_provider.model.values import from_micros, to_micros


@cache
def zone_names() -> dict[str, str]:
    """The names of the tz database, by their lower-case spelling."""
    import pendulum

    return {name.lower(): name for name in pendulum.timezones() if name not in ("localtime", "Factory")}


def find_zone(written: str) -> str | None:
    """The proper spelling of a zone's name, or None if there is no such zone."""
    return "UTC" if written.upper() == "UTC" else zone_names().get(written.lower())


def zone_of(name: str) -> tzinfo:
    if name == "UTC":  # Most runs name no other, and need not wait for the import.
        return timezone.utc
    import pendulum

    return pendulum.timezone(name)


def instant_of(wall_clock: int, zone: str) -> int:
    """The instant at which the zone's clocks first showed a time. Both are in epoch microseconds."""
    try:
        return to_micros(from_micros(wall_clock).replace(tzinfo=zone_of(zone)))
    except OverflowError:  # Outside the years 1 to 9999, where the zone makes no difference to a verdict.
        return wall_clock


def latest_wall_clock(instant: datetime, zone: str) -> datetime:
    """The latest time that the zone's clocks have shown up to an instant.

    When the clocks have just gone back from 02:00 to 01:00, that is 01:59:59.999999 for the whole next hour.
    """
    while (local := instant.astimezone(zone_of(zone))).fold:
        instant = instant.replace(second=0, microsecond=0) - timedelta(microseconds=1)
    return local.replace(tzinfo=None)
