"""Single values with a grammar of their own: durations, zones, crons, dates, names and SQL."""

from __future__ import annotations

import re
import zoneinfo
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cache, lru_cache

from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name, split_name
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.values import parse_duration, parse_moment, parse_number
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.shapes import FILLED, Shape, text_of

_STRING = {"type": "string", "minLength": 1}
_KEEP_LINES = "YAML joins these lines into one. To keep them apart, start the value with '|'."
_TEMPLATE = re.compile(r"\{\{\s*\w.*?\}\}")


def _duration(node: Node, key: str) -> Decimal:
    text = text_of(node, key)
    if node.plain and parse_number(text) is not None:
        raise invalid(
            node.location, f"{key} '{text}' has no unit. Write a duration such as '{text} hours' or '{text}m'."
        )
    seconds = parse_duration(text)
    if not seconds:
        raise invalid(
            node.location,
            f"{key} {node} is not a duration. Write one number above zero and one unit, from seconds to weeks, "
            "such as '90m' or '1.5 days'.",
        )
    return seconds


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime", "Factory"}}


@lru_cache(maxsize=256)
def find_zone(written: str) -> str | None:
    return "UTC" if written.upper() == "UTC" else _zones().get(written.lower())


def _zone(node: Node, key: str) -> str:
    written = text_of(node, key).strip()
    if zone := find_zone(written):
        return zone
    advice = suggest(written, _zones().values()) or " Use a name from the tz database, such as Europe/Oslo."
    raise invalid(node.location, f"unknown {key} {node}.{advice}")


def _cron(node: Node, key: str) -> str:
    from airflow_dq_provider.model.cron import cron_fault

    cron = " ".join(text_of(node, key).split())
    if fault := cron_fault(cron):
        raise invalid(node.location, f"{key} {node} cannot be used: {fault}.")
    return cron


def _date(node: Node, key: str) -> date:
    day = parse_moment(text_of(node, key))
    if day is None or isinstance(day, datetime):
        raise invalid(node.location, f"{key} takes dates as YYYY-MM-DD, not {node}.")
    return day


def dotted(form: str) -> Shape:
    """A name with as many parts as ``form`` has."""

    def read(node: Node, key: str) -> tuple[Name, ...]:
        parts = split_name(text_of(node, key))
        if len(parts) != form.count(".") + 1:
            raise invalid(node.location, f"{key} {node} must be written as {form}.")
        return parts

    return Shape(read, _STRING)


def read_filter(node: Node, key: str, platform: str = "snowflake") -> Fragment:
    from airflow_dq_provider.sql.parsing import parse_filter

    if "{{" in text_of(node, key):
        raise invalid(
            node.location,
            f"{key} holds '{{{{', but files are never templated. To check one run's slice, give the predicate as "
            "'partition' to CheckAssertionsOperator, or as --partition to the check command.",
        )
    return _sql(node, key, lambda text: parse_filter(text, platform))


def _filter_of_any_platform(node: Node, key: str) -> Fragment:
    """It is read again, as its own platform's SQL, once the entity is known."""
    for platform in PLATFORMS:
        with suppress(InvalidInputError):
            return read_filter(node, key, platform)
    return read_filter(node, key)


def _query(node: Node, key: str) -> Fragment:
    from airflow_dq_provider.sql.parsing import parse_query

    if template := _TEMPLATE.search(text_of(node, key)):
        message = f"{key} holds {template[0]}, but files are never templated. Write the value out, or see 'partition'."
        raise invalid(node.location, message)
    return _sql(node, key, parse_query)


def _predicate(node: Node, key: str) -> Fragment:
    from airflow_dq_provider.sql.parsing import parse_predicate

    return _sql(node, key, parse_predicate)


def _sql(node: Node, key: str, parse: Callable[[str], Fragment]) -> Fragment:
    from airflow_dq_provider.sql.parsing import SqlRefusedError

    try:
        fragment = parse(text_of(node, key))
    except SqlRefusedError as error:
        advice = f" {_KEEP_LINES}" if node.joined_comments else ""
        raise invalid(node.location, f"{key} {error}.{advice}") from None
    for comment in node.joined_comments:
        if comment not in fragment.text:
            raise invalid(node.location, f"in {key}, '{comment}' would hide the lines after it. {_KEEP_LINES}")
    return fragment


def _expectation(node: Node, key: str) -> str:
    from airflow_dq_provider.sql.expectation import parse_attainable
    from airflow_dq_provider.sql.parsing import SqlRefusedError

    try:
        return parse_attainable(text_of(node, key)).text
    except SqlRefusedError as error:
        raise invalid(node.location, f"{key} {error}.") from None


DURATION = Shape(_duration, _STRING)
ZONE = Shape(_zone, _STRING)
CRON = Shape(_cron, _STRING)
DATE = Shape(_date, {"type": "string", "pattern": r"^\d{4}-\d\d-\d\d$"})
COLUMN = FILLED
PREDICATE = Shape(read_filter, _STRING)
PREDICATE_OF_ANY_PLATFORM = Shape(_filter_of_any_platform, _STRING)
LAMBDA = Shape(_predicate, _STRING)
QUERY = Shape(_query, _STRING)
EXPECTATION = Shape(_expectation, _STRING)
