"""The queries behind the report page: the latest results, and the downsampled series for its charts."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from airflow_dq_provider.history.entries import COLUMNS, Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.batches import batches

SILENCE = "silence"
"""The source of an entry that says why a DMF gives no results."""
RESTATED = "restated"
"""The source of an entry that judges a DMF's latest measurement again. Its time is when it was judged again."""
_ALL = ", ".join(COLUMNS)
_IDS_A_QUERY = 5000
_WORST_FIRST = "CASE STATUS WHEN 'fail' THEN 0 WHEN 'error' THEN 1 WHEN 'no_data' THEN 2 ELSE 3 END"


class Point(NamedTuple):
    at: int
    status: str
    value: str | None
    lower: str | None = None
    upper: str | None = None
    message: str | None = None
    """Set only for a result that did not pass."""


def latest_results(history: History, ids: Collection[str], *, until: int) -> list[Entry]:
    """Return each assertion's and reader's latest whole-table result, ``SILENCE`` entry and ``RESTATED`` entry."""
    order = "AT_MICROS DESC, RECORDED_MICROS DESC"
    per = f"ASSERTION_ID, READER, CASE WHEN SOURCE_ID IN ('{SILENCE}', '{RESTATED}') THEN SOURCE_ID ELSE '' END"
    entries: list[Entry] = []
    for batch in batches(ids, _IDS_A_QUERY):
        # Grouping finds the few candidates far sooner than ranking all of history would.
        times = (
            "SELECT SERIES AS OWN_SERIES, MAX(AT_MICROS) AS OWN_AT FROM {results} "
            f"AND {_assertion_id_in(history, batch)} AND AT_MICROS <= {history.mark} "
            f"AND NOT {_detail_has(history, 'partition')} GROUP BY SERIES"
        )
        sql = (
            f"SELECT {_ALL} FROM (SELECT {_ALL}, ROW_NUMBER() OVER (PARTITION BY {per} ORDER BY {order}) AS PLACE "
            f"FROM ({times}) AS TIMES JOIN {{table}} ON SERIES = OWN_SERIES AND AT_MICROS = OWN_AT "
            "WHERE {ours}) AS RANKED WHERE PLACE = 1"
        )
        entries += map(Entry.from_row, history.read(sql, [*batch, until]))
    return entries


def latest_partitions(history: History, ids: Collection[str], *, since: int, count: int) -> list[Entry]:
    """Return each assertion's latest ``count`` results on partitions, newest first and at most one per partition."""
    entries: list[Entry] = []
    for batch in batches(ids, _IDS_A_QUERY):
        sql = (
            f"SELECT {_ALL} FROM (SELECT {_ALL}, ROW_NUMBER() OVER (PARTITION BY ASSERTION_ID ORDER BY AT_MICROS DESC) "
            f"AS PLACE FROM {{results}} AND {_assertion_id_in(history, batch)} AND AT_MICROS >= {history.mark} "
            f"AND {_detail_has(history, 'partition')}) AS RANKED "
            f"WHERE PLACE <= {count} ORDER BY AT_MICROS DESC, RECORDED_MICROS DESC"
        )
        entries += map(Entry.from_row, history.read(sql, [*batch, since]))
    newest: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        newest.setdefault((entry.assertion_id, entry.detail["partition"]), entry)
    return list(newest.values())


def traces(
    history: History, ids: Collection[str], *, since: int, until: int, bucket: int, recent: int
) -> dict[str, dict[str, list[Point]]]:
    """Return the points to chart, by assertion and reader, oldest first.

    They are the latest ``recent`` results, and the worst result in each ``bucket`` microseconds.
    """
    by_series: dict[tuple[str, str], dict[int, Point]] = defaultdict(dict)
    columns = "ASSERTION_ID, READER, AT_MICROS, RECORDED_MICROS, STATUS, VALUE_TEXT"
    for batch in batches(ids, _IDS_A_QUERY):
        sql = (
            f"SELECT {columns}, NOTES FROM (SELECT {columns}, "
            f"CASE WHEN STATUS <> 'pass' OR {_detail_has(history, 'lower')} OR {_detail_has(history, 'upper')} "
            "THEN DETAIL END AS NOTES, "
            "ROW_NUMBER() OVER (PARTITION BY ASSERTION_ID, READER ORDER BY AT_MICROS DESC) AS AGE, "
            f"ROW_NUMBER() OVER (PARTITION BY ASSERTION_ID, READER, CAST(AT_MICROS / {int(bucket)} AS BIGINT) "
            f"ORDER BY {_WORST_FIRST}, AT_MICROS DESC) AS PLACE "
            f"FROM {{results}} AND {_assertion_id_in(history, batch)} "
            f"AND AT_MICROS BETWEEN {history.mark} AND {history.mark} "
            f"AND NOT {_detail_has(history, 'partition')} "
            f"AND NOT (SOURCE_ID = '{RESTATED}' AND STATUS = 'pass')) AS RANKED "
            f"WHERE PLACE = 1 OR AGE <= {int(recent)}"
        )
        rows = history.read(sql, [*batch, since, until])
        # If two results have the same time, the one recorded later is used.
        rows.sort(key=lambda row: row["RECORDED_MICROS"])
        for row in rows:
            assertion_id, reader, at, _, status, value, notes = row.values()
            point = Point(int(at), status, value)
            if notes:
                detail = json.loads(notes)
                message = None if status in ("pass", "learning") else detail.get("message")
                lower, upper = (None if detail.get(end) is None else str(detail[end]) for end in ("lower", "upper"))
                point = Point(point.at, status, value, lower, upper, message)
            by_series[assertion_id, reader][point.at] = point
    by_assertion: dict[str, dict[str, list[Point]]] = defaultdict(dict)
    for (assertion_id, reader), points in by_series.items():
        by_assertion[assertion_id][reader] = [points[at] for at in sorted(points)]
    return dict(by_assertion)


def _assertion_id_in(history: History, ids: Collection[str]) -> str:
    return f"ASSERTION_ID IN ({history.marks(ids)})"


def _detail_has(history: History, member: str) -> str:
    return f"({history.table.database.json_member('DETAIL', member)} IS NOT NULL)"
