"""Readers see whole, checked data, whatever happens to a run."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_dq_provider.sandbox import NetworkError
from tests.support.files import metric, volume
from tests.support.publications import BAD_LOAD, GOOD_LOAD, SALES, TARGET, WIDER

pytestmark = pytest.mark.slow


def load(mart, amount):
    mart.execute(f"UPDATE shop.core.orders SET amount = {amount}")


def seen(mart):
    return tuple(mart.execute(f"SELECT COUNT(*), MIN(amount), MAX(amount) FROM {TARGET}")[0])


def test_a_reader_never_sees_an_empty_partial_or_failed_table(mart):
    load(mart, 1)
    mart.run()
    views, done = set(), threading.Event()

    def read():
        while not done.wait(0.01):
            views.add(seen(mart))

    # One reader looks between any two statements, and the other while they run.
    mart.account.snowflake.intercept = lambda _: views.add(seen(mart))
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            for amount, sql, status in [(2, SALES, 0), (-3, SALES, 1), (-4, WIDER, 1), (5, WIDER, 0)]:
                load(mart, amount)
                mart.define(sql=sql)
                mart.run("--republish", status=status)
        finally:
            done.set()
        reading.result()
    assert views == {(3, 1, 1), (3, 2, 2), (3, 5, 5)}


def killed_after(mart, is_last, *flags):
    """Nothing that the run sends after that statement arrives. Says whether it got so far."""
    state = {"dead": False}

    def intercept(sql):
        if state["dead"]:
            raise NetworkError
        if is_last(sql):
            state["dead"] = True
            raise NetworkError(after_running=True)

    mart.account.snowflake.intercept = intercept
    mart.run(*flags, status=None)
    mart.account.snowflake.intercept = None
    return state["dead"]


@pytest.mark.parametrize("new_columns", [False, True])
def test_a_run_killed_after_any_statement_leaves_whole_data(mart, new_columns):
    load(mart, 1)
    mart.run()
    shown, switches = 1, 0
    for number in itertools.count():
        amount, writes = number + 2, itertools.count()
        load(mart, amount)
        mart.define(sql=SALES.replace("amount", f"amount, 0 as extra{number}") if new_columns else SALES)
        # A kill after a statement that only reads leaves what a kill after the write before it does.
        with mart.account.watching() as sent:
            killed = killed_after(
                mart,
                lambda sql: not sql.startswith(("SELECT", "DESCRIBE", "SHOW")) and next(writes) == number,  # noqa: B023
                "--republish",
            )
        if any(sql.startswith(("INSERT OVERWRITE", "CREATE OR REPLACE")) for sql in sent):
            shown, switches = amount, switches + 1
        assert seen(mart) == (3, shown, shown)
        if not killed:
            break
    assert 1 < switches < number
    assert mart.reasons() == []


@pytest.mark.parametrize("kind", ["table", "view"])
def test_the_next_run_knows_what_a_killed_one_made(mart, kind):
    mart.define(kind=kind)
    assert killed_after(mart, lambda sql: sql.startswith(f"CREATE {kind.upper()} SHOP"))
    assert mart.reasons() == ["a run was interrupted at its last step, or is still on it"]
    assert [(one["status"], one["ended_at"]) for one in mart.history()] == [("error", None)]
    mart.execute(GOOD_LOAD)
    assert killed_after(mart, lambda sql: "'intent'" in sql)
    mart.run()
    assert (mart.ids(), mart.reasons()) == ([1, 2, 4, 5], [])


def test_a_half_size_load_is_compared_with_what_a_killed_run_showed(mart):
    mart.checked_by(volume("greater_than", -25, change_type="percentage"))
    assert killed_after(mart, lambda sql: sql.startswith("CREATE TABLE SHOP"))
    mart.execute("INSERT INTO shop.core.orders SELECT id + 10, amount, status, day FROM shop.core.orders")
    assert killed_after(mart, lambda sql: "'intent'" in sql)
    assert mart.ids() == [1, 2, 4]
    with mart.account.refusing("^INSERT OVERWRITE"):
        assert mart.run(status=3).verdicts == {"volume": ("pass", 100)}
    assert killed_after(mart, lambda sql: sql.startswith("INSERT OVERWRITE"))
    mart.execute("DELETE FROM shop.core.orders WHERE id > 10")
    assert mart.run(status=1).verdicts == {"volume": ("fail", -50)}


def test_dmfs_that_a_killed_run_took_off_are_attached_by_the_next(mart, dq):
    mart.files.settings(defaults={})
    mart.checked_by(metric("min", "amount", "greater_than", 0))
    mart.run()
    mart.execute(f"ALTER TABLE {TARGET} SET DATA_METRIC_SCHEDULE = 'TRIGGER_ON_CHANGES'")
    dq("apply", status=0)
    mart.define(sql=WIDER)
    assert killed_after(mart, lambda sql: sql.startswith("CREATE OR REPLACE"), "--republish")
    assert "its DMFs are yet to be attached again" in mart.reasons()
    mart.execute(BAD_LOAD)
    mart.run(status=1)
    assert (len(mart.account.associations(TARGET)), mart.account.schedule(TARGET)) == (1, "TRIGGER_ON_CHANGES")
