"""Runs queries that are allowed to fail, and keeps a list of what could not be read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.model.batches import batches, isolate_failures
from airflow_dq_provider.model.errors import ServiceError, StatementError
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.sql import quoting

ACCOUNT_USAGE = "SNOWFLAKE.ACCOUNT_USAGE"
_SCHEMAS_A_QUERY = 200
_SHOW_LIMIT = 10_000
_NAMED_IN_A_WARNING = 3


class Gap(NamedTuple):
    """Something that could not be read, such as the ``part`` "tags" of the ``subject`` "the account"."""

    part: str
    subject: str
    reason: str


class View(NamedTuple):
    """A view of INFORMATION_SCHEMA. With the prefix TABLE, its columns are TABLE_SCHEMA and TABLE_NAME."""

    part: str
    name: str
    prefix: str = "TABLE"
    columns: str = "*"


def in_list(values: Iterable[str]) -> str:
    return f"IN ({', '.join(map(quoting.text, sorted(set(values))))})"


class Reader:
    """Runs queries on one connection. A refused query is recorded as a ``Gap``, so that the rest is still collected."""

    def __init__(self, warehouse: Adapter) -> None:
        self.warehouse = warehouse
        self._gaps: list[Gap] = []

    @property
    def gaps(self) -> list[Gap]:
        return sorted(set(self._gaps))

    def note_gap(self, part: str, subject: object, reason: object) -> None:
        self._gaps.append(Gap(part, str(subject), str(reason)))

    def warnings(self) -> list[Problem]:
        """Return one warning for each cause, naming the first few objects that it affected."""
        subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
        for gap in self.gaps:
            subjects[gap.part, gap.reason].append(gap.subject)
        found = []
        for (part, reason), names in subjects.items():
            more = f" and {len(names) - _NAMED_IN_A_WARNING} more" if len(names) > _NAMED_IN_A_WARNING else ""
            found.append(warning(None, f"{part} of {', '.join(names[:_NAMED_IN_A_WARNING])}{more}: {reason}"))
        return found

    def try_rows(self, sql: str) -> list[Row] | None:
        """Return the rows, or None if the query is refused. For a query that has an alternative."""
        try:
            return self.warehouse.query(sql)
        except StatementError:
            return None

    def rows(self, part: str, subject: object, sql: str, advice: str = "") -> list[Row] | None:
        """Return the rows. If the query is refused, note a gap and return None."""
        try:
            return self.warehouse.query(sql)
        except StatementError as error:
            denied = error.missing or "privilege" in str(error)
            self.note_gap(part, subject, f"{error} {advice}".strip() if denied else error)
            return None

    def account_usage(self, part: str, sql: str, role: str = "GOVERNANCE_VIEWER") -> list[Row] | None:
        return self.rows(part, "the account", sql, f"Grant this role the database role SNOWFLAKE.{role}.")

    def view(
        self, view: View, database: str, schemas: Sequence[str], names: Sequence[str] = (), *, only: bool = False
    ) -> list[Row]:
        """Return a view's rows for some schemas. ``names`` are the objects in them, or with ``only`` those to read.

        When Snowflake finds the query too broad, it is split by schema, and for a single schema by name.
        """
        source = quoting.qualified(database, "INFORMATION_SCHEMA", view.name)

        def give_up(some: Sequence[str], error: ServiceError) -> list[Row]:
            self.note_gap(view.part, quoting.qualified(database, *(some if len(some) == 1 else ())), error)
            return []

        def read(some: Sequence[str], named: Sequence[str] = names if only else ()) -> list[Row]:
            sql = f"SELECT {view.columns} FROM {source} WHERE {view.prefix}_SCHEMA {in_list(some)}"
            try:
                return self.warehouse.query(f"{sql} AND {view.prefix}_NAME {in_list(named)}" if named else sql)
            except StatementError as error:
                if _is_too_broad(error):
                    raise
                return give_up(some, error)

        def read_by_name(schema: str, error: ServiceError) -> list[Row]:
            if len(names) < 2:
                return give_up([schema], error)
            return isolate_failures(
                partial(read, [schema]), names, lambda _, why: give_up([schema], why), _is_too_broad
            )

        groups = batches(schemas, _SCHEMAS_A_QUERY)
        return [row for group in groups for row in isolate_failures(read, group, read_by_name, _is_too_broad)]

    def show(self, part: str, what: str, database: str, schemas: Sequence[str]) -> list[Row]:
        """Return the rows of SHOW, perhaps with other schemas'. At SHOW's row limit, read each schema by itself."""
        if not schemas:
            return []
        level, name = ("SCHEMA", (database, *schemas)) if len(schemas) == 1 else ("DATABASE", (database,))
        subject = quoting.qualified(*name)
        try:
            rows = self.warehouse.query(f"SHOW {what} IN {level} {subject}")
        except StatementError as error:
            if len(schemas) == 1 or "exceeded the max number of rows" not in str(error):
                self.note_gap(part, subject, error)
                return []
        else:
            if len(rows) != _SHOW_LIMIT:
                return rows
            if len(schemas) == 1:
                self.note_gap(part, subject, f"SHOW {what} stops at {_SHOW_LIMIT:,} rows, so some may be missing.")
                return rows
        each = self.warehouse.map(lambda schema: self.show(part, what, database, [schema]), schemas)
        return [row for rows in each for row in rows]


def _is_too_broad(error: ServiceError) -> bool:
    return "too much data" in str(error)
