"""Whether a column has exactly the type that someone wrote, in any of its platform's spellings."""

from __future__ import annotations

from functools import lru_cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from airflow_dq_provider.model.tables import ColumnType


@lru_cache(maxsize=1024)
def is_exact_type(actual: ColumnType, written: str, platform: str) -> bool:
    """A size, or the type of an array's elements, counts only if it is written and the catalog gives it too."""
    if not actual.native:  # The canonical names are this platform's own.
        wanted = ColumnType.parse(written)
        return wanted.name == actual.name and wanted.scale in (None, actual.scale)
    ours, theirs = _parsed(written, platform), _parsed(actual.native, platform)
    if not (ours and theirs):
        return written.lower().split() == actual.native.lower().split()
    has_details = all(set(text) & set("([<") for text in (written, actual.native))
    return ours.sql(platform).upper() == theirs.sql(platform).upper() if has_details else ours.this == theirs.this


def _parsed(name: str, platform: str) -> exp.DataType | None:
    """Parse a type's name. Printing it and parsing it again gives one spelling for synonyms such as INT and INT4."""
    try:
        return exp.DataType.build(exp.DataType.build(name, dialect=platform).sql(platform), dialect=platform)
    except (SqlglotError, ValueError):
        return None
