"""Which results a chart gets."""

from contextlib import closing

import pytest

from airflow_dq_provider.history.databases import in_sqlite
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import Shown, Trace, traces
from airflow_dq_provider.history.spans import table_spans
from airflow_dq_provider.history.store import History

SHOWN = Shown(since=1000, until=2000, bucket=250, recent=2)


def result(at, status="pass", value=None, series="series", recorded=1, **detail):
    names = {"assertion_id": "id", "reader": "cli", "series": series, "source": "run"}
    key = f"{series} {at} {recorded}"
    return Entry("result", key, **names, status=status, value=value, at=at, recorded=recorded, detail=detail)


def charted(*results):
    with closing(History(in_sqlite(":memory:"), "owner")) as history:
        history.append(results)
        return traces(history, table_spans(history.access, ["id"]), SHOWN)["id"]["cli"]


def test_a_short_history_is_whole_and_in_order_across_edits():
    assert charted(
        result(999),
        result(1003, "fail", "-1.5", only_warns=True, lower="0", upper="12345678901234567890.5"),
        result(1001, "error"),
        result(1002, "learning", "7", series="edited"),
        result(2001),
    ) == Trace([1001, 1002, 1003], "elw", ",7,-1.5", ",,0", ",,12345678901234567890.5")


@pytest.mark.parametrize("before", [[], [result(-(10**9))]], ids=["at an even pace", "after a long pause"])
def test_a_long_one_keeps_the_latest_the_worst_of_each_stretch_and_every_change(before):
    odd = {1010: result(1010, "fail"), **{at: result(at, "fail", only_warns=True) for at in (1020, 1300)}}
    trace = charted(*before, *(odd.get(at, result(at)) for at in range(1000, 1750, 10)))
    assert (trace.times, trace.statuses) == ([1000, 1010, 1020, 1030, 1290, 1300, 1310, 1730, 1740], "pfwppwppp")


def test_of_two_results_at_one_time_the_later_recorded_is_charted():
    assert charted(result(1500, "fail", recorded=3), result(1500, "pass", series="edited", recorded=2)).statuses == "f"
