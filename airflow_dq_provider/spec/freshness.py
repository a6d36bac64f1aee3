"""The keys of a freshness assertion, and which of them go together."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from airflow_dq_provider.metrics.conditions import LEARNED
from airflow_dq_provider.model import platforms
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.operation_types import OPERATION_TYPES, WRITES
from airflow_dq_provider.model.platforms import AUDIT_LOG, LAST_MODIFIED, OPERATIONS, WATERMARK
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.values import as_datetime, parse_moment, to_micros
from airflow_dq_provider.spec import scalars
from airflow_dq_provider.spec.conditions import SENSITIVITY
from airflow_dq_provider.spec.nodes import Members, Node
from airflow_dq_provider.spec.shapes import BOOLEAN, NON_BLANK, Shape, choice, list_of, text_of
from airflow_dq_provider.spec.slices import READING_KEYS, TIME_READINGS

WINDOWS = ("lookback_interval", "since_last_check", "cron")
GIVEN_WINDOW = "changed_after"
"""A sensor or a trigger that supplies the window adds this key to an entry's values. Files cannot use it."""
_FIELDS = {LAST_MODIFIED: "last_modified_field", WATERMARK: "high_watermark_field"}
TIME_SOURCES = ("last_modified_field", "last_modified_expression", "last_modified_query")
"""The ways to give the source ``last_modified_column`` its times."""
_SOURCE_BY_KEY = {**dict.fromkeys(TIME_SOURCES, LAST_MODIFIED), "high_watermark_field": WATERMARK}
_OPTIONS = {
    **dict.fromkeys((*TIME_SOURCES, "date_as"), (LAST_MODIFIED,)),
    "high_watermark_field": (WATERMARK,),
    "filters": (LAST_MODIFIED, WATERMARK),
    "operation_types": (AUDIT_LOG, OPERATIONS),
    "user_name": (AUDIT_LOG,),
    "custom_operation_types": (OPERATIONS,),
}
SOURCE_KEYS = ("source_type", *_OPTIONS)
COLUMN_SOURCES = tuple(_FIELDS)
_TYPES_BY_SOURCE = {AUDIT_LOG: tuple(WRITES), OPERATIONS: OPERATION_TYPES}
SKIP_DATES = list_of(scalars.DATE, may_be_empty=True).about("Holidays, for a cron window or for learned bounds.")
CALENDAR = scalars.CALENDAR.about("The holidays of a country, a subdivision or a market, such as US, DE-BY or NYSE.")
HOLIDAY_KEYS = {"skip_dates": SKIP_DATES, "calendar": CALENDAR}


def is_learned_keyword(node: Node) -> bool:
    return isinstance(node.value, str) and node.value.strip().lower() == LEARNED


def _moment(node: Node, key: str) -> datetime:
    if (moment := parse_moment(text_of(node, key))) is None:
        raise invalid(node.location, f"{key} {node} is not a time. Write one such as 2026-03-01T08:00:00Z.")
    return as_datetime(moment)


