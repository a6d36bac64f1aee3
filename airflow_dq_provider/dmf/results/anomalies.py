"""The verdicts of Snowflake's own anomaly detection."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.compile.encoding import Encoding
from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY, Cursor, StoredResults, read_anomaly_rows
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.model.values import from_micros, rounded
from airflow_dq_provider.sql import quoting

_ROLE_ADVICE = "It takes the application role SNOWFLAKE.DATA_QUALITY_MONITORING_VIEWER."


class _Finding(NamedTuple):
    anomalous: bool
    lower: Decimal | None
    upper: Decimal | None


@dataclass(frozen=True)
class Anomalies:
    findings: Mapping[str, Mapping[int, _Finding]] = field(default_factory=dict)
    """By association, and the measurement time of the result that each one judges."""
    error: str | None = None

    @classmethod
    def read(cls, warehouse: SnowflakeAdapter, cursors: Sequence[Cursor], results: StoredResults) -> Anomalies:
        try:
            rows = read_anomaly_rows(warehouse, cursors)
        except StatementError as error:
            return cls(error=f"Snowflake's anomaly verdicts could not be read: {error} {_ROLE_ADVICE}")
        findings: dict[str, dict[int, _Finding]] = defaultdict(dict)
        judged = [(*pair, row) for row in rows if row["IS_ANOMALY"] is not None and (pair := _judged(row, results))]
        # Of two verdicts that could be of one result, the nearer one is, so it is written last.
        for _, at, row in sorted(judged, key=lambda one: -one[0]):
            ends = (
                None if row[end] is None else rounded(Decimal(str(row[end]))) for end in ("LOWERBOUND", "UPPERBOUND")
            )
            findings[row["REFERENCE_ID"]][at] = _Finding(bool(row["IS_ANOMALY"]), *ends)
        return cls(findings)

    def judge(self, verdict: Verdict, association: str, at: int, now: int, *, training: bool) -> tuple[Verdict, bool]:
        """Return the condition's verdict combined with Snowflake's, and whether that is final or may yet change."""
        findings = self.findings.get(association, {})
        if finding := findings.get(at):
            low, high = ("any" if end is None else quoting.number(end) for end in finding[1:])
            note = f"Snowflake finds it {'an anomaly' if finding.anomalous else 'usual'}, expecting {low} to {high}"
            status, final = Status.FAIL if finding.anomalous else Status.PASS, True
            verdict = replace(verdict, lower=finding.lower, upper=finding.upper)
        elif self.error:
            status, note, final = Status.ERROR, self.error, False
        elif training or at < min(findings, default=0):
            status, note, final = Status.LEARNING, "Snowflake's anomaly detection is still training", True
        else:
            status, note = Status.NO_DATA, "Snowflake has given no anomaly verdict on it"
            final = from_micros(now) - from_micros(at) > RESULT_DELAY
        # A condition that is still learning must not hide what Snowflake has found.
        overridden = verdict.status is Status.PASS or (verdict.status is Status.LEARNING and status is not Status.PASS)
        if verdict.only_warns and status not in (Status.PASS, Status.LEARNING):  # Nor must a mere warning.
            verdict, overridden = replace(verdict, only_warns=False), True
        status = status if overridden else verdict.status
        return replace(verdict, status=status, message=f"{verdict.message}; {note}"), final


def _judged(verdict: Row, results: StoredResults) -> tuple[timedelta, int] | None:
    """Return how far a verdict is from the result that it judges, and that result's time.

    Snowflake does not promise that the two bear the same time, so it is the nearest result with the same value.
    """
    value, at = Encoding.PLAIN.decode(verdict["VALUE"]), int(verdict["AT_MICROS"])
    near = (
        (distance, measured)
        for measured, row in results.rows.get(verdict["REFERENCE_ID"], {}).items()
        if (distance := timedelta(microseconds=abs(measured - at))) <= RESULT_DELAY
        and Encoding.PLAIN.decode(row.value) == value
    )
    return min(near, default=None)
