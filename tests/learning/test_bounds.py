import hashlib
import math
import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from itertools import accumulate
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from airflow_dq_provider.learning.bounds import learn_bounds, max_history_points
from airflow_dq_provider.learning.results import ANY_NUMBER, COUNT, PERCENTAGE, Bounds, NotEnoughHistory
from airflow_dq_provider.model.bounds import SENSITIVITIES
from benchmarks.learned_bounds import Score, learned, on_flights
from benchmarks.series import KINDS, ZONE, daily_flights

MONDAY = datetime(2024, 1, 1, 6, tzinfo=timezone.utc)
WEEK = (1, 1, 1, 1, 1, 0.5, 0.3)


def noisy(level, count, share=0.03, shape=(1,)):
    chance = random.Random(level + count)
    return [round(level * shape[index % len(shape)] * chance.gauss(1, share)) for index in range(count)]


def series(values, hours=24, start=MONDAY):
    return [(start + timedelta(hours=hours * index), Decimal(str(value))) for index, value in enumerate(values)]


def after(values, hours=24, **options):
    return learn_bounds(series(values, hours), MONDAY + timedelta(hours=hours * len(values)), **options)


def flagged(points, start=0, **options):
    answers = ((index, learn_bounds(points, points[index][0], **options)) for index in range(start, len(points)))
    return [index for index, answer in answers if isinstance(answer, Bounds) and not answer.holds(points[index][1])]


TOTAL = list(accumulate(noisy(1000, 59), initial=10**6))
UNEVEN = list(accumulate([*random.Random(2).choices([0, 0, 0, 0, 600, 800], k=68), 700], initial=10**5))


@pytest.mark.parametrize(
    ("values", "failing"),
    [
        pytest.param(noisy(1000, 30) + noisy(2000, 30), range(30, 34), id="a higher level is accepted"),
        pytest.param(
            noisy(1000, 35, shape=WEEK) + noisy(500, 42, shape=WEEK), range(35, 39), id="and keeps its rhythm"
        ),
        pytest.param(noisy(1000, 30) + noisy(400, 5) + noisy(1000, 15), range(30, 34), id="a recovery passes"),
        pytest.param(noisy(1000, 30) + [0] * 12 + noisy(1000, 20), range(30, 42), id="an outage is no new level"),
        pytest.param(noisy(1000, 30) + [0] * 20, range(30, 44), id="until it has lasted two weeks"),
        pytest.param([*noisy(1000, 30), 300, 3000, 20, 5000, 600, 1000], range(30, 35), id="chaos is no new level"),
        pytest.param([50] * 20 + [49] + [50] * 5 + [60] * 10, [20, 26, 27, 28, 29], id="constant"),
        pytest.param([0] * 20 + [1, 0, 0, 0, 5, 0, 0, 0, 1], [20, 24, 28], id="always zero"),
        pytest.param([0] * 20 + [30] * 12 + [0] * 8, [20, 21, 22, 23, 32, 33, 34, 35], id="faults that get fixed"),
        pytest.param(
            [*noisy(1000, 30), *[0, 1000] * 12], range(30, 54, 2), id="every other load is missing, for weeks"
        ),
        pytest.param([1] * 20 + [0, 1, 1, 1] * 4, [20, 24, 28, 32], id="one file a day"),
        pytest.param([1000 + 10 * n for n in range(30)] + [650, 1310, 1320], [30], id="a straight line"),
        pytest.param([round(1000 * 1.05**n) for n in range(80)], [], id="compound growth"),
        pytest.param([round((1000 + 20 * n) * WEEK[n % 7]) for n in range(80)], [], id="trend and rhythm"),
        pytest.param([*TOTAL[:30], 0, 0, *TOTAL[32:]], [30, 31], id="a total is emptied and restored"),
        pytest.param([*TOTAL[:30], 2 * TOTAL[30], *TOTAL[31:]], [30], id="a total is doubled and mended"),
        pytest.param([*TOTAL[:30], TOTAL[29], *TOTAL[31:]], [30], id="a missed load is made up for"),
        pytest.param(TOTAL[:30] + [n - 1000 for n in TOTAL[30:]], [30], id="a missed load is not"),
        pytest.param(TOTAL[:30] + [n - 900_000 for n in TOTAL[30:]], range(30, 34), id="a total is purged"),
        pytest.param(TOTAL[:30] + [TOTAL[29]] * 12, range(30, 42), id="a total stalls"),
        pytest.param(TOTAL[:30] + [0] * 12, range(30, 42), id="a total stays empty"),
        pytest.param([10**37 + n for n in TOTAL[:30] + TOTAL[29:30]], [30], id="a total of 38 digits stalls"),
        pytest.param([10**7 - n for n in TOTAL[:30] + TOTAL[29:30]], [30], id="a shrinking total stalls"),
    ],
)
def test_what_is_flagged(values, failing):
    assert flagged(series(values), limits=COUNT) == list(failing)


