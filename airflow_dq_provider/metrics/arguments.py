"""Checks that a metric or a condition suits a column's type, and writes a condition's values as SQL of that type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timezone, tzinfo

from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.conditions import LENGTH, OPERATORS, REGEX_TESTS
from airflow_dq_provider.metrics.names import Column
from airflow_dq_provider.metrics.reading import ReadValue, UnsuitedTypeError, read
from airflow_dq_provider.metrics.rule import has_times
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion, MetricAssertion, RowAssertion
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.platforms import WATERMARK
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.slices import ReadAs, Reading, Value
from airflow_dq_provider.model.tables import NO_VALUES, TIMES, UNSTATED, ColumnType, Family
from airflow_dq_provider.model.values import as_datetime, parse_moment
from airflow_dq_provider.model.zones import zone_of
from airflow_dq_provider.sql.dialect import Dialect

_ACCEPTS = {
    "any": None,
    "equatable": (Family.NUMBER, Family.TEXT, Family.BOOLEAN, Family.TIME, *TIMES),
    "ordered": (Family.NUMBER, *TIMES, Family.TIME),
    "number": (Family.NUMBER,),
    "text": (Family.TEXT,),
    "length": (Family.TEXT, Family.NUMBER, Family.ARRAY),
    "truth": (Family.BOOLEAN, Family.NUMBER),
}
_SHORT = re.compile(r"-?\d{1,13}(\.\d{1,5})?")
_LEADING_ZERO = re.compile(r"[+-]?0\d")
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?", re.ASCII)
_TRUTHS = {"true": "TRUE", "1": "TRUE", "false": "FALSE", "0": "FALSE"}


def check_types(assertion: Assertion, columns: Sequence[tuple[str, ColumnType]], advice: str = "") -> None:
    """Raise unless each column's type suits the assertion."""
    what, accepts = _demands(assertion)
    for name, type_ in columns if accepts else ():
        if type_ == UNSTATED:
            if accepts == TIMES and isinstance(assertion, MetricAssertion) and not _is_count_of_rows(assertion):
                message = f"{what} depends on the type of {name}. List it with its type in meta.entity_schema."
                raise invalid(assertion.at("field"), message)
            if accepts == TIMES:
                _require_utc(assertion, name)
        elif accepts and type_.family not in accepts:
            *others, last = (family.value for family in accepts)
            wanted = f"{', '.join(others)} or {last}" if others else last
            raise invalid(
                assertion.at("metric", "condition", "field"),
                f"{what} needs a {wanted} column, and {name} is {type_.native or type_.name}. "
                + " ".join(filter(None, (_way_out(type_, accepts), advice))),
            )


def _is_count_of_rows(assertion: MetricAssertion) -> bool:
    return METRICS[assertion.metric].zero_on_no_rows


def _way_out(type_: ColumnType, accepts: tuple[Family, ...]) -> str:
    if type_.family in (Family.STRUCT, Family.ARRAY):
        return "Add 'path' to pick a value inside it, and 'read_as' to give that value's type."
    if Family.TEXT in accepts:
        ways = "text"
    elif type_.family is Family.NUMBER:
        ways = "epoch_seconds or epoch_milliseconds"
    else:
        names = {Family.NUMBER: "number", Family.BOOLEAN: "boolean", Family.DATE: "date", Family.TIMESTAMP: "timestamp"}
        ways = " or ".join(names[family] for family in accepts if family in names)
    return f"Choose another column, or add read_as: {ways}."


def read_checked(
    assertion: Assertion,
    dialect: Dialect,
    sql: str,
    column: Column,
    reading: Reading | None,
    at: Location | None = None,
) -> ReadValue:
    """Call ``read``. If the column's type does not suit the reading, raise an error that points at the YAML key."""
    try:
        return read(dialect, sql, column.type, reading, assertion.timezone)
    except UnsuitedTypeError as error:
        assert reading
        what = column.name if error.type == column.type else f"a part of {column.name}"
        fault = "has no parts for a path to pick" if error.key == "path" else f"cannot be read as {reading.read_as}"
        advice = (
            "Pick an element with path" if error.type.family is Family.ARRAY else f"Change {error.key}, or remove it"
        )
        message = f"{what} is {error.type.native or error.type.name}, which {fault}. {advice}."
        raise invalid(at or assertion.at(error.key, "field"), message) from None


