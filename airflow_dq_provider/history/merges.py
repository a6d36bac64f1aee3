"""How a new row changes the stored one that has its key, in the tables that are updated."""

from __future__ import annotations

from airflow_dq_provider.history.tables import STATE


def _further(column: str, comparison: str) -> str:
    new, old = f"EXCLUDED.{column}", f"STORED.{column}"
    return f"CASE WHEN {old} IS NULL OR {new} {comparison} {old} THEN {new} ELSE {old} END"


REPLACE_STATE = {column: f"EXCLUDED.{column}" for column in STATE.columns if column not in STATE.key}
IS_NEWER = "EXCLUDED.RECORDED_MICROS > STORED.RECORDED_MICROS AND STORED.KIND <> 'start'"
IS_NOT_OLDER = "EXCLUDED.RECORDED_MICROS >= STORED.RECORDED_MICROS AND STORED.KIND <> 'start'"

EXTEND_SPAN = {
    "RESULT_COUNT": "STORED.RESULT_COUNT + EXCLUDED.RESULT_COUNT",
    "FIRST_MICROS": _further("FIRST_MICROS", "<"),
    **{
        column: _further(column, ">")
        for column in ("LAST_MICROS", "BASELINE_MICROS", "PASSED_BASELINE_MICROS", "PASSED_MICROS")
    },
    "FAILING_SINCE_MICROS": (
        "CASE WHEN EXCLUDED.LAST_MICROS >= STORED.LAST_MICROS THEN EXCLUDED.FAILING_SINCE_MICROS "
        "ELSE STORED.FAILING_SINCE_MICROS END"
    ),
}
"""A span only ever widens, so runs may write it in any order."""
