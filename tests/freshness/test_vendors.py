"""The freshness sources of Redshift and BigQuery, on stand-ins. None of this has met the real service."""

import pyarrow as pa
import pytest

from tests.support import vendors
from tests.support.engines.redshift import Redshift
from tests.support.files import fresh
from tests.support.vendors import utc

NOW, RECENT, OLD = "2024-03-10T12:00:00Z", utc("2024-03-10T11:30:00"), utc("2024-03-09T12:00:00")
FRESH, STALE = ("pass", 1800), ("fail", 86400)
ONE_ROW = pa.table({"id": [1]})


@pytest.fixture
def redshift(request, tmp_path):
    with Redshift(tmp_path, request) as engine:
        yield engine


@pytest.fixture
def bigquery(monkeypatch):
    with vendors.bigquery(monkeypatch) as server:
        yield server


@pytest.fixture
def check(files, dq):
    def run(settings, **by_name):
        files.settings(dmf_schema=None, **settings)
        files.write(*(fresh(**{"name": name, "entity": f"lake.raw.{name}", **keys}) for name, keys in by_name.items()))
        run.ran = dq("check", "--now", NOW)
        return run.ran.verdicts

    return run


def test_redshifts_log(redshift, check):
    sound = {"kind": "COPY", "status": "success", "ending": "committed", "rows": 5, "user": 10}
    cases = {
        "loaded": {},
        "failed": {"status": "failed"},
        "undone": {"ending": "rolledback"},
        "idle": {"rows": 0},
        "vacuumed": {"kind": "UTILITY"},
        "system": {"user": 1},
        "emptied": {},
        "mv_tbl__totals__0": {},
    }
    tables = {("lake", "raw", name): ONE_ROW[: name != "emptied"] for name in (*cases, "silent")}
    settings = redshift.load(tables)
    with redshift.connect("lake") as session:

        def add(view, *values):
            session.execute(f"INSERT INTO {view} VALUES ({', '.join(['%s'] * len(values))})", values)

        session.execute("SET TIME ZONE 'UTC'; CREATE VIEW raw.seen AS SELECT * FROM raw.loaded")
        session.execute("CREATE VIEW raw.totals AS SELECT * FROM raw.mv_tbl__totals__0")
        for position, (name, differences) in enumerate(cases.items()):
            (oid,) = session.execute(f"SELECT 'raw.{name}'::REGCLASS::INT").fetchone()
            for query, (at, one) in enumerate([(OLD, sound), (RECENT, sound | differences)], position * 2):
                add("sys_query_detail", query, oid, "insert  ", one["rows"])
                add("sys_query_history", query, one["user"], query, one["kind"], one["status"], at)
                add("sys_transaction_history", query, one["ending"], at)
    loaded = {"entity": "lake.raw.loaded"}
    assert check(
        settings,
        **{name: {} for name in (*cases, "silent", "totals", "seen")},
        inserts={**loaded, "operation_types": ["INSERT"], "user_name": "DQ"},
        deletes={**loaded, "operation_types": ["DELETE"]},
        beyond={"entity": "lake.raw.silent", "lookback_interval": "30 days"},
    ) == {
        **dict.fromkeys(cases, STALE),
        **dict.fromkeys(("loaded", "inserts", "totals", "mv_tbl__totals__0"), FRESH),
        **dict.fromkeys(("emptied", "deletes", "silent"), ("fail", None)),
        "beyond": ("no_data", None),
        "seen": ("error", None),
    }, check.ran.out
    assert "SYSLOG ACCESS" in check.ran.results["silent"]["message"]
    assert "last_modified_field" in check.ran.results["seen"]["message"]


def add_tables(bigquery, partitions, views=()):
    """``partitions`` has the rows and the time of change of each, by table."""
    tables = [
        {"table_catalog": "lake", "table_schema": "raw", "table_name": name, "table_type": kind}
        for kind, names in (("BASE TABLE", partitions), ("VIEW", views))
        for name in names
    ]
    parts = [
        {"table_name": name, "partition_id": str(number), "total_rows": rows, "last_modified_time": at}
        for name, own in partitions.items()
        for number, (rows, at) in enumerate(own)
    ]
    for table in tables:
        bigquery.add("lake", "raw", table["table_name"], ONE_ROW)
    bigquery.tables["lake.raw.INFORMATION_SCHEMA.TABLES"] = pa.Table.from_pylist(tables)
    bigquery.tables["lake.raw.INFORMATION_SCHEMA.PARTITIONS"] = pa.Table.from_pylist(parts)


def test_bigquerys_metadata(bigquery, check):
    add_tables(bigquery, {"loaded": [(9, OLD), (1, RECENT)], "old": [(9, OLD)], "emptied": [(0, RECENT)]}, ["seen"])
    assert check({"platform": "bigquery"}, loaded={}, old={}, emptied={}, seen={}) == {
        "loaded": FRESH,
        "old": STALE,
        "emptied": ("fail", None),
        "seen": ("error", None),
    }, check.ran.out
    assert len(bigquery.statements) == 2


def test_bigquerys_log(bigquery, check):
    def job(name, at=RECENT, dataset="raw", **differences):
        return {
            "creation_time": at,
            "end_time": at,
            "user_email": "etl@example.com",
            "state": "DONE",
            **dict.fromkeys(("statement_type", "error_result", "dml_statistics", "transaction_id")),
            "job_type": "QUERY" if "statement_type" in differences else "LOAD",
            "destination_table": {"project_id": "lake", "dataset_id": dataset, "table_id": name},
            **differences,
        }

    counts = {"inserted_row_count": 0, "updated_row_count": 2, "deleted_row_count": 0}
    merge = {"statement_type": "MERGE", "dml_statistics": counts}
    cases = {
        "loaded": {},
        "merged": merge,
        "idle": merge | {"dml_statistics": counts | {"updated_row_count": 0}},
        "failed": {"error_result": {"reason": "invalid"}},
        "running": {"state": "RUNNING"},
        "altered": {"statement_type": "ALTER_TABLE"},
        "committed": merge | {"transaction_id": "1", "end_time": utc("2024-03-10T09:00:00")},
        "undone": merge | {"transaction_id": "2"},
        "still_open": merge | {"transaction_id": "3"},
        "conflicted": merge | {"transaction_id": "4"},
        "truncation_undone": {"statement_type": "TRUNCATE_TABLE", "transaction_id": "2"},
    }
    jobs = [one for name, own in cases.items() for one in (job(name, OLD), job(name, **own), job(name, dataset="x"))]
    for transaction, ending in (("1", "COMMIT_TRANSACTION"), ("2", "ROLLBACK_TRANSACTION")):
        jobs.append(job("", statement_type=ending, transaction_id=transaction, destination_table=None))
    jobs.append(jobs[-2] | {"transaction_id": "4", "error_result": {"reason": "invalidQuery"}})
    add_tables(bigquery, {name: [(1, RECENT)] for name in cases})
    bigquery.tables["lake.region-eu.INFORMATION_SCHEMA.JOBS"] = pa.Table.from_pylist(jobs)
    log = {"source_type": "audit_log"}
    assert check(
        {"platform": "bigquery"},
        **dict.fromkeys(cases, log),
        inserts={**log, "entity": "lake.raw.merged", "operation_types": ["INSERT"], "user_name": "etl@example.com"},
    ) == {
        **dict.fromkeys([*cases, "inserts"], STALE),
        **dict.fromkeys(("loaded", "merged", "committed"), FRESH),
    }, check.ran.out
