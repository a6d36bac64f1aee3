"""An old pass never looks current."""

import random
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from itertools import groupby

import pytest

from airflow_dq_provider.model.mute import Mute
from airflow_dq_provider.model.result import Status, Verdict
from tests.report.example import NOW, content_of, entry
from tests.support.files import fresh, volume

MANUAL = {"type": "manual"}
DAILY = {"type": "cron", "cron": "0 5 * * *"}


def result(hours, status="pass", value=4, **others):
    verdict = Verdict(Status(status), f"its {status}", Decimal(value))
    return lambda assertion: entry(assertion, verdict, NOW - timedelta(hours=hours), **others)


def silence(hours):
    return result(hours, "error", source="silence")


def part(day, hours, status="pass", reader="cli"):
    return result(hours, status, reader=reader, partition=f"day = {day}")


def mute(partition=None, hours=1):
    return lambda one: Mute(one.id, NOW + timedelta(hours=hours), "known", "me", NOW - timedelta(days=1), partition)


def by_task(*days):
    return [result(24 * back, reader="task:load/check") for back in days]


def backfill(day, hours, status, reader="cli"):
    """Recorded just now, with an evaluation time in the past."""
    return result(hours, status, reader=reader, partition=f"day = {day}", recorded=NOW)


def before_an_edit(make, **changes):
    return lambda assertion: replace(make(assertion), series="of other filters", **changes)


def mapped(index, hours, status="pass", run="today"):
    task_run = {"dag_id": "load", "task_id": "check", "run_id": run, "map_index": index}
    return result(hours, status, reader=f"task:load/check[{index}]", task_run=task_run)


