"""Airflow 3's own components, each in a process of its own and on loopback."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import requests

_AIRFLOW = Path(sys.executable).with_name("airflow")
COMPONENTS = {
    "api-server": (),
    "dag-processor": (),
    "scheduler": ("--skip-serve-logs",),
    "triggerer": ("--skip-serve-logs",),
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Stack:
    """Use it in a ``with`` block, which starts ``components`` and ends whatever is running."""

    def __init__(self, home, dags, components=tuple(COMPONENTS), **variables):
        self.home, self.components, port = Path(home), components, free_port()
        self.url = f"http://127.0.0.1:{port}"
        settings = {
            "API__HOST": "127.0.0.1",
            "API__PORT": port,
            "API__BASE_URL": self.url,
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "CORE__DAGS_FOLDER": dags,
            "CORE__LOAD_EXAMPLES": False,
            "CORE__PARALLELISM": 2,
            "LOGGING__LOGGING_LEVEL": "INFO",  # A command that ran in this process will have raised it.
            "DAG_PROCESSOR__PARSING_PROCESSES": 1,
            "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 600,
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.5,
            # How long the triggers of a triggerer that was killed wait for another.
            "TRIGGERER__JOB_HEARTBEAT_SEC": 1,
            "TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": 8,
        }
        own = {f"AIRFLOW__{name}": str(value) for name, value in settings.items()}
        self.environment = {**os.environ, "AIRFLOW_HOME": str(self.home), **own, **variables}
        self._processes = {}
        self._token = None

    def __enter__(self):
        self.home.mkdir(parents=True, exist_ok=True)
        try:
            self.prepare()
            for name in self.components:
                self.start(name)
            self.until(self._is_up, "the API server answers")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in list(self._processes):
            self.kill(name)

    def prepare(self):
        done = subprocess.run([_AIRFLOW, "db", "migrate"], env=self.environment, capture_output=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        self.rows("PRAGMA journal_mode=WAL")

    def command_line(self, name):
        return [_AIRFLOW, name, *COMPONENTS[name]]

    def start(self, name):
        with (self.home / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                self.command_line(name),
                env=self.environment,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def _signal(self, name, number):
        """To everything that it started too."""
        with suppress(psutil.NoSuchProcess):
            own = psutil.Process(self._processes[name].pid)
            for process in (own, *own.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)

    def kill(self, name):
        """Without a chance to tidy up."""
        self._signal(name, signal.SIGKILL)
        process = self._processes.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def freeze(self, name, seconds):
        self._signal(name, signal.SIGSTOP)
        time.sleep(seconds)
        self._signal(name, signal.SIGCONT)

    def log(self, name):
        return (self.home / f"{name}.log").read_text(errors="replace")

    def task_logs(self):
        return "\n".join(file.read_text() for file in sorted(self.home.glob("logs/dag_id=*/**/*.log")))

    def until(self, condition, what, seconds=240):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            dead = [name for name, process in self._processes.items() if process.poll() is not None]
            if dead or time.monotonic() > deadline:
                tails = "\n".join(f"--- {name}\n{self.log(name)[-3000:]}" for name in dead or self._processes)
                raise AssertionError(f"Gave up waiting until {what}.\n{tails}\n{self.task_logs()[-6000:]}")
            time.sleep(0.25)
        return found

    def _is_up(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/api/v2/monitor/health", timeout=30).ok
        return False

    def password_of(self, user):
        return json.loads((self.home / "simple_auth_manager_passwords.json.generated").read_text())[user]

    @property
    def password(self):
        return self.password_of("admin")

    def token_of(self, user):
        login = {"username": user, "password": self.password_of(user)}
        return requests.post(f"{self.url}/auth/token", json=login, timeout=60).json()["access_token"]

    @property
    def token(self):
        if self._token is None:
            self._token = self.token_of("admin")
        return self._token

    def api(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        response = requests.request(method, f"{self.url}/api/v2{path}", json=body, headers=headers, timeout=60)
        assert response.ok, response.text
        return response.json()

    def rows(self, sql, *values):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            return database.execute(sql, values).fetchall()

    def unpause(self, dag_id):
        self.until(lambda: self.rows("SELECT 1 FROM serialized_dag WHERE dag_id = ?", dag_id), f"{dag_id} is parsed")
        self.api("PATCH", f"/dags/{dag_id}", {"is_paused": False})

    def trigger(self, dag_id, **members):
        self.unpause(dag_id)
        return self.api("POST", f"/dags/{dag_id}/dagRuns", {"logical_date": None, **members})["dag_run_id"]

    def tasks(self, dag_id, run_id):
        """Each task's state and number of tries."""
        found = self.rows(
            "SELECT task_id, state, try_number FROM task_instance WHERE dag_id = ? AND run_id = ?", dag_id, run_id
        )
        return {task: (state, tries) for task, state, tries in found}

    def runs(self, dag_id):
        return dict(self.rows("SELECT run_id, state FROM dag_run WHERE dag_id = ? ORDER BY id", dag_id))

    def finished(self, dag_id, run_id):
        """Waits for the run to end, and gives its state."""
        self.until(lambda: self.runs(dag_id)[run_id] in ("success", "failed"), f"{dag_id} has ended")
        return self.runs(dag_id)[run_id]
