"""Parses values that are given as command-line flags or as operators' arguments."""

from __future__ import annotations

import getpass
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, timezone

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.values import as_datetime, parse_duration, parse_moment, utc_now


def instant(given: str | datetime | None, name: str) -> datetime | None:
    """Parse a time and return it in UTC. A time without a zone is taken as UTC, never as local time."""
    if given is None:
        return None
    moment = given if isinstance(given, datetime) else parse_moment(str(given))
    if moment is None:
        raise invalid(None, f"{name} '{given}' is not a time. Write it as 2024-03-10T12:00:00Z.")
    if not 1 < moment.year < 9999:
        raise invalid(None, f"{name} '{given}' is out of range. Give a time between the years 2 and 9998.")
    time = as_datetime(moment)
    # Convert through text to get a plain datetime, rather than the pendulum subclass that Airflow passes.
    return datetime.fromisoformat(time.replace(tzinfo=time.tzinfo or timezone.utc).isoformat()).astimezone(timezone.utc)


def duration(given: float | str | timedelta, name: str) -> timedelta:
    """Parse a duration such as "90m". A bare number is seconds."""
    if isinstance(given, timedelta):
        return given
    seconds = parse_duration(str(given))
    if seconds is None or seconds > 10**10:
        raise invalid(None, f"{name} '{given}' is not a duration. Write one number and one unit, such as '90m'.")
    return timedelta(seconds=float(seconds))


def positive_duration(given: float | str | timedelta, name: str) -> timedelta:
    if (length := duration(given, name)) <= timedelta(0):
        raise invalid(None, f"{name} must be longer than nothing. Give a duration such as '10m'.")
    return length


def end_time(given: str, name: str) -> datetime:
    """Parse a time, or a duration from now. The duration needs its unit, since 2030 or 3 could mean anything."""
    if parse_moment(given) and (moment := instant(given, name)):
        return moment
    if parse_duration(given) is None or not given.strip()[-1].isalpha():
        advice = "Write a time such as 2030-01-04T09:00:00Z, or a duration such as '3 days'."
        raise invalid(None, f"{name} '{given}' is neither a time nor a duration. {advice}")
    return (utc_now() + positive_duration(given, name)).replace(microsecond=0) + timedelta(seconds=1)


def user_name(given: str | None) -> str:
    """Return the name that was given, or else the login name."""
    try:
        return given or getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has no name.
        return "unknown"


def count(given: int | str | None, name: str) -> int | None:
    """Parse a whole number. Jinja renders numbers as text, and a missing one as "None", which gives None."""
    text = str(given).strip()
    if text in ("None", ""):
        return None
    if not (text.isascii() and text.isdigit()):
        raise invalid(None, f"{name} '{given}' is not a count. Give a whole number from 0 up.")
    return int(text)


def cron(given: str, name: str) -> str:
    from airflow_dq_provider.model.cron import cron_error

    if fault := cron_error(str(given)):
        raise invalid(None, f"{name} '{given}' cannot be used: {fault}.")
    return given


def many(given: str | Sequence[str] | None) -> list[str]:
    """Return one string or several as a list, without empty ones."""
    return [one for one in ([given] if isinstance(given, str) else given or ()) if one]


def empty_among(arguments: Mapping[str, object]) -> list[str]:
    """Return the names of the arguments that are blank text, or are a list that holds some."""
    lists = {name: given if isinstance(given, (list, tuple)) else [given] for name, given in arguments.items()}
    return [name for name, given in lists.items() if any(isinstance(one, str) and not one.strip() for one in given)]
