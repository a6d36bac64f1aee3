import json
import shutil
from pathlib import Path

import pytest

from tests.support.account import ddl
from tests.support.airflow import Airflow
from tests.support.files import metric, query, volume

pytestmark = pytest.mark.slow


def test_each_ending(shop, files, dq, tmp_path, tmp_path_factory):
    shutil.copy(Path(__file__).with_name("dag.py"), tmp_path)
    files.write(
        volume(),
        metric(name="nulls", owner="finance", runbook="https://example.com/nulls"),
        metric(name="warned", severity="warn"),
        query("SELECT 1/0", name="broken"),
        volume(name="applied", entity="shop.core.customers"),
    )
    dq.apply("--select", "applied")
    shop.measure()
    transport = json.dumps({"type": "file", "log_file_path": str(tmp_path / "lineage.json"), "append": True})
    with shop.watching() as sent:
        run = Airflow(tmp_path_factory.mktemp("home"), tmp_path).run(
            "endings", AIRFLOW__OPENLINEAGE__TRANSPORT=transport
        )

    assert run.tasks == {
        "passes": ("success", 1),
        "bad_data": ("failed", 1),
        "deferred": ("failed", 1),
        "fault": ("failed", 2),
        "bad_files": ("failed", 1),
        "dry_run": ("success", 1),
        "gate": ("success", 1),
        "never_fresh": ("skipped", 1),
    }, run.log
    assert ddl(sent) == []
    assert run.summaries["dry_run"]["changes"] == {"schedule": 1, "attach": 1}
    assert [one["name"] for one in run.summaries["bad_data"]["newly_failing"]] == ["nulls"]
    assert run.summaries["deferred"]["counts"] == {"pass": 1, "fail": 1, "no_data": 0, "learning": 0, "error": 1}
    assert run.summaries["gate"]["counts"]["pass"] == 1
    for secret in (
        shop.datahub.token,
        json.loads(shop.sandbox.environment["AIRFLOW_CONN_SNOWFLAKE_DEFAULT"])["password"],
    ):
        assert secret not in json.dumps(run.summaries)

    events = map(json.loads, (tmp_path / "lineage.json").read_text().splitlines())
    (failed,) = (e for e in events if (e["job"]["name"], e["eventType"]) == ("endings.bad_data", "FAIL"))
    (dataset,) = failed["inputs"]
    (assertion,) = dataset["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert (dataset["name"], dataset["namespace"].split(":")[0]) == ("SHOP.CORE.ORDERS", "snowflake")
    assert (assertion["name"], assertion["column"], assertion["success"], assertion["actual"]) == (
        "nulls",
        "AMOUNT",
        False,
        "1",
    )
