"""The measurement of a comparison of metrics, from that of each side."""

from __future__ import annotations

from decimal import Decimal

from airflow_dq_provider.metrics.rule import show_time
from airflow_dq_provider.model.result import Measurement
from airflow_dq_provider.model.values import EXACT, rounded
from airflow_dq_provider.sql import quoting


def difference(ours: Measurement, theirs: Measurement, *, percentage: bool) -> Measurement:
    """Return our value minus theirs. As a percentage, if theirs is 0 the result is 0 when ours is too, else None."""
    if ours.error or theirs.error:
        return Measurement(error=ours.error or f"on the other side, {theirs.error}")
    note = f"{_shown(ours)} here and {_shown(theirs)} there"
    if ours.value is None or theirs.value is None:
        return Measurement(note=note)
    gap: Decimal | None = EXACT.subtract(ours.value, theirs.value)
    if percentage and gap:
        gap = EXACT.divide(EXACT.multiply(gap, 100), theirs.value.copy_abs()) if theirs.value else None
    return Measurement(None if gap is None else rounded(gap), note=note)


def _shown(side: Measurement) -> str:
    if side.value is None:
        return "no value"
    return show_time(side.value, side.zone) if side.zone else quoting.number(side.value)
