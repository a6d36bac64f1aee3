import random
from bisect import bisect_right
from datetime import date, datetime, timedelta, timezone
from itertools import accumulate
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_dq_provider.learning.freshness import is_regular, learn_age_limit
from airflow_dq_provider.learning.results import AgeLimit, NotEnoughHistory
from airflow_dq_provider.model.bounds import SENSITIVITIES

MONDAY = datetime(2024, 1, 1, tzinfo=timezone.utc)


def at(day, hour=0.0):
    return MONDAY + timedelta(days=day, hours=hour)


def jittered(times, minutes):
    chance = random.Random(1)
    return sorted(time + timedelta(minutes=chance.gauss(0, minutes)) for time in times)


def at_random(mean_hours, days, seed=1):
    chance = random.Random(seed)
    hours = accumulate(chance.expovariate(1 / mean_hours) for _ in range(int(days * 24 / mean_hours)))
    return [at(0, hour) for hour in hours]


def is_late(changes, now, **options):
    known = changes[: bisect_right(changes, now)]
    limit = learn_age_limit(known, now, **options)
    return isinstance(limit, AgeLimit) and (now - known[-1]).total_seconds() > limit.seconds


WEEKDAYS = jittered([at(day, 6) for day in range(70) if day % 7 < 5], 10)
SCHEDULES = {
    "weekdays": (WEEKDAYS, True, 4),
    "daily, give or take an hour": (jittered([at(day, 6) for day in range(70)], 45), True, 8),
    "hourly": (jittered([at(0, hour) for hour in range(70 * 24)], 2), True, 1),
    "office hours": (jittered([at(d, h) for d in range(70) for h in range(8, 18) if d % 7 < 5], 2), True, 1),
    "twice a day": (jittered([at(day, hour) for day in range(70) for hour in (6, 9)], 5), True, 4),
    "every five hours": (jittered([at(0, hour) for hour in range(0, 70 * 24, 5)], 5), True, 2),
    "every three days": (jittered([at(day) for day in range(0, 70, 3)], 20), True, 12),
    "Mondays and Thursdays": (jittered([at(day, 6) for day in range(70) if day % 7 in (0, 3)], 10), True, 8),
    "weekly": (jittered([at(day, 6) for day in range(0, 70, 7)], 10), True, 8),
    "loads of several statements": ([t + timedelta(minutes=n) for t in WEEKDAYS for n in range(4)], True, 4),
    "at random in office hours": ([t for t in at_random(0.3, 70) if t.weekday() < 5 and 8 <= t.hour < 18], True, 6),
    "at random": (at_random(3, 70), False, 36),
    "at random, days apart": (at_random(48, 120), False, 24 * 24),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_table_that_keeps_its_habits_is_not_late_and_one_that_stops_soon_is(name):
    changes, rhythm, hours = SCHEDULES[name]
    assert is_regular(changes) is rhythm
    assert [now for hour in range(0, 28 * 24, 5) if is_late(changes, now := at(35, hour + 0.2))] == []
    place = bisect_right(changes, at(57))
    assert is_late(changes[:place], changes[place] + timedelta(hours=hours))


def test_a_weekday_table_is_quiet_on_sunday_and_missed_on_monday():
    until_friday = WEEKDAYS[:30]
    assert learn_age_limit(until_friday, at(41, 12)).explanation == (
        "expected a change within the last 56 hours: on a Sunday at 12:00 UTC it is usually 54 hours old; "
        "learned from 30 changes"
    )
    assert [is_late(until_friday, at(42, hour)) for hour in (5, 7, 10)] == [False, False, True]
    assert is_late(until_friday[:-1], at(41, 12))


def test_a_stopped_table_never_becomes_its_own_precedent():
    assert all(is_late(WEEKDAYS[:30], at(day, 12)) for day in range(42, 200))


def test_past_outages_do_not_excuse_the_next():
    changes = [time for time in WEEKDAYS if not at(22) < time < at(25) and not at(36) < time < at(38)]
    assert is_late([time for time in changes if time < at(43)], at(43, 12))


def test_it_learns_for_a_week_and_six_changes():
    assert learn_age_limit([], at(0)) == NotEnoughHistory(6, "still learning: it has seen 0 changes and needs 6 more")
    assert learn_age_limit(WEEKDAYS[:4] * 3, at(4)).needed == 4
    assert learn_age_limit([at(0, hour) for hour in range(48)], at(2)).needed == 120
    assert isinstance(learn_age_limit(WEEKDAYS[:6], at(7, 12)), AgeLimit)
    assert not is_regular(WEEKDAYS[:3])


def test_a_table_that_stops_while_we_learn_fails_in_the_end():
    assert [is_late(WEEKDAYS[:4], at(day)) for day in (8, 15)] == [False, True]


@pytest.mark.parametrize("changes", [WEEKDAYS, [at(day, 6) for day in range(70)]])
def test_no_change_is_expected_on_a_skipped_date(changes):
    before, holidays = [time for time in changes if time < at(42)], {date(2024, 2, 12), date(2024, 2, 13)}
    assert is_late(before, at(42, 12))
    assert [is_late(before, at(day, 12), skip_dates=holidays) for day in (42, 43, 44)] == [False, False, True]


def test_months():
    firsts = [datetime(2023, month, 1, 6, tzinfo=timezone.utc) for month in range(1, 13)]
    assert is_regular(firsts)
    assert [is_late(firsts, at(day, 7)) for day in (-10, 0, 6)] == [False, False, True]


@pytest.mark.parametrize("start", [date(2024, 2, 5), date(2024, 9, 30)])
def test_the_clocks_change(start):
    zone, days = ZoneInfo("America/New_York"), [start + timedelta(days=n) for n in range(45)]
    changes = [
        datetime(d.year, d.month, d.day, 6, tzinfo=zone).astimezone(timezone.utc) for d in days if d.weekday() < 5
    ]
    hours = (changes[20] + timedelta(hours=hour, minutes=-1) for hour in range(1, 14 * 24))
    assert not any(is_late(changes, now, timezone=zone.key, sensitivity="high") for now in hours)


def test_a_daily_look_does_not_wait_for_a_load_that_was_always_in_by_then():
    changes, check_times = [at(day, 7.5) for day in range(30)], [at(day, 8) for day in range(30)]
    assert not is_late(changes, at(30, 8))
    assert is_late(changes, at(30, 8), check_times=check_times)
    assert not is_late([*changes, at(30, 7.9)], at(30, 8), check_times=check_times)


def test_weeks_in_which_nobody_looked_are_not_taken_for_quiet_ones():
    days = [*range(14), *range(42, 50)]
    changes, check_times = [at(day, 6) for day in days], [at(day, 12) for day in days]
    assert is_late(changes, at(51, 12), check_times=check_times)


def test_a_higher_sensitivity_waits_less():
    low, medium, high = (learn_age_limit(WEEKDAYS, at(67, 12), sensitivity=level).seconds for level in SENSITIVITIES)
    assert low > medium > high


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 600, 3600, 86400, 10**7]), st.integers(1, 20)), max_size=8),
    st.sampled_from([0, 3600, 10**8]),
    st.booleans(),
)
def test_any_changes_get_an_answer(runs, quiet, looked):
    times = [at(0, s / 3600) for s in accumulate([gap for gap, count in runs for _ in range(count)], initial=0)]
    answer = learn_age_limit(times, times[-1] + timedelta(seconds=quiet), check_times=times[::3] * looked)
    assert (answer.needed if isinstance(answer, NotEnoughHistory) else answer.seconds) > 0


@pytest.mark.parametrize("outage", [range(2, 6), range(9, 13)])
def test_an_outage_in_one_of_only_two_weeks_is_not_taken_for_usual(outage):
    start = datetime(2024, 1, 1, 6, tzinfo=timezone.utc)
    changes = [start + timedelta(days=day) for day in range(16) if day not in outage]
    for hours in range(30, 120, 6):
        assert learn_age_limit(changes, changes[-1] + timedelta(hours=hours)).seconds < 30 * 3600


def test_no_change_is_expected_on_a_holiday_of_the_calendar():
    presidents_day = 49
    changes = [change for change in WEEKDAYS if change < at(presidents_day)]
    assert is_late(changes, at(presidents_day, 12))
    assert not is_late(changes, at(presidents_day, 12), calendar="US")
    assert is_late(changes, at(presidents_day, 12), calendar="DE")
    assert is_late(changes, at(presidents_day + 1, 12), calendar="US")
