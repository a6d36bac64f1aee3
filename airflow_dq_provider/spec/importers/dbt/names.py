"""The names of tables and columns, from the SQL that dbt would write for them."""

from __future__ import annotations

import re
from functools import lru_cache

from airflow_dq_provider.model.names import quoted
from airflow_dq_provider.model.platforms import PLATFORMS

_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^\W\d][\w$]*'
_ONE_PART = re.compile(_PART)
_RELATION = re.compile(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}")
_NEEDS_NO_QUOTES = re.compile(r"[\w$-]+")
_WORDS_FOR_VALUES = frozenset(("null", "true", "false", "current_date", "current_time", "current_timestamp"))


def table_name(relation: str, platform: str) -> str | None:
    """Return a ``relation_name`` as an entity, or None if it is other SQL, such as ``read_csv('orders.csv')``."""
    if not _RELATION.fullmatch(relation):
        return None
    return ".".join(_spelling(part, platform) for part in _ONE_PART.findall(relation))


@lru_cache(maxsize=4096)
def column_name(sql: str, platform: str) -> str | None:
    """Return a test's column as a field, or None if it is an expression, which dbt allows."""
    written = sql.strip()
    is_name = _ONE_PART.fullmatch(written) and written.lower() not in _WORDS_FOR_VALUES
    return _spelling(written, platform) if is_name else None


def _spelling(part: str, platform: str) -> str:
    """Keep the quotes only where they matter. Most of dbt's adapters quote every name."""
    if part[0] not in '"`':
        return part
    text = part[1:-1].replace('""', '"')
    same_unquoted = part[0] == "`" or PLATFORMS[platform].fold(text) == text
    return text if same_unquoted and _NEEDS_NO_QUOTES.fullmatch(text) else quoted(text)
