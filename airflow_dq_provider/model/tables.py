"""Tables and their columns, as a catalog or a file describes them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import lru_cache
from typing import Literal, NamedTuple

from airflow_dq_provider.model.names import ObjectName

TimeKind = Literal["date", "naive", "zoned"]
"""What a column of times holds: days, wall-clock times without a zone, or instants."""


class Family(str, Enum):
    """A group of types that can be compared with each other. The values are DataHub's words for them."""

    NUMBER = "number"
    TEXT = "string"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIME = "time"
    BYTES = "bytes"
    ARRAY = "array"
    STRUCT = "struct"
    UNKNOWN = "unknown"


TIMES = (Family.DATE, Family.TIMESTAMP)
"""The families whose values are points in time. A time of day is not one."""


# Canonical name: its family, and its other spellings.
_TYPES = {
    "NUMBER": (Family.NUMBER, "DECIMAL DEC NUMERIC FIXED BIGNUMERIC"),
    "INTEGER": (Family.NUMBER, "INT BIGINT SMALLINT TINYINT BYTEINT HUGEINT INT64 LONG SHORT BYTE"),
    "FLOAT": (Family.NUMBER, "FLOAT4 FLOAT8 DOUBLE FLOAT64 DOUBLEPRECISION REAL"),
    "DECFLOAT": (Family.NUMBER, ""),
    "VARCHAR": (Family.TEXT, "TEXT STRING CHAR CHARACTER NCHAR NVARCHAR NVARCHAR2 CHARVARYING CHARACTERVARYING ENUM"),
    "BOOLEAN": (Family.BOOLEAN, "BOOL"),
    "DATE": (Family.DATE, ""),
    "TIMESTAMP_NTZ": (Family.TIMESTAMP, "TIMESTAMP DATETIME TIMESTAMPNTZ TIMESTAMPWITHOUTTIMEZONE"),
    "TIMESTAMP_LTZ": (Family.TIMESTAMP, "TIMESTAMPLTZ TIMESTAMPWITHLOCALTIMEZONE"),
    "TIMESTAMP_TZ": (Family.TIMESTAMP, "TIMESTAMPTZ TIMESTAMPWITHTIMEZONE"),
    "TIME": (Family.TIME, ""),
    "BINARY": (Family.BYTES, "VARBINARY BYTES BYTEA BLOB"),
    "ARRAY": (Family.ARRAY, "VECTOR"),
    "VARIANT": (Family.STRUCT, "UNION JSON JSONB SUPER"),
    "OBJECT": (Family.STRUCT, "STRUCT"),
    "MAP": (Family.STRUCT, ""),
    "GEOGRAPHY": (Family.STRUCT, ""),
    "GEOMETRY": (Family.STRUCT, ""),
}
_CANONICAL = {spelling: name for name, (_, others) in _TYPES.items() for spelling in (name, *others.split())}
_SIZE = re.compile(r"\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)")
_COLLATE = re.compile(r"\bCOLLATE\s*'([^']*)'", re.IGNORECASE)
TYPE_WORDS = tuple(spelling.lower() for spelling in _CANONICAL)


class ColumnType(NamedTuple):
    """A canonical type name. ``scale`` is that of a NUMBER, and None where nobody stated it."""

    name: str
    scale: int | None = None
    native: str = ""
    """The platform's own name for it, where that says more: a FLOAT may be a 32-bit REAL, or a VARCHAR a UUID."""
    collation: str = ""
    """A Snowflake column's collation, in lower case, such as ``en-ci``."""

    @classmethod
    @lru_cache(maxsize=1024)
    def parse(cls, written: str) -> ColumnType:
        if collate := _COLLATE.search(written):
            return cls.parse(written[: collate.start()])._replace(collation=collate[1].lower())
        size = _SIZE.search(written)
        word = "".join(_SIZE.sub("", written).partition("(")[0].upper().split())
        name = _CANONICAL.get(word, word)
        if name == "INTEGER":
            return cls("NUMBER", 0)
        return cls(name, int(size[2] or 0) if size and name == "NUMBER" else None)

    @property
    def family(self) -> Family:
        return _TYPES[self.name][0] if self.name in _TYPES else Family.UNKNOWN

    @property
    def whole(self) -> bool:
        return self.name == "NUMBER" and not self.scale

    @property
    def zoned(self) -> bool:
        return self.name in ("TIMESTAMP_LTZ", "TIMESTAMP_TZ")

    @property
    def time_kind(self) -> TimeKind | None:
        if self.family is Family.TIMESTAMP:
            return "zoned" if self.zoned else "naive"
        return "date" if self.family is Family.DATE else None

    def __str__(self) -> str:
        # Precision never matters to a match, and leaving it out lets more columns share a function.
        return f"NUMBER(38,{self.scale or 0})" if self.name == "NUMBER" else self.name


UNSTATED = ColumnType("")
"""The type of a column that a partial ``meta.entity_schema`` leaves out."""
NO_VALUES = ColumnType("NULL", native="NULL")
"""The type of a file's or a frame's column that holds only NULLs, and so suits any assertion."""
DATE, NAIVE, ZONED = ColumnType("DATE"), ColumnType("TIMESTAMP_NTZ"), ColumnType("TIMESTAMP_LTZ")


class TableKind(str, Enum):
    TABLE = "table"
    VIEW = "view"
    MATERIALIZED_VIEW = "materialized view"
    ICEBERG = "iceberg table"
    HYBRID = "hybrid table"
    EXTERNAL = "external table"
    DYNAMIC = "dynamic table"
    EVENT = "event table"

    @property
    def is_view(self) -> bool:
        return self in (TableKind.VIEW, TableKind.MATERIALIZED_VIEW)


class GuessedTypes(NamedTuple):
    """The columns that a file holds as text, and that have another type only because all of their values fit it."""

    columns: Collection[str]
    source_with_text: Callable[[Sequence[str]], str]
    """Given some of the columns, returns SQL that reads the table with a ``text_column`` added for each."""


def text_column(name: str) -> str:
    """Return the name of the extra column that holds a file column's original text, such as 007 for the number 7."""
    return f"dq_text_{name}"


@dataclass(frozen=True, slots=True)
class Table:
    """``columns`` are in table order. With ``partial`` the table may have others, of unstated types."""

    name: ObjectName
    columns: Mapping[str, ColumnType]
    kind: TableKind = TableKind.TABLE
    partial: bool = False
    owner: str | None = None
    source: str = ""
    """For a file or a frame, the SQL that reads it, in place of its name."""
    type_advice: str = ""
    """How to have a column read as another type, where the types were guessed from a file."""
    warnings: tuple[str, ...] = ()
    """What the user should know of how a file was read."""
    guessed: GuessedTypes | None = field(default=None, compare=False)
    as_text: tuple[str, ...] = ()
    """The columns of guessed type for which ``source`` also has a ``text_column``."""

    def is_guessed(self, column: str) -> bool:
        return self.guessed is not None and column in self.guessed.columns

    def with_text(self, columns: Collection[str]) -> Table:
        """Return the table with a source that also gives the text of some guessed columns."""
        names = tuple(name for name in self.columns if name in columns and self.is_guessed(name))
        if not self.guessed or not names:
            return self
        return replace(self, source=self.guessed.source_with_text(names), as_text=names)
