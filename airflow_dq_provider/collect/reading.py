"""Statements whose refusal costs one part of a collection, and the record of what is missing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.sql import quoting

ACCOUNT_USAGE = "SNOWFLAKE.ACCOUNT_USAGE"
_SCHEMAS_A_QUERY = 200
_SHOW_LIMIT = 10_000
_NAMED_IN_A_WARNING = 3


class Gap(NamedTuple):
    """Something that could not be read."""

    part: str
    subject: str
    reason: str


class View(NamedTuple):
    """A view of INFORMATION_SCHEMA, with the part that it serves and the start of its schema and name columns."""

    part: str
    name: str
    prefix: str = "TABLE"
    columns: str = "*"


def among(values: Iterable[str]) -> str:
    return f"IN ({', '.join(map(quoting.text, sorted(set(values))))})"


class Reader:
    def __init__(self, warehouse: SnowflakeAdapter) -> None:
        self.warehouse = warehouse
        self._gaps: list[Gap] = []

    @property
    def gaps(self) -> list[Gap]:
        return sorted(set(self._gaps))

    def lacks(self, part: str, subject: object, reason: object) -> None:
        self._gaps.append(Gap(part, str(subject), str(reason)))

    def warnings(self) -> list[Problem]:
        """One for each cause, however many objects it cost."""
        subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
        for gap in self.gaps:
            subjects[gap.part, gap.reason].append(gap.subject)
        found = []
        for (part, reason), names in subjects.items():
            more = f" and {len(names) - _NAMED_IN_A_WARNING} more" if len(names) > _NAMED_IN_A_WARNING else ""
            found.append(warning(None, f"{part} of {', '.join(names[:_NAMED_IN_A_WARNING])}{more}: {reason}"))
        return found

    def attempt(self, sql: str) -> list[Row] | None:
        """None if Snowflake refuses, for a source that has an alternative."""
        try:
            return self.warehouse.query(sql)
        except StatementError:
            return None

    def rows(self, part: str, subject: object, sql: str, advice: str = "") -> list[Row] | None:
        """None if Snowflake refuses, which is then noted."""
        try:
            return self.warehouse.query(sql)
        except StatementError as error:
            denied = error.missing or "privilege" in str(error)
            self.lacks(part, subject, f"{error} {advice}".strip() if denied else error)
            return None

    def account_usage(self, part: str, sql: str, role: str = "GOVERNANCE_VIEWER") -> list[Row] | None:
        return self.rows(part, "the account", sql, f"Grant this role the database role SNOWFLAKE.{role}.")

    def view(
        self, view: View, database: str, schemas: Sequence[str], names: Sequence[str] = (), *, only: bool = False
    ) -> list[Row]:
        """The rows of these schemas. ``names`` are their objects, or with ``only`` the few that are wanted."""
        groups = batches(schemas, _SCHEMAS_A_QUERY)
        return [row for group in groups for row in self._narrowing(view, database, group, names, only)]

    def _narrowing(self, view: View, database: str, schemas: list[str], names: Sequence[str], only: bool) -> list[Row]:
        """Snowflake refuses a broad question, so that is asked again in halves: by schema, and then by name."""
        source = quoting.qualified(database, "INFORMATION_SCHEMA", view.name)
        sql = f"SELECT {view.columns} FROM {source} WHERE {view.prefix}_SCHEMA {among(schemas)}"
        try:
            return self.warehouse.query(f"{sql} AND {view.prefix}_NAME {among(names)}" if only else sql)
        except StatementError as error:
            if "too much data" not in str(error) or max(len(schemas), len(names)) < 2:
                self.lacks(view.part, quoting.qualified(database, *schemas[: len(schemas) == 1]), error)
                return []
        if len(schemas) > 1:
            halves = [(half, names, only) for half in _halves(schemas)]
        else:
            halves = [(schemas, half, True) for half in _halves(names)]
        return [row for half in halves for row in self._narrowing(view, database, *half)]

    def show(self, part: str, what: str, database: str, schemas: Sequence[str]) -> list[Row]:
        """It may give other schemas' rows too. A list that reaches SHOW's limit is read again, schema by schema."""
        if not schemas:
            return []
        level, name = ("SCHEMA", (database, *schemas)) if len(schemas) == 1 else ("DATABASE", (database,))
        subject = quoting.qualified(*name)
        try:
            rows = self.warehouse.query(f"SHOW {what} IN {level} {subject}")
        except StatementError as error:
            if len(schemas) == 1 or "exceeded the max number of rows" not in str(error):
                self.lacks(part, subject, error)
                return []
        else:
            if len(rows) != _SHOW_LIMIT:
                return rows
            if len(schemas) == 1:
                self.lacks(part, subject, f"SHOW {what} stops at {_SHOW_LIMIT:,} rows, so some may be missing.")
                return rows
        each = self.warehouse.map(lambda schema: self.show(part, what, database, [schema]), schemas)
        return [row for rows in each for row in rows]


def _halves(items: Sequence[str]) -> tuple[list[str], list[str]]:
    middle = len(items) // 2
    return list(items[:middle]), list(items[middle:])
