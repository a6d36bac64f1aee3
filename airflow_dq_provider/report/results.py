"""One result, as the page shows it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from airflow_dq_provider.history import page_queries
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import WARNED

_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]*):[^\s/@]+@")
_TASK = re.compile(r"task:([^/]+)/(.+?)(?:\[\d+\])?")


def without_passwords(text: str | None) -> str | None:
    """Hide the passwords of URLs in a message. Do not use it on SQL, which people copy and run."""
    return _PASSWORD_IN_URL.sub(r"\1:***@", text) if text and "://" in text else text


def describe_result(entry: Entry) -> dict[str, Any]:
    members = {
        "at": entry.at // 10**6,
        "reader": entry.reader,
        "status": "silent" if entry.source == page_queries.SILENCE else "warn" if only_warns(entry) else entry.status,
        "value": entry.value,
        "message": without_passwords(entry.detail.get("message")),
        "query": entry.detail.get("rows_query"),
        "partition": entry.partition,
        "task": entry.detail.get("task_run") or _task_of(entry.reader),
    }
    return {name: value for name, value in members.items() if value is not None}


def _task_of(reader: str) -> dict[str, str] | None:
    """A result that was recorded without its task run still names its task."""
    found = _TASK.fullmatch(reader)
    return {"dag_id": found[1], "task_id": found[2]} if found else None


def only_warns(result: Entry) -> bool:
    """Whether it broke its assertion's ``warn`` bound alone."""
    return bool(result.detail.get("only_warns"))


def letter_of(result: Entry) -> str:
    """Return the letter that stands for its status in a ``Trace``."""
    return WARNED if only_warns(result) else result.status[0]


def without_empty(members: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the members that hold nothing, to keep the page small."""
    return {name: value for name, value in members.items() if value}
