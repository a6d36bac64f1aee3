"""Tables as ``meta.entity_schema`` or DataHub describes them, for compiling without Snowflake."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_dq_provider.adapters.snowflake.dialect import SnowflakeDialect
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.tables import Table, TableKind


class DeclaredCatalog:
    """A catalog built from the files. Columns that one assertion declares apply to all assertions on that table."""

    dialect = SnowflakeDialect()

    def __init__(self, assertions: Iterable[Assertion], *, partial: bool) -> None:
        """With ``partial``, a declaration need not list the columns that are checked."""
        self._tables: dict[ObjectName, Table | None] = {}
        for entity in dict.fromkeys(assertion.entity for assertion in assertions):
            name = entity.table.assumed
            before = self._tables.setdefault(name, None) or Table(name, {})
            columns = {**before.columns, **{column.stored: type_ for column, type_ in entity.columns}}
            if columns:
                kind = before.kind if entity.kind is TableKind.TABLE else entity.kind
                self._tables[name] = Table(name, columns, kind, partial)

    def undeclared(self, assertions: Iterable[Assertion]) -> list[Entity]:
        entities = {assertion.entity.table.assumed: assertion.entity for assertion in assertions}
        return [entity for name, entity in entities.items() if not self._tables[name]]

    def declare(self, entity: Entity, described: Entity) -> None:
        """Use ``described``, such as DataHub's description, for the entity's table. Its name may differ."""
        if described.columns:
            columns = {column.stored: type_ for column, type_ in described.columns}
            self._tables[entity.table.assumed] = Table(described.table.assumed, columns, described.kind)

    def table(self, ref: TableRef) -> Table | None:
        name = ref.assumed
        # A table that is only referenced needs no declaration: none of its columns is an argument.
        return self._tables[name] if name in self._tables else Table(name, {}, partial=True)

    def explain_missing(self, ref: TableRef) -> str:
        return f"neither meta.entity_schema nor DataHub lists a column of {ref}. Add one to meta.entity_schema."
