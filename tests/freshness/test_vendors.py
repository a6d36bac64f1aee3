"""Redshift, BigQuery and Databricks, as far as stand-ins can show. None of this has met the real service."""

import pytest

from tests.support import vendors
from tests.support.files import fresh
from tests.support.vendors import utc

NOW, RECENT, OLD = "2024-03-10T12:00:00Z", utc("2024-03-10T11:30:00"), utc("2024-03-09T12:00:00")
FRESH, STALE = ("pass", 1800), ("fail", 86400)


@pytest.fixture
def redshift(monkeypatch):
    return vendors.redshift(monkeypatch)


@pytest.fixture
def databricks(monkeypatch):
    return vendors.databricks(monkeypatch)


@pytest.fixture
def bigquery(monkeypatch):
    with vendors.bigquery(monkeypatch) as vendor:
        yield vendor


@pytest.fixture
def check(files, dq):
    def run(vendor, **by_name):
        files.settings(dmf_schema=None, defaults={"platform": vendor.platform})
        files.write(*(fresh(**{"name": name, "entity": f"lake.raw.{name}", **keys}) for name, keys in by_name.items()))
        run.ran = dq("check", "--now", NOW)
        return run.ran.verdicts

    return run


@pytest.mark.parametrize("platform", ["redshift", "bigquery", "databricks"])
def test_columns(request, check, platform):
    vendor = request.getfixturevalue(platform)
    row = {"zoned": RECENT, "naive": "2024-03-10 20:30:00", "day": "2024-03-10", "region": "EU"}
    vendor.table("t", row, {"zoned": utc("2030-01-01"), "naive": "2030-01-01", "day": "2030-01-01", "region": "US"})
    one = {"entity": "lake.raw.t", "timezone": "Asia/Tokyo"}
    assert check(
        vendor,
        zoned={**one, "last_modified_field": "ZONED"},
        naive={**one, "last_modified_field": "naive"},
        day={**one, "last_modified_field": "day"},
        filtered={**one, "last_modified_field": "zoned", "filters": "region = 'US'"},
        broken={**one, "last_modified_field": "zoned", "filters": "nothing = 1"},
        absent={"last_modified_field": "zoned"},
    ) == {
        "zoned": FRESH,
        "naive": FRESH,
        "day": ("fail", 21 * 3600),
        "filtered": ("fail", None),
        "broken": ("error", None),
        "absent": ("error", None),
    }, check.ran.out


def test_redshifts_log(redshift, check):
    redshift.add("pg_namespace", 1, "raw")
    redshift.add("pg_user", 100, "loader")
    sound = {"kind": "COPY", "status": "success", "ending": "committed", "rows": 5, "user": 100}
    cases = {
        "loaded": {},
        "failed": {"status": "failed"},
        "undone": {"ending": "rolledback"},
        "idle": {"rows": 0},
        "vacuumed": {"kind": "UTILITY"},
        "system": {"user": 1},
        "emptied": {},
    }
    for oid, (name, differences) in enumerate(cases.items()):
        redshift.table(name, *([] if name == "emptied" else [{"id": 1}]))
        redshift.add("pg_class", oid, name, 1)
        for query, (at, one) in enumerate([(OLD, sound), (RECENT, sound | differences)], oid * 2):
            redshift.add("sys_query_detail", query, oid, "insert  ", one["rows"])
            redshift.add("sys_query_history", query, one["user"], query, one["kind"], one["status"], at)
            redshift.add("sys_transaction_history", query, one["ending"], at)
    redshift.table("silent", {"id": 1})
    loaded = {"entity": "lake.raw.loaded"}
    assert check(
        redshift,
        **{name: {} for name in cases},
        inserts={**loaded, "operation_types": ["INSERT"], "user_name": "LOADER"},
        deletes={**loaded, "operation_types": ["DELETE"]},
        silent={},
        beyond={"entity": "lake.raw.silent", "lookback_interval": "30 days"},
    ) == {
        **dict.fromkeys(cases, STALE),
        **dict.fromkeys(("loaded", "inserts"), FRESH),
        **dict.fromkeys(("emptied", "deletes", "silent"), ("fail", None)),
        "beyond": ("no_data", None),
    }, check.ran.out
    assert "SYSLOG ACCESS" in check.ran.results["silent"]["message"]


