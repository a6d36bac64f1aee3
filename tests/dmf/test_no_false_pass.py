"""Whenever ``results`` or a gate says pass, the table passes, or passed at a stated time that its schedule allows.

Each seed draws the histories of many tables, which share a sandbox and its commands so that the test stays quick.
DQ_TEST_HISTORIES sets how many there are in all.
"""

import os
import random
import re
from collections import Counter
from datetime import datetime, timedelta

import pytest

from airflow_dq_provider.sandbox import Sandbox
from tests.dmf.histories import LOSS, History, now

pytestmark = pytest.mark.slow
HISTORIES = int(os.environ.get("DQ_TEST_HISTORIES", "60"))
TABLES = min(HISTORIES // 2, 100)
ROUNDS = 6
GROUPS = ("a", "b", "c")
OLDEST_HOURLY = timedelta(hours=2, minutes=15)
"""A result is two runs old, and the second has had its time to arrive."""


class Judge:
    """Compares what the commands say with what is true."""

    def __init__(self, sandbox):
        self.sandbox, self.seen, self._last_count = sandbox, Counter(), {}

    def hear(self, history, kind, result, *, gate):
        status, at = result["status"], result["measured_at"] and datetime.fromisoformat(result["measured_at"])
        history.log.append(f"{now():%d %X} {'gate' if gate else 'results'}: {kind} {status}: {result['message']}")
        self.seen["gate" if gate else "results", status] += 1
        story = "\n".join(history.log)
        if kind == "loss":
            self._hear_change(history, result, at, story, gate=gate)
        elif gate:
            assert (status == "pass") == history.passes(kind, history.values), story
        elif status == "pass" and not history.passes(kind, history.values):
            assert history.passes(kind, self._stated(history, at, story)), story

    def _hear_change(self, history, result, at, story, *, gate):
        """No loss may slip between the counts that the commands show, and no baseline be forgotten."""
        if result["status"] == "fail":
            self._last_count[history.name] = None
        if result["status"] not in ("pass", "learning"):
            return
        count = int(re.search(r"(?:from \d+ to |: )(\d+)(?: \(| is the first)", result["message"])[1])
        if count != len(history.values):
            assert not gate, story
            assert count == len(self._stated(history, at, story)), story
        before = self._last_count.get(history.name)
        if before and before[0] >= at:
            return
        if before and (count, result["status"]) != (before[1], "learning"):
            steps = 1 + sum(before[0] < run <= at for run in history.runs)
            assert result["status"] == "pass", story
            assert count >= before[1] * (1 + LOSS / 100) ** steps, story
        self._last_count[history.name] = at, count

    def _stated(self, history, at, story):
        """Return what the table held at a result's time, which only a schedule on the clock may put in the past."""
        schedule = self.sandbox.execute(f"SHOW PARAMETERS LIKE 'DATA_METRIC_SCHEDULE' IN TABLE {history.name}")[0][1]
        assert schedule not in ("", "TRIGGER_ON_CHANGES"), story
        assert now() - at <= OLDEST_HOURLY + timedelta(minutes=1), story
        self.seen["at a stated time"] += 1
        return history.values_at(at)


@pytest.fixture
def sandbox(monkeypatch):
    with Sandbox(scheduler=False) as started:
        for name, value in started.environment.items():
            monkeypatch.setenv(name, value)
        started.execute("CREATE DATABASE shop; CREATE SCHEMA shop.core")
        yield started


@pytest.mark.parametrize("seed", range(HISTORIES // TABLES))
def test_no_history_leads_to_a_false_pass(clock, sandbox, files, dq, seed, record_property):
    draw, judge = random.Random(seed), Judge(sandbox)
    sandbox.snowflake.ddl_moves_change_token = seed % 4 == 1
    tables = [
        History(f"shop.core.t{n}", GROUPS[n % len(GROUPS)], random.Random(f"{seed} {n}"), sandbox)
        for n in range(TABLES)
    ]
    by_name = {history.name: history for history in tables}
    files.settings(history="history.db")

    def run(command, groups, *flags):
        files.write(*(assertion for history in tables for assertion in history.assertions()))
        ran = dq(command, *flags, *(part for group in groups for part in ("--select", f"tag:{group}")))
        assert not ran.said("error"), ran.out
        for history in (one for one in tables if command == "apply" and one.group in groups):
            history.log.append(f"{now():%d %X} apply")
        for name, result in ran.results.items() if command == "results" else ():
            judge.hear(by_name[name.split()[0]], name.split()[1], result, gate=bool(flags))

    run("apply", GROUPS)
    for history in tables:
        history.run_dmfs()
    for _ in range(ROUNDS):
        for history in tables:
            history.go_on()
        clock(minutes=draw.choice([0, 0, 1, 20, 20, 20, 70, 70, 150, 1600]))
        applying = [group for group in GROUPS if draw.random() < 0.4]
        if applying:
            run("apply", applying)
        polls = {group: draw.choice(["results", "results", "results", "gate", None]) for group in GROUPS}
        for how, flags in (("results", ()), ("gate", ("--wait", "--timeout", "0"))):
            if groups := [group for group in GROUPS if polls[group] == how]:
                run("results", groups, *flags)
    record_property("seen", dict(judge.seen))
    assert min(judge.seen["results", status] for status in ("pass", "fail", "no_data", "error")) > 0, judge.seen
