"""A trigger fires at its deadline whatever its query is doing, and leaves no query running."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime, timedelta, timezone

import pytest

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.triggers import FreshnessTrigger, QueriesFinishedTrigger
from tests.support.files import ENDLESS
from tests.support.tasks import first_event, restarted
from tests.support.waiting import eventually

SHARED = {"connections": {}, "poll_interval": 0.05, "resume": {"seen": {}}}


def from_now(seconds):
    return (datetime.now(timezone.utc) + timedelta(seconds=seconds)).isoformat()


def test_it_fires_though_other_triggers_hold_every_thread():
    released = threading.Event()

    async def wait():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, released.wait)
        try:
            return await anext(FreshnessTrigger(watches={}, blocking=[], deadline=from_now(0.1), **SHARED).run())
        finally:
            released.set()

    assert asyncio.run(wait()).payload == SHARED["resume"]


def test_a_trigger_that_is_stopped_cancels_the_query_of_its_poll(account):
    sent = threading.Event()
    account.snowflake.intercept = lambda sql: sql == ENDLESS and sent.set()
    trigger = FreshnessTrigger(watches={}, blocking=[], deadline=from_now(3600), **SHARED)
    trigger._is_done = lambda services: services.snowflake.query(ENDLESS)

    async def stop():
        task = asyncio.ensure_future(anext(trigger.run()))
        await asyncio.to_thread(sent.wait, 60)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(stop())
    status = "SELECT error_code FROM snowflake.account_usage.query_history WHERE query_text LIKE 'WITH RECURSIVE%'"
    assert eventually(lambda: account.execute(status), bool, 10, 0.05) == [("000604",)]


def test_submitted_queries_have_a_deadline_that_a_restart_keeps_and_are_cancelled_at_it(account):
    with closing(Connections()) as connections:
        query_id = connections.snowflake.submit(ENDLESS)
        trigger = QueriesFinishedTrigger(query_ids=[query_id], **SHARED)
        assert from_now(6 * 3600 - 600) < restarted(trigger).deadline == trigger.deadline < from_now(6 * 3600 + 600)
        trigger.deadline = from_now(0.2)
        assert first_event(trigger) == SHARED["resume"]
        with pytest.raises(ServiceError, match="canceled"):
            connections.snowflake.fetch(query_id)
