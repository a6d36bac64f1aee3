"""Snowflake's data types, and the DuckDB and Arrow types that hold their values."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

import pyarrow as pa

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, TokenKind

MAX_DIGITS = 38
MAX_LENGTH = 16_777_216

# DuckDB has no type that keeps an offset, so a TIMESTAMP_TZ is one positive integer that sorts by its instant:
# microseconds since 1970 plus TZ_BIAS, followed by TZ_OFFSET_BITS that hold the offset in minutes plus a day.
TZ_BIAS = 10**17
TZ_OFFSET_BITS = 12
MINUTES_A_DAY = 1440


class Family(Enum):
    """A data type without its size, named as in INFORMATION_SCHEMA.COLUMNS."""

    NUMBER = "NUMBER"
    FLOAT = "FLOAT"
    TEXT = "TEXT"
    BOOLEAN = "BOOLEAN"
    BINARY = "BINARY"
    DATE = "DATE"
    TIME = "TIME"
    NTZ = "TIMESTAMP_NTZ"
    LTZ = "TIMESTAMP_LTZ"
    TZ = "TIMESTAMP_TZ"
    VARIANT = "VARIANT"
    ARRAY = "ARRAY"
    OBJECT = "OBJECT"
    NULL = "NULL"  # The type of the literal NULL, which converts to any other.


NUMERIC = frozenset({Family.NUMBER, Family.FLOAT})
INSTANTS = frozenset({Family.LTZ, Family.TZ})
TIMESTAMPS = INSTANTS | {Family.NTZ}
TEMPORAL = TIMESTAMPS | {Family.DATE}
SEMI_STRUCTURED = frozenset({Family.VARIANT, Family.ARRAY, Family.OBJECT})

_STORAGE = {
    Family.FLOAT: ("DOUBLE", pa.float64()),
    Family.TEXT: ("VARCHAR", pa.string()),
    Family.NULL: ("VARCHAR", pa.string()),
    Family.BOOLEAN: ("BOOLEAN", pa.bool_()),
    Family.BINARY: ("BLOB", pa.binary()),
    Family.DATE: ("DATE", pa.date32()),
    Family.TIME: ("TIME", pa.time64("us")),
    Family.NTZ: ("TIMESTAMP", pa.timestamp("us")),
    Family.LTZ: ("TIMESTAMPTZ", pa.timestamp("us", "UTC")),
    Family.TZ: ("HUGEINT", pa.decimal128(38, 0)),
    **dict.fromkeys(SEMI_STRUCTURED, ("JSON", pa.string())),
}


@dataclass(frozen=True, slots=True)
class Type:
    family: Family
    precision: int = 0  # Digits of a NUMBER, characters of a TEXT.
    scale: int = 0
    collation: str = ""  # Of a TEXT, in lower case.

    def __str__(self) -> str:
        if self.family is Family.NUMBER:
            return f"NUMBER({self.precision},{self.scale})"
        if self.family is Family.TEXT:
            return f"VARCHAR({self.precision})" + (f" COLLATE '{self.collation}'" if self.collation else "")
        return f"{self.family.value}(9)" if self.family in TIMESTAMPS else self.family.value

    @property
    def bare_name(self) -> str:
        return "VARCHAR" if self.family is Family.TEXT else self.family.value

    @property
    def whole_digits(self) -> int:
        return self.precision - self.scale

    @property
    def duckdb(self) -> str:
        if self.family is Family.NUMBER:
            return f"DECIMAL({self.precision},{self.scale})"
        return _STORAGE[self.family][0]

    @property
    def arrow(self) -> Any:
        if self.family is Family.NUMBER:
            return pa.int64() if self == COUNT else pa.decimal128(self.precision, self.scale)
        return _STORAGE[self.family][1]


class Field(NamedTuple):
    name: str
    type: Type


def unpack_tz(packed: int) -> tuple[int, int]:
    """Split a stored TIMESTAMP_TZ into microseconds since 1970 and its offset in minutes."""
    instant, offset = divmod(packed, 1 << TZ_OFFSET_BITS)
    return instant - TZ_BIAS, offset - MINUTES_A_DAY


def number(whole_digits: int, scale: int = 0) -> Type:
    return Type(Family.NUMBER, max(1, min(MAX_DIGITS, whole_digits + scale)), scale)


NUMBER = number(MAX_DIGITS)
COUNT = number(18)
TEXT = Type(Family.TEXT, MAX_LENGTH)
FLOAT = Type(Family.FLOAT)
BOOLEAN = Type(Family.BOOLEAN)
BINARY = Type(Family.BINARY)
DATE = Type(Family.DATE)
TIME = Type(Family.TIME)
NTZ = Type(Family.NTZ)
LTZ = Type(Family.LTZ)
TZ = Type(Family.TZ)
VARIANT = Type(Family.VARIANT)
ARRAY = Type(Family.ARRAY)
OBJECT = Type(Family.OBJECT)
NULL = Type(Family.NULL)

_INTEGERS = ("INT", "INTEGER", "BIGINT", "SMALLINT", "TINYINT", "BYTEINT")
_SPELLINGS = {
    **dict.fromkeys(("NUMBER", "DECIMAL", "DEC", "NUMERIC", *_INTEGERS), NUMBER),
    **dict.fromkeys(("FLOAT", "FLOAT4", "FLOAT8", "DOUBLE", "DOUBLE PRECISION", "REAL"), FLOAT),
    **dict.fromkeys(("VARCHAR", "STRING", "TEXT", "VARCHAR2", "NVARCHAR", "NVARCHAR2"), TEXT),
    **dict.fromkeys(("CHAR VARYING", "NCHAR VARYING", "CHARACTER VARYING"), TEXT),
    **dict.fromkeys(("CHAR", "CHARACTER", "NCHAR"), Type(Family.TEXT, 1)),
    **dict.fromkeys(("TIMESTAMP", "DATETIME", "TIMESTAMP_NTZ", "TIMESTAMPNTZ", "TIMESTAMP WITHOUT TIME ZONE"), NTZ),
    **dict.fromkeys(("TIMESTAMP_LTZ", "TIMESTAMPLTZ", "TIMESTAMP WITH LOCAL TIME ZONE"), LTZ),
    **dict.fromkeys(("TIMESTAMP_TZ", "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"), TZ),
    **{simple.family.value: simple for simple in (BOOLEAN, BINARY, DATE, TIME, VARIANT, ARRAY, OBJECT)},
    "VARBINARY": BINARY,
}
_PHRASES = [spelling for spelling in _SPELLINGS if " " in spelling]
_SPECIFIER = "(?:c[si]|a[si]|p[si]|f[lu]|upper|lower|[lr]?trim)"
_COLLATION = re.compile(rf"(?:(?:utf8|bin|[a-z]{{2}}(?:_[a-z]{{2}})?|{_SPECIFIER})(?:-{_SPECIFIER})*)?")


def read_type(reader: Reader) -> Type:
    spelling = reader.accept(*_PHRASES) or reader.take(TokenKind.WORD).key
    base = _SPELLINGS.get(spelling)
    if base is None:
        raise errors.compilation(f"Unsupported data type '{spelling}'.", 2040)
    takes_size = base.family in TIMESTAMPS or base.family in (Family.NUMBER, Family.TEXT, Family.TIME, Family.BINARY)
    if not (takes_size and spelling not in _INTEGERS and reader.accept("(")):
        return base
    size = reader.integer()
    scale = reader.integer() if base.family is Family.NUMBER and reader.accept(",") else 0
    reader.expect(")")
    if base.family is Family.NUMBER:
        return sized_number(size, scale)
    return Type(Family.TEXT, size) if base.family is Family.TEXT else base


def collated(type_: Type, specification: str) -> Type:
    """Return the type with a collation such as 'en-ci'. An empty one removes the collation that it has."""
    if type_.family is not Family.TEXT:
        raise errors.compilation(f"Cannot specify a collation for the type {type_}.")
    if not _COLLATION.fullmatch(specification.lower()):
        raise errors.compilation(f"Unknown collation '{specification}'.")
    return replace(type_, collation=specification.lower())


def sized_number(precision: int, scale: int) -> Type:
    if not (1 <= precision <= MAX_DIGITS and 0 <= scale <= min(precision, MAX_DIGITS - 1)):
        raise errors.compilation(f"Invalid number precision or scale: ({precision},{scale}).")
    return Type(Family.NUMBER, precision, scale)


_FROM_DUCKDB = {
    **{_STORAGE[known.family][0]: known for known in (FLOAT, TEXT, BOOLEAN, BINARY, DATE, TIME, NTZ, VARIANT)},
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", "UINTEGER"), number(10)),
    **dict.fromkeys(("BIGINT", "UBIGINT"), number(20)),
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), NTZ),
    **dict.fromkeys(("UUID", "ENUM", '"NULL"'), TEXT),
    **dict.fromkeys(("STRUCT", "MAP"), OBJECT),
    "HUGEINT": NUMBER,
    "FLOAT": FLOAT,
    "TIME_NS": TIME,
    "TIMESTAMP WITH TIME ZONE": LTZ,
    "TIMESTAMPTZ_NS": LTZ,
}


def from_duckdb(name: str) -> Type:
    if name.endswith("]"):
        return ARRAY
    base, _, sizes = name.partition("(")
    if base == "DECIMAL":
        precision, scale = map(int, sizes.rstrip(")").split(","))
        return Type(Family.NUMBER, precision, scale)
    if base not in _FROM_DUCKDB:
        raise errors.not_modelled(f"a value of type {name}")
    return _FROM_DUCKDB[base]
