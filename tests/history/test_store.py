"""The same behaviour in all three databases."""

import json

import pytest

from airflow_dq_provider.cli.invocation import Invocation
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import ServiceError
from tests.support.files import metric, volume


@pytest.fixture(params=["snowflake", "sqlite", "postgres"])
def conn(request, shop, files, tmp_path, monkeypatch):
    """The history connection's id."""
    files.settings(project=tmp_path.name + request.node.name)
    if request.param == "snowflake":
        return None
    sqlite = {"conn_type": "sqlite", "host": str(tmp_path / "history.db")}
    monkeypatch.setenv(
        "AIRFLOW_CONN_HISTORY", json.dumps(sqlite if request.param == "sqlite" else request.getfixturevalue("postgres"))
    )
    return "history"


@pytest.fixture
def history(conn, files):
    files.write()
    with Invocation(str(files.folder), history_conn=conn).open() as session:
        yield session.services.history


def result(at, source, baseline="1", recorded=None):
    return Entry(
        "result",
        f"{source}{at}",
        "a",
        reader="r",
        series="s",
        source=source,
        baseline=baseline,
        at=at,
        recorded=recorded or at,
    )


def test_entries_come_back_whole_and_once(history):
    entry = Entry("result", "k", "it's 100%s \\", source="x", value="9" * 38, at=2**60, detail={"text": "$$ é\n\0 ?"})
    history.append([entry, entry])
    (found,) = history.latest_by_source(["x"], 5)
    assert (found, found.at) == (entry, entry.at)


def test_the_newest_word_on_a_key_is_in_force_and_owners_are_apart(history):
    for status in ("open", "closed", "closed"):
        history.put([Entry("table", "k", status=status)])
    assert History(history.table, history._owner).current("table")["k"].status == "closed"
    assert History(history.table, "other").current("table") == {}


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


def test_a_whole_life_cycle(conn, shop, files, dq):
    flags = ("--history-conn", conn) if conn else ()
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
    update = f"UPDATE {history.table.name} SET FORMAT_VERSION = 2 WHERE OWNER_ID = {history.mark}"
    history.table.query(update, [history._owner])
    with pytest.raises(ServiceError, match="Upgrade"):
        history.latest_by_source(["x"], 1)
