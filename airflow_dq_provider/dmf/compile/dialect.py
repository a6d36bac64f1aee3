"""Snowflake's SQL inside a DMF, where "now" is the time for which the run was scheduled."""

from __future__ import annotations

from datetime import datetime

from airflow_dq_provider.adapters.snowflake.dialect import SnowflakeDialect
from airflow_dq_provider.model.tables import ColumnType

NOW = "DATE_PART(EPOCH_MICROSECOND, SNOWFLAKE.CORE.DATA_METRIC_SCHEDULED_TIME())"


class DmfDialect(SnowflakeDialect):
    def is_after(self, value: str, type_: ColumnType, zone: str, instant: datetime | None) -> str:
        return f"{self.epoch_micros(value, type_, zone)} > {NOW}"


class ArgumentDialect(DmfDialect):
    """For a body that reads the DMF's argument, where a column may arrive without its collation."""

    def collated(self, value: str, type_: ColumnType) -> str:
        return f"COLLATE({value}, {self.text(type_.collation)})" if type_.collation else value


DMF_DIALECT = DmfDialect()
ARGUMENT_DIALECT = ArgumentDialect()
