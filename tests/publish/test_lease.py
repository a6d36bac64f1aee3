"""Only one run at a time works on a target."""

import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, nullcontext

import pytest

from airflow_dq_provider.history import processes
from airflow_dq_provider.history.leases import Leases
from airflow_dq_provider.outcomes.services import Run
from airflow_dq_provider.publish import lease
from airflow_dq_provider.sandbox import NetworkError
from tests.support.publications import BAD_LOAD, GOOD_LOAD, SALES, TARGET, WIDER

OLD, NEW = [1, 2, 4], [1, 2, 4, 5]
BUILT, SWAP = "SELECT COUNT(*) AS COUNTED", "INSERT OVERWRITE"
TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC"


@contextmanager
def held_at(mart, start):
    """Holds up the first statement that starts so until the block ends. Yields a call that waits for it to arrive."""
    arrived, go_on = threading.Event(), threading.Event()

    def wait():
        arrived.set()
        go_on.wait(120)

    with mart.before(start, wait):
        try:
            yield lambda: arrived.wait(120) or pytest.fail(f"No statement started with {start}.")
        finally:
            go_on.set()


@contextmanager
def stalled(mart, start, *arguments, **options):
    """Yields the future of a run that stands still at that statement until the block ends."""
    with ThreadPoolExecutor() as pool, held_at(mart, start) as arrival:
        future = pool.submit(mart.attempt, *arguments, **options)
        arrival()
        yield future


def cut_off(mart, run=None):
    """A run of which nothing more is heard once it has built its stage."""
    lost = []

    def intercept(sql):
        if lost or sql.startswith(BUILT):
            lost.append(sql)
            raise NetworkError

    mart.account.snowflake.intercept = intercept
    assert mart.attempt(run).status == "error"
    mart.account.snowflake.intercept = None


@contextmanager
def on_another_machine():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "_machine", lambda: "elsewhere")
        yield


@pytest.mark.slow
def test_the_second_run_is_told_who_holds_the_target_and_builds_nothing(mart):
    mart.define(
        {"target": "shop.mart.top", "sql": "select * from sales"}, {"target": "shop.mart.own", "sql": "select 1 x"}
    )
    with stalled(mart, BUILT, started_by="the nightly task") as first:
        second = mart.run(status=3)
        assert len(mart.stages()) == 1
    assert re.search(
        rf"sales failed: the nightly task has been publishing it since {TIME}\. Run again when that has ended\. "
        rf"If it was killed, its lease expires by itself at {TIME}\.",
        second.said(),
    )
    statuses = {one["target"]: one["status"] for one in second.json["publications"]}
    assert statuses == {TARGET: "error", "shop.mart.top": "blocked", "shop.mart.own": "published"}
    assert (first.result().status, mart.ids(), mart.reasons()) == ("published", OLD, [])


@pytest.mark.parametrize("ending", ["published", "blocked", "error"])
def test_a_run_that_ends_frees_the_target_at_once(mart, ending):
    if ending == "blocked":
        mart.execute(BAD_LOAD)
    with on_another_machine(), mart.account.refusing("^CREATE TRANSIENT.*STAGE" if ending == "error" else "^$"):
        assert mart.attempt().status == ending
    mart.execute("DELETE FROM shop.core.orders WHERE id = 9")
    mart.run()


@pytest.mark.slow
@pytest.mark.parametrize("store", ["snowflake", "sqlite", "postgres"])
def test_of_runs_that_start_together_one_publishes(mart, request, store):
    if store != "snowflake":
        server = request.getfixturevalue("postgres") if store == "postgres" else None
        url = server and f"postgresql://{server['login']}@{server['host']}:{server['port']}/{server['schema']}"
        mart.files.settings(history=url or "history.db", project="racing")
    mart.run()
    mart.execute(GOOD_LOAD)
    with ThreadPoolExecutor(4) as pool, held_at(mart, BUILT) as arrival:
        runs = [pool.submit(mart.attempt) for _ in range(4)]
        ended = as_completed(runs, timeout=100)
        losers = [next(ended).result() for _ in range(3)]
        arrival()
    assert all("has been publishing it" in loser.error for loser in losers)
    assert sorted(run.result().status for run in runs) == ["error", "error", "error", "published"]
    assert (mart.ids(), mart.reasons(), mart.stages()) == (NEW, [], [])


