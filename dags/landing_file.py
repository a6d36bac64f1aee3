"""Checks a CSV file that has landed, loads it into DuckDB and checks the table. It needs no account or connection.

To see it stop, trigger it with the path of your own copy of `landing/orders.csv`, with a row repeated. The database is
a temporary file, so these tasks must run on one machine.
"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from airflow.providers.common.compat.sdk import DAG, task

from airflow_dq_provider.operators import CheckAssertionsOperator

FILE = "{{ params.file }}"

with DAG(
    dag_id="landing_file",
    schedule=None,
    params={"file": "landing/orders.csv"},
    doc_md=__doc__,
    tags=["data-quality"],
):
    check_file = CheckAssertionsOperator(task_id="check_file", path="landing/file.yml", files={"orders_file": FILE})

    @task
    def load(file: str) -> dict[str, str]:
        """Your own load goes here. This one returns the path of a new database."""
        import duckdb

        database = Path(tempfile.mkdtemp(prefix="landing-file-"), "shop.duckdb")
        with duckdb.connect(database) as connection:
            connection.execute(
                "CREATE TABLE orders AS SELECT * FROM read_csv(?) WHERE status <> 'VOID'",
                [str(Path(__file__).parent / file)],
            )
        return {"database": str(database)}

    @task
    def remove_database(database: str) -> None:
        shutil.rmtree(Path(database).parent)

    loaded = load(FILE)
    check_table = CheckAssertionsOperator(
        task_id="check_table",
        path="landing/table.yml",
        files={"orders_file": FILE},
        conn_id="duckdb:///{{ ti.xcom_pull(task_ids='load').database }}",
    )

    check_file >> loaded >> check_table >> remove_database(loaded["database"]).as_teardown(setups=loaded)
