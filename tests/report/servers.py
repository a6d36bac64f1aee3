"""Airflow's API server with two projects on its page, under each of two auth managers."""

import json
import os
import subprocess
import sys
from contextlib import closing

from airflow_dq_provider.history.databases import in_sqlite
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.spec.loader import load_project
from tests.report.example import entry
from tests.support.files import ROOT, Files, volume
from tests.support.stack import Stack

FAB = ROOT / ".venv-fab"
TASK_RUN = {"dag_id": "load", "task_id": "check", "run_id": "manual__2025-03-12T05:00:00+00:00", "map_index": -1}
# One process for all of it, since each of Airflow's commands takes seconds to start.
_FAB_USERS = """
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

with get_application_builder() as builder:
    manager = builder.sm
    for name, role, extra in [("editor", "User", ("can_read", "Plugins")), ("viewer", "Viewer", ("can_edit", "DAG:a"))]:
        roles = [manager.find_role(role), manager.add_role(f"extra of {name}")]
        manager.add_permission_to_role(roles[1], manager.create_permission(*extra))
        assert manager.add_user(name, "First", "Last", f"{name}@example.com", roles, f"password of {name}")
"""


class PageServer(Stack):
    """``editor`` may edit DAGs and ``viewer`` may not. The second project is ``sales``, in a folder called ``shop``."""

    def __init__(self, folder, **variables):
        self.database = str(folder / "history.db")
        first, shop = Files(folder / "first"), Files(folder / "shop")
        first.write(volume(name="elsewhere"))
        shop.settings(project="sales")
        shop.write(*(volume(name=f"check {n}", entity=f"a.b.t{n:02}") for n in range(20)), volume(name="orders arrive"))
        self.project = load_project(shop.folder)
        self.assertion = self.project.assertions[-1]
        failure = Verdict(Status.FAIL, "as measured")
        with self.history() as history:
            history.append(
                entry(one, failure, utc_now(), "task:load/check", task_run=TASK_RUN) for one in self.project.assertions
            )
        settings = {
            "AIRFLOW_CONN_HISTORY": json.dumps({"conn_type": "sqlite", "host": self.database}),
            "AIRFLOW__DQ_PROVIDER__HISTORY_CONN_ID": "history",
            "AIRFLOW__DQ_PROVIDER__PROJECTS": "first, shop",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "editor:user,viewer:viewer",
        }
        super().__init__(folder / "home", folder, ("api-server",), **settings | variables)

    def history(self):
        return closing(History(in_sqlite(self.database), self.project.settings.owner))


class FabPageServer(PageServer):
    """Here ``viewer`` may edit one DAG, and may not read plugins, without which Airflow's UI frames none."""

    def __init__(self, folder):
        super().__init__(
            folder,
            PYTHONPATH=os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(FAB)))),
            AIRFLOW__CORE__AUTH_MANAGER="airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
            AIRFLOW__FAB__AUTH_RATE_LIMITED="False",
        )

    def prepare(self):
        super().prepare()
        done = subprocess.run(
            [sys.executable, "-c", _FAB_USERS], env=self.environment, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def password_of(self, user):
        return f"password of {user}"