_LOOKBACK = Shape(
    lambda node, key: LEARNED if is_learned_keyword(node) else scalars.DURATION.read(node, key), scalars.DURATION.schema
)
FRESHNESS_KEYS: dict[str, Shape] = {
    "lookback_interval": _LOOKBACK.about("The latest change may be at most this old. 'learned' takes it from history."),
    "sensitivity": SENSITIVITY,
    "since_last_check": BOOLEAN.about("There must be a change since the previous check by the same task or command."),
    "cron": scalars.CRON.about(
        "The deadlines for loads. With `0 8 * * *`, a check after 08:00 on Tuesday passes if the table "
        "changed after 08:00 on Monday."
    ),
    **HOLIDAY_KEYS,
    "source_type": choice(platforms.SOURCES, {"last_modified_field": LAST_MODIFIED}).about(
        "How to tell when the table last changed."
    ),
    "last_modified_field": scalars.COLUMN.about("The column that says when each row was loaded or changed."),
    "last_modified_expression": scalars.UNPARSED_SQL.about("SQL that gives each row's time, in place of a column."),
    "last_modified_query": scalars.UNPARSED_SQL.about(
        "One read-only query that returns the time of the latest change."
    ),
    "date_as": choice(["start_of_day", "end_of_day"]).about(
        "Whether a DATE counts as the start of its day (the default) or as the end."
    ),
    "as_of": Shape(_moment, {"type": "string"}).about(
        "Count `lookback_interval` back from this fixed time, instead of from now."
    ),
    "high_watermark_field": scalars.COLUMN.about("A column whose maximum rises with each load, such as an id."),
    "operation_types": list_of(choice([*OPERATION_TYPES, *WRITES]), or_one=True).about(
        "For `audit_log` and `datahub_operation`: the kinds of write that count as a change."
    ),
    "custom_operation_types": list_of(NON_BLANK, or_one=True).about(
        "For `datahub_operation`: the names of your own operations that count as a change."
    ),
    "user_name": NON_BLANK.about("Only this user's statements count."),
    "freshness_type": choice(["cron", "interval"]).about("Accepted for files written for DataHub 1.1, and not needed."),
}
At = Callable[..., Location]


def explicit_source(members: Members) -> str | None:
    """Return the source that an entry's own keys choose, before those keys have been validated."""
    if "source_type" in members:
        return str(members["source_type"][1].value).strip().lower()
    return next(
        (source for key, source in _SOURCE_BY_KEY.items() if key in members and not members[key][1].is_null), None
    )


def options_of(source: str) -> set[str]:
    return {key for key, sources in _OPTIONS.items() if source in sources}


def read_freshness(values: Mapping[str, Any], platform: str, at: At) -> dict[str, Any]:
    """Return the source and the window, as the fields of a ``FreshnessAssertion``."""
    source = _source(values, platform, at)
    _check_options(values, source, at)
    _check_own_sql(values, at)
    _check_window(values, source, at)
    _check_warning(values, at)
    return {
        "source": source,
        "fields": (Name.parse(values[_FIELDS[source]]),) if _FIELDS.get(source) in values else (),
        "expression": values.get("last_modified_expression"),
        "query": values.get("last_modified_query"),
        "warn": values.get("warn"),
        "as_of": _as_of(values, at),
        "date_is_end_of_day": _date_is_end_of_day(values, at),
        "lookback": None if values.get("lookback_interval") == LEARNED else values.get("lookback_interval"),
        "cron": values.get("cron"),
        "since_last_check": values.get("since_last_check", False),
        "skip_dates": frozenset(values.get("skip_dates", ())),
        "calendar": values.get("calendar"),
        "operation_types": tuple(sorted(set(values.get("operation_types", ())))),
        "custom_operation_types": tuple(sorted(set(values.get("custom_operation_types", ())))),
        "user_name": values.get("user_name"),
    }


def _source(values: Mapping[str, Any], platform: str, at: At) -> str:
    by_field = next((source for key, source in _SOURCE_BY_KEY.items() if key in values), None)
    source: str | None = values.get("source_type") or by_field or platforms.default_source(platform)
    offered = platforms.sources_of(platform)
    if source not in offered:
        lack = f"has no source '{source}'" if source else "has no default source"
        raise invalid(at("source_type", *_FIELDS.values()), f"{platform} {lack}. Use one of: {', '.join(offered)}.")
    if source in _FIELDS and source not in map(_SOURCE_BY_KEY.get, values):
        raise invalid(at("source_type"), f"the source {source} reads a column. Name it in '{_FIELDS[source]}'.")
    return source


