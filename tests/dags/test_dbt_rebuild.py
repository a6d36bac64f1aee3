"""The example DAG for dbt, run by Airflow on the sandbox."""

import os
import shutil
import sys

import pytest

from tests.support.airflow import Airflow
from tests.support.files import ROOT

pytestmark = pytest.mark.slow
SENT, BIG = "shop.core.sent_orders", "shop.core.big_orders"


def test_rebuilt_tables_get_their_dmfs_back_and_only_a_sound_build_is_reported(account, tmp_path):
    shutil.copytree(ROOT / "dags" / "dbt_shop", (dags := tmp_path / "dags") / "dbt_shop")
    shutil.copy(ROOT / "dags" / "dbt_rebuild.py", dags)
    (tmp_path / "dbt").write_text(
        f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m tests.support.dbt_stand_in "$@"'
    )
    (tmp_path / "dbt").chmod(0o755)
    airflow, path = Airflow(tmp_path / "airflow", dags), f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    account.load(str(ROOT / "dags" / "shop" / "load.sql"))

    def operations(table):
        return len(
            account.datahub.timeseries(f"urn:li:dataset:(urn:li:dataPlatform:snowflake,{table},PROD)", "operation")
        )

    first = airflow.run("dbt_rebuild", PATH=path)
    assert first.state == "success", first.log
    assert first.summaries["gate"]["counts"]["pass"] == 4
    sent, big = account.associations(SENT), account.associations(BIG)
    assert (len(sent), len(big), operations(SENT), operations(BIG)) == (3, 1, 1, 1)

    # One model now fails to build, and the other is built with an order whose customer nobody knows.
    (dags / "dbt_shop" / "models" / "big_orders.sql").write_text("select nothing from nowhere")
    account.execute("UPDATE shop.core.orders SET customer_id = 9 WHERE id = 101")
    second = airflow.run("dbt_rebuild", PATH=path)
    states = {task: state for task, (state, _) in second.tasks.items()}
    assert (second.state, states["build"], states["restore_dmfs"], states["gate"]) == (
        "failed",
        "failed",
        "success",
        "failed",
    )
    assert {key: count for key, count in second.summaries["gate"]["counts"].items() if count} == {"pass": 2, "fail": 1}
    restored = account.associations(SENT)
    assert restored.keys() == sent.keys()
    assert set(restored.values()).isdisjoint(sent.values())
    assert (account.associations(BIG), operations(SENT)) == (big, 1)
