"""What a platform's adapter provides.

To add a platform, add a row to ``model/platforms.py``, and write ``adapters/<name>.py`` with a ``Dialect`` subclass
and an ``Adapter`` subclass, which the module also calls ``ADAPTER``. The tests in ``tests/adapters`` are the contract.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from urllib.parse import SplitResult, urlsplit

from airflow_dq_provider.adapters import airflow_connections, governance
from airflow_dq_provider.adapters.catalog import ListedCatalog
from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.adapters.writers.split import Output, Split, Written
from airflow_dq_provider.adapters.writers.tables import TableWriter
from airflow_dq_provider.metrics.binding import Catalog
from airflow_dq_provider.model.errors import DataQualityError, invalid
from airflow_dq_provider.model.files import FileTable, FileTables
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.platforms import Platform
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.model.urls import is_url, without_secrets
from airflow_dq_provider.sql.dialect import Dialect


class QueryTag(NamedTuple):
    """Who is asking, for the platform's own log of queries."""

    project: str | None = None
    task: str | None = None

    def members(self) -> dict[str, str]:
        return {"app": "airflow-dq", **{key: value for key, value in self._asdict().items() if value}}

    def __str__(self) -> str:
        return " ".join(self.members().values())


@dataclass(frozen=True)
class Target:
    """Where an adapter connects, and how its sessions behave."""

    conn: str | None = field(default=None, repr=False)
    """An Airflow connection id or a URL. None where the platform needs neither."""
    files: FileTables = field(default_factory=FileTables)
    timeout: float | None = None
    tag: QueryTag = field(default_factory=QueryTag)
    read_only: bool = True
    """For platforms that have read-only sessions."""
    role: str | None = None
    warehouse: str | None = None
    outside_airflow: bool = False
    """A name that Airflow does not know may be one from the platform's own configuration file."""

    @property
    def url(self) -> str | None:
        return self.conn if self.conn and is_url(self.conn) else None


class LineageName(NamedTuple):
    """A table as OpenLineage names it."""

    namespace: str
    name: str


def file_dataset(file: FileTable) -> LineageName:
    """A file by its path, and a pattern by the folder above its first wildcard."""
    parts = urlsplit(file.path) if is_url(file.path) else SplitResult("file", "", file.path, "", "")
    fixed = "/".join(takewhile(lambda part: not set(part) & set("*?"), parts.path.split("/")))
    host = parts.netloc if parts.scheme.startswith("abfs") else parts.netloc.rpartition("@")[2]
    return LineageName(f"{parts.scheme}://{host}", fixed.lstrip("/") or "/") if host else LineageName("file", fixed)


class Adapter(Database):
    """One connection to one platform. Creating one connects to nothing and imports no driver."""

    platform: ClassVar[Platform]
    dialect: Dialect
    table_writer: ClassVar[type[TableWriter]]

    def __init__(self, target: Target) -> None:
        super().__init__(self.platform.title, target.timeout)
        self.target = target

    def query_groups(self, sql: str) -> list[Row]:
        """Run a statement that measures groups and ranks them. Most of its expressions see only a row a group."""
        return self.query(sql)

    # Describing tables

    def catalog(self, refs: Iterable[TableRef]) -> Catalog:
        """Look up these tables and their columns."""
        return ListedCatalog(self, refs)

    def list_tables(self, database: str, schema: str, names: Sequence[str] | None) -> list[Table]:
        """Return the tables and views of a schema, or just the named ones, matching names in any letter case.

        The database and the schema are empty where the files leave them out. Listing too many does no harm.
        """
        raise NotImplementedError

    def tables_in_views(self, names: Sequence[ObjectName]) -> dict[ObjectName, set[ObjectName]]:
        """Return the tables that each of these reads, if it is a view. They are none if its SQL cannot be read."""
        queries = {name: query for name in names if (query := self.view_query(name))}
        return {
            name: tables
            for name, rows in zip(queries, self.map(self.query, queries.values()), strict=True)
            for row in rows
            if (tables := governance.tables_in_view(self.platform, name, row)) is not None
        }

    def view_query(self, name: ObjectName) -> str | None:
        """Return a query whose first column is a view's definition, or None if the platform cannot show one.

        A column ``HOME_SCHEMA`` says where the definition's bare names are, if that is not the view's own schema.
        """
        return None

    def masked_columns(self, name: ObjectName) -> set[str] | None:
        """Return those of a table's columns that have a mask, in lower case. None on a platform without masks."""
        return None

    def find_file(self, ref: TableRef) -> FileTable | None:
        return self.target.files.find(ref) if self.platform.reads_files else None

    def describe_file(self, file: FileTable) -> Table:
        """Return a file or a frame as a table with a ``source``. Raise ``StatementError`` if it cannot be read."""
        raise NotImplementedError

    def from_clause(self, name: ObjectName) -> str:
        """What follows FROM to read a table that the catalog has found before, perhaps in another process."""
        file = self.find_file(TableRef.exactly(name))
        return self.dialect.table(self.describe_file(file) if file else Table(name, {}))

    @abstractmethod
    def lineage_dataset(self, name: ObjectName) -> LineageName:
        """The name that the platform's own operators give the table in OpenLineage, so that the two join up."""

    # Freshness

    def observe(self, source: str, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
        """Answer each probe from one of the platform's own ``change_sources``. ``now`` is in epoch microseconds."""
        raise NotImplementedError

    def find_and_observe(self, names: Collection[ObjectName], now: int) -> dict[ObjectName, tuple[Table, Observation]]:
        """Read when tables last changed without looking them up first, if the platform's metadata allows that.

        The tables come without their columns. Any that are left out go through ``catalog`` and ``observe``.
        """
        return {}

    # Proof that nothing has changed

    def versions(self, queries: Sequence[str]) -> list[str | None]:
        """Return for each query a text that stays the same only while its answer must, or None without such proof."""
        return [None] * len(queries)

    # Queries that outlive the process

    def submit(self, sql: str) -> str | None:
        """Start a query and return its id for ``fetch``, or None if the platform cannot leave one running."""
        return None

    def fetch(self, query_id: str) -> list[Row]:
        raise NotImplementedError

    # Quarantine

    def write_tables(self, split: Split, outputs: Sequence[Output[ObjectName]]) -> Written:
        """Replace the rows of the bad and the good table, which are given in that order."""
        return self.in_one_session(lambda query: self.table_writer(query, self.dialect).write(split, outputs))

    def write_files(self, split: Split, outputs: Sequence[Output[Path]]) -> Written:
        """Replace the rows of the bad and the good Parquet file. Only a platform that reads files has this."""
        raise NotImplementedError

    # Connecting

    def _airflow_connection(self) -> Any:
        """Return the Airflow connection that the target names, if it is of a type that reaches this platform."""
        conn_id = self.target.conn or ""
        connection = airflow_connections.find(conn_id)
        if connection.conn_type not in self.platform.conn_types:
            wanted = " or ".join(self.platform.conn_types)
            raise invalid(
                None,
                f"{self.platform.name} needs a connection of type {wanted}, and '{conn_id}' is {connection.conn_type}.",
            )
        return connection

    def _connection_error(self, error: Exception) -> DataQualityError:
        if isinstance(error, ImportError):
            return self._missing_extra(self.platform.name)
        return super()._connection_error(Exception(without_secrets(str(error), self.target.url)))

    def _missing_extra(self, extra: str) -> DataQualityError:
        return invalid(None, f"{self.title} needs an extra here. Install 'airflow-dq-provider[{extra}]'.")
