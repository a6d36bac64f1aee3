"""Whether a metric or a condition suits a column's type, and the condition's values as literals of that type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime, timezone, tzinfo

from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.conditions import LENGTH, OPERATORS
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion, MetricAssertion, RowAssertion, Value
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.platforms import WATERMARK
from airflow_dq_provider.model.tables import NO_VALUES, UNSTATED, ColumnType, Family
from airflow_dq_provider.model.values import as_datetime, parse_moment
from airflow_dq_provider.model.zones import zone_of
from airflow_dq_provider.sql.dialect import Dialect

_TIMES = (Family.DATE, Family.TIMESTAMP)
_ACCEPTS = {
    "any": None,
    "equatable": (Family.NUMBER, Family.TEXT, Family.BOOLEAN, Family.TIME, *_TIMES),
    "ordered": (Family.NUMBER, *_TIMES),
    "text": (Family.TEXT,),
    "length": (Family.TEXT, Family.NUMBER),
    "truth": (Family.BOOLEAN, Family.NUMBER),
}
_SHORT = re.compile(r"-?\d{1,13}(\.\d{1,5})?")
_LEADING_ZERO = re.compile(r"[+-]?0\d")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?")
_TRUTHS = {"true": "TRUE", "1": "TRUE", "false": "FALSE", "0": "FALSE"}


def check_types(assertion: Assertion, columns: Sequence[tuple[str, ColumnType]], advice: str = "") -> None:
    """Raise unless each column's type suits the assertion."""
    what, accepts = _demands(assertion)
    for name, type_ in columns if accepts else ():
        if type_ == UNSTATED:
            if accepts == _TIMES:
                _require_utc(assertion, name)
        elif accepts and type_.family not in accepts:
            wanted = " or ".join(family.value for family in accepts)
            raise invalid(
                assertion.at("metric", "condition", "field"),
                f"{what} needs a {wanted} column, and {name} is {type_.native or type_.name}. "
                + (advice or "Choose another, or cast the column in an assertion of type sql."),
            )


def fitting_type(assertion: Assertion) -> ColumnType:
    """The type to give a column that holds only NULLs, and so has none of its own."""
    families = _demands(assertion)[1] or (Family.TEXT,)
    values = assertion.condition.values if isinstance(assertion, RowAssertion) else ()
    if Family.TEXT in families:
        name = "VARCHAR"
    else:
        name = "FLOAT" if Family.NUMBER in families and all(v.number is not None for v in values) else "TIMESTAMP_NTZ"
    return NO_VALUES._replace(name=name)


def is_about_text(assertion: Assertion, guessed: ColumnType) -> bool:
    """Whether an assertion means a file's text, where all of a column's values happen to fit another type."""
    if (
        not isinstance(assertion, RowAssertion)
        or assertion.of_length
        or OPERATORS[assertion.topic].subject != "equatable"
    ):
        return Family.TEXT in (_demands(assertion)[1] or ())
    return not all(_is_of_type(value, guessed) for value in assertion.condition.values)


def _is_of_type(value: Value, type_: ColumnType) -> bool:
    if type_.family is Family.NUMBER:
        return value.kind != "text" and not _LEADING_ZERO.match(value.text)
    if type_.family is Family.BOOLEAN:
        return value.text.lower() in _TRUTHS
    return bool(parse_moment(value.text) if type_.family in _TIMES else _TIME_OF_DAY.fullmatch(value.text))


def _demands(assertion: Assertion) -> tuple[str, tuple[Family, ...] | None]:
    """What needs a column of certain families, and which those are. None stands for any."""
    match assertion:
        case FreshnessAssertion() if assertion.source == WATERMARK:
            return "high_watermark_field", _ACCEPTS["ordered"]
        case FreshnessAssertion():
            return "last_modified_field", _TIMES
        case MetricAssertion():
            return assertion.metric, METRICS[assertion.metric].accepts
        case RowAssertion(of_length=True):
            return "field_transform: length", _ACCEPTS["length"]
        case RowAssertion():
            return assertion.topic, _ACCEPTS[OPERATORS[assertion.topic].subject]
    return "", None