def _check_options(values: Mapping[str, Any], source: str, at: At) -> None:
    """Raise for an option that the source does not have. Ignoring it would let any change at all pass."""
    for key, sources in _OPTIONS.items():
        if key in values and source not in sources:
            message = f"'{key}' works only with the source {' or '.join(sources)}, not with {source}."
            raise invalid(at(key), f"{message} Remove it, or change source_type.")
    for key in (key for key in ("group_by", *READING_KEYS) if key in values and source not in COLUMN_SOURCES):
        message = f"'{key}' needs a source that reads a column, and {source} does not read one."
        raise invalid(at(key), f"{message} Name the column in 'last_modified_field', or remove it.")
    if source == LAST_MODIFIED and values.get("read_as", "date") not in TIME_READINGS:
        raise invalid(at("read_as"), f"last_modified_field must be a time. Read it as: {', '.join(TIME_READINGS)}.")
    known = _TYPES_BY_SOURCE.get(source, ())
    for word in (word for word in values.get("operation_types", ()) if word not in known):
        raise invalid(at("operation_types"), f"{source} has no operation type {word}. Use: {', '.join(known)}.")


def _as_of(values: Mapping[str, Any], at: At) -> int | None:
    if (moment := values.get("as_of")) is None:
        return None
    if values.get("lookback_interval") in (None, LEARNED):
        raise invalid(at("as_of"), "as_of needs a fixed lookback_interval. Give one, or remove as_of.")
    return to_micros(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(values.get("timezone", "UTC"))))


def _date_is_end_of_day(values: Mapping[str, Any], at: At) -> bool:
    if (is_end := values.get("date_as") == "end_of_day") and "group_by" in values:
        raise invalid(
            at("date_as"), "date_as cannot be used with group_by. Remove it, and allow one more day in the window."
        )
    return bool(is_end)


def _check_own_sql(values: Mapping[str, Any], at: At) -> None:
    given = [key for key in TIME_SOURCES if key in values]
    if len(given) > 1:
        raise invalid(at(given[1]), f"{given[0]} and {given[1]} cannot be used together. Keep one of them.")
    if given in ([], ["last_modified_field"]):
        return
    for key in (*READING_KEYS, "date_as", *(("filters", "group_by") if "last_modified_query" in values else ())):
        if key in values:
            raise invalid(at(key), f"'{key}' does not apply to {given[0]}. Remove it, and do the same in the SQL.")
    if values.get("timezone", "UTC") != "UTC" and values.get("lookback_interval") not in (None, LEARNED):
        message = f"{given[0]} reads a time without a zone as UTC. Convert it in the SQL, and write 'timezone: UTC'."
        raise invalid(at(given[0]), message)


def _check_warning(values: Mapping[str, Any], at: At) -> None:
    if "warn" not in values:
        return
    if (lookback := values.get("lookback_interval")) in (None, LEARNED):
        advice = "Add a second assertion with a 'name' and 'severity: warn' instead."
        raise invalid(at("warn"), f"warn works only with a fixed lookback_interval. {advice}")
    if values["warn"] >= lookback:
        message = "warn has no effect unless its lookback_interval is shorter than the main one. Shorten it."
        raise invalid(at("warn"), message)


def _check_window(values: Mapping[str, Any], source: str, at: At) -> None:
    windows = [key for key in WINDOWS if values.get(key)] or [key for key in (GIVEN_WINDOW,) if key in values]
    if len(windows) != 1:
        given = f"has {' and '.join(windows)}" if windows else "has none"
        raise invalid(at(*windows[1:]), f"freshness takes one window, and {given}. Give one of {', '.join(WINDOWS)}.")
    learned = values.get("lookback_interval") == LEARNED
    for key in (key for key in HOLIDAY_KEYS if values.get(key) and windows != ["cron"] and not learned):
        raise invalid(at(key), f"{key} needs 'cron' or 'lookback_interval: learned'. Give one, or remove {key}.")
    if "sensitivity" in values and not learned:
        raise invalid(
            at("sensitivity"), "sensitivity needs 'lookback_interval: learned'. Write that, or remove sensitivity."
        )
    if source == WATERMARK and windows != ["since_last_check"]:
        advice = "Write 'since_last_check: true' instead."
        message = f"a high watermark does not say when the table changed, so it cannot use {windows[0]}. {advice}"
        raise invalid(at(windows[0]), message)
    stated = values.get("freshness_type")
    if stated and windows != [{"cron": "cron", "interval": "lookback_interval"}[stated]]:
        raise invalid(at("freshness_type"), f"freshness_type says {stated}, but the window is {windows[0]}. Remove it.")
