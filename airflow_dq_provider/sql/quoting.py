"""Names and values as Snowflake SQL."""

from __future__ import annotations

from datetime import date, datetime
from decimal import Decimal

from airflow_dq_provider.model.names import qualified, quoted

__all__ = ["body", "comment", "moment", "number", "qualified", "quoted", "text"]

# A backslash escapes in Snowflake's literals, so doubling the quote alone would let text end the string.
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "''", "\n": "\\n", "\r": "\\r", "\0": "\\x00"})


def text(value: str) -> str:
    return "'" + value.translate(_ESCAPES) + "'"


def number(value: Decimal | int) -> str:
    """Plain digits, since Snowflake may read an exponent as a float."""
    digits = format(Decimal(value), "f")
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "0" if digits == "-0" else digits


def moment(value: date) -> str:
    """A date or a time whose meaning does not depend on the session's zone."""
    if not isinstance(value, datetime):
        return f"CAST('{value.isoformat()}' AS DATE)"
    return f"CAST('{value.isoformat(sep=' ')}' AS {'TIMESTAMP_TZ' if value.tzinfo else 'TIMESTAMP_NTZ'})"


def body(query: str) -> str:
    """A function's body. Dollar quotes read best, but nothing can escape their own mark inside them."""
    return text(query) if "$$" in query else f"$$\n{query}\n$$"


def comment(words: str) -> str:
    """A line comment that no line break in the words can end."""
    return "-- " + " ".join(words.split())
