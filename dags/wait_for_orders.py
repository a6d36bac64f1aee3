"""Loads the daily totals once the orders have changed, without holding a worker. If they never do, on-call is told.

Set up the connection `smtp_default` for the mail, or put any other of Airflow's notifiers in its place.
"""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.smtp.notifications.smtp import SmtpNotifier

from airflow_dq_provider.notifications import ReportOperationNotifier
from airflow_dq_provider.sensors import FreshnessSensor

with DAG(
    dag_id="wait_for_orders",
    schedule="@daily",
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    doc_md=__doc__,
    tags=["data-quality"],
):
    orders_have_changed = FreshnessSensor(
        task_id="orders_have_changed",
        entity="shop.core.orders",
        last_modified_field="loaded_at",
        changed_after="{{ data_interval_end }}",
        datahub_conn_id="datahub_rest_default",
        deferrable=True,
        retries=1,
        poke_interval=timedelta(seconds=15),
        timeout=timedelta(hours=6),
        on_failure_callback=SmtpNotifier(
            from_email="airflow@example.com",
            to="on-call@example.com",
            subject="{{ dag.dag_id }} is held back",
            html_content="<pre>{{ exception | e }}</pre>",
        ),
    )

    load_totals = SQLExecuteQueryOperator(
        task_id="load_totals",
        conn_id="snowflake_default",
        sql="""
            CREATE OR REPLACE TABLE shop.core.daily_totals AS
            SELECT ordered_on, SUM(amount) AS total FROM shop.core.orders GROUP BY ordered_on
        """,
        # Whoever waits for the totals can now use the source datahub_operation.
        on_success_callback=ReportOperationNotifier(entity="shop.core.daily_totals", operation_type="CREATE"),
    )

    orders_have_changed >> load_totals
