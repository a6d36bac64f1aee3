"""Keeps Snowflake's DMFs and DataHub in step with the assertion files, and reports what the DMFs measured.

When an assertion starts failing or recovers, the last task alerts the routes in `dq.yml`.

To run it on other files, trigger it with `{"path": "my_checks", "dmf_schema": "governance.dq"}`.
"""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

from airflow.providers.common.compat.sdk import DAG, task

from airflow_dq_provider.operators import (
    ApplyDmfsOperator,
    CompileAssertionsOperator,
    PollDmfResultsOperator,
    RegisterAssertionsOperator,
)

with DAG(
    dag_id="nightly_dmf_sync",
    schedule="0 6 * * *",  # An hour after the DMFs of shop/dq.yml run.
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=1,
    params={"path": "shop", "dmf_schema": ""},  # An empty dmf_schema leaves the one in dq.yml.
    default_args={
        "path": "{{ params.path }}",
        "dmf_schema": "{{ params.dmf_schema }}",
        "retries": 2,
        "retry_delay": timedelta(minutes=5),
    },
    doc_md=__doc__,
    tags=["data-quality"],
):
    compile_assertions = CompileAssertionsOperator(task_id="compile")
    apply_dmfs = ApplyDmfsOperator(task_id="apply")
    register = RegisterAssertionsOperator(task_id="register")
    poll_results = PollDmfResultsOperator(
        task_id="poll", explain=True, datahub_conn_id="datahub_rest_default", trigger_rule="all_done"
    )

    @task
    def in_step() -> None:
        """Runs only if all the others succeeded, and so gives the run its state."""

    # Results are read even after a failure, so one broken table hides no other's.
    compile_assertions >> apply_dmfs >> register >> poll_results
    [register, poll_results] >> in_step()
