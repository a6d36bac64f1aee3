"""A stand-in for anomaly detection, whose real model is not published.

A row count is expected to move by its average step, and freshness to stay at its average. The bounds lie a few
standard deviations either side.
"""

from __future__ import annotations

from datetime import datetime, timedelta
from itertools import pairwise
from statistics import fmean, pstdev
from typing import NamedTuple

_TRAINING = timedelta(days=14)
_KEPT_POINTS = 100
_DEVIATIONS = {"LOW": 4, "MEDIUM": 3, "HIGH": 2}
_LEAST_SPREAD = 0.01  # A share of the forecast, so that a constant series still gets a margin.


class Forecast(NamedTuple):
    upper: float
    lower: float
    expected: float


class Baseline(NamedTuple):
    values: tuple[float, ...] = ()
    since: datetime | None = None
    trained: bool = False

    def with_value(self, value: float, moment: datetime, triggered: bool) -> Baseline:
        """Return the baseline with one more value. Training takes two weeks, or two runs on TRIGGER_ON_CHANGES."""
        since, values = self.since or moment, (*self.values, value)[-_KEPT_POINTS:]
        is_enough = len(values) > 1 and (triggered or moment - since >= _TRAINING)
        return Baseline(values, since, self.trained or is_enough)

    def forecast(self, metric: str, sensitivity: str) -> Forecast:
        grows = metric == "ROW_COUNT"
        series = [later - earlier for earlier, later in pairwise(self.values)] if grows else self.values
        expected = fmean(series) + (self.values[-1] if grows else 0)
        margin = _DEVIATIONS[sensitivity] * max(pstdev(series), abs(expected) * _LEAST_SPREAD)
        return Forecast(expected + margin, expected - margin, expected)
