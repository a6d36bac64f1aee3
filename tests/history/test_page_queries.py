"""The page's queries give the same answers from every database that can hold history."""

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.failure_periods import Checked, failure_periods
from airflow_dq_provider.history.page_queries import Shown, traces
from airflow_dq_provider.history.spans import read_spans, table_spans
from airflow_dq_provider.report.partitions import read_partitions
from airflow_dq_provider.spec.loader import load_project
from tests.support.files import volume

SHOWN = Shown(since=1000, until=2000, bucket=500, recent=1)


def result(at, status, reader="cli", partition=None):
    series = f"{reader} {partition}"
    detail = {"partition": partition} if partition else {}
    return Entry("result", f"{series} {at}", "id", "", reader, series, "run", status, str(at), at=at, detail=detail)


def test_thinning_since_and_partitions(history, files):
    statuses = {1000 + 10 * place: {"p": "pass", "f": "fail"}[letter] for place, letter in enumerate("pppfpppfffffff")}
    days = [(1, "fail", "cli", "old"), (2, "fail", "cli", "mended"), (3, "pass", "task:a/b", "mended")]
    days += [(1100 + day, "pass", "cli", f"day {day}") for day in range(3)]
    history.append([*(result(*one) for one in (*statuses.items(), *days)), result(1095, "pass", "dmf")])
    history.append([result(1050, "fail", "cli", "day 0")])
    trace = traces(history, table_spans(history.access, ["id"]), SHOWN)["id"]["cli"]
    assert (trace.times, trace.statuses) == ([1020, 1030, 1040, 1060, 1070, 1130], "pfppff")
    whole = Checked("id", None)
    assert failure_periods(history, {whole: read_spans(history.access, "SCOPE = 'table'")}, {}, 2000) == {
        whole: (1100, 1095)
    }
    timeless = load_project(files.write(volume(id="id"))).selected
    on_the_clock = load_project(files.write(volume(id="id", filters="day < CURRENT_DATE"))).selected
    partitions = read_partitions(history, on_the_clock, SHOWN)["id"]
    names, trace = partitions.trace()
    assert [one.partition for one in partitions.failed] == ["old"]
    assert (names, trace.values) == (["day 0", "day 1", "day 2"], "1100,1101,1102")
    with_backfill = read_partitions(history, timeless, SHOWN)["id"]
    assert [one.partition for one in with_backfill.failed] == ["day 0", "old"]
