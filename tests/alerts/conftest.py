import json

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.operators import CheckAssertionsOperator
from tests.support.files import rows
from tests.support.receiver import receiving
from tests.support.tasks import context


class Orders:
    """A project that checks one CSV file, and sends its alerts to the receiver."""

    def __init__(self, files, dq, receiver):
        self.files, self.dq, self.receiver = files, dq, receiver
        self.routes({"to": receiver.url()})
        self.checks(rows(name="amounts are positive", owner="finance", runbook="https://wiki.example.com/a_b?c=1&d=2"))
        self.load(1)

    def routes(self, *routes, **settings):
        own = {"project": "shop", "platform": "duckdb", "history": "history.db", "files": {"orders": "orders.csv"}}
        self.files.text(json.dumps({**own, "alerts": routes, **settings}), "dq.yml")

    def checks(self, *entries):
        self.files.write(*({"entity": "orders", **entry} for entry in entries))

    def load(self, *amounts, region="EU"):
        lines = (f"{place},{amount},{region}\n" for place, amount in enumerate(amounts))
        self.files.text("id,amount,region\n" + "".join(lines), "orders.csv")

    def check(self, *amounts, flags=(), status=None):
        """Load the amounts, if any, check them, and return the messages that arrived."""
        if amounts:
            self.load(*amounts)
        self.ran = self.dq("check", "--alert", *flags, status=status)
        return self.receiver.texts()

    def task(self, run_id, task_id="task", tries_left=0, map_index=-1, **arguments):
        """Return how the task ended. Its summary is then in ``summary``, and its exception in ``error``."""
        run = context(run_id, task_id)
        run["ti"].max_tries, run["ti"].log_url = tries_left, f"http://127.0.0.1/log/{run_id}"
        run["ti"].map_index = map_index
        try:
            self.summary = CheckAssertionsOperator(task_id=task_id, path=self.files.folder, **arguments).execute(run)
        except (AirflowFailException, ServiceError) as error:
            self.summary, self.error = run["ti"].pushed.get("return_value"), str(error)
            return "failed" if isinstance(error, AirflowFailException) else "fault"
        return "success"


@pytest.fixture
def receiver():
    with receiving() as started:
        yield started


@pytest.fixture
def orders(files, dq, receiver):
    return Orders(files, dq, receiver)
