"""``history prune`` and ``history copy``."""

import itertools
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest

from airflow_dq_provider.history import copying
from airflow_dq_provider.history.databases import HistoryDatabase
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.values import to_micros, utc_now
from tests.history.test_upgrade import OLD, QUERY, SERIES, assert_has_old_entries, write_format_1
from tests.support.command import invoke
from tests.support.files import ORDERS, fresh, metric, volume

pytestmark = pytest.mark.slow
DAY = 86_400 * 10**6


@pytest.fixture
def command(files):
    def run(name, *flags, status=0):
        ran = invoke("history", name, files.folder, "--format", "json", *flags)
        assert ran.status == status, ran.out + ran.err
        return ran

    return run


def daily(assertion, days, status="pass", series=None, **detail):
    """Results from these many days ago."""
    series, now = series or assertion, to_micros(utc_now())
    return [
        Entry("result", f"{series}{n}", assertion, "", "cli", series, "", status, "1", "1", now - n * DAY, 0, detail)
        for n in days
    ]


def kept(history, kind="result"):
    rows = history.store.query(f"SELECT DISTINCT ENTRY_KEY FROM {history.access.results} WHERE KIND = %s", [kind])
    return {row["ENTRY_KEY"] for row in rows}


def test_prune_keeps_what_is_recent_or_needed(history, flags, files, command):
    learned = volume(id="learned", name="learned") | {"condition": {"type": "learned"}}
    files.write(volume(id="plain"), volume(id="change", name="change", change_type="absolute"), learned)
    history.append(
        [
            *daily("plain", [1, 20, 30]),
            *daily("plain", [20], series="passed", partition="a"),
            *daily("plain", [20, 21], "fail", series="failed", partition="b"),
            *daily("change", [20, 21, 22], "fail"),
            *daily("change", [900, 901, 902]),
            *daily("learned", range(20, 60)),
            *daily("removed", [20, 21, 22]),
        ]
    )
    History(history.store, "other").append(daily("plain", [40, 41], series="theirs"))
    assert command("prune", *flags).json["deleted"] == 0
    assert command("prune", "--keep", "10 days", "--select", "change", *flags).json["deleted"] == 2
    assert command("prune", "--keep", "10 days", *flags).json["deleted"] == 5
    assert kept(history) == {
        *("plain1", "failed20", "change20", "change21", "change900", "change901", "removed20", "removed21"),
        *(f"learned{n}" for n in range(20, 60)),
        *("theirs40", "theirs41"),
    }
    assert history.failing_since("cli", ["change"]).keys() == {"change"}


def test_prune_keeps_unsent_results_unless_told_not_to(history, flags, files, command):
    files.settings(keep_history="10 days")
    files.write(volume(id="plain"))
    history.outbox.subscribe("hub", "cli")
    history.outbox.remove("hub", history.append(daily("plain", [1, 20, 30]))[-1:])
    ran = command("prune", *flags)
    assert (ran.json["deleted"], ran.json["unsent"], "--drop-unsent" in ran.said("warning")) == (1, 1, True)
    command("prune", "--drop-unsent", *flags)
    assert kept(history) == {"plain1"}


def test_after_prune_a_poll_records_nothing_again_and_plan_is_empty(clock, shop, files, dq, command):
    files.write(volume("greater_than", -1, change_type="absolute"), metric(incident=True))
    dq.apply()
    shop.snowflake.advance(timedelta(hours=30))
    clock(hours=30)
    dq("results", "--datahub")
    clock(minutes=1)
    assert command("prune", "--keep", "1s").json["deleted"] > 0
    assert (dq("results", "--datahub").json["recorded"], dq("plan").actions) == (0, [])
    shop.execute(f"DELETE FROM {ORDERS} WHERE id = 1")
    shop.measure()
    assert dq("results", "--datahub").verdicts["volume"] == ("fail", -1)
    assert len(shop.incidents()) == 1


def test_prune_keeps_the_last_load_that_metadata_freshness_saw_before_an_error(clock, shop, files, dq, command):
    files.settings(history="history.db")
    files.write(fresh())
    shop.execute(f"CREATE TABLE shop.core.twin CLONE {ORDERS}")
    clock(hours=2)
    shop.execute(f"UPDATE {ORDERS} SET amount = 1")
    dq("check", status=0)
    with shop.refusing("LAST_CHANGE_COMMIT_TIME"):
        dq("check", status=3)
    clock(minutes=1)
    shop.execute(f"ALTER TABLE {ORDERS} SWAP WITH shop.core.twin")
    dq("check", "--no-record", status=0)
    command("prune", "--keep", "1s")
    dq("check", "--no-record", status=0)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_prune_gives_the_space_back(new_store, connect, files, command, kind):
    history = connect(conn := new_store(kind))
    files.write(volume(id="plain"))
    history.append(daily("plain", range(3000), message="x" * 200))
    size = "page_count AS N FROM pragma_page_count" if kind == "sqlite" else "pg_total_relation_size('dq_history') AS N"
    (before,) = history.store.query(f"SELECT {size}")
    command("prune", "--keep", "10 days", "--history-conn", conn)
    assert history.store.query(f"SELECT {size}")[0]["N"] < before["N"] / 4