def reading_for(assertion: Assertion, dialect: Dialect, column: Column) -> Reading | None:
    """Return the assertion's ``path`` and ``read_as``. For JSON, the condition or the metric may imply ``read_as``."""
    reading = assertion.reading
    if not reading:
        holds_json = column.type.name == "VARIANT" and _demands(assertion)[1] == _ACCEPTS["length"]
        return Reading() if holds_json else None
    if reading.read_as == "number" and _demands(assertion)[1] == _ACCEPTS["length"]:
        raise invalid(assertion.at("read_as"), "a length check needs text. Write 'read_as: text', or remove read_as.")
    if reading.read_as or not read_checked(assertion, dialect, "NULL", column, reading).from_json:
        return reading
    return reading._replace(read_as=_implied_type(assertion))


def _implied_type(assertion: Assertion) -> ReadAs | None:
    accepts = _demands(assertion)[1] or ()
    if accepts == _ACCEPTS["truth"]:
        return "boolean"
    if isinstance(assertion, RowAssertion) and accepts in (_ACCEPTS["equatable"], _ACCEPTS["ordered"]):
        values = assertion.condition.values
        if values and all(value.kind == "boolean" for value in values):
            return "boolean"
        return "number" if values and all(is_of_type(value, LENGTH) for value in values) else None
    return "number" if Family.NUMBER in accepts and Family.TEXT not in accepts else None


def fitting_type(assertion: Assertion) -> ColumnType:
    """The type to give a column that holds only NULLs, and so has none of its own."""
    families = (not assertion.reading and _demands(assertion)[1]) or (Family.TEXT,)
    values = assertion.condition.values if isinstance(assertion, RowAssertion) else ()
    if Family.TEXT in families:
        name = "VARCHAR"
    elif values and all(_TIME_OF_DAY.fullmatch(value.text) for value in values):
        name = "TIME"
    else:
        name = "FLOAT" if Family.NUMBER in families and all(v.number is not None for v in values) else "TIMESTAMP_NTZ"
    return NO_VALUES._replace(name=name)


def is_about_text(assertion: Assertion, guessed: ColumnType) -> bool:
    """Return whether the assertion should see a file column's original text, rather than its ``guessed`` type.

    For example, a length check on phone numbers needs the text, even though all of them look like numbers.
    """
    if assertion.reading:
        return assertion.reading == Reading(read_as="text")
    if (
        not isinstance(assertion, RowAssertion)
        or assertion.of_length
        or OPERATORS[assertion.topic].subject != "equatable"
    ):
        return Family.TEXT in (_demands(assertion)[1] or ())
    return not all(is_of_type(value, guessed) for value in assertion.condition.values)


def is_of_type(value: Value, type_: ColumnType) -> bool:
    if type_.family is Family.NUMBER:
        return value.kind != "text" and not _LEADING_ZERO.match(value.text)
    if type_.family is Family.BOOLEAN:
        return value.text.lower() in _TRUTHS
    return bool(parse_moment(value.text) if type_.family in TIMES else _TIME_OF_DAY.fullmatch(value.text))


def _demands(assertion: Assertion) -> tuple[str, tuple[Family, ...] | None]:
    """Return the assertion's name for messages, and the type families that its column may have, or None for any."""
    match assertion:
        case FreshnessAssertion() if assertion.source == WATERMARK:
            return "high_watermark_field", (Family.NUMBER, *TIMES)
        case FreshnessAssertion():
            return "last_modified_field", TIMES
        case MetricAssertion() if has_times(assertion.condition):
            return f"{assertion.metric}, compared with a date,", TIMES
        case MetricAssertion():
            return assertion.metric, METRICS[assertion.metric].accepts
        case RowAssertion(of_length=True):
            return "field_transform: length", _ACCEPTS["length"]
        case RowAssertion():
            return assertion.topic, _ACCEPTS[OPERATORS[assertion.topic].subject]
    return "", None


def _require_utc(assertion: Assertion, column: str) -> None:
    if assertion.timezone != "UTC":
        message = f"'timezone' needs to know the type of {column}. List it with its type in meta.entity_schema."
        raise invalid(assertion.at("field"), message)


