"""Loads that announce themselves to DataHub, and freshness that reads their word."""

from datetime import datetime, timedelta, timezone

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from airflow_dq_provider.datahub.operations import operation
from airflow_dq_provider.hooks import DataHubHook
from airflow_dq_provider.operators import ReportOperationOperator
from tests.support import outside
from tests.support.files import ORDERS, ORDERS_URN, fresh
from tests.support.tasks import context


def ago(**time):
    return datetime.now(timezone.utc) - timedelta(**time)


@pytest.mark.parametrize(
    ("reported", "keys", "status"),
    [
        ({}, {}, "pass"),
        ({"custom_operation_type": "dbt"}, {}, "pass"),
        ({"operation_type": "alter"}, {}, "fail"),
        ({"operation_type": "ALTER"}, {"operation_types": ["ALTER"]}, "pass"),
        ({"rows": 0}, {}, "fail"),
        ({"occurred_at": ago(hours=2)}, {}, "fail"),
        ({"occurred_at": ago(days=-1)}, {}, "fail"),
        ({"operation_type": "DELETE"}, {"operation_types": ["INSERT"]}, "fail"),
        ({}, {"custom_operation_types": ['a "b"']}, "fail"),
        ({"custom_operation_type": 'a "b"'}, {"custom_operation_types": ['a "b"']}, "pass"),
        ({"custom_operation_type": "x"}, {"operation_types": ["CUSTOM"], "custom_operation_types": ["dbt"]}, "fail"),
        ({}, {"operation_types": ["INSERT"], "custom_operation_types": ["dbt"]}, "pass"),
    ],
)
def test_which_operations_count(account, files, dq, reported, keys, status):
    files.settings(dmf_schema=None)
    files.write(fresh(source_type="datahub_operation", **keys))
    DataHubHook().report_operation(ORDERS, **reported)
    assert dq("check").verdicts["fresh"][0] == status
    assert account.snowflake.statements == []


def test_any_platform_that_datahub_knows_can_be_watched(account, files, dq):
    topic = "urn:li:dataset:(urn:li:dataPlatform:kafka,orders,PROD)"
    files.write(fresh(entity=topic, source_type="datahub_operation"))
    assert f"DataHub does not know {topic}" in dq("check", status=1).results["fresh"]["message"]
    DataHubHook().report_operation(topic)
    dq("check", status=0)


def test_the_operator_reports_once_however_often_it_is_tried(account):
    from datahub.metadata.schema_classes import OperationClass

    arguments = {
        "operation_type": "update",
        "source_type": "DATA_PLATFORM",
        "occurred_at": "2024-03-10T12:00Z",
        "rows": "7",
    }
    for _ in range(2):
        assert ReportOperationOperator(task_id="a", entity=ORDERS.upper(), **arguments).execute(context()) == ORDERS_URN
    (one,) = outside.datahub_graph(account).get_timeseries_values(ORDERS_URN, OperationClass, {})
    assert (one.operationType, one.sourceType, one.numAffectedRows) == ("UPDATE", "DATA_PLATFORM", 7)
    assert one.lastUpdatedTimestamp == 1710072000000


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"operation_type": "INSRT"}, "Did you mean 'INSERT'"),
        ({"operation_type": "CUSTOM"}, "custom_operation_type"),
        ({"rows": -1}, "not a count"),
        ({"occurred_at": "yesterday"}, "not a time"),
        ({"entity": "orders"}, "names no table"),
    ],
)
def test_bad_arguments_fail_without_a_retry(account, arguments, said):
    with pytest.raises(AirflowFailException, match=said):
        ReportOperationOperator(task_id="a", **{"entity": ORDERS, **arguments}).execute(context())
    assert account.datahub.proposals == []


def test_a_load_is_found_behind_many_runs_that_wrote_nothing(account, files, dq):
    files.settings(dmf_schema=None)
    files.write(fresh(source_type="datahub_operation"))
    hook = DataHubHook()
    hook.report_operation(ORDERS, rows=5, occurred_at=ago(minutes=30))
    hook._client.emit([operation(ORDERS_URN, ago(seconds=seconds), rows=0) for seconds in range(101)])
    assert dq("check").verdicts == {"fresh": ("pass", pytest.approx(1800, abs=60))}


@pytest.mark.parametrize(
    ("dataset", "errors"),
    [
        ("x", []),
        ([], []),
        ({"exists": True, "operationType": [None]}, []),
        ({"exists": True, "operationType": 7}, []),
        ({"exists": True, "operationType": [{"numAffectedRows": 1}]}, []),
        ({"exists": True, "operationType": [{"numAffectedRows": 1, "lastUpdatedTimestamp": "soon"}]}, []),
        ({"exists": True, "operationType": None}, [{"message": "Unauthorized", "path": ["d1", "operationType"]}]),
    ],
    ids=str,
)
def test_a_bad_answer_for_one_dataset_is_the_error_of_that_one_alone(account, files, dq, dataset, errors):
    files.settings(dmf_schema=None)
    files.write(*(fresh(name=name, entity=f"a.b.{name}", source_type="datahub_operation") for name in ("good", "bad")))
    load = {"lastUpdatedTimestamp": int(ago(minutes=1).timestamp() * 1000), "numAffectedRows": 3}
    account.datahub.fail({"data": {"d0": {"exists": True, "operationType": [load]}, "d1": dataset}, "errors": errors})
    results = dq("check").results
    assert (results["good"]["status"], results["bad"]["status"]) == ("pass", "error")
    assert ("Unauthorized" if errors else "malformed operations") in results["bad"]["message"]
