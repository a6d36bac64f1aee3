"""The upgrade from format 1, with kills, workers that still write format 1, and roles that may not upgrade."""

import itertools
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest

from airflow_dq_provider.history import page_queries, upgrade
from airflow_dq_provider.history.databases import HistoryDatabase, marks
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.history.spans import table_spans
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.tables import FORMAT_1_COLUMNS, NAMES, VIEW
from tests.support.account import ddl
from tests.support.command import Ran
from tests.support.files import ORDERS, ROOT, metric, volume

SERIES = [Series("s", "s")]


def result(at, status="pass", **detail):
    detail = {"name": "n", "message": "m\0", **detail}
    return Entry("result", f"k{at}", "a", "e", "r", "s", "x", status, str(at), str(at), at, at, detail)


def delivered(at):
    return Entry("delivered", f"k{at}", source="hub", at=at, recorded=at)


OLD = [
    *(result(1), result(1), delivered(1), result(2, "fail", lower="0.5"), result(3, "fail")),
    replace(result(4, partition="day = 1"), series="part"),
    *(Entry("incident", "i", status=status, recorded=at) for at, status in ((2, "open"), (1, "raising"))),
    *(Entry("start", "run", at=at, recorded=at) for at in (2, 1)),
    Entry("refusal", "r", status="refused"),
    Entry("change_failure", "c", status="fail"),
]


def write_format_1(history, entries, owner=None):
    """Does what release 0.1.0 does, past any patch of ``HistoryDatabase.query``."""
    store, columns = history.store, ", ".join(f"{name} {type_}" for name, type_ in FORMAT_1_COLUMNS.items())
    QUERY(store, f"CREATE TABLE IF NOT EXISTS {history.access.results} ({columns})")
    rows = ", ".join([f"({marks(FORMAT_1_COLUMNS)})"] * len(entries))
    values = [value for entry in entries for value in (1, owner or history.access.owner, *entry.to_row())]
    QUERY(store, f"INSERT INTO {history.access.results} ({', '.join(FORMAT_1_COLUMNS)}) VALUES {rows}", values)


QUERY = HistoryDatabase.query


def again(history):
    return History(history.store, history.access.owner)


def assert_has_old_entries(history, unsent=(2, 3, 4)):
    history.load("incident", "start", "refusal", "change_failure")
    assert (history.current("incident")["i"].status, history.current("start")["run"].at) == ("open", 1)
    assert (list(history.current("refusal")), list(history.current("change_failure"))) == (["r"], ["c"])
    assert [entry.at for entry in history.baselines(SERIES, until=3, count=9)["s"]] == [1, 2, 3]
    assert history.failing_since("r", ["a"]) == {"a": 2}
    assert [entry.at for page in history.outbox.pages("hub", "r", ["a"]) for entry in page] == list(unsent)


def test_reading_leaves_format_1_alone_and_the_first_write_upgrades_only_its_owner(history):
    write_format_1(history, OLD)
    write_format_1(history, [result(7)], owner="other")
    assert history.baselines(SERIES, until=9)["s"] == [result(3, "fail")]
    assert history.access.in_format_1
    history.put([Entry("table", "t")])
    assert_has_old_entries(later := again(history))
    assert not later.access.in_format_1
    rows = history.store.query(f"SELECT * FROM {history.store.name(VIEW)} ORDER BY measured_at, value_number")
    found = [(row["VALUE_NUMBER"], row["LOWER_BOUND"], row["PARTITION_KEY"]) for row in rows]
    assert found == [(1, None, None), (2, 0.5, None), (3, None, None), (4, None, "day = 1")]
    assert History(history.store, "other").latest_of("r", ["a"]) == [result(7)]


@pytest.mark.slow
def test_a_kill_at_any_statement_loses_nothing_though_an_old_worker_writes_then(history, monkeypatch):
    monkeypatch.setattr(upgrade, "ROWS_A_BATCH", 8)
    for last in itertools.count():
        for name in reversed(NAMES):
            history.store.query(f"DROP {'VIEW' if name == VIEW else 'TABLE'} IF EXISTS {history.store.name(name)}")
        write_format_1(history, OLD)
        sent = itertools.count()

        def query(*arguments, sent=sent, last=last):
            if next(sent) == last:
                raise KeyboardInterrupt
            return QUERY(*arguments)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(HistoryDatabase, "query", query)
            again(history).outbox.subscribe("hub", "r")
        write_format_1(history, [delivered(2), result(5, "fail")])
        assert_has_old_entries(after := again(history), unsent=(3, 4, 5))
        assert not after.access.in_format_1
        if next(sent) <= last:
            break
    assert last > 25


