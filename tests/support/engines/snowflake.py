"""The sandbox. ``tests/conformance`` runs the cases on it, by query and by DMFs."""

import itertools

import pyarrow.parquet

from tests.support.account import running
from tests.support.engines.base import Engine
from tests.support.files import ENDLESS

_LOADS = itertools.count()


class Sandbox(Engine):
    name = platform = "snowflake"
    is_real = False
    endless = ENDLESS

    def __enter__(self):
        self._running = running()
        self.account = self._running.__enter__()
        return self

    def __exit__(self, *failure):
        self.account.snowflake.statements.clear()  # The tests' own SQL is sometimes wrong on purpose.
        self._running.__exit__(*failure)

    def load(self, tables):
        for name, table in tables.items():
            path = self.folder / f"{next(_LOADS)}.parquet"
            pyarrow.parquet.write_table(table, path)
            self.account.load(f"{self.entity(*name)}={path}")
        return {}

    def sql(self, snowflake_sql):
        return snowflake_sql


ENGINES = [Sandbox]