TASK = "task:load/check"
CHANGE = volume(change_type="absolute", value=-10)
CASES = {
    "edited since a task's pass": (volume(), [before_an_edit(result(1, reader=TASK))], "overdue"),
    "edited since a failure": (volume(), [before_an_edit(result(1, "fail", reader=TASK))], "fail"),
    "edited, and checked again": (volume(), [before_an_edit(result(1, reader=TASK)), result(0, reader=TASK)], "pass"),
    "recorded by release 0.1.0": (volume(), [before_an_edit(result(1, reader=TASK), detail={"message": ""})], "pass"),
    "a pass on another baseline": (CHANGE, [result(1, "fail", reader=TASK), result(0, reader="cli")], "fail"),
    "and that task has stopped": (CHANGE, [result(9, "fail", reader=TASK), result(0, reader="cli")], "pass"),
    "a pass on another baseline of a partition": (CHANGE, [part(1, 1, "fail", TASK), part(1, 0)], "fail"),
    "until that task passes there": (CHANGE, [part(1, 2, "fail", TASK), part(1, 1, reader=TASK), part(1, 0)], "pass"),
    "another mapped task's pass": (volume(), [mapped(0, 1, "fail"), mapped(1, 0)], "fail"),
    "a mapped task's pass in a later run": (volume(), [mapped(1, 1, "fail", "earlier"), mapped(0, 0)], "pass"),
    "a task's pass after a command's failure": (
        CHANGE,
        [result(1, "fail", reader="cli"), result(0, reader=TASK)],
        "pass",
    ),
    "a backfill fails a partition": (volume(), [part(1, 2), backfill(1, 3000, "fail"), part(2, 1), part(3, 0)], "fail"),
    "another reader's backfill fails it": (volume(), [part(1, 1), backfill(1, 30, "fail", TASK)], "fail"),
    "a backfill mends it": (volume(), [part(1, 1, "fail"), backfill(1, 30, "pass", TASK), result(0)], "pass"),
    "but not where the clock counts": (
        volume(filters="at > CURRENT_DATE"),
        [part(1, 1, "fail"), backfill(1, 30, "pass"), result(0)],
        "fail",
    ),
    "only partitions, before the page's days": (volume(), [part(1, 24 * 200)], "overdue"),
    "partitions, and one old command": (volume(), [result(99, reader="cli"), part(1, 1)], "pass"),
    "partitions, and a DMF that stopped": (volume(), [result(99), part(1, 1)], "overdue"),
    "nothing yet": (volume(), [], "unchecked"),
    "one run missed": (volume(), [result(2)], "pass"),
    "two runs missed": (volume(), [result(2.5)], "overdue"),
    "one tick missed": (volume(schedule=DAILY), [result(28.4)], "pass"),
    "two ticks missed": (volume(schedule=DAILY), [result(52.4)], "overdue"),
    "older than the page's days": (volume(), [result(24 * 200)], "overdue"),
    "an old failure": (volume(), [result(24 * 200, "fail")], "fail"),
    "old learning": (volume(), [result(9, "learning")], "overdue"),
    "a warning": (volume(severity="warn"), [result(1, "fail")], "warn"),
    "a warning that cannot be measured": (volume(severity="warn"), [result(1, "error")], "error"),
    "disabled": (volume(enabled=False), [result(1)], "disabled"),
    "no schedule, and recent": (volume(schedule=MANUAL), by_task(1.5), "pass"),
    "no schedule, and old": (volume(schedule=MANUAL), by_task(2.5), "overdue"),
    "weekly, and on time": (volume(schedule=MANUAL), by_task(6, 13, 20, 27), "pass"),
    "daily, and stopped": (volume(schedule=MANUAL), by_task(3, 4, 5, 6, 7), "overdue"),
    "an outage is no precedent": (volume(schedule=MANUAL), by_task(3, 4, 5, 25, 26), "overdue"),
    "a weekend is one": (volume(schedule=MANUAL), by_task(3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 17), "pass"),
    "freshness that has run out": (fresh(schedule=MANUAL), by_task(0.25), "overdue"),
    "a tighter condition": (volume(value=10), [result(1)], "overdue"),
    "a sensor's wider window": (fresh(), [result(0.1, value=7200, reader="task:load/wait")], "overdue"),
    "dated ahead": (volume(), [result(1, "fail"), result(-48, reader="cli")], "fail"),
    "a partition's pass": (volume(), [result(1, "fail"), result(0, reader="cli", partition="a = 1")], "fail"),
    "a partition's failure": (volume(), [part(1, 2, "fail"), result(0)], "fail"),
    "another partition's pass": (volume(), [part(2, 1, "fail"), part(1, 0), result(0)], "fail"),
    "a failed partition from long ago": (volume(), [part(1, 24 * 200, "fail"), result(0)], "fail"),
    "and mended long ago": (
        volume(),
        [part(1, 24 * 200, "fail"), part(1, 24 * 199, reader="task:a/b"), result(0)],
        "pass",
    ),
    "a mended partition": (volume(), [part(1, 2, "fail"), part(1, 1), result(0)], "pass"),
    "a partition's pass dated ahead": (volume(), [part(1, 2, "fail"), part(1, -48), result(0)], "fail"),
    "a partition that is learning elsewhere": (
        volume(),
        [part(1, 2, "fail"), part(1, 1, "learning", "task:a/b")],
        "fail",
    ),
    "a partition's warning": (volume(severity="warn"), [part(1, 2, "fail"), result(0)], "warn"),
    "only partitions": (volume(), [part(1, 2), part(2, 1)], "pass"),
    "only partitions, long ago": (volume(), [part(1, 9)], "overdue"),
    "a disabled partition": (volume(enabled=False), [part(1, 2, "fail")], "disabled"),
    "muted": (volume(), [result(1, "fail"), part(1, 2, "error"), mute()], "muted"),
    "muted and silent": (volume(), [result(1), silence(0.5), mute()], "muted"),
    "muted and passing": (volume(), [result(1), mute()], "pass"),
    "muted and overdue": (volume(), [result(9), mute()], "overdue"),
    "a mute that has ended": (volume(), [result(1, "fail"), mute(hours=-1)], "fail"),
    "a muted partition": (volume(), [part(1, 2, "fail"), result(0), mute("day = 1")], "muted"),
    "another partition's mute": (volume(), [part(1, 2, "fail"), part(2, 1, "fail"), mute("day = 2")], "fail"),
    "a partition's mute and the whole table": (volume(), [result(1, "fail"), mute("day = 1")], "fail"),
    "a later pass elsewhere": (volume(), [result(1, "fail"), result(0, reader="cli")], "pass"),
    "learning elsewhere clears no failure": (
        volume(),
        [result(1, "fail"), result(0, "learning", reader="cli")],
        "fail",
    ),
    "nor an error": (volume(), [result(1, "error"), result(0, "learning", reader="cli")], "error"),
    "but is newer than a pass": (volume(), [result(9), result(0, "learning", reader="cli")], "learning"),
    "a tie": (volume(), [result(1, "fail"), result(1, reader="cli")], "fail"),
    "silent": (volume(), [result(1), silence(0.5)], "silent"),
    "silent, with a pass elsewhere": (volume(), [silence(1), result(0, reader="cli")], "silent"),
    "silent after failing": (volume(), [result(1, "fail"), silence(0.5)], "fail"),
    "heard again": (volume(), [silence(1), result(0.5)], "pass"),
    "silent, and no longer a DMF": (volume(schedule=MANUAL), [silence(1), result(0, reader="cli")], "pass"),
    "restated after a silence": (volume(), [result(1), silence(0.5), result(0, source="restated")], "pass"),
    "restated as failing": (volume(), [result(1), result(0, "fail", source="restated")], "fail"),
    "restating measures nothing": (volume(), [result(3, "fail"), result(0, source="restated")], "overdue"),
}


