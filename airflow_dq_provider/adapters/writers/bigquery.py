"""Tables in BigQuery."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.adapters.writers.split import Existing
from airflow_dq_provider.adapters.writers.tables import TableOutput, WarehouseWriter
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import ObjectName


class BigQueryWriter(WarehouseWriter):
    def describe(self, name: ObjectName) -> Existing | None:
        views, own = f"{self._sql.name(*name[:2])}.INFORMATION_SCHEMA", f"table_name = {self._sql.text(name.name)}"
        columns = self._query(
            f"SELECT column_name, data_type FROM {views}.COLUMNS WHERE {own} AND is_hidden = 'NO'\n"
            "ORDER BY ordinal_position"
        )
        if not columns:
            return None
        notes = self._query(
            f"SELECT option_value FROM {views}.TABLE_OPTIONS WHERE {own} AND option_name = 'description'"
        )
        types = {row["COLUMN_NAME"]: row["DATA_TYPE"] for row in columns}
        return Existing(types, "".join(row["OPTION_VALUE"] for row in notes))

    def _commit(self, statements: Sequence[str]) -> None:
        self._query("BEGIN TRANSACTION", *statements, "COMMIT TRANSACTION")  # A script that fails is rolled back.

    def _comment(self, note: str) -> str:
        return f"OPTIONS (description = {self._sql.text(note)})"

    def _create_stage(self, name: str) -> str:
        return (
            f"CREATE TABLE {name} OPTIONS (expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY))"
        )

    def _replace(self, output: TableOutput) -> str:
        raise invalid(
            None,
            f"the columns of {output.source} have changed, and creating {output.label} anew could lose its access "
            "policies. Drop it, and run again.",
        )
