"""Holidays, month ends, slow declines, accepted values, and series of whole periods."""

import math
import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import accumulate, pairwise
from zoneinfo import ZoneInfo

import pytest
from dateutil.relativedelta import relativedelta

from airflow_dq_provider.learning.bounds import learn_bounds, max_history_points
from airflow_dq_provider.learning.results import COUNT, PERCENTAGE, Bounds
from airflow_dq_provider.model.calendars import is_day_off

MONDAY = datetime(2024, 1, 8, tzinfo=timezone.utc)
DAY = timedelta(days=1)


def week(at):
    return (1.1, 1, 1, 1, 0.9, 0.5, 0.35)[at.weekday()]


def series(load, count, step=DAY, start=MONDAY, noise=0.03, total=False):
    """``load`` takes a point's time and its number."""
    chance, times = random.Random(count), [start + step * number for number in range(count)]
    values = [round(load(at, number) * chance.gauss(1, noise)) for number, at in enumerate(times)]
    values = list(accumulate(values, initial=10**6))[1:] if total else values
    return list(zip(times, map(Decimal, values), strict=True))


def bounds(points, index, **options):
    return learn_bounds(points[:index], points[index][0], **{"limits": COUNT, **options})


def flagged(points, indexes, **options):
    return [index for index in indexes if not bounds(points, index, **options).holds(points[index][1])]


def number_of(month, day):
    return (date(2024, month, day) - MONDAY.date()).days


def passing(found, *values):
    return [value for value in values if found.holds(Decimal(value))]


@pytest.mark.parametrize(
    ("day", "shares", "words"),
    [
        ((11, 28), [0.2, 0.6, 1], "but it is Thanksgiving Day"),
        ((11, 29), [0.6, 1], "but it is next to Thanksgiving Day"),
        ((9, 3), [1], "but it is the first working day after Labor Day"),
        ((9, 18), [1], "about"),
    ],
)
def test_a_holiday_may_be_quiet_but_not_empty_or_doubled(day, shares, words):
    points = series(lambda at, n: 1000 * (0.8 if at.weekday() > 4 else 1), 340)
    found = bounds(points, number_of(*day), calendar="US")
    assert passing(found, 0, 200, 600, 1000, 2000) == [1000 * share for share in shares]
    assert words in found.explanation
    assert passing(bounds(points, number_of(*day)), 0, 200, 600, 1000, 2000) == [1000]


@pytest.mark.parametrize("total", [False, True], ids=["a count", "a total"])
@pytest.mark.parametrize("lag", [0, 1], ids=["that day", "measured the next morning"])
def test_a_table_that_rests_on_weekends_may_rest_on_holidays(total, lag):
    points = series(lambda at, n: 1000 * (not is_day_off("US", (at - lag * DAY).date())), 200, total=total)
    around = range(number_of(7, 2), number_of(7, 10))
    assert flagged(points, around, calendar="US") == []
    assert number_of(7, 4) + lag in flagged(points, around)
    back_at_work = number_of(5, 28) + lag
    assert not bounds(points, back_at_work, calendar="US").holds(points[back_at_work - 1][1])


def test_a_holiday_may_be_empty_if_the_last_one_was():
    points = series(lambda at, n: 1000 * (n not in (number_of(6, 19), number_of(7, 4))), 200)
    assert flagged(points, [number_of(6, 19), number_of(7, 4)], calendar="US") == [number_of(6, 19)]


def test_a_quiet_week_of_holidays_does_not_become_the_new_level():
    points = series(lambda at, n: 300 if is_day_off("CN", at.date()) and at.month == 10 and at.day < 8 else 1000, 280)
    found = bounds(points, number_of(10, 9), calendar="CN")
    assert passing(found, 300, 1000) == [1000]
    assert "incident" not in found.explanation


def test_a_week_may_lack_the_share_of_its_holidays():
    points = series(lambda at, n: 5000, 50, 7 * DAY, noise=0.01)
    assert passing(bounds(points, 46, calendar="US"), 2500, 4000, 5000) == [4000, 5000]
    assert passing(bounds(points, 30, calendar="US"), 2500, 4000, 5000) == [5000]


def ends_month(at, days=1):
    return (at + days * DAY).month != at.month


def is_last_working_day(at):
    return at.weekday() < 5 and ends_month(at, 3 if at.weekday() == 4 else 1)


