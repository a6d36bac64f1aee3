"""Learns how old a table's latest change may be, from the times of its earlier changes."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise

from airflow_dq_provider.learning.results import AgeLimit, NotEnoughHistory
from airflow_dq_provider.learning.robust_stats import median, quantile
from airflow_dq_provider.learning.text import format_clock, format_duration, format_weekday
from airflow_dq_provider.learning.timeline import DAY, HOUR, WEEK, date_of, day_numbers, wall_clock
from airflow_dq_provider.model.bounds import Sensitivity
from airflow_dq_provider.model.calendars import holidays_between
from airflow_dq_provider.model.values import counted
from airflow_dq_provider.model.zones import zone_of

CHANGE_HISTORY_WINDOW = timedelta(weeks=7)
"""Callers should pass the changes and checks from this long before the latest change."""
MIN_CHANGES_KEPT = 12
"""Callers should pass at least this many of the latest changes, however old they are."""
_WEEKS_COMPARED = 6
_MIN_CHANGES = 6
_GRACE_FACTORS: dict[Sensitivity, float] = {"low": 2.0, "medium": 1.0, "high": 0.5}


def is_regular(changes: Iterable[datetime], *, timezone: str = "UTC") -> bool:
    """Return whether the changes come at even gaps, at the same times each week, or with the same weekly pauses."""
    history = _ChangeHistory.of(changes, (), math.inf, timezone)
    return len(history.changes) >= _MIN_CHANGES and (
        history.has_even_gaps or history.repeats_weekly or history.has_weekly_pauses
    )


def learn_age_limit(
    changes: Iterable[datetime],
    now: datetime,
    *,
    check_times: Iterable[datetime] = (),
    sensitivity: Sensitivity = "medium",
    timezone: str = "UTC",
    skip_dates: Collection[date] = (),
    calendar: str | None = None,
) -> AgeLimit | NotEnoughHistory:
    """Return the greatest age that the latest change may have at ``now``, or ``NotEnoughHistory`` if too few are known.

    ``changes`` include the latest one, and may be in any order and repeated. If they hold only the latest change
    that each earlier check saw, pass the checks' times as ``check_times``. No change is expected on a skipped date, nor
    on a holiday of ``calendar``.
    """
    history = _ChangeHistory.of(changes, check_times, now.timestamp(), timezone)
    today = wall_clock([now.timestamp()], history.zone)[0]
    first, last = (date_of(int(wall // DAY)) for wall in (min(history.changes, default=today), today))
    count, skipped = len(history.changes), day_numbers([*skip_dates, *holidays_between(calendar, first, last)])
    if needed := history.needed(today):
        if count > 2 and today - history.changes[-1] > (limit := max(WEEK, 10 * max(history.gaps))):
            # Without this, a table that stopped loading while we were learning would never fail.
            return _age_limit(
                limit, f"its {count} known changes were at most {format_duration(max(history.gaps))} apart"
            )
        return NotEnoughHistory(
            needed, f"still learning: it has seen {counted(count, 'change')} and needs {needed:,} more"
        )
    grace_factor, basis = _GRACE_FACTORS[sensitivity], f"learned from {counted(count, 'change')}"
    weekly = (
        history.weekly_limit(today, grace_factor, skipped)
        if history.repeats_weekly or not history.has_even_gaps
        else None
    )
    if weekly and (history.repeats_weekly or history.has_weekly_pauses or history.usual_gap < 6 * HOUR):
        local = now.astimezone(history.zone)
        when = f"on a {format_weekday(local.weekday())} at {format_clock(local)}"
        limit, reason = weekly[1], f"{when} it is usually {format_duration(weekly[0])} old"
    else:
        holidays = sum(history.changes[-1] // DAY < day <= today // DAY for day in skipped)
        limit = history.gap_limit(grace_factor) + holidays * DAY
        how = "about" if history.has_even_gaps else "unevenly, typically"
        reason = f"it changes {how} every {format_duration(history.usual_gap)}"
    # The limit is in local time, so add the hour if the clocks have gone back since the latest change.
    put_back = (now.timestamp() - history.latest) - (today - history.changes[-1])
    return _age_limit(limit + max(put_back, 0), f"{reason}; {basis}")


def _age_limit(seconds: float, reason: str) -> AgeLimit:
    return AgeLimit(math.ceil(seconds), f"expected a change within the last {format_duration(seconds)}: {reason}")


@dataclass(frozen=True)
class _ChangeHistory:
    """When a table changed and was checked, in ascending local seconds. ``latest`` is in epoch seconds."""

    changes: Sequence[float]
    check_times: Sequence[float]
    latest: float
    zone: tzinfo

    @classmethod
    def of(
        cls, changes: Iterable[datetime], check_times: Iterable[datetime], until: float, timezone: str
    ) -> _ChangeHistory:
        zone = zone_of(timezone)
        times = sorted(time for time in {change.timestamp() for change in changes} if time <= until)
        latest = times[-1] if times else 0.0
        times = times[
            max(
                0,
                min(bisect_left(times, latest - CHANGE_HISTORY_WINDOW.total_seconds()), len(times) - MIN_CHANGES_KEPT),
            ) :
        ]
        checked = sorted(time for check in check_times if (time := check.timestamp()) < until)
        return cls(_merge_bursts(sorted(wall_clock(times, zone))), sorted(wall_clock(checked, zone)), latest, zone)

    @cached_property
    def gaps(self) -> list[float]:
        """The seconds between changes. A gap with no checks may hide changes, so only its checked part counts."""
        gaps = []
        for earlier, later in pairwise(self.changes[-200:]):
            place = bisect_left(self.check_times, later)
            observed = max(self.check_times[place - 1] - earlier, 0.0) + 2 * self.check_gap if place else math.inf
            gaps.append(min(later - earlier, observed) or later - earlier)
        return gaps

    @cached_property
    def usual_gap(self) -> float:
        return median(self.gaps)

    @cached_property
    def check_gap(self) -> float:
        return quantile((later - earlier for earlier, later in pairwise(self.check_times[-200:])), 0.75)

    @cached_property
    def jitter(self) -> float:
        """How many seconds a change tends to be early or late, compared with the week before."""
        known = [change for change in self.changes[-200:] if change - WEEK >= self.changes[0] - self.usual_gap / 4]
        distances = [_distance_to_nearest(self.changes, change - WEEK) for change in known]
        return quantile(distances, 0.7) if distances else math.inf

    @property
    def has_even_gaps(self) -> bool:
        return quantile((abs(gap - self.usual_gap) for gap in self.gaps), 0.85) <= 0.25 * self.usual_gap

    @property
    def repeats_weekly(self) -> bool:
        return self.jitter <= 0.15 * min(self.usual_gap, 2 * DAY)

    @cached_property
    def has_weekly_pauses(self) -> bool:
        """Whether the long gaps, such as nights and weekends, come back each week."""
        least = max(6 * HOUR, 2.5 * self.usual_gap)
        middles = [(a + b) / 2 for a, b in pairwise(self.changes) if b - a > least and a - WEEK > self.changes[0]]
        again = sum(_distance_to_nearest(self.changes, middle - WEEK) > least / 3 for middle in middles)
        return len(middles) >= 3 and again >= 0.85 * len(middles)

    def needed(self, today: float) -> int:
        """Return how many more changes are needed to have six, and a whole week so that a weekend is included."""
        if len(self.changes) < 2:
            return _MIN_CHANGES - len(self.changes)
        return max(_MIN_CHANGES - len(self.changes), math.ceil((self.changes[0] + WEEK - today) / self.usual_gap), 0)

    def gap_limit(self, grace_factor: float) -> float:
        """Return the age limit for a table with no weekly pattern: a long gap, plus a grace period."""
        long = quantile(self.gaps, 0.84 if self.has_even_gaps else 0.75)
        if self.has_even_gaps:
            return long + grace_factor * max(0.1 * self.usual_gap, 3 * (long - self.usual_gap), _min_grace(long))
        return long * (2 + 3 * grace_factor)

    def weekly_limit(self, today: float, grace_factor: float, skipped: Collection[int]) -> tuple[float, float] | None:
        """Return the usual age at this time of the week and the age limit, or None with no week to compare."""
        jitter = min(self.jitter, self.usual_gap)
        scatter = grace_factor * jitter * (3 if self.repeats_weekly else 5)
        grace = max(scatter, grace_factor * max(0.1 * min(self.usual_gap, 2 * DAY), _min_grace(self.usual_gap)))
        # If checks are rare, allow only the usual lateness, or a missed load would pass until the next check.
        wait = scatter if self.check_gap > 2 * grace and self._checked_a_week_before(today, grace) else grace
        # Compare only with weeks before the latest change, so that an ongoing outage never becomes usual.
        first = max(1, math.ceil((today - wait - self.changes[-1]) / WEEK))
        shifts = [weeks * WEEK for weeks in range(first, first + _WEEKS_COMPARED)]
        earlier_weeks = [
            (age, shift) for shift in shifts if (age := self._age(today - wait, shift, skipped)) is not None
        ]
        comparable = [pair for pair in earlier_weeks if self._is_comparable(today - wait - pair[1], pair[0], skipped)]
        ages = [age for age, _ in comparable or earlier_weeks]
        if not ages:
            return None
        # Of just two weeks, either may have been an outage. If the gaps are even, use the smaller age.
        ages = [min(ages)] if len(ages) == 2 and self.has_even_gaps else ages
        usual = quantile(ages, 0.5)
        spread = 0.0 if self.repeats_weekly else 5 * grace_factor * median(abs(age - usual) for age in ages)
        typical = median(age for shift in shifts if (age := self._age(today, shift, skipped)) is not None)
        return typical, usual + wait + max(grace, spread)

    def _age(self, time: float, shift: float, skipped: Collection[int]) -> float | None:
        """Return the latest change's age ``shift`` seconds before ``time``.

        A change is left out if moving it forward by ``shift`` puts it on a skipped date.
        """
        place = bisect_right(self.changes, time - shift)
        while place and (day := (self.changes[place - 1] + shift) // DAY) in skipped:
            place = bisect_left(self.changes, day * DAY - shift)
        return time - shift - self.changes[place - 1] if place else None

    def _is_comparable(self, time: float, age: float, skipped: Collection[int]) -> bool:
        """Return whether an earlier week is a fair comparison: checks were running, and it had no skipped date."""
        if any((time - age) // DAY < day <= time // DAY for day in skipped):
            return False
        return not self.check_times or _distance_to_nearest(self.check_times, time) <= max(self.check_gap, 3 * DAY)

    def _checked_a_week_before(self, today: float, within: float) -> bool:
        return _distance_to_nearest(self.check_times, today - WEEK) <= within


def _min_grace(gap: float) -> float:
    """Return how late any load may be: half its usual gap, but between five minutes and an hour."""
    return max(min(gap / 2, HOUR), 300)


def _merge_bursts(times: Sequence[float]) -> list[float]:
    """Keep only the last of changes that are close together, so that a load of several statements counts once."""
    gaps = [later - earlier for earlier, later in pairwise(times)]
    burst = min(quantile(gaps, 0.9) / 30, HOUR / 2)
    return [time for time, gap in zip(times, [*gaps, math.inf], strict=False) if gap > burst]


def _distance_to_nearest(times: Sequence[float], time: float) -> float:
    place = bisect_left(times, time)
    return min(abs(time - near) for near in times[max(0, place - 1) : place + 1])
