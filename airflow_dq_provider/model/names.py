"""Names as users write them, and as the warehouse stores them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

_PLAIN = re.compile(r"[A-Z_][A-Z0-9_$]*")
_RESERVED = frozenset(
    """ACCOUNT ALL ALTER AND ANY AS ASOF BETWEEN BY CASE CAST CHECK COLUMN CONNECT CONNECTION CONSTRAINT CREATE CROSS
    CURRENT CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER DATABASE DELETE DISTINCT DROP ELSE END EXCEPT
    EXISTS FALSE FOLLOWING FOR FROM FULL GRANT GROUP GSCLUSTER HAVING IDENTIFIER IF ILIKE IN INCREMENT INNER INSERT
    INTERSECT INTO IS ISSUE JOIN LATERAL LEFT LIKE LIMIT LOCALTIME LOCALTIMESTAMP MATCH_CONDITION MINUS NATURAL NOT NULL
    OF ON OR ORDER ORGANIZATION QUALIFY REGEXP REVOKE RIGHT RLIKE ROW ROWS SAMPLE SCHEMA SELECT SET SOME START TABLE
    TABLESAMPLE THEN TO TRIGGER TRUE TRY_CAST UNION UNIQUE UPDATE USING VALUES VIEW WHEN WHENEVER WHERE WINDOW
    WITH""".split()  # noqa: SIM905
)
_PART = re.compile(r'\s*(?:"((?:[^"]|"")+)"|([^".\s](?:[^".]*[^".\s])?))\s*(\.|\Z)')


def quoted(name: str) -> str:
    """Return the name in double quotes. Columns are always quoted, or they may be read as keywords or functions."""
    return '"' + name.replace('"', '""') + '"'


@lru_cache(maxsize=4096)
def qualified(*parts: str) -> str:
    """Return a dotted name, with quotes only on the parts that need them."""
    return ".".join(map(_quoted_if_needed, parts))


def _quoted_if_needed(name: str) -> str:
    return name if _PLAIN.fullmatch(name) and name not in _RESERVED else quoted(name)


class Name(NamedTuple):
    """One identifier. It is ``exact``, which means case-sensitive, if it was written in quotes."""

    text: str
    exact: bool = False

    @classmethod
    def parse(cls, written: str) -> Name:
        if len(written) > 2 and written[0] == written[-1] == '"':
            return cls(written[1:-1].replace('""', '"'), exact=True)
        return cls(written)

    @property
    def stored(self) -> str:
        """The spelling that Snowflake would store for it."""
        return self.text if self.exact else self.text.upper()

    def folded(self, fold: Callable[[str], str]) -> str:
        """Return the stored spelling on a platform that applies ``fold``, such as ``str.lower``, to unquoted names."""
        return self.text if self.exact else fold(self.text)

    def pick(self, existing: Collection[str], fold: Callable[[str], str] = str.upper) -> str | None:
        """Return the existing name that this means: its folded spelling, or else the only case-insensitive match."""
        if (folded := self.folded(fold)) in existing:
            return folded
        alike = [] if self.exact else [name for name in existing if name.upper() == self.text.upper()]
        return alike[0] if len(alike) == 1 else None

    def __str__(self) -> str:
        return quoted(self.text) if self.exact else self.text


@lru_cache(maxsize=4096)
def split_name(written: str) -> tuple[Name, ...]:
    """Return the parts of a dotted name, or an empty tuple if it is malformed."""
    parts: list[Name] = []
    position = 0
    while match := _PART.match(written, position):
        parts.append(Name(match[1].replace('""', '"'), exact=True) if match[1] else Name(match[2]))
        if not match[3]:
            return tuple(parts)
        position = match.end()
    return ()


class SchemaName(NamedTuple):
    """A schema, in stored spelling. As text it is valid SQL."""

    database: str
    schema: str

    def object(self, name: str) -> ObjectName:
        return ObjectName(self.database, self.schema, name)

    def __str__(self) -> str:
        return qualified(*self)


class ObjectName(NamedTuple):
    """A table, view or function, in stored spelling. As text it is valid Snowflake SQL."""

    database: str
    schema: str
    name: str

    def __str__(self) -> str:
        return qualified(*self)


class TableRef(NamedTuple):
    """A table's name as written in the files, before it is looked up. A part that was left out is empty."""

    database: Name
    schema: Name
    name: Name

    @classmethod
    def exactly(cls, table: ObjectName) -> TableRef:
        return cls(*(Name(part, exact=bool(part)) for part in table))

    @classmethod
    def of(cls, parts: Sequence[Name]) -> TableRef:
        """Build one from the last three parts of a name, or from as many as it has."""
        return cls._make(parts if len(parts) == 3 else (Name(""), Name(""), *parts)[-3:])

    @property
    def assumed(self) -> ObjectName:
        """The name as Snowflake would store it, for use when the table has not been looked up."""
        return _as_stored(self)

    def __str__(self) -> str:
        return _as_written(self)


@lru_cache(maxsize=4096)
def _as_written(ref: TableRef) -> str:
    return ".".join(filter(None, map(str, ref)))


@lru_cache(maxsize=4096)
def _as_stored(ref: TableRef) -> ObjectName:
    return ObjectName(ref.database.stored, ref.schema.stored, ref.name.stored)
