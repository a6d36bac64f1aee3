"""Builds with dbt, puts back the DMFs that `CREATE OR REPLACE` dropped, waits for them to pass, and tells DataHub.

The assertions are the dbt project's own tests. It needs `dbt` with dbt-snowflake on the PATH, the variables that
`dbt_shop/profiles.yml` names, and a folder that the tasks share. To build a part, trigger it with
`{"select": "big_orders"}`.
"""

from __future__ import annotations

import json
from datetime import datetime, timezone
from pathlib import Path

from airflow.providers.common.compat.sdk import DAG, task

from airflow_dq_provider.operators import ApplyDmfsOperator, PollDmfResultsOperator, ReportOperationOperator

PROJECT = Path(__file__).parent / "dbt_shop"

with DAG(
    dag_id="dbt_rebuild",
    schedule=None,
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=1,
    params={"select": "dbt_shop"},
    doc_md=__doc__,
    tags=["data-quality"],
):

    @task.bash(cwd=str(PROJECT), env={"MODELS": "{{ params.select }}"}, append_env=True, do_xcom_push=False)
    def build() -> str:
        return 'rm -f target/run_results.json && dbt run --select "$MODELS"'

    @task(trigger_rule="all_done")  # A run that fails half-way has still replaced some tables.
    def built() -> list[dict]:
        """The tables and views in run_results.json that dbt built."""
        results = json.loads((PROJECT / "target" / "run_results.json").read_bytes())["results"]
        manifest = json.loads((PROJECT / "target" / "manifest.json").read_bytes())
        models = []
        for key in (one["unique_id"] for one in results if one["status"] == "success"):
            if (node := manifest["nodes"][key])["resource_type"] == "model" and node["relation_name"]:
                tested = any(child.startswith("test.") for child in manifest["child_map"][key])
                checked = tested or node["config"]["contract"]["enforced"]
                models.append({"name": node["name"], "table": node["relation_name"], "checked": checked})
        return models

    @task.bash(cwd=str(PROJECT), do_xcom_push=False)
    def compile_tests() -> str:
        """`dbt run` compiles no test, and those that are not our own assertions run from their compiled SQL."""
        return "dbt --quiet compile --select resource_type:test"

    @task.short_circuit(ignore_downstream_trigger_rules=False)
    def to_check(models: list[dict]) -> list[str]:
        """Selecting a model without tests is an error, and selecting nothing would mean the whole project."""
        return [f"tag:dbt_model:{model['name']}" for model in models if model["checked"]]

    @task
    def tables(models: list[dict]) -> list[str]:
        return [model["table"] for model in models]

    dbt_run, models = build(), built()
    selection = to_check(models)
    checks = {"path": str(PROJECT), "from_format": "dbt", "select": selection}
    restore_dmfs = ApplyDmfsOperator(task_id="restore_dmfs", allow_missing=True, **checks)
    gate = PollDmfResultsOperator(
        task_id="gate",
        wait=True,
        timeout="15m",
        deferrable=True,
        retries=1,
        datahub_conn_id="datahub_rest_default",
        **checks,
    )
    report = ReportOperationOperator.partial(
        task_id="report",
        operation_type="CUSTOM",
        custom_operation_type="dbt_run",
        trigger_rule="none_failed",
        do_xcom_push=False,
    ).expand(entity=tables(models))

    dbt_run >> models
    selection >> compile_tests() >> restore_dmfs >> gate
    [dbt_run, gate] >> report