def test_it_says_how_many_more_points_it_needs():
    assert after([]) == NotEnoughHistory(14, "still learning: it has 0 earlier measurements and needs 14 more")
    assert after([5] * 13).needed == 1
    assert isinstance(after([5] * 14), Bounds)
    assert after([5] * 20, hours=1).needed == 52
    assert isinstance(after([5] * 72, hours=1), Bounds)
    assert isinstance(after([5] * 14, hours=0.001), Bounds)


def test_the_sentence_says_what_and_why():
    values = [1000 * WEEK[n % 7] for n in range(41)]
    values[30] = 0
    assert after(values, limits=COUNT).explanation == (
        "expected 216 to 416: about 300 is usual on a Sunday; learned from 41 earlier measurements, "
        "leaving out 1 incident"
    )
    assert "it was 1,290 and grows by about 10" in after([1000 + 10 * n for n in range(30)]).explanation
    assert "at a new level since 2024-01-31" in after(noisy(1000, 30) + noisy(2000, 6)).explanation
    assert "rising by 7% a week" in after([900 * 1.01**n * WEEK[n % 7] for n in range(40)]).explanation


def test_a_point_is_never_in_its_own_baseline():
    earlier, at = series(noisy(1000, 30)), MONDAY + timedelta(days=30)
    own_and_later = [(at + timedelta(days=n), Decimal(9)) for n in range(6)]
    retries = [(at - timedelta(minutes=n), Decimal(9)) for n in range(1, 9)]
    assert learn_bounds([*own_and_later, *retries, *reversed(earlier)], at) == learn_bounds(earlier, at)


def test_repeats_count_once():
    points = series([*noisy(1000, 30), 400])
    repeated = [(at + timedelta(minutes=minutes), value) for at, value in points for minutes in range(5)]
    assert flagged(repeated) == list(range(150, 155))
    assert learn_bounds(repeated[:50], MONDAY + timedelta(days=10)).needed == 4


@pytest.mark.parametrize("shape", [(1,), WEEK])
def test_incidents_do_not_widen_the_bounds(shape):
    clean = noisy(1000, 63, shape=shape)
    broken = [value * {20: 0, 31: 9, 44: 0.5, 50: 2, 51: 2, 60: 0, 62: 100}.get(n, 1) for n, value in enumerate(clean)]
    ours, theirs = after(broken), after(clean)
    assert float(ours.lower) == pytest.approx(float(theirs.lower), rel=0.04)
    assert float(ours.upper) == pytest.approx(float(theirs.upper), rel=0.04)
    assert "7 incidents" in ours.explanation


def test_nor_do_they_when_they_are_over_a_quarter_of_a_short_history():
    bounds = after([1000, 0, 1010, 3000, 990, 1005, 0, 1000, 2500, 995, 1003, 1010, 990, 1000], limits=COUNT)
    assert 800 < bounds.lower < bounds.upper < 1200


