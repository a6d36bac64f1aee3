import itertools

import duckdb
import pyarrow.parquet

from tests.support.engines.base import Engine

_LOADS = itertools.count()


class DuckDbDatabase(Engine):
    name = platform = "duckdb"
    endless = "SELECT SUM(HASH(i) % 7) FROM range(1000000000000) AS t(i)"
    write = "CREATE TABLE intruder AS SELECT 1"

    def load(self, tables):
        folder = self.folder / str(next(_LOADS))
        folder.mkdir()
        path = folder / f"{next(iter(tables))[0]}.duckdb"
        with duckdb.connect(path) as database:
            for (catalog, schema, name), table in tables.items():
                database.register("incoming", table)
                database.execute(f'CREATE SCHEMA IF NOT EXISTS "{catalog}"."{schema}"')
                database.execute(f'CREATE TABLE "{catalog}"."{schema}"."{name}" AS SELECT * FROM incoming')
        return {"platform": "duckdb", "connections": {"duckdb": f"duckdb:///{path}"}}


class ParquetFiles(Engine):
    name, platform = "parquet", "duckdb"
    endless = DuckDbDatabase.endless

    def load(self, tables):
        files = {}
        for name, table in tables.items():
            path = self.folder / f"{next(_LOADS)}.parquet"
            pyarrow.parquet.write_table(table, path)
            files[self.entity(*name)] = str(path)
        return {"platform": self.platform, "files": files}


ENGINES = [DuckDbDatabase, ParquetFiles]
