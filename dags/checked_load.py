"""Checks one day's orders inside the pipeline, and goes on only if they are sound."""

from __future__ import annotations

from datetime import datetime, timezone

from airflow.providers.common.compat.sdk import DAG, task

from airflow_dq_provider.operators import CheckAssertionsOperator

with DAG(
    dag_id="checked_load",
    schedule="@daily",
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    doc_md=__doc__,
    tags=["data-quality"],
):
    check_orders = CheckAssertionsOperator(
        task_id="check_orders",
        path="shop",
        select="orders",
        exclude="a plausible number of orders",  # That one is about the whole table.
        partition="ordered_on = '{{ ds }}'",
        datahub_conn_id="datahub_rest_default",
        explain=True,
        deferrable=True,
        retries=1,
    )

    @task
    def build_report() -> None:
        """Your own work goes here."""

    check_orders >> build_report()
