import json
from collections import Counter

import pyarrow.parquet
import pytest

from tests.adapters.conftest import Project
from tests.support.engines import all_engines

ENGINES = {one.name: one for one in all_engines()}


def on(*names):
    """Runs a test on these engines."""
    kinds = [pytest.param(ENGINES[name], id=name, marks=ENGINES[name].marks) for name in names]
    return pytest.mark.parametrize("engine", kinds, indirect=True, scope="module")


@pytest.fixture(scope="module")
def engine(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("engine"), request) as started:
        yield started


class Source:
    """One table in an engine, and the two outputs beside it."""

    def __init__(self, engine, folder, table):
        self.engine, self.folder = engine, folder
        self.schema = "".join(filter(str.isalnum, folder.name)).lower()
        self.name = ("lake", self.schema, "orders")
        self.project = Project(engine, {self.name: table}, folder)
        self.entity, self.has_files = engine.entity(*self.name), "files" in self.project.settings
        self.good, self.bad = map(self.output, ("good", "bad"))

    def output(self, name):
        return str(self.folder / "out" / f"{name}.parquet") if self.has_files else name

    def sql_name(self, name):
        return f"{'' if self.engine.name == 'databricks' else 'lake.'}{self.schema}.{name}"

    def checked_by(self, *entries):
        self.entries = [{"entity": self.entity, **entry} for entry in entries]
        self.dq = self.project.write(*self.entries)

    def reload(self, table):
        """Give the source other rows, and leave the outputs alone."""
        if self.engine.name == "duckdb":
            with self._duckdb() as database:
                database.register("incoming", table)
                database.execute(f"CREATE OR REPLACE TABLE {self.entity} AS FROM incoming")
            return
        if self.engine.name == "snowflake":
            self.execute(f"DROP TABLE {self.entity}")
        self.project.settings = self.engine.load({self.name: table})
        self.dq = self.project.write(*self.entries)

    def split(self, *flags, status=0, good=None, bad=None):
        return self.dq("quarantine", "--good", good or self.good, "--bad", bad or self.bad, *flags, status=status)

    def _duckdb(self):
        import duckdb

        return duckdb.connect(self.project.settings["connections"]["duckdb"].removeprefix("duckdb:///"))

    def execute(self, sql):
        if self.engine.name == "snowflake":
            return self.engine.account.execute(sql)
        if self.engine.name == "databricks":
            from tests.support.engines.spark import running

            running().catalog.clearCache()
            return list(map(tuple, running().newSession().sql(sql).collect()))
        with self._duckdb() if self.engine.name == "duckdb" else self.engine.connect("lake") as session:
            cursor = session.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def rows(self, output):
        if self.has_files:
            return [tuple(row.values()) for row in pyarrow.parquet.ParquetFile(output).read().to_pylist()]
        return self.execute(f"SELECT * FROM {self.sql_name(output)}")

    def source_rows(self):
        return self.rows(self.project.settings["files"][self.entity] if self.has_files else "orders")

    def ids(self):
        """The first column of the good rows, and of the bad."""
        return tuple(sorted(row[0] for row in self.rows(output)) for output in (self.good, self.bad))

    def failures(self):
        return Counter((row[:-1], tuple(json.loads(row[-1]))) for row in self.rows(self.bad))

    def others(self):
        """The names of all that lies beside the source."""
        if self.has_files:
            return sorted(path.name.removesuffix(".parquet") for path in self.folder.glob("out/*"))
        if self.engine.name == "databricks":
            names = [row[1] for row in self.execute(f"SHOW TABLES IN {self.schema}")]
        else:
            views = "lake.information_schema" if self.engine.name == "snowflake" else "information_schema"
            listed = f"SELECT table_name FROM {views}.tables WHERE LOWER(table_schema) = '{self.schema}'"
            names = [name.lower() for (name,) in self.execute(listed)]
        return sorted(set(names) - {"orders"})


@pytest.fixture
def source_of(engine, tmp_path_factory):
    return lambda table: Source(engine, tmp_path_factory.mktemp("case"), table)
