"""Real Airflow, in processes of its own."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass
class DagRun:
    state: str
    tasks: dict
    """Each task's state and number of tries."""
    summaries: dict
    log: str


class Airflow:
    def __init__(self, home, dags):
        self.home, self.dags = home, dags
        self("db", "migrate")

    def __call__(self, *arguments, check=True, **variables):
        environment = {
            **os.environ,
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.dags),
            **variables,
        }
        command = [str(Path(sys.executable).with_name("airflow")), *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240, check=False)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def run(self, dag_id, *arguments, conf=None, **variables):
        """``airflow dags test`` has exited with 0 for a failed run, so the outcome is read from its database."""
        done = self("dags", "test", dag_id, *arguments, "--conf", json.dumps(conf or {}), check=False, **variables)
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            found = database.execute(
                "SELECT run_id, state FROM dag_run WHERE dag_id = ? ORDER BY id DESC", [dag_id]
            ).fetchone()
            assert found, done.stdout + done.stderr
            own = "WHERE dag_id = ? AND run_id = ?", [dag_id, found[0]]
            tasks = database.execute(
                f"SELECT task_id, state, try_number FROM task_instance {own[0]}", own[1]
            ).fetchall()
            values = database.execute(
                f"SELECT task_id, value FROM xcom {own[0]} AND key = 'return_value'", own[1]
            ).fetchall()
        summaries = {task: _decoded(value) for task, value in values}
        return DagRun(
            found[1], {task: (state, tries) for task, state, tries in tasks}, summaries, done.stdout + done.stderr
        )


def _decoded(value):
    """An XCom may be JSON inside JSON, and what it holds may be text."""
    with suppress(json.JSONDecodeError):
        while isinstance(value, (str, bytes)):
            value = json.loads(value)
    return value
