"""Lets the good orders go on, and sets the bad ones aside, in place of holding them all back.

Each row of `shop.core.orders_bad` lists the assertions that it broke, in the column `dq_failed`.
"""

from __future__ import annotations

from airflow.providers.common.compat.sdk import DAG, task

from airflow_dq_provider.operators import QuarantineOperator

with DAG(dag_id="split_orders", schedule=None, doc_md=__doc__, tags=["data-quality"]):
    split = QuarantineOperator(
        task_id="split", path="shop", select="orders", good="shop.core.orders_good", bad="shop.core.orders_bad"
    )

    @task
    def use_good_orders() -> None:
        """Your own work goes here, and reads `shop.core.orders_good`."""

    split >> use_good_orders()
