"""Queries that give the rows of format 1 the shape of format 2's tables.

The upgrade stores what they return. A run that cannot upgrade the history reads them in place of those tables.
"""

from __future__ import annotations

from airflow_dq_provider.history.databases import HistoryDatabase
from airflow_dq_provider.history.entries import DMF_READER
from airflow_dq_provider.history.tables import INTEGER, IS_RESULT, IS_STATE, RESULTS, STATE

KINDS = frozenset(
    {"start", "progress", "seed", "table", "binding", "definition", "refusal", "incident", "standing"}
    | {"change_failure", "attempt", "intent", "publication"}
)
"""The state that format 1 keeps in ``DQ_HISTORY``."""
PASSED = "STATUS IN ('pass', 'learning')"
ORIGIN = f"CASE WHEN READER = '{DMF_READER}' THEN SOURCE_ID ELSE '' END"


def state(store: HistoryDatabase, where: str) -> str:
    """Return the query for the entry that holds for each key: the last written, or for a start the first."""
    columns = ", ".join(STATE.columns)
    order = "CASE WHEN KIND = 'start' THEN RECORDED_MICROS ELSE -RECORDED_MICROS END"
    return (
        f"SELECT {columns} FROM (SELECT {columns}, ROW_NUMBER() OVER (PARTITION BY ENTRY_KEY, KIND ORDER BY {order}) "
        f"AS PLACE FROM {store.name(RESULTS.name)} WHERE {where} AND {IS_STATE}) AS VERSIONS WHERE PLACE = 1"
    )


def latest(store: HistoryDatabase, where: str, partition: str) -> str:
    """Return the query for each series' span. ``partition`` is the SQL for a result's partition."""

    def last(condition: str) -> str:
        return f"MAX(CASE WHEN {condition} THEN AT_MICROS END)"

    group = f"CASE WHEN KIND = 'group' THEN {store.database.json_member('DETAIL', 'group')} END"
    scope = (
        f"CASE WHEN MAX({group}) IS NOT NULL THEN 'group' "
        f"WHEN MAX({partition}) IS NULL THEN 'table' ELSE 'partition' END"
    )
    return (
        f"SELECT OWNER_ID, SERIES, READER, {ORIGIN} AS ORIGIN, MAX(ASSERTION_ID) AS ASSERTION_ID, {scope} AS SCOPE, "
        f"MAX({partition}) AS PARTITION_KEY, COUNT(*) AS RESULT_COUNT, MIN(AT_MICROS) AS FIRST_MICROS, "
        f"MAX(AT_MICROS) AS LAST_MICROS, {last('BASELINE_TEXT IS NOT NULL')} AS BASELINE_MICROS, "
        f"{last(f'BASELINE_TEXT IS NOT NULL AND {PASSED}')} AS PASSED_BASELINE_MICROS, "
        f"{last(PASSED)} AS PASSED_MICROS, CAST(NULL AS {INTEGER}) AS FAILING_SINCE_MICROS "
        f"FROM {store.name(RESULTS.name)} WHERE {where} AND {IS_RESULT} GROUP BY OWNER_ID, SERIES, READER, {ORIGIN}"
    )


def undelivered(store: HistoryDatabase, destinations: str, where: str) -> str:
    """Return the query for the results ``R`` that a destination has not had.

    ``destinations`` is a query with the columns DESTINATION and READER.
    """
    table = store.name(RESULTS.name)
    return (
        "SELECT DISTINCT R.OWNER_ID, R.ENTRY_KEY, W.DESTINATION, R.READER, R.ASSERTION_ID, R.AT_MICROS "
        f"FROM ({destinations}) AS W JOIN {table} AS R ON R.READER = W.READER WHERE {where} "
        "AND R.KIND || '' = 'result' "
        f"AND NOT EXISTS (SELECT 1 FROM {table} AS D WHERE D.OWNER_ID = R.OWNER_ID AND D.KIND = 'delivered' "
        "AND D.ENTRY_KEY = R.ENTRY_KEY AND D.SOURCE_ID = W.DESTINATION)"
    )
