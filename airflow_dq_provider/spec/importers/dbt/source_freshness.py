"""Makes a freshness assertion of each source that ``dbt source freshness`` would check."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from airflow_dq_provider.model.platforms import METADATA, sources_of
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError, unsupported
from airflow_dq_provider.spec.importers.dbt.labels import labels, stable_id, tags_of
from airflow_dq_provider.spec.importers.dbt.manifest import DbtNode, Manifest
from airflow_dq_provider.spec.importers.dbt.names import column_name

_MINUTES = {"minute": 1, "hour": 60, "day": 24 * 60}
_THIS = re.compile(r"\{\{\s*this\s*\}\}")


def read_source_freshness(manifest: Manifest) -> Iterator[Check | Problem]:
    for source in manifest.enabled("source"):
        if not (window := _window(source.get("freshness") or {})):
            continue
        name = f"source_freshness_{source['source_name']}_{source['name']}"
        try:
            entity = manifest.table_of_source(source)
            keys = {"name": name, "entity": entity, "platform": manifest.platform, "type": "freshness"}
            keys |= _loaded_at(source, manifest.platform) | window | labels(manifest, tags_of(source), source)
            keys["id"] = stable_id(manifest, entity, (source["name"], "freshness"), source["unique_id"])
            yield Check(manifest.location(source), keys)
        except NotSupportedError as error:
            yield unsupported(manifest.position(source, source["source_name"], source["name"]), name, str(error))


def _window(freshness: dict[str, Any]) -> dict[str, Any]:
    error, warn = (_limit(freshness.get(key) or {}) for key in ("error_after", "warn_after"))
    if not error:
        return {"lookback_interval": warn[1], "severity": "warn"} if warn else {}
    stricter = {"warn": {"lookback_interval": warn[1]}} if warn and warn[0] < error[0] else {}
    return {"lookback_interval": error[1], **stricter}


def _limit(age: dict[str, Any]) -> tuple[int, str] | None:
    """Return a limit in minutes, and as a duration."""
    count, period = age.get("count"), age.get("period")
    if count is None or period is None:
        return None
    if count == 0:  # Our language has no empty window.
        return 0, "1 second"
    return count * _MINUTES[period], f"{count} {period}{'' if count == 1 else 's'}"


def _loaded_at(source: DbtNode, platform: str) -> dict[str, Any]:
    if query := source.get("loaded_at_query"):
        query = _THIS.sub(lambda _: source["relation_name"], query)
        if "{{" in query or "{%" in query:
            raise NotSupportedError("loaded_at_query holds Jinja other than {{ this }}. Write it as plain SQL.")
        return {"last_modified_query": query}
    if sql := source.get("loaded_at_field"):
        field, rows = column_name(sql, platform), source["freshness"].get("filter")
        column = {"last_modified_field": field} if field else {"last_modified_expression": sql}
        return column | {"filters": rows} if rows else column
    if METADATA not in sources_of(platform):
        raise NotSupportedError(f"{platform} does not say when a table was loaded. Give the source a loaded_at_field.")
    return {"source_type": METADATA}
