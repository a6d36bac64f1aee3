"""A mute keeps a known failure from blocking and alerting, until a set time."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from airflow_dq_provider.model.values import describe_instant


@dataclass(frozen=True, slots=True)
class Mute:
    assertion_id: str
    until: datetime
    reason: str
    by: str
    at: datetime
    """When it was set."""
    partition: str | None = None
    """The one partition that it covers. With None it covers the whole table and every partition."""

    def __str__(self) -> str:
        return f"until {describe_instant(self.until)} by {self.by}: {self.reason}"

    def to_json(self) -> dict[str, Any]:
        return {
            "muted_until": self.until.isoformat(),
            "muted_at": self.at.isoformat(),
            "by": self.by,
            "reason": self.reason,
            "partition": self.partition,
        }
