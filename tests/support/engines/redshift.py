"""Amazon's driver, and a stand-in for Redshift that has a real PostgreSQL behind it."""

import json
from contextlib import ExitStack

import pytest

from tests.support import vendors
from tests.support.engines.postgres import Postgres


class Redshift(Postgres):
    name = platform = "redshift"
    is_real = False
    marks = (pytest.mark.slow,)
    tag_query = "SELECT CURRENT_SETTING('query_group')"

    def __enter__(self):
        self._stack = ExitStack()
        self._patch = self._stack.enter_context(pytest.MonkeyPatch.context())
        self.server = self._stack.enter_context(vendors.redshift(self.request.getfixturevalue("postgres")["port"]))
        return self

    def __exit__(self, *_):
        self._stack.close()

    def connection(self, database, conn_type="redshift", **extra):
        """Make an Airflow connection to a database of the stand-in, and return its id."""
        own = {"ssl": False} if conn_type == "redshift" else {}
        server = {"host": "127.0.0.1", "port": self.server.port, "login": "dq", "password": "unused"}
        connection = {"conn_type": conn_type, **server, "schema": database, "extra": own | extra}
        self._patch.setenv(f"AIRFLOW_CONN_{conn_type}_{database}".upper(), json.dumps(connection))
        return f"{conn_type}_{database}"

    def load(self, tables):
        super().load(tables)
        database = next(iter(tables))[0]
        with self.connect(database) as session:
            if not session.execute("SELECT FROM pg_views WHERE viewname = 'svv_columns'").rowcount:
                session.execute(vendors.REDSHIFT_SHIMS)
        return {"platform": self.platform, "connections": {self.platform: self.connection(database)}}


ENGINES = [Redshift]
