"""Parses and formats exact numbers, durations and instants. Also the hash that stored names are built from."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from json.encoder import encode_basestring_ascii

DAY_MICROS = 86_400 * 10**6
EXACT = Context(prec=120, rounding=ROUND_HALF_UP)
"""Python's default context keeps 28 digits, and Snowflake's numbers have 38."""

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_NINE_DECIMALS = Decimal("1e-9")
_DECIMAL = re.compile(r"[-+]?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][-+]?\d{1,4})?", re.ASCII)
_RADIX = re.compile(r"0x[0-9a-fA-F]{1,64}|0o[0-7]{1,64}")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)? ?(Z|[-+]\d\d:?(\d\d)?)?)?", re.ASCII)
_DURATION = re.compile(r"(\d{1,12}(?:\.\d+)?|\.\d+)\s*([a-z]*)", re.ASCII)
_UNITS = {
    spelling: seconds
    for seconds, spellings in (
        (Decimal("0.001"), "ms millisecond milliseconds"),
        (Decimal(1), "s sec secs second seconds"),
        (Decimal(60), "m min mins minute minutes"),
        (Decimal(3600), "h hr hrs hour hours"),
        (Decimal(86400), "d day days"),
        (Decimal(7 * 86400), "w week weeks"),
        (Decimal(364 * 86400), "y year years"),  # As DataHub counts it: 52 weeks.
    )
    for spelling in spellings.split()
}


@lru_cache(maxsize=4096)
def parse_number(text: str) -> Decimal | None:
    """Return the exact value of a YAML 1.2 number, or None if the text is not one."""
    if _DECIMAL.fullmatch(text):
        return Decimal(text)
    return Decimal(int(text, 0)) if _RADIX.fullmatch(text) else None


def rounded(value: Decimal) -> Decimal:
    """Round to nine decimals, with halves away from zero as in Snowflake."""
    return value if is_whole(value) else EXACT.quantize(value, _NINE_DECIMALS)


def is_whole(value: Decimal) -> bool:
    return value == value.to_integral_value()


def json_number(value: Decimal | None) -> int | float | None:
    if value is None:
        return None
    return int(value) if is_whole(value) else float(value)


def parse_duration(text: str) -> Decimal | None:
    """Return the seconds in a duration such as "90m", or None if it is not one. A bare number is seconds."""
    match = _DURATION.fullmatch(text.strip().lower())
    unit = _UNITS.get(match[2] or "s") if match else None
    return EXACT.multiply(Decimal(match[1]), unit) if match and unit else None


def describe_duration(seconds: Decimal | int) -> str:
    """Return a duration such as "90 minutes", in the largest unit that divides it exactly."""
    size, unit = next(
        ((size, unit) for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")) if seconds % size == 0),
        (1, "second"),
    )
    return counted(Decimal(seconds) / size if seconds else 0, unit if seconds else "second")


def join_names(names: Sequence[str], most: int = 10) -> str:
    """Join names with commas, ending a list of more than ``most`` with "and N more"."""
    return ", ".join(names if len(names) <= most else [*names[: most - 1], f"and {len(names) - most + 1:,} more"])


def counted(count: Decimal | int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{Decimal(count).normalize(EXACT):,f} {noun}{'' if count == 1 else 's'}"


def parse_moment(text: str) -> date | None:
    """Return an ISO 8601 date or datetime, or None if the text is not one.

    Pendulum accepts more forms, such as a bare year, but we treat those as numbers or text.
    """
    if not _MOMENT.fullmatch(text := text.strip().upper()):
        return None
    import pendulum

    try:
        moment = pendulum.parsing.parse(re.sub(r" (?=[Z+-])", "", text), exact=True)
    except ValueError:
        return None
    if isinstance(moment, datetime) and (offset := moment.utcoffset()) is not None:
        return moment.replace(tzinfo=timezone(offset))
    return moment if isinstance(moment, date) else None


def as_datetime(moment: date) -> datetime:
    """Return a datetime unchanged, and a date as its midnight."""
    return moment if isinstance(moment, datetime) else datetime.combine(moment, datetime.min.time())


def utc_now() -> datetime:
    return datetime.now(timezone.utc)


def to_micros(instant: datetime) -> int:
    return (instant - EPOCH) // timedelta(microseconds=1)


def from_micros(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)


def describe_instant(instant: datetime) -> str:
    return f"{instant.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S} UTC"


def digest(*parts: str | None, length: int = 16) -> str:
    """Return a short hash. Names in Snowflake and keys in history are built from it, so it must never change."""
    # The same text as json.dumps(parts), which sets up an encoder for each call.
    listed = ", ".join([encode_basestring_ascii(part) if isinstance(part, str) else json.dumps(part) for part in parts])
    return hashlib.sha256(f"[{listed}]".encode()).hexdigest()[:length].upper()
