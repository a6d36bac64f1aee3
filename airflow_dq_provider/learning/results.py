"""The values that learning returns, and the limits that a caller can put on a metric."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple


class ValueRange(NamedTuple):
    """The lowest and highest values that a metric can have, such as 0 and 100 for a percentage."""

    lowest: Decimal | None = None
    highest: Decimal | None = None

    def clamp(self, value: Decimal) -> Decimal:
        value = value if self.lowest is None else max(value, self.lowest)
        return value if self.highest is None else min(value, self.highest)


ANY_NUMBER = ValueRange()
COUNT = ValueRange(Decimal(0))
PERCENTAGE = ValueRange(Decimal(0), Decimal(100))
LIMITS_BY_KIND = {"count": COUNT, "percentage": PERCENTAGE, "number": ANY_NUMBER}


@dataclass(frozen=True, slots=True)
class NotEnoughHistory:
    """Returned in place of bounds while there is too little history. ``explanation`` says what is missing."""

    needed: int
    """How many more points are needed, if they keep coming as often as they have."""
    explanation: str


@dataclass(frozen=True, slots=True)
class Bounds:
    """The range in which the next value passes, both ends included. ``explanation`` explains it to the user."""

    lower: Decimal
    upper: Decimal
    expected: Decimal
    explanation: str

    def holds(self, value: Decimal) -> bool:
        return self.lower <= value <= self.upper


@dataclass(frozen=True, slots=True)
class AgeLimit:
    """The greatest age at which a table's latest change still passes. ``explanation`` explains it to the user."""

    seconds: int
    explanation: str
