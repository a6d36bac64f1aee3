"""The platforms that assertions can run on. A new one is a row of ``PLATFORMS`` and a module in ``adapters``."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

LAST_MODIFIED, WATERMARK = "last_modified_column", "high_watermark"
METADATA, AUDIT_LOG, OPERATIONS, FILES = "information_schema", "audit_log", "datahub_operation", "file_metadata"
SOURCES = (LAST_MODIFIED, WATERMARK, METADATA, AUDIT_LOG, OPERATIONS, FILES)
"""The values of a freshness assertion's ``source_type``."""


class OdcsServer(NamedTuple):
    """What an ODCS contract calls the parts of a table's name on one platform, and what else it requires there."""

    database: str = "database"
    schema: str = "schema"
    also_required: tuple[str, ...] = ()
    database_is_a_file: bool = False
    port: int | None = None


@dataclass(frozen=True, kw_only=True)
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
    """The package, such as pyspark, whose DataFrames no other platform can read."""
    max_from_metadata: bool = False
    """It can answer a plain MAX of a column without a scan."""
    odcs_server: OdcsServer | None = None
    """Set if the Open Data Contract Standard has a type of server with this platform's name."""


_POSTGRES = ("postgres", "postgresql")
PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform(
            name="snowflake",
            title="Snowflake",
            conn_types=("snowflake",),
            default_conn_id="snowflake_default",
            change_sources=(METADATA, AUDIT_LOG),  # The audit log lags by hours, so it is not the default.
            fold=str.upper,
            has_dmfs=True,
            max_from_metadata=True,
            odcs_server=OdcsServer(also_required=("account",)),
        ),
        Platform(
            name="duckdb",
            title="DuckDB",
            conn_types=("duckdb",),
            url_schemes=("duckdb",),
            reads_files=True,
            has_structs=True,
            odcs_server=OdcsServer(database_is_a_file=True),
        ),
        Platform(
            name="postgres",
            title="PostgreSQL",
            conn_types=_POSTGRES,
            default_conn_id="postgres_default",
            url_schemes=_POSTGRES,
            fold=str.lower,
            odcs_server=OdcsServer(also_required=("host",), port=5432),
        ),
        Platform(
            name="redshift",
            title="Redshift",
            conn_types=("redshift", *_POSTGRES),
            default_conn_id="redshift_default",
            url_schemes=_POSTGRES,
            change_sources=(AUDIT_LOG,),
            fold=str.lower,
            odcs_server=OdcsServer(),
        ),
        Platform(
            name="spark",
            title="Spark",
            conn_types=("spark_connect",),
            url_schemes=("sc",),
            reads_files=True,
            has_structs=True,
            frame_package="pyspark",
        ),
        Platform(
            name="databricks",
            title="Databricks",
            conn_types=("databricks",),
            default_conn_id="databricks_default",
            change_sources=(METADATA, AUDIT_LOG, FILES),
            fold=str.lower,
            has_structs=True,
            odcs_server=OdcsServer(database="catalog"),
        ),
        Platform(
            name="bigquery",
            title="BigQuery",
            conn_types=("gcpbigquery", "google_cloud_platform"),
            default_conn_id="google_cloud_default",
            change_sources=(METADATA, AUDIT_LOG),
            has_structs=True,
            odcs_server=OdcsServer(database="project", schema="dataset"),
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