def _require_utc(assertion: Assertion, column: str) -> None:
    if assertion.timezone != "UTC":
        message = f"the time zone matters only to some types. List {column} with its type in meta.entity_schema."
        raise invalid(assertion.at("field"), message)


def compares_instants(assertion: RowAssertion, type_: ColumnType) -> bool:
    """Whether times are compared with a column that may or may not have a zone, which only epochs can do safely."""
    ordered = OPERATORS[assertion.topic].subject == "ordered"
    return type_ == UNSTATED and ordered and assertion.condition.values[0].number is None


def literals(assertion: RowAssertion, column: str, type_: ColumnType, dialect: Dialect) -> tuple[str, ...]:
    """The values of a row condition, as SQL of the column's type."""
    values, subject = assertion.condition.values, OPERATORS[assertion.topic].subject
    if assertion.topic == "matches_regex":
        return (dialect.pattern(values[0].text),)
    if assertion.of_length or subject == "length":
        type_ = LENGTH
    elif compares_instants(assertion, type_):
        _require_utc(assertion, column)
        zoned = ColumnType("TIMESTAMP_TZ")
        return tuple(dialect.epoch_micros(literal, zoned) for literal in literals(assertion, column, zoned, dialect))
    found = []
    for value in values:
        literal = _literal(value, _guess(values, subject) if type_ == UNSTATED else type_, assertion.timezone, dialect)
        if literal is None:
            raise invalid(
                assertion.at("condition"),
                f"{column} is {type_.native or type_.name}, and {value} is not a {type_.family.value}, so they never "
                f"compare. Give a {type_.family.value}"
                f"{', as YYYY-MM-DD [HH:MM:SS]' if type_.family in _TIMES else ''}.",
            )
        found.append(dialect.equatable(literal, type_) if subject == "equatable" else literal)
    return tuple(found)


def _guess(values: Sequence[Value], subject: str) -> ColumnType:
    """Text is right for a column of any type, which Snowflake casts it to, unless that cast would lose digits."""
    long = all(value.kind == "number" for value in values) and not all(_SHORT.fullmatch(v.text) for v in values)
    return ColumnType("NUMBER" if subject == "ordered" or (subject == "equatable" and long) else "VARCHAR")


def depends_on_type(assertion: Assertion) -> bool:
    """Whether a row condition means something else on a column with a zone than on one without."""
    if not isinstance(assertion, RowAssertion) or OPERATORS[assertion.topic].subject != "equatable":
        return False
    return any(parse_moment(value.text) for value in assertion.condition.values)


def _literal(value: Value, type_: ColumnType, zone: str, dialect: Dialect) -> str | None:
    if type_.family is Family.NUMBER:
        return None if value.number is None else dialect.number(value.number, type_)
    if type_.family is Family.BOOLEAN:
        return _TRUTHS.get(value.text.lower())
    if type_.family in _TIMES:
        moment = parse_moment(value.text)
        return dialect.moment(_as_column(moment, type_, zone_of(zone))) if moment else None
    return dialect.text(value.text)


def _as_column(moment: date, type_: ColumnType, zone: tzinfo) -> date:
    """The moment with a zone if the column has one and without if not, so that the session's zone has no say."""
    if type_.family is Family.DATE and not isinstance(moment, datetime):
        return moment
    time = as_datetime(moment)
    if type_.zoned:
        # Zones had offsets of odd seconds before 1900, which a literal cannot spell.
        local = time if time.tzinfo else time.replace(tzinfo=zone)
        return local if local.year in (1, 9999) else local.astimezone(timezone.utc)
    return time.astimezone(zone).replace(tzinfo=None) if time.tzinfo else time
