"""Results as history entries, and back."""

from __future__ import annotations

from decimal import Decimal

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import digest, to_micros, utc_now
from airflow_dq_provider.sql import quoting

DMF_READER = "dmf"
_DOWNSTREAM_KEPT = 100


def series_of(assertion_id: str, fingerprint: str, reader: str, partition: str | None = None) -> str:
    """One assertion, measured one way, for one reader. Baselines never cross from one series to another."""
    return digest(assertion_id, fingerprint, reader, partition, length=24)


def to_entry(result: Result, reader: str, series: str, source: str) -> Entry:
    verdict, at = result.verdict, to_micros(result.measured_at or utc_now())
    detail = {
        "name": result.assertion.name,
        "message": verdict.message,
        "previous": _text(verdict.previous),
        "lower": _text(verdict.lower),
        "upper": _text(verdict.upper),
        "partition": result.partition,
        "rows_query": result.rows_query if result.is_failure else None,
        "downstream": list(result.assertion.downstream[:_DOWNSTREAM_KEPT]) or None if result.is_failure else None,
    }
    return Entry(
        "result",
        digest(series, source, str(at), length=32),
        assertion_id=result.assertion.id,
        entity=result.assertion.entity.urn,
        reader=reader,
        series=series,
        source=source,
        status=verdict.status.value,
        value=_text(verdict.value),
        baseline=verdict.mark or _text(verdict.measured),
        at=at,
        detail={key: value for key, value in detail.items() if value is not None},
    )


def verdict_of(entry: Entry) -> Verdict:
    return Verdict(Status(entry.status), entry.detail["message"], _number(entry.value))


def _text(number: Decimal | None) -> str | None:
    return None if number is None else quoting.number(number)


def _number(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)
