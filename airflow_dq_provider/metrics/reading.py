"""``path`` and ``read_as``: the SQL that takes the checked value from its column.

No platform's own cast decides what can be read, since they differ on ``NaN``, ``1_000``, ``01/02/2024`` and much else.
A pattern decides, and only text that matches it is cast.
"""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.metrics.periods import instant_micros, wall_clock
from airflow_dq_provider.model.slices import ReadAs, Reading
from airflow_dq_provider.model.tables import DATE, NAIVE, NO_VALUES, TIMES, ZONED, ColumnType, Family
from airflow_dq_provider.sql.dialect import Dialect, Path

TEXT, BOOLEAN, NUMBER = ColumnType("VARCHAR"), ColumnType("BOOLEAN"), ColumnType("NUMBER", 18, "decimal(38,18)")
MICROS_IN_UNIT = {"epoch_seconds": 10**6, "epoch_milliseconds": 10**3}
_OTHER_SOURCES: dict[ReadAs, tuple[Family, ...]] = {
    "text": (Family.NUMBER, Family.BOOLEAN, Family.TIME, *TIMES),
    "number": (Family.NUMBER,),
    "boolean": (Family.BOOLEAN, Family.NUMBER),
    "date": TIMES,
    "timestamp": TIMES,
    "epoch_seconds": (Family.NUMBER,),
    "epoch_milliseconds": (Family.NUMBER,),
}
"""What each can read besides text and JSON."""
_FIRST_SECOND, _END_SECOND = -62_135_596_800, 253_402_300_800
"""The years 1 to 9999."""

_NUMBER = r"[-+]?(\d{1,99}(\.\d{0,99})?|\.\d{1,99})([eE][-+]?0?\d\d?)?"
_YEAR = r"([1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_FOURTH = r"(0[48]|[2468][048]|[13579][26])"
_DAY = r"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_DATE = rf"({_YEAR}-{_DAY}|(\d\d{_FOURTH}|{_FOURTH}00)-02-29)"
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"
_OFFSET = r"(Z|[-+](0\d|1[0-4])(:?[0-5]\d)?)"
_TIMESTAMP = rf"{_DATE}([T ]{_TIME}( ?{_OFFSET})?)?"
_NO_OFFSET = r".{10,11}[0-9:.]*"
_USUAL_FORM = r".{16}:\d\d(\.\d{1,6})?(Z|[-+]\d\d:\d\d)"
_TRUE, _FALSE = "'true', 't', 'yes', 'y', '1'", "'false', 'f', 'no', 'n', '0'"


class UnsuitedTypeError(ValueError):
    """No value of a type can be read in the way that was asked for. ``key`` is the YAML key at fault."""

    def __init__(self, key: str, type_: ColumnType) -> None:
        super().__init__(key)
        self.key, self.type = key, type_


class ReadValue(NamedTuple):
    """A value as an assertion sees it. It is NULL where it is absent, and where it cannot be read."""

    sql: str
    type: ColumnType
    unreadable: str | None = None
    """The test for a value that is there and cannot be read. It is never NULL."""
    elements: str | None = None
    """For a value in JSON, how many elements it has if it is an array, and otherwise NULL."""
    from_json: bool = False

    @property
    def present(self) -> str:
        """The test for a value that is there, whether or not it can be read."""
        return f"({self.sql} IS NOT NULL OR {self.unreadable})" if self.unreadable else f"{self.sql} IS NOT NULL"


def read(sql: Dialect, column: str, type_: ColumnType, reading: Reading | None, zone: str) -> ReadValue:
    """Return what an assertion reads from a column, which is given as SQL."""
    if reading is None:
        return ReadValue(column, type_)
    found = _follow(sql, column, type_, reading.path)
    if not reading.read_as:
        return found
    value, type_ = _converted(sql, found, reading.read_as, zone)
    if reading.read_as == "text" or value == found.sql:
        return ReadValue(value, type_, found.unreadable)
    return ReadValue(value, type_, any_of(found.unreadable, f"({found.sql} IS NOT NULL AND {value} IS NULL)"))


def any_of(*tests: str | None) -> str | None:
    """Join the tests that are given with OR."""
    given = list(dict.fromkeys(filter(None, tests)))
    return f"({' OR '.join(given)})" if len(given) > 1 else next(iter(given), None)


def _is_text(type_: ColumnType) -> bool:
    return type_.family in (Family.TEXT, Family.UNKNOWN) or type_.native == NO_VALUES.native


def _text_of(sql: Dialect, value: str, type_: ColumnType) -> str:
    if type_.family is Family.TEXT:
        return sql.uncollated(sql.comparable(value, type_), type_)
    return sql.as_text(value)


def _follow(sql: Dialect, value: str, type_: ColumnType, path: Path) -> ReadValue:
    """A struct's members keep their types. Whatever is inside JSON comes out as text."""
    while path and (member := sql.member(value, type_, path[0])):
        (value, type_), path = member, path[1:]
    unreadable = None
    if path and _is_text(type_):
        text = _text_of(sql, value, type_)
        json = sql.parse_json(text)
        unreadable = f"({value} IS NOT NULL AND {sql.is_unparsable(text)})"
    elif type_.family is Family.STRUCT or (path and type_.family is Family.ARRAY):
        json = sql.to_json(value, type_)
    elif path:
        raise UnsuitedTypeError("path", type_)
    else:
        return ReadValue(value, type_)
    return ReadValue(sql.json_text(json, path), TEXT, unreadable, sql.json_length(json, path), from_json=True)


