"""``make airflow``, and the advice that it prints."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from tests.support.files import ROOT
from tests.support.tasks import needs_airflow_3
from tests.support.waiting import eventually

pytestmark = [needs_airflow_3, pytest.mark.slow, pytest.mark.timeout(900)]


class Examples:
    """The running examples, known only by what they have printed."""

    def __init__(self, terminal):
        self.terminal = terminal
        printed = eventually(terminal.read_text, lambda text: re.search(r"Ctrl-C stops|make.*Error", text), 500, 0.5)
        assert "Ctrl-C stops" in printed, printed
        self.steps = re.findall(r"^\d\. Trigger (?:the DAG )?(\w+)", printed, re.MULTILINE)
        self.home = Path(re.search(r"from a shell: source (.+)", printed)[1]).parent
        self.url, login, password = (
            re.search(rf"{key}: +(\S+)", printed)[1] for key in ("Airflow", "Login", "Password")
        )
        answer = requests.post(f"{self.url}/auth/token", json={"username": login, "password": password}, timeout=60)
        self.headers = {"Authorization": f"Bearer {answer.json()['access_token']}"}

    def call(self, method, path, **body):
        return requests.request(method, f"{self.url}{path}", json=body or None, headers=self.headers, timeout=120)

    def unpause(self, dag_id):
        path = f"/api/v2/dags/{dag_id}"
        assert eventually(lambda: self.call("PATCH", path, is_paused=False), lambda answer: answer.ok, 200).ok

    def trigger(self, dag_id):
        self.unpause(dag_id)
        assert self.call("POST", f"/api/v2/dags/{dag_id}/dagRuns", logical_date=None).ok
        return self.states(dag_id)[-1]

    def states(self, dag_id):
        """Wait for the DAG's runs to end, and return their states."""

        def read():
            runs = self.call("GET", f"/api/v2/dags/{dag_id}/dagRuns?order_by=id").json()["dag_runs"]
            return [run["state"] for run in runs]

        return eventually(read, lambda states: states and set(states) <= {"success", "failed"}, 400, 1)

    def errors(self):
        """What the scheduler and its tasks have logged as errors, for the message of a failing test."""
        log = (self.home / "scheduler.log").read_text(errors="replace")
        return "\n".join(line[:600] for line in log.splitlines() if "[error" in line)

    def alerts(self):
        return re.findall(r"An alert arrived ---\n(.*?)\n---", self.terminal.read_text(), re.DOTALL)

    def page(self, project):
        html = self.call("GET", f"/data-quality/?project={project}").text
        return json.loads(re.search(r'type="application/json"[^>]*>(.*?)</script>', html, re.DOTALL)[1])


@pytest.fixture
def examples(tmp_path):
    with (terminal := tmp_path / "terminal.txt").open("w") as out:
        make = ["make", "--assume-old=.venv/.installed", "airflow"]
        process = subprocess.Popen(make, cwd=ROOT, stdout=out, stderr=subprocess.STDOUT, start_new_session=True)
    try:
        yield Examples(terminal)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


def test_the_printed_steps_show_verdicts_then_a_failure_with_its_cause_and_then_its_recovery(examples):
    first, breaking, mending = examples.steps
    assert examples.trigger(first) == "success", examples.errors()
    shop, mart = examples.page("shop"), examples.page("mart")
    assert {row["state"] for row in shop["assertions"] + mart["assertions"]} == {"pass"}
    assert len(mart["publications"]) == 2
    assert examples.alerts() == []

    assert examples.trigger(breaking) == "failed"
    (alert,) = examples.alerts()
    assert "FAILED shop.core.orders: amounts are positive" in alert
    assert "customer_id is 3" in alert.lower()
    assert f"Page: {examples.url}/data-quality/?project=shop&assertion=" in alert

    assert examples.trigger(mending) == "success", examples.errors()
    assert ["RECOVERED" in alert for alert in examples.alerts()] == [False, True]

    examples.unpause("checked_load")
    assert examples.states("checked_load") == ["success"], examples.errors()
