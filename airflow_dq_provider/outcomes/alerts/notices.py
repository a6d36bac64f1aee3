"""What an alert says about one result. A notice is kept in history until it has been sent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import FreshnessAssertion
from airflow_dq_provider.model.result import Result, Status
from airflow_dq_provider.model.routes import Origin
from airflow_dq_provider.model.values import describe_duration, to_micros, utc_now

BAD_DATA = "bad data"


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Without an ``assertion_id``, it is about a whole run that could not do its work."""

    status: str
    message: str
    at: int
    origin: str
    log_url: str | None = None
    assertion_id: str = ""
    name: str = ""
    table: str = ""
    partition: str | None = None
    as_of: int | None = None
    """The time that a backfill has judged."""
    severity: str = "error"
    causes: list[str] = field(default_factory=list)
    """What is known to be wrong: ``BAD_DATA``, or the publications with a fault. A further one is news."""
    since: int | None = None
    owner: str | None = None
    runbook: str | None = None
    explanation: list[str] = field(default_factory=list)
    made_from: list[str] = field(default_factory=list)
    """The tables upstream of this one on which a failure blocked in the same run."""

    @property
    def is_failure(self) -> bool:
        return self.status not in (Status.PASS, Status.LEARNING)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Notice:
        return cls(**{key: value for key, value in stored.items() if key in cls.__dataclass_fields__})


def notice_of(result: Result, name: str, origin: Origin, made_from: Sequence[str], *, show_values: bool) -> Notice:
    assertion, at = result.assertion, result.measured_at or utc_now()
    return Notice(
        status=result.status.value,
        message=result.verdict.message if show_values else _without_group_keys(result),
        at=to_micros(at),
        origin=origin.name,
        log_url=origin.log_url,
        assertion_id=assertion.id,
        name=name,
        table=str(assertion.entity.table),
        partition=result.partition,
        as_of=to_micros(at) if result.is_backfill else None,
        severity=result.severity,
        causes=[BAD_DATA] if result.status is Status.FAIL else [],
        since=to_micros(result.failing_since or at) if result.is_failure else None,
        owner=assertion.owner,
        runbook=assertion.runbook,
        explanation=list(result.explanation),
        made_from=list(made_from),
    )


def notice_of_run(fault: str | None, targets: Sequence[str], origin: Origin) -> Notice:
    """Return the notice that a run ended in a fault or, with None, that it worked."""
    status, message = (Status.PASS, "It works again.") if fault is None else (Status.ERROR, fault)
    at, causes = to_micros(utc_now()), list(targets)
    return Notice(
        status=status.value, message=message, at=at, origin=origin.name, log_url=origin.log_url, causes=causes
    )


def _without_group_keys(result: Result) -> str:
    """The keys of groups are the only values of single rows that a result's message can hold."""
    if result.status is Status.ERROR or not result.assertion.groups:
        return result.verdict.message
    held_back = "; in new data that was not published" if result.on_stage else ""
    return _groups_in_numbers(result) + held_back


def _groups_in_numbers(result: Result) -> str:
    verdict, assertion = result.verdict, result.assertion
    counts = verdict.message.partition("; ")[0]
    worst = next((group.value for group in verdict.groups or () if group.value is not None), None)
    if worst is None:
        return counts
    if isinstance(assertion, FreshnessAssertion):
        return f"{counts}; the stalest last changed {describe_duration(worst // 60 * 60)} before the check"
    rule = rule_of(assertion)
    bound = "outside its learned bounds" if rule.learned else f"expected {rule}"
    return f"{counts}; the worst is at {rule.show(worst)}{rule.suffix} ({bound})"
