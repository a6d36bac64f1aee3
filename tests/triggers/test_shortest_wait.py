"""A task must not resume before Airflow 3's scheduler has heard that the process which deferred it has ended."""

import asyncio

import pytest

from airflow_dq_provider.triggers import DmfResultsTrigger, FreshnessTrigger, QueriesFinishedTrigger
from tests.support.tasks import AIRFLOW_2

SHARED = {"connections": {}, "poll_interval": 0.05, "resume": {"seen": {}}}
PAST = "2020-01-01T00:00:00+00:00"
WITH_NOTHING_TO_WAIT_FOR = {
    "finished queries": lambda: QueriesFinishedTrigger(query_ids=[], **SHARED),
    "late DMF results": lambda: DmfResultsTrigger(cursors=[], deadline=PAST, **SHARED),
    "a sensor's timeout": lambda: FreshnessTrigger(watches={}, blocking=[], deadline=PAST, **SHARED),
}


@pytest.fixture
def last_sleep(monkeypatch):
    """Runs a trigger to its event without sleeping, and gives the seconds that it asked to sleep last."""
    asked, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: asked.append(seconds) or sleep(0))

    async def fire(trigger):
        assert (await anext(trigger.run())).payload == SHARED["resume"]
        return asked[-1]

    return lambda trigger: asyncio.run(fire(trigger))


@pytest.mark.parametrize("make", WITH_NOTHING_TO_WAIT_FOR.values(), ids=WITH_NOTHING_TO_WAIT_FOR)
def test_in_a_triggerer_it_outwaits_the_workers_heartbeat(make, last_sleep, monkeypatch):
    if not AIRFLOW_2:
        monkeypatch.setenv("AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL", "3600")
    trigger = make()
    trigger.trigger_id = 1
    assert last_sleep(trigger) == (0 if AIRFLOW_2 else pytest.approx(3605, abs=60))


def test_outside_a_triggerer_it_fires_at_once(last_sleep):
    assert last_sleep(QueriesFinishedTrigger(query_ids=[], **SHARED)) == 0


def test_late_queries_are_cancelled_before_that_wait(monkeypatch):
    steps, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: steps.append("sleep") or sleep(0))
    trigger = QueriesFinishedTrigger(query_ids=["late"], deadline=PAST, **SHARED)
    trigger.trigger_id, trigger._cancel_queries = 1, lambda: steps.append("cancel")

    async def fire():
        await anext(trigger.run())

    asyncio.run(fire())
    assert steps == ["cancel", "sleep"]
