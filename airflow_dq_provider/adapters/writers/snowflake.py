"""Tables in Snowflake."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from airflow_dq_provider.adapters.writers.split import Existing
from airflow_dq_provider.adapters.writers.tables import TableOutput, WarehouseWriter
from airflow_dq_provider.model.errors import ServiceError, StatementError, invalid
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import count_policies


class SnowflakeWriter(WarehouseWriter):
    def describe(self, name: ObjectName) -> Existing | None:
        found = self._query(
            f"SELECT TABLE_TYPE, COMMENT FROM {quoting.qualified(name.database)}.INFORMATION_SCHEMA.TABLES\n"
            f"WHERE TABLE_SCHEMA = {quoting.text(name.schema)} AND TABLE_NAME = {quoting.text(name.name)}"
        )
        if not found:
            return None
        if found[0]["TABLE_TYPE"] != "BASE TABLE":
            return Existing({})
        return Existing(self._types(name), found[0]["COMMENT"] or "")

    def _staged_types(self, stage: ObjectName) -> dict[str, str]:
        return self._types(stage)

    def _types(self, name: ObjectName) -> dict[str, str]:
        return {row["NAME"]: row["TYPE"] for row in self._query(f"DESCRIBE TABLE {name}")}

    def _commit(self, statements: Sequence[str]) -> None:
        # DDL commits an open transaction. So nothing more is sent until it is certain that none is open.
        query, self._query = self._query, _unusable
        try:
            query("BEGIN", *statements, "COMMIT")
        except StatementError:
            query("ROLLBACK")
            self._query = query
            raise
        self._query = query

    def _comment(self, note: str) -> str:
        return f"COMMENT = {quoting.text(note)}"

    def _create_stage(self, name: str) -> str:
        return f"CREATE TEMPORARY TABLE {name}"

    def _replace(self, output: TableOutput) -> str:
        ddl = self._query(f"SELECT GET_DDL('TABLE', {quoting.text(str(output.place))}) AS DDL")[0]["DDL"]
        if count_policies(ddl) or "WITH TAG (" in ddl.upper():
            raise invalid(
                None,
                f"the columns of {output.source} have changed, and creating {output.label} anew would lose its "
                "policies or tags. Give it the same columns with ALTER TABLE.",
            )
        return f"CREATE OR REPLACE TABLE {output.place} COPY GRANTS {self._comment(output.note)}"


def _unusable(*statements: str) -> NoReturn:
    raise ServiceError("nothing more is sent, because a transaction may still be open and DDL would commit it.")
