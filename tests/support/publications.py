"""A small mart, and the commands that publish into it."""

import json
from contextlib import contextmanager

from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.outcomes.services import Run
from airflow_dq_provider.publish.publisher import PublishOptions
from airflow_dq_provider.publish.run import publish
from airflow_dq_provider.spec.settings import Options
from tests.support.command import invoke
from tests.support.files import rows

TARGET = "shop.mart.sales"
SALES = "select id, amount from shop.core.orders where status <> 'void'"
WIDER = SALES.replace("amount", "amount, status")
BAD_LOAD = "INSERT INTO shop.core.orders VALUES (9, -1, 'open', NULL)"
GOOD_LOAD = "INSERT INTO shop.core.orders VALUES (5, 7, 'open', NULL)"


class Mart:
    def __init__(self, account, files):
        self.account, self.files, self.execute = account, files, account.execute
        account.execute("CREATE SCHEMA shop.mart")
        self.checked_by(rows())
        self.define()

    def checked_by(self, *assertions):
        self.files.write(*({"entity": TARGET, **assertion} for assertion in assertions))

    def define(self, *others, **keys):
        entries = [{"target": TARGET, "sql": SALES, **keys}, *others]
        return self.files.text(json.dumps({"version": 1, "publications": entries}), "published.yml")

    def __call__(self, command, *flags, status=0, path=None, output="json"):
        ran = invoke("publish", command, path or self.files.folder, "--format", output, *flags)
        assert "Traceback" not in ran.err, ran.err
        assert status is None or ran.status == status, ran.out + ran.err
        return ran

    def run(self, *flags, **options):
        return self("run", *flags, **options)

    def attempt(self, run=None, **options):
        """Publishes without the command, which redirects the process's output, so that two runs can share a process."""
        with Session.open(self.files.folder, Options(), Access(), "publication") as session:
            return publish(session.project, session.services, PublishOptions(**options), run or Run()).attempts[0]

    def history(self, *flags):
        return self("history", *flags).json["history"]

    def reasons(self, target=TARGET):
        """Why it is out of sync, without the times."""
        (found,) = self("status", "--select", target).json["publications"]
        assert found["state"] == ("out_of_sync" if found["reasons"] else "in_sync")
        return [reason.partition(" (")[0] for reason in found["reasons"]]

    def ids(self, table=TARGET):
        return [row[0] for row in self.execute(f"SELECT id FROM {table} ORDER BY id")]

    def stages(self):
        listed = "SELECT table_name FROM sandbox.information_schema.tables WHERE table_name LIKE '%STAGE%'"
        return [name for (name,) in self.execute(listed)]

    @contextmanager
    def before(self, start, action):
        """Acts once, just before the first statement that starts so."""

        def intercept(sql):
            if sql.startswith(start):
                self.account.snowflake.intercept = None
                action()

        self.account.snowflake.intercept = intercept
        yield
        assert self.account.snowflake.intercept is None