@pytest.mark.parametrize("total", [False, True], ids=["a count", "a total"])
@pytest.mark.parametrize(
    ("load", "day", "words"),
    [
        (lambda at, on: 1000 * week(at) * (3 if on and ends_month(at) else 1), 31, "the last day"),
        (lambda at, on: 1000 * week(at) + 3000 * (on and at.day == 1), 1, "the first day"),
        (lambda at, on: 1000 * (at.weekday() < 5) * (1 + (on and is_last_working_day(at))), 31, "the last working day"),
        (lambda at, on: 2500 if on and at.day == 15 else 1000, 15, "the 15th"),
        (lambda at, on: 1000 * week(at) * (2 if on and ends_month(at, 5) else 1), 30, "the 2nd-last day"),
    ],
    ids=["last day", "first day", "last working day", "15th", "last five days"],
)
def test_a_jump_that_comes_each_month_is_expected(load, day, words, total):
    always = series(lambda at, n: load(at, True), 210, total=total)
    assert flagged(always, range(number_of(6, 26), number_of(7, 3))) == []
    assert flagged(always, [number_of(3, day), number_of(7, day)]) == []
    missing = series(lambda at, n: load(at, n != number_of(7, day)), 210, total=total)
    assert flagged(missing, [number_of(7, day)]) == [number_of(7, day)]
    assert f"as it is higher on {words} of a month" in bounds(missing, number_of(7, day)).explanation


def test_the_first_jump_fails_and_the_second_may_come():
    points = series(lambda at, n: 3000 if ends_month(at) else 1000, 90)
    ends = [passing(bounds(points, number_of(*day)), 0, 1000, 3000, 9000) for day in ((1, 31), (2, 29), (3, 31))]
    assert ends == [[1000], [1000, 3000], [3000]]


def test_a_jump_that_has_stopped_coming_is_forgotten():
    points = series(lambda at, n: 3000 if ends_month(at) and at.month < 6 else 1000, 240)
    ends = [number_of(6, 30), number_of(7, 31), number_of(8, 31)]
    assert flagged(points, ends) == ends[:2]


def test_month_ends_in_hours_and_in_weeks():
    hours = series(lambda at, n: (500 + 40 * at.hour) * (2 if ends_month(at) else 1), 2100, DAY / 24)
    noon = 24 * number_of(3, 31) + 12
    assert passing(bounds(hours, noon), 980, 1960) == [1960]
    assert passing(bounds(hours, noon + 24), 980, 1960) == [980]
    weeks = series(lambda at, n: 2000 if ends_month(at, 7) else 1000, 45, 7 * DAY)
    assert [passing(bounds(weeks, index), 1000, 2000) for index in (41, 42)] == [[1000], [2000]]


def test_a_monthly_series_follows_the_year_and_the_length_of_the_month():
    month, start = relativedelta(months=1), datetime(2020, 1, 1, tzinfo=timezone.utc)
    peaks = series(lambda at, n: 2000 if at.month == 12 else 1000, 60, month, start)
    assert passing(bounds(peaks, 59), 1000, 2000) == [2000]
    assert "as it is higher in December" in bounds(peaks, 59).explanation
    by_days = series(lambda at, n: 1000 * (at + month - at).days, 14, month, start + 2 * month, noise=0.003)
    assert passing(bounds(by_days, 11), 28_000, 31_000) == [28_000]


def declining(rate, since=60, until=1000):
    return lambda at, n: 5000 * week(at) * (1 - rate) ** max(0, min(n, until) - since)


@pytest.mark.parametrize("total", [False, True], ids=["a count", "the gains of a total"])
@pytest.mark.parametrize(("rate", "day"), [(0.02, 90), (0.01, 110), (0.005, 195)])
def test_a_slow_decline_fails_before_half_is_lost(rate, day, total):
    points = series(declining(rate), day + 5, total=total)
    assert flagged(points, [70, *range(day, day + 5)]) == list(range(day, day + 5))


def test_the_message_says_how_far_it_has_fallen_and_a_recovery_passes():
    found = bounds(series(lambda at, n: 5000 * 0.99 ** max(0, n - 60), 111), 110)
    assert "was usual around 2024-02-27" in found.explanation
    assert "and it has slowly fallen by 3" in found.explanation
    assert passing(found, 0, 3000, 5000, 10_000) == [5000]


def test_a_table_that_loses_a_few_rows_each_day_is_in_decline():
    assert flagged(series(lambda at, n: 50_000 * 0.99**n, 70, noise=0), [20, 69]) == [69]


def test_a_decline_that_has_ended_becomes_normal():
    assert flagged(series(declining(0.02, until=100), 140), [100, 135]) == [100]


def test_a_higher_sensitivity_sees_a_decline_sooner():
    points = series(declining(0.01), 110, noise=0.01)
    seen = [
        ["slowly" in bounds(points, index, sensitivity=level).explanation for index in (92, 105)]
        for level in ("low", "medium", "high")
    ]
    assert seen == [[False, False], [False, True], [True, True]]


@pytest.mark.parametrize(
    "level",
    [
        pytest.param(lambda n: 1 + 0.3 * math.cos(n / 365 * math.tau), id="a season, from its peak"),
        pytest.param(lambda n: 1 + 0.4 * math.sin(n / 365 * math.tau), id="a larger one, from its rise"),
        pytest.param(lambda n: 1 + 2 * math.exp(-(((n - 200) / 25) ** 2)), id="a peak"),
        pytest.param(lambda n: 1.005**n, id="growth"),
        pytest.param(lambda n: 0.5 ** ((n > 60) + (n > 90)), id="two sudden drops"),
    ],
)
def test_what_is_no_decline(level):
    points = series(lambda at, n: 5000 * week(at) * level(n), 420)
    assert [index for index in range(40, 420, 9) if "slowly" in bounds(points, index).explanation] == []


