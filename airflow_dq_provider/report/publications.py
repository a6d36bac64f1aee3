"""Publications for the page, from the JSON that ``publish status`` and ``publish history`` print."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.report.results import without_passwords


def describe_publications(
    statuses: Iterable[Mapping[str, Any]], runs: Iterable[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """``runs`` are newest first. A status may also have ``kind``, ``tags`` and ``reasons``."""
    by_target = defaultdict(list)
    for run in runs:
        by_target[run["target"]].append(_run(run))
    return [_publication(status, by_target[status["target"]]) for status in statuses]


def _publication(status: Mapping[str, Any], runs: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "target": status["target"],
        "state": status["state"],
        "kind": status.get("kind"),
        "platform": SNOWFLAKE.title,
        "tags": status.get("tags", ()),
        "reasons": status.get("reasons") or (),
        "published": _seconds(status.get("last_published"))
        or next((run["ended"] or run["started"] for run in runs if run["status"] == "published"), None),
        "runs": runs,
    }


def _run(run: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{name: run[name] for name in ("trigger", "status", "warehouse")},
        "error": without_passwords(run["error"]),
        "quarantined": str(run["quarantined"]) if run.get("quarantined") else None,
        "rows": None if run["rows"] is None else str(run["rows"]),
        "started": _seconds(run["started_at"]),
        "ended": _seconds(run["ended_at"]),
    }


def _seconds(time: str | None) -> int | None:
    return int(datetime.fromisoformat(time).timestamp()) if time else None
