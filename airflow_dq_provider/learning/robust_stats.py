"""Statistics that a few outliers do not move. Each returns 0 when given no values."""

from __future__ import annotations

from collections.abc import Iterable


def quantile(values: Iterable[float], share: float) -> float:
    """Return the value that ``share`` of the values are below, without interpolating."""
    ordered = sorted(values)
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)] if ordered else 0.0


def median(values: Iterable[float]) -> float:
    ordered = sorted(values)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2 if ordered else 0.0


def robust_stdev(errors: Iterable[float]) -> float:
    """Estimate the standard deviation of errors around 0, ignoring the largest quarter of them."""
    return quantile(map(abs, errors), 0.74) / 1.13
