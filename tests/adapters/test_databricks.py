"""Databricks, as far as its own hook and local Spark can show. None of this has met the real service."""

import os
import threading
from datetime import date, datetime, timezone

import pyarrow as pa
import pytest

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.model.errors import CancelledError, ServiceError
from tests.adapters.conftest import Project
from tests.support.engines.databricks import Databricks
from tests.support.files import fresh, volume

pytestmark = pytest.mark.spark
NOW, FRESH, STALE = ("--now", "2024-03-10T12:00:00Z"), ("pass", 1800), ("fail", 86400)
RECENT, OLD = datetime(2024, 3, 10, 11, 30, tzinfo=timezone.utc), datetime(2024, 3, 9, 12, tzinfo=timezone.utc)
LATER = datetime(2030, 1, 1, tzinfo=timezone.utc)
EVENTS = pa.table(
    {
        "zoned": [RECENT, LATER],
        "naive": [datetime.fromisoformat("2024-03-10 20:30"), LATER.replace(tzinfo=None)],
        "day": [date(2024, 3, 10), LATER.date()],
        "region": ["EU", "US"],
    }
)


@pytest.fixture(scope="module")
def lake(tmp_path_factory, request):
    tables = {("lake", "raw", "events"): EVENTS, ("lake", "raw", "emptied"): EVENTS.slice(0, 0)}
    with Databricks(tmp_path_factory.mktemp("engine"), request) as engine:
        yield Project(engine, tables, tmp_path_factory.mktemp("project"))


@pytest.fixture
def warehouse(lake):
    yield lake.engine.warehouse
    lake.engine.warehouse.answers, lake.engine.warehouse.fault = {}, None


def check(lake, **by_name):
    entries = (fresh(**{"name": name, "entity": f"lake.raw.{name}", **keys}) for name, keys in by_name.items())
    return lake.check(*entries, flags=NOW).verdicts


def test_columns(lake):
    one = {"entity": "lake.raw.events", "timezone": "Asia/Tokyo"}
    assert check(
        lake,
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
    }


@pytest.mark.parametrize("source", ["information_schema", "audit_log"])
def test_history(lake, warehouse, source):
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
    columns = ("version", "timestamp", "userName", "operation", "operationMetrics")
    for name, latest in cases.items():
        versions = [(1, RECENT, "etl", *latest), (0, OLD, "etl", "CREATE TABLE AS SELECT", [("numOutputRows", "9")])]
        table = f"`lake`.`raw`.`{name}`"
        warehouse.answers |= {
            f"DESCRIBE TABLE {table}": [{"col_name": "id", "data_type": "bigint"}],
            f"DESCRIBE DETAIL {table}": [{"lastModified": RECENT, "numFiles": int(name != "emptied")}],
            f"DESCRIBE HISTORY {table} LIMIT 1000": [dict(zip(columns, one, strict=True)) for one in versions],
        }
    assert check(lake, **{name: {"source_type": source} for name in cases}) == {
        **dict.fromkeys(cases, STALE),
        **dict.fromkeys(("loaded", "whole_partitions"), FRESH),
        "emptied": ("fail", None),
    }


def test_file_times(lake):
    for file in lake.engine.folder.glob("*/rows.parquet"):
        os.utime(file, (RECENT.timestamp(),) * 2)
    files = {"source_type": "file_metadata"}
    assert check(lake, events=files, emptied=files) == {"events": FRESH, "emptied": ("fail", None)}


def test_hive_metastore_needs_no_information_schema(lake):
    assert lake.check(volume(entity="HIVE_METASTORE.raw.Events")).verdicts == {"volume": ("pass", 2)}


def test_a_session_has_our_zone_tag_and_time_limit_beside_the_connections_own_settings(lake, warehouse):
    with lake.adapter(query_timeout="5 minutes") as adapter:
        adapter.query("SELECT 1")
    assert warehouse.logins[-1]["_socket_timeout"] == 301
    assert warehouse.logins[-1]["session_configuration"] == {
        "timezone": "UTC",
        "ansi_mode": "true",
        "statement_timeout": "301",
        "QUERY_TAGS": "team:sales,app:airflow-dq,project:contract,task:dag.task",
    }


def test_a_query_is_cancelled_through_its_cursor(lake, warehouse):
    before = warehouse.cancelled
    with lake.adapter() as adapter:
        adapter.query("SELECT 1")
        threading.Timer(0.5, adapter.cancel).start()
        with pytest.raises(CancelledError):
            adapter.query(lake.engine.endless)
    assert warehouse.cancelled > before


def test_an_outage_is_told_from_a_refusal(warehouse):
    from databricks.sql.exc import RequestError, ServerOperationError

    adapter = Connections().adapter("databricks")
    for warehouse.fault, retryable in (
        (RequestError("Error during request to server"), True),
        (ServerOperationError("Query could not be scheduled: HTTP Response code: 503. SQLSTATE: XX000"), True),
        (ServerOperationError("[INSUFFICIENT_PERMISSIONS] User does not have SELECT. SQLSTATE: 42501"), False),
        (None, False),
    ):
        with pytest.raises(ServiceError) as failure:
            adapter.query("SELECT * FROM raw.absent")
        assert failure.value.retryable is retryable


def test_a_table_that_may_not_be_read_says_why(lake, warehouse):
    from databricks.sql.exc import ServerOperationError

    warehouse.fault = ServerOperationError("[INSUFFICIENT_PERMISSIONS] User does not have USE SCHEMA. SQLSTATE: 42501")
    result = lake.check(volume(entity="lake.raw.events"), status=3).results["volume"]
    assert "USE SCHEMA" in result["message"]