def test_bigquerys_metadata(bigquery, check):
    for name, partitions in {"loaded": [(9, OLD), (1, RECENT)], "old": [(9, OLD)], "emptied": [(0, RECENT)]}.items():
        bigquery.table(name)
        for number, (rows, at) in enumerate(partitions):
            bigquery.add("partitions", name, str(number), rows, at)
    bigquery.table("seen", kind="VIEW")
    assert check(bigquery, loaded={}, old={}, emptied={}, seen={}) == {
        "loaded": FRESH,
        "old": STALE,
        "emptied": ("fail", None),
        "seen": ("error", None),
    }, check.ran.out
    assert len(bigquery.statements) == 2


def test_bigquerys_log(bigquery, check):
    merged = {"inserted_row_count": 0, "updated_row_count": 2, "deleted_row_count": 0}
    cases = {
        "loaded": ("LOAD", None, "DONE", None, None),
        "merged": ("QUERY", "MERGE", "DONE", None, merged),
        "idle": ("QUERY", "MERGE", "DONE", None, merged | {"updated_row_count": 0}),
        "failed": ("LOAD", None, "DONE", {"reason": "invalid"}, None),
        "running": ("LOAD", None, "RUNNING", None, None),
        "altered": ("QUERY", "ALTER_TABLE", "DONE", None, None),
    }
    for name, job in cases.items():
        bigquery.table(name)
        bigquery.add("partitions", name, None, 1, RECENT)
        table = {"project_id": "lake", "dataset_id": "raw", "table_id": name}
        bigquery.add("jobs", OLD, OLD, "etl@example.com", *cases["loaded"][:4], table, None)
        bigquery.add("jobs", RECENT, RECENT, "etl@example.com", *job[:4], table, job[4])
        bigquery.add("jobs", RECENT, RECENT, "etl@example.com", *cases["loaded"][:4], table | {"dataset_id": "x"}, None)
    log = {"source_type": "audit_log"}
    assert check(
        bigquery,
        **dict.fromkeys(cases, log),
        inserts={**log, "entity": "lake.raw.merged", "operation_types": ["INSERT"], "user_name": "etl@example.com"},
    ) == {**dict.fromkeys([*cases, "inserts"], STALE), "loaded": FRESH, "merged": FRESH}, check.ran.out


@pytest.mark.parametrize("source", ["information_schema", "audit_log"])
def test_databricks_history(databricks, check, source):
    cases = {
        "loaded": ("WRITE", {"numOutputRows": "3"}),
        "whole_partitions": ("DELETE", {"numRemovedFiles": "2"}),
        "idle": ("MERGE", {"numTargetRowsInserted": "0", "numTargetRowsUpdated": "0", "numTargetRowsDeleted": "0"}),
        "no_partition": ("DELETE", {"numRemovedFiles": "0"}),
        "restored_as_is": ("RESTORE", {"numRestoredFiles": "0", "numRemovedFiles": "0"}),
        "optimized": ("OPTIMIZE", {"numAddedFiles": "1"}),
        "commented": ("SET TBLPROPERTIES", None),
        "emptied": ("TRUNCATE", None),
    }
    for name, (operation, metrics) in cases.items():
        databricks.table(name)
        databricks.add("detail", name, RECENT, int(name != "emptied"), 100)
        databricks.add("history", name, 0, OLD, "etl", "CREATE TABLE AS SELECT", {"numOutputRows": "9"})
        databricks.add("history", name, 1, RECENT, "etl", operation, metrics)
    assert check(databricks, **{name: {"source_type": source} for name in cases}) == {
        **dict.fromkeys(cases, STALE),
        **dict.fromkeys(("loaded", "whole_partitions"), FRESH),
        "emptied": ("fail", None),
    }, check.ran.out


def test_databricks_files(databricks, check):
    databricks.table("loaded", *({"_metadata": {"file_modification_time": at}} for at in (OLD, RECENT)))
    databricks.table("emptied")
    files = {"source_type": "file_metadata"}
    assert check(databricks, loaded=files, emptied=files) == {"loaded": FRESH, "emptied": ("fail", None)}


def test_an_outage_is_told_from_a_refusal(redshift, databricks):
    import redshift_connector
    from databricks.sql.exc import RequestError

    from airflow_dq_provider.adapters.connections import Connections
    from airflow_dq_provider.model.errors import ServiceError

    outages = [
        (redshift, redshift_connector.InterfaceError("communication error")),
        (redshift, redshift_connector.ProgrammingError({"C": "57P01", "M": "terminating connection"})),
        (databricks, RequestError("Error during request to server")),
    ]
    for vendor, outage in outages:
        engine = Connections().adapter(vendor.platform)
        for vendor.fault, retryable in ((outage, True), (None, False)):
            with pytest.raises(ServiceError) as failure:
                engine.query("SELECT * FROM lake.raw.absent")
            assert failure.value.retryable is retryable
