"""The same behaviour in all three databases."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from unittest.mock import Mock

import pytest

from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.cli.invocation import Invocation
from airflow_dq_provider.history import databases, results
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.history.page_queries import latest_results
from airflow_dq_provider.history.spans import table_spans
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.tables import VIEW
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.outcomes.outcome import send_reports
from airflow_dq_provider.outcomes.records import group_entry, group_series
from airflow_dq_provider.outcomes.services import Run
from tests.support.files import metric, volume


def result(at, source, baseline="1", recorded=None, status="pass"):
    return Entry(
        "result",
        f"{source}{at}",
        "a",
        reader="r",
        series="s",
        source=source,
        status=status,
        baseline=baseline,
        at=at,
        recorded=recorded or at,
    )


def test_entries_come_back_whole_and_once(history):
    entry = Entry(
        "result",
        "k",
        "it's 100%s \\",
        source="x",
        status="pass",
        value="9" * 38,
        at=2**60,
        detail={"text": "$$ é\n\0 ?"},
    )
    history.append([entry, entry])
    (found,) = history.latest_of("", [entry.assertion_id])
    assert (found, found.at) == (entry, entry.at)


def test_the_newest_word_on_a_key_is_in_force_and_owners_are_apart(history):
    for status in ("open", "closed", "closed"):
        history.put([Entry("table", "k", status=status)])
    assert History(history.store, history.access.owner).current("table")["k"].status == "closed"
    assert History(history.store, "other").current("table") == {}


def test_a_baseline_is_the_latest_sound_entry_before_this_runs_first_try(history):
    history.append(
        [result(1, "old"), result(2, "error", None), result(3, "this"), result(4, "later"), result(5, "this")]
    )

    def baseline(**options):
        return [entry.source for entry in history.baselines([Series("s", "old")], **options).get("s", ())]

    assert (baseline(until=9, run="this"), baseline(until=9, run="next"), baseline(until=4)) == (
        ["old"],
        ["this"],
        ["later"],
    )


def test_a_whole_life_cycle(conn, flags, shop, files, dq):
    files.write(volume(change_type="absolute"), metric("null_count", "email", entity="shop.core.customers"))
    dq.apply(*flags)
    shop.measure()
    assert [dq("results", "--datahub", *flags).json["reported"] for _ in range(2)] == [2, 0]
    assert [dq("check", *flags).verdicts["volume"][0] for _ in range(2)] == ["learning", "fail"]
    files.write(volume(change_type="absolute"))
    assert dq.apply(*flags).actions == ["detach"]
    assert bool(
        shop.execute("SELECT 1 FROM sandbox.information_schema.tables WHERE table_name = 'DQ_HISTORY'")
    ) is not bool(conn)


def test_entries_of_a_later_format_are_refused_rather_than_misread(history):
    history.append([result(1, "x")])
    history.store.query(f"UPDATE {history.access.state} SET VALUE_TEXT = '3' WHERE KIND = 'format'")
    with pytest.raises(ServiceError, match="Upgrade"):
        history.latest_of("r", ["a"])


def test_baselines_are_those_that_a_scan_of_everything_would_find(history):
    draw, hour = random.Random(14), 3600 * 10**6
    entries = []
    for series in "abcdef":
        at = draw.randrange(10_000) * hour
        for number in range(draw.choice([1, 3, 80])):
            at += draw.choice([1, hour, hour, hour, 3000 * hour])
            status = draw.choice(["pass", "fail", "fail", "error"])
            baseline = None if status == "error" else "1"
            entries.append(
                Entry("result", f"{series}{number}", series, "", "r", series, "x", status, None, baseline, at)
            )
    draw.shuffle(entries)
    history.append(entries[::2])
    history.append(entries[1::2])
    for count, passed in [(1, False), (1, True), (5, False), (40, True)]:
        until = draw.choice(entries).at
        usable = [e for e in sorted(entries, key=lambda e: e.at) if e.baseline and e.at <= until]
        usable = [e for e in usable if e.status == "pass" or not passed]
        expected = {s: own[-count:] for s in "abcdef" if (own := [e.key for e in usable if e.series == s])}
        found = history.baselines([Series(s, s) for s in "abcdef"], until=until, count=count, passed=passed)
        assert {s: [entry.key for entry in own] for s, own in found.items()} == expected


def test_a_failure_becomes_the_baseline_of_last_pass_only_when_it_is_accepted(history):
    history.append([result(1, "first", status="learning"), failure := result(2, "loss", "5", status="fail")])

    def baseline():
        return history.baselines([Series("s", "s")], until=9, passed=True)["s"][0].baseline

    assert baseline() == "1"
    history.accept([failure], by="ann")
    assert baseline() == "5"
    history.append([result(3, "next", "6")])
    assert baseline() == "6"


def test_a_group_has_baselines_but_is_no_result(history):
    history.outbox.subscribe("hub", "r")
    whole, series = result(1, "run"), group_series(Series("s", "s"), ["EU", None])
    history.append([whole, group_entry(whole, series.key, ["EU", None], Verdict(Status.PASS, "", None, Decimal(7)))])
    (group,) = history.baselines([series], until=9)[series.key]
    assert (group.group, group.baseline) == ('["EU", null]', "7")
    assert (
        history.latest_of("r", ["a"]) == latest_results(history, table_spans(history.access, ["a"]), until=9) == [whole]
    )
    assert list(history.outbox.pages("hub", "r", ["a"])) == [[whole]]


def test_failing_since_is_the_first_failure_after_a_pass_for_each_reader_and_partition(history):
    def since(at, status, **members):
        (stored,) = history.append([replace(result(at, f"{members}", status=status), **members)])
        return stored.failing_since

    assert [since(1, "fail"), since(2, "pass"), since(3, "no_data"), since(5, "fail")] == [1, None, 3, 3]
    assert since(6, "fail", series="edited") == 3
    assert since(7, "fail", series="other", reader="other") == 7
    assert since(8, "pass", series="part", detail={"partition": "day = 1"}) is None
    assert [since(0, "pass"), since(9, "error")] == [None, 3]  # A late pass does not end it.
    assert history.failing_since("r", ["a", "unknown"]) == {"a": 3}
    assert history.failing_since("r", ["a"], "day = 1") == {}


def test_a_result_that_is_dated_ahead_does_not_end_todays_failure(history):
    history.append([result(1, "past"), result(10**16, "trial")])
    statuses = enumerate(["fail", "fail", "pass", "fail"], 2)
    stored = [history.append([result(at, "run", status=status)])[0] for at, status in statuses]
    assert [one.failing_since for one in stored] == [2, 2, None, 5]


def test_a_run_killed_while_recording_hides_no_earlier_result(history, monkeypatch):
    history.append([earlier := result(1, "x")])
    monkeypatch.setattr(results, "insert_results", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        history.append([result(10**15, "y"), replace(result(10**15, "z"), series="edited")])
    assert history.latest_of("r", ["a"]) == history.baselines([Series("s", "s")], until=2**60)["s"] == [earlier]


def test_results_wait_for_each_datahub_until_it_has_them(history, conn, connect):
    def waiting(destination):
        return [entry.at for page in connect(conn).outbox.pages(destination, "r", ["a"]) for entry in page]

    history.append([first := result(1, "x")])
    assert waiting("hub") == [1]
    history.outbox.remove("hub", [first])
    connect(conn).append([first, result(3, "x"), result(2, "x")])
    assert (waiting("hub"), waiting("new hub")) == ([2, 3], [1, 2, 3])


def test_state_of_several_kinds_or_many_keys_takes_one_statement_each_way(shop, connect):
    measurements = [Entry("measurement", str(number), detail={"n": number}) for number in range(1000)]
    connect(None).put([Entry("table", "t"), Entry("binding", "b"), *measurements])
    history = connect(None)
    with shop.watching() as sent:
        history.load("table", "binding", "definition")
        history.put([*history.current("table").values(), *history.current("binding").values()])
        assert list(history.get("measurement", [entry.key for entry in measurements]).values()) == measurements
        history.put(replace(entry, status="new") for entry in measurements)
    assert [sql.split()[0] for sql in sent] == ["SELECT", "SELECT", "MERGE"]


def test_a_lease_is_held_by_one_until_it_is_released_replaced_or_lapses(clock, history):
    leases = history.leases
    assert leases.claim("k", "one", 60, {"why": "x"}).holder == "one"
    assert leases.claim("k", "two", 60)[::3] == ("one", {"why": "x"})
    leases.release("k", "two")
    clock(seconds=40)
    assert leases.renew("k", "one", 60)
    clock(seconds=40)
    assert leases.claim("k", "two", 60).holder == "one"
    clock(seconds=40)
    assert (leases.claim("k", "two", 60).holder, leases.renew("k", "one", 60)) == ("two", False)
    assert leases.claim("k", "retry", 60, replacing="two").holder == "retry"
    leases.release("k", "retry")
    assert leases.claim("k", "next", 60).holder == "next"


def test_a_write_that_snowflake_turns_away_from_a_crowded_lock_is_sent_again(shop, connect, monkeypatch):
    history = connect(None)
    history.access.prepare()
    with shop.refusing("MERGE", "The number of waiters for this lock exceeds the 20 statements limit."):
        monkeypatch.setattr(databases, "time", Mock(sleep=lambda _: setattr(shop.snowflake, "intercept", None)))
        history.put([Entry("table", "t")])
    assert list(connect(None).current("table")) == ["t"]


def at_once(work, histories):
    barrier = threading.Barrier(len(histories))

    def start(number):
        barrier.wait()
        return work(histories[number], number)

    with ThreadPoolExecutor(len(histories)) as pool:
        return list(pool.map(start, range(len(histories))))


def test_runs_at_once_create_the_tables_store_a_result_once_and_agree_on_a_lease(conn, connect):
    def work(history, number):
        history.append([result(at, "x") for at in range(1, 51)[:: 1 if number % 2 else -1]])
        return history.leases.claim("k", str(number), 60).holder

    histories = [connect(conn) for _ in range(4)]
    assert len(set(at_once(work, histories))) == 1
    store = histories[0].store
    # Snowflake has no keys, so there it is the view that drops repeats.
    assert store.query(f"SELECT COUNT(*) AS N FROM {store.name('DQ_HISTORY' if conn else VIEW)}") == [{"N": 50}]


def test_runs_that_fail_at_once_raise_one_incident(conn, shop, files):
    files.write(volume(value=100, incident=True))
    with ExitStack() as stack:
        invocation = Invocation(str(files.folder), history_conn=conn, datahub=True)
        sessions = [stack.enter_context(invocation.open()) for _ in range(3)]
        outcomes = [Check(s.project, s.services, CheckOptions(), Run(f"task:{id(s)}")).finish() for s in sessions]
        at_once(lambda session, number: send_reports(outcomes[number], session.services), sessions)
    assert [(outcome.reported, outcome.problems) for outcome in outcomes] == [(1, [])] * 3
    assert len(shop.incidents()) == 1


def test_the_view_has_typed_columns(history, flags, files, dq):
    files.write(volume(value=100, severity="warn"))
    for day in ("2026-03-01", "2026-03-02"):
        ran = dq("check", "--now", f"{day}T05:00:00Z", "--partition", "id < 4", *flags)
    assert ran.results["volume"]["failing_since"] == "2026-03-01T05:00:00+00:00"
    (row,) = history.store.query(f"SELECT * FROM {history.store.name(VIEW)} WHERE measured_at > '2026-03-02'")
    assert (row["ASSERTION_NAME"], row["STATUS"], row["SEVERITY"]) == ("volume", "fail", "warn")
    assert (row["VALUE_NUMBER"], row["PARTITION_KEY"], row["MESSAGE"]) == (
        3,
        "id < 4",
        ran.results["volume"]["message"],
    )
    assert str(row["FAILING_SINCE"]).startswith("2026-03-01")


@pytest.mark.slow
def test_on_snowflake_the_rows_read_do_not_grow_with_age(shop, files, dq, connect):
    files.write(volume(change_type="absolute"), metric())
    dq.apply()
    shop.measure()

    def rows_read():
        with shop.watching() as sent:
            for command in ("check", "results", "plan"):
                dq(command, *(["--datahub"] if command != "plan" else []))
        return sum(shop.snowflake.rows_read(sql)["DQ_HISTORY"] for sql in sent)

    def add_hours(start, end):
        history = connect(None)
        ids = [one["id"] for one in dq("validate").json["assertions"]]
        latest = [entry for reader in ("cli", "dmf") for entry in history.latest_of(reader, ids)]
        hours = range(start, end)
        added = history.append(replace(e, key=f"{e.key}{n}", at=e.at - n * 3600 * 10**6) for e in latest for n in hours)
        history.outbox.remove(destination, added)

    rows_read()
    destination = next(iter(connect(None).current("subscription").values())).source
    add_hours(1, 60)
    young = rows_read()
    add_hours(60, 600)
    assert 0 < rows_read() < 1.25 * young
