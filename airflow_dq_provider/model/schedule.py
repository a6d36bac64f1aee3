"""When an assertion is measured, or a publication is made."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal


@dataclass(frozen=True, slots=True)
class Schedule:
    kind: Literal["cron", "interval", "on_table_change", "manual"]
    cron: str = ""
    timezone: str = "UTC"
    seconds: Decimal = Decimal(0)
