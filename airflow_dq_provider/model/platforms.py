"""The platforms that assertions can run on. A new one is a row of ``PLATFORMS`` and a module in ``adapters``."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

LAST_MODIFIED, WATERMARK = "last_modified_column", "high_watermark"
METADATA, AUDIT_LOG, OPERATIONS, FILES = "information_schema", "audit_log", "datahub_operation", "file_metadata"
SOURCES = (LAST_MODIFIED, WATERMARK, METADATA, AUDIT_LOG, OPERATIONS, FILES)
"""The values of a freshness assertion's ``source_type``."""


@dataclass(frozen=True)
class Platform:
    """What must be known of a platform to read the files, before its adapter or its driver is imported."""

    name: str
    """As YAML, DataHub and sqlglot spell it. It also names the adapter's module and the extra to install."""
    title: str
    conn_types: tuple[str, ...]
    """The types of Airflow connection that reach it."""
    default_conn_id: str | None = None
    url_schemes: tuple[str, ...] = ()
    """The URLs that can stand in for a connection id."""
    change_sources: tuple[str, ...] = ()
    """Its own freshness sources, besides columns and DataHub. The first is the default."""
    fold: Callable[[str], str] = str
    """How it stores a name that was written without quotes."""
    has_dmfs: bool = False
    reads_files: bool = False
    """It can check files and frames, and its tables may be named without their database or schema."""
    has_structs: bool = False
    """Its SQL reads a member of a column as ``column.member``, and can filter an array."""
    frame_package: str | None = None
    """The package whose DataFrames only it can read."""
    max_from_metadata: bool = False
    """It can answer a bare MAX of a column without a scan."""


_POSTGRES = ("postgres", "postgresql")
_LOGS = (METADATA, AUDIT_LOG)
PLATFORMS = {
    platform.name: platform
    for platform in (
        # Snowflake's audit log lags by hours, so that is not its default source.
        Platform(
            "snowflake",
            "Snowflake",
            ("snowflake",),
            "snowflake_default",
            (),
            _LOGS,
            str.upper,
            has_dmfs=True,
            max_from_metadata=True,
        ),
        Platform("duckdb", "DuckDB", ("duckdb",), None, ("duckdb",), reads_files=True, has_structs=True),
        Platform("postgres", "PostgreSQL", _POSTGRES, "postgres_default", _POSTGRES, fold=str.lower),
        Platform(
            "redshift", "Redshift", ("redshift", *_POSTGRES), "redshift_default", _POSTGRES, (AUDIT_LOG,), str.lower
        ),
        Platform(
            "spark",
            "Spark",
            ("spark_connect",),
            None,
            ("sc",),
            reads_files=True,
            has_structs=True,
            frame_package="pyspark",
        ),
        Platform(
            "databricks",
            "Databricks",
            ("databricks",),
            "databricks_default",
            (),
            (*_LOGS, FILES),
            str.lower,
            has_structs=True,
        ),
        Platform(
            "bigquery",
            "BigQuery",
            ("gcpbigquery", "google_cloud_platform"),
            "google_cloud_default",
            (),
            _LOGS,
            has_structs=True,
        ),
    )
}
SNOWFLAKE = PLATFORMS["snowflake"]
"""The platform of DMFs and publications, and of an entity when nothing names another."""
FOR_FILES = PLATFORMS["duckdb"]
"""The platform of files and frames, unless the project's own platform can read them."""


def sources_of(platform: str) -> tuple[str, ...]:
    """The freshness sources of a platform. One that only DataHub knows, such as Kafka, has just its operations."""
    if platform not in PLATFORMS:
        return (OPERATIONS,)
    return (LAST_MODIFIED, WATERMARK, *PLATFORMS[platform].change_sources, OPERATIONS)


def default_source(platform: str) -> str | None:
    return next(iter(PLATFORMS[platform].change_sources), None) if platform in PLATFORMS else None
