"""Periods in Python. ``tests/adapters`` holds each platform's SQL to the same numbers."""

from datetime import datetime, timedelta

import pytest

from airflow_dq_provider.metrics.periods import Periods
from airflow_dq_provider.model.tables import NAIVE, ZONED

at = datetime.fromisoformat
CHANGES = {
    "America/New_York": ("2024-03-10T07:00Z", "2024-11-03T06:00Z"),
    "Australia/Lord_Howe": ("2024-04-06T15:00Z", "2024-10-05T15:30Z"),
    "America/Sao_Paulo": ("2018-02-18T02:00Z", "2018-11-04T03:00Z"),
    "Asia/Kathmandu": ("1969-12-31T18:30Z", "1985-12-31T18:30Z"),
    "Pacific/Apia": ("2011-12-30T10:00Z",),
}


def around_changes(zone):
    changes = (at(change.replace("Z", "+00:00")) for change in CHANGES[zone])
    return [change + timedelta(minutes=15 * step) for change in changes for step in range(-12, 12)]


@pytest.mark.parametrize("period", ["hour", "day", "week", "month"])
@pytest.mark.parametrize("zone", CHANGES)
def test_an_instant_lies_between_the_start_of_its_period_and_that_of_the_next(zone, period):
    periods = Periods(period, zone, ZONED)
    indexes = {instant: periods.index_of(instant) for instant in around_changes(zone)}
    assert [one for one, index in indexes.items() if not periods.start(index) <= one < periods.start(index + 1)] == []


@pytest.mark.parametrize(
    ("periods", "now", "starts"),
    [
        (Periods("hour", "America/New_York", ZONED), "2024-11-03T07:00", ["2024-11-03T05:00", "2024-11-03T06:00"]),
        (Periods("hour", "America/New_York", NAIVE), "2024-11-03T07:00", ["2024-11-03T04:00", "2024-11-03T05:00"]),
        (Periods("hour", "America/New_York", NAIVE), "2024-03-10T08:10", ["2024-03-10T06:00", "2024-03-10T07:00"]),
        (Periods("day", "Pacific/Apia", ZONED), "2011-12-31T11:00", ["2011-12-29T10:00", "2011-12-30T10:00"]),
        (Periods("week", "UTC", ZONED), "1970-01-05T00:00", ["1969-12-22T00:00", "1969-12-29T00:00"]),
        (Periods("month", "Asia/Kolkata", NAIVE), "2024-01-31T18:30", ["2023-11-30T18:30", "2023-12-31T18:30"]),
    ],
)
def test_the_latest_periods_have_ended_and_were_not_skipped(periods, now, starts):
    latest = periods.latest(at(f"{now}+00:00"), 2)
    assert list(map(periods.start, latest)) == [at(f"{start}+00:00") for start in starts]
