"""Stages: the tables and views in the DMF schema that hold new data while it is checked."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.compile.naming import label_of
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.tables import ColumnType
from airflow_dq_provider.sql import quoting

log = logging.getLogger(__name__)
DAYS_KEPT = 3


class Column(NamedTuple):
    """``type`` is as Snowflake spells it, with its size."""

    type: str
    nullable: bool
    comment: str | None


@dataclass(frozen=True)
class Stage:
    name: ObjectName
    columns: Mapping[str, Column]
    rows: int
    built: int
    """When it was built, by Snowflake's clock."""

    @property
    def types(self) -> dict[str, ColumnType]:
        return {name: ColumnType.parse(column.type) for name, column in self.columns.items()}


def name_of(publication: Publication, settings: Settings, attempt: str) -> ObjectName:
    return settings.require_dmf_schema().object(f"{_prefix(settings)}{label_of(publication.target.name)}_{attempt}")


def flagged_name_of(publication: Publication, settings: Settings, attempt: str) -> ObjectName:
    """Return the name of the second stage that ``quarantine_to`` needs. It has all rows, with ``dq_failed``."""
    return name_of(publication, settings, f"ALL_{attempt}")


def build(warehouse: SnowflakeAdapter, publication: Publication, settings: Settings, attempt: str) -> Stage:
    """Create a stage for this attempt alone. No other writes to it, so what is checked is what is published."""
    name = name_of(publication, settings, attempt)
    kind = "VIEW" if publication.kind == "view" else "TRANSIENT TABLE"
    warehouse.query(f"CREATE {kind} {name} AS\n{publication.sql}")
    (row,) = warehouse.query(
        f"SELECT COUNT(*) AS COUNTED, DATE_PART(EPOCH_MICROSECOND, CURRENT_TIMESTAMP()) AS BUILT FROM {name}"
    )
    return Stage(name, describe(warehouse, publication.kind, name), int(row["COUNTED"]), int(row["BUILT"]))


def describe(warehouse: SnowflakeAdapter, kind: str, name: ObjectName) -> dict[str, Column]:
    rows = warehouse.query(f"DESCRIBE {kind.upper()} {name}")
    return {row["NAME"]: Column(row["TYPE"], row["NULL?"] == "Y", row["COMMENT"]) for row in rows}


def drop(warehouse: SnowflakeAdapter, kind: str, name: ObjectName) -> None:
    """Drop a stage. If Snowflake refuses, that is only logged, and ``drop_old`` tries again in a later run."""
    try:
        warehouse.query(f"DROP {kind.upper()} IF EXISTS {name}")
    except StatementError as error:
        log.warning("%s could not be dropped: %s", name, error)


def drop_old(warehouse: SnowflakeAdapter, settings: Settings) -> None:
    schema, prefix = settings.require_dmf_schema(), _prefix(settings)
    for row in warehouse.query(
        f"SELECT TABLE_NAME, TABLE_TYPE FROM {quoting.qualified(schema.database, 'INFORMATION_SCHEMA')}.TABLES\n"
        f"WHERE TABLE_SCHEMA = {quoting.text(schema.schema)} AND STARTSWITH(TABLE_NAME, '{prefix}')"
        f" AND CREATED < DATEADD(DAY, -{DAYS_KEPT}, CURRENT_TIMESTAMP())"
    ):
        if re.fullmatch(rf"{prefix}\w*_[0-9A-F]{{16}}", row["TABLE_NAME"]):
            drop(warehouse, "VIEW" if row["TABLE_TYPE"] == "VIEW" else "TABLE", schema.object(row["TABLE_NAME"]))


def _prefix(settings: Settings) -> str:
    return f"DQ_{settings.owner}_STAGE_"
