"""What the words in a column's name say about its meaning."""

from __future__ import annotations

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_in(name: str) -> frozenset[str]:
    """Return the English words of a name such as ``ORDER_DATE`` or ``orderDate``, in lower case."""
    return frozenset(word.lower() for word in _WORD.findall(name))


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PLAIN_TIMES = _words("at on date datetime day dt hour time timestamp ts utc")
"""They say that a column is a time, and not of what."""
EVENTS = _words(
    """created creation create event occurred happened order ordered placed transaction txn sale sold purchase
    purchased recorded logged observed measured posted inserted"""
)
LOADS = _words("load loaded ingested ingestion received arrived imported extracted synced etl")
REWRITTEN = _words("update updated updatedat modified modification changed edited refreshed last latest")
"""Times that move when a row changes."""
OTHER_TIMES = _words(
    """birth birthdate birthday dateofbirth born dob death expiry expire expires expired expiration due deadline valid
    until to end ends next renewal maturity deleted expected estimated planned promised"""
)
"""Times that say nothing of when a row was made or loaded."""

MONEY = _words("amount balance cost discount fee gross net paid price refund refunded revenue subtotal tax total")
EXTREMES = _words("min max minimum maximum low high lowest highest open close lower upper")
QUANTITIES = _words("qty quantity count units stock capacity ordered shipped sold returned")
MEASURES = (
    MONEY
    | _words("qty quantity count units stock capacity age delay distance duration height length ms percent pct rate")
    | _words("cents clicks bytes rating score seconds size speed sum temp temperature value views weight width")
)
"""Numbers that measure something, and so identify nothing."""