def _converted(sql: Dialect, found: ReadValue, read_as: ReadAs, zone: str) -> tuple[str, ColumnType]:
    value, type_ = found.sql, found.type
    if _is_text(type_):
        text = value if found.from_json else _text_of(sql, value, type_)
        return (text, TEXT) if read_as == "text" else _parsed(sql, sql.trim(text), read_as, zone)
    if type_.family not in _OTHER_SOURCES[read_as]:
        raise UnsuitedTypeError("read_as", type_)
    if read_as == "text":
        return sql.printed(value, type_), TEXT
    if read_as in MICROS_IN_UNIT:
        return _from_epoch(sql, value, type_, MICROS_IN_UNIT[read_as]), ZONED
    if read_as == "boolean" and type_.family is Family.NUMBER:
        return f"CASE {value} WHEN 1 THEN TRUE WHEN 0 THEN FALSE END", BOOLEAN
    if read_as == "date" and type_.family is Family.TIMESTAMP:
        return f"CAST({wall_clock(sql, value, type_, zone)} AS DATE)", DATE
    return value, type_


def _parsed(sql: Dialect, text: str, read_as: ReadAs, zone: str) -> tuple[str, ColumnType]:
    if read_as == "boolean":
        word = f"LOWER({text})"
        return f"CASE WHEN {word} IN ({_TRUE}) THEN TRUE WHEN {word} IN ({_FALSE}) THEN FALSE END", BOOLEAN
    if read_as == "date":
        return _if_matches(sql, text, _DATE, sql.parsed(text, "DATE")), DATE
    if read_as == "timestamp":
        return _if_matches(sql, text, _TIMESTAMP, _instant(sql, text, zone)), ZONED
    size = f"ABS({sql.parsed(text, sql.float_type)})"
    exact = sql.parsed(text, sql.decimal_type(38, 18))
    if read_as == "number":
        return _if_matches(sql, text, _NUMBER, f"CASE WHEN {size} < 1e20 THEN {exact} END"), NUMBER
    unit = MICROS_IN_UNIT[read_as]
    instant = f"CASE WHEN {_is_a_time(sql.parsed(text, sql.float_type), unit)} THEN {_at(sql, exact, unit)} END"
    return _if_matches(sql, text, _NUMBER, instant), ZONED


def _if_matches(sql: Dialect, text: str, regex: str, value: str) -> str:
    return f"CASE WHEN {sql.matches(text, sql.pattern(regex))} THEN {value} END"


def _instant(sql: Dialect, text: str, zone: str) -> str:
    """Return SQL that parses text which is known to be a timestamp. Digits beyond the microsecond are dropped."""
    has_no_offset, is_usual = (sql.matches(text, sql.pattern(regex)) for regex in (_NO_OFFSET, _USUAL_FORM))
    local = instant_micros(sql, sql.parsed_wall_clock(f"SUBSTR({text}, 1, 26)"), NAIVE, zone)
    cast = sql.epoch_micros(sql.parsed(text, sql.time_types["zoned"]), ZONED)
    return sql.from_micros(
        f"CASE WHEN {has_no_offset} THEN {local} WHEN {is_usual} THEN {cast} ELSE {_micros_from_parts(sql, text)} END"
    )


def _micros_from_parts(sql: Dialect, text: str) -> str:
    """Return SQL for a timestamp's epoch microseconds, parsing its UTC offset by hand.

    Some platforms cannot cast every spelling of an offset. This is several times slower than a cast.
    """
    wall = sql.parsed_wall_clock(sql.keep_groups(text, r"(.{11}[0-9:.]{0,15}).*"))
    offset = sql.keep_groups(text, r".{11}[0-9:.]* ?(.*)")
    digits = f"REPLACE(REPLACE({offset}, ':', ''), 'Z', '+') || '0000'"
    # From -0330, these are -330 and -3. The minutes are the first less 40 for each hour.
    both, hours = (sql.parsed(f"SUBSTR({digits}, 1, {length})", sql.integer_type) for length in (5, 3))
    return f"{sql.epoch_micros(wall, NAIVE)} - ({both} - 40 * {hours}) * 60000000"


def _from_epoch(sql: Dialect, value: str, type_: ColumnType, unit: int) -> str:
    in_range = f"CASE WHEN {_is_a_time(sql.as_float(value), unit)} THEN {value} END"
    return sql.from_micros(f"{sql.as_integer(in_range)} * {unit}") if type_.scale == 0 else _at(sql, in_range, unit)


def is_not_an_epoch(sql: Dialect, column: str, type_: ColumnType, unit: int) -> str:
    """Return the test for a number that is not a valid epoch time. It lets the platform prune partitions."""
    first, end = (sql.number(Decimal(second * 10**6 // unit), type_) for second in (_FIRST_SECOND, _END_SECOND))
    nan = f" OR NOT ({sql.is_not_nan(column)})" if sql.can_be_nan(type_) else ""
    return f"({column} < {first} OR {column} >= {end}{nan})"


def _is_a_time(number: str, unit: int) -> str:
    return f"{number} >= {_FIRST_SECOND * 10**6 // unit} AND {number} < {_END_SECOND * 10**6 // unit}"


def _at(sql: Dialect, number: str, unit: int) -> str:
    return sql.from_micros(f"ROUND({sql.as_decimal(number, 6, 21)} * {unit})")
