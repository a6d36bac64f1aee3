"""Names and values as Snowflake SQL."""

from __future__ import annotations

from datetime import date, datetime
from decimal import Decimal

from airflow_dq_provider.model.names import qualified, quoted

__all__ = ["body", "comment", "moment", "number", "qualified", "quoted", "text"]

# A backslash escapes in Snowflake's literals, so doubling the quote alone would let text end the string.
# It comes first, since the other escapes add backslashes.
_ESCAPES = (("\\", "\\\\"), ("'", "''"), ("\n", "\\n"), ("\r", "\\r"), ("\0", "\\x00"))


def text(value: str) -> str:
    for character, escape in _ESCAPES:
        value = value.replace(character, escape)
    return f"'{value}'"


def number(value: Decimal | int) -> str:
    """Return a number in plain digits, since Snowflake may read an exponent as a float."""
    digits = format(Decimal(value), "f")
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "0" if digits == "-0" else digits


def moment(value: date) -> str:
    """Return a date or timestamp literal whose meaning does not depend on the session's zone."""
    if not isinstance(value, datetime):
        return f"CAST('{value.isoformat()}' AS DATE)"
    return f"CAST('{value.isoformat(sep=' ')}' AS {'TIMESTAMP_TZ' if value.tzinfo else 'TIMESTAMP_NTZ'})"


def body(query: str) -> str:
    """Quote a function's body. Dollar quotes are easier to read, but cannot be used if the body contains $$."""
    return text(query) if "$$" in query else f"$$\n{query}\n$$"


def comment(words: str) -> str:
    """Return a one-line SQL comment. Line breaks are removed, so the text cannot escape from it."""
    return "-- " + " ".join(words.split())
