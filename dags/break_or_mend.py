"""Shows a failure from start to end. It runs only on the sandbox.

Trigger it once, and it makes one customer's newest amounts negative. The check then fails, and sends an alert that says
where the bad rows gather. Trigger it again, and it changes them back. The check passes, and a second alert says so.
"""

from __future__ import annotations

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

from airflow_dq_provider.operators import CheckAssertionsOperator

RUN_DMFS = "CALL sandbox.dq.run_dmfs()"
FLIP_SIGNS = """
    UPDATE shop.core.orders SET amount = -amount
    WHERE customer_id = 3 AND ordered_on > (SELECT DATEADD(day, -21, MAX(ordered_on)) FROM shop.core.orders)
"""

with DAG(dag_id="break_or_mend", schedule=None, max_active_runs=1, doc_md=__doc__, tags=["data-quality"]):
    # A real account has no such procedure, so there the task fails before it changes anything.
    flip_signs = SQLExecuteQueryOperator(
        task_id="flip_signs", conn_id="snowflake_default", sql=[RUN_DMFS, FLIP_SIGNS, RUN_DMFS], autocommit=True
    )

    check_orders = CheckAssertionsOperator(
        task_id="check_orders", path="shop", select="orders", explain=True, datahub_conn_id="datahub_rest_default"
    )

    flip_signs >> check_orders
