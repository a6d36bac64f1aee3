import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest

from airflow_dq_provider.triggers import TableChangeTrigger
from tests.support.files import ORDERS, ORDERS_URN
from tests.support.tasks import needs_airflow_3, restarted

pytestmark = needs_airflow_3


class Store(dict):
    set = dict.__setitem__


@pytest.fixture
def events():
    store = Store()

    def over_a_few_looks(**keys):
        """Each call is a triggerer that has just started."""
        trigger, fired, looks = restarted(TableChangeTrigger(entity=ORDERS, poll_interval=0.01, **keys)), [], []
        trigger.asset_state_store = store
        look = trigger._poll
        trigger._poll = lambda: looks.append(1) or look()

        async def collect():
            async for event in trigger.run():
                fired.append(event.payload)

        async def briefly():
            task = asyncio.create_task(collect())
            while len(looks) < 4 and not task.done():
                await asyncio.sleep(0.01)
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

        asyncio.run(briefly())
        return fired

    over_a_few_looks.store = store
    return over_a_few_looks


@pytest.mark.parametrize(
    "keys", [{}, {"source_type": "audit_log"}, {"high_watermark_field": "id"}, {"last_modified_field": "day"}], ids=str
)
def test_once_a_change_and_never_for_a_comment(shop, events, keys):
    assert events(**keys) == []
    for id_ in (5, 6):
        shop.execute(f"INSERT INTO {ORDERS} (id, day) VALUES ({id_}, '2024-04-0{id_}')")
        assert [event["entity"] for event in events(**keys)] == [ORDERS_URN]
        shop.execute(f"COMMENT ON TABLE {ORDERS} IS 'load {id_}'")
        assert events(**keys) == []


def test_a_table_that_is_emptied_or_gone_for_a_while_fires_when_it_is_filled(shop, events):
    events()
    for statement in (f"TRUNCATE TABLE {ORDERS}", f"DROP TABLE {ORDERS}"):
        shop.execute(statement)
        assert events() == []
    shop.execute(f"CREATE TABLE {ORDERS} AS SELECT 1 AS id")
    assert len(events()) == 1


def test_a_write_from_before_the_first_look_is_no_news_however_old(clock, shop, events):
    clock(days=3)
    shop.execute(f"COMMENT ON TABLE {ORDERS} IS 'the log is read from here'")
    assert events(source_type="audit_log") == []


def test_a_table_that_becomes_a_view_is_still_watched(clock, shop):
    trigger = TableChangeTrigger(entity=ORDERS, poll_interval=timedelta(seconds=5))
    trigger.asset_state_store = Store()
    assert restarted(trigger).poll_interval == 5
    _, keep = trigger._poll()
    keep()
    shop.execute(f"DROP TABLE {ORDERS}; CREATE VIEW {ORDERS} AS SELECT * FROM shop.core.customers")
    clock(minutes=1)
    shop.execute("INSERT INTO shop.core.customers VALUES (3, NULL)")
    event, _ = trigger._poll()
    trigger._close()
    assert event["entity"] == ORDERS_URN


def test_a_triggerer_that_stops_during_a_look_leaves_the_change_to_the_next(shop, events):
    events()
    shop.execute(f"INSERT INTO {ORDERS} (id) VALUES (5)")
    trigger = TableChangeTrigger(entity=ORDERS)
    trigger.asset_state_store = events.store

    async def stopped():
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(anext(trigger.run()))
        shop.snowflake.intercept = lambda sql: "COMMIT_TIME" in sql and loop.call_soon_threadsafe(task.cancel)
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(stopped())
    shop.snowflake.intercept = None
    assert len(events()) == 1


def test_a_view_whose_tables_cannot_be_found_fires_once_for_each_move_of_its_token(shop, events, monkeypatch):
    monkeypatch.setattr("airflow_dq_provider.adapters.snowflake.views.tables_in", lambda *_: set())
    shop.execute(f"DROP TABLE {ORDERS}; CREATE SECURE VIEW {ORDERS} AS SELECT * FROM shop.core.customers")
    assert events() == []
    shop.execute("INSERT INTO shop.core.customers VALUES (3, NULL)")
    assert [len(events()), len(events())] == [1, 0]