@pytest.mark.slow
def test_a_run_that_is_lost_on_another_machine_blocks_the_target_until_its_lease_lapses(mart, clock):
    with on_another_machine():
        cut_off(mart)
    clock(seconds=lease.SECONDS - 100)
    assert "has been publishing it" in mart.run(status=3).said()
    clock(seconds=101)
    mart.run()


@pytest.mark.slow
def test_a_retry_takes_over_from_its_earlier_try_at_once(mart):
    with on_another_machine():
        cut_off(mart, Run("task", "monday"))
    assert mart.attempt(Run("task", "tuesday")).status == "error"
    assert mart.attempt(Run("task", "monday")).status == "published"


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_process_holds_the_target_until_it_is_killed(mart, how, tmp_path):
    command = [sys.executable, "-m", "airflow_dq_provider", "publish", "run", mart.files.folder]
    with held_at(mart, BUILT) as arrival:
        with subprocess.Popen(command, env={**os.environ, "AIRFLOW_HOME": str(tmp_path)}) as process:
            try:
                arrival()
                assert f"(process {process.pid}) has been publishing it" in mart.run(status=3).said()
            finally:
                process.send_signal(how)
        # A process that is asked to stop releases its lease. Only its own machine can tell that one was killed.
        with on_another_machine() if how == signal.SIGTERM else nullcontext():
            mart.run()
    assert (mart.ids(), mart.reasons()) == (OLD, [])


@pytest.mark.slow
def test_a_long_run_keeps_its_lease(mart, clock, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS_BETWEEN_RENEWALS", 0.2)
    renewals, renew = threading.Semaphore(0), Leases.renew
    monkeypatch.setattr(Leases, "renew", lambda *arguments: (renew(*arguments), renewals.release())[0])
    with stalled(mart, BUILT) as first:
        for _ in range(3):
            clock(seconds=lease.SECONDS / 2)
            while renewals.acquire(blocking=False):
                pass
            # The first may have been under way before the clock moved.
            assert [renewals.acquire(timeout=60) for _ in range(2)] == [True, True]
        assert "has been publishing it" in mart.run(status=3).said()
    assert first.result().status == "published"


@pytest.mark.slow
@pytest.mark.parametrize("replaced_by", ["a later run", "its retry"])
@pytest.mark.parametrize(
    ("sql", "stalls_at"),
    [(SALES, BUILT), (SALES, "DESCRIBE TABLE SHOP"), (SALES, SWAP), (WIDER, "CREATE OR REPLACE TABLE")],
    ids=["building", "planning its swap", "overwriting", "replacing"],
)
def test_a_stalled_run_does_not_publish_over_the_next_holder(mart, clock, sql, stalls_at, replaced_by):
    mart.run()
    mart.define(sql=sql)
    with stalled(mart, stalls_at, Run("task", "monday"), republish=True) as first:
        clock(seconds=lease.SECONDS + 1 if replaced_by == "a later run" else 1)
        mart.execute(GOOD_LOAD)
        run = Run("task", "monday" if replaced_by == "its retry" else "tuesday")
        assert mart.attempt(run, republish=True).status == "published"
    assert "another run has taken over its lease" in first.result().error
    assert (mart.ids(), mart.reasons(), mart.stages()) == (NEW, [], [])


@pytest.mark.slow
def test_a_run_whose_lease_lapsed_goes_on_if_nobody_took_it(mart, clock):
    with stalled(mart, BUILT) as first:
        clock(seconds=lease.SECONDS + 1)
    assert first.result().status == "published"