@pytest.mark.parametrize(("usual", "stuck"), [(100, 0), (0, 100), (3, 100)])
def test_a_share_that_is_stuck_at_a_limit_is_an_outage(usual, stuck):
    assert flagged(series([usual] * 30 + [stuck] * 16), limits=PERCENTAGE) == list(range(30, 44))


@pytest.mark.parametrize(
    "values", [UNEVEN, [0] * 20 + noisy(1000, 40)], ids=["a total with uneven loads", "it was empty long ago"]
)
def test_a_drop_to_zero_takes_two_weeks_to_accept(values):
    assert flagged(series(values + [0] * 15), len(values), limits=COUNT) == [len(values) + n for n in range(14)]


@pytest.mark.parametrize(("hours", "per_period"), [(24, 1), (1, 6)])
def test_a_total_with_uneven_loads_can_be_still_for_too_long(hours, per_period):
    def still_for(periods):
        return after([value for value in UNEVEN + UNEVEN[-1:] * periods for _ in range(per_period)], hours)

    assert still_for(5).holds(UNEVEN[-1])
    stalled = still_for(18)
    assert [stalled.holds(UNEVEN[-1] + gain) for gain in (0, 700)] == [False, True]
    assert "has been" in stalled.explanation


def test_a_higher_sensitivity_is_narrower():
    low, medium, high = (after(noisy(1000, 40), sensitivity=level) for level in SENSITIVITIES)
    assert low.lower < medium.lower < high.lower < 1000 < high.upper < medium.upper < low.upper


def test_skipped_dates_are_neither_judged_nor_learned():
    values = noisy(1000, 30) + [100] * 9 + noisy(1000, 10)
    holidays = {date(2024, 1, 31) + timedelta(days=n) for n in range(9)}
    assert flagged(series(values), skip_dates=holidays) == []
    assert after(values[:30], skip_dates=holidays) == NotEnoughHistory(0, "not judged, as 2024-01-31 is a skipped date")
    assert not after(values[:39], skip_dates=holidays).holds(100)
    resting = TOTAL[:30] + [TOTAL[29]] * 9 + TOTAL[30:40]
    assert flagged(series(resting), skip_dates=holidays) == []


def test_the_rhythm_is_that_of_the_zone_across_a_change_of_the_clocks():
    start, zone = datetime(2024, 2, 12, tzinfo=timezone.utc), ZoneInfo(ZONE)
    times = [start + timedelta(hours=n) for n in range(29 * 24)]
    points = [(at, Decimal(5000 if at.astimezone(zone).hour == 9 else 100)) for at in times]
    assert flagged(points, 27 * 24, timezone=ZONE) == []
    assert flagged(points, 27 * 24, timezone="UTC")
    assert "about 5,000 is usual at 09:00 EDT" in learn_bounds(points, times[-11], timezone=ZONE).explanation


def test_a_daily_check_around_midnight_keeps_its_weekday():
    chance = random.Random(3)
    points = series(noisy(1000, 70, shape=WEEK), start=MONDAY.replace(hour=0))
    assert flagged([(at + timedelta(minutes=chance.uniform(-20, 20)), value) for at, value in points]) == []


def test_a_table_loaded_daily_and_measured_hourly():
    steps = [value for value in TOTAL[:15] for _ in range(24)]
    assert flagged(series(steps, 1), 200) == []
    # The bounds reach from no load yet to a whole one, so a partial load shows at its second measurement.
    assert flagged(series([*steps, *[TOTAL[14] + 400] * 6], 1), 360) == list(range(361, 366))
    assert flagged(series(steps + steps[-6:], 1), 360) == [363, 364, 365]


def test_a_count_that_starts_again_each_day():
    values = [100 * (n % 24 + 1) for n in range(200)]
    values[190] //= 2
    assert flagged(series(values, 1), 150) == [190]


