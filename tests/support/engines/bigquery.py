"""Google's client, and a stand-in for BigQuery whose queries ZetaSQL evaluates."""

from contextlib import ExitStack

import pytest

from tests.support import vendors
from tests.support.engines.base import Engine


class BigQuery(Engine):
    name = platform = "bigquery"
    is_real = False
    marks = (pytest.mark.slow,)
    endless = vendors.BigQuery.ENDLESS

    def __enter__(self):
        self._stack = ExitStack()
        self.server = self._stack.enter_context(
            vendors.bigquery(self._stack.enter_context(pytest.MonkeyPatch.context()))
        )
        return self

    def __exit__(self, *_):
        self._stack.close()

    def load(self, tables):
        for name, table in tables.items():
            self.server.add(*name, table)
        return {"platform": self.platform}


ENGINES = [BigQuery]
