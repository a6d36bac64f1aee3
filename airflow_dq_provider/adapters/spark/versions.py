"""Proves that a query over local files cannot have changed, in a Spark that we started ourselves.

Any other session may see other disks, answer from a frame that it has cached, or have replaced a built-in function.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.file_versions import version_of_files
from airflow_dq_provider.adapters.spark import paths, sessions
from airflow_dq_provider.model.files import FileTable
from airflow_dq_provider.model.values import digest


class Listing(NamedTuple):
    """The files that a view was made of. Spark does not list them again."""

    urls: Sequence[str]
    version: str
    """Their version before Spark first read them."""
    reading: str
    """What else decides the view's rows."""


def listing_of(spark: Any, file: FileTable, found: Sequence[str]) -> Listing | None:
    if sessions.is_remote(spark) or spark.sparkContext.appName != "airflow-dq" or not (version := _version(found)):
        return None
    case_sensitive = spark.conf.get("spark.sql.caseSensitive")
    return Listing(
        found, version, str((spark.version, case_sensitive, file.format, file.path, file.folder, file.options))
    )


def read_versions(queries: Sequence[str], listings: Mapping[str, Listing | None]) -> list[str | None]:
    """``listings`` are by the names of the views."""
    from airflow_dq_provider.sql.inputs import inputs_of

    by_path = {paths.literal(one.urls[0]): view for view, one in listings.items() if one and len(one.urls) == 1}

    @cache
    def of_table(*name: str) -> str | None:
        view = by_path.get(name[1]) if len(name) == 2 and name[0] == "parquet" else ".".join(name).removesuffix("_text")
        listing = listings.get(view or "")
        is_intact = listing and _version(listing.urls) == listing.version
        return digest(listing.version, listing.reading, length=32) if listing and is_intact else None

    def version(sql: str) -> str | None:
        inputs = inputs_of(sql, "spark")
        parts = (
            [of_table(*(part.text for part in name)) for name in inputs.tables] if inputs and not inputs.files else []
        )
        return digest(*sorted(filter(None, parts)), length=32) if parts and all(parts) else None

    return list(map(version, queries))


def _version(urls: Sequence[str]) -> str | None:
    if not all(url.startswith("file:/") for url in urls):
        return None
    return version_of_files("/" + url.removeprefix("file:").lstrip("/") for url in urls)