def test_every_five_minutes():
    values = [round(1000 - 600 * math.cos(n / 288 * math.tau)) for n in range(1500)]
    values[1490] //= 2
    assert flagged(series(values, 1 / 12), 1470) == [1490]


def test_loads_on_some_days_only_are_no_incidents():
    chance = random.Random(5)
    bounds = after([chance.choice([0, 0, chance.randint(200, 900)]) for _ in range(70)], limits=COUNT)
    assert [bounds.holds(value) for value in (0, 900, 9000)] == [True, True, False]


def test_a_noisy_series_is_still_not_expected_to_be_empty():
    chance = random.Random(5)
    assert after([round(1000 * chance.lognormvariate(0, 0.9)) for _ in range(70)], limits=COUNT).lower > 0


def test_a_share_is_judged_by_its_distance_from_the_limit():
    bounds = after([99.9, 99.8, 99.95, 99.85, 99.9] * 8, limits=PERCENTAGE)
    assert [bounds.holds(Decimal(value)) for value in ("99", "99.8", "100")] == [False, True, True]
    assert bounds.upper == 100


def test_more_history_than_is_wanted_changes_nothing():
    points, at = series(noisy(1000, 900, shape=WEEK)), MONDAY + timedelta(days=900)
    assert learn_bounds(points[-max_history_points(timedelta(days=1)) :], at) == learn_bounds(points, at)


NUMBERS = st.sampled_from([0, 1, -1, 10**38 - 1, -(10**37), Decimal("1e-9")]) | st.integers(-50, 10**6)


@settings(max_examples=100)
# A steep trend before a long pause.
@example([(1, 0, 11), (3600, 1, 1), (1, 0, 1), (2629800, 1, 1)], ANY_NUMBER, 1, {}, set())
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 300, 3600, 86400, 604800, 2629800, 10**7]), NUMBERS, st.integers(1, 20)),
        max_size=30,
    ),
    st.sampled_from([ANY_NUMBER, COUNT, PERCENTAGE]),
    st.sampled_from([0, 1, 7]),
    st.fixed_dictionaries({"calendar": st.sampled_from([None, "US", "SA"]), "per_period": st.booleans()}),
    st.sets(st.integers(0, 40), max_size=2),
)
def test_any_series_gets_an_orderly_answer(runs, limits, slope, options, ages):
    steps = [(gap, Decimal(value) + slope * n) for gap, value, count in runs for n in range(count)]
    times = [MONDAY + timedelta(seconds=s) for s in accumulate([gap for gap, _ in steps], initial=0)]
    points, accepted = zip(times, (v for _, v in steps), strict=False), [times[-age % len(times)] for age in ages]
    answer = learn_bounds(points, times[-1], timezone=ZONE, accepted=accepted, limits=limits, **options)
    if isinstance(answer, NotEnoughHistory):
        assert answer.needed > 0
    else:
        assert (limits.lowest or answer.lower) <= answer.lower <= answer.expected <= answer.upper
        assert answer.upper <= (limits.highest or answer.upper)


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_series(name):
    kind, score = KINDS[name], Score()
    points, faults = kind.make(f"test {name}", broken=True)
    start = len(points) - 110
    score.add(partial(learned, zone=ZONE, limits=kind.limits), points, {n for n in faults if n >= start}, start)
    assert score.missed <= 1
    assert score.false_alarms <= 1


@pytest.mark.slow
def test_the_flights():
    text = "".join(f"{at.date()},{count}\n" for points in daily_flights().values() for at, count in points)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "8d20cbe5b7c8e256"
    score = on_flights(learned, seeds=[0])
    assert score.recall >= 0.9
    assert score.f1 >= 0.82


@pytest.mark.slow
def test_the_flights_with_their_calendar():
    score = on_flights(partial(learned, calendar="US"), seeds=range(2))
    assert score.recall >= 0.95
    assert score.f1 >= 0.88
