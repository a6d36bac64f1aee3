"""Failures on demand, so that a client's retries and its handling of an outage can be tested."""

from dataclasses import dataclass
from typing import Any, Literal

Fault = int | dict[str, Any] | Literal["graphql", "hang", "drop", "drop-after-write"]

_NAMED = ("graphql", "hang", "drop", "drop-after-write")


@dataclass
class Outage:
    """Lets ``after`` calls through, then fails ``times`` calls, or all of them if that is None."""

    fault: Fault
    times: int | None
    after: int
    retry_after: float | str

    def __post_init__(self) -> None:
        if not isinstance(self.fault, dict) and self.fault not in (*_NAMED, *range(400, 600)):
            raise ValueError(f"Unknown fault {self.fault!r}. Give an HTTP status from 400 to 599 or one of {_NAMED}.")
        if min(self.times or 0, self.after, 0 if isinstance(self.retry_after, str) else self.retry_after) < 0:
            raise ValueError("times, after and retry_after cannot be negative.")

    def should_fail(self, *, is_graphql: bool) -> bool:
        """Count a call and return whether it should fail. A "graphql" fault counts only GraphQL calls."""
        if self.times == 0 or (self.fault == "graphql" and not is_graphql):
            return False
        if self.after:
            self.after -= 1
            return False
        if self.times is not None:
            self.times -= 1
        return True
