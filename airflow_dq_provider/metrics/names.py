"""Resolves the names in an assertion against a platform's catalog: its columns, and the tables in the user's SQL."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from airflow_dq_provider.model.errors import MissingObjectError, invalid
from airflow_dq_provider.model.fragment import Fragment, Mention
from airflow_dq_provider.model.names import Name, TableRef, quoted
from airflow_dq_provider.model.problems import Location, Problem, suggest
from airflow_dq_provider.model.tables import UNSTATED, ColumnType, Table
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.sql.dialect import Dialect


class Catalog(Protocol):
    """The tables of one connection."""

    @property
    def dialect(self) -> Dialect: ...

    def table(self, ref: TableRef) -> Table | None: ...

    def explain_missing(self, ref: TableRef) -> str: ...


class Column(NamedTuple):
    name: str
    type: ColumnType


class Names:
    """Resolves the names in an assertion on one table: its columns, and the tables in the user's SQL."""

    def __init__(self, catalog: Catalog, ref: TableRef, location: Location | None = None) -> None:
        if (table := catalog.table(ref)) is None:
            raise MissingObjectError([Problem(location, catalog.explain_missing(ref))])
        self.table, self._home = table, ref
        self._catalog, self._dialect, self._fold = catalog, catalog.dialect, catalog.dialect.platform.fold

    def column(self, name: Name, location: Location | None) -> Column:
        table = self.table
        if stored := name.pick(table.columns, self._fold):
            return Column(stored, table.columns[stored])
        if table.partial:
            return Column(name.stored, UNSTATED)
        spellings = [self._as_typed(column) for column in table.columns]
        message = f"{self._dialect.shown(table.name)} has no column '{name}'.{suggest(name.text, spellings)}"
        raise MissingObjectError([Problem(location, message)])

    def _as_typed(self, stored: str) -> str:
        typed = stored.lower() if stored.isupper() else stored
        return typed if self._fold(stored) == stored else quoted(stored)

    def filter(self, fragment: Fragment, location: Location | None) -> tuple[str, tuple[Column, ...]]:
        """The bracketed predicate, and the columns that it reads outside any subquery."""
        table, columns = self.table, dict[Column, None]()

        def resolve(mention: Mention) -> str | None:
            if mention.kind != "column" or mention.nested:
                return self.table_sql(mention)
            *qualifiers, name = mention.parts
            own = not qualifiers or qualifiers[-1].pick([table.name.name], self._fold)
            if self._dialect.has_hidden_columns and not (own and name.pick(table.columns, self._fold)):
                return None  # The platform will say so if it does not know the name either.
            if not own:
                message = (
                    f"'{qualifiers[-1]}.{name}' names another table. Use the columns of {table.name}, or a subquery."
                )
                raise invalid(location, message)
            column = self.column(name, location)
            columns[column] = None
            return self._dialect.quoted(column.name) if qualifiers or column.name != name.folded(self._fold) else None

        return f"({fragment.rewrite(resolve)})", tuple(columns)

    def query(self, fragment: Fragment, *, is_narrowed: bool) -> tuple[str, ...]:
        """The text of a query, cut at each place where ``dq_table`` stands for the entity's rows.

        A real table of that name keeps its meaning, unless ``is_narrowed`` says that the assertion chooses rows.
        """
        cut = f"DQ_CUT_{digest(fragment.text)}"

        def resolve(mention: Mention) -> str | None:
            if not mention.is_dq_table:
                return self.table_sql(mention)
            real = None if is_narrowed else self._catalog.table(mention.full_name(self._home))
            if real and real.columns:
                return self._known(real, mention)
            return cut if mention.aliased else f"{cut} AS {fragment.text[mention.start : mention.end]}"

        return tuple(fragment.rewrite(resolve).split(cut))

    def _known(self, table: Table, mention: Mention) -> str:
        if not table.source:
            return self._dialect.name(*table.name)
        return table.source if mention.aliased else self._dialect.table(table)

    def table_sql(self, mention: Mention) -> str | None:
        """Return the full name of a table in the user's SQL, so that the session's current schema does not matter."""
        ref = mention.full_name(self._home) if mention.is_dq_table else mention.table_from(self._home)
        if ref is None or (len(mention.parts) == 3 and not self._dialect.respells_whole_names):
            return None
        if (known := self._catalog.table(ref)) and known.columns:
            return self._known(known, mention)
        if len(mention.parts) == 2 and mention.parts[0].text.lower() in self._dialect.global_schemas:
            return None
        own, left_out = self.table.name, 3 - len(mention.parts)
        if all(part.pick([stored], self._fold) for part, stored in zip(mention.parts, own[left_out:], strict=True)):
            return self._dialect.name(*own)
        return self._dialect.name(*own[:left_out], *(part.folded(self._fold) for part in mention.parts))
