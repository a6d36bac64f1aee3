"""Reads Spark's error messages, such as ``[DIVIDE_BY_ZERO] Division by zero. SQLSTATE: 22012``."""

from __future__ import annotations

import re

from airflow_dq_provider.adapters.database import one_line
from airflow_dq_provider.adapters.spark.dialect import LONGEST_FOR_GROUPS, TOO_LONG
from airflow_dq_provider.model.errors import ServiceError, StatementError

# The classes of SQLSTATE for a lost connection, a conflict, a lack of resources, a shutdown and a system error.
OUTAGE_STATES = ("08", "40", "53", "57", "58")
_STATE = re.compile(r"SQLSTATE: (\w{5})")
_CONDITION = re.compile(r"\[([A-Z_][A-Z0-9_.]+)\] ")
_JAVA_ERROR = re.compile(r"\b[a-z]+(?:\.[a-z]\w*)+\.(\w+(?:Exception|Error))\b")
_LOST_OR_TIMED_OUT = re.compile(
    "OutOfMemoryError|ExecutorLostFailure|FetchFailed|SparkContext (?:was|has been) shut ?down|stopped SparkContext"
    "|INVALID_HANDLE|OPERATION_CANCELED|SPARK_JOB_CANCELLED"
    "|DEADLINE_EXCEEDED|TIMEOUT_EXCEEDED|TimeoutException|(?:Query|Statement) has (?:been )?timed out"
)
_MISSING = ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "PATH_NOT_FOUND")
_MALFORMED = "A row has too many or too few cells, a value of another type, or broken JSON. Fix it, or set 'types'."
_CAUSES = {
    "MALFORMED_RECORD": _MALFORMED,
    "MALFORMED_CSV_RECORD": _MALFORMED,
    "INVALID_JSON_RECORD_TYPE": _MALFORMED,
    "CSV header does not conform": "The files have different headers. Check them as separate tables.",
    "CANNOT_READ_FILE_FOOTER": "A file is cut short, or is not Parquet.",
    "FAILED_TO_CREATE_PLAN_FOR_DIRECT_QUERY": "The file cannot be opened, is cut short, or is not Parquet.",
    "CANNOT_MERGE": "The files give one column different types.",
    "FILE_NOT_EXIST": "A file was removed while it was being read.",
    "CAST_INVALID_INPUT": "A value cannot be cast. TRY_CAST gives NULL for such a value.",
    f"[USER_RAISED_EXCEPTION] {TOO_LONG}": (
        f"Spark cannot safely match a repeated group against over {LONGEST_FOR_GROUPS} characters. "
        "Repeat a class, as in [ab]* for (a|b)*, or leave longer values out with filters."
    ),
}


def classify(
    title: str, text: str, *, planning: bool = False, outage_states: tuple[str, ...] = OUTAGE_STATES
) -> ServiceError:
    """Return the error for a message from the server. ``planning`` says that it failed before reading any row."""
    state, condition, java = (
        found[1] if (found := one.search(text)) else "" for one in (_STATE, _CONDITION, _JAVA_ERROR)
    )
    name = " ".join(filter(None, (f"[{condition}]" if condition else java, state and f"(SQLSTATE {state})")))
    if lost := _LOST_OR_TIMED_OUT.search(text):
        return ServiceError(f"{title} failed: {lost[0]}")
    cause = next((words for sign, words in _CAUSES.items() if sign in text), None)
    if state.startswith(outage_states) and not cause:
        return ServiceError(f"{title} failed: {name}")
    if not cause and (planning or (state.startswith(("42", "0A")) and "Job aborted" not in text)):
        message = re.split(r" ?SQLSTATE: |;?\n", text.strip())[0]  # The query and its plan follow.
        return StatementError(one_line(message), missing=condition.startswith(_MISSING))
    # While rows are read, a message may show their values anywhere in it, with or without quotes.
    cause = cause or f"Its text may show values, so run the query on {title} to read it."
    return StatementError(f"{name or 'The query failed'}: {cause}")
