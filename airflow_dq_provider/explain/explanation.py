"""What ``explain`` has found out about one failure, as sentences and as JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from airflow_dq_provider.explain.dimensions import SegmentValue, Term
from airflow_dq_provider.metrics.grouping import describe_key
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.result import Result
from airflow_dq_provider.model.values import describe_instant, json_number

_UPSTREAM_LINES = 3


@dataclass(frozen=True)
class Segment:
    """The rows that have one value in one column, or one in each of two."""

    terms: tuple[Term, ...]
    failing: int | None
    """For a segment that moved, the rows by which it did. None if the metric does not count rows."""
    rows: int
    finding: str
    """Completes a sentence that starts with which rows these are."""
    details: Mapping[str, float | None] = field(default_factory=dict)
    """Further members of its JSON."""

    @property
    def where(self) -> dict[str, SegmentValue]:
        return {term.dimension.name: term.value for term in self.terms}

    def describe(self) -> str:
        return f"Where {' and '.join(map(_described, self.terms))}, {self.finding}."

    def to_json(self) -> dict[str, Any]:
        where = {name: json_number(one) if isinstance(one, Decimal) else one for name, one in self.where.items()}
        return {"where": where, "failing": self.failing, "rows": self.rows, **self.details}


@dataclass(frozen=True)
class Findings:
    """The outcome of the search for segments."""

    segments: Sequence[Segment] = ()
    note: str | None = None
    """A sentence that says why there are no segments, or how to read them."""
    error: str | None = None
    """Why the search could not be done, if a statement failed."""


@dataclass(frozen=True)
class Explanation:
    result: Result
    findings: Findings
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The columns that were not searched because they may be masked, each with the reason."""
    last_passed_at: datetime | None = None
    upstream: Sequence[Result] = ()
    """The failures of the tables that its table is made from."""
    warnings: Sequence[str] = ()
    """What could not be read or stored besides the segments."""

    @property
    def assertion(self) -> Assertion:
        return self.result.assertion

    def lines(self) -> list[str]:
        """Return short sentences, the most telling first. They hold values from the table."""
        findings = self.findings
        segments = [segment.describe() for segment in findings.segments]
        upstream = [
            f"Upstream, '{one.assertion.name}' on {one.assertion.entity.table} fails too."
            for one in self.upstream[:_UPSTREAM_LINES]
        ]
        if more := len(self.upstream) - len(upstream):
            upstream[-1] = f"{upstream[-1].removesuffix('.')}, as well as {more:,} more."
        lines = [*segments[:1], *upstream, *segments[1:]]
        if findings.note:
            lines.append(findings.note)
        if findings.error:
            lines.append(f"The rows could not be searched: {findings.error.removesuffix('.')}.")
        if self.last_passed_at:
            lines.append(f"It last passed at {describe_instant(self.last_passed_at)}.")
        return lines

    def to_json(self) -> dict[str, Any]:
        return {
            **_summary(self.result),
            "partition": self.result.partition,
            "segments": [segment.to_json() for segment in self.findings.segments],
            "last_passed_at": self.last_passed_at.isoformat() if self.last_passed_at else None,
            "upstream": list(map(_summary, self.upstream)),
            "note": self.findings.note,
            "error": self.findings.error,
            "left_out": dict(self.left_out),
            "lines": self.lines(),
        }


def percent(part: float, whole: float) -> str:
    """Return a share that is rounded neither to 0% nor to 100% unless it is that."""
    share = 100 * part / whole
    if 99.5 <= share < 100:
        return "over 99%"
    return f"{share:,.0f}%" if share >= 10 or not share else f"{Decimal(f'{share:.2g}'):f}%"


def _described(term: Term) -> str:
    is_day = term.dimension.type.time_kind and term.text is not None
    return f"{term.dimension.name} is {f'on {term.value}' if is_day else describe_key((term.value,))}"


def _summary(result: Result) -> dict[str, Any]:
    return {
        **result.to_brief_json(),
        "severity": result.severity,
        "message": result.verdict.message,
        "measured_at": result.measured_at.isoformat() if result.measured_at else None,
    }
