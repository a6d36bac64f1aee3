"""Converts results to history entries, and back."""

from __future__ import annotations

from decimal import Decimal

from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.metrics.fingerprint import fingerprint
from airflow_dq_provider.model.assertion import Assertion, NumberAssertion
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import digest, from_micros, to_micros, utc_now
from airflow_dq_provider.sql import quoting

DMF_READER = "dmf"
_DOWNSTREAM_KEPT = 100


def series_of(assertion: Assertion, reader: str, partition: str | None = None, former: str = "") -> Series:
    """Return the series that an assertion's results belong to. A result is only compared with its own series.

    ``former`` is the first release's fingerprint, from ``format1``.
    """
    key, former_key = (
        digest(assertion.id, measures, reader, partition, length=24) for measures in (fingerprint(assertion), former)
    )
    return Series(key, former_key)


def status_series(assertion: Assertion) -> str:
    """Return the key for entries about a DMF's state, such as that it has stopped giving results."""
    return digest(assertion.id, "", DMF_READER, None, length=24)


def to_entry(result: Result, reader: str, series: str, source: str, **others: str | None) -> Entry:
    """Return a result as a history entry. ``others`` are added to its ``detail``."""
    verdict, at = result.verdict, to_micros(result.measured_at or utc_now())
    detail = {
        "name": result.assertion.name,
        "message": verdict.message,
        "previous": _text(verdict.previous),
        "lower": _text(verdict.lower),
        "upper": _text(verdict.upper),
        "columns": verdict.columns and [list(names) for names in verdict.columns],
        "partition": result.partition,
        "rows_query": result.rows_query if result.is_failure else None,
        "downstream": list(result.assertion.downstream[:_DOWNSTREAM_KEPT]) or None if result.is_failure else None,
        **others,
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
        baseline=verdict.observation or _text(verdict.measured),
        at=at,
        detail={key: value for key, value in detail.items() if value is not None},
    )


def verdict_of(entry: Entry) -> Verdict:
    return Verdict(Status(entry.status), entry.detail["message"], _number(entry.value))


def result_of(entry: Entry, assertion: Assertion) -> Result:
    """Return the result that ``to_entry`` was given."""
    detail = entry.detail
    verdict = Verdict(
        Status(entry.status),
        detail["message"],
        _number(entry.value),
        _number(entry.baseline) if isinstance(assertion, NumberAssertion) else None,
        _number(detail.get("previous")),
        lower=_number(detail.get("lower")),
        upper=_number(detail.get("upper")),
    )
    return Result(assertion, verdict, from_micros(entry.at), detail.get("rows_query"), detail.get("partition"))


def _text(number: Decimal | None) -> str | None:
    return None if number is None else quoting.number(number)


def _number(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)
