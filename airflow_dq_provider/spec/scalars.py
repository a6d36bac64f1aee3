"""Single values with a grammar of their own: durations, zones, crons, dates, names and SQL."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from airflow_dq_provider.model import calendars, urls
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name, split_name
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.values import parse_duration, parse_moment, parse_number
from airflow_dq_provider.model.zones import find_zone, zone_names
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.shapes import NON_BLANK, Record, Shape, choice, list_of, scalar_or, text_of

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


def _zone(node: Node, key: str) -> str:
    written = text_of(node, key).strip()
    if zone := find_zone(written):
        return zone
    advice = suggest(written, zone_names().values()) or " Use a name from the tz database, such as Europe/Oslo."
    raise invalid(node.location, f"unknown {key} {node}.{advice}")


def _cron(node: Node, key: str) -> str:
    from airflow_dq_provider.model.cron import cron_error

    cron = " ".join(text_of(node, key).split())
    if fault := cron_error(cron):
        raise invalid(node.location, f"{key} {node} cannot be used: {fault}.")
    return cron


def _date(node: Node, key: str) -> date:
    day = parse_moment(text_of(node, key))
    if day is None or isinstance(day, datetime):
        raise invalid(node.location, f"{key} takes dates as YYYY-MM-DD, not {node}.")
    return day


def _calendar(node: Node, key: str) -> str:
    written = NON_BLANK.read(node, key)
    if found := calendars.find_calendar(written):
        return found
    raise invalid(node.location, calendars.calendar_error(written) or "")


def names_of(written: str | tuple[str, ...]) -> tuple[Name, ...]:
    """Return one column's name, or those of a list."""
    return (Name.parse(written),) if isinstance(written, str) else tuple(map(Name.parse, written))


def _columns(node: Node, key: str) -> tuple[str, ...]:
    written: tuple[str, ...] = _ANY_COLUMNS.read(node, key)
    names = names_of(written)
    if twice := next((name for index, name in enumerate(names) if _is_among(name, names[:index])), None):
        raise invalid(node.location, f"{key} lists the column '{twice}' twice. Remove one.")
    return written


def _is_among(name: Name, others: tuple[Name, ...]) -> bool:
    return any((name.stored, name.exact) == (other.stored, other.exact) for other in others)


def dotted(form: str) -> Shape:
    """Return the shape of a dotted name with as many parts as ``form``, such as "DATABASE.SCHEMA"."""

    def read(node: Node, key: str) -> tuple[Name, ...]:
        parts = split_name(text_of(node, key))
        if len(parts) != form.count(".") + 1:
            raise invalid(node.location, f"{key} {node} must be written as {form}.")
        return parts

    return Shape(read, _STRING)


def read_filter(node: Node, platform: str, key: str = "filters", *, aggregate: bool = False) -> Fragment:
    from airflow_dq_provider.sql.parsing import parse_aggregate, parse_filter

    if "{{" in text_of(node, key):
        raise invalid(
            node.location,
            f"{key} holds '{{{{', but files are never templated. To check one run's slice, give the predicate as "
            "'partition' to CheckAssertionsOperator, or as --partition to the check command.",
        )
    return _sql(node, key, lambda text: (parse_aggregate if aggregate else parse_filter)(text, platform))


def read_query(node: Node, key: str, platform: str = SNOWFLAKE.name) -> Fragment:
    from airflow_dq_provider.sql.parsing import parse_query

    if template := _TEMPLATE.search(text_of(node, key)):
        message = f"{key} holds {template[0]}, but files are never templated. Write the value out, or see 'partition'."
        raise invalid(node.location, message)
    return _sql(node, key, lambda text: parse_query(text, platform))


def _connection(node: Node, key: str) -> str:
    """Read a connection id or a URL. A database file's path is relative to the YAML file that names it."""
    return urls.with_absolute_path(NON_BLANK.read(node, key).strip(), Path(node.file).parent)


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
    from airflow_dq_provider.sql.expectation import parse_satisfiable_expectation
    from airflow_dq_provider.sql.parsing import SqlRefusedError

    try:
        return parse_satisfiable_expectation(text_of(node, key)).text
    except SqlRefusedError as error:
        raise invalid(node.location, f"{key} {error}.") from None


DURATION = Shape(_duration, _STRING)
ZONE = Shape(_zone, _STRING)
CRON = Shape(_cron, _STRING)
DATE = Shape(_date, {"type": "string", "pattern": r"^\d{4}-\d\d-\d\d$"})
CALENDAR = Shape(_calendar, _STRING)
COLUMN = NON_BLANK
FIELD = scalar_or(COLUMN, list_of(COLUMN))
_ANY_COLUMNS = list_of(COLUMN, or_one=True)
COLUMNS = Shape(_columns, _ANY_COLUMNS.schema)
CONNECTION = Shape(_connection, _STRING)
UNPARSED_SQL = Shape(lambda node, _: node, _STRING)
"""SQL that is kept as a node, for ``read_filter`` or ``read_query`` to parse once its platform is known."""
FILTERS = scalar_or(
    UNPARSED_SQL,
    Record({"type": choice(["sql"]), "sql": UNPARSED_SQL}, ("sql",)).shape(lambda values, _: values["sql"]),
).about("A SQL condition that keeps the rows to check.")
LAMBDA = Shape(_predicate, _STRING)
QUERY = Shape(read_query, _STRING)
EXPECTATION = Shape(_expectation, _STRING)
