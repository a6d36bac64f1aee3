"""What the adapters share for reading views and masked columns from a catalog. Each writes its own queries.

Snowflake has more to say of both, and is read by ``snowflake/views.py`` and ``collect/masked_columns.py``.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import Platform
from airflow_dq_provider.sql.dialect import Dialect

_CREATES_A_TABLE = re.compile(r"\s*CREATE (\w+ )?TABLE\b", re.IGNORECASE)


def is_about(sql: Dialect, name: ObjectName, schema: str = "table_schema", table: str = "table_name") -> str:
    """Return SQL for whether a catalog's row is about a table. ``schema`` and ``table`` are the catalog's columns."""
    return f"LOWER({schema}) = {sql.text(name.schema.lower())} AND LOWER({table}) = {sql.text(name.name.lower())}"


def tables_in_view(platform: Platform, name: ObjectName, row: Row) -> set[ObjectName] | None:
    """Return the tables that a view reads, from a row of ``Adapter.view_query``. None if the row defines a table."""
    from airflow_dq_provider.sql.parsing import tables_read

    definition, home = next(iter(row.values())) or "", (name.database, row.get("HOME_SCHEMA") or name.schema)
    if _CREATES_A_TABLE.match(definition):
        return None
    tables = ([part.folded(platform.fold) for part in one] for one in tables_read(definition, platform.name))
    return {ObjectName(*home[: 3 - len(parts)], *parts) for parts in tables}


def masked_names(listed: Iterable[str]) -> set[str]:
    """Return the answer of ``Adapter.masked_columns``. A mask on ``address.town`` counts for ``address`` too."""
    return {part.lower() for column in listed for part in (column, column.partition(".")[0])}