def compares_instants(assertion: RowAssertion, type_: ColumnType) -> bool:
    """Return whether a column of unknown type is compared with times.

    It may or may not have a zone, so both sides must be compared as epoch values.
    """
    ordered = OPERATORS[assertion.topic].subject == "ordered"
    first = assertion.condition.values[0] if type_ == UNSTATED and ordered else None
    return first is not None and first.number is None and not _TIME_OF_DAY.fullmatch(first.text)


def literals(assertion: RowAssertion, column: str, type_: ColumnType, dialect: Dialect) -> tuple[str, ...]:
    """The values of a row condition, as SQL of the column's type."""
    values, subject = assertion.condition.values, OPERATORS[assertion.topic].subject
    if assertion.topic in REGEX_TESTS:
        return ((dialect.pattern if assertion.topic == "matches_regex" else dialect.search_pattern)(values[0].text),)
    if subject == "number":
        return (str(values[0].number),)
    if assertion.of_length or subject == "length":
        type_ = LENGTH
    elif compares_instants(assertion, type_):
        _require_utc(assertion, column)
        zoned = ColumnType("TIMESTAMP_TZ")
        return tuple(dialect.epoch_micros(one, zoned) for one in literals(assertion, column, zoned, dialect))
    elif type_ == UNSTATED and subject == "ordered" and _TIME_OF_DAY.fullmatch(values[0].text):
        type_ = ColumnType("TIME")
    found = []
    for value in values:
        written = literal(value, _guess(values, subject) if type_ == UNSTATED else type_, assertion.timezone, dialect)
        if written is None or (type_.family is Family.TIME and subject == "ordered" and not is_of_type(value, type_)):
            form = {Family.TIME: ", as HH:MM[:SS]"} | dict.fromkeys(TIMES, ", as YYYY-MM-DD [HH:MM:SS]")
            raise invalid(
                assertion.at("condition"),
                f"{column} is {type_.native or type_.name}, and {value} is not a {type_.family.value}, so they cannot "
                f"be compared. Give a {type_.family.value}{form.get(type_.family, '')}, or add read_as.",
            )
        found.append(dialect.equatable(written, type_) if subject == "equatable" else written)
    return tuple(found)


def _guess(values: Sequence[Value], subject: str) -> ColumnType:
    """Return the type in which to write the values for a column of unknown type.

    Text usually works, since Snowflake casts it to the column's type. Numbers stay numbers if they are compared by
    order, or if that cast would lose digits.
    """
    long = all(value.kind == "number" for value in values) and not all(_SHORT.fullmatch(v.text) for v in values)
    return ColumnType("NUMBER" if subject == "ordered" or (subject == "equatable" and long) else "VARCHAR")


def depends_on_type(assertion: Assertion) -> bool:
    """Whether a row condition means something else on a column with a zone than on one without."""
    if not isinstance(assertion, RowAssertion) or OPERATORS[assertion.topic].subject != "equatable":
        return False
    return any(parse_moment(value.text) for value in assertion.condition.values)


def literal(value: Value, type_: ColumnType, zone: str, dialect: Dialect) -> str | None:
    """Return a value as SQL of a column's type, or None if it cannot be one."""
    if type_.family is Family.NUMBER:
        return None if value.number is None else dialect.number(value.number, type_)
    if type_.family is Family.BOOLEAN:
        return _TRUTHS.get(value.text.lower())
    if type_.family in TIMES:
        moment = parse_moment(value.text)
        return dialect.moment(_as_column(moment, type_, zone_of(zone))) if moment else None
    if type_.family is Family.TIME and (match := _TIME_OF_DAY.fullmatch(value.text)):
        hour, minute, second, fraction = match.groups("0")
        return dialect.time_of_day(value.text, time(int(hour), int(minute), int(second), int(f"{fraction:0<6.6}")))
    return dialect.text(value.text)


def _as_column(moment: date, type_: ColumnType, zone: tzinfo) -> date:
    """Return the moment with a zone if the column has one and without if not, so the session's zone is not used."""
    if type_.family is Family.DATE and not isinstance(moment, datetime):
        return moment
    given = as_datetime(moment)
    if type_.zoned:
        # Zones had offsets of odd seconds before 1900, which a literal cannot spell.
        local = given if given.tzinfo else given.replace(tzinfo=zone)
        return local if local.year in (1, 9999) else local.astimezone(timezone.utc)
    return given.astimezone(zone).replace(tzinfo=None) if given.tzinfo else given
