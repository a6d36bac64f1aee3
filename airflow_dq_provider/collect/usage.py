"""How often each table is queried, from the account's access history."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime

from airflow_dq_provider.collect.objects import Json, iso_time
from airflow_dq_provider.collect.reader import ACCOUNT_USAGE, Reader
from airflow_dq_provider.model.names import ObjectName, split_name
from airflow_dq_provider.sql import quoting


def read_usage(reader: Reader, tables: Collection[ObjectName], since: datetime) -> dict[ObjectName, Json] | None:
    """Count each table's queries and users. A query counts for the tables that it names, and for those under a view."""
    name = 'O.VALUE:"objectName"::VARCHAR'
    databases = sorted({table.database for table in tables})
    starts = dict.fromkeys(f"{spelling}." for one in databases for spelling in (one, quoting.quoted(one)))
    within = " OR ".join(f"STARTSWITH({name}, {quoting.text(start)})" for start in starts) or "FALSE"
    rows = reader.account_usage(
        "usage",
        f"SELECT {name} AS NAME, COUNT(DISTINCT H.QUERY_ID) AS QUERIES, COUNT(DISTINCT H.USER_NAME) AS USERS,"
        " MAX(H.QUERY_START_TIME) AS LATEST\n"
        f"FROM {ACCOUNT_USAGE}.ACCESS_HISTORY AS H,"
        " LATERAL FLATTEN(INPUT => ARRAY_CAT(H.DIRECT_OBJECTS_ACCESSED, H.BASE_OBJECTS_ACCESSED)) AS O\n"
        f"WHERE H.QUERY_START_TIME >= {quoting.moment(since)} AND ({within})\nGROUP BY 1",
    )
    if rows is None:
        return None
    # Whether a part that needs quotes has them there is not documented, so both spellings are understood.
    by_text = {".".join(table): table for table in tables}
    usage: dict[ObjectName, Json] = {table: {"queries": 0, "users": 0, "last_queried": None} for table in tables}
    for row in rows:
        table = by_text.get(row["NAME"]) or by_text.get(".".join(part.text for part in split_name(row["NAME"])))
        if table:
            usage[table] = {"queries": row["QUERIES"], "users": row["USERS"], "last_queried": iso_time(row["LATEST"])}
    return usage