@pytest.mark.parametrize(("assertion", "results", "state"), CASES.values(), ids=CASES)
def test_state(files, assertion, results, state):
    files.write(assertion)
    content = content_of(files.folder, lambda one: [make(one) for make in results])
    assert content["assertions"][0]["state"] == state


def test_a_result_that_arrives_late_does_not_end_a_silence(files):
    files.write(volume())
    late = result(1, recorded=NOW)
    assert content_of(files.folder, lambda one: [silence(0.5)(one), late(one)])["assertions"][0]["state"] == "silent"


@pytest.mark.parametrize(("status", "first"), [("pass", "dmf"), ("fail", "cli")])
def test_one_check_by_hand_displaces_a_long_chart_only_if_it_disagrees(files, status, first):
    files.write(volume())
    results = [*map(result, range(1, 9)), result(0, status, reader="cli")]
    [shown] = content_of(files.folder, lambda one: [make(one) for make in results])["assertions"]
    assert shown["traces"][0]["reader"] == first


def test_thinning_keeps_every_failure_apart_in_time(files):
    files.write(volume())
    results = [result(hour, "fail" if hour % 100 == 50 else "pass") for hour in range(2000)]
    [trace] = content_of(files.folder, lambda one: [make(one) for make in results])["assertions"][0]["traces"]
    assert len(trace["statuses"]) < 800
    assert trace["statuses"].count("f") == 20


def by_hand(hours, status="fail"):
    return result(hours, status, reader="cli")


FAILING_FOR_200_HOURS = [result(224), *(result(hours, "fail") for hours in range(200, 0, -24))]
SINCE = {
    "from before the days shown": (FAILING_FOR_200_HOURS, 200),
    "after one check": ([*FAILING_FOR_200_HOURS, by_hand(2)], 200),
    "after two": ([*FAILING_FOR_200_HOURS, by_hand(2), by_hand(1)], 200),
    "after a pass elsewhere": ([*FAILING_FOR_200_HOURS, by_hand(110, "pass")], 104),
    "after learning elsewhere": ([*FAILING_FOR_200_HOURS, by_hand(2, "learning"), by_hand(1)], 200),
    "after learning before the days shown": ([*FAILING_FOR_200_HOURS, by_hand(100, "learning")], 200),
    "with a failure elsewhere that was mended": ([by_hand(300), *FAILING_FOR_200_HOURS], 200),
    "after a pass that is dated ahead": ([by_hand(-999, "pass"), by_hand(30), by_hand(2)], 30),
    "flapping": ([result(9, "fail"), result(8), result(7, "fail"), result(6, "fail")], 7),
    "of a partition": ([part(1, 9, "fail"), part(2, 8), part(1, 7, "fail", "task:a/b"), result(0)], 9),
}


@pytest.mark.parametrize(("results", "hours"), SINCE.values(), ids=SINCE)
def test_since_is_the_first_failure_after_anyones_pass(files, results, hours):
    files.write(volume())
    [shown] = content_of(files.folder, lambda one: [make(one) for make in results], days=3)["assertions"]
    assert shown["latest"]["since"] == (NOW - timedelta(hours=hours)).timestamp()


def test_thinning_keeps_every_change_of_status(files):
    files.write(volume())
    chance = random.Random(0)
    statuses = chance.choices(["pass", "fail", "error"], [8, 3, 1], k=1500)
    results = [result((1500 - place) / 4, status) for place, status in enumerate(statuses)]
    [trace] = content_of(files.folder, lambda one: [make(one) for make in results])["assertions"][0]["traces"]
    assert len(trace["statuses"]) < len(statuses)
    assert [letter for letter, _ in groupby(trace["statuses"])] == [status[0] for status, _ in groupby(statuses)]
