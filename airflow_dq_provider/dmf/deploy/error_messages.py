"""Explanations and advice for Snowflake's errors about DMFs."""

from __future__ import annotations

SEE_DOCTOR = "'airflow-dq doctor' lists the missing grants."
_ERRORS = (
    (("Unsupported feature",), "DMFs need Enterprise Edition, and are not in trial accounts. 'check' needs neither."),
    (
        ("Function '", "does not exist"),
        f"Snowflake also says this when the function does not take a column of this type. If it does: {SEE_DOCTOR}",
    ),
    (
        ("non-deterministic",),
        "A DMF may not use the clock or INFORMATION_SCHEMA, even through a view. Give it 'schedule: {type: manual}'.",
    ),
    (
        ("Unsupported argument type",),
        "A DMF needs a column of a plain type, such as a number. Add one, or give it 'schedule: {type: manual}'.",
    ),
    (("Object found is of type",), "The object was replaced by one of another kind just now. Apply again."),
    (("should use ALTER ICEBERG TABLE",), "The table was replaced by an Iceberg table just now. Apply again."),
    (("column '", "does not exist"), "The column was dropped or renamed just now. Correct the files."),
    (("invalid identifier",), "The assertion's SQL names a column that its table does not have."),
    (("Insufficient privileges",), SEE_DOCTOR),
    (
        ("not authorized",),
        f"Snowflake says the same of what is missing and of what the role may not see. {SEE_DOCTOR}",
    ),
)
_RACES = ("already has the data metric function", "already has an expectation", "is not attached to")
_SUSPENSIONS = {
    "BY_USER_ACTION": "someone suspended it by hand",
    "TABLE_DOES_NOT_EXIST": f"the role that runs it cannot see the table. {SEE_DOCTOR}",
    "DATA_METRIC_FUNCTION_DOES_NOT_EXIST": f"the role that runs it cannot use the function or its schema. {SEE_DOCTOR}",
    "TABLE_COLUMN_DOES_NOT_EXIST": "its column was dropped",
    "INSUFFICIENT_PRIVILEGE": f"the role that runs it lacks EXECUTE DATA METRIC FUNCTION. {SEE_DOCTOR}",
    "ACTIVE_EVENT_TABLE": "the account has no event table to hold the results",
}


def with_advice(error: str) -> str:
    meaning = next((words for parts, words in _ERRORS if all(part in error for part in parts)), None)
    return f"{error} {meaning}" if meaning else error


def is_race(error: str) -> bool:
    """Return whether the error means that something, such as another apply, changed the table after we read it."""
    return any(words in error for words in _RACES) or ("xpectation" in error and "does not exist" in error)


def suspension_reason(cause: str) -> str:
    """Return why a DMF is suspended, as words that follow "is suspended: ", without a full stop."""
    return next((words for start, words in _SUSPENSIONS.items() if cause.startswith(start)), cause).rstrip(".")