def test_a_deep_season_fails_only_in_its_first_year():
    points = series(lambda at, n: 5000 * (1 - 0.6 * math.exp(-(((n % 365 - 180) / 35) ** 2))), 540)
    assert ["slowly" in bounds(points, index).explanation for index in (172, 172 + 365)] == [True, False]


@pytest.mark.parametrize("total", [False, True], ids=["a count", "a total"])
@pytest.mark.parametrize("level", [0, 0.35, 3])
@pytest.mark.parametrize("accepted", [60, 62])
def test_an_accepted_value_is_the_new_normal_with_the_same_rhythm(accepted, level, total):
    points = series(lambda at, n: 5000 * week(at) * (1 if n < 60 else level), 70, total=total)
    options = {"accepted": [points[accepted][0]]}
    assert flagged(points, [accepted, accepted + 1]) == [accepted, accepted + 1]
    assert flagged(points, range(accepted + 1, 70), **options) == []


@pytest.mark.parametrize("accepted", [60, 62])
def test_an_accepted_purge_keeps_the_pace_of_a_total(accepted):
    points = series(lambda at, n: -900_000 if n == 60 else 5000, 70, total=True)
    assert flagged(points, range(accepted + 1, 70), accepted=[points[accepted][0]]) == []
    assert not bounds(points, 64, accepted=[points[accepted][0]]).holds(points[63][1])


@pytest.mark.parametrize("later", [timedelta(0), timedelta(minutes=5)], ids=["the same period", "a second run"])
def test_the_accepted_value_passes_when_it_is_judged_again(later):
    points = series(lambda at, n: 1000 if n < 60 else 400, 61)
    at = points[-1][0]
    assert passing(learn_bounds(points, at + later, accepted=[at], limits=COUNT), 0, 400, 1000) == [400]
    tomorrow = learn_bounds([*points, (at + later, Decimal(400))], at + DAY, accepted=[at], limits=COUNT)
    assert passing(tomorrow, 0, 400, 1000) == [400]


@pytest.mark.parametrize(("before", "after"), [(0, 30), (2, 60), (100, 80), (99, 20)])
def test_an_accepted_percentage(before, after):
    points = [(MONDAY + n * DAY, Decimal(before if n < 40 else after)) for n in range(42)]
    found = bounds(points, 41, accepted=[points[40][0]], limits=PERCENTAGE)
    assert passing(found, before, after) == [after]


@pytest.mark.parametrize("total", [False, True], ids=["a count", "a total"])
def test_the_level_before_an_accepted_one_fails(total):
    points = series(lambda at, n: 2000 if n == 60 else 5000, 62, total=total)
    assert flagged(points, [61]) == []
    assert flagged(points, [61], accepted=[points[60][0]]) == [61]


def test_an_accepted_decline_fails_again_if_it_goes_on():
    points = series(declining(0.015), 160)
    assert flagged(points, [101, 120, 155]) == [101, 120, 155]
    assert flagged(points, [101, 120, 155], accepted=[points[100][0]]) == [155]


PERIODS = {
    "hour": (timedelta(hours=1), 72),
    "day": (DAY, 14),
    "week": (7 * DAY, 8),
    "month": (relativedelta(months=1), 6),
}


@pytest.mark.parametrize("period", PERIODS)
@pytest.mark.parametrize("growth", [1, 1.5], ids=["steady", "growing"])
def test_whole_periods_are_judged_on_the_first_run(period, growth):
    (step, needed), zone = PERIODS[period], ZoneInfo("America/New_York")
    start = datetime(2024, 2, 1, tzinfo=zone)
    most = max_history_points(start + step - start)
    points = series(lambda at, n: 1000 * growth ** (n / 70 if most == 70 else n / most), most + 1, step, start)
    # An hour that the clocks skip does not exist.
    points = [later for earlier, later in pairwise(points) if later[0].timestamp() > earlier[0].timestamp()]
    options = {"timezone": zone.key, "per_period": True}
    assert bounds(points, needed - 1, **options).needed == 1
    for index in (needed, len(points) - 1):
        value = points[index][1]
        assert passing(bounds(points, index, **options), 0, value / 2, value, value * 2) == [value]


def test_a_period_that_always_grew_may_be_a_little_lower():
    points = series(lambda at, n: 1000 * 1.04**n * (1.015 if n % 2 else 1), 22, 7 * DAY, noise=0)
    found = bounds(points, 20, per_period=True)
    assert isinstance(found, Bounds)
    assert passing(found, points[19][1] / 2, points[19][1] - 1) == [points[19][1] - 1]
