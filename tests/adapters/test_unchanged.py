"""``--skip-unchanged`` on files, and on the engines that can prove nothing."""

import json
import os
import time
from types import SimpleNamespace

import duckdb
import pytest

from airflow_dq_provider.adapters import file_versions
from airflow_dq_provider.checks.scans import TableScan
from tests.support.engines import spark
from tests.support.every_kind import OF_THE_CLOCK, every_kind
from tests.support.files import metric, rows, volume

ROWS = "SELECT {} AS id, 1.5::DOUBLE AS amount, 'open' AS status, DATE '2024-03-01' AS day"


@pytest.fixture
def settled(monkeypatch):
    """Lets a file count as soon as it is written, once the file system's clock has moved on."""

    def later():
        time.sleep(0.011)
        return time.time_ns() + 10**10

    monkeypatch.setattr(file_versions, "time", SimpleNamespace(time_ns=later))


@pytest.fixture(autouse=True)
def _own_spark(request, monkeypatch):
    """A process has one Spark. Here the one that all tests share passes for one that we started."""
    if request.node.get_closest_marker("spark"):
        monkeypatch.setattr(spark.running().sparkContext, "appName", "airflow-dq")


@pytest.fixture
def reused(dq):
    def run():
        run.results = dq("check", "--skip-unchanged").results
        run.values = {name: result["value"] for name, result in run.results.items()}
        return {name for name, result in run.results.items() if result["reused"]}

    return run


def write(files, name, id_):
    path = files.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.connect().execute(f"COPY ({ROWS.format(id_)}) TO '{path}' (USE_TMP_FILE false)")
    return path


def project(files, tables, *entries, **settings):
    files.text(json.dumps({"platform": "duckdb", "history": "history.db", "files": tables, **settings}), "dq.yml")
    files.write(*({"entity": "t", **entry} for entry in entries))


@pytest.mark.usefixtures("settled")
@pytest.mark.parametrize(
    ("platform", "format_"),
    [
        ("duckdb", "parquet"),
        *(pytest.param("duckdb", text, marks=pytest.mark.slow) for text in ("csv", "json")),
        pytest.param("spark", "parquet", marks=pytest.mark.spark),
    ],
)
def test_files_are_unchanged_while_their_list_sizes_and_times_are(files, reused, platform, format_):
    first, other = write(files, f"t/a.{format_}", 1), write(files, f"other.{format_}", 1)
    reference = rows("id", condition={"type": "references", "entity": "other", "field": "id"})
    project(files, {"t": f"t/*.{format_}", "other": other.name}, metric("sum", "id"), reference, platform=platform)
    assert [reused(), reused()] == [set(), {"sum", "rows"}]
    write(files, other.name, 2)
    assert (reused(), reused.values) == ({"sum"}, {"sum": 1, "rows": 1})

    was = first.stat()
    os.utime(write(files, f"t/a.{format_}", 2), ns=(was.st_atime_ns, was.st_mtime_ns))
    assert (reused(), reused.values["sum"]) == (set(), 2)
    second = write(files, f"t/b.{format_}", 3)
    assert (reused(), reused.values["sum"]) == (set(), 5)
    second.unlink()
    reused()
    assert reused.values["sum"] == 2


@pytest.mark.usefixtures("settled")
@pytest.mark.parametrize("platform", ["duckdb", pytest.param("spark", marks=pytest.mark.spark)])
def test_every_kind_on_a_file_is_reused_until_it_is_read_in_another_way(files, reused, platform):
    write(files, "t/region=north/a.csv", 1)
    project(files, {"t": "t/*/*.csv"}, *every_kind("t"), platform=platform)
    reused()
    before = reused.values
    assert before.keys() - reused() == OF_THE_CLOCK
    assert reused.values == before | {"fresh": reused.values["fresh"]}
    project(files, {"t": {"path": "t/*/*.csv", "null_values": ["1"]}}, metric("null_count", "id"), platform=platform)
    assert (reused(), reused.values) == (set(), {"null_count": 1})


@pytest.mark.spark
@pytest.mark.usefixtures("settled")
def test_nothing_is_reused_on_a_users_spark(files, reused, monkeypatch):
    monkeypatch.setattr(spark.running().sparkContext, "appName", "a user's")
    write(files, "t.parquet", 1)
    project(files, {"t": "t.parquet"}, volume(), platform="spark")
    assert [reused(), reused()] == [set(), set()]


@pytest.mark.usefixtures("settled")
def test_a_file_that_comes_during_the_scan_and_goes_again_leaves_no_trace(files, reused, monkeypatch):
    write(files, "t/a.parquet", 1)
    project(files, {"t": "t/*.parquet"}, volume())
    run = TableScan.run
    with monkeypatch.context() as patch:
        patch.setattr(TableScan, "run", lambda *arguments: write(files, "t/b.parquet", 2) and run(*arguments))
        assert (reused(), reused.values) == (set(), {"volume": 2})
    (files.folder / "t/b.parquet").unlink()
    assert (reused(), reused.values) == (set(), {"volume": 1})


@pytest.mark.parametrize(
    ("whole_seconds", "age", "counts"), [(False, 0.01, False), (False, 1.5, True), (True, 1.5, False), (True, 3, True)]
)
def test_a_file_has_no_version_while_a_rewrite_could_keep_its_time(tmp_path, monkeypatch, whole_seconds, age, counts):
    (path := tmp_path / "a").write_text("1")
    written = (path.stat().st_ctime_ns // 10**9 + 60) * 10**9 + (0 if whole_seconds else 7)
    os.utime(path, ns=(written, written))
    monkeypatch.setattr(file_versions, "time", SimpleNamespace(time_ns=lambda: written + int(age * 10**9)))
    assert bool(file_versions.version_of_files([str(path)])) is counts


@pytest.mark.usefixtures("settled")
def test_a_databases_tables_and_macros_are_always_measured(files, reused):
    write(files, "t.parquet", 1)
    with duckdb.connect(files.folder / "shop.duckdb") as database:
        database.execute(f"CREATE TABLE stored AS {ROWS.format(1)}")
    joined = volume(name="joined", filters="id IN (SELECT id FROM stored)")
    entries = volume(filters="ABS(id) = 1"), volume(name="stored", entity="stored"), joined
    project(files, {"t": "t.parquet"}, *entries, connections={"duckdb": "duckdb:///shop.duckdb"})
    assert [reused(), reused()] == [set(), {"volume"}]
    with duckdb.connect(files.folder / "shop.duckdb") as database:
        database.execute("CREATE MACRO abs(x) AS 0")
    assert (reused(), reused.values["volume"]) == (set(), 0)
