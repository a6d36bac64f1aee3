"""A session: its current schema, parameters, temporary tables and open transaction."""

from __future__ import annotations

import itertools
import threading
from dataclasses import dataclass, field

import pendulum

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.directory import WAREHOUSE
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Table
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.catalog.securable import ROLE
from airflow_dq_provider.sandbox.snowflake.clock import DEFAULT_ZONE
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account, Write
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display

VERSION = "9.0.0"

Setting = str | int | bool
DEFAULT_PARAMETERS: dict[str, Setting] = {
    "AUTOCOMMIT": True,
    "LOCK_TIMEOUT": 43200,
    "MULTI_STATEMENT_COUNT": 1,
    "QUERY_TAG": "",
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "STATEMENT_TIMEOUT_IN_SECONDS": 172800,
    "TIMEZONE": DEFAULT_ZONE,
}
# Only these values are implemented. Accepting others would give wrong answers.
_FIXED_PARAMETERS: dict[str, Setting] = {
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "TIMESTAMP_TYPE_MAPPING": "TIMESTAMP_NTZ",
    "WEEK_START": 0,
}
_session_ids = itertools.count(10_000_000_000_000_001)  # Beyond 2**53, as real ones are.


class Transaction:
    """Uncommitted writes. They count as changes to their tables only once they are committed."""

    def __init__(self, account: Account, zone: str) -> None:
        self._account = account
        self.connection = account.connect()
        self.zone = DEFAULT_ZONE
        self.use_zone(zone)
        self.connection.execute("BEGIN")
        self.busy = threading.RLock()  # A DuckDB connection runs one statement at a time.
        self.locked: list[Table] = []
        self.writes: list[Write] = []
        self.failed = False

    def use_zone(self, zone: str) -> None:
        if zone != self.zone:
            self.connection.execute(f"SET SESSION TimeZone = '{zone}'")
            self.zone = zone

    def end(self, commit: bool) -> None:
        with self.busy:
            try:
                if commit and self.failed and self.writes:
                    raise errors.not_modelled("COMMIT after a failed statement, which undid the whole transaction")
                if commit and not self.failed:
                    self.connection.execute("COMMIT")
                    for write in self.writes:
                        self._account.record_write(write)
            finally:
                self.connection.close()
                while self.locked:
                    self.locked.pop().write_lock.release()


@dataclass(eq=False)
class Session:
    account: Account
    namespace: Namespace = field(default_factory=Namespace)
    role: str = ROLE
    warehouse: str | None = WAREHOUSE
    id: int = field(default_factory=_session_ids.__next__)
    parameters: dict[str, Setting] = field(default_factory=DEFAULT_PARAMETERS.copy)
    temporary: dict[Name, Table] = field(default_factory=dict)
    began: bool = False  # Set by BEGIN. `transaction` is opened only at the first write.
    transaction: Transaction | None = None
    transaction_id: int = 0  # That of the open transaction, as QUERY_HISTORY shows it.
    last_query_id: str | None = None

    @property
    def zone(self) -> str:
        return str(self.parameters["TIMEZONE"])

    @property
    def rights(self) -> Rights:
        with self.account.lock:
            return Rights(self.account.catalog, self.role)

    @property
    def active_warehouse(self) -> str | None:
        """Return the warehouse if the role may use it. One that was never created is assumed to be usable."""
        known = self.account.catalog.directory.warehouses.get(self.warehouse or "")
        return self.warehouse if known is None or self.rights.has("USAGE", known) else None

    def set_parameter(self, name: str, value: Setting) -> None:
        default = DEFAULT_PARAMETERS.get(name, value)
        if type(value) is not type(default) or (name == "TIMEZONE" and value not in pendulum.timezones()):
            raise errors.compilation(f"invalid value [{value}] for parameter '{name}'", 1008, "22023")
        if _FIXED_PARAMETERS.get(name, value) != value:
            raise errors.not_modelled(f"{name} = {value}")
        if name == "AUTOCOMMIT":
            self.end_transaction(commit=True)
        self.parameters[name] = value

    def end_transaction(self, commit: bool) -> None:
        with self.account.lock:
            transaction, self.transaction, self.began = self.transaction, None, False
            self.transaction_id = 0
        if transaction is not None:
            transaction.end(commit)

    def find_table(self, name: Name, namespace: Namespace | None = None, rights: Rights | None = None) -> Table | None:
        """Return the table, or None if it is missing or hidden. A missing database or schema raises an error."""
        path, rights = (namespace or self.namespace).qualify(name), rights or self.rights
        schema = rights.schema(path)
        table = self.temporary.get(path) or schema.tables.get(path[2])
        return table if table and rights.can_see(table) else None

    def table(
        self, name: Name, noun: str = "Object", namespace: Namespace | None = None, rights: Rights | None = None
    ) -> Table:
        if table := self.find_table(name, namespace, rights):
            return table
        path, rights = (namespace or self.namespace).qualify(name), rights or self.rights
        stream = rights.schema(path).members.get(("STREAM", path[2]))
        if stream is None or not rights.can_see(stream):
            raise errors.missing(noun, display(*name))
        raise errors.not_modelled("reading a stream") if noun == "Object" else errors.wrong_kind("STREAM", noun.upper())
