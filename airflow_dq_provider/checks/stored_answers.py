"""Stores the results of queries in history, and returns them for as long as their tables are unchanged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import CancelledError, ServiceError
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.outcomes.services import HISTORY_ADVICE

_MOST_CHARACTERS = 200_000
_PARSERS: dict[type, Callable[[str], Any]] = {
    bool: "True".__eq__,
    int: int,
    float: float,
    str: str,
    Decimal: Decimal,
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    time: time.fromisoformat,
}
_PARSERS_BY_NAME = {type_.__name__: parse for type_, parse in _PARSERS.items()}


class Query(NamedTuple):
    adapter: Adapter
    sql: str
    columns: tuple[str, ...]
    """The aggregates in its stored rows, in order. Two assertions can share a statement and need different ones."""

    @property
    def key(self) -> str:
        return digest(self.adapter.platform.name, self.sql, *self.columns, length=32)


class StoredAnswers:
    """Call ``recall`` before running the queries that it has no rows for, and ``remember`` with what they gave.

    A fault here costs only a scan, so each becomes one of ``problems``.
    """

    def __init__(self, history: History | None) -> None:
        self._history = history
        self.versions: dict[Query, str] = {}
        """The version of each query that has one, as it was before the query ran."""
        self.problems: list[Problem] = []
        self.outage: ServiceError | None = None
        """Why history could not be reached."""

    def recall(self, queries: Iterable[Query]) -> dict[Query, list[Row]]:
        if self._history is None:
            if any(queries):
                self.problems.append(
                    warning(None, f"nothing was skipped, because that needs a history. {HISTORY_ADVICE}")
                )
            return {}
        versions = self._read_versions(queries)
        try:
            stored = self._history.get("measurement", {query.key for query in versions}, and_load="mute")
        except CancelledError:
            raise
        except ServiceError as error:
            self._note(error, "Earlier measurements could not be read, so none was reused.")
            return {}
        self.versions |= versions
        return {
            query: [{name: _decoded(value) for name, value in row.items()} for row in entry.detail["rows"]]
            for query, version in versions.items()
            if (entry := stored.get(query.key)) and entry.detail.get("version") == version
        }

    def remember(self, answers: Mapping[Query, Sequence[Row]]) -> None:
        """Store the answers whose versions are still the same. Otherwise nobody knows which version a query saw."""
        encoded = {query: _encoded(rows) for query, rows in answers.items() if query in self.versions}
        after = self._read_versions(query for query, rows in encoded.items() if rows is not None)
        entries = {
            query.key: Entry("measurement", query.key, detail={"version": version, "rows": encoded[query]})
            for query, version in after.items()
            if version == self.versions[query]
        }
        try:
            if self._history and entries:
                self._history.put(entries.values())
        except CancelledError:
            raise
        except ServiceError as error:
            self._note(error, "The measurements were not kept, so the next run will scan again.")

    def _read_versions(self, queries: Iterable[Query]) -> dict[Query, str]:
        by_adapter: dict[Adapter, list[Query]] = defaultdict(list)
        for query in dict.fromkeys(queries):
            by_adapter[query.adapter].append(query)
        versions: dict[Query, str] = {}
        for adapter, own in by_adapter.items():
            try:
                found = adapter.versions([query.sql for query in own])
            except CancelledError:
                raise
            except ServiceError as error:
                self.problems.append(warning(None, f"{adapter.title} could not tell what is unchanged: {error}"))
            else:
                versions |= {query: version for query, version in zip(own, found, strict=True) if version}
        return versions

    def _note(self, error: ServiceError, consequence: str) -> None:
        self.problems.append(warning(None, f"{error} {consequence}"))
        self.outage = error if error.retryable else None


def _encoded(rows: Sequence[Row]) -> list[dict[str, str | None]] | None:
    """Return the rows as JSON that keeps each value's type and digits. None if they are too long, or cannot be kept."""
    if any(value is not None and type(value) not in _PARSERS for row in rows for value in row.values()):
        return None
    encoded = [
        {name: None if value is None else f"{type(value).__name__}:{value}" for name, value in row.items()}
        for row in rows
    ]
    return encoded if len(ascii(encoded)) <= _MOST_CHARACTERS else None


def _decoded(value: str | None) -> Any:
    if value is None:
        return None
    type_name, _, text = value.partition(":")
    return _PARSERS_BY_NAME[type_name](text)
