"""The operators and the sensor on files and on PostgreSQL."""

import json
import threading
from datetime import datetime, timezone

import psycopg
import pytest
from airflow.providers.common.compat.sdk import DAG, AirflowFailException

from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.operators import CheckAssertionsOperator
from airflow_dq_provider.sensors import FreshnessSensor
from tests.support.files import metric, query, volume
from tests.support.tasks import context, to_the_end
from tests.support.waiting import eventually

TABLE = "postgres.public.loads"
NOT_NULL = {"entity": "landing", "use": "not_null", "field": "id", "id": "landed"}


@pytest.fixture
def execute(postgres, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_ORDERS_DB", json.dumps(postgres))
    with psycopg.connect(
        host="127.0.0.1", port=postgres["port"], user="dq", dbname="postgres", autocommit=True
    ) as session:
        session.execute("DROP TABLE IF EXISTS loads; CREATE TABLE loads AS SELECT 1 AS id, NOW() AS at")
        yield session.execute


def on_postgres(*entries, **arguments):
    assertions = [{"entity": TABLE, **entry} for entry in entries]
    return CheckAssertionsOperator(
        task_id="task", assertions=assertions, conn_id="orders_db", platform="postgres", **arguments
    )


def test_inline_assertions_and_files_are_templated_and_paths_are_from_the_dags_folder(tmp_path):
    (tmp_path / "2024-03-01.csv").write_text("id,day\n1,2024-03-01\n,2024-02-29\n")
    with DAG("dag") as dag:
        entries = [NOT_NULL | {"filters": "day = '{{ ds }}'"}]
        task = CheckAssertionsOperator(task_id="task", assertions=entries, files={"landing": "{{ ds }}.csv"})
    dag.fileloc = str(tmp_path / "dag.py")
    task.render_template_fields({"ds": "2024-03-01"})
    assert task.execute(context())["counts"]["pass"] == 1


def test_a_file_that_has_not_landed_is_no_pass(tmp_path):
    task = CheckAssertionsOperator(task_id="task", assertions=[NOT_NULL], files={"landing": f"{tmp_path}/*.csv"})
    with pytest.raises((AirflowFailException, ServiceError), match=r"\*\.csv"):
        task.execute(context())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "path"),
        ({"path": "checks", "assertions": [NOT_NULL]}, "Leave one out"),
        ({"assertions": []}, "an entry for each"),
    ],
)
def test_either_a_path_or_assertions_is_needed(arguments, words):
    with pytest.raises(AirflowFailException, match=words):
        CheckAssertionsOperator(task_id="task", **arguments).execute(context())


def test_a_deferrable_check_on_postgres_runs_in_its_task(execute):
    assert on_postgres(volume(), deferrable=True).execute(context())["counts"]["pass"] == 1


def test_a_killed_task_leaves_no_query_on_the_server(execute):
    task = on_postgres(query("SELECT COUNT(*) FROM pg_sleep(600)"), project="shop")

    def sleeping():
        return execute("SELECT application_name FROM pg_stat_activity WHERE wait_event = 'PgSleep'").fetchall()

    seen = []
    kill = threading.Thread(target=lambda: (seen.extend(eventually(sleeping, bool, 30)), task.on_kill()))
    kill.start()
    with pytest.raises(ServiceError, match="cancel"):
        task.execute(context())
    kill.join()
    assert (seen, sleeping()) == ([(f"airflow-dq shop {task.dag_id}.task",)], [])


def test_results_go_to_datahub_and_openlineage_under_each_platforms_dataset(account, execute, postgres, tmp_path):
    (file := tmp_path / "landing.csv").write_text("id\n1\n")
    entries = NOT_NULL, metric("null_count", "ID", id="loaded")
    task = on_postgres(*entries, files={"landing": str(file)}, datahub_conn_id="datahub_rest_default", project="shop")
    task.execute(context())
    assert [account.events(one)[0]["asserteeUrn"] for one in ("landed", "loaded")] == [
        "urn:li:dataset:(urn:li:dataPlatform:duckdb,landing,PROD)",
        f"urn:li:dataset:(urn:li:dataPlatform:postgres,{TABLE},PROD)",
    ]
    inputs = task.get_openlineage_facets_on_complete(None).inputs
    assert [(one.namespace, one.name) for one in inputs] == [
        ("file", str(file)),
        (f"postgres://127.0.0.1:{postgres['port']}", TABLE),
    ]
    assert [one.inputFacets["dataQualityAssertions"].assertions[0].column for one in inputs] == ["id", "id"]


def test_a_deferred_sensor_waits_for_a_file_to_become_fresh(files):
    files.settings(dmf_schema=None, files={"landing": "*.csv"})
    files.write({"entity": "landing", "type": "freshness", "last_modified_field": "at", "lookback_interval": "1 hour"})
    files.text("at\n2020-01-01 00:00:00\n", "old.csv")
    made = []

    def make():
        made.append(FreshnessSensor(task_id="task", path=files.folder, deferrable=True, poke_interval=0.05))
        made[-1].defer = lambda defer=made[-1].defer, **arguments: (land(), defer(**arguments))
        return made[-1]

    def land():
        files.text(f"at\n{datetime.now(timezone.utc):%Y-%m-%d %H:%M:%S}\n", "new.csv")

    to_the_end(make, context())
    assert len(made) == 2


def test_a_password_is_never_stored_with_a_deferred_task(execute, postgres):
    execute("UPDATE loads SET at = '2020-01-01'")
    sensor = FreshnessSensor(
        task_id="task",
        entity=TABLE,
        last_modified_field="at",
        lookback_interval="1 hour",
        conn_id=f"postgresql://dq:hunter2@127.0.0.1:{postgres['port']}/postgres",
        deferrable=True,
    )
    with pytest.raises(AirflowFailException, match="Use an Airflow connection's id") as refusal:
        sensor.execute(context())
    assert "hunter2" not in str(refusal.value)
