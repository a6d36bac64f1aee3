"""Adjusts earlier values so that the next one can be compared with them: after ``accept``, or for month lengths."""

from __future__ import annotations

from calendar import monthrange
from collections.abc import Sequence
from dataclasses import replace
from decimal import Context, Decimal
from itertools import pairwise

from airflow_dq_provider.learning.predictor import Prediction
from airflow_dq_provider.learning.results import ValueRange
from airflow_dq_provider.learning.timeline import Timeline, date_of
from airflow_dq_provider.model.values import EXACT

_RATIOS = Context(prec=12)


def at_accepted_level(
    timeline: Timeline, index: int, accepted: Decimal, missed: Prediction, limits: ValueRange
) -> Timeline:
    """Return the timeline with its values before ``index`` adjusted, so that they predict the accepted value.

    ``missed`` is what they predicted before. They are scaled where that is possible, which keeps their weekly pattern
    and their noise in proportion. For a running total the gains are scaled, unless the total itself has fallen or
    leapt.
    """
    earlier, later, origin = timeline.values[:index], timeline.values[index:], missed.origin
    usual, actual = EXACT.subtract(missed.expected, origin), EXACT.subtract(accepted, origin)
    if not missed.is_total and origin in earlier and abs(usual) < Decimal("1e-6") * abs(actual):
        # Nothing was expected, so only the times at which there was nothing have a new level.
        earlier = [accepted if value == origin else value for value in earlier]
        return replace(timeline, values=[*earlier, *later], noise_known=False)
    ratio = _RATIOS.divide(actual, usual) if usual else Decimal(-1)
    crosses_zero = not missed.is_total and missed.range.lower < 0 and min(earlier) < origin < max(earlier)
    if ratio < 0 or crosses_zero or missed.off_course or (missed.is_total and missed.is_leap(accepted)):
        earlier = [EXACT.add(value, EXACT.subtract(actual, usual)) for value in earlier]
    else:
        earlier = [EXACT.add(origin, EXACT.multiply(EXACT.subtract(value, origin), ratio)) for value in earlier]
    # Only a total's gains matter, so its past may lie outside the limits.
    return replace(timeline, values=[*(earlier if missed.is_total else map(limits.clamp, earlier)), *later])


def for_month_length(timeline: Timeline) -> Timeline:
    """Return a monthly series as if each month had as many days as the one being judged, if that makes it smoother."""
    if not timeline.is_monthly or min(timeline.values) < 0:
        return timeline
    options = [timeline.values]
    # A point's time may be the start of its month or the end.
    for shift in (15, -15):
        *lengths, length = (monthrange(day.year, day.month)[1] for day in (date_of(n + shift) for n in timeline.days))
        pairs = zip(timeline.values, lengths, strict=True)
        options.append([EXACT.multiply(value, _RATIOS.divide(length, own)) for value, own in pairs])
    best = min(options, key=_roughness)
    return replace(timeline, values=best) if _roughness(best) < 0.8 * _roughness(timeline.values) else timeline


def _roughness(values: Sequence[Decimal]) -> float:
    """Return how much the change from month to month itself changes. No month counts for over 20%."""
    changes = [float(b - a) / float(a + b) * 2 for a, b in pairwise(values) if a and b]
    return sum(min(abs(later - earlier), 0.2) for earlier, later in pairwise(changes))