def test_format_1_state_goes_a_month_after_the_upgrade(clock, history, flags, command):
    write_format_1(history, OLD)
    command("prune", "--keep", "1 day", *flags)
    assert kept(history, "incident") == {"i"}
    clock(days=31)
    command("prune", "--keep", "1 day", *flags)
    history.clear_cache()
    history.put([Entry("incident", "new")])
    assert (kept(history, "incident"), set(history.current("incident"))) == (set(), {"i", "new"})
    assert history.failing_since("r", ["a"]) == {"a": 2}
    assert [entry.at for page in history.outbox.pages("hub", "r", ["a"]) for entry in page] == [2, 3, 4]


@pytest.mark.parametrize("kinds", [("sqlite", "postgres"), ("postgres", "snowflake"), ("snowflake", "sqlite")], ids=str)
def test_copy_brings_results_state_and_unsent_reports_once(shop, new_store, connect, command, files, kinds):
    files.write(volume())
    source, target = map(new_store, kinds)
    write_format_1(connect(source), OLD)
    flags = ("--to", target or "dmf_schema", *(("--history-conn", source) if source else ()))
    assert command("copy", *flags).json == {
        "results": 4,
        "already_there": 0,
        "state": 4,
        "unsupported": [],
        "problems": [],
    }
    assert_has_old_entries(copy := connect(target))
    copy.outbox.remove("hub", OLD[3:5])
    connect(source).append([replace(OLD[4], key="new", at=5)])
    assert command("copy", *flags).json == {
        "results": 1,
        "already_there": 4,
        "state": 0,
        "unsupported": [],
        "problems": [],
    }
    assert_has_old_entries(connect(target), unsent=(4, 5))


def test_a_second_copy_names_the_old_place_and_is_refused_without_it(shop, files, dq, command):
    files.write(volume())
    to = ("--to", files.folder / "new.db")
    dq("check")
    command("copy", *to)
    dq("check")
    files.settings(history="new.db")
    assert "--history-conn" in command("copy", *to, status=2).said()
    assert command("copy", *to, "--history-conn", "dmf_schema").json["results"] == 1


def test_a_copy_of_a_pruned_history_knows_since_when_an_assertion_fails(new_store, connect, files, command):
    source, target = new_store("sqlite"), new_store("sqlite")
    entries = [*daily("plain", [30, 20, 10], "fail"), *daily("plain", [40])]
    write_format_1(connect(source), entries)
    files.write(volume(id="plain"))
    assert command("prune", "--keep", "1 day", "--history-conn", source).json["deleted"] == 3
    command("copy", "--history-conn", source, "--to", target)
    assert connect(target).failing_since("cli", ["plain"]) == {"plain": entries[0].at}


def test_a_copy_says_so_if_the_history_is_that_of_another_project(new_store, connect, files, command):
    write_format_1(connect(source := new_store("sqlite")), daily("plain", [1]))
    files.settings(project="renamed")
    files.write(volume(id="plain"))
    ran = command("copy", "--history-conn", source, "--to", new_store("sqlite"), status=2)
    assert "holds nothing of this project" in ran.said()


def test_a_copy_that_is_killed_at_any_statement_is_finished_by_the_next(new_store, connect, monkeypatch):
    monkeypatch.setattr(copying, "RESULTS_A_STEP", 2)
    source = connect(new_store("sqlite"))
    write_format_1(source, [*OLD, replace(OLD[4], key="later", at=DAY)])
    source.access.prepare()
    source.outbox.subscribe_as_in_format_1()
    for last in itertools.count():
        conn, sent = new_store("sqlite"), itertools.count()

        def query(*arguments, sent=sent, last=last):
            if next(sent) == last:
                raise KeyboardInterrupt
            return QUERY(*arguments)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(HistoryDatabase, "query", query)
            copying.copy_history(source, connect(conn))
        copying.copy_history(source, target := connect(conn))
        assert_has_old_entries(target, unsent=(2, 3, 4, DAY))
        assert len(target.baselines(SERIES, until=DAY, count=9)["s"]) == 4
        if next(sent) <= last:
            break


def test_copying_a_history_that_does_not_exist_is_refused(new_store, files, command):
    files.write()
    ran = command("copy", "--history-conn", new_store("sqlite"), "--to", new_store("sqlite"), status=2)
    assert "no history to copy" in ran.said()
