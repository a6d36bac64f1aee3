"""Turns the connector's errors into ours.

It goes by an error's number, because that of a submitted query may come without a SQLSTATE.
"""

from __future__ import annotations

import re

from airflow_dq_provider.adapters.database import without_numbers, without_values
from airflow_dq_provider.model.errors import ServiceError, StatementError

_INTERNAL, _CANCELLED, _NO_WAREHOUSE, _LOCK_TIMEOUT, _TIMEOUT, _NO_CREDITS = 603, 604, 606, 625, 630, 90073
_CLIENT_OR_SESSION_ERRORS = (*range(25, 31), 39)  # The first two of six digits.
_DATA_ERRORS = range(100_000, 200_000)
_RETRYABLE_STATES = ("XX", "57")  # An internal error, and a timeout.
_SQLSTATE = re.compile(r"[0-9A-Z]{5}")
_BEFORE_ANY_ROW = re.compile(r"SQL (compilation|access control) error")
_DETAIL = re.compile(r"(?<!with error): .*")


def classify(error: Exception) -> Exception:
    from snowflake.connector.errors import Error, IntegrityError, ProgrammingError

    if not isinstance(error, Error):
        return ServiceError(f"Snowflake failed: {error}") if isinstance(error, OSError) else error
    message, number = " ".join(str(error.raw_msg or error.msg).split()), error.errno or 0
    state = str(error.sqlstate) if _SQLSTATE.fullmatch(str(error.sqlstate)) else ""
    if number == _NO_WAREHOUSE:
        return ServiceError(f"{message} Name one in the connection, or pass --warehouse.", retryable=False)
    if number == _NO_CREDITS:
        return ServiceError(message, retryable=False)
    if number == _CANCELLED or number // 10_000 in _CLIENT_OR_SESSION_ERRORS:
        return ServiceError(f"Snowflake failed: {message}")
    refused = isinstance(error, (ProgrammingError, IntegrityError))
    retryable = number in (_INTERNAL, _LOCK_TIMEOUT, _TIMEOUT) or state.startswith(_RETRYABLE_STATES)
    unexplained = refused and not state and not retryable
    if number in _DATA_ERRORS or ((state.startswith("22") or unexplained) and not _BEFORE_ANY_ROW.match(message)):
        message = _without_row_values(message)
    elif state.startswith("22"):
        message = without_values(message)
    if not refused:
        return ServiceError(f"Snowflake failed: {message}")
    return StatementError(message, missing="does not exist" in message, retryable=retryable)


def _without_row_values(message: str) -> str:
    """Snowflake puts a value in quotes, in the text if it is a number, or anywhere in the detail after a colon."""
    return without_numbers(_DETAIL.sub("", without_values(message)))