def test_an_old_worker_may_write_between_any_two_statements(history, monkeypatch):
    write_format_1(history, OLD)
    times = iter(range(10, 55))

    def query(*arguments):
        if at := next(times, None):
            write_format_1(history, [result(at, "fail"), delivered(at), Entry("table", str(at))])
        return QUERY(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(HistoryDatabase, "query", query)
        history.outbox.subscribe("hub", "r")
    assert_has_old_entries(after := again(history))
    assert set(after.current("table")) == set(map(str, range(10, 55)))
    assert len(after.baselines(SERIES, until=99, count=99)["s"]) == 48


@pytest.mark.parametrize("upgraded", [False, True], ids=["before the upgrade", "after it"])
def test_a_role_with_the_grants_of_the_first_release_carries_on(shop, files, dq, connect, upgraded):
    write_format_1(connect(None), OLD)
    files.write(volume("greater_than", -1, change_type="absolute"))
    shop.execute(f"""
        CREATE ROLE reader; GRANT SELECT ON {ORDERS} TO ROLE reader;
        GRANT USAGE ON DATABASE shop TO ROLE reader; GRANT USAGE ON SCHEMA shop.core TO ROLE reader;
        GRANT USAGE ON DATABASE sandbox TO ROLE reader; GRANT USAGE ON SCHEMA sandbox.dq TO ROLE reader;
        GRANT SELECT, INSERT ON TABLE sandbox.dq.dq_history TO ROLE reader
    """)
    reader = ["--role", "reader"]
    dq("check", "--datahub", *([] if upgraded else reader), status=0)
    for row, role in enumerate([reader, [], reader], 1):
        shop.execute(f"DELETE FROM {ORDERS} WHERE id = {row}")
        with shop.watching() as sent:
            assert dq("check", "--no-record", *role).verdicts == {"volume": ("fail", -1)}
        assert ddl(sent) == []
        ran = dq("check", "--datahub", *role, status=1)
        assert (ran.verdicts, ran.json["reported"]) == ({"volume": ("fail", -1)}, 1)


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", "648bdcd", "airflow_dq_provider"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("It needs the project's git history.")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


@pytest.mark.slow
def test_the_first_release_and_this_one_take_turns(first_release, history, flags, shop, files, dq):
    def old():
        line = [sys.executable, "-m", "airflow_dq_provider", "check", files.folder, "--datahub", *flags]
        environment = {**os.environ, "PYTHONPATH": str(first_release)}
        done = subprocess.run(
            [*line, "--format", "json"], cwd=first_release, env=environment, capture_output=True, text=True
        )
        return Ran(done.returncode, done.stdout, done.stderr)

    def new():
        return dq("check", "--datahub", *flags)

    files.write(metric(id="nulls", incident=True), volume(id="growth", change_type="absolute"))
    steps = [(old, None, "ACTIVE"), (new, None, "ACTIVE"), (old, None, "ACTIVE"), (new, 1, "RESOLVED")]
    for run, amount, state in [*steps, (old, 1, "RESOLVED")]:
        shop.execute(f"INSERT INTO {ORDERS} (id) VALUES (9); UPDATE {ORDERS} SET amount = {amount or 'NULL'}")
        ran = run()
        assert ran.json["reported"] == 2, ran.out
        assert run is old or ran.verdicts["volume"] == ("pass", 1)
        assert [one["status"]["state"] for one in shop.incidents()] == [state]
    name = history.store.database.json_member("detail", "name")
    rows = history.store.query(f"SELECT DISTINCT {name}, at_micros FROM {history.access.results} WHERE kind = 'result'")
    assert len(rows) == 10


def test_sqlite_reads_no_more_than_a_range_or_a_batch_of_the_results(new_store, connect, monkeypatch):
    history = connect(new_store("sqlite"))
    write_format_1(history, OLD)
    history.outbox.subscribe("hub", "r")
    write_format_1(history, [result(5, "fail"), delivered(2)])
    steps = set()

    def query(store, sql, values=()):
        steps.update(row["DETAIL"] for row in QUERY(store, f"EXPLAIN QUERY PLAN {sql}", values))
        return QUERY(store, sql, values)

    monkeypatch.setattr(HistoryDatabase, "query", query)
    assert_has_old_entries(later := again(history), unsent=(3, 4, 5))
    later.outbox.remove("hub", later.append([result(6, "fail")]))
    later.baselines(SERIES, until=9, run="x")
    page_queries.traces(
        later, table_spans(later.access, ["a"]), page_queries.Shown(since=0, until=9, bucket=1, recent=1)
    )
    on_results = [step for step in steps if re.match(r"(SCAN|SEARCH) (DQ_HISTORY|R|D)\b", step)]
    assert [
        step for step in on_results if not re.search("(ENTRY_KEY|SERIES|SOURCE_ID|UPGRADE_BATCH|rowid)=", step)
    ] == []
